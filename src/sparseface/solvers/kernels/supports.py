"""The coding complexity of a support as it grows and shrinks, and the choice of the next block."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import allocating, inner, kernel


class Structure(NamedTuple):
    """A graph and its blocks, as concatenated lists with their start offsets."""

    neighbour_starts: np.ndarray
    neighbours: np.ndarray
    block_starts: np.ndarray
    blocks: np.ndarray
    costs: np.ndarray
    component_cost: float
    branching: float  # bits to say where a component grows next; only the stopping rule counts them
    whole_blocks: bool  # the support must stay a union of blocks, and each block of that union counts as a component
    links: np.ndarray  # (2, count) pairs of features that tend to be large together
    directed: bool = False  # each link goes from a parent to its child


class Support(NamedTuple):
    parent: np.ndarray  # union-find over the features; -1 outside the support
    outside: np.ndarray  # 1 for a feature that is not in the support and has no neighbour there
    seen: np.ndarray  # scratch for counting components
    used: np.ndarray  # scratch, one entry a block


class Addition(NamedTuple):
    block: int  # -1 if none has new energy
    bits: float  # the complexity that it adds


class Removal(NamedTuple):
    size: int  # number of features
    saved: float  # the complexity that it takes away
    net_loss: float  # the bits that the features explain, less that


@allocating
def empty_support(s: Structure) -> Support:
    p = len(s.costs)
    seen, used = np.empty(len(s.neighbours) + p, np.int64), np.empty(len(s.block_starts), np.int64)
    return Support(np.full(p, -1), np.ones(p, np.uint8), seen, used)


@inner
def _root(parent: np.ndarray, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@inner
def join(s: Structure, F: Support, node: int) -> float:
    """Add a feature, and return the change in complexity. What whole blocks cost as components is left out."""
    F.parent[node], F.outside[node] = node, 0
    change = s.costs[node] + s.component_cost * (not s.whole_blocks)
    for k in range(s.neighbour_starts[node], s.neighbour_starts[node + 1]):
        F.outside[s.neighbours[k]] = 0
        if F.parent[s.neighbours[k]] >= 0:
            mine, theirs = _root(F.parent, node), _root(F.parent, s.neighbours[k])
            if mine != theirs:
                F.parent[mine] = theirs
                change -= s.component_cost
    return change


@inner
def _cover(s: Structure, parent: np.ndarray, depth: np.ndarray, used: np.ndarray) -> int:
    """Mark as ``used`` blocks whose union is the support, and count them. ``depth`` counts those over each feature.

    Where blocks have a cost, none is used that the others make needless.
    """
    starts, count = s.block_starts, 0
    for node in range(len(parent)):
        depth[node] = 0
    for block in range(len(starts) - 1):
        used[block] = 1
        for k in range(starts[block], starts[block + 1]):
            used[block] &= parent[s.blocks[k]] >= 0
        for k in range(starts[block], starts[block + 1]):
            depth[s.blocks[k]] += used[block]
    for block in range(len(starts) - 1):
        needless = used[block] > 0 and s.component_cost > 0
        for k in range(starts[block], starts[block + 1]):
            needless &= depth[s.blocks[k]] > 1
        for k in range(starts[block], starts[block + 1]):
            depth[s.blocks[k]] -= needless
        used[block] -= needless
        count += used[block]
    return count


@inner
def rebuild(s: Structure, F: Support, members: np.ndarray) -> float:
    """Make ``members`` the support, and return its complexity."""
    for node in range(len(F.parent)):
        F.parent[node], F.outside[node] = -1, 1
    complexity = 0.0
    for node in members:
        complexity += join(s, F, node)
    if s.whole_blocks and s.component_cost > 0:
        complexity += s.component_cost * _cover(s, F.parent, F.seen, F.used)
    return complexity


@kernel
def complexity(s: Structure, members: np.ndarray) -> float:
    return rebuild(s, empty_support(s), members)


@inner
def best_block(s: Structure, F: Support, energy: np.ndarray) -> Addition:
    """The block with most new ``energy`` per bit.

    A block that adds features without raising the complexity, because it joins components, comes first.
    """
    starts, blocks, parent, seen = s.block_starts, s.blocks, F.parent, F.seen
    best, best_ratio, best_change = -1, 0.0, 0.0
    for block in range(len(starts) - 1):
        first, last = np.uint64(starts[block]), np.uint64(starts[block + 1])
        gain, change, alone = 0.0, 0.0, 1
        for k in range(first, last):
            node = np.uint64(blocks[k])
            fresh = parent[node] < 0
            gain += energy[node] * fresh
            change += s.costs[node] * fresh
            alone &= F.outside[node]
        if gain == 0:
            continue
        touched = 0
        if not alone and s.component_cost > 0:
            for k in range(first, last):
                for e in range(s.neighbour_starts[blocks[k]], s.neighbour_starts[blocks[k] + 1]):
                    if parent[s.neighbours[e]] >= 0:
                        root, known = _root(parent, s.neighbours[e]), False
                        for t in range(touched):
                            known |= seen[t] == root
                        seen[touched] = root
                        touched += not known
        change += s.component_cost * (1 - touched)
        if gain > best_ratio * max(change, 1e-100):
            best, best_ratio, best_change = block, gain / max(change, 1e-100), change
    return Addition(best, best_change)


@allocating
def _pieces(s: Structure, parent: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Into how many pieces its component falls without each member (Tarjan's articulation points)."""
    p = len(parent)
    pieces, depth, low = np.zeros(p, np.int64), np.zeros(p, np.int64), np.zeros(p, np.int64)
    path, edge = np.zeros(len(members) + 1, np.int64), np.zeros(len(members) + 1, np.int64)
    for root in members:
        if depth[root]:
            continue
        top, path[1], edge[1], depth[root], low[root] = 1, root, s.neighbour_starts[root], 1, 1
        while top:
            node = path[top]
            if edge[top] < s.neighbour_starts[node + 1]:
                other = s.neighbours[edge[top]]
                edge[top] += 1
                if depth[other]:
                    low[node] = min(low[node], depth[other])
                elif parent[other] >= 0:
                    top += 1
                    path[top], edge[top], pieces[other] = other, s.neighbour_starts[other], 1
                    depth[other] = low[other] = top
            else:
                top -= 1
                if top:
                    pieces[path[top]] += low[node] >= top
                    low[path[top]] = min(low[path[top]], low[node])
    return pieces


