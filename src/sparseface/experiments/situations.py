"""The dictionary and the probe of Case A or B, from a data set and from the user's own images."""

from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.datasets.layouts import person_named
from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.experiments import scenarios
from sparseface.experiments.bench import Bench
from sparseface.matching.papers import SHAPE, aligned
from sparseface.parallel import Workers
from sparseface.recognition.locating import Framing, Locator
from sparseface.vision.faces import FRAME
from sparseface.vision.images import ImageLike, describe, grey, read_image, resize, to_bytes

PHOTOS = {"a": 11, "b": 7}  # of each person: AR's conditions up to the scarf, or up to the last bare one
TURN = 5  # degrees more for each of the right person's photos in Case B


class Situation(NamedTuple):
    """Grey images of one shape, from 0 to 255."""

    dictionary: list[np.ndarray]
    """The right person's photos, then the other's. The last is the adversary."""
    own: int
    """How many are the right person's."""
    probe: np.ndarray
    truth: np.ndarray
    """The probe without its cover. Under a real cover, the person's first bare photo."""


class Part(NamedTuple):
    """One person's part in a case."""

    bare: list[np.ndarray]
    last: np.ndarray
    """The probe or the adversary."""
    as_given: bool
    """Whether it is a real covered face or the user's choice, on which nothing is drawn."""


def situation(
    faces: Faces,
    case: str,
    people: tuple[str, str] | None = None,
    seed: int = 0,
    black: bool = True,
    *,
    probe: ImageLike | None = None,
    adversary: ImageLike | None = None,
    cropped: bool | None = None,
) -> Situation:
    """``people`` are the probe's person and the adversary's. Photos that are not crops are detected and aligned.

    Case A takes the data set's real covers if it has any, and otherwise draws the scarf of this ``seed``. ``black``
    fills the corners that Case B's turns leave. ``probe`` and ``adversary`` are used as they are.
    """
    people, cropper = pair(faces, case, people, probe, adversary), Cropper(faces, cropped)
    right = _part(faces.select(name=people[0]), case, cropper, probe, "probe")
    other = _part(faces.select(name=people[1]), case, cropper, adversary, "adversary")
    if case == "b":
        turned = [scenarios.move(image, TURN * (k + 1), black=black).image for k, image in enumerate(right.bare)]
        return Situation([*turned, other.last], len(turned), right.last, right.last)
    asked, planted = (each.last if each.as_given else scenarios.scarf(each.last, seed).image for each in (right, other))
    truth = right.bare[0] if right.as_given else right.last
    return Situation([*right.bare, *other.bare, planted], len(right.bare), asked, truth)


def pair(
    faces: Faces,
    case: str,
    people: tuple[str, str] | None = None,
    probe: ImageLike | None = None,
    adversary: ImageLike | None = None,
) -> tuple[str, str]:
    """``people`` as the data set spells them. By default those whose photos are given, or the first who will do."""
    if case not in PHOTOS:
        raise SparsefaceError(f"the cases are a and b, not {case!r}")
    if people is None:
        owners = [_owner(faces, probe, "probe"), _owner(faces, adversary, "adversary")]
        usual = [name for name in ("W-001", "M-001") if name in faces.people]
        spare = [name for name in dict.fromkeys([*usual, *fit_for(faces, case), *faces.people]) if name not in owners]
        if len(spare) < owners.count(None):
            raise SparsefaceError("a case needs two people")
        first, second = (owner or spare.pop(0) for owner in owners)
    else:
        first, second = (person_named(faces.kind, name) for name in people)
    if first == second or not {first, second} <= set(faces.people):
        raise SparsefaceError(
            f"choose two different people among {', '.join(faces.people[:6])}, ...; not {first} and {second}"
        )
    return first, second


def real_cover(faces: Faces) -> str | None:
    """What the data set's people wear in Case A, if nothing need be drawn."""
    covers = {"condition": "scarves", "eyes": "sunglasses", "masked": "masks"}
    return next((cover for fact, cover in covers.items() if fact in faces.facts), None)


