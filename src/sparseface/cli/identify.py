"""``identify`` and ``explain``: the commands that ask a gallery."""

import csv
import json
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby
from itertools import count as counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, progress, say, start
from sparseface.cli.options import Format
from sparseface.errors import SparsefaceError
from sparseface.reporting.text import columns, for_spreadsheet, padded, place_in_file

if TYPE_CHECKING:
    from sparseface.recognition.results import Result
    from sparseface.vision.files import File

_OTHERS = "closest others"
_CSV_COLUMNS = (
    "file", "status", "name", "score", "threshold", "x", "y", "width", "height", "candidates", "reason", "frame",
    "start", "end", "face", "best_guess", "best_score",
)  # fmt: skip


def identify(
    gallery: options.GalleryFile,
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Images, videos, folders (searched recursively) or zips.")
    ],
    method: options.ChosenMethod = options.Method.robust,
    top: Annotated[int, Option(min=1, metavar="K", help="Candidates to list.")] = 3,
    format: Annotated[Format, Option(help="How to print the results.")] = Format.table,
    cropped: options.Cropped = None,
    box: options.BoxText = None,
    min_face: options.MinFace = None,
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
    """Name each face, or each track of a video, or say unknown. Exits with 1 if some input was unreadable.

    \b
    Examples:
      sparseface identify family.gallery holiday/ --annotate labelled/
      sparseface identify family.gallery masked.jpg --box 410,220,300,360 --format json
    """
    workers = start(jobs, scheduler)
    from sparseface.recognition.recognizer import Recognizer
    from sparseface.reporting import annotation
    from sparseface.vision.files import find_files
    from sparseface.vision.formats import is_annotated, packed_images

    recognizer = Recognizer.open(gallery, method.value, far=far, project=project, patch=patch, views=views, lam=lam)
    recognizer.workers = workers
    found = chain.from_iterable([find_files(path) for path in paths])
    under_way: deque[tuple[int, File]] = deque()
    seen: Counter[str] = Counter()

    def files() -> Iterator["File"]:
        own = (file for file in found if not (annotate and is_annotated(file)))
        for index, file in enumerate(packed_images(own) if scheduler else own):  # workers need not share our disk
            under_way.append((index, file))
            yield file

    stream = recognizer.stream(files(), top=top, cropped=cropped, box=options.parse_box(box), min_face=min_face)

    def results() -> Iterator["Result"]:
        for index, group in groupby(progress(stream, "Identifying", None), lambda result: result.index):
            while under_way[0][0] < index:
                under_way.popleft()
            faces = list(group)
            seen.update(["file", *(result.status for result in faces)])
            if faces[-1].status == "unreadable":
                note(f"cannot read {'all of ' * (len(faces) > 1)}{faces[-1].file}: {faces[-1].reason}")
            if annotate and (faces[-1].status != "unreadable" or faces[0].trail):
                annotation.annotate(under_way[0][1], faces, annotate)
            yield from faces

    answers = results()
    if (first := next(answers, None)) is None:
        raise SparsefaceError(f"found no images in {', '.join(map(str, paths))}")
    table = partial(_table, people=recognizer.people, top=top)
    writers: dict[Format, Callable] = {Format.table: table, Format.csv: _csv, Format.json: _json}
    writers[format](chain([first], answers))
    if seen["no_face"] and not cropped and not box:
        note("Where no face was found: use --cropped if the image is a face alone, or --box for a covered face.")
    if format is Format.table:
        note(
            f"{count(seen['file'], 'file')}, {count(seen['match'] + seen['unknown'], 'face')}: {seen['match']:,} "
            f"named, {seen['unknown']:,} unknown. {seen['no_face']:,} without a face, "
            f"{seen['unreadable']:,} unreadable."
        )
    raise Exit(1 if seen["unreadable"] else 0)


def _numbered(results: Iterator["Result"]) -> Iterator[tuple[int | None, "Result"]]:
    """Each file's faces count from 1."""
    for _, own in groupby(results, lambda result: result.index):
        numbers = counter(1)
        yield from ((next(numbers) if result.box else None, result) for result in own)


def _table(results: Iterator["Result"], people: list[str], top: int) -> None:
    """Rows are printed as they come, so the widths follow from the gallery's names, and the path comes last."""
    longest = sorted(map(columns, people), reverse=True)[:top]
    wide, wider = max(longest[0], len("name")), max(sum(longest) + len(", ") * (len(longest) - 1), len(_OTHERS))
    say(f"{'status':10} {'name':{wide}} {'score':>6} {'needs':>5}  {_OTHERS:{wider}}  face  file")
    for number, r in _numbered(results):
        scores = "" if r.score is None else f"{r.score:6.2f} {r.threshold:5.2f}"
        others = ", ".join(candidate.name for candidate in r.candidates if candidate.name != r.name)
        cause = f"  ({r.reason})" if r.reason and r.status == "unknown" else ""
        where = f"{number or '-':>4}  {r.file}{place_in_file(r.box, r.frame, r.start, r.end)}"
        say(f"{r.status:10} {padded(r.name or '-', wide)} {scores:12}  {padded(others, wider)}  {where}{cause}")


def _csv(results: Iterator["Result"]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for number, r in _numbered(results):
        candidates = "; ".join(f"{candidate.name} ({candidate.score})" for candidate in r.candidates)
        guess = (r.candidates[0].name, r.candidates[0].score) if r.candidates else (None, None)
        cells = [r.file, r.status, r.name, r.score, r.threshold, *(r.box or [None] * 4), candidates, r.reason]
        writer.writerow(for_spreadsheet([*cells, r.frame, r.start, r.end, number, *guess]))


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
    _table(iter([why]), [candidate.name for candidate in why.candidates], len(why.candidates))
    if why.other_faces:
        note(f"The image shows {count(why.other_faces, 'other face')}; --box picks one.")
    note(f"Wrote {out}")
