"""Least squares on a chosen support."""

import numpy as np


def column_norms(A: np.ndarray) -> np.ndarray:
    """Norms to divide by: 1 for a column of zeros."""
    norms = np.sqrt(np.einsum("mn,mn->n", A, A))
    return norms + (norms == 0)


def least_squares(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Columns are scaled to unit norm first, since LAPACK would take a short one for a dependent one."""
    norms = column_norms(A)
    return np.linalg.lstsq(A / norms, y)[0] / norms
