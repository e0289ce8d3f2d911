"""Measure recognition: closed set, open set, and against growing damage."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparseface.datasets import Faces
from sparseface.datasets.layouts import FOLDER
from sparseface.errors import SparsefaceError
from sparseface.experiments import protocols
from sparseface.experiments.statistics import share
from sparseface.parallel import Workers, batched
from sparseface.recognition.photos import Photo, make_photo
from sparseface.recognition.recognizer import BATCH, Recognizer
from sparseface.vision.detection import find_faces, look_cropped
from sparseface.vision.faces import Face, Framer, cut, whole

SWEEPS = {"block": (0, 20, 40, 60, 70, 80, 90), "turned": (0, 5, 10, 15, 20, 30, 40)}
SWEEP_PROBES, DRAWS, RANKS, MISTAKES = 120, 5, 10, 8


class Answers(NamedTuple):
    scores: np.ndarray
    """(probes, people)"""
    truth: np.ndarray
    """Each probe's column; -1 for a stranger."""
    threshold: float

    @property
    def right(self) -> np.ndarray:
        return self.scores.argmax(axis=1) == self.truth

    @property
    def best(self) -> np.ndarray:
        return self.scores.max(axis=1)


def locate(faces: Faces, workers: Workers, cropped: bool | None = None) -> Faces:
    """Unless the images are cropped, cut out the most prominent face of each. A miss keeps the whole image."""
    if cropped is None:
        cropped = faces.kind != FOLDER or look_cropped(faces.images)
    if cropped:
        return faces
    found = list(workers.map(_subject, faces.images, label="Finding faces"))
    return replace(
        faces, images=[f.pixels for f in found], facts=faces.facts | {"box": np.array([f.box for f in found])}
    )


def _subject(_: None, pixels: np.ndarray) -> Face:
    boxes = find_faces(pixels)
    return cut(pixels, boxes[0]) if boxes else whole(pixels)


def as_faces(faces: Faces) -> list[Face]:
    if "box" not in faces.facts:
        return [whole(image) for image in faces.images]
    return [
        Face(image, tuple(box), False) for image, box in zip(faces.images, faces.facts["box"].tolist(), strict=True)
    ]


def _photo(_: None, task: tuple[str, Face]) -> Photo:
    return make_photo(task[0], "", "", task[1])


