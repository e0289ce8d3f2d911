import io
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparseface import Recognizer


def test_identify_answers_as_the_library_does_and_keeps_nothing(api, enrolled, gallery, head, png, tmp_path):
    before = gallery.read_bytes()
    files = [("photos", ("../../scarf.png", png(head(0, 11)))), ("photos", ("notes.jpg", b"no picture"))]
    named, unreadable = api.post("/identify", files=files).json()
    (expected,) = Recognizer.open(gallery).identify(head(0, 11))
    assert named == json.loads(json.dumps(expected.as_dict() | {"file": "scarf.png"})) and named["name"] == "Ada"
    assert unreadable["status"] == "unreadable" and "unknown format" in unreadable["reason"]
    assert gallery.read_bytes() == before and list(tmp_path.iterdir()) == [gallery]


def test_an_upload_is_never_read_from_the_path_in_its_name(api, enrolled, head, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(head(0, 1)).save("ada.png")
    (answer,) = api.post("/identify", files={"photos": ("ada.png", b"")}).json()
    assert answer["status"] == "unreadable"


def test_explain_shows_the_cover_and_the_photos_used(api, enrolled, head, png):
    photo = {"photo": ("scarf.png", png(head(0, 11)))}
    why = api.post("/explain", files=photo).json()
    assert why["name"] == why["photos"][0]["name"] == "Ada" and 0.2 < why["covered"] < 0.6
    assert [each["name"] for each in why["candidates"]] == ["Ada", "Bob"]
    assert "no face there" in api.post("/explain", files=photo, data={"box": [500, 500, 9, 9]}).json()["detail"]


def test_each_page_of_a_file_can_be_explained(api, enrolled, head):
    first, second = (Image.fromarray(head(person, 14)) for person in (0, 1))
    first.save(tiff := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    answers = api.post("/identify", files={"photos": ("two.tif", tiff.getvalue())}).json()
    assert [(each["frame"], each["name"]) for each in answers] == [(0, "Ada"), (1, "Bob")]
    photo = {"photo": ("two.tif", tiff.getvalue())}
    assert api.post("/explain", files=photo, data={"frame": 1}).json()["name"] == "Bob"
    assert "no frame 2" in api.post("/explain", files=photo, data={"frame": 2}).json()["detail"]


def test_a_preview_is_upright_and_gives_the_original_size(api):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4000, 3000)).save(jpeg := io.BytesIO(), "JPEG", exif=exif)
    answer = api.post("/preview", files={"photo": ("turned.jpg", jpeg.getvalue())})
    assert (answer.headers["Original-Width"], answer.headers["Original-Height"]) == ("3000", "4000")
    assert Image.open(io.BytesIO(answer.content)).size == (1050, 1400)


def test_faces_are_boxed_in_an_empty_gallery_and_can_be_named_one_by_one(api, party):
    photos = {"photos": (party.name, party.read_bytes())}
    faces = api.post("/identify", files=photos).json()
    assert [(face["status"], face["score"]) for face in faces] == [("unknown", None)] * 2
    (crowded,) = api.post("/people", files=photos, data={"name": "Ada"}).json()["skipped"]
    assert "2 faces" in crowded["reason"] and "--" not in crowded["reason"]
    for name, face in zip(["Ada", "Bob"], faces, strict=True):
        assert api.post("/people", files=photos, data={"name": name, "box": face["box"]}).json()["added"] == 1
    second = api.post("/identify", files=photos).json()[1]
    why = api.post("/explain", files={"photo": photos["photos"]}, data={"box": second["box"]}).json()
    assert (why["name"], why["score"], why["box"]) == ("Bob", second["score"], second["box"])


def test_a_face_in_a_video_can_be_named_and_explained(api, clip):
    video = clip.name, clip.read_bytes()
    face, _ = api.post("/identify", files={"photos": video}).json()
    place = {"frame": face["frame"], "box": face["box"]}
    assert api.post("/people", files={"photos": video}, data={"name": "Ada", **place}).json()["added"] == 1
    assert api.post("/explain", files={"photo": video}, data=place).json()["name"] == "Ada"


def test_verify(api, head, png, monkeypatch):
    def verify(second):
        return api.post("/verify", files={"first": ("a.png", png(head(0, 1))), "second": ("b.png", png(second))}).json()

    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    assert verify(head(0, 14))["same"] and not verify(head(1, 14))["same"]
    assert verify(np.zeros((200, 200), np.uint8)) == {"detail": "b.png: no face found"}


def test_a_bad_request_is_answered_in_words(api):
    assert api.post("/identify").json() == {"detail": "photos: Field required"}


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_curl_examples_run(server, enrolled, head, tmp_path):
    for name, condition in ("photo", 14), ("other", 15):
        Image.fromarray(head(0, condition)).save(tmp_path / f"{name}.jpg", quality=95)
    page = (Path(__file__).parents[2] / "docs/web.md").read_text("utf-8")
    script = re.search(r"```sh\nPORT=.*?\n(.*?)```", page, re.DOTALL)[1]
    settings = f"set -e; export no_proxy=127.0.0.1; PORT={server.keys.hosts[0].split(':')[1]} TOKEN={server.keys.token}"
    lines = [f"{settings}; {line}" for line in script.splitlines()]
    people, (answer,), pair, described = (
        json.loads(subprocess.check_output(["sh", "-c", line], cwd=tmp_path)) for line in lines
    )
    assert people[0]["name"] == answer["name"] == "Ada" and pair["same"] and "/api/lab" in described["paths"]
