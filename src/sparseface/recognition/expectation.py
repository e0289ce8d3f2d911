"""The accuracy to expect of a gallery, from its own photos."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sparseface.parallel import Workers, batched
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.recognizer import BATCH, Recognizer

HELD_OUT = 40
ENOUGH = 2500  # photos, so that adding to a large gallery does not load all of it


class Expectation(NamedTuple):
    tried: int
    first: int
    """How many ranked their own person first."""
    named: int
    """How many of those also passed the threshold."""
    among: int
    """How many people took part."""


def expect(gallery: Gallery, newcomers: Collection[str], workers: Workers) -> Expectation:
    """Hold out one photo each of some people who have more, and identify those among the rest.

    People take part until there are ``ENOUGH`` photos: the ``newcomers`` first, and otherwise at random.
    """
    by_name, rng = defaultdict(list), np.random.default_rng(0)
    for name, _, digest, _ in gallery.contents(check=False):
        by_name[name].append(digest)
    names = sorted(rng.permutation(np.array(list(by_name), object)), key=lambda name: name not in newcomers)
    names = names[: np.searchsorted(np.cumsum([len(by_name[name]) for name in names]), ENOUGH) + 1]
    tested = [name for name in names if len(by_name[name]) > 1][:HELD_OUT]
    if not tested:
        return Expectation(0, 0, 0, len(names))
    held = [by_name[name].pop(rng.integers(len(by_name[name]))) for name in tested]
    rest = Recognizer().use(gallery.photos({digest for name in names for digest in by_name[name]}))
    scores = np.vstack(list(workers.map(Recognizer.scores, batched(gallery.faces(held), BATCH), rest)))
    first = np.array(rest.people)[scores.argmax(axis=1)] == tested
    named = first & (scores.max(axis=1) >= rest.threshold)
    return Expectation(len(held), int(first.sum()), int(named.sum()), len(names))
