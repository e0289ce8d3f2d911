"""The face that enrolled photos add up to, in the probe's pose and light."""

import cv2
import numpy as np
from scipy.optimize import nnls

from sparseface.recognition.alignment import MeanFace
from sparseface.recognition.atoms import INNER, Atoms
from sparseface.recognition.occlusion import enlarge
from sparseface.vision.faces import Face, Framer, warp
from sparseface.vision.features import COARSE_CELL, FRAME, extract


def reconstruct(
    atoms: Atoms,
    photos: np.ndarray,
    faces: list[Face],
    weights: np.ndarray,
    probe: np.ndarray,
    visible: np.ndarray,
    pose: np.ndarray,
) -> np.ndarray:
    """``pose`` lays the gallery on the probe. Each photo may also find a pose of its own."""
    coarse, layers = extract(probe).coarse, []
    for photo, face, occluded in zip(photos, faces, atoms.occluded(photos), strict=True):
        own_pose = np.linalg.inv(MeanFace(atoms.coarse[INNER][photo]).locate(coarse))
        layers.append(_lay(Framer(face)(), occluded, [pose, own_pose], probe, visible))
    return _blend(layers, weights, probe, visible)


def _lay(
    photo: np.ndarray, occluded: np.ndarray, poses: list[np.ndarray], probe: np.ndarray, visible: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An enrolled photo at whichever pose fits the probe best, and how far each pixel of it can be used."""
    usable = np.where(enlarge(occluded, COARSE_CELL), np.float32(0.02), np.float32(1))
    not_black = cv2.dilate((photo > 0.5).astype(np.uint8), np.ones((5, 5), np.uint8))
    usable *= cv2.erode(not_black, np.ones((9, 9), np.uint8))  # rotation leaves black corners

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
