"""Follow faces through a video, and name each track from its best frames together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sparseface.errors import UnreadableImageError
from sparseface.matching import coding
from sparseface.matching.comparison import Comparison, Enrolled, Probe, leaders
from sparseface.matching.embedding import unit
from sparseface.matching.pipeline import FITS, Pipeline, Verdict
from sparseface.parallel import with_help
from sparseface.recognition.locating import Locator, Scene, Sighting
from sparseface.vision.encoders import Embedding, stack
from sparseface.vision.faces import Box, Framer, overlap
from sparseface.vision.images import ImageLike, Picture, resize
from sparseface.vision.quality import NARROWEST_FACE, sharpness
from sparseface.vision.video import as_video, read_frames

STEP_SECONDS = 0.2  # between the frames that are searched
GAP_SECONDS = 2.0  # a face that is out of sight for longer starts a new track
SMALLEST_SHARE = 1 / 40  # of the geometric mean of a frame's sides: 36 pixels in 1080p
BEST_FRAMES = 5
IN_PLACE = 0.3  # the overlap with a track's last box from which a face is where that track should be
POOLING_COST = 0.4  # a mean of frames raises the closest strangers' scores by about this, so it is taken off
_THUMBNAIL = 24, 20


class Likeness(NamedTuple):
    """The least cosine at which a face continues a track."""

    in_place: float
    """Below it, the film has cut to someone else."""
    elsewhere: float


EMBEDDED, PIXELS = Likeness(0.25, 0.5), Likeness(0.7, 0.9)


class Glimpse(NamedTuple):
    sighting: Sighting
    frame: int
    quality: float
    look: np.ndarray
    """A unit vector that tells this face from the others in view."""


@dataclass(eq=False)
class Track:
    start: float
    end: float = 0
    trail: list[tuple[int, Box]] = field(default_factory=list)
    best: list[Glimpse] = field(default_factory=list)
    """The best first. No other pixels are kept."""
    latest: np.ndarray | None = None

    def add(self, glimpse: Glimpse, seconds: float) -> None:
        self.end, self.latest = seconds, glimpse.look
        self.trail.append((glimpse.frame, glimpse.sighting.detection.box))
        self.best = sorted([*self.best, glimpse], key=lambda each: -each.quality)[:BEST_FRAMES]

    def claim(self, glimpse: Glimpse, least: Likeness) -> float:
        """Positive if the face may continue this track, and the higher the surer."""
        assert self.latest is not None
        cosine = max(float(look @ glimpse.look) for look in (self.latest, self.best[0].look))
        in_place = overlap(self.trail[-1][1], glimpse.sighting.detection.box) >= IN_PLACE
        return cosine - (least.in_place if in_place else least.elsewhere)

    def pooled(self, pipeline: Pipeline) -> Sighting:
        """The best frame's face, with the mean embedding of the best frames if it has landmarks."""
        sighting, embedder = self.best[0].sighting, pipeline.embedder
        if sighting.probe.face.detection.landmarks is None:
            return sighting
        frames, probe = self.embeddings(pipeline), Probe(sighting.probe.face)
        views = frames.views.mean(axis=0)
        # Length stands for quality, and averaging must not shorten it.
        views *= np.linalg.norm(frames.views.mean(axis=1), axis=1).mean() / np.linalg.norm(views.mean(axis=0))
        probe.encodings[embedder.key] = Embedding(
            views, frames.cover.mean(axis=0), frames.landmarks[0], frames.sharpness.mean()
        )
        return sighting._replace(probe=probe)

    def embeddings(self, pipeline: Pipeline) -> Embedding:
        encodings = (each.sighting.probe.encoding(pipeline.embedder) for each in self.best)
        return stack(pipeline.embedder, encodings, len(self.best))

    def verdict(self, pipeline: Pipeline, enrolled: Enrolled) -> Verdict:
        """For a face with landmarks. The frames' mean gives the scores, and their joint code must agree.

        In that code each frame is a view, and JOBS makes all of them choose the same few enrolled photos. If those
        are someone else's, two people fit.
        """
        verdict = pipeline.for_photos[-1].verdict(Comparison(self.pooled(pipeline).probe, enrolled))
        if len(self.best) == 1:
            return verdict
        index = pipeline.matchers.embedding.index
        photos, frames = enrolled.once(index).photos.vectors, index.space.describe(self.embeddings(pipeline)).vectors
        coded = leaders(np.argsort(-photos @ frames.mean(axis=0)), enrolled.labels, coding.PER_PERSON, coding.CODED)
        energy = coding.explained(np.array([[*photos[coded], frame] for frame in frames], np.float32))
        chosen, scores = int(np.bincount(enrolled.labels[coded], energy).argmax()), verdict.scores - POOLING_COST
        disagrees = chosen != scores.argmax() and scores.max() >= FITS and verdict.rival is None
        return verdict._replace(scores=scores, rival=chosen if disagrees else verdict.rival)


