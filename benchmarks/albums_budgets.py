"""Seconds and memory with 100,000 scanned faces, and for a minute of video."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from albums_sets import REPORT_SEED, collection
from albums_tracks import write_clip
from common import machine
from people import everyone
from PIL import Image

from sparseface import Album, Recognizer
from sparseface.matching import pipeline
from sparseface.recognition.database import Access, Database
from sparseface.recognition.locating import Locator
from sparseface.recognition.scanning import portrait_of
from sparseface.recognition.scans import FileRow, Scans, Span
from sparseface.vision.encoders import Embedding
from sparseface.vision.images import resize

FACES, PEOPLE = 100_000, 30_000
MINUTE, RATE = 60, 30
# Each runs in a process of its own, in this order. Only the last line of each is timed.
STEPS = {
    "Group every face": ("album._namer.regroup()", "60 s, 2 GB"),
    "Name the largest group, and match the rest": ("album.label('Ada', group=album.groups(limit=1)[0].number)", ""),
    "Scan again, with nothing changed": ("album.scan('photos')", "5 s"),
    "The first search by an example": ("album.search('example.png')", "1 s"),
    "A further search": ("album.search('example.png')\nalbum.search('example.png')", "1 s"),
    "A page each of people, groups and a person's faces": (
        "album.people(limit=50), album.groups(limit=50), album.faces(name='Ada', limit=50)",
        "0.5 s",
    ),
    "Identify one minute of 1080p video with two people": (
        "assert len({r.name for r in Recognizer.open('two.gallery').identify('clip.mp4')} - {None}) == 2",
        "30 s",
    ),
}
TIMED = """
import json, re, sys, time, cv2
from sparseface import Album, Recognizer
cv2.setNumThreads(1)
album, (*before, timed) = Album("large.gallery"), sys.argv[1].splitlines()
Recognizer().verify("example.png", "example.png")  # loads the networks
exec("\\n".join(before))
start = time.perf_counter()
exec(timed)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([time.perf_counter() - start, int(peak) / 2**20]))
"""


def made_up_people(rng):
    """Who each face is, and its two views. People differ as LFW-fit's do, and their photos vary as those do."""
    names, found, real = collection("LFW-fit, probes masked")
    names, vectors = names[found], real.views.mean(axis=1)
    own = {name: vectors[names == name] for name in dict.fromkeys(names) if np.count_nonzero(names == name) > 1}
    within = np.concatenate([(v - v.mean(axis=0)) * np.sqrt(len(v) / (len(v) - 1)) for v in own.values()])
    variances, axes = np.linalg.eigh(np.cov(vectors.T) - np.cov(within.T))
    centres = vectors.mean(axis=0) + rng.normal(size=(PEOPLE, len(axes))) * np.sqrt(variances.clip(0)) @ axes.T
    often = 1 / np.arange(1, PEOPLE + 1)
    people = rng.choice(PEOPLE, FACES, p=often / often.sum())
    faces = centres[people] + rng.multivariate_normal(np.zeros(len(axes)), np.cov(within.T), FACES)
    return people, faces.astype(np.float32)[:, None].repeat(2, axis=1)


def fill(folder, image):
    """The files are empty stand-ins, which a scan only looks at from outside."""
    robust, database = pipeline.default(), Database(folder / "large.gallery")
    portrait = portrait_of(Locator(robust).first_page(image).sightings[0], robust)
    people, views = made_up_people(np.random.default_rng(REPORT_SEED))
    _, *rest = portrait.encodings[robust.embedder.key]
    with database.transaction(Access.CREATE) as db:
        scans = Scans(database, db)
        for k, own in enumerate(views):
            path = folder / f"photos/{k // 500}/IMG_{k}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            file = scans.add_file(FileRow(0, os.fsencode(path), None, 0, path.stat().st_mtime_ns, f"{k:064}", b"/"))
            encodings = portrait.encodings if not k else {robust.embedder.key: Embedding(own, *rest)}
            scans.add_face(file, portrait._replace(encodings=encodings), Span())
    return people


def film(first, second):
    backdrop = resize(np.random.default_rng(0).integers(60, 200, (27, 48, 3), np.uint8), (1080, 1920))
    faces = [resize(image, (450, 450)) for image in (first, second)]
    for k in range(MINUTE * RATE):
        frame, drift = backdrop.copy(), round(150 * np.sin(k / RATE))
        for left, face in zip((300 + drift, 1150 - drift), faces, strict=True):
            frame[300:750, left : left + 450] = face
        yield frame


def measure():
    lfw, steps = everyone("LFW-200"), {}
    two = lfw.select(name=lfw.select(role="gallery").people[:2])
    gallery, probes = two.select(role="gallery"), two.select(role="probes")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        Image.fromarray(probes.images[0]).save(folder / "example.png")
        people = fill(folder, gallery.images[0])
        size = (folder / "large.gallery").stat().st_size / FACES
        Recognizer().enroll(gallery.images, gallery.names, cropped=False).save(folder / "two.gallery")
        write_clip(folder / "clip.mp4", film(probes.images[0], probes.images[-1]), RATE)
        for title, (code, _) in STEPS.items():
            steps[title] = json.loads(subprocess.check_output([sys.executable, "-c", TIMED, code], cwd=folder))
            if len(steps) == 1:
                groups = [face.group or -face.id for face in Album(folder / "large.gallery").faces()]
    grouped = precision_and_recall(groups, people)
    return {"steps": steps, "bytes": size, "people": len(set(people)), "grouped": grouped, "machine": machine()}


def precision_and_recall(groups, people):
    def sizes(*labels):
        _, which, counts = np.unique(np.column_stack(labels), axis=0, return_inverse=True, return_counts=True)
        return counts[which.ravel()]

    return [100 * np.mean(sizes(groups, people) / sizes(whole)) for whole in (groups, people)]


def write(page, figures):
    page.text(
        "## Budgets",
        f"A gallery of {FACES:,} scanned faces in as many files, with made-up embeddings of {figures['people']:,} "
        "people, a few of whom have thousands of photos and most one or two. Times are elapsed, without "
        "starting Python and loading the networks. Memory is the peak of the whole process.",
        f"Measured on {figures['machine']}.",
    )
    page.table(
        ["Work", "Seconds", "GB", "Budget"],
        ([title, f"{seconds:.2f}", f"{gb:.2f}", STEPS[title][1]] for title, (seconds, gb) in figures["steps"].items()),
    )
    page.text(
        "The file takes {:,.0f} bytes a face; the budget is 8 KB. The groups of these made-up people have a BCubed "
        "precision of {:.1f} and a recall of {:.1f}.".format(figures["bytes"], *figures["grouped"])
    )
