"""The solvers by name, with lambda as a fraction of its maximum, for code that lets its user choose."""

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.solvers.convex import bagging, bolasso, jobs, lambda_max, lasso
from sparseface.solvers.greedy import omp, struct_omp
from sparseface.solvers.structures import Structure

CONVEX = ("l1", "bagging", "bolasso", "jobs")
GREEDY = ("omp", "structomp")
# Fractions of the maximum, which the brightest patch sets: at a larger one, the others choose atoms by brightness.
PATCH_LAMBDAS = {"bagging": 1e-3, "bolasso": 1e-4}
_CODE_ENTRIES = 2**22  # a batch is cut so that its (n, K, q) codes stay this small


def sparse_code(
    method: str,
    A: np.ndarray,
    Y: np.ndarray,
    lam: float | np.ndarray,
    samples: np.ndarray,
    *,
    relative: bool = True,
    S: float = 0.7,
    relative_S: bool = False,
    structure: Structure | None = None,
    budget: float | None = None,
    tol: float = 1e-6,
) -> np.ndarray:
    """Coefficients (n, q) of the signals ``Y`` (m, q). For ``omp``, the budget counts features.

    ``relative`` makes ``lam`` a fraction of its maximum. ``S`` and ``relative_S`` are those of :func:`bolasso`.
    """
    if method == "omp":
        return omp(A, Y, None if budget is None else int(budget)).coef
    if method == "structomp":
        return struct_omp(A, Y, structure, budget).coef
    if method not in CONVEX:
        raise SparsefaceError(f"method must be one of {', '.join(CONVEX + GREEDY)}, not {method!r}")
    views = None if method == "l1" else samples
    if relative:
        peak = lambda_max(A, Y, views, joint=method == "jobs")
        lam = lam * np.where(peak > 0, peak, 1)
    lams = np.broadcast_to(lam, Y.shape[1])
    step = max(1, _CODE_ENTRIES // (A.shape[1] * (1 if views is None else len(views))))
    solve = {
        "l1": lambda y, lam: lasso(A, y, lam, tol=tol),
        "bagging": lambda y, lam: bagging(A, y, lam, samples, tol=tol),
        "bolasso": lambda y, lam: bolasso(A, y, lam, samples, S, relative_S=relative_S, tol=tol),
        "jobs": lambda y, lam: jobs(A, y, lam, samples, tol=tol),
    }[method]
    return np.hstack([solve(Y[:, k : k + step], lams[k : k + step]).coef for k in range(0, len(lams), step)])
