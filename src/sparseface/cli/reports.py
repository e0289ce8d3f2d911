"""What the commands that write a report share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from sparseface.cli.console import say

if TYPE_CHECKING:
    from sparseface.datasets import Faces

_FILE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps", ".html", ".md", ".csv", ".json", ".tex")


class FigureFormat(StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


def _a_folder(path: Path) -> Path:
    if path.suffix.lower() in _FILE_SUFFIXES and not path.is_dir():
        raise BadParameter(f"it names a folder, and {path.name} looks like a file; --figures sets the figures' format")
    return path


Folder = Annotated[
    Path, Option("--out", metavar="DIR", file_okay=False, callback=_a_folder, help="The folder to write to.")
]
Figures = Annotated[FigureFormat, Option(help="pdf and svg are for print.")]
AreCrops = Annotated[
    bool | None,
    Option(
        "--cropped/--no-cropped",
        help="Each image of the data is a face alone. By default, judged from a few.",
        show_default=False,
    ),
]


def load_faces(path: Path | None, people: int = 10, split: Path | None = None) -> "Faces":
    from sparseface.datasets import load, load_split, render
    from sparseface.datasets.layouts import RENDERED

    faces = render(people) if path is None else load_split(path, split) if split else load(path)
    if faces.kind == RENDERED:
        say("These faces are rendered, and no evidence of accuracy. Use --data for real ones.")
    return faces
