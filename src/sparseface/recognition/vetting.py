"""Guard the gallery: identify each new photo among the others before it is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Enrolled, InMemory, Probe, Source
from sparseface.matching.pipeline import CERTAIN, FITS, Pipeline, Verdict
from sparseface.parallel import Workers, batched
from sparseface.recognition.identification import BATCH, SUGGESTIVE
from sparseface.recognition.photos import Entry, Photo
from sparseface.vision.encoders import Encoder, Encoding
from sparseface.vision.faces import Face, Framer
from sparseface.vision.images import resize

FOLDS = 4  # new people's photos are judged in this many parts, each against the others
ONE_BY_ONE = 40  # photos in all; up to here, each can be judged against every other
FEWEST_TRIED = 10  # an accuracy from fewer photos would mislead
_CLEAR_LEAD = 1.0  # over the runner-up, for a face so covered that it scores no more than a thing
_FACE_LIKE = 0.0  # pictures of things score less against anyone, and a person's darkest photos more
_THUMBNAIL, _COPY = (48, 40), 0.98  # two faces whose thumbnails correlate this well are one photo, saved again
NO_FACE = "no face found. If the image is a face and nothing else, use --cropped, and for a covered face --box"


class Applicant(NamedTuple):
    label: str
    entry: Entry
    surely_a_face: bool
    """If not, it must resemble its person's other photos."""


class Expectation(NamedTuple):
    """Of the new photos whose person has others."""

    tried: int
    first: int
    """How many ranked their own person first."""
    named: int


class Vetting(NamedTuple):
    refusals: dict[int, str]
    """By the applicant's number."""
    notes: list[str]
    expectation: Expectation | None


class Opinion(NamedTuple):
    """What the other photos say of a new one."""

    has_others: bool
    """Whether its person is among them."""
    first: bool
    vouched: bool
    """Whether it is enough like its person to be a face."""
    fits: bool
    named: bool
    resembles: str | None
    """Another person who would be given its name."""
    certainly: bool
    is_copy: bool


def vet(
    applicants: Sequence[Applicant], held: Sequence[Photo], stored: Source, pipeline: Pipeline, workers: Workers
) -> Vetting:
    """A misfiled photo may have vouched for another, so if one is found, the rest are judged again without it."""
    first = _vet(applicants, held, stored, pipeline, workers)
    if all(why == NO_FACE for why in first.refusals.values()):
        return first
    kept = [k for k in range(len(applicants)) if k not in first.refusals]
    again = _vet([applicants[k] for k in kept], held, stored, pipeline, workers)
    refusals = first.refusals | {kept[k]: why for k, why in again.refusals.items()}
    return again._replace(refusals=dict(sorted(refusals.items())))


def _vet(
    applicants: Sequence[Applicant], held: Sequence[Photo], stored: Source, pipeline: Pipeline, workers: Workers
) -> Vetting:
    opinions = {
        k: _opinion(applicants[k].entry, enrolled, verdict)
        for k, enrolled, verdict in _held_out(applicants, held, stored, pipeline, workers)
    }
    names = [applicant.entry.photo.name for applicant in applicants]
    doubles, refusals = _doubles(names, opinions, {photo.name for photo in held}), {}
    for k, (name, opinion) in enumerate((name, opinions.get(k)) for k, name in enumerate(names)):
        if opinion and opinion.is_copy:
            refusals[k] = f"it is a copy of a photo of {opinion.resembles}, so it was not added to {name}"
        elif opinion and opinion.resembles and opinion.has_others and not opinion.fits and name not in doubles:
            refusals[k] = f"it looks like {opinion.resembles}, and not like the other photos of {name}"
        elif not applicants[k].surely_a_face and not (opinion and opinion.vouched):
            refusals[k] = NO_FACE
    # One misfiled photo also makes its true person resemble the wrong one.
    misled = {(opinions[k].resembles, names[k]) for k in refusals if k in opinions}
    pairs = {frozenset(pair): pair for pair in doubles.items() if pair not in misled}
    notes = [
        f"{name} and {other} look like one person, who would then be unknown. If so, merge them: "
        f'sparseface gallery rename GALLERY "{name}" "{other}"'
        for name, other in pairs.values()
    ]
    tried = [opinion for k, opinion in opinions.items() if opinion.has_others and k not in refusals]
    expectation = Expectation(len(tried), sum(each.first for each in tried), sum(each.named for each in tried))
    return Vetting(refusals, notes, expectation if len(tried) >= FEWEST_TRIED else None)


