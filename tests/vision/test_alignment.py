import numpy as np
import pytest

from sparseface.experiments import covers
from sparseface.vision.alignment import read_out, redetect
from sparseface.vision.detection import YuNet
from sparseface.vision.faces import Detection, cut
from sparseface.vision.landmarks import TEMPLATE, moved, to_chip
from sparseface.weights import fitted


@pytest.mark.parametrize("seed", range(5))
def test_any_turn_zoom_and_shift_is_undone(seed):
    a, b, x, y = np.random.default_rng(seed).normal(size=4) * [2, 2, 99, 99]
    points = TEMPLATE @ [[a, b], [-b, a]] + [x, y]
    np.testing.assert_allclose(moved(points, to_chip(points)), TEMPLATE, atol=1e-6)


@pytest.mark.parametrize("box", [(30, 40, 50, 60), (-20, 10, 700, 840)])
def test_a_cut_face_maps_back_to_its_place(box):
    points = np.array(box[:2]) + TEMPLATE / 2
    face, back = cut(np.zeros((900, 800), np.uint8), Detection(box, points))
    assert max(face.box[2:]) <= 257
    np.testing.assert_allclose(face.detection.mapped(back).landmarks, points)
    assert abs(np.subtract(face.detection.mapped(back).box, box)).max() <= 2


def test_the_readout_sees_past_a_cover_better_than_the_detector(lfw, baboon, networks):
    rng, errors = np.random.default_rng(0), []
    for image in lfw.select(role="probes").images[:60:2]:
        truth = redetect(image, YuNet()(image, 1).detections[0].landmarks).landmarks
        covered = covers.side(image, truth, rng, baboon).image
        first = YuNet()(covered, 1, False).detections[0].landmarks
        read = read_out(covered, first, fitted()["landmark readouts"])
        errors.append([np.linalg.norm(points - truth, axis=1).mean() for points in (first, read)])
    detector, readout = np.median(errors, axis=0)
    assert readout < 0.7 * detector
