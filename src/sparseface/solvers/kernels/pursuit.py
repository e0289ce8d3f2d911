"""Forward and backward steps of StructOMP on a least-squares fit that is updated, never redone."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import WIDTH, add_row, allocating, dot, empty, inner, kernel, load, set_row, splat, store, total
from sparseface.solvers.kernels import basis
from sparseface.solvers.kernels.basis import DIRECTION, ENTERING, RANK, RESIDUAL, SIGNAL, SIZE, SPARE, Basis, squared
from sparseface.solvers.kernels.products import project, subtract
from sparseface.solvers.kernels.screening import ROUNDING_32, Dictionary
from sparseface.solvers.kernels.supports import (
    Structure,
    Support,
    best_block,
    empty_support,
    join,
    rebuild,
    worst_block,
)

# Shares of a squared norm.
EXACT_FIT = 1e-24  # of the signal's, in the residual
STALE = 1e-3  # a residual that has shrunk to this has its correlations worked out anew, before rounding outgrows them
COHERENT = 0.1  # of an atom's, outside the span of the fit; below it, rounding is examined
OBLIQUE = 1e-8  # of the terms that cancelled in that part; below it, the part is projected again
DEPENDENT = 1e-26  # of the same; below it, the part is rounding alone

MARGIN = 100  # a float32 correlation decides a step only if it is this many times its rounding error
DRIFT = 1e-12  # the most that a walk may drift, for a unit signal and unit atoms
NOISE_FACTOR = 2  # greedy fits leave a residual that understates the noise's variance
BUDGET_SLACK = 1e-9  # bits, for rounding


class Tables(NamedTuple):
    """What a batch works out once. Both may be empty."""

    gram: np.ndarray  # of the rough atoms; it updates the correlations, in place of a pass over them
    by_atom: np.ndarray  # the exact atoms as padded rows


class Walk(NamedTuple):
    """The supports passed, one entry a step. The first is the start."""

    sizes: np.ndarray
    complexities: np.ndarray
    rss: np.ndarray  # the residual sum of squares
    changed: np.ndarray  # features in the order they entered or left
    drift: float  # a member's largest product with the last residual, which only rounding keeps from 0


class Fits(NamedTuple):
    """One row or entry a signal."""

    coef: np.ndarray
    support: np.ndarray
    complexity: np.ndarray
    rss: np.ndarray  # the residual sum of squares
    inexact: np.ndarray  # nearly dependent atoms have spoiled the coefficients, and they need fitting anew


@allocating
def _empty_walk(most: int) -> Walk:
    return Walk(np.empty(most + 1, np.int64), np.empty(most + 1), np.empty(most + 1), np.empty(most, np.int64), 0.0)


@allocating
def _end(walk: Walk, fit: Basis, steps: int, changed: int) -> Walk:
    """Mend the fit's rounding, and cut the walk to its length."""
    drift = basis.refit(fit, 0.0)
    return Walk(walk.sizes[:steps], walk.complexities[:steps], walk.rss[:steps], walk.changed[:changed], drift)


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
    sums: np.ndarray  # scratch in float64


@inner
def _pivot(atoms: Dictionary, fit: Basis) -> float:
    """The squared norm of DIRECTION, or 0 if the entering atom depends on the others."""
    pivot, size = squared(fit, DIRECTION), fit.counts[SIZE]
    if pivot > COHERENT * squared(fit, ENTERING):
        return pivot
    terms = 0.0
    for i in range(size):
        terms += (fit.vectors[DIRECTION, fit.split + i] * atoms.norms[fit.members[i]] * atoms.scale) ** 2
    if pivot < OBLIQUE * terms:
        project(fit.vectors, DIRECTION, DIRECTION, fit.rows, fit.counts[RANK], 0, fit.split, fit.split + size)
        pivot = squared(fit, DIRECTION)
    return pivot if pivot > DEPENDENT * terms else 0.0


