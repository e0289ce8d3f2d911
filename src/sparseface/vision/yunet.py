"""YuNet, a small network that gives a box, five landmarks and a confidence for each cell at three strides."""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.vision.layers import Layer, Pointwise, depthwise, full, pooled
from sparseface.weights import Weights

STRIDES = 8, 16, 32
LEAST_CONFIDENCE = 0.1  # lower ones are mostly noise
_SAME_FACE = 0.3  # the IoU of two boxes
_STAGES = (0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5)  # of the backbone, for each of its units
_FIRST_NUMBER = 420  # the file numbers its 3x3 weights from this, in steps of 3
_OUTPUTS = "cls", "obj", "bbox", "kps"  # 16 channels in all


class Unit(NamedTuple):
    mix: Pointwise
    filters: Layer

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        return depthwise(self.mix(maps), self.filters)


class Features(NamedTuple):
    """At each of the ``STRIDES``."""

    backbone: list[np.ndarray]
    neck: list[np.ndarray]


class YuNet:
    def __init__(self, stored: Weights) -> None:
        """From the ONNX file's tensors."""

        def numbered(k: int) -> Layer:
            return Layer.of(stored[str(_FIRST_NUMBER + 3 * k)], stored[str(_FIRST_NUMBER + 3 * k + 1)], 0)

        def linear(*names: str) -> Layer:
            weights = [stored[f"{name}.weight"].reshape(len(stored[f"{name}.bias"]), -1) for name in names]
            return Layer.of(np.vstack(weights), np.concatenate([stored[f"{name}.bias"] for name in names]), 1)

        names = [f"backbone.model{stage}.conv{2 - k % 2}" for k, stage in enumerate(_STAGES)]
        names += [f"neck.lateral_convs.{level}" for level in (2, 1, 0)]
        units = [Unit(Pointwise(linear(f"{name}.conv1")), numbered(k)) for k, name in enumerate(names, 1)]
        self._first, self._backbone, self._neck = numbered(0), units[: len(_STAGES)], units[len(_STAGES) :]
        self._heads = []
        for level in range(len(STRIDES)):
            mix, filters = (linear(*(f"bbox_head.multi_level_{o}.{level}.conv{k}" for o in _OUTPUTS)) for k in (1, 2))
            self._heads.append(Unit(Pointwise(mix), filters))

    def features(self, image: np.ndarray) -> Features:
        """Of an RGB or grey image."""
        below, right = -np.array(image.shape[:2]) % STRIDES[-1]
        colours = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.ndim == 3 else cv2.COLOR_GRAY2BGR)
        padded = cv2.copyMakeBorder(colours, 0, below, 0, right, cv2.BORDER_CONSTANT)
        maps, stages = full(padded.astype(np.float32), self._first, 2), {}
        for stage, unit in zip(_STAGES, self._backbone, strict=True):
            if stage not in stages and stage not in (0, 2):
                maps = pooled(maps)
            stages[stage] = maps = unit(maps)
        backbone, neck = [stages[3], stages[4], stages[5]], []  # type: ignore[var-annotated]
        for maps, unit in zip(reversed(backbone), self._neck, strict=True):
            neck.insert(0, unit(maps + neck[0].repeat(2, 0).repeat(2, 1) if neck else maps))
        return Features(backbone, neck)

    def __call__(self, image: np.ndarray, least: float = LEAST_CONFIDENCE) -> np.ndarray:
        """A row for each face, the most confident first: a box, five landmarks and a confidence."""
        rows = []
        for stride, head, maps in zip(STRIDES, self._heads, self.features(image).neck, strict=True):
            outputs = head(maps)
            chances = 0.5 + 0.5 * np.tanh(outputs[..., :2] / 2)
            confidences = np.sqrt(chances[..., 0] * chances[..., 1])
            down, across = np.nonzero(confidences >= least)
            if len(down):
                pairs = outputs[down, across, 2:].astype(float).reshape(-1, 7, 2)  # centre, log size, landmarks
                size = np.exp(pairs[:, 1])
                pairs += np.array([across, down]).T[:, None]
                pairs[:, 0], pairs[:, 1] = pairs[:, 0] - size / 2, size
                rows.append(np.column_stack([stride * pairs.reshape(-1, 14), confidences[down, across]]))
        return distinct(np.vstack([np.empty((0, 15)), *rows]))


def distinct(rows: np.ndarray) -> np.ndarray:
    """The most confident row for each face, in that order."""
    return rows[list(cv2.dnn.NMSBoxes(rows[:, :4], rows[:, -1], 0, _SAME_FACE))]
