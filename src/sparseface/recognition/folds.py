"""Identify new photos by cross-validation: each fold of them among the other folds and the enrolled photos."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from sparseface.matching.comparison import Enrolled, InMemory, Probe, Source
from sparseface.matching.embedding import unit
from sparseface.matching.pipeline import FITS, Pipeline, Verdict
from sparseface.parallel import Workers, batched
from sparseface.recognition.identification import BATCH
from sparseface.recognition.photos import Applicant, Photo
from sparseface.vision.encoders import Encoder, Encoding
from sparseface.vision.faces import Face, Framer
from sparseface.vision.images import resize

FOLDS = 4
ONE_BY_ONE = 40  # photos in all; up to here, each can be a fold of its own
_THUMBNAIL, _COPY = (48, 40), 0.98  # two faces whose thumbnails correlate this well may be one photo, saved again
_COMPARED_TOGETHER = 256  # thumbnails, so that memory does not grow with the square of their number


class HeldOut:
    def __init__(self, held: Sequence[Photo], stored: Source, pipeline: Pipeline, workers: Workers) -> None:
        self.names, self._pipeline, self._workers = [photo.name for photo in held], pipeline.thorough(), workers
        self._stored = _Stored(stored, len(held))

    def run(self, applicants: Sequence[Applicant]) -> Iterator[tuple[int, Enrolled, Verdict]]:
        """Each applicant's number, the photos that it met, and their verdict. One that meets none is left out."""
        folds = assign_folds(applicants, self.names)
        for fold in np.unique(folds):
            tested = np.flatnonzero(folds == fold).tolist()
            others = [each.entry for each in compress(applicants, folds != fold) if each.surely_a_face]
            if self.names or others:
                source = _Joined(self._stored, InMemory(entry.probe for entry in others))
                enrolled = Enrolled(self.names + [entry.photo.name for entry in others], source)
                batches = list(batched((applicants[k].entry.probe for k in tested), BATCH))
                verdicts = self._workers.map(_judge, batches, (self._pipeline, enrolled), "Checking")
                for k, verdict in zip(tested, chain.from_iterable(verdicts), strict=True):
                    yield k, enrolled, verdict


def assign_folds(applicants: Sequence[Applicant], held_names: Sequence[str]) -> np.ndarray:
    """The fold of each applicant.

    An enrolled person's new photos share a fold, so that wrong ones cannot vouch for each other. Photos of one fold
    never meet, so what may be a copy of an earlier one under another name moves to a further fold.
    """
    names, known = [each.entry.photo.name for each in applicants], set(held_names)
    first = {name: k for k, name in reversed(list(enumerate(names)))}
    # A photo goes where its leader goes: the first of an enrolled person's new photos, or else itself.
    leaders = np.array([first[name] if name in known else k for k, name in enumerate(names)], int)
    if len(names) + len(held_names) <= ONE_BY_ONE:
        return leaders
    folds, people, moving = leaders % FOLDS, np.array([first[name] for name in names]), []
    for own in (np.flatnonzero(folds == fold) for fold in range(FOLDS)):
        if len(set(people[own])) > 1:
            own = own[np.argsort(leaders[own], kind="stable")]
            faces = [applicants[k].entry.probe.face for k in own.tolist()]
            moving += leaders[own][_repeats(faces, people[own])].tolist()
    return folds + FOLDS * np.isin(leaders, moving)


def is_copy(face: Face, others: Sequence[Face]) -> bool:
    return bool((_thumbnails(others) @ _thumbnails([face])[0]).max() >= _COPY)


def _repeats(faces: Sequence[Face], people: np.ndarray) -> np.ndarray:
    """Whether each face may be a copy of an earlier one, of another person."""
    thumbnails, repeats = _thumbnails(faces), []
    for start in range(0, len(faces), _COMPARED_TOGETHER):
        stop = start + _COMPARED_TOGETHER
        alike = (thumbnails[start:stop] @ thumbnails[:stop].T >= _COPY) & (people[start:stop, None] != people[:stop])
        repeats.append(np.tril(alike, start).any(axis=1))
    return np.concatenate(repeats)


def _thumbnails(faces: Sequence[Face]) -> np.ndarray:
    """As rows whose products are correlations."""
    rows = np.array([resize(Framer(face)(), _THUMBNAIL).ravel() for face in faces])
    return unit(rows - rows.mean(axis=1, keepdims=True))


class _Stored:
    """The enrolled faces. Encodings of them all are read once, for all folds and runs."""

    def __init__(self, source: Source, count: int) -> None:
        self.source, self.count = source, count
        self._read: dict[str, Any] = {}

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        if len(which) < self.count:
            return self.source.encodings(encoder, which)
        if encoder.key not in self._read:
            self._read[encoder.key] = self.source.encodings(encoder, which)
        return self._read[encoder.key]


@dataclass(frozen=True)
class _Joined:
    """A source of the stored faces, and then some new ones."""

    stored: _Stored
    new: InMemory

    def faces(self, which: Sequence[int]) -> list[Face]:
        count = self.stored.count
        return [self.new[k - count].face if k >= count else self.stored.source.faces([k])[0] for k in which]

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        old = bisect_left(which, self.stored.count)
        parts = [self.stored.encodings(encoder, which[:old])] if old else []
        parts += [self.new.encodings(encoder, [k - self.stored.count for k in which[old:]])] if which[old:] else []
        return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _judge(shared: tuple[Pipeline, Enrolled], probes: list[Probe]) -> list[Verdict]:
    pipeline, enrolled = shared
    return pipeline.judge(probes, enrolled, FITS)
