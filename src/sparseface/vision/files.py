"""Find the files that may be images, in folders and zips."""

import io
import os
import re
import threading
import zipfile
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO

from sparseface.errors import SparsefaceError, UnreadableImageError

MAX_UNPACKED_BYTES = 64 * 2**30
MAX_MEMBER_BYTES = 2**30
MAX_DEPTH = 100  # folders within folders
# What macOS, Windows, Linux, Synology and QNAP keep beside a user's files: thumbnails, deleted files and snapshots.
_SYSTEM_FOLDERS = {
    "__macosx", "$recycle.bin", "recycler", "system volume information", "lost+found", "@eadir", "#recycle",
    "#snapshot", "@recycle", "@recently-snapshot",
}  # fmt: skip
_reading_zip = threading.Lock()  # in some Python releases, threads that share a ZipFile move each other's position


@dataclass(frozen=True)
class File:
    """A file on disk, or a ``member`` of a zip."""

    path: Path
    member: str | None = None
    within: tuple[str, ...] = ()
    """Its place under the folder or zip where it was found; empty if it was named directly."""
    content: bytes | None = field(default=None, repr=False)
    """Its bytes, to be read on another machine."""
    refusal: str | None = None
    """Why it cannot be read, if that is known already. It is reported in its turn, and the other files go on."""

    def __str__(self) -> str:
        return printable(f"{self.path}/{self.member}" if self.member else str(self.path))

    @property
    def name(self) -> str:
        return Path(str(self)).name

    def open(self) -> IO[bytes]:
        if self.refusal:
            raise UnreadableImageError(self.refusal)
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.member is None:
            return self.path.open("rb")
        if self.size() > MAX_MEMBER_BYTES:
            raise UnreadableImageError(f"it unpacks to more than {MAX_MEMBER_BYTES // 2**30} GiB")
        with _reading_zip:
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
        return _in_folder(path)
    return _in_zip(path) if path.suffix.lower() == ".zip" else iter([File(path)])


def natural_order(name: str) -> list:
    """Sorts 2.jpg before 10.jpg."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def _hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def _in_folder(root: Path) -> Iterator[File]:
    """Each folder once. Linked ones come last, so that a shortcut never files one person's photos under another."""
    seen = set(root.resolve().parents)  # a link back up would bring in the folder's neighbours
    starts: deque[tuple[Path, tuple[str, ...]]] = deque([(root, ())])

    def walk(folder: Path, within: tuple[str, ...]) -> Iterator[File]:
        if (real := folder.resolve()) in seen:
            return
        seen.add(real)
        if len(within) > MAX_DEPTH:
            yield File(folder, refusal=f"it is more than {MAX_DEPTH} folders deep")
            return
        try:
            is_plain = {entry.name: entry.is_file(follow_symlinks=False) for entry in os.scandir(folder)}
        except OSError as error:
            if not within:
                raise
            yield File(folder, refusal=error.strerror)
            return
        for name in sorted((name for name in is_plain if not _hidden(name)), key=natural_order):
            path, place = folder / name, (*within, printable(name))
            # A broken link is reported; a pipe would block.
            if is_plain[name] or os.path.isfile(path) or not os.path.exists(path):
                yield File(path, None, place)
            elif path.is_dir() and path.is_symlink():
                starts.append((path, place))
            elif path.is_dir():
                yield from walk(path, place)

    while starts:
        yield from walk(*starts.popleft())


def _zip(path: Path) -> zipfile.ZipFile:
    return _open_zip(path, path.stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=2)
def _open_zip(path: Path, _changed: int, _process: int) -> zipfile.ZipFile:
    try:  # macOS and Linux write UTF-8 names without saying so
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _in_zip(path: Path) -> Iterator[File]:
    try:
        members = _zip(path).infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise SparsefaceError(f"{path} is not a readable zip: {error}") from error
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise SparsefaceError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB; unpack it first")
    places = {m.filename: _place(m.filename) for m in members if not m.is_dir()}
    kept = [name for name, place in places.items() if not any(map(_hidden, place))]
    return (File(path, name, places[name]) for name in sorted(kept, key=natural_order))


def _place(member: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", member) if part not in ("", ".", ".."))
