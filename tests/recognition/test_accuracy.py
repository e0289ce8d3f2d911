"""Regression floors on real faces, a little under the reported figures because fewer probes are tried."""

from dataclasses import replace

import numpy as np
import pytest

from sparseface import Recognizer
from sparseface.datasets import load
from sparseface.experiments import evaluation, protocols
from sparseface.experiments.bench import thin
from sparseface.vision.images import resize

SEED = 11
pytestmark = pytest.mark.usefixtures("seen_once")
FLOORS = {
    "yale": {
        "standard": 100, "block50": 99, "block80": 97, "block90": 85, "black70": 98, "white70": 98, "smooth70": 98,
        "face30": 97, "noise70": 97, "moved20": 98, "moved20+block30": 92, "zoomed15": 97, "hard-light": 97,
        "hard-light+block50": 92, "unbalanced": 88, "adversary40": 99,
    },
    "orl": {"standard": 98, "block40": 96, "one-photo": 80, "adversary40": 93, "black50": 92, "white50": 92},
}  # fmt: skip
# Embedding is slow, so the networks get one protocol of each kind.
WITH_NETWORKS = "standard", "block40", "block90", "face30", "moved20+block30", "hard-light+block50", "one-photo"


@pytest.fixture(scope="module")
def lfw_sample(data):
    return load(data("lfw-sample.zip"))


def answer(bench, gallery, probes, **options):
    return bench.answer(bench.enrol(gallery), probes, **options)


@pytest.mark.parametrize(
    ("name", "protocol", "deep"),
    [(name, protocol, False) for name in FLOORS for protocol in FLOORS[name]]
    + [(name, protocol, True) for name in FLOORS for protocol in FLOORS[name] if protocol in WITH_NETWORKS],
    indirect=["deep"],
)
def test_rank_1(name, protocol, request, bench_for, baboon, deep):
    faces = request.getfixturevalue(name)
    gallery, probes, *_ = protocols.build(faces, protocol, baboon, SEED)
    first = 100 * answer(bench_for(faces), gallery, thin(probes, 76 if deep else 100)).right.mean()
    assert first >= FLOORS[name][protocol]


@pytest.mark.parametrize(
    ("name", "protocol", "first", "named"),
    [
        ("mfr2", "standard", 97, 88),
        ("cmu", "standard", 97, 85),
        ("cmu", "sideways", 95, 75),
        ("orl", "block40", 96, 70),
    ],
)
def test_covered_and_turned_faces_with_the_networks(name, protocol, first, named, request, bench_for, baboon, networks):
    faces = request.getfixturevalue(name)
    found = evaluation.run(
        bench_for(faces), protocols.build(faces, protocol, baboon, SEED), evaluation.contender("robust")
    )
    figures = evaluation.summary([found.known], [answers for _, answers in found.strangers])
    assert 100 * figures["rank1"][0] >= first and 100 * figures["named"][0] >= named
    assert figures["false_accepts"][0] <= 0.015


@pytest.mark.parametrize("name", ["yale", "orl"])
def test_the_adversary_keeps_their_own_probes_and_attracts_no_stranger(name, request, bench_for, baboon, deep):
    faces = request.getfixturevalue(name)
    gallery, covered, *_ = protocols.build(faces, "adversary40", baboon, SEED)
    adversary, bench = gallery.names[-1], bench_for(faces)
    for probes in covered, protocols.build(faces, "standard").probes:
        assert answer(bench, gallery, probes.select(name=adversary)).right.all()
    others = answer(bench, gallery.select(name=adversary), thin(covered[covered.names != adversary], 50))
    assert others.named.mean() <= 0.02


@pytest.mark.parametrize("threshold", [1, 2])
def test_half_of_another_enrolled_face_gives_both_as_candidates_and_seldom_a_wrong_name(
    threshold, yale, bench_for, deep
):
    gallery, probes, *_ = protocols.build(yale, "face50", seed=SEED)
    found = answer(bench_for(yale), gallery, thin(probes, 100), threshold=threshold)
    assert np.mean(~found.right & found.named) <= 0.08
    listed = np.mean((np.argsort(-found.scores)[:, :2] == found.truth[:, None]).any(axis=1))
    assert listed >= (0.94 if deep else 0.97)


@pytest.mark.parametrize("people", [1, 2, 20])
def test_an_enrolled_photo_is_named(people, lfw_sample, bench_for, deep):
    gallery = lfw_sample.select(role="gallery")[: 5 * people]
    found = answer(bench_for(lfw_sample), gallery, gallery)
    enrolled = np.array([face is not None for face in bench_for(lfw_sample).subjects(gallery)])
    assert (found.right & found.named)[enrolled].all() and enrolled.mean() >= (1 if deep else 0.8)


def test_small_probes(yale, bench_for, deep):
    gallery, probes, *_ = protocols.build(yale, "standard")
    small = replace(probes, images=[resize(image, (48, 42)) for image in probes.images])
    assert answer(bench_for(yale), gallery, thin(small, 50)).right.mean() >= 0.98


@pytest.fixture(scope="module")
def yale_recognizer(yale):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARSEFACE_DEEP", "0")
        gallery = protocols.build(yale, "standard").gallery
        return Recognizer().enroll(gallery.images, gallery.names, cropped=True, force=True)


@pytest.mark.parametrize("protocol", ["standard", "block30", "block50", "black30", "white50", "face30"])
def test_masks(protocol, yale, yale_recognizer, baboon, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    assert all(photo.cropped for photo in yale_recognizer.photos)
    _, probes, truths, _ = protocols.build(yale, protocol, baboon, SEED)
    masks = [yale_recognizer.explain(image).mask for image in probes.images[::21]]
    if truths:
        assert np.mean([(m & t).sum() / (m | t).sum() for m, t in zip(masks, truths[::21], strict=True)]) > 0.76
    else:
        assert np.mean(masks) < 0.05


def test_casual_photos_are_mostly_right_and_seldom_wrong(lfw_sample, bench_for, deep):
    gallery, probes, _, strangers = protocols.build(lfw_sample, "standard")
    gallery, probes = (faces.select(name=gallery.people[:40]) for faces in (gallery, probes))
    found, others = (answer(bench_for(lfw_sample), gallery, thin(faces, 100)) for faces in (probes, strangers))
    assert np.mean(~found.right & found.named) <= 0.01
    first, accepted = found.right.mean(), others.named.mean()
    assert first >= (0.975 if deep else 0.6) and accepted <= 0.01
    assert not deep or np.mean(found.right & found.named) >= 0.85
