"""Fit a stage's score: a network that is monotone in every match, and then its calibration by the worst condition.

The loss is an open-set softmax: each candidate has the network's log odds, and "a stranger" has 0. Where a
condition's strangers pass 0 too often, they weigh more in the next round, so that one threshold suits all conditions.
"""

from collections import defaultdict
from dataclasses import fields
from itertools import pairwise

import numpy as np
from fit_vision import SEED

from sparseface.matching.fusion import Fusion, rising_inputs

HIDDEN = (48, 16)
ROUNDS, STEPS, BATCH, RATE, DECAY = 100, 150, 512, 0.006, 2e-5
AIMED_RATE = 0.007  # of strangers that pass 0 in each condition
STRANGER_WEIGHTS = 0.1, 30.0
CONTEXT_NOISE = 0.3  # standard deviations; without it, the network learns to tell the few data sets apart
RANKING_WEIGHT = 4.0
RATES = 0.07, 0.007  # of the worst condition's strangers that reach the scores 1 and 2; a little under the promise
POOLED_SIZES = (1, 1), (2, 5), (6, np.inf)  # a few hundred strangers are too few to find such a rate


def fit(matches, context, trials):
    rows, present, known = (np.concatenate([getattr(t, name) for t in trials]) for name in ("rows", "present", "known"))
    group = np.repeat(np.arange(len(trials)), [len(t.known) for t in trials])
    lowest, highest = np.quantile(rows[present], [0.0002, 0.9998], axis=0).astype(np.float32)
    rows = rows.clip(lowest, highest)
    centre, scale = rows[present].mean(axis=0), rows[present].std(axis=0) + 1e-6
    first, second, last = _train((rows - centre) / scale, present, known, group, rising_inputs(len(matches)))

    def on_raw_inputs(slopes, bias):
        return slopes / np.expand_dims(scale, tuple(range(1, slopes.ndim))), bias - (centre / scale) @ slopes

    direct, bias = on_raw_inputs(last[HIDDEN[1] : -1], last[-1])
    layers = np.vstack(on_raw_inputs(first[:-1], first[-1])), second, np.r_[last[: HIDDEN[1]], direct, bias]
    names = np.array(matches), np.array(context)
    uncalibrated = Fusion(*names, lowest, highest, *(layer.astype(np.float32) for layer in layers), None, None)
    return Fusion(*(getattr(uncalibrated, f.name) for f in fields(Fusion)[:-2]), *_calibration(uncalibrated, trials))


def log_odds(fusion, trials):
    return np.where(trials.present, fusion.log_odds(trials.rows), -np.inf)


def _calibration(fusion, trials):
    """The sizes of gallery, and for each the log odds that score 1, 2 and 3."""
    # Strangers who wear a part of an enrolled face are only partly strangers.
    trials = [each for each in trials if not each.condition.protocol.startswith("face")]
    sizes, levels = np.unique([each.size for each in trials]), []
    for least, most in POOLED_SIZES:
        scores = defaultdict(list)
        for each in (each for each in trials if least <= each.size <= most):
            scores[each.condition] += log_odds(fusion, each)[~each.known].max(axis=1).tolist()
        tails = np.array([np.quantile(own, 1 - np.array(RATES)) for own in scores.values()])
        (one, two), decade = tails.max(axis=0), np.quantile(tails[:, 1] - tails[:, 0], 0.75)
        levels += [(min(one, two - decade / 2), two, two + decade)] * np.count_nonzero(
            (least <= sizes) & (sizes <= most)
        )
    return sizes, np.array(levels)


def _train(rows, present, known, group, rising):
    """Adam, with the weights that lead from a match to the score kept non-negative."""
    rng, widths = np.random.default_rng(SEED), (rows.shape[2], *HIDDEN)
    layers = [rng.normal(0, 0.7 / np.sqrt(a), (a + 1, b)).astype(np.float32) for a, b in pairwise(widths)]
    layers.append(np.r_[np.full(HIDDEN[1], 0.3), np.zeros(widths[0] + 1)].astype(np.float32))
    # Half of the first layer reads the context alone, and may act on the score in either direction.
    monotone = HIDDEN[0] * 3 // 4
    bounded = layers[0][:rising], layers[1][:monotone], layers[2][: HIDDEN[1] + rising]
    kind = 2 * group + known
    chances = 1 / np.bincount(kind)[kind]
    weights = np.tile([4.0, 1.0], group.max() + 1)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in "ms")
    for part in bounded:
        np.abs(part, out=part)
    shape, blur = (BATCH, 1, widths[0]), np.zeros(widths[0], np.float32)
    blur[rising:-1] = CONTEXT_NOISE
    for round_ in range(ROUNDS):
        rate = RATE * 0.5 * (1 + np.cos(np.pi * round_ / ROUNDS))
        for batch in rng.choice(len(rows), (STEPS, BATCH), p=chances / chances.sum()):
            layers[0][:rising, monotone:] = 0
            slopes = _slopes(
                layers,
                rows[batch] + blur * rng.standard_normal(shape, np.float32),
                present[batch],
                known[batch],
                weights[kind[batch]],
            )
            for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
                slope += DECAY * layer
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-6)
            for part in bounded:
                np.maximum(part, 0, out=part)
        layers[0][:rising, monotone:] = 0
        best = np.where(present[~known], _forward(layers, rows[~known])[-1], -np.inf).max(axis=1)
        passed = np.bincount(group[~known], 1 / (1 + np.exp(np.clip(-3 * best, -30, 30)))) / np.bincount(group[~known])
        weights[::2] = np.clip(weights[::2] * np.clip((passed + 1e-9) / AIMED_RATE, 0.5, 2) ** 0.4, *STRANGER_WEIGHTS)
    return layers


def _forward(layers, rows):
    flat = rows.reshape(-1, rows.shape[2])
    first = np.tanh(flat @ layers[0][:-1] + layers[0][-1])
    second = np.tanh(first @ layers[1][:-1] + layers[1][-1])
    odds = second @ layers[2][: HIDDEN[1]] + flat @ layers[2][HIDDEN[1] : -1] + layers[2][-1]
    return flat, first, second, odds.reshape(rows.shape[:2])


def _slopes(layers, rows, present, known, weights):
    flat, first, second, odds = _forward(layers, rows)
    likelihoods = np.exp(np.minimum(odds, 50)) * present
    error = likelihoods / (1 + likelihoods.sum(axis=1, keepdims=True))
    # Choosing among the enrolled is scored on its own too, or probes that nobody can name would teach no ranking.
    ranking = np.exp(odds - np.where(present, odds, -np.inf).max(axis=1, keepdims=True)) * present
    error += RANKING_WEIGHT * known[:, None] * ranking / ranking.sum(axis=1, keepdims=True)
    error[:, 0] -= (1 + RANKING_WEIGHT) * known
    error = (error * weights[:, None] / len(rows)).astype(np.float32).ravel()
    at_second = error[:, None] * layers[2][: HIDDEN[1]] * (1 - second**2)
    at_first = at_second @ layers[1][:-1].T * (1 - first**2)
    return (
        np.vstack([flat.T @ at_first, at_first.sum(axis=0)]),
        np.vstack([first.T @ at_second, at_second.sum(axis=0)]),
        np.r_[error @ second, error @ flat, error.sum()],
    )
