import numpy as np
import pytest

from sparseface.vision import correlation
from sparseface.vision.faces import Framer, whole
from sparseface.vision.features import extract, mirror


def maps(seed, *shape):
    return np.random.default_rng(seed).integers(-127, 128, shape, dtype=np.int8)


@pytest.mark.parametrize(("rows", "columns"), [(12, 10), (6, 5)])
def test_tile_correlations_are_tile_products(rows, columns):
    gallery, probe = maps(rows, 3, 8 * rows, 8 * columns, 4), maps(9, 1, 8 * rows, 8 * columns, 4)
    expected = (gallery.astype(int) * probe).reshape(3, rows, 8, columns, 32).sum(axis=(2, 4))
    found = correlation.tile_correlations(gallery, np.array([2, 0]), probe)
    np.testing.assert_allclose(found, expected[[2, 0]] / correlation.TILE_ENERGY, rtol=1e-5)


@pytest.mark.parametrize(("down", "right"), [(0, 0), (2, -1), (-2, 2)])
def test_coarse_tiles_follow_a_shift(down, right):
    padded = maps(0, 1, 28, 24, 8)
    probe = padded[:, 2 + down : 26 + down, 2 + right : 22 + right].copy()
    best, places = correlation.coarse_correlations(padded, np.array([0]), probe, 2)
    np.testing.assert_allclose(best, 1, atol=1e-5)
    assert tuple(places[0, 0]) == (2 + down, 2 + right)


def test_features_ignore_exposure_and_mirror_with_the_face(rendered):
    frame = Framer(whole(rendered.images[0]))()
    coarse = extract(frame).coarse
    assert np.corrcoef(extract(0.7 * frame + 9).texture.ravel(), extract(frame).texture.ravel())[0, 1] > 0.99
    assert np.corrcoef(extract(frame[:, ::-1].copy()).coarse.ravel(), mirror(coarse).ravel())[0, 1] > 0.98


def test_a_flat_bar_and_its_outline_give_no_features(rendered):
    frame = Framer(whole(rendered.images[0]))().copy()
    frame[60:100] = 0
    texture = extract(frame).texture
    assert not texture[29:51].any() and texture[:25].any()


def test_whole_products_at_each_shift():
    gallery, probes = maps(1, 3, 28, 24, 8), maps(2, 2, 24, 20, 8)
    windows = np.lib.stride_tricks.sliding_window_view(gallery[[2, 1], 1:-1, 1:-1].astype(int), (24, 20), (1, 2))
    expected = np.einsum("kdrcyx,pyxc->pkdr", windows, probes)
    assert np.array_equal(correlation.whole_products(gallery, np.array([2, 1]), probes, 1), expected)
