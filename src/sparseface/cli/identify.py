"""``identify`` and ``explain``: the commands that ask a gallery."""

import csv
import json
import sys
from collections import Counter, deque
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, progress, say, start
from sparseface.errors import SparsefaceError
from sparseface.reporting.text import for_spreadsheet

if TYPE_CHECKING:
    from sparseface.recognition.results import Result
    from sparseface.vision.files import File


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def identify(
    gallery: options.GalleryFile,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images, folders (searched recursively) or zips.")],
    method: options.ChosenMethod = options.Method.robust,
    top: Annotated[int, Option(min=1, metavar="K", help="Candidates to list.")] = 3,
    format: Annotated[Format, Option(help="How to print the results.")] = Format.table,
    cropped: options.Cropped = None,
    box: options.BoxText = None,
    min_face: Annotated[
        int | None, Option(metavar="PIXELS", help="Look for faces this small.  [default: 1/100 of the longer side]")
    ] = None,
    far: options.Far = None,
    annotate: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write copies with boxes and names here.")
    ] = None,
    project: options.Project = None,
    patch: options.Patch = 12,
    views: options.ViewCount = None,
    lam: options.Lam = None,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Name each face, or say unknown. Exits with 1 if some input was unreadable.

    \b
    Examples:
      sparseface identify family.gallery holiday/ --annotate labelled/
      sparseface identify family.gallery masked.jpg --box 410,220,300,360 --format json
    """
    workers = start(jobs, scheduler)
    from sparseface.recognition.recognizer import Recognizer
    from sparseface.reporting import annotation
    from sparseface.vision.files import find_files
    from sparseface.vision.formats import packed_images

    recognizer = Recognizer.open(gallery, method.value, far=far, project=project, patch=patch, views=views, lam=lam)
    recognizer.workers = workers
    found = chain.from_iterable([find_files(path) for path in paths])
    under_way: deque[tuple[int, File]] = deque()
    seen: Counter[str] = Counter()

    def files() -> Iterator["File"]:
        own = (file for file in found if not (annotate and file.within and file.name.endswith(annotation.SUFFIX)))
        for index, file in enumerate(packed_images(own) if scheduler else own):  # workers need not share our disk
            under_way.append((index, file))
            yield file

    stream = recognizer.stream(files(), top=top, cropped=cropped, box=options.parse_box(box), min_face=min_face)

    def results() -> Iterator["Result"]:
        for index, group in groupby(progress(stream, "Identifying", None), lambda result: result.index):
            while under_way[0][0] < index:
                under_way.popleft()
            faces = list(group)
            seen.update(result.status for result in faces)
            if faces[-1].status == "unreadable":
                note(f"cannot read {faces[-1].file}: {faces[-1].reason}")
            elif annotate:
                annotation.annotate(under_way[0][1], faces, annotate)
            yield from faces

    answers = results()
    if (first := next(answers, None)) is None:
        raise SparsefaceError(f"found no images in {', '.join(map(str, paths))}")
    {Format.table: _table, Format.csv: _csv, Format.json: _json}[format](chain([first], answers))
    if seen["no_face"] and not cropped and not box:
        note("Where no face was found: use --cropped if the image is a face alone, or --box for a covered face.")
    raise Exit(1 if seen["unreadable"] else 0)


def _table(results: Iterator["Result"]) -> None:
    say(f"{'status':10} {'name':18} {'score':>6} {'needs':>5}  {'file':22}  closest others")
    for r in results:
        scores = "" if r.score is None else f"{r.score:6.2f} {r.threshold:5.2f}"
        others = ", ".join(candidate.name for candidate in r.candidates if candidate.name != r.name)
        place = " at {},{},{},{}".format(*r.box) if r.box and any(r.box[:2]) else ""
        place += "" if r.frame is None else f" on page {r.frame + 1}"
        cause = f"  ({r.reason})" if r.reason and r.status == "unknown" else ""
        say(f"{r.status:10} {r.name or '-':18} {scores:12}  {str(r.file) + place:22}  {others}{cause}".rstrip())


def _csv(results: Iterator["Result"]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(
        ["file", "status", "name", "score", "threshold", "x", "y", "width", "height", "candidates", "reason", "frame"]
    )
    for r in results:
        candidates = "; ".join(f"{candidate.name} ({candidate.score})" for candidate in r.candidates)
        writer.writerow(
            for_spreadsheet(
                [r.file, r.status, r.name, r.score, r.threshold, *(r.box or [None] * 4), candidates, r.reason, r.frame]
            )
        )


def _json(results: Iterator["Result"]) -> None:
    for k, result in enumerate(results):
        print("," if k else "[", json.dumps(result.as_dict()), flush=True)
    print("]")


def explain(
    gallery: options.GalleryFile,
    image: Annotated[Path, Argument(metavar="IMAGE", help="Its most prominent face is explained.")],
    out: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The figure: .png, .pdf, .svg or .jpg.")],
    method: options.ChosenMethod = options.Method.robust,
    cropped: options.Cropped = None,
    box: options.BoxText = None,
    far: options.Far = None,
    project: options.Project = None,
    patch: options.Patch = 12,
    views: options.ViewCount = None,
    lam: options.Lam = None,
) -> None:
    """Draw why a face gets its answer: occlusion, reconstruction, photos used and candidates.

    \b
    Example:
      sparseface explain family.gallery scarf.jpg --out why.png
    """
    if out.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg", ".jpeg"):
        raise SparsefaceError(f"--out must end in .png, .pdf, .svg or .jpg, not {out.name}")
    if out.exists() and any(source.exists() and out.samefile(source) for source in (gallery, image)):
        raise SparsefaceError(f"--out would overwrite {out}, which is an input")
    start()
    from sparseface.recognition.recognizer import Recognizer
    from sparseface.reporting.explanation import draw_explanation

    recognizer = Recognizer.open(gallery, method.value, far=far, project=project, patch=patch, views=views, lam=lam)
    why = recognizer.explain(image, cropped=cropped, box=options.parse_box(box))
    draw_explanation(why, out)
    _table(iter([why]))
    if why.other_faces:
        note(f"The image shows {count(why.other_faces, 'other face')}; --box picks one.")
    note(f"Wrote {out}")
