import numpy as np
import pytest
from scipy import sparse
from scipy.fft import dct
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import orthogonal_mp

from sparseface.errors import SparsefaceError
from sparseface.solvers import connected_regions, graph, grid, groups, line, omp, struct_omp, tree, wavelet_tree
from sparseface.solvers.message_passing import looks_random
from sparseface.solvers.problem import check_atoms


def measured(x, m, seed, noise=0.01):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(m, len(x)))
    A /= np.linalg.norm(A, axis=0)
    return A, A @ x + noise * rng.normal(size=m)


def complexity(F, adjacency, costs):
    F = sorted(F)
    return costs[F].sum() + connected_components(adjacency[np.ix_(F, F)])[0] * np.log2(len(costs)) if F else 0


def naive_forward(A, y, adjacency, costs, budget):
    blocks = [{i, *np.flatnonzero(row)} for i, row in enumerate(adjacency)]
    F, r = set(), y

    def gain(block):
        extra = complexity(F | block, adjacency, costs) - complexity(F, adjacency, costs)
        return np.sum((A[:, sorted(block - F)].T @ r) ** 2) / max(extra, 1e-100)

    while complexity(grown := F | max(blocks, key=gain), adjacency, costs) <= budget:
        F = grown
        r = y - A[:, sorted(F)] @ np.linalg.lstsq(A[:, sorted(F)], y)[0]
    return F


@pytest.mark.parametrize("seed", range(9))
def test_forward_rule_matches_a_naive_loop(seed):
    rng = np.random.default_rng(seed)
    row, column = np.indices([(1, 48), (6, 8)][seed % 2]).reshape(2, -1)
    adjacency = abs(row - row[:, None]) + abs(column - column[:, None]) == 1
    costs = rng.uniform(0.5, 2, 48) if seed > 3 else np.ones(48)
    structure = grid((6, 8), costs) if seed % 2 else line(48, costs)
    if seed > 6:
        edges = rng.random((48, 48)) < 0.02
        adjacency, structure = edges | edges.T, graph(sparse.csr_array(edges), costs)
    A, y = measured(rng.normal(size=48), 45, seed)
    found = struct_omp(A, y, structure, 38, backward=False)
    expected = naive_forward(A, y, adjacency, costs, 38)
    assert set(np.flatnonzero(found.support)) == expected != set()
    assert found.complexity == pytest.approx(complexity(expected, adjacency, costs))
    pruned = struct_omp(A, y, structure, 38)
    assert pruned.residual_norm <= found.residual_norm + 1e-9
    assert pruned.complexity == pytest.approx(complexity(np.flatnonzero(pruned.support), adjacency, costs))
    assert pruned.complexity <= 38


def test_omp_agrees_with_scikit_learn_on_a_batch():
    A, _ = measured(np.zeros(90), 40, 0)
    Y = np.random.default_rng(1).normal(size=(40, 20))
    np.testing.assert_allclose(omp(A, Y, 15).coef, orthogonal_mp(A, Y, n_nonzero_coefs=15), atol=1e-9)


@pytest.mark.parametrize(
    ("structure", "planted"),
    [
        (line(256), np.r_[20:36, 100:116]),
        (groups(np.arange(256) % 32), np.r_[3:256:32, 7:256:32, 8:256:32]),
        (groups([range(first, first + 8) for first in range(0, 252, 4)]), np.r_[20:32, 100:108]),
        (grid((16, 16)), (np.arange(4, 9)[:, None] * 16 + np.arange(3, 9)).ravel()),
        (wavelet_tree(16), np.array([0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 18, 19, 34, 35])),
        (None, np.arange(0, 256, 37)),
    ],
)
def test_planted_supports_are_found_without_a_budget(structure, planted):
    x = np.zeros(256)
    x[planted] = np.random.default_rng(0).choice([-1, 1], len(planted))
    found = struct_omp(*measured(x, 90, 2, noise=0), structure)
    assert set(np.flatnonzero(found.support)) == set(planted)
    np.testing.assert_allclose(found.coef, x, atol=1e-8)


def test_backward_steps_beat_the_forward_rule():
    x = np.zeros(256)
    x[np.r_[20:36, 100:116]] = np.random.default_rng(0).choice([-1, 1], 32)
    problems = [measured(x, 70, seed) for seed in range(10)]
    both, forward = (
        sum(np.linalg.norm(struct_omp(A, y, line(256), backward=b).coef - x) for A, y in problems) for b in (1, 0)
    )
    assert both < forward / 2


def test_copies_zero_columns_zero_signal_and_pure_noise():
    A, y = measured(np.r_[1.0, -2.0, np.zeros(18)], 60, 3, noise=0)
    B = np.column_stack([np.zeros(60), A.repeat(2, axis=1)])
    for structure in None, line(41):
        np.testing.assert_allclose(B @ struct_omp(B, y, structure).coef, y, atol=1e-9)
        assert not struct_omp(B, 0 * y, structure).coef.any()
    assert not struct_omp(*measured(np.zeros(200), 100, 4, noise=1), line(200)).coef.any()


