"""Bring a gallery up to date with the files under some folders. The files are only ever read."""

import hashlib
import io
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from sparseface.errors import UnreadableImageError
from sparseface.matching.pipeline import Pipeline
from sparseface.parallel import Workers
from sparseface.recognition.database import Access
from sparseface.recognition.gallery import Gallery, Portrait, StoredFaces
from sparseface.recognition.locating import Locator, Sighting
from sparseface.recognition.scans import FileRow, Place, ScannedRow, Scans, Span
from sparseface.recognition.tracking import Track, scenes_and_tracks
from sparseface.vision.encoders import stack
from sparseface.vision.faces import Detection
from sparseface.vision.files import File, find_files
from sparseface.vision.formats import NotAnImageError, explained, is_annotated
from sparseface.vision.images import resize
from sparseface.vision.landmarks import scaling

THUMBNAIL_SIDE = 144  # pixels; with its margins, the face is then about as large as the network sees it
THUMBNAIL_BYTES = 4000  # so that it fits one page of the file
SAVE_SECONDS = 2  # the most work that a killed scan loses
SAME_SHOT = 0.7  # the cosine between a face and itself in an edited file; other people stay far below
_QUALITIES = 85, 75, 65, 50, 35, 20, 5


@dataclass
class ScanReport:
    """The totals so far. All but ``faces`` count files."""

    total: int = 0
    """How many are new or changed, and so must be looked at."""
    done: int = 0
    read: int = 0
    faces: int = 0
    unchanged: int = 0
    moved: int = 0
    forgotten: int = 0
    offline: int = 0
    """Missing but kept, as their drive seems to be unplugged."""
    unreadable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: bool = False


class Found(NamedTuple):
    file: File
    size: int
    modified: int


class Reading(NamedTuple):
    row: FileRow | None
    """None for a file that is no image, or is unreadable."""
    faces: Sequence[tuple[Portrait, Span]] = ()
    remark: str | None = None


