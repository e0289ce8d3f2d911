"""Named protocols: who is enrolled, who is tested, and what is done to the probes."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import scenarios
from sparseface.experiments.damages import DAMAGES, WITHOUT_AMOUNT, damage, window

Split = tuple[Faces, Faces]


class Trial(NamedTuple):
    gallery: Faces
    probes: Faces
    masks: list[np.ndarray]
    """The true occlusion of each probe; empty for clean probes."""
    outsiders: Faces
    """The data set's own strangers, if it has any, damaged as the probes are."""


def _rank_within_person(faces: Faces, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rank, count = np.empty(len(faces), int), np.empty(len(faces), int)
    for person in faces.people:
        own = order[faces.names[order] == person]
        rank[own], count[own] = np.arange(len(own)), len(own)
    return rank, count


def _halves(faces: Faces, order: np.ndarray) -> Split:
    rank, count = _rank_within_person(faces, order)
    return faces[2 * rank < count], faces[2 * rank >= count]


def _standard(faces: Faces, rng: np.random.Generator) -> Split:
    if "subset" in faces.facts:
        return faces.select(subset=[1, 2]), faces.select(subset=3)
    if "condition" in faces.facts:
        return faces.select(condition=range(1, 8)), faces.select(condition=range(14, 21))
    if "role" in faces.facts:
        return faces.select(role="gallery"), faces.select(role="probes")
    if "masked" in faces.facts:
        return faces.select(masked=False), faces.select(masked=True)
    if "pose" in faces.facts:
        return _cmu(["straight"], "sunglasses")(faces, rng)
    if "ethnicity" in faces.facts:
        return faces.select(expression="neutral"), faces.select(expression="smiling")
    return _halves(faces, np.arange(len(faces)) if "photo" in faces.facts else rng.permutation(len(faces)))


def _one_photo(faces: Faces, rng: np.random.Generator) -> Split:
    first = (
        _rank_within_person(faces, np.argsort(faces.facts.get("angle", np.zeros(len(faces))), kind="stable"))[0] == 0
    )
    return faces[first], faces[~first]


def _unbalanced(faces: Faces, rng: np.random.Generator) -> Split:
    """One frontal photo each but 50 of one person, against the others' hard-lit photos."""
    hard, favoured = faces.select(subset=[4, 5]), rng.choice(faces.people)
    enrolled = (faces.facts["angle"] == 0) & (faces.names != favoured)
    enrolled[rng.permutation(np.flatnonzero(faces.names == favoured))[:50]] = True
    return faces[enrolled], hard[hard.names != favoured]


def _ar(conditions: list[int]) -> Callable[[Faces, np.random.Generator], Split]:
    return lambda faces, _: (faces.select(condition=[1, 2, 3, 4, 14, 15, 16, 17]), faces.select(condition=conditions))


def _cmu(poses: list[str], eyes: str) -> Callable[[Faces, np.random.Generator], Split]:
    return lambda faces, _: (faces.select(pose="straight", eyes="open"), faces.select(pose=poses, eyes=eyes))


def _quarter_masked(faces: Faces, rng: np.random.Generator) -> Split:
    """The standard split, but every fourth person also enrols their first probe. Only the others are tested."""
    gallery, probes = _standard(faces, rng)
    chosen = probes.people[::4]
    moved = [probes.select(name=name).files[0] for name in chosen]
    return faces[np.isin(faces.files, [*gallery.files, *moved])], probes[~np.isin(probes.names, chosen)]


SPLITS: dict[str, Callable[[Faces, np.random.Generator], Split]] = {
    "standard": _standard,
    "half": lambda faces, rng: _halves(faces, rng.permutation(len(faces))),
    "one-photo": _one_photo,
    "hard-light": lambda faces, _: (faces.select(subset=1), faces.select(subset=5)),
    "unbalanced": _unbalanced,
    "ar-sunglasses": _ar([8, 21]),
    "ar-scarves": _ar([11, 24]),
    "sideways": _cmu(["left", "right"], "open"),
    "sideways-sunglasses": _cmu(["left", "right"], "sunglasses"),
    "quarter-masked": _quarter_masked,
}

_YALE_B = """half block50 block80 block90 black70 white70 smooth70 face30 noise70 moved20 moved20+block30 hard-light
    hard-light+block50 unbalanced adversary40"""
# For each way of sharing a damage, which enrolled people's photos get it too: everyone's, or every fourth's.
_SHARING = {"shared-": 1, "partly-": 4}


def usual_protocols(faces: Faces) -> list[str]:
    if "subset" in faces.facts:
        return ["standard", *_YALE_B.split()]
    if "condition" in faces.facts:
        return ["standard", "ar-sunglasses", "ar-scarves"]
    if "pose" in faces.facts:
        return ["standard", "sideways", "sideways-sunglasses"]
    return ["standard", "block40", "one-photo", "adversary40"] if "photo" in faces.facts else ["standard"]


def build(faces: Faces, protocol: str, occluder: np.ndarray | None = None, seed: int = 0) -> Trial:
    """A protocol is a split, then damages, joined by ``+``: ``hard-light+block50``. Either may be left out."""
    rng, steps = np.random.default_rng(seed), protocol.split("+")
    occluder = scenarios.texture(seed) if occluder is None else occluder
    gallery, probes = SPLITS[steps.pop(0) if steps[0] in SPLITS else "standard"](faces, rng)
    if not len(gallery) or not len(probes):
        raise SparsefaceError(f"protocol {protocol} finds nothing to enrol or to test: people need two photos or more")
    outsiders = faces.select(role="strangers") if "role" in faces.facts else faces[:0]
    trial = Trial(gallery, probes, [], outsiders)
    for step in steps:
        trial = _damaged(trial, step, rng, occluder)
    return trial


def _damaged(trial: Trial, step: str, rng: np.random.Generator, occluder: np.ndarray) -> Trial:
    match = re.fullmatch(rf"({'|'.join(_SHARING)})?([a-z]+)(\d*)", step)
    if not match or match[2] not in DAMAGES or bool(match[3]) == (match[2] in WITHOUT_AMOUNT):
        damages = ", ".join(kind + "N" * (kind not in WITHOUT_AMOUNT) for kind in DAMAGES)
        raise SparsefaceError(f"unknown protocol {step!r}. Splits: {', '.join(SPLITS)}. Damages: {damages}")
    sharing, kind, amount, gallery = match[1], match[2], int(match[3] or 0), trial.gallery
    one_seed = int(rng.integers(2**32)) if sharing else None

    def harm(faces: Faces, k: int) -> scenarios.Damaged:
        fill = occluder
        if kind == "face":
            name = faces.names[k]
            other = rng.choice(np.flatnonzero((gallery.names != name) | (gallery.names == name).all()))
            fill = gallery.images[other][window(gallery, other)]
        return damage(faces, k, kind, amount, np.random.default_rng(one_seed) if sharing else rng, fill)

    damaged = [harm(trial.probes, k) for k in range(len(trial.probes))]
    if kind == "adversary":
        chosen = int(rng.integers(len(gallery)))
        gallery = scenarios.plant_adversary(gallery, chosen, harm(gallery, chosen).image)
    outsiders = replace(trial.outsiders, images=[harm(trial.outsiders, k).image for k in range(len(trial.outsiders))])
    if sharing:
        hit = np.isin(gallery.names, gallery.people[:: _SHARING[sharing]])
        images = [harm(gallery, k).image if hit[k] else image for k, image in enumerate(gallery.images)]
        gallery = replace(gallery, images=images)
    probes = replace(trial.probes, images=[each.image for each in damaged])
    return Trial(gallery, probes, [each.mask for each in damaged], outsiders)
