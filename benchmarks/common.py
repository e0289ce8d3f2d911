"""Data, peers' environments and facts about the machine, for the benchmarks."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from sparseface.datasets import load
from sparseface.experiments.evaluation import as_faces, locate
from sparseface.parallel import Workers
from sparseface.vision import deep
from sparseface.vision.faces import Framer
from sparseface.vision.images import grey, read_image

HERE = Path(__file__).resolve().parent
REPORTS, PEERS = HERE.parent / "reports", HERE.parent / ".peers"
ZIPS = {"Yale B": "CroppedYale.zip", "ORL": "att_faces.zip", "LFW": "lfw-sample.zip"}


def data_path(name):
    if "SPARSEFACE_DATA" not in os.environ:
        sys.exit("Set SPARSEFACE_DATA to the folder of data sets; docs/datasets.md lists its files.")
    return Path(os.environ["SPARSEFACE_DATA"]).resolve() / name


@cache
def faces(name):
    return locate(load(data_path(ZIPS[name])), Workers(), cropped=name != "LFW")


@cache
def baboon():
    return grey(read_image(data_path("baboon.png")).pixels)


def remember_embeddings():
    """The same probes meet many galleries, and the network is the slow part."""
    embed, known = deep.embed, {}

    def remembered(face):
        key = hash(face.pixels.tobytes())
        if key not in known:
            known[key] = embed(face)
        return known[key]

    deep.embed = remembered


def python_of(peer):
    """The interpreter of a peer's environment, which is set up on first use."""
    folder, python = PEERS / peer, PEERS / peer / "bin/python"
    if not python.exists():
        if peer == "dlib":  # conda-forge's build has BLAS, and is 4 times as fast as pip's
            conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            conda or sys.exit("The dlib peer needs micromamba, mamba or conda.")
            create = [conda, "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.11", "pip", "dlib=*=cpu*"]
            packages = ["-e", HERE.parent, "face-recognition-models"]
        else:  # adelie needs NumPy 1, and LBPH OpenCV's contrib build
            create = [sys.executable, "-m", "venv", folder]
            packages = ["numpy<2", "adelie", "spams-bin", "scikit-learn", "opencv-contrib-python-headless<4.12"]
        subprocess.run(create, check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *packages], check=True)
    return python


class _Portable(pickle.Pickler):
    """NumPy 1 cannot load NumPy 2's pickles."""

    def persistent_id(self, value):
        return (value.dtype.str, value.shape, value.tobytes()) if type(value).__name__ == "ndarray" else None


def ask(peer, script, request):
    """Run ``peers/script`` in a peer's environment on ``request``, and return its answer."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "exchange")
        with file.open("wb") as stream:
            _Portable(stream).dump(request)
        subprocess.run([python_of(peer), HERE / "peers" / script, file], check=True)
        return pickle.loads(file.read_bytes())


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(": ")[1] for line in lines if line.startswith("model name")), platform.processor())
    wide = " with AVX-512" if any("avx512f" in line for line in lines) else ""
    return f"{os.cpu_count()} cores of {name}{wide}, {platform.system()}, Python {platform.python_version()}"


def ask_recogniser(name, trials):
    """dlib's or LBPH's answers to (gallery, probes) pairs, with ``right`` added."""
    peer, script, form = ("dlib", "dlib_nearest.py", tuple) if name == "dlib" else ("solvers", "lbph.py", _inside_box)
    requests = [
        {
            "gallery": list(map(form, as_faces(gallery))), "probes": list(map(form, as_faces(probes))),
            "labels": [gallery.people.index(person) for person in gallery.names],
        }
        for gallery, probes in trials
    ]  # fmt: skip
    answers = ask(peer, script, requests)
    for found, (gallery, probes) in zip(answers, trials, strict=True):
        found["right"] = np.array(gallery.people)[found["labels"]] == probes.names
    return answers


def _inside_box(face):
    return face.pixels if face.cropped else Framer(face, clean=False)().clip(0, 255).astype(np.uint8)
