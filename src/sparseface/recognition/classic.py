"""The papers' methods: SRC on grey pixels, or on a random projection of them."""

from dataclasses import dataclass

import cv2
import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.solvers import bagging, bootstrap, class_residuals, connected_regions, grid, lambda_max, lasso, patches
from sparseface.solvers.backends import CONVEX, sparse_code
from sparseface.solvers.convex import refit_stable
from sparseface.vision.faces import Face, Framer
from sparseface.vision.images import resize

METHODS = (*CONVEX, "structomp")
SHAPE = (96, 80)
LAMBDAS = {"l1": 0.01, "bagging": 0.001, "bolasso": 1e-4, "jobs": 0.005}  # on pixels, as fractions of the maximum
THRESHOLD = 0.5
CELL = 4  # pixels on the side of a cell of the error term


@dataclass(frozen=True)
class Views:
    """Patches of the pixels, or with ``project`` bootstrap samples of half of that many random features."""

    project: int | None = None
    patch: int = 12
    views: int | None = None
    """200 patches or 30 bootstrap samples, unless given."""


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


class Classic:
    def __init__(self, method: str, faces: list[Face], labels: np.ndarray, options: Views) -> None:
        self.method, self.labels, self.pixels = method, labels, _pixels(faces)
        self._projection = None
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

    def code(self, faces: list[Face]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each face: people's scores, coefficients of the enrolled pixels, and the occlusion mask.

        A score is the person's share of the squared drop in residual. It ranks as the residual does.
        """
        Y, norms = self._measure(_pixels(faces))
        if self.method == "structomp":
            coded = [code_with_error(self._A, y, SHAPE, 0.01) for y in Y.T]
        elif self.method == "bolasso" and self._projection is None:
            coded = [(self._bolasso_on_patches(y), np.zeros(SHAPE, bool)) for y in Y.T]
        else:
            fraction = LAMBDAS[self.method] if self._projection is None else 0.01
            codes = sparse_code(self.method, self._A, Y, fraction, self._samples, tol=1e-3)
            coded = [(coef, np.zeros(SHAPE, bool)) for coef in codes.T]
        results = []
        for y, norm, (coef, mask) in zip(Y.T, norms, coded, strict=True):
            visible = ~mask.ravel() if mask.any() else np.s_[:]
            residuals = class_residuals(self._A[visible], y[visible], coef, self.labels)
            drops = np.maximum(np.linalg.norm(y[visible]) - residuals, 0) ** 2
            results.append((drops / (drops.sum() + 1e-24), coef * norm / self._norms, mask))
        return results

    def _bolasso_on_patches(self, y: np.ndarray) -> np.ndarray:
        """In a large gallery no photo is in 70% of the patches, so S is taken of the most chosen photo's count."""
        lam = LAMBDAS["bolasso"] * lambda_max(self._A, y, self._samples, joint=False) or 1
        codes = bagging(self._A, y, lam, self._samples, tol=1e-3).codes
        return refit_stable(self._A, y, codes, 0.7 * max((codes != 0).mean(axis=1).max(), 1e-6))


def _pixels(faces: list[Face]) -> np.ndarray:
    return np.column_stack([resize(Framer(face, clean=False)(), SHAPE).ravel() for face in faces]).astype(float)
