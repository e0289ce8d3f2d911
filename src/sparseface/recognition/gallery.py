"""The gallery: faces, their names, and a cache of their encodings, in one file."""

import io
import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from sparseface.errors import GalleryError
from sparseface.matching.pipeline import Pipeline
from sparseface.parallel import Workers, batched
from sparseface.recognition.database import AMONG, Access, Database, among, insert
from sparseface.recognition.photos import Change, Entry, Photo, clean_name
from sparseface.vision.encoders import Encoder, Encoding
from sparseface.vision.faces import Box, Detection, Face

_SHORTEST_ID = 8  # letters of a digest
_ENCODED_TOGETHER = 16
_UNPACKED_TOGETHER = 64


class Cached(NamedTuple):
    face: int
    key: str
    data: bytes

    @property
    def crc(self) -> int:
        return zlib.crc32(self.data, zlib.crc32(self.key.encode(), self.face))


class Gallery:
    """Each change is one transaction."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.database = Database(path)

    def exists(self) -> bool:
        return self.database.exists()

    def photos(self) -> list[Photo]:
        """The named faces, in the order of their enrolment."""
        with self.database.transaction() as db:
            return self.named(db)

    def faces(self, ids: Iterable[int]) -> list[Face]:
        with self.database.transaction() as db:
            return [self._face(db, number) for number in ids]

    def faces_of(self, name: str, most: int) -> list[Face]:
        """A person's first named faces. Nobody else's record is read."""
        with self.database.transaction() as db:
            rows = db.execute("SELECT id FROM faces WHERE name = ? ORDER BY id LIMIT ?", [clean_name(name), most])
            return [self._face(db, number) for (number,) in rows.fetchall()]

    def source(self, photos: Sequence[Photo], pipeline: Pipeline | None, workers: Workers) -> "StoredFaces":
        stored = StoredFaces(self, [photo.id for photo in photos])
        if pipeline:
            with self.database.transaction() as db:
                held = set(db.execute(f"SELECT face, key FROM cache WHERE face {AMONG}", [among(stored.ids)]))
            wanted = [(photo.id, encoder) for photo in photos for encoder in pipeline.encoders(photo.cropped)]
            stored.compute([(face, encoder) for face, encoder in wanted if (face, encoder.key) not in held], workers)
        return stored

    def create(self) -> None:
        """Make an empty gallery, unless there is a file already."""
        if not self.exists():
            with self.database.transaction(Access.CREATE):
                pass

    def update(self, plan: Callable[[list[Photo]], Change]) -> None:
        """The file is created if need be."""
        with self.database.transaction(Access.CREATE) as db:
            change = plan(self.named(db))
            if not change.dropped:
                return self._apply(db, change)
        # An erasure cannot start within a transaction, and another writer may come between the two.
        with self.database.erasure() as db:
            self._apply(db, plan(self.named(db)))

    def remove(self, names: str | Sequence[str], photo: str | int | None = None) -> int:
        """Remove people, with their scanned faces and every mention of the name. Returns how many faces went.

        ``photo`` removes only their faces in one image, given by its file name or the start of its digest. A number
        is the id of one face.
        """
        with self.database.erasure() as db:
            photos, removed = self.named(db), set()
            for name in dict.fromkeys(map(clean_name, [names] if isinstance(names, str) else names)):
                if photo is None and db.execute("DELETE FROM rejections WHERE name = ?", [name]).rowcount:
                    own = [each for each in photos if each.name == name]  # the rejections may be all that is left
                else:
                    own = self._own(photos, name)
                if photo is not None:
                    own = [each for each in own if _is_called(each, photo)]
                    if (count := len({each.digest for each in own})) != 1:
                        raise GalleryError(
                            f"{name} has {count} photos called {photo}; `gallery list --photos` shows their ids"
                        )
                removed |= {each.id for each in own}
                if all(each.id in removed for each in photos if each.name == name):
                    removed |= {face for face, *_ in self.database.rows(db, "scanned", "person = ?", [name])}
                    db.execute("DELETE FROM rejections WHERE name = ?", [name])
            delete_faces(db, removed)
        return len(removed)

    def rename(self, old: str, new: str) -> bool:
        """Returns whether ``new`` was enrolled already, so that the two were merged."""
        old, new = clean_name(old), clean_name(new)
        with self.database.erasure() as db:
            photos = self.named(db)
            self._own(photos, old)
            for table, column in ("faces", "name"), ("scanned", "person"), ("rejections", "name"):
                rows = [row for (row,) in db.execute(f"SELECT rowid FROM {table} WHERE {column} = ?", [old])]
                self.database.amend(db, table, rows, **{column: new})
        return old != new and any(photo.name == new for photo in photos)

    def compact(self) -> None:
        """Rewrite the file, so that nothing removed earlier is left in it."""
        with self.database.erasure():
            pass

    def _apply(self, db: sqlite3.Connection, change: Change) -> None:
        dropped = {photo.id for photo in change.dropped}
        scanned = {face for face, *_ in self.database.rows(db, "scanned", f"face {AMONG}", [among(dropped)])}
        self.database.amend(db, "faces", scanned, name=None)  # they are still in their photos
        self.database.amend(db, "scanned", scanned, person=None)
        delete_faces(db, dropped - scanned)
        for entry in change.added:
            _insert(db, entry)

    def _own(self, photos: list[Photo], name: str) -> list[Photo]:
        own = [photo for photo in photos if photo.name == name]
        if not own:
            raise GalleryError(f"nobody is called {name} in {self.database.label}")
        return own

    def named(self, db: sqlite3.Connection) -> list[Photo]:
        """As :meth:`photos`, within the caller's transaction."""
        rows = self.database.rows(db, "faces", "name IS NOT NULL ORDER BY id")
        # The count comes from the index, so it shows a row that damage has hidden.
        (count,) = db.execute("SELECT count(*) FROM faces WHERE name >= ''").fetchone()
        if count != len(rows):
            raise self.database.damaged("a face's record does not match its checksum")
        return [
            Photo(name, source, digest, bool(cropped), region and tuple(json.loads(region)), number)
            for number, name, source, digest, cropped, region, *_ in rows
        ]

    def _face(self, db: sqlite3.Connection, number: int) -> Face:
        rows = self.database.rows(db, "faces", "id = ?", [number])
        if not rows:
            raise GalleryError(f"a photo has left {self.database.label} since it was opened; open it again")
        *_, detection, crc = rows[0]
        (data,) = db.execute("SELECT data FROM images WHERE face = ?", [number]).fetchone() or [None]
        if not isinstance(data, bytes) or zlib.crc32(data) != crc:
            raise self.database.damaged("a stored face does not match its checksum")
        try:
            pixels = np.asarray(Image.open(io.BytesIO(data), formats=["PNG", "JPEG"]))
        except (OSError, SyntaxError) as error:
            raise self.database.damaged("a stored face cannot be decoded") from error
        found = json.loads(detection)
        landmarks = np.array(found["landmarks"]) if "landmarks" in found else None
        return Face(pixels, Detection(tuple(found["box"]), landmarks, found.get("confidence", 1.0)))


