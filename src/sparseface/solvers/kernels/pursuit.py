"""Forward and backward steps of StructOMP on a least-squares fit that is updated, never redone."""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels import basis
from sparseface.solvers.kernels.basis import DIRECTION, ENTERING, RESIDUAL, SIGNAL, SPARE, Basis, squared
from sparseface.solvers.kernels.lanes import (
    WIDTH,
    add_row,
    dot,
    empty,
    inner,
    kernel,
    load,
    set_row,
    splat,
    store,
    total,
)
from sparseface.solvers.kernels.products import subtract
from sparseface.solvers.kernels.screening import Dictionary
from sparseface.solvers.kernels.supports import (
    Structure,
    Support,
    best_block,
    empty_support,
    join,
    rebuild,
    worst_block,
)


class Tables(NamedTuple):
    """What a batch works out once. Both may be empty."""

    gram: np.ndarray  # of the rough atoms; it updates the correlations, in place of a pass over them
    by_atom: np.ndarray  # the exact atoms as padded rows


class Walk(NamedTuple):
    """The supports passed, one row a step."""

    stats: np.ndarray  # size, complexity, squared residual
    changed: np.ndarray  # features in the order they entered or left


@kernel
def start(fit: Basis, y: np.ndarray) -> None:
    for t in range(len(y)):
        fit.vectors[SIGNAL, t] = y[t]
    basis.restart(fit)


class _Scores(NamedTuple):
    correlations: np.ndarray  # one row: each rough atom's product with the residual, over a unit
    weights: np.ndarray  # what turns their squares into energies; 0 for members
    energy: np.ndarray
    rows: np.ndarray  # 0 to m - 1
    factors: np.ndarray  # scratch


@inner
def _add(atoms: Dictionary, tables: Tables, fit: Basis, node: int, scores: _Scores, unit: float) -> None:
    vectors, size, at = fit.vectors, fit.counts[0] + 1, np.uint64(node)
    if len(tables.gram):
        set_row(vectors, ENTERING, splat(1.0), tables.by_atom, node, fit.split)
    else:
        for t in range(len(atoms.exact)):
            vectors[ENTERING, t] = atoms.exact[t, at]
    basis.admit(fit, node)
    pivot, scores.weights[node] = squared(fit, DIRECTION), 0
    if pivot <= 1e-10 * squared(fit, ENTERING):
        return
    step = total(dot(vectors, DIRECTION, vectors, RESIDUAL, fit.split)) / pivot
    add_row(vectors, RESIDUAL, splat(-step), vectors, DIRECTION, fit.split + size)
    basis.extend(fit, pivot)
    if len(tables.gram):
        for i in range(np.uint64(size)):
            scores.factors[i] = step * atoms.scale / unit * vectors[DIRECTION, np.uint64(fit.split) + i]
        subtract(scores.correlations, 0, scores.factors, tables.gram, fit.members, size, len(scores.energy))


@inner
def _largest(energy: np.ndarray) -> int:
    """Its first index, or -1 if all are zero. Positive floats sort like their bits, and integer loops vectorise."""
    bits, peak, node = energy.view(np.int32), np.int32(0), np.int32(len(energy))
    for i in range(len(bits)):
        peak = max(peak, bits[i])
    for i in range(len(bits)):
        node = min(node, np.int32(i) if bits[i] == peak else np.int32(len(bits)))
    return int(node) if peak else -1


@inner
def _grow(
    atoms: Dictionary,
    tables: Tables,
    s: Structure,
    fit: Basis,
    most: int,
    budget: float,
    F: Support,
    scores: _Scores,
    stats: np.ndarray,
) -> int:
    (m, p), (correlations, weights, energy, rows, factors) = atoms.exact.shape, scores
    singles = len(s.neighbours) == 0 and len(s.blocks) == p  # there is no graph to consult
    for i in range(p):
        weights[i] = 1 / (atoms.norms[i] ** 2 + 1e-30) / (s.costs[i] + s.component_cost if singles else 1.0)
    for i in range(fit.counts[0]):
        weights[fit.members[i]] = 0
    complexity, floor = rebuild(s, F, fit.members[: fit.counts[0]]), 1e-24 * squared(fit, SIGNAL)
    unit, steps = 1e150, 0
    while True:
        left, size = squared(fit, RESIDUAL), fit.counts[0]
        stats[steps, 0], stats[steps, 1], stats[steps, 2] = size, complexity, left
        steps += 1
        if left <= floor or size >= most:
            return steps
        if len(tables.gram) == 0 or left < 1e-3 * unit**2:  # else float32's rounding would outgrow the residual
            unit = np.sqrt(left)
            for t in range(m):
                factors[t] = fit.vectors[RESIDUAL, t] * (-1 / unit)
            for i in range(correlations.shape[1]):
                correlations[0, i] = 0
            subtract(correlations, 0, factors, atoms.rough, rows, m, p)
        for i in range(p):
            energy[i] = correlations[0, i] * correlations[0, i] * weights[i]
        if singles:
            block = _largest(energy)
            first, last, change = block, block + 1, s.costs[block] + s.component_cost
        else:
            block, change = best_block(s, F, energy)
            first, last = s.block_starts[block], s.block_starts[block + 1]
        if block < 0 or complexity + change > budget + 1e-9:
            return steps
        for k in range(first, last):
            size += singles or F.parent[s.blocks[k]] < 0
        if size > most:
            return steps
        for k in range(first, last):
            feature = k if singles else s.blocks[k]
            if F.parent[feature] < 0:
                complexity += join(s, F, feature)
                _add(atoms, tables, fit, feature, scores, unit)


