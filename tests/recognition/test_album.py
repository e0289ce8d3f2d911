import os
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface import Album, Recognizer, SparsefaceError
from sparseface.errors import GalleryError
from sparseface.matching import pipeline
from sparseface.parallel import Workers
from sparseface.recognition.enrolment import Labelled, enrol
from sparseface.vision.files import File


@pytest.fixture
def people(london, networks):
    """Two photos each of three people."""
    return [[image[::3, ::3] for image in london.select(name=name).images] for name in london.people[:3]]


@pytest.fixture
def photos(people, tmp_path):
    """``a0`` to ``a2`` show one person, ``b0`` and ``b1`` another, and ``c0`` a third."""
    (a0, a1), (b0, b1), (c0, _) = people
    for name, image in {"a0": a0, "a1": a1, "a2": a0[:, ::-1], "b0": b0, "b1": b1, "c0": c0}.items():
        save(image, tmp_path / f"photos/{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def album(photos, tmp_path):
    album = Album(tmp_path / "g")
    album.scan(photos)
    return album


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)
    return path


def stems(faces):
    return [Path(face.file).stem for face in faces]


def face_in(album, stem):
    (face,) = (face for face in album.faces() if Path(face.file).stem == stem)
    return face


def test_groups_come_largest_first_and_keep_their_numbers(album, photos, people):
    assert [stems(album.faces(group=g.number)) for g in album.groups()] == [["a0", "a1", "a2"], ["b0", "b1"]]
    assert face_in(album, "c0").group is None
    for k in 0, 1:
        save(people[1][k][:, ::-1], photos / f"0{k}.png")
    save(people[2][1], photos / "c1.png")
    assert album.scan(photos).read == 3
    assert [group[:2] for group in album.groups()] == [(2, 4), (1, 3), (3, 2)]
    assert album.groups(1, 1) == album.groups()[1:2] and album.faces(offset=2, limit=3) == album.faces()[2:5]


def test_a_scan_only_reads_and_a_second_one_opens_and_writes_nothing(photos, tmp_path, monkeypatch):
    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.rglob("*.*")}

    before, album = state(), Album(tmp_path / "g")
    album.scan(photos)
    stored = (tmp_path / "g").read_bytes()
    monkeypatch.setattr(File, "open", lambda file: pytest.fail(f"opened {file}"))
    assert album.scan(photos).unchanged == 6
    assert state() == before and (tmp_path / "g").read_bytes() == stored


def test_a_stopped_or_interrupted_scan_resumes(photos, tmp_path):
    def interrupt(report):
        raise KeyboardInterrupt

    album, seen = Album(tmp_path / "g"), []
    assert album.scan(photos, progress=lambda report: seen.append(report.done), stop=lambda: len(seen) == 2).stopped
    with pytest.raises(KeyboardInterrupt):
        album.scan(photos, progress=interrupt)
    report = album.scan(photos)
    assert (seen, report.unchanged, report.read) == ([1, 2], 3, 3)
    assert [group.size for group in album.groups()] == [3, 2]


def test_naming_one_face_names_the_others_without_the_photos(album, photos):
    shutil.rmtree(photos)
    assert album.label("Ada", faces=[face_in(album, "a0").id]) == (1, 2)
    assert [face.status for face in album.faces(name="Ada")] == ["enrolled", "match", "match"]
    assert album.people() == [("Ada", 1, 2, 3, face_in(album, "a0").id)]
    assert album.totals() == (6, 6, 1, 2, 3, 1, 1) and len(album.photos("Ada")) == 3


def test_a_named_group_is_enrolled_for_identify(album, people):
    album.label("Bo", group=2)
    assert [r.name for r in Recognizer.open(album.gallery.database.path).identify([people[1][0], people[0][0]])] == [
        "Bo",
        None,
    ]


