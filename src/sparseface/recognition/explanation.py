"""A result with its reasons, pictured in the face's box."""

from collections.abc import Sequence

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.matching.comparison import Comparison
from sparseface.matching.fusion import contributions
from sparseface.matching.papers import PaperMethod
from sparseface.matching.pipeline import Verdict
from sparseface.recognition.identification import Finding, Identifier
from sparseface.recognition.locating import Scene
from sparseface.recognition.photos import Photo
from sparseface.recognition.reasons import by_embedding, by_gradients
from sparseface.recognition.reasons.reconstruction import USED, Reasons
from sparseface.recognition.results import Explanation, Result, UsedPhoto
from sparseface.vision.faces import FRAME, UPRIGHT, Framer, to_frame
from sparseface.vision.images import resize, to_bytes
from sparseface.vision.landmarks import moved, scaling

_LEAST_WEIGHT = 0.01  # of the code, for a photo to be shown


def explain(identifier: Identifier, scene: Scene, blank: Result, photos: Sequence[Photo]) -> Explanation:
    if not scene.sightings:
        raise SparsefaceError("the image is blank, so there is nothing to explain")
    (findings,) = identifier.examine([scene])
    if not findings:
        raise SparsefaceError("found no face to explain; use --cropped if the image is a face alone, or --box")
    return explain_finding(identifier, findings[0], blank, photos, len(findings) - 1)


def explain_finding(
    identifier: Identifier, finding: Finding, blank: Result, photos: Sequence[Photo], other_faces: int
) -> Explanation:
    result, face = identifier.result(blank, finding), finding.sighting.probe.face
    comparison, verdict = Comparison(finding.sighting.probe, identifier.enrolled), finding.verdict
    reasons, person = _reasons(identifier, comparison, verdict), int(verdict.scores.argmax())
    weights = abs(reasons.coefficients) / (abs(reasons.coefficients).sum() or 1)
    heaviest = [k for k in np.argsort(-weights)[:USED].tolist() if weights[k] >= _LEAST_WEIGHT]
    used = [
        UsedPhoto(photos[k].name, photos[k].source, float(weights[k]), to_bytes(Framer(enrolled)()))
        for k, enrolled in zip(heaviest, identifier.enrolled.source.faces(heaviest), strict=True)
    ]
    assert result.box
    framer, is_upright = Framer(face), finding.sighting.to_photo[0, 0] != 0
    shape = (result.box[3], result.box[2]) if is_upright else (result.box[2], result.box[3])
    probe, aligned, mask, rebuilt = (
        to_bytes(resize(picture.astype(np.float32), shape))
        for picture in (framer(), framer(reasons.pose), 255 * reasons.mask, reasons.reconstruction)
    )
    to_picture = scaling(FRAME, shape) @ to_frame(face.box)
    return Explanation(
        **vars(result), probe=probe, aligned=aligned, mask=mask > 127, reconstruction=rebuilt, photos=used,
        coefficients=reasons.coefficients, other_faces=other_faces,
        marks=None if reasons.landmarks is None else moved(reasons.landmarks, to_picture),
        evidence=contributions(stage.scorer, stage.evidence(comparison), person) if (stage := verdict.stage) else {},
    )  # fmt: skip


def _reasons(identifier: Identifier, comparison: Comparison, verdict: Verdict) -> Reasons:
    if isinstance(identifier.method, PaperMethod):
        dictionary = comparison.enrolled.once(identifier.method.dictionary)
        (code,) = dictionary.code([comparison.probe.face])
        return Reasons(code.coefficients, code.mask, dictionary.picture(comparison.probe.face, code), UPRIGHT)
    matchers = identifier.locator.pipeline.matchers
    if verdict.stage and matchers.upright in verdict.stage.matchers:
        return by_gradients(comparison, matchers, int(verdict.scores.argmax()))
    return by_embedding(comparison, matchers)
