"""From a sparse code to a class (Wright et al. 2009). ``labels`` numbers each atom's class from 0."""

import numpy as np

from sparseface.errors import SparsefaceError


def class_residuals(A: np.ndarray, y: np.ndarray, coef: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """``||y - A x_c||`` for each class c, where ``x_c`` keeps the coefficients of c alone."""
    used, labels = np.flatnonzero(coef), _checked(labels, coef)
    classes, member = np.unique(labels[used], return_inverse=True)
    parts = np.zeros((len(used), len(classes)))
    parts[np.arange(len(used)), member] = coef[used]
    residuals = np.full(labels.max() + 1, np.linalg.norm(y), float)
    residuals[classes] = np.linalg.norm(y[:, None] - A[:, used] @ parts, axis=0)
    return residuals


def class_shares(coef: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each class's share of ``||x||_1``; zeros for an empty code."""
    return np.bincount(_checked(labels, coef), np.abs(coef)) / (np.abs(coef).sum() or 1)


def concentration_index(coef: np.ndarray, labels: np.ndarray) -> float:
    """1 when one class holds the whole code, 0 when all hold the same; NaN when there is only one class."""
    shares = class_shares(coef, labels)
    return max(0.0, (len(shares) * shares.max() - 1) / (len(shares) - 1)) if len(shares) > 1 else np.nan


def _checked(labels: np.ndarray, coef: np.ndarray) -> np.ndarray:
    labels = np.asarray(labels)
    if labels.ndim != 1 or labels.shape != np.shape(coef) or labels.dtype.kind not in "biu" or (labels < 0).any():
        raise SparsefaceError("labels must number the class of each coefficient of one signal, from 0")
    return labels
