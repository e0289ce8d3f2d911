"""The gallery's SQLite file: its formats, its transactions, and erasing from it. docs/gallery.md gives the format."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from enum import Enum, auto
from pathlib import Path

from sparseface.errors import GalleryError

APPLICATION_ID = int.from_bytes(b"SpFc")
FORMAT = 2
LOCK_SECONDS = 120
CHECKED = "id, name, source, digest, cropped, region, detection, image_crc"
"""The columns of ``faces`` that its ``crc`` covers."""
COLUMNS = {
    "faces": CHECKED,
    "files": "id, path, member, size, modified, digest, mount",
    "scanned": "face, file, frame, first_frame, last_frame, start_seconds, end_seconds, person, score, cluster",
    "rejections": "face, name",
    "state": "key, value",
}
"""The same for each table. A row's ``crc`` follows them."""
_SCHEMA = (
    """CREATE TABLE main.faces (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, source TEXT NOT NULL, digest TEXT NOT NULL,
        cropped INTEGER NOT NULL, region TEXT, detection TEXT NOT NULL, image_crc INTEGER NOT NULL,
        crc INTEGER NOT NULL)""",
    "CREATE INDEX main.faces_by_name ON faces (name)",
    "CREATE TABLE main.images (face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE, data BLOB NOT NULL)",
    """CREATE TABLE main.cache (
        face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE, key TEXT NOT NULL, crc INTEGER NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (face, key))""",
    """CREATE TABLE main.files (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL, member TEXT, size INTEGER NOT NULL,
        modified INTEGER NOT NULL, digest TEXT NOT NULL, mount BLOB NOT NULL, crc INTEGER NOT NULL)""",
    "CREATE INDEX main.files_by_path ON files (path, member)",
    """CREATE TABLE main.scanned (
        face INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE, file INTEGER NOT NULL REFERENCES files,
        frame INTEGER, first_frame INTEGER, last_frame INTEGER, start_seconds REAL, end_seconds REAL, person TEXT,
        score REAL, cluster INTEGER, crc INTEGER NOT NULL)""",
    "CREATE INDEX main.scanned_by_file ON scanned (file)",
    "CREATE INDEX main.scanned_by_person ON scanned (person, cluster)",
    """CREATE TABLE main.rejections (
        face INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE, name TEXT NOT NULL, crc INTEGER NOT NULL,
        PRIMARY KEY (face, name) ON CONFLICT REPLACE)""",
    "CREATE TABLE main.state (key TEXT PRIMARY KEY ON CONFLICT REPLACE, value TEXT NOT NULL, crc INTEGER NOT NULL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
# Views that show format 1 as format 2. They serve to read it, and to migrate it.
_FORMAT_1 = {
    "faces": f"""SELECT *, checksum({CHECKED}) AS crc FROM (
        SELECT rowid AS id, name, source, digest, cropped, NULL AS region,
        printf('{{"box": [%d, %d, %d, %d]}}', x, y, width, height) AS detection,
        crc32(png) AS image_crc FROM photos)""",
    "images": "SELECT rowid AS face, png AS data FROM photos",
    "cache": "SELECT 0 AS face, '' AS key, 0 AS crc, '' AS data WHERE 0",
} | {
    table: f"SELECT NULL AS {COLUMNS[table].replace(', ', ', NULL AS ')}, NULL AS crc WHERE 0"
    for table in ("files", "scanned", "rejections", "state")
}
AMONG = "IN (SELECT value FROM json_each(?))"
_as_json = json.JSONEncoder(default=bytes.hex).encode
_UNWRITTEN = b"S"  # on a FAT drive under macOS, SQLite writes one byte into a new file


class Access(Enum):
    READ = auto()
    CACHE = auto()
    """A write that can be done without, so it does not wait for another writer."""
    WRITE = auto()
    CREATE = auto()


def checksum(*values: object) -> int:
    return zlib.crc32(_as_json(values).encode())


def insert(db: sqlite3.Connection, table: str, *values: object) -> int:
    """Add a row with its checksum, and return its id."""
    number = db.execute(f"INSERT INTO {table} VALUES ({'?, ' * len(values)}0)", values).lastrowid
    assert number
    db.execute(f"UPDATE {table} SET crc = checksum({COLUMNS[table]}) WHERE rowid = ?", [number])
    return number


def among(values: Iterable) -> str:
    """The parameter for ``AMONG``, which has no limit on the number of values."""
    return json.dumps(list(values))


class Database:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path, self.label = Path(path).absolute(), str(path)
        self._sound: tuple[int, int] | None = None  # the stamp at which the pages last fitted together

    def exists(self) -> bool:
        """False also if the first enrolment was cut short."""
        if not self.path.exists():
            return False
        with self._connection() as db:
            db.execute("PRAGMA user_version")  # which rolls back what a killed writer left
        return not self._unwritten()

    @contextmanager
    def transaction(self, access: Access = Access.READ) -> Iterator[sqlite3.Connection]:
        """A crash or another process sees all of a change or none."""
        if access is Access.CREATE and not self.path.exists():
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))  # SQLite would let everyone read it
            except OSError as error:
                raise GalleryError(f"{self.label} cannot be created: {error.strerror}") from error
        with self._connection(0 if access is Access.CACHE else LOCK_SECONDS) as db:
            db.execute("BEGIN" if access is Access.READ else "BEGIN IMMEDIATE")
            self._admit(db, access)
            yield db
            db.execute("COMMIT")
            if access is not Access.READ:
                self._sound = self.stamp()

    def check(self) -> None:
        """Refuse a file that is no gallery, or has a newer format."""
        with self.transaction():
            pass

    def stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_mtime_ns, status.st_size

    def rows(self, db: sqlite3.Connection, table: str, where: str = "1", values: Sequence = ()) -> list[tuple]:
        """The table's ``COLUMNS``, checked."""
        rows = db.execute(f"SELECT {COLUMNS[table]}, crc FROM {table} WHERE {where}", values).fetchall()
        if any(checksum(*row[:-1]) != row[-1] for row in rows):
            raise self.damaged(f"a row of its table {table} does not match its checksum")
        return [row[:-1] for row in rows]

    def amend(self, db: sqlite3.Connection, table: str, ids: Iterable[int], **values: object) -> None:
        """Set columns of some rows. They are checked first, or the new checksum would vouch for damage."""
        where, chosen = f"rowid {AMONG}", among(ids)
        self.rows(db, table, where, [chosen])
        settings = ", ".join(f"{column} = ?" for column in values)
        db.execute(f"UPDATE {table} SET {settings} WHERE {where}", [*values.values(), chosen])
        db.execute(f"UPDATE {table} SET crc = checksum({COLUMNS[table]}) WHERE {where}", [chosen])

    @contextmanager
    def erasure(self) -> Iterator[sqlite3.Connection]:
        """A transaction after which nothing that it deleted is left in the file."""
        if self.exists():
            self.check()
            with self._connection() as db:
                try:
                    db.execute("PRAGMA journal_mode = DELETE")  # a write-ahead log would keep what is deleted
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname != "SQLITE_BUSY":
                        raise
                    message = f"another program holds {self.label} open, so nothing can be erased; it was not changed"
                    raise GalleryError(message) from error
        with self.transaction(Access.WRITE) as db:
            yield db
        self.compact()

    def compact(self) -> None:
        """``secure_delete`` has zeroed the rows; this drops copies that earlier page splits left in free space."""
        with self._connection() as db:
            try:
                db.execute("VACUUM")
            except sqlite3.Error as error:
                raise GalleryError(
                    f"the change was made, but {self.label} could not be rewritten ({error}), so traces of what was "
                    f"removed may be left in it. `sparseface gallery compact` tries again"
                ) from error

    def damaged(self, how: str) -> GalleryError:
        return GalleryError(f"{self.label} is damaged ({how}); it was not changed")

    @contextmanager
    def _connection(self, wait: float = LOCK_SECONDS) -> Iterator[sqlite3.Connection]:
        if self.path.is_dir():
            raise GalleryError(f"{self.label} is a folder. The gallery file comes first, then the photos")
        if not self.path.exists():
            raise GalleryError(f"there is no gallery at {self.label}; `sparseface enroll` or `scan` makes one")
        try:
            # Closing rolls back what was not committed.
            with closing(sqlite3.connect(self.path, timeout=wait, isolation_level=None)) as db:
                for setting in "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY", "trusted_schema = OFF":
                    db.execute(f"PRAGMA {setting}")
                db.create_function("checksum", -1, checksum)
                db.create_function("crc32", 1, zlib.crc32)
                yield db
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
            if code == "SQLITE_NOTADB":
                raise self._foreign() from error
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
                raise self.damaged(str(error)) from error
            raise GalleryError(f"{self.label} cannot be used ({error}); it was not changed") from error

    def _admit(self, db: sqlite3.Connection, access: Access) -> None:
        owner, version = (db.execute(f"PRAGMA {key}").fetchone()[0] for key in ("application_id", "user_version"))
        if owner != APPLICATION_ID:
            if not self._unwritten():
                raise self._foreign()
            if access is not Access.CREATE:
                raise GalleryError(f"{self.label} is empty; `sparseface enroll` fills it")
            self.path.chmod(0o600)
            return _create(db)
        if version > FORMAT:
            raise GalleryError(
                f"{self.label} has format {version}, and this sparseface reads up to {FORMAT}: upgrade it"
            )
        unchecked = access is not Access.READ and self._sound != self.stamp()  # the check reads the whole file
        if unchecked and db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise self.damaged("its pages do not fit together")
        if version == 1 and access is Access.READ:
            for name, query in _FORMAT_1.items():
                db.execute(f"CREATE TEMP VIEW {name} AS {query}")
        elif version == 1:
            _migrate(db)

    def _unwritten(self) -> bool:
        size = self.path.stat().st_size  # an empty file is not opened: closing it would drop SQLite's POSIX locks
        return size == 0 or (size == 1 and self.path.read_bytes() == _UNWRITTEN)

    def _foreign(self) -> GalleryError:
        return GalleryError(f"{self.label} is not a sparseface gallery. The gallery file comes first, then the photos")


def _create(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA:
        db.execute(statement)


def _migrate(db: sqlite3.Connection) -> None:
    """Within the caller's transaction. Format 1's cache is of other encoders, so it goes."""
    db.execute("DROP TABLE cache")
    _create(db)
    for table in "faces", "images":
        db.execute(f"INSERT INTO {table} {_FORMAT_1[table]}")
    db.execute("DROP TABLE photos")
