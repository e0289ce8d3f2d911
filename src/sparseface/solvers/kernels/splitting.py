"""ADMM for JOBS and the group Lasso, for many atoms that are far from parallel; docs/solvers.md says when and why.

Steps are taken in float32, relative to the last point that was checked in float64, so rounding shrinks with them.
"""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import allocating, dot, empty, inner, kernel, set_row, splat, total, zeros
from sparseface.solvers.kernels.jobs import JointFit
from sparseface.solvers.kernels.products import project
from sparseface.solvers.kernels.screening import Dictionary, Views, correlate, is_copy, relative_gap

RELAXATION = 1.8
SLOWEST = 0.02  # the share by which an iteration must cut the gap
FIRST_ROUND, SHORTEST_ROUND, LONGEST_ROUND = 16, 4, 24  # iterations between two checks of the gap
SAME_NORM = 1e-4  # groups whose norms differ by less than this share may be copies
# Fitted on Gaussian problems: the more of the signal Newton's few atoms explained, the larger the best rho.
LEAST_RHO, RHO_FACTOR, RHO_POWER = 10, 6, 0.65


class _Check(NamedTuple):
    rss: float  # the residual sum of squares
    r_dot_y: float
    peak: float  # the largest ||u||


@allocating
def _whitened(atoms: Dictionary, views: Views, rho: float) -> np.ndarray:
    """For each view, orthonormal rows that span those of ``[A_j, sqrt(rho) I]``, one view below the other."""
    (K, L), n = views.rows.shape, atoms.rough.shape[1]
    Q = empty(K * L, n + L, np.float32)
    for view in range(K):
        rows, size = Q[view * L :], views.sizes[view]
        for t in range(size):
            set_row(rows, t, splat(np.float32(views.weights[view, t])), atoms.rough, views.rows[view, t], n)
            for i in range(n, Q.shape[1]):
                rows[t, i] = np.sqrt(rho) / atoms.scale if i == n + t else 0.0
        for first in range(0, size, 4):  # Gram-Schmidt, with four finished rows in the cache at a time
            four = rows[first:]
            for t in range(first, size):
                project(rows, t, t, four, min(t - first, 4), 0, n + first + 4, n + first + 4)
                if t < first + 4:
                    norm = np.sqrt(total(dot(rows, t, rows, t, n + t + 1)))
                    set_row(rows, t, splat(np.float32(1) / norm), rows, t, n + t + 1)
    return Q


@inner
def _norms(squares: np.ndarray, bounds: np.ndarray, out: np.ndarray) -> None:
    for group in range(len(out)):
        out[group] = squares[np.uint64(bounds[group])]
        for i in range(np.uint64(bounds[group] + 1), np.uint64(bounds[group + 1])):
            out[group] += squares[i]
    for group in range(len(out)):
        out[group] = np.sqrt(out[group])


@allocating
def _check(A: np.ndarray, views: Views, bounds: np.ndarray, y: np.ndarray, X: np.ndarray, U: np.ndarray) -> _Check:
    """Fill ``U`` with the correlations at ``X``."""
    r, squares, norms = np.empty(views.rows.shape[1]), np.zeros(A.shape[1]), np.empty(len(bounds) - 1)
    rss, r_dot_y, peak = 0.0, 0.0, 0.0
    for view in range(len(views.sizes)):
        for t in range(views.sizes[view]):
            row, fitted = np.uint64(views.rows[view, t]), 0.0
            for i in range(A.shape[1]):
                fitted += A[row, i] * X[view, i]
            r[t] = views.weights[view, t] * (y[row] - fitted)
            rss += r[t] ** 2
            r_dot_y += r[t] * views.weights[view, t] * y[row]
        correlate(A, views, view, r, U, view)
        for i in range(len(squares)):
            squares[i] += U[view, i] ** 2
    _norms(squares, bounds, norms)
    for norm in norms:
        peak = max(peak, norm)
    return _Check(rss, r_dot_y, peak)


