"""Enrol people, and name faces."""

import os
import threading
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from PIL import Image

from sparseface.errors import SkippedImageWarning, SparsefaceError, UnreadableImageError
from sparseface.parallel import Workers, batched
from sparseface.recognition import classic, evidence, robust
from sparseface.recognition.atoms import Atoms
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.photos import Enrolment, Photo, admit, clean_name, prepare
from sparseface.recognition.results import Candidate, Explanation, Result, UsedPhoto
from sparseface.vision.detection import find_faces, look_cropped
from sparseface.vision.faces import Box, Face, Framer, cut, is_blank, whole
from sparseface.vision.files import File
from sparseface.vision.images import ImageLike, NotAnImageError, describe, read_image, resize

METHODS = ("robust", *classic.METHODS)
BATCH = 8
Images = ImageLike | Iterable[ImageLike]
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
        sources = list(_several(images))
        labels = [clean_name(names)] * len(sources) if isinstance(names, str) else [clean_name(n) for n in names]
        if len(labels) != len(sources) or not sources:
            raise SparsefaceError(f"got {len(sources)} images and {len(labels)} names; give one name for each")
        if cropped is None:
            cropped = self._all_cropped() if self.photos else look_cropped(sources[:: -(-len(sources) // 8)])
        report = Enrolment()
        photos = prepare(
            [(image, name, cropped) for image, name in zip(sources, labels, strict=True)],
            report,
            self.workers,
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

        ``cropped`` is true by default if all enrolled photos are. ``box`` gives the face's place, for one
        that no detector finds.
        """
        return list(self.stream(images, top=top, cropped=cropped, box=box))

    def stream(
        self, images: Images, *, top: int = 3, cropped: bool | None = None, box: Box | None = None
    ) -> Iterator[Result]:
        """As :meth:`identify`, but lazily, so that memory does not grow with the images."""
        if top < 1:
            raise SparsefaceError(f"top must be at least 1, not {top}")
        self._model = self.model  # built once, before any worker needs it
        options = top, self._all_cropped() if cropped is None else cropped, _checked(box)
        tasks = ((batch, *options) for batch in batched(enumerate(_several(images)), BATCH))
        return (result for results in self.workers.map(Recognizer._identify, tasks, self) for result in results)

    def explain(
        self, image: ImageLike, *, top: int = 5, cropped: bool | None = None, box: Box | None = None
    ) -> Explanation:
        """The result for the most prominent face, with its mask, reconstruction and coefficients."""
        from sparseface.recognition.reconstruction import reconstruct

        model = self.model
        try:
            located, _ = _locate(image, self._all_cropped() if cropped is None else cropped, _checked(box))
        except UnreadableImageError as error:
            raise UnreadableImageError(f"{describe(image) or 'the image'}: {error}") from error
        if not located:
            raise SparsefaceError("the image is blank, so there is nothing to explain")
        face, place = located[0]
        probe = aligned = Framer(face, clean=False)()
        if isinstance(model, Atoms):
            (findings,) = robust.examine(model, [face], self.without)
            scores = evidence.scores(model, findings)
            coefficients, mask, rebuilt, aligned = reconstruct(model, face, findings, int(scores.argmax()), self.faces)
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
            _bytes(resize(a.astype(np.float32), place[:1:-1])) for a in (probe, aligned, 255 * mask, rebuilt)
        )
        verdict = self._verdict(Result(describe(image), "unknown", box=place), scores, top)
        return Explanation(
            **vars(verdict), probe=probe, aligned=aligned, mask=mask > 127, reconstruction=rebuilt,
            coefficients=coefficients, photos=used,
        )  # fmt: skip

    def scores(self, faces: Sequence[Face]) -> np.ndarray:
        """(faces, people) scores of faces that have been located already."""
        model = self.model
        if not faces:
            return np.zeros((0, len(self.people)))
        if isinstance(model, Atoms):
            return np.array([evidence.scores(model, found) for found in robust.examine(model, faces, self.without)])
        return np.array([scores for scores, _, _ in model.code(list(faces))])

    def faces(self, which: Iterable[int]) -> list[Face]:
        """The stored faces of ``photos[which]``."""
        photos = [self.photos[k] for k in which]
        return self._gallery.faces([p.digest for p in photos]) if self._gallery else [p.face for p in photos if p.face]

    def __getstate__(self) -> dict:
        """A cluster's workers need the model alone: no pixels, and no second copy of the features."""
        stubs = [photo._replace(face=None, features=None) for photo in self.photos]  # type: ignore[arg-type]
        return vars(self) | {"photos": stubs, "workers": Workers(1)} if self.workers.scheduler else vars(self)

    def _all_cropped(self) -> bool:
        return all(photo.cropped for photo in self.photos)

    @property
    def model(self) -> Atoms | classic.Classic:
        """The enrolled photos in the form that the method needs, built on first use."""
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

    def _identify(self, task: tuple[list[tuple[int, ImageLike]], int, bool, Box | None]) -> list[Result]:
        batch, top, cropped, box = task
        pending: list[tuple[Result, Face | None, bool]] = []
        for index, image in batch:
            blank = Result(describe(image), "no_face", index=index)
            try:
                located, guessed = _locate(image, cropped, box)
                pending += [(replace(blank, box=place), face, guessed) for face, place in located] or [
                    (blank, None, False)
                ]
            except NotAnImageError:
                continue
            except UnreadableImageError as error:
                pending.append((replace(blank, status="unreadable", reason=str(error)), None, False))
        scores, results = iter(self.scores([face for _, face, _ in pending if face])), []
        for result, face, guessed in pending:
            verdict = self._verdict(result, next(scores), top) if face else result
            results.append(replace(result, box=None) if guessed and verdict.status != "match" else verdict)
        return results

    def _verdict(self, result: Result, scores: np.ndarray, top: int) -> Result:
        ranked = [
            Candidate(self.people[k], round(float(scores[k]), 4)) for k in np.argsort(-scores, kind="stable")[:top]
        ]
        named = ranked[0].score >= self.threshold
        return replace(
            result, status="match" if named else "unknown", name=ranked[0].name if named else None,
            score=ranked[0].score, threshold=self.threshold, candidates=ranked,
        )  # fmt: skip


def _locate(image: ImageLike, cropped: bool, box: Box | None) -> tuple[list[tuple[Face, Box]], bool]:
    """The faces with their boxes in the original, and whether the whole image stands in for a missed face."""
    pixels, reduction = read_image(image)
    height, width = pixels.shape[:2]
    if box:
        x, y, across, down = (round(value / reduction) for value in box)
        if (
            x >= width
            or y >= height
            or x + across <= 0
            or y + down <= 0
            or min(across, down) < 8
            or max(across, down) > 2 * max(width, height)
        ):
            raise UnreadableImageError(f"the box {box} is too small, too large or outside the image")
        boxes = [(x, y, across, down)]
    else:
        boxes = [] if cropped else find_faces(pixels)
    faces = [(cut(pixels, b), b) for b in boxes] or [(whole(pixels), (0, 0, width, height))]
    located = [(face, box or tuple(round(v * reduction) for v in b)) for face, b in faces if not is_blank(face)]
    return located, not (boxes or cropped)  # type: ignore[return-value]


def _checked(box: Box | None) -> Box | None:
    if box is None:
        return None
    if len(box) != 4 or min(box[2:]) <= 0:
        raise SparsefaceError(f"a box is x, y, width and height, the last two positive, not {box}")
    return int(box[0]), int(box[1]), int(box[2]), int(box[3])


def _several(images: Any) -> Iterable[ImageLike]:
    one_array = (
        isinstance(images, np.ndarray)
        and images.dtype != object
        and images.dtype.kind != "U"
        and (images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4))
    )
    return [images] if one_array or isinstance(images, str | os.PathLike | File | Image.Image) else images


def _bytes(image: np.ndarray) -> np.ndarray:
    return image.round().clip(0, 255).astype(np.uint8)
