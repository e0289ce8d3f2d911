"""Fetching the models, against a server on this machine."""

import hashlib
import logging
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sparseface.errors import SparsefaceError
from sparseface.vision import networks


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves two stand-ins for the models. Returns their paths on the server."""
    served = []
    for name in "YUNET", "SFACE":
        model = getattr(networks, name)._replace(sha256=hashlib.sha256(name.encode()).hexdigest())
        monkeypatch.setattr(networks, name, model)
        served.append(tmp_path / "hub" / model.repository / "resolve/main" / model.file)
        served[-1].parent.mkdir(parents=True)
        served[-1].write_text(name)
    for name, value in ("no_proxy", "127.0.0.1"), ("SPARSEFACE_MODELS", tmp_path / "models"), ("SPARSEFACE_DEEP", 1):
        monkeypatch.setenv(name, str(value))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "hub")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(networks, "HUB", f"http://127.0.0.1:{server.server_port}")
        yield served
        server.shutdown()


def said(caplog):
    return [record.message for record in caplog.records if record.name == "sparseface"]


def test_the_models_are_fetched_once_and_that_is_said(hub, tmp_path, caplog):
    assert networks.available() and networks.available()
    assert sorted(path.read_text() for path in (tmp_path / "models").iterdir()) == ["SFACE", "YUNET"]
    assert [message.split()[0] for message in said(caplog)] == ["Fetching"] * 2


def test_a_wrong_hash_is_an_error_and_the_file_is_not_kept(hub, tmp_path):
    hub[0].write_text("tampered")
    with pytest.raises(SparsefaceError, match="wrong hash"):
        networks.available()
    assert not list((tmp_path / "models").iterdir())


def test_a_wrong_file_in_the_users_folder_is_an_error_and_is_left_alone(hub, tmp_path):
    (tmp_path / "models").mkdir()
    (own := tmp_path / "models" / networks.YUNET.file).write_text("mine")
    with pytest.raises(SparsefaceError, match="wrong hash"):
        networks.available()
    assert own.read_text() == "mine"


@pytest.mark.parametrize("turned_off", [False, True])
def test_without_them_the_run_says_once_what_it_lacks(turned_off, hub, caplog, monkeypatch):
    hub[1].unlink()
    monkeypatch.setenv("SPARSEFACE_DEEP", str(int(not turned_off)))
    with caplog.at_level(logging.WARNING):
        assert not networks.available() and not networks.available()
    (message,) = (message for message in said(caplog) if "without the face networks" in message)
    assert ("SPARSEFACE_DEEP" if turned_off else networks.SFACE.url) in message
