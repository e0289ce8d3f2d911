"""Score every atom in float32, with a bound on the error, so that float64 is spent on a few."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import allocating, empty, inner, kernel, load, splat, store, width
from sparseface.solvers.kernels.products import subtract

ROUNDING_32 = 6e-8  # relative error of one operation in float32
LEAST_NORM = 1e-12  # a rough column counts as at least this long, so that its error bound also covers underflow
LEAST_SCALE = 1e-150  # keeps a dictionary of zeros from a division by zero
ONE_AS_BITS = 0x3F800000  # in float32


class Dictionary(NamedTuple):
    exact: np.ndarray  # (m, n) float64
    rough: np.ndarray  # float32, divided by ``scale``, and padded with zeros
    norms: np.ndarray  # of the rough columns
    scale: float


class Views(NamedTuple):
    """A row drawn c times is stored once with weight sqrt(c); short views end in rows of weight 0."""

    rows: np.ndarray  # (K, L)
    weights: np.ndarray
    sizes: np.ndarray  # (K,)


class Certificate(NamedTuple):
    objective: float
    gap: float  # relative; infinite if anything overflowed


@kernel
def make_dictionary(A: np.ndarray, screened: bool) -> Dictionary:
    """Only a dictionary to be ``screened`` gets its rough copy."""
    flat, energy = A.reshape(-1), 0.0
    for i in range(len(flat)):
        energy += flat[i] ** 2
    (m, n), scale = A.shape if screened else (0, 0), np.sqrt(energy / A.shape[1]) + LEAST_SCALE
    rough, norms, inverse = empty(m, n, np.float32), np.zeros(n, np.float32), 1 / scale
    squares = np.zeros(n)
    for row in range(m):
        store(rough, row, rough.shape[1] - width(rough), splat(np.float32(0)))
        for i in range(n):
            rough[row, i] = A[row, i] * inverse
            squares[i] += A[row, i] ** 2
    for i in range(n):
        norms[i] = max(np.sqrt(squares[i]) * inverse, LEAST_NORM)
    return Dictionary(A, rough[:m], norms, scale)


@kernel
def first_out_of_range(Y: np.ndarray, least: float, most: float) -> int:
    """The first row that is not zero and has no norm from ``least`` to ``most``, or -1."""
    for row in range(len(Y)):
        squared, used = 0.0, False
        for t in range(Y.shape[1]):
            squared, used = squared + Y[row, t] ** 2, used | (Y[row, t] != 0)
        if used and not least**2 <= squared <= most**2:
            return row
    return -1


@kernel
def make_views(samples: np.ndarray, m: int) -> Views:
    K, L = samples.shape
    rows, weights, sizes = np.zeros((K, L), np.int64), np.zeros((K, L)), np.zeros(K, np.int64)
    counts = np.zeros(m)
    for view in range(K):
        for row in samples[view]:
            counts[row] += 1
        for row in samples[view]:
            if counts[row]:
                rows[view, sizes[view]], weights[view, sizes[view]] = (
                    row,
                    np.sqrt(counts[row]) if counts[row] > 1 else 1.0,
                )
                sizes[view] += 1
                counts[row] = 0
    return Views(rows, weights, sizes)


@inner
def correlate(A: np.ndarray, views: Views, view: int, r: np.ndarray, out: np.ndarray, row: int) -> None:
    """``out[row] = A_j' r`` in float64. Overwrites ``r``."""
    for i in range(0, out.shape[1], width(out)):
        store(out, row, i, splat(0.0))
    for t in range(views.sizes[view]):
        r[t] *= -views.weights[view, t]
    subtract(out, row, r, A, views.rows[view], views.sizes[view], A.shape[1])


