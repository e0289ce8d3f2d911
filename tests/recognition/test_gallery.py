import os
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface import Recognizer
from sparseface.datasets import render
from sparseface.errors import GalleryError
from sparseface.matching.pipeline import default
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.photos import Change


@pytest.fixture
def path(rendered, tmp_path):
    enrolled = rendered.select(condition=[1, 2, 3])
    Recognizer().enroll(enrolled.images, enrolled.names, cropped=True).save(tmp_path / "faces.gallery")
    return tmp_path / "faces.gallery"


@pytest.fixture(autouse=True)
def no_networks_unless_asked(monkeypatch):
    """Storage is the same either way, and the networks are slow."""
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")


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


def test_faces_are_private_lossless_and_enough_to_rebuild_the_cache(path, rendered):
    assert path.stat().st_mode & 0o777 == 0o600
    probes = rendered.select(condition=24).images
    expected = Recognizer.open(path).identify(probes)
    np.testing.assert_array_equal(Gallery(path).faces([1])[0].pixels, rendered.images[0])
    sql(path, "UPDATE cache SET data = zeroblob(length(data))")
    assert Recognizer.open(path).identify(probes) == expected
    keys = sql(path, "SELECT face, key FROM cache ORDER BY 1, 2")
    sql(path, "UPDATE cache SET key = key || '-older'")
    assert Recognizer.open(path).identify(probes) == expected
    assert sql(path, "SELECT face, key FROM cache ORDER BY 1, 2") == keys


def test_one_encoders_cache_is_never_read_as_anothers(path, rendered, networks):
    expected = Recognizer.open(path).identify(rendered.images[-1])
    sql(path, "DELETE FROM cache WHERE key NOT LIKE 'gradients%'")
    sql(path, "UPDATE cache SET key = '" + default().embedder.key + "'")
    assert Recognizer.open(path).identify(rendered.images[-1]) == expected


