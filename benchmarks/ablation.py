"""What each part of the recogniser adds. Each variant is another pipeline, refitted if its evidence differs."""

import pickle
from dataclasses import dataclass, replace

import fit_fusion
import fit_trials
import numpy as np
from accuracy_rows import Row, bench_of, pipeline, trial_of, with_strangers
from common import CACHE, stored
from people import everyone

from sparseface.experiments.bench import thin
from sparseface.matching import coding
from sparseface.matching.comparison import leaders
from sparseface.matching.embedding import FACE_CELLS, EmbeddingMatcher
from sparseface.matching.gradients.matchers import RefinedMatcher, ShapeMatcher, UprightMatcher
from sparseface.matching.pipeline import Matchers, Pipeline, Stage
from sparseface.solvers import connected_regions, grid
from sparseface.vision.faces import Framer
from sparseface.vision.gradients import GradientEncoder
from sparseface.weights import fitted

PHOTO_ROWS = [Row("MFR2", "standard"), Row("RMFD", "standard"), Row("LFW-200", "patch40")]
CROP_ROWS = [Row("Yale B", name) for name in ("block90", "face30", "noise70", "moved20+block30", "unbalanced")]
CROP_ROWS += [Row("ORL", "one-photo"), Row("ORL", "adversary40")]
ROUNDS = 25  # of a refit; a quarter of the product's
_COVER, _QUALITY = ("cover", "enrolled cover", "shared cover"), ("length", "enrolled length", "blur", "enrolled blur")
_JOBS, _MASK = ("embedding.code",), ("masked", "shared mask")


@dataclass(frozen=True)
class Extended(EmbeddingMatcher):
    """Also offers JOBS's code over the views, and StructOMP's mask, neither of which the product uses for naming."""

    def stored(self, enrolled):
        embeddings = enrolled.encodings(self.index.embedder)
        return self.index.space.whiten(embeddings.views), np.array(list(map(_mask, embeddings.cover)))

    def __call__(self, comparison):
        evidence, enrolled = super().__call__(comparison), comparison.enrolled
        (views, masks), probe = enrolled.once(self.stored), comparison.probe.encoding(self.embedder)
        own, mask = self.index.space.whiten(probe.views), _mask(probe.cover)
        cosines = np.einsum("nvd,vd->n", views, own)
        coded = leaders(np.argsort(-cosines), enrolled.labels, coding.PER_PERSON, coding.CODED)
        explained = coding.explained(np.concatenate([views[coded], own[None]]).swapaxes(0, 1))
        evidence.matches["embedding.code"] = np.bincount(enrolled.labels[coded], explained, len(enrolled.people))
        evidence.context.update(
            {"masked": mask.mean(), "shared mask": (masks[enrolled.best_photo(cosines)] & mask).mean(axis=1)}
        )
        return evidence


@dataclass(frozen=True)
class Speckled(GradientEncoder):
    def framer(self, face):
        return Framer(face)


_GRID = grid(FACE_CELLS.shape)


def _mask(log_odds):
    return connected_regions(1 + np.clip(log_odds.astype(float) / np.log(2), -4, 4), _GRID)[FACE_CELLS]


def extended_trials(condition):
    matchers = Matchers.fitted(fitted())
    extended = matchers._replace(embedding=Extended(matchers.embedding.index, matchers.embedding.embedder))
    key = pickle.dumps([condition, fitted()["whitening"], fitted()["embedding.first"]])
    return stored("ablation", key, lambda: fit_trials.gather(condition, extended, ["embedding"]))


EXTENDED_CONDITIONS = [
    condition
    for condition in fit_trials.CONDITIONS
    if condition.seen_as == "photos" and condition.data.endswith("-fit") and "-" not in condition.protocol
]


