import csv
import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface.errors import SparsefaceError
from sparseface.experiments import papers, scenarios
from sparseface.experiments.statistics import VERDICTS
from sparseface.experiments.structured import OURS, PLANS
from sparseface.recognition.recognizer import Recognizer

LARGE_EFFECTS = {
    "figure2": "Bagging beats l1",
    "case-a": "more than l1",
    "case-b": "more than bolasso",
    "table4": "sparser than bagging",
} | dict.fromkeys(PLANS, "ours, not told the truth, beats")


def stored(path):
    return json.loads(Path(path).read_text("utf-8"))


def test_reproduce_finds_what_the_papers_do_and_says_it_was_quick(call):
    call("reproduce all --quick --out out")
    index = Path("out/index.md").read_text()
    assert re.findall(r"\(quick run\)\]\((.+)\.md\)", index) == list(papers.NAMES)
    found = {name: stored(f"out/{name}.json") for name in papers.NAMES}
    for name, data in found.items():
        page = Path(f"out/{name}.md").read_text("utf-8")
        assert all(Path("out", png).exists() for png in re.findall(r"\((\S+\.png)\)", page))
        assert len(list(Path("out").glob(f"{name}-*.tex"))) == page.count("\n| --- ") == 2
        assert data["run"]["versions"]["numpy"] == np.__version__
        verdicts = Counter(claim["verdict"] for claim in data["claims"])
        assert re.search(rf"\({name}\.md\) \|[^|]*\| " + r" \| ".join(str(verdicts[each]) for each in VERDICTS), index)
    for name in "table2", "table3", "foreground":
        assert {claim["verdict"] for claim in found[name]["claims"]} == {"holds"}, name
    # Two trials settle few other verdicts, so these are the effects that are large enough to show in two.
    for name in "strong", "weak", "image", "tree", "foreground":
        errors = found[name]["rows"][-1]["errors"]
        assert errors[OURS][0] < min(errors["OMP"][0], errors["Lasso"][0]), name
    assert all(panel["peak"]["jobs"][0] > panel["peak"]["bolasso"][0] for panel in found["figure2"]["panels"])
    for name, words in LARGE_EFFECTS.items():
        margins = [claim["margin"][0] for claim in found[name]["claims"] if words in claim["claim"]]
        assert margins and min(margins) > 0, name
    assert all(row["accuracy"][0] > 0.5 for row in found["table4"]["rows"])
    for study in found["case-a"]["studies"] + found["case-b"]["studies"]:
        assert study["rows"]["robust"]["share"][0] > study["rows"]["l1"]["share"][0]
        assert all(0 <= end <= 1 for row in study["rows"].values() for end in row["share"] + row["adversary"])
    assert "normalised" in found["case-b"]["studies"][1]["data"]


def test_a_case_takes_settings_and_labels_what_it_shows(call):
    said = call("case a --people w-1 m-001 --lam 0.3 --patch 6 --views 40 --normalize --figures pdf --out out").stdout
    assert "is W-001" in said and re.search(r"bolasso +0.3 of max +empty code", said)
    settings = stored("out/case-a.json")["run"]["settings"]
    assert [settings[key] for key in ("lam", "patch", "views", "normalize")] == [0.3, 6, 40, True]
    pdf = Path("out/case-a-reconstructions.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert re.search(r"l1 +5000 absolute", call("case a --out paper").stdout)
    rows = list(csv.DictReader(Path("paper/case-a-results.csv").read_text().splitlines()))
    assert [(row["Relative lambda"], row["Absolute lambda"]) for row in rows[3:5]] == [("", "1000.0"), ("0.002", "")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reproduce figure2 --data x", "does not apply"),
        ("case a --lam 5000", "fraction"),
        ("case a --lam nan", "fraction"),
        ("case a --probe missing.png", "cannot read the probe"),
        ("evaluate x --lam 0.1", "none of the methods"),
        ("evaluate x --method l1 --views 9", "none of the methods"),
        ("evaluate x --method jobs --ratio 0.5", "none of the methods"),
        ("evaluate x --method jobs --project 9 --patch 4", "none of the methods"),
        ("evaluate x --method jobs --project 9 --ratio 0", "ratio must"),
        ("evaluate x --pairs p --protocol scarf", "does not apply"),
        ("evaluate x --split s --protocol half+scarf", "split of its own"),
    ],
)
def test_what_does_not_apply_is_refused(line, message, call):
    with pytest.raises(SparsefaceError, match=message):
        call(f"{line} --out out")
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["case a", "reproduce strong", "evaluate x", "demo"])
def test_out_is_a_folder(command, call):
    assert "--figures" in call(f"{command} --out fig.pdf", status=2).output and not Path("fig.pdf").exists()


def test_identify_takes_lambda(call, rendered):
    gallery = rendered.select(condition=range(1, 8))
    Recognizer().enroll(gallery.images, gallery.names, cropped=True).save("g")
    Image.fromarray(rendered.images[23]).save("p.png")
    dense, sparse = (
        json.loads(call(f"identify g p.png --method l1 --format json --lam {f}").stdout) for f in (0.001, 0.9)
    )
    assert dense[0]["score"] < sparse[0]["score"]
    with pytest.raises(SparsefaceError, match="papers' methods"):
        call("identify g p.png --lam 0.1")


def test_the_guide_prints_what_it_shows(call, follow, blocks, data, orl, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")  # the examples need no network, and are quicker without
    guide = "docs/research.md"
    Path("att_faces.zip").symlink_to(data("att_faces.zip"))
    Path("split.csv").write_text(*blocks(guide, "csv"))
    Path("pairs.txt").write_text(*blocks(guide, "text"))
    for role, name in ("probe", "s3"), ("adversary", "s7"):
        Image.fromarray(scenarios.sunglasses(orl.select(name=name).images[-1]).image).save(f"{role}.jpg")
    follow(guide, abs=0.05, rel=0.02)
    page = (Path(__file__).parents[2] / guide).read_text("utf-8")
    assert all(Path(file).exists() for file in re.findall(r"`((?:first|mine|study)/\S+)`", page))
    for option in "--split split.csv", "--pairs pairs.txt":
        call(f"evaluate att_faces.zip --method l1 {option} --out lists")
    assert stored("lists/evaluation.json")["rows"][0]["strangers"] == 1 and stored("lists/pairs.json")["same"] == 2
    names = {}
    exec("".join(blocks(guide, "python")), names)
    assert [row["method"] for row in names["results"]["rows"]] == list(names["methods"])
    assert all(Path(file).exists() for file in ("figure.pdf", "study/evaluation-curves.pdf", "pairs/pairs-roc.png"))
