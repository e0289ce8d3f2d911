"""``scan``, ``faces`` and ``label``: the commands that start from unlabelled photos."""

import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, say, start
from sparseface.cli.options import Format
from sparseface.errors import SparsefaceError
from sparseface.reporting.text import for_spreadsheet, padded, place_in_file

if TYPE_CHECKING:
    from sparseface.recognition.album import Album
    from sparseface.recognition.listing import AlbumFace

_NAME_WIDTH = 18


def scan(
    gallery: options.GalleryFile,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Folders, zips, photos or videos.")],
    forget: Annotated[
        bool, Option("--forget", help="Erase what was scanned under these paths, named faces included.")
    ] = False,
    min_face: options.MinFace = None,
    jobs: options.Jobs = -1,
) -> None:
    """Remember every face, named or not, and group the unknown ones. Run it again to resume or update.

    The gallery then holds a thumbnail of everyone in the photos. The photos themselves are only read.

    \b
    Examples:
      sparseface scan family.gallery Pictures/
      sparseface scan family.gallery Pictures/work/ --forget
    """
    album = _album(gallery, jobs)
    if forget:
        return say(f"Erased {count(album.forget(paths), 'face')}.")
    options.refuse_photo_as_gallery(gallery)
    report = album.scan(paths, min_face=min_face)
    for message in [*report.notes, *(f"cannot read {message}" for message in report.unreadable)]:
        note(message)
    if report.offline:
        note(f"Kept {count(report.offline, 'missing file')}, as the drive seems unplugged. --forget erases them.")
    say(
        f"Read {count(report.read, 'file')} with {count(report.faces, 'face')} ({report.unchanged:,} unchanged, "
        f"{report.moved:,} moved, {report.forgotten:,} forgotten, {len(report.unreadable):,} unreadable)."
    )
    say(_holdings(album))
    raise Exit(1 if report.unreadable else 0)


def faces(
    gallery: options.GalleryFile,
    name: Annotated[str | None, Option(help="Only this person's faces.")] = None,
    like: Annotated[Path | None, Option(metavar="IMAGE", help="Only those of the person shown here.")] = None,
    group: Annotated[int | None, Option(metavar="N", help="Only those of this group.")] = None,
    format: Annotated[Format, Option(help="How to print the faces.")] = Format.table,
    export: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write their crops and faces.csv here.")
    ] = None,
) -> None:
    """List faces: the groups of unknown ones, largest first, then each person's, then the rest.

    \b
    Examples:
      sparseface faces family.gallery --group 1 --export group1/
      sparseface faces family.gallery --like ada.jpg --format csv
    """
    if sum(option is not None for option in (name, like, group)) > 1:
        raise SparsefaceError("give only one of --name, --like and --group")
    album = _album(gallery)
    from sparseface.reporting import export as exporting

    found = album.search(like) if like else album.faces(name=name, group=group)
    if not like:
        rank = {each.number: k for k, each in enumerate(album.groups())}
        found.sort(key=lambda face: (rank.get(face.group or 0, len(rank)), face.name is None, face.name or ""))
    if format is Format.json:
        print("[" + ",\n ".join(json.dumps(face.as_dict()) for face in found) + "]")
    elif format is Format.csv:
        rows = map(for_spreadsheet, map(exporting.cells, found))
        csv.writer(sys.stdout, lineterminator="\n").writerows([exporting.COLUMNS, *rows])
    else:
        _table(found)
        note(f"Listed {count(len(found), 'face')}. {_holdings(album)}")
    if export:
        note(f"Wrote {count(len(found), 'crop')} and {exporting.export(album, found, export)}")


def label(
    gallery: options.GalleryFile,
    name: Annotated[str, Argument(metavar="NAME", help="A new person, or one of the gallery's.")],
    more: Annotated[list[int] | None, Argument(metavar="[ID...]", help="Further faces, after --face.")] = None,
    group: Annotated[int | None, Option(metavar="N", help="A group, as `faces` numbers it.")] = None,
    face: Annotated[list[int] | None, Option(metavar="ID", help="Faces, by the ids that `faces` lists.")] = None,
    negated: Annotated[bool, Option("--not", help="They are not this person, now or after later scans.")] = False,
) -> None:
    """Name a group or some faces. That person's other faces get the name too, with no new scan.

    \b
    Examples:
      sparseface label family.gallery Ada --group 1
      sparseface label family.gallery Ada --face 12 40 --not
    """
    if (group is None) == (not face) or (more and not face):
        raise SparsefaceError("give either --group N or --face ID...")
    album, ids = _album(gallery), [*(face or []), *(more or [])]
    if negated:
        say(f"Marked {count(album.reject(name, group=group, faces=ids), 'face')} as not {name}.")
    else:
        named, matched = album.label(name, group=group, faces=ids)
        say(f"Named {count(named, 'face')} {name}. {count(matched, 'other face matches', 'other faces match')}.")


def _album(path: Path, jobs: int = -1) -> "Album":
    workers = start(jobs)
    from sparseface.recognition.album import Album

    album = Album(path)
    album.workers = workers
    return album


def _holdings(album: "Album") -> str:
    totals = album.totals()
    return (
        f"The gallery holds {count(totals.faces, 'face')}: {totals.enrolled:,} named and {totals.matched:,} matched, "
        f"of {count(totals.people, 'person', 'people')}, and {totals.unknown:,} unknown, with "
        f"{count(totals.groups, 'group')}."
    )


def _table(found: list["AlbumFace"]) -> None:
    say(f"{'id':>7} {'group':>6}  {'status':8} {'name':{_NAME_WIDTH}} {'score':>6}  file")
    for face in found:
        score = "" if face.score is None else f"{face.score:.2f}"
        who = f"{face.id:7} {face.group or '-':>6}  {face.status:8} {padded(face.name or '-', _NAME_WIDTH)}"
        say(f"{who} {score:>6}  {face.file}{place_in_file(face.box, face.frame, face.start, face.end)}")
