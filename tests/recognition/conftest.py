import sqlite3

import pytest

from sparseface.vision.encoders import Embedder

_EMBEDDINGS = {}


@pytest.fixture
def embedded_once(monkeypatch):
    """Many protocols make the same images again, and embedding them is the slow part."""

    def remembered(embedder, face):
        key = embedder.key, hash(face.pixels.tobytes()), repr(face.detection)
        if key not in _EMBEDDINGS:
            _EMBEDDINGS[key] = encode(embedder, face)
        return _EMBEDDINGS[key]

    encode = Embedder.encode
    monkeypatch.setattr(Embedder, "encode", remembered)


@pytest.fixture
def known_miss():
    """The floor stands, and the miss shows as an expected failure. Getting worse still fails."""

    def check(missed, within_present_level, reason):
        assert within_present_level
        if missed:
            pytest.xfail(reason)

    return check


@pytest.fixture
def read_only(monkeypatch):
    """File modes do not bind root, so from this call on, open files as SQLite does when it may not write."""
    connect = sqlite3.connect
    return lambda: monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(f"{path.as_uri()}?mode=ro", uri=True, **options)
    )
