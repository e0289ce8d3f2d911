"""Fit the space in which embeddings are compared: it shrinks the directions along which damage moves a face."""

import numpy as np
from common import on_every_core
from fit_trials import CONDITIONS, bench_of, trial_of

from sparseface.matching.embedding import unit
from sparseface.matching.pipeline import Matchers

SHRINKAGE = 1.0  # of the mean variance, added to every direction's


def fit(weights):
    conditions = [
        c for c in CONDITIONS if c.seen_as == "photos" and c.data.endswith("-fit") and "partly" not in c.protocol
    ]
    unfitted = dict(weights) | dict.fromkeys(("centre", "whitening", "spread"))
    names, vectors = map(np.concatenate, zip(*on_every_core(_embed, [(c, unfitted) for c in conditions]), strict=True))
    centre = vectors.mean(axis=0)
    centred = unit(vectors - centre)
    within = np.concatenate([centred[names == name] - centred[names == name].mean(axis=0) for name in set(names)])
    variances, axes = np.linalg.eigh(np.cov(within.T))
    whitening = axes / np.sqrt(variances / variances.mean() + SHRINKAGE)
    variances, axes = np.linalg.eigh(np.cov(unit(centred @ whitening).T))
    spread = axes * np.sqrt(variances / variances.mean())
    return {
        name: value.astype(np.float32)
        for name, value in {"centre": centre, "whitening": whitening, "spread": spread}.items()
    }


def _embed(task):
    condition, weights = task
    bench, trial, found = bench_of(condition, Matchers.fitted(weights)), trial_of(condition), []
    for faces in (trial.gallery, trial.probes) if condition.protocol == "standard" else (trial.probes,):
        found += [(name, probe) for name, probe in zip(faces.names, bench.subjects(faces), strict=True) if probe]
    vectors = [probe.encoding(bench.locator.pipeline.embedder).views.mean(axis=0) for _, probe in found]
    return np.array([name for name, _ in found], str), np.reshape(vectors, (-1, 128))
