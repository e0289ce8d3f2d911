"""From evidence to a score that means the same in every gallery. ``benchmarks/calibrate.py`` fits the table."""

import numpy as np

PEOPLE = (1, 2, 5, 20, 79)
# For each number of people, the evidence that scores 2; then the evidence that makes strangers 10 times rarer.
TABLE = {
    "gradients": ((0.16, 0.03, 0.035, 0.035, 0.035), 0.03),
    "embedding": ((0.58, 0.55, 0.55, 0.55, 0.55), 0.07),
}


def score(scale: str, evidence: float, people: int) -> float:
    """Past the largest gallery measured, false accepts are taken to grow in step with the people."""
    levels, decade = TABLE[scale]
    level = np.interp(np.log(people), np.log(PEOPLE), levels)
    return float(2 + (evidence - level) / decade - np.log10(max(people / PEOPLE[-1], 1)))