@dataclass
class Scan:
    gallery: Gallery
    locator: Locator
    workers: Workers
    progress: Callable[[ScanReport], None] | None = None
    stop: Callable[[], bool] | None = None
    report: ScanReport = field(default_factory=ScanReport)

    def run(self, roots: Sequence[Path]) -> ScanReport:
        database = self.gallery.database
        listings = [(root, find_files(root)) for root in roots]  # which refuses a missing one
        self.gallery.create()
        with database.transaction() as db:
            known = {row.place: row for row in Scans(database, db).files()}
        present, out_of_reach = self._list(listings)
        present.pop((os.fsencode(database.path.resolve()), None), None)  # opening it would drop SQLite's locks
        fresh = {place: found for place, found in present.items() if not _is_unchanged(known.get(place), found)}
        self.report.unchanged = len(present) - len(fresh)
        left = [row for place, row in known.items() if place in fresh or place not in present]
        moves = _moves(fresh, left)
        self._record_moves(moves, fresh, known)
        self._read([found for place, found in fresh.items() if place not in moves and not is_annotated(found.file)])
        if not self.report.stopped:
            moved = {row.id for row in moves.values()}
            missing = [row for row in left if row.id not in moved and row.place not in present]
            self._forget(under(missing, roots), out_of_reach)
        return self.report

    def _list(self, listings: list[tuple[Path, Iterator[File]]]) -> tuple[dict[Place, Found], list[Path]]:
        """The files, and the places that cannot be seen into. An empty root may be a mount point without its drive."""
        present, out_of_reach = {}, []
        for root, files in listings:
            file = None
            for file in files:
                try:
                    with explained():
                        if file.refusal:
                            raise UnreadableImageError(file.refusal)
                        status = os.stat(file.path)
                        size = file.size() if file.member else status.st_size
                    present[os.fsencode(file.path), file.member] = Found(file, size, status.st_mtime_ns)
                except UnreadableImageError as error:
                    self.report.unreadable.append(f"{file}: {error}")
                    out_of_reach.append(file.path)
            out_of_reach += [root] if file is None else []
        return present, out_of_reach

    def _record_moves(
        self, moves: dict[Place, FileRow], fresh: dict[Place, Found], known: dict[Place, FileRow]
    ) -> None:
        if not moves:
            return
        with self.gallery.database.transaction(Access.WRITE) as db:
            scans, moved = Scans(self.gallery.database, db), {row.id for row in moves.values()}
            overwritten = [known[place].id for place in moves if place in known and known[place].id not in moved]
            scans.drop_files(overwritten, keep_people=True)
            for place, old in moves.items():
                new = _row(fresh[place], old.digest)
                scans.amend("files", [old.id], path=new.path, member=new.member, modified=new.modified, mount=new.mount)
                if new.file.name != old.file.name:
                    scans.amend("faces", [row.face for row in scans.faces_in([old.id])], source=new.file.name)
        touched = sum(place == old.place for place, old in moves.items())
        self.report.unchanged, self.report.moved = self.report.unchanged + touched, len(moves) - touched

    def _read(self, files: list[Found]) -> None:
        report, saved = self.report, time.monotonic()
        report.total = len(files)
        unsaved: list[Reading] = []
        try:
            for found, reading in zip(files, self.workers.map(_read, files, self.locator, "Scanning"), strict=True):
                report.done += 1
                if reading.remark:
                    (report.notes if reading.row else report.unreadable).append(f"{found.file}: {reading.remark}")
                if reading.row:
                    unsaved.append(reading)
                    report.read, report.faces = report.read + 1, report.faces + len(reading.faces)
                if time.monotonic() - saved > SAVE_SECONDS:
                    batch, unsaved = unsaved, []
                    self._save(batch)
                    saved = time.monotonic()
                if self.progress:
                    self.progress(report)
                if self.stop and self.stop():
                    report.stopped = True
                    break
        finally:  # also after Ctrl-C
            self._save(unsaved)

    def _save(self, readings: list[Reading]) -> None:
        if not readings:
            return
        database = self.gallery.database
        with database.transaction() as db:
            scans = Scans(database, db)
            before = [scans.faces_in(scans.files_at(row.place)) for row, *_ in readings if row]
        former_ids = [self._former_ids(reading, old) for reading, old in zip(readings, before, strict=True)]
        with database.transaction(Access.WRITE) as db:
            scans = Scans(database, db)
            for (row, faces, _), ids in zip(readings, former_ids, strict=True):
                assert row
                replaced = scans.files_at(row.place)
                old_faces, file = {old.face: old for old in scans.faces_in(replaced)}, scans.add_file(row)
                for k, (portrait, span) in enumerate(faces):
                    scans.add_face(file, portrait, span, old_faces.get(ids.get(k, 0)))
                if replaced:
                    scans.drop_files(replaced, keep_people=True)

    def _former_ids(self, reading: Reading, old: list[ScannedRow]) -> dict[int, int]:
        """For the faces of an edited file, by their order, the ids that they had in it before."""
        if not old or not reading.faces:
            return {}
        embedder, space = self.locator.pipeline.embedder, self.locator.pipeline.matchers.embedding.index.space
        was = StoredFaces(self.gallery, [row.face for row in old]).encodings(embedder, range(len(old)))
        now = stack(embedder, (portrait.encodings[embedder.key] for portrait, _ in reading.faces), len(reading.faces))
        cosines, former_ids = space.describe(now).vectors @ space.describe(was).vectors.T, {}
        while cosines.max() >= SAME_SHOT:
            new, former = divmod(int(cosines.argmax()), len(old))
            former_ids[new] = old[former].face
            cosines[new] = cosines[:, former] = 0
        return former_ids

    def _forget(self, missing: list[FileRow], out_of_reach: list[Path]) -> None:
        unseen = {row.id for row in under(missing, out_of_reach)}
        deleted = {row.id for row in missing if row.id not in unseen and _is_deleted(row)}
        self.report.forgotten = len(deleted)
        self.report.offline = sum(not os.path.exists(row.path) for row in missing if row.id not in deleted)
        if deleted:
            with self.gallery.database.erasure() as db:
                Scans(self.gallery.database, db).drop_files(list(deleted), keep_people=True)


