from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from sparseface.datasets import Pairs
from sparseface.errors import SparsefaceError
from sparseface.experiments import cases, evaluation, protocols, statistics
from sparseface.experiments.pairs import evaluate_pairs, roc
from sparseface.matching.papers import METHODS
from sparseface.reporting.accuracy import write_evaluation


@pytest.fixture
def no_sweeps(monkeypatch):
    monkeypatch.setattr(evaluation, "SWEEPS", {"block": (0,), "turned": (5,)})


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_a_tie_is_no_failure_and_a_share_stays_a_share():
    assert statistics.claim("", [0, -1e-12, 0])["verdict"] == "tie"
    assert statistics.claim("", [-1, -1, -1])["verdict"] == "does not hold"
    assert statistics.mean_share([0, 1]) == [0.5, 0, 1] and statistics.mean_share([99, 100], whole=100)[2] == 100


@pytest.mark.parametrize("seed", range(3))
def test_a_normalised_case_ignores_each_images_light(seed, rendered):
    scene, rng = cases.situation(rendered, "b"), np.random.default_rng(seed)
    relit = scene._replace(dictionary=[rng.uniform(0.3, 1) * each + rng.uniform(0, 50) for each in scene.dictionary])
    for normalize in True, False:
        first, second = (cases.solve(each, normalize=normalize, methods=METHODS) for each in (scene, relit))
        assert all(np.allclose(a.coef, b.coef, atol=5e-3) for a, b in zip(first, second, strict=True)) == normalize


def test_a_given_probe_is_used_as_it_is_and_leaves_the_dictionary(orl):
    probe, adversary = orl.select(name="s5").images[2], orl.select(name="s9").images[0]
    found = cases.run(orl, "a", probe=probe, adversary=adversary)
    scene = found["pictures"]
    assert found["people"] == ("s5", "s9") and scene.own == 9
    assert np.array_equal(scene.probe, probe) and np.array_equal(scene.dictionary[-1], adversary)
    assert not any(np.array_equal(each, probe) for each in scene.dictionary)


def test_photos_are_aligned_before_the_scarf_is_drawn(orl, networks):
    crops = orl.select(name=["s1", "s3"], photo=[1, 2, 3])
    rooms = [
        np.pad(image, ((20 * k, 150), (200 - 30 * k, 90)), constant_values=60) for k, image in enumerate(crops.images)
    ]
    scene = cases.situation(replace(crops, kind="folder", images=rooms), "a")
    given = cases.situation(replace(crops, kind="folder", images=rooms), "a", probe=np.pad(crops.images[2], 99))
    assert scene.probe.shape == (96, 80) and likeness(scene.truth, given.probe) > 0.85
    assert scene.probe[70:].mean() < 0.7 * scene.truth[70:].mean()
    with pytest.raises(SparsefaceError, match="no face in the probe"):
        cases.situation(replace(crops, kind="folder", images=rooms), "a", probe=np.full((300, 300), 9, np.uint8))


def test_case_a_takes_real_sunglasses(cmu, networks):
    scene = cases.situation(cmu, "a")
    eyes = [image[25:45].mean() / image.mean() for image in (*scene.dictionary, scene.probe)]
    assert scene.own == 4 and max(eyes[-2:]) < min(eyes[:-2])


def test_the_choice_of_a_setting_never_sees_the_probes(rendered, no_sweeps, tmp_path):
    probes = rendered.facts["sitting"] == 2
    shuffled = replace(rendered, names=np.where(probes, np.roll(rendered.names, 26), rendered.names))
    honest, misled = (
        evaluation.evaluate(faces, ["jobs", "l1"], ["standard"], project=[2, 60], ratio=[0.5, 1])
        for faces in (rendered, shuffled)
    )
    assert [len(grid["settings"]) for grid in honest["grids"]] == [4, 2]
    for first, second in zip(honest["grids"], misled["grids"], strict=True):
        assert first["held_out"] == second["held_out"] and first["chosen"] == second["chosen"]
        assert first["probes"][first["chosen"]][0] > 0.8 > second["probes"][second["chosen"]][0]
    assert [row["settings"]["project"] for row in honest["rows"]] == [60, 60]
    alone = evaluation.evaluate(rendered, ["l1"], ["one-photo"], project=[2, 60], probes=8)
    assert "first setting was taken" in write_evaluation(alone, tmp_path).read_text("utf-8")


def test_any_classifier_or_features_can_be_evaluated(rendered, no_sweeps):
    methods = {
        "probabilities": KNeighborsClassifier(1),
        "margins": RidgeClassifier(),
        "cosine": evaluation.contender(features=lambda face: np.diff(face)),
        "blind": evaluation.contender(KNeighborsClassifier(1), lambda face: [0.0]),
    }
    *seeing, blind = (row["rank1"][0] for row in evaluation.evaluate(rendered, methods, ["standard"])["rows"])
    assert min(seeing) > 0.6 and blind == 0.25


@pytest.mark.parametrize("seed", range(5))
def test_the_roc_agrees_with_scikit_learn_and_a_missed_face_is_never_accepted(seed):
    rng = np.random.default_rng(seed)
    same = rng.random(60) < 0.5
    scores = (same + rng.normal(size=60)).round(1)
    false, true = roc(scores, same)
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(same, scores))
    scores[same.argmax()] = -np.inf
    assert roc(scores, same)[1][-1] == pytest.approx(1 - 1 / same.sum())


def test_pairs_tell_people_apart(orl):
    first, second = (orl.select(name=["s2", "s4", "s6", "s8"], photo=photos) for photos in ([1, 2], [3, 4]))
    pairs = Pairs(first[np.r_[:8, :8]], second[np.r_[:8, 2:8, :2]])
    assert all(row["area"] > 0.85 for row in evaluate_pairs(pairs, ["robust", "jobs"])["rows"])
    with pytest.raises(SparsefaceError, match="no training faces"):
        evaluate_pairs(pairs, ["jobs"], lam=[0.1, 0.2])


def test_jobs_serves_on_real_sunglasses(cmu, networks, bench_for):
    bench, trial = bench_for(cmu), protocols.build(cmu, "standard")
    assert bench.answer(bench.enrol(trial.gallery), trial.probes, *evaluation.contender("jobs")).right.mean() > 0.6
