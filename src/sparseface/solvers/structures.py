"""Structures for StructOMP: which supports are cheap to describe, and the blocks they grow by.

A support ``F`` with ``g`` connected components has complexity ``c(F) = sum(costs[F]) + g * component_cost``,
in bits (Huang, Zhang and Metaxas 2011). ``costs`` is 1 a feature unless given; minus the base-2 log odds of
each feature makes it a random-field prior.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparseface.errors import SparsefaceError
from sparseface.solvers.kernels.supports import Structure
from sparseface.solvers.problem import check_groups


def plain(p: int, costs: ArrayLike = 1.0) -> Structure:
    """No structure: ``c(F) = |F| (1 + log2(2 p))``."""
    return _connected(p, np.zeros((2, 0), int), costs)._replace(component_cost=float(np.log2(2 * p)))


def line(p: int, costs: ArrayLike = 1.0) -> Structure:
    """Runs of neighbours: ``c(F) = |F| + g log2(p)``."""
    return grid((1, p), costs)


def grid(shape: tuple[int, int], costs: ArrayLike = 1.0) -> Structure:
    """4-connected regions of an image that is flattened row by row."""
    index = np.arange(shape[0] * shape[1]).reshape(shape)
    edges = np.c_[np.array([index[:, :-1].ravel(), index[:, 1:].ravel()]), [index[:-1].ravel(), index[1:].ravel()]]
    return _connected(index.size, edges, costs)


def graph(adjacency: Any, costs: ArrayLike = 1.0) -> Structure:
    """Connected parts of any graph, given as a sparse or dense adjacency matrix. Direction is ignored."""
    adjacency = adjacency if hasattr(adjacency, "nonzero") else np.asarray(adjacency)
    if len(adjacency.shape) != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise SparsefaceError(f"an adjacency matrix must be square, not {adjacency.shape}")
    return _connected(adjacency.shape[0], np.array(adjacency.nonzero()), costs)


def groups(labels: Any, costs: ArrayLike = 1.0) -> Structure:
    """Unions of whole groups: ``c(F) = |F| + g log2(2 m)``, where g of the m groups make up ``F``.

    ``labels`` is a label for each feature, or a list of features for each group. Such lists may overlap.
    """
    members, bounds = check_groups(labels)
    chains = np.delete([members[:-1], members[1:]], bounds[1:-1] - 1, axis=1)
    return plain(int(members.max()) + 1, costs)._replace(
        block_starts=bounds, blocks=members, component_cost=float(np.log2(2 * (len(bounds) - 1))), whole_blocks=True,
        links=np.ascontiguousarray(np.unique(chains, axis=1)),
    )  # fmt: skip


def tree(parents: ArrayLike, costs: ArrayLike = 1.0) -> Structure:
    """Rooted subtrees, given each feature's parent (-1 for a root). A root needs no address: ``c(F) = |F|``."""
    parents = np.asarray(parents, np.int64)
    p = len(parents)
    owner = node = np.arange(p)
    pairs: list[list[np.ndarray]] = []
    while len(node):
        if len(pairs) > p or node.max() >= p:
            raise SparsefaceError("parents must describe a forest: features in range, and no cycle")
        pairs.append([owner, node])
        owner, node = owner[parents[node] >= 0], parents[node][parents[node] >= 0]
    starts, members = _lists(p, *np.hstack(pairs))
    branching = float(np.log2(p / len(set(parents.tolist()))))
    links = np.array([parents[parents >= 0], np.flatnonzero(parents >= 0)])
    return plain(p, costs)._replace(
        block_starts=starts, blocks=members, component_cost=0.0, branching=branching, whole_blocks=True,
        links=links, directed=True,
    )  # fmt: skip


def wavelet_tree(side: int, costs: ArrayLike = 1.0) -> Structure:
    """The quad-tree of a square image's full wavelet transform, laid out by ``pywt.coeffs_to_array``."""
    if side < 1 or side & (side - 1):
        raise SparsefaceError(f"side must be a power of 2, not {side}")
    row, column = np.indices((side, side)).reshape(2, -1)
    return tree(np.r_[-1, (row // 2 * side + column // 2)[1:]], costs)


def _lists(count: int, owners: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.r_[0, np.bincount(owners, minlength=count).cumsum()]
    return starts.astype(np.int64), members[np.argsort(owners, kind="stable")].astype(np.int64)


def _connected(p: int, edges: np.ndarray, costs: ArrayLike) -> Structure:
    """A block is a node and its neighbours."""
    costs = np.asarray(costs, float).ravel()
    if p < 1 or costs.size not in (1, p) or not (np.isfinite(costs) & (costs > 0)).all():
        raise SparsefaceError(f"a structure needs features, and one positive cost or one for each of its {p}")
    a, b = edges.astype(np.int64)
    owners, members = np.divmod(np.unique(np.r_[a * p + b, b * p + a, np.arange(p) * (p + 1)]), p)
    apart = owners != members
    neighbours = _lists(p, owners[apart], members[apart])
    blocks, branching = _lists(p, owners, members), float(np.log2(max(apart.sum() / p - 1, 1)))
    links = np.array([owners[owners < members], members[owners < members]])
    return Structure(*neighbours, *blocks, np.full(p, costs), float(np.log2(p)), branching, False, links)
