"""The ``deep`` extra: dlib's face detector, 5 landmarks and ResNet embedding."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sparseface.vision.faces import Face

DIMENSIONS = 128
_per_thread = threading.local()  # dlib's objects keep scratch space


@cache
def available() -> bool:
    return os.environ.get("SPARSEFACE_DEEP") != "0" and all(map(find_spec, ("dlib", "face_recognition_models")))


def _model(name: str) -> Any:
    import dlib

    if not hasattr(_per_thread, name):
        # By path, because importing that package needs pkg_resources, which setuptools has dropped.
        spec = find_spec("face_recognition_models")
        assert spec and spec.origin
        folder = Path(spec.origin).with_name("models")
        loaders = {
            "detector": dlib.get_frontal_face_detector,
            "landmarks": lambda: dlib.shape_predictor(str(folder / "shape_predictor_5_face_landmarks.dat")),
            "network": lambda: dlib.face_recognition_model_v1(
                str(folder / "dlib_face_recognition_resnet_model_v1.dat")
            ),
        }
        setattr(_per_thread, name, loaders[name]())
    return getattr(_per_thread, name)


def _landmarks(pixels: np.ndarray, square: np.ndarray) -> tuple[Any, np.ndarray]:
    """The landmarks near a square (centre x, centre y, side), and the square that the LBP cascade would draw."""
    import dlib

    x, y, side = square
    shape = _model("landmarks")(pixels, dlib.rectangle(*(round(c + s * side / 2) for s in (-1, 1) for c in (x, y))))
    points = np.array([(point.x, point.y) for point in shape.parts()], float)
    eyes, nose = points[:4].mean(axis=0), points[4]
    side = 4.95 * np.sqrt(points.var(axis=0).sum())
    return shape, np.array([*(0.6 * eyes + 0.4 * nose), side])


def find_squares(grey: np.ndarray) -> list[np.ndarray]:
    found = _model("detector").run(grey, 0, -0.2)[0]
    return [_landmarks(grey, np.array([r.center().x, r.center().y, r.width()], float))[1] for r in found]


def embed(face: Face) -> np.ndarray:
    pixels = face.pixels if face.pixels.ndim == 3 else cv2.cvtColor(face.pixels, cv2.COLOR_GRAY2RGB)
    x, y, width, height = face.box
    # Where dlib's detector, on whose boxes the landmarks were trained, would have put this face.
    square = np.array([x + width / 2, y + height / 2 + 0.08 * width, 0.95 * width])
    shape, _ = _landmarks(pixels, square)
    return np.array(_model("network").compute_face_descriptor(pixels, shape), np.float32)
