"""How many strangers are named, and how many enrolled people, on people that the score was not fitted on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from accuracy_rows import SEED, bench_of
from common import baboon
from people import everyone, fitting, joined, unseen

from sparseface.experiments import evaluation, protocols
from sparseface.experiments.bench import draw_galleries, thin
from sparseface.experiments.statistics import share_of_people

SIZES = (1, 2, 5, 20, 200)
THRESHOLDS = {0.1: 1, 0.01: 2, 0.001: 3}


class Condition(NamedTuple):
    data: str
    protocol: str
    title: str


def _shared(data, **titles):
    return [Condition(data, f"shared-{damage}", f"{data}, all {title}") for damage, title in titles.items()]


CONDITIONS = [
    Condition("Yale B", "standard", "Yale B"),
    Condition("Yale B", "block50", "Yale B, probes half covered"),
    Condition("ORL", "standard", "ORL"),
    Condition("ORL", "one-photo+shared-pixelate3", "ORL, one photo each, all pixelated"),
    Condition("ORL", "partly-pixelate3", "ORL, probes and every fourth person pixelated"),
    *_shared("ORL", watermark15="with one watermark", grain4="with one noise pattern", scarf="in one scarf"),
    *_shared("ORL", stripes8="with every third row darker*", mesh20="under one mesh*", stains30="stained alike*"),
    *_shared("ORL", shake7="shaken*", posterize32="posterized*"),
    *_shared("Yale B", mesh20="under one mesh*"),
    Condition("LFW-200", "standard", "LFW-200"),
    *_shared("LFW-200", blur3="blurred", pixelate4="pixelated", mesh30="under one mesh*"),
    Condition("RMFD", "standard", "RMFD"),
    Condition("CMU", "worn", "CMU, frontal, all in the same sunglasses"),
    Condition("CMU", "half", "CMU, all poses, in one room"),
]


def trial_of(condition):
    faces = unseen(condition.data)
    if condition.protocol == "worn":
        return protocols.build(replace(faces.select(eyes="sunglasses", pose="straight"), facts={}), "half", None, SEED)
    if condition.data == "LFW-200" and condition.protocol != "standard":  # the networks are the slow part
        faces = joined(faces.select(name=faces.people[:20]), faces.select(role="strangers")[:200])
    return protocols.build(faces, condition.protocol, baboon(), SEED)


def by_size(task):
    """Sizes past what the unseen people allow are filled up with fitting people, who are never asked for."""
    condition, deep = task
    trial, bench, results = trial_of(condition), bench_of(everyone(condition.data), deep), {}
    gallery, probes = trial.gallery, thin(trial.probes, 400 if condition.protocol == "standard" else 120)
    outsiders = thin(trial.outsiders, 400) if len(trial.outsiders) else probes
    room = len(gallery.people) if len(trial.outsiders) else len(gallery.people) // 2
    for size in (size for size in SIZES if size <= max(room, 20 * (room >= 9))):
        drawn, extra = min(size, room), gallery[:0]
        if drawn < size:
            others = protocols.build(fitting(condition.data), condition.protocol, baboon(), SEED).gallery
            extra = others.select(name=others.people[: size - drawn])
        draws, known, strangers = (
            min(max(200 // size, 1), 20) if len(trial.outsiders) else 20 if size < 20 else 4,
            [],
            [],
        )
        for draw in draw_galleries(gallery, probes, outsiders, drawn, draws, SEED, 400 // draws):
            if enrolled := bench.enrol(joined(draw.gallery, extra)):
                known.append(bench.answer(enrolled, thin(draw.probes, 160 // draws), threshold=3))
                strangers.append(bench.answer(enrolled, draw.strangers, threshold=3))
        results[size] = _at_each_rate(known, strangers)
    return results


def largest_gallery(deep):
    """Everyone we have a photo of, against LFW-200's strangers."""
    lfw, bench = everyone("LFW-200"), bench_of(everyone("LFW-200"), deep)
    asked = lfw.select(role="strangers")[::2]
    others = [everyone(name) for name in ("LFW-fit", "RMFD-fit", "RMFD", "London", "CMU")]
    others = joined(lfw.select(role="strangers")[1::2], *others, everyone("ORL"), everyone("Yale B").select(subset=1))
    firsts = others[np.sort(np.unique(others.names, return_index=True)[1])]
    enrolled = bench.enrol(joined(lfw.select(role="gallery"), firsts[:1800]))
    known, strangers = (bench.answer(enrolled, faces, threshold=3) for faces in (lfw.select(role="probes"), asked))
    return {"people": len(enrolled.people)} | _at_each_rate([known], [strangers])


def london_groups():
    """Each person is a stranger to the other 101, and to each of the others of their own group alone."""
    faces = everyone("London")
    bench, (gallery, probes, *_), results = bench_of(faces, True), protocols.build(faces, "standard"), {}
    to_all = [
        bench.answer(bench.enrol(gallery[gallery.names != n]), probes.select(name=n)).named[0] for n in probes.names
    ]
    alone = np.array([bench.answer(bench.enrol(gallery.select(name=n)), probes).named for n in probes.names]).T
    known = bench.answer(bench.enrol(gallery), probes)
    for fact in "gender", "ethnicity":
        for group in np.unique(probes.facts[fact]):
            own = np.flatnonzero(probes.facts[fact] == group)
            pairs = [(alone[i, j], i) for i in own for j in own if i != j]
            if len(own) >= 5:
                results[str(group)] = {
                    "people": len(own), "named": float((known.right & known.named)[own].mean()),
                    "all": share_of_people(np.array(to_all)[own], own), "alike": share_of_people(*np.array(pairs).T),
                }  # fmt: skip
    return results


def _at_each_rate(known, strangers):
    figures = {}
    for rate, threshold in THRESHOLDS.items():
        found = evaluation.summary(
            *([each._replace(threshold=threshold) for each in part] for part in (known, strangers))
        )
        figures[str(rate)] = {key: found[key] for key in ("false_accepts", "named", "strangers", "stranger_people")}
    return figures
