"""Data, peers' environments and facts about the machine, for the benchmarks."""

import hashlib
import multiprocessing
import os
import pickle
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from sparseface.vision import detection
from sparseface.vision.encoders import Embedder, QuickEmbedder
from sparseface.vision.images import read_image

HERE = Path(__file__).resolve().parent
REPORTS, PEERS, CACHE = HERE.parent / "reports", HERE.parent / ".peers", HERE.parent / "build/benchmarks"


def data_path(name):
    if "SPARSEFACE_DATA" not in os.environ:
        sys.exit("Set SPARSEFACE_DATA to the folder of data sets; docs/datasets.md lists its files.")
    return Path(os.environ["SPARSEFACE_DATA"]).resolve() / name


@cache
def baboon():
    return read_image(data_path("baboon.png")).pixels


def on_every_core(function, tasks):
    """In forked processes, as small crops keep threads waiting for the GIL."""
    with multiprocessing.get_context("fork").Pool() as pool:
        yield from pool.imap(function, tasks)


def stored(kind, key, make):
    """``make()``, kept on disk under the bytes of ``key``."""
    path = CACHE / kind / hashlib.sha256(key).hexdigest()[:32]
    if path.exists():
        return pickle.loads(path.read_bytes())
    value, partial = make(), path.with_suffix(f".{os.getpid()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)
    return value


def remember_networks():
    """The same images meet many galleries and many runs, and detecting and embedding them is the slow part."""

    def remembered(method, describe):
        return lambda self, *given: stored("networks", describe(self, *given), lambda: method(self, *given))

    def of_face(encoder, face):
        return encoder.key.encode() + face.pixels.tobytes() + repr(face.detection).encode()

    for encoder in Embedder, QuickEmbedder:
        encoder.encode = remembered(encoder.encode, of_face)
    for detector in detection.YuNet, detection.Cascade:
        detector.__call__ = remembered(
            detector.__call__, lambda d, image, *how: image.tobytes() + repr((d, how)).encode()
        )


def python_of(peer):
    """The interpreter of a peer's environment, which is set up on first use."""
    folder, python = PEERS / peer, PEERS / peer / "bin/python"
    if not python.exists():
        if peer == "dlib":  # conda-forge's build has BLAS, and is 4 times as fast as pip's
            conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
            conda or sys.exit("The dlib peer needs micromamba, mamba or conda.")
            create = [conda, "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.11", "pip", "dlib=*=cpu*"]
            packages = ["numpy", "face-recognition-models"]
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