def fit_for(faces: Faces, case: str) -> list[str]:
    """The people who have the photos that the case needs."""
    parts = {name: _bare_and_covered(faces.select(name=name), case) for name in faces.people}
    return [name for name, (bare, covered) in parts.items() if len(bare) and len(bare) + len(covered) > 1]


class Cropper:
    """Brings a data set's images, and the user's, to grey faces of one shape."""

    def __init__(self, faces: Faces, cropped: bool | None) -> None:
        locator = Bench.of(faces, Workers(1), cropped).locator
        self._crops, self._shape = locator.framing is Framing.CROP, SHAPE
        self._locator = Locator(locator.pipeline, Framing.LIKELY_CROP if self._crops else Framing.PHOTO)
        if self._crops:
            height, width = faces.images[0].shape[:2]
            self._shape = (height, width) if height <= FRAME[0] else (FRAME[0], round(width * FRAME[0] / height))

    def of_data(self, image: np.ndarray) -> np.ndarray | None:
        return resize(grey(image), self._shape) if self._crops else self.located(image)

    def located(self, image: ImageLike) -> np.ndarray | None:
        scene = self._locator.first_page(image)
        face = next((each.probe.face for each in scene.subjects() if not each.doubtful), None)
        if face is None:
            return None
        if face.cropped:
            return resize(grey(face.pixels), self._shape)
        return to_bytes(aligned(face, self._shape))


def _bare_and_covered(own: Faces, case: str) -> tuple[Faces, Faces]:
    """One person's photos, the plainest first. Case B uses no covered one."""
    if "condition" in own.facts:
        own = own[np.argsort(own.facts["condition"], kind="stable")].select(condition=range(1, PHOTOS[case] + 1))
        covered = own.facts["condition"] == PHOTOS["a"]
    elif "eyes" in own.facts:
        own = own.select(pose="straight")
        covered = own.facts["eyes"] == "sunglasses"
    else:
        own = own[np.argsort(own.facts.get("angle", np.zeros(len(own))), kind="stable")]
        covered = own.facts.get("masked", np.zeros(len(own), bool))
    return own[~covered], own[covered & (case == "a")]


def _part(own: Faces, case: str, cropper: Cropper, given: ImageLike | None, role: str) -> Part:
    name, count = own.people[0], PHOTOS[case]
    bare, covered = _bare_and_covered(own, case)
    if "condition" in own.facts and given is None and len(bare) + len(covered) < count:
        raise SparsefaceError(f"Case {case.upper()} needs photos 1 to {count} of {name}")
    seen = set() if given is None else {_read(given, role).tobytes()}  # a probe must not be in its own dictionary

    def first_faces(photos: Faces, most: int) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        for image in photos.images:
            if len(found) < most and image.tobytes() not in seen and (face := cropper.of_data(image)) is not None:
                found.append(face)
                seen.add(image.tobytes())
        return found

    if given is None:
        special = first_faces(covered, 1)
    elif (face := cropper.located(given)) is None:
        raise SparsefaceError(f"found no face in the {role} {describe(given) or 'image'}")
    else:
        special = [face]
    photos = first_faces(bare, count - len(special)) + special
    if len(photos) < (2 if role == "probe" else 1):
        raise SparsefaceError(f"Case {case.upper()} needs two different photos of {name} in which a face is found")
    return Part(photos[:-1], photos[-1], bool(special))


def _read(image: ImageLike, role: str) -> np.ndarray:
    try:
        return read_image(image).pixels
    except UnreadableImageError as error:
        raise SparsefaceError(f"cannot read the {role} {describe(image) or 'image'}: {error}") from error


def _owner(faces: Faces, image: ImageLike | None, role: str) -> str | None:
    if image is None:
        return None
    pixels = _read(image, role)
    return next((str(faces.names[k]) for k, each in enumerate(faces.images) if np.array_equal(each, pixels)), None)