@allocating
def worst_block(s: Structure, F: Support, members: np.ndarray, loss: np.ndarray, out: np.ndarray) -> Removal:
    """Put in ``out`` the features that pay least for themselves, given the bits ``loss`` that each explains."""
    count, saved, least = 0, 0.0, np.inf
    if not s.whole_blocks:
        pieces = _pieces(s, F.parent, members)
        for node in members:
            saving = s.costs[node] + s.component_cost * (1 - pieces[node])
            if loss[node] - saving < least:
                out[0], count, saved, least = node, 1, saving, loss[node] - saving
        return Removal(count, saved, least)
    depth = F.seen
    _cover(s, F.parent, depth, F.used)
    for block in range(len(s.block_starts) - 1):
        if F.used[block]:
            nodes, lost, saving, own = (s.blocks[s.block_starts[block] : s.block_starts[block + 1]], 0.0, 0.0, 0)
            for node in nodes:
                if depth[node] == 1:
                    lost, saving, own = lost + loss[node], saving + s.costs[node], own + 1
            if own and lost - saving - s.component_cost < least:
                count, saved, least = 0, saving + s.component_cost, lost - saving - s.component_cost
                for node in nodes:
                    if depth[node] == 1:
                        out[count] = node
                        count += 1
    return Removal(count, saved, least)


@kernel
def regions(s: Structure, on_credit: Structure, bits: np.ndarray) -> np.ndarray:
    """StructOMP when the columns are the identity: the support that most raises ``sum(bits[F]) - c(F)``.

    No single block of a faint region can pay for a component, so regions first grow under ``on_credit``,
    where components are cheap, and must pay in full at the end.
    """
    p = len(bits)
    F, members, dropped, size = empty_support(s), np.empty(p, np.int64), np.empty(p, np.int64), 0
    for terms in (on_credit, s):
        while True:
            block, change = best_block(terms, F, bits)
            if block < 0:
                break
            nodes, gain = s.blocks[s.block_starts[block] : s.block_starts[block + 1]], 0.0
            for node in nodes:
                gain += bits[node] * (F.parent[node] < 0)
            if gain <= change:
                break
            for node in nodes:
                if F.parent[node] < 0:
                    join(s, F, node)
                    members[size] = node
                    size += 1
    while size:
        removal = worst_block(s, F, members[:size], bits, dropped)
        if removal.net_loss >= 0:
            break
        for node in dropped[: removal.size]:
            F.parent[node] = -1
        size = 0
        for node in range(p):
            members[size] = node
            size += F.parent[node] >= 0
    rebuild(s, F, members[:size])
    worth, kept = np.zeros(p), np.zeros(p, np.bool_)
    for node in members[:size]:
        worth[_root(F.parent, node)] += bits[node] - s.costs[node]
    for node in members[:size]:
        kept[node] = s.whole_blocks or worth[_root(F.parent, node)] > s.component_cost
    return kept
