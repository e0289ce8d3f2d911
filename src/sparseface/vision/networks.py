"""The two networks, YuNet and SFace: finding their files, fetching them once, and loading them."""

import hashlib
import logging
import os
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from sparseface.errors import SparsefaceError
from sparseface.vision.onnx_weights import tensors
from sparseface.vision.sface import SFace
from sparseface.vision.yunet import YuNet

HUB = "https://huggingface.co"
TIMEOUT_SECONDS = 15


class Model(NamedTuple):
    repository: str
    file: str
    sha256: str

    @property
    def url(self) -> str:
        return f"{HUB}/{self.repository}/resolve/main/{self.file}"


YUNET = Model(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
SFACE = Model(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
_WITHOUT = "Running without the face networks, so most ordinary photos will come out unknown"
_log = logging.getLogger("sparseface")
_loading = threading.Lock()  # all threads share one copy of a network


def available() -> bool:
    """Whether the networks can be used, after fetching them if need be. If not, the log says why, once."""
    return _available(_folder(), os.environ.get("SPARSEFACE_DEEP") != "0")


def yunet() -> YuNet:
    with _loading:
        return _yunet(_folder())


def sface() -> SFace:
    with _loading:
        return _sface(_folder())


@cache
def _yunet(folder: Path) -> YuNet:
    return YuNet(tensors(_content(YUNET, folder)))


@cache
def _sface(folder: Path) -> SFace:
    return SFace(tensors(_content(SFACE, folder)))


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
