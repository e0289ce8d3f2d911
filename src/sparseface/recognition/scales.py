"""How well each person explains a probe, at each scale: texture, shape and the optional embedding."""

from typing import NamedTuple

import numpy as np

from sparseface.recognition.atoms import Atoms
from sparseface.solvers.convex import jobs_from_gram
from sparseface.solvers.kernels.lanes import kernel
from sparseface.vision.features import mirror
from sparseface.vision.matching import (
    COARSE_TILES,
    FINE_GRID,
    FINE_TILES,
    REACH,
    coarse_correlations,
    coarse_tiles,
    fine_correlations,
    whole_products,
)

LOUDEST = 0.26  # a fine tile's correlation counts up to here, so that no tile can shout
SHORTLIST, PER_PERSON, CODED = 128, 10, 31
LAMBDA = 0.2


class Coded(NamedTuple):
    """One number a person, in each field."""

    similarity: np.ndarray
    explained: np.ndarray
    """The part of the probe's energy that the person's atoms explain in the sparse code."""


@kernel
def leaders(order: np.ndarray, labels: np.ndarray, per_person: int, count: int) -> np.ndarray:
    """The first ``count`` of ``order``, with at most ``per_person`` of one label."""
    taken, out, size = np.zeros(labels.max() + 1, np.int64), np.empty(count, np.int64), 0
    for item in order:
        if size < count and taken[labels[item]] < per_person:
            taken[labels[item]] += 1
            out[size] = item
            size += 1
    return out[:size]


