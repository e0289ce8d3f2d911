"""JOBS at fixed ``eta``: one ridge problem a view, with eight views to a vector.

A problem comes in blocks of 8 views, in one of two forms. By rows, row ``i`` of a block holds atom ``i`` in those
views, one measurement after another, and row ``w`` the signal; a system then has an unknown for each measurement. By
Gram matrices, row ``i`` holds that row's products with those up to it; a system has an unknown for each atom in use.
"""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import (
    WIDTH,
    Lanes,
    add4,
    add_row,
    allocating,
    dot,
    empty,
    inlined,
    inner,
    kernel,
    load,
    load4,
    maximum,
    set_row,
    splat,
    sqrt,
    store,
    store4,
    total,
    zeros,
)
from sparseface.solvers.kernels.products import add_gram

LEAST_PIVOT = 1e-14  # as a share of its diagonal entry


class Ridge(NamedTuple):
    """The systems last solved."""

    factors: np.ndarray  # (blocks, size, 8 size)
    solved: np.ndarray  # one row a block
    U: np.ndarray  # (atoms, 8 blocks) correlations with the residual
    used: np.ndarray  # the atoms with a positive eta
    roots: np.ndarray  # their sqrt(eta / lam)
    r_dot_y: float  # sum_j y_j' r_j


@kernel
def stack(blocks: int, rows: int, entries: int) -> np.ndarray:
    rows = (rows + 3) // 4 * 4
    return zeros(blocks * rows, WIDTH * entries).reshape(blocks, rows, WIDTH * entries)


@inner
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


@inner
def _factor(M: np.ndarray, size: int) -> None:
    """Cholesky in place, leaving the diagonal inverted. Pivots are floored, as rounding may leave ``M`` indefinite."""
    for first in range(0, size, 4):
        _substitute(M, first, M, first)
        for a in range(first, min(first + 4, size)):
            for b in range(first, a):
                rest = load(M, a, WIDTH * b) - dot(M, a, M, b, WIDTH * b)
                store(M, a, WIDTH * b, rest * load(M, b, WIDTH * b))
            diagonal = load(M, a, WIDTH * a)
            pivot = maximum(diagonal - dot(M, a, M, a, WIDTH * a), diagonal * splat(LEAST_PIVOT))
            store(M, a, WIDTH * a, splat(1.0) / sqrt(pivot))


@inner
def _solve(F: np.ndarray, size: int, V: np.ndarray, row: int) -> None:
    """Overwrite ``V[row]`` with ``M^-1`` times it, given the factor ``F`` of ``M``."""
    for a in range(size):
        store(V, row, WIDTH * a, (load(V, row, WIDTH * a) - dot(F, a, V, row, WIDTH * a)) * load(F, a, WIDTH * a))
    for a in range(size - 1, -1, -1):
        x = load(V, row, WIDTH * a) * load(F, a, WIDTH * a)
        store(V, row, WIDTH * a, x)
        add_row(V, row, splat(-1.0) * x, F, a, WIDTH * a)


@inlined
def _product(G: np.ndarray, i: int, j: int) -> Lanes:
    return load(G, max(i, j), WIDTH * min(i, j))


