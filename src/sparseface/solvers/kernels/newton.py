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
def _substitute(F: np.ndarray, size: int, X: np.ndarray, row: int, out: np.ndarray) -> None:
    """Forward substitution on 4 rows of ``X`` with the lower factor ``F``, whose diagonal is inverted."""
    zero = splat(0.0)
    nothing = (zero, zero, zero, zero)
    for a in range(size):
        known = nothing
        for t in range(0, WIDTH * a, WIDTH):
            known = add4(known, load(F, a, t), load4(out, row, t))
        rest = add4(load4(X, row, WIDTH * a), splat(-1.0), known)
        store4(out, row, WIDTH * a, add4(nothing, load(F, a, WIDTH * a), rest))


@kernel
def _factor(M: np.ndarray, size: int) -> None:
    """Cholesky in place, leaving the diagonal inverted. Pivots are floored, as ``M`` may be singular."""
    for first in range(0, size, 4):
        _substitute(M, first, M, first, M)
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
def _value(B: np.ndarray, L: int, bounds: np.ndarray, eta: np.ndarray, lam: float, F: np.ndarray) -> float:
    """Factor each ``M_j = I + A_j diag(eta) A_j' / lam`` into ``F``, and return the objective ``F(eta)``."""
    w = bounds[-1]
    scaled, solved, value = zeros(L, WIDTH * w), zeros(4, WIDTH * L), 0.0
    for block in range(len(B)):
        atoms, M, used = B[block], F[block], 0
        for group in range(len(eta)):
            if eta[group] > 0:
                root = splat(np.sqrt(eta[group] / lam))
                for i in range(bounds[group], bounds[group + 1]):
                    for a in range(L):
                        store(scaled, a, used, root * load(atoms, i, WIDTH * a))
                    used += WIDTH
        for a in range(L):
            for t in range(0, WIDTH * a, WIDTH):
                store(M, a, t, splat(0.0))
            store(M, a, WIDTH * a, splat(1.0))
        add_gram(M, scaled, L, used)
        _factor(M, L)
        _substitute(M, L, atoms[w - w % 4 :], np.int64(0), solved)
        value += total(dot(solved, w % 4, solved, w % 4, WIDTH * L))
    for group in range(len(eta)):
        value += lam * eta[group]
    return 0.5 * value


@kernel
def _whiten(B: np.ndarray, L: int, w: int, F: np.ndarray, Z: np.ndarray, U: np.ndarray) -> None:
    """``Z_j = F_j^-1 [A_j y_j]``, and from it ``U = A_j' M_j^-1 y_j``."""
    for block in range(len(B)):
        whitened = Z[block]
        for row in range(0, w + 1, 4):
            _substitute(F[block], L, B[block], row, whitened)
        for i in range(w):
            store(U, i, WIDTH * block, dot(whitened, i, whitened, w, WIDTH * L))


@kernel
def _hessian(Z: np.ndarray, L: int, bounds: np.ndarray, U: np.ndarray, scales: np.ndarray) -> np.ndarray:
    count = len(scales)
    rows, sums, H = zeros(count, WIDTH * L), zeros(count, WIDTH * (count + 3)), np.empty((count, count))
    for block in range(len(Z)):
        whitened = Z[block]
        for group in range(count):
            for t in range(0, WIDTH * L, WIDTH):
                value = splat(0.0)
                for i in range(bounds[group], bounds[group + 1]):
                    value = value + load(U, i, WIDTH * block) * load(whitened, i, t)
                store(rows, group, t, value)
        add_gram(sums, rows, count, WIDTH * L)
    for g in range(count):
        for h in range(g + 1):
            H[g, h] = H[h, g] = total(load(sums, g, WIDTH * h)) * scales[g] * scales[h]
    return H


@kernel
def _codes(B: np.ndarray, L: int, weights: np.ndarray, F: np.ndarray, Z: np.ndarray, U: np.ndarray) -> np.ndarray:
    """``x = weights * u`` with one refinement, without which a tiny lambda loses the duality gap."""
    w, length = len(weights), WIDTH * L
    codes, error = zeros(w, U.shape[1]), zeros(4, length)
    for block in range(len(B)):
        atoms, whitened, at = B[block], Z[block], WIDTH * block
        for t in range(0, length, WIDTH):
            store(error, 0, t, load(atoms, w, t))
        for i in range(w):
            add_row(error, 0, splat(-weights[i]) * load(U, i, at), atoms, i, length)
        # With e = y - A x, the step is (1 - W A' M^-1 A) W (A' e - u), and W A' M^-1 A W s = W Z' Z W s.
        for t in range(0, length, WIDTH):
            store(error, 1, t, splat(0.0))
        for i in range(w):
            step = splat(weights[i]) * (dot(atoms, i, error, 0, length) - load(U, i, at))
            store(codes, i, at, step)
            add_row(error, 1, step, whitened, i, length)
        for i in range(w):
            correction = load(codes, i, at) - splat(weights[i]) * dot(whitened, i, error, 1, length)
            store(codes, i, at, splat(weights[i]) * load(U, i, at) + correction)
    return codes


@kernel
def minimise(
    B: np.ndarray, L: int, bounds: np.ndarray, eta: np.ndarray, lam: float, tol: float, max_steps: int
) -> tuple[np.ndarray, int]:
    """Update ``eta`` until each ``||u|| / lam`` is within ``tol`` of optimal. Returns the codes and steps.

    Atoms ``bounds[g]`` to ``bounds[g + 1] - 1`` share ``eta[g]``.
    """
    blocks, count, w = len(B), len(eta), bounds[-1]
    F, Z, U = stack(blocks, L, L + 3), stack(blocks, w + 1, L), zeros(w, WIDTH * blocks)
    gradient, scales, trial = np.empty(count), np.empty(count), np.empty(count)
    value, steps = _value(B, L, bounds, eta, lam, F), 0
    while True:
        _whiten(B, L, w, F, Z, U)
        violation = 0.0
        for g in range(count):
            squared = 0.0
            for i in range(bounds[g], bounds[g + 1]):
                squared += total(dot(U, i, U, i, WIDTH * blocks)) / lam**2
            ratio = np.sqrt(squared)
            violation = max(violation, abs(ratio - 1) if eta[g] > 0 else ratio - 1)
            gradient[g] = 0.5 * lam * (1 - squared)
            # Newton on 1 / ||u|| = 1 / lam, which is linear in eta for a lone atom, takes far fewer steps.
            scales[g] = np.sqrt((1 + ratio) / (2 * squared + 1e-30)) / lam
        if steps >= max_steps or (steps > 0 and violation <= tol):
            break
        target = nonnegative_step(_hessian(Z, L, bounds, U, scales), gradient, eta)
        slope, step, reached = 0.0, 1.0, value
        for g in range(count):
            slope += gradient[g] * (target[g] - eta[g])
        for _ in range(40):
            for g in range(count):
                trial[g] = (1 - step) * eta[g] + step * target[g]
            reached = _value(B, L, bounds, trial, lam, F)
            if reached <= value * (1 + 1e-10) + 1e-6 * step * slope:
                break
            step /= 2
        for g in range(count):
            eta[g] = trial[g]
        value, steps = reached, steps + 1
    weights = np.empty(w)
    for g in range(count):
        for i in range(bounds[g], bounds[g + 1]):
            weights[i] = eta[g] / lam
    return _codes(B, L, weights, F, Z, U), steps
