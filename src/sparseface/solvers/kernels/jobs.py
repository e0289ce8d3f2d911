"""The working-set loop of JOBS and the group Lasso: which atoms Newton sees, and when to stop."""

import numpy as np

from sparseface.solvers.kernels import newton, ridge
from sparseface.solvers.kernels.lanes import (
    WIDTH,
    allocating,
    dot,
    empty,
    inner,
    kernel,
    set_row,
    splat,
    store,
    total,
    zeros,
)
from sparseface.solvers.kernels.products import column_gram
from sparseface.solvers.kernels.screening import Dictionary, Views, is_copy, relative_gap, rough_scores, strongest

GROWTH = 16
FEW = 32  # so few atoms are all taken at once
# Signs of a nearly complete support: this share of the signal is unexplained, or a score is this times the mean.
LITTLE_LEFT, STANDOUT = 0.025, 3.3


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
def _residuals(C: np.ndarray, views: Views, codes: np.ndarray, w: int) -> tuple[np.ndarray, float, float]:
    """One row a view, and the sums ``r'r`` and ``r'y``."""
    left, mix, squared, overlap = np.empty(views.rows.shape), zeros(1, w + 1), 0.0, 0.0
    mix[0, w] = 1
    for view in range(len(left)):
        for i in range(w):
            mix[0, i] = -codes[i, view]
        for t in range(views.sizes[view]):
            row, weight = views.rows[view, t], views.weights[view, t]
            left[view, t] = r = weight * total(dot(C, row, mix, 0, w + 1))
            squared, overlap = squared + r * r, overlap + r * weight * C[row, w]
    return left, squared, overlap


@allocating
def _group_scores(atoms: Dictionary, views: Views, bounds: np.ndarray, residuals: np.ndarray, lam: float) -> np.ndarray:
    """Upper bounds of each group's ``||u|| / lam``, exact wherever rounding could carry one across 1."""
    K = len(views.sizes)
    rough, scores = empty(2, bounds[-1], np.float32), np.empty(len(bounds) - 1)
    error = rough_scores(atoms, views, 0, K, residuals, lam, rough)
    for group in range(len(scores)):
        squared, doubt = 0.0, 0.0
        for i in range(bounds[group], bounds[group + 1]):
            squared += np.float64(rough[0, i]) ** 2
            doubt += 2 * error * atoms.norms[i]
        if 1 < squared < (1 + doubt) ** 2:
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
        ranks[group] = scores[group] + 2e-7 if scores[group] > 1 and eta[group] == 0 else 0.0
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
def _layout(members: np.ndarray, bounds: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The atoms of these groups, and the groups' bounds and ``eta`` within the working set."""
    starts, local = np.zeros(len(members) + 1, np.int64), np.empty(len(members))
    for g, group in enumerate(members):
        starts[g + 1], local[g] = starts[g] + bounds[group + 1] - bounds[group], eta[group]
    columns = np.empty(starts[-1], np.int64)
    for g, group in enumerate(members):
        for i in range(starts[g], starts[g + 1]):
            columns[i] = bounds[group] + i - starts[g]
    return columns, starts, local


@inner
def _is_incoherent(atoms: Dictionary, views: Views, y: np.ndarray, scores: np.ndarray, lam: float) -> bool:
    """Whether the atoms' first ``scores`` are about those of random directions. Faces score tens of times as much."""
    found, expected = 0.0, 0.0
    for score in scores:
        found += (score * lam / atoms.scale) ** 2
    for view in range(len(views.sizes)):
        for t in range(views.sizes[view]):
            expected += (views.weights[view, t] ** 2 * y[views.rows[view, t]]) ** 2 * len(atoms.norms) / len(y)
    return found < 4 * expected


@inner
def _newton_costs_more(K: int, L: int, n: int, w: float, groups: float) -> bool:
    """Multiplications of six steps on ``w`` atoms, against those of ADMM on all, which run half as fast."""
    lanes, rows = (K + WIDTH - 1) // WIDTH * WIDTH, min(L, w)
    return 6 * lanes * rows * (w * rows + groups * (groups + rows) / 2) > 2 * K * L * (L / 2 * (n + L / 2) + 45 * n)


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
) -> tuple[np.ndarray, np.ndarray, float, float, int]:
    """Solve from ``eta``. Returns the atoms in use, their codes, the objective, the gap and the steps.

    With ``may_yield``, it stops where ADMM promises to be faster: with an infinite gap, and in place of the
    objective the share of the signal that is unexplained.
    """
    K, L = len(views.sizes), 1
    for size in views.sizes:
        L = max(L, size)
    few, scores, peak, steps = bounds[-1] <= FEW, np.full(len(eta), 2.0), 2.0, 0
    energy, unexplained = 0.0, 1.0
    if not few:
        signal, energy, _ = _residuals(_compact(atoms.exact, y, np.empty(0, np.int64)), views, zeros(0, K), 0)
        scores = _group_scores(atoms, views, bounds, signal, lam)
    may_yield = may_yield and not few and _is_incoherent(atoms, views, y, scores, lam)
    while True:
        members = _working_set(atoms.exact, bounds, eta, scores)
        columns, starts, local = _layout(members, bounds, eta)
        w, outside, usual = len(columns), 0.0, 0.0
        for group in range(len(eta)):
            outside += min(max(scores[group] - 1, 0.0), 0.5) * (eta[group] == 0)
            peak, usual = max(peak, scores[group]), usual + scores[group] / len(eta)
        if may_yield and outside > 0 and unexplained > LITTLE_LEFT and (peak < STANDOUT * usual or steps == 0):
            # After a round, a violator is as likely to join as it is over, up to a half; 1.5 a measurement seldom do.
            likely = max(len(members), min(len(members) + outside, 1.5 * len(y)) * (steps > 0))
            if _newton_costs_more(K, L, bounds[-1], w * likely / len(members), likely):
                return columns[:0], zeros(0, K), unexplained, np.inf, steps
        # While the set is still changing, a rough solution tells as well as an exact one what it lacks.
        accuracy = tol / 4 if few or outside == 0 else max(tol / 4, 0.3 * (1 - 1 / peak))
        C, gram = _compact(atoms.exact, y, columns), few or w < L
        B = _gram_problem(C, views, w + 1) if gram else _problem(C, views, w + 1, L)
        codes, U, overlap, taken = newton.minimise(B, gram, starts, local, lam, accuracy, max_iter - steps)
        steps, squared, penalty, peak = steps + taken, overlap, 0.0, 1.0
        for g, group in enumerate(members):
            eta[group] = local[g]
            penalty += lam * np.sqrt(newton.group_product(codes, codes, starts, g))
        if few:
            for g in range(len(members)):
                squared -= newton.group_product(codes, U, starts, g)
                peak = max(peak, np.sqrt(newton.group_product(U, U, starts, g)) / lam)
        else:
            left, squared, overlap = _residuals(C, views, codes, w)
            scores = _group_scores(atoms, views, bounds, left, lam)
            unexplained = squared / max(energy * (1 - w / L), squared, 1e-300)  # any w atoms explain w / L of it
            for score in scores:
                peak = max(peak, score)
        primal, gap = relative_gap(squared, overlap, penalty, peak)
        if gap <= tol or steps >= max_iter:
            return columns, codes, primal, gap, steps
