import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest
from PIL import Image
from typer.testing import CliRunner

from sparseface import cli
from sparseface.cli.app import app
from sparseface.datasets import load, render
from sparseface.experiments.bench import Bench
from sparseface.matching import pipeline
from sparseface.parallel import Workers
from sparseface.vision.images import grey, read_image

ROOT = Path(__file__).parents[1]
# A prompt if the output is shown, a command, and the lines up to the next command.
EXAMPLE = re.compile(r"^(\$ )?sparseface (.*)\n((?:(?!\$ |sparseface ).*\n)*)", re.MULTILINE)
DECIMAL = re.compile(r"( *)(-?\d+\.\d+)")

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


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)
    for module in cli.album, cli.demo, cli.enroll, cli.evaluate, cli.identify, cli.research, cli.verify:
        monkeypatch.setattr(module, "start", lambda *_: Workers())  # the real one changes the whole process

    def command(line, status=0):
        done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return command


@pytest.fixture(scope="session")
def blocks():
    """The code blocks of a page of the docs, in the languages that a pattern matches."""

    def read(page, languages):
        found = re.findall(rf"```(?:{languages})\n(.*?) *```", (ROOT / page).read_text("utf-8"), re.DOTALL)
        assert found, f"{page} has no {languages} block"
        return [dedent(block) for block in found]

    return read


@pytest.fixture(scope="session")
def agrees():
    """Whether an output is the one shown. Decimals may differ a little; all else, alignment included, may not."""

    def layout(text):
        # A decimal after several spaces is in a column, and must end in the same place.
        return DECIMAL.sub(lambda match: "#" * (len(match[0]) if len(match[1]) > 1 else 1), text).splitlines()

    def decimals(text):
        return [float(match[2]) for match in DECIMAL.finditer(text)]

    return lambda printed, shown, **tolerance: (
        layout(printed) == layout(shown) and decimals(printed) == pytest.approx(decimals(shown), **tolerance)
    )


@pytest.fixture
def follow(call, blocks, agrees):
    """Run a page's commands, and return what each printed. A ``console`` block shows what its commands print."""

    def page(name, languages="sh|console", **tolerance):
        printed, outdated = {}, []
        for block in blocks(name, languages):
            for prompt, line, shown in EXAMPLE.findall(block):
                printed[line] = call(line).stdout
                if prompt and not agrees(printed[line], shown, **tolerance):
                    outdated.append(f"$ sparseface {line}\n{printed[line]}")
        if outdated:
            pytest.fail(f"{name} does not show what is printed, which is:\n\n{''.join(outdated)}", pytrace=False)
        assert printed
        return printed

    return page


@pytest.fixture(scope="session")
def write_people():
    def write(folder, faces):
        for k, (image, name) in enumerate(zip(faces.images, faces.names, strict=True)):
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / name / f"{k}.png")
        return folder

    return write