def best_of_person(atoms: Atoms, labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    best = np.zeros((len(atoms.counts), *values.shape[1:]), values.dtype)
    width = best[:1].size  # flat indices take NumPy's fast path
    np.maximum.at(best.ravel(), (labels[:, None] * width + np.arange(width)).ravel(), values.ravel())
    return best


def background(values: np.ndarray) -> float:
    """The mean of up to five runners-up."""
    return float(np.sort(values)[-6:-1].mean()) if len(values) > 1 else 0.0


@kernel
def _pooled(correlations: np.ndarray, loudest: float) -> np.ndarray:
    """The RMS of positive correlations. Tiles lean on their neighbours, as what is visible is connected."""
    count, tiles = correlations.shape
    width, own, side = FINE_GRID[1] + 1, np.float32(0.46), np.float32(0.135)
    out, bordered = np.empty(count, np.float32), np.zeros((FINE_GRID[0] + 2) * width, np.float32)
    real, identical, ceiling = np.zeros_like(bordered), np.float32(3 * loudest), np.float32(1.8 * loudest)
    for tile in range(tiles):
        real[width + tile + tile // FINE_GRID[1]] = loudest
    for k in range(count):
        copied, seen = np.int32(0), np.int32(0)
        for tile in range(tiles):
            copied += correlations[k, tile] > identical
            seen += correlations[k, tile] != 0
        # Identical tiles were pasted in and count for less, unless most are: then it is that very photo.
        pasted = ceiling if copied > 0.6 * seen else np.float32(0.75 * loudest)
        for row in range(FINE_GRID[0]):
            for column in range(FINE_GRID[1]):
                value = correlations[k, row * FINE_GRID[1] + column]
                bordered[(row + 1) * width + column] = pasted if value > identical else min(value, ceiling)
        total = np.float32(0)
        for at in range(FINE_GRID[0] * width):
            around = bordered[at] + bordered[at + width - 1] + bordered[at + width + 1] + bordered[at + 2 * width]
            total += min(max(own * bordered[at + width] + side * around, np.float32(0)), real[at + width]) ** 2
        out[k] = np.sqrt(total / tiles)
    return out


@kernel
def _pooled_visible(correlations: np.ndarray, which: np.ndarray, occluded: np.ndarray, loudest: float) -> np.ndarray:
    """``_pooled`` of ``correlations[which]`` without the tiles in each one's ``occluded`` cells, two to a side."""
    visible = np.empty((len(which), correlations.shape[1]), np.float32)
    for k, photo in enumerate(which):
        for y in range(FINE_GRID[0]):
            for x in range(FINE_GRID[1]):
                hidden, tile = occluded[k, 2 * y, 2 * x] | occluded[k, 2 * y + 1, 2 * x + 1], y * FINE_GRID[1] + x
                visible[k, tile] = 0 if hidden else correlations[photo, tile]
    return _pooled(visible, loudest)


def skin(atoms: Atoms, fine: np.ndarray, photos: np.ndarray, cap: bool = True, mask: bool = True) -> np.ndarray:
    """(probes, enrolled photos): how much skin they share, for a stack of ``fine`` maps. 0 outside ``photos``."""
    loudest, shared = LOUDEST if cap else 1.0, np.zeros((len(fine), len(atoms.labels)), np.float32)
    labels, correlations = atoms.labels[photos], fine_correlations(atoms.fine, photos, fine).reshape(-1, FINE_TILES)
    values = _pooled(correlations, loudest).reshape(len(fine), -1)
    if mask:  # masking lowers a value, so only the leaders need it; their other photos then drop out
        top = np.array([leaders(order, labels, 4, 20) for order in np.argsort(-values)])
        probe, led = np.arange(len(fine))[:, None], np.zeros((len(fine), len(atoms.counts)), bool)
        led[probe, labels[top]] = True
        values[led[:, labels]] = 0
        which = (probe * len(photos) + top).ravel()
        values.flat[which] = _pooled_visible(correlations, which, atoms.occluded(photos[top.ravel()]), loudest)
    shared[:, photos] = values
    return shared


def outlines(atoms: Atoms, coarse: np.ndarray) -> np.ndarray:
    """Each atom's correlation with each of a stack of ``coarse`` maps as a whole: cheap, and enough for a shortlist."""
    both = np.stack([coarse, mirror(coarse)], axis=1)  # mirroring the probe spares reading the mirrored atoms
    found = whole_products(atoms.coarse, np.arange(len(atoms.labels)), np.concatenate(both), 0)
    found = found.reshape(len(coarse), -1) / atoms.coarse_norms
    for values, probe in zip(found, coarse, strict=True):
        near = np.argsort(-values)[: 3 * SHORTLIST]
        values[near] = whole_products(atoms.coarse, near, probe[None], 1)[0].max(axis=(1, 2)) / atoms.coarse_norms[near]
        values /= np.linalg.norm(probe.astype(np.float32)) + 1
    return found


def shortlist(atoms: Atoms, outline: np.ndarray) -> np.ndarray:
    return leaders(np.argsort(-outline), atoms.coarse_labels, PER_PERSON, SHORTLIST)


def shape(
    atoms: Atoms, coarse: np.ndarray, shortlist: np.ndarray, reach: int = REACH, mask: bool = True, jobs: bool = True
) -> tuple[Coded, np.ndarray]:
    """JOBS over the tiles, each enrolled tile moved to where it fits best. Also returns the shortlist's weights."""
    maps = atoms.visible_coarse(shortlist) if mask else atoms.coarse[shortlist]
    labels = atoms.coarse_labels[shortlist]
    correlations, places = coarse_correlations(maps, np.arange(len(maps)), coarse[None], reach)
    coded = np.argsort(-np.square(np.maximum(correlations - correlations.mean(axis=0), 0)).sum(axis=1))[:CODED]
    weights = np.zeros(len(shortlist))
    weights[coded] = _explained(coarse_tiles(maps, coded, places[coded], coarse[None]))
    similarity = best_of_person(atoms, labels, correlations).sum(axis=1) / COARSE_TILES
    return Coded(similarity, np.bincount(labels, weights, len(atoms.counts)) if jobs else 3 * similarity), weights


def embedding(atoms: Atoms, probe: np.ndarray) -> Coded:
    """The same code with one view: the embedding, centred on the gallery's."""
    assert atoms.embeddings is not None
    distances = np.linalg.norm(atoms.embeddings - probe, axis=1)
    coded = leaders(np.argsort(distances), atoms.labels, PER_PERSON, CODED)
    view = np.vstack([atoms.embeddings[coded], probe]) - atoms.embeddings.mean(axis=0) * (1 - 1 / len(atoms.counts))
    explained = _explained((view / (np.linalg.norm(view, axis=1, keepdims=True) + 1e-9))[None])
    # The mean of a person's photos is closer to each new photo than any one of them, and no closer to strangers.
    sums = np.zeros((len(atoms.counts), len(probe)), np.float32)
    np.add.at(sums, atoms.labels, atoms.embeddings)
    closeness = (
        best_of_person(atoms, atoms.labels, 1 - distances)
        + 1
        - np.linalg.norm(sums / atoms.counts[:, None] - probe, axis=1)
    )
    return Coded(closeness / 2, np.bincount(atoms.labels[coded], explained, len(atoms.counts)))


def _explained(views: np.ndarray) -> np.ndarray:
    """From (views, atoms then probe, numbers) at unit norm, the energy that JOBS credits to each atom."""
    grams = views @ views.mT
    return (jobs_from_gram(grams, LAMBDA) * grams[:, -1, :-1].T).mean(axis=1)
