"""What a gallery holds of scanned files and their faces. docs/gallery.md gives the tables."""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sparseface.recognition.database import AMONG, Database, among, insert
from sparseface.recognition.gallery import Portrait, delete_faces, insert_face
from sparseface.vision.files import File

Place = tuple[bytes, str | None]  # a path, and a member if that is a zip


class FileRow(NamedTuple):
    id: int
    path: bytes
    member: str | None
    size: int
    modified: int
    """In nanoseconds."""
    digest: str
    """SHA-256 of the file's bytes."""
    mount: bytes
    """Where its drive was mounted."""

    @property
    def place(self) -> Place:
        return self.path, self.member

    @property
    def file(self) -> File:
        return File(Path(os.fsdecode(self.path)), self.member)


class Span(NamedTuple):
    """A face's page, or its frames and seconds in a video. All None in a plain photo."""

    frame: int | None = None
    """The one that its box and thumbnail are from."""
    first_frame: int | None = None
    last_frame: int | None = None
    start: float | None = None
    end: float | None = None


class ScannedRow(NamedTuple):
    face: int
    file: int
    frame: int | None
    first_frame: int | None
    last_frame: int | None
    start: float | None
    end: float | None
    person: str | None
    """The name that was given or matched."""
    score: float | None
    cluster: int | None
    """Its group's number, which counts only while it has no ``person``."""

    def is_beside(self, other: "ScannedRow") -> bool:
        """Whether the two are in view at once, and so are two people."""
        (first, last), (begins, ends) = ((row.first_frame or 0, row.last_frame or 0) for row in (self, other))
        return self.file == other.file and self.face != other.face and first <= ends and begins <= last


class Scans:
    """Within one transaction."""

    def __init__(self, database: Database, db: sqlite3.Connection) -> None:
        self.database, self.db = database, db

    def files(self, where: str = "1", values: Sequence = ()) -> list[FileRow]:
        return list(map(FileRow._make, self.database.rows(self.db, "files", where, values)))

    def files_at(self, place: Place) -> list[int]:
        return [row.id for row in self.files("path = ? AND member IS ?", place)]

    def faces(self, where: str = "1", values: Sequence = ()) -> list[ScannedRow]:
        return list(map(ScannedRow._make, self.database.rows(self.db, "scanned", where, values)))

    def faces_in(self, files: Iterable[int]) -> list[ScannedRow]:
        return self.faces(f"file {AMONG}", [among(files)])

    def names(self, faces: Iterable[int]) -> dict[int, str]:
        """Of those that the user has named."""
        rows = self.database.rows(self.db, "faces", f"+name IS NOT NULL AND id {AMONG}", [among(faces)])
        return {number: name for number, name, *_ in rows}

    def rejections(self, faces: Iterable[int]) -> list[tuple[int, str]]:
        return self.database.rows(self.db, "rejections", f"face {AMONG}", [among(faces)])

    def ids(self, query: str, values: Sequence = ()) -> list[int]:
        return [number for (number,) in self.db.execute(query, values)]

    def amend(self, table: str, ids: Iterable[int], **values: object) -> None:
        self.database.amend(self.db, table, ids, **values)

    def recall(self, key: str, default: Any) -> Any:
        rows = self.database.rows(self.db, "state", "key = ?", [key])
        return json.loads(rows[0][1]) if rows else default

    def note(self, key: str, value: object) -> None:
        insert(self.db, "state", key, json.dumps(value))

    def add_file(self, row: FileRow) -> FileRow:
        return row._replace(id=insert(self.db, "files", None, *row[1:]))

    def add_face(self, file: FileRow, portrait: Portrait, span: Span, was: ScannedRow | None = None) -> int:
        """A face that ``was`` in the file before it was edited keeps its id, name, group and rejections."""
        number, name, rejected = None, None, []
        if was:
            number, name, rejected = was.face, self.names([was.face]).get(was.face), self.rejections([was.face])
            delete_faces(self.db, [was.face])
        number = insert_face(self.db, portrait, name, file.file.name, file.digest, number=number)
        naming = (was.person, was.score, was.cluster) if was else (None, None, None)
        insert(self.db, "scanned", number, file.id, *span, *naming)
        for rejection in rejected:
            insert(self.db, "rejections", *rejection)
        return number

    def drop_files(self, files: Sequence[int], keep_people: bool) -> int:
        """Returns how many faces went. With ``keep_people``, those that are all that is left of a person stay."""
        removed = {row.face for row in self.faces_in(files)}
        if keep_people and (names := self.names(removed)):
            query = f"SELECT DISTINCT name FROM faces WHERE name IS NOT NULL AND id NOT {AMONG}"
            staying = {name for (name,) in self.db.execute(query, [among(removed)])}
            removed -= {face for face, name in names.items() if name not in staying}
        self.db.execute(f"DELETE FROM scanned WHERE file {AMONG}", [among(files)])
        delete_faces(self.db, removed)
        self.db.execute(f"DELETE FROM files WHERE id {AMONG}", [among(files)])
        return len(removed)

    def drop_lost_names(self) -> None:
        """Undo the matches to people who have no named face left."""
        lost = "SELECT face FROM scanned WHERE person >= '' AND person NOT IN (SELECT name FROM faces WHERE name >= '')"
        self.amend("scanned", self.ids(lost), person=None, score=None)
