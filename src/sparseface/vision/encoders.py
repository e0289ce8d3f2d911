"""From a face to the numbers that matchers compare."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from sparseface.vision import networks
from sparseface.vision.alignment import read_out, redetect
from sparseface.vision.faces import Face, Framer
from sparseface.vision.landmarks import chip, to_sface, usual_in
from sparseface.vision.quality import sharpness
from sparseface.vision.sface import SFace
from sparseface.weights import Weights, fingerprint

Encoding = TypeVar("Encoding", bound=tuple, covariant=True)
DIMENSIONS = 128
COVER_CELLS = 14  # to a side of the chip
_TRUSTED = 0.5  # under this confidence, YuNet's second look is no better than a guess


class Encoder(Protocol[Encoding]):
    """An encoding is a named tuple of arrays. Encoders with the same key are equal, and share a gallery's cache."""

    @property
    def key(self) -> str: ...

    def encode(self, face: Face) -> Encoding: ...

    def empty(self, count: int) -> Encoding:
        """Room for a stack of ``count`` encodings."""


def stack(encoder: Encoder[Encoding], encodings: Iterable[tuple], count: int) -> Encoding:
    stacks = encoder.empty(count)
    for k, encoding in enumerate(encodings):
        for rows, part in zip(stacks, encoding, strict=True):
            rows[k] = part
    return stacks


class Embedding(NamedTuple):
    views: np.ndarray
    """(views, 128): SFace's output for each alignment. Its length measures the face's quality."""
    cover: np.ndarray
    """The log odds that each cell of the chip is covered."""
    landmarks: np.ndarray
    sharpness: np.ndarray


@dataclass(frozen=True)
class QuickEmbedder:
    """One view, at the detector's own landmarks: enough for a clear face."""

    cover_readout: np.ndarray = field(compare=False)
    key: str = "sface-quick"

    def encode(self, face: Face) -> Embedding:
        landmarks = _first_guess(face)
        vector, cells = networks.sface()(chip(face.pixels, to_sface(landmarks)))
        return Embedding(vector[None], _cover(cells, self.cover_readout), landmarks, _sharpness(face))

    def empty(self, count: int) -> Embedding:
        return _empty(count, 1)


@dataclass(frozen=True)
class Embedder:
    """Two views: SFace's at the mean of both estimates of the landmarks, and the adapted network's, mirrored, at the
    readout's. The first is the better on profiles and real masks, the second on other covers, and their mean on all."""

    landmark_readouts: np.ndarray = field(compare=False)
    cover_readout: np.ndarray = field(compare=False)
    adapter: Weights = field(compare=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        weights = self.landmark_readouts, self.cover_readout, *self.adapter.values()
        object.__setattr__(self, "key", f"sface-2-{fingerprint(*weights)}")

    def encode(self, face: Face) -> Embedding:
        read = read_out(face.pixels, _first_guess(face), self.landmark_readouts)
        again = redetect(face.pixels, read)
        landmarks = (read + again.landmarks) / 2 if again.confidence > _TRUSTED else read
        first = networks.sface()(chip(face.pixels, to_sface(landmarks)))
        second = _adapted(self)(chip(face.pixels, to_sface(read))[:, ::-1])
        views, cover = np.array([first.embedding, second.embedding]), _cover(first.cells, self.cover_readout)
        return Embedding(views, cover, landmarks.astype(np.float32), _sharpness(face))

    def empty(self, count: int) -> Embedding:
        return _empty(count, 2)


@cache
def _adapted(embedder: Embedder) -> SFace:
    """Kept outside the embedder, which may be sent to a cluster."""
    return networks.sface().adapted(embedder.adapter)


def _first_guess(face: Face) -> np.ndarray:
    return usual_in(face.box) if face.detection.landmarks is None else face.detection.landmarks


def _sharpness(face: Face) -> np.ndarray:
    return np.array(sharpness(Framer(face)()), np.float32)


def _cover(cells: np.ndarray, readout: np.ndarray) -> np.ndarray:
    return (cells @ readout[:-1] + readout[-1]).astype(np.float16)


def _empty(count: int, views: int) -> Embedding:
    return Embedding(
        np.empty((count, views, DIMENSIONS), "<f4"),
        np.empty((count, COVER_CELLS, COVER_CELLS), "<f2"),
        np.empty((count, 5, 2), "<f4"),
        np.empty(count, "<f4"),
    )