@kernel
def squared_correlations(A: np.ndarray, views: Views, y: np.ndarray, joint: bool) -> np.ndarray:
    """Each atom's ``(a_j' y_j)^2``, summed over the views if ``joint``, else their largest."""
    r, u, out = np.empty(views.rows.shape[1]), empty(1, A.shape[1], np.float64), np.zeros(A.shape[1])
    for view in range(len(views.sizes)):
        for t in range(views.sizes[view]):
            r[t] = views.weights[view, t] * y[views.rows[view, t]]
        correlate(A, views, view, r, u, 0)
        for i in range(len(out)):
            out[i] = out[i] + u[0, i] ** 2 if joint else max(out[i], u[0, i] ** 2)
    return out


@allocating
def rough_scores(
    atoms: Dictionary, views: Views, first: int, last: int, residuals: np.ndarray, lam: float, out: np.ndarray
) -> float:
    """Upper bounds of ``||u_i|| / lam``, where ``u_ji = A_j' r_j`` for views ``first`` to ``last - 1``.

    They go in ``out[0]``; ``out[1]`` is scratch. A bound exceeds the truth by less than twice the returned number
    times the atom's ``norms`` entry.
    """
    n, L, zero = out.shape[1], views.rows.shape[1], splat(np.float32(0))
    r, energy = np.empty(L, np.float32), 1e-300
    for view in range(first, last):
        for t in range(views.sizes[view]):
            energy += (residuals[view - first, t] * views.weights[view, t]) ** 2
    length = np.sqrt(energy)
    for i in range(0, n, width(out)):
        store(out, 0, i, zero)
        store(out, 1, i, zero)
    for view in range(first, last):
        for t in range(views.sizes[view]):
            r[t] = residuals[view - first, t] * views.weights[view, t] * (1 / length)
        subtract(out, 1, r, atoms.rough, views.rows[view], views.sizes[view], n)
        for i in range(0, n, width(out)):
            store(out, 0, i, load(out, 0, i) + load(out, 1, i) * load(out, 1, i))
            store(out, 1, i, zero)
    unit = np.float32(atoms.scale * length / lam)
    error = np.float32(ROUNDING_32 * (L + last - first + 8) * unit)
    for i in range(len(atoms.norms)):
        out[0, i] = np.sqrt(out[0, i]) * unit + error * atoms.norms[i]
    return float(error)


@inner
def is_copy(A: np.ndarray, bounds: np.ndarray, group: int, other: int) -> bool:
    size = bounds[group + 1] - bounds[group]
    if size != bounds[other + 1] - bounds[other]:
        return False
    for row in range(len(A)):
        for i in range(size):
            if A[row, bounds[group] + i] != A[row, bounds[other] + i]:
                return False
    return True


@inner
def relative_gap(rss: float, r_dot_y: float, penalty: float, peak: float) -> Certificate:
    """The objective, and its gap to the dual point ``r / peak``. ``rss`` is the residual sum of squares."""
    objective = 0.5 * rss + penalty
    gap = (objective - r_dot_y / peak + 0.5 * rss / peak**2) / (objective + 1e-300)
    return Certificate(objective, max(gap, 0.0) if abs(gap) < np.inf else np.inf)  # a maximum would pass over NaN


@inner
def strongest(scores: np.ndarray, count: int, out: np.ndarray) -> int:
    """List the scores above 1 in ``out``, or if they are many the largest ``count`` or so. Returns how many."""
    bits = scores.view(np.int32)  # positive floats sort like their bits, and integer loops vectorise
    low = high = trial = np.int32(ONE_AS_BITS)
    for i in range(len(bits)):
        high = max(high, bits[i])
    while True:
        above = np.int32(0)
        for i in range(len(bits)):
            above = np.int32(above + np.int32(bits[i] > trial))
        if above < count:
            high = trial
        else:
            low = trial
        if count <= above <= count + count // 2 or high - low < 2:
            break
        trial = np.int32(low + (high - low) // 2)
    found = 0
    for i in range(len(bits)):
        if bits[i] > low:
            out[found] = i
            found += 1
    return found
