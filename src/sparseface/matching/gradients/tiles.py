"""How much texture and how many contours a probe shares with enrolled photos, tile by tile and in place."""

from typing import NamedTuple

import numpy as np

from sparseface.lanes import kernel
from sparseface.matching.comparison import leaders, leading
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
_SHORTLIST, _SHORTLIST_PER_PERSON = 32, 2


def shortlist(atoms: Atoms, probe: Maps) -> np.ndarray:
    """The photos that are worth matching in place: all of them, or in a large gallery those that lead by sketches."""
    if atoms.signs is None:
        return np.arange(len(atoms.labels))
    texture, contours, _ = atoms.signs
    rough = rough_energies(texture, probe.texture, CAP), rough_energies(contours, probe.contours)
    return np.union1d(*(leading(values, atoms.labels, _SHORTLIST_PER_PERSON, _SHORTLIST) for values in rough))


class Matches(NamedTuple):
    """For each enrolled photo, root mean squares of its tiles' positive correlations; 0 if it was not matched."""

    texture: np.ndarray
    contours: np.ndarray
    peak: np.ndarray
    """Texture by fourth powers, so that the few tiles beside a large cover stand out from the noise of the rest."""


def matches(atoms: Atoms, photos: np.ndarray, fine: Fine, probe: Maps, cap: float) -> Matches:
    """With the ``photos``, whose maps are ``fine``."""
    texture = _texture_energies(atoms, photos, tile_correlations(fine.texture, fine.rows, probe.texture[None]), cap)
    contours = _contour_energies(atoms, photos, tile_correlations(fine.contours, fine.rows, probe.contours[None]))
    squares = texture.mean(axis=1), contours.mean(axis=1), np.sqrt(np.square(texture).mean(axis=1))
    return Matches(*(_scattered(atoms, photos, np.sqrt(values)) for values in squares))


def unmasked_texture(atoms: Atoms, photos: np.ndarray, texture: np.ndarray) -> np.ndarray:
    maps, _, rows = atoms.fine(photos)
    return _scattered(atoms, photos, np.sqrt(_energies(tile_correlations(maps, rows, texture[None]), CAP).mean(axis=1)))


def _texture_energies(atoms: Atoms, photos: np.ndarray, correlations: np.ndarray, cap: float) -> np.ndarray:
    energies = _energies(correlations, cap)
    top, hidden = _leading(atoms, photos, energies)
    energies[top] = _energies(correlations[top] * ~(hidden[:, ::2, ::2] | hidden[:, 1::2, 1::2]), cap)
    return energies


def _contour_energies(atoms: Atoms, photos: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    identical = correlations > _IDENTICAL_CONTOUR
    if identical.any():
        is_copy = identical.sum(axis=(1, 2)) > _SAME_PHOTO * np.count_nonzero(correlations, axis=(1, 2))
        correlations[identical & ~is_copy[:, None, None]] = _PASTED_CONTOUR
    _, rows, columns = correlations.shape
    unmasked = np.square(np.maximum(correlations, 0)).reshape(len(photos), -1)
    top, hidden = _leading(atoms, photos, energies := unmasked.copy())
    covered = hidden.reshape(len(top), rows, -1, columns, 4).mean(axis=(2, 4))
    energies[top] = unmasked[top] * (1 - covered.reshape(len(top), -1))
    return energies


def _leading(atoms: Atoms, photos: np.ndarray, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading photos and their masks. A mask only lowers a value, so the others need none.

    The leading people's further photos drop out of the (photos, tiles) ``energies``, or they would win unmasked.
    """
    labels = atoms.labels[photos]
    top = leaders(np.argsort(-energies.sum(axis=1))[: 10 * _MASKED_PHOTOS], labels, _MASKED_PER_PERSON, _MASKED_PHOTOS)
    leads = np.zeros(labels.max() + 1, bool)
    leads[labels[top]] = True
    energies[leads[labels]] = 0
    return top, atoms.occluded(photos[top])


def _scattered(atoms: Atoms, photos: np.ndarray, values: np.ndarray) -> np.ndarray:
    everyone = np.zeros(len(atoms.labels), np.float32)
    everyone[photos] = values
    return everyone


@kernel
def _energies(correlations: np.ndarray, cap: float) -> np.ndarray:
    """The (photos, tiles) squares of the positive, capped correlations of (photos, rows, columns) texture tiles."""
    rows, columns = TEXTURE_GRID
    width, own, side = columns + 1, np.float32(_OWN), np.float32(_NEIGHBOUR)
    out, bordered = np.empty((len(correlations), rows * columns), np.float32), np.zeros((rows + 2) * width, np.float32)
    ceiling, identical = np.float32(_HEADROOM * cap), np.float32(_IDENTICAL_TEXTURE)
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
        for row in range(rows):
            for column in range(columns):
                at = (row + 1) * width + column
                around = bordered[at - width] + bordered[at - 1] + bordered[at + 1] + bordered[at + width]
                smoothed = max(own * bordered[at] + side * around, np.float32(0))
                out[k, row * columns + column] = min(smoothed, np.float32(cap)) ** 2
    return out
