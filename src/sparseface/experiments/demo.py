"""A short tour: enrol all but one person, then identify clean faces, covered ones and the stranger."""

from typing import NamedTuple

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import protocols
from sparseface.experiments.bench import Bench
from sparseface.recognition.locating import Framing
from sparseface.recognition.recognizer import Recognizer
from sparseface.recognition.results import Explanation


class Step(NamedTuple):
    what: str
    condition: int
    """AR's, for faces that have them."""
    protocol: str


class Showing(NamedTuple):
    what: str
    who: str
    answer: Explanation


STEPS = (
    Step("clean", 14, "standard"),
    Step("sunglasses", 21, "sunglasses"),
    Step("scarf", 24, "scarf"),
    Step("turned and shifted", 0, "moved20"),
    Step("a stranger", 14, "standard"),
)


def tour(bench: Bench, faces: Faces) -> tuple[Faces, list[Showing]]:
    """The enrolled faces, and the answers."""
    trial, cropped = protocols.build(faces, "standard"), bench.locator.framing is Framing.CROP
    if len(trial.probes.people) < 2:
        raise SparsefaceError("the demo needs two people with two photos each")
    *known, stranger = trial.probes.people
    gallery, showings = trial.gallery[trial.gallery.names != stranger], []
    recognizer = Recognizer().enroll(gallery.images, gallery.names, cropped=cropped, force=True)
    for k, (what, condition, protocol) in enumerate(STEPS):
        who = stranger if k == len(STEPS) - 1 else known[(k + 1) % len(known)]
        shots = faces.select(name=who, condition=condition) if "condition" in faces.facts else faces[:0]
        if not len(shots):
            shots = protocols.build(bench.placed(faces.select(name=who)), protocol).probes
        box = None if cropped or protocol == "standard" else tuple(shots.facts["box"][0].tolist())
        showings.append(Showing(what, who, recognizer.explain(shots.images[0], cropped=cropped, box=box)))
    return gallery, showings
