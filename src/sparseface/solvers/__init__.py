"""Sparse solvers on plain arrays. ``A`` is (m, n), and ``y`` is (m,) or (m, q) for a batch."""

from sparseface.solvers.classes import class_residuals, class_shares, concentration_index
from sparseface.solvers.convex import bagging, bolasso, group_lasso, jobs, lambda_max, lasso
from sparseface.solvers.greedy import Pursuit, connected_regions, omp, struct_omp
from sparseface.solvers.problem import Solution
from sparseface.solvers.samplers import bootstrap, patches, tiles
from sparseface.solvers.structures import Structure, graph, grid, groups, line, plain, tree, wavelet_tree

__all__ = [
    "Pursuit", "Solution", "Structure", "bagging", "bolasso", "bootstrap", "class_residuals", "class_shares",
    "concentration_index", "connected_regions", "graph", "grid", "group_lasso", "groups", "jobs", "lambda_max",
    "lasso", "line", "omp", "patches", "plain", "struct_omp", "tiles", "tree", "wavelet_tree",
]  # fmt: skip
