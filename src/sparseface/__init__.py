"""Face recognition by sparse coding. Names load on first use, so that commands start quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparseface.errors import SparsefaceError
    from sparseface.estimators import SparseRegressor, SparseRepresentationClassifier
    from sparseface.recognition.album import Album
    from sparseface.recognition.recognizer import Recognizer

__all__ = ["Album", "Recognizer", "SparseRegressor", "SparseRepresentationClassifier", "SparsefaceError"]

_HOMES = {
    "Album": "recognition.album",
    "Recognizer": "recognition.recognizer",
    "SparseRegressor": "estimators",
    "SparseRepresentationClassifier": "estimators",
    "SparsefaceError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparseface' has no attribute {name!r}")
    return getattr(import_module(f"sparseface.{_HOMES[name]}"), name)
