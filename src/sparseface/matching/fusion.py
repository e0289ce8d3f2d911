"""One fitted formula for several kinds of evidence: it ranks the people, and says how rarely a stranger scores as high.

It is the mean of a few small networks over named inputs, each monotone in every match. docs/fitting.md has the fit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol, Self

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.matching.comparison import Evidence
from sparseface.vision.quality import LEAST_SHARPNESS, log_sharpness
from sparseface.weights import Weights

CROWD = 10  # a person's match is held against the mean of this many rivals
DEFAULT_FAR = 0.01
_LEAST_SPREAD = 0.003  # of the rivals' matches, so that a few alike rivals do not make any lead look large
_RISING_PER_MATCH = 4


class Scorer(Protocol):
    def scores(self, evidence: Evidence) -> np.ndarray:
        """For each person. In a hard condition, a stranger reaches ``s`` in about 1 of ``10**s`` probes."""


def threshold(far: float) -> float:
    if not 0 < far < 1:
        raise SparsefaceError(f"the false-accept rate must lie between 0 and 1, such as 0.01, not {far}")
    return round(-float(np.log10(far)), 4)


def merged(parts: Iterable[Evidence]) -> Evidence:
    by_field = zip(*parts, strict=True)
    return Evidence(*({name: value for part in field for name, value in part.items()} for field in by_field))


def without(evidence: Evidence, person: int) -> Evidence:
    """The evidence as if that person were not enrolled."""
    matches = evidence.matches | {name: again(person) for name, again in evidence.contested.items()}
    context = {name: np.delete(value, person) if np.ndim(value) else value for name, value in evidence.context.items()}
    return Evidence({name: np.delete(values, person) for name, values in matches.items()}, context)


class Crowd(NamedTuple):
    """Of each person's best rivals."""

    mean: np.ndarray
    deviation: np.ndarray
    best: np.ndarray


def crowd_of(values: np.ndarray) -> Crowd:
    """The last axis is the people. One who is alone has a crowd of 0."""
    top = np.sort(values)[..., -CROWD - 1 :]
    rivals = max(top.shape[-1] - 1, 1)
    dropped = np.maximum(values, top[..., :1])  # a person among the top is not their own rival; else the last is none
    mean = (top.sum(axis=-1, keepdims=True) - dropped) / rivals
    squares = (np.square(top).sum(axis=-1, keepdims=True) - np.square(dropped)) / rivals
    best = np.where(values < top[..., -1:], top[..., -1:], top[..., -2:-1] if top.shape[-1] > 1 else 0)
    return Crowd(mean, np.sqrt(np.maximum(squares - np.square(mean), 0)), best)


def inputs(evidence: Evidence, matches: Iterable[str], context: Iterable[str]) -> np.ndarray:
    """(people, inputs). First those in which the score rises: each match, its lead over the crowd, that lead in units
    of the crowd's spread, and its lead over the best rival. Then each crowd's level, the context, and how few rivals
    there are."""
    values = np.array([evidence.matches[name] for name in matches], np.float32)
    people, (crowd, deviation, closest) = values.shape[1], crowd_of(values)
    rivals = min(people - 1, CROWD)
    lead, margin = (values - crowd) * (rivals > 0), (values - closest) * (rivals > 0)
    standing = np.arcsinh(lead / (deviation + _LEAST_SPREAD))
    rest = [evidence.context[name] for name in context] + [1 / (rivals + 1)]
    columns = np.empty((len(rest), people), np.float32)
    for column, value in zip(columns, rest, strict=True):
        column[:] = value
    return np.vstack([values, lead, standing * (rivals / CROWD), margin, crowd, columns]).T


def rising_inputs(matches: int) -> int:
    return _RISING_PER_MATCH * matches


class Activations(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    trust: np.ndarray
    log_odds: np.ndarray


def forward(layers: Sequence[np.ndarray], rows: np.ndarray) -> Activations:
    """Two hidden layers, beside a sum of the matches in which the context says how far each is trusted."""
    first = np.tanh(rows @ layers[0][:-1] + layers[0][-1])
    second = np.tanh(first @ layers[1][:-1] + layers[1][-1])
    trust = np.maximum(first[..., 1 - len(layers[3]) :] @ layers[3][:-1] + layers[3][-1], 0)
    summed = np.concatenate([second, rows], axis=-1) @ layers[2][:-1] + layers[2][-1]
    return Activations(first, second, trust, summed + np.vecdot(trust, rows[..., : trust.shape[-1]]))


@dataclass(frozen=True, eq=False)
class Fusion:
    matches: np.ndarray
    context: np.ndarray
    """With ``matches``, the names of the evidence that it reads."""
    lowest: np.ndarray
    highest: np.ndarray
    """Inputs are kept within the range that was seen in fitting."""
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    """The layers of each network. The last row of each is its bias, and ``last`` also reads the inputs themselves."""
    trust: np.ndarray
    """From the first layer's units that read no match, to how much more each rising input counts."""
    centre: np.ndarray
    scale: np.ndarray
    """Of the inputs, which are standardised first."""
    sizes: np.ndarray
    levels: np.ndarray
    """For galleries of each of the ``sizes``, the log odds that score 1, 2 and 3."""

    @classmethod
    def load(cls, weights: Weights, name: str) -> Self:
        return cls(**{field.name: weights[f"{name}.{field.name}"] for field in fields(cls)})

    def log_odds(self, rows: np.ndarray) -> np.ndarray:
        rows = (rows.clip(self.lowest, self.highest) - self.centre) / self.scale
        networks = zip(self.first, self.second, self.last, self.trust, strict=True)
        return np.add.reduce([forward(layers, rows).log_odds for layers in networks]) / len(self.first)

    def calibrated(self, log_odds: np.ndarray, people: int) -> np.ndarray:
        """Past the largest gallery fitted, false accepts are taken to grow in step with the people."""
        one, two, three = (np.interp(np.log(people), np.log(self.sizes), level) for level in self.levels.T)
        decades = (log_odds - two) / np.where(log_odds < two, two - one, three - two)
        return 2 + decades - np.log10(max(people / self.sizes[-1], 1))

    def scores(self, evidence: Evidence) -> np.ndarray:
        rows = inputs(evidence, self.matches, self.context)
        return self.calibrated(self.log_odds(rows), len(rows))


@dataclass(frozen=True)
class UnlessBlurred:
    """For gradients in a photo. Blur leaves them only light and pose, so two blurred faces never score above 0."""

    scorer: Scorer

    def scores(self, evidence: Evidence) -> np.ndarray:
        scores, context = self.scorer.scores(evidence), evidence.context
        blurred = np.maximum(context["sharpness"], context["enrolled sharpness"]) < log_sharpness(LEAST_SHARPNESS)
        return np.where(blurred, -np.logaddexp(0, -scores), scores)


def contributions(scorer: Scorer, evidence: Evidence, person: int) -> dict[str, float]:
    """For each kind of evidence, how much of the person's score would go if it were no better than the crowd's."""
    score, found = scorer.scores(evidence)[person], {}
    for kind in dict.fromkeys(name.partition(".")[0] for name in evidence.matches):
        matches = {name: values.copy() for name, values in evidence.matches.items()}
        for name in (name for name in matches if name.partition(".")[0] == kind):
            matches[name][person] = crowd_of(matches[name]).mean[person]
        found[kind] = round(float(score - scorer.scores(Evidence(matches, evidence.context))[person]), 4)
    return found
