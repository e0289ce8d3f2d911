"""Estimates with 95% intervals, as ``[value, low, high]``."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit

Estimate = list[float]
RESAMPLES = 2000
TIE = 1e-6  # margins this small are the solvers' rounding
VERDICTS = ("holds", "tie", "not shown", "does not hold")


def mean(samples: ArrayLike, overlap: float = 0.0) -> Estimate:
    """Student's interval.

    For repeated splits of one data set, ``overlap`` is test size over training size (Nadeau and Bengio's
    correction).
    """
    values = np.asarray(samples, float)
    n, centre = len(values), float(values.mean())
    half = float(stdtrit(n - 1, 0.975) * values.std(ddof=1) * np.sqrt(1 / n + overlap)) if n > 1 else 0.0
    return [centre, centre - half, centre + half]


def mean_share(samples: ArrayLike, overlap: float = 0.0, whole: float = 1) -> Estimate:
    """As :func:`mean`, for values that lie between 0 and ``whole``. So does the interval."""
    return np.clip(mean(samples, overlap), 0, whole).tolist()


def share(hits: ArrayLike) -> Estimate:
    """Clopper and Pearson's interval for the share of true values."""
    k, n = int(np.sum(hits)), np.size(hits)
    low = float(betaincinv(k, n - k + 1, 0.025)) if k else 0.0
    return [k / n, low, float(betaincinv(k + 1, n - k, 0.975)) if k < n else 1.0]


def share_of_people(hits: np.ndarray, people: np.ndarray) -> Estimate:
    """One person's probes rise and fall together, so the interval resamples people.

    Resampling sees no doubt where all agree, so it is never narrower than the interval for independent probes.
    """
    who = np.unique(people, return_inverse=True)[1]
    counts, sums = np.bincount(who), np.bincount(who, hits)
    draws = np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))
    low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [0.025, 0.975])
    value, least, most = share(hits)
    return [value, min(float(low), least), max(float(high), most)]


def claim(text: str, margins: ArrayLike, overlap: float = 0.0) -> dict:
    """Judge a claim by paired ``margins``, which are positive where it is right."""
    estimate = mean(margins, overlap)
    if np.size(margins) < 2:
        verdict = "not shown"
    elif np.abs(margins).max() < TIE:
        verdict = "tie"
    else:
        verdict = "holds" if estimate[1] > 0 else "does not hold" if estimate[2] < 0 else "not shown"
    return {"claim": text, "margin": estimate, "verdict": verdict}
