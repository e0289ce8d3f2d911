"""The encoder of gradient maps, which needs no network."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparseface.vision.faces import Face, Framer
from sparseface.vision.features import COARSE_SHAPE, CONTOUR_SHAPE, TEXTURE_SHAPE, extract
from sparseface.vision.mean_face import MeanFace
from sparseface.vision.quality import despeckle, sharpness
from sparseface.weights import fingerprint

_TURNS = np.array([-12, 0, 12])  # degrees; enough to tell a face from something else


class Gradients(NamedTuple):
    """The fields of :class:`~sparseface.vision.features.Maps`, and two measures of quality."""

    texture: np.ndarray
    contours: np.ndarray
    coarse: np.ndarray
    likeness: np.ndarray
    """The correlation with the mean of many faces. A cover lowers it, and a scene has next to none."""
    sharpness: np.ndarray


@dataclass(frozen=True)
class GradientEncoder:
    mean_coarse: np.ndarray = field(compare=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", f"gradients-1-{fingerprint(self.mean_coarse)}")

    @cached_property
    def _any_face(self) -> MeanFace:
        return MeanFace(self.mean_coarse, _TURNS)

    def framer(self, face: Face) -> Framer:
        return Framer(despeckle(face))

    def encode(self, face: Face) -> Gradients:
        frame = self.framer(face)()
        maps = extract(frame)
        qualities = self._any_face.locate(maps.coarse).correlation, sharpness(frame)
        return Gradients(*maps, *(np.array(quality, np.float32) for quality in qualities))

    def empty(self, count: int) -> Gradients:
        maps = (np.empty((count, *shape), np.int8) for shape in (TEXTURE_SHAPE, CONTOUR_SHAPE, COARSE_SHAPE))
        return Gradients(*maps, *np.empty((2, count), "<f4"))