class StoredFaces:
    """Some faces of a gallery, read when they are needed. What the cache lacks is computed, and stored if possible."""

    def __init__(self, gallery: Gallery, ids: Sequence[int]) -> None:
        self._gallery, self.ids = gallery, ids
        self._unstored: dict[tuple[int, str], bytes] = {}

    def faces(self, which: Sequence[int]) -> list[Face]:
        return self._gallery.faces(self.ids[k] for k in which)

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        """Rows go straight into their stacks, since a second copy of many texture maps would double the memory."""
        ids, stacks = np.array([self.ids[k] for k in which], int), encoder.empty(len(which))
        layout, order = np.dtype([("", part.dtype, part.shape[1:]) for part in stacks]), np.argsort(ids)
        lacking = np.ones(len(ids), bool)

        def unpack(rows: Iterable[Cached]) -> None:
            for batch in batched(rows, _UNPACKED_TOGETHER):
                places = order[np.searchsorted(ids, [row.face for row in batch], sorter=order)]
                records, lacking[places] = np.frombuffer(b"".join(row.data for row in batch), layout), False
                for part, field in zip(stacks, layout.names or (), strict=True):
                    part[places] = records[field]

        with self._gallery.database.transaction() as db:
            unpack(_cached(db, ids.tolist(), encoder.key))
        known = [(face, self._unstored.get((face, encoder.key))) for face in ids[lacking].tolist()]
        unpack(Cached(face, encoder.key, data) for face, data in known if data)
        unpack(self.compute([(face, encoder) for face, data in known if not data], Workers(1)))
        return stacks

    def compute(self, wanted: Sequence[tuple[int, Encoder]], workers: Workers) -> list[Cached]:
        tasks = list(batched(wanted, _ENCODED_TOGETHER))
        fresh = [row for rows in workers.map(_encoded, tasks, self._gallery, "Encoding" * bool(tasks)) for row in rows]
        self._unstored |= {(face, key): data for face, key, data in fresh}
        if fresh:
            with suppress(GalleryError):  # it may be read-only, or busy
                with self._gallery.database.transaction(Access.CACHE) as db:
                    _store(db, fresh)
                self._unstored.clear()
        return fresh