def _opinion(entry: Entry, enrolled: Enrolled, verdict: Verdict) -> Opinion:
    people, best = enrolled.people, int(verdict.scores.argmax())
    own = people.index(entry.photo.name) if entry.photo.name in people else None
    fits = own is not None and bool(verdict.scores[own] >= SUGGESTIVE or verdict.rival == own)
    other = verdict.rival if best == own else best if verdict.scores[best] >= FITS else None
    suspects = [] if other is None or fits else np.flatnonzero(enrolled.labels == other).tolist()
    return Opinion(
        has_others=own is not None, first=best == own, vouched=best == own and _is_a_face(entry.probe.face, verdict),
        fits=fits,
        named=own is not None and verdict.named(FITS) == own,
        resembles=None if other is None else people[other],
        certainly=bool((verdict.rival_score if best == own else verdict.scores[best]) >= CERTAIN),
        is_copy=bool(suspects) and _is_copy(entry.probe.face, enrolled.source.faces(suspects)),
    )  # fmt: skip


def _is_a_face(face: Face, verdict: Verdict) -> bool:
    *others, best = np.sort(verdict.scores)
    stands_out = len(others) > 1 and best - others[-1] >= _CLEAR_LEAD
    return bool(best >= _FACE_LIKE or stands_out) and face.box[2] <= face.box[3]


def _doubles(names: list[str], opinions: dict[int, Opinion], known: set[str]) -> dict[str, str]:
    """The new people most of whose photos certainly resemble one other person, and that person."""
    by_name, doubles = defaultdict(list), {}
    for k, opinion in opinions.items():
        if names[k] not in known and not opinion.is_copy:
            by_name[names[k]].append(opinion)
    for name, own in by_name.items():
        ((other, photos),) = Counter(
            each.resembles if each.certainly or (each.has_others and not each.first) else None for each in own
        ).most_common(1)
        if other and 2 * photos > len(own):
            doubles[name] = other
    return doubles


@dataclass(frozen=True)
class _Joined:
    """The stored faces, and then some new ones."""

    stored: Source
    count: int
    new: InMemory

    def faces(self, which: Sequence[int]) -> list[Face]:
        return [self.new[k - self.count].face if k >= self.count else self.stored.faces([k])[0] for k in which]

    def encodings(self, encoder: Encoder[Encoding], which: Sequence[int]) -> Encoding:
        parts = [self.stored.encodings(encoder, range(self.count))] if self.count else []
        parts += [self.new.encodings(encoder, range(len(self.new)))] if self.new else []
        assert len(which) == self.count + len(self.new)
        return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def _held_out(
    applicants: Sequence[Applicant], held: Sequence[Photo], stored: Source, pipeline: Pipeline, workers: Workers
) -> Iterator[tuple[int, Enrolled, Verdict]]:
    """An enrolled person's new photos are judged together, so that wrong ones cannot vouch for each other."""
    thorough = pipeline.thorough()
    known = {photo.name for photo in held}
    names = [applicant.entry.photo.name for applicant in applicants]
    count = len(names) if len(names) + len(held) <= ONE_BY_ONE else FOLDS
    first = {name: k for k, name in reversed(list(enumerate(names)))}
    folds = [(first[name] if name in known else k) % count for k, name in enumerate(names)]
    for fold in sorted(set(folds)):
        tested = [k for k, own in enumerate(folds) if own == fold]
        others = [each.entry for each, own in zip(applicants, folds, strict=True) if own != fold and each.surely_a_face]
        if held or others:
            labels = [photo.name for photo in [*held, *(entry.photo for entry in others)]]
            enrolled = Enrolled(labels, _Joined(stored, len(held), InMemory(entry.probe for entry in others)))
            batches = batched((applicants[k].entry.probe for k in tested), BATCH)
            verdicts = (
                each for batch in workers.map(_judge, list(batches), (thorough, enrolled), "Checking") for each in batch
            )
            yield from ((k, enrolled, verdict) for k, verdict in zip(tested, verdicts, strict=True))


def _judge(shared: tuple[Pipeline, Enrolled], probes: list[Probe]) -> list[Verdict]:
    pipeline, enrolled = shared
    return pipeline.judge(probes, enrolled, FITS)


def _is_copy(face: Face, others: list[Face]) -> bool:
    thumbnails = [resize(Framer(each)(), _THUMBNAIL).ravel() for each in (face, *others)]
    return bool(np.corrcoef(thumbnails)[0, 1:].max() >= _COPY)
