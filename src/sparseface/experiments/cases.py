"""The JOBS paper's adversarial Cases A (a shared cover) and B (a shared alignment), section 3.2.

``situation`` builds a case and ``solve`` solves it once. ``run`` does both, and adds a sweep of lambda.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments.provenance import record
from sparseface.experiments.situations import Situation, pair, real_cover, situation
from sparseface.matching import papers, pipeline
from sparseface.matching.comparison import Enrolled, InMemory, Probe
from sparseface.recognition.explanation import explain
from sparseface.recognition.identification import Identifier
from sparseface.recognition.locating import Framing, Locator
from sparseface.recognition.photos import Photo
from sparseface.recognition.results import Result
from sparseface.solvers import class_shares, patches
from sparseface.solvers.backends import CONVEX, sparse_code
from sparseface.vision.faces import whole
from sparseface.vision.images import ImageLike, describe, read_image, resize

__all__ = ["Reconstruction", "Situation", "run", "situation", "solve"]

METHODS = (*papers.METHODS, "robust")
VIEWS = {"a": (12, 200), "b": (3, 1200)}  # the side of a patch, and how many
# On grey pixels from 0 to 255, in the order of CONVEX.
PAPER_LAMBDAS: dict[str, dict[str, tuple[float, ...]]] = {
    "a": {"dense": (100, 100, 0.01, 1e3), "sparse": (5000, 2500, 1.2, 1e4)},
    "b": {"sparse": (1e5, 600, 200, 1500)},
}
# For other faces, fractions of the largest useful lambda. Bolasso's are smaller, as in the paper, or it keeps nothing.
FRACTIONS = {
    "dense": dict.fromkeys(papers.METHODS, 0.002) | {"bolasso": 1e-6},
    "sparse": dict.fromkeys(papers.METHODS, 0.05) | {"bolasso": 1e-5},
}
LAMBDA_PATH = (1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5)  # such fractions, for the curves over lambda


class Reconstruction(NamedTuple):
    method: str
    lam: float | None
    """None for ``robust``, which has none to set."""
    relative: bool
    """Whether ``lam`` is a fraction of the least lambda that gives an empty code."""
    coef: np.ndarray
    picture: np.ndarray
    empty: bool
    """Whether every coefficient is zero. Then both shares are 0, and mean nothing."""
    share: float
    """Of the code's l1 norm, on the right person. It is no accuracy."""
    adversary: float
    """The same, on the adversary."""
    psnr_adversary: float
    psnr_truth: float


def solve(
    scene: Situation,
    lam: float | Mapping[str, float] | None = None,
    patch: int = 12,
    views: int = 200,
    normalize: bool = False,
    *,
    seed: int = 0,
    methods: Sequence[str] = METHODS,
    relative: bool = True,
) -> list[Reconstruction]:
    """Code the probe over the dictionary with each of the ``methods``.

    Parameters
    ----------
    lam : a fraction of the least lambda that gives an empty code, for all methods or by name. The default is 0.05, and
        1e-5 for Bolasso.
    patch, views, seed : Bagging, Bolasso and JOBS see ``views`` random patches of ``patch`` pixels a side
    normalize : centre each image and scale it to unit norm, which the paper does not
    methods : ``robust`` is the slowest, and depends on no other argument
    relative : False makes ``lam`` absolute, for the methods in ``CONVEX``
    """
    if unknown := set(methods) - set(METHODS):
        raise SparsefaceError(f"methods must be among {', '.join(METHODS)}, not {', '.join(sorted(unknown))}")
    shapes = {image.shape for image in (*scene.dictionary, scene.probe, scene.truth)}
    if not 0 < scene.own < len(scene.dictionary) or len(shapes) > 1:
        raise SparsefaceError("a case needs grey images of one shape, with photos of two people in its dictionary")
    papers.Settings(patch=patch, views=views)  # refuses what is out of range
    given = lam if isinstance(lam, Mapping) else {} if lam is None else dict.fromkeys(papers.METHODS, lam)
    shape = scene.probe.shape[0], scene.probe.shape[1]
    samples, labels = patches(shape, patch, views, seed), (np.arange(len(scene.dictionary)) >= scene.own).astype(int)
    columns = np.column_stack([image.ravel() for image in (*scene.dictionary, scene.probe)]).astype(float)
    level, gain = (scene.probe.mean(), np.linalg.norm(scene.probe - scene.probe.mean())) if normalize else (0, 1)
    columns = papers.normalized(columns) if normalize else columns
    A, y = np.ascontiguousarray(columns[:, :-1]), columns[:, -1].copy()

    def solved(method: str) -> Reconstruction:
        value = (FRACTIONS["sparse"] | dict(given)).get(method)
        is_fraction = relative or method not in CONVEX or method not in given
        papers.check_fraction(value if is_fraction else None)
        if value is None:
            coef, picture = _by_robust(scene, labels)
        else:
            if method == "structomp":
                coef = papers.code_with_error(A, y, shape, value)[0]
            else:
                coef = sparse_code(method, A, y[:, None], value, samples, relative=is_fraction, tol=1e-4)[:, 0]
            picture = (level + gain * A @ coef).reshape(shape).clip(0, 255)
        return Reconstruction(
            method, value, is_fraction, coef, picture, empty=not coef.any(),
            share=float(class_shares(coef, labels)[0]), adversary=float(abs(coef[-1]) / (abs(coef).sum() or 1)),
            psnr_adversary=_psnr(picture, scene.dictionary[-1]), psnr_truth=_psnr(picture, scene.truth),
        )  # fmt: skip

    return [solved(method) for method in methods]


