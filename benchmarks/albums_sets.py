"""Unsorted collections of photos, each with the person it shows, as ``scan`` would see them."""

from functools import cache
from typing import NamedTuple

import numpy as np
from people import everyone, fitting, joined, unseen

from sparseface.experiments import protocols
from sparseface.matching import pipeline
from sparseface.recognition.locating import Locator
from sparseface.vision.encoders import stack

FITTING_SEED, REPORT_SEED = 7, 1
FITTING_PHOTOS = 1200  # as many as LFW-200 has


class Collection(NamedTuple):
    people: np.ndarray
    found: np.ndarray
    """Whether each photo's face was found."""
    embeddings: tuple
    """Of those that were."""


def subject(image):
    """The photo's most prominent face, or None."""
    found = Locator(pipeline.default()).first_page(image).sightings
    return found[0].probe if found and not found[0].doubtful else None


def probes_masked(faces, seed):
    trial = protocols.build(faces, "mask", None, seed)
    return joined(trial.gallery, trial.probes, faces.select(role="strangers"))


@cache
def lfw_fitting():
    faces = fitting("LFW-fit")
    people = np.random.default_rng(FITTING_SEED).permutation(faces.people)
    return faces.select(name=people[: FITTING_PHOTOS * len(people) // len(faces)])


FITTING = {
    "LFW-fit": lfw_fitting,
    "LFW-fit, probes masked": lambda: probes_masked(lfw_fitting(), FITTING_SEED),
    "RMFD-fit": lambda: fitting("RMFD-fit"),
    "CMU, fitting half": lambda: fitting("CMU"),
}
REPORTED = {
    "MFR2": lambda: everyone("MFR2"),
    "LFW-200": lambda: everyone("LFW-200"),
    "LFW-200, probes masked": lambda: probes_masked(everyone("LFW-200"), REPORT_SEED),
    "CMU": lambda: everyone("CMU"),
    "CMU, unseen half": lambda: unseen("CMU"),
}


@cache
def collection(name):
    faces, embedder = (FITTING | REPORTED)[name](), pipeline.default().embedder
    probes = list(map(subject, faces.images))
    encodings = [probe.encoding(embedder) for probe in probes if probe]
    return Collection(faces.names, np.array(list(map(bool, probes))), stack(embedder, encodings, len(encodings)))
