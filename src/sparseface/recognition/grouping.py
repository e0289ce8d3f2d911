"""Group faces by person: average linkage, in which two faces of one photo never meet."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

LINK = 0.4  # the mean cosine from which two groups are one person
_CANDIDATES = 64  # each group is offered the nearest of each of this many parts of the others
_ROWS = 256  # compared with all the others at once


def group(vectors: np.ndarray, apart: Iterable[tuple[int, int]] = (), link: float = LINK) -> np.ndarray:
    """A label for each unit vector. The pairs in ``apart`` get different ones.

    The mean cosine between two groups is the product of their means, so no matrix of all pairs is needed.
    """
    groups = _Groups(vectors, apart)
    active = np.random.default_rng(0).permutation(len(vectors))  # neighbours must fall into different parts
    while len(edges := groups.candidates(active, link)):
        if not groups.merge_along(edges, link):
            break
        # A mean is no nearer to anything than its nearest member, so a group without a candidate is finished.
        active = active[np.isin(active, groups.labels[edges])]
    return groups.labels


class _Groups:
    """Each is known by one of its faces."""

    def __init__(self, vectors: np.ndarray, apart: Iterable[tuple[int, int]]) -> None:
        self.means, self.sizes = vectors.astype(np.float32), np.ones(len(vectors), np.float32)
        self.labels, self.apart = np.arange(len(vectors)), np.array(list(apart), int).reshape(-1, 2)

    def candidates(self, active: np.ndarray, link: float) -> np.ndarray:
        """(edges, 2): pairs of groups that are near enough to merge."""
        width, edges = -(-len(active) // _CANDIDATES) or 1, [np.empty((0, 2), int)]
        means = np.pad(self.means[active], ((0, -len(active) % width), (0, 0)))
        for start in range(0, len(active), _ROWS):
            rows, first = np.arange(start, min(start + _ROWS, len(active))), start // width * width
            cosines = means[rows] @ means[first:].T
            cosines[rows - start, rows - first] = -1
            parts = cosines.reshape(len(rows), -1, width)
            nearest = parts.argmax(axis=2)
            row, part = np.nonzero(np.take_along_axis(parts, nearest[..., None], 2)[..., 0] >= link)
            edges.append(active[np.c_[rows[row], first + part * width + nearest[row, part]]])
        return np.vstack(edges)

    def merge_along(self, edges: np.ndarray, link: float) -> bool:
        """In rounds, merge the groups that are each other's nearest. Returns whether any were."""
        count, merged = len(self.labels), False
        keys = np.setdiff1d(self._keys(edges), self._keys(self.apart))
        cosines = self._cosines(keys)
        while (near := cosines >= link).any():
            keys, cosines = keys[near], cosines[near]
            ends = np.stack(np.divmod(keys, count))
            kept, gone = ends[:, _mutually_nearest(ends, cosines, count)]
            total = self.sizes[kept] + self.sizes[gone]
            self.means[kept] += (self.sizes[gone] / total)[:, None] * (self.means[gone] - self.means[kept])
            self.sizes[kept], heir, merged = total, np.arange(count), True
            heir[gone] = kept
            self.labels = heir[self.labels]
            changed = np.isin(ends, [kept, gone], kind="table").any(axis=0)
            renewed = np.setdiff1d(self._keys(ends.T[changed]), self._keys(self.apart), assume_unique=True)
            keys, cosines = np.r_[keys[~changed], renewed], np.r_[cosines[~changed], self._cosines(renewed)]
        return merged

    def _keys(self, pairs: np.ndarray) -> np.ndarray:
        """One number for each pair of different groups that these faces are in."""
        first, second = self.labels[pairs.T]
        keys = np.sort((np.minimum(first, second) * len(self.labels) + np.maximum(first, second))[first != second])
        return keys[np.diff(keys, prepend=-1) > 0]

    def _cosines(self, keys: np.ndarray) -> np.ndarray:
        parts = (np.divmod(part, len(self.labels)) for part in np.array_split(keys, len(keys) // 2048 + 1))
        return np.concatenate([np.einsum("ij,ij->i", self.means[a], self.means[b]) for a, b in parts])


def _mutually_nearest(ends: np.ndarray, cosines: np.ndarray, count: int) -> np.ndarray:
    """The edges that are the best at both their ends. Of equal ones, as among copies, a random one is the best."""
    ranks = cosines.astype(float) + 1e-9 * np.random.default_rng(0).permutation(len(cosines)) / len(cosines)
    best = np.full(count, -np.inf)
    for end in ends:
        np.maximum.at(best, end, ranks)
    edges = np.flatnonzero((best[ends] == ranks).all(axis=0))
    for end in ends:
        edges = edges[np.unique(end[edges], return_index=True)[1]]
    return edges[~np.isin(ends[0, edges], ends[1, edges])]


def numbered(labels: np.ndarray, before: Sequence[int | None], last: int) -> list[int | None]:
    """Each face's group number, or None if it is alone.

    A number stays with the group that has most of the faces that had it. New groups count on from ``last``.
    """
    sizes, own = Counter(labels.tolist()), labels.tolist()
    numbers: dict[int, int] = {}
    taken = set()
    for (label, number), _ in Counter(zip(own, before, strict=True)).most_common():
        if number is not None and sizes[label] > 1 and label not in numbers and number not in taken:
            numbers[label] = number
            taken.add(number)
    new = [label for label, size in sizes.most_common() if size > 1 and label not in numbers]
    numbers |= {label: number for number, label in enumerate(new, last + 1)}
    return [numbers.get(label) for label in own]