@inner
def _add(atoms: Dictionary, tables: Tables, fit: Basis, node: int, scores: _Scores, unit: float) -> float:
    """Fit one more atom. Returns the rounding error that updating the correlations has added to them."""
    vectors, size, at = fit.vectors, fit.counts[SIZE] + 1, np.uint64(node)
    if len(tables.gram):
        set_row(vectors, ENTERING, splat(1.0), tables.by_atom, node, fit.split)
    else:
        for t in range(len(atoms.exact)):
            vectors[ENTERING, t] = atoms.exact[t, at]
    basis.admit(fit, node)
    pivot, scores.weights[node], terms = _pivot(atoms, fit), 0, np.float32(0)
    if pivot == 0:
        return 0.0
    step = total(dot(vectors, DIRECTION, vectors, RESIDUAL, fit.split)) / pivot
    add_row(vectors, RESIDUAL, splat(-step), vectors, DIRECTION, fit.split + size)
    basis.extend(fit, pivot)
    if len(tables.gram):
        for i in range(np.uint64(size)):
            scores.factors[i] = step * atoms.scale / unit * vectors[DIRECTION, np.uint64(fit.split) + i]
            terms += abs(scores.factors[i]) * atoms.norms[np.uint64(fit.members[i])]
        subtract(scores.correlations, 0, scores.factors, tables.gram, fit.members, size, len(scores.energy))
    return ROUNDING_32 * float(terms)


@inner
def _correlate_roughly(atoms: Dictionary, fit: Basis, scores: _Scores, unit: float) -> None:
    for t in range(len(scores.rows)):
        scores.factors[t] = fit.vectors[RESIDUAL, t] * (-1 / unit)
    for i in range(scores.correlations.shape[1]):
        scores.correlations[0, i] = 0
    subtract(scores.correlations, 0, scores.factors, atoms.rough, scores.rows, len(scores.rows), len(scores.energy))


@inner
def _correlate_exactly(atoms: Dictionary, fit: Basis, scores: _Scores, unit: float) -> None:
    for i in range(len(scores.sums)):
        scores.sums[i] = 0
    for t in range(len(scores.rows)):
        r = fit.vectors[RESIDUAL, t] / (unit * atoms.scale)
        for i in range(len(scores.sums)):
            scores.sums[i] += r * atoms.exact[t, i]
    for i in range(len(scores.sums)):
        scores.correlations[0, i] = scores.sums[i]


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
    walk: Walk,
) -> int:
    """Fills ``walk``, and returns its number of entries."""
    p, correlations, weights, energy = len(s.costs), scores.correlations, scores.weights, scores.energy
    singles = len(s.neighbours) == 0 and not s.whole_blocks  # there is no graph to consult
    for i in range(p):
        weights[i] = 1 / atoms.norms[i] ** 2 / (s.costs[i] + s.component_cost if singles else 1.0)
    for i in range(fit.counts[SIZE]):
        weights[fit.members[i]] = 0
    complexity, floor = rebuild(s, F, fit.members[: fit.counts[SIZE]]), EXACT_FIT * squared(fit, SIGNAL)
    unit, error, exact, steps, before = 1e150, 0.0, False, 0, fit.counts[SIZE]
    while True:
        rss, size = squared(fit, RESIDUAL), fit.counts[SIZE]
        walk.sizes[steps], walk.complexities[steps], walk.rss[steps] = size, complexity, rss
        if rss <= floor or size >= most:
            break
        if exact:
            unit, error = np.sqrt(rss), 0.0
            _correlate_exactly(atoms, fit, scores, unit)
        elif len(tables.gram) == 0 or rss < STALE * unit**2:
            unit, error = np.sqrt(rss), ROUNDING_32
            _correlate_roughly(atoms, fit, scores, unit)
        for i in range(p):
            energy[i] = correlations[0, i] * correlations[0, i] * weights[i]
        if singles:
            block = _largest(energy)
            first, last, change = block, block + 1, s.costs[block] + s.component_cost
        else:
            block, change = best_block(s, F, energy)
            first, last = s.block_starts[block], s.block_starts[block + 1]
        strongest = 0.0
        for k in range(first, last if block >= 0 else first):
            feature = k if singles else s.blocks[k]
            if F.parent[feature] < 0:
                size, strongest = size + 1, max(strongest, abs(correlations[0, feature]) / atoms.norms[feature])
        # Rounding may have made the choice, unless the block is free, which puts it first whatever its energy.
        exact = not exact and strongest <= MARGIN * error and (change > 0 or block < 0)
        if exact:
            continue
        if block < 0 or complexity + change > budget + BUDGET_SLACK or size > most:
            break
        rank = fit.counts[RANK]
        for k in range(first, last):
            feature = k if singles else s.blocks[k]
            if F.parent[feature] < 0:
                walk.changed[fit.counts[SIZE] - before] = feature
                join(s, F, feature)
                error += _add(atoms, tables, fit, feature, scores, unit)
        if singles and fit.counts[RANK] == rank:  # even the best atom adds nothing, so its slot is given back
            fit.counts[SIZE] -= 1
            break
        complexity, steps = complexity + change, steps + 1
    return steps + 1


