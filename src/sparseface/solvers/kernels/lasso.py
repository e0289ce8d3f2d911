"""The Lasso, solved exactly by Goldfarb and Idnani's active-set method on its dual.

The dual projects ``y`` onto ``|A' r| <= lam``, and the coefficients are its multipliers. A step takes in
the most violated atom of a small pool; only refilling the pool looks at the whole dictionary.
"""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels import cholesky
from sparseface.solvers.kernels.lanes import WIDTH, add_row, dot, kernel, load, splat, store, total, zeros
from sparseface.solvers.kernels.screening import Dictionary, Views, rough_scores, strongest

POOL = 16
RESIDUAL, SIGNAL, ENTERING, DIRECTION = range(4)


class _Active(NamedTuple):
    columns: np.ndarray  # one row an atom, signed so that its coefficient is positive
    R: np.ndarray
    atom: np.ndarray
    sign: np.ndarray
    x: np.ndarray
    half: np.ndarray  # R'^-1 columns @ entering
    whole: np.ndarray  # R^-1 half
    vectors: np.ndarray  # rows RESIDUAL to DIRECTION


@kernel
def _gather(A: np.ndarray, views: Views, view: int, atom: int, sign: float, out: np.ndarray, row: int) -> None:
    for t in range(views.rows.shape[1]):
        out[row, t] = sign * views.weights[view, t] * A[views.rows[view, t], atom]


@kernel
def _combine(s: _Active, size: int, length: int, source: int, weights: np.ndarray, target: int) -> None:
    """``vectors[target] = vectors[source] - weights @ columns``."""
    for t in range(0, length, WIDTH):
        value = load(s.vectors, source, t)
        for i in range(size):
            value = value - splat(weights[i]) * load(s.columns, i, t)
        store(s.vectors, target, t, value)


@kernel
def _project(s: _Active, size: int, length: int) -> float:
    """Split the entering atom along the active ones; return the squared norm of what is left."""
    for i in range(size):
        s.half[i] = total(dot(s.columns, i, s.vectors, ENTERING, length))
    cholesky.solve_lower(s.R, size, s.half)
    for i in range(size):
        s.whole[i] = s.half[i]
    cholesky.solve_upper(s.R, size, s.whole)
    _combine(s, size, length, np.int64(ENTERING), s.whole, np.int64(DIRECTION))
    left = total(dot(s.vectors, DIRECTION, s.vectors, DIRECTION, length))
    independent = left > 1e-20 * total(dot(s.vectors, ENTERING, s.vectors, ENTERING, length))
    return left if independent and size < len(s.x) else 0.0


@kernel
def _append(s: _Active, size: int, length: int, atom: int, sign: float, x: float, pivot: float) -> int:
    cholesky.append(s.R, size, s.half, pivot)
    for t in range(0, length, WIDTH):
        store(s.columns, size, t, load(s.vectors, ENTERING, t))
    s.atom[size], s.sign[size], s.x[size] = atom, sign, x
    return size + 1


@kernel
def _remove(s: _Active, size: int, length: int, index: int) -> int:
    cholesky.remove(s.R, size, index)
    for i in range(index, size - 1):
        s.atom[i], s.sign[i], s.x[i] = s.atom[i + 1], s.sign[i + 1], s.x[i + 1]
        for t in range(0, length, WIDTH):
            store(s.columns, i, t, load(s.columns, i + 1, t))
    return size - 1


@kernel
def _settle(s: _Active, size: int, length: int, lam: float) -> int:
    """Make every active correlation equal ``lam``, dropping the atoms whose sign that would flip."""
    while True:
        _combine(s, size, length, np.int64(SIGNAL), s.x, np.int64(RESIDUAL))
        for i in range(size):
            s.whole[i] = total(dot(s.columns, i, s.vectors, RESIDUAL, length)) - lam
        cholesky.solve_lower(s.R, size, s.whole)
        cholesky.solve_upper(s.R, size, s.whole)
        worst = -1
        for i in range(size):
            s.x[i] += s.whole[i]
            if s.x[i] < 0 and (worst < 0 or s.x[i] < s.x[worst]):
                worst = i
        if worst < 0:
            _combine(s, size, length, np.int64(RESIDUAL), s.whole, np.int64(RESIDUAL))
            return size
        size = _remove(s, size, length, worst)


