"""Find the faces in a photo, whichever way up it is."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from sparseface.vision import networks
from sparseface.vision.alignment import redetect
from sparseface.vision.faces import FRAME, Detection, Face, cut
from sparseface.vision.images import grey, resize
from sparseface.vision.landmarks import scaling
from sparseface.vision.yunet import LEAST_CONFIDENCE, distinct

FOUND = 0.55  # the confidence from which a detection is a face; below it, only a match can say so
_TILE = 48  # pixels around a hint
_POINTS = [0, 1, *range(4, 14)]  # the columns of a row that are places: the corner and the landmarks
_CENTRE_SPREAD = 0.3  # of the photo's side: how far from the centre a portrait's subject tends to be


class Search(NamedTuple):
    turns: int
    """Quarter turns anticlockwise that put the faces upright."""
    detections: list[Detection]
    """In the turned image, the most prominent first."""


class Detector(Protocol):
    @property
    def least_in_crop(self) -> float:
        """The share of a supposed crop's width under which no face is looked for in it."""

    def zoom(self, shape: tuple[int, ...], smallest: float | None) -> float:
        """The size at which an image is searched for faces ``smallest`` pixels wide, or the usual smallest."""

    def __call__(self, pixels: np.ndarray, zoom: float, turning: bool = True) -> Search: ...


def prominence(detection: Detection, shape: tuple[int, ...]) -> float:
    """The subject of a portrait is large, central and plainly a face."""
    x, y, width, height = detection.box
    off_centre = math.hypot((x + width / 2) / shape[1] - 0.5, (y + height / 2) / shape[0] - 0.5)
    return detection.confidence * width * height * math.exp(-((off_centre / _CENTRE_SPREAD) ** 2))


def turned(pixels: np.ndarray, turns: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(pixels, turns))


@dataclass(frozen=True)
class YuNet:
    # Widths in pixels of the searched image. The smallest faces give only a hint, and few over the largest are found.
    smallest: int = 11
    plain_width: int = 22
    largest: int = 300
    hint: float = 0.03
    faint_hints: int = 48  # the most that are followed up; a crowd's plainer hints raise this
    usual_share: float = 1 / 87  # of the geometric mean of the sides: 1/100 of the longer side of a 4:3 photo
    convincing: float = 0.85  # a less confident detection gets a second look, enlarged and upright
    upright: float = 0.92  # YuNet also finds faces that lie on their side, but not with this confidence
    doubtful: float = 0.3
    second_looks: int = 40
    least_in_crop: float = 0

    def zoom(self, shape: tuple[int, ...], smallest: float | None) -> float:
        return self.smallest / (smallest or self.usual_share * math.sqrt(shape[0] * shape[1]))

    def __call__(self, pixels: np.ndarray, zoom: float, turning: bool = True) -> Search:
        found = self._at_every_scale(pixels, zoom)
        turns = self._better_turns(pixels, found[:1]) if turning else 0
        if turns:
            pixels = turned(pixels, turns)
            found = self._at_every_scale(pixels, zoom)
        likely = [each for each in found if each.confidence >= self.doubtful] or found[:1]
        unsure = [each for each in likely if each.confidence < self.convincing]
        checked = likely[: len(likely) - len(unsure)] + [_look_again(pixels, d) for d in unsure[: self.second_looks]]
        checked.sort(key=lambda each: -prominence(each, pixels.shape))
        return Search(turns, [each for each in checked if each.confidence >= FOUND] or checked[:1])

    def _at_every_scale(self, pixels: np.ndarray, zoom: float) -> list[Detection]:
        """The most confident first."""
        network, shape = networks.yunet(), pixels.shape
        image = _reduced(pixels, _zoomed(shape, zoom))
        # Where the photo has more pixels than are searched, a hint of a small face can be followed up.
        rows = network(image, self.hint if zoom < 1 else LEAST_CONFIDENCE)
        is_hint = (rows[:, 2] < self.plain_width) & (zoom < 1)
        rows = _mapped(rows, scaling(image.shape, shape))
        found = [rows[~is_hint], self._close_up(pixels, rows[is_hint])]
        while min(image.shape[:2]) > self.largest:
            # A face too large for one level is still a sixth as large in the next.
            zoom = max(zoom / 6, self.largest / 2 / min(shape[:2]))
            image = _reduced(image, _zoomed(shape, zoom))
            found.append(_mapped(network(image), scaling(image.shape, shape)))
        rows = distinct(np.vstack(found))
        return [_detection(row) for row in rows[rows[:, -1] >= LEAST_CONFIDENCE]]

    def _close_up(self, pixels: np.ndarray, hints: np.ndarray) -> np.ndarray:
        """The faces at the hints, which are enlarged and searched together in one column of tiles."""
        hints = hints[: self.faint_hints + 2 * np.count_nonzero(hints[:, -1] >= self.doubtful)]
        if not len(hints):
            return hints
        sizes = hints[:, 2] / self.plain_width  # of a tile's pixel
        corners = hints[:, :2] + hints[:, 2:4] / 2 - sizes[:, None] * _TILE / 2
        tiles = [
            cv2.resize(cv2.getRectSubPix(pixels, (side, side), corner + (side - 1) / 2), (_TILE, _TILE))
            for corner, side in zip(corners, np.rint(sizes * _TILE).astype(int).tolist(), strict=True)
        ]
        rows = networks.yunet()(np.vstack(tiles))
        tile, down = np.divmod(rows[:, 1] + rows[:, 3] / 2, _TILE)
        central = np.hypot(rows[:, 0] + rows[:, 2] / 2 - _TILE / 2, down - _TILE / 2) < self.plain_width / 2
        rows, tile = rows[central], tile[central].astype(int)
        rows[:, :-1] *= sizes[tile, None]
        shifts = corners[tile] - np.outer(tile * _TILE * sizes[tile], [0, 1])
        rows[:, _POINTS] += np.tile(shifts, 6)
        return rows

    def _better_turns(self, pixels: np.ndarray, best: list[Detection]) -> int:
        """Turn the surroundings of the ``best`` detection, or without a likely one the whole photo."""
        confidence = best[0].confidence if best else 0
        if confidence >= self.upright:
            return 0
        part, side = (cut(pixels, best[0])[0].pixels, 128) if confidence >= FOUND else (pixels, 480)
        part = resize(part, _zoomed(part.shape, min(side / max(part.shape[:2]), 1)))
        peaks = [networks.yunet()(turned(part, turns))[:, -1].max(initial=0) for turns in range(4)]
        turns = int(np.argmax(peaks))
        return turns if peaks[turns] > max(confidence, self.convincing) else 0


