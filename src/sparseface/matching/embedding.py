"""Match SFace's embeddings, and say how far each cosine is above what strangers in such photos reach."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Comparison, Enrolled, Evidence
from sparseface.vision.encoders import COVER_CELLS, Embedder, Embedding, QuickEmbedder
from sparseface.vision.landmarks import turn_of

FLAWS = "faintness", "cover", "blur", "turn", "commonness"
_CLEAR_LENGTH = 12  # of a clear face's embedding; a poor one's is shorter
_SHARP, _MOST_BLUR = 0.6, 1.2  # the usual sharpness, and the logarithm of the most that it falls by
# Each photo is a further chance for a stranger. A person's mean gets four fifths of those chances, and this many
# standard deviations make one e times as rare.
_MEAN_OVER_PHOTOS, _PER_E_FOLD = 4, 1 / 4.5
_ROW, _COLUMN = (np.indices((COVER_CELLS, COVER_CELLS)) + 0.5) / COVER_CELLS
FACE_CELLS = ((_ROW - 0.58) / 0.44) ** 2 + ((_COLUMN - 0.5) / 0.38) ** 2 < 1
"""The oval of the chip in which a cover hides the face."""


class Described(NamedTuple):
    """Faces, ready to be compared, or the means of several. Each field has a first axis of faces."""

    vectors: np.ndarray
    """Whitened, and for one face at unit length."""
    flaws: np.ndarray
    """How much of each of the ``FLAWS`` it has; 0 for a clear, frontal and unusual face."""
    cover: np.ndarray
    """The probability that each of the face's cells is covered."""


@dataclass(frozen=True)
class Space:
    centre: np.ndarray = field(compare=False)
    whitening: np.ndarray = field(compare=False)
    """It shrinks the directions along which covers, damage and cameras move a face."""
    spread: np.ndarray = field(compare=False)
    """The square root of the covariance of whitened unit vectors."""
    strangers: np.ndarray = field(compare=False)
    """From ``circumstances`` to the mean of strangers' cosines, and the logarithm of their standard deviation."""

    def whiten(self, vectors: np.ndarray) -> np.ndarray:
        return unit((vectors - self.centre) @ self.whitening)

    def describe(self, embeddings: Embedding) -> Described:
        mean = embeddings.views.mean(axis=1)
        vectors, cover = self.whiten(mean), 0.5 + 0.5 * np.tanh(embeddings.cover[:, FACE_CELLS].astype("f4") / 2)
        flaws = [
            np.log(_CLEAR_LENGTH / np.linalg.norm(mean, axis=1).clip(1, _CLEAR_LENGTH)),
            cover.mean(axis=1),
            np.log(_SHARP / (embeddings.sharpness + 0.01)).clip(0, _MOST_BLUR),
            abs(turn_of(embeddings.landmarks)),
            np.square(vectors @ self.spread).sum(axis=1) - 1,
        ]
        return Described(vectors, np.stack(flaws, axis=1, dtype=np.float32), np.ascontiguousarray(cover))

    def surprise(self, first: Described, second: Described) -> np.ndarray:
        """Row by row, by how many standard deviations the two are more alike than strangers in such photos."""
        mean, log_deviation = (circumstances(first, second) @ self.strangers).T
        lengths = np.sqrt(np.vecdot(first.vectors, first.vectors) * np.vecdot(second.vectors, second.vectors))
        return (np.vecdot(first.vectors, second.vectors) - mean) / (np.exp(log_deviation) * lengths + 1e-9)


def circumstances(first: Described, second: Described) -> np.ndarray:
    """What makes strangers look alike: above all, the flaws that both photos have. Either may be a single row."""
    ours, theirs = first.flaws, second.flaws
    shared_cover = np.vecdot(first.cover, second.cover)[:, None] / first.cover.shape[1]
    return np.hstack([np.minimum(ours, theirs), ours * theirs, ours + theirs, shared_cover, np.ones_like(shared_cover)])


class People(NamedTuple):
    photos: Described
    means: Described
    """A person's mean is closer to their new photos than any one photo is, but not to strangers."""


@dataclass(frozen=True)
class EmbeddingIndex:
    embedder: Embedder
    space: Space

    def __call__(self, enrolled: Enrolled) -> People:
        photos = self.space.describe(enrolled.encodings(self.embedder))
        weights = np.exp(-photos.flaws[:, :1])  # faint faces count less
        return People(photos, Described._make(enrolled.total(weights * p) / enrolled.total(weights) for p in photos))


@dataclass(frozen=True)
class EmbeddingMatcher:
    index: EmbeddingIndex
    embedder: Embedder | QuickEmbedder
    """The probe's. Enrolled faces always get the index's."""

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self.index)

    def __call__(self, comparison: Comparison) -> Evidence:
        enrolled, space = comparison.enrolled, self.index.space
        photos, means = enrolled.once(self.index)
        probe = space.describe(Embedding._make(part[None] for part in comparison.probe.encoding(self.embedder)))
        nearest = rows_of(photos, enrolled.best_photo(photos.vectors @ probe.vectors[0]))
        by_photo = space.surprise(probe, nearest) - _PER_E_FOLD * np.log(_MEAN_OVER_PHOTOS * enrolled.counts)
        context = {name: probe.flaws[0, FLAWS.index(name)] for name in ("faintness", "cover")}
        context |= {f"enrolled {name}": means.flaws[:, FLAWS.index(name)] for name in context}
        return Evidence({"embedding": np.maximum(space.surprise(probe, means), by_photo)}, context)


def rows_of(faces: Described, which: np.ndarray | Sequence[int]) -> Described:
    return Described._make(part.take(which, axis=0) for part in faces)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
