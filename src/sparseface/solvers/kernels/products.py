"""Matrix products for small operands. Rows go four at a time, so that a load serves several multiplications."""

from typing import Any

import numpy as np

from sparseface.lanes import WIDTH, add4, inlined, inner, load, load4, splat, store, store4, total, width


@inlined
def _four(first: int, count: int) -> Any:
    """Four indices from ``first``. Past the end they repeat the last one."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@inlined
def _dot4(M: np.ndarray, rows: Any, X: np.ndarray, source: int, start: int, stop: int) -> Any:
    zero = splat(X.dtype.type(0))
    sums, (a, b, c, d) = (zero, zero, zero, zero), rows
    for t in range(start, stop, width(X)):
        sums = add4(sums, load(X, source, t), (load(M, a, t), load(M, b, t), load(M, c, t), load(M, d, t)))
    return total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])


@inlined
def _subtract4(X: np.ndarray, target: int, factors: Any, M: np.ndarray, rows: Any, count: int, length: int) -> None:
    """Only the first ``count`` of the four rows are taken."""
    zero, (a, b, c, d) = X.dtype.type(0), rows
    fa, fb = splat(factors[0]), splat(factors[1] if count > 1 else zero)
    fc, fd = splat(factors[2] if count > 2 else zero), splat(factors[3] if count > 3 else zero)
    for t in range(0, length, width(X)):
        mixed = fa * load(M, a, t) + fb * load(M, b, t) + fc * load(M, c, t) + fd * load(M, d, t)
        store(X, target, t, load(X, target, t) - mixed)


@inner
def multiply(M: np.ndarray, count: int, X: np.ndarray, source: int, length: int, out: np.ndarray) -> None:
    """``out[:count] = M[:count] @ X[source]``."""
    for i in range(0, count, 4):
        a, b, c, d = rows = _four(i, count)
        out[a], out[b], out[c], out[d] = _dot4(M, rows, X, source, 0, length)


@inner
def subtract(
    X: np.ndarray, target: int, weights: np.ndarray, M: np.ndarray, rows: np.ndarray, count: int, length: int
) -> None:
    """``X[target] -= weights[:count] @ M[rows[:count]]``. ``M`` need not be padded."""
    whole = M.shape[1] // width(M) * width(M)
    for t in range(whole, length):
        for i in range(count):
            X[target, t] -= weights[i] * M[rows[i], t]
    for i in range(0, count, 4):
        a, b, c, d = _four(i, count)
        factors = weights[a], weights[b], weights[c], weights[d]
        _subtract4(X, target, factors, M, (rows[a], rows[b], rows[c], rows[d]), count - i, min(length, whole))


@inner
def project(
    X: np.ndarray, target: int, source: int, Q: np.ndarray, count: int, start: int, stop: int, length: int
) -> None:
    """``X[target] -= (Q[:count, start:stop] @ X[source, start:stop]) @ Q[:count]``, in one pass over ``Q``."""
    for i in range(0, count, 4):
        rows = _four(i, count)
        _subtract4(X, target, _dot4(Q, rows, X, source, start, stop), Q, rows, count - i, length)


@inner
def add_gram(out: np.ndarray, X: np.ndarray, rows: int, length: int) -> None:
    """Add ``dot(X, i, X, j)`` to entry (i, j) of ``out`` for j <= i, in 4x4 blocks held in registers."""
    for i in range(0, rows, 4):
        for j in range(0, i + 1, 4):
            at = WIDTH * j
            a, b = load4(out, i, at), load4(out, i, at + WIDTH)
            c, d = load4(out, i, at + 2 * WIDTH), load4(out, i, at + 3 * WIDTH)
            for t in range(0, length, WIDTH):
                left, right = load4(X, i, t), load4(X, j, t)
                a, b = add4(a, right[0], left), add4(b, right[1], left)
                c, d = add4(c, right[2], left), add4(d, right[3], left)
            store4(out, i, at, a)
            store4(out, i, at + WIDTH, b)
            store4(out, i, at + 2 * WIDTH, c)
            store4(out, i, at + 3 * WIDTH, d)


@inlined
def _splat4(M: np.ndarray, row: int, column: int) -> Any:
    i, j = np.uint64(row), np.uint64(column)
    return splat(M[i, j]), splat(M[i + np.uint8(1), j]), splat(M[i + np.uint8(2), j]), splat(M[i + np.uint8(3), j])


@inlined
def product_block(X: np.ndarray, Y: np.ndarray, i: int, j: int, start: int, stop: int, out: np.ndarray) -> None:
    """Of ``out = X[:, start:stop] @ Y[start:stop]``, eight rows from ``i`` and a line of columns from ``j``."""
    zero = splat(Y.dtype.type(0))
    upper = lower = (zero, zero, zero, zero)
    for t in range(max(start, 0), min(stop, len(Y))):
        right = load(Y, t, j)
        upper, lower = add4(upper, right, _splat4(X, i, t)), add4(lower, right, _splat4(X, i + 4, t))
    store4(out, i, j, upper)
    store4(out, i + 4, j, lower)


@inner
def column_gram(M: np.ndarray, count: int, out: np.ndarray) -> None:
    """The lower triangle of ``M[:count].T @ M[:count]``."""
    flipped = M.T
    for i in range(0, M.shape[1], WIDTH):
        for j in range(0, i + 1, WIDTH):
            product_block(flipped, M, i, j, 0, count, out)
