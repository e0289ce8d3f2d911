import numpy as np
import pytest

from sparseface.matching.chance import Chance
from sparseface.matching.comparison import Evidence
from sparseface.matching.embedding import FACE_CELLS, FLAWS, Described, unit
from sparseface.matching.pipeline import Matchers
from sparseface.weights import fitted

CHANCE, SPACE = Chance(*fitted()["chance"]), Matchers.fitted(fitted()).embedding.index.space


def scores(surprises):
    return CHANCE.scores(Evidence({"embedding": np.array(surprises)}, {}))


@pytest.mark.parametrize("people", [1, 2, 20, 2000])
@pytest.mark.parametrize("score", [1, 2])
def test_normal_strangers_keep_the_promised_rate_in_any_gallery(people, score):
    galleries = np.random.default_rng(people).normal(size=(2000, people))
    assert np.mean([scores(each).max() >= score for each in galleries]) <= 10**-score


def test_a_damage_that_raises_every_match_lets_few_strangers_in():
    galleries = np.random.default_rng(0).normal(1.5, 1, size=(2000, 200))
    assert np.mean(CHANCE.among(galleries.max(axis=1), 200) >= 2) > 0.3
    assert np.mean([scores(each).max() >= 2 for each in galleries]) <= 0.02


def test_useless_rivals_raise_no_score():
    assert scores([4, -9, -9])[0] == scores([4, -1, -1])[0] < scores([4])[0]


def test_the_order_of_the_people_is_that_of_their_matches():
    surprises = np.sort(np.random.default_rng(0).normal(1, 2, 50))
    assert (np.diff(scores(surprises)) > 0).all()


@pytest.mark.parametrize(("flaw", "amount"), [("faintness", 0.6), ("cover", 0.4), ("blur", 1)])
def test_a_flaw_that_both_photos_have_makes_their_likeness_count_less(flaw, amount):
    def face(vector, flawed):
        flaws = amount * flawed * (np.array(FLAWS) == flaw)
        cover = np.arange(FACE_CELLS.sum()) < flaws[FLAWS.index("cover")] * FACE_CELLS.sum()
        return Described(unit(np.array([vector])), flaws[None], cover[None].astype(float))

    both, one = (SPACE.surprise(face([1.0, 0], True), face([1.0, 2], flawed)) for flawed in (True, False))
    assert both < one - 0.3
