"""The boundary of the solvers: arguments checked and fixed in type, and results with their evidence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import SparsefaceError
from sparseface.solvers.kernels.screening import Dictionary, Views, first_out_of_range, make_dictionary, make_views

SMALLEST, LARGEST = 1e-50, 1e50  # sizes of A and y at which the squares of their products stay well inside float64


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


class Groups(NamedTuple):
    """Group ``g`` holds the columns ``members[bounds[g] : bounds[g + 1]]``."""

    members: np.ndarray
    bounds: np.ndarray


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
    signals = _frozen(y.reshape(len(A), -1).T, np.float64)
    stray = first_out_of_range(signals, SMALLEST, LARGEST)
    if stray >= 0:
        _refuse_unless_zero(signals[stray], "y")
    return A, signals


def _refuse_unless_zero(values: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        raise SparsefaceError(f"{name} contains NaN or infinity")
    if values.any():
        raise SparsefaceError(f"the columns of {name} must have norms from {SMALLEST} to {LARGEST}: rescale it")


def check_atoms(A: np.ndarray, screened: bool = True) -> Dictionary:
    """One pass over ``A`` checks it, and makes the float32 copy by which atoms are ``screened``."""
    atoms = make_dictionary(_frozen(A, np.float64), screened)
    if not SMALLEST <= atoms.scale <= LARGEST:
        _refuse_unless_zero(A, "A")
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


def check_groups(groups: Any, n: int | None = None) -> Groups:
    """From the size of consecutive groups, a label for each column, or lists of columns, which may overlap.

    Without ``n``, the labels or the lists say how many columns there are.
    """
    if n is not None and isinstance(groups, int | np.integer) and groups >= 1:
        bounds = np.arange(0, n + int(groups), int(groups))
        bounds[-1] = n
        return Groups(np.arange(n), bounds)
    if np.iterable(groups) and not isinstance(groups, str):
        entries = groups if isinstance(groups, np.ndarray) else list(groups)
        if len(entries) and np.iterable(entries[0]) and not isinstance(entries[0], str | bytes):
            return _listed_groups(entries, n)
        if len(entries) and n in (None, len(entries)):
            labels = np.unique(_flat(entries), return_inverse=True)[1]
            return Groups(np.argsort(labels, kind="stable"), np.r_[0, np.bincount(labels).cumsum()])
    size = "" if n is None else "a positive size, "
    raise SparsefaceError(f"groups must be {size}a label for each of the {n or 'given'} columns, or lists of columns")


def _flat(values: Any) -> np.ndarray:
    try:
        return np.asarray(values).reshape(len(values))
    except ValueError:
        raise SparsefaceError("groups must be all labels, or all lists of columns") from None


def _listed_groups(lists: Any, n: int | None) -> Groups:
    groups = [np.unique(_flat(list(group) if np.iterable(group) else [])) for group in lists]
    if not all(len(group) and group.dtype.kind in "iu" and group[0] >= 0 for group in groups):
        raise SparsefaceError("each group must list one or more columns, by their numbers from 0")
    members = np.concatenate(groups, dtype=np.int64)
    covered, n = np.unique(members), n or int(members.max()) + 1
    if len(covered) != n or covered[-1] != n - 1:
        raise SparsefaceError(f"groups must hold each of the columns 0 to {n - 1} at least once, and no other")
    return Groups(members, np.cumsum([0, *map(len, groups)]))
