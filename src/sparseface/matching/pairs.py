"""The score of many pairs of embeddings at once, each as if one of the two were enrolled alone."""

from collections.abc import Sequence

import numpy as np

from sparseface.matching.embedding import Described
from sparseface.matching.fusion import Fusion, rising_inputs


def pair_scores(fusion: Fusion, first: Described, second: Described) -> np.ndarray:
    """Row by row, and the mean of both directions, as in ``verify``. Either side may be a single row."""
    cosine = np.vecdot(first.vectors, second.vectors)
    both = {
        "shared cover": np.vecdot(first.cover, second.cover) / first.cover.shape[1],
        "typical likeness": np.vecdot(first.typical, second.typical),
        "commonness": 0,
        "photos": 0,
    }
    own = [{"length": side.length, "cover": side.cover.mean(axis=1), "turn": side.turn} for side in (first, second)]
    matches, scores = len(fusion.matches), []
    for probe, enrolled in own, own[::-1]:
        context = both | probe | {f"enrolled {name}": value for name, value in enrolled.items()}
        # As ``fusion.inputs`` lays them out; with no rivals there is no lead and no crowd.
        columns = [cosine] * matches + [0] * rising_inputs(matches) + [context[name] for name in fusion.context] + [1]
        scores.append(fusion.calibrated(fusion.log_odds(np.stack(np.broadcast_arrays(*columns), 1, dtype="f4")), 1))
    return (scores[0] + scores[1]) / 2


def rows_of(faces: Described, which: np.ndarray | Sequence[int]) -> Described:
    return Described._make(part[which] for part in faces)
