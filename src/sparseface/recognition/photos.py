"""An enrolled photo, and the way from a user's image to one."""

import hashlib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.parallel import Workers, batched
from sparseface.vision import deep
from sparseface.vision.detection import faces_unless_cropped, prominence
from sparseface.vision.faces import Face, Framer, cut, is_blank, whole
from sparseface.vision.features import Features, extract
from sparseface.vision.images import ImageLike, NotAnImageError, describe, is_large, read_image

DOMINANCE = 2  # how much more prominent than any other a face must be, to be taken for the subject


class Photo(NamedTuple):
    name: str
    source: str
    """The file's name, without its folder."""
    digest: str
    """SHA-256 of the decoded pixels."""
    cropped: bool
    features: Features
    embedding: np.ndarray | None
    face: Face | None
    """None while it is left in the gallery file."""


@dataclass
class Enrolment:
    """What became of the images."""

    added: int = 0
    known: int = 0
    dropped: int = 0
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def clean_name(name: object) -> str:
    """Composed and decomposed accents spell one name."""
    text = unicodedata.normalize("NFC", str(name)).strip()
    if name is None or not text or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise SparsefaceError(f"a name must be printable text, not {name!r}")
    return text


def framing(cropped: bool | None, enrolled: list[bool]) -> bool | None:
    """Unless told, crops are presumed (None) where there are ``enrolled`` photos and all are crops."""
    return False if cropped is None and not (enrolled and all(enrolled)) else cropped


def make_photo(name: str, source: str, digest: str, face: Face, embed: bool = True) -> Photo:
    embedding = deep.embed(face) if embed and deep.available() else None
    return Photo(name, source, digest, face.cropped, extract(Framer(face)()), embedding, face)


def prepare(
    labelled: Iterable[tuple[ImageLike, str, bool | None]], report: Enrolment, workers: Workers
) -> list[tuple[str, Photo]]:
    """From (image, name, cropped) to (label for messages, photo). Failures go into the ``report``."""
    photos, batches = [], batched(enumerate(labelled), 8, lambda item: is_large(item[1][0]))
    for batch in workers.map(_prepare, list(batches), label="Reading"):
        for label, photo, remark in batch:
            if photo:
                photos.append((label, photo))
            if remark:
                (report.notes if photo else report.skipped).append(f"{label}: {remark}")
    return photos


def admit(
    photos: list[tuple[str, Photo]], known: dict[str, tuple[str, bool]], report: Enrolment, recut: bool = False
) -> Iterator[Photo]:
    """Those that are new to ``known``, which maps a digest to its name and whether it is cropped.

    A photo first enrolled by detection and now as cropped is new: the user is correcting a mistake. The
    reverse may be a forgotten flag, so it takes ``recut``.
    """
    for label, photo in photos:
        name, cropped = known.get(photo.digest, (photo.name, None))
        if name != photo.name:
            report.skipped.append(f"{label}: the same photo is enrolled as {name}, so it was not added to {photo.name}")
        elif cropped is None or photo.cropped > cropped or (recut and photo.cropped != cropped):
            known[photo.digest] = name, photo.cropped
            report.added += 1
            yield photo
        else:
            report.known += 1


def _prepare(
    _: None, batch: list[tuple[int, tuple[ImageLike, str, bool | None]]]
) -> list[tuple[str, Photo | None, str]]:
    outcomes: list[tuple[str, Photo | None, str]] = []
    for index, (image, name, cropped) in batch:
        label = describe(image) or f"image {index}"
        try:
            pixels = read_image(image).pixels
            if not name:
                raise UnreadableImageError("its place and name do not say whose it is; enrol it with --name")
            face, note = _subject(pixels, cropped)
            if is_blank(face):
                raise UnreadableImageError("it is blank")
            digest = hashlib.sha256(str(pixels.shape).encode() + pixels.tobytes()).hexdigest()
            outcomes.append((label, make_photo(clean_name(name), Path(label).name, digest, face), note))
        except NotAnImageError:
            continue
        except SparsefaceError as error:
            outcomes.append((label, None, str(error)))
    return outcomes


def _subject(pixels: np.ndarray, cropped: bool | None) -> tuple[Face, str]:
    boxes = faces_unless_cropped(pixels, cropped)
    if boxes is None:
        return whole(pixels), ""
    if not boxes:
        raise UnreadableImageError("no face found; if the image is a face and nothing else, use --cropped")
    if len(boxes) > 1 and prominence(boxes[0], pixels) < DOMINANCE * prominence(boxes[1], pixels):
        raise UnreadableImageError(f"it shows {len(boxes)} faces and none is clearly the subject; crop it to one")
    x, y, width, height = boxes[0]
    place = f"{(x + width / 2) / pixels.shape[1]:.0%} across and {(y + height / 2) / pixels.shape[0]:.0%} down"
    note = f"of {len(boxes)} faces, took the one {place}, as the largest and most central" * (len(boxes) > 1)
    return cut(pixels, boxes[0]), note
