import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparseface import SparseRegressor, SparseRepresentationClassifier
from sparseface.estimators import EmptyCodeWarning
from sparseface.solvers import bootstrap, line, patches

METHODS = ["l1", "bagging", "bolasso", "jobs", "omp", "structomp"]


@pytest.mark.filterwarnings("ignore::sparseface.estimators.EmptyCodeWarning")  # many checks fit pure noise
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
    pipeline = make_pipeline(GaussianRandomProjection(random_state=0), SparseRepresentationClassifier())
    grid = {"gaussianrandomprojection__n_components": [2, 50], "sparserepresentationclassifier__lam": [0.05]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(*subspaces(1))
    assert search.best_index_ == 1 and search.best_score_ > 0.95


def test_regressor_recovers_a_run_and_its_intercept():
    X = np.random.default_rng(0).normal(size=(50, 100))
    model = SparseRegressor("structomp", structure=line(100)).fit(X, X[:, 10:25].sum(axis=1) + 7)
    assert list(np.flatnonzero(model.coef_)) == list(range(10, 25))
    assert model.intercept_ == pytest.approx(7)


def test_bolasso_on_small_views_keeps_atoms():
    model = SparseRepresentationClassifier("bolasso", samples=bootstrap(200, 100, 6)).fit(*subspaces(1, 40))
    X, y = subspaces(2, 3)
    assert model.codes(X).any(axis=1).all() and model.score(X, y) == 1
    assert not model.set_params(relative_S=False).codes(X).any(axis=1).all()


@pytest.mark.parametrize("options", [{"method": "l1", "lam": 2}, {"method": "omp", "budget": 0}])
def test_an_empty_code_warns_and_the_nearest_sample_answers(options):
    X, y = subspaces(1)
    model = SparseRepresentationClassifier(**options).fit(X, y)
    with pytest.warns(EmptyCodeWarning, match="60 of 60") as caught:
        assert list(model.predict(X)) == list(y)
    assert len(caught) == 1 and not model.codes(X).any()
    with pytest.warns(EmptyCodeWarning, match="no feature"):
        SparseRegressor(**options).fit(X, X[:, 0])


def test_bolasso_on_patches_of_real_faces(orl):
    X, y, photo = orl.pixels((96, 80)), orl.names, np.arange(400) % 10
    model = SparseRepresentationClassifier("bolasso", samples=patches((96, 80), 12, 200), tol=1e-3)
    assert model.fit(X[photo < 5], y[photo < 5]).score(X[photo == 7], y[photo == 7]) > 0.7
