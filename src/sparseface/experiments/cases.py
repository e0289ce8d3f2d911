"""The JOBS paper's adversarial Cases A (a shared scarf) and B (a shared alignment), section 3.2."""

from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.experiments import scenarios
from sparseface.experiments.statistics import claim, mean
from sparseface.matching.papers import code_with_error
from sparseface.parallel import Workers
from sparseface.recognition.recognizer import Recognizer
from sparseface.solvers import class_shares, patches
from sparseface.solvers.backends import CONVEX, sparse_code
from sparseface.vision.images import grey, resize

VIEWS = {"a": (12, 200), "b": (3, 1200)}
# On grey pixels from 0 to 255, in the order of CONVEX.
PAPER_LAMBDAS: dict[str, dict[str, tuple[float, ...]]] = {
    "a": {"dense": (100, 100, 0.01, 1e3), "sparse": (5000, 2500, 1.2, 1e4)},
    "b": {"sparse": (1e5, 600, 200, 1500)},
}
# For other faces, fractions of the largest useful lambda. Bolasso's are smaller, as in the paper, or it keeps nothing.
FRACTIONS = {"dense": (0.002, 0.002, 1e-6, 0.002), "sparse": (0.05, 0.05, 1e-5, 0.05)}
RANGE = (1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5)
PAPER_SHARES = {"a": {}, "b": {"bagging": "0.75", "jobs": "over 0.9"}}


class Situation(NamedTuple):
    dictionary: list[np.ndarray]
    """The right person's photos, then the other's. The last is the adversary."""
    own: int
    probe: np.ndarray
    truth: np.ndarray
    """The probe without its scarf; on AR, the same person's neutral photo."""


def situation(faces: Faces, case: str, people: tuple[str, str], seed: int = 0, black: bool = True) -> Situation:
    if people[0] == people[1] or not set(people) <= set(faces.people):
        raise SparsefaceError(
            f"choose two different people among {', '.join(faces.people[:6])}, ...; not {' and '.join(people)}"
        )
    count, ar = (11 if case == "a" else 7), "condition" in faces.facts
    shape, photos = faces.select(name=people[0]).images[0].shape[:2], []
    for name in people:
        own = faces.select(name=name, condition=range(1, count + 1)) if ar else faces.select(name=name)
        if len(own) < (count if ar else 2):
            raise SparsefaceError(
                f"Case {case.upper()} needs {f'photos 1 to {count}' if ar else 'two photos'} of {name}"
            )
        order = np.argsort(own.facts.get("condition", own.facts.get("angle", np.zeros(len(own)))), kind="stable")
        photos.append([resize(grey(image), (shape[0], shape[1])) for image in own[order[:count]].images])
    (*right, probe), (*other, adversary) = photos
    if case == "b":
        turned = [scenarios.move(image, 5 * (k + 1), black=black).image for k, image in enumerate(right)]
        return Situation([*turned, adversary], len(right), probe, probe)
    if ar:
        return Situation([*right, *other, adversary], len(right), probe, right[0])
    covered, disguised = (scenarios.scarf(image, seed).image for image in (probe, adversary))
    return Situation([*right, *other, disguised], len(right), covered, probe)


