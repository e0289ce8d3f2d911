"""Solve and draw a case that was set up by hand."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from sparseface.experiments.cases import METHODS
from sparseface.experiments.lab import RENDERED_PEOPLE, Setup
from sparseface.web.pictures import data_url
from sparseface.web.workspace import Served, Workspace

router = APIRouter(prefix="/lab", tags=["lab"])
_MEDIA_TYPES = {"png": "image/png", "pdf": "application/pdf", "svg": "image/svg+xml"}
_drawing = threading.Lock()  # matplotlib's style is one for the whole process


class Experiment(BaseModel):
    """`rendered` takes the people from the rendered faces, not from the gallery."""

    setup: Setup
    rendered: bool = False

    def gallery(self, served: Workspace) -> Path | None:
        return None if self.rendered else served.path


class Cast(BaseModel):
    gallery: list[str]
    rendered: list[str]


class Solution(BaseModel):
    """`share` and `adversary` are the right person's and the adversary's parts of the code's l1 norm."""

    method: str
    lam: float | None
    coef: list[float]
    picture: str
    empty: bool
    share: float
    adversary: float
    psnr_truth: float


class Solved(BaseModel):
    """The first `own` images of the dictionary are the right person's, and the last is the adversary."""

    dictionary: list[str]
    own: int
    probe: str
    solutions: list[Solution]
    code: str


@router.get("/people")
def cast(served: Served) -> Cast:
    """Who can take part: those with two enrolled faces or more."""
    own = [person.name for person in served.people() if person.enrolled > 1]
    return Cast(gallery=own, rendered=list(RENDERED_PEOPLE))


@router.post("")
def solve(served: Served, experiment: Experiment, method: Annotated[list[str] | None, Query()] = None) -> Solved:
    """Each method's code and reconstruction, and a program that draws them. Pictures are `data:` URLs."""
    gallery = experiment.gallery(served)
    scene, found = experiment.setup.run(gallery, method or METHODS)
    solutions = [
        Solution.model_validate(each._asdict() | {"coef": each.coef.tolist(), "picture": data_url(each.picture)})
        for each in found
    ]
    return Solved(
        dictionary=list(map(data_url, scene.dictionary)), own=scene.own, probe=data_url(scene.probe),
        solutions=solutions, code=experiment.setup.code(gallery),
    )  # fmt: skip


@router.post("/figure", response_class=Response)
def figure(served: Served, experiment: Experiment, format: Literal["png", "pdf", "svg"] = "png") -> Response:
    """The figure that the program draws."""
    from sparseface.reporting.cases import draw_case  # matplotlib is slow to import

    scene, found = experiment.setup.run(experiment.gallery(served))
    with _drawing, TemporaryDirectory() as folder:
        draw_case(scene, found, path := Path(folder, f"case.{format}"))
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[format])
