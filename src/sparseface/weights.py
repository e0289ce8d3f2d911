"""Every fitted number, from the one file that ``make fit`` writes. docs/fitting.md says what it holds."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("weights.npz")
Weights = Mapping[str, np.ndarray]


@cache
def fitted() -> Weights:
    with np.load(FILE) as arrays:
        return dict(arrays)


def fingerprint(*arrays: np.ndarray) -> str:
    """For an encoder's key, so that fitting again outdates what galleries have cached."""
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:12]
