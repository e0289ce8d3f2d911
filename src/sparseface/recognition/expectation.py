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

    People take part until there are ``ENOUGH`` photos: those tested, the ``newcomers``, and others at random.
    """
    by_name, rng = defaultdict(list), np.random.default_rng(0)
    for name, _, digest, _ in (contents := gallery.contents(check=False)):
        by_name[name].append(digest)
    if len(contents) > ENOUGH:  # a few people must not use them all up
        most = max(ENOUGH // min(len(by_name), 2 * HELD_OUT), 2)
        by_name.update({name: rng.permutation(own)[:most].tolist() for name, own in by_name.items()})
    names = sorted(rng.permutation(np.array(list(by_name), object)), key=lambda name: name not in newcomers)
    tested = [name for name in names if len(by_name[name]) > 1][:HELD_OUT]
    names = list(dict.fromkeys(tested + names))
    names = names[: np.searchsorted(np.cumsum([len(by_name[name]) for name in names]), ENOUGH) + 1]
    if not tested:
        return Expectation(0, 0, 0, len(names))
    held = [by_name[name].pop(rng.integers(len(by_name[name]))) for name in tested]
    rest = Recognizer().use(gallery.photos({digest for name in names for digest in by_name[name]}))
    scores = np.vstack(list(workers.map(Recognizer.scores, batched(gallery.faces(held), BATCH), rest)))
    first = np.array(rest.people)[scores.argmax(axis=1)] == tested
    named = first & (scores.max(axis=1) >= rest.threshold)
    return Expectation(len(held), int(first.sum()), int(named.sum()), len(names))
