"""The two sides of a comparison, and what a matcher says of it."""

import inspect
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from sparseface.vision.encoders import Encoder, Encoding, stack
from sparseface.vision.faces import Face

Value = TypeVar("Value")
_SORTED_PER_LEADER = 24


class Evidence(NamedTuple):
    """Named numbers: one for each person, or in ``context`` also one for all."""

    matches: dict[str, np.ndarray]
    """How like each person the probe is. The score never falls as one of these rises."""
    context: dict[str, Any]
    """How much the matches can be trusted: the quality and the cover of both photos."""
    contested: Mapping[str, Callable[[int], np.ndarray]] = {}
    """Matches in which one person's gain is the others' loss, each as a function of a person who is left out."""


class Matcher(Protocol):
    """Matchers are frozen dataclasses, so that equal ones share their work."""

    def __call__(self, comparison: "Comparison") -> Evidence: ...

    def prepare(self, enrolled: "Enrolled") -> None:
        """Build and read now what would be needed later, so that a cluster can be sent it."""


class Memo:
    """Keeps what each step made of it, so that several matchers and stages can ask for the same thing."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Any] = {}

    def once(self, step: Callable[[Self], Value]) -> Value:
        key = _key(step)
        if key not in self._made:
            self._made[key] = step(self)
        return self._made[key]


class Probe:
    """A face to be named. It is encoded only as far as a matcher asks."""

    def __init__(self, face: Face) -> None:
        self.face = face
        self.encodings: dict[str, Any] = {}

    def encoding(self, encoder: Encoder[Encoding]) -> Encoding:
        if encoder.key not in self.encodings:
            self.encodings[encoder.key] = encoder.encode(self.face)
        return self.encodings[encoder.key]


class Source(Protocol):
    """Where enrolled faces are kept. They are numbered from 0."""

    def faces(self, which: Sequence[int]) -> list[Face]: ...

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        """``which`` is in rising order."""


class InMemory(list[Probe]):
    def faces(self, which: Sequence[int]) -> list[Face]:
        return [self[k].face for k in which]

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        return stack(encoder, (self[k].encoding(encoder) for k in which), len(which))


class Enrolled(Memo):
    """The enrolled faces, with the name of each. Matchers keep their indexes here, for all threads to share."""

    def __init__(self, names: Sequence[str], source: Source) -> None:
        super().__init__()
        self.people = list(dict.fromkeys(names))
        number = {name: k for k, name in enumerate(self.people)}
        self.labels = np.array([number[name] for name in names])
        self.counts, self.source, self._building = np.bincount(self.labels), source, threading.RLock()
        self._by_person, self._starts = np.argsort(self.labels, kind="stable"), self.counts.cumsum() - self.counts

    def once(self, step: Callable[[Self], Value]) -> Value:
        if _key(step) in self._made:
            return self._made[_key(step)]
        with self._building:
            return super().once(step)

    def encodings(self, encoder: Encoder[Encoding]) -> Encoding:
        return self.source.encodings(encoder, range(len(self.labels)))

    def best(self, values: np.ndarray) -> np.ndarray:
        """Each person's highest of the photos' ``values``."""
        return np.maximum.reduceat(values[self._by_person], self._starts)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self._by_person], self._starts)

    def best_photo(self, values: np.ndarray) -> np.ndarray:
        """Each person's photo with the highest of the ``values``."""
        photos = np.empty(len(self.people), int)
        tops = np.flatnonzero(values == self.best(values)[self.labels])
        photos[self.labels[tops]] = tops
        return photos

    def __getstate__(self) -> dict:
        """A cluster's workers get the indexes that have been built, and no face."""
        return {key: value for key, value in vars(self).items() if key not in ("source", "_building")}

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, _building=threading.RLock())


class Comparison(Memo):
    def __init__(self, probe: Probe, enrolled: Enrolled) -> None:
        super().__init__()
        self.probe, self.enrolled = probe, enrolled


def _key(step: Callable) -> Hashable:
    """A bound method would compare its object by identity, which a copy on a cluster does not keep."""
    return (step.__self__, step.__name__) if inspect.ismethod(step) else step


def leaders(order: np.ndarray, labels: np.ndarray, per_person: int, count: int) -> np.ndarray:
    """The first ``count`` of ``order``, with at most ``per_person`` of one label."""
    grouped = np.argsort(labels[order], kind="stable")
    within = np.arange(len(order)) - np.searchsorted(labels[order][grouped], labels[order][grouped])
    return order[np.sort(grouped[within < per_person])[:count]]


def leading(values: np.ndarray, labels: np.ndarray, per_person: int, count: int) -> np.ndarray:
    """The ``leaders`` by highest value. All are sorted only if a few people fill the top, and leave no rivals."""
    found = leaders(highest(values, _SORTED_PER_LEADER * count), labels, per_person, count)
    return found if len(found) == count else leaders(highest(values, len(values)), labels, per_person, count)


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the ``count`` highest values are, in their order. It is quicker than sorting them all."""
    places = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return places[np.argsort(-values[places])]
