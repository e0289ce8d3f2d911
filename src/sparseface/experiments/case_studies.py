"""Cases A and B over many random pairs of people, and the paper's claims about them."""

from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.datasets.layouts import RENDERED
from sparseface.errors import SparsefaceError
from sparseface.experiments import cases
from sparseface.experiments.situations import fit_for, real_cover
from sparseface.experiments.statistics import Estimate, claim, mean, mean_share
from sparseface.parallel import Workers
from sparseface.solvers.backends import CONVEX

PAIRS, QUICK_PAIRS = 20, 2
PAPER_SHARES = {"a": {}, "b": {"bagging": "0.75", "jobs": "over 0.9"}}


class Variant(NamedTuple):
    label: str
    black: bool = True
    normalize: bool = False


def over_pairs(case: str, data: list[Faces], quick: bool, workers: Workers) -> dict:
    count, studies, claims, example = QUICK_PAIRS if quick else PAIRS, [], [], None
    for faces in data:
        rng, people = np.random.default_rng(0), fit_for(faces, case)
        if len(people) < 2:
            raise SparsefaceError(f"a case needs two people with two photos each, and {faces.kind} has {len(people)}")
        pairs = [tuple(rng.choice(people, 2, replace=False).tolist()) for _ in range(count)]
        for variant in _variants(case, faces):
            label = f"{faces.kind}, {variant.label}"
            tasks = [(faces.select(name=pair), pair, seed) for seed, pair in enumerate(pairs)]
            runs = list(workers.map(_run_pair, tasks, (case, variant), label))
            example = example or runs[0]
            found = {m: [run["settings"]["sparse"][k] for run in runs] for k, m in enumerate(cases.METHODS)}
            path = {method: _mean_path([run["path"][method] for run in runs]) for method in found}
            studies.append({"data": label, "rows": {m: _means(each) for m, each in found.items()}, "path": path})
            claims += _claims(case, label, found)
    return {
        "case": case, "pairs": count, "fractions": cases.LAMBDA_PATH, "paper": PAPER_SHARES[case], "studies": studies,
        "example": example, "claims": claims,
    }  # fmt: skip


def _variants(case: str, faces: Faces) -> list[Variant]:
    if case == "b":
        return [
            Variant("black corners"),
            Variant("black corners, normalised", normalize=True),
            Variant("edges continued", black=False),
        ]
    cover = real_cover(faces)
    return [Variant(f"real {cover}" if cover and faces.kind != RENDERED else "drawn scarves")]


def _run_pair(shared: tuple[str, Variant], task: tuple[Faces, tuple[str, str], int]) -> dict:
    (case, variant), (faces, people, seed) = shared, task
    return cases.run(faces, case, people, seed, variant.black, normalize=variant.normalize)


def _mean_path(paths: list[list[dict]]) -> list[Estimate]:
    return [mean_share([point["share"] for point in points]) for points in zip(*paths, strict=True)]


def _means(found: list[cases.Reconstruction]) -> dict:
    return {
        "share": mean_share([each.share for each in found]),
        "adversary": mean_share([each.adversary for each in found]),
        "psnr_adversary": mean([each.psnr_adversary for each in found]),
        "psnr_truth": mean([each.psnr_truth for each in found]),
        "empty": sum(each.empty for each in found),
    }


def _claims(case: str, label: str, found: dict[str, list[cases.Reconstruction]]) -> list[dict]:
    share = {method: np.array([each.share for each in rows]) for method, rows in found.items()}
    psnr = {method: np.array([each.psnr_truth for each in rows]) for method, rows in found.items()}
    closest = max(CONVEX, key=lambda method: psnr[method].mean())
    margins = {f"JOBS gives the right person more than {m} does": share["jobs"] - share[m] for m in CONVEX[:3]}
    if case == "b":
        margins["JOBS gives the right person over 0.9"] = share["jobs"] - 0.9
    margins["robust (ours) gives the right person over 0.95"] = share["robust"] - 0.95
    nearer = f"robust (ours) is nearer the true face than the best of the four, {closest} (dB)"
    margins[nearer] = psnr["robust"] - psnr[closest]
    return [claim(f"{label}: {text}", values) for text, values in margins.items()]
