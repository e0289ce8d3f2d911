"""``verify`` on MFR2's pairs, and on strangers who share a damage."""

import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from albums_sets import REPORT_SEED
from common import data_path
from people import everyone

from sparseface.errors import SparsefaceError
from sparseface.experiments import protocols
from sparseface.matching import pipeline
from sparseface.matching.pipeline import FITS
from sparseface.recognition.verification import alone, only_face, pair_score

SHARED = ("blur3", "pixelate4", "watermark20", "mask", "mesh30")
PEOPLE = 30


def face_in(image):
    with suppress(SparsefaceError):
        return only_face(image, pipeline.default(), None)


def score(first, second):
    return pair_score(first, second, pipeline.default(), FITS) if first and second else -np.inf


def mfr2():
    faces = everyone("MFR2")
    by_file = {Path(file).stem: face_in(image) for file, image in zip(faces.files, faces.images, strict=True)}
    with zipfile.ZipFile(data_path("mfr2.zip")) as archive:
        lines = archive.read(next(n for n in archive.namelist() if n.endswith("pairs.txt"))).decode().splitlines()
    pairs = [words if len(words) == 4 else [*words[:2], words[0], words[2]] for words in map(str.split, lines) if words]
    scores = np.array([score(by_file[f"{a}_{int(i):04}"], by_file[f"{b}_{int(j):04}"]) for a, i, b, j in pairs])
    same = np.array([a == b for a, _, b, _ in pairs])
    one_percent = np.sort(scores[~same])[::-1][np.count_nonzero(~same) // 100]
    shares = scores[same] > one_percent, scores[same] >= FITS, scores[~same] >= FITS
    return [len(pairs), *(100 * share.mean() for share in shares)]


def shared(damage):
    faces = everyone("LFW-200")
    faces = faces.select(name=faces.select(role="gallery").people[:PEOPLE])
    trial = protocols.build(faces, f"shared-{damage}", None, REPORT_SEED)
    sides = [
        [face_in(side.select(name=name).images[0]) for name in faces.people] for side in (trial.gallery, trial.probes)
    ]
    robust, same = pipeline.default(), np.eye(PEOPLE, dtype=bool)
    verified = np.array([[score(a, b) >= FITS for b in sides[1]] for a in sides[0]])
    named = [
        [bool(a and b) and robust.judge([b], alone(a), FITS)[0].scores[0] >= FITS for b in sides[1]] for a in sides[0]
    ]
    return [damage, *(100 * share.mean() for share in (verified[same], verified[~same], np.array(named)[~same]))]


def measure():
    return {"MFR2": mfr2(), "shared": [shared(damage) for damage in SHARED]}


def write(page, figures):
    count, *shares = figures["MFR2"]
    page.text("## Pairs", f"MFR2's {count} pairs, half of them of one person. No weight was fitted on MFR2.")
    titles = "Accepted at 1% false accepts", "Accepted at the default", "False accepts at the default"
    page.table(
        ["", "Measured", "Target"], zip(titles, map("{:.1f}".format, shares), (99, 95, "at most 1"), strict=True)
    )
    page.text(
        f"Both photos of a pair with the same damage: two photos each of {PEOPLE} people of LFW-200, so {PEOPLE} pairs "
        f"of one person and {PEOPLE * (PEOPLE - 1)} of strangers. `identify` has one photo enrolled and "
        "meets the same pairs."
    )
    page.table(
        ["Damage", "One person accepted", "Strangers accepted", "Strangers named by identify"],
        ([damage, *map("{:.1f}".format, shares)] for damage, *shares in figures["shared"]),
    )
