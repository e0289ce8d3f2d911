"""Enrol people, and name faces."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

from sparseface.errors import SkippedImageWarning, SparsefaceError, UnreadableImageError
from sparseface.matching import fusion, papers, pipeline
from sparseface.matching.comparison import Enrolled, InMemory, Probe
from sparseface.matching.pipeline import Method
from sparseface.parallel import Workers, batched
from sparseface.recognition.enrolment import Labelled, admit, enrol
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.identification import BATCH, Identifier
from sparseface.recognition.locating import Images, Locator, framing_of, several
from sparseface.recognition.photos import Applicant, Change, Entry, MemoryStore, Photo, Store, clean_name
from sparseface.recognition.results import Explanation, Result, Verification
from sparseface.recognition.verification import verify
from sparseface.vision.faces import Box
from sparseface.vision.images import ImageLike, describe, is_large

METHODS = ("robust", *papers.METHODS)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise SparsefaceError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


class Recognizer:
    """Names faces by comparing them with enrolled photos.

    Parameters
    ----------
    method : "robust", or the papers' "l1", "bagging", "bolasso", "jobs" or "structomp"
    far : the share of strangers that ``robust`` may name; 0.01 unless given
    project, patch, views : the papers' methods work on ``views`` patches of ``patch`` pixels a side, or on
        bootstrap samples of ``project`` random features
    lam : their lambda, as a fraction of the least one that gives an empty code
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
        lam: float | None = None,
        jobs: int = -1,
    ) -> None:
        check_method(method)
        self.method, self.workers, self._settings = method, Workers(jobs), papers.Settings(project, patch, views, lam)
        if method == "robust" and self._settings != papers.Settings():
            raise SparsefaceError("project, patch, views and lam belong to the papers' methods, not to robust")
        if method != "robust" and far is not None:
            raise SparsefaceError(f"only robust has a calibrated false-accept rate, not {method}")
        far = fusion.DEFAULT_FAR if far is None else far
        self.threshold = fusion.threshold(far) if method == "robust" else papers.THRESHOLD
        self._enrolled: Enrolled | None = None  # built on first use
        self._use(MemoryStore())

    @classmethod
    def open(cls, gallery: str | os.PathLike, method: str = "robust", **options: Any) -> Self:
        """A recogniser of the people in a gallery file. Later enrolments are stored there too."""
        self = cls(method, **options)
        self._use(Gallery(gallery))
        return self

    @property
    def people(self) -> list[str]:
        return list(dict.fromkeys(photo.name for photo in self.photos))

    def enroll(
        self,
        images: Images,
        names: str | Iterable[Any],
        *,
        cropped: bool | None = None,
        box: Box | None = None,
        force: bool = False,
    ) -> Self:
        """Add photos, with one name each or one for all. Each one left out gives a ``SkippedImageWarning``.

        ``cropped`` says that each image is a face and nothing else. None follows the photos enrolled so far,
        or for the first ones decides by looking at a few. ``box`` picks one face of a group photo. ``force`` also
        adds a photo that looks like someone else's, or like no face.
        """
        sources = list(several(images))
        one = isinstance(names, str) or not isinstance(names, Iterable)
        labels = [clean_name(name) for name in ([names] * len(sources) if one else names)]
        if len(labels) != len(sources) or not sources:
            raise SparsefaceError(f"got {len(sources)} images and {len(labels)} names; give one name for each")
        labelled = list(map(Labelled, sources, labels))
        report = enrol(self.store, labelled, pipeline.default(), self.workers, cropped=cropped, box=box, force=force)
        self._use(self.store)
        if not report.read:
            raise SparsefaceError("nothing could be enrolled: " + "; ".join(report.skipped[:3]))
        for message in report.skipped + report.notes:
            warnings.warn(message, SkippedImageWarning, stacklevel=2)
        return self

    def save(self, gallery: str | os.PathLike) -> None:
        """Add the enrolled photos to a gallery file, which is created if need be."""
        applicants = [
            Applicant(photo.source, Entry(photo._replace(id=0), probe), True) for photo, probe in self._entries()
        ]
        conflicts: list[str] = []

        def plan(held: list[Photo]) -> Change:
            admission = admit(applicants, held)
            conflicts[:] = admission.conflicts
            return Change([applicant.entry for applicant in admission.fresh], admission.dropped)

        Gallery(gallery).update(plan)
        for message in conflicts:
            warnings.warn(message, SkippedImageWarning, stacklevel=2)

    def identify(
        self,
        images: Images,
        *,
        top: int = 3,
        cropped: bool | None = None,
        box: Box | None = None,
        min_face: int | None = None,
    ) -> list[Result]:
        """One result for each face, for each track of a video, or for an image without any, in the order of the images.

        ``cropped`` is presumed if all enrolled photos are. ``box`` gives the face's place, for one that no detector
        finds. ``min_face`` is the width in pixels of the smallest face to look for.
        """
        return list(self.stream(images, top=top, cropped=cropped, box=box, min_face=min_face))

    def stream(
        self,
        images: Images,
        *,
        top: int = 3,
        cropped: bool | None = None,
        box: Box | None = None,
        min_face: int | None = None,
    ) -> Iterator[Result]:
        """As :meth:`identify`, but lazily, so that memory does not grow with the images."""
        identifier = self.identifier(top, cropped, box, min_face)
        if self.workers.scheduler:
            identifier.method.prepare(identifier.enrolled)
        batches = batched(enumerate(several(images)), BATCH, lambda item: is_large(item[1]))
        return (result for results in self.workers.map(Identifier.identify, batches, identifier) for result in results)

    def explain(
        self, image: ImageLike, *, top: int = 5, cropped: bool | None = None, box: Box | None = None
    ) -> Explanation:
        """The result for the most prominent face, with its mask, reconstruction, coefficients and evidence."""
        from sparseface.recognition.explanation import explain

        identifier = self.identifier(top, cropped, box)
        try:
            scene = identifier.locator.first_page(image)
        except UnreadableImageError as error:
            raise UnreadableImageError(f"{describe(image) or 'the image'}: {error}") from error
        return explain(identifier, scene, Result(describe(image), "unknown"), self.photos)

    def verify(self, first: ImageLike, second: ImageLike, *, cropped: bool | None = None) -> Verification:
        """Whether two images of one face each show the same person. The enrolled people play no part."""
        if self.method != "robust":
            raise SparsefaceError(f"only robust can verify, not {self.method}")
        return verify(first, second, pipeline.default(), self.threshold, cropped)

    def identifier(
        self, top: int = 3, cropped: bool | None = None, box: Box | None = None, min_face: int | None = None
    ) -> Identifier:
        """All that a worker needs, to name faces with these options."""
        if top < 1:
            raise SparsefaceError(f"top must be at least 1, not {top}")
        if not self.photos:
            raise SparsefaceError("nobody is enrolled")
        robust = pipeline.default()
        locator = Locator(robust, framing_of(cropped, self._cropped), box, min_face)
        method: Method = robust if self.method == "robust" else papers.PaperMethod(self.method, self._settings)
        if self._enrolled is None:
            here = replace(self.workers, scheduler=None)
            source = self.store.source(self.photos, robust if method is robust else None, here)
            self._enrolled = Enrolled([photo.name for photo in self.photos], source)
        return Identifier(locator, method, self._enrolled, self.threshold, top)

    def _use(self, store: Store) -> None:
        self.store, self.photos = store, store.photos()
        self._cropped = [photo.cropped for photo in self.photos]
        self._enrolled = None

    def _entries(self) -> Iterator[tuple[Photo, Probe]]:
        source = self.store.source(self.photos, None, self.workers)
        probes = source if isinstance(source, InMemory) else map(Probe, source.faces(range(len(self.photos))))
        return zip(self.photos, probes, strict=True)
