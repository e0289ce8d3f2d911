import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparseface import SparseRegressor, SparseRepresentationClassifier
from sparseface.solvers import line

METHODS = ["l1", "bagging", "bolasso", "jobs", "omp", "structomp"]


@parametrize_with_checks([E(m, n_views=5) for E in (SparseRepresentationClassifier, SparseRegressor) for m in METHODS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def subspaces(seed, per_class=12):
    bases = np.random.default_rng(0).normal(size=(5, 3, 200))
    weights = np.random.default_rng(seed).normal(size=(5, per_class, 3))
    return (weights @ bases).reshape(-1, 200), np.repeat(list("abcde"), per_class)


@pytest.mark.parametrize("method", METHODS)
def test_classes_that_span_subspaces_are_told_apart(method):
    model = SparseRepresentationClassifier(method).fit(*subspaces(1))
    X, y = subspaces(2, 3)
    assert model.score(X, y) == 1
    assert model.concentration(X).min() > 0.9


@pytest.mark.parametrize("method", ["l1", "jobs"])
def test_outliers_have_diffuse_codes(method):
    model = SparseRepresentationClassifier(method).fit(*subspaces(1))
    assert model.concentration(np.random.default_rng(3).normal(size=(9, 200))).mean() < 0.5


def test_table_4_pipeline_in_a_grid_search():
    pipeline = make_pipeline(GaussianRandomProjection(50, random_state=0), SparseRepresentationClassifier())
    search = GridSearchCV(pipeline, {"sparserepresentationclassifier__lam": [1.0, 0.05]}, cv=3).fit(*subspaces(1))
    assert search.best_index_ == 1 and search.best_score_ > 0.95


def test_regressor_recovers_a_run_and_its_intercept():
    X = np.random.default_rng(0).normal(size=(50, 100))
    model = SparseRegressor("structomp", structure=line(100)).fit(X, X[:, 10:25].sum(axis=1) + 7)
    assert list(np.flatnonzero(model.coef_)) == list(range(10, 25))
    assert model.intercept_ == pytest.approx(7)
