"""What a camera, a scanner or an editor does to a whole photo. Strangers who share one must not be named for it."""

import cv2
import numpy as np

from sparseface.experiments.scenarios import texture
from sparseface.vision.images import resize, to_bytes


def blur(image: np.ndarray, sigma: int, _: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image


def shake(image: np.ndarray, pixels: int, _: np.random.Generator) -> np.ndarray:
    return cv2.blur(image, (max(pixels, 1), 1))


def pixelate(image: np.ndarray, factor: int, _: np.random.Generator) -> np.ndarray:
    height, width = (max(round(side / max(factor, 1)), 1) for side in image.shape[:2])
    return cv2.resize(resize(image, (height, width)), image.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def jpeg(image: np.ndarray, quality: int, _: np.random.Generator) -> np.ndarray:
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)


def posterize(image: np.ndarray, step: int, _: np.random.Generator) -> np.ndarray:
    return image // np.uint8(np.clip(step, 1, 255)) * np.uint8(np.clip(step, 1, 255))


def grain(image: np.ndarray, sigma: int, rng: np.random.Generator) -> np.ndarray:
    """A sensor's fixed noise."""
    return _altered(image, 1, rng.normal(0, sigma, image.shape[:2]))


def stains(image: np.ndarray, percent: int, rng: np.random.Generator) -> np.ndarray:
    """Dirt on a scanner's glass."""
    return _altered(image, 1 - percent / 100 * resize(texture(rng, (2, 4)), image.shape[:2]) / 255, 0)


def stripes(image: np.ndarray, percent: int, _: np.random.Generator) -> np.ndarray:
    """Every third row is darker."""
    return _altered(image, 1 - percent / 100 * (np.indices(image.shape[:2])[0] % 3 == 0), 0)


def mesh(image: np.ndarray, percent: int, rng: np.random.Generator) -> np.ndarray:
    """Crossed slanting lines, as on an identity card."""
    (down, across), pitch = np.indices(image.shape[:2]), rng.integers(9, 16)
    return _altered(image, 1 - percent / 100 * (((down + across) % pitch == 0) | ((down - across) % pitch == 0)), 0)


def watermark(image: np.ndarray, percent: int, rng: np.random.Generator) -> np.ndarray:
    """Lines of white letters."""
    ink, size = np.zeros(image.shape[:2], np.uint8), image.shape[0] / 250 * rng.uniform(0.8, 1.4)
    for baseline in np.arange(0.1, 1, 0.15) * image.shape[0]:
        letters = "".join(map(chr, rng.integers(ord("A"), ord("Z"), 40)))
        cv2.putText(ink, letters, (0, round(baseline)), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 1, cv2.LINE_AA)
    return _altered(image, 1 - percent / 100 * ink / 255, percent / 100 * ink)


def ghost(image: np.ndarray, percent: int, rng: np.random.Generator) -> np.ndarray:
    """A reflection of something else, as through a window."""
    shapes = 255 * (resize(texture(rng, (6, 12)), image.shape[:2]) > 128)
    return _altered(image, 1 - percent / 100, percent / 100 * shapes)


def _altered(image: np.ndarray, gain: np.ndarray | float, offset: np.ndarray | float) -> np.ndarray:
    return to_bytes((image.T * np.transpose(gain) + np.transpose(offset)).T)
