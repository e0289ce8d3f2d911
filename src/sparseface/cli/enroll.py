"""``enroll`` and ``gallery``: the commands that change a gallery."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, say, start
from sparseface.errors import SparsefaceError

if TYPE_CHECKING:
    from sparseface.recognition.expectation import Expectation
    from sparseface.recognition.gallery import Gallery


def enroll(
    gallery: options.GalleryFile,
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="A sub-folder per person, a data set, or one person's photos.")
    ],
    name: Annotated[str | None, Option(help="Everything given shows this person.")] = None,
    cropped: options.Cropped = None,
    replace: Annotated[bool, Option("--replace", help="Drop these people's other photos.")] = False,
    jobs: options.Jobs = -1,
) -> None:
    """Add people's photos to a gallery, which is created if need be.

    \b
    Examples:
      sparseface enroll family.gallery people/
      sparseface enroll family.gallery one.jpg two.jpg --name "Ada"
    """
    workers = start(jobs)
    from sparseface.datasets.layouts import FOLDER, catalogue
    from sparseface.recognition.expectation import expect
    from sparseface.recognition.photos import Enrolment, clean_name, framing, prepare

    store = _gallery(gallery)
    held = store.contents(check=False) if gallery.exists() and (gallery.is_dir() or gallery.stat().st_size) else []
    if not held and gallery.suffix.lower() in (".jpg", ".jpeg", ".png", ".zip"):
        raise SparsefaceError(f"{gallery} is no name for a gallery. The gallery file comes first, then the photos")
    cropped = framing(cropped, [row[3] for row in held])
    labelled = []
    for path in paths:
        kind, entries = catalogue(path)
        if name is None and not any(entry.name for entry in entries):
            raise SparsefaceError(
                f"{path} does not hold one sub-folder per person. Give the folder that does, or --name NAME"
            )
        labelled += [
            (entry.file, entry.name if name is None else clean_name(name), kind != FOLDER or cropped)
            for entry in entries
            if name is not None or entry.facts.get("role", "gallery") == "gallery"
        ]
    report = Enrolment()
    photos = prepare(labelled, report, workers)
    missing = {clean_name(person) for _, person, _ in labelled if person.strip() and person.isprintable()} - {
        photo.name for _, photo in photos
    }
    report.notes += [f"found no usable photo of {person}" for person in sorted(missing)]
    store.add(photos, report, replace)
    for message in [*report.notes, *(f"skipped {message}" for message in report.skipped)]:
        note(message)
    if not photos:
        raise SparsefaceError("found no face to enrol" if report.skipped else "found no images to enrol")
    newcomers = {photo.name for _, photo in photos}
    del photos
    held, dropped = store.contents(check=False), f", {report.dropped} dropped" * replace
    people = len({row[0] for row in held})
    say(
        f"Enrolled {count(report.added, 'photo')} ({report.known} already there, {len(report.skipped)} "
        f"skipped{dropped}). {gallery} holds {count(len(held), 'photo')} of {count(people, 'person', 'people')}."
    )
    _say_what_to_expect(expect(store, newcomers, workers), people, casual=not all(row[3] for row in held))
    raise Exit(1 if report.skipped else 0)


def _say_what_to_expect(expectation: "Expectation", people: int, casual: bool) -> None:
    from sparseface.vision import deep

    tried, first, named, among = expectation
    sample = f" among {among:,} of the {people:,} people" * (among < people)
    if tried:
        say(
            f"Accuracy to expect{sample}: of {count(tried, 'held-out photo')}, {named} got the right name and {first} "
            f"ranked it first."
        )
    else:
        say("With one photo a person, the accuracy cannot be estimated. More photos of each person raise it.")
    if not deep.available() and (named < 0.8 * tried or (casual and tried < 10)):
        say("Photos like these would gain from the deep extra (docs/commands.md); without it, many come out unknown.")


def list_people(
    gallery: options.GalleryFile,
    photos: Annotated[bool, Option("--photos", help="List each photo, with its id.")] = False,
) -> None:
    """List the people, with their numbers of photos.

    \b
    Example:
      sparseface gallery list family.gallery
    """
    rows = _gallery(gallery).contents()
    if photos:
        for name, source, digest, _ in rows:
            say(f"{digest[:12]}  {name}  {source}")
    else:
        for name, number in Counter(row[0] for row in rows).items():
            say(f"{number:5}  {name}")


def remove(
    gallery: options.GalleryFile,
    names: Annotated[list[str], Argument(metavar="NAME...", help="Who to remove.")],
    photo: Annotated[str | None, Option(help="Remove only this photo: its file name or id.")] = None,
) -> None:
    """Remove people, leaving no trace of them in the file.

    \b
    Examples:
      sparseface gallery remove family.gallery Ada
      sparseface gallery remove family.gallery Ada --photo blurred.jpg
    """
    say(f"Removed {count(_gallery(gallery).remove(names, photo), 'photo')}.")


def rename(gallery: options.GalleryFile, old: str, new: str) -> None:
    """Rename a person. Renaming onto an enrolled name merges the two.

    \b
    Example:
      sparseface gallery rename family.gallery Ada "Ada L."
    """
    say(f"Merged {old} into {new}." if _gallery(gallery).rename(old, new) else f"Renamed {old} to {new}.")


def _gallery(path: Path) -> "Gallery":
    from sparseface.recognition.gallery import Gallery

    return Gallery(path)
