"""Copies of photos with boxes and names drawn on them."""

from collections.abc import Iterable
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from sparseface.recognition.results import Result
from sparseface.vision.files import File
from sparseface.vision.images import read_image

SUFFIX = ".annotated.jpg"


def annotate(file: File, results: Iterable[Result], folder: Path) -> None:
    """Write a copy into ``folder``, under a name that no file there has."""
    pixels, reduction = read_image(file)
    image = Image.fromarray(pixels).convert("RGB")
    spec, size = find_spec("matplotlib"), max(11, max(image.size) // 55)
    assert spec and spec.origin
    # By path: Pillow's own font has no accents, and importing matplotlib takes a second.
    font = ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
    draw = ImageDraw.Draw(image)
    for result in results:
        if result.box:
            x, y, width, height = (value / reduction for value in result.box)
            colour, label = ("#007a59", result.name) if result.name else ("#c05400", "unknown")
            draw.rectangle((x, y, x + width - 1, y + height - 1), outline=colour, width=max(2, size // 7))
            corner = (max(0, min(x, image.width - font.getlength(label))), min(y + height, image.height - 1.2 * size))
            draw.rectangle((*corner, corner[0] + font.getlength(label), corner[1] + 1.2 * size), fill=colour)
            draw.text(corner, label, fill="white", font=font)
    folder.mkdir(parents=True, exist_ok=True)
    stem = Path(file.name).stem[:60]
    paths = (folder / f"{stem}{f'-{k}' * (k > 1)}{SUFFIX}" for k in count(1))
    image.save(next(path for path in paths if not path.exists()), quality=90)
