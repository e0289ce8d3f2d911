import json
import os

import pytest

from sparseface.datasets import load
from sparseface.experiments.evaluation import Bench, locate, open_set
from sparseface.parallel import Workers
from sparseface.vision import deep

pytestmark = pytest.mark.skipif(not deep.available(), reason="needs the deep extra: make test-deep")


@pytest.mark.parametrize("order", ["01", "10"])
def test_a_gallery_opens_with_and_without_the_extra(order, orl, write_people, run, tmp_path):
    first, second = (os.environ | {"SPARSEFACE_DEEP": setting} for setting in order)
    people, probes = (write_people(tmp_path / str(k), orl[:50].select(photo=k)) for k in (1, 2))
    run("enroll", tmp_path / "mixed", people, "--cropped", env=first)
    run("enroll", tmp_path / "native", people, "--cropped", env=second)
    mixed, native = (
        json.loads(run("identify", tmp_path / g, probes, "--format", "json", env=second).stdout)
        for g in ("mixed", "native")
    )
    assert mixed == native and len(mixed) == 5


def test_casual_photos_are_named_and_strangers_are_not(data):
    faces, bench = locate(load(data("lfw-sample.zip")), Workers()), Bench(Workers())
    recognizer = bench.enrol(faces.select(role="gallery"))
    found = open_set(*([bench.answer(recognizer, faces.select(role=role))] for role in ("probes", "strangers")))
    assert found["false_accepts"][0] <= 0.01 and found["named"][0] >= 0.85
