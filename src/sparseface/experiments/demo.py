"""A short tour: enrol all but one person, then identify clean faces, covered ones and the stranger."""

from typing import NamedTuple

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import protocols
from sparseface.experiments.evaluation import Bench, as_faces, locate
from sparseface.parallel import Workers
from sparseface.recognition.results import Explanation


class Showing(NamedTuple):
    what: str
    who: str
    answer: Explanation


def tour(faces: Faces, workers: Workers) -> tuple[Faces, list[Showing]]:
    """The enrolled faces, and the answers."""
    faces = locate(faces, workers)
    gallery, probes, _ = protocols.build(faces, "standard")
    if len(probes.people) < 2:
        raise SparsefaceError("the demo needs two people with two photos each")
    *known, stranger = probes.people
    gallery = gallery[gallery.names != stranger]
    recognizer, showings = Bench(workers).enrol(gallery), []
    plan = (
        ("clean", 14, ""),
        ("sunglasses", 21, "sunglasses"),
        ("scarf", 24, "scarf"),
        ("turned and shifted", 0, "moved20"),
    )
    for k, (what, condition, protocol) in enumerate([*plan, ("a stranger", 14, "")]):
        who = stranger if k == len(plan) else known[(k + 1) % len(known)]
        shots = faces.select(name=who, condition=condition) if "condition" in faces.facts else faces[:0]
        if not len(shots):
            shots = protocols.build(faces, protocol or "standard").probes.select(name=who)
        face = as_faces(shots[:1])[0]
        showings.append(
            Showing(
                what, who, recognizer.explain(face.pixels, box=None if face.cropped else face.box, cropped=face.cropped)
            )
        )
    return gallery, showings
