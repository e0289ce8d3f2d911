"""The papers' methods: SRC on grey pixels, or on a random projection of them."""

import math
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
# As fractions of the maximum. Bagging's and JOBS's were chosen on every second person of four data sets.
LAMBDAS = {"l1": 0.01, "bagging": 0.4, "bolasso": PATCH_LAMBDAS["bolasso"], "jobs": 0.3, "structomp": 0.01}
# Raw patches match by brightness, and the brightest decide. The methods that fit whole faces gained nothing from this.
NORMALIZES_PATCHES = ("bagging", "jobs")
PROJECTED_LAMBDA = 0.01
PATCHES, SAMPLES = 200, 30
THRESHOLD = 0.5
MOST_VIEWS = 10_000  # more than there are places for a patch
MOST_ENTRIES = 2**29  # of all enrolled faces' patches: 4 GiB
CELL = 4  # pixels on the side of a cell of the error term


@dataclass(frozen=True)
class Settings:
    """Views are patches of the pixels, or with ``project`` bootstrap samples of that many random features."""

    project: int | None = None
    patch: int = 12
    views: int | None = None
    """200 patches or 30 bootstrap samples, unless given."""
    lam: float | None = None
    """A fraction of the least lambda that gives an empty code."""
    ratio: float = 0.5
    """L/m: a bootstrap sample's size over ``project``."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_fraction(self.lam)
        for name, count, most in ("views", self.views, MOST_VIEWS), ("project", self.project, SHAPE[0] * SHAPE[1]):
            if count is not None and not 1 <= count <= most:
                raise SparsefaceError(f"{name} must be at least 1 and at most {most:,}, not {count}")
        if not 0 < self.ratio <= 1:
            raise SparsefaceError(f"ratio must be above 0 and at most 1, not {self.ratio}")


def settings_of(method: str, projected: bool) -> tuple[str, ...]:
    """The settings that change what a method does."""
    if method in ("l1", "structomp"):
        return "lam", "project"
    return "lam", "project", "views", "ratio" if projected else "patch"


def check_fraction(lam: float | None) -> None:
    if lam is not None and not 0 < lam < 1:
        raise SparsefaceError(f"lam is a fraction of the least lambda that gives an empty code: 0 < lam < 1, not {lam}")


def normalized(columns: np.ndarray) -> np.ndarray:
    """Each column centred and at unit norm; a flat one is zero."""
    centred = columns - columns.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-9)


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
    def __init__(self, method: str, faces: list[Face], labels: np.ndarray, settings: Settings) -> None:
        self.method, self.labels, self.pixels = method, labels, _pixels(faces)
        self._projection, self._patches, project = None, None, settings.project
        self._lam = settings.lam or (LAMBDAS[method] if project is None else PROJECTED_LAMBDA)
        if project is None:
            self._samples = patches(SHAPE, settings.patch, settings.views or PATCHES, settings.seed)
            if method in NORMALIZES_PATCHES:
                if settings.patch == 1:
                    raise SparsefaceError(f"{method} centres each patch, so a patch must be at least 2 pixels a side")
                if self._samples.size * len(faces) > MOST_ENTRIES:
                    raise SparsefaceError(f"the patches of {len(faces):,} photos need over 4 GiB; lower views or patch")
                # Overlapping patches no longer share their values, so each gets rows of its own.
                self._patches, self._samples = self._samples, np.arange(self._samples.size).reshape(self._samples.shape)
        elif method == "structomp":
            raise SparsefaceError("structomp finds regions of pixels, so it cannot work on a projection")
        else:
            size = math.ceil(round(settings.ratio * project, 6))
            self._samples = bootstrap(project, settings.views or SAMPLES, size, settings.seed)
            self._projection = np.random.default_rng(settings.seed).normal(size=(project, len(self.pixels)))
        self._A = self._measure(self.pixels)

    def _measure(self, pixels: np.ndarray) -> np.ndarray:
        """Columns of unit norm."""
        if self._projection is not None:
            measured = self._projection @ pixels
        elif self._patches is not None:
            measured = np.empty((*self._patches.shape, pixels.shape[1]))
            for view, rows in zip(measured, self._patches, strict=True):
                view[:] = normalized(pixels[rows])
            measured = measured.reshape(-1, pixels.shape[1])
        else:
            measured = pixels.copy()
        measured /= np.sqrt(np.einsum("ij,ij->j", measured, measured)) + 1e-12
        return measured

    def code(self, faces: list[Face]) -> list[Code]:
        Y = self._measure(_pixels(faces))
        if self.method == "structomp":
            coded = [code_with_error(self._A, y, SHAPE, self._lam) for y in Y.T]
        else:
            codes = sparse_code(
                self.method, self._A, Y, self._lam, self._samples, relative_S=self._projection is None, tol=1e-3
            )
            coded = [(coef, np.zeros(SHAPE, bool)) for coef in codes.T]
        results = []
        for y, (coef, mask) in zip(Y.T, coded, strict=True):
            visible = ~mask.ravel() if mask.any() else np.s_[:]
            residuals = class_residuals(self._A[visible], y[visible], coef, self.labels)
            drops = np.maximum(np.linalg.norm(y[visible]) - residuals, 0) ** 2
            results.append(Code(drops / (drops.sum() + 1e-24), coef, mask))
        return results

    def picture(self, face: Face, code: Code) -> np.ndarray:
        """The code's mix of the enrolled photos, at the brightness and contrast of the face's visible part."""
        mix = (self.pixels @ (code.coefficients / (np.linalg.norm(self.pixels, axis=0) + 1e-12)))[:, None]
        terms, visible = np.hstack([mix, np.ones_like(mix)]), ~code.mask.ravel()
        return (terms @ np.linalg.lstsq(terms[visible], _pixels([face])[visible])[0]).reshape(SHAPE)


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
