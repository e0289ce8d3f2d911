"""The guide in docs/albums.md, run in this process, and what the commands print."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface import Album, Recognizer


@pytest.fixture(autouse=True)
def pictures(lfw, networks, call):
    """Three photos of one person and two of another, and a new one of the first."""
    Path("Pictures").mkdir()
    first, second = (lfw.select(name=name).images for name in lfw.select(role="gallery").people[:2])
    for k, image in enumerate([*first[:3], *second[:2]], 1):
        Image.fromarray(image).save(f"Pictures/{k}.png")
    Image.fromarray(first[3]).save("new.png")
    return first, second


def test_the_guides_commands(follow):
    said = follow("docs/albums.md", abs=0.5, rel=0.2)

    def output(words):
        return next(text for line, text in said.items() if words in line)

    assert "Read 5 files with 5 faces" in output("scan") and "2 groups" in output("scan")
    assert [row["id"] for row in csv.DictReader(io.StringIO(output("--name Ada")))] == ["1", "3"]
    assert "match      Ada" in output("identify") and "Erased 3 faces" in output("--forget")
    answer = json.loads(output("verify"))
    assert list(answer) == ["same", "score", "threshold", "reason"] and answer["same"] is True
    assert sorted(path.name for path in Path("group1").iterdir()) == ["faces.csv", *(f"group1-{k}.jpg" for k in "123")]


def test_the_guides_python(blocks):
    exec("".join(blocks("docs/albums.md", "python")), names := {})
    assert names["answer"].same and names["best"].id <= 3 and len(list(Path("ada").glob("Ada-*.jpg"))) == 2


def test_a_name_stays_text_and_an_export_replaces_nothing(call):
    Album("g").scan("Pictures")
    call("label g =../x --group 2")
    for _ in range(2):
        listed = json.loads(call("faces g --format json --export out").stdout)
    assert [(face["group"], face["name"]) for face in listed] == [(1, None)] * 3 + [(None, "=../x")] * 2
    assert len(list(Path("out").iterdir())) == 12
    rows = list(csv.DictReader(io.StringIO(Path("out/faces.csv").read_text())))
    assert rows[-1]["name"] == "'=../x" and Path("out", rows[0]["crop"]).exists()


def test_identify_numbers_faces_keeps_its_columns_and_ends_with_totals(pictures, call):
    first, second = pictures
    Recognizer().enroll([first[0], second[0]], ["李小龍", "A rather long name, and then some"], cropped=False).save("g")
    Image.fromarray(np.hstack([first[1], second[1]])).save(path := "long" * 30 + ".png")
    done = call(f"identify g {path} new.png")
    header, *rows = (line.replace("李小龍", "x" * 6) for line in done.stdout.splitlines())
    assert [row[header.index("face") :].split()[:2] for row in rows] == [["1", path], ["2", path], ["1", "new.png"]]
    assert done.stderr.splitlines()[-1].startswith("2 files, 3 faces: 3 named, 0 unknown")
    (row,) = csv.DictReader(io.StringIO(call("identify g new.png --format csv --far 1e-12").stdout))
    assert (row["name"], row["best_guess"], list(row)[-2:]) == ("", "李小龍", ["best_guess", "best_score"])
