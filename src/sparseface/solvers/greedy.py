"""OMP and StructOMP."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import SparsefaceError
from sparseface.solvers.kernels import pursuit, supports
from sparseface.solvers.kernels.basis import make_basis
from sparseface.solvers.kernels.lanes import empty, zeros
from sparseface.solvers.kernels.screening import Dictionary
from sparseface.solvers.problem import check_atoms, check_system
from sparseface.solvers.structures import Structure, plain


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
    budget, max_features : limits on the complexity and the size. With neither, the support that predicts
        best by an information criterion wins.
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
    most = (
        None if budget is None and max_features is None else min(m, n, n if max_features is None else int(max_features))
    )
    shared = len(signals) >= 16 and n <= 1024  # enough signals to pay for it, and small enough for the cache
    tables = _tables(atoms) if shared else pursuit.Tables(np.empty((0, 0), np.float32), np.empty((0, 0)))
    if most is not None and not backward:
        coef, support, stats = pursuit.forward(atoms, tables, structure, signals, most, bits)
    else:
        coef, support, stats = (
            np.zeros((len(signals), n)),
            np.zeros((len(signals), n), bool),
            np.empty((len(signals), 3)),
        )
        for k, signal in enumerate(signals):
            members, stats[k] = _search(atoms, tables, signal, structure, bits, most, backward)
            coef[k, members], support[k, members] = np.linalg.lstsq(atoms.exact[:, members], signal)[0], True
    fields = coef.T, support.T, stats[:, 1], np.sqrt(stats[:, 2])
    return Pursuit(*(field[..., 0][()] if np.ndim(y) == 1 else field for field in fields))


def connected_regions(bits: ArrayLike, structure: Structure) -> np.ndarray:
    """StructOMP for an error term, whose columns are the identity, so that no matrix is needed.

    ``bits`` is the evidence that each feature is in error: the base-2 log likelihood ratio, negative if
    against. Returns the mask of the regions whose evidence pays for their complexity.
    """
    evidence = np.array(bits, np.float32)
    if evidence.size != len(structure.costs) or not np.isfinite(evidence).all():
        raise SparsefaceError(f"bits must be {len(structure.costs)} finite numbers, one for each feature")
    on_credit = structure._replace(component_cost=structure.component_cost / 5)
    return supports.regions(structure, on_credit, evidence.ravel()).reshape(evidence.shape)


def _tables(atoms: Dictionary) -> pursuit.Tables:
    """Their rows start on cache lines, which NumPy's own arrays seldom do."""
    (m, n), padded = atoms.exact.shape, atoms.rough.shape[1]
    gram, by_atom = empty(padded, padded, np.float32), zeros(n, m)
    by_atom[:n, :m] = atoms.exact.T
    return pursuit.Tables(np.matmul(atoms.rough.T.copy(), atoms.rough, out=gram), by_atom)


def _search(
    atoms: Dictionary,
    tables: pursuit.Tables,
    y: np.ndarray,
    s: Structure,
    bits: float,
    most: int | None,
    backward: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The best support met, and its size, complexity and squared residual. ``most`` is None if nothing limits it."""
    (m, n), limited = atoms.exact.shape, most is not None
    # Beyond three quarters of the measurements any support fits, and the residual says little.
    reach = min(n, max(3 * m // 4, 1))
    fit, top = make_basis(m, max(most or 0, reach)), min(32, reach) if most is None else most
    pursuit.start(fit, y)
    walk = pursuit.grow(atoms, tables, s, fit, top, bits)
    size = len(walk.changed)

    floor = 1e-20 * (y @ y) + 1e-300
    best_score, best_members, best_stats = np.inf, fit.members[:0], walk.stats[0]

    def improves(stats: np.ndarray, order: np.ndarray) -> bool:
        """Keep the best of a walk's supports, each of which is a prefix of ``order``."""
        nonlocal best_score, best_members, best_stats
        k, complexity, squared = stats.T
        scores = m / 2 * np.log(np.maximum(squared, floor))
        if limited:
            scores += np.where((complexity <= bits + 1e-9) & (k <= most), 1e-3 * k, np.inf)
        else:  # generalised cross-validation, its penalty doubled as the support was chosen, plus addresses
            scores += -2 * m * np.log1p(-k / (m + 1)) + np.log(2) * (complexity + (s.branching - 1) * k)
        at = scores.argmin()
        if not scores[at] < best_score - 1e-6:
            return False
        best_score, best_members, best_stats = scores[at], order[: int(k[at])].copy(), stats[at]
        return True

    improves(walk.stats, fit.members)
    if limited:
        top = max(size, min(2 * size, reach))
    patience = int(np.clip(3e8 / (reach * m * n), 2, 20)) if backward else 0  # large problems vary less
    idle = 0
    for cycle in range(100):
        while True:
            walk = pursuit.grow(atoms, tables, s, fit, top, np.inf)
            size += len(walk.changed)
            idle *= not improves(walk.stats, fit.members)
            if limited or top == reach or (size and 4 * len(best_members) + 32 < top):
                break
            top = min(2 * top, reach)
        if not backward:
            break
        # Golden-ratio depths never repeat, so the walk does not fall into a cycle.
        walk = pursuit.prune(s, fit, int(0.8 * top * ((0.618 * cycle + 0.3) % 1)), m)
        size -= len(walk.changed)
        idle = 0 if improves(walk.stats, np.r_[fit.members[:size], walk.changed[::-1]]) else idle + 1
        if idle >= patience or (best_stats[2] <= floor and idle):
            break
    return best_members, best_stats
