"""Fit a stage's score: networks that are monotone in every match, and then their calibration on held-out people.

The loss is an open-set softmax: each candidate has the network's log odds, and "a stranger" has 0. Where a
condition's strangers pass 0 too often, they weigh more in the next round, so that one threshold suits all conditions.
Each network is kept from one fold of the people. On those that it saw, it would know the look-alikes by heart.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from fit_trials import FOLDS
from fit_vision import SEED
from scipy.special import expit

from sparseface.matching.fusion import Fusion, forward, rising_inputs

HIDDEN, LAYERS = (48, 16), ("first", "second", "last", "trust")
ROUNDS, STEPS, BATCH, RATE, DECAY = 60, 150, 512, 0.006, 2e-5
AIMED_RATE = 0.007  # of strangers that pass 0 in each condition
STRANGER_WEIGHTS = 0.3, 10.0
OVERSAMPLING = 5  # of known probes in larger galleries, where ranking is hard; it does not weigh on acceptance
CONTEXT_NOISE = 0.3  # standard deviations; without it, the network learns to tell the few data sets apart
RANKING_WEIGHT = 3.0
MARGIN = 3.0  # log odds by which a known probe should beat "a stranger", as the threshold ends up well above 0
# For galleries of each range of sizes, the share of all held-out strangers that reach the score 2. It is well under the
# promised 1%, which is for the worst condition. That one's own rate cannot be measured: a single pair of look-alikes
# among its few people decides it.
RATES = {(1, 1): 0.002, (2, 5): 0.002, (6, np.inf): 0.004}
# The last word on a crop without the networks, where no embedding can overrule a look-alike.
STRICTER = {"gradients": {(1, 1): 0.0015, (2, 5): 0.0015, (6, np.inf): 0.0025}}


def fit(stage, matches, context, trials):
    fusion = networks(matches, context, trials, range(FOLDS))
    sizes, levels = _calibration(fusion, trials, STRICTER.get(stage, RATES))
    return replace(fusion, sizes=sizes, levels=levels)


def networks(matches, context, trials, left_out, rounds=ROUNDS):
    """Uncalibrated, with a network for each fold that is ``left_out``."""
    rows, present, known, folds = (
        np.concatenate([getattr(each, name) for each in trials]) for name in ("rows", "present", "known", "folds")
    )
    group = np.repeat(np.arange(len(trials)), [len(each.known) for each in trials])
    sizes = np.array([each.size for each in trials])[group]
    lowest, highest = np.quantile(rows[present], [0.0002, 0.9998], axis=0).astype(np.float32)
    rows = rows.clip(lowest, highest)
    centre, scale = rows[present].mean(axis=0), rows[present].std(axis=0) + 1e-6
    problem = (rows - centre) / scale, present, known, group, sizes

    def without(fold):
        kept = (folds != fold).all(axis=1)
        return _train(*(part[kept] for part in problem), rising_inputs(len(matches)), rounds, [SEED, fold])

    layers = map(np.array, zip(*map(without, left_out), strict=True))
    return Fusion(np.array(matches), np.array(context), lowest, highest, *layers, centre, scale, None, None)


def held_out_log_odds(fusion, trials):
    """The mean of the network that did not see the probe's person, and of that which did not see the leader."""
    alone = (replace(fusion, **{name: getattr(fusion, name)[[k]] for name in LAYERS}) for k in range(FOLDS))
    by_fold = np.array([network.log_odds(trials.rows) for network in alone])
    return np.where(trials.present, by_fold[trials.folds.T, np.arange(len(trials.rows))].mean(axis=0), -np.inf)


def _calibration(fusion, trials, rates):
    """The sizes of gallery, and for each the log odds that score 1, 2 and 3."""
    # Strangers who wear a part of an enrolled face are only partly strangers.
    trials = [each for each in trials if not each.condition.protocol.startswith("face")]
    sizes, levels = np.unique([each.size for each in trials]), []
    for (least, most), rate in rates.items():
        own = (each for each in trials if least <= each.size <= most)
        best = np.concatenate([held_out_log_odds(fusion, each)[~each.known].max(axis=1) for each in own])
        one, two = np.quantile(best, [1 - 10 * rate, 1 - rate])
        levels += [(one, two, 2 * two - one)] * np.count_nonzero((least <= sizes) & (sizes <= most))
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
        passed = np.bincount(group[~known], expit(3 * best)) / np.bincount(group[~known]).clip(1)
        weights[::2] = np.clip(weights[::2] * np.clip((passed + 1e-9) / AIMED_RATE, 0.5, 2) ** 0.4, *STRANGER_WEIGHTS)
    return layers


def _slopes(layers, rows, present, known, weights):
    flat = rows.reshape(-1, rows.shape[2])
    first, second, trust, odds = forward(layers, flat)
    odds = np.where(present, odds.reshape(present.shape), -np.inf)
    likelihoods = np.exp(np.minimum(odds - MARGIN * known[:, None], 50))
    ranking = np.exp(odds - odds.max(axis=1, keepdims=True))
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
