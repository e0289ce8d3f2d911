"""Why a probe was named: what covers it, and which enrolled photos code the rest."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from sparseface.recognition import scales
from sparseface.recognition.atoms import Atoms
from sparseface.recognition.occlusion import (
    FINE_PER_CELL,
    brightness_bits,
    enlarge,
    in_pixels,
    relit_skin_bits,
    shape_bits,
    solid_regions,
)
from sparseface.recognition.reconstruction import reconstruct
from sparseface.recognition.robust import Findings
from sparseface.solvers.convex import jobs_from_gram
from sparseface.vision.faces import UPRIGHT, Face, Framer, warp
from sparseface.vision.features import FINE_TILE, Features, extract
from sparseface.vision.matching import COARSE_GRID, COARSE_TILES, FINE_ENERGY, REACH, coarse_correlations, coarse_tiles

LAMBDA = 0.4
USED = 6
Load = Callable[[Iterable[int]], list[Face]]


class Reasons(NamedTuple):
    """The pictures are in the frame."""

    coefficients: np.ndarray
    mask: np.ndarray
    reconstruction: np.ndarray
    pose: np.ndarray


def find_reasons(atoms: Atoms, face: Face, found: Findings, person: int, load: Load) -> Reasons:
    # Shape can mislead the pose search where only skin is left to go by.
    in_place = found.upright_skin[person] > max(1.25 * scales.background(found.upright_skin), 0.85 * found.skin[person])
    by_skin = found.shape is None or bool(in_place and len(atoms.counts) > 1)
    framer, pose = Framer(face), UPRIGHT if by_skin and found.shape is not None else found.pose
    aligned, inverse = framer(pose), np.linalg.inv(pose)
    features = extract(aligned)
    (skin,) = scales.skin(atoms, features.fine[None], np.arange(len(atoms.labels)), mask=False)
    cells = solid_regions(_disagreement(atoms, aligned, features, skin, person, load))
    mask = warp(in_pixels(aligned, cells).astype(np.float32), inverse) > 0.5

    chosen, views = (
        _skin_views(atoms, features.fine, cells, skin) if by_skin else _shape_views(atoms, features.coarse, cells)
    )
    code = jobs_from_gram(views @ views.mT, LAMBDA).mean(axis=1)
    coefficients = np.bincount(chosen % len(skin), np.maximum(code, 0), len(skin))
    used = np.argsort(-coefficients)[: min(USED, np.count_nonzero(coefficients))]
    rebuilt = reconstruct(atoms, used, load(used), coefficients[used], framer(), ~mask, inverse)
    return Reasons(coefficients, mask, rebuilt, pose)


def _disagreement(
    atoms: Atoms, frame: np.ndarray, features: Features, skin: np.ndarray, person: int, load: Load
) -> np.ndarray:
    """By skin where the person's photos are rigidly aligned with the probe, else by shape and brightness."""
    own = np.flatnonzero(atoms.labels == person)
    own = own[np.argsort(-skin[own])]
    usual = scales.background(scales.best_of_person(atoms, atoms.labels, skin)) or 0.08
    if skin[own[:4]].min() > (1.3 if len(own) >= 4 else 2.2) * usual:
        photos = np.array([Framer(face)() for face in load(own[:16])])
        others = np.flatnonzero(atoms.labels != person)
        others = others[:: len(others) // 200 + 1]
        anyone = atoms.fine[others].sum(axis=0) / (len(others) + 20)  # a mean of few is mostly noise
        return relit_skin_bits(atoms.fine[own[:16]].mean(axis=0), anyone, photos, frame, features.fine)
    references = np.r_[own[:12], own[:12] + len(skin)]
    clean = own[np.argsort(atoms.occluded(own[:12]).sum(axis=(1, 2)), kind="stable")[:4]]
    bits = shape_bits(atoms.visible_coarse(references), np.arange(len(references)), features.coarse, 0.7, REACH)
    return bits / 2 + brightness_bits([Framer(face)() for face in load(clean)], frame)


def _skin_views(atoms: Atoms, fine: np.ndarray, cells: np.ndarray, skin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading photos, and (tiles, those then the probe, numbers) of what is visible in both."""
    chosen = scales.leaders(np.argsort(-skin), atoms.labels, scales.PER_PERSON, scales.CODED)
    hidden = enlarge(np.concatenate([atoms.occluded(chosen) | cells, cells[None]]), FINE_PER_CELL)
    maps = np.concatenate([atoms.fine[chosen], fine[None]]) * ~hidden[..., None]
    tiles = maps.reshape(len(maps), COARSE_GRID[0], 2 * FINE_TILE, COARSE_GRID[1], -1).transpose(1, 3, 0, 2, 4)
    return chosen, tiles.reshape(COARSE_TILES, len(maps), -1).astype(np.float32) / (4 * FINE_ENERGY) ** 0.5


def _shape_views(atoms: Atoms, coarse: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probe = coarse * ~cells[..., None]
    shortlist = scales.shortlist(atoms, scales.outlines(atoms, probe[None])[0])
    chosen = shortlist[np.argsort(-scales.shape(atoms, probe, shortlist)[1])[: scales.CODED]]
    maps, which = atoms.visible_coarse(chosen), np.arange(len(chosen))
    return chosen, coarse_tiles(maps, which, coarse_correlations(maps, which, probe[None], REACH)[1], probe[None])