def test_corrections_survive_moves_edits_and_renaming(album, photos, people):
    a0, a1, a2 = (face_in(album, stem).id for stem in ("a0", "a1", "a2"))
    assert album.label("Ada", group=1, without=[a1]) == (2, 0)
    album.label("Cy", faces=[a2])
    assert album.reject("Cy", faces=[a1]) == 1
    save(people[0][1][10:, 10:], photos / "a1.png")
    save(people[0][0][10:, 10:], photos / "a0.png")
    (photos / "a2.png").rename(photos / "moved.png")
    album.gallery.rename("Ada", "Ada L.")
    report = album.scan(photos)
    assert (report.read, report.moved, report.forgotten) == (2, 1, 0)
    assert [album.face(face).name for face in (a0, a1, a2)] == ["Ada L.", None, "Cy"]
    assert stems([album.face(a2)]) == ["moved"] and album.count() == 6


def test_two_files_that_swap_names_are_followed(album, photos):
    before = face_in(album, "a0").id, face_in(album, "b0").id
    for old, new in ("a0", "x"), ("b0", "a0"), ("x", "b0"):
        (photos / f"{old}.png").rename(photos / f"{new}.png")
    assert album.scan(photos).moved == 2
    assert (face_in(album, "b0").id, face_in(album, "a0").id) == before


def test_two_faces_of_one_photo_are_never_one_person(album, photos, people):
    save(np.hstack(people[1]), photos / "twins.png")
    album.scan(photos)
    twins = [face for face in album.faces() if "twins" in face.file]
    assert len(twins) == 2 and twins[0].group != twins[1].group
    album.label("Bo", faces=[face_in(album, "b0").id])
    assert stems(album.faces(name="Bo")) == ["b0", "b1", "twins"]


def test_deleted_files_are_erased_but_a_person_is_not_lost(album, photos):
    album.label("Ada", group=1)
    album.label("Cy", faces=[face_in(album, "c0").id])
    for stem in "a0", "b0", "c0":
        (photos / f"{stem}.png").unlink()
    assert album.scan(photos).forgotten == 3
    assert stems(album.faces()) == ["a1", "a2", "b1", "c0"] and face_in(album, "c0").file == "c0.png"
    assert b"b0.png" not in album.gallery.database.path.read_bytes()


@pytest.mark.parametrize("kind", ["gone", "empty mount point", "mounted below", "linked"])
def test_an_unplugged_drive_is_not_forgotten(kind, photos, tmp_path, monkeypatch):
    root, album = tmp_path / "root", Album(tmp_path / "g")
    root.mkdir()
    (root / "notes.txt").touch()
    if kind == "linked":
        (root / "drive").symlink_to(drive := photos)
    else:
        drive = photos.rename(root / "drive")
    scanned = root if kind in ("mounted below", "linked") else drive
    with monkeypatch.context() as plugged:
        plugged.setattr(os.path, "ismount", lambda path: kind == "mounted below" and path == drive)
        album.scan(scanned)
    shutil.rmtree(drive)
    if kind == "gone":
        with pytest.raises(SparsefaceError, match="does not exist"):
            album.scan(scanned)
    else:
        if kind != "linked":
            drive.mkdir()
        assert album.scan(scanned).offline == 6
    assert album.count() == 6 and album.forget(scanned) == 6 and album.totals() == (0,) * 7
    assert b"a0.png" not in (tmp_path / "g").read_bytes()


def test_removing_a_person_erases_the_scanned_faces_for_good(album, photos, people):
    path = album.gallery.database.path
    with closing(sqlite3.connect(path)) as db:
        thumbnails = [data for (data,) in db.execute("SELECT data FROM images WHERE face <= 3")]
    Recognizer.open(path).enroll(people[0][0], "Adalovelace", cropped=False)
    Album(path).reject("Adalovelace", faces=[4])
    assert album.remove("Adalovelace") == 4
    assert not any(trace in path.read_bytes() for trace in [b"Adalovelace", *(data[-200:] for data in thumbnails)])
    album.scan(photos)
    assert stems(album.faces()) == ["b0", "b1", "c0"]


def test_replacing_a_persons_photos_keeps_the_scanned_ones_as_matches(album, people):
    album.label("Ada", group=1)
    enrol(album.gallery, [Labelled(people[0][1], "Ada")], pipeline.default(), Workers(1), replacing=True)
    assert [face.status for face in album.faces(name="Ada")] == ["match"] * 3 + ["enrolled"]


