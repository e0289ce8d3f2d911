"""Measure recognition from image to answer: known people, strangers, and growing damage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import selection
from sparseface.experiments.bench import Answers, Bench, thin
from sparseface.experiments.contenders import Cell, Contender, Methods, contender, described, grids
from sparseface.experiments.protocols import SPLITS, Trial, build, usual_protocols
from sparseface.experiments.provenance import record
from sparseface.experiments.statistics import share_of_people
from sparseface.parallel import Workers
from sparseface.vision.faces import FRAME, Framer

__all__ = ["Run", "contender", "evaluate", "run", "summary"]

SWEEPS = {"block": (0, 20, 40, 60, 70, 80, 90), "turned": (0, 5, 10, 15, 20, 30, 40)}
SWEEP_PROBES, RANKS, MISTAKES = 120, 10, 8
STRANGER_FOLDS = 5
FALSE_ACCEPT_RATES = np.geomspace(0.001, 1, 31)
Values = float | Sequence[float] | None


class Run(NamedTuple):
    """One protocol with one method."""

    probes: Faces
    known: Answers
    strangers: list[tuple[Faces, Answers]]


def stranger_galleries(trial: Trial, folds: int = STRANGER_FOLDS) -> Iterator[tuple[Faces, Faces]]:
    """Galleries, each with people who are not in it: the data set's own strangers if it has any.

    Otherwise the people are left out in turn, so that each probe is a stranger exactly once.
    """
    if len(trial.outsiders):
        yield trial.gallery, trial.outsiders
        return
    people = trial.probes.people
    for left_out in (people[k::folds] for k in range(min(folds, len(people)))):
        yield trial.gallery[~np.isin(trial.gallery.names, left_out)], trial.probes.select(name=left_out)


def run(bench: Bench, trial: Trial, who: Contender, label: str = "", folds: int = STRANGER_FOLDS) -> Run:
    known = bench.answer(bench.enrol(trial.gallery), trial.probes, *who, label)
    strangers = [
        (others, bench.answer(bench.enrol(gallery), others, *who, label and f"{label}, strangers"))
        for gallery, others in stranger_galleries(trial, folds)
    ]
    return Run(trial.probes, known, strangers)


def summary(known: Sequence[Answers], strangers: Sequence[Answers]) -> dict:
    """Shares with their intervals, and right names against false accepts."""

    def joined(parts: Sequence[Answers], field: str) -> np.ndarray:
        return np.concatenate([getattr(answers, field) for answers in parts])

    right, people, others = joined(known, "right"), joined(known, "people"), joined(strangers, "people")
    genuine, impostor = np.where(right, joined(known, "naming_score"), -np.inf), joined(strangers, "naming_score")
    thresholds = np.r_[np.sort(impostor)[::-1], -np.inf]

    def named_at(rate: float) -> float:
        return float(np.mean(genuine > thresholds[int(rate * len(impostor) + 1e-9)]))

    return {
        "probes": len(right), "people": len(set(people)), "strangers": len(others), "stranger_people": len(set(others)),
        "found": share_of_people(joined(known, "found"), people), "rank1": share_of_people(right, people),
        "named": share_of_people(right & joined(known, "named"), people),
        "misnamed": share_of_people(~right & joined(known, "named"), people),
        "false_accepts": share_of_people(joined(strangers, "named"), others),
        "named_at_1_percent": named_at(0.01),
        "curve": [FALSE_ACCEPT_RATES.tolist(), list(map(named_at, FALSE_ACCEPT_RATES))],
    }  # fmt: skip


def evaluate(
    faces: Faces,
    methods: Methods = ("robust",),
    protocols: Sequence[str] | None = None,
    *,
    lam: Values = None,
    patch: Values = None,
    project: Values = None,
    views: Values = None,
    ratio: Values = None,
    occluder: np.ndarray | None = None,
    cropped: bool | None = None,
    probes: int | None = None,
    seed: int = 0,
    workers: Workers | None = None,
) -> dict:
    """Each protocol with each method, then growing damage on the standard split.

    Parameters
    ----------
    methods : names, or a dictionary from labels to names, scikit-learn classifiers or results of :func:`contender`
    protocols : by default, the data set's usual ones
    lam, patch, project, views, ratio : settings of the papers' methods. Several values make a grid, from which each
        protocol's setting is chosen on its training faces.
    probes : the most to try in a protocol
    """
    if len(faces.people) < 2:
        raise SparsefaceError(f"accuracy needs two people or more, and there is only {faces.people[0]}")
    settings = {"lam": lam, "patch": patch, "project": project, "views": views, "ratio": ratio}
    cells, names = grids(methods, seed, **settings), list(dict.fromkeys(protocols or usual_protocols(faces)))
    bench = Bench.of(faces, workers or Workers(), cropped)
    faces, rows, outcomes, mistakes, maps = bench.placed(faces), [], [], [], []

    def trial_of(protocol: str, most: int | None) -> Trial:
        trial = build(faces, protocol, occluder, seed)
        asked = thin(trial.probes.select(name=trial.gallery.people), most)
        return trial._replace(probes=asked, outsiders=thin(trial.outsiders, most))

    @cache
    def choices(protocol: str) -> dict[str, selection.Choice]:
        steps, folds = protocol.split("+"), []
        if any(len(grid) > 1 for grid in cells.values()):
            gallery = build(faces, steps.pop(0) if steps[0] in SPLITS else "standard", occluder, seed).gallery
            folds = list(selection.held_out_trials(gallery, steps, occluder, seed))
        return {m: selection.choose(bench, folds, grid, f"{protocol}, choosing for {m}") for m, grid in cells.items()}

    for name in names:
        trial = trial_of(name, probes)
        enrolled = sum(probe is not None for probe in bench.subjects(trial.gallery))
        for method, choice in choices(name).items():
            chosen, about = cells[method][choice.cell], {"protocol": name, "method": method}
            found = run(bench, trial, chosen.who, f"{name}, {method}")
            rows.append(
                about
                | {"settings": chosen.settings, "enrolled": enrolled, "offered": len(trial.gallery)}
                | {"cmc": _cmc(found.known)}
                | summary([found.known], [answers for _, answers in found.strangers])
            )
            outcomes += [about | outcome for outcome in _outcomes(found)]
            if method == next(iter(cells)):
                mistakes += [about | mistake for mistake in _mistakes(bench, trial.gallery, found)]
            if len(cells[method]) > 1:
                maps.append(about | _grid(bench, trial, cells[method], choice, f"{name}, grid of {method}"))

    usual = {method: cells[method][choice.cell].who for method, choice in choices("standard").items()}
    most, deep = min(probes or SWEEP_PROBES, SWEEP_PROBES), bench.locator.pipeline.deep
    return {
        "data": faces.kind, "seed": seed, "networks": deep, "rows": rows, "grids": maps, "outcomes": outcomes,
        "sweeps": _sweeps(bench, lambda protocol: trial_of(protocol, most), usual),
        "mistakes": sorted(mistakes, key=itemgetter("score"), reverse=True)[:MISTAKES],
        "run": record(
            seed, data=faces.kind, methods=described(methods), protocols=names, **settings, cropped=cropped,
            probes=probes, networks=deep,
        ),
    }  # fmt: skip


def _grid(bench: Bench, trial: Trial, cells: Sequence[Cell], choice: selection.Choice, label: str) -> dict:
    """Rank 1 in every cell, on the probes too. Those figures come after the choice, and play no part in it."""
    answers = (bench.answer(bench.enrol(trial.gallery), trial.probes, *cell.who, label) for cell in cells)
    return {
        "settings": [cell.settings for cell in cells], "chosen": choice.cell, "held_out": choice.held_out,
        "probes": [share_of_people(each.right, each.people) for each in answers],
    }  # fmt: skip


def _sweeps(bench: Bench, trial_of: Callable[[str], Trial], contenders: Mapping[str, Contender]) -> dict:
    sweeps: dict[str, dict] = {
        kind: {"levels": levels, "rank1": {m: [] for m in contenders}} for kind, levels in SWEEPS.items()
    }
    enrolled = bench.enrol(trial_of("standard").gallery)
    for kind, level in ((kind, level) for kind, levels in SWEEPS.items() for level in levels):
        probes = trial_of(f"{kind}{level}").probes
        for method, who in contenders.items():
            answers = bench.answer(enrolled, probes, *who, f"{kind}{level}, {method}")
            sweeps[kind]["rank1"][method].append(share_of_people(answers.right, answers.people))
    return sweeps


def _cmc(answers: Answers) -> list[float]:
    """The share of probes whose person is within each rank."""
    order = np.argsort(-answers.scores, axis=1, kind="stable")[:, :RANKS]
    hits = (order == answers.truth[:, None]) & answers.found[:, None]
    return hits.mean(axis=0).cumsum().tolist()


def _outcomes(found: Run) -> Iterator[dict]:
    for role, (faces, answers) in [("known", (found.probes, found.known)), *(("stranger", s) for s in found.strangers)]:
        for file, person, first, best, named in zip(
            faces.files.tolist(), faces.names.tolist(), answers.first, answers.best.tolist(), answers.named, strict=True
        ):
            status = "match" if named else "unknown" if first else "no_face"
            yield {
                "role": role,
                "file": file,
                "person": person,
                "status": status,
                "first": first,
                "score": round(best, 4) if first else None,
            }


def _mistakes(bench: Bench, gallery: Faces, found: Run) -> Iterator[dict]:
    """The wrong answers that were given with most confidence."""
    probes, answers, _ = found
    wrong = np.flatnonzero(answers.found & ~answers.right)
    for k in wrong[np.argsort(-answers.best[wrong])[:MISTAKES]]:
        chosen, true = answers.first[k], str(probes.names[k])
        shown = probes[[k]], gallery.select(name=true), gallery.select(name=chosen)
        faces = (next((probe.face for probe in bench.subjects(part) if probe), None) for part in shown)
        pictures = [Framer(face)() if face else np.zeros(FRAME) for face in faces]
        yield {"true": true, "chosen": chosen, "score": float(answers.best[k]), "pictures": pictures}
