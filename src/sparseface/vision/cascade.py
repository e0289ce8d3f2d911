"""Scan an image with the frontal-face cascade of block LBP features (Liao et al. 2007) that scikit-image ships.

scikit-image's own scan takes a second a photo. This one passes a whole row of windows through each test at once, which
leaves no branch to mispredict, and a test holds it to the same answers.
"""

from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np

from sparseface.solvers.kernels.lanes import inner, kernel

WINDOW, GROWTH = 24, 1.1


class _Cascade(NamedTuple):
    blocks: np.ndarray  # for each test: x, y, width and height of the first of its 3x3 blocks
    votes: np.ndarray  # (tests, 256), by pattern
    ends: np.ndarray  # of each stage's tests
    thresholds: np.ndarray


@cache
def _cascade() -> _Cascade:
    from skimage.data import lbp_frontal_face_cascade_filename

    root = ElementTree.parse(lbp_frontal_face_cascade_filename())

    def numbers(tag: str, kind: type) -> np.ndarray:
        return np.array([str(node.text).split() for node in root.iter(tag)], kind)

    nodes, leaves = numbers("internalNodes", np.int64), numbers("leafValues", np.float32)
    first_leaf = np.unpackbits(nodes[:, 3:].astype("<i4").view(np.uint8), axis=1, bitorder="little")
    return _Cascade(
        numbers("rect", np.float32)[nodes[:, 2]],
        np.where(first_leaf, leaves[:, :1], leaves[:, 1:]),
        np.cumsum([len(stage) for stage in root.iter("weakClassifiers")]),
        numbers("stageThreshold", np.float32).ravel() - np.float32(1e-5),
    )


@inner
def _thirds(sums: np.ndarray, at: np.uint64, width: np.uint64) -> tuple:
    a, b, c, d = sums[at], sums[at + width], sums[at + width + width], sums[at + width + width + width]
    return b - a, c - b, d - c


@inner
def _vote(
    sums: np.ndarray,
    corner: np.uint64,
    width: np.uint64,
    down: np.uint64,
    votes: np.ndarray,
    places: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A pattern has a bit for each outer block that is as bright as the middle one, clockwise from the top left."""
    for k in range(len(places)):
        at = corner + places[k]
        a, b = _thirds(sums, at, width), _thirds(sums, at + down, width)
        c, d = _thirds(sums, at + down + down, width), _thirds(sums, at + down + down + down, width)
        middle, pattern = c[1] - b[1], 0
        for block in (
            b[0] - a[0],
            b[1] - a[1],
            b[2] - a[2],
            c[2] - b[2],
            d[2] - c[2],
            d[1] - c[1],
            d[0] - c[0],
            c[0] - b[0],
        ):
            pattern = 2 * pattern + (block >= middle)
        totals[k] += votes[np.uint64(pattern)]


@kernel
def _scan(integral: np.ndarray, cascade: _Cascade, blocks: np.ndarray, side: int, step: int) -> np.ndarray:
    """Where in the flat ``integral`` the windows that pass every stage start."""
    (height, stride), sums = integral.shape, integral.reshape(-1)
    places, totals, count = (
        np.empty(integral.size // step**2 + height + stride, np.uint64),
        np.zeros(stride, np.float32),
        0,
    )
    for top in range(0, height - 1 - side, step):
        first, test = count, 0
        for left in range(0, stride - 1 - side, step):
            places[count] = top * stride + left
            count += 1
        for stage, end in enumerate(cascade.ends):
            row = places[first:count]
            while test < end:
                x, y, across, down = blocks[test, 0], blocks[test, 1], blocks[test, 2], blocks[test, 3]
                _vote(
                    sums,
                    np.uint64(y * stride + x),
                    np.uint64(across),
                    np.uint64(down * stride),
                    cascade.votes[test],
                    row,
                    totals,
                )
                test += 1
            count = first
            for k in range(len(row)):
                places[np.uint64(count)] = row[k]
                count += totals[k] >= cascade.thresholds[stage]
                totals[k] = 0
            if count == first:
                break
    return places[:count]


@kernel
def _group(windows: np.ndarray) -> np.ndarray:
    """Each window joins the cluster whose mean it overlaps most, if by over half. Rows: left, top, side and count."""
    sums, means, count = np.zeros((len(windows), 3), np.int64), np.zeros((len(windows), 4), np.int64), 0
    for k in range(len(windows)):
        left, top, side, best, most = windows[k, 0], windows[k, 1], windows[k, 2], count, 0.5
        for cluster in range(count):
            x, y, size = means[cluster, 0], means[cluster, 1], means[cluster, 2]
            across, down = min(left + side, x + size) - max(left, x), min(top + side, y + size) - max(top, y)
            overlap = max(across, 0) * max(down, 0) / min(side, size) ** 2
            best, most = (cluster, overlap) if overlap > most else (best, most)
        count += best == count
        means[best, 3] += 1
        for i in range(3):
            sums[best, i] += windows[k, i]
            means[best, i] = sums[best, i] // means[best, 3]
    return means[:count]


def find_squares(image: np.ndarray, least: int, hits: int) -> np.ndarray:
    """Left, top and side of each face of ``least`` pixels or more on which at least ``hits`` windows agree."""
    cascade, integral, windows = _cascade(), cv2.integral(image), [np.zeros((0, 3), np.int64)]
    smallest, largest = np.log(np.array([least, min(image.shape)]) / WINDOW) / np.log(GROWTH)
    for zoom in np.power(GROWTH, np.arange(smallest, largest), dtype=np.float32):
        side = int(WINDOW * zoom)
        places = _scan(integral, cascade, (cascade.blocks * zoom).astype(np.int64), side, int(zoom + 0.5))
        top, left = np.divmod(places.astype(np.int64), integral.shape[1])
        windows.append(np.column_stack([left, top, np.full_like(top, side)]))
    clusters = _group(np.vstack(windows))
    return clusters[clusters[:, 3] >= hits, :3]