@kernel
def grow(atoms: Dictionary, tables: Tables, s: Structure, fit: Basis, most: int, budget: float) -> Walk:
    """Add blocks until the next would pass ``most`` features or the ``budget``."""
    (m, p), before, walk = atoms.exact.shape, fit.counts[SIZE], _empty_walk(most)
    weights, energy, factors = np.empty(p, np.float32), np.empty(p, np.float32), np.empty(max(m, most), np.float32)
    scores = _Scores(empty(1, p, np.float32), weights, energy, np.arange(m), factors, np.empty(p))
    steps = _grow(atoms, tables, s, fit, most, budget, empty_support(s), scores, walk)
    return _end(walk, fit, steps, fit.counts[SIZE] - before)


@kernel
def forward(atoms: Dictionary, tables: Tables, s: Structure, Y: np.ndarray, most: int, budget: float) -> Fits:
    """Forward steps alone, for each row of ``Y``."""
    shape, fit = (len(Y), len(s.costs)), basis.make_basis(Y.shape[1], most)
    fits = Fits(
        np.zeros(shape), np.zeros(shape, np.bool_), np.empty(len(Y)), np.empty(len(Y)), np.zeros(len(Y), np.bool_)
    )
    for k in range(len(Y)):
        start(fit, Y[k])
        walk = grow(atoms, tables, s, fit, most, budget)
        for i, member in enumerate(walk.changed):
            fits.coef[k, member], fits.support[k, member] = -fit.vectors[RESIDUAL, fit.split + i], True
        fits.complexity[k], fits.rss[k] = walk.complexities[-1], squared(fit, RESIDUAL)
        fits.inexact[k] = walk.drift > DRIFT * atoms.scale * np.sqrt(squared(fit, SIGNAL))
    return fits


@kernel
def prune(s: Structure, fit: Basis, least: int, m: int) -> Walk:
    """Drop what pays least for itself, down to ``least`` features."""
    F, size, before = empty_support(s), fit.counts[SIZE], fit.counts[SIZE]
    complexity, walk, loss, steps = rebuild(s, F, fit.members[:size]), _empty_walk(size), np.zeros(len(s.costs)), 0
    floor = EXACT_FIT * squared(fit, SIGNAL) + 1e-300
    while True:
        rss = squared(fit, RESIDUAL)
        walk.sizes[steps], walk.complexities[steps], walk.rss[steps] = size, complexity, rss
        steps += 1
        if size <= least:
            break
        per_bit = 2 * np.log(2) * NOISE_FACTOR * max(rss, floor) / max(m - size, 1)
        for t in range(fit.split, fit.split + size, WIDTH):  # the diagonal of the inverse Gram matrix
            diagonal = splat(1e-300)
            for i in range(fit.counts[RANK]):
                diagonal = diagonal + load(fit.rows, i, t) * load(fit.rows, i, t)
            store(fit.vectors, SPARE, t, load(fit.vectors, RESIDUAL, t) * load(fit.vectors, RESIDUAL, t) / diagonal)
        for i in range(size):
            loss[fit.members[i]] = fit.vectors[SPARE, fit.split + i] / per_bit
        removal = worst_block(s, F, fit.members[:size], loss, walk.changed[before - size :])
        if removal.size == 0:
            break
        for _ in range(removal.size):
            slot, feature = 0, walk.changed[before - size]
            while fit.members[slot] != feature:
                slot += 1
            basis.remove(fit, slot)
            F.parent[feature], size = -1, size - 1  # worst_block asks only who is inside
        complexity -= removal.saved
    return _end(walk, fit, steps, before - size)
