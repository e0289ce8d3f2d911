"""The gallery file: one SQLite database. docs/gallery.md gives the format."""

import io
import os
import sqlite3
import zlib
from collections.abc import Container, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from sparseface.errors import GalleryError
from sparseface.recognition.photos import Enrolment, Photo, admit, clean_name, make_photo
from sparseface.vision import deep
from sparseface.vision.faces import Face
from sparseface.vision.features import COARSE_SHAPE, FINE_SHAPE, Features

APPLICATION_ID = int.from_bytes(b"SpFc")
FORMAT = 1
FEATURES_VERSION = 1  # raise it when features or embeddings change, and every cache is recomputed
LOCK_SECONDS = 120
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
    """CREATE TABLE photos (
        digest TEXT PRIMARY KEY, name TEXT NOT NULL, source TEXT NOT NULL, cropped INTEGER NOT NULL,
        x INTEGER NOT NULL, y INTEGER NOT NULL, width INTEGER NOT NULL, height INTEGER NOT NULL,
        png BLOB NOT NULL)""",
    """CREATE TABLE cache (
        digest TEXT PRIMARY KEY REFERENCES photos ON DELETE CASCADE, version INTEGER NOT NULL,
        crc INTEGER NOT NULL, data BLOB NOT NULL)""",
)
_FINE_END = int(np.prod(FINE_SHAPE))
_COARSE_END = _FINE_END + int(np.prod(COARSE_SHAPE))


