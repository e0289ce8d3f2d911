"""The working-set loop of JOBS and the group Lasso: which atoms Newton sees, and when to stop."""

import numpy as np

from sparseface.solvers.kernels import newton
from sparseface.solvers.kernels.lanes import WIDTH, add_gram, add_row, dot, kernel, load, splat, total, zeros
from sparseface.solvers.kernels.screening import Dictionary, Views, rough_scores, strongest

GROWTH = 16
FEW = 32  # so few atoms are all taken at once


@kernel
def _gather(A: np.ndarray, views: Views, y: np.ndarray, columns: np.ndarray, block: int, out: np.ndarray) -> None:
    """One block of a problem for ``newton``."""
    w, first = len(columns), WIDTH * block
    for t in range(out.shape[1] // WIDTH):
        for lane in range(WIDTH):
            view = min(first + lane, len(views.sizes) - 1)
            row, at = np.uint64(views.rows[view, t]), np.uint64(WIDTH * t + lane)
            weight = views.weights[view, t] * (view == first + lane)
            for i in range(w):
                out[i, at] = weight * A[row, np.uint64(columns[i])]
            out[w, at] = weight * y[row]


@kernel
def _problem(A: np.ndarray, views: Views, y: np.ndarray, columns: np.ndarray, L: int, shrink: bool) -> np.ndarray:
    """With ``shrink``, tall views give way to the factors of their Gram matrices."""
    blocks, size = (len(views.sizes) + WIDTH - 1) // WIDTH, len(columns) + 1
    B, tall = newton.stack(blocks, size, size + 3 if shrink else L), zeros(size * shrink, WIDTH * L)
    for block in range(blocks):
        _gather(A, views, y, columns, block, tall if shrink else B[block])
        if shrink:
            add_gram(B[block], tall, size, WIDTH * L)
    if shrink:
        newton.gram_to_problem(B, size)
    return B


@kernel
def _residuals(B: np.ndarray, w: int, codes: np.ndarray) -> np.ndarray:
    """One row a block."""
    left = zeros(len(B), B.shape[2])
    for block in range(len(B)):
        part = B[block]
        add_row(left, block, splat(1.0), part, w, B.shape[2])
        for i in range(w):
            add_row(left, block, splat(-1.0) * load(codes, i, WIDTH * block), part, i, B.shape[2])
    return left


@kernel
def _own_scores(B: np.ndarray, starts: np.ndarray, left: np.ndarray, lam: float) -> np.ndarray:
    """``||u|| / lam`` of the groups in the problem."""
    scores = np.zeros(len(starts) - 1)
    for block in range(len(B)):
        for g in range(len(scores)):
            for i in range(starts[g], starts[g + 1]):
                u = dot(B[block], i, left, block, B.shape[2])
                scores[g] += total(u * u) / lam**2
    return np.sqrt(scores)


@kernel
def _group_scores(atoms: Dictionary, views: Views, bounds: np.ndarray, left: np.ndarray, lam: float) -> np.ndarray:
    """Upper bounds of each group's ``||u|| / lam``, exact wherever rounding could carry one across 1."""
    K = len(views.sizes)
    residuals = np.empty(views.rows.shape)
    for view in range(K):
        for t in range(views.sizes[view]):
            residuals[view, t] = left[view // WIDTH, WIDTH * t + view % WIDTH]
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
    few, scores, peak, steps = bounds[-1] <= FEW, np.full(len(eta), 2.0), 2.0, 0
    if not few:
        nothing = _problem(atoms.exact, views, y, np.zeros(0, np.int64), L, np.bool_(False))
        scores = _group_scores(atoms, views, bounds, _residuals(nothing, np.int64(0), zeros(0, K)), lam)
    while True:
        members = _working_set(atoms.exact, bounds, eta, scores)
        starts, local = np.zeros(len(members) + 1, np.int64), np.empty(len(members))
        for g, group in enumerate(members):
            starts[g + 1], local[g] = starts[g] + bounds[group + 1] - bounds[group], eta[group]
        w = starts[-1]
        columns = np.empty(w, np.int64)
        for g, group in enumerate(members):
            for i in range(starts[g], starts[g + 1]):
                columns[i] = bounds[group] + i - starts[g]
        outside = 0
        for group in range(len(eta)):
            outside += scores[group] > 1 and eta[group] == 0
            peak = max(peak, scores[group])
        # While the set is still changing, a rough solution tells as well as an exact one what it lacks.
        accuracy = tol / 4 if few or outside == 0 else max(tol / 4, 0.3 * (1 - 1 / peak))
        B = _problem(atoms.exact, views, y, columns, L, w + 1 < L)
        codes, taken = newton.minimise(B, min(L, w + 1), starts, local, lam, accuracy, max_iter - steps)
        steps += taken
        for g, group in enumerate(members):
            eta[group] = local[g]

        if w + 1 < L and not few:  # the other atoms are scored on the true rows
            B = _problem(atoms.exact, views, y, columns, L, np.bool_(False))
        left, squared, overlap, penalty, peak = _residuals(B, w, codes), 0.0, 0.0, 0.0, 1.0
        for block in range(len(B)):
            squared += total(dot(left, block, left, block, B.shape[2]))
            overlap += total(dot(left, block, B[block], w, B.shape[2]))
        for g in range(len(members)):
            norm = 0.0
            for i in range(starts[g], starts[g + 1]):
                norm += total(dot(codes, i, codes, i, K))
            penalty += lam * np.sqrt(norm)
        latest = _own_scores(B, starts, left, lam) if few else _group_scores(atoms, views, bounds, left, lam)
        for score in latest:
            peak = max(peak, score)
        scores, primal = scores if few else latest, 0.5 * squared + penalty
        gap = (primal - overlap / peak + 0.5 * squared / peak**2) / (primal + 1e-300)
        if gap <= tol or steps >= max_iter:
            return columns, codes, primal, max(gap, 0.0), steps
