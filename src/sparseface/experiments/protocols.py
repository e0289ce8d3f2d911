"""Named protocols: who is enrolled, who is tested, and what is done to the probes."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import scenarios
from sparseface.vision.images import grey

Split = tuple[Faces, Faces]


class Trial(NamedTuple):
    gallery: Faces
    probes: Faces
    masks: list[np.ndarray]
    """The true occlusion of each probe; empty for clean probes."""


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


SPLITS: dict[str, Callable[[Faces, np.random.Generator], Split]] = {
    "standard": _standard,
    "half": lambda faces, rng: _halves(faces, rng.permutation(len(faces))),
    "one-photo": _one_photo,
    "hard-light": lambda faces, _: (faces.select(subset=1), faces.select(subset=5)),
    "unbalanced": _unbalanced,
    "ar-sunglasses": _ar([8, 21]),
    "ar-scarves": _ar([11, 24]),
}

# Each takes the image, a percentage or angle, the generator and the occluder.
DAMAGES: dict[str, Callable[..., scenarios.Damaged]] = {
    "block": lambda image, amount, rng, occluder: scenarios.block(image, amount / 100, occluder, rng),
    "black": lambda image, amount, rng, _: scenarios.block(image, amount / 100, 0, rng),
    "white": lambda image, amount, rng, _: scenarios.block(image, amount / 100, 255, rng),
    "smooth": lambda image, amount, rng, _: scenarios.block(image, amount / 100, scenarios.texture(rng, (12,)), rng),
    "face": lambda image, amount, rng, other: scenarios.other_face(image, amount / 100, other, rng),
    "adversary": lambda image, amount, _, occluder: scenarios.lower_part(image, amount / 100, occluder),
    "noise": lambda image, amount, rng, _: scenarios.pixel_noise(image, amount / 100, rng),
    "moved": lambda image, amount, rng, _: scenarios.misalign(image, amount, amount / 200, seed=rng),
    "turned": lambda image, amount, rng, _: scenarios.move(image, amount * rng.choice([-1, 1])),
    "zoomed": lambda image, amount, rng, _: scenarios.misalign(image, 0, 0, amount / 100, rng),
    "scarf": lambda image, _, rng, __: scenarios.scarf(image, rng),
    "sunglasses": lambda image, _, rng, __: scenarios.sunglasses(image, rng),
}

_YALE_B = """half block50 block80 block90 black70 white70 smooth70 face30 noise70 moved20 moved20+block30 hard-light
    hard-light+block50 unbalanced adversary40"""


def _window(faces: Faces, k: int) -> tuple[slice, slice]:
    x, y, width, height = faces.facts["box"][k] if "box" in faces.facts else (0, 0, *faces.images[k].shape[1::-1])
    return np.s_[max(y, 0) : y + height, max(x, 0) : x + width]


def _damage(faces: Faces, k: int, kind: str, *how: object) -> scenarios.Damaged:
    """Damage the face alone, not the margin that a detected one has."""
    image, window = grey(faces.images[k]).copy(), _window(faces, k)
    image[window], mask = DAMAGES[kind](image[window], *how)
    return scenarios.Damaged(image, mask)


def usual_protocols(faces: Faces) -> list[str]:
    if "subset" in faces.facts:
        return ["standard", *_YALE_B.split()]
    if "condition" in faces.facts:
        return ["standard", "ar-sunglasses", "ar-scarves"]
    return ["standard", "block40", "one-photo", "adversary40"] if "photo" in faces.facts else ["standard"]


def build(faces: Faces, protocol: str, occluder: np.ndarray | None = None, seed: int = 0) -> Trial:
    """A protocol is a split, then damages, joined by ``+``: ``hard-light+block50``. Either may be left out."""
    rng, steps = np.random.default_rng(seed), protocol.split("+")
    occluder = scenarios.texture(seed) if occluder is None else occluder
    gallery, probes = SPLITS[steps.pop(0) if steps[0] in SPLITS else "standard"](faces, rng)
    if not len(gallery) or not len(probes):
        raise SparsefaceError(f"protocol {protocol} finds nothing to enrol or to test: people need two photos or more")
    masks = []
    for step in steps:
        kind = step.rstrip("0123456789")
        if kind not in DAMAGES or (kind == step) != (kind in ("scarf", "sunglasses")):
            raise SparsefaceError(
                f"unknown protocol {step!r}. Splits: {', '.join(SPLITS)}. Damages, all but the last two with an "
                f"amount as in block50: {', '.join(DAMAGES)}"
            )
        amount, damaged = int(step.removeprefix(kind) or 0), []
        for k, name in enumerate(probes.names):
            fill = occluder
            if kind == "face":
                other = rng.choice(np.flatnonzero((gallery.names != name) | (gallery.names == name).all()))
                fill = gallery.images[other][_window(gallery, other)]
            damaged.append(_damage(probes, k, kind, amount, rng, fill))
        probes, masks = replace(probes, images=[d.image for d in damaged]), [d.mask for d in damaged]
        if kind == "adversary":
            chosen = int(rng.integers(len(gallery)))
            disguise = _damage(gallery, chosen, kind, amount, rng, occluder).image
            gallery = scenarios.plant_adversary(gallery, chosen, disguise)
    return Trial(gallery, probes, masks)
