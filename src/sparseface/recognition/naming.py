"""Keep scanned faces' matches and groups in step with the named faces. No photo is read for this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Comparison, Enrolled, Probe
from sparseface.matching.embedding import Described
from sparseface.matching.pipeline import FITS, Pipeline
from sparseface.parallel import Workers, batched
from sparseface.recognition import grouping
from sparseface.recognition.database import AMONG, Access, among, checksum
from sparseface.recognition.gallery import Gallery, StoredFaces
from sparseface.recognition.scans import ScannedRow, Scans
from sparseface.recognition.tracking import POOLING_COST
from sparseface.vision.encoders import Embedding, stack

_READ_TOGETHER = 4096


class Match(NamedTuple):
    score: float
    person: str


class Namer:
    """Matches and groups a gallery's scanned faces. It keeps their vectors between calls."""

    def __init__(self, gallery: Gallery, pipeline: Pipeline, workers: Workers) -> None:
        self.gallery, self.database, self.pipeline, self.workers = gallery, gallery.database, pipeline, workers
        self._index = pipeline.matchers.embedding.index
        self._held = np.empty(0, int), np.empty((0, len(self._index.space.centre)), np.float32)

    def vectors(self, ids: Sequence[int]) -> np.ndarray:
        held, vectors = self._held
        if lacking := np.setdiff1d(np.array(ids, int), held).tolist():
            means = (self._embeddings(part).views.mean(axis=1) for part in batched(lacking, _READ_TOGETHER))
            held, vectors = (
                np.r_[held, lacking],
                np.vstack([vectors, *map(self._index.space.whiten, means)], dtype="f4"),
            )
            self._held = held, vectors
        order = np.argsort(held)
        return vectors[order[np.searchsorted(held, ids, sorter=order)]]

    def described(self, ids: list[int]) -> Described:
        parts = (
            self._index.space.describe(self._embeddings(part)) for part in list(batched(ids, _READ_TOGETHER)) or [[]]
        )
        return Described._make(map(np.concatenate, zip(*parts, strict=True)))

    def like(self, example: Probe, ids: list[int]) -> dict[int, float]:
        """Those of the faces that ``verify`` would accept beside the example, with their scores, best first."""
        embedder = self.pipeline.embedder
        wanted = self._index.space.describe(stack(embedder, [example.encoding(embedder)], 1))
        near = self._near(ids, wanted.vectors)
        scores = self.pipeline.pair_scores(wanted, self.described(near)).round(4)
        return {near[k]: round(float(scores[k]), 4) for k in np.argsort(-scores) if scores[k] >= FITS}

    def probes(self, ids: Iterable[int]) -> Iterator[Probe]:
        """With their stored embeddings."""
        for part in batched(ids, _READ_TOGETHER):
            embeddings = zip(*self._embeddings(part), strict=True)
            for face, embedding in zip(self.gallery.faces(part), embeddings, strict=True):
                probe = Probe(face)
                probe.encodings[self.pipeline.embedder.key] = Embedding(*embedding)
                yield probe

    def match(self, also: Iterable[int] = ()) -> None:
        """Judge the new faces, those near a person whose named faces have changed, and those in ``also``."""
        photos, own = self.gallery.photos(), defaultdict(list)
        for photo in photos:
            own[photo.name].append(photo.id)
        # A person's signature changes whenever their named faces do.
        signatures = {name: checksum(*ids) for name, ids in own.items()}
        with self.database.transaction() as db:
            scans = Scans(self.database, db)
            seen, judged = set(scans.recall("people matched", [])), scans.recall("last face matched", 0)
            (newest,) = scans.ids("SELECT coalesce(max(face), 0) FROM scanned")
            due = set(also)
            if not newest or (newest <= judged and seen == set(signatures.values()) and not due):
                return
            unchanged = [name for name, signature in signatures.items() if signature in seen]
            unnamed = np.array(scans.ids("SELECT face FROM scanned EXCEPT SELECT id FROM faces WHERE name >= ''"), int)
            stale = f"SELECT face FROM scanned WHERE person >= '' AND person NOT {AMONG}"
            due.update(scans.ids(stale, [among(unchanged)]), unnamed[unnamed > judged].tolist())
        matches: dict[int, list[Match]] = {}
        if photos:
            source = self.gallery.source(photos, None, Workers(1))
            enrolled = Enrolled([photo.name for photo in photos], source)
            means = enrolled.once(self._index).means.vectors
            due.update(self._near(unnamed.tolist(), means[~np.isin(enrolled.people, unchanged)]))
            near = self._near(np.intersect1d(unnamed, list(due)).astype(int).tolist(), means)
            matches = self._matches(near, enrolled)
        with self.database.transaction(Access.WRITE) as db:
            scans = Scans(self.database, db)
            if self.gallery.named(db) != photos:  # another writer came between, so these matches are outdated
                return
            _assign(scans, due, matches)
            scans.note("people matched", sorted(signatures.values()))
            scans.note("last face matched", newest)

    def regroup(self) -> None:
        """Group the unknown faces again, if there are new ones."""
        with self.database.transaction() as db:
            scans = Scans(self.database, db)
            (newest,) = scans.ids("SELECT coalesce(max(face), 0) FROM scanned")
            if newest <= scans.recall("last face grouped", 0):
                return
            rows = scans.faces("+person IS NULL ORDER BY face")
        in_file = defaultdict(list)
        for k, row in enumerate(rows):
            in_file[row.file].append(k)
        apart = [(a, b) for own in in_file.values() for a, b in combinations(own, 2) if rows[a].is_beside(rows[b])]
        labels = grouping.group(
            self.described([row.face for row in rows]), self._index.space, apart, workers=self.workers
        )
        with self.database.transaction(Access.WRITE) as db:
            scans, changes = Scans(self.database, db), defaultdict(list)
            last = scans.recall("last group", 0)
            for row, number in zip(rows, grouping.numbered(labels, [row.cluster for row in rows], last), strict=True):
                if number != row.cluster:
                    changes[number].append(row.face)
            for number, faces in changes.items():
                scans.amend("scanned", faces, cluster=number)
            # A face that loses its name must not fall back into a group that was made without it.
            scans.amend("scanned", scans.ids("SELECT face FROM scanned WHERE person >= '' AND cluster"), cluster=None)
            scans.note("last group", max([last, *filter(None, changes)]))
            scans.note("last face grouped", newest)

    def _embeddings(self, ids: list[int]) -> Embedding:
        return StoredFaces(self.gallery, ids).encodings(self.pipeline.embedder, range(len(ids)))

    def _near(self, ids: list[int], means: np.ndarray) -> list[int]:
        if not ids or not len(means):
            return []
        parts = np.array_split(self.vectors(ids), len(ids) // _READ_TOGETHER + 1)
        return np.compress(
            np.concatenate([(part @ means.T).max(axis=1) for part in parts]) >= grouping.NEAR, ids
        ).tolist()

    def _matches(self, ids: list[int], enrolled: Enrolled) -> dict[int, list[Match]]:
        """Who fits each face: one person, or two who cannot be told apart."""
        matches = {}
        for face, probe in zip(ids, self.probes(ids), strict=True):
            verdict = self.pipeline.for_photos[-1].verdict(Comparison(probe, enrolled))
            scores, rival = verdict.scores, verdict.rival
            if scores.max() >= FITS or rival is not None:
                people = [int(scores.argmax())] + ([] if rival is None else [rival])
                matches[face] = [Match(round(float(scores[k]), 4), enrolled.people[k]) for k in people]
        return matches


def _assign(scans: Scans, due: set[int], matches: dict[int, list[Match]]) -> None:
    """Store the matches that the user has not rejected. Of two faces in one photo, the better one gets the name."""
    affected = scans.faces(f"face {AMONG} AND (+person >= '' OR +face {AMONG})", [among(due), among(matches)])
    rows = scans.faces_in({row.file for row in affected})
    named, rejected = scans.names(row.face for row in rows), set(scans.rejections(matches))
    claims: dict[int, Match] = {}
    for row in rows:
        cost = POOLING_COST if row.first_frame != row.last_frame else 0
        fitting = [Match(round(each.score - cost, 4), each.person) for each in matches.get(row.face, [])]
        left = [each for each in fitting if (row.face, each.person) not in rejected]
        if row.face in named:
            claims[row.face] = Match(np.inf, named[row.face])
        elif row.face not in due and row.person and row.score:
            claims[row.face] = Match(row.score, row.person)
        elif len(left) == 1 and left[0].score >= FITS:
            claims[row.face] = left[0]
    granted: dict[tuple[int, str], list[ScannedRow]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: -claims[row.face].score if row.face in claims else 0):
        score, person = claims.get(row.face, (None, None))
        if person and row.face not in named and any(map(row.is_beside, granted[row.file, person])):
            score, person = None, None
        if person:
            granted[row.file, person].append(row)
        if row.face not in named and (person, score) != (row.person, row.score):
            scans.amend("scanned", [row.face], person=person, score=score)
