"""The working-set loop of JOBS and the group Lasso: which atoms Newton sees, and when to stop."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import WIDTH, allocating, dot, empty, inner, kernel, load, set_row, splat, store, total, zeros
from sparseface.solvers.kernels import newton, ridge
from sparseface.solvers.kernels.products import column_gram
from sparseface.solvers.kernels.screening import Dictionary, Views, is_copy, relative_gap, rough_scores, strongest

GROWTH = 16  # groups that may join the working set in a round, besides half of its size
FEW = 32  # so few atoms are all taken at once, and need no screening
ROUGH_SHARE = 0.3  # while the set is still changing, Newton stops at this share of the worst violation
ABOVE_ONE = 2e-7  # keeps a score that is just above 1 so in float32
GRAM_ROUNDING = 1e-15  # relative error of a sum of products in float64

# When Newton yields to ADMM. The counts were measured on Gaussian problems.
INCOHERENT = 4  # atoms are far from parallel if they score less than this times what random directions would
LITTLE_LEFT = 0.025  # the support is nearly complete if only this share of the signal is unexplained,
STANDOUT = 3.3  # or if a score is this times the mean
JOIN_CHANCE = 0.5  # a violator is as likely to join the support as its score is above 1, up to this
GROUPS_A_ROW = 1.5  # a support seldom holds more groups than this for each measurement
NEWTON_STEPS, ADMM_ITERATIONS = 6, 45
ADMM_SLOWNESS = 2  # the time of one of its multiplications, in Newton's


class JointFit(NamedTuple):
    columns: np.ndarray  # the atoms that have codes
    codes: np.ndarray  # one row for each of them, and a column a view; padded
    objective: float
    gap: float
    steps: int  # Newton's, or ADMM's rounds


class Outcome(NamedTuple):
    fit: JointFit
    gram_error: float  # how far rounding in Gram matrices may have moved the gap; 0 if it comes from the residuals
    prefers_admm: bool  # ADMM promises to be faster, and the fit is empty
    unexplained: float  # the share of the signal that the working set has not explained


class _Residuals(NamedTuple):
    values: np.ndarray  # one row a view
    rss: float  # the residual sum of squares
    r_dot_y: float


class _Layout(NamedTuple):
    """A working set as a problem of its own."""

    columns: np.ndarray
    bounds: np.ndarray
    eta: np.ndarray


@allocating
def _compact(A: np.ndarray, y: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These atoms, and then the signal."""
    C = empty(len(A), len(columns) + 1, np.float64)
    for row in range(len(A)):
        store(C, row, C.shape[1] - WIDTH, splat(0.0))
        for i in range(len(columns)):
            C[row, i] = A[row, np.uint64(columns[i])]
        C[row, len(columns)] = y[row]
    return C