@kernel
def _enter(s: _Active, size: int, length: int, atom: int, sign: float, excess: float) -> int:
    """Raise the entering atom's coefficient until its correlation has fallen by ``excess``."""
    x = 0.0
    while True:
        pivot = _project(s, size, length)
        step, blocked = excess / pivot if pivot > 0 else 1e300, -1
        for i in range(size):
            if s.whole[i] * step > s.x[i]:
                step, blocked = s.x[i] / s.whole[i], i
        if blocked < 0 and pivot == 0:
            return size
        x += step
        excess -= step * pivot
        add_row(s.vectors, RESIDUAL, splat(-step), s.vectors, DIRECTION, length)
        for i in range(size):
            s.x[i] = max(s.x[i] - step * s.whole[i], 0.0)
        if blocked < 0:
            return _append(s, size, length, atom, sign, x, pivot)
        size = _remove(s, size, length, blocked)


@kernel
def _solve(
    atoms: Dictionary, views: Views, y: np.ndarray, lam: float, tol: float, max_iter: int, codes: np.ndarray
) -> tuple[float, float, int]:
    """Solve each view apart, from and into ``codes`` (K, n). Returns the summed objective, worst gap, steps."""
    A, (K, L), n = atoms.exact, views.rows.shape, codes.shape[1]
    most = min(L, n)
    s = _Active(
        zeros(most, L), np.empty((most, most)), np.empty(most, np.int64), np.empty(most), np.empty(most),
        np.empty(most), np.empty(most), zeros(4, L),
    )  # fmt: skip
    scores, members, pool = np.empty(n, np.float32), np.empty(n, np.int64), zeros(2 * POOL, L)
    objective, worst_gap, all_steps = 0.0, 0.0, 0
    for view in range(K):
        length, size, steps, count = views.sizes[view], np.int64(0), 0, np.int64(POOL)
        for t in range(L):
            s.vectors[SIGNAL, t] = views.weights[view, t] * y[views.rows[view, t]]
        for atom in range(n):
            if codes[view, atom]:
                sign = np.sign(codes[view, atom])
                _gather(A, views, view, atom, sign, s.vectors, np.int64(ENTERING))
                pivot = _project(s, size, length)
                if pivot > 0:
                    size = _append(s, size, length, atom, sign, abs(codes[view, atom]), pivot)
                codes[view, atom] = 0.0
        size = _settle(s, size, length, lam)
        while True:
            rough_scores(atoms, views, view, view + 1, s.vectors, lam, scores)
            for i in range(size):
                scores[s.atom[i]] = 0
            wanted = count + size // 2
            found = strongest(scores, wanted, members)
            if found > len(pool):
                pool = zeros(2 * found, L)
            for i in range(found):
                _gather(A, views, view, members[i], 1.0, pool, i)
            before = steps
            while True:
                best, peak = -1, lam
                for i in range(found):
                    correlation = total(dot(pool, i, s.vectors, RESIDUAL, length))
                    if abs(correlation) > abs(peak):
                        best, peak = i, correlation
                if abs(peak) <= lam * (1 + tol / 4) or steps >= max_iter:
                    break
                for t in range(0, length, WIDTH):
                    store(s.vectors, ENTERING, t, splat(np.sign(peak)) * load(pool, best, t))
                size = _enter(s, size, length, members[best], np.sign(peak), abs(peak) - lam)
                steps += 1
                if steps % 64 == 0:  # rounding errors pile up
                    size = _settle(s, size, length, lam)
            if steps == before:
                if found < wanted:
                    break
                count *= 4  # the pool was crowded with atoms that only seemed to violate
        penalty, peak = 0.0, abs(peak)
        for i in range(size):
            codes[view, s.atom[i]] = s.sign[i] * s.x[i]
            penalty += lam * s.x[i]
            peak = max(peak, total(dot(s.columns, i, s.vectors, RESIDUAL, length)))
        _combine(s, size, length, np.int64(SIGNAL), s.x, np.int64(DIRECTION))
        primal = 0.5 * total(dot(s.vectors, DIRECTION, s.vectors, DIRECTION, length)) + penalty
        shrink = lam / peak
        dual = shrink * total(dot(s.vectors, RESIDUAL, s.vectors, SIGNAL, length))
        dual -= 0.5 * shrink**2 * total(dot(s.vectors, RESIDUAL, s.vectors, RESIDUAL, length))
        objective += primal
        worst_gap = max(worst_gap, (primal - dual) / (primal + 1e-300))
        all_steps += steps
    return objective, worst_gap, all_steps


@kernel
def solve(
    atoms: Dictionary, views: Views, Y: np.ndarray, lams: np.ndarray, tol: float, max_iter: int, codes: np.ndarray
) -> np.ndarray:
    """For each row of ``Y``, the objective, the gap and the steps."""
    evidence = np.empty((len(Y), 3))
    for k in range(len(Y)):
        evidence[k, 0], evidence[k, 1], evidence[k, 2] = _solve(atoms, views, Y[k], lams[k], tol, max_iter, codes[k])
    return evidence
