"""``enroll`` and ``gallery``: the commands that change a gallery."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, say, start
from sparseface.errors import SparsefaceError

if TYPE_CHECKING:
    from sparseface.recognition.gallery import Gallery


def enroll(
    gallery: options.GalleryFile,
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="A sub-folder per person, a data set, or one person's photos.")
    ],
    name: Annotated[str | None, Option(help="Everything given shows this person.")] = None,
    cropped: options.Cropped = None,
    box: Annotated[
        str | None, Option("--box", metavar="X,Y,W,H", help="Enrol the face here: one of a group, or a covered one.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's other photos.")] = False,
    force: Annotated[
        bool, Option("--force", help="Also add photos that look like someone else, or like no face.")
    ] = False,
    jobs: options.Jobs = -1,
) -> None:
    """Add people's photos to a gallery, which is created if need be.

    \b
    Examples:
      sparseface enroll family.gallery people/
      sparseface enroll family.gallery one.jpg two.jpg --name "Ada"
      sparseface enroll family.gallery party.jpg --name "Ada" --box 410,220,300,360
    """
    workers = start(jobs)
    from sparseface.matching import pipeline
    from sparseface.recognition.enrolment import enrol, labelled_in

    store = _gallery(gallery)
    options.refuse_photo_as_gallery(gallery)
    labelled, robust = [each for path in paths for each in labelled_in(path, name)], pipeline.default()
    report = enrol(
        store, labelled, robust, workers, cropped=cropped, box=options.parse_box(box), force=force, replacing=replace
    )
    for message in [*report.notes, *(f"skipped {message}" for message in report.skipped)]:
        note(message)
    if not store.exists() or not report.read:
        raise SparsefaceError("found no face to enrol" if report.skipped else "found no images to enrol")
    held, dropped = store.photos(), f", {report.dropped} dropped" * replace
    people = len({photo.name for photo in held})
    say(
        f"Enrolled {count(report.added, 'photo')} ({report.known} already there, {len(report.skipped)} "
        f"skipped{dropped}). {gallery} holds {count(len(held), 'photo')} of {count(people, 'person', 'people')}."
    )
    if report.expectation:
        tried, first, named = report.expectation
        say(
            f"Accuracy to expect: of {tried:,} held-out photos, {named:,} got the right name and {first:,} ranked it "
            f"first."
        )
    raise Exit(1 if report.skipped else 0)


def list_people(
    gallery: options.GalleryFile,
    photos: Annotated[bool, Option("--photos", help="List each photo, with its id.")] = False,
) -> None:
    """List the people, with their numbers of photos.

    \b
    Example:
      sparseface gallery list family.gallery
    """
    held = sorted(_gallery(gallery).photos(), key=lambda photo: photo.name)
    if photos:
        for photo in held:
            say(f"{photo.digest[:12]}  {photo.name}  {photo.source}")
    else:
        for name, number in Counter(photo.name for photo in held).items():
            say(f"{number:5}  {name}")


def remove(
    gallery: options.GalleryFile,
    names: Annotated[list[str], Argument(metavar="NAME...", help="Who to remove.")],
    photo: Annotated[str | None, Option(help="Remove only this photo: its file name or id.")] = None,
) -> None:
    """Remove people and their scanned faces, leaving no trace of them in the file.

    \b
    Examples:
      sparseface gallery remove family.gallery Ada
      sparseface gallery remove family.gallery Ada --photo blurred.jpg
    """
    from sparseface.recognition.album import Album

    say(f"Removed {count(Album(gallery).remove(names, photo), 'photo')}.")


def rename(gallery: options.GalleryFile, old: str, new: str) -> None:
    """Rename a person. Renaming onto an enrolled name merges the two.

    \b
    Example:
      sparseface gallery rename family.gallery Ada "Ada L."
    """
    say(f"Merged {old} into {new}." if _gallery(gallery).rename(old, new) else f"Renamed {old} to {new}.")


def compact(gallery: options.GalleryFile) -> None:
    """Rewrite the file, so that nothing removed earlier is left in it. Removing does this by itself.

    \b
    Example:
      sparseface gallery compact family.gallery
    """
    _gallery(gallery).compact()
    say(f"Rewrote {gallery}.")


def _gallery(path: Path) -> "Gallery":
    from sparseface.recognition.gallery import Gallery

    return Gallery(path)
