"""The Lasso, solved exactly by Goldfarb and Idnani's active-set method on its dual.

The dual projects ``y`` onto ``|A' r| <= lam``, and the coefficients are its multipliers. A step takes in
the most violated atom of a small pool; only refilling the pool looks at the whole dictionary. Columns are
signed so that their coefficients are positive, and atom ``i`` with a minus sign is member ``~i``.
"""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import WIDTH, add_row, dot, empty, inner, kernel, load, maximum, set_row, splat, total, zeros
from sparseface.solvers.kernels import basis
from sparseface.solvers.kernels.basis import DIRECTION, ENTERING, RANK, RESIDUAL, SIGNAL, SIZE, Basis, squared
from sparseface.solvers.kernels.products import multiply
from sparseface.solvers.kernels.screening import Certificate, Dictionary, Views, relative_gap, rough_scores, strongest

POOL = 16  # atoms in the first pool
DEPENDENT = 1e-20  # an atom lies in the span of the active ones if only this share of its squared norm is outside
SETTLE_EVERY = 64  # steps, as rounding errors pile up
DRIFT = 1e-6  # an active correlation that is off by this share of lambda has the basis rebuilt


class Pool(NamedTuple):
    atoms: np.ndarray
    columns: np.ndarray  # one row an atom
    products: np.ndarray  # with the residual


class Drained(NamedTuple):
    steps: int
    peak: float  # the largest correlation left in the pool, or lambda


class Evidence(NamedTuple):
    """One entry a signal."""

    objective: np.ndarray  # summed over the views
    gap: np.ndarray  # of the worst view
    steps: np.ndarray


@inner
def _gather(A: np.ndarray, views: Views, view: int, pool: Pool, count: int) -> None:
    for t in range(views.rows.shape[1]):
        row, weight = np.uint64(views.rows[view, t]), views.weights[view, t]
        for i in range(count):
            pool.columns[i, t] = weight * A[row, np.uint64(pool.atoms[i])]


@inner
def _admit(b: Basis, pool: Pool, row: int, sign: float) -> None:
    set_row(b.vectors, ENTERING, splat(sign), pool.columns, row, b.split)
    basis.admit(b, pool.atoms[row] if sign > 0 else ~pool.atoms[row])


@inner
def _pivot(b: Basis) -> float:
    """The squared norm of DIRECTION, or 0 if the entering atom depends on the active ones."""
    pivot = squared(b, DIRECTION)
    return pivot if pivot > DEPENDENT * squared(b, ENTERING) and b.counts[RANK] + 1 < len(b.members) else 0.0


@inner
def _keep_if_independent(b: Basis) -> None:
    pivot = _pivot(b)
    if pivot > 0:
        basis.extend(b, pivot)
    else:
        basis.remove(b, b.counts[SIZE] - 1)


@inner
def _settle(b: Basis, lam: float, drift: float) -> None:
    """Make every active correlation equal ``lam``, dropping the atoms whose sign that would flip.

    One that was off by more than ``drift`` shows that nearly dependent atoms have spoiled the basis.
    """
    if basis.refit(b, lam) > drift:
        size = b.counts[SIZE]
        basis.restart(b)
        for i in range(size):
            set_row(b.vectors, ENTERING, splat(1.0), b.columns, i, b.split)
            basis.admit(b, b.members[i])
            _keep_if_independent(b)
        for _ in range(2):  # the first finds the coefficients, the second mends their rounding
            basis.refit(b, lam)
    while True:
        worst, excess = -1, 0.0
        for i in range(b.counts[SIZE]):
            if b.vectors[RESIDUAL, b.split + i] > excess:
                worst, excess = i, b.vectors[RESIDUAL, b.split + i]
        if worst < 0:
            return
        basis.remove(b, worst)


@inner
def _enter(b: Basis, excess: float) -> None:
    """Raise the entering atom's coefficient until its correlation has fallen by ``excess``."""
    vectors, split, entering = b.vectors, b.split, b.counts[SIZE] - 1
    while True:
        pivot, size = _pivot(b), b.counts[SIZE]
        step, blocked = excess / pivot if pivot > 0 else 1e300, -1
        flipped = splat(0.0)
        for t in range(split, split + size, WIDTH):
            flipped = maximum(flipped, load(vectors, RESIDUAL, t) - splat(step) * load(vectors, DIRECTION, t))
        for i in range(size if total(flipped) > 0 else 0):
            rate, negated = vectors[DIRECTION, split + i], min(vectors[RESIDUAL, split + i], 0.0)
            if rate * step < negated:
                step, blocked = negated / rate, i
        if blocked < 0 and pivot == 0:
            basis.remove(b, entering)
            return
        add_row(vectors, RESIDUAL, splat(-step), vectors, DIRECTION, b.split + size)
        if blocked < 0:
            basis.extend(b, pivot)
            return
        excess -= step * pivot
        basis.remove(b, blocked)
        entering = blocked if entering == size - 1 else entering


