"""The docs' examples run, and the README's print what it shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert found
    return "".join(found)


@pytest.fixture
def example(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("att_faces.zip").symlink_to(data("att_faces.zip"))
    subprocess.run([sys.executable, ROOT / "data_scripts/make_example.py", "att_faces.zip"], check=True)


def test_the_readme_shows_real_output(example, run, networks):
    def without_decimals(text):  # which vary a little between processors
        return re.sub(r"-?\d+\.\d+", "", text).split()

    for step in blocks("README.md", "console").split("$ sparseface ")[1:]:
        line, _, shown = step.partition("\n")
        assert without_decimals(run(*shlex.split(line)).stdout) == without_decimals(shown)


def test_command_examples(example, run):
    for line in blocks("docs/commands.md", "sh").splitlines():
        assert run(*shlex.split(line)[1:]).stdout


def test_api_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("docs/api.md", "python"), names)
    assert names["why"].name == "M-001"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
