"""The other recognisers, each with the nearest photo, its best alignment and its best threshold for the row."""

import pickle
from functools import cache

import numpy as np
from common import ask, stored
from people import joined

from sparseface.experiments.bench import thin
from sparseface.vision import networks
from sparseface.vision.detection import prominence
from sparseface.vision.faces import Detection
from sparseface.vision.images import grey, resize
from sparseface.vision.landmarks import chip, to_chip

NAMES = ("SFace", "dlib", "LBPH")
CONFIDENCE = 0.3
MOST_PROBES = 240  # of a row of crops, for dlib and LBPH, which are slow


def figures(trial, cropped, names=NAMES):
    """For each peer: rank 1, and right names with at most 1% of strangers named."""
    few = trial._replace(probes=thin(trial.probes, MOST_PROBES)) if cropped else trial
    peers = ("SFace", _sface, trial), ("dlib", _dlib, few), ("LBPH", _lbph, few)
    return {name: _kept(name, peer, own, cropped) for name, peer, own in peers if name in names}


@cache
def _detected(content, shape, enlarged):
    """As OpenCV's sample detects, but on a close-up reduced, and choosing the face as we do."""
    image = np.frombuffer(content, np.uint8).reshape(shape)
    zoom = min(320 / max(shape), 2 if enlarged else 1)
    rows = networks.yunet()(resize(image, (round(zoom * shape[0]), round(zoom * shape[1]))))
    found = [Detection(tuple(r[:4] / zoom), r[4:14].reshape(5, 2) / zoom, r[-1]) for r in rows if r[-1] >= CONFIDENCE]
    return max(found, key=lambda each: prominence(each, shape), default=None)


def detected(image, enlarged=False):
    return _detected(image.tobytes(), image.shape, enlarged)


def _kept(name, peer, trial, cropped):
    asked = joined(trial.probes, trial.outsiders)
    key = pickle.dumps(
        [
            name + " enlarged" * (name == "SFace" and not cropped),
            trial.gallery.names.tolist(),
            *(image.tobytes() for image in trial.gallery.images + asked.images),
        ]
    )
    return stored(
        "peers",
        key,
        lambda: max(_judged(each, trial, asked) for each in peer(trial.gallery.images, asked.images, cropped)),
    )


def _judged(closeness, trial, asked):
    """From (asked, enrolled photos), with minus infinity where a face was not found."""
    own, count = asked.names[:, None] == trial.gallery.names, len(trial.probes)
    best, strangers = closeness.max(axis=1), np.where(own, -np.inf, closeness).max(axis=1)
    right = (own[np.arange(len(own)), closeness.argmax(axis=1)] & np.isfinite(best))[:count]
    strangers = np.sort(strangers[count:] if len(trial.outsiders) else strangers)[::-1]
    return float(right.mean()), float(np.mean(right & (best[:count] > strangers[len(strangers) // 100])))


def _among_found(gallery, asked, compare):
    kept = [[k for k, face in enumerate(part) if face is not None] for part in (asked, gallery)]
    for values in compare([gallery[k] for k in kept[1]], [asked[k] for k in kept[0]]) if all(kept) else []:
        closeness = np.full((len(asked), len(gallery)), -np.inf)
        closeness[np.ix_(*kept)] = values
        yield closeness


def _chips(images, fixed=None, enlarged=False):
    marks = [
        fixed if fixed is not None else (found := detected(image, enlarged)) and found.landmarks for image in images
    ]
    return [
        None if points is None else chip(image, to_chip(points)) for image, points in zip(images, marks, strict=True)
    ]


def _embedding(image):
    vector = stored("sface", image.tobytes(), lambda: networks.sface()(image).embedding)
    return vector / np.linalg.norm(vector)


def _sface(gallery, asked, cropped):
    def cosines(enrolled, probes):
        yield np.array(list(map(_embedding, probes))) @ np.array(list(map(_embedding, enrolled))).T

    fixed = [np.median([found.landmarks for found in map(detected, gallery) if found], axis=0)] if cropped else []
    for way in (None, False), (fixed[0], False) if cropped else (None, True):
        yield from _among_found(_chips(gallery, *way), _chips(asked, *way), cosines)


def _dlib(gallery, asked, cropped):
    """On photos it gets YuNet's boxes, as its own detector misses many covered faces."""
    usual = np.median([found.box for found in map(detected, gallery) if found], axis=0) if cropped else None

    def face(image):
        box = usual if cropped else (found := detected(image)) and found.box
        return None if box is None else (image if image.ndim == 3 else np.dstack([image] * 3), list(map(float, box)))

    def distances(enrolled, probes):
        return ask("dlib", "dlib_nearest.py", [{"gallery": enrolled, "probes": probes, "cropped": cropped}])[0]

    return _among_found(list(map(face, gallery)), list(map(face, asked)), distances)


def _lbph(gallery, asked, cropped):
    """On photos it gets the faces as they are aligned for SFace."""
    faces = (
        [None if face is None else grey(face) for face in (part if cropped else _chips(part))]
        for part in (gallery, asked)
    )
    return _among_found(
        *faces, lambda enrolled, probes: ask("solvers", "lbph.py", [{"gallery": enrolled, "probes": probes}])
    )
