"""JOBS on a few leading photos: each view has its own coefficients, and all views must choose the same photos."""

import numpy as np

from sparseface.solvers.convex import jobs_from_gram

CODED = 31  # photos; with the probe, they fill the solver's vectors exactly
PER_PERSON = 10  # so that a person with many photos leaves room for rivals
LAMBDA = 0.2  # of the least lambda that gives an empty code
SPARSER_LAMBDA = 0.4  # for explanations, which show a few photos


def explained(views: np.ndarray) -> np.ndarray:
    """From (views, photos and then the probe, numbers) at unit norm, the energy that each photo explains."""
    grams = views @ views.mT
    return (jobs_from_gram(grams, LAMBDA) * grams[:, -1, :-1].T).mean(axis=1)


def weights(views: np.ndarray) -> np.ndarray:
    """From the same, each photo's weight in a sparser, non-negative mix."""
    return np.maximum(jobs_from_gram(views @ views.mT, SPARSER_LAMBDA).mean(axis=1), 0)
