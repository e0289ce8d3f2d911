"""Read a video frame by frame. An animation is one too."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import cv2

from sparseface.errors import UnreadableImageError
from sparseface.vision.files import File
from sparseface.vision.formats import captured, explained, is_video
from sparseface.vision.images import ImageLike, Picture, read_image, read_pages

USUAL_RATE = 25.0  # frames a second, for a file that gives none
_FASTEST_RATE = 500  # a file that claims more gives the unit of its clock instead
_SLACK_SECONDS = 0.4  # a file's stated length may be that of its sound, which can run a little longer


def as_video(source: ImageLike) -> File | None:
    """The file, if its name is a video's."""
    file = File(Path(source)) if isinstance(source, str | os.PathLike) else source
    return file if isinstance(file, File) and is_video(file) else None


def read_frames(source: ImageLike, step: float = 0) -> Iterator[Picture]:
    """Upright frames at full size, about ``step`` seconds apart. An animation gives all of its frames.

    A file that is cut off raises ``UnreadableImageError`` after the frames that it has.
    """
    if not (file := as_video(source)):
        yield from read_pages(source, None)
        return
    with captured(file) as capture:
        rate, due, seconds = _rate(capture), 0.0, 0.0
        for frame in count():
            stamped = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamped if stamped > seconds or not frame else seconds + 1 / rate  # some frames have no time
            if seconds + 0.5 / rate >= due:
                with explained():
                    pixels = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
                due = seconds + step
                yield Picture(pixels, page=frame, seconds=round(seconds, 3))
            if not capture.grab():
                break
        length = capture.get(cv2.CAP_PROP_FRAME_COUNT) / (capture.get(cv2.CAP_PROP_FPS) or rate)
        reached = max(seconds, frame / rate) + 1 / rate
        if reached < length - _SLACK_SECONDS:
            raise UnreadableImageError(f"it is cut off or damaged after {reached:.1f} of {length:.1f} seconds")


def read_frame(file: File, frame: int | None, side: int | None) -> Picture:
    """One frame or page, or for None the first or only one. ``side`` is as for ``read_image``."""
    if is_video(file):
        with captured(file) as capture, explained():
            if not frame or (capture.set(cv2.CAP_PROP_POS_FRAMES, frame) and capture.grab()):
                return replace(read_image(cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB), side), page=frame)
    elif picture := next(islice(read_pages(file, side), frame, None), None):
        return picture
    raise UnreadableImageError(f"{file} has no frame {frame}")


def frame_rate(file: File) -> float:
    if not is_video(file):
        return USUAL_RATE
    with captured(file) as capture:
        return _rate(capture)


def _rate(capture: Any) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate <= _FASTEST_RATE else USUAL_RATE
