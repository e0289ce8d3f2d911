"""Tell which files are images or videos, and which of their frames are pages."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO, Any

import cv2
from PIL import Image, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from sparseface.errors import UnreadableImageError
from sparseface.vision.files import MAX_MEMBER_BYTES, File

MAX_PIXELS = 250_000_000
_RAW_SUFFIXES = {
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2",
    ".rwl", ".sr2", ".srw", ".x3f",
}  # fmt: skip
IMAGE_SUFFIXES = _RAW_SUFFIXES | {
    ".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".jxl", ".jp2", ".pgm",
    ".ppm", ".pbm", ".pnm", ".heic", ".heif", ".hif",
}  # fmt: skip
_VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".3gp", ".3g2", ".ogv", ".m2ts", ".vob",
    ".mxf", ".dv", ".y4m", ".mjpeg", ".mjpg", ".h264", ".h265", ".hevc", ".qt", ".f4v", ".divx",
}  # fmt: skip
# Source code and sound have these too, so in a folder they count only if they can be played.
_PERHAPS_VIDEO_SUFFIXES = {".ts", ".mts", ".mpg", ".mpeg", ".m2v", ".mod", ".ogg"}
ANNOTATED = ".annotated"  # ends the stem of the copies that we draw on
# Pillow's other formats need their extension too: many have so weak a signature that other files pass for them.
_KNOWN_BY_CONTENT = "JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "PSD", "QOI"
# Pillow names these, but decodes them only through another program, or not at all.
_NEVER_OPENED = "EPS", "IPTC", "WMF", "MPEG", "HDF5", "BUFR", "GRIB"
_ANIMATED = "GIF", "PNG", "WEBP", "AVIF", "FLI"
_HEIF_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1"
_PAGE_BIT = 2  # of a TIFF frame's NewSubfileType; the others mark thumbnails, masks and depth maps
_RAW_MESSAGE = "a camera's raw file needs converting first, to JPEG or TIFF"


class NotAnImageError(UnreadableImageError):
    """A file found in a folder that neither is an image nor claims to be one."""


@contextmanager
def explained() -> Iterator[None]:
    """Decoders raise anything from OSError to SyntaxError on damaged files."""
    try:
        yield
    except UnreadableImageError:
        raise
    except Image.DecompressionBombError as error:  # Pillow refuses twice its limit, which is the process's to set
        if 2 * (Image.MAX_IMAGE_PIXELS or 0) >= MAX_PIXELS:
            raise UnreadableImageError(f"it is over the limit of {MAX_PIXELS:,} pixels") from error
        raise UnreadableImageError("it is over Pillow's pixel limit; raise PIL.Image.MAX_IMAGE_PIXELS") from error
    except MemoryError as error:
        raise UnreadableImageError("there is not enough memory to decode it") from error
    except Exception as error:
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error) or "it is damaged") from error


@contextmanager
def opened(file: File) -> Iterator[Image.Image]:
    """The file's image, at its main frame. Whatever fails, here or in decoding it, is an ``UnreadableImageError``."""
    suffix = Path(file.name).suffix.lower()
    with explained(), ExitStack() as stack:
        try:
            # Given a path in place of a file object, Pillow scrambles rotated grey TIFFs.
            image = _identify(stack.enter_context(file.open()), suffix)
        except Exception as error:
            if file.within and suffix not in IMAGE_SUFFIXES and not file.refusal:
                raise NotAnImageError("not an image") from error
            raise
        stack.enter_context(closing(image))
        if image.format == "TIFF":
            if suffix in _RAW_SUFFIXES or _is_raw(image):
                raise UnreadableImageError(_RAW_MESSAGE)
            if _is_preview(image) and (pages := still_pages(image)):
                image.seek(pages[0])
        check_size(*image.size)
        yield image


def is_video(file: File) -> bool:
    return Path(file.name).suffix.lower() in _VIDEO_SUFFIXES | _PERHAPS_VIDEO_SUFFIXES


def is_annotated(file: File) -> bool:
    """Whether it is one of our copies, met in a folder."""
    return bool(file.within) and file.name.endswith((f"{ANNOTATED}.jpg", f"{ANNOTATED}.mp4"))