def test_no_flipped_bit_changes_an_answer_silently(rendered, tmp_path):
    path, probes = tmp_path / "g", rendered.select(condition=14).images[:2]
    small = [image[::2, ::2] for image in rendered.select(condition=1).images[:2]]
    Recognizer().enroll(small, ["Ann", "Bob"], cropped=True).save(path)
    whole, expected, refused = path.read_bytes(), Recognizer.open(path).identify(probes), 0
    records = [whole.index(name) + k for name in (b"Ann", b"Bob") for k in range(-14, 130, 3)]
    for place in [*records, *np.random.default_rng(0).integers(len(whole), size=40)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 8
        path.write_bytes(flipped)
        try:
            assert Recognizer.open(path).identify(probes) == expected
        except GalleryError:
            refused += 1
    assert refused > 20


def test_erasing_is_refused_while_another_program_keeps_a_write_ahead_log(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("PRAGMA journal_mode = WAL")
        other.execute("SELECT * FROM faces").fetchall()
        with pytest.raises(GalleryError, match="another program"):
            Gallery(path).remove(["W-001"])
    assert Gallery(path).remove(["W-001"]) == 3
    assert b"W-001" not in path.read_bytes() and list(path.parent.iterdir()) == [path]


def test_a_failed_rewrite_after_a_removal_is_an_error(path, monkeypatch):
    class Full(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement == "VACUUM":
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    with monkeypatch.context() as patch, pytest.raises(GalleryError, match="gallery compact"):
        patch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=Full))
        Gallery(path).remove(["W-001"])
    Gallery(path).compact()
    assert b"W-001" not in path.read_bytes()


@pytest.mark.parametrize("name", ["new", "a?b#c%20"])
@pytest.mark.parametrize("left", [b"", b"S"])
def test_a_file_that_sqlite_has_only_begun_is_a_new_gallery(name, left, rendered, tmp_path):
    (tmp_path / name).write_bytes(left)
    Recognizer().enroll(rendered.images[0], "a", cropped=True).save(tmp_path / name)
    assert Recognizer.open(tmp_path / name).people == ["a"]


def test_enrolling_works_after_the_first_enrolment_was_killed(crowd, run, tmp_path):
    path = tmp_path / "new.gallery"
    with start_enrolling(path, crowd, "--force") as process:
        while process.poll() is None and not (path.exists() and path.stat().st_size > 1_000_000):
            time.sleep(0.001)
        process.kill()
    assert "holds 26 photos" in run("enroll", path, crowd / "M-001", "--name", "a").stdout


def test_an_opened_gallery_stores_what_is_enrolled_later(path, rendered):
    Recognizer.open(path).enroll(rendered.images[5], "M-001")
    assert len(Gallery(path).photos()) == 13


def test_a_change_is_planned_once_and_erases_whatever_it_drops(path, monkeypatch):
    def drop(name):
        gallery.update(lambda photos: plans.append(name) or Change([], [p for p in photos if p.name == name]))

    gallery, plans, rewrites = Gallery(path), [], []
    monkeypatch.setattr(gallery.database, "compact", lambda: rewrites.append(len(gallery.photos())))
    drop("nobody")
    assert (plans, rewrites) == (["nobody"], [])
    drop("W-001")
    assert rewrites == [9]


def test_rename_merge_and_remove(path):
    gallery = Gallery(path)
    assert not gallery.rename("M-001", "Rene\u0301") and gallery.rename("W-001", "Ren\u00e9")
    assert gallery.remove(["M-002"], gallery.photos()[6].digest[:12]) == 1
    with pytest.raises(GalleryError, match="nobody is called X"):
        gallery.remove(["W-002", "X"])
    assert sorted(photo.name for photo in gallery.photos()) == ["M-002"] * 2 + ["René"] * 6 + ["W-002"] * 3


@pytest.mark.parametrize(("photo", "left"), [("two.png", [3]), (2, [1, 3])])
def test_a_photo_that_shows_a_person_twice_can_be_removed_whole_or_by_face(photo, left, rendered, tmp_path):
    Image.fromarray(np.hstack(rendered.images[:2])).save(tmp_path / "two.png")
    model = Recognizer()
    for x in 0, 120:
        model.enroll(tmp_path / "two.png", "a", box=(x, 0, 120, 165), cropped=False, force=True)
    model.enroll(rendered.images[2], "a", cropped=True, force=True).save(tmp_path / "g")
    assert Gallery(tmp_path / "g").remove(["a"], photo) == 3 - len(left)
    assert [each.id for each in Gallery(tmp_path / "g").photos()] == left


def test_removal_leaves_no_name_pixels_or_features(path):
    Gallery(path).rename("W-001", "Unmistakable")
    blobs = sql(
        path,
        "SELECT images.data, cache.data, CAST(digest AS BLOB) FROM faces JOIN images ON images.face = id "
        "JOIN cache ON cache.face = id WHERE name = 'Unmistakable'",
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
        (lambda p: sql(p, "PRAGMA user_version = 3"), "format 3"),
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


def test_a_read_only_gallery_with_a_stale_cache_can_be_searched(path, rendered, read_only):
    sql(path, "DELETE FROM cache")
    before = path.read_bytes()
    read_only()
    assert Recognizer.open(path).identify(rendered.images[13])[0].name == "M-001"
    with pytest.raises(GalleryError, match="readonly"):
        Gallery(path).remove(["M-001"])
    assert path.read_bytes() == before


@pytest.mark.parametrize("grown", [0, 1_000_000, 6_000_000])
def test_a_kill_during_the_write_loses_nothing(path, crowd, grown):
    before, size, journal = Gallery(path).photos(), path.stat().st_size, Path(f"{path}-journal")
    with start_enrolling(path, crowd, "--force") as process:
        while process.poll() is None and not (journal.exists() and path.stat().st_size >= size + grown):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    after = Gallery(path).photos()
    assert after == before or (set(before) < set(after) and len(after) == 12 + 208)
    assert len(Recognizer.open(path).photos) == len(after)


def test_a_full_disk_loses_nothing(path, crowd, run):
    before = Gallery(path).photos()
    full = run(
        "enroll",
        path,
        crowd,
        "--force",
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2),
    )
    assert "not changed" in full.stderr and Gallery(path).photos() == before


def test_two_writers_and_a_reader_at_once(tmp_path, crowd):
    path, seen = tmp_path / "new.gallery", set()
    writers = [start_enrolling(path, *crowd.glob(f"{sex}-*"), "--name", sex, "--cropped", "--force") for sex in "MW"]
    while any(writer.poll() is None for writer in writers):
        if path.exists() and path.stat().st_size:
            seen.add(len(Gallery(path).photos()))
        time.sleep(0.02)
    assert [writer.wait() for writer in writers] == [0, 0]
    assert seen and seen <= {104, 208} and len(Gallery(path).photos()) == 208
