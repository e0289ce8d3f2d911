"""SFace, a MobileNet that turns an aligned face into 128 numbers, and its adaptation to covers."""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from sparseface.vision.layers import Layer, Pointwise, depthwise, full
from sparseface.weights import Weights

STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)  # of each block
COVER_BLOCK = 8  # whose 14x14 cells show a cover most clearly
ADAPTER_PARTS = "down", "up", "constants"
_MID_GREY, _GREY_SCALE = 127.5, 128
_EPSILON, _HEAD_EPSILON = 1e-3, 2e-5  # of the batch normalisations


class Output(NamedTuple):
    embedding: np.ndarray
    cells: np.ndarray
    """The maps of ``COVER_BLOCK``."""


class SFace:
    def __init__(self, stored: Weights) -> None:
        """From the ONNX file's tensors, with each convolution's batch normalisation folded into it."""

        def normalisation(name: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
            gain = stored[f"{name}_gamma"] / np.sqrt(stored[f"{name}_moving_var"] + epsilon)
            return gain, stored[f"{name}_beta"] - gain * stored[f"{name}_moving_mean"]

        def layer(name: str) -> Layer:
            gain, bias = normalisation(f"{name}_batchnorm", _EPSILON)
            return Layer.of(stored[f"{name}_conv2d_weight"] * gain[:, None], bias, stored[f"{name}_relu_gamma"].ravel())

        names = ["conv_1", *(f"conv_{k + 2}{kind}" for k in range(len(STRIDES)) for kind in ("_dw", ""))]
        self.layers = list(map(layer, names))
        """A full convolution; then for each block a depthwise one and a pointwise one."""
        self._pointwise = list(map(Pointwise, self.layers[2::2]))
        self._before, self._after = normalisation("bn1", _HEAD_EPSILON), normalisation("fc1", _HEAD_EPSILON)
        self._head, self._bias = stored["pre_fc1_weight"], stored["pre_fc1_bias"]

    def adapted(self, weights: Weights) -> Self:
        """With the low-rank changes that ``make fit`` found for some of the pointwise layers."""
        other = copy(self)
        other._pointwise = list(self._pointwise)
        for block, (matrix, (bias, slope)) in enumerate(self.layers[2::2]):
            if f"adapter.{2 * block + 2}.up" in weights:
                down, up, (shift, gain) = (weights[f"adapter.{2 * block + 2}.{n}"].astype("f4") for n in ADAPTER_PARTS)
                other._pointwise[block] = Pointwise(
                    Layer((matrix + down @ up) * (1 + gain), np.array([bias + shift, slope]))
                )
        return other

    def __call__(self, chip: np.ndarray) -> Output:
        """For a (112, 112, 3) RGB chip."""
        maps = full(standardised(chip), self.layers[0])
        for block, (filters, stride, mix) in enumerate(zip(self.layers[1::2], STRIDES, self._pointwise, strict=True)):
            maps = mix(depthwise(maps, filters, stride))
            if block == COVER_BLOCK:
                cells = maps
        (gain, bias), (last_gain, last_bias) = self._before, self._after
        flat = (maps * gain + bias).transpose(2, 0, 1).ravel()
        return Output((self._head @ flat + self._bias) * last_gain + last_bias, cells)

    def head(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and the offset that take the last maps, channels last, to the embedding."""
        (gain, bias), (last_gain, last_bias) = self._before, self._after
        matrix = self._head.reshape(len(last_gain), len(gain), -1).swapaxes(1, 2) * last_gain[:, None, None]
        return (matrix * gain).reshape(len(matrix), -1), matrix.sum(axis=1) @ bias + self._bias * last_gain + last_bias


def standardised(chips: np.ndarray) -> np.ndarray:
    return (chips.astype(np.float32) - _MID_GREY) / _GREY_SCALE
