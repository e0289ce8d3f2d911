"""The conditions that the score is fitted on, and the evidence that the matchers give in each."""

import zlib
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from fit_vision import SEED, pictures
from people import fitting, joined

from sparseface.experiments import protocols, scenarios
from sparseface.experiments.bench import Bench, draw_galleries, thin
from sparseface.matching.comparison import Comparison, Enrolled, InMemory, Probe
from sparseface.matching.fusion import inputs
from sparseface.matching.pipeline import Pipeline, evidence_of
from sparseface.parallel import Workers
from sparseface.recognition.locating import Framing
from sparseface.vision.detection import Cascade, YuNet
from sparseface.vision.faces import whole
from sparseface.vision.images import resize

DAMAGED_PEOPLE = 200  # of LFW, with three photos each
CANDIDATES = 6  # people kept of each probe's evidence: its own, and those who lead in some match
SIZES = (1, 2, 5, 14, 50)
FOLDS = 4  # of each data set's people
# The report also tries stripes, mesh, stains, shake and posterize, which are kept out of fitting for that reason.
SHARED = ("blur2", "blur3", "pixelate3", "pixelate5", "grain4", "watermark20", "ghost15", "jpeg8", "sunglasses", "mask")
_SHARED = " ".join(f"shared-{damage}" for damage in SHARED)
_PARTLY = "partly-blur3 partly-pixelate3 partly-watermark20 partly-sunglasses partly-mask"


class Condition(NamedTuple):
    data: str
    protocol: str
    seen_as: str
    """crops; rendered; photos, for YuNet; boxes or poor boxes, for the cascade; or scenes, enrolled as crops."""


def _conditions(data, seen_as, names):
    return [Condition(data, name, seen_as) for name in names.split()]


CONDITIONS = [
    *_conditions("Yale B", "crops", "standard half block50 block80 block90 black70 smooth70 face30 noise70 moved20"),
    *_conditions("Yale B", "crops", "moved20+block30 hard-light hard-light+block50 unbalanced adversary40 blur3"),
    # Ranking is learnt from its mistakes, and few are made unless most of the face is lost.
    *_conditions("Yale B", "crops", "block88 block92 smooth90 hard-light+block40 hard-light+block70 moved20+block50"),
    *_conditions("Yale B", "crops", "shared-blur5 shared-pixelate5 shared-grain8 shared-watermark20 shared-scarf"),
    *_conditions("ORL", "crops", "standard one-photo block40 one-photo+block40 black50 white50 adversary40 scarf"),
    *_conditions("ORL", "crops", f"sunglasses moved20 shared-scarf shared-black40 shared-turned25 {_SHARED} {_PARTLY}"),
    *_conditions("LFW-fit", "boxes", "standard sunglasses shared-blur3 shared-pixelate3 shared-watermark20"),
    *_conditions("CMU", "boxes", "standard half shared-sunglasses"),
    *_conditions("CMU", "scenes", "half"),
    # Rendered heads are look-alikes that only texture tells apart, as no real pair in the data is.
    *_conditions("rendered", "rendered", "standard ar-sunglasses ar-scarves one-photo"),
    *_conditions("LFW-fit", "poor boxes", "shared-pixelate5 shared-blur2 shared-jpeg8 shared-sunglasses"),
    *_conditions("CMU", "poor boxes", "worn-frontal shared-pixelate2"),
]
PHOTO_CONDITIONS = [
    *_conditions("LFW-fit", "photos", f"standard mask sunglasses patch40 side blur3 {_SHARED}"),
    *_conditions("RMFD-fit", "photos", "standard quarter-masked masked"),
    *_conditions("CMU", "photos", "standard sideways sideways-sunglasses half worn worn-frontal"),
    *_conditions("Yale B", "photos", "half hard-light"),
    *_conditions("ORL", "photos", "one-photo"),
]
STAGES = {
    "crops": ("upright", "gradients", "everything"),
    "boxes": ("upright", "gradients", "everything", "boxes"),
    "poor boxes": ("boxes",),
    "rendered": ("upright", "gradients", "everything"),
    "scenes": ("upright", "gradients", "everything"),
}


class Trials(NamedTuple):
    """What one stage saw in one condition and size of gallery."""

    condition: Condition
    size: int
    rows: np.ndarray
    """(probes, CANDIDATES, inputs)"""
    present: np.ndarray
    """(probes, CANDIDATES); a small gallery leaves places empty."""
    known: np.ndarray
    """Whether the probe's person is enrolled. If so, they are the first candidate."""
    folds: np.ndarray
    """(probes, 2): the folds of the probe's person, and of the enrolled person who leads in the matches."""


def generator(condition):
    return np.random.default_rng([SEED, zlib.crc32(" ".join(condition).encode())])


def trial_of(condition):
    """The conditions of LFW damage the same people, so that their clean photos are encoded once."""
    faces, rng = fitting(condition.data), generator(condition)
    if condition.data == "LFW-fit" and condition.protocol != "standard":  # the networks are the slow part
        people = np.random.default_rng(SEED).permutation(faces.select(role="probes").people)
        parts = [faces.select(name=name, role="gallery")[:2] for name in people[:DAMAGED_PEOPLE]]
        faces = joined(*parts, *(faces.select(name=name, role="probes")[:1] for name in people[:DAMAGED_PEOPLE]))
    if condition.protocol in ("masked", "worn", "worn-frontal"):  # all are enrolled in a real mask or sunglasses
        worn = faces.select(eyes="sunglasses") if "eyes" in faces.facts else faces.select(role=["probes", "strangers"])
        worn = worn.select(pose="straight") if condition.protocol == "worn-frontal" else worn
        return protocols.build(replace(worn, facts={}), "half", None, SEED)
    fills = pictures()
    parts = [protocols.build(faces, condition.protocol, fills[k], SEED) for k in rng.permutation(len(fills))[:3]]
    images = [parts[k % 3].probes.images[k] for k in range(len(parts[0].probes))]
    mixed = parts[0]._replace(probes=replace(parts[0].probes, images=images))
    return parts[0] if "adversary" in condition.protocol or "shared" in condition.protocol else mixed


