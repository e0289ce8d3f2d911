"""The gallery and its people. Names travel in the query or the body, since a name may hold a slash."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, UploadFile
from pydantic import BaseModel

from sparseface.matching import pipeline
from sparseface.recognition.enrolment import FORCE_HINT, Labelled, enrol
from sparseface.recognition.photos import clean_name
from sparseface.vision.files import printable
from sparseface.web.api.identify import Frame, Place, as_box
from sparseface.web.guard import UPLOAD_LIMIT
from sparseface.web.pictures import received
from sparseface.web.wording import for_pages
from sparseface.web.workspace import Served

router = APIRouter(tags=["people"])


class GalleryState(BaseModel):
    name: str
    revision: str
    networks: bool
    upload_limit: int


class Person(BaseModel):
    """`photos` counts the scanned files that show them, and `face` is the id of a face to show."""

    name: str
    enrolled: int
    matched: int
    photos: int
    face: int


class Skipped(BaseModel):
    """`forceable`: `force` would add it. `enrolled_face`: the id of the same face under another name."""

    reason: str
    forceable: bool
    enrolled_face: int | None


class Enrolled(BaseModel):
    added: int
    known: int
    skipped: list[Skipped]
    notes: list[str]


class Renaming(BaseModel):
    name: str
    new_name: str
    merge: bool = False


class Renamed(BaseModel):
    name: str
    merged: bool


class Removed(BaseModel):
    """A number of faces."""

    removed: int


@router.get("/gallery")
def gallery(served: Served) -> GalleryState:
    """`revision` differs after each change, by any program. `upload_limit` is in bytes."""
    return GalleryState(
        name=printable(served.path.name), revision=served.revision(), networks=pipeline.default().deep,
        upload_limit=UPLOAD_LIMIT,
    )  # fmt: skip


@router.get("/people")
def people(served: Served, search: str = "", limit: Annotated[int | None, Query(ge=0)] = None) -> list[Person]:
    """Those whose name contains `search`, whatever its case, in the order of their names."""
    wanted = clean_name(search).casefold() if search.strip() else ""
    found = [person for person in served.people() if wanted in person.name.casefold()]
    return [Person(**person._asdict()) for person in sorted(found, key=lambda each: each.name.casefold())[:limit]]


@router.post("/people")
def enroll(
    served: Served,
    name: Annotated[str, Form()],
    photos: list[UploadFile],
    box: Place = None,
    frame: Frame = None,
    force: Annotated[bool, Form()] = False,
) -> Enrolled:
    """Enrol photos of one person, as `enroll --name` does. `box` picks one face of a group."""
    labelled = [Labelled(received(photo, frame), clean_name(name)) for photo in photos]
    report = enrol(
        served.album.gallery, labelled, pipeline.default(), served.album.workers, force=force,
        box=as_box(box), cropped=False if box else None,
    )  # fmt: skip
    ids = {why: photo.id for why, photo in report.misfiled.items()}
    skipped = [
        Skipped(reason=for_pages(why), forceable=why.endswith(FORCE_HINT), enrolled_face=ids.get(why))
        for why in report.skipped
    ]
    return Enrolled(added=report.added, known=report.known, skipped=skipped, notes=list(map(for_pages, report.notes)))


@router.patch("/people")
def rename(served: Served, renaming: Renaming) -> Renamed:
    """Rename a person. A name that is taken gives status 409, unless `merge` is true."""
    old, new = clean_name(renaming.name), clean_name(renaming.new_name)
    if old != new and not renaming.merge and served.album.count(name=new):
        raise HTTPException(HTTPStatus.CONFLICT, f"{new} is in the gallery already; merge joins the two")
    return Renamed(name=new, merged=served.album.gallery.rename(old, new))


@router.delete("/people")
def remove(served: Served, name: str) -> Removed:
    """Erase a person, with their scanned faces."""
    return Removed(removed=served.album.remove([name]))