def refitted(gathered, stage, dropped, crowd=True):
    """The stage's score, fitted again with the ``dropped`` evidence, or each lead over the crowd, set to zero."""
    matches, context = next(names[stage] for names, _ in gathered if stage in names)
    kept = [name not in dropped and name.partition(".")[0] not in dropped for name in matches]
    columns = np.array(
        kept + [crowd and each for each in kept] * 3 + [name not in dropped for name in context] + [True]
    )
    trials = [
        each._replace(rows=each.rows * columns) for names, own in gathered if stage in names for each in own[stage]
    ]
    return fit_fusion.fit(matches, context, trials, ROUNDS)


def _with_embedding(dropped, crowd=True):
    base = pipeline(True)
    matcher = Extended(base.matchers.embedding.index, base.embedder)
    fusion = refitted(list(map(extended_trials, EXTENDED_CONDITIONS)), "embedding", dropped, crowd)
    return replace(base, for_photos=(Stage("embedding", (matcher,), fusion),))


def _with_weights(changed):
    return Pipeline.build(dict(fitted()) | changed, True)


def _with_gradients(dropped):
    base, gathered = pipeline(False), pickle.loads((CACHE / "trials.pickle").read_bytes())
    return replace(base, for_crops=(replace(base.for_crops[-1], fusion=refitted(gathered, "gradients", dropped)),))


def _with_matchers(index=None, upright=None, shape=None):
    base = pipeline(False).matchers
    index = replace(base.upright.index, **(index or {}))
    first, second = UprightMatcher(index, **(upright or {})), ShapeMatcher(index, **(shape or {}))
    return Pipeline.build(
        fitted(), False, base._replace(upright=first, shape=second, refined=RefinedMatcher(first, second))
    )


PHOTO_VARIANTS = {
    "the product": lambda: pipeline(True),
    "only the quick stage: one view, at YuNet's landmarks": lambda: replace(
        pipeline(True), for_photos=pipeline(True).for_photos[:1]
    ),
    "without the landmark readout": lambda: _with_weights({"landmark readouts": np.zeros((0, 1, 10))}),
    "without whitening": lambda: _with_weights(
        {"whitening": np.eye(128, dtype=np.float32), "spread": fitted()["whitening"] @ fitted()["spread"]}
    ),
    "no early exit, refitted on LFW and RMFD without shared damages": lambda: _with_embedding(_JOBS + _MASK),
    "that, without the crowd": lambda: _with_embedding((*_JOBS, *_MASK, "commonness"), crowd=False),
    "that, without quality and cover": lambda: _with_embedding(_JOBS + _MASK + _COVER + _QUALITY),
    "that, with JOBS over the views": lambda: _with_embedding(_MASK),
    "that, with StructOMP's mask": lambda: _with_embedding(_JOBS),
}
CROP_VARIANTS = {
    "nothing": lambda: pipeline(False),
    "nothing, refitted": lambda: _with_gradients([]),
    "texture": lambda: _with_gradients(["texture"]),
    "contours": lambda: _with_gradients(["contours"]),
    "shape": lambda: _with_gradients(["shape"]),
    "JOBS": lambda: _with_gradients(["shape.code"]),
    "the refined pose": lambda: _with_gradients(["texture.refined", "contours.refined"]),
    "StructOMP's mask": lambda: _with_matchers(index={"masked": False}),
    "the pose search": lambda: _with_matchers(shape={"searches": False}),
    "moving tiles": lambda: _with_matchers(shape={"reach": 0}),
    "the cap": lambda: _with_matchers(upright={"cap": 1.0}),
    "despeckling": lambda: _with_matchers(index={"encoder": Speckled(fitted()["mean face"])}),
}


def on_photos(variant):
    own = PHOTO_VARIANTS[variant]()
    figures = (with_strangers(bench_of(everyone(row.data), True, own), trial_of(row))[1] for row in PHOTO_ROWS)
    return [(each["rank1"][0], each["named_at_1_percent"]) for each in figures]


def on_crops(variant):
    own, shares = CROP_VARIANTS[variant](), []
    for row in CROP_ROWS:
        bench, trial = bench_of(everyone(row.data), False, own), trial_of(row)
        shares.append(float(bench.answer(bench.enrol(trial.gallery), thin(trial.probes, 120)).right.mean()))
    return shares
