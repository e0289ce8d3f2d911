"""A large gallery is searched by sketches, and must give what matching every photo gives."""

import pickle

import numpy as np
import pytest

from sparseface import Recognizer
from sparseface.datasets import render
from sparseface.experiments import scenarios
from sparseface.matching.comparison import Probe, leading
from sparseface.matching.gradients import atoms, shape, tiles
from sparseface.recognition.gallery import StoredFaces
from sparseface.vision.correlation import tile_correlations
from sparseface.vision.faces import whole
from sparseface.vision.features import TEXTURE_SHAPE, TILE_RMS
from sparseface.vision.gradients import GradientEncoder
from sparseface.vision.sketch import packed, rough_energies


@pytest.mark.parametrize("seed", range(3))
def test_signs_estimate_the_correlations_and_ignore_what_is_flat(seed):
    rng, shares = np.random.default_rng(seed), np.array([-0.3, 0, 0.15, 0.3, 0.45])[:, None, None, None]
    probe = rng.normal(size=TEXTURE_SHAPE)
    maps = shares * probe + np.sqrt(1 - shares**2) * rng.normal(size=(len(shares), *TEXTURE_SHAPE))
    probe[:32] = maps[:, :16] = 0
    probe, maps = (np.rint(TILE_RMS * each).clip(-127, 127).astype(np.int8) for each in (probe, maps))
    exact = np.square(tile_correlations(maps, np.arange(len(maps)), probe[None]).clip(0)).sum(axis=(1, 2))
    assert rough_energies(packed(maps > 0), probe) == pytest.approx(exact, rel=0.2, abs=0.7)


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    faces, path = render(16, seed=4), tmp_path_factory.mktemp("crowd") / "g"
    enrolled = faces.select(name=faces.people[:14], condition=[1, 2, 5, 7])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARSEFACE_DEEP", "0")
        Recognizer().enroll(enrolled.images, enrolled.names, cropped=True, force=True).save(path)
    return path, faces.select(condition=6)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setenv("SPARSEFACE_DEEP", "0")

    def start():
        monkeypatch.setattr(atoms, "MOST_HELD", 10)
        monkeypatch.setattr(tiles, "_SHORTLIST", 12)
        monkeypatch.setattr(shape, "_OUTLINED", 30)

    return start


def test_the_answers_are_those_of_a_full_search(crowd, as_if_large):
    path, faces = crowd
    probes = [*faces.images, *(scenarios.move(image, 12, (0.03, 0.02)).image for image in faces.images[:6])]
    exact = Recognizer.open(path).identify(probes)
    as_if_large()
    sketched = Recognizer.open(path).identify(probes)
    for results in exact, sketched:
        assert [each.name for each in results[:16]] == [*faces.names[:14], None, None]
    assert [each.candidates[0].name for each in sketched[16:]] == faces.names[:6].tolist()


def test_only_the_shortlist_is_read_and_a_cluster_gets_the_rest(crowd, as_if_large, monkeypatch):
    path, faces = crowd
    as_if_large()
    read, encodings = [], StoredFaces.encodings

    def counted(self, encoder, which):
        read.extend(which if isinstance(encoder, GradientEncoder) else [])
        return encodings(self, encoder, which)

    monkeypatch.setattr(StoredFaces, "encodings", counted)
    identifier, probes = Recognizer.open(path).identifier(), [Probe(whole(faces.images[0]))]
    pipeline, enrolled = identifier.method, identifier.enrolled
    (here,) = pipeline.judge(probes, enrolled, 2)
    assert here.stage.name == "upright" and 0 < len(read) <= 24
    pipeline.prepare(enrolled)
    (there,) = pipeline.judge(probes, pickle.loads(pickle.dumps(enrolled)), 2)
    assert np.array_equal(here.scores, there.scores)


def test_explaining_and_enrolling_work_by_sketches_too(crowd, as_if_large, tmp_path):
    (path, faces), copy = crowd, tmp_path / "g"
    copy.write_bytes(path.read_bytes())
    as_if_large()
    model = Recognizer.open(copy)
    shown = model.explain(scenarios.scarf(faces.images[3]).image)
    assert shown.candidates[0].name == faces.names[3] and 0.2 < shown.mask.mean() < 0.7
    with pytest.warns(match=f"it looks like {faces.names[1]}"):
        model.enroll([faces.images[0], faces.images[1]], faces.names[0])
    assert len(model.photos) == 57


def test_a_person_with_thousands_of_photos_leaves_room_for_rivals():
    labels = np.r_[np.zeros(5000, int), 1, 2, 2]
    assert leading(-np.arange(len(labels)), labels, 2, 5).tolist() == [0, 1, 5000, 5001, 5002]