def bench_of(condition, matchers):
    detector = Cascade() if "boxes" in condition.seen_as else YuNet()
    pipeline = Pipeline(detector, matchers, (), (), (), None)
    framing = Framing.CROP if condition.seen_as in ("crops", "rendered", "scenes") else Framing.PHOTO
    return Bench(Workers(1), pipeline, framing)


def gather(condition, matchers):
    """For each stage: the names of its evidence, and its trials."""
    gallery, probes, _, outsiders = trial_of(condition)
    bench, by_stage = bench_of(condition, matchers), matchers.by_stage()
    if condition.data in ("Yale B", "rendered"):
        probes = thin(probes, 190)
        gallery = thin(gallery, 200) if "shared" in condition.protocol else gallery
    outsiders, rng = joined(probes, outsiders), generator(condition)
    names, trials = {}, {stage: [] for stage in STAGES[condition.seen_as]}
    for size in _sizes(condition, len(gallery.people), len(outsiders.people)):
        seen = {stage: [] for stage in trials}
        for comparison, name, truth in _comparisons(condition, bench, (gallery, probes, outsiders), size, rng):
            for stage in trials:
                evidence = evidence_of(by_stage[stage], comparison)
                names[stage] = list(evidence.matches), list(evidence.context)
                seen[stage].append(_trial(condition, evidence, comparison.enrolled.people, name, truth))
        for stage, parts in seen.items():
            trials[stage].append(Trials(condition, size, *map(np.array, zip(*parts, strict=True))))
    return names, trials


def _comparisons(condition, bench, faces, size, rng):
    """Probes against galleries of one size, each with its person's name, and their number if they are to be named."""

    def found(part):
        firsts = zip(part.names, (scene.sightings[:1] for scene in bench.scenes(part)), strict=True)
        return [(name, each.probe) for name, first in firsts for each in first if not each.doubtful]

    strangers, draws = (500, 25) if "boxes" in condition.seen_as else (300, 19)
    known = strangers * 2 // 3 if size > 5 else strangers // 3  # ranking is learnt in the larger galleries
    draws = draws if size < 14 else max(3, 4 * draws // size)
    for number, draw in enumerate(draw_galleries(*faces, size, draws, SEED, strangers // draws)):
        few = number % 2 == 1 and "adversary" not in condition.protocol
        kept = found(_some_photos(draw.gallery, rng) if few else draw.gallery)
        if 1 < size <= 5 and number % 4 == 2:  # a rival with a useless photo lowers the crowd, and must raise no score
            kept = [(name, probe) for name, probe in kept if name != kept[-1][0]] + [("nobody", _useless(rng))]
        if kept:
            enrolled = Enrolled([name for name, _ in kept], InMemory(probe for _, probe in kept))
            own = draw.probes[rng.permutation(len(draw.probes))[: (1 + (size > 5)) * known // draws]]
            for name, probe in found(own) + found(draw.strangers):
                is_known = name in enrolled.people and condition.seen_as != "scenes"  # a room names nobody
                yield Comparison(probe, enrolled), name, enrolled.people.index(name) if is_known else None


def _useless(rng):
    return Probe(
        whole(resize(scenarios.texture(rng, (rng.uniform(1, 16),)), (112, 92)) // np.uint8(rng.integers(1, 30)))
    )


def _sizes(condition, people, outsiders):
    least = 5 if condition.protocol.startswith(("partly", "quarter", "adversary", "unbalanced")) else 1
    most = min(people, outsiders - 1) if people < 100 else people  # LFW has strangers of its own
    return [size for size in SIZES if least <= size <= most] + [most] * (5 < most < 14)


def _some_photos(gallery, rng):
    """A few photos of each person, so that their number does not give the data set away."""
    kept = [
        rng.permutation(np.flatnonzero(gallery.names == name))[: rng.choice([1, 1, 2, 3, 4])] for name in gallery.people
    ]
    return gallery[np.sort(np.concatenate(kept))]


@cache
def _folds(data):
    return {name: k % FOLDS for k, name in enumerate(sorted(fitting(data).people))}


def _trial(condition, evidence, people, name, truth):
    """One probe's part of ``Trials``."""
    rows, folds = inputs(evidence, evidence.matches, evidence.context), _folds(condition.data)
    ranks = np.argsort(np.argsort(-rows[:, : len(evidence.matches)], axis=0), axis=0)
    order = np.argsort(ranks.min(axis=1) + ranks.mean(axis=1) / len(rows), kind="stable")
    chosen = (order if truth is None else np.r_[truth, order[order != truth]])[:CANDIDATES]
    involved = folds[name], folds.get(people[order[0]], folds[name])  # the useless photo is nobody's
    return rows[np.resize(chosen, CANDIDATES)], np.arange(CANDIDATES) < len(chosen), truth is not None, involved
