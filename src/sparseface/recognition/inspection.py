"""Look at the faces of a photo one by one, also before anyone is enrolled."""

from collections.abc import Iterator
from dataclasses import replace

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.matching import pipeline
from sparseface.recognition.explanation import explain_finding
from sparseface.recognition.locating import Locator
from sparseface.recognition.recognizer import Recognizer
from sparseface.recognition.results import Explanation, Result
from sparseface.recognition.tracking import Track, scenes_and_tracks
from sparseface.vision.faces import Box, overlap
from sparseface.vision.images import ImageLike, describe

RUNNERS_UP = 4


def faces_in(recognizer: Recognizer, image: ImageLike, top: int = 3) -> list[Result]:
    """As ``identify``. With nobody enrolled, each face is unknown and has no score."""
    if recognizer.photos:
        return recognizer.identify([image], top=top)
    try:
        return list(_unknown_faces(image)) or [Result(describe(image), "no_face")]
    except UnreadableImageError as error:
        return [Result(describe(image), "unreadable", reason=str(error))]


def explain_face(recognizer: Recognizer, image: ImageLike, near: Box | None = None) -> Explanation:
    """Why the face that ``identify`` found ``near`` a box got its answer; without one, the most prominent face.

    The ``box`` of ``Recognizer.explain`` aligns the face anew, and so would explain a slightly different score.
    """
    identifier = recognizer.identifier(1 + RUNNERS_UP)
    (findings,) = identifier.examine([identifier.locator.first_page(image)])
    shares = [overlap(near, finding.sighting.detection.box) if near else 1 for finding in findings]
    if not any(shares):
        raise SparsefaceError("found no face there to explain")
    chosen, blank = findings[shares.index(max(shares))], Result(describe(image), "unknown")
    return explain_finding(identifier, chosen, blank, recognizer.photos, len(findings) - 1)


def _unknown_faces(image: ImageLike) -> Iterator[Result]:
    unknown = Result(describe(image), "unknown")
    for seen in scenes_and_tracks(Locator(pipeline.default()), image):
        if isinstance(seen, Track):
            best = seen.best[0]
            yield replace(unknown, box=best.sighting.detection.box, frame=best.frame, start=seen.start, end=seen.end)
        else:
            found = (sighting.detection.box for sighting in seen.sightings if not sighting.doubtful)
            yield from (replace(unknown, box=box, frame=seen.picture.page) for box in found)
