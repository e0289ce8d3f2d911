"""Pictures on their way in and out."""

import base64
import io
from pathlib import Path

import numpy as np
from fastapi import Response, UploadFile
from PIL import Image

from sparseface.vision.files import File
from sparseface.vision.images import Picture, to_bytes
from sparseface.vision.video import read_frame

PREVIEW_SIDE = 1400
JPEG: dict = {"response_class": Response, "responses": {200: {"content": {"image/jpeg": {}}}}}
"""Describes a route that answers with a picture."""


def received(upload: UploadFile, frame: int | None = None) -> File:
    """The upload, or one page or frame of it. Its name is only a label: the bytes are read from memory."""
    file = File(Path(Path(upload.filename or "").name or "upload"), content=upload.file.read())
    if frame is None:
        return file
    page = read_frame(file, frame, None)
    return File(file.path, content=_encoded(Image.fromarray(page.pixels), "PNG"))


def preview(picture: Picture, side: int = PREVIEW_SIDE) -> Response:
    """Upright and reduced, in a form that every browser shows. Boxes are in the pixels of the original."""
    image = Image.fromarray(picture.pixels)
    width, height = (round(picture.reduction * length) for length in image.size)
    image.thumbnail((side, side))
    size = {"Original-Width": str(width), "Original-Height": str(height)}
    return Response(_encoded(image, "JPEG"), headers=size, media_type="image/jpeg")


def data_url(pixels: np.ndarray) -> str:
    """Levels from 0 to 255, or a mask, as a PNG inside JSON."""
    png = _encoded(Image.fromarray(to_bytes(255 * pixels if pixels.dtype == bool else pixels)), "PNG")
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _encoded(image: Image.Image, format: str) -> bytes:
    content = io.BytesIO()
    image.save(content, format, quality=88, compress_level=1)
    return content.getvalue()
