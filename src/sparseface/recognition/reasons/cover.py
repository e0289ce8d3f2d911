"""Evidence, in bits a cell, that a crop is covered, given photos of its person. It serves pictures, not names."""

import cv2
import numpy as np

from sparseface.matching.gradients.occlusion import CELLS, bits_of, local_cosines, solid_regions, widen
from sparseface.vision.features import COARSE_CELL, TEXTURE_CELL, extract
from sparseface.vision.images import resize

TEXTURE_PER_CELL = COARSE_CELL // TEXTURE_CELL
_TEXTURE_WINDOW = 0.6  # cells
_TEXTURE_BOUNDARY, _TEXTURE_SPREAD = 0.3, 0.1  # of the agreement in the face's best cells
_VISIBLE_BITS = -2  # the most that one cell's texture can say against a cover
_FEWEST_VISIBLE, _PIXEL_STEP = 8, 7  # cells, and the sample of their pixels, to which the light is fitted
_ANYONE = 1.5  # times the mean texture of other people, which is taken away so that parts of another face show
_DARK = 20  # grey levels, under which a relative error means little
_ERROR_WEIGHT, _ERROR_BOUNDARY, _ERROR_BITS = 0.6, 2.5, (-1.3, 2)  # the boundary is in medians of the visible cells
_SHADOW, _SHADOW_ERROR, _SHADOW_BITS = 0.3, 0.15, -0.5  # the first two in shares of the lit face's level
_GAIN, _SMOOTHING = 1.5, 0.7
_USUAL_LEVELS, _LEVELS_A_BIT, _BRIGHTNESS_BITS = 12, 6, (-1, 5)  # two photos of a person differ by the first


def texture_bits(model: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """Evidence that the skin in ``texture`` is not that of ``model``."""
    cells = np.array([model, texture], np.float32).reshape(2, CELLS[0], TEXTURE_PER_CELL, CELLS[1], -1)
    cells = cells.swapaxes(2, 3).reshape(2, *CELLS, -1)
    agreement = local_cosines(cells[:1], cells[1], _TEXTURE_WINDOW)[0]
    return np.maximum(bits_of(agreement, _TEXTURE_BOUNDARY, _TEXTURE_SPREAD), _VISIBLE_BITS)


def relit_texture_bits(
    own: np.ndarray, anyone: np.ndarray, photos: np.ndarray, frame: np.ndarray, texture: np.ndarray
) -> np.ndarray:
    """The same, against the mix of a person's aligned ``photos`` that has the light of ``frame``.

    ``own`` and ``anyone`` are mean texture maps.
    """
    visible = ~widen(solid_regions(texture_bits(own, texture)))
    visible |= visible.sum() < _FEWEST_VISIBLE
    pixels = enlarge(visible, COARSE_CELL)
    mix = np.linalg.lstsq(photos[:, pixels][:, ::_PIXEL_STEP].T, frame[pixels][::_PIXEL_STEP])[0]
    relit = np.tensordot(mix, photos, 1)
    error = resize(abs(frame - relit) / (abs(frame) + abs(relit) + _DARK), CELLS) + 1e-4
    bits = texture_bits(own + extract(relit).texture / 2 - _ANYONE * anyone, texture)
    bits += _ERROR_WEIGHT * np.clip(np.log2(error / (_ERROR_BOUNDARY * np.median(error[visible]))), *_ERROR_BITS)
    seen, expected = resize(frame, CELLS), resize(relit, CELLS)
    lit = np.quantile(expected, 0.8)
    shadow = (seen < _SHADOW * lit) & (abs(seen - expected) < _SHADOW_ERROR * lit)  # shows no skin, yet hides nothing
    return _GAIN * cv2.GaussianBlur(np.where(shadow, _SHADOW_BITS, bits), (0, 0), _SMOOTHING)


def brightness_bits(photos: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Evidence that ``frame`` is far darker or lighter than all ``photos``: dark lenses keep an eye's outline."""
    errors = np.array([resize(frame - photo, CELLS) for photo in photos]).reshape(len(photos), -1)
    # The offset that suits the best half of the cells, since up to half may be covered.
    ordered, half = np.sort(errors, axis=1), errors.shape[1] // 2
    start = (ordered[:, half:] - ordered[:, :half]).argmin(axis=1)
    error = abs(errors - ordered[np.arange(len(photos)), start + half // 2][:, None]).min(axis=0).reshape(CELLS)
    return np.clip((error - _USUAL_LEVELS - 2 * np.quantile(error, 0.4)) / _LEVELS_A_BIT, *_BRIGHTNESS_BITS)


def in_pixels(frame: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The mask in pixels, its border moved by up to a cell onto the strongest edge: the occluder's own."""
    rough = (cv2.resize(cells.astype(np.float32), frame.shape[::-1]) > 0.5).astype(np.uint8)
    reach = np.ones((2 * COARSE_CELL - 1,) * 2, np.uint8)
    seeds = 2 * cv2.erode(rough, reach) + 1 - cv2.dilate(rough, reach)
    levels = cv2.cvtColor(cv2.convertScaleAbs(np.sqrt(256 * frame.clip(0))), cv2.COLOR_GRAY2BGR)
    basins = cv2.watershed(np.pad(levels, ((1, 1), (1, 1), (0, 0)), "edge"), np.pad(seeds.astype(np.int32), 1, "edge"))
    return basins[1:-1, 1:-1] == 2


def enlarge(masks: np.ndarray, factor: int) -> np.ndarray:
    return masks.repeat(factor, -2).repeat(factor, -1)
