"""Find a probe's pose: roughly against the gallery's mean face, then exactly against one photo."""

from itertools import product

import cv2
import numpy as np

from sparseface.solvers.kernels.lanes import allocating, kernel
from sparseface.vision.faces import pose
from sparseface.vision.features import COARSE_CELL, COARSE_SHAPE, COARSE_TILE, FINE_CELL
from sparseface.vision.matching import COARSE_GRID, fine_volume, pad, whole_products

TURNS, ZOOMS, SHIFT_CELLS = np.arange(-30, 31, 6), 1.1 ** np.arange(-2, 3), 4
SMALL_TURNS, SMALL_ZOOMS, SMALL_CELLS = np.arange(-6, 6.1, 1.5), 1.025 ** np.arange(-3, 4), 4


def _peak(scores: np.ndarray) -> np.ndarray:
    """The index of the maximum, refined on each axis by a parabola."""
    at = [int(k) for k in np.unravel_index(scores.argmax(), scores.shape)]
    exact = np.array(at, float)
    for axis, k in enumerate(at):
        line = scores[tuple(np.s_[:] if a == axis else i for a, i in enumerate(at))][max(k - 1, 0) : k + 2].tolist()
        if len(line) == 3:
            exact[axis] += 0.5 * (line[2] - line[0]) / (2 * line[1] - line[0] - line[2] + 1e-12)
    return exact


class MeanFace:
    """The mean of the enrolled coarse maps, at every turn and zoom."""

    def __init__(self, mean: np.ndarray) -> None:
        height, width, _ = COARSE_SHAPE
        harmonics, views = np.ascontiguousarray(mean, np.float32).view(np.complex64), []
        for turn, zoom in product(TURNS, ZOOMS):
            matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), float(turn), zoom)
            matrix[:, 2] += SHIFT_CELLS
            # Turning an image also turns its gradients.
            turned = (
                (harmonics * np.exp(-1j * np.radians(turn) * np.arange(1, 5))).astype(np.complex64).view(np.float32)
            )
            size = width + 2 * SHIFT_CELLS, height + 2 * SHIFT_CELLS
            views.append(
                np.dstack(
                    [cv2.warpAffine(part.copy(), matrix, size, flags=cv2.INTER_CUBIC) for part in np.dsplit(turned, 2)]
                )
            )
        unit = np.array([view / (np.linalg.norm(view) + 1e-9) for view in views])
        self._views = np.round(unit * 127 / (abs(unit).max() + 1e-9)).astype(np.int8)

    def locate(self, coarse: np.ndarray) -> np.ndarray:
        scores = whole_products(self._views, np.arange(len(self._views)), coarse[None], SHIFT_CELLS)
        turn, zoom, down, right = _peak(scores.reshape(len(TURNS), len(ZOOMS), *scores.shape[2:]))
        shift = COARSE_CELL * (SHIFT_CELLS - np.array([right, down]))
        return pose(np.interp(turn, range(len(TURNS)), TURNS), np.interp(zoom, range(len(ZOOMS)), ZOOMS), *shift)


def _tile_moves() -> np.ndarray:
    """(turns, zooms, tiles, 2): how many fine cells down and right each small pose moves each tile."""
    rows, columns = (np.indices(COARSE_GRID).reshape(2, -1) + 0.5) * COARSE_TILE * COARSE_CELL - 0.5
    centres = np.array([columns, rows, np.ones_like(rows)])
    moves = [[(pose(turn, zoom) @ centres - centres)[1::-1].T for zoom in SMALL_ZOOMS] for turn in SMALL_TURNS]
    return np.round(np.array(moves) / FINE_CELL).astype(np.int64)


_MOVES = _tile_moves()
_SLACK = int(abs(_MOVES).max())


@allocating
def _pose_scores(volume: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """(turns, zooms, down, right), with spare entries at the end of each row."""
    (tiles, span, _), slack = volume.shape, _SLACK
    side = span + 2 * slack
    bordered = np.zeros((tiles, (side + 1) * side), np.float32)
    for tile in range(tiles):
        for down in range(span):
            for right in range(span):
                bordered[tile, (down + slack) * side + right + slack] = min(volume[tile, down, right], 0.25)
    scores = np.zeros((moves.shape[0], moves.shape[1], span * side), np.float32)
    for turn in range(moves.shape[0]):
        for zoom in range(moves.shape[1]):
            for tile in range(tiles):
                start = np.uint64((slack + moves[turn, zoom, tile, 0]) * side + slack + moves[turn, zoom, tile, 1])
                for k in range(np.uint64(span * side)):
                    scores[turn, zoom, k] += bordered[tile, start + k]
    return scores.reshape(moves.shape[0], moves.shape[1], span, side)


@kernel
def _search(maps: np.ndarray, photos: np.ndarray, padded: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, int]:
    """The pose scores with the sharpest peak, and their photo. Any two faces agree a little at every pose."""
    best, chosen, sharpest = np.empty((0, 0, 0, 0), np.float32), photos[0], -np.inf
    for photo in photos:
        scores, span = _pose_scores(fine_volume(maps, photo, padded), moves), 2 * SMALL_CELLS + 1
        peak, inner = -np.inf, 0.0
        for turn, zoom, down in np.ndindex(scores.shape[:3]):
            for right in range(span):
                peak = max(peak, scores[turn, zoom, down, right])
                inner += scores[turn, zoom, down, right] * (2 <= down < span - 2 and 2 <= right < span - 2)
        sharpness = peak - inner / (scores.shape[0] * scores.shape[1] * (span - 4) ** 2)
        if sharpness > sharpest:
            best, chosen, sharpest = scores, photo, sharpness
    return best, chosen


def refine(maps: np.ndarray, photos: np.ndarray, fine: np.ndarray) -> tuple[np.ndarray, int]:
    """The small change of pose that best lays the probe's ``fine`` map on one of ``maps[photos]``, and which."""
    scores, photo = _search(maps, photos, pad(fine[None], SMALL_CELLS), _MOVES)
    turn, zoom, down, right = _peak(scores[..., : scores.shape[2]])
    shift = FINE_CELL * (np.array([right, down]) - SMALL_CELLS)
    turn, zoom = (
        np.interp(turn, range(len(SMALL_TURNS)), SMALL_TURNS),
        np.interp(zoom, range(len(SMALL_ZOOMS)), SMALL_ZOOMS),
    )
    return pose(turn, zoom, *shift), photo