def run(faces: Faces, case: str, people: tuple[str, str] | None = None, seed: int = 0, black: bool = True) -> dict:
    """One pair: the person to be found, then the adversary."""
    ar = "condition" in faces.facts
    if people is None:
        if len(faces.people) < 2:
            raise SparsefaceError("a case needs two people")
        people = ("W-001", "M-001") if ar else (faces.people[0], faces.people[1])
    scene = situation(faces, case, people, seed, black)
    A, y = (np.column_stack([image.ravel() for image in scene.dictionary]).astype(float), scene.probe.reshape(-1, 1))
    labels, (height, width) = (np.arange(A.shape[1]) >= scene.own).astype(int), scene.probe.shape
    samples = patches((height, width), *VIEWS[case], seed)

    def judge(method: str, coef: np.ndarray, picture: np.ndarray | None = None) -> dict:
        picture = (A @ coef).reshape(height, width).clip(0, 255) if picture is None else picture
        return {
            "method": method, "coef": coef, "pictures": picture, "share": float(class_shares(coef, labels)[0]),
            "adversary": float(abs(coef[-1]) / (abs(coef).sum() or 1)),
            "psnr_adversary": _psnr(picture, scene.dictionary[-1]), "psnr_truth": _psnr(picture, scene.truth),
        }  # fmt: skip

    def solve(method: str, lam: float, relative: bool = True) -> dict:
        if method == "structomp":
            return judge(method, code_with_error(A, y[:, 0].astype(float), (height, width), lam)[0]) | {"lam": lam}
        return judge(method, sparse_code(method, A, y, lam, samples, relative=relative, tol=1e-4)[:, 0]) | {"lam": lam}

    why = (
        Recognizer(jobs=1)
        .enroll(scene.dictionary, [people[k] for k in labels], cropped=True, force=True)
        .explain(scene.probe, cropped=True)
    )
    robust = judge("robust", why.coefficients, resize(why.reconstruction, (height, width))) | {"lam": None}
    settings = {}
    for setting, lambdas in PAPER_LAMBDAS[case].items():
        four = [solve(m, lam, not ar) for m, lam in zip(CONVEX, lambdas if ar else FRACTIONS[setting], strict=True)]
        settings[setting] = [*four, solve("structomp", FRACTIONS[setting][0]), robust]
    keys = "share", "psnr_adversary"
    path = {m: [{k: found[k] for k in keys} for found in (solve(m, f) for f in RANGE)] for m in (*CONVEX, "structomp")}
    return {
        "case": case, "data": faces.kind, "people": people, "paper_lambdas": ar, "own": scene.own,
        "pictures": {"dictionary": scene.dictionary, "probe": scene.probe}, "settings": settings,
        "fractions": RANGE, "path": path | {"robust": [{k: robust[k] for k in keys}] * len(RANGE)},
    }  # fmt: skip


def _pair(_: None, task: tuple) -> dict:
    return run(*task)


def over_pairs(case: str, data: list[Faces], quick: bool, workers: Workers) -> dict:
    """Random pairs of each data set. Case B is run with both ways to fill the corners that rotation leaves."""
    count, studies, claims, example = 2 if quick else 20, [], [], None
    for faces in data:
        rng = np.random.default_rng(0)
        if len(faces.people) < 2:
            raise SparsefaceError("a case needs two people")
        pairs = [tuple(rng.choice(faces.people, 2, replace=False).tolist()) for _ in range(count)]
        for black in (True, False) if case == "b" else (True,):
            label = faces.kind + ("" if case == "a" else ", black corners" if black else ", edges continued")
            tasks = [(faces.select(name=pair), case, pair, seed, black) for seed, pair in enumerate(pairs)]
            runs = list(workers.map(_pair, tasks, label=label))
            example = example or runs[0]
            values = {
                found["method"]: {key: np.array([r["settings"]["sparse"][k][key] for r in runs]) for key in _MEASURES}
                for k, found in enumerate(runs[0]["settings"]["sparse"])
            }
            path = {m: [mean([r["path"][m][k]["share"] for r in runs]) for k in range(len(RANGE))] for m in values}
            rows = {method: {key: mean(v) for key, v in measures.items()} for method, measures in values.items()}
            studies.append({"data": label, "rows": rows, "path": path})
            share, closest = (
                {m: v["share"] for m, v in values.items()},
                max(CONVEX, key=lambda m: rows[m]["psnr_truth"][0]),
            )
            claims += [
                claim(f"{label}: JOBS gives the right person more than {m} does", share["jobs"] - share[m])
                for m in CONVEX[:3]
            ]
            if case == "b":
                claims.append(claim(f"{label}: JOBS gives the right person over 0.9", share["jobs"] - 0.9))
            nearer = values["robust"]["psnr_truth"] - values[closest]["psnr_truth"]
            claims += [
                claim(f"{label}: robust (ours) gives the right person over 0.95", share["robust"] - 0.95),
                claim(
                    f"{label}: robust (ours) is nearer the true face than the best of the four, {closest} (dB)", nearer
                ),
            ]
    return {
        "case": case,
        "pairs": count,
        "fractions": RANGE,
        "paper": PAPER_SHARES[case],
        "studies": studies,
        "example": example,
        "claims": claims,
    }


_MEASURES = "share", "adversary", "psnr_adversary", "psnr_truth"


def _psnr(image: np.ndarray, reference: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / (np.mean((image.astype(float) - reference) ** 2) + 1e-6)))