def thin(faces: Faces, most: int | None) -> Faces:
    return faces if not most or len(faces) <= most else faces[np.arange(most) * len(faces) // most]


class Bench:
    """Runs galleries against probes, describing each enrolled image only once."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._photos: dict[int, tuple[np.ndarray, Photo]] = {}  # holding the image keeps its id from reuse

    def enrol(self, gallery: Faces, method: str = "robust", without: Collection[str] = ()) -> Recognizer:
        new = gallery[np.array([id(image) not in self._photos for image in gallery.images])]
        photos = self.workers.map(_photo, list(zip(new.names.tolist(), as_faces(new), strict=True)))
        self._photos |= {id(image): (image, photo) for image, photo in zip(new.images, photos, strict=True)}
        recognizer = Recognizer(method).use(self._photos[id(image)][1] for image in gallery.images)
        recognizer.without = without
        return recognizer

    def answer(self, recognizer: Recognizer, probes: Faces, label: str = "") -> Answers:
        batches = list(batched(as_faces(probes), BATCH))
        scores = np.vstack(list(self.workers.map(Recognizer.scores, batches, recognizer, label)))
        column = {name: k for k, name in enumerate(recognizer.people)}
        return Answers(scores, np.array([column.get(name, -1) for name in probes.names]), recognizer.threshold)


def draw_galleries(
    gallery: Faces, probes: Faces, outsiders: Faces, people: int, draws: int, seed: int, most: int | None = None
) -> Iterator[tuple[Faces, Faces, Faces]]:
    """Galleries of a few ``people``, their probes, and at most ``most`` strangers among the ``outsiders``."""
    rng = np.random.default_rng([seed, people])
    for _ in range(draws):
        chosen = rng.permutation(gallery.people)[:people]
        strangers = outsiders[rng.permutation(np.flatnonzero(~np.isin(outsiders.names, chosen)))[:most]]
        yield gallery.select(name=chosen), probes.select(name=chosen), strangers


def open_set(known: Sequence[Answers], strangers: Sequence[Answers]) -> dict:
    """Right names against false accepts, pooled over galleries."""
    genuine = np.concatenate([np.where(answers.right, answers.best, -np.inf) for answers in known])
    impostor, threshold = np.concatenate([answers.best for answers in strangers]), known[0].threshold
    rates, bars = np.geomspace(0.001, 1, 31), np.r_[np.sort(impostor)[::-1], -np.inf]
    named = [float(np.mean(genuine > bars[int(rate * len(impostor) + 1e-9)])) for rate in rates]
    return {
        "strangers": len(impostor), "false_accepts": share(impostor >= threshold), "named": share(genuine >= threshold),
        "named_at_1_percent": named[10], "curve": [rates.tolist(), named],
    }  # fmt: skip


def evaluate(
    faces: Faces,
    names: Sequence[str],
    methods: Sequence[str],
    workers: Workers,
    occluder: np.ndarray | None = None,
    seed: int = 0,
    most_probes: int | None = None,
) -> dict:
    """Each named protocol with each method, then strangers and sweeps on the standard split."""
    if len(faces.people) < 2:
        raise SparsefaceError(f"accuracy needs two people or more, and there is only {faces.people[0]}")
    bench, rows, mistakes = Bench(workers), [], []
    for name in names:
        gallery, probes, _ = protocols.build(faces, name, occluder, seed)
        probes = thin(probes.select(name=gallery.people), most_probes)
        for method in methods:
            recognizer = bench.enrol(gallery, method)
            answers = bench.answer(recognizer, probes, f"{name}, {method}")
            ranks = (np.argsort(-answers.scores, axis=1, kind="stable") == answers.truth[:, None]).argmax(axis=1)
            rows.append({
                "protocol": name, "method": method, "enrolled": len(gallery), "probes": len(probes),
                "rank1": share(answers.right), "named": share(answers.right & (answers.best >= answers.threshold)),
                "cmc": [float(np.mean(ranks <= k)) for k in range(min(RANKS, len(gallery.people)))],
            })  # fmt: skip
            if method == methods[0]:
                mistakes += _mistakes(name, gallery, probes, answers)

    gallery, probes, _ = protocols.build(faces, "standard", occluder, seed)
    probes, people = thin(probes, most_probes), len(gallery.people)
    if "role" in faces.facts and len(outsiders := faces.select(role="strangers")):
        draws = [(gallery, probes, outsiders)]
    else:
        draws = list(draw_galleries(gallery, probes, probes, people // 2, DRAWS, seed))
    draws = [draw for draw in draws if all(map(len, draw))]
    strangers, sweeps = {}, {kind: {"levels": levels, "rank1": {}} for kind, levels in SWEEPS.items()}
    for method in methods:
        runs = [(bench.enrol(enrolled, method), own, others) for enrolled, own, others in draws]
        if runs:
            known = [bench.answer(recognizer, own) for recognizer, own, _ in runs]
            strangers[method] = open_set(
                known, [bench.answer(r, others, f"strangers, {method}") for r, _, others in runs]
            )
        recognizer = bench.enrol(gallery, method)
        for kind, levels in SWEEPS.items():
            damaged = (protocols.build(faces, f"{kind}{level}", occluder, seed).probes for level in levels)
            subsets = (thin(thin(part.select(name=gallery.people), most_probes), SWEEP_PROBES) for part in damaged)
            rates = [share(bench.answer(recognizer, subset, f"{kind}, {method}").right) for subset in subsets]
            sweeps[kind]["rank1"][method] = rates  # type: ignore[index]
    return {
        "data": faces.kind, "people": people, "seed": seed, "rows": rows, "strangers": strangers, "sweeps": sweeps,
        "mistakes": sorted(mistakes, key=lambda mistake: -mistake["score"])[:MISTAKES],
    }  # fmt: skip


def _mistakes(protocol: str, gallery: Faces, probes: Faces, answers: Answers) -> list[dict]:
    """The wrong answers that were given with most confidence."""
    wrong, found = np.flatnonzero(~answers.right), []
    for k in wrong[np.argsort(-answers.best[wrong])[:MISTAKES]]:
        chosen, true = gallery.people[answers.scores[k].argmax()], str(probes.names[k])
        shown = probes[[k]], gallery.select(name=true)[:1], gallery.select(name=chosen)[:1]
        pictures = [Framer(as_faces(part)[0], clean=False)() for part in shown]
        found.append(
            {
                "protocol": protocol,
                "true": true,
                "chosen": chosen,
                "score": float(answers.best[k]),
                "pictures": pictures,
            }
        )
    return found
