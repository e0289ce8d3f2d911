"""The l1 family: Lasso, Bagging, Bolasso, JOBS and the group Lasso.

All share these parameters and return a :class:`Solution`.

A : (m, n) array
y : (m,) array, or (m, q) for a batch
lam : positive number, or one for each signal. scikit-learn's ``alpha`` is ``lam / m``.
samples : (K, L) row indices. View ``j`` is ``A_j = A[samples[j]]``, ``y_j = y[samples[j]]``.
tol : bound on the relative duality gap
start : the solution for a nearby ``lam``, to start from
"""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import ConvergenceWarning, SparsefaceError
from sparseface.solvers.kernels import jobs as jobs_kernel
from sparseface.solvers.kernels import lasso as lasso_kernel
from sparseface.solvers.kernels import newton, ridge, splitting
from sparseface.solvers.kernels.lanes import WIDTH
from sparseface.solvers.kernels.screening import squared_correlations
from sparseface.solvers.problem import Solution, check_atoms, check_penalty, check_system, check_views


def lasso(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    *,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``0.5 ||y - A x||^2 + lam ||x||_1`` (Tibshirani 1996), by an exact active-set method."""
    return _apart(A, y, lam, None, tol, max_iter, start)


def bagging(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike,
    *,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``0.5 ||y_j - A_j x_j||^2 + lam ||x_j||_1`` in each view, and average (Breiman 1996).

    ``objective`` is the sum over the views, and ``gap`` the worst of them.
    """
    return _apart(A, y, lam, samples, tol, max_iter, start)


def bolasso(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike,
    S: float = 0.7,
    *,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    start: Solution | None = None,
) -> Solution:
    """Least squares on the atoms that at least ``S * K`` of Bagging's views use (Bach 2008).

    ``S=1`` is the original, hard Bolasso. The evidence in the result is that of the views.
    """
    if not 0 < S <= 1:
        raise SparsefaceError(f"S must be above 0 and at most 1, not {S}")
    views = _apart(A, y, lam, samples, tol, max_iter, start)
    return replace(views, coef=refit_stable(A, y, views.codes, S))


def refit_stable(A: ArrayLike, y: ArrayLike, codes: np.ndarray, S: float) -> np.ndarray:
    """Bolasso's last step, from Bagging's ``codes``."""
    A, y = np.asarray(A), np.asarray(y, float)
    if y.ndim == 2:
        return np.column_stack([refit_stable(A, y[:, k], codes[..., k], S) for k in range(y.shape[1])])
    coef = np.zeros(len(codes))
    stable = (codes != 0).sum(axis=1) >= S * codes.shape[1] - 1e-9
    coef[stable] = np.linalg.lstsq(A[:, stable].astype(float), y)[0]
    return coef


def jobs(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike,
    *,
    tol: float = 1e-6,
    max_iter: int = 500,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``0.5 sum_j ||y_j - A_j x_j||^2 + lam sum_i ||X[i]||_2``, and average the views.

    Equations 1 and 2 of "Sparse recovery via bootstrapping: collaborative or independent?". ``codes``
    is ``X``. ``max_iter`` counts Newton steps, and where ADMM solves the problem, its checks of the gap.
    """
    return _together(A, y, lam, samples, None, tol, max_iter, start)


def group_lasso(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    groups: ArrayLike,
    *,
    tol: float = 1e-6,
    max_iter: int = 500,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``0.5 ||y - A x||^2 + lam sum_g ||x_g||_2`` (Yuan and Lin 2006, without size weights).

    ``groups`` is a label for each column, or the size of consecutive groups.
    """
    return _together(A, y, lam, None, groups, tol, max_iter, start)


def jobs_from_gram(grams: np.ndarray, fraction: float) -> np.ndarray:
    """JOBS codes (n, K) of a few atoms, from the Gram matrices (K, n + 1, n + 1) of ``[A_j y_j]``.

    ``fraction`` is lambda over its maximum. This is the recogniser's fast path: nothing is checked.
    """
    K, size = grams.shape[:2]
    grams = grams + 1e-4 * grams.max() * np.eye(size)  # float32 Gram matrices of near copies are indefinite
    lam = fraction * np.sqrt(np.square(grams[:, -1, :-1]).sum(axis=0).max()) + 1e-30
    problem = ridge.stack(-(-K // WIDTH), size, size)
    view = np.arange(K)
    problem.reshape(*problem.shape[:2], -1, WIDTH)[view // WIDTH, :size, :size, view % WIDTH] = grams
    codes, *_ = newton.minimise(problem, True, np.arange(size), np.zeros(size - 1), lam, 1e-3, 50)
    return codes[: size - 1, :K]


def lambda_max(
    A: ArrayLike, y: ArrayLike, samples: ArrayLike | None = None, *, joint: bool = True, groups: ArrayLike = 1
) -> np.ndarray:
    """The least lambda that gives zero, for each signal. Pass ``joint=False`` for Bagging and Bolasso."""
    A, signals = check_system(A, y)
    atoms, views = check_atoms(A, screened=False), check_views(samples, len(A))
    labels = group_labels(groups, atoms.exact.shape[1])
    if samples is None:  # one matrix product serves the whole batch
        squares = np.square(signals @ atoms.exact)
    else:
        squares = np.array([squared_correlations(atoms.exact, views, signal, bool(joint)) for signal in signals])
    if labels.max() + 1 < len(labels):
        squares = np.array([np.bincount(labels, row) for row in squares])
    return np.sqrt(squares.max(axis=1)).reshape(np.shape(y)[1:])[()]


def group_labels(groups: ArrayLike, n: int) -> np.ndarray:
    """Group numbers from 0, given a label for each of ``n`` columns or the size of consecutive groups."""
    labels = np.asarray(groups)
    if labels.shape == (n,):
        return np.unique(labels, return_inverse=True)[1]
    if labels.ndim or labels.dtype.kind not in "iu" or labels < 1:
        raise SparsefaceError(f"groups must be a positive size, or a label for each of the {n} columns")
    return np.arange(n) // int(labels)


def _apart(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike | None,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    A, signals = check_system(A, y)
    if samples is None and len(A) > 2 * A.shape[1] and 20 * len(signals) > A.shape[1]:
        A, signals = check_system(*_shortened(check_atoms(A, screened=False).exact, signals))
    atoms, views, penalties = check_atoms(A), check_views(samples, len(A)), check_penalty(lam, len(signals))
    codes = np.zeros((len(signals), len(views.rows), A.shape[1]))
    if start is not None:
        codes[:] = _start_codes(start, codes.shape)
    evidence = lasso_kernel.solve(atoms, views, signals, penalties, float(tol), int(max_iter), codes)
    coef = codes[:, 0] if samples is None else codes.mean(axis=1)
    return _report(coef, codes, evidence, tol, np.ndim(y) == 1)


def _shortened(A: np.ndarray, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same problem in n + 1 rows, for a tall ``A`` that many signals share. The last holds what no atom reaches."""
    from scipy.linalg import solve_triangular

    gram = A.T @ A
    factor = np.linalg.cholesky(gram + np.diag(1e-12 * gram.diagonal() + 1e-200))
    inside = solve_triangular(factor, (signals @ A).T, lower=True, check_finite=False)
    outside = np.einsum("qm,qm->q", signals, signals) - np.square(inside).sum(axis=0)
    return np.vstack([factor.T, np.zeros(len(factor))]), np.vstack([inside, np.sqrt(np.maximum(outside, 0))])


def _together(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike | None,
    groups: ArrayLike | None,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    A, signals = check_system(A, y)
    views, penalties = check_views(samples, len(A)), check_penalty(lam, len(signals))
    q, K, n = len(signals), len(views.rows), A.shape[1]
    order, bounds = np.arange(n), np.arange(n + 1)
    if groups is not None:
        labels = group_labels(groups, n)
        order, bounds = np.argsort(labels, kind="stable"), np.r_[0, np.bincount(labels).cumsum()]
        if (np.diff(labels) < 0).any():
            A = A[:, order]
    atoms, etas = check_atoms(A, screened=n > jobs_kernel.FEW), np.zeros((q, len(bounds) - 1))
    if start is not None:
        squares = np.square(_start_codes(start, (q, K, n))).sum(axis=1)
        etas[:] = np.sqrt(np.add.reduceat(squares[:, order], bounds[:-1], axis=1))
    coef, codes, evidence = np.zeros((q, n)), np.zeros((q, n, K)), []
    for k in range(q):
        used, values, *facts = _joint_codes(
            (atoms, views, bounds, signals[k], penalties[k], float(tol)), int(max_iter), etas[k]
        )
        codes[k, order[used]] = values = values[: len(used), :K]
        coef[k, order[used]] = values.mean(axis=1)
        evidence.append(facts)
    return _report(coef, codes.swapaxes(1, 2), evidence, tol, np.ndim(y) == 1)


def _joint_codes(problem: tuple, max_iter: int, eta: np.ndarray) -> tuple:
    """Newton, or ADMM where Newton yields to it. If that falls short, its rounds cost Newton none of ``max_iter``."""
    *found, gap, steps = jobs_kernel.solve(*problem, max_iter, eta, True)
    if gap == np.inf:
        codes, objective, gap, more = splitting.solve(*problem, max_iter - steps, unexplained=found[2])
        found = [np.arange(codes.shape[1]), codes.T, objective]
        if not gap <= problem[-1]:
            *found, gap, more = jobs_kernel.solve(*problem, max_iter - steps, eta, False)
        steps += more
    return *found, gap, steps


def _start_codes(start: Solution, shape: tuple[int, ...]) -> np.ndarray:
    codes = np.atleast_3d(start.codes).T
    if codes.shape != shape:
        raise SparsefaceError("start must solve a problem with as many atoms, views and signals")
    return codes


def _report(coef: np.ndarray, codes: np.ndarray, evidence: ArrayLike, tol: float, single: bool) -> Solution:
    objective, gap, steps = np.array(evidence).T
    gap = np.where(np.isfinite(objective), gap, np.inf)  # a maximum over gaps passes over NaN
    converged = gap <= tol
    if not converged.all():
        warnings.warn(
            f"{(~converged).sum()} of {len(gap)} signals did not converge: the relative duality gap is up to "
            f"{gap.max():.2g}, and tol is {tol:.2g}. Raise max_iter, tol or lam.",
            ConvergenceWarning,
            stacklevel=4,
        )
    if single:
        return Solution(coef[0], codes[0].T, float(objective[0]), float(gap[0]), bool(converged[0]), int(steps[0]))
    return Solution(coef.T, codes.T, objective, gap, converged, steps.astype(int))
