"""Turn files, Pillow images and arrays into upright 8-bit pixels."""

import os
import threading
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from sparseface.errors import UnreadableImageError
from sparseface.vision.files import File
from sparseface.vision.formats import check_size, explained, is_animation, opened, still_pages

ImageLike = str | os.PathLike | File | Image.Image | np.ndarray

WORKING_SIDE = 1500  # larger images are reduced by a whole factor, to between this and twice this
HUGE_PIXELS = 50_000_000  # decoding takes about 12 bytes a pixel, so larger images take turns
BACKDROP = 128  # the grey behind transparent pixels, against which both dark and light ones show
_GREY_SAMPLE_STEP = 16  # pixels between those that are looked at first for colour
# For each EXIF orientation: whether to transpose, and then OpenCV's code for the flip.
_UPRIGHTING = {
    2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0),
}  # fmt: skip
_decoding_huge = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """An image, or one page or frame of it."""

    pixels: np.ndarray
    """uint8, (height, width) or (height, width, 3) in RGB order."""
    reduction: float = 1.0
    """Pixels of the upright original to one of these."""
    page: int | None = None
    """Which page or frame it is, from 0; None for a single image."""
    seconds: float | None = None
    """When this frame of an animation starts."""


class Original(NamedTuple):
    pixels: np.ndarray
    has_more_pages: bool


def read_image(source: ImageLike, side: int | None = WORKING_SIDE) -> Picture:
    """A file's main image or first page, or the current frame of a Pillow image.

    It is reduced by a whole factor, to a longer side of at least ``side``. None keeps every pixel, and then a path
    gives exactly the pixels of its Pillow image; otherwise a JPEG file is reduced as it is decoded, which is faster.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source, side)
    if isinstance(source, Image.Image):
        with explained():
            return _from_pillow(source, side)
    with opened(_as_file(source)) as image:
        return _from_file(image, side)


def read_original(source: ImageLike) -> Original:
    """As :func:`read_image` at full size, and whether that leaves pages or frames of a file unread."""
    if isinstance(source, np.ndarray | Image.Image):  # of a Pillow image, the caller has chosen the frame
        return Original(read_image(source, None).pixels, False)
    with opened(_as_file(source)) as image:
        return Original(_from_file(image, None).pixels, _pages(image, None) is not None)


def read_pages(source: ImageLike, side: int | None = WORKING_SIDE) -> Iterator[Picture]:
    """Every page or frame, each decoded when it is asked for. Thumbnails, previews and depth maps are left out.

    A damaged page raises ``UnreadableImageError`` in its turn, after those before it.
    """
    if isinstance(source, np.ndarray):
        yield _from_array(source, side)
    elif isinstance(source, Image.Image):
        with explained():
            current = source.tell()
            try:
                yield from _pages(source, side) or [_from_pillow(source, side)]
            finally:
                with suppress(ValueError):  # its owner may have closed it by now
                    source.seek(current)
    else:
        with opened(_as_file(source)) as image:
            if pages := _pages(image, side):
                yield from pages
                return
            picture = _from_file(image, side)
        yield picture  # with the file closed, and its full-size pixels freed


def describe(source: ImageLike) -> str | None:
    """The file name to report, if there is one."""
    if isinstance(source, str | os.PathLike):
        return str(File(Path(source)))
    return str(source) if isinstance(source, File) else None


def is_large(source: ImageLike) -> bool:
    """Whether it looks like a whole photo's worth of work, without decoding it."""
    if isinstance(source, np.ndarray | Image.Image):
        return bool(np.prod(source.size) > 500_000)
    with suppress(Exception):  # reading it will say what is wrong
        return _as_file(source).size() > 100_000
    return False


def grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def to_bytes(levels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(levels.round().clip(0, 255), np.uint8)


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """To (height, width). Enlarging by area would leave steps, whose gradients are all upright."""
    if pixels.shape[:2] == shape:
        return pixels
    shrinking = shape[0] <= pixels.shape[0] and shape[1] <= pixels.shape[1]
    if not shrinking and (shape[0] < pixels.shape[0] or shape[1] < pixels.shape[1]):
        pixels = resize(pixels, (min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])))
    return cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def _as_file(source: object) -> File:
    if isinstance(source, File):
        return source
    if isinstance(source, str | os.PathLike):
        return File(Path(source))
    raise UnreadableImageError(f"expected a path, a Pillow image or an array, not {type(source).__name__}")


def _pages(image: Image.Image, side: int | None) -> Iterator[Picture] | None:
    """None for a single image."""
    if is_animation(image):
        return _frames(image, side)
    frames = still_pages(image)
    return _stills(image, frames, side) if len(frames) > 1 else None


