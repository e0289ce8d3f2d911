"""The boundary of the solvers: arguments checked and fixed in type, and results with their evidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import SparsefaceError
from sparseface.solvers.kernels.screening import Dictionary, Views, make_dictionary, make_views


@dataclass(frozen=True)
class Solution:
    """What a convex solver found. For a batch, each field gains a last axis of length q."""

    coef: np.ndarray
    """(n,) coefficients."""
    codes: np.ndarray
    """(n, K) coefficients of each view."""
    objective: Any
    gap: Any
    """Duality gap over the objective, which bounds the objective's relative error."""
    converged: Any
    n_iter: Any


def _real(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise SparsefaceError(f"{name} must be a dense array of real numbers, not of {array.dtype}")
    return array


def _frozen(array: np.ndarray, dtype: type) -> np.ndarray:
    """C-ordered and read-only whatever came in, so that each kernel compiles once."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def check_system(A: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """``A``, and the signals as rows. ``check_atoms`` converts ``A`` and looks at its values."""
    A, y = _real(A, "A"), _real(y, "y")
    if A.ndim != 2 or A.size == 0:
        raise SparsefaceError(f"A must be a non-empty (m, n) matrix, not of shape {A.shape}")
    if y.ndim not in (1, 2) or len(y) != len(A) or y.size == 0:
        raise SparsefaceError(f"y must have shape ({len(A)},) or ({len(A)}, q) to match A, not {y.shape}")
    if not np.isfinite(y).all():
        raise SparsefaceError("y contains NaN or infinity")
    return A, _frozen(y.reshape(len(A), -1).T, np.float64)


def check_atoms(A: np.ndarray, screened: bool = True) -> Dictionary:
    """One pass over ``A`` checks it, and makes the float32 copy by which atoms are ``screened``."""
    atoms = make_dictionary(_frozen(A, np.float64), screened)
    if not np.isfinite(atoms.scale):
        raise SparsefaceError("A contains NaN or infinity")
    return atoms


def check_views(samples: ArrayLike | None, m: int) -> Views:
    """``None`` stands for one view of every row."""
    rows = np.arange(m)[None] if samples is None else np.asarray(samples)
    if rows.ndim != 2 or rows.size == 0 or rows.dtype.kind not in "iu":
        raise SparsefaceError(f"samples must be a (K, L) array of row indices, not {rows.dtype} {rows.shape}")
    if rows.min() < 0 or rows.max() >= m:
        raise SparsefaceError(f"samples must index rows 0 to {m - 1}")
    return make_views(_frozen(rows, np.int64), m)


def check_penalty(lam: ArrayLike, signals: int) -> np.ndarray:
    penalties = _real(lam, "lam").astype(float)
    if penalties.shape not in ((), (signals,)):
        raise SparsefaceError(f"lam must be a number, or one for each of the {signals} signals")
    if not ((penalties > 0) & (penalties < np.inf)).all():
        raise SparsefaceError(f"lam must be positive and finite, not {penalties.min()}")
    return np.full(signals, penalties)
