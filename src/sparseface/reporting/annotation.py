"""Copies of photos and videos with boxes and names drawn on them."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, groupby
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sparseface.errors import UnreadableImageError
from sparseface.recognition.results import Result
from sparseface.reporting.saving import new_file, write_new
from sparseface.vision.files import File
from sparseface.vision.formats import ANNOTATED
from sparseface.vision.images import Picture, read_image, read_pages, resize
from sparseface.vision.video import as_video, frame_rate, read_frames

Label = tuple[Sequence[float], str | None]  # a box and a name
_HELD_FRAMES = 3  # a box stays this long after the last frame that was searched, about half way to the next


def annotate(file: File, results: Sequence[Result], folder: Path) -> None:
    """Write a copy into ``folder``, under a name that no file there has. Each page with a face gets its own."""
    stem = Path(file.name).stem
    if as_video(file) or any(result.trail for result in results):
        return _annotate_video(file, [result for result in results if result.trail], folder, stem)
    by_page = {page: list(own) for page, own in groupby(results, lambda result: result.frame)}
    for picture in [read_image(file)] if None in by_page else read_pages(file):
        labels = [(result.box, result.name) for result in by_page.get(picture.page, []) if result.box]
        if labels or picture.page is None:
            content = io.BytesIO()  # writing to a file itself, Pillow misses that the disk took only part of a JPEG
            _drawn(picture, labels).save(content, "JPEG", quality=90)
            page = "" if picture.page is None else f"-page{picture.page + 1}"
            write_new(content.getvalue(), folder, stem + page, f"{ANNOTATED}.jpg")


def _annotate_video(file: File, tracks: list[Result], folder: Path, stem: str) -> None:
    """MPEG-4, which every OpenCV can write, without the sound. Frames are repeated or dropped to keep their times."""
    frames = _readable(file)
    if (first := next(frames, None)) is None:
        return
    rate, (height, width) = frame_rate(file), first.pixels.shape[:2]
    trails = [(np.array([(frame, *box) for frame, box in track.trail]), track.name) for track in tracks]
    with new_file(folder, stem, f"{ANNOTATED}.mp4") as path:
        writer, written = (
            cv2.VideoWriter(str(path.absolute()), cv2.VideoWriter.fourcc(*"mp4v"), rate, (width, height)),
            0,
        )
        try:
            shown = None
            for picture in chain([first], frames):
                while shown is not None and written < round((picture.seconds or 0) * rate):
                    writer.write(shown)
                    written += 1
                labels = _in_frame(trails, picture.page or 0, _HELD_FRAMES if as_video(file) else 0)
                shown = cv2.cvtColor(resize(np.asarray(_drawn(picture, labels)), (height, width)), cv2.COLOR_RGB2BGR)
            writer.write(shown)
        finally:
            writer.release()
        # The writer reports no failure, but the index that counts the frames is written last.
        if cv2.VideoCapture(str(path.absolute())).get(cv2.CAP_PROP_FRAME_COUNT) != written + 1:
            raise OSError("the disk is full, or OpenCV cannot write this video")


def _readable(file: File) -> Iterator[Picture]:
    with suppress(UnreadableImageError):  # which the results have reported
        yield from read_frames(file)


def _in_frame(trails: list[tuple[np.ndarray, str | None]], frame: int, held: int) -> Iterator[Label]:
    for trail, name in trails:
        if trail[0, 0] <= frame <= trail[-1, 0] + held:
            yield [np.interp(frame, trail[:, 0], column) for column in trail.T[1:]], name


def _drawn(picture: Picture, labels: Iterable[Label]) -> Image.Image:
    image = Image.fromarray(picture.pixels).convert("RGB")
    spec, size = find_spec("matplotlib"), max(11, max(image.size) // 55)
    assert spec and spec.origin
    # By path: Pillow's own font has no accents, and importing matplotlib takes a second.
    font = ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    draw = ImageDraw.Draw(image)
    for box, name in labels:
        x, y, width, height = (value / picture.reduction for value in box)
        colour, label = ("#007a59", name) if name else ("#c05400", "unknown")
        draw.rectangle((x, y, x + width - 1, y + height - 1), outline=colour, width=max(2, size // 7))
        corner = (max(0, min(x, image.width - font.getlength(label))), min(y + height, image.height - 1.2 * size))
        draw.rectangle((*corner, corner[0] + font.getlength(label), corner[1] + 1.2 * size), fill=colour)
        draw.text(corner, label, fill="white", font=font)
    return image
