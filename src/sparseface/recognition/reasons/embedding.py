"""The reasons for a face that the networks judged."""

import cv2
import numpy as np

from sparseface.matching import coding
from sparseface.matching.comparison import Comparison, leaders
from sparseface.matching.embedding import FACE_CELLS
from sparseface.matching.pipeline import Matchers
from sparseface.recognition.reasons.reconstruction import COVERED, Layer, Reasons, blend, heaviest, mixed
from sparseface.solvers import connected_regions, grid
from sparseface.vision.faces import Framer, everything, to_frame, warp
from sparseface.vision.images import grey
from sparseface.vision.landmarks import CHIP, moved, similarity, to_sface, usual_in

_MOST_BITS = 4  # of evidence from one cell, so that none alone makes a region
_GRID = grid(FACE_CELLS.shape)


def by_embedding(comparison: Comparison, matchers: Matchers) -> Reasons:
    """JOBS over the embedding's views chooses the photos, and StructOMP joins the cells that look covered."""
    index, enrolled, face = matchers.embedding.index, comparison.enrolled, comparison.probe.face
    probe, stored = comparison.probe.encoding(index.embedder), enrolled.encodings(index.embedder)
    closest = np.argsort(-enrolled.once(index).photos.vectors @ index.space.whiten(probe.views.mean(axis=0)))
    chosen = leaders(closest, enrolled.labels, coding.PER_PERSON, coding.CODED)
    views = index.space.whiten(np.concatenate([stored.views[chosen], probe.views[None]])).swapaxes(0, 1)
    coefficients = np.bincount(chosen, coding.weights(views), len(enrolled.labels))

    from_frame, frame, used = np.linalg.inv(to_frame(face.box)), Framer(face)(), heaviest(coefficients)
    to_cells = to_sface(probe.landmarks) @ from_frame
    mask, layers = warp(_covered(probe.cover), to_cells) > 0.5, []
    for photo, other in zip(used, enrolled.source.faces(used.tolist()), strict=True):
        to_other = similarity(probe.landmarks, stored.landmarks[photo]) @ from_frame
        pixels = grey(other.pixels).astype(np.float32)
        usable = np.where(warp(_covered(stored.cover[photo]), to_cells) > 0.5, COVERED, np.float32(1))
        layers.append(Layer(warp(pixels, to_other), usable * (warp(np.ones_like(pixels), to_other) > 0.99)))
    pose = similarity(usual_in(everything(frame)), moved(probe.landmarks, to_frame(face.box)))
    # Pixels of other days say little of who it is, so the code's weights stay, and only the brightness is fitted.
    rebuilt = blend([mixed(layers, coefficients[used])] if layers else [], np.ones(1), frame, ~mask)
    return Reasons(coefficients, mask, rebuilt, pose, probe.landmarks)


def _covered(log_odds: np.ndarray) -> np.ndarray:
    """In the pixels of the chip, from 0 to 1."""
    bits = np.clip(log_odds.astype(float) / np.log(2), -_MOST_BITS, _MOST_BITS)
    cells = connected_regions(1 + bits, _GRID) & FACE_CELLS  # the 1 repays a cell's own cost
    return cv2.GaussianBlur(cv2.resize(cells.astype(np.float32), (CHIP, CHIP)), (0, 0), 3)
