"""Endless pairs of chips to adapt SFace on: a clean face, and the same face covered, damaged and badly aligned.

Both are cut from a canvas, which is a chip with a margin. None of the damages that the report holds out is drawn.
"""

from typing import NamedTuple

import cv2
import numpy as np
from people import clean_face, fitting

from sparseface.experiments import artefacts, covers
from sparseface.vision.images import grey, resize
from sparseface.vision.landmarks import CHIP, TEMPLATE, chip, to_chip

MARGIN = 16
SIDE = CHIP + 2 * MARGIN
LANDMARKS = TEMPLATE + MARGIN
DRAWN = 300  # masks, and as many sunglasses; drawing one takes longer than learning from it
_Y, _X = np.indices((SIDE, SIDE), np.float32) - MARGIN  # in the chip's coordinates
_ACROSS = abs(_X - CHIP / 2) / 50  # 1 at the ears


class Cover(NamedTuple):
    paint: np.ndarray
    shape: np.ndarray


class Pair(NamedTuple):
    clean: np.ndarray
    harmed: np.ndarray


def canvases(faces):
    marks = faces.facts.get("landmarks", (clean_face(image)[1] for image in faces.images))
    return [chip(image, to_chip(points, 1, SIDE), SIDE) for image, points in zip(faces.images, marks, strict=True)]


