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
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import ConvergenceWarning, SparsefaceError
from sparseface.lanes import WIDTH
from sparseface.solvers.kernels import jobs as jobs_kernel
from sparseface.solvers.kernels import lasso as lasso_kernel
from sparseface.solvers.kernels import newton, ridge, splitting
from sparseface.solvers.kernels.jobs import JointFit
from sparseface.solvers.kernels.lasso import Evidence
from sparseface.solvers.kernels.screening import Dictionary, Views, squared_correlations
from sparseface.solvers.problem import Solution, check_atoms, check_groups, check_penalty, check_system, check_views
from sparseface.solvers.refit import least_squares

# Gram matrices square the condition number. A gap that comes from them stands only if their rounding can move it by
# no more than this share of ``tol``; otherwise the solver goes on with the caller's own arrays.
GRAM_ERROR_SHARE = 0.01
# The Lasso shortens A if it has this many rows an atom, and no more than this many atoms a signal.
TALL, ATOMS_A_SIGNAL = 2, 20
SHORTENING_RIDGE = 1e-13  # share of the Gram matrix's diagonal; it outweighs rounding, so that copies can be factored
# jobs_from_gram
FLOAT32_RIDGE = 1e-4  # share of the largest entry; float32 Gram matrices of near copies are indefinite
QUICK_TOL, QUICK_STEPS = 1e-3, 50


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
    return _solve_apart(A, y, lam, None, tol, max_iter, start)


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
    return _solve_apart(A, y, lam, samples, tol, max_iter, start)


def bolasso(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike,
    S: float = 0.7,
    *,
    relative_S: bool = False,
    tol: float = 1e-6,
    max_iter: int = 100_000,
    start: Solution | None = None,
) -> Solution:
    """Least squares on the atoms that at least ``S * K`` of Bagging's views use (Bach 2008).

    ``S=1`` is the original, hard Bolasso. The evidence in the result is that of the views.

    Among many alike atoms, or with views as small as patches, no atom may reach ``S * K``, and the code is empty.
    ``relative_S`` takes ``S`` of the most chosen atom's count in place of ``K``, so that this atom always stays.
    """
    if not 0 < S <= 1:
        raise SparsefaceError(f"S must be above 0 and at most 1, not {S}")
    views = _solve_apart(A, y, lam, samples, tol, max_iter, start)
    return replace(views, coef=refit_stable(A, y, views.codes, S, relative_S))


def refit_stable(A: ArrayLike, y: ArrayLike, codes: np.ndarray, S: float, relative_S: bool = False) -> np.ndarray:
    """Bolasso's last step, from Bagging's ``codes``."""
    A, y = np.asarray(A), np.asarray(y, float)
    if y.ndim == 2:
        return np.column_stack([refit_stable(A, y[:, k], codes[..., k], S, relative_S) for k in range(y.shape[1])])
    coef, votes = np.zeros(len(codes)), (codes != 0).sum(axis=1)
    voters = max(votes.max(), 1) if relative_S else codes.shape[1]
    stable = votes >= S * voters * (1 - 1e-12)  # rounding may lift the product above a whole number
    coef[stable] = least_squares(A[:, stable].astype(float), y)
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
    return _solve_jointly(A, y, lam, samples, 1, tol, max_iter, start)


def group_lasso(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    groups: Any,
    *,
    tol: float = 1e-6,
    max_iter: int = 500,
    start: Solution | None = None,
) -> Solution:
    """Minimise ``0.5 ||y - A x||^2 + lam sum_g ||x_g||_2`` (Yuan and Lin 2006, without size weights).

    ``groups`` is the size of consecutive groups, a label for each column, or a list of columns for each group.
    Where such lists overlap, each group has its own ``x_g`` and ``x`` is their sum. The support is then a union of
    groups.
    """
    return _solve_jointly(A, y, lam, None, groups, tol, max_iter, start)


