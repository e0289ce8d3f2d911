"""Pipes, code pages, full disks and read-only installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import sparseface
from sparseface import Recognizer, SparsefaceError
from sparseface.reporting.annotation import annotate
from sparseface.reporting.text import for_spreadsheet
from sparseface.vision.files import File

COMMAND = [sys.executable, "-m", "sparseface"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and limits")


@pytest.fixture(scope="module")
def words(rendered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    Recognizer().enroll(rendered.images[0], "Łukasz", cropped=True).save(folder / "g")
    Image.fromarray(rendered.images[0]).save(folder / "a.png")
    return ["identify", folder / "g", folder / "a.png"]


def complaints(done):
    """The lines of stderr, but for the notice that every run without the networks gives."""
    return [line for line in done.stderr.splitlines() if not line.startswith(b"Running without the face networks")]


def test_redirected_output_is_utf8_under_a_windows_code_page(words, run):
    assert ",Łukasz," in run(*words, "--format", "csv", env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout


@posix
@pytest.mark.parametrize("format", ["table", "csv"])  # one is flushed by line, the other at the end
def test_a_closed_pipe_ends_the_run_quietly(words, format):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([*COMMAND, *words, "--format", format], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, complaints(done)) == (141, [])


@posix
def test_closed_streams_do_not_stop_the_work(words, tmp_path):
    subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *COMMAND, *words, "--annotate", tmp_path], check=True)
    assert (tmp_path / "a.annotated.jpg").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_results_that_do_not_fit_on_the_disk_are_an_error(words):
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, *words, "--format", "csv"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and len(complaints(done)) == 1 and b"No space" in done.stderr


@posix
def test_an_annotated_copy_is_whole_or_absent(words, tmp_path):
    import resource

    annotate(File(words[2]), [], tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(SparsefaceError, match="could not write"):
            annotate(File(words[2]), [], tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(tmp_path) == ["a.annotated.jpg"]


def test_any_file_name_can_be_annotated(words, tmp_path):
    for stem in "😀" * 60, "😀" * 61, "a" + "😀" * 60, "a?\x1b":
        annotate(File(Path(f"{stem}.png"), content=words[2].read_bytes()), [], tmp_path)
    assert len(os.listdir(tmp_path)) == 4 and (tmp_path / "a__.annotated.jpg").exists()


def test_csv_cells_are_plain_text():
    cells = ["\x1b[2Ja", "a\u202egpj", "\t=1", "@a", "Zoë", -1.5, None]
    assert for_spreadsheet(cells) == [r"\x1b[2Ja", r"a\u202egpj", r"'\t=1", "'@a", "Zoë", -1.5, None]


@posix
def test_kernels_run_where_no_folder_can_keep_them(tmp_path):
    shutil.copytree(Path(sparseface.__file__).parent, tmp_path / "sparseface", ignore=lambda *_: ["__pycache__"])
    for package in list(tmp_path.rglob("__init__.py")):
        package.with_name("__pycache__").touch()  # a file in the folder's place stops even root
    code = "import sparseface.cli.console as c, sparseface.lanes as k; c.start(); k.zeros(1, 1)"
    environment = {"HOME": os.devnull, "PYTHONPATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "a writable NUMBA_CACHE_DIR" in done.stderr, done.stderr