@inner
def _begin(
    b: Basis, A: np.ndarray, views: Views, view: int, y: np.ndarray, code: np.ndarray, lam: float, pool: Pool
) -> None:
    """Make the atoms of a ``code`` active, and clear it."""
    for t in range(views.rows.shape[1]):
        b.vectors[SIGNAL, t] = views.weights[view, t] * y[views.rows[view, t]]
    basis.restart(b)
    for atom in range(len(code)):
        if code[atom]:
            pool.atoms[0] = atom
            _gather(A, views, view, pool, 1)
            _admit(b, pool, 0, np.sign(code[atom]))
            b.vectors[RESIDUAL, b.split + b.counts[SIZE] - 1], code[atom] = -abs(code[atom]), 0.0
            _keep_if_independent(b)
    _settle(b, lam, np.inf)


@inner
def _drain(b: Basis, pool: Pool, count: int, lam: float, tol: float, most: int) -> Drained:
    """Take in the violators among the pool's first ``count``."""
    products, steps = pool.products, 0
    while True:
        multiply(pool.columns, count, b.vectors, RESIDUAL, b.split, products)
        best, peak = 0, lam
        for i in range(count):
            best, peak = (i, abs(products[i])) if abs(products[i]) > peak else (best, peak)
        done = peak <= lam * (1 + tol / 4) or steps >= most
        if not done:
            _admit(b, pool, best, np.sign(products[best]))
            _enter(b, peak - lam)
            steps += 1
        if steps and (done or steps % SETTLE_EVERY == 0):
            _settle(b, lam, DRIFT * lam)
        if done:
            return Drained(steps, peak)


@inner
def _finish(b: Basis, lam: float, peak: float, code: np.ndarray) -> Certificate:
    """Write the ``code`` and certify it, given the largest correlation of the other atoms."""
    basis.correlate(b)
    penalty = 0.0
    for i in range(b.counts[SIZE]):
        member, x = b.members[i], -b.vectors[RESIDUAL, b.split + i]
        code[max(member, ~member)] = x if member >= 0 else -x
        penalty, peak = penalty + lam * abs(x), max(peak, abs(b.work[i]))
    r_dot_y = total(dot(b.vectors, RESIDUAL, b.vectors, SIGNAL, b.split))
    return relative_gap(squared(b, RESIDUAL), r_dot_y, penalty, peak / lam)


@kernel
def solve(
    atoms: Dictionary, views: Views, Y: np.ndarray, lams: np.ndarray, tol: float, max_iter: int, codes: np.ndarray
) -> Evidence:
    """Solve each view of each signal apart, from and into ``codes`` (q, K, n)."""
    (K, L), n = views.rows.shape, codes.shape[2]
    b = basis.make_basis(L, min(L, n) + 1)
    evidence = Evidence(np.zeros(len(Y)), np.zeros(len(Y)), np.zeros(len(Y), np.int64))
    pool, scores = Pool(np.empty(n, np.int64), zeros(2 * POOL, L), np.empty(n)), empty(2, n, np.float32)
    for k in range(len(Y) * K):
        signal, view = k % len(Y), k // len(Y)  # a view's rows stay in the cache for all signals
        lam, code, steps, count = lams[signal], codes[signal, view], 0, POOL
        _begin(b, atoms.exact, views, view, Y[signal], code, lam, pool)
        while True:
            rough_scores(atoms, views, view, view + 1, b.vectors[RESIDUAL:], lam, scores)
            for i in range(b.counts[SIZE]):
                scores[0, max(b.members[i], ~b.members[i])] = 0
            wanted = count + b.counts[SIZE] // 2
            found = strongest(scores[0, :n], wanted, pool.atoms)
            if found > len(pool.columns):
                pool = Pool(pool.atoms, zeros(2 * found, L), pool.products)
            _gather(atoms.exact, views, view, pool, found)
            drained = _drain(b, pool, found, lam, tol, max_iter - steps)
            steps += drained.steps
            if drained.steps == 0:
                if found < wanted or steps >= max_iter:
                    break
                count *= 4  # the pool was crowded with atoms that only seemed to violate
        certificate = _finish(b, lam, drained.peak, code)
        evidence.objective[signal] += certificate.objective
        evidence.gap[signal] = max(evidence.gap[signal], certificate.gap)
        evidence.steps[signal] += steps
    return evidence
