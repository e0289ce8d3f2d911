"""A least-squares fit that gains and loses columns, for the Lasso and the greedy solvers.

Each row is a vector followed by its recipe: the multiples of the columns that went into it. One operation on a row
keeps both up to date, so no triangular system is ever solved.
"""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import add_row, dot, empty, inlined, inner, kernel, set_row, splat, total, zeros
from sparseface.solvers.kernels.products import multiply, project, subtract

SIGNAL, RESIDUAL, ENTERING, DIRECTION, SPARE = range(5)
SIZE, RANK = range(2)
CANCELLED = 1e-6  # a projection that leaves less than this share of a squared norm is repeated


class Basis(NamedTuple):
    members: np.ndarray  # the atom in each slot
    columns: np.ndarray  # one row a slot
    rows: np.ndarray  # orthonormal; fewer than the slots in use if some column depends on the others
    vectors: np.ndarray  # SIGNAL to SPARE. The residual's recipe is minus the coefficients.
    work: np.ndarray
    slots: np.ndarray  # 0, 1, 2, ...
    counts: np.ndarray  # SIZE and RANK: how many slots and rows are in use
    split: int  # where the recipes start


@kernel
def make_basis(m: int, capacity: int) -> Basis:
    columns = empty(capacity, m, np.float64)
    split = columns.shape[1]
    return Basis(
        np.empty(capacity, np.int64), columns, empty(capacity, split + capacity, np.float64),
        zeros(SPARE + 1, split + capacity), np.empty(capacity), np.arange(capacity), np.zeros(2, np.int64), split,
    )  # fmt: skip


@inlined
def squared(b: Basis, vector: int) -> float:
    return total(dot(b.vectors, vector, b.vectors, vector, b.split))


@inner
def restart(b: Basis) -> None:
    """Empty the fit, for the signal that the caller has written."""
    b.counts[SIZE] = b.counts[RANK] = 0
    set_row(b.vectors, RESIDUAL, splat(1.0), b.vectors, SIGNAL, b.vectors.shape[1])


@inner
def admit(b: Basis, atom: int) -> None:
    """Give ENTERING the next slot, and put in DIRECTION the part of it that the rows do not span."""
    vectors, split, size, rank = b.vectors, b.split, b.counts[SIZE], b.counts[RANK]
    b.members[size], b.counts[SIZE] = atom, size + 1
    set_row(b.columns, size, splat(1.0), vectors, ENTERING, split)
    set_row(vectors, DIRECTION, splat(1.0), vectors, ENTERING, vectors.shape[1])
    project(vectors, DIRECTION, ENTERING, b.rows, rank, 0, split, split + size)
    if squared(b, DIRECTION) < CANCELLED * squared(b, ENTERING):  # cancellation has left it oblique
        project(vectors, DIRECTION, DIRECTION, b.rows, rank, 0, split, split + size)
    vectors[DIRECTION, split + size] = 1.0


@inner
def extend(b: Basis, pivot: float) -> None:
    """Make DIRECTION, whose squared norm is ``pivot``, a row."""
    set_row(b.rows, b.counts[RANK], splat(1 / np.sqrt(pivot)), b.vectors, DIRECTION, b.vectors.shape[1])
    b.counts[RANK] += 1


@inner
def remove(b: Basis, slot: int) -> None:
    """Take a column out of the rows, RESIDUAL and DIRECTION. The last slot moves to its place."""
    rows, vectors, work, last, rank = b.rows, b.vectors, b.work, b.counts[SIZE] - 1, b.counts[RANK]
    at, length, norm = b.split + slot, b.split + last + 1, 0.0
    for i in range(rank):
        work[i] = rows[i, at]
        norm += work[i] ** 2
    if norm > 0:  # a Householder reflection leaves the column in the last row alone
        norm = np.copysign(np.sqrt(norm), work[rank - 1])
        work[rank - 1] += norm
        set_row(vectors, SPARE, splat(0.0), vectors, SIGNAL, length)
        subtract(vectors, SPARE, work, rows, b.slots, rank, length)
        scale = 1 / (norm * work[rank - 1])
        for i in range(rank):
            add_row(rows, i, splat(scale * work[i]), vectors, SPARE, length)
        b.counts[RANK] = rank = rank - 1
        for vector in RESIDUAL, DIRECTION:
            add_row(vectors, vector, splat(vectors[vector, at] / norm), rows, rank, length)
    for i in range(rank):
        rows[i, at] = rows[i, length - 1]
        rows[i, length - 1] = 0.0
    for vector in RESIDUAL, DIRECTION:
        vectors[vector, at] = vectors[vector, length - 1]
        vectors[vector, length - 1] = 0.0
    set_row(b.columns, slot, splat(1.0), b.columns, last, b.split)
    b.members[slot], b.counts[SIZE] = b.members[last], last


@inner
def correlate(b: Basis) -> None:
    """Work the residual out anew from the coefficients, and put the columns' products with it in ``work``."""
    size = b.counts[SIZE]
    for i in range(size):
        b.work[i] = -b.vectors[RESIDUAL, b.split + i]
    set_row(b.vectors, RESIDUAL, splat(1.0), b.vectors, SIGNAL, b.split)
    subtract(b.vectors, RESIDUAL, b.work, b.columns, b.slots, size, b.split)
    multiply(b.columns, size, b.vectors, RESIDUAL, b.split, b.work)


@inner
def refit(b: Basis, level: float) -> float:
    """Make each column's product with the residual equal ``level``. Returns by how much the worst one was off."""
    correlate(b)
    length, worst = b.split + b.counts[SIZE], 0.0
    for i in range(b.counts[SIZE]):
        b.vectors[SPARE, b.split + i], worst = b.work[i] - level, max(worst, abs(b.work[i] - level))
    project(b.vectors, RESIDUAL, SPARE, b.rows, b.counts[RANK], b.split, length, length)
    return worst
