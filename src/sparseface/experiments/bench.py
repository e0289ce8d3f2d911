"""Run labelled galleries against labelled probes, the way that ``enroll`` and ``identify`` do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from sparseface.datasets import Faces
from sparseface.datasets.layouts import CROPPED, FOLDER
from sparseface.matching.comparison import Enrolled, InMemory, Probe
from sparseface.matching.pipeline import FITS, Method, Pipeline, default
from sparseface.parallel import Workers, batched
from sparseface.recognition.identification import BATCH, Identifier
from sparseface.recognition.locating import Framing, Locator, Scene, look_cropped
from sparseface.vision.faces import everything
from sparseface.vision.landmarks import usual_in


class Answers(NamedTuple):
    """One entry a probe, for its most prominent face."""

    scores: np.ndarray
    """(probes, enrolled people); minus infinity where no face was found."""
    truth: np.ndarray
    """The column of the probe's person, or -1 if they are not enrolled."""
    two_fit: np.ndarray
    """Whether two people fit."""
    people: np.ndarray
    """Who each probe shows."""
    enrolled: list[str]
    threshold: float

    @property
    def best(self) -> np.ndarray:
        return self.scores.max(axis=1, initial=-np.inf)

    @property
    def found(self) -> np.ndarray:
        return np.isfinite(self.best)

    @property
    def first(self) -> list[str | None]:
        return [
            self.enrolled[k] if seen else None for k, seen in zip(self.scores.argmax(axis=1), self.found, strict=True)
        ]

    @property
    def right(self) -> np.ndarray:
        """Whether the probe's person is first."""
        return self.found & (self.scores.argmax(axis=1) == self.truth)

    @property
    def naming_score(self) -> np.ndarray:
        """The highest threshold at which the probe gets a name."""
        return np.where(self.two_fit, -np.inf, self.best)

    @property
    def named(self) -> np.ndarray:
        """Whether it gets a name, right or wrong."""
        return self.naming_score >= self.threshold


class Bench:
    """Each image is searched and encoded once, however many galleries it meets."""

    def __init__(self, workers: Workers, pipeline: Pipeline, framing: Framing) -> None:
        self.workers, self.locator = workers, Locator(pipeline, framing)
        self._scenes: dict[int, tuple[np.ndarray, Scene]] = {}  # holding the image keeps its id from reuse

    @classmethod
    def of(cls, faces: Faces, workers: Workers, cropped: bool | None = None, pipeline: Pipeline | None = None) -> Self:
        """For these faces, which are crops if their data set is, or if a few of them look so."""
        pipeline = pipeline or default()
        if cropped is None:
            cropped = look_cropped(faces.images, pipeline) if faces.kind == FOLDER else faces.kind in CROPPED
        return cls(workers, pipeline, Framing.CROP if cropped else Framing.PHOTO)

    def scenes(self, faces: Faces) -> list[Scene]:
        new = [image for image in faces.images if id(image) not in self._scenes]
        for image, scene in zip(new, self.workers.map(Locator.first_page, new, self.locator), strict=True):
            self._scenes[id(image)] = image, scene
        return [self._scenes[id(image)][1] for image in faces.images]

    def subjects(self, faces: Faces) -> list[Probe | None]:
        """The face that each image would enrol."""
        return [
            next((each.probe for each in scene.subjects() if not each.doubtful), None) for scene in self.scenes(faces)
        ]

    def placed(self, faces: Faces) -> Faces:
        """Photos gain the facts ``box`` and ``landmarks``, by which protocols place their damage."""
        if self.locator.framing is not Framing.PHOTO or "box" in faces.facts:
            return faces
        found = [scene.sightings[0].detection if scene.sightings else None for scene in self.scenes(faces)]
        boxes = [each.box if each else everything(image) for each, image in zip(found, faces.images, strict=True)]
        marks = [
            usual_in(b) if d is None or d.landmarks is None else d.landmarks for d, b in zip(found, boxes, strict=True)
        ]
        return replace(faces, facts=faces.facts | {"box": np.array(boxes), "landmarks": np.array(marks)})

    def enrol(self, gallery: Faces) -> Enrolled | None:
        """Photos without a face are left out; None if that is all of them."""
        kept = [
            (name, probe) for name, probe in zip(gallery.names.tolist(), self.subjects(gallery), strict=True) if probe
        ]
        probes = InMemory(probe for _, probe in kept)
        for probe, encodings in zip(probes, self.workers.map(_encoded, probes, self.locator.pipeline), strict=True):
            probe.encodings |= encodings
        return Enrolled([name for name, _ in kept], probes) if kept else None

    def answer(
        self,
        enrolled: Enrolled | None,
        probes: Faces,
        method: Method | None = None,
        threshold: float = FITS,
        label: str = "",
    ) -> Answers:
        people = enrolled.people if enrolled else []
        scores, two_fit = np.full((len(probes), max(len(people), 1)), -np.inf), np.zeros(len(probes), bool)
        if enrolled:
            identifier = Identifier(self.locator, method or self.locator.pipeline, enrolled, threshold)
            if self.workers.scheduler:
                identifier.method.prepare(enrolled)
            batches = self.workers.map(_first_verdicts, list(batched(self.scenes(probes), BATCH)), identifier, label)
            for k, verdict in enumerate(verdict for batch in batches for verdict in batch):
                if verdict:
                    scores[k], two_fit[k] = verdict
        column = {name: k for k, name in enumerate(people)}
        truth = np.array([column.get(name, -1) for name in probes.names], int)
        return Answers(scores, truth, two_fit, probes.names, people, threshold)


def thin(faces: Faces, most: int | None) -> Faces:
    return faces if not most or len(faces) <= most else faces[np.arange(most) * len(faces) // most]


class Draw(NamedTuple):
    gallery: Faces
    probes: Faces
    strangers: Faces


def draw_galleries(
    gallery: Faces, probes: Faces, outsiders: Faces, people: int, draws: int, seed: int, most: int | None = None
) -> Iterator[Draw]:
    """Galleries of a few ``people``, their probes, and at most ``most`` strangers among the ``outsiders``."""
    rng = np.random.default_rng([seed, people])
    turns = np.concatenate([rng.permutation(gallery.people) for _ in range(draws * people // len(gallery.people) + 1)])
    for draw in range(draws):  # everyone is enrolled about equally often
        chosen = list(dict.fromkeys([*turns[draw * people :], *turns]))[:people]
        strangers = outsiders[rng.permutation(np.flatnonzero(~np.isin(outsiders.names, chosen)))[:most]]
        yield Draw(gallery.select(name=chosen), probes.select(name=chosen), strangers)


def _encoded(pipeline: Pipeline, probe: Probe) -> dict:
    return {encoder.key: probe.encoding(encoder) for encoder in pipeline.encoders(probe.face.cropped)}


def _first_verdicts(identifier: Identifier, scenes: Sequence[Scene]) -> list[tuple[np.ndarray, bool] | None]:
    firsts = (found[0].verdict if found else None for found in identifier.examine(scenes))
    return [verdict and (verdict.scores, verdict.rival is not None) for verdict in firsts]
