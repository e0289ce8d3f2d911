import io
import threading

import cv2
import httpx
import pytest
from PIL import Image

from sparseface import Recognizer
from sparseface.web.server import Server


@pytest.fixture
def gallery(tmp_path):
    return tmp_path / "family.gallery"


@pytest.fixture
def server(gallery):
    """The real server, on a thread, with a gallery that it creates."""
    served = Server(gallery, jobs=1)
    thread = threading.Thread(target=served.run)
    thread.start()
    yield served
    served.stop()
    thread.join()


@pytest.fixture
def api(server):
    options = {"base_url": f"http://{server.keys.hosts[0]}/api", "timeout": 300, "trust_env": False}
    with httpx.Client(headers={"Authorization": f"Bearer {server.keys.token}"}, **options) as client:
        yield client


@pytest.fixture(scope="session")
def png():
    def encode(pixels):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        return content.getvalue()

    return encode


@pytest.fixture(scope="session")
def head(rendered):
    """A rendered person's photo, by the person's number and AR's condition."""
    return lambda person, condition: rendered.select(name=rendered.people[person], condition=condition).images[0]


@pytest.fixture
def enrolled(server, gallery, head, monkeypatch):
    """Ada and Bob, from three rendered photos each. They are enrolled behind the server's back."""
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    photos = [head(person, condition) for person in (0, 1) for condition in (1, 2, 3)]
    Recognizer.open(gallery, jobs=1).enroll(photos, ["Ada"] * 3 + ["Bob"] * 3, cropped=True, force=True)


@pytest.fixture
def holiday(networks, lfw, tmp_path):
    """A folder with four real photos of one person, three of a second and two of a third."""
    (folder := tmp_path / "holiday").mkdir()
    for person, count in enumerate([4, 3, 2]):
        for k, image in enumerate(lfw.select(name=lfw.people[person]).images[:count]):
            Image.fromarray(image).save(folder / f"{person}-{k}.jpg", quality=95)
    return folder


@pytest.fixture
def party(networks, lfw, tmp_path):
    """Other photos of the first two people of ``holiday``, side by side."""
    canvas = Image.new("RGB", (600, 300), "grey")
    for person in 0, 1:
        canvas.paste(
            Image.fromarray(lfw.select(name=lfw.people[person]).images[-1]).resize((250, 250)), (25 + 300 * person, 25)
        )
    canvas.save(path := tmp_path / "party.jpg", quality=95)
    return path


@pytest.fixture
def clip(party):
    writer = cv2.VideoWriter(str(path := party.with_suffix(".avi")), cv2.VideoWriter.fourcc(*"MJPG"), 5, (600, 300))
    for _ in range(5):
        writer.write(cv2.imread(str(party)))
    writer.release()
    return path
