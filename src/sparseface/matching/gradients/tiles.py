"""How much texture and how many contours a probe shares with enrolled photos, tile by tile and in place."""

import numpy as np

from sparseface.lanes import kernel
from sparseface.matching.comparison import highest, leaders
from sparseface.matching.gradients.atoms import Atoms, Fine
from sparseface.vision.correlation import TEXTURE_GRID, tile_correlations
from sparseface.vision.features import Maps
from sparseface.vision.sketch import rough_energies

CAP = 0.26  # each texture tile's correlation is capped, so that one strongly matching patch cannot decide the name
_HEADROOM = 1.8  # times the cap, for a tile before it is averaged with its neighbours
_OWN, _NEIGHBOUR = 0.46, 0.135  # what is visible is connected, so a tile leans on its four neighbours
# Two photographs never agree this well, so such tiles were pasted in, and count as a weak match.
_IDENTICAL_TEXTURE, _PASTED_TEXTURE, _IDENTICAL_CONTOUR, _PASTED_CONTOUR = 0.78, 0.195, 0.95, 0.2
_SAME_PHOTO = 0.6  # but if this share of the tiles is identical, the probe is that very photo
_MASKED_PHOTOS, _MASKED_PER_PERSON = 20, 4
# Photos by texture, and as many by contours. They must hold the best person and a whole crowd of rivals.
_SHORTLIST, _SHORTLIST_PER_PERSON, _SHORTLIST_FROM = 32, 2, 1000


def shortlist(atoms: Atoms, probe: Maps) -> np.ndarray:
    """The photos that are worth matching in place: all of them, or in a large gallery those that lead by sketches."""
    if atoms.signs is None:
        return np.arange(len(atoms.labels))
    texture, contours, _ = atoms.signs
    rough = rough_energies(texture, probe.texture, CAP), rough_energies(contours, probe.contours)
    orders = (highest(values, _SHORTLIST_FROM) for values in rough)
    return np.union1d(*(leaders(order, atoms.labels, _SHORTLIST_PER_PERSON, _SHORTLIST) for order in orders))


def shared_texture(atoms: Atoms, photos: np.ndarray, fine: Fine, texture: np.ndarray, cap: float) -> np.ndarray:
    """For each enrolled photo; 0 outside the ``photos``, whose maps are ``fine``."""
    correlations = tile_correlations(fine.texture, fine.rows, texture[None])
    values = _pooled(correlations, cap)
    top, hidden = _leading(atoms, photos, values)
    values[top] = _pooled(correlations[top] * ~(hidden[:, ::2, ::2] | hidden[:, 1::2, 1::2]), cap)
    return _scattered(atoms, photos, values)


def unmasked_texture(atoms: Atoms, photos: np.ndarray, texture: np.ndarray) -> np.ndarray:
    maps, _, rows = atoms.fine(photos)
    return _scattered(atoms, photos, _pooled(tile_correlations(maps, rows, texture[None]), CAP))


def shared_contours(atoms: Atoms, photos: np.ndarray, fine: Fine, contours: np.ndarray) -> np.ndarray:
    """Likewise, the RMS of the tiles' positive correlations."""
    correlations = tile_correlations(fine.contours, fine.rows, contours[None])
    identical = correlations > _IDENTICAL_CONTOUR
    if identical.any():
        is_copy = identical.sum(axis=(1, 2)) > _SAME_PHOTO * np.count_nonzero(correlations, axis=(1, 2))
        correlations[identical & ~is_copy[:, None, None]] = _PASTED_CONTOUR
    energies = np.square(np.maximum(correlations, 0))
    values = energies.mean(axis=(1, 2))
    top, hidden = _leading(atoms, photos, values)
    count, rows, columns = energies[top].shape
    values[top] = (energies[top] * (1 - hidden.reshape(count, rows, -1, columns, 4).mean(axis=(2, 4)))).mean((1, 2))
    return _scattered(atoms, photos, np.sqrt(values))


def _leading(atoms: Atoms, photos: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading photos and their masks. A mask only lowers a value, so the others need none.

    The leading people's further photos drop out of ``values``, or they would win unmasked.
    """
    labels = atoms.labels[photos]
    top = leaders(np.argsort(-values)[: 10 * _MASKED_PHOTOS], labels, _MASKED_PER_PERSON, _MASKED_PHOTOS)
    leading = np.zeros(labels.max() + 1, bool)
    leading[labels[top]] = True
    values[leading[labels]] = 0
    return top, atoms.occluded(photos[top])


def _scattered(atoms: Atoms, photos: np.ndarray, values: np.ndarray) -> np.ndarray:
    everyone = np.zeros(len(atoms.labels), np.float32)
    everyone[photos] = values
    return everyone


@kernel
def _pooled(correlations: np.ndarray, cap: float) -> np.ndarray:
    """The RMS of positive, capped correlations of (photos, rows, columns) texture tiles."""
    rows, columns = TEXTURE_GRID
    width, own, side = columns + 1, np.float32(_OWN), np.float32(_NEIGHBOUR)
    out, bordered = np.empty(len(correlations), np.float32), np.zeros((rows + 2) * width, np.float32)
    caps, ceiling = np.zeros_like(bordered), np.float32(_HEADROOM * cap)  # the border's cap is 0
    identical = np.float32(_IDENTICAL_TEXTURE)
    for tile in range(rows * columns):
        caps[width + tile + tile // columns] = cap
    for k, tiles in enumerate(correlations.reshape(-1, rows * columns)):
        copied, seen = np.int32(0), np.int32(0)
        for tile in range(rows * columns):
            copied += tiles[tile] > identical
            seen += tiles[tile] != 0
        pasted = ceiling if copied > _SAME_PHOTO * seen else np.float32(_PASTED_TEXTURE)
        for row in range(rows):
            for column in range(columns):
                value = tiles[row * columns + column]
                bordered[(row + 1) * width + column] = pasted if value > identical else min(value, ceiling)
        total = np.float32(0)
        for at in range(rows * width):
            around = bordered[at] + bordered[at + width - 1] + bordered[at + width + 1] + bordered[at + 2 * width]
            total += min(max(own * bordered[at + width] + side * around, np.float32(0)), caps[at + width]) ** 2
        out[k] = np.sqrt(total / (rows * columns))
    return out
