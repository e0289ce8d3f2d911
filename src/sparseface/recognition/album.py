"""Start from unlabelled photos: scan them, name groups of faces, correct the names, and find people."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from sparseface.errors import GalleryError, SparsefaceError
from sparseface.matching import pipeline
from sparseface.parallel import Workers
from sparseface.recognition.database import AMONG, Access, among, insert
from sparseface.recognition.gallery import Gallery
from sparseface.recognition.listing import AlbumFace, Status, described, page, require_person, selection
from sparseface.recognition.locating import Locator
from sparseface.recognition.naming import Namer
from sparseface.recognition.photos import clean_name
from sparseface.recognition.scanning import Scan, ScanReport, under
from sparseface.recognition.scans import Scans
from sparseface.recognition.verification import only_face
from sparseface.vision.images import WORKING_SIDE, ImageLike, Picture
from sparseface.vision.video import read_frame

Paths = str | os.PathLike | Iterable[str | os.PathLike]
SAMPLE = 6  # faces that stand for a group


class Person(NamedTuple):
    name: str
    enrolled: int
    matched: int
    photos: int
    """How many scanned files show them."""
    face: int
    """The id of a face to show for them."""


class Group(NamedTuple):
    number: int
    size: int
    faces: list[int]
    """The ids of its first few."""


class AlbumPhoto(NamedTuple):
    id: int
    file: str


class Totals(NamedTuple):
    photos: int
    faces: int
    enrolled: int
    matched: int
    unknown: int
    people: int
    groups: int


class Labelling(NamedTuple):
    named: int
    matched: int
    """How many other faces now have that name as a match."""


class Album:
    """The faces in a gallery file, named or not. Threads may share one.

    Lists take ``offset`` and ``limit``. Scanning, searching and matching need the networks; the rest does not.
    """

    def __init__(self, gallery: str | os.PathLike, *, jobs: int = -1) -> None:
        self.gallery, self.workers = Gallery(gallery), Workers(jobs)
        self._matched_at: tuple[int, int] | None = None

    def scan(
        self,
        paths: Paths,
        *,
        min_face: int | None = None,
        progress: Callable[[ScanReport], None] | None = None,
        stop: Callable[[], bool] | None = None,
    ) -> ScanReport:
        """Remember every face under the paths, then match and group them. The gallery is created if need be.

        After each file, ``progress`` gets the totals so far, and the scan ends early if ``stop()`` is true.
        """
        locator = Locator(self._namer.pipeline, min_face=min_face)
        report = Scan(self.gallery, locator, self.workers, progress, stop).run(_resolved(paths))
        self._namer.match()
        self._namer.regroup()
        return report

    def forget(self, paths: Paths) -> int:
        """Erase the scanned files under the paths, which need not exist. Returns how many faces went, named or not."""
        roots = _resolved(paths)
        with self.gallery.database.erasure() as db:
            scans = Scans(self.gallery.database, db)
            files = scans.files()
            for root in roots:
                if not under(files, [root]):
                    raise GalleryError(f"nothing under {root} has been scanned")
            count = scans.drop_files([row.id for row in under(files, roots)], keep_people=False)
            scans.drop_lost_names()
        return count

    def remove(self, names: str | Sequence[str], photo: str | int | None = None) -> int:
        """As ``gallery remove``: erase people with their scanned faces, or one named photo. Returns how many faces."""
        self._update_matches()  # so that faces which match since the last enrolment go too
        return self.gallery.remove(names, photo)

    def label(
        self, name: str, *, group: int | None = None, faces: Iterable[int] = (), without: Iterable[int] = ()
    ) -> Labelling:
        """Name a group or some faces, whoever they were. Those in ``without`` are marked as not that person."""
        name, left_out = clean_name(name), set(without)
        with self._writing() as scans:
            chosen = _chosen(scans, group, faces) - left_out
            if left_out:
                _reject(scans, name, _chosen(scans, None, left_out))
                scans.amend("scanned", left_out, cluster=None)
            scans.amend("faces", chosen, name=name)
            scans.amend("scanned", chosen, person=name, score=None, cluster=None)
            scans.db.execute(f"DELETE FROM rejections WHERE name = ? AND face {AMONG}", [name, among(chosen)])
            scans.drop_lost_names()
        return Labelling(len(chosen), self.count(name=name, status="match"))

    def reject(self, name: str, *, group: int | None = None, faces: Iterable[int] = ()) -> int:
        """Mark a group or some faces as not that person, for good. Returns how many."""
        name = clean_name(name)
        with self._writing() as scans:
            require_person(scans, name)
            chosen = _chosen(scans, group, faces)
            _reject(scans, name, chosen)
            scans.drop_lost_names()
        if pipeline.default().deep:  # someone else may fit
            self._namer.match(chosen)
        return len(chosen)

    def totals(self) -> Totals:
        with self._reading() as scans:
            queries = (
                "count(*) FROM files", "count(*) FROM faces", "count(*) FROM faces WHERE name >= ''",
                "count(*) FROM scanned WHERE person IS NULL", "count(DISTINCT name) FROM faces WHERE name >= ''",
                "count(DISTINCT cluster) FROM scanned WHERE person IS NULL",
            )  # fmt: skip
            photos, faces, enrolled, unknown, people, groups = (scans.ids(f"SELECT {query}")[0] for query in queries)
        return Totals(photos, faces, enrolled, faces - enrolled - unknown, unknown, people, groups)

    def people(self, offset: int = 0, limit: int | None = None) -> list[Person]:
        """In the order of their names."""
        named = "SELECT name, count(*), min(id) FROM faces WHERE name >= '' GROUP BY name ORDER BY name"
        seen = "SELECT count(score), count(DISTINCT file) FROM scanned WHERE person = ?"
        with self._reading() as scans:
            rows = scans.db.execute(named + page(offset, limit)).fetchall()
            return [Person._make([name, n, *scans.db.execute(seen, [name]).fetchone(), face]) for name, n, face in rows]

    def groups(self, offset: int = 0, limit: int | None = None) -> list[Group]:
        """The groups of unknown faces, largest first."""
        sizes = "SELECT cluster, count(*) FROM scanned WHERE person IS NULL AND cluster GROUP BY 1 ORDER BY 2 DESC, 1"
        sample = f"SELECT face FROM scanned WHERE person IS NULL AND cluster = ? ORDER BY face LIMIT {SAMPLE}"
        with self._reading() as scans:
            rows = scans.db.execute(sizes + page(offset, limit)).fetchall()
            return [Group(number, size, scans.ids(sample, [number])) for number, size in rows]

    def faces(
        self,
        *,
        name: str | None = None,
        group: int | None = None,
        photo: int | None = None,
        status: Status | None = None,
        offset: int = 0,
        limit: int | None = None,
    ) -> list[AlbumFace]:
        """The faces that meet every condition given, in the order of their ids."""
        with self._reading() as scans:
            query, values = selection(scans, name, group, photo, status)
            return described(scans, scans.ids(f"{query} ORDER BY 1{page(offset, limit)}", values))

    def count(
        self,
        *,
        name: str | None = None,
        group: int | None = None,
        photo: int | None = None,
        status: Status | None = None,
    ) -> int:
        """How many :meth:`faces` would list; 0 for a name or group that does not exist."""
        with self._reading() as scans:
            query, values = selection(scans, name, group, photo, status, strict=False)
            return scans.ids(f"SELECT count(*) FROM ({query})", values)[0]

    def face(self, number: int) -> AlbumFace:
        with self._reading() as scans:
            return described(scans, list(_chosen(scans, None, [number])))[0]

    def search(self, example: ImageLike | int, limit: int | None = None) -> list[AlbumFace]:
        """The faces of the person in an image, or of the face with that id, best first. ``score`` is the likeness."""
        if isinstance(example, int):
            probe = next(self._namer.probes([self.face(example).id]))
        else:
            probe = only_face(example, self._namer.pipeline, None)
        with self._reading() as scans:
            ids = scans.ids("SELECT id FROM faces")
        scores = self._namer.like(probe, ids)
        with self._reading() as scans:
            found = described(scans, list(scores)[:limit])
        return sorted((replace(face, score=scores[face.id]) for face in found), key=lambda face: -scores[face.id])

    def photos(self, name: str | None = None, offset: int = 0, limit: int | None = None) -> list[AlbumPhoto]:
        """The scanned files, or those that show a person."""
        where = "1" if name is None else "id IN (SELECT file FROM scanned WHERE person = ?)"
        with self._reading() as scans:
            rows = scans.files(f"{where} ORDER BY id{page(offset, limit)}", [] if name is None else [clean_name(name)])
        return [AlbumPhoto(row.id, str(row.file)) for row in rows]

    def thumbnail(self, face: int) -> bytes:
        """A JPEG of the face with its margin, from the gallery alone."""
        with self.gallery.database.transaction() as db:
            _chosen(Scans(self.gallery.database, db), None, [face])
        Image.fromarray(self.gallery.faces([face])[0].pixels).save(jpeg := io.BytesIO(), "JPEG", quality=92)
        return jpeg.getvalue()

    def picture(self, photo: int, frame: int | None = None, side: int | None = WORKING_SIDE) -> Picture:
        """A scanned file's upright pixels, read from its place. Divide a face's box by the ``reduction``."""
        with self.gallery.database.transaction() as db:
            rows = Scans(self.gallery.database, db).files(f"id {AMONG}", [among([photo])])
        if not rows:
            raise GalleryError(f"there is no photo {photo} in {self.gallery.database.label}")
        return read_frame(rows[0].file, frame, side)

    @cached_property
    def _namer(self) -> Namer:
        if not pipeline.default().deep:
            raise SparsefaceError("scanning and searching need the networks, which are missing or turned off")
        return Namer(self.gallery, pipeline.default(), self.workers)

    def _update_matches(self) -> None:
        """``enroll`` may have added people since the scanned faces were last matched."""
        database = self.gallery.database
        if database.exists() and self._matched_at != (stamp := database.stamp()):
            with database.transaction() as db:
                scanned = db.execute("SELECT 1 FROM scanned").fetchone()
            if scanned and os.access(database.path, os.W_OK) and pipeline.default().deep:
                self._namer.match()
            self._matched_at = stamp if not scanned or pipeline.default().deep else None

    @contextmanager
    def _reading(self) -> Iterator[Scans]:
        self._update_matches()
        with self.gallery.database.transaction() as db:
            yield Scans(self.gallery.database, db)

    @contextmanager
    def _writing(self) -> Iterator[Scans]:
        self._update_matches()  # a group must be what a listing would show
        with self.gallery.database.transaction(Access.WRITE) as db:
            yield Scans(self.gallery.database, db)
        self._matched_at = None


def _resolved(paths: Paths) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _chosen(scans: Scans, group: int | None, faces: Iterable[int]) -> set[int]:
    wanted = set(map(int, faces))
    if (group is None) != bool(wanted):
        raise SparsefaceError("give either a group or some faces")
    if group is not None:
        return {row.face for row in scans.faces(f"face IN ({selection(scans, group=group)[0]})", [among([group])])}
    if lacking := wanted - set(scans.ids(f"SELECT id FROM faces WHERE id {AMONG}", [among(wanted)])):
        raise GalleryError(f"there is no face {min(lacking)} in {scans.database.label}")
    return wanted


def _reject(scans: Scans, name: str, faces: set[int]) -> None:
    rows = scans.faces(f"face {AMONG}", [among(faces)])
    named = {face for face, own in scans.names(faces).items() if own == name}
    if enrolled := named - {row.face for row in rows}:
        raise GalleryError(
            f"face {min(enrolled)} was enrolled, not scanned: give it another name, or use `gallery remove --photo`"
        )
    scans.amend("faces", named, name=None)
    scans.amend("scanned", [row.face for row in rows if row.person == name], person=None, score=None)
    for row in rows:
        insert(scans.db, "rejections", row.face, name)
