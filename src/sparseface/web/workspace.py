"""The gallery that is being served, which commands may change at any time."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from sparseface.recognition.album import Album, Group, Person
from sparseface.recognition.recognizer import Recognizer
from sparseface.web.background import BackgroundScan

Value = TypeVar("Value")


class Workspace:
    def __init__(self, gallery: str | os.PathLike, jobs: int) -> None:
        self.path, self.album, self._jobs = Path(gallery).absolute(), Album(gallery, jobs=jobs), jobs
        self.album.gallery.create()
        self.album.gallery.database.check()
        self.scan = BackgroundScan(self.album)
        self._kept: dict[str, tuple[str, Any]] = {}
        self._building: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def revision(self) -> str:
        """Differs after each change to the file. If another program has turned on a write-ahead log, that counts."""
        stamps = [file.stat() for file in (self.path, Path(f"{self.path}-wal")) if file.exists()]
        return "-".join(f"{each.st_ino:x}.{each.st_mtime_ns:x}.{each.st_size:x}" for each in stamps)

    def recognizer(self) -> Recognizer:
        return self._current("recognizer", lambda: Recognizer.open(self.path, jobs=self._jobs))

    def people(self) -> list[Person]:
        return self._current("people", self.album.people)

    def groups(self) -> list[Group]:
        return self._current("groups", self.album.groups)

    def _current(self, key: str, build: Callable[[], Value]) -> Value:
        """What ``build`` gives, kept until the gallery changes."""
        with self._building[key]:
            revision = self.revision()
            if key not in self._kept or self._kept[key][0] != revision:
                self._kept[key] = revision, build()
            return self._kept[key][1]


def _served(request: Request) -> Workspace:
    return request.app.state.workspace


Served = Annotated[Workspace, Depends(_served)]
