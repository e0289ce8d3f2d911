"""Table 4 of the JOBS paper: SRC on 50 random features, with parameters chosen on the training faces."""

import warnings
from collections import Counter
from itertools import product
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.estimators import EmptyCodeWarning, SparseRepresentationClassifier
from sparseface.experiments.statistics import claim, mean_share
from sparseface.parallel import Workers

FEATURES, TRAINING_RATIO = 50, 0.92
# Accuracy, L/m, K and percent of non-zero coefficients, on AR.
PAPER = {
    "l1": (0.855, 1, 1, 3.6),
    "jobs": (0.880, 0.5, 30, 2.7),
    "bagging": (0.855, 1, 50, 27),
    "bolasso": (0.790, 0.9, 30, 0.56),
}


class _Grid(NamedTuple):
    ratios: tuple[float, ...]
    views: tuple[int, ...]
    lambdas: tuple[float, ...]


_FULL, _QUICK = _Grid((0.3, 0.5, 0.7, 0.9, 1), (30, 50), (0.05, 0.01, 0.002)), _Grid((0.5, 1), (30,), (0.01,))


class _Trial(NamedTuple):
    accuracy: float
    sparsity: float
    """The percentage of non-zero coefficients."""
    choice: tuple[float, int]
    """L/m and K."""
    overlap: float
    """Test faces over training faces."""


def _split(names: np.ndarray, pool: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    held = []
    for person in np.unique(names[pool]):
        own = rng.permutation(pool[names[pool] == person])
        held += list(own[: min(len(own) - 1, max(1, round((1 - TRAINING_RATIO) * len(own))))])
    if not held:
        raise SparsefaceError("Table 4 needs people with at least three photos")
    return np.setdiff1d(pool, held), np.array(held)


def _trial(shared: tuple[np.ndarray, np.ndarray, _Grid], task: tuple[str, int]) -> _Trial:
    (pixels, names, grid), (method, seed) = shared, task
    rng = np.random.default_rng(seed)
    X = pixels @ rng.standard_normal((pixels.shape[1], FEATURES), np.float32)
    train, test = _split(names, np.arange(len(names)), rng)
    inner, validation = _split(names, train, rng)
    views = [(1, 1)] if method == "l1" else product(grid.ratios, grid.views)
    models = [
        SparseRepresentationClassifier(
            method, lam, ratio=ratio, n_views=K, relative_S=False, tol=1e-4, random_state=seed
        )
        for (ratio, K), lam in product(views, grid.lambdas)
    ]
    best = max(models, key=lambda m: m.fit(X[inner], names[inner]).score(X[validation], names[validation]))
    codes = best.fit(X[train], names[train]).codes(X[test])
    accuracy = best.score(X[test], names[test])
    return _Trial(accuracy, 100 * np.mean(abs(codes) > 1e-6), (best.ratio, best.n_views), len(test) / len(train))


def table4(data: list[Faces], quick: bool, workers: Workers) -> dict:
    splits, rows, claims = 2 if quick else 8, [], []
    for faces in data:
        shared = faces.pixels().astype(np.float32), faces.names, _QUICK if quick else _FULL
        with warnings.catch_warnings(action="ignore", category=EmptyCodeWarning):  # the paper's Bolasso has them
            runs = list(workers.map(_trial, list(product(PAPER, range(splits))), shared, f"Table 4, {faces.kind}"))
        accuracy, sparsity, overlap = {}, {}, runs[0].overlap
        for k, method in enumerate(PAPER):
            own = runs[k * splits : (k + 1) * splits]
            accuracy[method], sparsity[method] = np.array([(run.accuracy, run.sparsity) for run in own]).T
            rows.append({
                "data": faces.kind, "method": method, "accuracy": mean_share(accuracy[method], overlap),
                "sparsity": mean_share(sparsity[method], whole=100),
                "choice": Counter(run.choice for run in own).most_common(1)[0],
                "paper": PAPER[method],
            })  # fmt: skip
        claims += [
            claim(f"{faces.kind}: JOBS is more accurate than {other}", accuracy["jobs"] - accuracy[other], overlap)
            for other in ("l1", "bagging", "bolasso")
        ]
        claims.append(
            claim(f"{faces.kind}: JOBS is sparser than bagging (points)", sparsity["bagging"] - sparsity["jobs"])
        )
    return {"splits": splits, "rows": rows, "claims": claims}
