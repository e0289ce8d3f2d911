"""Choose among a method's settings on the training faces alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.experiments import protocols
from sparseface.experiments.bench import Bench, thin
from sparseface.experiments.contenders import Cell
from sparseface.experiments.statistics import Estimate, share_of_people

FOLDS = 3
FOLD_PROBES = 80
_PLACEMENT = "box", "landmarks"  # the facts by which damage is placed; the others would choose another split


class Choice(NamedTuple):
    cell: int
    held_out: list[Estimate] | None
    """Rank 1 of each cell. None if there is only one, or no photo can be held out: then the first is taken."""


def held_out_trials(
    gallery: Faces, damages: Sequence[str], occluder: np.ndarray | None, seed: int
) -> Iterator[protocols.Trial]:
    """Each fold of the gallery in turn, damaged as the probes will be. A person's only photo stays enrolled."""
    rng, fold = np.random.default_rng(seed), np.full(len(gallery), -1)
    for own in (np.flatnonzero(gallery.names == person) for person in gallery.people):
        if len(own) > 1:
            fold[rng.permutation(own)] = np.arange(len(own)) % FOLDS
    placement = {fact: gallery.facts[fact] for fact in _PLACEMENT if fact in gallery.facts}
    for k in range(fold.max() + 1):
        inner = replace(gallery, facts=placement | {"role": np.where(fold == k, "probes", "gallery")})
        trial = protocols.build(inner, "+".join(["standard", *damages]), occluder, seed)
        yield trial._replace(probes=thin(trial.probes, FOLD_PROBES))


def choose(bench: Bench, trials: Sequence[protocols.Trial], cells: Sequence[Cell], label: str = "") -> Choice:
    """The cell with the best rank 1. Easy faces leave many tied, so then the one with the best mean score."""
    if len(cells) == 1 or not trials:
        return Choice(0, None)
    rates, scores = [], []
    for cell in cells:
        folds = [bench.answer(bench.enrol(trial.gallery), trial.probes, *cell.who, label) for trial in trials]
        right, people = np.concatenate([f.right for f in folds]), np.concatenate([f.people for f in folds])
        rates.append(share_of_people(right, people))
        scores.append(np.where(right, np.concatenate([f.best for f in folds]), 0).mean())
    return Choice(max(range(len(cells)), key=lambda k: (rates[k][0], scores[k])), rates)
