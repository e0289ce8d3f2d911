"""The rows of the accuracy report: real photos and crops, for us and for the peers."""

from functools import cache
from typing import NamedTuple

import numpy as np
import rivals
from common import baboon
from people import HALVED, everyone, unseen
from skimage.data import brick

from sparseface import Recognizer
from sparseface.datasets.layouts import CROPPED
from sparseface.experiments import evaluation, protocols
from sparseface.experiments.bench import Bench
from sparseface.experiments.statistics import mean, share_of_people
from sparseface.matching.pipeline import Pipeline
from sparseface.parallel import Workers
from sparseface.weights import fitted

SEED = 21  # fitting uses another seed, and other occluders


class Row(NamedTuple):
    data: str
    protocol: str
    target: tuple = ()
    """On photos: rank 1 and right names, or none if the peer sets them. On crops: rank 1 without and with networks."""
    title: str = ""


PHOTOS = [
    Row("MFR2", "standard", (98.2, 94), "MFR2: bare enrolled, real masks asked"),
    Row("RMFD", "standard", (70, 42), "RMFD: one bare photo each; real masks, caps, profiles"),
    Row("CMU", "standard", (100, 97), "CMU: frontal bare enrolled, real sunglasses asked"),
    Row("CMU", "sideways", (98, 92), "CMU: left and right, bare"),
    Row("CMU", "sideways-sunglasses", (80, 45), "CMU: left and right, in sunglasses"),
    Row("LFW-200", "standard", (100, 99.5), "LFW-200"),
    Row("LFW-200", "mask", (), "LFW-200 in a drawn mask"),
    Row("LFW-200", "sunglasses", (), "LFW-200 in drawn sunglasses"),
    Row("LFW-200", "patch40", (), "LFW-200, 40% of the face under a picture"),
    Row("LFW-200", "side", (), "LFW-200, left or right half under a picture"),
]
_YALE_B = {
    "half": 99, "standard": 99, "block50": 99, "block80": 98.8, "block90": 94.8, "black70": 99, "white70": (98.8, 99),
    "smooth70": (99, 98.8), "face30": (98.8, 98.6), "noise70": (99, 98.6), "moved20": (98.8, 99),
    "moved20+block30": 97.2, "zoomed15": (99, 98.8), "hard-light": 98.4, "hard-light+block50": 97, "unbalanced": 94.2,
    "adversary40": 99,
}  # fmt: skip
_ORL = {
    "standard": 99, "block40": 97.5, "black50": 97.5, "white50": (96.5, 94.5), "adversary40": (97.5, 98),
    "one-photo": (87.9, 99.5),
}  # fmt: skip
CROPS = [
    Row(data, protocol, target if isinstance(target, tuple) else (target, target))
    for data, targets in (("Yale B", _YALE_B), ("ORL", _ORL))
    for protocol, target in targets.items()
]
WITH_EVERY_PEER = ("half", "standard", "block40", "block50", "block80", "hard-light", "one-photo")
MASKS = ("standard", "block30", "block50", "black30", "white50", "smooth30", "face30")


@cache
def pipeline(deep):
    return Pipeline.build(fitted(), deep)


def bench_of(faces, deep, own_pipeline=None):
    return Bench.of(faces, Workers(1), faces.kind in CROPPED, own_pipeline or pipeline(deep))


def trial_of(row, faces=None):
    faces = everyone(row.data) if faces is None else faces
    return protocols.build(faces, row.protocol, baboon(), SEED)


def with_strangers(bench, trial):
    """Without the data set's own strangers, each person is left out in turn."""
    found = evaluation.run(bench, trial, evaluation.contender("robust"), folds=len(trial.probes.people))
    return found, evaluation.summary([found.known], [answers for _, answers in found.strangers])


def photo_row(row):
    trial, faces = trial_of(row), everyone(row.data)
    found, figures = with_strangers(bench_of(faces, True), trial)
    results = {"ours": figures, "peers": rivals.figures(trial, cropped=False)}
    if row.data in HALVED:
        kept = np.isin(found.known.people, unseen(row.data).people)
        results["unseen"] = [
            float(hits[kept].mean()) for hits in (found.known.right, found.known.right & found.known.named)
        ]
    bench = bench_of(faces, False)
    plain = evaluation.run(bench, trial, evaluation.contender("robust"))
    return results | {"without": evaluation.summary([plain.known], [answers for _, answers in plain.strangers])}


def quarter_masked(data):
    """Rank 1 and right names of the same probes, before and after a quarter of the people enrol a masked photo."""
    faces, bench = everyone(data), bench_of(everyone(data), True)
    after = protocols.build(faces, "quarter-masked")
    answers = (
        bench.answer(bench.enrol(trial.gallery), after.probes) for trial in (protocols.build(faces, "standard"), after)
    )
    return [[float(each.right.mean()), float((each.right & each.named).mean())] for each in answers]


def crop_row(row):
    trial, faces = trial_of(row), everyone(row.data)
    results = {"peers": rivals.figures(trial, True, rivals.NAMES[: 3 if row.protocol in WITH_EVERY_PEER else 1])}
    for name, deep in ("without", False), ("ours", True):
        bench = bench_of(faces, deep)
        found = bench.answer(bench.enrol(trial.gallery), trial.probes)
        kept = np.isin(found.people, unseen(row.data).people)
        results[name] = {
            "rank1": share_of_people(found.right, found.people), "unseen": float(found.right[kept].mean()),
            "named": float((found.right & found.named).mean()), "misnamed": float((~found.right & found.named).mean()),
        }  # fmt: skip
    return results


def mask_overlap(protocol):
    gallery, probes, truths, _ = protocols.build(unseen("Yale B"), protocol, brick(), SEED)
    recognizer = Recognizer(jobs=1).enroll(gallery.images, gallery.names, cropped=True, force=True)
    masks = [recognizer.explain(image).mask for image in probes.images[::3]]
    if not truths:
        return mean(np.mean(masks, axis=(1, 2)))
    return mean([(mask & truth).sum() / (mask | truth).sum() for mask, truth in zip(masks, truths[::3], strict=True)])
