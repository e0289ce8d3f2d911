"""Write a whole file or none, and replace none."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from sparseface.errors import SparsefaceError

MAX_STEM_BYTES = 120  # with a number and the suffix, within the 143 bytes that encrypted home folders allow a name


@contextmanager
def new_file(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """An empty file, under a name that no other in ``folder`` has. It is removed if filling it fails."""
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^\.', "_", stem)  # what Windows and FAT drives refuse, or would hide it
    stem = stem.encode()[:MAX_STEM_BYTES].decode(errors="ignore")
    for number in count(1):
        path = folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        yield path
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise SparsefaceError(f"could not write {path}: {error.strerror or error}") from error
        raise


def write_new(content: bytes, folder: Path, stem: str, suffix: str) -> Path:
    with new_file(folder, stem, suffix) as path:
        path.write_bytes(content)
    return path
