"""From a user's image to the faces in it that are to be named."""

from collections.abc import Iterable
from io import IOBase
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.vision.detection import faces_unless_cropped
from sparseface.vision.faces import Box, Face, cut, is_blank, whole
from sparseface.vision.images import ImageLike, read_image

Images = ImageLike | Iterable[ImageLike]


class Probe(NamedTuple):
    face: Face
    box: Box
    """In the upright original."""
    origin: Literal["given", "detected", "guessed"]
    """A guess is the whole image, tried because detectors miss covered faces."""


def locate(image: ImageLike, cropped: bool | None, box: Box | None) -> list[Probe]:
    """The most prominent first; none for a blank image."""
    pixels, reduction = read_image(image)
    height, width = pixels.shape[:2]
    if box:
        x, y, across, down = inner = _scaled(box, 1 / reduction)
        overlaps = -across < x < width and -down < y < height
        if not overlaps or min(across, down) < 8 or max(across, down) > 2 * max(width, height):
            raise UnreadableImageError(f"the box {box} is too small, too large or outside the image")
        probes = [Probe(cut(pixels, inner), box, "given")]
    else:
        boxes = faces_unless_cropped(pixels, cropped)
        cropped = boxes is None
        probes = [Probe(cut(pixels, found), _scaled(found, reduction), "detected") for found in boxes or []]
    everything = _scaled((0, 0, width, height), reduction)
    probes = probes or [Probe(whole(pixels), everything, "given" if cropped else "guessed")]
    return [probe for probe in probes if not is_blank(probe.face)]


def checked_box(box: Box | None) -> Box | None:
    if box is not None and (len(box) != 4 or min(box[2:]) <= 0):
        raise SparsefaceError(f"a box is x, y, width and height, the last two positive, not {box}")
    return None if box is None else _scaled(box, 1)


def several(images: Any) -> Iterable[ImageLike]:
    """One image becomes a list of one. An array is a stack of images if its last axis is too long for colours."""
    if isinstance(images, np.ndarray) and images.dtype.kind not in "OU":
        return [images] if images.ndim < 3 or (images.ndim == 3 and images.shape[2] <= 4) else images
    return images if isinstance(images, Iterable) and not isinstance(images, str | bytes | IOBase | Path) else [images]


def _scaled(box: Box, factor: float) -> Box:
    x, y, width, height = (round(float(value) * factor) for value in box)
    return x, y, width, height
