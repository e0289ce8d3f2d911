"""From labelled images to a changed gallery. The command and the library both come this way."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from sparseface.datasets.layouts import CROPPED, catalogue
from sparseface.errors import GalleryError, SparsefaceError, UnreadableImageError
from sparseface.matching.pipeline import Pipeline
from sparseface.parallel import Workers, batched
from sparseface.recognition.identification import BATCH
from sparseface.recognition.locating import Framing, Locator, Scene, Sighting, framing_of, look_cropped
from sparseface.recognition.photos import Applicant, Change, Entry, Photo, Store, clean_name
from sparseface.recognition.vetting import Expectation, vet
from sparseface.vision.faces import Box, overlap
from sparseface.vision.formats import NotAnImageError
from sparseface.vision.images import ImageLike, describe, is_large, read_original

DOMINANCE = 2  # how much more prominent than any other a face must be, to be taken for the subject
SAME_FACE = 0.5  # the overlap of two boxes in one image
FORCE_HINT = "; --force adds it anyway"


class Labelled(NamedTuple):
    image: ImageLike
    name: str
    """Empty if the file's place and name do not say whose it is."""
    known_crop: bool = False
    """It is from a data set of crops, so there is no doubt that it is a face."""


@dataclass
class Enrolment:
    """What became of the images."""

    read: int = 0
    """How many showed a face, new or not."""
    added: int = 0
    known: int = 0
    dropped: int = 0
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    expectation: Expectation | None = None
    misfiled: dict[str, Photo] = field(default_factory=dict)
    """For a message of ``skipped``, the same face under another name."""


class Reading(NamedTuple):
    label: str
    applicant: Applicant | None
    remark: str
    """A note on the applicant, or why there is none."""


def labelled_in(path: str | os.PathLike, name: str | None = None) -> list[Labelled]:
    """The photos to enrol from a folder of people or a data set; or with a ``name``, all that the path holds."""
    kind, entries = catalogue(path)
    if name is not None:
        return [Labelled(entry.file, clean_name(name), kind in CROPPED) for entry in entries]
    if not any(entry.name for entry in entries):
        raise SparsefaceError(
            f"{path} does not hold one sub-folder per person. Give the folder that does, or --name NAME"
        )
    return [
        Labelled(file, name, kind in CROPPED)
        for file, name, facts in entries
        if facts.get("role", "gallery") == "gallery"
    ]


def enrol(
    store: Store,
    labelled: Sequence[Labelled],
    pipeline: Pipeline,
    workers: Workers,
    *,
    cropped: bool | None = None,
    box: Box | None = None,
    force: bool = False,
    replacing: bool = False,
) -> Enrolment:
    """Add what is new. ``replacing`` drops these people's other photos, unless a new one fails."""
    held, report = store.photos() if store.exists() else [], Enrolment()
    unsure = [each.image for each in labelled if not each.known_crop]
    if cropped is None and not held and box is None and unsure:
        cropped = look_cropped(unsure, pipeline)
    locator = Locator(pipeline, framing_of(cropped, [photo.cropped for photo in held]), box)

    applicants = []
    batches = list(batched(enumerate(labelled), BATCH, lambda item: is_large(item[1].image)))
    for label, applicant, remark in chain.from_iterable(workers.map(_read, batches, locator, "Reading")):
        applicants += [applicant] if applicant else []
        if remark:
            (report.notes if applicant else report.skipped).append(f"{label}: {remark}")

    admission = admit(applicants, held, replacing)
    report.skipped, report.known = [*report.skipped, *admission.conflicts], admission.known
    fresh, report.misfiled = admission.fresh, admission.conflicts
    list(workers.map(_encode, list(batched(fresh, BATCH)), pipeline, "Encoding" * bool(fresh)))
    refused: set[int] = set()
    if not force:
        # Photos about to be replaced still show who their person is; only a photo cut anew cannot vouch for itself.
        recut = {(each.entry.photo.digest, each.entry.photo.name) for each in fresh}
        staying = [photo for photo in held if (photo.digest, photo.name) not in recut]
        vetting = vet(fresh, staying, store.source(staying, pipeline if staying else None, workers), pipeline, workers)
        report.skipped += [f"{fresh[k].label}: {why}{FORCE_HINT}" for k, why in vetting.refusals.items()]
        report.notes, report.expectation = report.notes + vetting.notes, vetting.expectation
        refused = {id(fresh[k]) for k in vetting.refusals}
        applicants = [each for each in applicants if id(each) not in refused]
    report.read = len(applicants) + sum(each.surely_a_face for each in fresh if id(each) in refused)
    if replacing and report.skipped:
        raise GalleryError(f"nothing was replaced, because a new photo failed: {report.skipped[0]}")

    def plan(photos: list[Photo]) -> Change:
        """Another writer may have been at the gallery meanwhile."""
        final = admit(applicants, photos, replacing)
        report.added, report.dropped = len(final.fresh), len(final.dropped)
        report.skipped += [message for message in final.conflicts if message not in report.skipped]
        return Change([each.entry for each in final.fresh], final.dropped)

    if applicants:
        store.update(plan)
    wanted = {clean_name(each.name) for each in labelled if each.name.strip() and each.name.isprintable()}
    usable = {each.entry.photo.name for each in applicants} | {photo.name for photo in held}
    report.notes += [f"found no usable photo of {name}" for name in sorted(wanted - usable)]
    return report


