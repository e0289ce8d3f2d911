import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from PIL import Image

from sparseface.datasets import load, render
from sparseface.experiments.bench import Bench
from sparseface.matching import pipeline
from sparseface.parallel import Workers
from sparseface.vision.images import grey, read_image

if "SPARSEFACE_MODELS" not in os.environ:  # tests never fetch them
    os.environ["SPARSEFACE_DEEP"] = "0"


@cache
def _real(name):
    path = Path(os.environ.get("SPARSEFACE_DATA", "missing"), name).resolve()
    if not path.exists():
        pytest.skip(f"SPARSEFACE_DATA does not hold {name}")
    return path


@pytest.fixture(scope="session")
def data():
    return _real


def _use_networks(wanted, monkeypatch):
    if wanted and "SPARSEFACE_MODELS" not in os.environ:
        pytest.skip("SPARSEFACE_MODELS does not name the folder of models")
    monkeypatch.setenv("SPARSEFACE_DEEP", str(int(wanted)))
    return wanted


@pytest.fixture
def networks(monkeypatch):
    _use_networks(True, monkeypatch)


@pytest.fixture(params=[True, False], ids=["networks", "plain"])
def deep(request, monkeypatch):
    """Run a test with the networks and without."""
    return _use_networks(request.param, monkeypatch)


@pytest.fixture(scope="session")
def bench_for():
    """One bench for each data set and pipeline, so that enrolled photos are encoded once."""
    benches = {}

    def bench(faces):
        key = id(faces), pipeline.default().deep
        if key not in benches:
            benches[key] = Bench.of(faces, Workers()), faces
        return benches[key][0]

    return bench


@pytest.fixture(scope="session")
def lfw():
    return load(_real("lfw-200.zip"))


@pytest.fixture(scope="session")
def cmu():
    return load(_real("cmu.zip"))


@pytest.fixture(scope="session")
def mfr2():
    return load(_real("mfr2.zip"))


@pytest.fixture(scope="session")
def london():
    return load(_real("london.zip"))


@pytest.fixture(scope="session")
def orl():
    return load(_real("att_faces.zip"))


@pytest.fixture(scope="session")
def yale():
    return load(_real("CroppedYale.zip"))


@pytest.fixture(scope="session")
def baboon():
    return grey(read_image(_real("baboon.png")).pixels)


@pytest.fixture(scope="session")
def rendered():
    return render(4, seed=3)


@pytest.fixture(scope="session")
def run():
    """Run the real command, and check its exit status and that it ends in no traceback."""

    def command(*words, status=0, **options):
        line = [sys.executable, "-m", "sparseface", *map(str, words)]
        done = subprocess.run(line, capture_output=True, encoding="utf-8", timeout=300, **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return command


@pytest.fixture(scope="session")
def write_people():
    def write(folder, faces):
        for k, (image, name) in enumerate(zip(faces.images, faces.names, strict=True)):
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name / f"{k}.png")
        return folder

    return write
