"""Evidence from gradient maps: as the probe stands, and after a search for its pose."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Comparison, Enrolled, Evidence, leaders
from sparseface.matching.gradients import shape, tiles
from sparseface.matching.gradients.atoms import GradientIndex
from sparseface.matching.gradients.pose import refine
from sparseface.vision.correlation import COARSE_TILES, REACH
from sparseface.vision.faces import UPRIGHT, Framer
from sparseface.vision.features import Maps, extract
from sparseface.vision.quality import log_sharpness

_BY_TEXTURE, _BY_SHAPE = 32, 64  # leading photos that are matched again at a refined pose
_UNLISTED = 0.25  # the quantile of a shortlist that stands for the people who did not make it
_NAMES = "texture", "contours", "texture.peak"  # of ``tiles.Matches``
_ANCHORS = 3  # people by each, against whose photos the pose is refined


class Shared(NamedTuple):
    """What the probe at one pose shares with each enrolled photo."""

    pose: np.ndarray
    matches: tiles.Matches


class Outlined(NamedTuple):
    """The probe at its rough pose, and its shape there."""

    framer: Framer
    pose: np.ndarray
    maps: Maps
    shape: shape.Shape
    explained: np.ndarray


@dataclass(frozen=True)
class UprightMatcher:
    """Texture and contours as the probe stands: enough for a well-aligned crop from the same sitting."""

    index: GradientIndex
    cap: float = tiles.CAP

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self.index).hold_all()

    def shared(self, comparison: Comparison) -> Shared:
        atoms, maps = comparison.enrolled.once(self.index), Maps(*comparison.probe.encoding(self.index.encoder)[:3])
        photos = tiles.shortlist(atoms, maps)
        matches = tiles.matches(atoms, photos, atoms.fine(photos), maps, self.cap)
        if len(photos) < len(atoms.labels):  # a 0 would speak against the others, who only lack a sign in their favour
            unlisted = np.bincount(atoms.labels[photos], minlength=len(comparison.enrolled.people))[atoms.labels] == 0
            for values in matches:
                values[unlisted] = np.quantile(values[values > 0], _UNLISTED) if values.any() else 0
        return Shared(UPRIGHT, matches)

    def __call__(self, comparison: Comparison) -> Evidence:
        enrolled, probe = comparison.enrolled, comparison.probe.encoding(self.index.encoder)
        atoms, matches = enrolled.once(self.index), comparison.once(self.shared).matches
        nearest = enrolled.best_photo(matches.contours)
        return Evidence(
            dict(zip(_NAMES, map(enrolled.best, matches), strict=True)),
            {
                "likeness": probe.likeness,
                "enrolled likeness": atoms.likeness[nearest],
                "sharpness": log_sharpness(probe.sharpness),
                "enrolled sharpness": log_sharpness(atoms.sharpness[nearest]),
                "unpainted": probe.coarse.any(axis=2).mean(),
            },
        )


@dataclass(frozen=True)
class ShapeMatcher:
    """Coarse shape, at the pose in which the gallery's mean face fits the probe best."""

    index: GradientIndex
    searches: bool = True
    reach: int = REACH

    def prepare(self, enrolled: Enrolled) -> None:
        enrolled.once(self.index)

    def outlined(self, comparison: Comparison) -> Outlined:
        atoms, probe = comparison.enrolled.once(self.index), comparison.probe.encoding(self.index.encoder)
        framer = self.index.encoder.framer(comparison.probe.face)
        poses = [(UPRIGHT, Maps(probe.texture, probe.contours, probe.coarse))]
        if self.searches:
            located = atoms.mean_face.locate(probe.coarse).pose
            poses.append((located, extract(framer(located))))
        outlines = [shape.outline(atoms, maps.coarse) for _, maps in poses]
        best = int(np.argmax([each.max() for each in outlines]))
        pose, maps = poses[best]
        found = shape.match(atoms, maps.coarse, outlines[best], self.reach)
        return Outlined(framer, pose, maps, found, found.explained())

    def __call__(self, comparison: Comparison) -> Evidence:
        (*_, found, explained), people = comparison.once(self.outlined), len(comparison.enrolled.people)
        labels = comparison.enrolled.once(self.index).coarse_labels[found.atoms]
        by_tile = np.zeros(people * COARSE_TILES, np.float32)  # flat indices take NumPy's fast path
        places = labels[:, None] * COARSE_TILES + np.arange(COARSE_TILES)
        np.maximum.at(by_tile, places.ravel(), found.correlations.ravel())
        by_tile, listed = np.sort(by_tile.reshape(people, COARSE_TILES)), np.bincount(labels, minlength=people) > 0
        by_tile[~listed] = by_tile[listed].min(axis=0)  # they are no better than the last who made the shortlist
        return Evidence(
            {
                "shape": by_tile.mean(axis=1),
                "shape.better half": by_tile[:, COARSE_TILES // 2 :].mean(axis=1),
                "shape.code": np.bincount(labels, explained, people),
            },
            {},
            {"shape.code": lambda absent: np.bincount(labels, found.explained(labels != absent), people)},
        )


@dataclass(frozen=True)
class RefinedMatcher:
    """Texture and contours again, after laying the probe on the leading photos from each rough pose."""

    upright: UprightMatcher
    shape: ShapeMatcher

    def prepare(self, enrolled: Enrolled) -> None:
        self.upright.prepare(enrolled)

    def shared(self, comparison: Comparison) -> list[Shared]:
        """At each pose tried, the upright one first."""
        atoms, upright = comparison.enrolled.once(self.upright.index), comparison.once(self.upright.shared)
        framer, rough, maps, found, explained = comparison.once(self.shape.outlined)
        by_texture = np.argsort(-upright.matches.texture)[:_BY_TEXTURE]
        by_shape = found.atoms[np.argsort(-explained, kind="stable")[:_BY_SHAPE]] % len(atoms.labels)
        photos = np.union1d(by_texture, by_shape)
        fine = atoms.fine(photos)

        def rows(order: np.ndarray, people: int) -> np.ndarray:
            return fine.rows[np.searchsorted(photos, leaders(order, atoms.labels, 1, people))]

        anchors = np.union1d(rows(by_texture, _ANCHORS), rows(by_shape, _ANCHORS))
        poses = [refine(fine.texture, anchors, comparison.probe.encoding(self.upright.index.encoder).texture).change]
        if rough is not UPRIGHT:  # which may be off by more than one refinement reaches
            change, row = refine(fine.texture, rows(by_shape, 2 * _ANCHORS), maps.texture)
            nearer = rough @ change
            poses.append(nearer @ refine(fine.texture, np.array([row]), extract(framer(nearer)).texture).change)
        matches = (tiles.matches(atoms, photos, fine, extract(framer(pose)), self.upright.cap) for pose in poses)
        return [upright, *map(Shared, poses, matches)]

    def __call__(self, comparison: Comparison) -> Evidence:
        best = map(comparison.enrolled.best, np.max([each.matches for each in comparison.once(self.shared)], axis=0))
        return Evidence({f"{name}.refined": values for name, values in zip(_NAMES, best, strict=True)}, {})
