"""The score of a photo, from its embedding alone: how rarely a stranger would be as like anyone in the gallery.

The embedding's match is already in standard deviations of strangers, and their tail is close to a normal one. So this
needs three fitted numbers, where a network fitted to the few strangers who pass proved unsteady.
"""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np

from sparseface.matching.comparison import Evidence
from sparseface.matching.fusion import CROWD, crowd_of


@dataclass(frozen=True)
class Chance:
    per_person: float
    at_least: float
    """A stranger's chances grow with the people, and even in the smallest gallery one may be a look-alike."""
    rivals_for_half: float
    """A crowd that is high shows a damage that all share. With this many rivals, half of its excess is taken off."""

    def scores(self, evidence: Evidence) -> np.ndarray:
        surprise = evidence.matches["embedding"].astype(float)
        if rivals := len(surprise) - 1:
            excess = np.maximum(crowd_of(surprise).mean - _usual_crowd(rivals), 0)
            surprise -= excess * rivals / (rivals + self.rivals_for_half)
        return self.among(surprise, rivals + 1)

    def among(self, surprise: np.ndarray, people: int) -> np.ndarray:
        """The score without a crowd to judge by, as for a pair."""
        return surprise * abs(surprise) / (2 * np.log(10)) - np.log10(self.per_person * people + self.at_least)


@cache
def _usual_crowd(rivals: int) -> float:
    """The mean of the highest few of so many normal numbers, by Blom's formula."""
    ranks = range(1, min(rivals, CROWD) + 1)
    return -float(np.mean([NormalDist().inv_cdf((rank - 0.375) / (rivals + 0.25)) for rank in ranks]))
