import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from unittest.mock import Mock

import pytest
from PIL import Image

from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.vision import files
from sparseface.vision.formats import NotAnImageError, packed_images
from sparseface.vision.images import read_image

POSTSCRIPT = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\nshowpage\n%%EOF\n"
STRAYS = {
    "notes.txt": b"private",
    "family.gallery": b"SQLite format 3\0" + bytes(99),
    "film.mpg": b"\0\0\1\xb3\x14\0\xf0" + bytes(99),
    "weights.h5": b"\x89HDF\r\n\x1a\n" + bytes(99),
    "paper.ps": POSTSCRIPT,
    "cursor.h": b"#define a_width 8\n#define a_height 1\nstatic char a_bits[] = {0x01};",
}


def places(path):
    return ["/".join(file.within) for file in files.find_files(path)]


def test_zip_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/a.png", bytes(5000))
    monkeypatch.setattr(files, "MAX_MEMBER_BYTES", 4000)
    with pytest.raises(UnreadableImageError, match="unpacks to more"):
        read_image(next(files.find_files(tmp_path / "a.zip")))
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 4000)
    with pytest.raises(SparsefaceError, match="unpacks to more"):
        files.find_files(tmp_path / "a.zip")


def test_folders_are_walked_in_natural_order_past_hidden_files_and_link_loops(tmp_path):
    for name in "10.png", "2.png", "._2.png", ".DS_Store":
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [file.name for file in files.find_files(tmp_path)] == ["2.png", "10.png"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_without_the_utf8_flag(encoding, tmp_path):
    name = "José".encode(encoding)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("Z" * len(name) + "/1.png", b"photo")
    path.write_bytes(path.read_bytes().replace(b"Z" * len(name), name))
    (file,) = files.find_files(path)
    assert file.within == ("José", "1.png") and file.open().read() == b"photo"


def test_zip_members_as_other_programs_spell_them(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in "./", "./a/1.png", "/b//1.png", "c\\1.png", "./.d/1.png", "./@eaDir/1.png", "__MACOSX/a/1.png":
            archive.writestr(name, b"")
    assert places(tmp_path / "a.zip") == ["a/1.png", "b/1.png", "c/1.png"]


def test_threads_share_a_zip(tmp_path):
    contents = [b"%d" % k * 999 for k in range(3000)]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for k, content in enumerate(contents):
            member = zipfile.ZipInfo(f"{k}.png")
            member.extra = b"UT\5\0\1\0\0\0\0"  # as `zip -r` writes; Python 3.12.1 skips it by a relative seek
            archive.writestr(member, content)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda file: file.open().read(), files.find_files(tmp_path / "a.zip"))) == contents


def test_system_folders_are_not_people(tmp_path):
    for name in "Ada", "$RECYCLE.BIN", "$Recycle.Bin", "Ada/@eaDir", "System Volume Information", "#recycle":
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "1.png").touch()
    assert places(tmp_path) == ["Ada/1.png"]


@pytest.mark.parametrize("name", STRAYS)
def test_other_files_are_ignored_and_start_no_program(name, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", started := Mock(side_effect=OSError))
    (tmp_path / name).write_bytes(STRAYS[name])
    with pytest.raises(NotAnImageError):
        read_image(next(files.find_files(tmp_path)))
    for path in tmp_path / name, tmp_path / "renamed.jpg":
        path.write_bytes(STRAYS[name])
        with pytest.raises(UnreadableImageError, match="unknown format"):
            read_image(path)
    assert not started.called


def test_only_images_are_packed_for_a_cluster(tmp_path):
    for name, content in (STRAYS | {"false.jpg": b"private"}).items():
        (tmp_path / name).write_bytes(content)
    Image.new("L", (9, 9), 7).save(tmp_path / "photo", "PNG")
    false, photo, named = packed_images([*files.find_files(tmp_path), *files.find_files(tmp_path / "notes.txt")])
    for path in tmp_path.iterdir():
        path.unlink()
    assert (read_image(photo).pixels == 7).all()
    for file in false, named:
        assert file.content is None
        with pytest.raises(UnreadableImageError, match="unknown format"):
            read_image(file)


def test_folders_that_link_to_each_other_give_each_file_once_in_its_own_place(tmp_path):
    (links := tmp_path / "links").mkdir()
    for name in "abcdefghi":
        (folder := tmp_path / "people" / name).mkdir(parents=True)
        (folder / "1.png").touch()
        (links / name).symlink_to(folder)
    for one, other in permutations(links.iterdir(), 2):
        (one / other.name).symlink_to(other.resolve())
    (tmp_path / "neighbour.png").touch()
    (links / "up").symlink_to(tmp_path)
    assert places(tmp_path / "people") == places(links) == [f"{name}/1.png" for name in "abcdefghi"]


def test_what_is_nested_too_deep_is_refused_and_the_rest_is_found(tmp_path):
    tmp_path.joinpath(*"a" * (files.MAX_DEPTH + 5)).mkdir(parents=True)
    (tmp_path / "b.png").touch()
    deep, other = files.find_files(tmp_path)
    with pytest.raises(UnreadableImageError, match="folders deep"):
        read_image(deep)
    assert other.name == "b.png"
