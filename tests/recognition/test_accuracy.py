"""Regression floors on real faces, a little under the reported figures because fewer probes are tried."""

from dataclasses import replace

import numpy as np
import pytest

from sparseface.datasets import load
from sparseface.experiments import protocols, scenarios
from sparseface.experiments.evaluation import Bench, draw_galleries, locate, open_set, thin
from sparseface.parallel import Workers
from sparseface.vision import deep
from sparseface.vision.images import resize

SEED = 11


@pytest.fixture(scope="module")
def bench():
    return Bench(Workers())


@pytest.fixture(scope="module")
def lfw(data):
    return locate(load(data("lfw-sample.zip")), Workers())


FLOORS = {
    "yale": {
        "standard": 100, "block50": 99, "block80": 97, "block90": 85, "black70": 98, "white70": 98, "smooth70": 98,
        "face30": 97, "noise70": 97, "moved20": 98, "moved20+block30": 92, "zoomed15": 97, "hard-light": 97,
        "hard-light+block50": 92, "unbalanced": 88, "adversary40": 99,
    },
    "orl": {"standard": 98, "block40": 96, "one-photo": 80, "adversary40": 93, "black50": 92, "white50": 92},
}  # fmt: skip


@pytest.mark.parametrize(("name", "protocol"), [(name, protocol) for name in FLOORS for protocol in FLOORS[name]])
def test_rank_1(name, protocol, request, bench, baboon):
    gallery, probes, _ = protocols.build(request.getfixturevalue(name), protocol, baboon, SEED)
    assert 100 * bench.answer(bench.enrol(gallery), thin(probes, 150)).right.mean() >= FLOORS[name][protocol]


@pytest.mark.parametrize("name", ["yale", "orl"])
def test_the_adversary_keeps_their_own_probes_and_attracts_no_stranger(name, request, bench, baboon):
    faces = request.getfixturevalue(name)
    gallery, covered, _ = protocols.build(faces, "adversary40", baboon, SEED)
    adversary = gallery.names[-1]
    for probes in covered, protocols.build(faces, "standard").probes:
        assert bench.answer(bench.enrol(gallery), probes.select(name=adversary)).right.all()
    others = bench.answer(bench.enrol(gallery.select(name=adversary)), thin(covered[covered.names != adversary], 100))
    assert np.mean(others.best >= others.threshold) <= 0.02


@pytest.mark.parametrize("people", [1, 2, 19])
@pytest.mark.parametrize(("name", "named"), [("yale", 0.95), ("orl", 0.55)])
def test_strangers_are_unknown_in_any_gallery(name, named, people, request, bench):
    gallery, probes, _ = protocols.build(request.getfixturevalue(name), "standard")
    draws = [
        (bench.enrol(g), own, others)
        for g, own, others in draw_galleries(gallery, probes, probes, people, 10, SEED, 50)
    ]
    found = open_set(*([bench.answer(draw[0], thin(draw[k], 50)) for draw in draws] for k in (1, 2)))
    assert found["false_accepts"][0] <= 0.01 and found["named"][0] >= named


@pytest.mark.parametrize(
    "spoil", [lambda i: scenarios.lower_part(i, 0.45, 0).image, lambda i: scenarios.move(i, 25).image]
)
def test_flat_regions_shared_with_the_gallery_let_no_stranger_in(spoil, orl, bench):
    spoiled = replace(orl, images=list(map(spoil, orl.images)))
    for people in 1, 10:
        strangers = bench.answer(bench.enrol(spoiled[: 10 * people]), spoiled[100::3])
        assert np.mean(strangers.best >= strangers.threshold) <= 0.02


def test_half_of_another_enrolled_face_gives_both_as_candidates_and_seldom_a_wrong_name(yale, bench):
    gallery, probes, _ = protocols.build(yale, "face50", seed=SEED)
    found = bench.answer(bench.enrol(gallery), thin(probes, 100))
    assert np.mean((np.argsort(-found.scores)[:, :2] == found.truth[:, None]).any(axis=1)) >= (
        0.94 if deep.available() else 0.97
    )
    assert np.mean(~found.right & (found.best >= found.threshold)) <= 0.08


@pytest.mark.parametrize("people", [1, 2, 20])
def test_an_enrolled_photo_is_named(people, lfw, bench):
    gallery = lfw.select(role="gallery")[: 5 * people]
    found = bench.answer(bench.enrol(gallery), gallery)
    assert (found.right & (found.best >= found.threshold)).all()


def test_small_probes(yale, bench):
    gallery, probes, _ = protocols.build(yale, "standard")
    small = replace(probes, images=[resize(image, (48, 42)) for image in probes.images])
    assert bench.answer(bench.enrol(gallery), thin(small, 100)).right.mean() >= 0.98


@pytest.mark.parametrize("protocol", ["standard", "block30", "block50", "black30", "white50", "face30"])
def test_masks(protocol, yale, bench, baboon):
    gallery, probes, truths = protocols.build(yale, protocol, baboon, SEED)
    recognizer = bench.enrol(gallery)
    masks = [recognizer.explain(image).mask for image in probes.images[::7]]
    if truths:
        assert np.mean([(m & t).sum() / (m | t).sum() for m, t in zip(masks, truths[::7], strict=True)]) > 0.76
    else:
        assert np.mean(masks) < 0.05


def test_casual_photos_are_mostly_right_and_seldom_wrong(lfw, bench):
    found = bench.answer(bench.enrol(lfw.select(role="gallery")), lfw.select(role="probes"))
    assert found.right.mean() >= (0.975 if deep.available() else 0.6)
    assert np.mean(~found.right & (found.best >= found.threshold)) <= 0.01