@kernel
def grow(atoms: Dictionary, tables: Tables, s: Structure, fit: Basis, most: int, budget: float) -> Walk:
    """Add blocks until the next would pass ``most`` features or the ``budget``. Row 0 is the start."""
    (m, p), before, stats = atoms.exact.shape, fit.counts[0], np.empty((most + 2, 3))
    weights, energy, factors = np.empty(p, np.float32), np.empty(p, np.float32), np.empty(max(m, most), np.float32)
    scores = _Scores(empty(1, p, np.float32), weights, energy, np.arange(m), factors)
    steps = _grow(atoms, tables, s, fit, most, budget, empty_support(s), scores, stats)
    basis.refit(fit, 0.0)
    return Walk(stats[:steps], fit.members[before : fit.counts[0]].copy())


@kernel
def forward(
    atoms: Dictionary, tables: Tables, s: Structure, Y: np.ndarray, most: int, budget: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Forward steps alone for each row of ``Y``: coefficients, supports, and the last row of each walk."""
    shape, fit = (len(Y), len(s.costs)), basis.make_basis(Y.shape[1], most)
    coef, support, stats = np.zeros(shape), np.zeros(shape, np.bool_), np.empty((len(Y), 3))
    for k in range(len(Y)):
        start(fit, Y[k])
        walk = grow(atoms, tables, s, fit, most, budget)
        for i, member in enumerate(walk.changed):
            coef[k, member], support[k, member] = -fit.vectors[RESIDUAL, fit.split + i], True
        for i in range(3):
            stats[k, i] = walk.stats[-1, i]
    return coef, support, stats


@kernel
def prune(s: Structure, fit: Basis, least: int, m: int) -> Walk:
    """Drop what pays least for itself, down to ``least`` features. Row 0 is the start."""
    p, size = len(s.costs), fit.counts[0]
    complexity, before = rebuild(s, empty_support(s), fit.members[:size]), size
    loss, stats, changed, steps = np.zeros(p), np.empty((size + 1, 3)), np.empty(size, np.int64), 0
    floor = 1e-24 * squared(fit, SIGNAL) + 1e-300
    while True:
        left = squared(fit, RESIDUAL)
        stats[steps, 0], stats[steps, 1], stats[steps, 2] = size, complexity, left
        steps += 1
        if size <= least:
            break
        # Greedy fits leave a residual that understates the noise, so its variance is doubled.
        per_bit = 2 * np.log(2) * 2 * max(left, floor) / max(m - size, 1)
        for t in range(fit.split, fit.split + size, WIDTH):  # the diagonal of the inverse Gram matrix
            diagonal = splat(1e-300)
            for i in range(fit.counts[1]):
                diagonal = diagonal + load(fit.rows, i, t) * load(fit.rows, i, t)
            store(fit.vectors, SPARE, t, load(fit.vectors, RESIDUAL, t) * load(fit.vectors, RESIDUAL, t) / diagonal)
        for i in range(size):
            loss[fit.members[i]] = fit.vectors[SPARE, fit.split + i] / per_bit
        count, saved, _ = worst_block(s, fit.members[:size], loss, changed[before - size :])
        if count == 0:
            break
        for _ in range(count):
            slot = 0
            while fit.members[slot] != changed[before - size]:
                slot += 1
            basis.remove(fit, slot)
            size -= 1
        complexity -= saved
    basis.refit(fit, 0.0)
    return Walk(stats[:steps], changed[: before - size])
