"""The enrolled photos as feature maps, ready to be matched."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sparseface.recognition.alignment import MeanFace
from sparseface.recognition.occlusion import CELLS, regions, shape_bits, widen
from sparseface.recognition.photos import Photo
from sparseface.vision.features import mirror
from sparseface.vision.matching import REACH, pad

REFERENCES = 12
INNER = np.s_[:, REACH:-REACH, REACH:-REACH]


class Atoms:
    """``labels`` numbers each photo's person from 0. Coarse atom ``n + i`` is the mirror image of photo ``i``."""

    def __init__(self, photos: Sequence[Photo], labels: np.ndarray) -> None:
        self.fine = _stacked([photo.features.fine for photo in photos])
        coarse = np.array([photo.features.coarse for photo in photos])
        self.labels, embedded = labels, all(photo.embedding is not None for photo in photos)
        self.embeddings = np.array([photo.embedding for photo in photos]) if embedded else None
        self.coarse, self.coarse_labels = pad(np.concatenate([coarse, mirror(coarse)])), np.tile(labels, 2)
        self.any_cropped = any(photo.cropped for photo in photos)
        self.counts = np.bincount(labels)
        self._occluded, self._examined = (np.zeros((2 * len(labels), *CELLS), bool), np.zeros(len(labels), bool))

    @cached_property
    def coarse_norms(self) -> np.ndarray:
        return np.sqrt(np.einsum("nyxc,nyxc->n", self.coarse, self.coarse, dtype=np.int32)) + 1

    @cached_property
    def mean_face(self) -> MeanFace:
        return MeanFace(self.coarse[INNER].mean(axis=0, dtype=np.float32))

    def occluded(self, atoms: np.ndarray) -> np.ndarray:
        """The cells of enrolled photos that look like no other face: a scarf there must attract nobody.

        Found when a photo first reaches a shortlist, so that a large gallery opens quickly.
        """
        n = len(self.labels)
        for photo in set((atoms[~self._examined[atoms % n]] % n).tolist()):
            same = self.labels == self.labels[photo]
            own = np.flatnonzero(same)
            own = _spread(own[own != photo], REFERENCES // 2)
            references = np.concatenate([own, _spread(np.flatnonzero(~same), REFERENCES - len(own))])
            if len(references) >= 3:  # fewer cannot say which photo is the odd one
                mask = widen(regions(shape_bits(self.coarse, references, self.coarse[INNER][photo].copy(), 0.65, 1)))
                self._occluded[photo], self._occluded[n + photo] = mask, mask[:, ::-1]
            self._examined[photo] = True
        return self._occluded[atoms]

    def visible_coarse(self, atoms: np.ndarray) -> np.ndarray:
        maps = self.coarse[atoms]
        maps[INNER].view(np.int64)[..., 0] *= ~self.occluded(atoms)  # a cell's 8 bytes at once
        return maps


def _stacked(maps: list[np.ndarray]) -> np.ndarray:
    """A gallery's maps are the rows of one stack already, which is too large to copy for nothing."""
    stack = maps[0].base
    if isinstance(stack, np.ndarray) and len(stack) == len(maps) and all(map(np.may_share_memory, stack, maps)):
        return stack
    return np.array(maps)


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    return items if len(items) <= count else items[np.arange(count) * len(items) // count]