@inner
def _step(
    Q: np.ndarray,
    views: Views,
    V: np.ndarray,
    X: np.ndarray,
    base: np.ndarray,
    kept: np.ndarray,
    unit: float,
    work: np.ndarray,
    squares: np.ndarray,
    backwards: bool,
) -> None:
    """``kept * V`` is the sparse iterate, and the rest of ``V`` the scaled multiplier. Adds up ``V``'s ``squares``."""
    n, (K, L) = len(kept), views.rows.shape
    for k in range(K):
        view = K - 1 - k if backwards else k  # to and fro, so that a step starts on views that are still in the cache
        for i in range(n):
            work[0, i] = ((2 * kept[i] - 1) * V[view, i] + base[view, i]) * (1 / unit)
        set_row(work, 1, splat(np.float32(1)), work, 0, n)
        project(work, 1, 0, Q[view * L :], views.sizes[view], 0, n, n)
        for i in range(n):
            moved = V[view, i] + RELAXATION * (X[view, i] + unit * work[1, i] - kept[i] * V[view, i])
            V[view, i], squares[i] = moved, squares[i] + moved**2


@inner
def _merge_copies(A: np.ndarray, bounds: np.ndarray, norms: np.ndarray, X: np.ndarray) -> None:
    """ADMM spreads weight evenly over exact copies. The first takes it all, as under Newton, at the same objective."""
    for group in range(len(norms)):
        for first in range(group if norms[group] > 0 else 0):
            if abs(norms[first] - norms[group]) < SAME_NORM * norms[group] and is_copy(A, bounds, first, group):
                for view in range(len(X)):
                    for i in range(bounds[group], bounds[group + 1]):
                        X[view, bounds[first] + i - bounds[group]] += X[view, i]
                        X[view, i] = 0.0
                break


@kernel
def solve(
    atoms: Dictionary,
    views: Views,
    bounds: np.ndarray,
    y: np.ndarray,
    lam: float,
    tol: float,
    max_rounds: int,
    unexplained: float,
) -> JointFit:
    """A step of the fit is a round of iterations, with one check of the gap. Gives up once the gap falls slowly."""
    (m, n), (K, L) = atoms.rough.shape, views.rows.shape
    V, X, U, work = zeros(K, n), zeros(K, n), zeros(K, n), empty(2, n, np.float32)
    kept, squares, norms = np.zeros(n), np.zeros(n), np.zeros(len(bounds) - 1)
    peak = _check(atoms.exact, views, bounds, y, X, U).peak
    rho = max(LEAST_RHO, RHO_FACTOR / unexplained**RHO_POWER) * lam / peak * atoms.scale**2 * L / m
    Q, unit, rounds, gap, iterations = _whitened(atoms, views, rho), peak / rho, 0, 1.0, FIRST_ROUND
    while True:
        for view in range(K):
            for i in range(n):  # until the next check, U holds the base of the steps
                U[view, i] = U[view, i] * (1 / rho) - X[view, i]
        for iteration in range(iterations):
            _step(Q, views, V, X, U, kept, unit, work, squares, iteration % 2 == 0)
            _norms(squares, bounds, norms)
            penalty = 0.0
            for group in range(len(norms)):
                norm = norms[group]
                norms[group] = excess = max(norm - lam / rho, 0.0)
                penalty += lam * excess
                for i in range(np.uint64(bounds[group]), np.uint64(bounds[group + 1])):
                    kept[i], squares[i] = excess / (norm + 1e-300), 0.0
        for view in range(K):
            for i in range(n):
                X[view, i] = kept[i] * V[view, i]
        check = _check(atoms.exact, views, bounds, y, X, U)
        before, rounds = gap, rounds + 1
        objective, gap = relative_gap(check.rss, check.r_dot_y, penalty, max(check.peak / lam, 1.0))
        rate = np.log(before / gap) / iterations
        if gap <= tol or rounds >= max_rounds or not rate > SLOWEST:
            _merge_copies(atoms.exact, bounds, norms, X)
            return JointFit(np.arange(bounds[-1]), X.T, objective, gap, rounds)
        iterations = int(min(SHORTEST_ROUND + np.log(gap / tol) / rate, LONGEST_ROUND))
