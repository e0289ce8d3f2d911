"""An enrolled photo, and where such photos are kept."""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple, Protocol

from sparseface.errors import SparsefaceError
from sparseface.matching.comparison import InMemory, Probe, Source
from sparseface.matching.pipeline import Pipeline
from sparseface.parallel import Workers
from sparseface.vision.faces import Box


class Photo(NamedTuple):
    """One face of one image, with its person."""

    name: str
    source: str
    """The file's name, without its folder."""
    digest: str
    """SHA-256 of the whole image's decoded pixels."""
    cropped: bool
    region: Box | None
    """The face's box in that image. Format 1 did not record it."""
    id: int = 0
    """Given by the store."""


class Entry(NamedTuple):
    photo: Photo
    probe: Probe


class Applicant(NamedTuple):
    """An entry that has yet to be let in."""

    label: str
    entry: Entry
    surely_a_face: bool
    """If not, it must resemble its person's other photos."""


class Change(NamedTuple):
    added: Sequence[Entry]
    dropped: Sequence[Photo] = ()


class Store(Protocol):
    def exists(self) -> bool: ...

    def photos(self) -> list[Photo]: ...

    def source(self, photos: Sequence[Photo], pipeline: Pipeline | None, workers: Workers) -> Source:
        """The faces of these photos, with what the ``pipeline`` needs of them encoded."""

    def update(self, plan: Callable[[list[Photo]], Change]) -> None:
        """Make the change that ``plan`` asks for, given the photos at that moment."""


class MemoryStore:
    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}

    def exists(self) -> bool:
        return True

    def photos(self) -> list[Photo]:
        return [entry.photo for entry in self._entries.values()]

    def source(self, photos: Sequence[Photo], pipeline: Pipeline | None, workers: Workers) -> Source:
        return InMemory(self._entries[photo.id].probe for photo in photos)

    def update(self, plan: Callable[[list[Photo]], Change]) -> None:
        change, ids = plan(self.photos()), count(max(self._entries, default=0) + 1)
        for photo in change.dropped:
            del self._entries[photo.id]
        for (photo, probe), number in zip(change.added, ids, strict=False):
            self._entries[number] = Entry(photo._replace(id=number), probe)


def clean_name(name: object) -> str:
    """Composed and decomposed accents spell one name."""
    text = unicodedata.normalize("NFC", str(name)).strip()
    if name is None or not text or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise SparsefaceError(f"a name must be printable text, not {name!r}")
    return text
