"""What ``evaluate`` compares: our recogniser, the papers' methods at their settings, and a user's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.matching import papers
from sparseface.matching.comparison import Enrolled, Probe
from sparseface.matching.pipeline import FITS, Method, Verdict
from sparseface.recognition.recognizer import check_method
from sparseface.vision.faces import Face

Features = Callable[[np.ndarray], Any]
Methods = Sequence[str] | Mapping[str, Any]
MOST_CELLS = 1000  # of a grid: each is a whole evaluation
_LIKELIER_THAN_NOT = 0.5


class Contender(NamedTuple):
    method: Method | None
    """None for the bench's own pipeline."""
    threshold: float


class Cell(NamedTuple):
    """A method at one point of its grid."""

    settings: dict[str, float]
    who: Contender


@dataclass(frozen=True, eq=False)
class OwnMethod:
    """A scikit-learn classifier on features of the aligned face. Without one, the cosine to a person's best photo."""

    estimator: Any
    features: Features

    def __repr__(self) -> str:
        features = getattr(self.features, "__name__", "features")
        return f"{'cosine' if self.estimator is None else self.estimator} on {features}"

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self._fitted)

    def judge(self, probes: Sequence[Probe], enrolled: Enrolled, threshold: float) -> list[Verdict]:
        if not probes:
            return []
        model, rows = enrolled.once(self._fitted), self._rows([probe.face for probe in probes])
        if self.estimator is None:
            from sklearn.metrics.pairwise import cosine_similarity

            scores = np.array([enrolled.best(row) for row in cosine_similarity(rows, model)])
        elif model is None:
            scores = np.ones((len(rows), 1))
        elif hasattr(model, "predict_proba"):
            scores = model.predict_proba(rows)
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(rows)
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        else:
            scores = np.eye(len(enrolled.people))[model.predict(rows)]
        return [Verdict(row) for row in scores]

    def _fitted(self, enrolled: Enrolled) -> Any:
        """The enrolled features, or the classifier; None for one person, to whom no classifier can be fitted."""
        from sklearn.base import clone

        rows = self._rows(enrolled.source.faces(range(len(enrolled.labels))))
        if self.estimator is None:
            return rows
        return clone(self.estimator).fit(rows, enrolled.labels) if len(enrolled.people) > 1 else None

    def _rows(self, faces: list[Face]) -> np.ndarray:
        return np.array([np.ravel(self.features(papers.aligned(face).clip(0, 255) / 255)) for face in faces])


def contender(method: Any = None, features: Features | None = None, threshold: float | None = None) -> Contender:
    """A method by name, or a scikit-learn classifier, or ``features`` compared by their cosine, or both of those.

    ``features`` turns an aligned 96x80 grey face, from 0 to 1, into a vector; by default, its pixels. A name needs a
    score of ``threshold``: by default 0.5, or 0 for a classifier that has only a ``decision_function``.
    """
    if isinstance(method, str):
        check_method(method)
        if features:
            raise SparsefaceError(f"{method} works on pixels; give SparseRepresentationClassifier your features")
        who = Contender(None, FITS) if method == "robust" else Contender(papers.PaperMethod(method), papers.THRESHOLD)
    elif method is None or (hasattr(method, "fit") and hasattr(method, "predict")):
        by_margin = hasattr(method, "decision_function") and not hasattr(method, "predict_proba")
        who = Contender(OwnMethod(method, features or np.ravel), 0 if by_margin else _LIKELIER_THAN_NOT)
    else:
        raise SparsefaceError(f"{method!r} is no classifier; give features as contender(features=...)")
    return who if threshold is None else who._replace(threshold=threshold)


def described(methods: Methods) -> list[str] | dict[str, str]:
    """For a run's record."""
    if not isinstance(methods, Mapping):
        return list(methods)
    return {label: " ".join(repr(method).split()) for label, method in methods.items()}


def grids(methods: Methods, seed: int, **settings: Any) -> dict[str, list[Cell]]:
    """Each method at every combination of the ``settings`` that it has. Each is None, a value or several."""
    given = {
        name: list(dict.fromkeys(np.ravel(values).tolist()))
        for name, values in settings.items()
        if values is not None and np.size(values)
    }
    named = methods if isinstance(methods, Mapping) else dict(zip(methods, methods, strict=True))
    if not named or not all(isinstance(label, str) for label in named):
        raise SparsefaceError("methods is a list of names, or a dictionary from labels to names or estimators")
    cells, unused = {}, set(given)
    for label, method in named.items():
        if method not in papers.METHODS:
            cells[label] = [Cell({}, method if isinstance(method, Contender) else contender(method))]
            continue
        own = [name for name in given if name in papers.settings_of(method, "project" in given)]
        unused -= set(own)
        if np.prod([len(given[name]) for name in own]) > MOST_CELLS:
            raise SparsefaceError(f"a grid can have at most {MOST_CELLS:,} cells")
        points = [dict(zip(own, values, strict=True)) for values in product(*(given[name] for name in own))]
        cells[label] = [
            Cell(at, Contender(papers.PaperMethod(method, papers.Settings(**at, seed=seed)), papers.THRESHOLD))
            for at in points
        ]
    if unused:
        raise SparsefaceError(
            f"{' and '.join(sorted(unused))} would change none of the methods ({', '.join(named)}). lam and project "
            f"are for the papers' methods. bagging, bolasso and jobs also take views, and patch or, with project, ratio"
        )
    return cells
