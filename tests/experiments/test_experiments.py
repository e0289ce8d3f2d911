from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, ttest_1samp

from sparseface.errors import SparsefaceError
from sparseface.experiments import cases, evaluation, protocols, scenarios, signals, statistics, structured
from sparseface.parallel import Workers
from sparseface.vision.images import grey


@pytest.mark.parametrize("seed", range(20))
def test_damage_is_seeded_covers_its_share_and_spares_the_rest(seed):
    rng = np.random.default_rng(seed)
    image, share = rng.integers(256, size=rng.integers(60, 200, 2), dtype=np.uint8), rng.uniform(0.05, 0.95)
    for damage in (
        (lambda: scenarios.block(image, share, scenarios.texture(), seed)),
        (lambda: scenarios.pixel_noise(image, share, seed)),
    ):
        damaged, mask = damage()
        assert mask.mean() == pytest.approx(share, abs=0.02)
        assert np.array_equal(damaged[~mask], image[~mask]) and (damaged != image)[mask].mean() > 0.9
        assert np.array_equal(damaged, damage().image)


def test_turning_is_anticlockwise():
    image = np.arange(81, dtype=np.uint8).reshape(9, 9)
    assert np.array_equal(scenarios.move(image, 90).image, np.rot90(image))


def test_the_cases_take_the_papers_photos_and_lambdas(rendered):
    woman, man = ([grey(image) for image in rendered.select(name=name).images] for name in ("W-001", "M-001"))
    a, b = (cases.situation(rendered, case, ("W-001", "M-001")) for case in "ab")
    assert np.array_equal(a.dictionary, woman[:10] + man[:11]) and np.array_equal(a.probe, woman[10])
    assert np.array_equal(b.dictionary[5:], [scenarios.move(woman[5], 30).image, man[6]]) and np.array_equal(
        b.probe, woman[6]
    )
    assert [row.lam for row in cases.run(rendered, "a")["settings"]["sparse"][:4]] == [5000, 2500, 1.2, 1e4]


@pytest.mark.parametrize("case", "ab")
def test_robust_resists_the_adversary_better_than_the_papers_methods(case, orl):
    *others, robust = cases.run(orl, case, ("s7", "s21"))["settings"]["sparse"]
    assert robust.share > 0.95 and robust.psnr_truth > max(row.psnr_truth for row in others)


def test_ars_standard_protocols(rendered):
    sizes = {name: tuple(map(len, protocols.build(rendered, name)[:2])) for name in protocols.usual_protocols(rendered)}
    assert sizes == {"standard": (28, 28), "ar-sunglasses": (32, 8), "ar-scarves": (32, 8)}
    assert set(protocols.build(rendered, "ar-scarves").probes.facts["condition"]) == {11, 24}
    for name, message in (
        ("blok50", "unknown protocol"),
        ("block", "unknown protocol"),
        ("hard-light", "has no subset"),
    ):
        with pytest.raises(SparsefaceError, match=message):
            protocols.build(rendered, name)


@pytest.mark.parametrize("split", ["standard", "half", "one-photo", "hard-light", "unbalanced"])
def test_no_photo_is_both_enrolled_and_tested(split, yale):
    gallery, probes, *_ = protocols.build(yale, split)
    assert len(gallery.people) == 38 and len(probes) and not set(gallery.files) & set(probes.files)


def test_intervals_agree_with_scipy_and_claims_can_fail():
    values = np.random.default_rng(0).normal(1, 1, 30)
    assert statistics.mean(values)[1:] == pytest.approx(ttest_1samp(values, 0).confidence_interval())
    assert statistics.share(values > 0)[1:] == pytest.approx(binomtest(int((values > 0).sum()), 30).proportion_ci())
    verdicts = [statistics.claim("", margins)["verdict"] for margins in (values, -values, values - values.mean())]
    assert verdicts == ["holds", "does not hold", "not shown"]


def test_signals_have_their_stated_sparsity_and_structure_helps():
    rng = np.random.default_rng(0)
    assert [np.count_nonzero(make(rng).x) for make in (signals.strong, signals.strokes)] == [64, 160]
    errors = structured.run("strong", True, Workers())["rows"][-1]["errors"]
    assert errors[structured.OURS][0] < 0.03 and errors["Lasso"][0] > 0.5


def test_intervals_resample_people():
    people = np.repeat(np.arange(10), 50)
    hits = people < 2
    value, low, high = statistics.share_of_people(hits, people)
    assert value == 0.2 and low <= 0.05 and high >= 0.4 > statistics.share(hits)[2]


def test_a_shared_damage_is_the_same_on_everyone_and_a_partial_one_spares_most(rendered):
    flat = replace(rendered, images=[np.full((40, 30), 128, np.uint8)] * len(rendered))
    shared, partly, own = (protocols.build(flat, f"{how}grain9") for how in ("shared-", "partly-", ""))
    assert len({image.tobytes() for image in shared.gallery.images + shared.probes.images}) == 1
    assert [image.std() > 5 for image in partly.gallery.images] == [True] * 7 + [False] * 21
    assert len({image.tobytes() for image in own.probes.images}) == 28


def test_a_missed_face_is_a_failure_and_each_probe_is_a_stranger_once(cmu, deep, monkeypatch):
    monkeypatch.setattr(evaluation, "SWEEPS", {})
    faces = cmu.select(name=cmu.people[1:12:2], pose="straight")
    hidden = np.isin(faces.facts["expression"], ["sad", "happy"]) & (faces.facts["eyes"] == "sunglasses")
    images = [image.copy() for image in faces.images]
    for k in np.flatnonzero(hidden):
        images[k][10:115, 25:105] = 0
    faces = replace(faces, images=images)
    found = evaluation.evaluate(faces, ["robust"], ["standard"], probes=99)
    (row,) = found["rows"]
    assert 0.2 < row["rank1"][0] <= row["found"][0] <= 1 - hidden.sum() / row["probes"]
    assert (row["strangers"], row["stranger_people"]) == (row["probes"], 6)
    missed = {each["file"] for each in found["outcomes"] if each["status"] == "no_face"}
    assert set(faces.files[hidden]) <= missed and len(found["outcomes"]) == 2 * row["probes"]
