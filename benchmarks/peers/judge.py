"""One clock and one measure of accuracy for every solver, and the exchange with the benchmark."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np

TOLERANCE = 1e-4


def timed(work, patience=1.0):
    """The best of the runs in ``patience`` seconds, at least two, and the result. Shared machines have slow spells."""
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < patience:
        begin = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - begin)
    return min(times), result


def objectives(problem, codes):
    """For codes (n, K, q), each signal's objective."""
    A, Y = problem["A"], problem["Y"]
    fit = sum(np.square(Y[rows] - A[rows] @ codes[:, j]).sum(axis=0) for j, rows in enumerate(problem["samples"]))
    groups = {"jobs": codes, "group": codes.reshape(-1, problem.get("size", 1), codes.shape[2])}.get(problem["kind"])
    penalty = abs(codes).sum(axis=(0, 1)) if groups is None else np.linalg.norm(groups, axis=1).sum(axis=0)
    return fit / 2 + problem["lam"] * penalty


def accurate(problem, codes):
    return bool((objectives(problem, codes) <= problem["best"] * (1 + TOLERANCE)).all())


class _Portable(pickle.Unpickler):
    def persistent_load(self, array):
        return np.frombuffer(array[2], array[0]).reshape(array[1]).copy()


def serve(answer):
    """Replace the request in the file named on the command line by its answer, which holds no arrays."""
    file = Path(sys.argv[1])
    with file.open("rb") as stream:
        request = _Portable(stream).load()
    file.write_bytes(pickle.dumps(answer(request)))
