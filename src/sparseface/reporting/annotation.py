"""Copies of photos with boxes and names drawn on them."""

import io
import re
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from sparseface.errors import SparsefaceError
from sparseface.recognition.results import Result
from sparseface.vision.files import File
from sparseface.vision.images import read_image

SUFFIX = ".annotated.jpg"
MAX_STEM_BYTES = 120  # with a number and the suffix, within the 143 bytes that encrypted home folders allow a name


def annotate(file: File, results: Iterable[Result], folder: Path) -> None:
    """Write a copy into ``folder``, under a name that no file there has."""
    picture = read_image(file)
    image = Image.fromarray(picture.pixels).convert("RGB")
    spec, size = find_spec("matplotlib"), max(11, max(image.size) // 55)
    assert spec and spec.origin
    # By path: Pillow's own font has no accents, and importing matplotlib takes a second.
    font = ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    draw = ImageDraw.Draw(image)
    for result in results:
        if result.box:
            x, y, width, height = (value / picture.reduction for value in result.box)
            colour, label = ("#007a59", result.name) if result.name else ("#c05400", "unknown")
            draw.rectangle((x, y, x + width - 1, y + height - 1), outline=colour, width=max(2, size // 7))
            corner = (max(0, min(x, image.width - font.getlength(label))), min(y + height, image.height - 1.2 * size))
            draw.rectangle((*corner, corner[0] + font.getlength(label), corner[1] + 1.2 * size), fill=colour)
            draw.text(corner, label, fill="white", font=font)
    content = io.BytesIO()  # writing to a file itself, Pillow misses that the disk took only part of a JPEG
    image.save(content, "JPEG", quality=90)
    stem = re.sub(r'[\x00-\x1f\\:*?"<>|]', "_", Path(file.name).stem)  # which Windows and FAT drives refuse
    _write_new(content.getvalue(), folder, stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore"))


def _write_new(content: bytes, folder: Path, stem: str) -> None:
    """Write a whole file or none, and replace none."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        path = folder / f"{stem}{f'-{number}' * (number > 1)}{SUFFIX}"
        try:
            stream = path.open("xb")
        except FileExistsError:
            continue
        try:
            with stream:
                stream.write(content)
        except OSError as error:
            path.unlink()
            raise SparsefaceError(f"could not write {path}: {error.strerror}") from error
        return
