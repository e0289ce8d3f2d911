import numpy as np
import pytest
from sklearn.linear_model import Lasso

from sparseface.errors import ConvergenceWarning, SparsefaceError
from sparseface.solvers import bagging, bolasso, bootstrap, group_lasso, jobs, lambda_max, lasso, patches, tiles
from sparseface.solvers.convex import jobs_from_gram
from sparseface.solvers.kernels import splitting


def problem(seed, m=30, n=60, offset=0.0, noise=0.1, k=4):
    rng = np.random.default_rng(seed)
    A, x = rng.normal(size=(m, n)) + offset, np.zeros(n)
    x[rng.choice(n, k, replace=False)] = rng.choice([-1, 1], k) * rng.uniform(1, 2, k)
    return A, A @ x + noise * rng.normal(size=m), x


def correlations(A, y, samples, X):
    return np.column_stack([A[s].T @ (y[s] - A[s] @ x) for s, x in zip(samples, X.T, strict=True)])


def objective(A, y, lam, samples, X):
    fit = sum(np.sum((y[s] - A[s] @ x) ** 2) for s, x in zip(samples, X.T, strict=True))
    return 0.5 * fit + lam * np.linalg.norm(X, axis=1).sum()


def duality_gap(A, y, lam, samples, X):
    shrink = lam / max(lam, np.linalg.norm(correlations(A, y, samples, X), axis=1).max())
    theta = shrink * np.array([y[s] - A[s] @ x for s, x in zip(samples, X.T, strict=True)])
    primal = objective(A, y, lam, samples, X)
    return (primal - np.sum(theta * y[samples]) + 0.5 * np.sum(theta**2)) / (primal or 1)


def admm(A, y, lam, samples, rho=5.0):
    inverses = np.array([np.linalg.inv(A[s].T @ A[s] + rho * np.eye(A.shape[1])) for s in samples])
    targets = np.column_stack([A[s].T @ y[s] for s in samples])
    Z, U = np.zeros_like(targets), np.zeros_like(targets)
    for _ in range(3000):
        X = np.einsum("jab,bj->aj", inverses, targets + rho * (Z - U))
        Z = (X + U) * np.maximum(0, 1 - lam / rho / (np.linalg.norm(X + U, axis=1, keepdims=True) + 1e-300))
        U += X - Z
    return Z


@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize(("m", "n", "K", "L"), [(30, 60, 11, 15), (80, 12, 3, 70), (20, 300, 9, 8)])
def test_jobs_meets_the_optimality_conditions(m, n, K, L, offset):
    A, y, _ = problem(0, m, n, offset)
    samples = bootstrap(m, K, L)
    lam = 0.02 * lambda_max(A, y, samples)
    found = jobs(A, y, lam, samples, tol=1e-10)
    U, norms = correlations(A, y, samples, found.codes), np.linalg.norm(found.codes, axis=1)
    used = norms > 0
    assert used.any() and found.converged
    np.testing.assert_allclose(U[used] / lam, found.codes[used] / norms[used, None], atol=1e-6)
    assert np.linalg.norm(U, axis=1).max() <= lam * (1 + 1e-6)
    np.testing.assert_allclose(found.coef, found.codes.mean(axis=1), atol=1e-12)
    assert found.objective == pytest.approx(objective(A, y, lam, samples, found.codes))


def test_jobs_agrees_with_the_papers_admm():
    A, y, _ = problem(1)
    samples = bootstrap(30, 6, 20)
    lam = 0.1 * lambda_max(A, y, samples)
    np.testing.assert_allclose(jobs(A, y, lam, samples, tol=1e-10).codes, admm(A, y, lam, samples), atol=1e-5)


@pytest.fixture
def admm_gaps(monkeypatch):
    """The gap at which each run of our ADMM ends."""
    gaps, solve = [], splitting.solve

    def watched(*arguments, **named):
        found = solve(*arguments, **named)
        gaps.append(found.gap)
        return found

    monkeypatch.setattr(splitting, "solve", watched)
    return gaps


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_admm_takes_dense_problems_beyond_single_precision(admm_gaps, tol, scale):
    A, y, _ = problem(11, 70, 133, noise=5, k=40)
    A, samples = scale * A, bootstrap(70, 21, 50)
    lam = 0.03 * lambda_max(A, y, samples)
    found = jobs(A, y, lam, samples, tol=tol)
    assert admm_gaps == [found.gap] and found.converged
    assert duality_gap(A, y, lam, samples, found.codes) == pytest.approx(found.gap, abs=1e-13)
    assert found.objective == pytest.approx(objective(A, y, lam, samples, found.codes))


