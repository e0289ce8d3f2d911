"""Tracks beside their single frames, on clips composed from photos."""

import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from albums_sets import FITTING_SEED, REPORT_SEED, subject
from common import on_every_core
from people import everyone, fitting

from sparseface.experiments import covers, scenarios
from sparseface.matching import pipeline
from sparseface.matching.comparison import Enrolled, InMemory
from sparseface.matching.pipeline import FITS
from sparseface.recognition import tracking
from sparseface.recognition.locating import Locator
from sparseface.vision.video import read_frames

CLIPS, FRAMES, SIZE = 60, 8, (224, 192)
ENROLLED, GALLERIES = 200, {1: 40, 10: 10, 100: 2}  # people in a gallery, and how many such galleries
POOLED = (2, tracking.BEST_FRAMES)


def frames(image, landmarks, rng, hard):
    """The photo drifts, turns and flickers. In a hard clip, each frame is also blurred and partly covered."""
    for k in range(FRAMES):
        shown = image
        if hard:
            covered = covers.patch(image, landmarks, rng, rng.uniform(0.1, 0.35), scenarios.texture(rng)).image
            shown = cv2.GaussianBlur(covered, (0, 0), rng.uniform(0.5, 2))
        matrix = cv2.getRotationMatrix2D((75, 75), rng.normal(0, 6), rng.uniform(0.9, 1.1))
        matrix[:, 2] += 15 + 5 * k, 20
        frame = cv2.warpAffine(shown, matrix, SIZE, borderValue=(128,) * 3) * rng.uniform(0.8, 1.1)
        yield (frame + rng.normal(0, 4, frame.shape)).clip(0, 255).astype(np.uint8)


def write_clip(path, pictures, rate):
    writer = None
    for picture in pictures:
        writer = writer or cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, picture.shape[1::-1])
        writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
    writer.release()


def watched(image, landmarks, rng, hard):
    """The clip's tracks, and the faces in each of its frames."""
    with tempfile.TemporaryDirectory() as folder:
        write_clip(path := Path(folder, "clip.mp4"), frames(image, landmarks, rng, hard), 1 / tracking.STEP_SECONDS)
        tracks = list(tracking.scenes_and_tracks(Locator(pipeline.default()), path))
        scenes = [Locator(pipeline.default()).first_page(picture.pixels) for picture in read_frames(path)]
    return tracks, [[each.probe for each in scene.sightings if not each.doubtful] for scene in scenes]


def claims(clip, enrolled, person):
    """The score with which the clip's frames, and then its tracks, get that name, or for None any name."""

    def claim(verdict):
        best = verdict.named(-np.inf)
        return verdict.scores[best] if best is not None and person in (None, enrolled.people[best]) else -np.inf

    (tracks, by_frame), robust = clip, pipeline.default()
    singles = [robust.judge(faces, enrolled, FITS) for faces in by_frame]
    pooled = [[replace(t, best=t.best[:most]).verdict(robust, enrolled) for t in tracks] for most in POOLED]
    return [max(map(claim, verdicts), default=-np.inf) for verdicts in singles + pooled]


def trial(data):
    faces, seed = (fitting(data), FITTING_SEED) if data == "LFW-fit" else (everyone(data), REPORT_SEED)
    rng, gallery = np.random.default_rng(seed), faces.select(role="gallery")
    people = rng.permutation(faces.select(role="probes").people)[:ENROLLED].tolist()
    photo = {name: subject(gallery.select(name=name).images[0]) for name in people}

    def enrolled(names):
        return Enrolled(names, InMemory(photo[name] for name in names))

    everybody, rows = enrolled(people), {}
    others = [
        enrolled(rng.permutation(people[CLIPS:])[:size].tolist()) for size, n in GALLERIES.items() for _ in range(n)
    ]
    for kind in "clear", "hard":
        known, strangers, tracks = [], [], 0
        for name in people[:CLIPS]:
            own = faces.select(name=name, role="probes")
            clip = watched(own.images[0], own.facts["landmarks"][0], rng, kind == "hard")
            known.append(claims(clip, everybody, name))
            strangers += [claims(clip, each, None) for each in others]
            tracks += len(clip[0])
        rows[kind] = {
            "tracks": tracks / CLIPS,
            "right": shares(known, FITS),
            "strangers": shares(strangers, FITS),
            "strangers at 0.1": shares(strangers, 1),
        }
    return rows


def shares(scores, threshold):
    named = 100 * (np.array(scores) >= threshold).mean(axis=0)
    return [named[:FRAMES].mean(), *named[FRAMES:]]


def measure():
    data = "LFW-fit", "LFW-200"
    return dict(zip(data, on_every_core(trial, data), strict=True))


def write(page, figures):
    page.text(
        "## Tracks",
        f"Each row is {CLIPS} composed MPEG-4 clips of {FRAMES} frames, in which one photo drifts, turns and flickers. "
        "In a hard clip each frame is also blurred, and 10 to 35% of the face is covered at a new place. A real head "
        "turns in depth, which these do not show.",
        f"A clip is asked of a gallery of {ENROLLED} people with one photo each, and as a stranger of "
        f"{sum(GALLERIES.values())} galleries of 1 to 100 others. It counts as named if any of its tracks is, "
        "and a frame if any of its faces is; some photos show a bystander. Each cell "
        f"is: single frames / the {POOLED[0]} best together / the {POOLED[1]} best together, as `identify` does. "
        f"`tracking.POOLING_COST` ({tracking.POOLING_COST}) was chosen on LFW-fit.",
    )
    page.table(
        ["Clips", "Tracks a clip", "Named rightly", "Strangers named", "Strangers named at --far 0.1"],
        (
            [f"{name}, {kind}", f"{tracks:.2f}", *(" / ".join(f"{v:.2f}" for v in cell) for cell in cells)]
            for name, rows in figures.items()
            for kind, (tracks, *cells) in ((kind, row.values()) for kind, row in rows.items())
        ),
    )
