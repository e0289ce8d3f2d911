"""The accuracy to expect of a gallery, from its own photos."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from sparseface.parallel import batched
from sparseface.recognition.recognizer import BATCH, Recognizer

HELD_OUT = 40


class Expectation(NamedTuple):
    tried: int
    first: int
    """How many ranked their own person first."""
    named: int
    """How many of those also passed the threshold."""


def expect(recognizer: Recognizer) -> Expectation:
    """Hold out one photo each of some people who have more, and identify those among the rest."""
    by_name = defaultdict(list)
    for k, photo in enumerate(recognizer.photos):
        by_name[photo.name].append(k)
    rng = np.random.default_rng(0)
    held = rng.permutation([rng.choice(own) for own in by_name.values() if len(own) > 1])[:HELD_OUT].tolist()
    if not held:
        return Expectation(0, 0, 0)
    rest = Recognizer().use(photo for k, photo in enumerate(recognizer.photos) if k not in held)
    scores = np.vstack(list(recognizer.workers.map(Recognizer.scores, batched(recognizer.faces(held), BATCH), rest)))
    first = np.array(rest.people)[scores.argmax(axis=1)] == [recognizer.photos[k].name for k in held]
    return Expectation(len(held), int(first.sum()), int((first & (scores.max(axis=1) >= rest.threshold)).sum()))
