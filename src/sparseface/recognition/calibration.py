"""From evidence to a score that means the same in every gallery. ``benchmarks/calibrate.py`` fits the table."""

import numpy as np

PEOPLE = (1, 2, 5, 20, 79)
# For each number of people, the evidence that scores 2; then the evidence that makes strangers 10 times rarer.
TABLE = {
    "gradients": ((0.16, 0.068, 0.052, 0.042, 0.042), 0.025),
    "crop embedding": ((0.635, 0.445, 0.445, 0.424, 0.424), 0.108),
    "embedding": ((0.504, 0.372, 0.372, 0.372, 0.372), 0.134),
}


def score(scale: str, evidence: np.ndarray) -> np.ndarray:
    """Past the largest gallery measured, false accepts are taken to grow in step with the people."""
    (levels, decade), people = TABLE[scale], len(evidence)
    level = np.interp(np.log(people), np.log(PEOPLE), levels)
    return 2 + (evidence - level) / decade - np.log10(max(people / PEOPLE[-1], 1))
