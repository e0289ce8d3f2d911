import numpy as np
import pytest

from sparseface.matching import pipeline
from sparseface.matching.comparison import Probe
from sparseface.matching.embedding import rows_of
from sparseface.recognition.grouping import group, numbered
from sparseface.recognition.verification import pair_score
from sparseface.vision.encoders import Embedding
from sparseface.vision.faces import Detection, Face
from sparseface.vision.landmarks import usual_in
from sparseface.weights import fitted

ROBUST = pipeline.Pipeline.build(fitted(), deep=True)  # the networks are never run here
SPACE = ROBUST.matchers.embedding.index.space
BOX = 0, 0, 100, 120


def photos_of(people, rng, noise=0.5):
    centres = rng.normal(size=(max(people) + 1, 128))
    views = (centres[people] + noise * rng.normal(size=(len(people), 128)))[:, None].repeat(2, axis=1)
    landmarks = usual_in(BOX) + rng.normal(size=(len(people), 5, 2))
    return Embedding(views, rng.normal(-6, 2, (len(people), 14, 14)), landmarks, np.full(len(people), 0.6))


def together(labels):
    return np.equal.outer(labels, labels)


@pytest.mark.parametrize("seed", range(5))
def test_planted_people_are_found_whatever_their_numbers_of_photos(seed):
    rng = np.random.default_rng(seed)
    people = rng.permutation(np.repeat(np.arange(40), [300, 40, *rng.integers(1, 6, 38)]))
    np.testing.assert_array_equal(together(group(SPACE.describe(photos_of(people, rng)), SPACE)), together(people))


@pytest.mark.parametrize("seed", range(5))
def test_faces_of_one_photo_never_meet_even_through_others(seed):
    rng = np.random.default_rng(seed)
    apart = rng.permutation(60)[:20].reshape(10, 2)
    labels = group(SPACE.describe(photos_of([0] * 60, rng)), SPACE, apart)
    assert (labels[apart[:, 0]] != labels[apart[:, 1]]).all() and len(set(labels)) < 6


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_exact_copies_are_one_group(count):
    one = SPACE.describe(photos_of([0], np.random.default_rng(0)))
    assert len(set(group(rows_of(one, np.zeros(count, int)), SPACE))) == min(count, 1)


def test_numbers_stay_with_most_of_their_faces_and_are_not_used_again():
    labels = np.array([0, 0, 0, 1, 1, 2, 3, 3, 3, 3])
    before = [4, 4, None, 4, None, 7, 2, 5, 5, None]
    assert numbered(labels, before, 8) == [4, 4, 4, 9, 9, None, 5, 5, 5, 5]


def test_scoring_pairs_at_once_gives_what_verify_gives():
    embeddings, probes = photos_of([0, 0, 1, 1, 2], np.random.default_rng(0), noise=1), []
    for embedding in zip(*embeddings, strict=True):
        probes.append(Probe(Face(np.zeros((120, 100)), Detection(BOX, usual_in(BOX)))))
        probes[-1].encodings[ROBUST.embedder.key] = Embedding(*embedding)
    faces = SPACE.describe(embeddings)
    expected = [pair_score(probes[0], probe, ROBUST, 2) for probe in probes]
    np.testing.assert_allclose(ROBUST.pair_scores(rows_of(faces, [0]), faces), expected, atol=1e-3)