def test_search_by_an_image_or_a_face(album, people):
    found = album.search(people[1][1])
    assert sorted(stems(found)) == ["b0", "b1"] and found[0].score >= found[1].score
    assert album.search(people[1][1], 1) == found[:1]
    assert stems(album.search(face_in(album, "c0").id)) == ["c0"]


def test_zips_odd_names_and_bad_files(people, tmp_path):
    folder = save(people[0][0], tmp_path / "in" / os.fsdecode(b"caf\xe9.png")).parent
    (folder / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(save(people[0][1], tmp_path / "x.png"), "d/x.png")
    album = Album(tmp_path / "g")
    for read in 2, 0:
        report = album.scan([folder, tmp_path / "a.zip"])
        assert report.read == read and len(report.unreadable) == 1
    assert [album.picture(face.photo).pixels.shape for face in album.faces(group=1)] == [people[0][0].shape] * 2


def test_a_face_takes_at_most_8_kb(album, photos, people):
    path, rng = album.gallery.database.path, np.random.default_rng(0)
    before = path.stat().st_size
    for k in range(20):
        save((people[0][0] + rng.normal(0, 12, people[0][0].shape)).clip(0, 255).astype(np.uint8), photos / f"{k}.png")
    assert album.scan(photos).faces == 20 and path.stat().st_size - before <= 20 * 8192


@pytest.mark.parametrize("damage", ["scanned SET cluster = 9", "files SET size = 1", "faces SET source = 'x'"])
def test_a_damaged_row_is_refused_and_not_sealed_again(damage, album):
    with closing(sqlite3.connect(album.gallery.database.path)) as db, db:
        db.execute(f"UPDATE {damage} WHERE rowid = 1")
    with pytest.raises(GalleryError, match="checksum"):
        album.label("Ada", faces=[1])
        album.faces()


def test_bad_requests_change_nothing(album):
    before = album.gallery.database.path.read_bytes()
    for call, message in (
        (lambda: album.label("Ada", group=99), "no group 99"),
        (lambda: album.label("Ada", faces=[1, 10**30]), "no face 1000"),
        (lambda: album.label("Ada"), "either a group"),
        (lambda: album.reject("Ada", faces=[1]), "nobody is called"),
        (lambda: album.faces(name="Ada"), "nobody is called"),
        (lambda: album.thumbnail(99), "no face 99"),
        (lambda: album.picture(99), "no photo 99"),
        (lambda: album.forget("elsewhere"), "has been scanned"),
    ):
        with pytest.raises(SparsefaceError, match=message):
            call()
    assert album.gallery.database.path.read_bytes() == before


def test_without_the_networks_listing_and_naming_work_and_scanning_says_why_not(album, photos, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    plain = Album(album.gallery.database.path)
    assert plain.label("Ada", faces=[1]) == (1, 0)
    with pytest.raises(SparsefaceError, match="need the networks"):
        plain.scan(photos)
    monkeypatch.setenv("SPARSEFACE_DEEP", "1")
    assert plain.count(name="Ada") == 3


def test_verify_is_symmetric(orl, deep):
    first, second, other = orl.images[0], orl.images[2], orl.images[10]
    verify = Recognizer().verify
    assert verify(first, second) == verify(second, first) and verify(first, other) == verify(other, first)
    assert verify(first, first.copy()).same and not verify(first, other).same
    assert Recognizer(far=0.001).verify(first, other).threshold == 3


def test_verify_wants_one_face_in_each_image(people):
    verify, ((a0, a1), (b0, _), _) = Recognizer().verify, people
    assert verify(a0, a1).same and not verify(a0, b0).same
    with pytest.raises(SparsefaceError, match="second image: it shows 2 faces"):
        verify(a0, np.hstack([a1, b0]))
    with pytest.raises(SparsefaceError, match="first image: no face"):
        verify(np.full_like(a0, 90), a0)
