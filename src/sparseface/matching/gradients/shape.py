"""Match coarse shape in 30 tiles, each free to move a little, and code the tiles with JOBS."""

from typing import NamedTuple

import numpy as np

from sparseface.matching import coding
from sparseface.matching.comparison import highest, leading
from sparseface.matching.gradients.atoms import Atoms
from sparseface.vision.correlation import REACH, coarse_correlations, coarse_tiles, whole_products
from sparseface.vision.features import mirror
from sparseface.vision.sketch import rough_energies

SHORTLIST = 128  # photos and mirror images that are matched tile by tile
_SHIFTED = 3 * SHORTLIST  # that are tried a cell to each side, to choose those
_OUTLINED = 750  # photos of a large gallery, chosen by their signs, from which to choose those in turn


class Shape(NamedTuple):
    """The probe's coarse map against a shortlist of atoms."""

    probe: np.ndarray
    atoms: np.ndarray
    maps: np.ndarray
    correlations: np.ndarray
    """(shortlist, tiles)"""
    places: np.ndarray
    """Where each tile of each atom fits best."""

    def explained(self, among: np.ndarray | bool = True) -> np.ndarray:
        """The part of the probe's energy that each atom explains, in a sparse code over those that are ``among``."""
        distinctive = np.square(np.maximum(self.correlations - self.correlations.mean(axis=0), 0)).sum(axis=1)
        order, explained = np.argsort(-distinctive), np.zeros(len(self.atoms))
        coded = order[np.broadcast_to(among, order.shape)[order]][: coding.CODED]
        explained[coded] = coding.explained(coarse_tiles(self.maps, coded, self.places[coded], self.probe[None]))
        return explained


def outline(atoms: Atoms, coarse: np.ndarray) -> np.ndarray:
    """Each atom's correlation with the probe as a whole: cheap, and enough for a shortlist."""
    both, count = np.array([coarse, mirror(coarse)]), len(atoms.labels)  # which spares storing mirrored atoms
    photos, products = np.arange(count), np.zeros(2 * count, np.float32)
    if atoms.signs is not None:
        photos = np.sort(highest(np.maximum(*(rough_energies(atoms.signs.coarse, each) for each in both)), _OUTLINED))
    products.reshape(2, count)[:, photos] = whole_products(atoms.coarse, photos, both, 0)[..., 0, 0]
    near = highest(products / atoms.coarse_norms, _SHIFTED)
    for side in 0, 1:
        own = near[near // count == side]
        products[own] = whole_products(atoms.coarse, own % count, both[side : side + 1], 1)[0].max(axis=(1, 2))
    return products / atoms.coarse_norms / (np.linalg.norm(coarse.astype(np.float32)) + 1)


def match(atoms: Atoms, coarse: np.ndarray, outlines: np.ndarray, reach: int = REACH) -> Shape:
    shortlist = leading(outlines, atoms.coarse_labels, coding.PER_PERSON, SHORTLIST)
    maps = atoms.visible_coarse(shortlist)
    return Shape(coarse, shortlist, maps, *coarse_correlations(maps, np.arange(len(maps)), coarse[None], reach))