def run(
    faces: Faces,
    case: str,
    people: tuple[str, str] | None = None,
    seed: int = 0,
    black: bool = True,
    *,
    probe: ImageLike | None = None,
    adversary: ImageLike | None = None,
    lam: float | None = None,
    patch: int | None = None,
    views: int | None = None,
    normalize: bool = False,
    cropped: bool | None = None,
) -> dict:
    """One pair at the paper's settings, or at those given, and over a range of lambda. See :func:`solve`."""
    papers.check_fraction(lam)
    people = pair(faces, case, people, probe, adversary)
    scene = situation(faces, case, people, seed, black, probe=probe, adversary=adversary, cropped=cropped)
    patch, views = VIEWS[case][0] if patch is None else patch, VIEWS[case][1] if views is None else views
    # The paper's lambdas fit only its pixels and its views.
    as_in_paper = "condition" in faces.facts and lam is None and not normalize and (patch, views) == VIEWS[case]

    def at(value: float | Mapping[str, float], relative: bool = True) -> list[Reconstruction]:
        return solve(scene, value, patch, views, normalize, seed=seed, methods=papers.METHODS, relative=relative)

    if lam is not None:
        settings = {"given": at(lam)}
    elif as_in_paper:
        settings = {
            name: at(FRACTIONS[name] | dict(zip(CONVEX, values, strict=True)), relative=False)
            for name, values in PAPER_LAMBDAS[case].items()
        }
    else:
        settings = {name: at(FRACTIONS[name]) for name in PAPER_LAMBDAS[case]}
    (robust,) = solve(scene, methods=["robust"], patch=1)
    path: dict[str, list[dict]] = {method: [] for method in METHODS}
    for found in (each for fraction in LAMBDA_PATH for each in (*at(fraction), robust)):
        path[found.method].append({"share": found.share, "psnr_adversary": found.psnr_adversary, "empty": found.empty})
    given = {"probe": probe, "adversary": adversary}
    files = {role: Path(describe(image) or "an array").name for role, image in given.items() if image is not None}
    return {
        "case": case, "data": faces.kind, "people": people, "paper_lambdas": as_in_paper, "own": scene.own,
        "cover": real_cover(faces), "pictures": scene, "fractions": LAMBDA_PATH, "path": path,
        "settings": {name: [*rows, robust] for name, rows in settings.items()},
        "run": record(
            seed, data=faces.kind, people=people, **files, lam=lam, patch=patch, views=views, normalize=normalize,
            cropped=cropped, black_corners=black if case == "b" else None, networks=pipeline.default().deep,
        ),
    }  # fmt: skip


def _by_robust(scene: Situation, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    robust, photos = pipeline.default(), [Photo(str(label), "", "", True, None) for label in labels]
    atoms = InMemory(_atom(read_image(image).pixels.tobytes(), image.shape) for image in scene.dictionary)
    enrolled, locator = Enrolled([photo.name for photo in photos], atoms), Locator(robust, Framing.CROP)
    identifier = Identifier(locator, robust, enrolled, pipeline.FITS)
    why = explain(identifier, locator.first_page(scene.probe), Result(None, "unknown"), photos)
    return why.coefficients, resize(why.reconstruction, (scene.probe.shape[0], scene.probe.shape[1]))


@lru_cache(maxsize=64)
def _atom(pixels: bytes, shape: tuple[int, ...]) -> Probe:
    """It keeps its encodings, so a case that differs from the last in one image costs little."""
    return Probe(whole(np.frombuffer(pixels, np.uint8).reshape(shape)))


def _psnr(image: np.ndarray, reference: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / (np.mean((image.astype(float) - reference) ** 2) + 1e-6)))
