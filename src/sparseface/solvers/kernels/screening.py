"""Score every atom in float32, with a bound on the error, so that float64 is spent on a few."""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels.lanes import kernel


class Dictionary(NamedTuple):
    exact: np.ndarray  # (m, n) float64
    rough: np.ndarray  # float32, divided by ``scale``
    norms: np.ndarray  # of the rough columns
    scale: float


class Views(NamedTuple):
    """A row drawn c times is stored once with weight sqrt(c); short views end in rows of weight 0."""

    rows: np.ndarray  # (K, L)
    weights: np.ndarray
    sizes: np.ndarray  # (K,)


@kernel
def make_dictionary(A: np.ndarray) -> Dictionary:
    m, n = A.shape
    squares, rough, norms = np.zeros(n), np.empty((m, n), np.float32), np.empty(n, np.float32)
    for row in range(m):
        for i in range(n):
            squares[i] += A[row, i] ** 2
    scale = 1e-150
    for i in range(n):
        scale += np.sqrt(squares[i]) / n
    inverse = 1 / scale
    for row in range(m):
        for i in range(n):
            rough[row, i] = A[row, i] * inverse
    for i in range(n):
        norms[i] = np.sqrt(squares[i]) * inverse
    return Dictionary(A, rough, norms, scale)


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
                rows[view, sizes[view]], weights[view, sizes[view]] = row, np.sqrt(counts[row])
                sizes[view] += 1
                counts[row] = 0
    return Views(rows, weights, sizes)


@kernel
def correlate(A: np.ndarray, rows: np.ndarray, r: np.ndarray, size: int, out: np.ndarray) -> None:
    """``out = r[:size] @ A[rows[:size]]``, without the copy."""
    for i in range(len(out)):
        out[i] = 0
    for t in range(0, size - 3, 4):
        a, b, c, d = A[rows[t]], A[rows[t + 1]], A[rows[t + 2]], A[rows[t + 3]]
        ra, rb, rc, rd = r[t], r[t + 1], r[t + 2], r[t + 3]
        for i in range(len(out)):
            out[i] += ra * a[i] + rb * b[i] + rc * c[i] + rd * d[i]
    for t in range(size - size % 4, size):
        a, ra = A[rows[t]], r[t]
        for i in range(len(out)):
            out[i] += ra * a[i]


@kernel
def squared_correlations(A: np.ndarray, views: Views, y: np.ndarray, joint: bool) -> np.ndarray:
    """Each atom's ``(a_j' y_j)^2``, summed over the views if ``joint``, else their largest."""
    r, u, out = np.empty(views.rows.shape[1]), np.empty(A.shape[1]), np.zeros(A.shape[1])
    for view in range(len(views.sizes)):
        for t in range(views.sizes[view]):
            r[t] = views.weights[view, t] ** 2 * y[views.rows[view, t]]
        correlate(A, views.rows[view], r, views.sizes[view], u)
        for i in range(len(u)):
            out[i] = out[i] + u[i] ** 2 if joint else max(out[i], u[i] ** 2)
    return out


@kernel
def rough_scores(
    atoms: Dictionary, views: Views, first: int, last: int, residuals: np.ndarray, lam: float, out: np.ndarray
) -> float:
    """Upper bounds of ``||u_i|| / lam``, where ``u_ji = A_j' r_j`` for views ``first`` to ``last - 1``.

    A bound exceeds the truth by less than twice the returned number times the atom's ``norms`` entry.
    """
    n, L = len(out), views.rows.shape[1]
    r, scores = np.empty(L, np.float32), np.empty(n, np.float32)
    energy = 1e-300
    for view in range(first, last):
        for t in range(views.sizes[view]):
            energy += (residuals[view - first, t] * views.weights[view, t]) ** 2
    length = np.sqrt(energy)
    for i in range(n):
        out[i] = 0
    for view in range(first, last):
        for t in range(views.sizes[view]):
            r[t] = residuals[view - first, t] * views.weights[view, t] / length
        correlate(atoms.rough, views.rows[view], r, views.sizes[view], scores)
        for i in range(n):
            out[i] += scores[i] * scores[i]
    unit = np.float32(atoms.scale * length / lam)
    error = np.float32(6e-8 * (L + last - first + 8) * unit)
    for i in range(n):
        out[i] = np.sqrt(out[i]) * unit + error * atoms.norms[i]
    return float(error)


@kernel
def strongest(scores: np.ndarray, count: int, out: np.ndarray) -> int:
    """List the scores above 1 in ``out``, or if they are many the largest ``count`` or so. Returns how many."""
    bits = scores.view(np.int32)  # positive floats sort like their bits, and integer loops vectorise
    low = high = trial = np.int32(0x3F800000)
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
