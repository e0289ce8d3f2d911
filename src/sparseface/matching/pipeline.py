"""A detector, matchers and fitted weights: everything that turns a face into scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import NamedTuple, Protocol, Self

import numpy as np

from sparseface.matching.chance import Chance
from sparseface.matching.comparison import Comparison, Enrolled, Evidence, Matcher, Probe
from sparseface.matching.embedding import Described, EmbeddingIndex, EmbeddingMatcher, Space
from sparseface.matching.fusion import CROWD, DEFAULT_FAR, Fusion, Scorer, UnlessBlurred, merged, threshold, without
from sparseface.matching.gradients.atoms import GradientIndex
from sparseface.matching.gradients.matchers import RefinedMatcher, ShapeMatcher, UprightMatcher
from sparseface.vision import networks
from sparseface.vision.detection import Cascade, Detector, YuNet
from sparseface.vision.encoders import Embedder, Encoder, QuickEmbedder
from sparseface.vision.faces import Face
from sparseface.vision.gradients import GradientEncoder
from sparseface.vision.sketch import SketchEncoder
from sparseface.weights import Weights, fitted

CERTAIN = 3.0  # a score that ends the search: it adds a tenth to the false accepts of the stages after it
FITS = threshold(DEFAULT_FAR)  # a runner-up who would be named at the default rate is a second answer
# Of the best score. A look-alike often has less, and on the fitting photos a person's second name at most 2% of times.
_RIVAL_SHARE = 0.25
# On the fitting people, a second face in the probe passes all three of these, and a mere runner-up hardly ever.
_SECOND_OF_FIRST, _SECOND_OVER_CROWD, _SECOND_OVER_THIRD = 0.78, 1.6, 1.25


class Matchers(NamedTuple):
    upright: UprightMatcher
    shape: ShapeMatcher
    refined: RefinedMatcher
    quick: EmbeddingMatcher
    embedding: EmbeddingMatcher

    @classmethod
    def fitted(cls, weights: Weights) -> Self:
        gradients = GradientIndex(GradientEncoder(weights["mean face"]))
        upright, shape = UprightMatcher(gradients), ShapeMatcher(gradients)
        adapter = {name: part for name, part in weights.items() if name.startswith("adapter.")}
        embedder = Embedder(weights["landmark readouts"], weights["cover readout"], adapter)
        index = EmbeddingIndex(embedder, Space(*(weights[each.name] for each in fields(Space))))
        quick = EmbeddingMatcher(index, QuickEmbedder(weights["cover readout"]))
        return cls(upright, shape, RefinedMatcher(upright, shape), quick, EmbeddingMatcher(index, embedder))

    def by_stage(self) -> dict[str, tuple[Matcher, ...]]:
        """The stages that fuse several kinds of evidence."""
        gradients = self.upright, self.shape, self.refined
        return {
            "upright": (self.upright,),
            "gradients": gradients,
            "boxes": gradients,
            "everything": (*gradients, self.embedding),
        }


@dataclass(frozen=True)
class Stage:
    name: str
    matchers: tuple[Matcher, ...]
    scorer: Scorer
    rival_share: float = 0
    """A second person fits only with this much of the best one's score."""

    def evidence(self, comparison: Comparison) -> Evidence:
        return evidence_of(self.matchers, comparison)

    def verdict(self, comparison: Comparison) -> "Verdict":
        evidence = self.evidence(comparison)
        scores = self.scorer.scores(evidence)
        if len(scores) == 1:
            return Verdict(scores, None, self)
        # The best person lowers the others' leads, so they are scored again without that person.
        best = int(scores.argmax())
        others = self.scorer.scores(without(evidence, best))
        second = int(others.argmax())
        fits = others[second] >= max(FITS, self.rival_share * scores[best])
        rival = second + (second >= best) if fits else _second_texture(evidence, best)
        return Verdict(scores, rival, self, others[second])


class Verdict(NamedTuple):
    scores: np.ndarray
    """For each person."""
    rival: int | None = None
    """A second person who fits too. Then nobody is named, at any threshold."""
    stage: Stage | None = None
    rival_score: float = -np.inf
    """The highest score if the best person were not enrolled."""

    def named(self, threshold: float) -> int | None:
        best = int(self.scores.argmax())
        return best if self.rival is None and round(float(self.scores[best]), 4) >= threshold else None


class Method(Protocol):
    """A pipeline, or one of the papers' methods."""

    def prepare(self, enrolled: Enrolled) -> None: ...

    def judge(self, probes: Sequence[Probe], enrolled: Enrolled, threshold: float) -> list[Verdict]: ...