def _stills(image: Image.Image, frames: list[int], side: int | None) -> Iterator[Picture]:
    for page, frame in enumerate(frames):
        image.seek(frame)
        yield replace(_from_pillow(image, side), page=page)


def _frames(image: Image.Image, side: int | None) -> Iterator[Picture]:
    milliseconds = 0
    for page, frame in enumerate(ImageSequence.Iterator(image)):
        yield replace(_from_pillow(frame, side), page=page, seconds=milliseconds / 1000)
        milliseconds += frame.info.get("duration", 0)  # WebP gives it only once the frame is decoded


def _from_file(image: Image.Image, side: int | None) -> Picture:
    """Drafting changes the image, so it is only for those that we opened."""
    original = max(image.size)
    if side and image.format in ("JPEG", "MPO"):
        factor = max(original // side, 1)
        image.draft(None, (image.width // factor or 1, image.height // factor or 1))
    pixels = _from_pillow(image, side).pixels
    return Picture(pixels, original / max(pixels.shape[:2]))


def _from_pillow(image: Image.Image, side: int | None) -> Picture:
    check_size(*image.size)
    with _decoding_huge if image.width * image.height > HUGE_PIXELS else nullcontext():
        picture = _from_array(_as_array(image), side)
    return replace(picture, pixels=_upright(picture.pixels, image))


def _as_array(image: Image.Image) -> np.ndarray:
    image.load()  # which may change its mode
    if image.mode[0] in "IF":  # more than 8 bits, which a conversion would clip
        levels, transparent = np.asarray(image), image.info.get("transparency")
        return levels if transparent is None else np.dstack([levels, levels != transparent])
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """Pillow's ``exif_transpose`` copies the full-size image, and fails on any tag that it cannot write back."""
    try:
        transpose, flip = _UPRIGHTING[image.getexif()[ExifTags.Base.Orientation]]
    except Exception:  # no orientation, or damaged metadata around good pixels
        return pixels
    pixels = cv2.transpose(pixels) if transpose else pixels
    return pixels if flip is None else cv2.flip(pixels, flip)


def _from_array(array: np.ndarray, side: int | None) -> Picture:
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
        raise UnreadableImageError(f"expected (height, width) or (height, width, 3) pixels, not {array.shape}")
    height, width = array.shape[:2]
    check_size(width, height)
    factor = max(max(height, width) // side, 1) if side else 1
    shape = -(-height // factor), -(-width // factor)
    if array.shape[2:] in ((2,), (4,)):
        pixels = _visible(array, shape)
    else:
        pixels = resize(np.ascontiguousarray(_eight_bit(array[..., 0] if array.shape[2:] == (1,) else array)), shape)
    # A sample shows that most colour images are so, and spares them a pass over every pixel.
    if pixels.ndim == 3 and _is_grey(pixels[::_GREY_SAMPLE_STEP, ::_GREY_SAMPLE_STEP]) and _is_grey(pixels):
        pixels = np.ascontiguousarray(pixels[..., 0])
    return Picture(pixels, max(height, width) / max(shape))


def _is_grey(pixels: np.ndarray) -> bool:
    return np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(pixels[..., 1], pixels[..., 2])


def _eight_bit(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    values = array.astype(np.float32)
    if not np.isfinite(values).all():
        raise UnreadableImageError("the pixels contain NaN or infinity")
    values -= min(values.min(), 0)
    # The least bit depth that holds the values: 12-bit data in a 16-bit file is not taken for dark.
    peak = float(values.max())
    white = max(peak, 1) if peak < 64 else max(255, 2 ** np.ceil(np.log2(peak + 0.5)) - 1)
    values *= np.float32(255 / white)
    return np.rint(np.minimum(values, 255, out=values), out=values).astype(np.uint8)


def _visible(array: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """RGB pixels of ``shape``, as an array whose last channel is alpha looks over the backdrop."""
    if array.dtype != np.uint8:
        array = np.dstack([_eight_bit(array[..., :-1]), _eight_bit(array[..., -1])])
    rgba = np.ascontiguousarray(array if array.shape[2] == 4 else array[..., [0, 0, 0, 1]])
    # Multiplied by alpha before it is reduced, so that no hidden pixel leaks into its neighbours.
    rgba = resize(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), shape)
    behind = cv2.convertScaleAbs(255 - rgba[..., 3], alpha=BACKDROP / 255)
    return cv2.add(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.cvtColor(behind, cv2.COLOR_GRAY2RGB))
