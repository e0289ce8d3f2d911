"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sparseface.errors import SparsefaceError


class Method(StrEnum):
    robust = "robust"
    l1 = "l1"
    bagging = "bagging"
    bolasso = "bolasso"
    jobs = "jobs"
    structomp = "structomp"


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


GalleryFile = Annotated[Path, Argument(metavar="GALLERY", help="The gallery file.")]
ChosenMethod = Annotated[Method, Option(help="robust, or one of the papers' methods on grey pixels.")]
Cropped = Annotated[
    bool | None,
    Option(
        "--cropped/--no-cropped",
        help="Each image is a face and nothing else. Assumed where the gallery's all are.",
        show_default=False,
    ),
]
BoxText = Annotated[
    str | None, Option("--box", metavar="X,Y,W,H", help="Where the face is, in pixels, if no detector finds it.")
]
MinFace = Annotated[
    int | None, Option(metavar="PIXELS", help="Look for faces this small.  [default: 1/100 of a photo's longer side]")
]
Far = Annotated[
    float | None, Option(metavar="RATE", help="The share of strangers that may get a name.  [default: 0.01]")
]
Project = Annotated[
    int | None, Option(min=2, metavar="M", help="Papers' methods: work on M random features, not on patches.")
]
Patch = Annotated[int, Option(min=1, help="Papers' methods: the side of a patch.")]
ViewCount = Annotated[
    int | None, Option("--views", min=1, help="Papers' methods: patches (200) or bootstrap samples (30).")
]
Lam = Annotated[
    float | None, Option(metavar="FRACTION", help="Papers' methods: lambda, over the least that gives an empty code.")
]
Jobs = Annotated[int, Option(metavar="N", help="Cores to use; -1 for all.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the work, faces included, to this Dask scheduler.")
]
Data = Annotated[Path | None, Option(metavar="PATH", help="A data set's folder or zip. Without it, rendered faces.")]
Seed = Annotated[int, Option(min=0, help="Seeds every random choice.")]


def parse_box(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(int, text.split(","))
    except ValueError as error:
        raise SparsefaceError(f"--box takes four whole numbers, such as 120,80,200,240; not {text}") from error
    return x, y, width, height


def refuse_photo_as_gallery(gallery: Path) -> None:
    if gallery.is_dir():
        raise SparsefaceError(f"{gallery} is a folder. The gallery file comes first, then the photos")
    if not gallery.exists() and gallery.suffix.lower() in (".jpg", ".jpeg", ".png", ".zip"):
        raise SparsefaceError(f"{gallery} is no name for a gallery. The gallery file comes first, then the photos")
