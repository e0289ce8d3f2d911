"""The docs' examples print what the docs show. The guides to albums and research are tested in cli/."""

import re
import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCORES = {"abs": 0.5, "rel": 0.2}  # they move with the processor, and each time the weights are fitted
TABLE = "status   name  score\nmatch    s7     4.37\nunknown  -     -0.20\n2 files\n"


@pytest.fixture
def example(call, data, networks, monkeypatch):
    def lay_out(name):
        Path(name).symlink_to(data(name))
        monkeypatch.setattr(sys, "argv", ["make_example.py", name])
        runpy.run_path(str(ROOT / "data_scripts/make_example.py"))

    return lay_out


def test_the_readme_shows_real_output(example, follow):
    example("mfr2.zip")
    follow("README.md", "console", **SCORES)


def test_the_commands_print_what_their_page_shows(example, follow):
    example("att_faces.zip")
    follow("docs/commands.md", **SCORES)


def test_the_api_prints_what_its_page_shows(blocks, agrees, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/api.md", "python")), {})
    printed = capsys.readouterr().out
    if not agrees(printed, "".join(blocks("docs/api.md", "text")), abs=0.1):
        pytest.fail(f"docs/api.md does not show what is printed, which is:\n\n{printed}", pytrace=False)


def test_only_scores_may_differ_from_what_is_shown(agrees):
    assert agrees(TABLE.replace("4.37", "4.90").replace("-0.20", " 0.10"), TABLE, **SCORES)
    for old, new in ("s7", "s8"), ("match  ", "unknown"), ("2 files", "3 files"), ("4.37", "6.00"), (" 4.37", "4.37"):
        assert not agrees(TABLE.replace(old, new), TABLE, **SCORES)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
