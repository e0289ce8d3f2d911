"""From a face to the numbers that matchers compare."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from sparseface.vision import networks
from sparseface.vision.alignment import read_out, redetect
from sparseface.vision.faces import Face, Framer
from sparseface.vision.landmarks import CHIP, chip, to_chip, usual_in
from sparseface.vision.quality import sharpness
from sparseface.weights import fingerprint

Encoding = TypeVar("Encoding", bound=tuple, covariant=True)
DIMENSIONS = 128
COVER_CELLS = 14  # to a side of the chip
COVER_ZOOM = 0.92
SFACE_LAYERS = ("conv_10_relu", "fc1")  # where a cover shows most clearly, and the embedding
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
        vector, cover = _embed(chip(face.pixels, to_chip(landmarks, COVER_ZOOM)), self.cover_readout)
        return Embedding(vector[None], cover, landmarks, _sharpness(face))

    def empty(self, count: int) -> Embedding:
        return _empty(count, 1)


@dataclass(frozen=True)
class Embedder:
    """Two views: one at the mean of both estimates of the landmarks, and a closer, mirrored one at the readout's."""

    landmark_readouts: np.ndarray = field(compare=False)
    cover_readout: np.ndarray = field(compare=False)
    key: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", f"sface-1-{fingerprint(self.landmark_readouts, self.cover_readout)}")

    def encode(self, face: Face) -> Embedding:
        read = read_out(face.pixels, _first_guess(face), self.landmark_readouts)
        again = redetect(face.pixels, read)
        landmarks = (read + again.landmarks) / 2 if again.confidence > _TRUSTED else read
        first, cover = _embed(chip(face.pixels, to_chip(landmarks, COVER_ZOOM)), self.cover_readout)
        second, _ = _embed(chip(face.pixels, to_chip(read))[:, ::-1], self.cover_readout)
        return Embedding(np.array([first, second]), cover, landmarks.astype(np.float32), _sharpness(face))

    def empty(self, count: int) -> Embedding:
        return _empty(count, 2)


def cover_features(layer: np.ndarray) -> np.ndarray:
    """(cells, features): SFace's activations in each cell of the chip, and a 1."""
    return np.vstack([layer.reshape(len(layer), -1), np.ones(COVER_CELLS**2, np.float32)]).T


def _first_guess(face: Face) -> np.ndarray:
    return usual_in(face.box) if face.detection.landmarks is None else face.detection.landmarks


def _sharpness(face: Face) -> np.ndarray:
    return np.array(sharpness(Framer(face)()), np.float32)


def _embed(image: np.ndarray, cover_readout: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    assert image.shape == (CHIP, CHIP, 3)
    layer, vector = networks.activations(networks.SFACE, image, SFACE_LAYERS)
    return vector, (cover_features(layer) @ cover_readout).reshape(COVER_CELLS, COVER_CELLS).astype(np.float16)


def _empty(count: int, views: int) -> Embedding:
    return Embedding(
        np.empty((count, views, DIMENSIONS), "<f4"),
        np.empty((count, COVER_CELLS, COVER_CELLS), "<f2"),
        np.empty((count, 5, 2), "<f4"),
        np.empty(count, "<f4"),
    )
