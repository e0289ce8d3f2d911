"""Scanned photos, read from their places. One is asked for by its id, never by a path."""

from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from sparseface.errors import UnreadableImageError
from sparseface.web import pictures
from sparseface.web.api.faces import Count
from sparseface.web.pictures import PREVIEW_SIDE
from sparseface.web.workspace import Served

router = APIRouter(tags=["photos"])


class Photo(BaseModel):
    id: int
    file: str


@router.get("/photos")
def photos(served: Served, name: str | None = None, offset: Count = 0, limit: Count = 100) -> list[Photo]:
    """The scanned files, or those that show a person."""
    return [Photo(**each._asdict()) for each in served.album.photos(name, offset, limit)]


@router.get("/photos/{photo}", **pictures.JPEG)
def picture(
    served: Served,
    photo: int,
    frame: Count | None = None,
    side: Annotated[int, Query(ge=1, le=PREVIEW_SIDE)] = PREVIEW_SIDE,
) -> Response:
    """The photo without its metadata, reduced to at most `side` pixels."""
    try:
        return pictures.preview(served.album.picture(photo, frame, side), side)
    except UnreadableImageError as error:
        why = f"the photo cannot be read ({error}). If it has moved, scan its new folder"
        raise HTTPException(HTTPStatus.NOT_FOUND, why) from error