def test_regions_keep_a_block_fill_its_holes_and_ignore_specks():
    truth = np.zeros((20, 20), bool)
    truth[5:12, 3:15] = True
    bits = np.where(truth, 4.0, -2.0)
    bits[16, 16], bits[8, 8] = 6, 0
    found = connected_regions(bits, grid((20, 20)))
    assert not found[~truth].any() and found[truth].mean() > 0.93


def test_bad_structures_are_named():
    with pytest.raises(SparsefaceError, match="over the 3 columns"):
        struct_omp(np.eye(3), np.ones(3), line(4))
    with pytest.raises(SparsefaceError, match="cycle"):
        tree([1, 0])
    with pytest.raises(SparsefaceError, match="positive cost"):
        line(3, [1, 0, 1])
    with pytest.raises(SparsefaceError, match="must be square"):
        graph([[0, 1, 0], [1, 0, 1]])


@pytest.mark.parametrize("backward", [False, True])
def test_overlapping_groups_pay_for_each_group_and_each_feature_once(backward):
    structure = groups([[0, 1, 2], [2, 3]])
    for y, budget, support, bits in ([0, 0, 1, 1], 5, [2, 3], 4), ([1, 2, 3, 4], 8, [0, 1, 2, 3], 8):
        found = struct_omp(np.eye(4), y, structure, budget, backward=backward)
        assert list(np.flatnonzero(found.support)) == support and found.complexity == bits
        np.testing.assert_allclose(found.coef, y)


@pytest.mark.parametrize("seed", range(20))
def test_any_groups_give_a_union_of_groups_within_the_budget(seed):
    rng = np.random.default_rng(seed)
    lists = [set(rng.choice(24, rng.integers(1, 7))) for _ in range(12)] + [{i, i + 1} for i in range(0, 24, 2)]
    A, y = measured(rng.normal(size=24) * (rng.random(24) < 0.3), 40, seed)
    for budget in 30, None:
        found = struct_omp(A, y, groups(lists), budget)
        support = set(np.flatnonzero(found.support))
        inside = [group for group in lists if group <= support]
        assert set().union(*inside) == support != set()
        paid = (found.complexity - len(support)) / np.log2(48)
        assert paid == pytest.approx(round(paid)) and 1 <= round(paid) <= len(inside)
        assert found.complexity <= (budget or np.inf)


def test_regions_of_a_tree_keep_their_ancestors():
    assert list(connected_regions([-1, 0, 9, -5], tree([-1, 0, 1, 0]))) == [True, True, True, False]


@pytest.mark.parametrize("seed", range(5))
def test_runs_are_recovered_from_too_few_measurements_for_greedy_steps(seed):
    x = np.zeros(512)
    x[np.r_[20:26, 100:131, 300:310, 400:417]] = np.random.default_rng(seed).choice([-1, 1], 64)
    A, y = measured(x, 104, seed)
    assert np.linalg.norm(struct_omp(A, y, line(512)).coef - x) < 0.05 * np.linalg.norm(x)


def decaying_tree(seed):
    rng, parents, sizes = np.random.default_rng(seed), (np.arange(1024) - 1) // 4, np.ones(1024)
    for node in range(1, 1024):
        sizes[node] = sizes[parents[node]] * rng.choice([0.1, 0.7])
    x = sizes * rng.normal(size=1024)
    return *measured(x, 300, seed, noise=0), x, parents


def test_decaying_trees_are_estimated_better_than_by_the_papers_rule_at_its_best_budget():
    ratios = []
    for A, y, x, parents in map(decaying_tree, range(6)):
        paper = [struct_omp(A, y, tree(parents), budget, backward=False).coef for budget in range(50, 300, 50)]
        ours = struct_omp(A, y, tree(parents)).coef
        ratios.append(np.linalg.norm(ours - x) / np.linalg.norm(paper - x, axis=1).min())
    assert np.mean(ratios) < 0.9


def test_a_posterior_mean_obeys_its_structure_and_any_units():
    A, y, _, parents = decaying_tree(1)
    found = struct_omp(A, y, tree(parents))
    assert abs(A[:, found.support].T @ (y - A @ found.coef)).max() > 1e-4  # it is no least-squares fit
    assert found.support[parents[1:][found.support[1:]]].all() and found.complexity == found.support.sum()
    assert not found.coef[~found.support].any()
    assert found.residual_norm == pytest.approx(np.linalg.norm(y - A @ found.coef))
    units = np.geomspace(1e3, 1e7, 1024)
    np.testing.assert_allclose(struct_omp(A * units, 1e-9 * y, tree(parents)).coef * units * 1e9, found.coef, atol=2e-3)


def test_messages_are_passed_on_matrices_of_independent_entries_alone():
    rng = np.random.default_rng(0)
    G = rng.normal(size=(90, 256))
    assert all(looks_random(check_atoms(A)) for A in (G, G.T, np.sign(G), G * rng.integers(3, size=256)))
    assert not any(looks_random(check_atoms(A)) for A in (G + 1, G.cumsum(axis=1), dct(np.eye(256))[::3], 0 * G))
