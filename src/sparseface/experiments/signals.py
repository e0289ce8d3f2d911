"""The structured signals of the StructOMP experiments."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
import pywt
from skimage.data import camera

from sparseface.solvers import Structure, grid, line, wavelet_tree
from sparseface.vision.images import resize


class Signal(NamedTuple):
    x: np.ndarray
    structure: Structure
    k: int
    budget: float
    """The complexity of the truth, which only the paper's forward rule is told."""
    noise: float
    show: Callable[[np.ndarray], np.ndarray]


def strong(rng: np.random.Generator) -> Signal:
    """64 entries of +-1 in 4 runs that do not touch. Every way to cut and place them is equally likely."""
    p, k, runs = 512, 64, 4
    cuts = np.sort(rng.choice(np.arange(1, k), runs - 1, replace=False))
    zeros_before = np.sort(rng.choice(p - k + 1, runs, replace=False))
    x = np.zeros(p)
    x[np.arange(k) + zeros_before.repeat(np.diff([0, *cuts, k]))] = rng.choice([-1, 1], k)
    return Signal(x, line(p), k, k + runs * np.log2(p), 0.01, np.asarray)


def weak(rng: np.random.Generator) -> Signal:
    t = np.arange(1.0, 513)
    x = (2 + (t - 101) ** 2) ** -1.38 - (2 + (t - 302) ** 2) ** -1.1
    return Signal(x, line(512), 32, 32 + 2 * 9, 0.0, np.asarray)


def strokes(rng: np.random.Generator) -> Signal:
    """160 grey pixels in 4 strokes, one in each quarter of a 48x48 image."""
    quarters = []
    for _ in range(4):
        quarter = np.zeros((24, 24))
        top, left = rng.integers(1, [21, 4])
        quarter[top : top + 2, left : left + 20] = rng.uniform(0.3, 1, (2, 20))
        quarters.append(quarter.T if rng.random() < 0.5 else quarter)
    return _picture(np.block([quarters[:2], quarters[2:]]), 4)


def foreground(rng: np.random.Generator) -> Signal:
    """A textured walking figure of about 300 pixels, in an 80x80 frame."""
    body = np.zeros((80, 80), np.uint8)
    cv2.circle(body, (40, 23), 3, 1, -1)
    body[27:44, 37:44] = 1
    for start, end in ((38, 43), (34, 57)), ((42, 43), (46, 57)), ((37, 29), (33, 38)), ((43, 29), (47, 38)):
        cv2.line(body, start, end, 1, 2)
    return _picture(np.roll(body, rng.integers(-15, 16, 2), (0, 1)) * rng.uniform(0.3, 1, body.shape), 1)


def wavelets(rng: np.random.Generator, side: int = 64) -> Signal:
    """The Haar coefficients of scikit-image's camera. The basis is orthonormal, so errors are the image's."""
    x, layout = pywt.coeffs_to_array(pywt.wavedec2(resize(camera(), (side, side)) / 255, "haar"))

    def show(coef: np.ndarray) -> np.ndarray:
        return pywt.waverec2(pywt.array_to_coeffs(coef.reshape(side, side), layout, "wavedec2"), "haar")

    k = 1133 * side**2 // 64**2
    return Signal(x.ravel(), wavelet_tree(side), k, k, 0.0, show)


def _picture(image: np.ndarray, components: int) -> Signal:
    k, (height, width) = int(np.count_nonzero(image)), image.shape
    budget = k + components * np.log2(image.size)
    return Signal(image.ravel(), grid((height, width)), k, budget, 0.01, lambda x: x.reshape(height, width))


SIGNALS: dict[str, Callable[[np.random.Generator], Signal]] = {
    "strong": strong, "weak": weak, "image": strokes, "foreground": foreground, "tree": wavelets,
    "small tree": partial(wavelets, side=32),
}  # fmt: skip
