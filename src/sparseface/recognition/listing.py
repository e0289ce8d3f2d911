"""Choose faces of a gallery by name, group, photo or status, and describe them."""

import json
from dataclasses import dataclass
from typing import Literal

from sparseface.errors import GalleryError, SparsefaceError
from sparseface.recognition.database import AMONG, among
from sparseface.recognition.photos import clean_name
from sparseface.recognition.scans import Scans
from sparseface.vision.faces import Box

Status = Literal["enrolled", "match", "unknown"]


@dataclass(frozen=True)
class AlbumFace:
    id: int
    file: str
    """The whole path; for a face that came from ``enroll``, the file's name alone."""
    box: Box | None
    status: Status
    """``enrolled`` if the user named it, ``match`` if it resembles those."""
    name: str | None
    score: float | None = None
    group: int | None = None
    photo: int | None = None
    """Its file's id, if it was scanned."""
    frame: int | None = None
    """The page, or the frame of a video, that ``box`` lies in."""
    start: float | None = None
    end: float | None = None

    def as_dict(self) -> dict:
        return dict(vars(self))


def page(offset: int, limit: int | None) -> str:
    if offset < 0 or (limit or 0) < 0:
        raise SparsefaceError("offset and limit cannot be negative")
    return f" LIMIT {-1 if limit is None else min(int(limit), 2**62)} OFFSET {min(int(offset), 2**62)}"


def require_person(scans: Scans, name: str) -> None:
    if not scans.ids("SELECT id FROM faces WHERE name = ? LIMIT 1", [name]):
        raise GalleryError(f"nobody is called {name} in {scans.database.label}")


def selection(
    scans: Scans, name: str | None = None, group: int | None = None, photo: int | None = None,
    status: Status | None = None, strict: bool = True,
) -> tuple[str, list]:  # fmt: skip
    """A query for the ids of the faces that meet every condition, and its parameters."""
    by_status = {
        "enrolled": "SELECT id FROM faces WHERE name >= ''",
        "match": "SELECT face FROM scanned WHERE person >= '' AND score IS NOT NULL",
        "unknown": "SELECT face FROM scanned WHERE person IS NULL",
    }
    parts: list[tuple[str, list]] = []
    if name is not None:
        name = clean_name(name)
        if strict:
            require_person(scans, name)
        parts.append(
            ("SELECT id FROM faces WHERE name = ? UNION SELECT face FROM scanned WHERE person = ?", [name] * 2)
        )
    if group is not None:
        parts.append((f"SELECT face FROM scanned WHERE person IS NULL AND cluster {AMONG}", [among([group])]))
        if strict and not scans.ids(parts[-1][0] + " LIMIT 1", parts[-1][1]):
            raise GalleryError(f"there is no group {group} in {scans.database.label}; it may have been named")
    if photo is not None:
        parts.append((f"SELECT face FROM scanned WHERE file {AMONG}", [among([photo])]))
    if status is not None:
        if status not in by_status:
            raise SparsefaceError(f"status must be one of {', '.join(by_status)}, not {status!r}")
        parts.append((by_status[status], []))
    query = " INTERSECT ".join(query for query, _ in parts) or "SELECT id FROM faces"
    return query, [value for _, values in parts for value in values]


def described(scans: Scans, ids: list[int]) -> list[AlbumFace]:
    scanned = {row.face: row for row in scans.faces(f"face {AMONG}", [among(ids)])}
    files = scans.files(f"id {AMONG}", [among({row.file for row in scanned.values()})])
    paths, faces = {row.id: str(row.file) for row in files}, []
    for number, name, source, _, _, region, *_ in scans.database.rows(scans.db, "faces", f"id {AMONG}", [among(ids)]):
        box = region and tuple(json.loads(region))
        if row := scanned.get(number):
            status: Status = "enrolled" if name else "match" if row.person else "unknown"
            group, when = None if row.person else row.cluster, (row.frame, row.start, row.end)
            faces.append(AlbumFace(number, paths[row.file], box, status, row.person, row.score, group, row.file, *when))
        else:
            faces.append(AlbumFace(number, source, box, "enrolled", name))
    return faces