class Gallery:
    """Every method is one transaction, so a crash or another process sees all of a change or none."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).absolute()
        self._label = str(path)

    def contents(self, check: bool = True) -> list[tuple[str, str, str, bool]]:
        """Name, source file, digest and whether it is cropped, for each photo. A ``check`` reads the whole file."""
        with self._transaction(check=check) as db:
            return db.execute("SELECT name, source, digest, cropped FROM photos ORDER BY name, rowid").fetchall()

    def photos(self, only: Container[str] | None = None) -> list[Photo]:
        """Every photo with its features, or ``only`` those with these digests.

        Features missing from the cache are computed, and stored if possible.
        """
        photos, fresh, size = [], [], _COARSE_END + 4 * deep.DIMENSIONS * deep.available()
        with self._transaction() as db:
            rows = db.execute("SELECT name, source, digest, cropped FROM photos ORDER BY rowid")
            wanted = [row for row in rows if only is None or row[2] in only]
            # One stack gets huge pages, and the recogniser need not copy it. Page faults are most of the cost here.
            stack = np.empty((len(wanted), *FINE_SHAPE), np.int8)
            for (name, source, digest, cropped), fine in zip(wanted, stack, strict=True):
                cached = db.execute("SELECT version, crc, data FROM cache WHERE digest = ?", [digest]).fetchone()
                version, crc, data = cached or (None, None, b"")
                if version == FEATURES_VERSION and len(data) >= size and zlib.crc32(data) == crc:
                    photos.append(Photo(name, source, digest, bool(cropped), *_unpack(data, fine), None))
                else:
                    photos.append(make_photo(name, source, digest, self._face(db, digest)))
                    fresh.append(photos[-1])
        if fresh:
            with suppress(GalleryError), self._transaction(write=True, check=True, wait=0) as db:
                db.executemany(_CACHE, map(_pack, fresh))
        return photos

    def faces(self, digests: Sequence[str]) -> list[Face]:
        with self._transaction() as db:
            return [self._face(db, digest) for digest in digests]

    def add(self, photos: list[tuple[str, Photo]], report: Enrolment, replace: bool = False) -> None:
        """Add what is new, creating the file if need be. ``replace`` drops these people's other photos."""
        if not photos:
            return
        with self._transaction(write=True, check=True, create=True) as db:
            rows = db.execute("SELECT digest, name, cropped FROM photos")
            known = {digest: (name, cropped) for digest, name, cropped in rows}
            for photo in admit(photos, known, report, replace):
                db.execute("INSERT OR REPLACE INTO photos VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", _row(photo))
                db.execute(_CACHE, _pack(photo))
            if replace and report.skipped:
                raise GalleryError(f"nothing was replaced, because a new photo failed: {report.skipped[0]}")
            kept = {photo.digest: photo.name for _, photo in photos}
            renewed = set(kept.values()) if replace else set()
            stale = [(digest,) for digest, (name, _) in known.items() if name in renewed and digest not in kept]
            db.executemany("DELETE FROM photos WHERE digest = ?", stale)
        report.dropped = len(stale)
        if stale:
            self._compact()

    def remove(self, names: Sequence[str], photo: str | None = None) -> int:
        """Remove people, or only their ``photo``, given by file name or start of digest. Returns how many photos."""
        removed = 0
        with self._transaction(write=True, check=True) as db:
            for name in dict.fromkeys(map(clean_name, names)):
                own = self._own(db, name)
                if photo is not None:
                    own = [
                        row
                        for row in own
                        if clean_name(row[1]) == clean_name(photo) or (len(photo) >= 8 and row[0].startswith(photo))
                    ]
                    if len(own) != 1:
                        raise GalleryError(
                            f"{name} has {len(own)} photos called {photo}; `gallery list --photos` shows their ids"
                        )
                removed += db.executemany("DELETE FROM photos WHERE digest = ?", [row[:1] for row in own]).rowcount
        self._compact()
        return removed

    def rename(self, old: str, new: str) -> bool:
        """Returns whether ``new`` was enrolled already, so that the two were merged."""
        old, new = clean_name(old), clean_name(new)
        with self._transaction(write=True, check=True) as db:
            self._own(db, old)
            merged = old != new and bool(db.execute("SELECT 1 FROM photos WHERE name = ?", [new]).fetchone())
            db.execute("UPDATE photos SET name = ? WHERE name = ?", [new, old])
        self._compact()
        return merged

    def _own(self, db: sqlite3.Connection, name: str) -> list[tuple[str, str]]:
        own = db.execute("SELECT digest, source FROM photos WHERE name = ?", [name]).fetchall()
        if not own:
            raise GalleryError(f"nobody is called {name} in {self._label}")
        return own

    def _face(self, db: sqlite3.Connection, digest: str) -> Face:
        row = db.execute("SELECT png, cropped, x, y, width, height FROM photos WHERE digest = ?", [digest]).fetchone()
        if row is None:
            raise GalleryError(f"a photo has left {self._label} since it was opened; open it again")
        try:
            return Face(np.asarray(Image.open(io.BytesIO(row[0]), formats=["PNG"])), row[2:], bool(row[1]))
        except (OSError, SyntaxError, TypeError) as error:
            raise GalleryError(f"{self._label} is damaged: a stored face cannot be decoded") from error

    def _compact(self) -> None:
        """``secure_delete`` has zeroed the rows; this drops copies that earlier page splits left in free space."""
        with suppress(sqlite3.Error), closing(self._connect(LOCK_SECONDS)) as db:
            db.execute("VACUUM")

    def _connect(self, wait: float) -> sqlite3.Connection:
        db = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", timeout=wait, isolation_level=None, uri=True)
        for setting in ("secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY", "trusted_schema = OFF"):
            db.execute(f"PRAGMA {setting}")
        return db

    @contextmanager
    def _transaction(
        self, write: bool = False, check: bool = False, create: bool = False, wait: float = LOCK_SECONDS
    ) -> Iterator[sqlite3.Connection]:
        if self.path.is_dir():
            raise GalleryError(f"{self._label} is a folder. The gallery file comes first, then the photos")
        if create and not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite would let everyone read it
        if not self.path.exists():
            raise GalleryError(f"there is no gallery at {self._label}; `sparseface enroll` makes one")
        try:
            with closing(self._connect(wait)) as db:  # closing rolls back what was not committed
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._admit_file(db, check, create)
                yield db
                db.execute("COMMIT")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if code == "SQLITE_NOTADB":
                raise self._foreign() from error
            trouble = "is damaged" if code.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")) else "cannot be used"
            raise GalleryError(f"{self._label} {trouble} ({error}); it was not changed") from error

    def _admit_file(self, db: sqlite3.Connection, check: bool, create: bool) -> None:
        owner, version = (db.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version"))
        if self.path.stat().st_size == 0:  # new, or its first enrolment was cut short
            if not create:
                raise GalleryError(f"{self._label} is empty; `sparseface enroll` fills it")
            self.path.chmod(0o600)
            for statement in _SCHEMA:
                db.execute(statement)
        elif owner != APPLICATION_ID:
            raise self._foreign()
        elif version > FORMAT:
            raise GalleryError(
                f"{self._label} has format {version}, and this sparseface reads up to {FORMAT}: upgrade it"
            )
        elif check and db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise GalleryError(f"{self._label} is damaged; it was not changed")

    def _foreign(self) -> GalleryError:
        return GalleryError(f"{self._label} is not a sparseface gallery. The gallery file comes first, then the photos")


_CACHE = "INSERT OR REPLACE INTO cache SELECT digest, ?, ?, ? FROM photos WHERE digest = ? AND cropped = ?"


def _row(photo: Photo) -> tuple:
    assert photo.face
    png = io.BytesIO()
    Image.fromarray(photo.face.pixels).save(png, "PNG", compress_level=1)
    return photo.digest, photo.name, photo.source, photo.cropped, *photo.face.box, png.getvalue()


def _pack(photo: Photo) -> tuple:
    data = b"".join(part.tobytes() for part in photo.features)
    data += b"" if photo.embedding is None else photo.embedding.astype("<f4").tobytes()
    return FEATURES_VERSION, zlib.crc32(data), data, photo.digest, photo.cropped


def _unpack(data: bytes, fine: np.ndarray) -> tuple[Features, np.ndarray | None]:
    fine[:] = np.frombuffer(data, np.int8, _FINE_END).reshape(FINE_SHAPE)
    coarse = np.frombuffer(data[_FINE_END:_COARSE_END], np.int8).reshape(COARSE_SHAPE)
    return Features(fine, coarse), np.frombuffer(data[_COARSE_END:], "<f4") if deep.available() else None
