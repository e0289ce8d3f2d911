"""Measure recognition from image to answer: known people, strangers, and growing damage."""

from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import protocols
from sparseface.experiments.bench import Answers, Bench, thin
from sparseface.experiments.statistics import share_of_people
from sparseface.matching import papers
from sparseface.matching.pipeline import FITS, Method
from sparseface.vision.faces import FRAME, Framer

SWEEPS = {"block": (0, 20, 40, 60, 70, 80, 90), "turned": (0, 5, 10, 15, 20, 30, 40)}
SWEEP_PROBES, RANKS, MISTAKES = 120, 10, 8
STRANGER_FOLDS = 5


class Contender(NamedTuple):
    method: Method | None
    """None for the bench's own pipeline."""
    threshold: float


class Run(NamedTuple):
    """One protocol with one method."""

    probes: Faces
    known: Answers
    strangers: list[tuple[Faces, Answers]]


def contender(name: str) -> Contender:
    return Contender(None, FITS) if name == "robust" else Contender(papers.PaperMethod(name), papers.THRESHOLD)


def stranger_galleries(trial: protocols.Trial, folds: int = STRANGER_FOLDS) -> Iterator[tuple[Faces, Faces]]:
    """Galleries, each with people who are not in it: the data set's own strangers if it has any.

    Otherwise the people are left out in turn, so that each probe is a stranger exactly once.
    """
    if len(trial.outsiders):
        yield trial.gallery, trial.outsiders
        return
    people = trial.probes.people
    for left_out in (people[k::folds] for k in range(min(folds, len(people)))):
        yield trial.gallery[~np.isin(trial.gallery.names, left_out)], trial.probes.select(name=left_out)


def run(bench: Bench, trial: protocols.Trial, who: Contender, label: str = "", folds: int = STRANGER_FOLDS) -> Run:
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
    genuine, impostor = np.where(right, joined(known, "claim"), -np.inf), joined(strangers, "claim")
    rates, bars = np.geomspace(0.001, 1, 31), np.r_[np.sort(impostor)[::-1], -np.inf]
    curve = [float(np.mean(genuine > bars[int(rate * len(impostor) + 1e-9)])) for rate in rates]
    return {
        "probes": len(right), "people": len(set(people)), "strangers": len(others), "stranger_people": len(set(others)),
        "found": share_of_people(joined(known, "found"), people), "rank1": share_of_people(right, people),
        "named": share_of_people(right & joined(known, "named"), people),
        "misnamed": share_of_people(~right & joined(known, "named"), people),
        "false_accepts": share_of_people(joined(strangers, "named"), others),
        "named_at_1_percent": curve[10], "curve": [rates.tolist(), curve],
    }  # fmt: skip


def evaluate(
    bench: Bench,
    faces: Faces,
    names: Sequence[str],
    contenders: Mapping[str, Contender],
    occluder: np.ndarray | None = None,
    seed: int = 0,
    most_probes: int | None = None,
) -> dict:
    """Each named protocol with each method, then growing damage on the standard split."""
    if len(faces.people) < 2:
        raise SparsefaceError(f"accuracy needs two people or more, and there is only {faces.people[0]}")
    faces, rows, outcomes, mistakes = bench.placed(faces), [], [], []

    def trial_of(protocol: str, most: int | None) -> protocols.Trial:
        trial = protocols.build(faces, protocol, occluder, seed)
        probes = thin(trial.probes.select(name=trial.gallery.people), most)
        return trial._replace(probes=probes, outsiders=thin(trial.outsiders, most))

    for name in names:
        trial = trial_of(name, most_probes)
        for method, who in contenders.items():
            found, about = run(bench, trial, who, f"{name}, {method}"), {"protocol": name, "method": method}
            enrolled = sum(probe is not None for probe in bench.subjects(trial.gallery))
            figures = summary([found.known], [answers for _, answers in found.strangers])
            rows.append(
                about | {"enrolled": enrolled, "offered": len(trial.gallery), "cmc": _cmc(found.known)} | figures
            )
            outcomes += [about | outcome for outcome in _outcomes(found)]
            if method == next(iter(contenders)):
                mistakes += [about | mistake for mistake in _mistakes(bench, trial.gallery, found)]

    sweeps: dict[str, dict] = {
        kind: {"levels": levels, "rank1": {m: [] for m in contenders}} for kind, levels in SWEEPS.items()
    }
    enrolled_once = bench.enrol(trial_of("standard", None).gallery)
    for kind, level in ((kind, level) for kind, levels in SWEEPS.items() for level in levels):
        probes = trial_of(f"{kind}{level}", min(most_probes or SWEEP_PROBES, SWEEP_PROBES)).probes
        for method, who in contenders.items():
            answers = bench.answer(enrolled_once, probes, *who, f"{kind}{level}, {method}")
            sweeps[kind]["rank1"][method].append(share_of_people(answers.right, answers.people))
    return {
        "data": faces.kind, "seed": seed, "networks": bench.locator.pipeline.deep, "rows": rows, "sweeps": sweeps,
        "outcomes": outcomes, "mistakes": sorted(mistakes, key=itemgetter("score"), reverse=True)[:MISTAKES],
    }  # fmt: skip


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
