"""The enrolled photos as gradient maps, ready to be matched."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Enrolled
from sparseface.matching.gradients.occlusion import CELLS, regions, shape_bits, widen
from sparseface.vision.correlation import REACH, pad
from sparseface.vision.features import Maps, mirror
from sparseface.vision.gradients import GradientEncoder
from sparseface.vision.mean_face import MeanFace
from sparseface.vision.sketch import SketchEncoder, packed

MOST_HELD = 1500  # photos; from about here, a shortlist by sketches is quicker than matching them all
REFERENCES = 12  # photos against which an enrolled photo's cover is found; half are the person's own
FEWEST_REFERENCES = 3  # fewer cannot say which photo is the odd one
_ODD = 0.5  # a cell is odd if it agrees with the references less than this, relative to the photo's best cells
INNER = np.s_[:, REACH:-REACH, REACH:-REACH]


class Fine(NamedTuple):
    """Stacks of fine maps, and the row there of each photo that was asked for."""

    texture: np.ndarray
    contours: np.ndarray
    rows: np.ndarray


class Atoms:
    """With ``n`` photos, coarse atom ``n + i`` is the mirror image of photo ``i``.

    Of a large gallery only the sketches are held, and fine maps are read for the photos that a probe needs.
    """

    def __init__(self, enrolled: Enrolled, encoder: GradientEncoder, masked: bool) -> None:
        labels, self._read = enrolled.labels, partial(enrolled.source.encodings, encoder)
        is_large = len(labels) > MOST_HELD
        maps = enrolled.encodings(SketchEncoder(encoder)) if is_large else enrolled.encodings(encoder)
        self.signs = Maps(maps.texture, maps.contours, packed(maps.coarse > 0)) if is_large else None
        self._held: tuple[np.ndarray, np.ndarray] | None = None if is_large else maps[:2]
        self.coarse, self.likeness, self.sharpness = pad(maps.coarse), maps.likeness, maps.sharpness
        self.labels, self.coarse_labels = labels, np.tile(labels, 2)
        self._occluded, self._examined = np.zeros((len(labels), *CELLS), bool), np.full(len(labels), not masked)

    def fine(self, photos: np.ndarray) -> Fine:
        if self._held:
            return Fine(*self._held, photos)
        distinct, rows = np.unique(photos, return_inverse=True)
        texture, contours, *_ = self._read(distinct.tolist())
        return Fine(texture, contours, rows)

    def textures(self, photos: np.ndarray) -> np.ndarray:
        texture, _, rows = self.fine(photos)
        return texture[rows]

    def hold_all(self) -> None:
        """For a cluster's workers, which cannot read the gallery."""
        self._held = self.fine(np.arange(len(self.labels)))[:2]

    def __getstate__(self) -> dict:
        return {key: value for key, value in vars(self).items() if key != "_read"}

    @cached_property
    def coarse_norms(self) -> np.ndarray:
        return np.tile(np.sqrt(np.einsum("nyxc,nyxc->n", self.coarse, self.coarse, dtype=np.int32)) + 1, 2)

    @cached_property
    def mean_face(self) -> MeanFace:
        return MeanFace(self.coarse[INNER].mean(axis=0, dtype=np.float32))

    def occluded(self, photos: np.ndarray) -> np.ndarray:
        """The cells of enrolled photos that look like no other face: a scarf there must attract nobody.

        Found when a photo first reaches a shortlist, so that a large gallery opens quickly.
        """
        for photo in set(photos[~self._examined[photos]].tolist()):
            same = self.labels == self.labels[photo]
            own = np.flatnonzero(same)
            own = _spread(own[own != photo], REFERENCES // 2)
            references = np.concatenate([own, _spread(np.flatnonzero(~same), REFERENCES - len(own))])
            if len(references) >= FEWEST_REFERENCES:
                bits = shape_bits(self.coarse, references, self.coarse[INNER][photo].copy(), _ODD, reach=1)
                self._occluded[photo] = widen(regions(bits))
            self._examined[photo] = True
        return self._occluded[photos]

    def visible_coarse(self, atoms: np.ndarray) -> np.ndarray:
        mirrored, photos = np.divmod(atoms, len(self.labels))
        maps = self.coarse[photos]
        maps[INNER].view(np.int64)[..., 0] *= ~self.occluded(photos)  # a cell's 8 bytes at once
        maps[mirrored > 0] = mirror(maps[mirrored > 0])
        return maps


@dataclass(frozen=True)
class GradientIndex:
    encoder: GradientEncoder
    masked: bool = True
    """Whether StructOMP masks the covered parts of enrolled photos."""

    def __call__(self, enrolled: Enrolled) -> Atoms:
        return Atoms(enrolled, self.encoder, self.masked)


def _spread(items: np.ndarray, count: int) -> np.ndarray:
    return items if len(items) <= count else items[np.arange(count) * len(items) // count]
