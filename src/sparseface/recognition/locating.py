"""From a user's image to the faces in it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from io import IOBase
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.matching.comparison import Probe
from sparseface.matching.pipeline import Pipeline
from sparseface.vision.detection import FOUND, prominence, turned
from sparseface.vision.faces import LARGEST_BOX, SMALLEST_BOX, Box, Detection, cut, everything, is_blank, overlap
from sparseface.vision.images import ImageLike, Picture, read_image, read_pages
from sparseface.vision.landmarks import scaling

Images = ImageLike | Iterable[ImageLike]

FACE_LIKENESS = 0.27  # bare, evenly lit crops have 0.25 to 0.65, and scenes and things at most 0.26
_LIKENESS_IF_TOLD = 0.22  # that it is a face; 98% of pictures of things have less
_PLAIN_LIKENESS = 0.45  # the cascade also finds faces in parts of a badly lit one, but those have less
_CROP_SHAPES = 0.6, 0.95  # width over height
_FILLS = 0.6  # of an image's width: a face this wide leaves no room around it
_CONVINCING = 0.7  # the confidence at which a detection overrules the user's word that the image is a crop
_WITHIN_BOX = 0.6
_ENOUGH_PIXELS = 72  # across a face; a smaller one is read again from the full-size photo
_NEARLY_ALL = 0.99  # of a gallery; among thousands of dark crops, a detector takes the odd one for a scene
_LOOKED_AT = 8  # images, in judging whether a set of them are crops


class Framing(Enum):
    PHOTO = auto()
    CROP = auto()
    LIKELY_CROP = auto()
    """The gallery is of crops, so this is one unless it is large and plainly a photo."""


class Sighting(NamedTuple):
    probe: Probe
    to_photo: np.ndarray
    """The map from the face's pixels to the upright original."""
    prominence: float = 1.0
    doubtful: bool = False
    """Only a match can show that this is a face."""

    @property
    def detection(self) -> Detection:
        """In the upright original."""
        return self.probe.face.detection.mapped(self.to_photo)


@dataclass(frozen=True)
class Locator:
    pipeline: Pipeline
    framing: Framing = Framing.PHOTO
    box: Box | None = None
    min_face: int | None = None

    def __post_init__(self) -> None:
        if self.box is not None:
            if len(self.box) != 4 or not np.isfinite(self.box).all() or min(self.box[2:]) <= 0:
                raise SparsefaceError(f"a box is x, y, width and height, the last two positive, not {self.box}")
            object.__setattr__(self, "box", tuple(round(float(value)) for value in self.box))
        if self.min_face is not None and self.min_face < SMALLEST_BOX:
            raise SparsefaceError(f"min_face must be at least {SMALLEST_BOX} pixels, not {self.min_face}")

    def pages(self, image: ImageLike) -> Iterator["Scene"]:
        for picture in read_pages(image):
            yield Scene(self, picture, partial(_page, image, picture.page or 0))

    def first_page(self, image: ImageLike) -> "Scene":
        return Scene(self, read_image(image), partial(read_image, image))


