"""What each part of the recogniser adds. Each variant is another pipeline, refitted if its evidence differs."""

import pickle
from dataclasses import dataclass, replace

import fit_fusion
import numpy as np
from accuracy_rows import Row, bench_of, pipeline, trial_of, with_strangers
from common import CACHE
from fit_space import USUAL_DEVIATION
from fit_trials import FOLDS
from people import everyone

from sparseface.experiments.bench import thin
from sparseface.matching import coding
from sparseface.matching.comparison import leaders
from sparseface.matching.embedding import FACE_CELLS, EmbeddingMatcher, Space
from sparseface.matching.fusion import Fusion, rising_inputs
from sparseface.matching.gradients.matchers import RefinedMatcher, ShapeMatcher, UprightMatcher
from sparseface.matching.pipeline import Pipeline
from sparseface.solvers import connected_regions, grid
from sparseface.vision.faces import Framer
from sparseface.vision.gradients import GradientEncoder
from sparseface.weights import fitted

PHOTO_ROWS = [
    Row("MFR2", "standard"),
    Row("RMFD", "standard"),
    Row("RMFD", "quarter-masked"),
    Row("LFW-200", "patch40"),
]
CROP_ROWS = [Row("Yale B", name) for name in ("block90", "face30", "noise70", "moved20+block30", "unbalanced")]
CROP_ROWS += [Row("ORL", "one-photo"), Row("ORL", "adversary40")]
ROUNDS = 15  # of a refit; a quarter of the product's
CODE_WEIGHT = 1.0  # standard deviations, for a person who gets the whole code
_GRID = grid(FACE_CELLS.shape)


@dataclass(frozen=True)
class Coded(EmbeddingMatcher):
    """Adds each person's share of JOBS's code over the views."""

    def views(self, enrolled):
        return self.index.space.whiten(enrolled.encodings(self.index.embedder).views)

    def __call__(self, comparison):
        evidence, enrolled = super().__call__(comparison), comparison.enrolled
        views, own = enrolled.once(self.views), self.index.space.whiten(comparison.probe.encoding(self.embedder).views)
        coded = leaders(
            np.argsort(-np.einsum("nvd,vd->n", views, own)), enrolled.labels, coding.PER_PERSON, coding.CODED
        )
        explained = coding.explained(np.concatenate([views[coded], own[None]]).swapaxes(0, 1))
        shares = np.bincount(enrolled.labels[coded], explained, len(enrolled.people)) / (explained.sum() + 1e-9)
        evidence.matches["embedding"] += CODE_WEIGHT * shares
        return evidence


@dataclass(frozen=True)
class Masked(Space):
    """Takes StructOMP's connected mask for the cover, in place of each cell's own probability."""

    def describe(self, embeddings):
        bits = np.clip(embeddings.cover.astype(float) / np.log(2), -4, 4)
        masks = np.array([connected_regions(1 + each, _GRID) for each in bits])
        return super().describe(embeddings._replace(cover=np.where(masks, 20, -20)))


@dataclass(frozen=True)
class Speckled(GradientEncoder):
    def framer(self, face):
        return Framer(face)


def refitted(gathered, stage, dropped):
    """The stage's ranking, fitted again as one network on everyone, with the ``dropped`` evidence set to zero."""
    matches, context = next(names[stage] for names, _ in gathered if stage in names)
    kept = [name not in dropped and name.partition(".")[0] not in dropped for name in matches]
    columns = np.array((rising_inputs(1) + 1) * kept + [True] * (len(context) + 1))
    trials = [
        each._replace(rows=each.rows * columns) for names, own in gathered if stage in names for each in own[stage]
    ]
    fusion, product = fit_fusion.networks(matches, context, trials, [FOLDS], ROUNDS), Fusion.load(fitted(), stage)
    return replace(fusion, sizes=product.sizes, levels=product.levels)


def _with_embedding(matcher=EmbeddingMatcher, space=Space):
    base = pipeline(True).matchers
    index = replace(base.embedding.index, space=space(**vars(base.embedding.index.space)))
    return Pipeline.build(fitted(), True, base._replace(embedding=matcher(index, index.embedder))).thorough()


def _plain_cosine():
    strangers = np.zeros_like(fitted()["strangers"])
    strangers[-1, 1] = np.log(USUAL_DEVIATION)
    return {"strangers": strangers}


def _with_weights(changed):
    return Pipeline.build(dict(fitted()) | changed, True)


def _with_gradients(dropped):
    base, gathered = pipeline(False), pickle.loads((CACHE / "trials.pickle").read_bytes())
    return replace(base, for_crops=(replace(base.for_crops[-1], scorer=refitted(gathered, "gradients", dropped)),))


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
    "without the adapter": lambda: Pipeline.build({k: v for k, v in fitted().items() if "adapter" not in k}, True),
    "without the allowance for flaws": lambda: _with_weights(_plain_cosine()),
    "without that or the whitening": lambda: _with_weights(_plain_cosine() | {"whitening": np.eye(128, dtype="f4")}),
    "without the crowd": lambda: _with_weights({"chance": np.r_[fitted()["chance"][:2], np.inf]}),
    "with JOBS over the views": lambda: _with_embedding(matcher=Coded),
    "with StructOMP's mask for the cover": lambda: _with_embedding(space=Masked),
}
CROP_VARIANTS = {
    "nothing": lambda: pipeline(False),
    "nothing, refitted": lambda: _with_gradients([]),
    "texture": lambda: _with_gradients(["texture"]),
    "texture's peak": lambda: _with_gradients(["texture.peak", "texture.peak.refined"]),
    "contours": lambda: _with_gradients(["contours"]),
    "shape": lambda: _with_gradients(["shape"]),
    "JOBS": lambda: _with_gradients(["shape.code"]),
    "the refined pose": lambda: _with_gradients(["texture.refined", "contours.refined", "texture.peak.refined"]),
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
