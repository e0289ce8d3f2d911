"""Each matcher on its own."""

from dataclasses import replace

import numpy as np
import pytest

from sparseface.experiments import artefacts, scenarios
from sparseface.matching.comparison import Comparison, Enrolled, InMemory, Probe, leaders
from sparseface.matching.embedding import FACE_CELLS
from sparseface.matching.gradients.matchers import UprightMatcher
from sparseface.matching.pipeline import Matchers
from sparseface.vision.faces import whole
from sparseface.vision.images import grey
from sparseface.weights import fitted

MATCHERS = Matchers.fitted(fitted())


def enrol(images, names):
    return Enrolled(list(names), InMemory(Probe(whole(image)) for image in images))


def evidence(matcher, image, enrolled):
    return matcher(Comparison(Probe(whole(image)), enrolled))


@pytest.fixture(scope="module")
def enrolled(rendered):
    faces = rendered.select(condition=[1, 2, 5])
    return enrol(faces.images, faces.names)


@pytest.mark.parametrize("match", ["texture", "contours"])
def test_texture_and_contours_know_a_face_under_other_light(match, enrolled, rendered):
    for person, image in enumerate(rendered.select(condition=6).images):
        values = evidence(MATCHERS.upright, image, enrolled).matches[match]
        assert values[person] > 1.05 * np.delete(values, person).max()


def test_a_small_visible_part_stands_out_more_in_textures_peak(enrolled, rendered):
    probe = scenarios.lower_part(rendered.select(condition=6).images[0], 0.75, scenarios.texture(1)).image
    matches = evidence(MATCHERS.upright, probe, enrolled).matches
    plain, peak = (matches[name][0] - matches[name][1:].max() for name in ("texture", "texture.peak"))
    assert peak > plain > 0


def test_a_shared_pattern_fools_texture_but_not_contours(rendered):
    def shared(damage):
        one, other = (damage(grey(image)) for image in rendered.select(condition=1).images[:2])
        return evidence(MATCHERS.upright, other, enrol([one], "a")).matches

    clean, grainy = shared(lambda image: image), shared(lambda i: artefacts.grain(i, 6, np.random.default_rng(0)))
    assert grainy["texture"] > 1.5 * clean["texture"] and abs(grainy["contours"] - clean["contours"]) < 0.03


def test_a_pasted_patch_counts_for_less_than_the_rest_of_the_face(enrolled, rendered):
    pasted = scenarios.other_face(rendered.select(condition=6).images[0], 0.25, rendered.select(condition=1).images[1])
    capped, uncapped = (
        evidence(replace(MATCHERS.upright, cap=cap), pasted.image, enrolled).matches["texture"] for cap in (0.26, 1)
    )
    assert capped.argmax() == 0 and capped[1] < uncapped[1]


def test_an_enrolled_scarf_is_masked_and_attracts_nobody(rendered):
    faces = rendered.select(condition=[1, 2, 5])
    adversary, probe = (scenarios.scarf(image, 1).image for image in rendered.select(condition=6).images[:2])
    enrolled = enrol([*faces.images, adversary], [*faces.names, faces.names[0]])
    (mask,) = enrolled.once(MATCHERS.upright.index).occluded(np.array([len(faces)]))
    assert mask[17:].mean() > 0.8 and mask[:10].mean() < 0.2
    unmasked = UprightMatcher(replace(MATCHERS.upright.index, masked=False))
    with_mask, without = (evidence(each, probe, enrolled).matches["texture"] for each in (MATCHERS.upright, unmasked))
    assert with_mask[0] < 0.8 * without[0] and with_mask.argmax() == 1


@pytest.mark.parametrize("degrees", [-17, 11])
def test_the_pose_search_undoes_a_turn(degrees, enrolled, rendered):
    probe = scenarios.move(rendered.select(condition=6).images[2], degrees, (0.04, -0.03)).image
    comparison = Comparison(Probe(whole(probe)), enrolled)
    assert all(values.argmax() == 2 for values in MATCHERS.shape(comparison).matches.values())
    refined, upright = MATCHERS.refined(comparison).matches, MATCHERS.upright(comparison).matches
    assert refined["texture.refined"].argmax() == 2 and refined["texture.refined"][2] > 1.5 * upright["texture"][2]


def test_shape_matches_a_mirror_image(enrolled, rendered):
    shape = evidence(MATCHERS.shape, rendered.select(condition=5).images[3][:, ::-1].copy(), enrolled).matches["shape"]
    assert shape.argmax() == 3 and shape[3] > 0.85


def test_the_embedding_knows_people_and_reports_cover_and_quality(orl, networks):
    faces = orl.select(name=orl.people[1:12:2], photo=1)
    enrolled, probe = enrol(faces.images, faces.names), orl.select(name=faces.names[1], photo=7).images[0]
    clean, covered, coarse = (
        evidence(MATCHERS.embedding, image, enrolled)
        for image in (probe, scenarios.scarf(probe).image, artefacts.pixelate(probe, 8, None))
    )
    assert clean.matches["embedding"].argmax() == covered.matches["embedding"].argmax() == 1
    assert clean.context["cover"] < 0.1 and 0.25 < covered.context["cover"] < 0.7 and FACE_CELLS.mean() > 0.4
    assert coarse.context["faintness"] > clean.context["faintness"] + 0.2


@pytest.mark.parametrize("seed", range(5))
def test_leaders_and_bests_agree_with_plain_loops(seed):
    rng = np.random.default_rng(seed)
    labels, order, values, taken = rng.integers(5, size=40), rng.permutation(40), rng.random(40), []
    for item in order:
        taken += [item] if sum(labels[k] == labels[item] for k in taken) < 3 else []
    assert leaders(order, labels, 3, 9).tolist() == taken[:9]
    enrolled = Enrolled(list(map(str, labels)), InMemory())
    expected = [values[labels == int(name)].max() for name in enrolled.people]
    assert enrolled.best(values).tolist() == values[enrolled.best_photo(values)].tolist() == expected
