import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from sparseface import Recognizer
from sparseface.datasets import render
from sparseface.errors import GalleryError, SparsefaceError
from sparseface.parallel import Workers
from sparseface.recognition import expectation
from sparseface.recognition import gallery as gallery_module
from sparseface.recognition.gallery import Gallery


@pytest.fixture
def path(rendered, tmp_path):
    enrolled = rendered.select(condition=[1, 2, 3])
    Recognizer().enroll(enrolled.images, enrolled.names, cropped=True).save(tmp_path / "faces.gallery")
    return tmp_path / "faces.gallery"


@pytest.fixture(scope="module")
def crowd(write_people, tmp_path_factory):
    faces = render(8, seed=9)
    return write_people(tmp_path_factory.mktemp("crowd"), faces)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def start_enrolling(path, *words):
    line = [sys.executable, "-m", "sparseface", "enroll", path, *words]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_the_format_1_fixture_opens_whole(tmp_path):
    recognizer = Recognizer.open(shutil.copy(Path(__file__).with_name("format-1.gallery"), tmp_path))
    assert [(p.name, p.source, p.cropped) for p in recognizer.photos] == [
        ("Zoë", "a.png", True), ("Zoë", "b.png", True), ("李", "c.png", True), ("李", "d.png", False),
    ]  # fmt: skip
    faces = recognizer.faces(range(4))
    assert [face.pixels.shape for face in faces] == [(165, 120, 3), (165, 120), (165, 120), (165, 120)]
    assert faces[3].box == (4, 6, 110, 150)
    assert [result.name for result in recognizer.identify([faces[0].pixels, faces[2].pixels], cropped=True)] == [
        "Zoë",
        "李",
    ]


def test_a_gallerys_maps_are_shared_only_while_they_are_in_order(path, rendered):
    opened = Recognizer.open(path)
    assert np.shares_memory(opened.model.fine, opened.photos[0].features.fine)
    for photos in opened.photos, opened.photos[::-1], opened.photos[1:], opened.photos[:1] * len(opened.photos):
        assert np.array_equal(Recognizer().use(photos).model.fine, [photo.features.fine for photo in photos])
    with pytest.raises(SparsefaceError, match="in a gallery file"):
        Recognizer().use(opened.photos).explain(rendered.images[0])


def test_a_large_gallery_is_judged_on_a_sample_that_holds_the_newcomers(path, rendered, monkeypatch):
    assert expectation.expect(Gallery(path), [], Workers(1))[::3] == (4, 4)
    loaded, photos = [], Gallery.photos
    monkeypatch.setattr(Gallery, "photos", lambda *arguments: loaded.extend(photos(*arguments)) or loaded)
    monkeypatch.setattr(expectation, "ENOUGH", 6)
    monkeypatch.setattr(expectation, "HELD_OUT", 1)
    for newcomer in rendered.people:
        loaded.clear()
        assert expectation.expect(Gallery(path), [newcomer], Workers(1))[::3] == (1, 2)
        assert len(loaded) == 5 and [photo.name for photo in loaded].count(newcomer) == 2


@pytest.mark.parametrize(("newcomers", "expected"), [(["one"] * 20, (5, 5)), (list("abcdefghijklmnopqrst"), (4, 16))])
def test_newcomers_do_not_crowd_the_others_out_of_the_sample(path, monkeypatch, newcomers, expected):
    Recognizer.open(path).enroll(render(2, seed=9).images[:20], newcomers)
    monkeypatch.setattr(expectation, "ENOUGH", 20)
    assert expectation.expect(Gallery(path), newcomers, Workers(1))[::3] == expected


def test_faces_are_private_lossless_and_enough_to_rebuild_the_cache(path, rendered, monkeypatch):
    assert path.stat().st_mode & 0o777 == 0o600
    probes = rendered.select(condition=24).images
    expected = Recognizer.open(path).identify(probes)
    np.testing.assert_array_equal(Recognizer.open(path).faces([0])[0].pixels, rendered.images[0])
    sql(path, "UPDATE cache SET data = zeroblob(length(data))")
    assert Recognizer.open(path).identify(probes) == expected
    monkeypatch.setattr(gallery_module, "FEATURES_VERSION", 99)
    assert Recognizer.open(path).identify(probes) == expected
    assert sql(path, "SELECT DISTINCT version FROM cache") == [(99,)]


