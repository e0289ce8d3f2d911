"""Every experiment of the two papers, by name."""

from sparseface.datasets import Faces
from sparseface.experiments import cases, classification, recovery, structured
from sparseface.parallel import Workers

ON_FACES = ("case-a", "case-b", "table4")
NAMES = ("figure2", "table2", "table3", *ON_FACES, *structured.PLANS)


def reproduce(name: str, data: list[Faces], quick: bool, workers: Workers) -> dict:
    if name in structured.PLANS:
        return structured.run(name, quick, workers)
    if name == "table4":
        return classification.table4(data, quick, workers)
    if name in ON_FACES:
        return cases.over_pairs(name[-1], data, quick, workers)
    return getattr(recovery, name)(quick, workers)
