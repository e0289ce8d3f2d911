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
    """A score for each person. A stranger reaches ``s`` in under 1 of ``10**s`` probes."""
    order = np.argsort(-merit(atoms, found), kind="stable")
    values = np.max([calibration.score(scale, evidence) for scale, evidence in strength(found).items()], axis=0)
    if np.count_nonzero(found.skin > 0.83 * max(CLEAR, found.skin.max())) > 1:
        values = np.minimum(values, 1)  # the probe shows two people's skin, so either name would be a guess
    # Nobody scores above a person of more merit.
    values[order] = np.minimum.accumulate(values[order]) - 1e-3 * np.arange(len(order))
    return values


def merit(atoms: Atoms, found: Findings) -> np.ndarray:
    """What ranks the people. A scale that can be trusted takes over from the finer one before it."""
    if found.shape is None or len(found.skin) == 1:
        return found.skin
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


def strength(found: Findings) -> dict[str, np.ndarray]:
    """For each person, the evidence that the probe is they and no stranger, before calibration."""
    people = len(found.skin)

    def rivals(values: np.ndarray, count: int) -> np.ndarray:
        """The mean of the best ``count`` others."""
        top = np.sort(values)[-count - 1 :].astype(float)
        return (top.sum() - np.maximum(values, top[0])) / max(len(top) - 1, 1)

    def lead(values: np.ndarray) -> np.ndarray:
        return (values - rivals(values, 1)) * (1 - 1 / people)

    gradients = found.skin - 0.4 * rivals(found.skin, 5)
    if found.shape is not None:
        alike = rivals(found.shape.similarity, 5)
        gradients += 0.18 * lead(found.shape.explained) - 0.15 * alike
    elif people > 1:  # what those two terms come to for a right answer, and for a wrong one
        gradients -= np.where(found.skin == found.skin.max(), 0.035, 0.12)
    if found.embedding is None:
        return {"gradients": gradients}
    closeness, explained = found.embedding
    # A probe that is like everyone, in embedding or in shape, must be all the more like the one.
    embedded = closeness + 0.4 * lead(explained) + 0.6 * gradients - 0.3 * (rivals(closeness, 5) + alike)
    # The network wants a margin. Without one it finds strangers more alike, so crops have their own calibration.
    return {"gradients": gradients, "crop embedding" if found.cropped else "embedding": embedded}


def _step(value: float, middle: float, width: float) -> float:
    return float(0.5 + 0.5 * np.tanh((value - middle) / (2 * width)))
