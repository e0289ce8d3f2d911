"""OMP and StructOMP."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import SparsefaceError
from sparseface.lanes import empty, zeros
from sparseface.solvers.kernels import pursuit
from sparseface.solvers.kernels.screening import Dictionary
from sparseface.solvers.problem import check_atoms, check_system
from sparseface.solvers.refit import column_norms
from sparseface.solvers.search import Limits, forward, regions, search
from sparseface.solvers.structures import Structure, plain

# A batch shares a Gram matrix if it has enough signals to pay for one, and few enough atoms for the cache.
SHARING_SIGNALS, SHARING_ATOMS = 16, 1024
SHORT_COLUMN = 1e-6  # of the typical norm; with a shorter one, the columns are scaled so that float32 can rank them


@dataclass(frozen=True)
class Pursuit:
    """What a greedy solver found. For a batch, each field gains a last axis of length q."""

    coef: np.ndarray
    support: np.ndarray
    """(n,) mask of the chosen features."""
    complexity: Any
    residual_norm: Any


_plain = lru_cache(8)(plain)  # building it takes as long as a small problem


def omp(A: ArrayLike, y: ArrayLike, k: int | None = None) -> Pursuit:
    """Orthogonal matching pursuit: minimise ``||y - A x||`` greedily over ``k`` features.

    ``None`` chooses ``k`` from the data.
    """
    return struct_omp(A, y, None, backward=False, max_features=k)


def struct_omp(
    A: ArrayLike,
    y: ArrayLike,
    structure: Structure | None = None,
    budget: float | None = None,
    *,
    backward: bool = True,
    max_features: int | None = None,
) -> Pursuit:
    """Minimise ``||y - A x||`` greedily, subject to ``c(support of x) <= budget``.

    A forward step adds the block with the largest ``||A_block' r||^2`` per bit of complexity, on unit-norm
    columns (Huang, Zhang and Metaxas 2011).

    Parameters
    ----------
    A : (m, n) array
    y : (m,) array, or (m, q) for a batch
    structure : from ``line``, ``grid``, ``groups``, ``tree``, ``wavelet_tree`` or ``graph``; None for none.
    budget, max_features : limits on the complexity and the size. With neither, the estimate that promises to
        predict best wins. Given a structure, ``backward`` and an ``A`` that looks random, message passing adds a
        candidate. Its coefficients are posterior means; all others are least squares on the support.
    backward : overshoot, drop what no longer pays for itself, and repeat. False gives the paper's method.
    """
    A, signals = check_system(A, y)
    atoms, (m, n) = check_atoms(A), A.shape
    structure = _plain(n) if structure is None else structure
    if not isinstance(structure, Structure) or len(structure.costs) != n:
        raise SparsefaceError(f"structure must be one over the {n} columns of A, such as line({n})")
    if not all(limit is None or limit >= 0 for limit in (budget, max_features)):
        raise SparsefaceError("a budget or number of features must not be negative")
    bits = np.inf if budget is None else float(budget)
    limits = Limits(bits, min(m, n, n if max_features is None else int(max_features)))
    limited, norms = budget is not None or max_features is not None, None
    if atoms.norms.min() < SHORT_COLUMN and atoms.exact[:, atoms.norms < SHORT_COLUMN].any():
        norms = column_norms(atoms.exact)
        atoms = check_atoms(atoms.exact / norms)
    shared = len(signals) >= SHARING_SIGNALS and n <= SHARING_ATOMS
    tables = _tables(atoms) if shared else pursuit.Tables(np.empty((0, 0), np.float32), np.empty((0, 0)))
    if limited and not backward:
        fits = forward(atoms, tables, structure, signals, limits)
    else:
        fits = search(atoms, tables, structure, signals, limits if limited else None, backward)
    coef = fits.coef if norms is None else fits.coef / norms
    fields = coef.T, fits.support.T, fits.complexity, np.sqrt(fits.rss)
    return Pursuit(*(field[..., 0][()] if np.ndim(y) == 1 else field for field in fields))


def connected_regions(bits: ArrayLike, structure: Structure) -> np.ndarray:
    """StructOMP for an error term, whose columns are the identity, so that no matrix is needed.

    ``bits`` is the evidence that each feature is in error: the base-2 log likelihood ratio, negative if
    against. Returns the mask of the regions whose evidence pays for their complexity.
    """
    evidence = np.array(bits, np.float32)
    if evidence.size != len(structure.costs) or not np.isfinite(evidence).all():
        raise SparsefaceError(f"bits must be {len(structure.costs)} finite numbers, one for each feature")
    return regions(evidence.ravel(), structure).reshape(evidence.shape)


def _tables(atoms: Dictionary) -> pursuit.Tables:
    """Their rows start on cache lines, which NumPy's own arrays seldom do."""
    (m, n), padded = atoms.exact.shape, atoms.rough.shape[1]
    gram, by_atom = empty(padded, padded, np.float32), zeros(n, m)
    by_atom[:n, :m] = atoms.exact.T
    return pursuit.Tables(np.matmul(atoms.rough.T.copy(), atoms.rough, out=gram), by_atom)
