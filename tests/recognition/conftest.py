import os
import sqlite3

import pytest
from joblib import Memory

from sparseface.vision.detection import Cascade, YuNet
from sparseface.vision.encoders import Embedder


@pytest.fixture
def seen_once(monkeypatch, tmp_path_factory):
    """Many protocols make the same images again, and searching and embedding them is the slow part."""
    own = tmp_path_factory.getbasetemp()
    memory = Memory((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "seen", verbose=0)
    kept = memory.cache(_made, ignore=["make"])
    encode = Embedder.encode
    monkeypatch.setattr(Embedder, "encode", lambda self, face: kept((self.key, face), lambda: encode(self, face)))
    for detector in Cascade, YuNet:

        def remembered(*given, search=detector.__call__):
            return kept(given, lambda: search(*given))

        monkeypatch.setattr(detector, "__call__", remembered)


def _made(key, make):
    return make()


@pytest.fixture
def read_only(monkeypatch):
    """File modes do not bind root, so from this call on, open files as SQLite does when it may not write."""
    connect = sqlite3.connect
    return lambda: monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(f"{path.as_uri()}?mode=ro", uri=True, **options)
    )
