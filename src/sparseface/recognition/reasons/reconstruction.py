"""The face that enrolled photos add up to, in the probe's pose and light."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.optimize import nnls

from sparseface.vision.faces import FRAME

USED = 6  # photos
COVERED = np.float32(0.02)  # how far a covered pixel of an enrolled photo is used: only where no other shows the face
_FILL_REACH, _FEATHER = 12, 3  # pixels
_FILL_WEIGHT = 1e-4


class Reasons(NamedTuple):
    """The pictures are in the frame."""

    coefficients: np.ndarray
    mask: np.ndarray
    reconstruction: np.ndarray
    pose: np.ndarray
    landmarks: np.ndarray | None = None
    """In the face's own pixels."""


class Layer(NamedTuple):
    """An enrolled photo, laid on the probe."""

    image: np.ndarray
    usable: np.ndarray
    """How far each pixel can be used, from 0 to 1."""


def heaviest(coefficients: np.ndarray) -> np.ndarray:
    return np.argsort(-coefficients)[: min(USED, np.count_nonzero(coefficients))]


def mixed(layers: Sequence[Layer], weights: np.ndarray) -> Layer:
    """The weighted mean of what each layer shows. What none shows is continued from nearby."""
    images, usable = (np.array(part) for part in zip(*layers, strict=True))
    shares = usable * weights[:, None, None].astype(np.float32)
    total, weight = (shares * images).sum(axis=0), shares.sum(axis=0)
    nearby = cv2.GaussianBlur(total, (0, 0), _FILL_REACH) / (cv2.GaussianBlur(weight, (0, 0), _FILL_REACH) + 1e-12)
    fill = _FILL_WEIGHT * weights.sum()
    return Layer((total + fill * nearby) / (weight + fill), np.ones(FRAME, np.float32))


def blend(layers: Sequence[Layer], weights: np.ndarray, probe: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The non-negative mix of the layers that best fits the visible pixels, which also matches their light."""
    if not layers or not visible.any():
        return np.full(FRAME, probe.mean())
    usable = np.array([cv2.GaussianBlur(layer.usable, (0, 0), _FEATHER) * (layer.usable > 0) for layer in layers])
    columns = usable * [layer.image for layer in layers] + (1 - usable) * mixed(layers, weights).image
    return np.tensordot(nnls(columns[:, visible].T, probe[visible].astype(float))[0], columns, 1)
