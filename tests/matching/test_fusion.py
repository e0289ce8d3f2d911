from types import SimpleNamespace

import numpy as np
import pytest

from sparseface.matching.comparison import Evidence
from sparseface.matching.fusion import CROWD, Fusion, UnlessBlurred, inputs, rising_inputs
from sparseface.matching.pipeline import Matchers
from sparseface.vision.quality import log_sharpness
from sparseface.weights import FILE, fitted

STAGES = list(Matchers.fitted(fitted()).by_stage())


@pytest.mark.parametrize("people", [1, 2, 7, 40])
def test_the_crowd_is_the_mean_of_the_best_rivals(people):
    values = np.random.default_rng(people).random(people)
    rows = inputs(Evidence({"a": values}, {"b": 0.5}), ["a"], ["b"])
    for person, (value, lead, _, margin, crowd, context, _) in enumerate(rows):
        rivals = np.sort(np.delete(values, person))[-CROWD:]
        expected = (rivals.mean(), value - rivals.mean(), value - rivals.max()) if len(rivals) else (0, 0, 0)
        assert (value, crowd, lead, margin, context) == pytest.approx((values[person], *expected, 0.5), abs=1e-5)


@pytest.mark.parametrize("stage", STAGES)
def test_a_better_match_never_lowers_the_score(stage):
    fusion, rng = Fusion.load(fitted(), stage), np.random.default_rng(0)
    rows = rng.uniform(fusion.lowest, fusion.highest, (500, len(fusion.lowest)))
    better, rising = rows.copy(), rising_inputs(len(fusion.matches))
    better[np.arange(500), rng.integers(rising, size=500)] += 0.05
    gains = fusion.log_odds(better) - fusion.log_odds(rows)
    assert gains.min() > -1e-4 and gains.max() > 0.1


@pytest.mark.parametrize("stage", STAGES)
def test_a_larger_gallery_asks_for_more(stage):
    fusion = Fusion.load(fitted(), stage)
    scores = [fusion.calibrated(fusion.levels[-1, 1], people) for people in (20, 200, 2000, 20000)]
    assert scores == sorted(scores, reverse=True) and scores[-1] == pytest.approx(scores[-2] - 1)


def test_two_blurred_faces_keep_their_order_and_get_no_name():
    given = np.array([4.0, 3.0, -2.0, 3.5])
    scorer = UnlessBlurred(SimpleNamespace(scores=lambda _: given))
    enrolled = {"enrolled sharpness": log_sharpness(np.array([0.3, 0.3, 0.3, 0.6]))}
    blurred, sharp = (scorer.scores(Evidence({}, enrolled | {"sharpness": log_sharpness(own)})) for own in (0.3, 0.6))
    assert 0 > blurred[0] > blurred[1] > blurred[2] and blurred[3] == 3.5 and np.array_equal(sharp, given)


def test_the_weights_hold_no_picture_and_no_copy_of_a_network():
    assert FILE.stat().st_size < 2_000_000
    assert not any(array.dtype.kind in "OSV" or array.dtype == np.uint8 for array in fitted().values())