@allocating
def _problem(C: np.ndarray, views: Views, size: int, L: int) -> np.ndarray:
    """The first ``size`` columns of ``C`` as a problem for ``ridge``."""
    K = len(views.sizes)
    B = ridge.stack((K + WIDTH - 1) // WIDTH, size, L)
    for view in range(K):
        part = B[view // WIDTH]
        for t in range(views.sizes[view]):
            row, at, weight = (
                np.uint64(views.rows[view, t]),
                np.uint64(WIDTH * t + view % WIDTH),
                views.weights[view, t],
            )
            for i in range(size):
                part[i, at] = weight * C[row, i]
    return B


@allocating
def _gram_problem(C: np.ndarray, views: Views, size: int) -> np.ndarray:
    """The same as Gram matrices."""
    K = len(views.sizes)
    B, gram = ridge.stack((K + WIDTH - 1) // WIDTH, size, size), empty(C.shape[1], C.shape[1], np.float64)
    tall = empty(views.rows.shape[1], size, np.float64)
    for view in range(K):
        for t in range(views.sizes[view]):
            set_row(tall, t, splat(views.weights[view, t]), C, views.rows[view, t], size)
        column_gram(tall, views.sizes[view], gram)
        part = B[view // WIDTH]
        for i in range(size):
            for j in range(i + 1):
                part[i, np.uint64(WIDTH * j + view % WIDTH)] = gram[i, j]
    return B


@allocating
def _residuals(C: np.ndarray, views: Views, codes: np.ndarray, w: int) -> _Residuals:
    left, mix, rss, r_dot_y = np.empty(views.rows.shape), zeros(1, w + 1), 0.0, 0.0
    mix[0, w] = 1
    for view in range(len(left)):
        for i in range(w):
            mix[0, i] = -codes[i, view]
        for t in range(views.sizes[view]):
            row, weight = views.rows[view, t], views.weights[view, t]
            left[view, t] = r = weight * total(dot(C, row, mix, 0, w + 1))
            rss, r_dot_y = rss + r * r, r_dot_y + r * weight * C[row, w]
    return _Residuals(left, rss, r_dot_y)


@allocating
def _group_scores(atoms: Dictionary, views: Views, bounds: np.ndarray, residuals: np.ndarray, lam: float) -> np.ndarray:
    """Upper bounds of each group's ``||u|| / lam``, exact wherever rounding could carry one across 1."""
    K = len(views.sizes)
    rough, scores = empty(2, bounds[-1], np.float32), np.empty(len(bounds) - 1)
    error = rough_scores(atoms, views, 0, K, residuals, lam, rough)
    for group in range(len(scores)):
        squared, slack = 0.0, 0.0
        for i in range(bounds[group], bounds[group + 1]):
            squared += np.float64(rough[0, i]) ** 2
            slack += 2 * error * atoms.norms[i]
        if 1 < squared < (1 + slack) ** 2:
            squared = 0.0
            for i in range(bounds[group], bounds[group + 1]):
                for view in range(K):
                    u = 0.0
                    for t in range(views.sizes[view]):
                        u += atoms.exact[views.rows[view, t], i] * views.weights[view, t] * residuals[view, t]
                    squared += (u / lam) ** 2
        scores[group] = squared
    return np.sqrt(scores)


@allocating
def _working_set(A: np.ndarray, bounds: np.ndarray, eta: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The support, and the groups that violate optimality most. Of exact copies, one is admitted."""
    count = len(eta)
    members, ranks, candidates = (np.empty(count, np.int64), np.empty(count, np.float32), np.empty(count, np.int64))
    size = 0
    for group in range(count):
        ranks[group] = scores[group] + ABOVE_ONE if scores[group] > 1 and eta[group] == 0 else 0.0
        if eta[group] > 0:
            members[size] = group
            size += 1
    for candidate in candidates[: strongest(ranks, max(GROWTH + size // 2, FEW * (bounds[-1] <= FEW)), candidates)]:
        known = False
        for i in range(size):
            known = known or is_copy(A, bounds, candidate, members[i])
        if not known:
            members[size] = candidate
            size += 1
    return members[:size]


@allocating
def _layout(members: np.ndarray, bounds: np.ndarray, eta: np.ndarray) -> _Layout:
    starts, local = np.zeros(len(members) + 1, np.int64), np.empty(len(members))
    for g, group in enumerate(members):
        starts[g + 1], local[g] = starts[g] + bounds[group + 1] - bounds[group], eta[group]
    columns = np.empty(starts[-1], np.int64)
    for g, group in enumerate(members):
        for i in range(starts[g], starts[g + 1]):
            columns[i] = bounds[group] + i - starts[g]
    return _Layout(columns, starts, local)


@inner
def _is_incoherent(atoms: Dictionary, views: Views, y: np.ndarray, scores: np.ndarray, lam: float) -> bool:
    """Whether the atoms' first ``scores`` are about those of random directions. Faces score tens of times as much."""
    found, expected = 0.0, 0.0
    for score in scores:
        found += (score * lam / atoms.scale) ** 2
    for view in range(len(views.sizes)):
        for t in range(views.sizes[view]):
            expected += (views.weights[view, t] ** 2 * y[views.rows[view, t]]) ** 2 * len(atoms.norms) / len(y)
    return found < INCOHERENT * expected


@inner
def _newton_costs_more(K: int, L: int, n: int, w: float, groups: float) -> bool:
    """Multiplications of Newton on ``w`` atoms, against those of ADMM on all."""
    lanes, rows = (K + WIDTH - 1) // WIDTH * WIDTH, min(L, w)
    by_newton = NEWTON_STEPS * lanes * rows * (w * rows + groups * (groups + rows) / 2)
    return by_newton > ADMM_SLOWNESS * K * L * (L / 2 * (n + L / 2) + ADMM_ITERATIONS * n)


@inner
def _gram_error(G: np.ndarray, codes: np.ndarray, w: int, lam: float, objective: float) -> float:
    """Rounding in Gram matrices grows with the terms of ``y - A x``, however well they cancel."""
    atoms, terms = 0.0, 0.0
    for block in range(len(G)):
        terms += total(load(G[block], w, WIDTH * w))
        for i in range(w):
            squared_norm, x = load(G[block], i, WIDTH * i), load(codes, i, WIDTH * block)
            atoms, terms = max(atoms, total(squared_norm)), terms + w * total(squared_norm * x * x)
    return GRAM_ROUNDING * (terms / (abs(objective) + 1e-300) + np.sqrt(atoms * terms) / lam)


@kernel
def solve(
    atoms: Dictionary,
    views: Views,
    bounds: np.ndarray,
    y: np.ndarray,
    lam: float,
    tol: float,
    max_iter: int,
    eta: np.ndarray,
    may_yield: bool,
) -> Outcome:
    """Solve from ``eta``, and update it. With ``may_yield``, stop where ADMM promises to be faster.

    Atoms without a rough copy are all taken at once, and their gap comes from Gram matrices.
    """
    K, L = len(views.sizes), 1
    for size in views.sizes:
        L = max(L, size)
    few, scores, peak, steps = len(atoms.norms) == 0, np.full(len(eta), 2.0), 2.0, 0
    energy, unexplained = 0.0, 1.0
    if not few:
        signal = _residuals(_compact(atoms.exact, y, np.empty(0, np.int64)), views, zeros(0, K), 0)
        energy, scores = signal.rss, _group_scores(atoms, views, bounds, signal.values, lam)
    may_yield = may_yield and not few and _is_incoherent(atoms, views, y, scores, lam)
    while True:
        members = _working_set(atoms.exact, bounds, eta, scores)
        local = _layout(members, bounds, eta)
        w, joining, usual = len(local.columns), 0.0, 0.0
        for group in range(len(eta)):
            joining += min(max(scores[group] - 1, 0.0), JOIN_CHANCE) * (eta[group] == 0)
            peak, usual = max(peak, scores[group]), usual + scores[group] / len(eta)
        if may_yield and joining > 0 and unexplained > LITTLE_LEFT and (peak < STANDOUT * usual or steps == 0):
            likely = max(len(members), min(len(members) + joining, GROUPS_A_ROW * len(y)) * (steps > 0))
            if _newton_costs_more(K, L, bounds[-1], w * likely / len(members), likely):
                return Outcome(JointFit(members[:0], zeros(0, K), np.inf, np.inf, steps), 0.0, True, unexplained)
        # While the set is still changing, a rough solution tells as well as an exact one what it lacks.
        accuracy = tol / 4 if few or joining == 0 else max(tol / 4, ROUGH_SHARE * (1 - 1 / peak))
        C, gram = _compact(atoms.exact, y, local.columns), few or w < L
        B = _gram_problem(C, views, w + 1) if gram else _problem(C, views, w + 1, L)
        found = newton.minimise(B, gram, local.bounds, local.eta, lam, accuracy, max_iter - steps)
        codes, U, r_dot_y = found.codes, found.correlations, found.r_dot_y
        steps, penalty, peak = steps + found.steps, 0.0, 1.0
        for g, group in enumerate(members):
            eta[group] = local.eta[g]
            penalty += lam * np.sqrt(newton.group_product(codes, codes, local.bounds, g))
        if few:
            rss = r_dot_y  # less x'u
            for g in range(len(members)):
                rss -= newton.group_product(codes, U, local.bounds, g)
                peak = max(peak, np.sqrt(newton.group_product(U, U, local.bounds, g)) / lam)
        else:
            left = _residuals(C, views, codes, w)
            rss, r_dot_y, scores = left.rss, left.r_dot_y, _group_scores(atoms, views, bounds, left.values, lam)
            unexplained = rss / max(energy * (1 - w / L), rss, 1e-300)  # any w atoms explain w / L of it
            for score in scores:
                peak = max(peak, score)
        objective, gap = relative_gap(rss, r_dot_y, penalty, peak)
        if gap <= tol or steps >= max_iter:
            gram_error = _gram_error(B, codes, w, lam, objective) if few else 0.0
            return Outcome(JointFit(local.columns, codes, objective, gap, steps), gram_error, False, unexplained)
