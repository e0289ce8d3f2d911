"""What it takes to run an experiment again."""

import platform
from importlib.metadata import version
from typing import Any

import cv2

_PACKAGES = "sparseface", "numpy", "scipy", "numba", "scikit-learn", "scikit-image", "pillow", "matplotlib"


def record(seed: int, **settings: Any) -> dict:
    versions = {name: version(name) for name in _PACKAGES}
    versions |= {"opencv": cv2.__version__, "python": platform.python_version()}  # OpenCV's packages have several names
    return {"seed": seed, "settings": settings, "versions": versions}
