import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.main import get_command

from sparseface import SparsefaceError
from sparseface.cli.app import app
from sparseface.datasets import write_rendered
from sparseface.experiments import protocols

NAMES = ["=SUM(A1)", "<b>x<b> [red] $x^$", "Zoe\u0308, 李 |"]


@pytest.fixture(scope="module")
def home(rendered, write_people, run, tmp_path_factory):
    """A gallery of three awkwardly named people, and probes of them and a stranger."""
    folder, names = (tmp_path_factory.mktemp("a b,é"), dict(zip(rendered.people, [*NAMES, "stranger"], strict=True)))
    faces = replace(rendered, names=np.array([names[name] for name in rendered.names]))
    write_people(folder / "people", faces.select(condition=[1, 2, 5, 6], name=NAMES))
    write_people(folder / "probes", faces.select(condition=24))
    for litter in ".DS_Store", "._0.png", "Thumbs.db", "notes.txt":
        (folder / "people" / NAMES[0] / litter).write_bytes(b"litter")
        (folder / "probes" / litter).write_bytes(b"BMI,name")  # starts as a bitmap does
    said = run("enroll", folder / "g", folder / "people", "--cropped").stdout
    assert "12 photos of 3 people" in said and "of 12 held-out photos, 12 got the right name" in said
    return folder


def test_json_has_the_documented_fields(home, run):
    results = json.loads(run("identify", home / "g", home / "probes", "--format", "json", "--top", 2).stdout)
    assert {r["name"] for r in results} == {*NAMES[:2], "Zoë, 李 |", None}
    for result in results:
        assert list(result) == [
            "file",
            "status",
            "name",
            "score",
            "threshold",
            "box",
            "candidates",
            "reason",
            "landmarks",
        ]
        assert len(result["candidates"]) == 2 and (result["status"] == "unknown") == ("stranger" in result["file"])


def test_names_stay_text_in_csv_the_terminal_and_figures(home, run):
    rows = list(csv.DictReader(io.StringIO(run("identify", home / "g", home / "probes", "--format", "csv").stdout)))
    assert {row["name"] for row in rows} == {"'=SUM(A1)", NAMES[1], "Zoë, 李 |", ""}
    assert not any(row["candidates"].startswith("=") for row in rows)
    assert (
        NAMES[1] in run("identify", home / "g", home / "probes").stdout
        and NAMES[1] in run("gallery", "list", home / "g").stdout
    )
    run("explain", home / "g", home / "probes" / NAMES[1] / "1.png", "--out", home / "why.svg")
    assert "$x^$" in (home / "why.svg").read_text("utf-8")


def test_unreadable_files_are_named_and_the_rest_is_done(home, run, tmp_path):
    good = (home / "probes" / NAMES[0] / "0.png").read_bytes()
    for name, content in ("cut.png", good[:900]), ("empty.jpg", b""), ("good\x1b.PNG", good):
        (tmp_path / name).write_bytes(content)
    done = run("identify", home / "g", tmp_path, status=1)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["unreadable", "unreadable", "match"]
    assert "cut.png: image file is truncated" in done.stderr and "\x1b" not in done.stdout
    assert (
        "1 photo (0 already there, 2 skipped)"
        in run("enroll", home / "h", tmp_path, "--name", "../x", "--cropped", status=1).stdout
    )


def test_enrolling_again_adds_only_what_is_new_and_replace_drops_the_rest(home, run, rendered, tmp_path):
    gallery, photo = tmp_path / "g", tmp_path / "a.png"
    gallery.write_bytes((home / "g").read_bytes())
    assert "0 photos (12 already there" in run("enroll", gallery, home / "people").stdout
    for image, flags, total in (
        (rendered.images[13], [], 13),
        (rendered.images[14], [], 14),
        (rendered.images[14], ["--replace"], 9),
    ):
        Image.fromarray(image).save(photo)
        assert f"holds {total} photos" in run("enroll", gallery, photo, "--name", NAMES[0], *flags).stdout
    assert "same photo is enrolled as =SUM" in run("enroll", gallery, photo, "--name", "other", status=1).stderr
    before = gallery.read_bytes()
    assert (
        "nothing was replaced"
        in run("enroll", gallery, photo, home / "probes/stranger", "--name", NAMES[1], "--replace", status=2).stderr
    )
    assert gallery.read_bytes() == before
    assert "Merged" in run("gallery", "rename", gallery, NAMES[0], NAMES[1]).stdout
    assert "5 photos" in run("gallery", "remove", gallery, NAMES[1]).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("identify probes g", "is a folder"),
        ("enroll people g", "is a folder"),
        ("enroll probes/stranger/3.png g --name x", "not a sparseface gallery"),
        ("identify missing probes", "no gallery at missing"),
        ("identify g missing", "missing does not exist"),
        ("identify g empty", "no images"),
        ("enroll new empty", "holds no files"),
        ("enroll new probes/stranger", "--name"),
        ("identify g probes --box 1,2", "four whole numbers"),
        ("identify g probes --far 5", "between 0 and 1"),
        ("identify g probes --method l1 --patch 999", "cannot take"),
        ("identify g probes --method l1 --views 10000000", "at most 10,000"),
        ("explain g probes/stranger/3.png --out probes/stranger/3.png", "overwrite"),
        ("gallery remove g nobody", "nobody is called"),
        ("evaluate people --protocol nonsense --out out", "unknown protocol"),
        ("case a --people M-001 nobody --out out", "two different people"),
        ("reproduce table9 --out out", "no experiment"),
    ],
)
def test_the_usual_mistakes_get_a_clear_message(line, message, home, call, monkeypatch):
    (home / "empty").mkdir(exist_ok=True)
    monkeypatch.chdir(home)
    with pytest.raises(SparsefaceError, match=message):
        call(line)
    assert not (home / "new").exists()


