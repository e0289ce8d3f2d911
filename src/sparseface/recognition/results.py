"""What the recogniser answers."""

from dataclasses import asdict, dataclass, field, fields
from typing import Literal, NamedTuple

import numpy as np

from sparseface.vision.faces import Box


@dataclass(frozen=True)
class Candidate:
    name: str
    score: float


@dataclass(frozen=True)
class Result:
    """One face, or one image without any."""

    file: str | None
    status: Literal["match", "unknown", "no_face", "unreadable"]
    name: str | None = None
    score: float | None = None
    threshold: float | None = None
    box: Box | None = None
    """x, y, width and height, in the upright image."""
    candidates: list[Candidate] = field(default_factory=list)
    """Best first; filled for ``unknown`` too."""
    reason: str | None = None
    """Why an image was unreadable, or a face is unknown for a cause: two people fit, or it is too poor."""
    index: int = 0
    """Which of the given images this is from."""
    landmarks: list[tuple[float, float]] | None = None
    """The eyes, the nose and the mouth's corners, left of the image first, if the network found the face."""
    frame: int | None = None
    """The page, from 0, of a file that has several; in a video, the frame that shows the face best."""
    start: float | None = None
    end: float | None = None
    """The seconds of a video between which the face was followed."""
    trail: list[tuple[int, Box]] = field(default_factory=list, repr=False)
    """In a video, frames in which the face was found, each with its box."""

    def as_dict(self) -> dict:
        """The fields of ``identify --format json``."""
        left_out = ("index", "trail", *(("frame", "start", "end") if self.frame is None else ()))
        values = {f.name: getattr(self, f.name) for f in fields(Result) if f.name not in left_out}
        return values | {"candidates": [asdict(candidate) for candidate in self.candidates]}


@dataclass(frozen=True)
class Verification:
    """Whether two images show one person."""

    same: bool
    score: float
    threshold: float
    reason: str | None = None
    """Why the answer is no, if a face is too poor to tell."""


class UsedPhoto(NamedTuple):
    name: str
    source: str
    weight: float
    """Its share of the code."""
    image: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Explanation(Result):
    """A result with its reasons. ``probe``, ``mask`` and ``reconstruction`` share the shape of the box."""

    probe: np.ndarray
    aligned: np.ndarray
    """The probe in the pose of the enrolled photos."""
    mask: np.ndarray
    """True where the probe is occluded."""
    reconstruction: np.ndarray
    coefficients: np.ndarray
    """One for each enrolled photo, in the order of ``Recognizer.photos``."""
    photos: list[UsedPhoto]
    """The enrolled photos that the code uses most, heaviest first."""
    evidence: dict[str, float]
    """For each kind of evidence that was used, how much of the best candidate's score rests on it."""
    marks: np.ndarray | None
    """The landmarks, in the pixels of ``probe``."""
    other_faces: int
    """How many more faces the image shows."""
