import sqlite3

import pytest


@pytest.fixture
def read_only(monkeypatch):
    """File modes do not bind root, so from this call on, open files as SQLite does when it may not write."""
    connect = sqlite3.connect
    return lambda: monkeypatch.setattr(
        sqlite3, "connect", lambda path, **options: connect(f"{path.as_uri()}?mode=ro", uri=True, **options)
    )