@dataclass(frozen=True)
class Cascade:
    """scikit-image's LBP cascade, for when the networks are missing. It finds frontal, uncovered faces."""

    window: int = 24  # pixels
    usual_share: float = 1 / 30
    least_in_crop: float = 0.25  # a search for smaller faces takes longer than naming
    neighbours: int = 4  # overlapping hits; with fewer, a third of pictures of things have a face
    box_width: float = 0.95  # of the cascade's square
    second_look: int = 40  # pixels across the face
    confidences: tuple[float, ...] = (0.4, 0.6, 0.9)  # after passing neither look, one, and both

    def zoom(self, shape: tuple[int, ...], smallest: float | None) -> float:
        return self.window / (smallest or self.usual_share * math.sqrt(shape[0] * shape[1]))

    def __call__(self, pixels: np.ndarray, zoom: float, turning: bool = True) -> Search:
        for turns in range(4 if turning else 1):
            # Each further search is a further chance of a false alarm, so it asks for more.
            image, strictness = turned(grey(pixels), turns), 2 if turns else 1
            if found := self._search(image, zoom, strictness * self.neighbours):
                return Search(turns, sorted(found, key=lambda each: -prominence(each, image.shape)))
        return Search(0, [])

    def _search(self, pixels: np.ndarray, zoom: float, neighbours: int) -> list[Detection]:
        image = resize(pixels, _zoomed(pixels.shape, zoom))
        found: list[tuple[np.ndarray, np.ndarray]] = []
        squares = _squares(image, self.window, min(image.shape), neighbours)
        for square in sorted(squares, key=lambda square: -square["width"]):
            centre, width = np.array([square["c"], square["r"]]) + square["width"] / 2, self.box_width * square["width"]
            size = np.array([width, width * FRAME[0] / FRAME[1]])
            if all(abs(centre - other).max() > across / 2 for other, (across, _) in found):
                found.append((centre, size))
        back = scaling(image.shape, pixels.shape)
        detections = [Detection((*(centre - size / 2), *size)).mapped(back) for centre, size in found]
        detections = [each._replace(confidence=self._confidence(cut(pixels, each)[0])) for each in detections]
        return [each for each in detections if each.confidence >= FOUND] or detections[:1]

    def _confidence(self, face: Face) -> float:
        """The cascade gives none, so it looks again, at the face and at its mirror image. Things seldom pass both."""
        image = resize(face.pixels, _zoomed(face.pixels.shape, self.second_look / face.box[2]))
        sizes = round(0.75 * self.second_look), round(1.45 * self.second_look)
        passed = sum(bool(_squares(view, *sizes, self.neighbours)) for view in (image, cv2.flip(image, 1)))
        return self.confidences[2 if passed == 1 and _squares(image, *sizes, 2 * self.neighbours) else passed]


def _squares(image: np.ndarray, least: int, most: int, neighbours: int) -> list[dict]:
    most = min(most, *image.shape)
    return _cascade().detect_multi_scale(image, 1.1, 1, (least,) * 2, (most,) * 2, neighbours) if most > least else []


@cache
def _cascade() -> Any:
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def _zoomed(shape: tuple[int, ...], zoom: float) -> tuple[int, int]:
    return max(round(zoom * shape[0]), 1), max(round(zoom * shape[1]), 1)


def _reduced(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Halving is quick, and the rest is little enough to interpolate. A true mean over areas is slow."""
    while len(image) >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]:
        image = cv2.resize(image, (image.shape[1] // 2, len(image) // 2))
    return image if image.shape[:2] == shape else cv2.resize(image, shape[::-1])


def _mapped(rows: np.ndarray, resizing: np.ndarray) -> np.ndarray:
    rows[:, :-1] *= np.tile(resizing.diagonal()[:2], 7)
    rows[:, 4:-1] += np.tile(resizing[:2, 2], 5)
    return rows


def _detection(row: np.ndarray) -> Detection:
    x, y, width, height = map(round, row[:4])
    return Detection((x, y, max(width, 1), max(height, 1)), row[4:14].reshape(5, 2), float(row[-1]))


def _look_again(pixels: np.ndarray, detection: Detection) -> Detection:
    face, _ = cut(pixels, detection)
    assert face.detection.landmarks is not None
    again = redetect(face.pixels, face.detection.landmarks)
    return detection._replace(confidence=(detection.confidence + again.confidence) / 2)
