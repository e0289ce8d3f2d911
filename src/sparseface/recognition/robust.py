"""The default method: look at the skin, and if that settles nothing, at pose, shape and the embedding."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from sparseface.recognition import scales
from sparseface.recognition.alignment import refine
from sparseface.recognition.atoms import Atoms
from sparseface.vision import deep
from sparseface.vision.faces import UPRIGHT, Face, Framer
from sparseface.vision.features import Features, extract
from sparseface.vision.matching import REACH

STEPS = ("skin", "shape", "despeckle", "cap", "mask", "search", "nudge", "elastic", "jobs", "embedding")
"""What an ablation can leave out."""

CLEAR = 0.185  # more shared skin than strangers have


@dataclass
class Findings:
    """What the scales found in one probe, for each person. Those that were not needed are None."""

    skin: np.ndarray
    """The most texture shared at any pose tried."""
    upright_skin: np.ndarray
    pose: np.ndarray
    shape: scales.Coded | None = None
    visible: float = 1.0
    """The share of the probe that is not flat."""
    embedding: scales.Coded | None = None
    cropped: bool = True


def examine(atoms: Atoms, faces: Sequence[Face], without: Collection[str] = ()) -> list[Findings]:
    framers = [Framer(face, "despeckle" not in without) for face in faces]
    features = [extract(framer()) for framer in framers]
    skins = _skin(atoms, np.array([each.fine for each in features]), np.arange(len(atoms.labels)), without)
    return [_pursue(atoms, *probe, without) for probe in zip(faces, framers, features, skins, strict=True)]


def _skin(atoms: Atoms, fine: np.ndarray, photos: np.ndarray, without: Collection[str]) -> np.ndarray:
    return scales.skin(atoms, fine, photos, "cap" not in without, "mask" not in without) * ("skin" not in without)


def _pursue(
    atoms: Atoms, face: Face, framer: Framer, upright: Features, by_photo: np.ndarray, without: Collection[str]
) -> Findings:
    """Go on from the skin that the probe shares with each photo as it stands."""
    n, skin = len(by_photo), scales.best_of_person(atoms, atoms.labels, by_photo)
    found = Findings(skin, skin, UPRIGHT)
    if is_clear(skin):
        return found

    located = UPRIGHT if "search" in without else atoms.mean_face.locate(upright.coarse)
    coarse, moved = upright.coarse, extract(framer(located))
    outline, better = scales.outlines(atoms, np.array([coarse, moved.coarse]))
    if better.max() > outline.max():
        found.pose, coarse, outline = located, moved.coarse, better
    shortlist = scales.shortlist(atoms, outline)
    shape, weights = scales.shape(
        atoms, coarse, shortlist, REACH * ("elastic" not in without), "mask" not in without, "jobs" not in without
    )

    if "nudge" not in without:
        by_skin, by_shape = np.argsort(-by_photo)[:256], shortlist[np.argsort(-weights, kind="stable")] % n
        photos = np.union1d(by_skin[:32], by_shape[:64])

        def settles(pose: np.ndarray) -> bool:
            (shared,) = _skin(atoms, extract(framer(pose)).fine[None], photos, without)
            found.skin = np.maximum(found.skin, scales.best_of_person(atoms, atoms.labels, shared))
            found.pose = pose if is_clear(found.skin) else found.pose
            return found.pose is pose

        if found.pose is not UPRIGHT:
            change, photo = refine(atoms.fine, scales.leaders(by_shape, atoms.labels, 1, 6), moved.fine)
            pose = found.pose @ change
            if settles(pose @ refine(atoms.fine, np.array([photo]), extract(framer(pose)).fine)[0]):
                return found
        candidates = np.union1d(*(scales.leaders(order, atoms.labels, 1, 3) for order in (by_skin, by_shape)))
        if settles(refine(atoms.fine, candidates, upright.fine)[0]):
            return found

    if "shape" not in without:
        found.shape, found.visible = shape, max(float(upright.coarse.any(axis=2).mean()), 0.3)
        if atoms.embeddings is not None and "embedding" not in without and not _in_shadow(framer()):
            found.embedding = scales.embedding(atoms, deep.embed(face))
            found.cropped = face.cropped or atoms.any_cropped
    return found


def _in_shadow(frame: np.ndarray) -> bool:
    """Under hard light the network takes everyone for the same person."""
    middle = frame[40:168, 24:136]
    return bool(np.mean(middle < max(0.15 * np.quantile(middle, 0.95), 12)) > 0.3)


def is_clear(skin: np.ndarray) -> bool:
    usual = scales.background(skin)
    # Five runners-up tell the usual level well enough to trust a covered face's lower value.
    return bool(skin.max() > max(CLEAR, 1.6 * usual) or (len(skin) > 5 and skin.max() > max(0.165, 2 * usual)))