def jobs_from_gram(grams: np.ndarray, fraction: float) -> np.ndarray:
    """JOBS codes (n, K) of a few atoms, from the Gram matrices (K, n + 1, n + 1) of ``[A_j y_j]``.

    ``fraction`` is lambda over its maximum. This is the recogniser's fast path: nothing is checked.
    """
    K, size = grams.shape[:2]
    grams = grams + FLOAT32_RIDGE * grams.max() * np.eye(size)
    lam = fraction * np.sqrt(np.square(grams[:, -1, :-1]).sum(axis=0).max()) + 1e-30
    problem = ridge.stack(-(-K // WIDTH), size, size)
    view = np.arange(K)
    problem.reshape(*problem.shape[:2], -1, WIDTH)[view // WIDTH, :size, :size, view % WIDTH] = grams
    found = newton.minimise(problem, True, np.arange(size), np.zeros(size - 1), lam, QUICK_TOL, QUICK_STEPS)
    return found.codes[: size - 1, :K]


def lambda_max(
    A: ArrayLike, y: ArrayLike, samples: ArrayLike | None = None, *, joint: bool = True, groups: Any = 1
) -> np.ndarray:
    """The least lambda that gives zero, for each signal. Pass ``joint=False`` for Bagging and Bolasso."""
    A, signals = check_system(A, y)
    atoms, views = check_atoms(A, screened=False), check_views(samples, len(A))
    members, bounds = check_groups(groups, A.shape[1])
    if samples is None:  # one matrix product serves the whole batch
        squares = np.square(signals @ atoms.exact)
    else:
        squares = np.array([squared_correlations(atoms.exact, views, signal, bool(joint)) for signal in signals])
    if len(members) >= len(bounds):
        squares = np.add.reduceat(squares[:, members], bounds[:-1], axis=1)
    return np.sqrt(squares.max(axis=1)).reshape(np.shape(y)[1:])[()]


def _solve_apart(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike | None,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    A, signals = check_system(A, y)
    views, penalties = check_views(samples, len(A)), check_penalty(lam, len(signals))
    (m, n), tol, max_iter = A.shape, float(tol), int(max_iter)
    codes = np.zeros((len(signals), len(views.rows), n))
    if start is not None:
        codes[:] = _start_codes(start, codes.shape)
    evidence = None
    if samples is None and m > TALL * n and ATOMS_A_SIGNAL * len(signals) > n:
        evidence = _shortened_lasso(check_atoms(A, screened=False).exact, signals, penalties, tol, max_iter, codes)
    if evidence is None:
        evidence = lasso_kernel.solve(check_atoms(A), views, signals, penalties, tol, max_iter, codes)
    coef = codes[:, 0] if samples is None else codes.mean(axis=1)
    return _report(coef, codes, evidence, tol, np.ndim(y) == 1)


def _shortened_lasso(
    A: np.ndarray, signals: np.ndarray, penalties: np.ndarray, tol: float, max_iter: int, codes: np.ndarray
) -> Evidence | None:
    """Solve in n + 1 rows, of which the last holds what no atom reaches.

    Returns None if rounding may have made that another problem. The ``codes`` are then only a start.
    """
    from scipy.linalg import solve_triangular

    gram, energies = A.T @ A, np.einsum("qm,qm->q", signals, signals)
    norms = np.sqrt(gram.diagonal())
    try:
        factor = np.linalg.cholesky(gram + np.diag(SHORTENING_RIDGE * norms**2 + 1e-300))
    except np.linalg.LinAlgError:
        return None
    inside = solve_triangular(factor, (signals @ A).T, lower=True, check_finite=False)
    outside = np.sqrt(np.maximum(energies - np.square(inside).sum(axis=0), 0))
    short, targets = check_system(np.vstack([factor.T, np.zeros(len(factor))]), np.vstack([inside, outside]))
    views = check_views(None, len(short))
    evidence = lasso_kernel.solve(check_atoms(short), views, targets, penalties, tol, max_iter, codes)
    # The error grows with the terms of y - A x, however well they cancel.
    terms = np.sqrt(energies) + abs(codes[:, 0]) @ norms
    error = SHORTENING_RIDGE * (terms**2 / (evidence.objective + 1e-300) + terms * norms.max() / penalties)
    return evidence if (error <= GRAM_ERROR_SHARE * tol).all() else None


def _solve_jointly(
    A: ArrayLike,
    y: ArrayLike,
    lam: ArrayLike,
    samples: ArrayLike | None,
    groups: Any,
    tol: float,
    max_iter: int,
    start: Solution | None,
) -> Solution:
    A, signals = check_system(A, y)
    views, penalties = check_views(samples, len(A)), check_penalty(lam, len(signals))
    q, K, n = len(signals), len(views.rows), A.shape[1]
    members, bounds = check_groups(groups, n)
    if len(members) > n or (members[1:] < members[:-1]).any():
        A = A[:, members]
    atoms, etas = check_atoms(A, screened=len(members) > jobs_kernel.FEW), np.zeros((q, len(bounds) - 1))
    if start is not None:
        squares = np.square(_start_codes(start, (q, K, n))).sum(axis=1)
        etas[:] = np.sqrt(np.add.reduceat(squares[:, members], bounds[:-1], axis=1))
    coef, codes = np.zeros((q, n)), np.zeros((q, n, K))
    evidence = Evidence(np.empty(q), np.empty(q), np.empty(q, int))
    for k in range(q):
        fit = _joint_fit(atoms, views, bounds, signals[k], penalties[k], float(tol), int(max_iter), etas[k])
        used, values = members[fit.columns], fit.codes[: len(fit.columns), :K]
        if len(members) > n:  # a column in several groups comes several times
            np.add.at(codes[k], used, values)
        else:
            codes[k, used] = values
        coef[k, used] = codes[k, used].sum(axis=1) / K
        evidence.objective[k], evidence.gap[k], evidence.steps[k] = fit.objective, fit.gap, fit.steps
    return _report(coef, codes.swapaxes(1, 2), evidence, tol, np.ndim(y) == 1)


def _joint_fit(
    atoms: Dictionary,
    views: Views,
    bounds: np.ndarray,
    y: np.ndarray,
    lam: float,
    tol: float,
    max_iter: int,
    eta: np.ndarray,
) -> JointFit:
    """Newton, or ADMM where Newton yields to it. If that falls short, its rounds cost Newton none of ``max_iter``."""
    problem = views, bounds, y, lam, tol
    first = jobs_kernel.solve(atoms, *problem, max_iter, eta, True)
    left = max_iter - first.fit.steps
    if first.prefers_admm:
        fit = splitting.solve(atoms, *problem, left, first.unexplained)
        if fit.gap > tol:
            fit = jobs_kernel.solve(atoms, *problem, left, eta, False).fit
    elif first.gram_error <= GRAM_ERROR_SHARE * tol:
        return first.fit
    else:
        fit = jobs_kernel.solve(check_atoms(atoms.exact), *problem, left, eta, False).fit
    return fit._replace(steps=first.fit.steps + fit.steps)


def _start_codes(start: Solution, shape: tuple[int, ...]) -> np.ndarray:
    codes = np.atleast_3d(start.codes).T
    if codes.shape != shape:
        raise SparsefaceError("start must solve a problem with as many atoms, views and signals")
    return codes


def _report(coef: np.ndarray, codes: np.ndarray, evidence: Evidence, tol: float, single: bool) -> Solution:
    objective, gap, steps = evidence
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
    return Solution(coef.T, codes.T, objective, gap, converged, steps)