def test_a_mistake_is_one_line_and_status_2(home, run):
    done = run("gallery", "remove", "g", "nobody", status=2, cwd=home)
    assert (done.stdout, done.stderr) == ("", "error: nobody is called nobody in g\n")


def commands(group, words=""):
    yield words
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{words} {name}".strip())


@pytest.mark.parametrize("command", list(commands(get_command(app))))
def test_every_help_has_an_example(command, call):
    assert re.search(rf"Examples?:\n +sparseface {command}", call(f"{command} --help").stdout)


def test_commands_load_only_what_they_need(home):
    def loaded(*words):
        line = [sys.executable, "-X", "importtime", "-m", "sparseface", *words]
        return set(re.findall(r"\| +(\w+)", subprocess.run(line, capture_output=True, text=True, check=True).stderr))

    assert "numpy" not in loaded("--help")
    assert {"sklearn", "matplotlib", "numba"} & loaded("identify", home / "g", home / "probes", "--no-cropped") == {
        "numba"
    }


def test_demo(run, tmp_path):
    said = run("demo", "--out", tmp_path).stdout
    assert "rendered" in said and (tmp_path / "demo.png").stat().st_size > 50_000
    assert re.findall(r"([MW]-\d+) +(\S+) +-?\d", said) == [(n, n) for n in ("W-001", "M-002", "W-002", "M-003")] + [
        ("W-005", "unknown")
    ]


@pytest.mark.parametrize("case", "ab")
def test_cases_on_a_folder_in_ars_layout(case, run, tmp_path):
    write_rendered(tmp_path / "faces", 2)
    assert "rendered" in run("case", case, "--data", tmp_path / "faces", "--out", tmp_path).stdout
    data = json.loads((tmp_path / f"case-{case}.json").read_text())
    assert (
        data["paper_lambdas"]
        and data["people"] == ["W-001", "M-001"]
        and data["settings"]["sparse"][-1]["share"] > 0.95
    )
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_evaluate_writes_a_self_contained_page(home, run):
    run(
        "evaluate",
        home / "people",
        "--protocol",
        "standard",
        "--protocol",
        "black99",
        "--method",
        "robust",
        "--method",
        "l1",
        "--cropped",
        "--out",
        home / "report",
    )
    page = (home / "report/evaluation.html").read_text("utf-8")
    assert re.findall('src="(.{15})', page) == ["data:image/png;"] * 2 and "<b>" not in page
    rows = list(csv.DictReader((home / "report/evaluation.csv").read_text().splitlines()))
    assert len(rows) == 4 and float(rows[0]["rank1"]) == 1 > float(rows[2]["rank1"])


@pytest.mark.parametrize(
    ("name", "protocols_", "least"), [("yale", ["standard", "block50"], 0.99), ("orl", ["standard"], 0.95)]
)
def test_real_faces_end_to_end(name, protocols_, least, request, baboon, write_people, run, tmp_path):
    faces = request.getfixturevalue(name)
    for protocol in protocols_:
        gallery, probes, *_ = protocols.build(faces.select(name=faces.people[1:12:2]), protocol, baboon)
        if protocol == "standard":
            run("enroll", tmp_path / "g", write_people(tmp_path / "people", gallery), "--cropped")
        results = json.loads(
            run("identify", tmp_path / "g", write_people(tmp_path / protocol, probes), "--format", "json").stdout
        )
        assert np.mean([f"/{r['candidates'][0]['name']}/" in r["file"] for r in results]) >= least
