"""Strangers stay unknown on real faces, whatever they share with the gallery."""

from dataclasses import replace

import pytest

from sparseface.experiments import evaluation, protocols, scenarios
from sparseface.experiments.bench import draw_galleries, thin

SEED = 11
pytestmark = pytest.mark.usefixtures("seen_once")


def open_set(bench, trial, people, draws, strangers):
    drawn = draw_galleries(trial.gallery, trial.probes, trial.probes, people, draws, SEED, strangers)
    drawn = [(bench.enrol(draw.gallery), draw) for draw in drawn]
    known = [bench.answer(enrolled, thin(draw.probes, 10)) for enrolled, draw in drawn]
    return evaluation.summary(known, [bench.answer(enrolled, draw.strangers) for enrolled, draw in drawn])


@pytest.mark.parametrize("people", [1, 2, 19])
@pytest.mark.parametrize(("name", "named"), [("yale", 0.95), ("orl", 0.55)])
def test_strangers_are_unknown_in_any_gallery(name, named, people, request, bench_for, deep):
    faces = request.getfixturevalue(name)
    found = open_set(bench_for(faces), protocols.build(faces, "standard"), people, 10, 20)
    assert found["false_accepts"][0] <= 0.01
    assert found["named"][0] >= named


@pytest.mark.parametrize(
    ("damage", "deep"),
    [(damage, False) for damage in ("pixelate3", "watermark15", "stripes8", "grain4", "blur3", "mesh20")]
    + [(damage, True) for damage in ("pixelate3", "stripes8", "blur3")],
    indirect=["deep"],
)
def test_what_strangers_share_with_the_gallery_lets_none_in(damage, orl, bench_for, deep):
    """On the people, and for stripes and mesh the damages, that the score was not fitted on."""
    unseen = orl.select(name=orl.people[1::2], photo=[1, 2, 3, 6, 7, 8])
    for sharing, people in ("shared", 1), ("partly", 10):
        found = open_set(bench_for(orl), protocols.build(unseen, f"{sharing}-{damage}", seed=SEED), people, 10, 20)
        assert found["false_accepts"][0] <= 0.01 and found["named"][0] >= 0.3


@pytest.mark.parametrize(("name", "protocol"), [("lfw", "shared-blur3"), ("cmu", "half")])
def test_shared_blur_and_a_shared_room_let_no_stranger_in(name, protocol, request, bench_for, deep):
    everyone = request.getfixturevalue(name)
    faces = thin(everyone.select(name=everyone.people[1:60:2]), 180)
    trial = protocols.build(faces, protocol, seed=SEED)
    worst = max(open_set(bench_for(everyone), trial, people, 10, 20)["false_accepts"][0] for people in (1, 5))
    assert worst <= 0.01


def test_the_same_sunglasses_let_no_stranger_in(cmu, bench_for, deep):
    worn = replace(cmu.select(eyes="sunglasses", pose="straight"), facts={})
    found = open_set(bench_for(cmu), protocols.build(worn, "half", seed=SEED), 1, 20, None)
    assert found["false_accepts"][0] <= 0.01


@pytest.mark.parametrize(
    "spoil", [lambda i: scenarios.lower_part(i, 0.45, 0).image, lambda i: scenarios.move(i, 25).image]
)
def test_flat_regions_shared_with_the_gallery_let_no_stranger_in(spoil, orl, bench_for, deep):
    spoiled, bench = replace(orl, images=list(map(spoil, orl.images))), bench_for(orl)
    for people in 1, 10:
        assert bench.answer(bench.enrol(spoiled[: 10 * people]), spoiled[100::6]).named.mean() <= 0.02
