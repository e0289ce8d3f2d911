"""Why a probe was named: what covers it, which enrolled photos code the rest, and the face they add up to."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
from scipy.optimize import nnls

from sparseface.recognition import scales
from sparseface.recognition.alignment import MeanFace
from sparseface.recognition.atoms import INNER, Atoms
from sparseface.recognition.occlusion import (
    FINE_PER_CELL,
    brightness_bits,
    in_pixels,
    relit_skin_bits,
    shape_bits,
    solid_regions,
)
from sparseface.recognition.robust import Findings
from sparseface.solvers.convex import jobs_from_gram
from sparseface.vision.faces import UPRIGHT, Face, Framer, warp
from sparseface.vision.features import COARSE_CELL, FRAME, Features, extract
from sparseface.vision.matching import COARSE_GRID, FINE_ENERGY, REACH, coarse_correlations, coarse_tiles

LAMBDA = 0.4
USED = 6
Load = Callable[[Iterable[int]], list[Face]]


def reconstruct(
    atoms: Atoms, face: Face, found: Findings, person: int, load: Load
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each photo's coefficient; then, in the frame, the mask, the reconstruction and the aligned probe."""
    framer = Framer(face)
    # Shape can mislead the pose search where only skin is left to go by.
    in_place = found.upright_skin[person] > max(1.25 * scales.background(found.upright_skin), 0.85 * found.skin[person])
    by_skin = found.shape is None or bool(in_place and len(atoms.counts) > 1)
    pose = UPRIGHT if by_skin and found.shape is not None else found.pose
    features = extract(framer(pose))
    (skin,) = scales.skin(atoms, features.fine[None], np.arange(len(atoms.labels)), mask=False)
    cells = solid_regions(_disagreement(atoms, framer(pose), features, skin, person, load))
    coefficients = _code(atoms, features, cells, skin, by_skin)

    inverse = np.linalg.inv(pose)
    enlarged = in_pixels(framer(pose), cells).astype(np.float32)
    mask = (warp(enlarged, inverse) > 0.5) & (warp(np.ones(FRAME, np.float32), inverse) > 0.5)
    used = [k for k in np.argsort(-coefficients)[:USED].tolist() if coefficients[k] > 0]
    probe, upright = framer(), extract(framer()).coarse
    layers = []
    for photo, enrolled in zip(used, load(used), strict=True):
        own_pose = np.linalg.inv(MeanFace(atoms.coarse[INNER][photo]).locate(upright))
        layers.append(_lay(Framer(enrolled)(), atoms.occluded(np.array([photo]))[0], [inverse, own_pose], probe, ~mask))
    return (
        coefficients,
        mask,
        _blend(layers, coefficients[used], probe, ~mask),
        Framer(face, clean=False)(pose),
    )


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


def _code(atoms: Atoms, features: Features, cells: np.ndarray, skin: np.ndarray, by_skin: bool) -> np.ndarray:
    """JOBS on the visible part, at the scale that named the probe."""
    n = len(atoms.labels)
    if by_skin:
        chosen = scales.leaders(np.argsort(-skin), atoms.labels, scales.PER_PERSON, scales.CODED)
        hidden = (
            np.concatenate([atoms.occluded(chosen) | cells, cells[None]])
            .repeat(FINE_PER_CELL, 1)
            .repeat(FINE_PER_CELL, 2)
        )
        maps = (
            np.concatenate([atoms.fine[chosen], features.fine[None]])
            * ~hidden[..., None]
            / np.float32(np.sqrt(4 * FINE_ENERGY))
        )
        views = (
            maps.reshape(len(maps), COARSE_GRID[0], -1, COARSE_GRID[1], 64)
            .transpose(1, 3, 0, 2, 4)
            .reshape(-1, len(maps), 1024)
        )
    else:
        probe = features.coarse * ~cells[..., None]
        chosen = scales.leaders(
            np.argsort(-scales.outline(atoms, probe)),
            atoms.coarse_labels,
            scales.PER_PERSON,
            scales.SHORTLIST,
        )
        chosen = chosen[np.argsort(-scales.shape(atoms, probe, chosen)[1])[: scales.CODED]]
        maps, which = atoms.visible_coarse(chosen), np.arange(len(chosen))
        views = coarse_tiles(maps, which, coarse_correlations(maps, which, probe[None], REACH)[1], probe[None])
    return np.bincount(chosen % n, np.maximum(jobs_from_gram(views @ views.mT, LAMBDA).mean(axis=1), 0), n)


def _lay(
    photo: np.ndarray, occluded: np.ndarray, poses: list[np.ndarray], probe: np.ndarray, visible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An enrolled photo at whichever pose fits the probe best, and how far each pixel of it can be used."""
    usable = np.where(occluded.repeat(COARSE_CELL, 0).repeat(COARSE_CELL, 1), np.float32(0.02), np.float32(1))
    usable *= cv2.erode(
        cv2.dilate((photo > 0.5).astype(np.uint8), np.ones((5, 5), np.uint8)), np.ones((9, 9), np.uint8)
    )  # not black corners

    def fit(layer: tuple[np.ndarray, np.ndarray]) -> float:
        shared = visible & (layer[1] > 0.5)
        a, b = (image[shared] - image[shared].sum() / max(shared.sum(), 1) for image in (layer[0], probe))
        return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9))

    layers = [
        (warp(photo, pose), warp(usable, pose).clip(0, 1) * (warp(np.ones(FRAME, np.float32), pose) > 0.99))
        for pose in poses
    ]
    return max(layers, key=fit)


def _blend(
    layers: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, probe: np.ndarray, visible: np.ndarray
) -> np.ndarray:
    """The non-negative mix of the layers that best fits the visible pixels, which also matches their light."""
    if not layers or not visible.any():
        return np.full(FRAME, probe.mean())
    images, usable = (np.array(part) for part in zip(*layers, strict=True))
    cover = usable * weights[:, None, None].astype(np.float32)
    total, weight = (cover * images).sum(axis=0), cover.sum(axis=0)
    # What no photo shows is continued from nearby.
    nearby = cv2.GaussianBlur(total, (0, 0), 12) / (cv2.GaussianBlur(weight, (0, 0), 12) + 1e-12)
    mean = (total + 1e-4 * weights.sum() * nearby) / (weight + 1e-4 * weights.sum())
    usable = np.array([cv2.GaussianBlur(u, (0, 0), 3) * (u > 0) for u in usable])
    columns = usable * images + (1 - usable) * mean
    return np.tensordot(nnls(columns[:, visible].T, probe[visible].astype(float))[0], columns, 1)
