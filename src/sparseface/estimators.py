"""scikit-learn estimators over the solvers."""

import warnings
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
from sparseface.solvers.backends import CONVEX, GREEDY, PATCH_LAMBDAS, sparse_code

LAMBDA = 0.01
LEAST_VIEW = 4  # measurements in a bootstrap sample, where there are as many
BATCH = 1024  # samples that are coded at once


class EmptyCodeWarning(UserWarning):
    """A solver kept no atom."""


class _SparseCoder(BaseEstimator):
    def __init__(
        self,
        method: str = "jobs",
        lam: float | None = None,
        *,
        n_views: int = 30,
        ratio: float = 0.5,
        samples: ArrayLike | None = None,
        S: float = 0.7,
        relative_S: bool | None = None,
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
        self.relative_S = relative_S
        self.structure = structure
        self.budget = budget
        self.tol = tol
        self.random_state = random_state

    def _draw_views(self, m: int) -> None:
        if self.method not in CONVEX + GREEDY:
            raise SparsefaceError(f"method must be one of {', '.join(CONVEX + GREEDY)}, not {self.method!r}")
        if not ((self.lam is None or self.lam > 0) and self.ratio > 0):
            raise SparsefaceError(f"lam and ratio must be positive, not {self.lam} and {self.ratio}")
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        drawn = bootstrap(m, self.n_views, max(round(self.ratio * m), min(m, LEAST_VIEW)), seed)
        self.samples_ = drawn if self.samples is None else np.asarray(self.samples)

    def _code(self, A: np.ndarray, Y: np.ndarray) -> np.ndarray:
        classifies = isinstance(self, ClassifierMixin)
        lam = self.lam or (PATCH_LAMBDAS if classifies and self.samples is not None else {}).get(self.method, LAMBDA)
        relative_S = classifies if self.relative_S is None else self.relative_S
        return sparse_code(
            self.method, A, Y, lam, self.samples_, S=self.S, relative_S=relative_S, structure=self.structure,
            budget=self.budget, tol=self.tol,
        )  # fmt: skip

    def _warn_of_empty(self, what: str) -> None:
        remedy = (
            "Set a budget" if self.method in GREEDY else "Lower S or lam" if self.method == "bolasso" else "Lower lam"
        )
        warnings.warn(f"{self.method} kept {what}. {remedy}.", EmptyCodeWarning, stacklevel=3)


class SparseRepresentationClassifier(ClassifierMixin, _SparseCoder):
    """Code a sample over the training samples, and name the class that leaves the least residual.

    Wright et al. 2009, with any back-end. Samples are scaled to unit norm. A sample whose code is empty goes to
    the training sample that is most correlated with it, with an :class:`EmptyCodeWarning`.

    Parameters
    ----------
    method : "jobs", "l1", "bagging", "bolasso", "omp" or "structomp"
    lam : the penalty, as a fraction of the least one that gives zero. None is 0.01, except that a classifier with its
        own ``samples`` takes 0.001 for Bagging and 0.0001 for Bolasso.
    n_views, ratio : K and L / m of the bootstrap samples, which hold at least 4 measurements where there are 4
    samples : (K, L) indices to use instead, such as ``patches(...)``
    S : the share of views that must use an atom for Bolasso to keep it
    relative_S : take ``S`` of the most chosen atom's count, so that Bolasso always keeps one. False is the paper's
        rule. None means True for the classifier, and False for the regressor, where no feature may be the right answer.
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
        for batch in gen_batches(len(rows), BATCH):
            yield from zip(rows[batch], self._code(self.dictionary_, rows[batch].T).T, strict=True)

    def codes(self, X: ArrayLike) -> np.ndarray:
        """Coefficients, (samples, training samples)."""
        return np.array([coef for _, coef in self._coded(X)])

    def residuals(self, X: ArrayLike) -> np.ndarray:
        """What each class's part of the code leaves unexplained, (samples, classes)."""
        residuals, empty = [], 0
        for y, coef in self._coded(X):
            if not coef.any():  # all classes would tie, and the first would win
                correlations, empty = y @ self.dictionary_, empty + 1
                nearest = abs(correlations).argmax()
                coef[nearest] = correlations[nearest]
            residuals.append(class_residuals(self.dictionary_, y, coef, self.labels_))
        if empty:
            self._warn_of_empty(f"no atom for {empty} of {len(residuals)} samples, which go to their nearest one")
        return np.array(residuals)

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
        if not self.coef_.any():
            self._warn_of_empty("no feature, so the prediction is the mean")
        self.intercept_ = float(target.mean() - centre @ self.coef_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False) @ self.coef_ + self.intercept_
