"""Case A or B set up by hand: painted covers, a turned dictionary, and the solvers' settings, as plain data."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Literal, NamedTuple

import cv2
import numpy as np

from sparseface.datasets import render
from sparseface.errors import SparsefaceError
from sparseface.experiments import cases, scenarios
from sparseface.experiments.cases import Reconstruction, Situation
from sparseface.experiments.situations import PHOTOS
from sparseface.matching import papers
from sparseface.recognition.gallery import Gallery
from sparseface.vision.images import grey, resize, to_bytes

RENDERED_PEOPLE = "M-001", "W-001", "M-002", "W-002"
MOST_PHOTOS = PHOTOS["b"]  # of each person
_RENDERED_SHAPE = (110, 80)  # as wide as the papers' methods see a face, in the rendering's proportions
_USUAL = cases.FRACTIONS["sparse"]


@dataclass(frozen=True)
class Stroke:
    on: Literal["probe", "adversary", "both"]
    radius: float
    """A share of the face's width."""
    points: tuple[tuple[float, float], ...]
    """Shares of its width and height."""

    def __post_init__(self) -> None:
        if not self.points or not all(0 <= share <= 1 for share in (self.radius, *np.ravel(self.points))):
            raise SparsefaceError("a stroke needs a radius and at least one point, all between 0 and 1")


class Outcome(NamedTuple):
    scene: Situation
    found: list[Reconstruction]


@dataclass(frozen=True)
class Setup:
    people: tuple[str, str]
    """The probe's person and the adversary's."""
    case: Literal["a", "b"] = "a"
    """In A, the dictionary has the other person's bare photos too. In B, it has only the adversary."""
    scarf: bool = False
    """Put one scarf on the probe and the adversary, under the strokes."""
    strokes: tuple[Stroke, ...] = ()
    paint: Literal["pattern", "black", "white"] = "pattern"
    turn: float = 0
    """Degrees more for each of the right person's photos."""
    lam: float = _USUAL["l1"]
    """A fraction of the least lambda that gives an empty code. Bolasso's is smaller, in its usual proportion."""
    patch: int = 12
    views: int = 200
    normalize: bool = False

    def run(self, gallery: str | os.PathLike | None = None, methods: Sequence[str] = cases.METHODS) -> Outcome:
        """On two people of a gallery, or without one on rendered people."""
        if self.people[0] == self.people[1] or not np.isfinite(self.turn):
            raise SparsefaceError("a case needs two different people, and a turn in degrees")
        (*right, probe), (*other, adversary) = (_photos(name, gallery) for name in self.people)
        turned = [scenarios.move(image, self.turn * (k + 1)).image for k, image in enumerate(right)]
        dictionary = [*turned, *(other if self.case == "a" else []), self._covered(adversary, "adversary")]
        scene = Situation(dictionary, len(right), self._covered(probe, "probe"), probe)
        papers.check_fraction(self.lam)
        lambdas = {method: self.lam * (usual / _USUAL["l1"]) for method, usual in _USUAL.items()}
        return Outcome(scene, cases.solve(scene, lambdas, self.patch, self.views, self.normalize, methods=methods))

    def code(self, gallery: str | os.PathLike | None = None) -> str:
        """A program that draws this setup's figure."""
        settings = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "strokes" and value:
                settings += ["strokes=(", *(f"    {stroke!r}," for stroke in value), "),"]
            elif value != field.default:
                settings.append(f"{field.name}={value!r},")
        lines = [
            f"from sparseface.experiments.lab import Setup{', Stroke' * bool(self.strokes)}",
            "from sparseface.reporting.cases import draw_case",
            "",
            "setup = Setup(", *(f"    {line}" for line in settings), ")",
            f"scene, found = setup.run({repr(os.fspath(gallery)) if gallery else ''})",
            f"draw_case(scene, found, 'case-{self.case}.pdf')",
        ]  # fmt: skip
        return "\n".join(lines) + "\n"

    def _covered(self, image: np.ndarray, role: str) -> np.ndarray:
        mask, size = np.zeros(image.shape, np.uint8), np.array(image.shape[::-1])
        for stroke in (stroke for stroke in self.strokes if stroke.on in (role, "both")):
            points = np.rint(size * np.array([stroke.points[0], *stroke.points])).astype(np.int32)
            cv2.polylines(mask, [points], False, 1, max(round(2 * stroke.radius * size[0]), 1))
        paint = resize(_pattern(), image.shape) if self.paint == "pattern" else np.uint8(255 * (self.paint == "white"))
        cloth, behind = _scarf(image.shape)
        return np.where(mask, paint, np.where(behind & self.scarf, cloth, image))


@cache
def _rendered() -> dict[str, list[np.ndarray]]:
    """Each one's bare photos. The plainest is last, and so becomes the probe or the adversary."""
    faces = render(len(RENDERED_PEOPLE)).select(condition=range(1, MOST_PHOTOS + 1))
    return {
        name: [resize(grey(image), _RENDERED_SHAPE) for image in reversed(faces.select(name=name).images)]
        for name in RENDERED_PEOPLE
    }


def _photos(name: str, gallery: str | os.PathLike | None) -> list[np.ndarray]:
    if gallery is None:
        photos = _rendered().get(name, [])
    else:
        faces = Gallery(gallery).faces_of(name, MOST_PHOTOS)
        photos = [to_bytes(papers.aligned(face)) for face in faces]
    if len(photos) < 2:
        raise SparsefaceError(f"a case needs two photos of {name}, who has {len(photos)}")
    return photos


@cache
def _scarf(shape: tuple[int, ...]) -> scenarios.Damaged:
    return scenarios.scarf(np.zeros(shape, np.uint8))


@cache
def _pattern() -> np.ndarray:
    return scenarios.texture() // 2  # dark, so that it shows on most faces
