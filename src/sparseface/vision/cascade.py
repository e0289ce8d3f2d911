"""Scan an image with the frontal-face cascade of block LBP features (Liao et al. 2007) that scikit-image ships.

scikit-image's own scan takes a second a photo. This one passes a whole row of windows through each test at once, which
leaves no branch to mispredict. A test holds it to the same answers on small images; on large ones the library's
float32 sums round, and these do not.
"""

from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

import cv2
import numpy as np

from sparseface.solvers.kernels.lanes import inlined, inner, kernel

WINDOW, GROWTH = 24, 1.1
DENSE = 12  # while one pixel in so many has a window, it is faster to test them all, with vector instructions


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


@inlined
def _thirds(sums: np.ndarray, at: np.uint64, width: np.uint64) -> tuple:
    a, b, c, d = sums[at], sums[at + width], sums[at + width + width], sums[at + width + width + width]
    return np.int32(b - a), np.int32(c - b), np.int32(d - c)  # numba would widen them, and halve the lanes


@inlined
def _pattern(sums: np.ndarray, at: np.uint64, width: np.uint64, down: np.uint64) -> np.uint8:
    """A bit for each outer block that is as bright as the middle one, clockwise from the top left."""
    a, b = _thirds(sums, at, width), _thirds(sums, at + down, width)
    c, d = _thirds(sums, at + down + down, width), _thirds(sums, at + down + down + down, width)
    around = b[0] - a[0], b[1] - a[1], b[2] - a[2], c[2] - b[2], d[2] - c[2], d[1] - c[1], d[0] - c[0], c[0] - b[0]
    middle, pattern = np.int32(c[1] - b[1]), np.uint8(0)
    for k in range(8):
        pattern = np.uint8(2 * pattern + (np.int32(around[k]) >= middle))
    return pattern


@inner
def _vote(
    sums: np.ndarray,
    corner: np.uint64,
    width: np.uint64,
    down: np.uint64,
    votes: np.ndarray,
    lefts: np.ndarray,
    totals: np.ndarray,
    patterns: np.ndarray,
) -> None:
    if DENSE * len(lefts) < len(patterns):
        for k in range(len(lefts)):
            totals[k] += votes[_pattern(sums, corner + lefts[k], width, down)]
        return
    for left in range(np.uint64(len(patterns))):
        patterns[left] = _pattern(sums, corner + left, width, down)
    for k in range(len(lefts)):
        totals[k] += votes[patterns[lefts[k]]]


@kernel
def _scan(integral: np.ndarray, cascade: _Cascade, blocks: np.ndarray, side: int, step: int) -> np.ndarray:
    """Where in the flat ``integral`` the windows that pass every stage start."""
    (height, stride), sums, count = integral.shape, integral.reshape(-1), 0
    places, lefts = np.empty(integral.size // step**2 + height + stride, np.int64), np.empty(stride, np.uint64)
    totals, patterns = np.zeros(stride, np.float32), np.empty(max(stride - 1 - side, 0), np.uint8)
    for top in range(0, height - 1 - side, step):
        alive, test = 0, 0
        for left in range(0, len(patterns), step):
            lefts[alive] = left
            alive += 1
        for stage, end in enumerate(cascade.ends):
            row, alive = lefts[:alive], 0
            while test < end:
                x, y, across, down = blocks[test, 0], blocks[test, 1], blocks[test, 2], blocks[test, 3]
                corner = np.uint64((top + y) * stride + x)
                _vote(
                    sums,
                    corner,
                    np.uint64(across),
                    np.uint64(down * stride),
                    cascade.votes[test],
                    row,
                    totals,
                    patterns,
                )
                test += 1
            for k in range(len(row)):
                lefts[np.uint64(alive)] = row[k]
                alive += totals[k] >= cascade.thresholds[stage]
                totals[k] = 0
            if alive == 0:
                break
        for k in range(alive):
            places[count] = top * stride + np.int64(lefts[k])
            count += 1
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
