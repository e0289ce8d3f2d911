import io
import time

import numpy as np
import pytest
from PIL import Image

from sparseface.recognition.gallery import Gallery


def counts(api, **query):
    return {person["name"]: person["enrolled"] for person in api.get("/people", params=query).json()}


def scanned(api, folder):
    assert api.post("/scan", json={"folder": str(folder)}).status_code == 202
    while (status := api.get("/scan").json())["state"] in ("running", "stopping"):
        time.sleep(0.05)
    return status


def test_changes_by_another_program_show(api, enrolled, gallery, head, png):
    def who():
        return api.post("/identify", files={"photos": ("a.png", png(head(0, 14)))}).json()[0]["name"]

    revision = api.get("/gallery").json()["revision"]
    assert counts(api) == {"Ada": 3, "Bob": 3} and who() == "Ada"
    assert api.get("/gallery").json()["revision"] == revision
    Gallery(gallery).rename("Ada", "Eve")
    assert api.get("/gallery").json()["revision"] != revision
    assert counts(api) == {"Bob": 3, "Eve": 3} and who() == "Eve"
    gallery.unlink()
    assert "no gallery" in api.get("/people").json()["detail"]


@pytest.mark.parametrize("name", ["<img src=x onerror=alert(1)>", "a/../b?c=#d&e%", "'; DROP TABLE faces; --", "Łucja"])
def test_names_stay_text(api, enrolled, name):
    assert api.patch("/people", json={"name": "Ada", "new_name": name}).json() == {"name": name, "merged": False}
    assert counts(api, search=name.upper()) == {name: 3}
    assert api.delete("/people", params={"name": name}).json() == {"removed": 3}
    assert counts(api) == {"Bob": 3}


def test_a_merge_must_be_asked_for(api, enrolled):
    assert api.patch("/people", json={"name": "Ada", "new_name": " Bob"}).status_code == 409
    assert api.patch("/people", json={"name": "Ada", "new_name": "\n"}).status_code == 400
    assert counts(api) == {"Ada": 3, "Bob": 3}
    assert api.patch("/people", json={"name": "Ada", "new_name": "Bob", "merge": True}).json()["merged"]
    assert counts(api) == {"Bob": 6}


def test_a_doubtful_photo_needs_force_and_a_misfiled_one_can_be_moved(api, enrolled, head, png):
    def add(name, **more):
        return api.post("/people", files={"photos": ("a.png", png(head(0, 14)))}, data={"name": name, **more}).json()

    (doubt,) = add("Bob")["skipped"]
    assert doubt["forceable"] and "Ada" in doubt["reason"] and "--force" not in doubt["reason"]
    assert add("Bob", force=True)["added"] == 1 and add("Bob")["known"] == 1
    (misfiled,) = add("Ada")["skipped"]
    api.post("/labels", json={"name": "Ada", "faces": [misfiled["enrolled_face"]]})
    assert counts(api) == {"Ada": 4, "Bob": 3}


def test_faces_are_paged_shown_and_removed_by_id(api, enrolled, head):
    page = api.get("/faces", params={"name": "Bob", "offset": 1, "limit": 1}).json()
    (face,) = page["faces"]
    thumbnail = np.asarray(Image.open(io.BytesIO(api.get(f"/faces/{face['id']}/thumbnail").content)), float)
    assert page["total"] == 3 and abs(thumbnail - head(1, 2)).mean() < 4
    assert api.delete(f"/faces/{face['id']}").json() == {"removed": 1}
    for path in f"/faces/{face['id']}/thumbnail", f"/faces/{10**30}/thumbnail", f"/photos/{10**30}", "/photos/a.jpg":
        assert api.get(path).is_client_error
    assert api.get("/faces", params={"name": "Nobody"}).json() == {"total": 0, "faces": []}


def test_scan_name_correct_and_forget(api, holiday):
    (holiday / "broken.jpg").write_bytes(b"no picture")
    status = scanned(api, holiday)
    assert (status["state"], status["report"]["read"], len(status["report"]["unreadable"])) == ("done", 9, 1)
    largest, second, _ = api.get("/groups").json()["groups"]
    assert api.get("/groups", params={"at": second["number"]}).json()["offset"] == 1
    label = {"name": "Ada", "group": largest["number"], "without": largest["faces"][:1]}
    assert api.post("/labels", json=label).json() == {"named": 3, "matched": 0, "rejected": 1}
    assert api.post("/labels", json={"name": "Bob", "faces": second["faces"][:1]}).json()["matched"] == 2
    assert api.post("/labels", json={"name": "Bob", "faces": second["faces"][1:2], "not": True}).json()["rejected"] == 1

    photos = api.get("/photos", params={"name": "Bob"}).json()
    assert [photo["file"] for photo in photos] == [str(holiday / f"1-{k}.jpg") for k in (0, 2)]
    assert max(Image.open(io.BytesIO(api.get(f"/photos/{photos[0]['id']}?side=50").content)).size) == 50
    (holiday / "1-0.jpg").unlink()
    assert "cannot be read" in api.get(f"/photos/{photos[0]['id']}").json()["detail"]
    assert api.post("/forget", json={"folder": str(holiday)}).json()["removed"] >= 9
    assert api.get("/faces").json()["total"] == 0


def test_a_face_from_a_video_is_shown_in_its_frame(api, clip):
    scanned(api, clip)
    face = api.get("/faces").json()["faces"][0]
    assert api.get(f"/photos/{face['photo']}", params={"frame": face["frame"]}).headers["Original-Width"] == "600"


def test_a_scan_can_be_stopped_and_resumed(api, server, holiday, monkeypatch):
    album, refusals = server.workspace.album, []

    def meddle(_):
        refusals.append(api.post("/scan", json={"folder": str(holiday)}).json()["detail"])
        api.delete("/scan")

    with monkeypatch.context() as patch:
        patch.setattr(
            album, "scan", lambda path, progress, stop, scan=album.scan: scan(path, progress=meddle, stop=stop)
        )
        assert scanned(api, holiday)["state"] == "stopped" and "is being scanned" in refusals[0]
    report = scanned(api, holiday)["report"]
    assert (report["unchanged"], report["read"]) == (1, 8)


def test_a_scan_that_cannot_run_says_why(api, tmp_path, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    assert "no folder" in api.post("/scan", json={"folder": str(tmp_path / "missing")}).json()["detail"]
    assert api.post("/scan", json={"folder": " "}).status_code == 400
    status = scanned(api, tmp_path)
    assert status["state"] == "failed" and "networks" in status["error"]
