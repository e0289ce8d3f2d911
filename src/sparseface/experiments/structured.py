"""The experiments of "Learning with structured sparsity" (Huang, Zhang and Metaxas)."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from sparseface.experiments.signals import SIGNALS
from sparseface.experiments.statistics import claim, mean
from sparseface.parallel import Workers
from sparseface.solvers import group_lasso, lambda_max, lasso, omp, struct_omp

OURS, FORWARD, ORACLE = "StructOMP", "StructOMP, paper's rule", "Oracle"
SLACK = 1.25  # the forward rule cannot take back a wasted feature, so the exact budget would starve it


class Plan(NamedTuple):
    sizes: tuple[int, ...]
    """Numbers of measurements."""
    pictured: int
    trials: int
    paper: dict[int, tuple[float, float, float]]
    """Errors of OMP, Lasso and StructOMP: the authors' saved means, or single runs from the slides."""
    single_runs: tuple[int, ...] = ()


class _Trial(NamedTuple):
    errors: dict[str, float]
    pictures: dict[str, np.ndarray]
    """Of the first trial alone."""


PLANS = {
    "strong": Plan((96, 128, 160, 224), 160, 100, {128: (1.349, 0.897, 0.116), 160: (1.220, 0.797, 0.060)}),
    "weak": Plan((48, 64, 80, 96, 128), 64, 50, {64: (0.278, 0.276, 0.023)}),
    "image": Plan((320, 480, 640), 640, 10, {640: (0.9012, 0.4556, 0.1528)}, (640,)),
    "tree": Plan((1133, 1700, 2048), 2048, 10, {1700: (0.196, 0.142, 0.105), 2048: (0.21986, 0.167, 0.0375)}, (2048,)),
    "foreground": Plan((600, 750, 900, 1200), 900, 10, {900: (1.252, 0.830, 0.091)}),
}


def _best_on_path(solve: Callable, peak: float, x: np.ndarray) -> np.ndarray:
    """The convex rivals get the lambda that is best for the very signal."""
    solution, path = None, []
    for fraction in (0.3, 0.1, 0.03, 0.01, 0.001, 0.0001):
        solution = solve(fraction * peak, tol=1e-4, start=solution)
        path.append(solution.coef)
    return min(path, key=lambda coef: float(np.linalg.norm(coef - x)))


def _trial(name: str, task: tuple[int, int]) -> _Trial:
    n, seed = task
    rng = np.random.default_rng([n, seed])
    signal = SIGNALS[name](rng)
    x, A = signal.x, rng.normal(size=(n, len(signal.x)))
    A /= np.linalg.norm(A, axis=1, keepdims=True)
    y, k = A @ x + signal.noise * rng.normal(size=n), min(signal.k, 3 * n // 4)
    found = {"OMP": omp(A, y, k).coef, "Lasso": _best_on_path(partial(lasso, A, y), float(lambda_max(A, y)), x)}
    for size in (2, 4, 8, 16) if signal.show(x).ndim == 1 else ():
        peak = float(lambda_max(A, y, groups=size))
        found[f"Group Lasso {size}"] = _best_on_path(partial(group_lasso, A, y, groups=size), peak, x)
    found[FORWARD] = struct_omp(
        A, y, signal.structure, SLACK * signal.budget, backward=False, max_features=3 * n // 4
    ).coef
    found[OURS] = struct_omp(A, y, signal.structure).coef
    largest, found[ORACLE] = np.argsort(-abs(x))[:k], np.zeros_like(x)
    found[ORACLE][largest] = np.linalg.lstsq(A[:, largest], y)[0]
    errors = {method: float(np.linalg.norm(coef - x) / np.linalg.norm(x)) for method, coef in found.items()}
    pictured = {"Truth": x} | found if seed == 0 else {}
    return _Trial(errors, {method: signal.show(coef) for method, coef in pictured.items()})


def run(name: str, quick: bool, workers: Workers) -> dict:
    plan = PLANS[name]
    if quick and name == "tree":
        name, plan = "small tree", Plan((425, 512), 512, 2, {})
    elif quick:
        plan = plan._replace(sizes=tuple(sorted({plan.sizes[0], plan.pictured})), trials=2)
    results = list(workers.map(_trial, list(product(plan.sizes, range(plan.trials))), name, name))
    rows, claims = [], []
    for at, n in enumerate(plan.sizes):
        runs = results[at * plan.trials : (at + 1) * plan.trials]
        errors = {method: np.array([run.errors[method] for run in runs]) for method in runs[0].errors}
        paper = dict(zip(("OMP", "Lasso", FORWARD), plan.paper.get(n, ()), strict=False))
        rows.append(
            {"n": n, "errors": {k: mean(v) for k, v in errors.items()}, "paper": paper, "single": n in plan.single_runs}
        )
        if n == plan.pictured:
            example = {"n": n, "errors": runs[0].errors, "pictures": runs[0].pictures}
        if paper or n == plan.pictured:
            rivals = [method for method in errors if method not in (OURS, FORWARD, ORACLE)]
            best = min(rivals, key=lambda method: errors[method].mean())
            claims += [
                claim(f"n={n}: the paper's rule beats the best rival, {best}", errors[best] - errors[FORWARD]),
                claim(f"n={n}: ours, not told the truth, beats {best}", errors[best] - errors[OURS]),
                claim(f"n={n}: ours beats the paper's rule", errors[FORWARD] - errors[OURS]),
            ]
    k = SIGNALS[name](np.random.default_rng(0)).k
    return {"signal": name, "k": k, "trials": plan.trials, "rows": rows, "example": example, "claims": claims}
