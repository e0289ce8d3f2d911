"""Measure verification: whether two photos show one person."""

from typing import Any

import numpy as np

from sparseface.datasets import Faces
from sparseface.datasets.lists import Pairs
from sparseface.errors import SparsefaceError
from sparseface.experiments.bench import Bench
from sparseface.experiments.contenders import Contender, Methods, OwnMethod, described, grids
from sparseface.experiments.provenance import record
from sparseface.experiments.statistics import share_of_people
from sparseface.matching.comparison import Enrolled, InMemory, Probe
from sparseface.parallel import Workers
from sparseface.recognition.verification import pair_score

COHORT = 20  # other people, among whom a classifier must find the first photo
FALSE_ACCEPTS = 0.01


def evaluate_pairs(
    pairs: Pairs,
    methods: Methods = ("robust",),
    *,
    seed: int = 0,
    cropped: bool | None = None,
    workers: Workers | None = None,
    **settings: Any,
) -> dict:
    """Enrol each pair's first photo, and score its second. The arguments are those of ``evaluate``."""
    cells = grids(methods, seed, **settings)
    if any(len(grid) > 1 for grid in cells.values()):
        raise SparsefaceError("pairs have no training faces to choose a setting on, so give each setting once")
    bench, same, people = Bench.of(pairs.first, workers or Workers(), cropped), pairs.same, pairs.first.names
    everyone = _photo_each(bench, pairs, seed)
    rows, outcomes = [], []
    for label, (cell,) in cells.items():
        scores = _scores(bench, pairs, cell.who, everyone, label)
        accepted, impostors = scores >= cell.who.threshold, np.sort(scores[~same])[::-1]
        strict, curve = impostors[int(FALSE_ACCEPTS * len(impostors))], roc(scores, same)
        rows.append({
            "method": label, "settings": cell.settings, "threshold": cell.who.threshold, "roc": curve,
            "found": share_of_people(np.isfinite(scores), people), "area": float(np.trapezoid(curve[1], curve[0])),
            "accepted": share_of_people(accepted[same], people[same]),
            "false_accepts": share_of_people(accepted[~same], people[~same]),
            "accepted_at_1_percent": share_of_people(scores[same] > strict, people[same]),
        })  # fmt: skip
        outcomes += [
            {"method": label, "first": a, "second": b, "same": is_same, "score": s if np.isfinite(s) else None}
            for a, b, is_same, s in zip(
                *(each.tolist() for each in (pairs.first.files, pairs.second.files, same, scores.round(4))), strict=True
            )
        ]
    return {
        "data": pairs.first.kind, "same": int(same.sum()), "different": int((~same).sum()), "rows": rows,
        "outcomes": outcomes,
        "run": record(
            seed, data=pairs.first.kind, methods=described(methods), **settings, cropped=cropped,
            networks=bench.locator.pipeline.deep,
        ),
    }  # fmt: skip


def roc(scores: np.ndarray, same: np.ndarray) -> list[list[float]]:
    """False and true accept rates. A pair without a face is rejected at every threshold."""
    thresholds = np.r_[np.inf, np.unique(scores[np.isfinite(scores)])[::-1]]
    false, true = (1 - np.searchsorted(np.sort(scores[kind]), thresholds) / kind.sum() for kind in (~same, same))
    return [[*false.tolist(), 1.0], [*true.tolist(), float(true[-1])]]


def _photo_each(bench: Bench, pairs: Pairs, seed: int) -> list[tuple[str, Probe]]:
    """One face of each person, in a random order."""
    found = {
        name: probe
        for side in pairs
        for name, probe in zip(side.names.tolist(), bench.subjects(side), strict=True)
        if probe
    }
    return [(name, found[name]) for name in np.random.default_rng(seed).permutation(sorted(found)).tolist()]


def _scores(bench: Bench, pairs: Pairs, who: Contender, everyone: list[tuple[str, Probe]], label: str) -> np.ndarray:
    """A sparse code or a classifier has nothing to say of one photo alone, so theirs is enrolled with a cohort."""
    alone = isinstance(who.method, OwnMethod) and who.method.estimator is None
    firsts = bench.subjects(pairs.first)

    def score(_: None, k: int) -> float:
        first, second = firsts[k], pairs.second[[k]]
        if first is None:
            return -np.inf
        if who.method is None:  # as ``verify`` scores them
            (other,) = bench.subjects(second)
            return pair_score(first, other, bench.locator.pipeline, who.threshold) if other else -np.inf
        cohort = [] if alone else _cohort(everyone, str(pairs.first.names[k]), second)
        names, probes = zip(("", first), *cohort, strict=True)
        return float(bench.answer(Enrolled(names, InMemory(probes)), second, *who).scores[0, 0])

    here = Workers(1 if bench.workers.scheduler else bench.workers.jobs, progress=bench.workers.progress)
    return np.array(list(here.map(score, range(len(firsts)), label=label)))


def _cohort(everyone: list[tuple[str, Probe]], first: str, second: Faces) -> list[tuple[str, Probe]]:
    """As many for every pair, so that the cohort's size does not tell whether the two are one person."""
    if len(everyone) < 3:
        raise SparsefaceError("on pairs, the papers' methods and classifiers need three people or more")
    others = [(name, probe) for name, probe in everyone if name not in (first, second.names[0])]
    return others[: min(COHORT, len(everyone) - 2)]
