"""Group faces by person: average linkage, with each cosine held against what strangers in such photos reach.

That needs only cosines and facts about each face, whose means over all pairs of two groups follow from the groups'
means. No matrix of all pairs is needed, and a group costs as much as a face. Two faces of one photo never meet.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from sparseface.matching.embedding import Described, Space, rows_of
from sparseface.parallel import Workers

# All were chosen on the fitting people. `make albums` derives LINK and LINK_PER_DECADE again.
LINK = 3.9  # the surprise from which two groups are one person
USUAL_GROUPS = 500  # about as many as LINK was chosen among
LINK_PER_DECADE = 0.5  # among ten times as many, the nearest stranger's is this much higher
LENGTH_RESTORED = 0.5  # 0 is plain average linkage; 1 compares centroids, which chains poor faces together
NEAR = 0.2  # a pair with a lower cosine is not worth scoring
_CANDIDATES = 16  # each group is offered the nearest in each of this many parts of the others
_ROWS = 128  # compared with all the others at once
_PAIRS = 2048  # scored at once


def group(
    faces: Described,
    space: Space,
    apart: Iterable[tuple[int, int]] = (),
    link: float = LINK,
    workers: Workers | None = None,
) -> np.ndarray:
    """A label for each face. The pairs in ``apart`` get different ones."""
    groups = _Groups(faces, space, workers or Workers(1), apart, link)
    changed = np.arange(len(faces.vectors))
    while len(changed):
        groups.offer(changed)
        changed = groups.merge()
    return groups.labels


class _Groups:
    """Each is known by one of its faces, and a pair of them by one number, its key."""

    def __init__(
        self, faces: Described, space: Space, workers: Workers, apart: Iterable[tuple[int, int]], link: float
    ) -> None:
        self.means, self.space, self.link = Described._make(part.astype(np.float32) for part in faces), space, link
        self.workers, self.count, self.apart = workers, len(faces.vectors), np.array(list(apart), int).reshape(-1, 2)
        self.labels, self.sizes = np.arange(self.count), np.ones(self.count, np.float32)
        self.keys, self.scores = np.empty(0, int), np.empty(0)
        """The pairs that may merge."""

    def offer(self, changed: np.ndarray) -> None:
        """Find partners for these groups."""
        shuffled = np.random.default_rng(0).permutation  # neighbours must fall into different parts
        order = np.r_[shuffled(changed), shuffled(np.setdiff1d(self.labels, changed))]
        width = math.ceil(len(order) / _CANDIDATES)
        vectors = np.pad(self.means.vectors[order], ((0, -len(order) % width), (0, 0)))

        def near_pairs(_: None, start: int) -> np.ndarray:
            rows, first = np.arange(start, min(start + _ROWS, len(changed))), start // width * width
            cosines = vectors[rows] @ vectors[first:].T  # the rows before these have met them already
            cosines[rows - start, rows - first] = -1
            parts = cosines.reshape(len(rows), -1, width)
            nearest = parts.argmax(axis=2)
            row, part = np.nonzero(np.take_along_axis(parts, nearest[..., None], 2)[..., 0] >= NEAR)
            return order[np.c_[rows[row], first + part * width + nearest[row, part]]]

        self._consider(np.vstack(list(self.workers.map(near_pairs, range(0, len(changed), _ROWS)))))

    def merge(self) -> np.ndarray:
        """In rounds, merge the groups that are each other's best partner. Returns those that grew."""
        grown = np.zeros(self.count, bool)
        while (sure := self.scores >= self._needed()).any():
            ends = np.stack(np.divmod(self.keys, self.count))
            kept, gone = ends[:, sure][:, _mutually_best(ends[:, sure], self.scores[sure], self.count)]
            self.sizes[kept] += self.sizes[gone]
            for part in self.means:
                part[kept] += (self.sizes[gone] / self.sizes[kept] * (part[gone] - part[kept]).T).T
            heir = np.arange(self.count)
            heir[gone], self.sizes[gone], grown[kept], grown[gone] = kept, 0, True, False
            self.labels = heir[self.labels]
            stale = np.isin(ends, [kept, gone], kind="table").any(axis=0)
            self.keys, self.scores = self.keys[~stale], self.scores[~stale]
            self._consider(ends.T[stale])
        return np.flatnonzero(grown)

    def _needed(self) -> float:
        return self.link + LINK_PER_DECADE * math.log10(max(np.count_nonzero(self.sizes) / USUAL_GROUPS, 1))

    def _consider(self, pairs: np.ndarray) -> None:
        keys = np.setdiff1d(self._keys(pairs), self._keys(self.apart), assume_unique=True)
        keys = np.setdiff1d(keys, self.keys, assume_unique=True)
        parts = np.array_split(keys, len(keys) // _PAIRS + 1)
        scores = np.concatenate(list(self.workers.map(_Groups._scores, parts, self)))
        self.keys = np.r_[self.keys, keys[scores >= self.link]]
        self.scores = np.r_[self.scores, scores[scores >= self.link]]

    def _scores(self, keys: np.ndarray) -> np.ndarray:
        ours, theirs = (rows_of(self.means, end) for end in np.divmod(keys, self.count))
        lengths = np.sqrt(np.vecdot(ours.vectors, ours.vectors) * np.vecdot(theirs.vectors, theirs.vectors))
        # The surprise is that of the centroids. A mean of varied photos is short, and part of that is held against it.
        return self.space.surprise(ours, theirs) * lengths ** (1 - LENGTH_RESTORED)

    def _keys(self, pairs: np.ndarray) -> np.ndarray:
        """Of the pairs of different groups that these pairs of faces are in, each once."""
        first, second = self.labels[pairs.T]
        keys = np.sort((np.minimum(first, second) * self.count + np.maximum(first, second))[first != second])
        return keys[np.diff(keys, prepend=-1) > 0]


def _mutually_best(ends: np.ndarray, scores: np.ndarray, count: int) -> np.ndarray:
    """Which pairs are the best at both their ends. Of equal ones, as among copies, a random one is the best."""
    # The bits of positive floats are in their order, so these ranks are distinct and need no sort.
    ranks = scores.astype(np.float32).view(np.int32).astype(np.int64) << 32
    ranks |= np.random.default_rng(0).permutation(len(scores))
    best = np.zeros(count, np.int64)
    for end in ends:
        np.maximum.at(best, end, ranks)
    return (best[ends] == ranks).all(axis=0)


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
