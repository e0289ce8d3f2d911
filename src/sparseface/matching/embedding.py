"""Match SFace's embeddings, in a space where what covers, blur and noise do to an embedding counts for less."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Comparison, Enrolled, Evidence
from sparseface.vision.encoders import COVER_CELLS, Embedder, Embedding, QuickEmbedder

NEIGHBOURS = 10  # people, whose likeness to an enrolled person says how common that face is
_MOST_COMPARED = 1000  # people, in finding those neighbours
_ROW, _COLUMN = (np.indices((COVER_CELLS, COVER_CELLS)) + 0.5) / COVER_CELLS
FACE_CELLS = ((_ROW - 0.58) / 0.44) ** 2 + ((_COLUMN - 0.5) / 0.38) ** 2 < 1
"""The oval of the chip in which a cover hides the face."""


class Described(NamedTuple):
    """Embeddings, ready to be compared. Each field has a first axis of faces."""

    vectors: np.ndarray
    """Whitened, at unit length."""
    typical: np.ndarray
    """The same, weighted by how much faces at large vary along each direction."""
    length: np.ndarray
    cover: np.ndarray
    """The probability that each of the face's cells is covered."""
    turn: np.ndarray
    """How far the nose is from between the eyes, in eye distances: 0 for a frontal face."""
    sharpness: np.ndarray


@dataclass(frozen=True)
class Space:
    centre: np.ndarray = field(compare=False)
    whitening: np.ndarray = field(compare=False)
    spread: np.ndarray = field(compare=False)
    """The square root of the covariance of whitened unit vectors."""

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.centre) @ self.whitening)

    def describe(self, embeddings: Embedding) -> Described:
        mean = embeddings.views.mean(axis=1)
        vectors, points = self.whiten(mean), embeddings.landmarks @ [1, 1j]
        nose = (points[:, 2] - points[:, :2].mean(axis=1)) / (points[:, 1] - points[:, 0] + 1e-6)
        cover = 0.5 + 0.5 * np.tanh(embeddings.cover[:, FACE_CELLS].astype(np.float32) / 2)
        length, turn = np.linalg.norm(mean, axis=1), np.tanh(abs(nose.real))
        return Described(vectors, vectors @ self.spread, length, cover, turn, embeddings.sharpness)


class People(NamedTuple):
    photos: Described
    means: np.ndarray
    """Each person's mean, at unit length. It is closer to their new photos than any one is, but not to strangers."""
    commonness: np.ndarray


@dataclass(frozen=True)
class EmbeddingIndex:
    embedder: Embedder
    space: Space

    def __call__(self, enrolled: Enrolled) -> People:
        photos = self.space.describe(enrolled.encodings(self.embedder))
        means = unit(enrolled.total(photos.vectors * photos.length[:, None]))
        step = len(means) // _MOST_COMPARED + 1
        likeness = means @ means[::step].T
        np.fill_diagonal(likeness[::step], 0)
        # In a small gallery the missing neighbours count as unrelated.
        return People(photos, means, np.sort(likeness)[:, -NEIGHBOURS:].sum(axis=1) / NEIGHBOURS)


@dataclass(frozen=True)
class EmbeddingMatcher:
    index: EmbeddingIndex
    embedder: Embedder | QuickEmbedder
    """The probe's. Enrolled faces always get the index's."""

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self.index)

    def __call__(self, comparison: Comparison) -> Evidence:
        enrolled, encoding = comparison.enrolled, comparison.probe.encoding(self.embedder)
        photos, means, commonness = enrolled.once(self.index)
        probe = self.index.space.describe(Embedding(*(part[None] for part in encoding)))
        cosines = photos.vectors @ probe.vectors[0]
        nearest = enrolled.best_photo(cosines)
        return Evidence(
            {"embedding": means @ probe.vectors[0], "embedding.nearest": cosines[nearest]},
            context_of(probe, rows_of(photos, nearest)) | {"commonness": commonness},
        )


def context_of(probe: Described, enrolled: Described) -> dict[str, np.ndarray]:
    """How far the likeness of two faces can be trusted, row by row. Either side may be a single row."""
    probe, enrolled = (
        Described._make(part[0] for part in side) if len(side.length) == 1 else side for side in (probe, enrolled)
    )
    context = {
        "shared cover": np.vecdot(probe.cover, enrolled.cover) / probe.cover.shape[-1],
        "shared turn": np.minimum(probe.turn, enrolled.turn),
        "typical likeness": np.vecdot(probe.typical, enrolled.typical) - np.vecdot(probe.vectors, enrolled.vectors),
    }
    for prefix, side in ("", probe), ("enrolled ", enrolled):
        own = {"length": side.length, "cover": side.cover.mean(axis=-1), "blur": -np.log(side.sharpness + 0.01)}
        context |= {prefix + name: value for name, value in own.items()}
    return context


def rows_of(faces: Described, which: np.ndarray | Sequence[int]) -> Described:
    return Described._make(part[which] for part in faces)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
