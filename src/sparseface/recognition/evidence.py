"""Combine the scales: who the probe is most like, and how rarely a stranger would look so like them.

The weights are constants of the method; docs/methods.md says how they were chosen.
"""

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.recognition import calibration
from sparseface.recognition.atoms import Atoms
from sparseface.recognition.robust import CLEAR, Findings
from sparseface.recognition.scales import background


def threshold(far: float) -> float:
    if not 0 < far < 1:
        raise SparsefaceError(f"the false-accept rate must lie between 0 and 1, such as 0.01, not {far}")
    return round(-float(np.log10(far)), 4)


def scores(atoms: Atoms, found: Findings) -> np.ndarray:
    """A score for each person. A stranger reaches the best one, ``s``, in under 1 of ``10**s`` probes."""
    merits = merit(atoms, found)
    best = int(merits.argmax())
    score = max(calibration.score(scale, value, len(merits)) for scale, value in strength(found, best).items())
    if np.count_nonzero(found.skin > max(CLEAR, 0.88 * found.skin.max())) > 1:
        score = min(score, 1.0)  # the probe shows two people's skin, so either name would be a guess
    return score - (merits[best] - merits) / 20


def merit(atoms: Atoms, found: Findings) -> np.ndarray:
    """What ranks the people. A scale that can be trusted takes over from the finer one before it."""
    if found.shape is None or len(found.skin) == 1:
        return 300 * (found.skin / (background(found.skin) + 1e-3))
    # More poses and more photos are more chances to match by luck.
    usual, luck = background(found.upright_skin) + 1e-3, 0.005 * np.log(atoms.counts)
    skin = np.maximum(found.upright_skin, found.skin - 0.45 * usual) - luck + luck.mean()
    # Under hard light or heavy cover the probe resembles nobody's shape, and its best match means nothing.
    trust = _step(background(found.shape.similarity) / found.visible, 0.485, 0.025)
    merits = 300 * np.maximum(skin / usual - 1, 0) ** 2 * (1 - 0.87 * trust) + skin
    merits += 80 * trust * found.shape.explained / found.visible
    if found.embedding is not None:
        trust *= _step(found.embedding.similarity.max(), 0.44, 0.05)
        merits = merits * (1 - 0.7 * trust) + trust * (25 * found.embedding.similarity + 25 * found.embedding.explained)
    return merits


def strength(found: Findings, person: int) -> dict[str, float]:
    """The evidence that the probe is ``person`` and no stranger, before calibration."""
    others = np.arange(len(found.skin)) != person

    def usual(values: np.ndarray) -> float:
        return float(np.sort(values[others])[-5:].mean()) if others.any() else 0.0

    def lead(values: np.ndarray) -> float:
        return float(values[person] - values[others].max()) * (1 - 1 / len(values)) if others.any() else 0.0

    gradients = float(found.skin[person]) - 0.4 * usual(found.skin)
    if found.shape is not None:
        gradients += 0.18 * lead(found.shape.explained) - 0.15 * usual(found.shape.similarity)
    elif others.any():
        gradients -= 0.035  # what those two terms come to for a right answer
    if found.embedding is None:
        return {"gradients": gradients}
    closeness, explained = found.embedding
    embedded = float(closeness[person]) - 0.1 * usual(closeness) + 0.1 * lead(explained) + 0.3 * gradients
    return {"gradients": gradients, "embedding": embedded}


def _step(value: float, middle: float, width: float) -> float:
    return float(0.5 + 0.5 * np.tanh((value - middle) / (2 * width)))