def test_newton_finishes_what_admm_stalls_on(admm_gaps):
    A, y, _ = problem(12, 70, 133, noise=0, k=40)
    A *= np.geomspace(1, 1e-3, 133)
    samples = bootstrap(70, 21, 50)
    lam = 1e-5 * lambda_max(A, y, samples)
    found = jobs(A, y, lam, samples)
    assert len(admm_gaps) == 1 and admm_gaps[0] > 1e-6
    assert duality_gap(A, y, lam, samples, found.codes) < 1.1e-6


def test_admm_gives_the_weight_of_exact_copies_to_one(admm_gaps):
    A, y, _ = problem(11, 70, 133, noise=5, k=40)
    A[:, 100:], samples = A[:, :33], bootstrap(70, 21, 50)
    lam = 0.03 * lambda_max(A, y, samples)
    found = jobs(A, y, lam, samples)
    assert admm_gaps == [found.gap] and found.coef[:33].any() and not found.codes[100:].any()
    assert duality_gap(A, y, lam, samples, found.codes) < 1.1e-6


def test_admm_is_not_tried_where_a_few_atoms_explain_the_signal(admm_gaps):
    A, y, _ = problem(0, 100, 200, noise=0.01, k=10)
    samples = bootstrap(100, 100, 80)
    assert jobs(A, y, 0.005 * lambda_max(A, y, samples), samples).converged and not admm_gaps


def test_admm_is_not_tried_on_nearly_parallel_atoms(admm_gaps):
    A, y, _ = problem(13, 70, 133, offset=5, noise=5, k=40)
    assert group_lasso(A, y + 100, 1e-4 * lambda_max(A, y + 100, groups=7), 7).converged and not admm_gaps


@pytest.mark.parametrize("fraction", [1e-5, 1e-6])
def test_lasso_survives_nearly_dependent_atoms(fraction):
    A = np.exp(-0.5 * ((np.linspace(0, 1, 50)[:, None] - np.linspace(0, 1, 64)) / 0.08) ** 2)
    Y = np.column_stack([np.random.default_rng(seed).normal(size=50) for seed in range(20)])
    lams, everything = fraction * lambda_max(A, Y), np.arange(50)[None]
    found = lasso(A, Y, lams, tol=1e-4)
    assert all(duality_gap(A, Y[:, k], lams[k], everything, found.codes[..., k]) < 1.1e-4 for k in range(20))


@pytest.mark.parametrize("seed", [3, 4, 8, 13])
def test_jobs_converges_with_more_atoms_in_play_than_measurements(seed):
    rng = np.random.default_rng(seed)
    A, y, samples = rng.normal(size=(100, 300)), rng.normal(size=100), rng.integers(0, 100, (1, 100))
    lam = 1e-4 * lambda_max(A, y, samples)
    assert duality_gap(A, y, lam, samples, jobs(A, y, lam, samples).codes) < 1.1e-6


def test_jobs_from_gram_matrices_is_jobs():
    A, y, _ = problem(2, 90, 10)
    samples = np.arange(90).reshape(9, 10)
    views = np.column_stack([A, y])[samples]
    expected = jobs(A, y, 0.2 * lambda_max(A, y, samples), samples).codes
    np.testing.assert_allclose(jobs_from_gram(views.mT @ views, 0.2), expected, atol=5e-3)


@pytest.mark.parametrize("fraction", [0.5, 0.05, 0.005])
def test_every_solver_reduces_to_scikit_learns_lasso(fraction):
    A, y, _ = problem(3)
    lam, everything = fraction * lambda_max(A, y), np.arange(30)[None]
    expected = Lasso(lam / 30, fit_intercept=False, tol=1e-13, max_iter=10**6).fit(A, y).coef_
    assert expected.any()
    for solve, extra in (lasso, ()), (bagging, [everything]), (jobs, [everything]), (group_lasso, [1]):
        np.testing.assert_allclose(solve(A, y, lam, *extra, tol=1e-11).coef, expected, atol=1e-6)