@contextmanager
def captured(file: File) -> Iterator[Any]:
    """OpenCV's reader of a video, with its first frame grabbed. It gets a stream, and never a name to interpret."""
    with ExitStack() as stack:
        with explained():
            capture = cv2.VideoCapture(stack.enter_context(file.open()), cv2.CAP_FFMPEG, [])
        stack.callback(capture.release)
        if not capture.grab():
            if file.within and Path(file.name).suffix.lower() in _PERHAPS_VIDEO_SUFFIXES:
                raise NotAnImageError("not a video")
            raise UnreadableImageError(
                "the video is damaged, cut off before its index, or in a codec that OpenCV lacks"
            )
        yield capture


def packed_images(files: Iterable[File]) -> Iterator[File]:
    """The files, fit to send to another machine. Only an image or video carries its bytes.

    What is neither is left out, and what should be one but cannot be opened carries the reason instead.
    """
    for file in files:
        try:
            with (captured if is_video(file) else opened)(file), file.open() as stream:
                if file.size() > MAX_MEMBER_BYTES:
                    raise UnreadableImageError(f"it is too large to send: over {MAX_MEMBER_BYTES // 2**30} GiB")
                packed = replace(file, content=stream.read())
        except NotAnImageError:
            continue
        except UnreadableImageError as error:
            packed = replace(file, refusal=str(error))
        yield packed


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise UnreadableImageError(f"{width}x{height} pixels: the limit is 1 to {MAX_PIXELS:,} pixels")


def is_animation(image: Image.Image) -> bool:
    return image.format in _ANIMATED and getattr(image, "is_animated", False)


def still_pages(image: Image.Image) -> list[int]:
    """The frames that are pictures of their own; empty for a format without pages.

    An MPO's further frames are previews, depth maps or the other eye's view, and a PSD's are layers.
    """
    if image.format in ("HEIF", "DCX"):  # libheif counts no thumbnail or depth map as a frame
        return list(range(getattr(image, "n_frames", 1)))
    if image.format != "TIFF":
        return []
    current, pages = image.tell(), []
    for frame in count():
        try:
            image.seek(frame)
        except EOFError:
            break
        except Exception:  # a mask that Pillow cannot decode, or damage, which reading that page will report
            if image.tell() != frame or not _is_preview(image):
                pages.append(frame)
                break
        if not _is_preview(image):
            pages.append(frame)
    image.seek(current)
    return pages


def _identify(stream: IO[bytes], suffix: str) -> Image.Image:
    signature = stream.read(12)
    for name in _formats(suffix):
        with suppress(UnidentifiedImageError):
            return Image.open(stream, formats=[name])
    if signature[4:8] == b"ftyp" and signature[8:12] in _HEIF_BRANDS:
        try:
            from pillow_heif import HeifImageFile  # used directly: registering it would change the process's Pillow
        except ImportError as error:
            raise UnreadableImageError("HEIC photos need the heic extra: pip install pillow-heif") from error
        stream.seek(0)
        with suppress(SyntaxError):
            return HeifImageFile(stream)
    raise UnreadableImageError(_RAW_MESSAGE if suffix in _RAW_SUFFIXES else "empty, damaged or in an unknown format")


def _formats(suffix: str) -> Iterator[str]:
    """Those to try. Most of Pillow's plugins are imported only if the common ones do not serve."""
    Image.preinit()
    for name in _KNOWN_BY_CONTENT:
        if name not in Image.OPEN:
            Image.init()
        if name in Image.OPEN:
            yield name
    claimed = Image.registered_extensions().get(suffix)
    rest = [claimed, "ICO"] if suffix in IMAGE_SUFFIXES else [claimed]  # the web serves icons as photos
    yield from (name for name in rest if name in Image.OPEN and name not in _NEVER_OPENED)


def _is_preview(tiff: Any) -> bool:
    return bool(tiff.tag_v2.get(Tag.NewSubfileType, 0) & ~_PAGE_BIT)


def _is_raw(tiff: Any) -> bool:
    """Raw files are TIFFs that start with a preview, and keep the sensor's data where Pillow does not look."""
    return Tag.DNGVersion in tiff.tag_v2 or (Tag.SubIFDs in tiff.tag_v2 and _is_preview(tiff))
