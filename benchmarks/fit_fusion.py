"""Fit a stage's score: a network that is monotone in every match, and then its calibration by the worst condition.

The loss is an open-set softmax: each candidate has the network's log odds, and "a stranger" has 0. Where a
condition's strangers pass 0 too often, they weigh more in the next round, so that one threshold suits all conditions.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np
from fit_vision import SEED

from sparseface.matching.fusion import Fusion, forward, rising_inputs

HIDDEN = (48, 16)
NETWORKS = 3  # one alone differs by several points from seed to seed
ROUNDS, STEPS, BATCH, RATE, DECAY = 100, 150, 512, 0.006, 2e-5
AIMED_RATE = 0.007  # of strangers that pass 0 in each condition
STRANGER_WEIGHTS = 0.1, 30.0
OVERSAMPLING = 5  # of known probes in larger galleries, where ranking is hard; it does not weigh on acceptance
CONTEXT_NOISE = 0.3  # standard deviations; without it, the network learns to tell the few data sets apart
RANKING_WEIGHT = 3.0
# For galleries of each range of sizes, the share of the worst condition's strangers that reach the score 2. It is
# under the promised 1%, and more so without a crowd, where new people's look-alikes pass more often than those fitted.
RATES = {(1, 1): 0.005, (2, 5): 0.005, (6, np.inf): 0.007}


def fit(matches, context, trials, rounds=ROUNDS, networks=NETWORKS):
    rows, present, known = (np.concatenate([getattr(t, name) for t in trials]) for name in ("rows", "present", "known"))
    group = np.repeat(np.arange(len(trials)), [len(t.known) for t in trials])
    sizes = np.array([each.size for each in trials])[group]
    lowest, highest = np.quantile(rows[present], [0.0002, 0.9998], axis=0).astype(np.float32)
    rows = rows.clip(lowest, highest)
    centre, scale = rows[present].mean(axis=0), rows[present].std(axis=0) + 1e-6
    problem = (rows - centre) / scale, present, known, group, sizes, rising_inputs(len(matches)), rounds
    layers = map(np.array, zip(*(_train(*problem, [SEED, k]) for k in range(networks)), strict=True))
    uncalibrated = Fusion(np.array(matches), np.array(context), lowest, highest, *layers, centre, scale, None, None)
    sizes, levels = _calibration(uncalibrated, trials)
    return replace(uncalibrated, sizes=sizes, levels=levels)


def log_odds(fusion, trials):
    return np.where(trials.present, fusion.log_odds(trials.rows), -np.inf)


def _calibration(fusion, trials):
    """The sizes of gallery, and for each the log odds that score 1, 2 and 3."""
    # Strangers who wear a part of an enrolled face are only partly strangers.
    trials = [each for each in trials if not each.condition.protocol.startswith("face")]
    sizes, levels = np.unique([each.size for each in trials]), []
    for (least, most), rate in RATES.items():
        scores = defaultdict(list)
        for each in (each for each in trials if least <= each.size <= most):
            scores[each.condition] += log_odds(fusion, each)[~each.known].max(axis=1).tolist()
        tails = np.array([np.quantile(own, [1 - 10 * rate, 1 - rate]) for own in scores.values()])
        (one, two), decade = tails.max(axis=0), np.quantile(tails[:, 1] - tails[:, 0], 0.75)
        levels += [(min(one, two - decade / 2), two, two + decade)] * np.count_nonzero(
            (least <= sizes) & (sizes <= most)
        )
    return sizes, np.array(levels)


def _train(rows, present, known, group, sizes, rising, rounds, seed):
    """Adam, with the weights that lead from a match to the score kept non-negative."""
    rng, widths = np.random.default_rng(seed), (rows.shape[2], *HIDDEN)
    layers = [rng.normal(0, 0.7 / np.sqrt(a), (a + 1, b)).astype(np.float32) for a, b in pairwise(widths)]
    layers.append(np.r_[np.full(HIDDEN[1], 0.3), np.zeros(widths[0] + 1)].astype(np.float32))
    # A third of the first layer reads the context alone, and may act on the score in either direction.
    monotone = HIDDEN[0] * 2 // 3
    layers.append(np.vstack([rng.normal(0, 0.03, (HIDDEN[0] - monotone, rising)), np.full(rising, 0.1)], dtype="f4"))
    bounded = layers[0][:rising], layers[1][:monotone], layers[2][: HIDDEN[1] + rising]
    kind = 2 * group + known
    chances = 1 / np.bincount(kind)[kind]
    chances *= np.where(known & (sizes > 5), OVERSAMPLING, 1)
    rare = np.where(known & (sizes > 5), 1 / OVERSAMPLING, 1)
    weights = np.tile([4.0, 1.0], group.max() + 1)
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in "ms")
    for part in bounded:
        np.abs(part, out=part)
    shape, blur = (BATCH, 1, widths[0]), np.zeros(widths[0], np.float32)
    blur[rising:-1] = CONTEXT_NOISE
    for round_ in range(rounds):
        rate = RATE * 0.5 * (1 + np.cos(np.pi * round_ / rounds))
        for batch in rng.choice(len(rows), (STEPS, BATCH), p=chances / chances.sum()):
            layers[0][:rising, monotone:] = 0
            slopes = _slopes(
                layers,
                rows[batch] + blur * rng.standard_normal(shape, np.float32),
                present[batch],
                known[batch],
                weights[kind[batch]] * rare[batch],
            )
            for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
                slope += DECAY * layer
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-6)
            for part in bounded:
                np.maximum(part, 0, out=part)
        layers[0][:rising, monotone:] = 0
        best = np.where(present[~known], forward(layers, rows[~known]).log_odds, -np.inf).max(axis=1)
        passed = np.bincount(group[~known], 1 / (1 + np.exp(np.clip(-3 * best, -30, 30)))) / np.bincount(group[~known])
        weights[::2] = np.clip(weights[::2] * np.clip((passed + 1e-9) / AIMED_RATE, 0.5, 2) ** 0.4, *STRANGER_WEIGHTS)
    return layers


def _slopes(layers, rows, present, known, weights):
    flat = rows.reshape(-1, rows.shape[2])
    first, second, trust, odds = forward(layers, flat)
    odds = np.where(present, odds.reshape(present.shape), -np.inf)
    likelihoods, ranking = np.exp(np.minimum(odds, 50)), np.exp(odds - odds.max(axis=1, keepdims=True))
    truth = known[:, None] * (np.arange(odds.shape[1]) == 0)
    error = weights[:, None] * (likelihoods / (1 + likelihoods.sum(axis=1, keepdims=True)) - truth)
    # Choosing among the enrolled is scored on its own too, or probes that nobody can name would teach no ranking.
    error += RANKING_WEIGHT * (known[:, None] * ranking / ranking.sum(axis=1, keepdims=True) - truth)
    error = (error / len(rows)).astype(np.float32).ravel()
    at_second = error[:, None] * layers[2][: HIDDEN[1]] * (1 - second**2)
    at_trust, of_context = error[:, None] * flat[:, : trust.shape[1]] * (trust > 0), np.s_[:, 1 - len(layers[3]) :]
    at_first = at_second @ layers[1][:-1].T
    at_first[of_context] += at_trust @ layers[3][:-1].T
    at_first *= 1 - first**2
    return (
        np.vstack([flat.T @ at_first, at_first.sum(axis=0)]),
        np.vstack([first.T @ at_second, at_second.sum(axis=0)]),
        np.r_[error @ second, error @ flat, error.sum()],
        np.vstack([first[of_context].T @ at_trust, at_trust.sum(axis=0)]),
    )
