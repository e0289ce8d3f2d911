"""Forward and backward steps of StructOMP on a least-squares fit that is updated, never redone.

The fit keeps the inverse Gram matrix, because its diagonal prices the removal of every feature at once.
"""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels.lanes import WIDTH, add_row, dot, kernel, load, splat, store, total, zeros
from sparseface.solvers.kernels.screening import Dictionary, correlate
from sparseface.solvers.kernels.supports import Structure, best_block, empty_support, join, rebuild, worst_block

SIGNAL, RESIDUAL, DIRECTION = range(3)
COEF, PRODUCTS, SOLVED = range(3)


class Fit(NamedTuple):
    members: np.ndarray
    columns: np.ndarray  # one row a member; zero for a member that the others already span
    inverse: np.ndarray
    long: np.ndarray  # rows SIGNAL to DIRECTION, of length m
    short: np.ndarray  # rows COEF to SOLVED, one entry a member


class Walk(NamedTuple):
    """The supports passed, one row a step."""

    stats: np.ndarray  # size, complexity, squared residual
    changed: np.ndarray  # features in the order they entered or left


@kernel
def empty_fit(y: np.ndarray, capacity: int) -> Fit:
    m = len(y)
    fit = Fit(
        np.empty(capacity, np.int64), zeros(capacity, m), zeros(capacity, capacity), zeros(3, m), zeros(3, capacity)
    )
    for t in range(m):
        fit.long[SIGNAL, t] = fit.long[RESIDUAL, t] = y[t]
    return fit


@kernel
def _regress(fit: Fit, size: int, source: np.ndarray, row: int) -> None:
    """Least squares of ``source[row]`` on the members: coefficients into SOLVED, the rest into DIRECTION."""
    m = fit.long.shape[1]
    for i in range(size):
        fit.short[PRODUCTS, i] = total(dot(fit.columns, i, source, row, m))
    for i in range(size):
        fit.short[SOLVED, i] = total(dot(fit.inverse, i, fit.short, PRODUCTS, size))
    for t in range(0, m, WIDTH):
        store(fit.long, DIRECTION, t, load(source, row, t))
    for i in range(size):
        add_row(fit.long, DIRECTION, splat(-fit.short[SOLVED, i]), fit.columns, i, m)


@kernel
def _add(fit: Fit, size: int, A: np.ndarray, node: int) -> float:
    """Returns the multiple of ``SOLVED @ columns`` that the residual gains."""
    m = fit.long.shape[1]
    fit.members[size] = node
    for t in range(len(A)):
        fit.columns[size, t] = A[t, node]
    _regress(fit, size, fit.columns, size)
    pivot = total(dot(fit.long, DIRECTION, fit.long, DIRECTION, m))
    if pivot <= 1e-10 * total(dot(fit.columns, size, fit.columns, size, m)):
        add_row(fit.columns, size, splat(-1.0), fit.columns, size, m)
        return 0.0
    step = total(dot(fit.long, DIRECTION, fit.long, RESIDUAL, m)) / pivot
    add_row(fit.long, RESIDUAL, splat(-step), fit.long, DIRECTION, m)
    fit.short[SOLVED, size] = -1.0
    add_row(fit.short, COEF, splat(-step), fit.short, SOLVED, size + 1)
    for i in range(size + 1):
        add_row(fit.inverse, i, splat(fit.short[SOLVED, i] / pivot), fit.short, SOLVED, size + 1)
    return step


@kernel
def _drop(fit: Fit, size: int, node: int) -> None:
    m, H, last, at = fit.long.shape[1], fit.inverse, size - 1, 0
    while fit.members[at] != node:
        at += 1
    if H[at, at] > 0:
        step = fit.short[COEF, at] / H[at, at]
        add_row(fit.short, COEF, splat(-step), H, at, size)
        for i in range(size):
            add_row(fit.long, RESIDUAL, splat(step * H[at, i]), fit.columns, i, m)
            if i != at:
                add_row(H, i, splat(-H[at, i] / H[at, at]), H, at, size)
    fit.members[at], fit.short[COEF, at] = fit.members[last], fit.short[COEF, last]
    for t in range(m):
        fit.columns[at, t] = fit.columns[last, t]
    for i in range(size):
        H[at, i], H[last, i] = H[last, i], 0.0
    for i in range(size):
        H[i, at], H[i, last] = H[i, last], 0.0
    for row in range(3):
        fit.short[row, last] = 0.0


@kernel
def refine(fit: Fit, size: int) -> None:
    """Undo the rounding errors that the updates have piled up in the coefficients and the residual."""
    m = fit.long.shape[1]
    for t in range(0, m, WIDTH):
        store(fit.long, RESIDUAL, t, load(fit.long, SIGNAL, t))
    for i in range(size):
        add_row(fit.long, RESIDUAL, splat(-fit.short[COEF, i]), fit.columns, i, m)
    _regress(fit, size, fit.long, np.int64(RESIDUAL))
    add_row(fit.short, COEF, splat(1.0), fit.short, SOLVED, size)
    for t in range(0, m, WIDTH):
        store(fit.long, RESIDUAL, t, load(fit.long, DIRECTION, t))


