"""Stored galleries of every released format open whole. The files beside this one are never written again."""

import io
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface import Album, Recognizer
from sparseface.errors import GalleryError
from sparseface.recognition.database import COLUMNS
from sparseface.recognition.gallery import Gallery

FORMAT_1 = [("Zoë", "a.png", True), ("Zoë", "b.png", True), ("李", "c.png", True), ("李", "d.png", False)]
KILLED_WHILE_MIGRATING = """
import os, sys
from sparseface.recognition import database
from sparseface.recognition.gallery import Gallery
migrate = database._migrate
def migrate_and_die(db):
    db.execute("PRAGMA cache_size = 1")  # so that changed pages reach the file
    db.set_trace_callback(lambda statement: statement.startswith(sys.argv[2]) and os._exit(9))
    migrate(db)
database._migrate = migrate_and_die
Gallery(sys.argv[1]).rename("Zoë", "Zoe")
"""


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copy(Path(__file__).with_name("format-1.gallery"), tmp_path))


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def assert_whole(path):
    recognizer = Recognizer.open(path)
    assert [(p.name, p.source, p.cropped) for p in recognizer.photos] == FORMAT_1
    faces = Gallery(path).faces(photo.id for photo in recognizer.photos)
    assert [face.pixels.shape for face in faces] == [(165, 120, 3), (165, 120), (165, 120), (165, 120)]
    assert faces[3].box == (4, 6, 110, 150)
    assert [r.name for r in recognizer.identify([faces[0].pixels, faces[2].pixels], cropped=True)] == ["Zoë", "李"]


def test_format_1_migrates_on_the_first_write_and_loses_nothing(old, deep):
    before, content = sql(old, "SELECT name, source, digest, png FROM photos ORDER BY rowid"), old.read_bytes()
    assert len(Gallery(old).photos()) == 4 and old.read_bytes() == content
    assert_whole(old)
    assert sql(old, "PRAGMA user_version") == [(2,)]
    assert sql(old, "SELECT name, source, digest, data FROM faces JOIN images ON face = id ORDER BY id") == before
    assert_whole(old)


def test_a_read_only_format_1_gallery_opens(old, read_only, deep):
    before = old.read_bytes()
    read_only()
    assert_whole(old)
    with pytest.raises(GalleryError, match="readonly"):
        Gallery(old).remove(["Zoë"])
    assert old.read_bytes() == before


@pytest.mark.parametrize("statement", ["INSERT INTO images", "COMMIT"])
def test_a_migration_killed_half_way_leaves_format_1(old, statement):
    before = old.read_bytes()
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_MIGRATING, old, statement]).returncode == 9
    assert old.read_bytes() != before and sql(old, "PRAGMA user_version") == [(1,)]
    assert_whole(old)


def test_a_format_1_gallery_gains_the_networks_without_being_enrolled_again(old, mfr2, networks):
    """Its faces have a rough box and no landmarks, and its cache holds another network's 128 numbers."""
    sql(old, "DELETE FROM photos")
    faces = mfr2.select(name=mfr2.people[:12])
    bare, masked = faces.select(masked=False), faces.select(masked=True)
    for k, (image, name) in enumerate(zip(bare.images, bare.names.tolist(), strict=True)):
        Image.fromarray(image).save(png := io.BytesIO(), "PNG")
        sql(old, "INSERT INTO photos VALUES (?, ?, '', 0, 22, 14, 116, 139, ?)", str(k), name, png.getvalue())
        sql(old, "INSERT INTO cache VALUES (?, 1, 0, ?)", str(k), bytes(34560 + 512))
    firsts = {result.index: result.name for result in reversed(Recognizer.open(old).identify(masked.images))}
    assert np.mean([firsts[k] == name for k, name in enumerate(masked.names)]) > 0.85


def test_a_gallery_opens_with_and_without_the_networks(orl, networks, monkeypatch, tmp_path):
    enrolled, probes = orl[:50].select(photo=1), orl[:50].select(photo=2).images
    for setting in "01":
        monkeypatch.setenv("SPARSEFACE_DEEP", setting)
        Recognizer().enroll(enrolled.images, enrolled.names, cropped=True).save(tmp_path / setting)
    for setting in "01":
        monkeypatch.setenv("SPARSEFACE_DEEP", setting)
        assert Recognizer.open(tmp_path / "0").identify(probes) == Recognizer.open(tmp_path / "1").identify(probes)


@pytest.mark.parametrize("writable", [True, False])
def test_format_2_opens_whole(writable, read_only, deep, tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("format-2.gallery"), tmp_path))
    database = Gallery(path).database
    with database.transaction() as db:
        assert [len(database.rows(db, table)) for table in COLUMNS] == [8, 6, 6, 1, 4]
    if not writable:
        read_only()
    album = Album(path)
    assert [(f.file, f.status, f.name, f.group, f.end) for f in album.faces()] == [
        ("a.png", "enrolled", "Zoë", None, None),
        ("b.png", "enrolled", "Zoë", None, None),
        ("/photos/1.png", "enrolled", "李", None, None),
        ("/photos/2.png", "match", "李", None, None),
        ("/photos/3.png", "unknown", None, None, None),
        ("/photos/4.png", "unknown", None, 2, None),
        ("/photos/5.gif", "unknown", None, 2, 0.1),
        ("/photos/z.zip/6.png", "unknown", None, 2, None),
    ]
    assert all(Image.open(io.BytesIO(album.thumbnail(face.id))).width > 90 for face in album.faces())
    first = Gallery(path).faces([1])[0].pixels
    assert Recognizer.open(path).identify(first, cropped=True)[0].name == "Zoë"