def test_bagging_and_bolasso_follow_their_definitions():
    A, y, _ = problem(4, noise=1.0)
    samples = bootstrap(30, 10, 25)
    views = np.column_stack([lasso(A[s], y[s], 3.0).coef for s in samples])
    np.testing.assert_allclose(bagging(A, y, 3.0, samples).coef, views.mean(axis=1), atol=1e-8)
    for found, votes in (bolasso(A, y, 3.0, samples), 7), (bolasso(A, y, 3.0, samples, S=1), 10):
        kept = (views != 0).sum(axis=1) >= votes
        assert kept.any() and np.array_equal(found.coef != 0, kept)
        np.testing.assert_allclose(A[:, kept].T @ (y - A @ found.coef), 0, atol=1e-8)


@pytest.mark.parametrize(("m", "n", "offset"), [(30, 60, 0), (30, 60, 5), (90, 60, 5), (30, 30, 0)])
def test_group_lasso_meets_the_optimality_conditions_with_scattered_groups(m, n, offset):
    A, y, _ = problem(5, m, n, offset)
    labels = np.random.default_rng(0).choice(list("abcdefghijklmnop"), n)
    lam = 0.2 * lambda_max(A, y, groups=labels)
    x = group_lasso(A, y, lam, labels, tol=1e-10).coef
    u = A.T @ (y - A @ x)
    assert 0 < np.count_nonzero(x) < n
    for group in (labels == label for label in set(labels)):
        assert np.linalg.norm(u[group]) <= lam * (1 + 1e-6)
        np.testing.assert_allclose(u[group] * np.linalg.norm(x[group]) / lam, x[group], atol=1e-6)


@pytest.mark.parametrize("solve", [bagging, bolasso, jobs])
def test_exact_recovery_without_noise(solve):
    A, y, x = problem(6, 80, 100, noise=0)
    np.testing.assert_allclose(solve(A, y, 1e-3, bootstrap(80, 8, 80)).coef, x, atol=1e-3)