class Scene:
    """One image or page, searched only as far as is asked."""

    def __init__(self, locator: Locator, picture: Picture, read_again: Callable[[int], Picture]) -> None:
        self.locator, self.picture, self._read_again = locator, picture, read_again
        self._detected: list[Sighting] | None = None
        self.sightings = [each for each in self._search() if not is_blank(each.probe.face)]
        """The most prominent first; none for a blank image."""

    def within_crop(self) -> list[Sighting]:
        """The faces in a supposed crop that does not look like one, and is really a scene around them."""
        if len(self.sightings) != 1 or not self.sightings[0].probe.face.cropped or self.locator.box:
            return []
        if not self._has_crop_shape():
            return self._leaving_room()
        if looks_like_a_face(self.sightings[0].probe, self.locator.pipeline):
            return []
        pipeline = self.locator.pipeline
        found = [each for each in self._leaving_room() if each.probe.face.detection.confidence >= _CONVINCING]
        return [each for each in found if pipeline.deep or looks_like_a_face(each.probe, pipeline, _PLAIN_LIKENESS)]

    def subjects(self) -> list[Sighting]:
        """The faces that enrolment chooses from."""
        return self.within_crop() or self.sightings

    def is_surely_a_face(self, sighting: Sighting) -> bool:
        face = sighting.probe.face
        if sighting.doubtful:
            return False
        if face.detection.landmarks is not None or not (face.cropped or self.locator.box):
            return face.detection.confidence >= _CONVINCING
        if face.cropped and face.box[2] > face.box[3]:  # wider than high, as a scene is
            return looks_like_a_face(sighting.probe, self.locator.pipeline, _PLAIN_LIKENESS)
        told = not face.cropped or (self.locator.framing is not Framing.LIKELY_CROP and self._has_crop_shape())
        if looks_like_a_face(sighting.probe, self.locator.pipeline, _LIKENESS_IF_TOLD if told else FACE_LIKENESS):
            return True
        return face.cropped and self.shows_a_face() and not self._leaving_room()

    def shows_a_face(self) -> bool:
        return any(not each.doubtful for each in self._detect())

    def is_crop(self) -> bool:
        """Whether the image has a face's proportions, and no face in it leaves room around it."""
        return self._has_crop_shape() and not self._leaving_room()

    def _has_crop_shape(self) -> bool:
        height, width = self.picture.pixels.shape[:2]
        return _CROP_SHAPES[0] < width / height < _CROP_SHAPES[1]

    def _is_small(self) -> bool:
        return max(self.picture.pixels.shape) <= LARGEST_BOX

    def _is_supposed_crop(self) -> bool:
        """Whether it is said to be a crop, or likely to be one, and has the size and shape of one."""
        return self.locator.framing is not Framing.PHOTO and self._is_small() and self._has_crop_shape()

    def _search(self) -> list[Sighting]:
        framing = self.locator.framing
        if self.locator.box:
            return [self._given(self.locator.box)]
        if framing is Framing.CROP or (framing is Framing.LIKELY_CROP and (self._is_small() or self.is_crop())):
            return [self._whole()]
        # Detectors miss heavily covered faces, so without a sure one the whole image is tried too.
        return self._detect() if self.shows_a_face() else [*self._detect(), self._whole()._replace(doubtful=True)]

    def _whole(self) -> Sighting:
        return self._sighting(self.picture.pixels, 0, Detection(everything(self.picture.pixels)))

    def _given(self, box: Box) -> Sighting:
        if box[2] < _ENOUGH_PIXELS * self.picture.reduction:
            self._enlarge(_ENOUGH_PIXELS * self.picture.reduction / box[2])
        height, width = self.picture.pixels.shape[:2]
        inner = Detection(box).mapped(np.linalg.inv(self._to_original()))
        x, y, across, down = inner.box
        inside = min(x + across, width) - max(x, 0), min(y + down, height) - max(y, 0)
        if min(inside) < SMALLEST_BOX or max(across, down) > 2 * max(width, height):
            raise UnreadableImageError(f"the box {box} is too small, too large or outside the image")
        given = self._sighting(self.picture.pixels, 0, inner)
        return given if given.probe.face.cropped or self.locator.framing is not Framing.PHOTO else self._aligned(given)

    def _aligned(self, given: Sighting) -> Sighting:
        """A user's box is rough, so a face that the network finds in it takes its place."""
        face, pipeline = given.probe.face, self.locator.pipeline
        for found in pipeline.detector(face.pixels, 1, False).detections if pipeline.deep else []:
            if found.confidence >= _CONVINCING and overlap(found.box, face.box) > _WITHIN_BOX:
                return self._sighting(
                    self.picture.pixels, 0, found.mapped(np.linalg.inv(self._to_original()) @ given.to_photo)
                )
        return given

    def _leaving_room(self) -> list[Sighting]:
        width = self.picture.reduction * self.picture.pixels.shape[1]
        found = [each for each in self._detect() if not each.doubtful]
        return found if found and found[0].detection.box[2] < _FILLS * width else []

    def _detect(self) -> list[Sighting]:
        if self._detected is None:
            self._enlarge(self._zoom())
            detector, pixels = self.locator.pipeline.detector, self.picture.pixels
            turns, detections = detector(pixels, min(self._zoom(), 1), self._may_be_turned())
            if detections:
                self._enlarge(_ENOUGH_PIXELS / min(each.box[2] for each in detections))
            before, upright = np.rot90(pixels, turns).shape, turned(self.picture.pixels, turns)
            larger = scaling(before, upright.shape)
            self._detected = [self._sighting(upright, turns, each.mapped(larger)) for each in detections]
        return self._detected

    def _may_be_turned(self) -> bool:
        """Trying all four turns of each unknown crop would take longer than judging it."""
        return self.locator.framing is not Framing.CROP and not self._is_supposed_crop()

    def _zoom(self) -> float:
        detector, shape = self.locator.pipeline.detector, self.picture.pixels.shape
        if self.locator.min_face:
            return detector.zoom(shape, self.locator.min_face / self.picture.reduction)
        return detector.zoom(shape, detector.least_in_crop * shape[1] if self._is_supposed_crop() else None)

    def _enlarge(self, factor: float) -> None:
        """Read more of the original's pixels, if it has more."""
        if factor > 1 and self.picture.reduction > 1:
            larger = self._read_again(math.ceil(factor * max(self.picture.pixels.shape[:2])))
            self.picture = replace(self.picture, pixels=larger.pixels, reduction=larger.reduction)

    def _to_original(self) -> np.ndarray:
        return scaling((1, 1), (self.picture.reduction,) * 2)  # type: ignore[arg-type]

    def _sighting(self, upright: np.ndarray, turns: int, detection: Detection) -> Sighting:
        face, back = cut(upright, detection)
        height, width = upright.shape[:2]
        for _ in range(turns):  # undo one quarter turn
            back, height, width = np.array([[0, -1, height - 1], [1, 0, 0], [0, 0, 1]]) @ back, width, height
        size = prominence(detection, upright.shape)
        return Sighting(Probe(face), self._to_original() @ back, size, detection.confidence < FOUND)


