"""Every solver over conditioning and scale, judged on the caller's own arrays in extended precision."""

import warnings

import numpy as np
import pytest

from sparseface.errors import ConvergenceWarning, SparsefaceError
from sparseface.solvers import (
    bagging,
    bolasso,
    bootstrap,
    group_lasso,
    groups,
    jobs,
    lambda_max,
    lasso,
    line,
    omp,
    plain,
    struct_omp,
    tree,
)

KINDS = "random", "offset", "spectrum", "polynomial", "bumps", "units", "near copies"
SHAPES = (120, 8), (200, 12), (90, 40), (24, 48)  # shortened or by Gram matrices, then screened


def matrix(kind, m, n, severity, rng):
    """Its condition number grows with ``severity``, from 0 to 1."""
    G, grid = rng.normal(size=(m, n)), np.linspace(0, 1, m)
    if kind == "offset":
        return G + 10 ** (7 * severity)
    if kind == "spectrum":
        U, _, V = np.linalg.svd(G, full_matrices=False)
        return U * np.geomspace(1, 10 ** (-9 * severity), min(m, n)) @ V
    if kind == "polynomial":
        return np.vander(grid, n)
    if kind == "bumps":
        return np.exp(-np.square((grid[:, None] - np.linspace(0, 1, n)) * n / (1 + 3 * severity)))
    if kind == "units":
        return G * 10 ** (12 * severity * rng.uniform(-1, 1, n))
    if kind == "near copies":
        G[:, 1::2] = G[:, ::2] + 10 ** (-8 * severity) * G[:, 1::2]
    return G


def problem(seed):
    """Some signals are differences of columns, so that large terms cancel."""
    rng, (m, n) = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    A = matrix(KINDS[seed % len(KINDS)], m, n, rng.random(), rng)
    y = A[:, 0] - A[:, 1] if rng.random() < 0.5 else A[:, :4] @ rng.normal(size=4)
    y = y + rng.choice([0, 0.01, 1]) * y.std() * rng.normal(size=m)
    return A * 10.0 ** rng.choice([-30, -6, 0, 6, 30]), y * 10.0 ** rng.choice([-30, 0, 30]), rng


