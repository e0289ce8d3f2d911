"""The working-set loop of JOBS and the group Lasso: which atoms Newton sees, and when to stop."""

import numpy as np

from sparseface.solvers.kernels import newton
from sparseface.solvers.kernels.lanes import WIDTH, add_gram, add_row, kernel, load, splat, zeros
from sparseface.solvers.kernels.screening import Dictionary, Views, rough_scores, strongest

GROWTH = 16


@kernel
def _gather(A: np.ndarray, views: Views, y: np.ndarray, columns: np.ndarray, L: int) -> np.ndarray:
    K, w = len(views.sizes), len(columns)
    B = newton.stack((K + WIDTH - 1) // WIDTH, w + 1, L)
    for view in range(K):
        block, lane = view // WIDTH, view % WIDTH
        for t in range(views.sizes[view]):
            row, weight, at = (
                np.uint64(views.rows[view, t]),
                views.weights[view, t],
                np.uint64(WIDTH * t + lane),
            )
            for i in range(w):
                B[block, i, at] = weight * A[row, np.uint64(columns[i])]
            B[block, w, at] = weight * y[row]
    return B


@kernel
def _group_scores(
    atoms: Dictionary, views: Views, bounds: np.ndarray, residuals: np.ndarray, lam: float
) -> np.ndarray:
    """Upper bounds of each group's ``||u|| / lam``, exact wherever rounding could carry one across 1."""
    K = len(views.sizes)
    rough, scores = np.empty(bounds[-1], np.float32), np.empty(len(bounds) - 1)
    error = rough_scores(atoms, views, np.int64(0), K, residuals, lam, rough)
    for group in range(len(scores)):
        squared, doubt = 0.0, 0.0
        for i in range(bounds[group], bounds[group + 1]):
            squared += np.float64(rough[i]) ** 2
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


@kernel
def _is_copy(A: np.ndarray, bounds: np.ndarray, group: int, other: int) -> bool:
    size = bounds[group + 1] - bounds[group]
    if size != bounds[other + 1] - bounds[other]:
        return False
    for row in range(len(A)):
        for i in range(size):
            if A[row, bounds[group] + i] != A[row, bounds[other] + i]:
                return False
    return True


@kernel
def _working_set(A: np.ndarray, bounds: np.ndarray, eta: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The support, and the groups that violate optimality most. Of exact copies, one is admitted."""
    count = len(eta)
    members, ranks, candidates = (
        np.empty(count, np.int64),
        np.empty(count, np.float32),
        np.empty(count, np.int64),
    )
    size = 0
    for group in range(count):
        ranks[group] = scores[group] + 2e-7 if scores[group] > 1 and eta[group] == 0 else 0.0
        if eta[group] > 0:
            members[size] = group
            size += 1
    for candidate in candidates[: strongest(ranks, GROWTH + size // 2, candidates)]:
        known = False
        for i in range(size):
            known = known or _is_copy(A, bounds, candidate, members[i])
        if not known:
            members[size] = candidate
            size += 1
    return members[:size]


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
) -> tuple[np.ndarray, np.ndarray, float, float, int]:
    """Solve from ``eta``. Returns the atoms in use, their codes, the objective, the gap and the steps."""
    K, L = len(views.sizes), np.int64(1)
    for size in views.sizes:
        L = max(L, size)
    residuals = np.zeros((K, L))
    columns, starts = np.zeros(0, np.int64), np.zeros(1, np.int64)
    codes, B, steps = zeros(0, K), _gather(atoms.exact, views, y, columns, L), 0
    while True:
        w, squared, overlap, penalty = len(columns), 0.0, 0.0, 0.0
        for block in range(len(B)):
            part, left = B[block], zeros(1, WIDTH * L)
            add_row(left, 0, splat(1.0), part, w, WIDTH * L)
            for i in range(w):
                add_row(left, 0, splat(-1.0) * load(codes, i, WIDTH * block), part, i, WIDTH * L)
            for view in range(WIDTH * block, min(WIDTH * (block + 1), K)):
                for t in range(L):
                    at = WIDTH * t + view % WIDTH
                    residuals[view, t] = left[0, at]
                    squared += left[0, at] ** 2
                    overlap += left[0, at] * part[w, at]
        for g in range(len(starts) - 1):
            norm = 0.0
            for i in range(starts[g], starts[g + 1]):
                for view in range(K):
                    norm += codes[i, view] ** 2
            penalty += lam * np.sqrt(norm)
        scores, peak = _group_scores(atoms, views, bounds, residuals, lam), 1.0
        for score in scores:
            peak = max(peak, score)
        primal = 0.5 * squared + penalty
        gap = (primal - overlap / peak + 0.5 * squared / peak**2) / (primal + 1e-300)
        if gap <= tol or steps >= max_iter:
            return columns, codes, primal, max(gap, 0.0), steps

        members = _working_set(atoms.exact, bounds, eta, scores)
        starts, local = np.zeros(len(members) + 1, np.int64), np.empty(len(members))
        for g, group in enumerate(members):
            starts[g + 1], local[g] = starts[g] + bounds[group + 1] - bounds[group], eta[group]
        w = starts[-1]
        columns = np.empty(w, np.int64)
        for g, group in enumerate(members):
            for i in range(starts[g], starts[g + 1]):
                columns[i] = bounds[group] + i - starts[g]
        problem = B = _gather(atoms.exact, views, y, columns, L)
        if w + 1 < L:  # tall views shrink to the factor of their Gram matrix
            problem = newton.stack(len(B), w + 1, w + 4)
            for block in range(len(B)):
                add_gram(problem[block], B[block], w + 1, WIDTH * L)
            newton.gram_to_problem(problem, w + 1)
        outside = 0
        for group in range(len(eta)):
            outside += scores[group] > 1 and eta[group] == 0
        # While the set is still changing, a rough solution tells as well as an exact one what it lacks.
        accuracy = tol / 4 if outside == 0 or len(members) == len(eta) else max(tol / 4, 0.3 * (1 - 1 / peak))
        codes, taken = newton.minimise(problem, min(L, w + 1), starts, local, lam, accuracy, max_iter - steps)
        steps += taken
        for g, group in enumerate(members):
            eta[group] = local[g]