class Admission(NamedTuple):
    fresh: list[Applicant]
    known: int
    dropped: list[Photo]
    conflicts: dict[str, Photo]


def admit(applicants: Sequence[Applicant], held: Sequence[Photo], replacing: bool = False) -> Admission:
    """Sort out the faces that are there already.

    A photo first enrolled by detection and now as cropped takes its place: the user is correcting a mistake. The
    reverse may be a forgotten flag, so it takes ``replacing``.
    """
    by_digest, fresh, conflicts, kept, dropped = defaultdict(list), [], [], set(), []
    for photo in held:
        by_digest[photo.digest].append(photo)
    for applicant in applicants:
        photo = applicant.entry.photo
        same = next((other for other in by_digest[photo.digest] if _same_face(photo, other)), None)
        if same and same.name != photo.name:
            why = f"the same photo is enrolled as {same.name}, so it was not added to {photo.name}"
            conflicts.append((f"{applicant.label}: {why}", same))
        elif same and not (same.id and photo.cropped != same.cropped and (photo.cropped or replacing)):
            kept.add(same)
        else:
            dropped += [same] if same else []
            by_digest[photo.digest].insert(0, photo)
            fresh.append(applicant)
    if replacing:
        renewed = {applicant.entry.photo.name for applicant in applicants}
        dropped = [photo for photo in held if photo.name in renewed and photo not in kept]
    return Admission(fresh, len(applicants) - len(fresh) - len(conflicts), dropped, dict(conflicts))


def _same_face(new: Photo, old: Photo) -> bool:
    """Of two records of one image. Without the old one's place, vetting tells whether it shows another person."""
    if new.cropped or old.cropped:
        return True
    return overlap(new.region, old.region) > SAME_FACE if new.region and old.region else new.name == old.name


def _read(locator: Locator, batch: list[tuple[int, Labelled]]) -> list[Reading]:
    readings = []
    for index, (image, name, known_crop) in batch:
        label = describe(image) or f"image {index}"
        try:
            original, has_more_pages = read_original(image)
            if not name:
                raise UnreadableImageError("its place and name do not say whose it is; enrol it with --name")
            scene = (replace(locator, framing=Framing.CROP) if known_crop else locator).first_page(original)
            subject, note = _subject(scene, scene.sightings if known_crop else scene.subjects())
            note = "; ".join(filter(None, ["of several pages, only the first was read" * has_more_pages, note]))
            digest = hashlib.sha256(str(original.shape).encode())
            digest.update(original.data)
            face = subject.probe.face
            photo = Photo(clean_name(name), Path(label).name, digest.hexdigest(), face.cropped, subject.detection.box)
            applicant = Applicant(label, Entry(photo, subject.probe), known_crop or scene.is_surely_a_face(subject))
            readings.append(Reading(label, applicant, note))
        except NotAnImageError:
            continue
        except SparsefaceError as error:
            readings.append(Reading(label, None, str(error)))
    return readings


def has_clear_subject(found: Sequence[Sighting]) -> bool:
    """Whether the first of an image's faces, which is the most prominent, is plainly the one that is meant."""
    return len(found) == 1 or found[0].prominence >= DOMINANCE * found[1].prominence


def _subject(scene: Scene, found: list[Sighting]) -> tuple[Sighting, str]:
    if not found:
        raise UnreadableImageError("it is blank")
    if len(found) == 1 or found[0].doubtful:
        return found[0], ""
    if not has_clear_subject(found):
        boxes = " or ".join("{},{},{},{}".format(*each.detection.box) for each in found[:5])
        raise UnreadableImageError(f"it shows {len(found)} faces and none is clearly the subject; give --box {boxes}")
    x, y, width, height = (value / scene.picture.reduction for value in found[0].detection.box)
    rows, columns = scene.picture.pixels.shape[:2]
    place = f"{(x + width / 2) / columns:.0%} across and {(y + height / 2) / rows:.0%} down"
    return found[0], f"of {len(found)} faces, took the one {place}, as the largest and most central"


def _encode(pipeline: Pipeline, applicants: list[Applicant]) -> None:
    for entry in (applicant.entry for applicant in applicants):
        for encoder in pipeline.encoders(entry.photo.cropped):
            entry.probe.encoding(encoder)
