"""Projected Newton for JOBS on a working set; docs/methods.md derives it.

Eight views share a vector. A problem is ``B`` (blocks of 8 views, atoms + 1, 8 L): row ``i`` of a block
holds atom ``i`` in those views, one measurement after another, and row ``w`` holds the signal.
"""

import numpy as np

from sparseface.solvers.kernels.cholesky import nonnegative_step
from sparseface.solvers.kernels.lanes import (
    WIDTH,
    add4,
    add_gram,
    add_row,
    dot,
    kernel,
    load,
    load4,
    maximum,
    splat,
    sqrt,
    store,
    store4,
    total,
    zeros,
)


@kernel
def stack(blocks: int, rows: int, entries: int) -> np.ndarray:
    rows = (rows + 3) // 4 * 4
    return zeros(blocks * rows, WIDTH * entries).reshape(blocks, rows, WIDTH * entries)


@kernel
def _substitute(F: np.ndarray, size: int, X: np.ndarray, row: int) -> None:
    """Forward substitution, in place, on 4 rows of ``X`` with the lower factor ``F``, whose diagonal is inverted."""
    zero = splat(0.0)
    nothing = (zero, zero, zero, zero)
    for a in range(size):
        known = nothing
        for t in range(0, WIDTH * a, WIDTH):
            known = add4(known, load(F, a, t), load4(X, row, t))
        rest = add4(load4(X, row, WIDTH * a), splat(-1.0), known)
        store4(X, row, WIDTH * a, add4(nothing, load(F, a, WIDTH * a), rest))


@kernel
def _factor(M: np.ndarray, size: int) -> None:
    """Cholesky in place, leaving the diagonal inverted. Pivots are floored, as ``M`` may be singular."""
    for first in range(0, size, 4):
        _substitute(M, first, M, first)
        for a in range(first, min(first + 4, size)):
            for b in range(first, a):
                rest = load(M, a, WIDTH * b) - dot(M, a, M, b, WIDTH * b)
                store(M, a, WIDTH * b, rest * load(M, b, WIDTH * b))
            diagonal = load(M, a, WIDTH * a)
            pivot = maximum(diagonal - dot(M, a, M, a, WIDTH * a), diagonal * splat(1e-14) + splat(1e-200))
            store(M, a, WIDTH * a, splat(1.0) / sqrt(pivot))


@kernel
def gram_to_problem(B: np.ndarray, size: int) -> None:
    """Turn Gram matrices of the atoms and signal into the problem of ``size`` rows a view that has them."""
    for block in range(len(B)):
        M = B[block]
        for a in range(size):
            store(M, a, WIDTH * a, load(M, a, WIDTH * a) * splat(1 + 1e-14))
        _factor(M, size)
        for a in range(size):
            store(M, a, WIDTH * a, splat(1.0) / load(M, a, WIDTH * a))
            for t in range(WIDTH * (a + 1), M.shape[1], WIDTH):
                store(M, a, t, splat(0.0))


@kernel
def _solve(F: np.ndarray, L: int, V: np.ndarray, row: int) -> None:
    """Overwrite ``V[row]`` with ``M^-1`` times it, given the factor ``F`` of ``M``."""
    for a in range(L):
        store(V, row, WIDTH * a, (load(V, row, WIDTH * a) - dot(F, a, V, row, WIDTH * a)) * load(F, a, WIDTH * a))
    for a in range(L - 1, -1, -1):
        x = load(V, row, WIDTH * a) * load(F, a, WIDTH * a)
        store(V, row, WIDTH * a, x)
        add_row(V, row, splat(-1.0) * x, F, a, WIDTH * a)


@kernel
def _value(
    B: np.ndarray, L: int, bounds: np.ndarray, eta: np.ndarray, lam: float, F: np.ndarray, R: np.ndarray
) -> float:
    """The objective at ``eta``. Leaves the factor of each ``M_j`` in ``F``, and ``r_j = M_j^-1 y_j`` in ``R``."""
    w = bounds[-1]
    scaled, roots, value = zeros(L, WIDTH * w), np.sqrt(eta / lam), 0.0
    for block in range(len(B)):
        atoms, M, used = B[block], F[block], 0
        for group in range(len(eta)):
            if eta[group] > 0:
                for i in range(bounds[group], bounds[group + 1]):
                    for a in range(L):
                        store(scaled, a, used, splat(roots[group]) * load(atoms, i, WIDTH * a))
                    used += WIDTH
        for a in range(L):
            for t in range(0, WIDTH * a, WIDTH):
                store(M, a, t, splat(0.0))
            store(M, a, WIDTH * a, splat(1.0))
            store(R, block, WIDTH * a, load(atoms, w, WIDTH * a))
        add_gram(M, scaled, L, used)
        _factor(M, L)
        _solve(M, L, R, block)
        value += total(dot(R, block, atoms, w, WIDTH * L))
    for group in range(len(eta)):
        value += lam * eta[group]
    return 0.5 * value


