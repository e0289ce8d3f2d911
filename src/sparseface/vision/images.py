"""Turn files, Pillow images and arrays into upright 8-bit pixels."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sparseface.errors import UnreadableImageError
from sparseface.vision.files import File

ImageLike = str | os.PathLike | File | Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
WORKING_SIDE = 1500  # larger images are reduced by a whole factor, to between this and twice this
_HEIC = {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = _HEIC | {
    ".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jxl", ".jp2", ".pgm",
    ".ppm", ".pbm", ".pnm", ".dng", ".cr2", ".cr3", ".nef", ".arw",
}  # fmt: skip

# Pillow's own limit refuses 200-megapixel phone photos, and can only be set for the whole process.
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
with suppress(ImportError):
    import pillow_heif

    pillow_heif.register_heif_opener()


class NotAnImageError(UnreadableImageError):
    """A file found in a folder that neither is an image nor claims to be one."""


class Picture(NamedTuple):
    pixels: np.ndarray
    """uint8, (height, width) or (height, width, 3) in RGB order."""
    reduction: float = 1.0
    """Pixels of the upright original to one of these."""


def read_image(source: ImageLike) -> Picture:
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if not isinstance(source, str | os.PathLike | File | Image.Image):
        raise UnreadableImageError(f"expected a path, a Pillow image or an array, not {type(source).__name__}")
    file = File(Path(source)) if isinstance(source, str | os.PathLike) else source
    image = None
    try:
        if isinstance(file, Image.Image):
            return _from_pillow(file, max(file.size))
        # Given a path in place of a file object, Pillow scrambles rotated grey TIFFs.
        with file.open() as stream, Image.open(stream) as image:
            _check_size(*image.size)
            side = max(image.size)
            image.draft(None, (image.width * WORKING_SIDE // side or 1, image.height * WORKING_SIDE // side or 1))
            return _from_pillow(image, side)
    except Exception as error:  # decoders raise anything from OSError to SyntaxError on damaged files
        suffix = Path(str(file)).suffix.lower()
        if isinstance(file, File) and file.within and image is None and suffix not in IMAGE_SUFFIXES:
            raise NotAnImageError("not an image") from error
        reason = getattr(error, "strerror", None) or str(error)
        if isinstance(error, UnidentifiedImageError):
            no_decoder = suffix in _HEIC and "HEIF" not in Image.OPEN
            reason = "HEIC photos need the heic extra" if no_decoder else "empty, damaged or in an unknown format"
        raise UnreadableImageError(reason) from error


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
        return (source if isinstance(source, File) else File(Path(source))).size() > 100_000
    return False


def grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def resize(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """To (height, width). Enlarging by area would leave steps, whose gradients are all upright."""
    if pixels.shape[:2] == shape:
        return pixels
    shrinking = shape[0] <= pixels.shape[0] and shape[1] <= pixels.shape[1]
    if not shrinking and (shape[0] < pixels.shape[0] or shape[1] < pixels.shape[1]):
        pixels = resize(pixels, (min(shape[0], pixels.shape[0]), min(shape[1], pixels.shape[1])))
    return cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise UnreadableImageError(f"{width}x{height} pixels: the limit is 1 to {MAX_PIXELS:,} pixels")


def _from_pillow(image: Image.Image, original_side: int) -> Picture:
    image = ImageOps.exif_transpose(image)
    if image.mode[0] not in "IF" and image.mode not in ("L", "RGB"):
        image = image.convert("RGBA")
    pixels = _from_array(np.asarray(image)).pixels
    return Picture(pixels, original_side / max(pixels.shape[:2]))


def _from_array(array: np.ndarray) -> Picture:
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or array.shape[2:] > (4,) or not array.size:
        raise UnreadableImageError(f"expected (height, width) or (height, width, 3) pixels, not {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    if array.ndim == 3:
        array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    if array.dtype != np.uint8:
        values = array.astype(np.float32)
        if not np.isfinite(values).all():
            raise UnreadableImageError("the pixels contain NaN or infinity")
        values -= min(values.min(), 0)
        # The least bit depth that holds the values: 12-bit data in a 16-bit file is not taken for dark.
        peak = float(values.max())
        white = max(peak, 1) if peak < 64 else max(255, 2 ** np.ceil(np.log2(peak + 0.5)) - 1)
        array = np.rint(np.minimum(values * np.float32(255 / white), 255)).astype(np.uint8)
    side = max(array.shape[:2])
    factor = max(side // WORKING_SIDE, 1)
    pixels = resize(np.ascontiguousarray(array), (-(-array.shape[0] // factor), -(-array.shape[1] // factor)))
    if pixels.ndim == 3 and np.array_equal(pixels[..., 1:], pixels[..., :2]):
        pixels = np.ascontiguousarray(pixels[..., 0])
    return Picture(pixels, side / max(pixels.shape[:2]))
