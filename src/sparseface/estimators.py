"""scikit-learn estimators over the solvers."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sparseface.errors import SparsefaceError
from sparseface.solvers import Structure, bootstrap, class_residuals, concentration_index
from sparseface.solvers.backends import CONVEX, GREEDY, sparse_code


class _SparseCoder(BaseEstimator):
    def __init__(
        self,
        method: str = "jobs",
        lam: float = 0.01,
        *,
        n_views: int = 30,
        ratio: float = 0.5,
        samples: ArrayLike | None = None,
        S: float = 0.7,
        structure: Structure | None = None,
        budget: float | None = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.lam = lam
        self.n_views = n_views
        self.ratio = ratio
        self.samples = samples
        self.S = S
        self.structure = structure
        self.budget = budget
        self.tol = tol
        self.random_state = random_state

    def _draw_views(self, m: int) -> None:
        if self.method not in CONVEX + GREEDY:
            raise SparsefaceError(f"method must be one of {', '.join(CONVEX + GREEDY)}, not {self.method!r}")
        if not (self.lam > 0 and self.ratio > 0):
            raise SparsefaceError(f"lam and ratio must be positive, not {self.lam} and {self.ratio}")
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        drawn = bootstrap(m, self.n_views, max(round(self.ratio * m), min(m, 4)), seed)
        self.samples_ = drawn if self.samples is None else np.asarray(self.samples)

    def _code(self, A: np.ndarray, Y: np.ndarray) -> np.ndarray:
        options = {"S": self.S, "structure": self.structure, "budget": self.budget, "tol": self.tol}
        return sparse_code(self.method, A, Y, self.lam, self.samples_, **options)  # type: ignore[arg-type]


class SparseRepresentationClassifier(ClassifierMixin, _SparseCoder):
    """Code a sample over the training samples, and name the class that leaves the least residual.

    Wright et al. 2009, with any back-end. Samples are scaled to unit norm.

    Parameters
    ----------
    method : "jobs", "l1", "bagging", "bolasso", "omp" or "structomp"
    lam : the penalty, as a fraction of the least one that gives zero
    n_views, ratio : K and L / m of the bootstrap samples, which hold at least 4 measurements where there are 4
    samples : (K, L) indices to use instead, such as ``patches(...)``
    S : the share of views that must use an atom for Bolasso to keep it
    structure, budget : StructOMP's; for OMP the budget counts atoms. None chooses it from the data.
    tol : bound on the relative duality gap
    random_state : seeds the bootstrap samples, which are drawn once, in ``fit``
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self._draw_views(rows.shape[1])
        self.classes_, self.labels_ = np.unique(y, return_inverse=True)
        self.dictionary_ = np.ascontiguousarray(normalize(rows).T)
        return self

    def _coded(self, X: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        check_is_fitted(self)
        rows = normalize(validate_data(self, X, dtype=np.float64, reset=False))
        for batch in gen_batches(len(rows), 1024):
            yield from zip(rows[batch], self._code(self.dictionary_, rows[batch].T).T, strict=True)

    def codes(self, X: ArrayLike) -> np.ndarray:
        """Coefficients, (samples, training samples)."""
        return np.array([coef for _, coef in self._coded(X)])

    def residuals(self, X: ArrayLike) -> np.ndarray:
        """What each class's part of the code leaves unexplained, (samples, classes)."""
        return np.array([class_residuals(self.dictionary_, y, x, self.labels_) for y, x in self._coded(X)])

    def concentration(self, X: ArrayLike) -> np.ndarray:
        """The sparsity concentration index of each sample, from 0 to 1. Outliers score low."""
        return np.array([concentration_index(coef, self.labels_) for _, coef in self._coded(X)])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        scores = -self.residuals(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.residuals(X).argmin(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the checks' blobs lie in 2 dimensions, where any two atoms fit
        return tags


class SparseRegressor(RegressorMixin, _SparseCoder):
    """Sparse linear regression with an intercept. Views are samples of the rows.

    The parameters are those of :class:`SparseRepresentationClassifier`.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._draw_views(len(rows))
        centre = rows.mean(axis=0)
        self.coef_ = self._code(rows - centre, (target - target.mean())[:, None])[:, 0]
        self.intercept_ = float(target.mean() - centre @ self.coef_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_ + self.intercept_