def looks_like_a_face(probe: Probe, pipeline: Pipeline, least: float = FACE_LIKENESS) -> bool:
    return bool(probe.encoding(pipeline.gradients).likeness >= least)


def framing_of(cropped: bool | None, enrolled: Sequence[bool]) -> Framing:
    """Unless told, crops are presumed where there are ``enrolled`` photos and nearly all are crops."""
    if cropped is None and enrolled and sum(enrolled) >= _NEARLY_ALL * len(enrolled):
        return Framing.LIKELY_CROP
    return Framing.CROP if cropped else Framing.PHOTO


def look_cropped(images: Sequence[ImageLike], pipeline: Pipeline) -> bool:
    """Whether most of a few of the images are crops."""
    votes, locator = [], Locator(pipeline, Framing.CROP)
    for image in images[:: -(-len(images) // _LOOKED_AT)]:
        with suppress(UnreadableImageError):
            scene = locator.first_page(image)
            looks = (looks_like_a_face(each.probe, pipeline) for each in scene.sightings)
            votes.append(scene.is_crop() and (any(looks) or scene.shows_a_face()))
    return 2 * sum(votes) > len(votes)


def several(images: Any) -> Iterable[ImageLike]:
    """One image becomes a list of one. An array is a stack of images if its last axis is too long for colours."""
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OU":
        return [images] if images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4) else images
    return images if isinstance(images, Iterable) and not isinstance(images, str | bytes | IOBase | Path) else [images]


def _page(image: ImageLike, page: int, side: int) -> Picture:
    return next(islice(read_pages(image, side), page, None))
