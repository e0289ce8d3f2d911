"""Stored faces, their groups and their names."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from sparseface.errors import SparsefaceError
from sparseface.recognition.listing import AlbumFace, Status
from sparseface.web import pictures
from sparseface.web.api.people import Removed
from sparseface.web.workspace import Served

router = APIRouter(tags=["faces"])
Count = Annotated[int, Query(ge=0)]


class FacePage(BaseModel):
    total: int
    faces: list[AlbumFace]


class Group(BaseModel):
    """`faces` are the ids of its first few."""

    number: int
    size: int
    faces: list[int]


class GroupPage(BaseModel):
    """`total` counts the groups, and `unknown` the faces without a name, in a group or not."""

    total: int
    unknown: int
    offset: int
    groups: list[Group]


class Label(BaseModel):
    """A `group` or some `faces`. Those in `without`, or all if `not` is true, are marked as not that person."""

    name: str
    group: int | None = None
    faces: list[int] = []
    without: list[int] = []
    is_not: bool = Field(False, alias="not")


class Labelled(BaseModel):
    """`matched` counts the other faces that now get the name."""

    named: int = 0
    matched: int = 0
    rejected: int = 0


@router.get("/faces")
def faces(
    served: Served,
    name: str | None = None,
    group: int | None = None,
    photo: int | None = None,
    status: Status | None = None,
    offset: Count = 0,
    limit: Count = 100,
) -> FacePage:
    """The faces that meet every condition given."""
    total = served.album.count(name=name, group=group, photo=photo, status=status)
    if not total:  # which is no error: a command may just have renamed the person
        return FacePage(total=0, faces=[])
    found = served.album.faces(name=name, group=group, photo=photo, status=status, offset=offset, limit=limit)
    return FacePage(total=total, faces=found)


@router.get("/faces/{face}/thumbnail", **pictures.JPEG)
def thumbnail(served: Served, face: int) -> Response:
    """The face as the gallery keeps it."""
    return Response(served.album.thumbnail(face), media_type="image/jpeg")


@router.delete("/faces/{face}")
def remove(served: Served, face: int) -> Removed:
    """Erase one enrolled face."""
    own = next((each for each in served.album.gallery.photos() if each.id == face), None)
    if own is None:
        raise SparsefaceError(f"there is no enrolled face {face}")
    return Removed(removed=served.album.remove([own.name], own.id))


@router.get("/groups")
def groups(served: Served, offset: Count = 0, limit: Count = 100, at: int | None = None) -> GroupPage:
    """The groups of unknown faces, largest first. The page starts `at` that group, if it still exists.

    An offset past the end starts again with the first.
    """
    every = served.groups()
    start = next((k for k, group in enumerate(every) if group.number == at), offset if offset < len(every) else 0)
    page = [Group(**group._asdict()) for group in every[start : start + limit]]
    return GroupPage(total=len(every), unknown=served.album.count(status="unknown"), offset=start, groups=page)


@router.post("/labels")
def label(served: Served, label: Label) -> Labelled:
    """Say who some faces are, or who they are not, as the `label` command does."""
    if label.is_not:
        return Labelled(rejected=served.album.reject(label.name, group=label.group, faces=label.faces))
    named, matched = served.album.label(label.name, group=label.group, faces=label.faces, without=label.without)
    return Labelled(named=named, matched=matched, rejected=len(label.without))
