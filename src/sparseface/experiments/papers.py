"""Every experiment of the two papers, by name."""

from collections.abc import Sequence

from sparseface.datasets import Faces
from sparseface.datasets.layouts import CMU, MFR2
from sparseface.errors import SparsefaceError
from sparseface.experiments import case_studies, classification, recovery, structured
from sparseface.experiments.provenance import record
from sparseface.matching import pipeline
from sparseface.parallel import Workers

ON_FACES = ("case-a", "case-b", "table4")
NAMES = ("figure2", "table2", "table3", *ON_FACES, *structured.PLANS)
_COVERED = (CMU, MFR2)


def check(name: str, has_data: bool) -> None:
    if name not in NAMES:
        raise SparsefaceError(f"no experiment is called {name}; choose all or one of {', '.join(NAMES)}")
    if has_data and name not in ON_FACES:
        raise SparsefaceError(f"{name} makes its own signals, so --data does not apply; {', '.join(ON_FACES)} take it")


def data_for(name: str, data: Sequence[Faces]) -> list[Faces]:
    """When all experiments run, sets of really covered faces serve Case A alone, unless there is no other set."""
    if name not in ON_FACES:
        return []
    return [faces for faces in data if name == "case-a" or faces.kind not in _COVERED] or list(data)


def reproduce(name: str, data: Sequence[Faces] = (), quick: bool = False, workers: Workers | None = None) -> dict:
    """Trials are seeded by their number, from 0."""
    check(name, bool(data))
    if name in ON_FACES and not data:
        raise SparsefaceError(f"{name} needs faces")
    workers, networks = workers or Workers(), None
    if name in structured.PLANS:
        results = structured.run(name, quick, workers)
    elif name == "table4":
        results = classification.table4(list(data), quick, workers)
    elif name in ON_FACES:
        results, networks = case_studies.over_pairs(name[-1], list(data), quick, workers), pipeline.default().deep
    else:
        results = getattr(recovery, name)(quick, workers)
    kinds = [faces.kind for faces in data]
    return results | {"run": record(0, experiment=name, quick=quick, data=kinds, networks=networks)}
