"""Refine a probe's pose to a pixel, by laying its texture on one enrolled photo's."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import allocating, kernel
from sparseface.vision.correlation import COARSE_GRID, pad, texture_volume
from sparseface.vision.faces import pose
from sparseface.vision.features import COARSE_CELL, COARSE_TILE, TEXTURE_CELL
from sparseface.vision.mean_face import between, peak

TURNS, ZOOMS, SHIFT_CELLS = np.arange(-6, 6.1, 1.5), 1.025 ** np.arange(-3, 4), 4
_CAP = 0.25  # of a tile's correlation, so that one patch cannot decide the pose
_RIM = 2  # shifts at the edge of the search, where tiles fall outside it


class Refinement(NamedTuple):
    change: np.ndarray
    photo: int


def refine(maps: np.ndarray, photos: np.ndarray, texture: np.ndarray) -> Refinement:
    """The small change of pose that best lays the probe's ``texture`` on one of ``maps[photos]``, and which."""
    scores, photo = _search(maps, photos, pad(texture[None], SHIFT_CELLS), _MOVES)
    turn, zoom, down, right = peak(scores[..., : scores.shape[2]])
    shift = TEXTURE_CELL * (np.array([right, down]) - SHIFT_CELLS)
    return Refinement(pose(between(TURNS, turn), between(ZOOMS, zoom), *shift), photo)


def _tile_moves() -> np.ndarray:
    """(turns, zooms, tiles, 2): how many texture cells down and right each small pose moves each tile."""
    rows, columns = (np.indices(COARSE_GRID).reshape(2, -1) + 0.5) * COARSE_TILE * COARSE_CELL - 0.5
    centres = np.array([columns, rows, np.ones_like(rows)])
    moves = [[(pose(turn, zoom) @ centres - centres)[1::-1].T for zoom in ZOOMS] for turn in TURNS]
    return np.round(np.array(moves) / TEXTURE_CELL).astype(np.int64)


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
                bordered[tile, (down + slack) * side + right + slack] = min(volume[tile, down, right], _CAP)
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
        scores, span = _pose_scores(texture_volume(maps, photo, padded), moves), 2 * SHIFT_CELLS + 1
        highest, inner = -np.inf, 0.0
        for turn, zoom, down in np.ndindex(scores.shape[:3]):
            for right in range(span):
                highest = max(highest, scores[turn, zoom, down, right])
                inner += scores[turn, zoom, down, right] * (_RIM <= min(down, right) <= max(down, right) < span - _RIM)
        sharpness = highest - inner / (scores.shape[0] * scores.shape[1] * (span - 2 * _RIM) ** 2)
        if sharpness > sharpest:
            best, chosen, sharpest = scores, photo, sharpness
    return best, chosen