def _encoded(gallery: Gallery, wanted: list[tuple[int, Encoder]]) -> list[Cached]:
    pairs = zip(wanted, gallery.faces(number for number, _ in wanted), strict=True)
    return [Cached(number, encoder.key, _packed(encoder.encode(face))) for (number, encoder), face in pairs]


def _packed(encoding: tuple) -> bytes:
    return b"".join(part.tobytes() for part in encoding)


def _cached(db: sqlite3.Connection, faces: Sequence[int], key: str) -> Iterator[Cached]:
    """Those whose checksum holds."""
    rows = db.execute(f"SELECT face, crc, data FROM cache WHERE key = ? AND face {AMONG}", [key, among(faces)])
    return (row for face, crc, data in rows if isinstance(data, bytes) and (row := Cached(face, key, data)).crc == crc)


def _store(db: sqlite3.Connection, rows: Iterable[Cached]) -> None:
    """A key is an encoder's name, a hyphen and its version. A face keeps one version of each."""
    for row in rows:
        db.execute("DELETE FROM cache WHERE face = ? AND key GLOB ?", [row.face, row.key.partition("-")[0] + "-*"])
        db.execute(
            "INSERT INTO cache SELECT id, ?, ?, ? FROM faces WHERE id = ?", [row.key, row.crc, row.data, row.face]
        )


class Portrait(NamedTuple):
    """A face as it is stored."""

    image: bytes
    detection: Detection
    """Within that image."""
    region: Box | None
    encodings: dict[str, tuple]


def _insert(db: sqlite3.Connection, entry: Entry) -> None:
    (photo, probe), png = entry, io.BytesIO()
    Image.fromarray(probe.face.pixels).save(png, "PNG", compress_level=1)
    portrait = Portrait(png.getvalue(), probe.face.detection, photo.region, probe.encodings)
    insert_face(db, portrait, photo.name, photo.source, photo.digest, photo.cropped)


def insert_face(
    db: sqlite3.Connection, portrait: Portrait, name: str | None, source: str, digest: str, cropped: bool = False,
    number: int | None = None,
) -> int:  # fmt: skip
    image, (box, landmarks, confidence), region, encodings = portrait
    detection = {"box": box, "confidence": confidence} | (
        {} if landmarks is None else {"landmarks": landmarks.tolist()}
    )
    place = region and json.dumps(region)
    number = insert(db, "faces", number, name, source, digest, cropped, place, json.dumps(detection), zlib.crc32(image))
    db.execute("INSERT INTO images VALUES (?, ?)", [number, image])
    _store(db, [Cached(number, key, _packed(encoding)) for key, encoding in encodings.items()])
    return number


def delete_faces(db: sqlite3.Connection, ids: Iterable[int]) -> None:
    db.execute(f"DELETE FROM faces WHERE id {AMONG}", [among(ids)])


def _is_called(photo: Photo, words: str | int) -> bool:
    if isinstance(words, int):
        return photo.id == words
    return clean_name(photo.source) == clean_name(words) or (
        len(words) >= _SHORTEST_ID and photo.digest.startswith(words)
    )