@kernel
def _squared(fit: Fit, row: int) -> float:
    return total(dot(fit.long, row, fit.long, row, fit.long.shape[1]))


@kernel
def grow(atoms: Dictionary, gram: np.ndarray, s: Structure, fit: Fit, size: int, most: int, budget: float) -> Walk:
    """Add blocks until the next would pass ``most`` features or the ``budget``. Row 0 is the start.

    Unless it is empty, the ``gram`` matrix of the rough atoms updates the correlations, in place of a pass over them.
    """
    m, p = atoms.exact.shape
    F, rows, r, energy = empty_support(s), np.arange(m), np.empty(m, np.float32), np.empty(p, np.float32)
    weights, bits = np.empty(p, np.float32), energy.view(np.int32)
    correlations, unit = np.empty(p, np.float32), 1e150
    singles = len(s.neighbours) == 0 and len(s.blocks) == p
    for i in range(p):
        weights[i] = 1 / (atoms.norms[i] ** 2 + 1e-30) / (s.costs[i] + s.component_cost if singles else 1.0)
    complexity, stats, steps, start = rebuild(s, F, fit.members[:size]), np.empty((most + 2, 3)), 0, size
    floor = 1e-24 * _squared(fit, np.int64(SIGNAL))
    while True:
        squared = _squared(fit, np.int64(RESIDUAL))
        stats[steps, 0], stats[steps, 1], stats[steps, 2] = size, complexity, squared
        steps += 1
        if squared <= floor or size >= most:
            break
        if len(gram) == 0 or squared < 1e-2 * unit**2:  # else float32's rounding would outgrow the residual
            unit = np.sqrt(squared)
            for t in range(m):
                r[t] = fit.long[RESIDUAL, t] * (1 / unit)
            correlate(atoms.rough, rows, r, m, correlations)
        for i in range(size):
            weights[fit.members[i]] = 0
        for i in range(p):
            energy[i] = correlations[i] * correlations[i] * weights[i]
        if singles:  # no graph to consult; positive floats sort like their bits, and integer loops vectorise
            peak, node = np.int32(0), np.int32(p)
            for i in range(p):
                peak = max(peak, bits[i])
            for i in range(p):
                node = min(node, np.int32(i) if bits[i] == peak else np.int32(p))
            block, change = (np.int64(node) if peak else -1), s.costs[node] + s.component_cost
            first, last = block, block + 1
        else:
            block, change = best_block(s, F, energy)
            first, last = s.block_starts[block], s.block_starts[block + 1]
        if block < 0 or complexity + change > budget + 1e-9:
            break
        new = 0
        for k in range(first, last):
            new += singles or F.parent[s.blocks[k]] < 0
        if size + new > most:
            break
        for k in range(first, last):
            feature = k if singles else s.blocks[k]
            if F.parent[feature] < 0:
                complexity += join(s, F, feature)
                step = _add(fit, size, atoms.exact, feature) * atoms.scale / unit
                size += 1
                if len(gram):
                    for i in range(size):
                        r[i] = step * fit.short[SOLVED, i]
                    correlate(gram, fit.members, r, size, energy)
                    for i in range(p):
                        correlations[i] += energy[i]
    refine(fit, size)
    return Walk(stats[:steps], fit.members[start:size].copy())


@kernel
def prune(s: Structure, fit: Fit, size: int, least: int, m: int) -> Walk:
    """Drop what pays least for itself, down to ``least`` features. Row 0 is the start."""
    p, start = len(s.costs), size
    complexity = rebuild(s, empty_support(s), fit.members[:size])
    loss, stats, changed, steps = np.zeros(p), np.empty((size + 1, 3)), np.empty(size, np.int64), 0
    floor = 1e-24 * _squared(fit, np.int64(SIGNAL)) + 1e-300
    while True:
        squared = _squared(fit, np.int64(RESIDUAL))
        stats[steps, 0], stats[steps, 1], stats[steps, 2] = size, complexity, squared
        steps += 1
        if size <= least:
            break
        # Greedy fits leave a residual that understates the noise, so its variance is doubled.
        per_bit = 2 * np.log(2) * 2 * max(squared, floor) / max(m - size, 1)
        for i in range(size):
            loss[fit.members[i]] = fit.short[COEF, i] ** 2 / (fit.inverse[i, i] + 1e-300) / per_bit
        count, saved, _ = worst_block(s, fit.members[:size], loss, changed[start - size :])
        if count == 0:
            break
        for _ in range(count):
            _drop(fit, size, changed[start - size])
            size -= 1
        complexity -= saved
    refine(fit, size)
    return Walk(stats[:steps], changed[: start - size])
