"""An upper Cholesky factor ``R`` that gains and loses columns, for Newton's non-negative step."""

import numpy as np

from sparseface.lanes import allocating, inner

unsigned = np.uint64  # such an index needs no test for wrapping around, so its loop vectorises
# Both are shares of a diagonal entry of the Hessian.
RIDGE = 1e-9  # with more atoms than independent measurements, the Hessian is singular
LEAST_PIVOT = 1e-12  # near copies of an atom make the rounded Hessian indefinite: this acts as a ridge on them alone


@inner
def solve_lower(R: np.ndarray, size: int, b: np.ndarray) -> None:
    """Overwrite ``b`` with the solution of ``R' x = b``."""
    for i in range(size):
        x = b[i] / R[i, i]
        b[i] = x
        for j in range(unsigned(i + 1), unsigned(size)):
            b[j] -= x * R[i, j]


@inner
def solve_upper(R: np.ndarray, size: int, b: np.ndarray) -> None:
    """Overwrite ``b`` with the solution of ``R x = b``."""
    for i in range(size - 1, -1, -1):
        x = b[i]
        for j in range(unsigned(i + 1), unsigned(size)):
            x -= R[i, j] * b[j]
        b[i] = x / R[i, i]


@inner
def append(R: np.ndarray, size: int, column: np.ndarray, pivot: float) -> None:
    """Add a column, given its products with the others after ``solve_lower`` and its squared pivot."""
    for i in range(size):
        R[i, size] = column[i]
    R[size, size] = np.sqrt(pivot)


@inner
def remove(R: np.ndarray, size: int, index: int) -> None:
    """Delete a column, and restore the triangle with Givens rotations."""
    for i in range(size):
        for j in range(unsigned(max(index, i - 1)), unsigned(size - 1)):
            R[i, j] = R[i, j + unsigned(1)]
    for i in range(index, size - 1):
        scale = 1 / np.sqrt(R[i, i] ** 2 + R[i + 1, i] ** 2)
        cos, sin = R[i, i] * scale, R[i + 1, i] * scale
        for j in range(unsigned(i), unsigned(size - 1)):
            R[i, j], R[i + 1, j] = cos * R[i, j] + sin * R[i + 1, j], cos * R[i + 1, j] - sin * R[i, j]


@inner
def _free(R: np.ndarray, H: np.ndarray, free: np.ndarray, size: int, new: int, work: np.ndarray) -> None:
    for i in range(size):
        work[i] = H[new, free[i]]
    solve_lower(R, size, work)
    pivot = H[new, new] * (1 + RIDGE)
    for i in range(size):
        pivot -= work[i] ** 2
    append(R, size, work, max(pivot, LEAST_PIVOT * H[new, new] + 1e-200))
    free[size] = new


@allocating
def nonnegative_step(H: np.ndarray, gradient: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Minimise ``gradient' d + 0.5 d' H d`` over ``start + d >= 0`` (Lawson and Hanson); return the sum."""
    n = len(start)
    point, slope = start.copy(), gradient.copy()
    R, work, free, size = np.empty((n, n)), np.empty(n), np.empty(n, np.int64), 0
    for i in range(n):
        if point[i] > 0:
            _free(R, H, free, size, i, work)
            size += 1
    for _ in range(4 * n):
        for i in range(size):
            work[i] = -slope[free[i]]
        solve_lower(R, size, work)
        solve_upper(R, size, work)
        step, blocked = 1.0, -1
        for i in range(size):
            if point[free[i]] + step * work[i] < 0:
                step, blocked = -point[free[i]] / work[i], i
        for i in range(size):
            atom, change = free[i], step * work[i]
            point[atom] = max(point[atom] + change, 0.0)
            for j in range(n):
                slope[j] += change * H[atom, j]
        if blocked >= 0:
            point[free[blocked]] = 0.0
            remove(R, size, blocked)
            size -= 1
            for i in range(blocked, size):
                free[i] = free[i + 1]
            continue
        for i in range(size):
            slope[free[i]] = 0.0
        best, gain = -1, 0.0
        for i in range(n):
            if slope[i] < 0 and slope[i] ** 2 > gain * H[i, i]:
                best, gain = i, slope[i] ** 2 / H[i, i]
        if best < 0:
            break
        _free(R, H, free, size, best, work)
        size += 1
    return point
