"""Whether two images show one person: each face is identified in a gallery that holds the other alone."""

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.matching.comparison import Enrolled, InMemory, Probe
from sparseface.matching.pipeline import Pipeline
from sparseface.recognition.enrolment import has_clear_subject
from sparseface.recognition.identification import TOO_POOR
from sparseface.recognition.locating import Locator, framing_of, look_cropped
from sparseface.recognition.results import Verification
from sparseface.vision.images import ImageLike, describe
from sparseface.vision.quality import is_poor


def verify(
    first: ImageLike, second: ImageLike, pipeline: Pipeline, threshold: float, cropped: bool | None = None
) -> Verification:
    faces = [
        only_face(image, pipeline, cropped, f"the {place} image")
        for image, place in [(first, "first"), (second, "second")]
    ]
    score = pair_score(faces[0], faces[1], pipeline, threshold)
    poor = score < threshold and any(is_poor(each.face) for each in faces)
    return Verification(score >= threshold, score, threshold, TOO_POOR if poor else None)


def pair_score(first: Probe, second: Probe, pipeline: Pipeline, threshold: float) -> float:
    """The mean of both directions, so that the order does not matter."""
    thorough, ways = pipeline.thorough(), [(first, second), (second, first)]
    return round(sum(float(thorough.judge([a], alone(b), threshold)[0].scores[0]) for a, b in ways) / 2, 4)


def alone(face: Probe) -> Enrolled:
    return Enrolled([""], InMemory([face]))


def only_face(image: ImageLike, pipeline: Pipeline, cropped: bool | None, called: str = "the image") -> Probe:
    """The image's one face, or the one that is plainly its subject."""
    called = describe(image) or called
    framing = framing_of(look_cropped([image], pipeline) if cropped is None else cropped, [])
    try:
        found = [each for each in Locator(pipeline, framing).first_page(image).subjects() if not each.doubtful]
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{called}: {error}") from error
    if not found:
        raise SparsefaceError(f"{called}: no face found. If the image is a face and nothing else, use --cropped")
    if not has_clear_subject(found):
        raise SparsefaceError(f"{called}: it shows {len(found)} faces and none is clearly the subject; crop it to one")
    return found[0].probe
