import cv2
import numpy as np
import pytest
from numba import njit

from sparseface.vision import features
from sparseface.vision.filters import filtered, near


@njit
def run_filter(plane, f):
    return filtered(plane, f)


@njit
def run_near(mask, before, after):
    return near(mask, before, after)


def test_banded_filters_are_the_whole_matrix_products():
    plane = np.random.default_rng(0).normal(size=(96, 80)).astype(np.float32)
    np.testing.assert_allclose(run_filter(plane, features._BLUR), cv2.GaussianBlur(plane, (13, 13), 3), atol=1e-6)
    pool = features._POOL
    np.testing.assert_allclose(run_filter(plane, pool), pool.down @ plane @ pool.across, atol=1e-4)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (5, 4), (9, 9), (0, 3)])
def test_near_is_a_dilation(before, after):
    mask = (np.random.default_rng(before).random((61, 47)) < 0.004).astype(np.uint8)
    mask[0, 0] = mask[-1, -1] = 1
    square = np.ones((before + after + 1,) * 2, np.uint8)
    assert np.array_equal(run_near(mask, before, after), cv2.dilate(mask, square, anchor=(before, before)))
