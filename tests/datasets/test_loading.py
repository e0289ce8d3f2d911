import hashlib
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from sparseface.datasets import download, load, render, write_rendered
from sparseface.errors import SkippedImageWarning, SparsefaceError


def test_ar_layout_as_users_have_it(tmp_path):
    folder = tmp_path / "set/AR_warp_zip/test2"
    write_rendered(folder, 2)
    (folder / "M-001-05.bmp").rename(folder / "m-1-5.bmp")
    (folder / "W-001-14.bmp").write_bytes(b"BM broken")
    for path in tmp_path / "set", shutil.make_archive(tmp_path / "ar", "zip", tmp_path / "set"):
        with pytest.warns(SkippedImageWarning, match="W-001-14"):
            faces = load(path)
        assert (faces.kind, len(faces), sorted(faces.people)) == ("rendered faces", 51, ["M-001", "W-001"])
        assert len(faces.select(sex="M", sitting=1, condition=range(5, 20))) == 9
        assert faces.images[0].shape == (165, 120, 3)
    check = subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "data_scripts/check_ar.py", folder], capture_output=True, text=True
    )
    assert check.returncode == 1 and "2549 of 2600" in check.stdout
    (folder / "RENDERED.txt").unlink()
    (folder / "W-001-14.bmp").unlink()
    assert load(folder).kind == "AR"


def test_rendering_is_seeded():
    assert np.array_equal(render(1, 5).images, render(1, 5).images)
    assert not np.array_equal(render(1, 5).images, render(1, 6).images)


def test_yale_b_subsets_and_orl_order(yale, orl):
    assert np.bincount(yale.facts["subset"]).tolist() == [0, 263, 456, 455, 526, 714]
    assert len(yale.people) == 38 and len(orl.people) == 40
    assert orl.facts["photo"].tolist() == list(range(1, 11)) * 40
    assert orl.pixels((28, 23)).shape == (400, 644)


def test_a_zipped_folder_of_people_equals_the_folder(rendered, write_people, tmp_path):
    folder = write_people(tmp_path / "people", rendered.select(condition=[1, 2]))
    (folder / "notes.txt").write_text("not a face")
    zipped = load(shutil.make_archive(tmp_path / "z", "zip", tmp_path, "people"))
    assert zipped.names.tolist() == load(folder).names.tolist() == sorted(rendered.people * 2)
    with pytest.raises(SparsefaceError, match="has no condition"):
        zipped.select(condition=1)


def test_download_checks_the_hash_and_replaces_nothing(tmp_path, monkeypatch):
    (tmp_path / "faces.zip").write_bytes(b"faces")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/faces.zip"
        monkeypatch.setattr(
            download, "SOURCES", {"good": (url, hashlib.sha256(b"faces").hexdigest()), "bad": (url, "0" * 64)}
        )
        assert download.download("good", tmp_path / "one").read_bytes() == b"faces"
        (own := tmp_path / "mine/faces.zip").parent.mkdir()
        own.write_bytes(b"my own")
        with pytest.raises(SparsefaceError, match="Move it"):
            download.download("good", own.parent)
        assert own.read_bytes() == b"my own"
        with pytest.raises(SparsefaceError, match="SHA256"):
            download.download("bad", tmp_path / "two")
        server.shutdown()
    assert download.download("good", tmp_path / "one").read_bytes() == b"faces"
    assert not list((tmp_path / "two").iterdir())


def test_a_folder_above_the_people_is_not_one_person(rendered, write_people, tmp_path):
    write_people(tmp_path / "people", rendered.select(condition=1))
    with pytest.raises(SparsefaceError, match="sub-folder"):
        load(tmp_path)


def test_a_stray_image_in_a_known_set_is_reported(tmp_path):
    write_rendered(tmp_path, 1)
    shutil.copy(tmp_path / "M-001-01.bmp", tmp_path / "extra.bmp")
    with pytest.warns(SkippedImageWarning, match="extra"):
        assert len(load(tmp_path)) == 26


def test_mfr2_cmu_and_london(mfr2, cmu, london):
    assert (mfr2.kind, len(mfr2.people), len(mfr2.select(masked=True)), len(mfr2)) == ("MFR2", 53, 171, 269)
    assert (cmu.kind, len(cmu.people), len(cmu.select(pose="straight", eyes="sunglasses"))) == ("CMU", 20, 78)
    assert (london.kind, len(london.select(expression="smiling")), london.facts["gender"][0]) == (
        "London",
        102,
        "female",
    )
