"""The papers' methods: SRC on grey pixels, or on a random projection of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.matching.comparison import Enrolled, Probe
from sparseface.matching.pipeline import Verdict
from sparseface.solvers import bootstrap, class_residuals, connected_regions, grid, lambda_max, lasso, patches
from sparseface.solvers.backends import CONVEX, PATCH_LAMBDAS, sparse_code
from sparseface.vision.faces import FRAME, UPRIGHT, Face, Framer, to_frame
from sparseface.vision.images import resize
from sparseface.vision.landmarks import similarity, usual_in

METHODS = (*CONVEX, "structomp")
SHAPE = (96, 80)
LAMBDAS = {"l1": 0.01, "jobs": 0.005} | PATCH_LAMBDAS  # on pixels, as fractions of the maximum
THRESHOLD = 0.5
MOST_VIEWS = 10_000  # more than there are places for a patch
CELL = 4  # pixels on the side of a cell of the error term


@dataclass(frozen=True)
class Settings:
    """Patches of the pixels, or with ``project`` bootstrap samples of half of that many random features."""

    project: int | None = None
    patch: int = 12
    views: int | None = None
    """200 patches or 30 bootstrap samples, unless given."""
    lam: float | None = None
    """A fraction of the least lambda that gives an empty code."""

    def __post_init__(self) -> None:
        check_fraction(self.lam)
        if (self.views or 0) > MOST_VIEWS or (self.project or 0) > SHAPE[0] * SHAPE[1]:
            raise SparsefaceError(f"views can be at most {MOST_VIEWS:,}, and project at most {SHAPE[0] * SHAPE[1]:,}")


def check_fraction(lam: float | None) -> None:
    if lam is not None and not 0 < lam < 1:
        raise SparsefaceError(f"lam is a fraction of the least lambda that gives an empty code: 0 < lam < 1, not {lam}")


def normalized(columns: np.ndarray) -> np.ndarray:
    """Each column centred and at unit norm; a flat one is zero. Views may be stacked along the first axis."""
    centred = columns - columns.mean(axis=-2, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=-2, keepdims=True) + 1e-9)


def code_with_error(
    A: np.ndarray, y: np.ndarray, shape: tuple[int, int], fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    """SRC with a connected error term: l1 on the visible pixels, and StructOMP on the residual, in turn."""
    cells = max(shape[0] // CELL, 1), max(shape[1] // CELL, 1)
    structure, mask = grid(cells), np.zeros(shape, bool)
    for step in range(8):
        visible = ~mask.ravel()
        coef = lasso(A[visible], y[visible], fraction * lambda_max(A[visible], y[visible]) or 1).coef
        error = resize(np.square(y - A @ coef).reshape(shape), cells)
        # At most two thirds are covered, so the quietest third tells what a visible cell's error is.
        bits = np.log2(error / (8 * np.quantile(error, 1 / 3) + 1e-6 * np.mean(y**2) + 1e-300) + 1e-6)
        # A first fit spreads the error over the whole face, so two rounds keep only the better half.
        found = error > np.median(error) if step < 2 else connected_regions(1 + np.clip(1.5 * bits, -3, 3), structure)
        before, mask = mask, cv2.resize(found.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        if step > 1 and np.array_equal(before, mask):
            break
    return coef, mask


class Code(NamedTuple):
    scores: np.ndarray
    """Each person's share of the squared drop in residual. It ranks as the residual does."""
    coefficients: np.ndarray
    """Of the enrolled pixels."""
    mask: np.ndarray


@dataclass(frozen=True)
class PaperMethod:
    name: str
    settings: Settings = Settings()

    def dictionary(self, enrolled: Enrolled) -> "Dictionary":
        return Dictionary(self.name, enrolled.source.faces(range(len(enrolled.labels))), enrolled.labels, self.settings)

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self.dictionary)

    def judge(self, probes: Sequence[Probe], enrolled: Enrolled, threshold: float) -> list[Verdict]:
        codes = enrolled.once(self.dictionary).code([probe.face for probe in probes]) if probes else []
        return [Verdict(code.scores) for code in codes]


class Dictionary:
    def __init__(self, method: str, faces: list[Face], labels: np.ndarray, options: Settings) -> None:
        self.method, self.labels, self.pixels = method, labels, _pixels(faces)
        self._projection, self._lam = None, options.lam
        if options.project is None:
            self._samples = patches(SHAPE, options.patch, options.views or 200)
        elif method == "structomp":
            raise SparsefaceError("structomp finds regions of pixels, so it cannot work on a projection")
        else:
            self._samples = bootstrap(options.project, options.views or 30, -(-options.project // 2))
            self._projection = np.random.default_rng(0).normal(size=(options.project, len(self.pixels)))
        self._A, self._norms = self._measure(self.pixels)

    def _measure(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        measured = pixels if self._projection is None else self._projection @ pixels
        norms = np.linalg.norm(measured, axis=0) + 1e-12
        return np.ascontiguousarray(measured / norms), norms

    def code(self, faces: list[Face]) -> list[Code]:
        Y, norms = self._measure(_pixels(faces))
        if self.method == "structomp":
            coded = [code_with_error(self._A, y, SHAPE, self._lam or 0.01) for y in Y.T]
        else:
            fraction = self._lam or (LAMBDAS[self.method] if self._projection is None else 0.01)
            codes = sparse_code(
                self.method, self._A, Y, fraction, self._samples, relative_S=self._projection is None, tol=1e-3
            )
            coded = [(coef, np.zeros(SHAPE, bool)) for coef in codes.T]
        results = []
        for y, norm, (coef, mask) in zip(Y.T, norms, coded, strict=True):
            visible = ~mask.ravel() if mask.any() else np.s_[:]
            residuals = class_residuals(self._A[visible], y[visible], coef, self.labels)
            drops = np.maximum(np.linalg.norm(y[visible]) - residuals, 0) ** 2
            results.append(Code(drops / (drops.sum() + 1e-24), coef * norm / self._norms, mask))
        return results


def upright_pose(face: Face) -> np.ndarray:
    """The pose at which a detected face has its landmarks where a crop has them."""
    if face.detection.landmarks is None:
        return UPRIGHT
    return to_frame(face.box) @ similarity(usual_in((0, 0, FRAME[1], FRAME[0])), face.detection.landmarks)


def aligned(face: Face, shape: tuple[int, int] = SHAPE) -> np.ndarray:
    """In grey, upright, and without its surroundings."""
    return resize(Framer(face)(upright_pose(face)), shape)


def _pixels(faces: list[Face]) -> np.ndarray:
    return np.column_stack([resize(Framer(face)(), SHAPE).ravel() for face in faces]).astype(float)