class Chips:
    def __init__(self, pictures, zoom, rng):
        lfw, rmfd, cmu, orl = map(fitting, ("LFW-fit", "RMFD-fit", "CMU", "ORL"))
        # Without faces unlike LFW's, the network would forget them.
        self.faces = [face for part in (lfw, rmfd, cmu[::2], orl[::2]) for face in canvases(part)]
        self.faces += 3 * canvases(rmfd.select(role="gallery"))
        self.worn = canvases(rmfd.select(role="strangers"))
        self.pictures, self.zoom, self.rng = [np.dstack([p] * 3) if p.ndim == 2 else p for p in pictures], zoom, rng
        blank = np.zeros((SIDE, SIDE, 3), np.uint8)
        self.masks, self.sunglasses = (
            [Cover(*draw(blank, LANDMARKS, rng)) for _ in range(DRAWN)] for draw in (covers.mask, covers.sunglasses)
        )

    def pair(self):
        rng, face = self.rng, self._face()
        harmed, covered = self._lit(face), np.zeros((SIDE, SIDE), np.float32)
        for paint, shape in self._covers():
            share = cv2.GaussianBlur(shape.astype(np.float32), (0, 0), rng.uniform(0.4, 1.2))
            harmed, covered = cv2.blendLinear(paint, harmed, share, 1 - share), np.maximum(covered, share)
        if rng.random() < 0.35:
            harmed = self._photographed(harmed)
        to_harmed = self._cut(stray=rng.uniform(0, 1) + covered.mean() * 2)
        clean, harmed = (
            cv2.warpAffine(face, self._cut(0), (CHIP, CHIP)),
            cv2.warpAffine(harmed, to_harmed, (CHIP, CHIP)),
        )
        # Half of the clean faces are mirrored, so that one view learns the mean of both.
        return Pair(clean[:, :: rng.choice([1, -1])], harmed)

    def _any(self, items):
        return items[self.rng.integers(len(items))]

    def _field(self, cells):
        """Smooth noise over the canvas."""
        return cv2.resize(
            self.rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
        )

    def _face(self):
        """Most are warped or blended into new people, or the thousand real ones would be learnt by heart."""
        rng, face = self.rng, self._any(self.faces)
        if rng.random() < 0.4:
            share = 1 / (1 + np.exp(-2.5 * self._field(3) - 1))
            face = cv2.blendLinear(face, self._any(self.faces), share, 1 - share)
        if rng.random() < 0.7:
            across, down = self._field(6), self._field(6)
            across, down = 1.2 * (across - across[:, ::-1]), 1.2 * (down + down[:, ::-1])  # a face stays symmetric
            face = cv2.remap(
                face, _X + MARGIN + across, _Y + MARGIN + down, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
            )
        return cv2.flip(face, 1) if rng.random() < 0.5 else face

    def _lit(self, face):
        rng = self.rng
        if rng.random() < 0.5:
            return face
        levels = (np.arange(256)[:, None] / 255) ** np.exp(rng.normal(0, 0.25)) * np.exp(rng.normal(0, 0.05, 3))
        lit = cv2.LUT(face, (255 * levels).astype(np.float32)[:, None]) * np.exp(0.2 * self._field(2))[..., None]
        return cv2.convertScaleAbs(lit)

    def _covers(self):
        rng = self.rng
        kinds = {"nothing": 0.24, "mask": 0.24, "sunglasses": 0.14, "picture": 0.38}
        kind = rng.choice(list(kinds), p=list(kinds.values()))
        if kind == "sunglasses" or (kind == "mask" and rng.random() < 0.05):
            yield self._moved(self._any(self.sunglasses), rng.uniform(0.9, 1.2))
        if kind == "mask" and rng.random() < 0.4:
            yield self._moved(self._any(self.masks), 1)
        elif kind == "mask":  # the lower part of a face in a real one
            top = rng.uniform(56, 68) + rng.uniform(2, 10) * np.minimum(2 * _ACROSS, 1)
            yield Cover(self._any(self.worn), (top < _Y) & (rng.uniform(0.85, 1.3) > _ACROSS))
        if rng.random() < (0.35 if kind == "mask" else 0.06):  # a cap or a fringe
            paint = self._any(self.worn) if rng.random() < 0.6 else self._picture()
            yield Cover(paint, rng.uniform(28, 46) + rng.uniform(-2, 12) * _ACROSS**2 > _Y)
        if kind == "picture":
            yield Cover(self._picture(), self._shape())

    def _moved(self, cover, zoom):
        matrix = cv2.getRotationMatrix2D(tuple(LANDMARKS[:2].mean(axis=0)), self.rng.normal(0, 2), zoom)
        matrix[:, 2] += self.rng.normal(0, 2, 2)
        return Cover(*(cv2.warpAffine(part.astype(np.uint8), matrix, (SIDE, SIDE)) for part in cover))

    def _picture(self):
        rng, kind = self.rng, self.rng.random()
        if kind < 0.15:
            return np.full((SIDE, SIDE, 3), rng.integers(256, size=rng.choice([1, 3])), np.uint8)
        picture = self._any(self.pictures)
        size = round(min(picture.shape[:2]) * rng.uniform(0.25, 1))
        y, x = rng.integers(np.array(picture.shape[:2]) - size + 1)
        part = np.rot90(cv2.resize(picture[y : y + size, x : x + size], (SIDE, SIDE)), rng.integers(4))
        colours = np.eye(3)[rng.permutation(3)] * rng.uniform(0.5, 1.3, 3) + rng.normal(0, 0.2, (3, 3))
        return cv2.transform(np.ascontiguousarray(part), np.column_stack([colours, rng.normal(10, 25, 3)]))

    def _shape(self):
        """A rectangle, one side of a line, or blots."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.65:
            width, height = np.sqrt(rng.uniform(0.1, 0.5) * 9600) * np.exp(rng.normal(0, 0.2) * np.array([1, -1]))
            x, y = rng.uniform(0, max(CHIP - width, 1)), rng.uniform(8, max(CHIP + 8 - height, 9))
            return (x < _X) & (x + width > _X) & (y < _Y) & (y + height > _Y)
        if kind < 0.88:
            angle = rng.choice([0, np.pi]) + rng.normal(0, rng.choice([0.05, 1]))
            return (_X - 56) * np.cos(angle) + (_Y - 66) * np.sin(angle) > rng.uniform(-4, 14)
        return self._field(rng.integers(4, 10)) > rng.uniform(0.2, 0.9)

    def _photographed(self, image):
        rng = self.rng
        if rng.random() < 0.3:
            image = cv2.cvtColor(grey(image), cv2.COLOR_GRAY2RGB)
        amounts = {
            artefacts.blur: rng.uniform(0.5, 4), artefacts.pixelate: rng.uniform(1.5, 6),
            artefacts.jpeg: rng.integers(5, 40),
            artefacts.grain: rng.uniform(2, 16), artefacts.watermark: rng.uniform(10, 50), _small: rng.uniform(1.3, 4),
            _scribbled: rng.uniform(10, 60),
        }  # fmt: skip
        harm, amount = self._any(list(amounts.items()))
        return harm(image, amount, rng)

    def _cut(self, stray):
        """From the canvas to the chip, with errors of alignment like the aligner's."""
        turn, zoom, right, down = stray * self.rng.normal(0, [2.5, 0.04, 1.5, 1.5])
        matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), turn, self.zoom * np.exp(zoom))
        matrix[:, 2] += right - MARGIN, down - MARGIN
        return matrix


def _small(image, factor, _):
    return cv2.resize(resize(image, (round(SIDE / factor),) * 2), (SIDE, SIDE))


def _scribbled(image, percent, rng):
    """Thin curves, light or dark."""
    ink = image.copy()
    for _ in range(rng.integers(4, 40)):
        centre, axes = rng.integers(SIDE, size=2).tolist(), rng.integers(3, SIDE, size=2).tolist()
        cv2.ellipse(ink, centre, axes, rng.uniform(0, 180), 0, 270, [int(rng.choice([0, 255]))] * 3, 1, cv2.LINE_AA)
    return cv2.addWeighted(ink, percent / 100, image, 1 - percent / 100, 0)