@inner
def _by_rows(B: np.ndarray, block: int, M: np.ndarray, r: Ridge, scaled: np.ndarray) -> float:
    w, length = len(r.U), B.shape[1]
    for k, atom in enumerate(r.used):
        for a in range(length // WIDTH):
            store(scaled, a, WIDTH * k, splat(r.roots[k]) * load(B, atom, WIDTH * a))
    set_row(r.solved, block, splat(1.0), B, w, length)
    if len(r.used):
        add_gram(M, scaled, length // WIDTH, WIDTH * len(r.used))
        _factor(M, length // WIDTH)
        _solve(M, length // WIDTH, r.solved, block)
    for i in range(w):
        store(r.U, i, WIDTH * block, dot(B, i, r.solved, block, length))
    return total(dot(r.solved, block, B, w, length))


@inner
def _by_gram(G: np.ndarray, block: int, M: np.ndarray, r: Ridge) -> float:
    """``solved`` ends as the codes of the atoms in use."""
    w, count = len(r.U), len(r.used)
    for k, atom in enumerate(r.used):
        for j in range(k + 1):
            entry = splat(r.roots[k] * r.roots[j]) * load(G, atom, WIDTH * r.used[j])
            store(M, k, WIDTH * j, load(M, k, WIDTH * j) + entry)
        store(r.solved, block, WIDTH * k, splat(r.roots[k]) * load(G, w, WIDTH * atom))
    _factor(M, count)
    _solve(M, count, r.solved, block)
    for k in range(count):
        store(r.solved, block, WIDTH * k, splat(r.roots[k]) * load(r.solved, block, WIDTH * k))
    left = splat(0.0)
    for i in range(w + 1):
        left = load(G, w, WIDTH * i)
        for k, atom in enumerate(r.used):
            left = left - _product(G, i, atom) * load(r.solved, block, WIDTH * k)
        if i < w:
            store(r.U, i, WIDTH * block, left)
    return total(left)


@allocating
def solve(B: np.ndarray, gram: bool, bounds: np.ndarray, eta: np.ndarray, lam: float) -> Ridge:
    """Atoms ``bounds[g]`` to ``bounds[g + 1] - 1`` share ``eta[g]``."""
    blocks, w = len(B), bounds[-1]
    used, roots, count = np.empty(w, np.int64), np.empty(w), 0
    for group in range(len(eta)):
        for i in range(bounds[group], bounds[group + 1] if eta[group] > 0 else 0):
            used[count], roots[count], count = i, np.sqrt(eta[group] / lam), count + 1
    size, r_dot_y = count if gram else B.shape[2] // WIDTH, 0.0
    side = (size + 3) // 4 * 4
    factors = empty(blocks * side, WIDTH * (side + 1), np.float64).reshape(blocks, side, WIDTH * (side + 1))
    solved, U = empty(blocks, WIDTH * size, np.float64), empty(w, WIDTH * blocks, np.float64)
    r = Ridge(factors, solved, U[:w], used[:count], roots[:count], 0.0)
    scaled = zeros(size * (not gram), WIDTH * count)
    for block in range(blocks):
        M = r.factors[block]
        for a in range(len(M)):
            for t in range(0, WIDTH * (a | 3) + 1, WIDTH):
                store(M, a, t, splat(1.0 if t == WIDTH * a else 0.0))
        r_dot_y += _by_gram(B[block], block, M, r) if gram else _by_rows(B[block], block, M, r, scaled)
    return Ridge(r.factors, r.solved, r.U, r.used, r.roots, r_dot_y)


@inner
def _add_curvature(
    B: np.ndarray, gram: bool, bounds: np.ndarray, r: Ridge, groups: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    size = rows.shape[1] // WIDTH
    for block in range(len(B)):
        atoms, at = B[block], WIDTH * block
        for g, group in enumerate(groups):
            for t in range(0, WIDTH * size, WIDTH):
                store(rows, g, t, splat(0.0))
            for i in range(bounds[group], bounds[group + 1]):
                u = load(r.U, i, at)
                if not gram:
                    add_row(rows, g, u, atoms, i, WIDTH * size)
                    continue
                for k, atom in enumerate(r.used):
                    store(
                        rows, g, WIDTH * k, load(rows, g, WIDTH * k) + u * splat(r.roots[k]) * _product(atoms, i, atom)
                    )
                for h in range(g + 1):
                    both = load(sums, g, WIDTH * h)
                    for j in range(bounds[groups[h]], bounds[groups[h] + 1]):
                        both = both - u * load(r.U, j, at) * _product(atoms, i, j)
                    store(sums, g, WIDTH * h, both)
        if len(r.used):  # else the factor is the identity
            for g in range(0, len(groups), 4):
                _substitute(r.factors[block], size, rows, g)
        add_gram(sums, rows, len(groups), WIDTH * size)


@allocating
def hessian(
    B: np.ndarray, gram: bool, bounds: np.ndarray, r: Ridge, groups: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """``sum_j u_jg' A_jg' M_j^-1 A_jh u_jh`` for these ``groups``, with rows and columns times ``scales``.

    By Gram matrices, Woodbury's identity gives it as the plain products less a correction.
    """
    count, sign = len(groups), -1.0 if gram else 1.0
    sums, H = zeros(count, WIDTH * (count + 3)), np.empty((count, count))
    _add_curvature(B, gram, bounds, r, groups, zeros(count, r.solved.shape[1]), sums)
    for g in range(count):
        for h in range(g + 1):
            H[g, h] = H[h, g] = sign * total(load(sums, g, WIDTH * h)) * scales[g] * scales[h]
    return H


@allocating
def codes(B: np.ndarray, gram: bool, r: Ridge) -> np.ndarray:
    """(atoms, 8 blocks). By rows they are ``eta * u / lam``, refined once: else a tiny lambda loses the duality gap."""
    w, length = len(r.U), r.solved.shape[1]
    X, error = zeros(w, r.U.shape[1]), zeros(1, length)
    for block in range(len(B)):
        atoms, at = B[block], WIDTH * block
        for k, i in enumerate(r.used):
            store(X, i, at, load(r.solved, block, WIDTH * k) if gram else splat(r.roots[k] ** 2) * load(r.U, i, at))
        if not gram:
            set_row(error, 0, splat(1.0), atoms, w, length)
            add_row(error, 0, splat(-1.0), r.solved, block, length)
            for i in r.used:
                add_row(error, 0, splat(-1.0) * load(X, i, at), atoms, i, length)
            _solve(r.factors[block], length // WIDTH, error, 0)
            for k, i in enumerate(r.used):
                store(X, i, at, load(X, i, at) + splat(r.roots[k] ** 2) * dot(atoms, i, error, 0, length))
    return X
