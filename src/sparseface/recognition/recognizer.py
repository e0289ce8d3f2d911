"""Enrol people, and name faces."""

import os
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sparseface.errors import SkippedImageWarning, SparsefaceError, UnreadableImageError
from sparseface.parallel import Workers, batched
from sparseface.recognition import classic, evidence, robust
from sparseface.recognition.atoms import Atoms
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.photos import Enrolment, Photo, admit, clean_name, framing, prepare
from sparseface.recognition.probes import Images, Probe, checked_box, locate, several
from sparseface.recognition.results import Candidate, Explanation, Result, UsedPhoto
from sparseface.vision.detection import look_cropped
from sparseface.vision.faces import UPRIGHT, Box, Face, Framer, follow
from sparseface.vision.images import ImageLike, NotAnImageError, describe, is_large, resize

METHODS = ("robust", *classic.METHODS)
BATCH = 16
_building = threading.Lock()


class Recognizer:
    """Names faces by coding them over enrolled photos.

    Parameters
    ----------
    method : "robust", or the papers' "l1", "bagging", "bolasso", "jobs" or "structomp"
    far : the share of strangers that ``robust`` may name; 0.01 unless given
    project, patch, views : the papers' methods work on ``views`` patches of ``patch`` pixels a side, or on
        bootstrap samples of ``project`` random features
    jobs : threads to use; -1 for one a core
    """

    def __init__(
        self,
        method: str = "robust",
        *,
        far: float | None = None,
        project: int | None = None,
        patch: int = 12,
        views: int | None = None,
        jobs: int = -1,
    ) -> None:
        if method not in METHODS:
            raise SparsefaceError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        self.method, self.workers, self._views = method, Workers(jobs), classic.Views(project, patch, views)
        if method == "robust" and self._views != classic.Views():
            raise SparsefaceError("project, patch and views belong to the papers' methods, not to robust")
        if method != "robust" and far is not None:
            raise SparsefaceError(f"only robust has a calibrated false-accept rate, not {method}")
        self.threshold = evidence.threshold(0.01 if far is None else far) if method == "robust" else classic.THRESHOLD
        self.photos: list[Photo] = []
        self.people: list[str] = []
        self.without: Collection[str] = ()  # steps of ``robust.STEPS`` to leave out, for ablations
        self._gallery: Gallery | None = None
        self._model: Atoms | classic.Classic | None = None

    @classmethod
    def open(cls, gallery: str | os.PathLike, method: str = "robust", **options: Any) -> Self:
        """A recogniser of the people in a gallery file. Later enrolments are stored there too."""
        self = cls(method, **options)
        self._gallery = Gallery(gallery)
        return self.use(self._gallery.photos())

    def use(self, photos: Iterable[Photo]) -> Self:
        """Recognise these prepared photos' people from now on."""
        self.photos, self._model = list(photos), None
        self.people = list(dict.fromkeys(photo.name for photo in self.photos))
        return self

    def enroll(self, images: Images, names: str | Iterable[Any], *, cropped: bool | None = None) -> Self:
        """Add photos, with one name each or one for all. Each one left out gives a ``SkippedImageWarning``.

        ``cropped`` says that each image is a face and nothing else. None follows the photos enrolled so far,
        or for the first ones decides by looking at a few.
        """
        sources = list(several(images))
        one = isinstance(names, str) or not isinstance(names, Iterable)
        labels = [clean_name(name) for name in ([names] * len(sources) if one else names)]
        if len(labels) != len(sources) or not sources:
            raise SparsefaceError(f"got {len(sources)} images and {len(labels)} names; give one name for each")
        cropped = look_cropped(sources) if cropped is None and not self.photos else self._framing(cropped)
        report = Enrolment()
        photos = prepare(
            [(image, name, cropped) for image, name in zip(sources, labels, strict=True)], report, self.workers
        )
        if not photos:
            raise SparsefaceError("nothing could be enrolled: " + "; ".join(report.skipped[:3]))
        if self._gallery:
            self._gallery.add(photos, report)
            self.use(self._gallery.photos())
        else:
            fresh = list(admit(photos, {p.digest: (p.name, p.cropped) for p in self.photos}, report))
            self.use({photo.digest: photo for photo in self.photos + fresh}.values())
        for message in report.skipped + report.notes:
            warnings.warn(message, SkippedImageWarning, stacklevel=2)
        return self

    def save(self, gallery: str | os.PathLike) -> None:
        """Add the enrolled photos to a gallery file, which is created if need be."""
        report, faces = Enrolment(), self.faces(range(len(self.photos)))
        Gallery(gallery).add([(p.source, p._replace(face=f)) for p, f in zip(self.photos, faces, strict=True)], report)
        for message in report.skipped:
            warnings.warn(message, SkippedImageWarning, stacklevel=2)

    def identify(
        self, images: Images, *, top: int = 3, cropped: bool | None = None, box: Box | None = None
    ) -> list[Result]:
        """One result for each face, or for an image without any, in the order of the images.

        ``cropped`` is presumed if all enrolled photos are. ``box`` gives the face's place, for one
        that no detector finds.
        """
        return list(self.stream(images, top=top, cropped=cropped, box=box))

    def stream(
        self, images: Images, *, top: int = 3, cropped: bool | None = None, box: Box | None = None
    ) -> Iterator[Result]:
        """As :meth:`identify`, but lazily, so that memory does not grow with the images."""
        if top < 1:
            raise SparsefaceError(f"top must be at least 1, not {top}")
        self._build()  # once, before any worker needs it
        options = top, self._framing(cropped), checked_box(box)
        batches = batched(enumerate(several(images)), BATCH, lambda item: is_large(item[1]))
        tasks = ((batch, *options) for batch in batches)
        return (result for results in self.workers.map(Recognizer._identify, tasks, self) for result in results)

    def explain(
        self, image: ImageLike, *, top: int = 5, cropped: bool | None = None, box: Box | None = None
    ) -> Explanation:
        """The result for the most prominent face, with its mask, reconstruction and coefficients.

        Its box is the one that the pictures show: the detector's, before :meth:`identify` would refine it.
        """
        from sparseface.recognition.reasons import find_reasons

        model = self.model
        try:
            located = locate(image, self._framing(cropped), checked_box(box))
        except UnreadableImageError as error:
            raise UnreadableImageError(f"{describe(image) or 'the image'}: {error}") from error
        if not located:
            raise SparsefaceError("the image is blank, so there is nothing to explain")
        face, place, _ = located[0]
        framer, pose = Framer(face, clean=False), UPRIGHT
        if isinstance(model, Atoms):
            (findings,) = robust.examine(model, [face], self.without)
            scores = evidence.scores(model, findings)
            coefficients, mask, rebuilt, pose = find_reasons(model, face, findings, int(scores.argmax()), self.faces)
        else:
            ((scores, coefficients, mask),) = model.code([face])
            rebuilt = (model.pixels @ coefficients).reshape(classic.SHAPE)
        weights = abs(coefficients) / (abs(coefficients).sum() or 1)
        heaviest = [k for k in np.argsort(-weights)[:6].tolist() if weights[k] >= 0.01]
        used = [
            UsedPhoto(self.photos[k].name, self.photos[k].source, float(weights[k]), _bytes(Framer(enrolled)()))
            for k, enrolled in zip(heaviest, self.faces(heaviest), strict=True)
        ]
        probe, aligned, mask, rebuilt = (
            _bytes(resize(a.astype(np.float32), place[:1:-1])) for a in (framer(), framer(pose), 255 * mask, rebuilt)
        )
        verdict = self._verdict(Result(describe(image), "unknown", box=place), scores, top)
        return Explanation(
            **vars(verdict), probe=probe, aligned=aligned, mask=mask > 127, reconstruction=rebuilt,
            coefficients=coefficients, photos=used,
        )  # fmt: skip

    def scores(self, faces: Sequence[Face]) -> np.ndarray:
        """(faces, people) scores of faces that have been located already."""
        return np.array([scores for scores, _ in self._assess(faces)])

    def faces(self, which: Iterable[int]) -> list[Face]:
        """The stored faces of ``photos[which]``."""
        photos = [self.photos[k] for k in which]
        if self._gallery:
            return self._gallery.faces([photo.digest for photo in photos])
        faces = [photo.face for photo in photos if photo.face]
        if len(faces) < len(photos):
            raise SparsefaceError("these photos' faces are in a gallery file: use Recognizer.open")
        return faces

    def __getstate__(self) -> dict:
        """A cluster's workers need the model alone: no pixels, and no second copy of the features."""
        if not self.workers.scheduler:
            return vars(self)
        stubs = [photo._replace(face=None, features=None) for photo in self.photos]  # type: ignore[arg-type]
        return vars(self) | {"photos": stubs, "workers": Workers(1)}

    def _framing(self, cropped: bool | None) -> bool | None:
        return framing(cropped, [photo.cropped for photo in self.photos])

    @property
    def model(self) -> Atoms | classic.Classic:
        """The enrolled photos in the form that the method needs, built on first use."""
        return self._build()

    def _build(self) -> Atoms | classic.Classic:
        if not self.photos:
            raise SparsefaceError("nobody is enrolled")
        with _building:
            if self._model is None:
                number = {name: k for k, name in enumerate(self.people)}
                labels = np.array([number[photo.name] for photo in self.photos])
                if self.method == "robust":
                    self._model = Atoms(self.photos, labels)
                else:
                    self._model = classic.Classic(self.method, self.faces(range(len(labels))), labels, self._views)
        return self._model

    def _identify(self, task: tuple[list[tuple[int, ImageLike]], int, bool | None, Box | None]) -> list[Result]:
        batch, top, cropped, box = task
        pending: list[tuple[Result, Probe | None]] = []
        for index, image in batch:
            faceless = Result(describe(image), "no_face", index=index)
            try:
                probes: list[Probe | None] = list(locate(image, cropped, box))
                pending += [(faceless, probe) for probe in probes or [None]]
            except NotAnImageError:
                continue
            except UnreadableImageError as error:
                pending.append((replace(faceless, status="unreadable", reason=str(error)), None))
        assessed, results = iter(self._assess([probe.face for _, probe in pending if probe])), []
        for result, probe in pending:
            if probe:
                scores, pose = next(assessed)
                place = follow(probe.box, pose) if probe.origin == "detected" else probe.box
                verdict = self._verdict(replace(result, box=place), scores, top)
                result = verdict if verdict.name or probe.origin != "guessed" else result
            results.append(result)
        return results

    def _assess(self, faces: Sequence[Face]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each face's scores and pose."""
        model = self.model
        if not faces:
            return []
        if isinstance(model, Atoms):
            return [(evidence.scores(model, found), found.pose) for found in robust.examine(model, faces, self.without)]
        return [(scores, UPRIGHT) for scores, _, _ in model.code(list(faces))]

    def _verdict(self, result: Result, scores: np.ndarray, top: int) -> Result:
        ranked = [
            Candidate(self.people[k], round(float(scores[k]), 4)) for k in np.argsort(-scores, kind="stable")[:top]
        ]
        named = ranked[0].score >= self.threshold
        return replace(
            result, status="match" if named else "unknown", name=ranked[0].name if named else None,
            score=ranked[0].score, threshold=self.threshold, candidates=ranked,
        )  # fmt: skip


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.round().clip(0, 255).astype(np.uint8)