def under(rows: Sequence[FileRow], roots: Sequence[Path]) -> list[FileRow]:
    separator = os.sep.encode()
    starts = tuple(os.fsencode(root).rstrip(separator) + separator for root in roots)
    return [row for row in rows if (row.path + separator).startswith(starts)]


def portrait_of(sighting: Sighting, pipeline: Pipeline) -> Portrait:
    """The embedding is of the full-size face. Only a thumbnail is kept beside it."""
    pixels, detection = sighting.probe.face
    factor = min(THUMBNAIL_SIDE / max(pixels.shape[:2]), 1)
    small = resize(pixels, (max(round(factor * pixels.shape[0]), 1), max(round(factor * pixels.shape[1]), 1)))
    for quality in _QUALITIES:
        Image.fromarray(small).save(jpeg := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if jpeg.tell() <= THUMBNAIL_BYTES:
            break
    box, landmarks, confidence = detection.mapped(scaling(pixels.shape, small.shape))
    landmarks = None if landmarks is None else np.round(landmarks.astype(float), 2)
    inside = Detection(box, landmarks, round(confidence, 3))
    embedding = sighting.probe.encoding(pipeline.embedder)
    return Portrait(jpeg.getvalue(), inside, sighting.detection.box, {pipeline.embedder.key: embedding})


def _read(locator: Locator, found: Found) -> Reading:
    """A file that breaks off gives the faces before that."""
    faces, remark = [], None
    try:
        for seen in scenes_and_tracks(locator, found.file):
            if isinstance(seen, Track):
                span = Span(seen.best[0].frame, seen.trail[0][0], seen.trail[-1][0], seen.start, seen.end)
                sightings = [seen.pooled(locator.pipeline)]
            else:
                span = Span(seen.picture.page, seen.picture.page, seen.picture.page)
                sightings = [each for each in seen.sightings if not each.doubtful]
            faces += [(portrait_of(sighting, locator.pipeline), span) for sighting in sightings]
    except NotAnImageError:
        return Reading(None)
    except UnreadableImageError as error:
        if not faces:
            return Reading(None, remark=str(error))
        remark = str(error)
    try:
        return Reading(_row(found, _digest(found.file)), faces, remark)
    except UnreadableImageError as error:
        return Reading(None, remark=str(error))


def _is_unchanged(row: FileRow | None, found: Found) -> bool:
    return row is not None and row.size == found.size and row.modified == found.modified


def _moves(fresh: dict[Place, Found], left: list[FileRow]) -> dict[Place, FileRow]:
    """The fresh files that have the bytes of a known one which is no longer at its place."""
    sizes, vacated, moves = {found.size for found in fresh.values()}, defaultdict(list), {}
    for row in left:
        if row.size in sizes and (row.place in fresh or not os.path.exists(row.path)):
            vacated[row.size, row.digest].append(row)
    sizes = {size for size, _ in vacated}
    for place, found in fresh.items():
        with suppress(UnreadableImageError):  # reading it will say why
            if found.size in sizes and (rows := vacated.get((found.size, _digest(found.file)))):
                moves[place] = next((row for row in rows if row.place == place), rows[0])
                rows.remove(moves[place])
    return moves


def _digest(file: File) -> str:
    with explained(), file.open() as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[call-overload]


def _row(found: Found, digest: str) -> FileRow:
    file, size, modified = found
    return FileRow(0, os.fsencode(file.path), file.member, size, modified, digest, _mount(file.path.parent))


def _mount(folder: Path) -> bytes:
    """The mount point of the drive that holds the folder, or would hold it."""
    real = Path(os.path.realpath(folder))
    return os.fsencode(next((each for each in (real, *real.parents) if os.path.ismount(each)), real.anchor))


def _is_deleted(row: FileRow) -> bool:
    """Of a file that a scan did not meet. It may be hidden, or its drive may be away."""
    path = row.file.path
    return (row.member is not None or not os.path.lexists(path)) and _mount(path.parent) == row.mount
