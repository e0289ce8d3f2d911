"""Guard the gallery: identify each new photo among the others before it is stored."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparseface.matching.comparison import Enrolled, Source
from sparseface.matching.pipeline import CERTAIN, FITS, Pipeline, Verdict
from sparseface.parallel import Workers
from sparseface.recognition.folds import HeldOut, is_copy
from sparseface.recognition.identification import SUGGESTIVE
from sparseface.recognition.photos import Applicant, Entry, Photo
from sparseface.vision.faces import Face

FEWEST_TRIED = 10  # an accuracy from fewer photos would mislead
_CLEAR_LEAD = 1.0  # over the runner-up, for a face so covered that it scores no more than a thing
_FACE_LIKE = 0.0  # pictures of things score less against anyone, and a person's darkest photos more
_A_COPY = "it is a copy of a photo of"
NO_FACE = "no face found. If the image is a face and nothing else, use --cropped, and for a covered face --box"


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
    """Whether its person ranks first."""
    vouched: bool
    """Whether it is enough like its person to be a face."""
    fits: bool
    """Whether it resembles its person's other photos."""
    named: bool
    resembles: str | None
    """Another person, whose name it would be given."""
    resembles_certainly: bool
    is_copy: bool
    """Whether it is one of that person's photos, saved again."""


def vet(
    applicants: Sequence[Applicant], held: Sequence[Photo], stored: Source, pipeline: Pipeline, workers: Workers
) -> Vetting:
    """A misfiled photo may vouch for another or accuse it, so the rest are judged again once it is set aside."""
    trial, refusals = HeldOut(held, stored, pipeline, workers), dict[int, str]()

    def of_the_rest() -> Vetting:
        rest = [k for k in range(len(applicants)) if k not in refusals]
        found = _vet([applicants[k] for k in rest], trial)
        return found._replace(refusals={rest[k]: why for k, why in found.refusals.items()})

    latest = of_the_rest()
    if copies := {k: why for k, why in latest.refusals.items() if why.startswith(_A_COPY)}:
        refusals |= copies
        latest = of_the_rest()
    if any(why != NO_FACE for why in latest.refusals.values()):
        refusals |= latest.refusals
        latest = of_the_rest()
    return latest._replace(refusals=dict(sorted((refusals | latest.refusals).items())))


def _vet(applicants: Sequence[Applicant], trial: HeldOut) -> Vetting:
    opinions = {k: _opinion(applicants[k].entry, enrolled, verdict) for k, enrolled, verdict in trial.run(applicants)}
    names = [applicant.entry.photo.name for applicant in applicants]
    doubles, refusals = _doubles(names, opinions, set(trial.names)), {}
    for k, name in enumerate(names):
        opinion = opinions.get(k)
        if opinion and opinion.is_copy:
            refusals[k] = f"{_A_COPY} {opinion.resembles}, so it was not added to {name}"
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
        resembles_certainly=bool((verdict.rival_score if best == own else verdict.scores[best]) >= CERTAIN),
        is_copy=bool(suspects) and is_copy(entry.probe.face, enrolled.source.faces(suspects)),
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
            each.resembles if each.resembles_certainly or (each.has_others and not each.first) else None for each in own
        ).most_common(1)
        if other and 2 * photos > len(own):
            doubles[name] = other
    return doubles
