"""Name, explain and compare the faces in uploaded photos. Nothing here is stored."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel

from sparseface.errors import SparsefaceError
from sparseface.recognition.inspection import explain_face, faces_in
from sparseface.recognition.recognizer import Recognizer
from sparseface.recognition.results import Candidate, Verification
from sparseface.vision.faces import Box
from sparseface.vision.images import read_image
from sparseface.web import pictures
from sparseface.web.pictures import data_url, received
from sparseface.web.workspace import Served

router = APIRouter(tags=["identify"])
Frame = Annotated[int | None, Form(ge=0, description="The page or frame, from 0, of a file that has several.")]
Place = Annotated[list[int] | None, Form(min_length=4, max_length=4, description="x, y, width and height.")]


class Answer(BaseModel):
    """One face, or one image without any, as `identify --format json` prints it."""

    file: str
    status: str
    name: str | None
    score: float | None
    threshold: float | None
    box: Box | None
    candidates: list[Candidate]
    reason: str | None
    landmarks: list[tuple[float, float]] | None
    frame: int | None = None
    start: float | None = None
    end: float | None = None


class UsedPhoto(BaseModel):
    name: str
    source: str
    weight: float
    image: str


class Reasons(Answer):
    """Pictures are `data:` URLs. `covered` is the share of the face that is white in `mask`."""

    probe: str
    aligned: str
    mask: str
    covered: float
    reconstruction: str
    photos: list[UsedPhoto]
    evidence: dict[str, float]


def as_box(numbers: list[int] | None) -> Box | None:
    if numbers is None:
        return None
    x, y, width, height = numbers
    if min(width, height) <= 0:
        raise SparsefaceError("a box needs a positive width and height")
    return x, y, width, height


@router.post("/identify", response_model_exclude_unset=True)
def identify(served: Served, photos: list[UploadFile], top: Annotated[int, Form(ge=1)] = 3) -> list[Answer]:
    """One answer for each face, the most prominent of each photo first."""
    recognizer = served.recognizer()
    return [Answer(**result.as_dict()) for photo in photos for result in faces_in(recognizer, received(photo), top)]


@router.post("/explain", response_model_exclude_unset=True)
def explain(served: Served, photo: UploadFile, box: Place = None, frame: Frame = None) -> Reasons:
    """Why a face got its answer. `box` and `frame` pick one of those that `identify` found."""
    why = explain_face(served.recognizer(), received(photo, frame), as_box(box))
    return Reasons(
        **why.as_dict(), probe=data_url(why.probe), aligned=data_url(why.aligned), mask=data_url(why.mask),
        covered=float(np.mean(why.mask)), reconstruction=data_url(why.reconstruction), evidence=why.evidence,
        photos=[UsedPhoto(name=n, source=s, weight=w, image=data_url(image)) for n, s, w, image in why.photos],
    )  # fmt: skip


@router.post("/verify")
def verify(first: UploadFile, second: UploadFile) -> Verification:
    """Whether two photos of one face each show the same person."""
    return Recognizer().verify(received(first), received(second))


@router.post("/preview", **pictures.JPEG)
def preview(photo: UploadFile, frame: Frame = None) -> Response:
    """The photo as sparseface reads it. The headers `Original-Width` and `Original-Height` give its full size."""
    return pictures.preview(read_image(received(photo, frame), pictures.PREVIEW_SIDE))
