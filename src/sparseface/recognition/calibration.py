"""From evidence to a score that means the same in every gallery. ``benchmarks/calibrate.py`` fits the table."""

import numpy as np

PEOPLE = (1, 2, 5, 20, 79)
# For each number of people, the evidence that scores 2; then the evidence that makes strangers 10 times rarer.
TABLE = {
    "gradients": ((0.149, 0.051, 0.043, 0.028, 0.028), 0.022),
    "embedding": ((0.57, 0.55, 0.57, 0.58, 0.59), 0.08),
}


def score(scale: str, evidence: np.ndarray) -> np.ndarray:
    """Past the largest gallery measured, false accepts are taken to grow in step with the people."""
    (levels, decade), people = TABLE[scale], len(evidence)
    level = np.interp(np.log(people), np.log(PEOPLE), levels)
    return 2 + (evidence - level) / decade - np.log10(max(people / PEOPLE[-1], 1))