@pytest.mark.parametrize("seed", range(150))
def test_degenerate_problems_reach_a_gap_recomputed_here(seed):
    rng = np.random.default_rng(seed)
    m, n = rng.integers(2, 50, 2)
    A = rng.normal(size=(m, n)) + rng.choice([0, 5])
    if seed % 5 < 2:  # exact copies, then near copies
        A[:, n // 2 :] = A[:, : n - n // 2] * (1 + seed % 5 * 1e-7 * rng.normal(size=(m, n - n // 2)))
    if seed % 5 == 2:
        A[:, 1::3] = A[1::2] = 0
    A *= rng.choice([1, 1e8, 1e-8])
    y = A @ (rng.normal(size=n) * (rng.random(n) < 0.3)) + rng.choice([0, 1]) * A.std() * rng.normal(size=m)
    samples = bootstrap(m, rng.integers(1, 20), rng.choice([1, m // 2, 2 * m]), rng)
    lam = rng.choice([0.5, 0.05, 1e-3, 1e-6]) * lambda_max(A, y, samples) or 1.0
    assert duality_gap(A, y, lam, samples, jobs(A, y, lam, samples).codes) < 1.1e-6
    assert duality_gap(A, y, lam, np.arange(m)[None], lasso(A, y, lam).codes) < 1.1e-6


def test_exact_copies_do_not_bloat_the_support():
    A, y, _ = problem(7)
    samples = bootstrap(30, 5, 20)
    once, thrice = (np.count_nonzero(jobs(B, y, 5.0, samples).coef) for B in (A, np.tile(A, 3)))
    assert once == thrice > 0


@pytest.mark.parametrize(("solve", "joint"), [(jobs, True), (bagging, False)])
def test_zero_from_lambda_max_on_and_for_a_zero_signal(solve, joint):
    A, y, _ = problem(8)
    samples = bootstrap(30, 5, 20)
    peak = lambda_max(A, y, samples, joint=joint)
    assert not solve(A, y, peak, samples).coef.any()
    assert solve(A, y, 0.99 * peak, samples).coef.any()
    assert not solve(A, 0 * y, 1.0, samples).coef.any()


@pytest.mark.parametrize("solve", [jobs, bagging, bolasso])
def test_batches_types_and_warm_starts_change_nothing(solve):
    rng = np.random.default_rng(9)
    A, Y = rng.integers(256, size=(20, 30), dtype=np.uint8), rng.integers(256, size=(20, 3), dtype=np.uint8)
    samples = bootstrap(20, 4, 40)
    expected = np.column_stack([solve(1.0 * A, 1.0 * y, 3e3, samples, tol=1e-10).coef for y in Y.T])
    A.flags.writeable = False
    start = solve(A, Y, 9e3, samples)
    for B, begin in (A, None), (np.asfortranarray(A, np.float32), start):
        np.testing.assert_allclose(solve(B, Y, 3e3, samples, tol=1e-10, start=begin).coef, expected, atol=1e-6)
    assert expected.any() and start.codes.shape == (30, 4, 3)


@pytest.mark.parametrize("solve", [jobs, bagging])
def test_one_warning_for_a_batch_that_stops_early(solve):
    A, y, _ = problem(10)
    with pytest.warns(ConvergenceWarning, match="2 of 2") as caught:
        found = solve(A, np.column_stack([y, -y]), 0.1, bootstrap(30, 5, 20), max_iter=1)
    assert len(caught) == 1 and not found.converged.any() and (found.gap > 1e-6).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.full((3, 3), np.nan)}, "A contains NaN"),
        ({"y": [1, np.inf, 1]}, "y contains NaN"),
        ({"y": [1, 2]}, "to match A"),
        ({"A": np.ones(3)}, "matrix"),
        ({"A": np.eye(3) * 1j}, "real"),
        ({"lam": -1}, "positive"),
        ({"lam": np.nan}, "positive"),
        ({"samples": [[3]]}, "rows 0 to 2"),
        ({"samples": [0, 1]}, r"\(K, L\)"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(SparsefaceError, match=message):
        jobs(**{"A": np.eye(3), "y": np.ones(3), "lam": 0.1, "samples": [[0, 1]]} | change)


def test_patches_are_squares_and_tiles_cover():
    rows, columns = np.divmod(patches((20, 15), 3, 500), 15)
    assert (np.ptp(rows, axis=1) == 2).all() and (np.ptp(columns, axis=1) == 2).all()
    assert (rows.max(), columns.max()) == (19, 14)
    assert sorted(tiles((8, 6), (4, 2)).ravel()) == list(range(48))
    assert set(tiles((9, 7), (4, 2)).ravel()) == set(range(63))


@pytest.mark.parametrize("n", [12, 60])
def test_overlapping_groups_are_disjoint_groups_of_repeated_columns(n):
    A, y, _ = problem(14, 30, n)
    windows = np.arange(0, n - 2, 2)[:, None] + np.arange(4)
    lam = 0.1 * lambda_max(A, y, groups=windows.tolist())
    assert lam == pytest.approx(0.1 * np.linalg.norm((y @ A)[windows], axis=1).max())
    found, apart = group_lasso(A, y, lam, windows.tolist()), group_lasso(A[:, windows.ravel()], y, lam, 4)
    assert found.coef.any() and found.objective == pytest.approx(apart.objective)
    np.testing.assert_allclose(found.coef, np.bincount(windows.ravel(), apart.coef), atol=1e-9)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (0, "positive size"),
        (1.5, "positive size"),
        (None, "positive size"),
        ([0, 1], "each of the 3 columns"),
        ([0, [1], 2], "all labels, or all lists"),
        ([[0, 1], 2], "one or more columns"),
        ([[0, 1, 2], []], "one or more columns"),
        ([[0, 1], [-1]], "numbers from 0"),
        ([[0, 1], [1]], "columns 0 to 2"),
        ([[0, 1], [2, 3]], "columns 0 to 2"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(SparsefaceError, match=message):
        group_lasso(np.eye(3), np.ones(3), 0.1, groups)


def test_relative_bolasso_keeps_the_most_chosen_atoms_where_the_papers_keeps_none():
    A, y, _ = problem(15, 40, 200, offset=3, noise=3)
    samples = bootstrap(40, 50, 5)
    paper, relative = (bolasso(A, y, 0.1, samples, relative_S=relative) for relative in (False, True))
    votes = (paper.codes != 0).sum(axis=1)
    assert not paper.coef.any()
    assert np.array_equal(relative.coef != 0, votes >= 0.7 * votes.max())
    assert not bolasso(A, 0 * y, 0.1, samples, relative_S=True).coef.any()
