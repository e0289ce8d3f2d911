"""Labelled faces in memory."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sparseface.datasets import layouts
from sparseface.errors import SkippedImageWarning, SparsefaceError, UnreadableImageError
from sparseface.vision.formats import NotAnImageError
from sparseface.vision.images import grey, read_image, resize


@dataclass(frozen=True)
class Faces:
    """Images with their people. Index it with a mask, a slice or indices to get a part."""

    kind: str
    images: list[np.ndarray]
    names: np.ndarray
    files: np.ndarray
    facts: dict[str, np.ndarray]
    """AR: sex, condition, sitting. Yale B: angle, subset. ORL: photo. CMU: pose, expression, eyes. MFR2: mask,
    masked. London: expression, gender, ethnicity."""

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, which: Any) -> Self:
        index = np.arange(len(self))[which]
        images, facts = ([self.images[k] for k in index], {key: fact[index] for key, fact in self.facts.items()})
        return replace(self, images=images, names=self.names[index], files=self.files[index], facts=facts)

    def select(self, **wanted: Any) -> Self:
        """For example ``select(condition=range(1, 8), sex="W")`` or ``select(name="s1")``."""
        known, keep = {"name": self.names, **self.facts}, np.ones(len(self), bool)
        for key, values in wanted.items():
            if key not in known:
                raise SparsefaceError(f"{self.kind} has no {key}; it has {', '.join(known)}")
            keep &= np.isin(known[key], values)
        return self[keep]

    @property
    def people(self) -> list[str]:
        return list(dict.fromkeys(self.names.tolist()))

    def pixels(self, shape: tuple[int, int] | None = None) -> np.ndarray:
        """Grey pixels as rows, at ``shape`` or else the first image's: scikit-learn's ``X``."""
        size = shape or (self.images[0].shape[0], self.images[0].shape[1])
        return np.array([resize(grey(image), size).ravel() for image in self.images])


def load(path: str | os.PathLike) -> Faces:
    """Cropped AR, Extended Yale B, ORL, CMU, MFR2, the London set or one sub-folder per person: a folder or a zip.

    An unreadable image gives a :class:`SkippedImageWarning`, and loading goes on.
    """
    kind, entries = layouts.catalogue(path)
    images, kept = [], []
    for entry in entries if any(entry.name for entry in entries) else []:
        try:
            pixels = read_image(entry.file).pixels
            if not entry.name:
                raise UnreadableImageError("its place and name do not say whose it is")
            images.append(pixels)
            kept.append(entry)
        except NotAnImageError:
            continue
        except UnreadableImageError as error:
            warnings.warn(f"skipped {entry.file}: {error}", SkippedImageWarning, stacklevel=2)
    if not kept:
        raise SparsefaceError(f"{path} holds neither a known data set nor a sub-folder of images per person")
    facts = {key: np.array([entry.facts[key] for entry in kept]) for key in kept[0].facts}
    return Faces(kind, images, np.array([e.name for e in kept]), np.array([str(e.file) for e in kept]), facts)
