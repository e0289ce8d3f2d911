"""Fit how embeddings are compared: the whitening, what strangers reach in each circumstance, and the photos' score."""

from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np
from common import on_every_core
from fit_trials import PHOTO_CONDITIONS, bench_of, generator, trial_of
from people import fitting, joined
from scipy.optimize import minimize
from scipy.stats import norm

from sparseface.experiments.bench import thin
from sparseface.matching.chance import Chance
from sparseface.matching.comparison import Comparison, Enrolled, Evidence, InMemory
from sparseface.matching.embedding import EmbeddingIndex, EmbeddingMatcher, Space, circumstances, rows_of, unit
from sparseface.matching.pipeline import FITS, Matchers
from sparseface.vision.encoders import stack

SHRINKAGE = 1.1  # of the median variance, added to every direction's
CONDITION_WEIGHT = 2.0  # of what all faces of a condition share, such as a camera, beside how one person's photos vary
PAIRS, FEW_PEOPLE = 40_000, 50  # of strangers in a condition; a quarter as many where it has few people
RIDGE, USUAL_DEVIATION = 2e-4, 0.1
TAIL, TAIL_RIDGE, THINNING = 2.3, 0.02, 10  # standard deviations; below them, one pair in ten is enough
SAME_PHOTO = 0.8  # a cosine that strangers never reach
SIZES, TRIALS = (1, 2, 5, 9, 20, 60), 6000
RATE = 0.009  # of strangers that reach the score 2, in the worst condition and size of gallery
RIVALS_FOR_HALF = 11  # right for a damage that raises all matches by 0.3 standard deviations, give or take


class Met(NamedTuple):
    """The faces of one condition."""

    enrolled: Enrolled
    names: np.ndarray
    probes: InMemory


def fit(weights):
    embedder = _matchers(weights).embedding.embedder
    found = on_every_core(_embedded, [(condition, weights) for condition in PHOTO_CONDITIONS])
    met = {
        condition: Met(Enrolled(names, InMemory(enrolled)), np.array(asked), InMemory(probes))
        for condition, ((names, enrolled), (asked, probes)) in zip(PHOTO_CONDITIONS, found, strict=True)
    }
    space = _whitening(met, embedder)
    apart = _apart(met, EmbeddingIndex(embedder, space))
    space = replace(space, strangers=_strangers(met, apart, EmbeddingIndex(embedder, space)))
    # The people's means do not depend on that last fit, so the indexes that it built still serve.
    chance = _chance(met, apart, EmbeddingMatcher(EmbeddingIndex(embedder, space), embedder))
    return {name: np.float32(value) for name, value in (vars(space) | {"chance": astuple(chance)}).items()}


def _matchers(weights):
    return Matchers.fitted(weights | dict.fromkeys(("centre", "whitening", "spread", "strangers")))


def _embedded(task):
    """The names and the encoded faces of the gallery, and of those who are asked for."""
    condition, weights = task
    matchers = _matchers(weights)
    bench, (gallery, probes, _, outsiders), sides = bench_of(condition, matchers), trial_of(condition), []
    if condition.data == "LFW-fit" and "shared" not in condition.protocol:  # clean photos cost nothing more
        gallery = fitting(condition.data).select(role="gallery")
    for faces in gallery, joined(probes, outsiders):
        faces = thin(faces, 200) if condition.data == "Yale B" else faces
        kept = [(name, probe) for name, probe in zip(faces.names.tolist(), bench.subjects(faces), strict=True) if probe]
        for _, probe in kept:
            probe.encoding(matchers.embedding.embedder)
            probe.face = None  # its pixels are not needed again
        sides.append(tuple(zip(*kept, strict=True)))
    return sides


def _vectors(probes, embedder):
    return stack(embedder, (each.encoding(embedder) for each in probes), len(probes))


def _whitening(met, embedder):
    names, vectors = [], []
    for own in (own for condition, own in met.items() if condition.data.endswith("-fit")):
        names += [*np.array(own.enrolled.people)[own.enrolled.labels], *own.names]
        vectors += [_vectors([*own.enrolled.source, *own.probes], embedder).views.mean(axis=1)]
    vectors, first = np.unique(np.concatenate(vectors), axis=0, return_index=True)
    centre, names = vectors.mean(axis=0), np.array(names)[first]
    centred = unit(vectors - centre)
    within = np.concatenate([centred[names == name] - centred[names == name].mean(axis=0) for name in np.unique(names)])
    shared = np.array(
        [unit(_vectors(m.probes, embedder).views.mean(axis=1) - centre).mean(axis=0) for m in met.values()]
    )
    variances, axes = np.linalg.eigh(np.cov(within.T) + CONDITION_WEIGHT * shared.T @ shared / len(shared))
    whitening = axes / np.sqrt(variances / np.median(variances) + SHRINKAGE)
    variances, axes = np.linalg.eigh(np.cov(unit(centred @ whitening).T))
    return Space(centre, whitening, axes * np.sqrt(variances / variances.mean()), None)


def _described(own, index):
    """The probes, and the people's means."""
    return index.space.describe(_vectors(own.probes, index.embedder)), own.enrolled.once(index).means


