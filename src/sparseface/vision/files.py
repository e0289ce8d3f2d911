"""Find the files that may be images, in folders and zips."""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from sparseface.errors import SparsefaceError, UnreadableImageError

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_MEMBER_BYTES = 2**30


@dataclass(frozen=True)
class File:
    """A file on disk, or a ``member`` of a zip."""

    path: Path
    member: str | None = None
    within: tuple[str, ...] = ()
    """Its place under the folder or zip where it was found; empty if it was named directly."""
    content: bytes | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return printable(f"{self.path}/{self.member}" if self.member else str(self.path))

    @property
    def name(self) -> str:
        return Path(str(self)).name

    def loaded(self) -> "File":
        """With its content, to be read on another machine. If that fails here, the reader reports why."""
        with suppress(Exception), self.open() as stream:
            return replace(self, content=stream.read(MAX_MEMBER_BYTES))
        return self

    def open(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.member is None:
            return self.path.open("rb")
        if self.size() > MAX_MEMBER_BYTES:
            raise UnreadableImageError(f"it unpacks to more than {MAX_MEMBER_BYTES // 2**30} GiB")
        return io.BytesIO(_zip(self.path).read(self.member))

    def size(self) -> int:
        return self.path.stat().st_size if self.member is None else _zip(self.path).getinfo(self.member).file_size


def printable(text: str) -> str:
    """File names need not be valid Unicode, but what we print and store must be."""
    return text.encode(errors="backslashreplace").decode()


def find_files(path: str | os.PathLike) -> Iterator[File]:
    """The file itself, or all under a folder or in a zip, in natural order and without hidden ones."""
    path = Path(path)
    if not path.exists():
        raise SparsefaceError(f"{path} does not exist")
    if path.is_dir():
        return _in_folder(path, (), set())
    return _in_zip(path) if path.suffix.lower() == ".zip" else iter([File(path)])


def natural_order(name: str) -> list:
    """Sorts 2.jpg before 10.jpg."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def _hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _in_folder(folder: Path, within: tuple[str, ...], above: set[Path]) -> Iterator[File]:
    if folder.resolve() in above:  # a link back up
        return
    if within and not os.access(folder, os.R_OK | os.X_OK):
        yield File(folder)  # reading it will report why, and the rest goes on
        return
    for name in sorted(os.listdir(folder), key=natural_order):
        path, place = folder / name, (*within, printable(name))
        if _hidden(name):
            continue
        if path.is_dir():
            yield from _in_folder(path, place, above | {folder.resolve()})
        elif path.is_file() or not path.exists():  # a broken link is reported; a pipe would block
            yield File(path, None, place)


def _zip(path: Path) -> zipfile.ZipFile:
    return _open_zip(path, path.stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=2)
def _open_zip(path: Path, _changed: int, _process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _in_zip(path: Path) -> Iterator[File]:
    try:
        members = _zip(path).infolist()
    except zipfile.BadZipFile as error:
        raise SparsefaceError(f"{path} is not a readable zip: {error}") from error
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise SparsefaceError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB; unpack it first")
    places = {m.filename: tuple(re.split(r"[/\\]", m.filename)) for m in members if not m.is_dir()}
    kept = [name for name, place in places.items() if not any(map(_hidden, place))]
    return (File(path, name, places[name]) for name in sorted(kept, key=natural_order))