class Tracker:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.least = pipeline, EMBEDDED if pipeline.deep else PIXELS
        self.open: list[Track] = []

    def see(self, scene: Scene) -> list[Track]:
        """Take the next frame, and return the tracks that are over."""
        glimpses, seconds = self.glimpses(scene), scene.picture.seconds or 0
        claims = [(t.claim(glimpse, self.least), k, t) for k, glimpse in enumerate(glimpses) for t in self.open]
        owners: dict[int, Track] = {}
        for claim, k, track in sorted(claims, key=lambda each: -each[0]):
            if claim > 0 and k not in owners and track not in owners.values():
                owners[k] = track
        for k, glimpse in enumerate(glimpses):
            if k not in owners:
                owners[k] = Track(seconds)
                self.open.append(owners[k])
            owners[k].add(glimpse, seconds)
        over = [track for track in self.open if seconds - track.end > GAP_SECONDS]
        self.open = [track for track in self.open if track not in over]
        return over

    def glimpses(self, scene: Scene) -> list[Glimpse]:
        return [self._glimpse(each, scene.picture.page or 0) for each in scene.subjects() if not each.doubtful]

    def _glimpse(self, sighting: Sighting, frame: int) -> Glimpse:
        face = sighting.probe.face
        if not self.pipeline.deep:
            framed = Framer(face)()
            small = resize(framed, _THUMBNAIL).ravel()
            return Glimpse(sighting, frame, face.detection.confidence * sharpness(framed), unit(small - small.mean()))
        quick = self.pipeline.matchers.quick
        vector = sighting.probe.encoding(quick.embedder).views[0]
        quality = face.detection.confidence * float(np.linalg.norm(vector))
        return Glimpse(sighting, frame, quality, quick.index.space.whiten(vector))


def scenes_and_tracks(locator: Locator, source: ImageLike) -> Iterator[Scene | Track]:
    """A scene for each page of a still image; for a video or animation, each track as it ends.

    If the file breaks off, the tracks so far come before the error.
    """
    tracker = Tracker(locator.pipeline)

    def searched(picture: Picture) -> Scene:
        usual = max(round(SMALLEST_SHARE * math.sqrt(math.prod(picture.pixels.shape[:2]))), NARROWEST_FACE)
        # A frame is at full size already, so there is nothing more to read.
        scene = Scene(replace(locator, min_face=locator.min_face or usual), picture, lambda _: picture)
        tracker.glimpses(scene)  # the slow part, whose embeddings the scene keeps
        return scene

    scenes = with_help(searched, read_frames(source, STEP_SECONDS)) if as_video(source) else locator.pages(source)
    try:
        for scene in scenes:
            yield from [scene] if scene.picture.seconds is None else tracker.see(scene)
    except UnreadableImageError:
        yield from tracker.open
        raise
    yield from tracker.open
