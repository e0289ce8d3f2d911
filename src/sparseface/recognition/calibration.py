"""From evidence to a score that means the same in every gallery. ``benchmarks/calibrate.py`` fits the table."""

import numpy as np

PEOPLE = (1, 2, 5, 20, 79)
# For each number of people, the evidence that scores 2; then the evidence that makes strangers 10 times rarer.
TABLE = {
    "gradients": ((0.145, 0.057, 0.039, 0.031, 0.031), 0.021),
    "crop embedding": ((0.627, 0.408, 0.44, 0.442, 0.442), 0.116),
    "embedding": ((0.627, 0.408, 0.44, 0.442, 0.455), 0.116),
}


def score(scale: str, evidence: np.ndarray) -> np.ndarray:
    """Past the largest gallery measured, false accepts are taken to grow in step with the people."""
    (levels, decade), people = TABLE[scale], len(evidence)
    level = np.interp(np.log(people), np.log(PEOPLE), levels)
    return 2 + (evidence - level) / decade - np.log10(max(people / PEOPLE[-1], 1))
