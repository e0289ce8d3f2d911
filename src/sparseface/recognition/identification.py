"""From the faces in a scene to verdicts and results. Commands, the library and evaluation all come this way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import NamedTuple

import numpy as np

from sparseface.errors import UnreadableImageError
from sparseface.matching.comparison import Enrolled
from sparseface.matching.pipeline import Method, Pipeline, Verdict
from sparseface.parallel import batched
from sparseface.recognition.locating import Locator, Scene, Sighting
from sparseface.recognition.results import Candidate, Result
from sparseface.recognition.tracking import Track, scenes_and_tracks
from sparseface.vision.formats import NotAnImageError
from sparseface.vision.images import ImageLike, describe
from sparseface.vision.quality import is_poor

BATCH = 8  # images to a task
SUGGESTIVE = 1.0  # the score from which something that no detector is sure of is reported as a face
LIKELY = 0.35  # or YuNet's confidence; a tenth of heavily covered faces lie between this and a sure detection
TOO_POOR = "the face is too small or blurred"


class Finding(NamedTuple):
    sighting: Sighting
    verdict: Verdict

    @property
    def score(self) -> float:
        return float(self.verdict.scores.max())


class _Page(NamedTuple):
    blank: Result
    """Its result if it shows no face. A face's result is this one, filled in."""
    scene: Scene


@dataclass(frozen=True)
class Identifier:
    locator: Locator
    method: Method
    enrolled: Enrolled
    threshold: float
    top: int = 3

    def identify(self, batch: Sequence[tuple[int, ImageLike]]) -> list[Result]:
        """The results for some numbered images."""
        parts = chain.from_iterable(starmap(self._read, batch))
        # Pages are judged a few at a time, since a long document must not be held whole.
        results = chain.from_iterable(map(self._results, batched(parts, len(batch))))
        return sorted(results, key=lambda r: (r.index, r.status == "unreadable", r.start or 0))

    def _read(self, index: int, image: ImageLike) -> Iterator[_Page | Result]:
        """The image's pages, and the results of its tracks or of a failure."""
        blank, seen = Result(describe(image), "no_face", index=index), None
        try:
            for seen in scenes_and_tracks(self.locator, image):
                if isinstance(seen, Track):
                    yield self._track_result(blank, seen)
                else:
                    yield _Page(replace(blank, frame=seen.picture.page), seen)
            if seen is None:  # a video without a face
                yield blank
        except NotAnImageError:
            return
        except UnreadableImageError as error:
            yield replace(blank, status="unreadable", reason=str(error))

    def _results(self, parts: list[_Page | Result]) -> list[Result]:
        pages = [part for part in parts if isinstance(part, _Page)]
        results = [part for part in parts if isinstance(part, Result)]
        for page, findings in zip(pages, self.examine([page.scene for page in pages]), strict=True):
            results += [self.result(page.blank, finding) for finding in findings] or [page.blank]
        return results

    def _track_result(self, blank: Result, track: Track) -> Result:
        """Without landmarks, or by one of the papers' methods, a track is judged by its best frame."""
        sighting, frame = track.best[0].sighting, track.best[0].frame
        if isinstance(self.method, Pipeline) and sighting.probe.face.detection.landmarks is not None:
            finding = Finding(sighting, track.verdict(self.method, self.enrolled))
        else:
            (finding,) = self._judge([sighting])
        return replace(self.result(blank, finding), frame=frame, start=track.start, end=track.end, trail=track.trail)

    def examine(self, scenes: Sequence[Scene]) -> list[list[Finding]]:
        """The faces of each scene, the most prominent first."""
        judged = iter(self._judge([sighting for scene in scenes for sighting in scene.sightings]))
        return [self._credible(scene, [next(judged) for _ in scene.sightings]) for scene in scenes]

    def result(self, blank: Result, finding: Finding) -> Result:
        (sighting, verdict), people = finding, self.enrolled.people
        order = np.argsort(-verdict.scores, kind="stable")[: self.top]
        ranked = [Candidate(people[k], round(float(verdict.scores[k]), 4)) for k in order]
        named, reason = verdict.named(self.threshold) is not None, None
        if verdict.rival is not None:
            reason = f"two people fit: {ranked[0].name} and {people[verdict.rival]}"
        elif not named and is_poor(sighting.probe.face):
            reason = TOO_POOR
        box, landmarks, _ = sighting.detection
        return replace(
            blank, status="match" if named else "unknown", name=ranked[0].name if named else None, reason=reason,
            score=ranked[0].score, threshold=self.threshold, candidates=ranked, box=self.locator.box or box,
            landmarks=None if landmarks is None else [(x, y) for x, y in landmarks.round(1).tolist()],
        )  # fmt: skip

    def _judge(self, sightings: Sequence[Sighting]) -> list[Finding]:
        verdicts = self.method.judge([sighting.probe for sighting in sightings], self.enrolled, self.threshold)
        return list(map(Finding, sightings, verdicts))

    def _credible(self, scene: Scene, found: list[Finding]) -> list[Finding]:
        """A doubtful face needs some score or confidence. A supposed crop that gets no name may be a scene."""
        if found and found[0].sighting.doubtful:
            best = max(found, key=lambda finding: finding.score)
            if best.score >= min(SUGGESTIVE, self.threshold):
                return [best]
            face = found[0].sighting.probe.face
            return found[:1] if face.detection.landmarks is not None and face.detection.confidence >= LIKELY else []
        if found and found[0].verdict.named(self.threshold) is None and (inside := self._judge(scene.within_crop())):
            return inside if inside[0].score > found[0].score else found
        return found
