"""Ordinary photos, from file to answer. The enrolled photo and the probe are always different pictures."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from sparseface import Recognizer
from sparseface.experiments import artefacts, covers
from sparseface.vision.images import resize


@pytest.fixture(scope="module")
def people(lfw):
    return lfw.select(name=lfw.people[:6])


@pytest.fixture(scope="module")
def enrol_once(people):
    enrolled = people.select(role="gallery")
    return cache(lambda: Recognizer().enroll(enrolled.images, enrolled.names, box=(35, 30, 80, 95)))


@pytest.fixture
def model(enrol_once, networks):
    return enrol_once()


@pytest.fixture
def probes(people):
    return people.select(role="probes")[::2]


def centre(result):
    x, y, width, height = result.box
    return np.array([x + width / 2, y + height / 2])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_photo_is_named_and_its_landmarks_are_where_they_lie(turns, model, probes):
    for image, name in zip(probes.images, probes.names, strict=True):
        image = np.pad(image, ((0, 20), (40, 0), (0, 0)))
        upright, found = model.identify(image)[0], model.identify(np.rot90(image, turns))[0]
        marked = np.zeros(image.shape[:2])
        marked[tuple(np.rint(upright.landmarks[0][::-1]).astype(int))] = 1
        assert found.name == name
        assert abs(np.argwhere(np.rot90(marked, turns))[0][::-1] - found.landmarks[0]).max() < 3


def test_a_turned_photo_is_named_without_the_networks(cmu, monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")
    frontal = cmu.select(pose="straight", eyes="open", name=cmu.people[1:12:2])
    enrolled, probes = frontal.select(expression=["angry", "happy", "sad"]), frontal.select(expression="neutral")
    model = Recognizer().enroll(enrolled.images, enrolled.names)
    upright, turned = ([model.identify(np.rot90(i, turns))[0].name for i in probes.images] for turns in (0, 1))
    assert set(turned) <= {*upright, None} and sum(map(bool, turned)) >= 4


@pytest.mark.parametrize(
    ("size", "face", "min_face"), [((6000, 4000), 62, None), ((12000, 1500), 100, None), ((6000, 4000), 36, 30)]
)
def test_small_faces_in_a_large_photo(size, face, min_face, model, probes, tmp_path):
    photo, side = Image.new("RGB", size, (90, 110, 130)), round(face * 150 / 58)
    for k, image in enumerate(probes.images):
        photo.paste(Image.fromarray(resize(image, (side, side))), (k * size[0] // 6 + 100, 100 + 170 * k))
    photo.save(tmp_path / "a.jpg", quality=92)
    named = sorted((r for r in model.identify(tmp_path / "a.jpg", min_face=min_face) if r.name), key=lambda r: r.box)
    assert [result.name for result in named] == probes.names.tolist()
    assert abs(centre(named[0]) - 100 - side / 2).max() < face / 3


def test_a_close_up_is_one_face(model, probes):
    (found,) = model.identify(resize(probes.images[0][30:125, 35:115], (2850, 2400)))
    assert found.name == probes.names[0]


@pytest.mark.parametrize("suffix", ["tif", "gif"])
def test_every_page_is_searched(suffix, model, probes, tmp_path):
    pages = [Image.new("RGB", (150, 150), "white"), Image.fromarray(probes.images[0])]
    pages[0].save(tmp_path / f"a.{suffix}", save_all=True, append_images=pages[1:])
    named = [result for result in model.identify(tmp_path / f"a.{suffix}") if result.name]
    assert [(result.name, result.as_dict()["frame"]) for result in named] == [(probes.names[0], 1)]


def test_a_face_too_poor_to_name_says_so(model, lfw):
    strangers = lfw.select(role="strangers").images[:8]
    assert not any(result.reason for result in model.identify(strangers) if result.box[2] > 40)
    blurred = [model.identify(artefacts.blur(image, 3, None))[0] for image in strangers]
    assert [result.reason for result in blurred] == ["the face is too small or blurred"] * 8


def test_explain_finds_a_drawn_mask_and_leaves_a_bare_nose_alone(model, probes):
    rng, overlaps = np.random.default_rng(0), []
    for image, name in zip(probes.images, probes.names, strict=True):
        bare = model.explain(image)
        nose = tuple(np.rint(bare.marks[2][::-1]).astype(int))
        assert bare.mask.mean() < 0.05 and not bare.mask[nose]
        masked, truth = covers.mask(image, np.array(bare.landmarks), rng)
        why = model.explain(masked)
        x, y, width, height = why.box
        truth = truth[y : y + height, x : x + width]
        overlaps.append((why.mask & truth).sum() / (why.mask | truth).sum())
        assert why.name == name == why.photos[0].name and why.evidence["embedding"] > 1
        assert why.as_dict() == model.identify(masked, top=5)[0].as_dict()
    assert np.mean(overlaps) > 0.7


def test_explain_says_when_there_are_other_faces(model, probes):
    assert model.explain(np.hstack(probes.images[:3])).other_faces >= 2