@dataclass(frozen=True)
class Pipeline:
    detector: Detector
    matchers: Matchers
    for_photos: tuple[Stage, ...]
    """For a face with landmarks, cheapest first. Texture and shape add nothing to the embedding there."""
    for_boxes: tuple[Stage, ...]
    """For a face within a photo, without landmarks."""
    for_crops: tuple[Stage, ...]
    chance: Chance

    @classmethod
    def build(cls, weights: Weights, deep: bool, matchers: Matchers | None = None) -> Self:
        matchers = matchers or Matchers.fitted(weights)
        stage = {name: Stage(name, own, Fusion.load(weights, name)) for name, own in matchers.by_stage().items()}
        chance = Chance(*weights["chance"].tolist())
        crops = stage["upright"], stage["everything" if deep else "gradients"]
        if not deep:
            boxes = replace(stage["boxes"], scorer=UnlessBlurred(stage["boxes"].scorer))
            return cls(Cascade(), matchers, (), (boxes,), crops, chance)
        embeddings = ("quick", matchers.quick), ("embedding", matchers.embedding)
        photos = tuple(Stage(name, (matcher,), chance, _RIVAL_SHARE) for name, matcher in embeddings)
        return cls(YuNet(), matchers, photos, crops, crops, chance)

    @property
    def deep(self) -> bool:
        return isinstance(self.detector, YuNet)

    @property
    def gradients(self) -> GradientEncoder:
        return self.matchers.upright.index.encoder

    @property
    def embedder(self) -> Embedder:
        return self.matchers.embedding.index.embedder

    def thorough(self) -> Self:
        """Without the cheap stages for photos, which save nothing once a face has been encoded in full."""
        return replace(self, for_photos=self.for_photos[-1:])

    def stages(self, face: Face) -> tuple[Stage, ...]:
        if face.detection.landmarks is not None and self.deep:
            return self.for_photos
        return self.for_crops if face.cropped else self.for_boxes

    def pair_scores(self, first: Described, second: Described) -> np.ndarray:
        """Row by row, what ``verify`` gives for two photos. Either side may be a single row."""
        return self.chance.among(self.matchers.embedding.index.space.surprise(first, second), 1)

    def encoders(self, cropped: bool) -> Iterator[Encoder]:
        """Those that an enrolled photo needs for probes of its own kind. The others run when first asked for."""
        if self.deep:
            yield self.embedder
        if cropped or not self.deep:
            yield from (self.gradients, SketchEncoder(self.gradients))

    def prepare(self, enrolled: Enrolled) -> None:
        for stage in self.for_photos + self.for_boxes + self.for_crops:
            for matcher in stage.matchers:
                matcher.prepare(enrolled)

    def judge(self, probes: Sequence[Probe], enrolled: Enrolled, threshold: float) -> list[Verdict]:
        return [self.verdict(Comparison(probe, enrolled), threshold) for probe in probes]

    def verdict(self, comparison: Comparison, threshold: float) -> Verdict:
        """That of the first stage that is certain, or else of the last."""
        for stage in self.stages(comparison.probe.face):
            verdict = stage.verdict(comparison)
            if verdict.named(max(threshold, CERTAIN)) is not None:
                break
        return verdict


def evidence_of(matchers: tuple[Matcher, ...], comparison: Comparison) -> Evidence:
    evidence = merged(comparison.once(matcher) for matcher in matchers)
    evidence.context["photos"] = np.log(comparison.enrolled.counts)
    return evidence


def _second_texture(evidence: Evidence, best: int) -> int | None:
    """Another person whose texture the probe shows about as plainly as the best one's, as a face made of two does.

    Half a face scores too low to count as a rival, because the other half speaks against it.
    """
    texture = evidence.matches.get("texture.refined", evidence.matches.get("texture", np.empty(0)))
    order = np.argsort(-texture)[: 2 + CROWD]
    if len(order) < 3 or best not in order[:2]:
        return None
    first, second, *crowd = texture[order]
    stands_out = second > _SECOND_OVER_CROWD * np.mean(crowd) and second > _SECOND_OVER_THIRD * crowd[0]
    return int(order[:2].sum() - best) if stands_out and second > _SECOND_OF_FIRST * first else None


def default() -> Pipeline:
    """With the networks if they can be had."""
    return _built(networks.available())


@cache
def _built(deep: bool) -> Pipeline:
    return Pipeline.build(fitted(), deep)
