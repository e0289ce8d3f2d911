"""The two networks, YuNet and SFace: finding their files, fetching them once, and running them in OpenCV."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from platformdirs import user_cache_path

from sparseface.errors import SparsefaceError

HUB = "https://huggingface.co"
TIMEOUT_SECONDS = 15
LEAST_CONFIDENCE = 0.1  # YuNet reports nothing below this; its callers choose among the rest


class Model(NamedTuple):
    repository: str
    file: str
    sha256: str
    input: str

    @property
    def url(self) -> str:
        return f"{HUB}/{self.repository}/resolve/main/{self.file}"


YUNET = Model(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    "input",
)
SFACE = Model(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    "data",
)
_WITHOUT = "Running without the face networks, so most ordinary photos will come out unknown"
_log = logging.getLogger("sparseface")
_per_thread = threading.local()  # a network keeps state between its input and its output
_creating = threading.Lock()


def available() -> bool:
    """Whether the networks can be used, after fetching them if need be. If not, the log says why, once."""
    return _available(_folder(), os.environ.get("SPARSEFACE_DEEP") != "0")


def detect(image: np.ndarray, purpose: Hashable) -> np.ndarray:
    """YuNet's rows for an RGB or grey image: a box, five landmarks and a confidence.

    A change of size makes a network plan its memory again, so each ``purpose`` has its own.
    """
    detector = _own((YUNET, purpose), _new_detector)
    detector.setInputSize(image.shape[1::-1])
    rows = detector.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR if image.ndim == 3 else cv2.COLOR_GRAY2BGR))[1]
    return np.zeros((0, 15)) if rows is None else rows.astype(float)


def activations(model: Model, image: np.ndarray, layers: tuple[str, ...]) -> Sequence[np.ndarray]:
    """The outputs of the named ``layers`` for one (height, width, 3) image."""
    network = _own((model, layers), lambda: cv2.dnn.readNetFromONNX(_exposing(model, layers)))
    network.setInput(cv2.dnn.blobFromImage(image), model.input)
    return [output[0].copy() for output in network.forward(layers)]


def _folder() -> Path:
    return Path(os.environ.get("SPARSEFACE_MODELS") or user_cache_path("sparseface"))


@cache
def _available(folder: Path, wanted: bool) -> bool:
    if not wanted:
        _log.warning(f"{_WITHOUT}. Unset SPARSEFACE_DEEP to use them.")
        return False
    try:
        for model in YUNET, SFACE:
            _content(model, folder)
    except OSError as error:
        _log.warning(
            f"{_WITHOUT}. They could not be fetched ({type(error).__name__}). Save {YUNET.url} and {SFACE.url} "
            f"in {folder}, or in a folder that SPARSEFACE_MODELS names."
        )
        return False
    return True


@cache
def _content(model: Model, folder: Path) -> bytes:
    path = folder / model.file
    if not path.exists():
        import pooch

        _log.warning(f"Fetching {model.url} into {folder}. This happens once, and sends nothing of yours.")
        try:
            downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
            pooch.create(folder, "", registry={model.file: model.sha256}, urls={model.file: model.url}).fetch(
                model.file, downloader=downloader
            )
        except ValueError as error:
            raise SparsefaceError(f"{model.url} gave a file with the wrong hash, which was not kept") from error
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != model.sha256:
        raise SparsefaceError(f"{path} has the wrong hash. Delete it, and it will be fetched again")
    return content


def _own(key: Hashable, create: Callable[[], Any]) -> Any:
    networks = vars(_per_thread).setdefault("networks", {})
    if key not in networks:
        with _creating:
            networks[key] = create()
    return networks[key]


def _new_detector() -> Any:
    content = np.frombuffer(_content(YUNET, _folder()), np.uint8)
    # OpenCV 5 warns here of a setting that it makes itself.
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    try:
        return cv2.FaceDetectorYN.create("onnx", content, content[:0], (32, 32), LEAST_CONFIDENCE)
    finally:
        cv2.utils.logging.setLogLevel(level)


def _exposing(model: Model, layers: tuple[str, ...]) -> np.ndarray:
    """The model with inner ``layers`` as further outputs. Protocol buffers merge whatever is appended to them."""

    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    graph, output, name = 7, 12, 1  # ONNX's field numbers
    outputs = (field(graph, field(output, field(name, layer.encode()))) for layer in layers if layer != "fc1")
    return np.frombuffer(_content(model, _folder()) + b"".join(outputs), np.uint8)