def judge(A, y, lam, samples, X, size=1):
    """The objective, the gap, and how far the rounding of float64 alone can move the gap."""
    A, y, X = (np.asarray(array, np.longdouble) for array in (A, y, X))
    R = np.array([y[s] - A[s] @ x for s, x in zip(samples, X.T, strict=True)])
    U = np.column_stack([r @ A[s] for s, r in zip(samples, R, strict=True)])
    peak, penalty = (np.sqrt(np.square(M).reshape(len(M) // size, -1).sum(axis=1)) for M in (U, X))
    theta, objective = R * lam / max(lam, peak.max()), np.sum(R**2) / 2 + lam * penalty.sum()
    gap = (objective - np.sum(theta * y[samples]) + np.sum(theta**2) / 2) / objective
    terms = np.linalg.norm([abs(y[s]) + abs(A[s]) @ abs(x) for s, x in zip(samples, X.T, strict=True)])
    rounding = 1e-15 * terms * (np.linalg.norm(A, axis=0).max() / lam + np.linalg.norm(R) / objective)
    return float(objective), float(gap), float(rounding)


def solved(solver, A, y, fraction, rng):
    """The solution, whether it came with a warning, and a verdict on each problem that it solves."""
    everything, samples = np.arange(len(A))[None], bootstrap(len(A), 3, len(A), rng)
    extra = {lasso: (), group_lasso: (2,)}.get(solver, (samples,))
    views, size = samples if solver in (jobs, bagging, bolasso) else everything, 2 if solver is group_lasso else 1
    lam = fraction * lambda_max(A, y, views, joint=solver is jobs, groups=size)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        found = solver(A, y, lam, *extra, max_iter=300)
    parts = [np.s_[:]] if solver is jobs else [np.s_[j : j + 1] for j in range(len(views))]
    return found, bool(caught), np.array([judge(A, y, lam, views[j], found.codes[:, j], size) for j in parts])


@pytest.mark.parametrize("solver", [lasso, bagging, bolasso, jobs, group_lasso])
@pytest.mark.parametrize("seed", range(56))
def test_objective_and_gap_are_those_of_the_callers_problem(seed, solver):
    A, y, rng = problem(seed)
    found, warned, verdicts = solved(solver, A, y, rng.choice([0.1, 1e-2, 1e-4]), rng)
    objective, gap, rounding = verdicts[:, 0].sum(), verdicts[:, 1].max(), verdicts[:, 2].max()
    assert found.objective == pytest.approx(objective, rel=1e-7, abs=0)
    assert gap <= 1.02 * found.gap + 1e-8 + rounding
    assert found.converged == (found.gap <= 1e-6) != warned
    assert found.converged or rounding > 1e-8


@pytest.mark.parametrize("solver", [lasso, lambda *problem, tol: group_lasso(*problem, 1, tol=tol)])
def test_a_large_common_offset_does_not_change_the_problem(solver):
    T = np.random.default_rng(0).normal(size=(200, 10))
    A, y = T + 1e6, T[:, 0] - T[:, 1]
    lam = 1e-4 * lambda_max(A, y)
    found = solver(A, y, lam, tol=1e-3)
    objective, gap, _ = judge(A, y, lam, np.arange(200)[None], found.codes)
    assert found.objective == pytest.approx(objective) and gap < 1e-3
    np.testing.assert_allclose(found.coef[:2], [0.052, -0.052], atol=1e-3)


def structures(n):
    windows = [range(first, first + 4) for first in range(0, n - 2, 2)]
    return plain(n), line(n), groups(np.arange(n) // 2), groups(windows), tree((np.arange(n) - 1) // 2)


def least_residual(A, y):
    B = A / np.linalg.norm(A, axis=0)
    return np.linalg.norm(y - B @ np.linalg.lstsq(B, y, rcond=1e-11)[0])


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize("seed", [*range(56), 566, 615])  # the last two take several pairs of near copies
def test_pursuits_report_their_residual_and_fit_their_support(seed, backward):
    A, y, rng = problem(seed)
    for structure in structures(A.shape[1]):
        for most in int(rng.integers(4, 20)), None:
            found = struct_omp(A, y, structure, backward=backward, max_features=most)
            slack = 1e-11 * np.linalg.norm(y) + 1e-14 * np.linalg.norm(abs(A) @ abs(found.coef))
            residual = float(np.linalg.norm(y - A.astype(np.longdouble) @ found.coef))
            assert found.residual_norm == pytest.approx(residual, abs=slack)
            assert not found.coef[~found.support].any() and residual <= np.linalg.norm(y) + slack
            if most is not None:
                assert found.support.sum() <= most
                assert residual <= least_residual(A[:, found.support], y) * (1 + 1e-6) + slack


@pytest.mark.parametrize("signals", [1, 16])
@pytest.mark.parametrize("seed", range(56))
def test_each_step_of_omp_takes_the_most_correlated_atom(seed, signals):
    A, y, rng = problem(seed)
    Y, B = y[:, None] + abs(y).max() * rng.normal(size=(len(y), signals)), A / np.linalg.norm(A, axis=0)
    before, r = np.zeros(A.shape[1], bool), Y[:, -1]
    for k in range(1, 8):
        found = omp(A, Y, k)
        assert np.array_equal(found.support, found.coef != 0)
        (new,) = np.flatnonzero(found.support[:, -1] != before)
        assert abs(r @ B[:, new]) >= 0.97 * abs(r @ B).max()
        before = found.support[:, -1]
        Q = np.linalg.qr(B[:, before])[0]
        for _ in range(2):
            r = r - Q @ (r @ Q)


@pytest.mark.parametrize("span", [1, 1000])
@pytest.mark.parametrize("backward", [False, True])
def test_all_powers_of_a_vandermonde_matrix_give_least_squares(span, backward):
    A, y = np.vander(np.linspace(0, span, 200), 12), np.sin(np.arange(200) / 9)
    found = struct_omp(A, y, backward=backward, max_features=12)
    assert np.count_nonzero(found.coef) == found.support.sum() == 12
    assert np.linalg.norm(y - A @ found.coef) == pytest.approx(found.residual_norm) == pytest.approx(2.63, abs=0.005)


def test_omp_lists_no_atom_that_depends_on_the_others():
    rng = np.random.default_rng(0)
    A, y = rng.normal(size=(40, 5)) @ rng.normal(size=(5, 30)), rng.normal(size=40)
    found = omp(A, y, 20)
    assert found.support.sum() == np.count_nonzero(found.coef) == 5
    assert found.residual_norm == pytest.approx(least_residual(A, y))


def test_short_columns_are_neither_overlooked_nor_dropped():
    A, y = np.diag([1, 1e-30]), np.array([0, 1.0])
    assert lasso(A, y, 5e-31).coef[1] == pytest.approx(5e29)
    assert omp(A, y, 1).coef[1] == pytest.approx(1e30)
    np.testing.assert_allclose(bolasso(A, [1e-20, 1], 5e-31, [[0, 1]]).coef, [1e-20, 1e30])


@pytest.mark.parametrize("solver", [lambda A, y: lasso(A, y, 1), lambda A, y: group_lasso(A, y, 1, 1), omp, lambda_max])
@pytest.mark.parametrize("scale", [1e-200, 1e-80, 1e80, 1e200])
def test_sizes_whose_squares_would_overflow_are_refused(solver, scale):
    with pytest.raises(SparsefaceError, match="columns of A must have norms"):
        solver(scale * np.eye(3), np.ones(3))
    with pytest.raises(SparsefaceError, match="columns of y must have norms"):
        solver(np.eye(3), np.c_[np.ones(3), scale * np.ones(3)])


def test_a_view_whose_gap_is_not_a_number_does_not_converge():
    rng = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning):
        found = bagging(
            1e20 * rng.normal(size=(9, 4)), 1e20 * rng.normal(size=9), 1e-300, bootstrap(9, 2, 9), max_iter=9
        )
    assert not found.converged