def _apart(met, index):
    """For each condition, (probes, people): which are surely strangers. RMFD has some photos under two names."""
    rmfd = [own for condition, own in met.items() if "RMFD" in condition.data]
    names = np.concatenate([own.names for own in rmfd])
    vectors = np.concatenate([_described(own, index)[0].vectors for own in rmfd])
    mixed = {(names[a], names[b]) for a, b in np.argwhere(vectors @ vectors.T > SAME_PHOTO)}
    return {
        condition: np.array([[a != b and (a, b) not in mixed for b in own.enrolled.people] for a in own.names.tolist()])
        for condition, own in met.items()
    }


def _strangers(met, apart, index):
    """A normal distribution of strangers' cosines by maximum likelihood, and then its deviation again from the tail."""
    parts = []
    for condition, own in met.items():
        probes, means = _described(own, index)
        count = PAIRS if len(own.enrolled.people) > FEW_PEOPLE else PAIRS // 4
        asked, person = generator(condition).choice(np.argwhere(apart[condition]), count).T
        first, second = rows_of(probes, asked), rows_of(means, person)
        cosines, lengths = np.vecdot(first.vectors, second.vectors), np.linalg.norm(second.vectors, axis=1)
        parts.append((circumstances(first, second), cosines, lengths))
    rows, cosines, lengths = (np.concatenate(part, dtype=float) for part in zip(*parts, strict=True))
    found = _normal(rows[::THINNING], cosines[::THINNING], lengths[::THINNING])
    mean, log_deviation = (rows @ found).T
    found[:, 1] += _widening(rows, (cosines - mean) / np.exp(log_deviation) / lengths)
    return found


def _normal(rows, cosines, lengths):
    def loss(flat):
        mean, log_deviation = (rows @ flat.reshape(-1, 2)).T
        precision = np.exp(-log_deviation) / lengths
        surprise = (cosines / USUAL_DEVIATION - mean) * precision
        slopes = rows.T @ np.column_stack([-surprise * precision, 1 - surprise**2]) / len(rows)
        return np.mean(log_deviation + surprise**2 / 2) + RIDGE * flat @ flat, slopes.ravel() + 2 * RIDGE * flat

    found = minimize(loss, np.zeros(2 * rows.shape[1]), jac=True, method="L-BFGS-B").x.reshape(-1, 2)
    found[:, 0] *= USUAL_DEVIATION
    found[-1, 1] += np.log(USUAL_DEVIATION)
    return found


def _widening(rows, surprises):
    """Shared flaws make the tail heavier than the bulk shows. Of a pair below ``TAIL``, only that fact is used."""
    kept = (surprises > TAIL) | (np.arange(len(rows)) % THINNING == 0)
    rows, surprises = rows[kept], np.maximum(surprises[kept], TAIL)
    in_tail = surprises > TAIL
    weights = np.where(in_tail, 1, THINNING) / in_tail.sum()

    def loss(slopes):
        z = surprises * np.exp(-rows @ slopes)
        losses = np.where(in_tail, rows @ slopes + z**2 / 2, -norm.logcdf(z))
        pulls = np.where(in_tail, 1 - z**2, z * norm.pdf(z) / norm.cdf(z))
        return weights @ losses + TAIL_RIDGE * slopes @ slopes, rows.T @ (weights * pulls) + 2 * TAIL_RIDGE * slopes

    return minimize(loss, np.zeros(rows.shape[1]), jac=True).x


def _chance(met, apart, matcher):
    """The most lenient score under which no condition and size of gallery names more than ``RATE`` of strangers."""
    needed, plain = {}, Chance(0, 1, RIVALS_FOR_HALF)
    # One pair of look-alikes among ORL's 20 people is 1% of its trials, so it cannot measure such a rate.
    for condition, own in (each for each in met.items() if each[0].data != "ORL"):
        matches = np.array([matcher(Comparison(probe, own.enrolled)).matches["embedding"] for probe in own.probes])
        rng = generator(condition)
        # Galleries of nearly everyone would all hold the same few look-alikes.
        for size in (size for size in SIZES if 2 * size <= matches.shape[1]):
            drawn = ((k, np.flatnonzero(apart[condition][k])) for k in rng.integers(len(matches), size=TRIALS))
            galleries = (
                matches[k, rng.choice(others, size, replace=False)] for k, others in drawn if len(others) >= size
            )
            best = [plain.scores(Evidence({"embedding": each}, {})).max() for each in galleries]
            needed[condition, size] = 10 ** (np.quantile(best, 1 - RATE) - FITS)
        print(
            *condition[:2],
            *(f"{size}: {value:.2g}" for (c, size), value in needed.items() if c == condition),
            sep=" | ",
        )
    sizes, chances = np.array([size for _, size in needed]), np.array(list(needed.values()))
    lines = ((slope, max(chances - slope * sizes)) for slope in np.geomspace(0.05, 5, 200))
    per_person, at_least = min(lines, key=lambda line: np.log(line[0] * np.array(SIZES) + max(line[1], 0)).sum())
    return Chance(per_person, max(at_least, 0), RIVALS_FOR_HALF)
