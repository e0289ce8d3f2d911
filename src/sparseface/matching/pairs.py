"""The score of many pairs of embeddings at once, each as if one of the two were enrolled alone."""

import numpy as np

from sparseface.matching.embedding import Described, context_of
from sparseface.matching.fusion import Fusion, rising_inputs


def pair_scores(fusion: Fusion, first: Described, second: Described) -> np.ndarray:
    """Row by row, and the mean of both directions, as in ``verify``. Either side may be a single row."""
    cosine = np.vecdot(first.vectors, second.vectors)
    matches, scores = len(fusion.matches), []
    for probe, enrolled in (first, second), (second, first):
        context = context_of(probe, enrolled) | {"commonness": 0, "photos": 0}
        # As ``fusion.inputs`` lays them out; with no rivals there is no lead and no crowd.
        columns = [cosine] * matches + [0] * rising_inputs(matches) + [context[name] for name in fusion.context] + [1]
        scores.append(fusion.calibrated(fusion.log_odds(np.stack(np.broadcast_arrays(*columns), 1, dtype="f4")), 1))
    return (scores[0] + scores[1]) / 2