@kernel
def _hessian(
    B: np.ndarray, L: int, bounds: np.ndarray, F: np.ndarray, U: np.ndarray, groups: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """The Gram matrix of the vectors ``F_j^-1 A_jg u_jg``, stacked over the views, for these ``groups``."""
    count = len(groups)
    rows, sums, H = zeros(count, WIDTH * L), zeros(count, WIDTH * (count + 3)), np.empty((count, count))
    for block in range(len(B)):
        atoms, factor = B[block], F[block]
        for g, group in enumerate(groups):
            first = bounds[group]
            for t in range(0, WIDTH * L, WIDTH):
                store(rows, g, t, load(U, first, WIDTH * block) * load(atoms, first, t))
            for i in range(first + 1, bounds[group + 1]):
                add_row(rows, g, load(U, i, WIDTH * block), atoms, i, WIDTH * L)
        for g in range(0, count, 4):
            _substitute(factor, L, rows, g)
        add_gram(sums, rows, count, WIDTH * L)
    for g in range(count):
        for h in range(g + 1):
            H[g, h] = H[h, g] = total(load(sums, g, WIDTH * h)) * scales[g] * scales[h]
    return H


@kernel
def _codes(B: np.ndarray, L: int, weights: np.ndarray, F: np.ndarray, R: np.ndarray, U: np.ndarray) -> np.ndarray:
    """``x = weights * u`` with one refinement, without which a tiny lambda loses the duality gap."""
    w, length = len(weights), WIDTH * L
    codes, error = zeros(w, U.shape[1]), zeros(1, length)
    for block in range(len(B)):
        atoms, at = B[block], WIDTH * block
        for t in range(0, length, WIDTH):
            store(error, 0, t, load(atoms, w, t) - load(R, block, t))
        for i in range(w):
            store(codes, i, at, splat(weights[i]) * load(U, i, at))
            add_row(error, 0, splat(-1.0) * load(codes, i, at), atoms, i, length)
        _solve(F[block], L, error, np.int64(0))
        for i in range(w):
            store(codes, i, at, load(codes, i, at) + splat(weights[i]) * dot(atoms, i, error, 0, length))
    return codes


@kernel
def minimise(
    B: np.ndarray, L: int, bounds: np.ndarray, eta: np.ndarray, lam: float, tol: float, max_steps: int
) -> tuple[np.ndarray, int]:
    """Update ``eta`` until each ``||u|| / lam`` is within ``tol`` of optimal. Returns the codes and steps.

    Atoms ``bounds[g]`` to ``bounds[g + 1] - 1`` share ``eta[g]``.
    """
    blocks, count, w = len(B), len(eta), bounds[-1]
    F, R, U = stack(blocks, L, L + 3), zeros(blocks, WIDTH * L), zeros(w, WIDTH * blocks)
    moving, gradient, scales, start = np.empty(count, np.int64), np.empty(count), np.empty(count), np.empty(count)
    value, steps = _value(B, L, bounds, eta, lam, F, R), 0
    while True:
        for block in range(blocks):
            atoms = B[block]
            for i in range(w):
                store(U, i, WIDTH * block, dot(atoms, i, R, block, WIDTH * L))
        violation, size = 0.0, 0
        for g in range(count):
            squared = 0.0
            for i in range(bounds[g], bounds[g + 1]):
                squared += total(dot(U, i, U, i, WIDTH * blocks)) / lam**2
            if eta[g] > 0 or squared > 1:
                ratio = np.sqrt(squared)
                violation = max(violation, abs(ratio - 1))
                moving[size], start[size], gradient[size] = g, eta[g], 0.5 * lam * (1 - squared)
                # Newton on 1 / ||u|| = 1 / lam, which is linear in eta for a lone atom, takes far fewer steps.
                scales[size] = np.sqrt((1 + ratio) / (2 * squared + 1e-30)) / lam
                size += 1
        if steps >= max_steps or (steps > 0 and violation <= tol):
            break
        target = nonnegative_step(_hessian(B, L, bounds, F, U, moving[:size], scales), gradient[:size], start[:size])
        slope, step, reached = 0.0, 1.0, value
        for k in range(size):
            slope += gradient[k] * (target[k] - start[k])
        for _ in range(40):
            for k in range(size):
                eta[moving[k]] = (1 - step) * start[k] + step * target[k]
            reached = _value(B, L, bounds, eta, lam, F, R)
            if reached <= value * (1 + 1e-10) + 1e-6 * step * slope:
                break
            step /= 2
        value, steps = reached, steps + 1
    weights = np.empty(w)
    for g in range(count):
        for i in range(bounds[g], bounds[g + 1]):
            weights[i] = eta[g] / lam
    return _codes(B, L, weights, F, R, U), steps
