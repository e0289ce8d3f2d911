"""Projected Newton on ``eta``, for JOBS on a working set; docs/solvers.md derives it."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import dot, inner, kernel, total
from sparseface.solvers.kernels import ridge
from sparseface.solvers.kernels.cholesky import nonnegative_step

# The line search, on twice the objective.
HALVINGS = 40
SUFFICIENT_DECREASE = 2e-6  # Armijo's share of the decrease that the slope promises
ROUNDING_SLACK = 1e-9  # a rise by this share of the objective is taken for rounding


class Minimum(NamedTuple):
    codes: np.ndarray  # (atoms, views), padded
    correlations: np.ndarray  # each atom's with each view's residual
    r_dot_y: float  # sum_j y_j' r_j
    steps: int


@inner
def group_product(X: np.ndarray, Y: np.ndarray, bounds: np.ndarray, group: int) -> float:
    product = 0.0
    for i in range(bounds[group], bounds[group + 1]):
        product += total(dot(X, i, Y, i, X.shape[1]))
    return product


@kernel
def minimise(
    B: np.ndarray, gram: bool, bounds: np.ndarray, eta: np.ndarray, lam: float, tol: float, max_steps: int
) -> Minimum:
    """Update ``eta`` until each ``||u|| / lam`` is within ``tol`` of optimal, for a problem of ``ridge``."""
    count, steps = len(eta), 0
    moving, gradient, scales, start = np.empty(count, np.int64), np.empty(count), np.empty(count), np.empty(count)
    now = ridge.solve(B, gram, bounds, eta, lam)
    while True:
        violation, mass, size = 0.0, 0.0, 0
        for g in range(count):
            squared = group_product(now.U, now.U, bounds, g) / lam**2
            if eta[g] > 0 or squared > 1:
                ratio = np.sqrt(squared)
                violation, mass = max(violation, abs(ratio - 1)), mass + eta[g]
                moving[size], start[size], gradient[size] = g, eta[g], 0.5 * lam * (1 - squared)
                # Newton on 1 / ||u|| = 1 / lam, which is linear in eta for a lone atom, takes far fewer steps.
                scales[size] = np.sqrt((1 + ratio) / (2 * squared + 1e-30)) / lam
                size += 1
        if steps >= max_steps or (steps > 0 and violation <= tol):
            return Minimum(ridge.codes(B, gram, now), now.U, now.r_dot_y, steps)
        H = ridge.hessian(B, gram, bounds, now, moving[:size], scales)
        target = nonnegative_step(H, gradient[:size], start[:size])
        slope, growth, step, before = 0.0, 0.0, 1.0, now.r_dot_y
        for k in range(size):
            slope += gradient[k] * (target[k] - start[k])
            growth += target[k] - start[k]
        for _ in range(HALVINGS):
            for k in range(size):
                eta[moving[k]] = (1 - step) * start[k] + step * target[k]
            now = ridge.solve(B, gram, bounds, eta, lam)
            rise = now.r_dot_y - before + step * lam * growth
            if rise <= ROUNDING_SLACK * (before + lam * mass) + SUFFICIENT_DECREASE * step * slope:
                break
            step /= 2
        steps += 1