def test_an_opened_gallery_stores_what_is_enrolled_later(path, rendered):
    Recognizer.open(path).enroll(rendered.images[5], "M-001")
    assert len(Gallery(path).contents()) == 13


def test_rename_merge_and_remove(path):
    gallery = Gallery(path)
    assert not gallery.rename("M-001", "Rene\u0301") and gallery.rename("W-001", "Ren\u00e9")
    assert gallery.remove(["M-002"], gallery.contents()[0][2][:12]) == 1
    with pytest.raises(GalleryError, match="nobody is called X"):
        gallery.remove(["W-002", "X"])
    assert [row[0] for row in gallery.contents()] == ["M-002"] * 2 + ["René"] * 6 + ["W-002"] * 3


def test_removal_leaves_no_name_pixels_or_features(path):
    Gallery(path).rename("W-001", "Unmistakable")
    blobs = sql(
        path, "SELECT png, data, CAST(digest AS BLOB) FROM photos JOIN cache USING (digest) WHERE name = 'Unmistakable'"
    )
    traces = [b"Unmistakable", *(blob[len(blob) // 2 :][:24] for row in blobs for blob in row)]
    assert sum(trace in path.read_bytes() for trace in traces) >= 9
    Gallery(path).remove(["Unmistakable"])
    assert not any(trace in path.read_bytes() for trace in [*traces, b"W-001"])
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.write_text("my thesis " * 99), "not a sparseface gallery"),
        (lambda p: p.write_text("x"), "not a sparseface gallery"),
        (lambda p: sql(p, "PRAGMA application_id = 0"), "not a sparseface gallery"),
        (lambda p: sql(p, "PRAGMA user_version = 2"), "format 2"),
        (lambda p: os.truncate(p, 200_000), "damaged"),
        (lambda p: p.write_bytes(p.read_bytes()[:4096] + b"\xff" * 90_000 + p.read_bytes()[94_096:]), "damaged"),
    ],
)
def test_files_we_cannot_use_are_named_and_left_alone(path, rendered, spoil, message):
    spoil(path)
    before, fresh = path.read_bytes(), Recognizer().enroll(rendered.images[5], "new", cropped=True)
    for action in Recognizer.open, fresh.save, lambda p: Gallery(p).remove(["M-001"]):
        with pytest.raises(GalleryError, match=message):
            action(path)
    assert path.read_bytes() == before


def test_a_read_only_gallery_with_a_stale_cache_can_be_searched(path, rendered, monkeypatch):
    sql(path, "DELETE FROM cache")
    before, connect = path.read_bytes(), sqlite3.connect
    # File modes do not bind root, so open it as SQLite does when the system refuses to write.
    monkeypatch.setattr(
        sqlite3, "connect", lambda name, **options: connect(name.replace("mode=rw", "mode=ro"), **options)
    )
    assert Recognizer.open(path).identify(rendered.images[13])[0].name == "M-001"
    with pytest.raises(GalleryError, match="readonly"):
        Gallery(path).remove(["M-001"])
    assert path.read_bytes() == before


@pytest.mark.parametrize("grown", [0, 1_000_000, 6_000_000])
def test_a_kill_during_the_write_loses_nothing(path, crowd, grown):
    before, size, journal = Gallery(path).contents(), path.stat().st_size, Path(f"{path}-journal")
    with start_enrolling(path, crowd) as process:
        while process.poll() is None and not (journal.exists() and path.stat().st_size >= size + grown):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    after = Gallery(path).contents()
    assert after == before or (set(before) < set(after) and len(after) == 12 + 208)
    assert len(Recognizer.open(path).photos) == len(after)


def test_a_full_disk_loses_nothing(path, crowd, run):
    before = Gallery(path).contents()
    full = run(
        "enroll", path, crowd, status=2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2)
    )
    assert "not changed" in full.stderr and Gallery(path).contents() == before


def test_two_writers_and_a_reader_at_once(tmp_path, crowd):
    path, seen = tmp_path / "new.gallery", set()
    writers = [start_enrolling(path, *crowd.glob(f"{sex}-*"), "--name", sex, "--cropped") for sex in "MW"]
    while any(writer.poll() is None for writer in writers):
        if path.exists() and path.stat().st_size:
            seen.add(len(Gallery(path).photos()))
        time.sleep(0.02)
    assert [writer.wait() for writer in writers] == [0, 0]
    assert seen and seen <= {104, 208} and len(Gallery(path).contents()) == 208
