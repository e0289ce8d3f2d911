"""Our layers against SciPy, and both networks against OpenCV's own runs of the same files."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.ndimage import correlate
from skimage.data import astronaut

from sparseface.vision import layers
from sparseface.vision import networks as models
from sparseface.vision.landmarks import chip, to_sface
from sparseface.weights import fitted


def random_layer(rng, inputs, channels):
    return layers.Layer(*(rng.normal(size=(rows, channels)).astype(np.float32) for rows in (inputs, 2)))


def activated(values, layer):
    values = values + layer.constants[0]
    return np.where(values > 0, values, values * layer.constants[1])


@pytest.mark.parametrize("shape", [(1, 1, 16), (2, 3, 64), (7, 7, 48), (5, 13, 112), (70, 61, 32)])
def test_pointwise_is_a_matrix_product_for_any_number_of_cells(shape):
    rng = np.random.default_rng(shape)
    maps, layer = rng.normal(size=shape).astype(np.float32), random_layer(rng, shape[2], 32)
    np.testing.assert_allclose(layers.Pointwise(layer)(maps), activated(maps @ layer.weights, layer), atol=1e-3)


@pytest.mark.parametrize("shape", [(2, 2, 128), (5, 13, 1024)])
def test_a_rounded_product_is_right_to_a_ten_thousandth_of_its_vectors_lengths(shape):
    rng = np.random.default_rng(shape)
    layer = layers.Layer(random_layer(rng, shape[2], 32).weights, np.float32([[0] * 32, [1] * 32]))
    maps = (rng.normal(size=shape) * 10 ** rng.uniform(-4, 4, (*shape[:2], 1))).astype(np.float32)
    # Nothing, the largest sum that there can be, and the largest number.
    maps[0, 0], maps[0, 1], maps[1, 0] = 0, -layer.weights[:, 0], np.eye(shape[2])[3]
    lengths = np.linalg.norm(maps, axis=2, keepdims=True) * np.linalg.norm(layer.weights, axis=0)
    assert (abs(layers.Pointwise(layer)(maps) - maps @ layer.weights) <= 1e-4 * lengths).all()


@pytest.mark.parametrize(("height", "width", "stride"), [(1, 1, 1), (1, 4, 1), (5, 3, 1), (2, 2, 2), (6, 10, 2)])
def test_depthwise_filters_each_channel_with_zeros_outside(height, width, stride):
    rng = np.random.default_rng([height, width])
    maps, layer = rng.normal(size=(height, width, 32)).astype(np.float32), random_layer(rng, 9, 32)
    filtered = np.dstack(
        [correlate(maps[..., c], layer.weights[:, c].reshape(3, 3), mode="constant") for c in range(32)]
    )
    expected = activated(filtered[::stride, ::stride], layer)
    np.testing.assert_allclose(layers.depthwise(maps, layer, stride), expected, atol=1e-4)


@pytest.mark.parametrize("stride", [1, 2])
def test_the_first_convolution_reads_all_three_colours(stride):
    rng = np.random.default_rng(stride)
    image, layer = rng.normal(size=(6, 16, 3)).astype(np.float32), random_layer(rng, 27, 32)
    filtered = np.dstack([correlate(image, taps.reshape(3, 3, 3), mode="constant")[..., 1] for taps in layer.weights.T])
    expected = activated(filtered[::stride, ::stride], layer)
    np.testing.assert_allclose(layers.full(image, layer, stride), expected, atol=1e-4)


def test_pooling_takes_each_maximum():
    maps = np.random.default_rng(0).normal(size=(4, 6, 32)).astype(np.float32)
    np.testing.assert_array_equal(layers.pooled(maps), maps.reshape(2, 2, 3, 2, 32).max(axis=(1, 3)))


def file_of(model):
    return str(Path(os.environ["SPARSEFACE_MODELS"], model.file))


def test_sface_gives_what_opencv_gives_to_a_thousandth(networks):
    face, reference = (
        cv2.resize(astronaut()[40:200, 150:310], (112, 112)),
        cv2.dnn.readNetFromONNX(file_of(models.SFACE)),
    )
    reference.setInput(cv2.dnn.blobFromImage(face), "data")
    expected = reference.forward()[0]
    assert np.linalg.norm(models.sface()(face).embedding - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("size", [(300, 300), (173, 131)])
def test_yunet_gives_what_opencv_gives(size, networks):
    image = cv2.resize(astronaut(), size)
    _, expected = cv2.FaceDetectorYN.create(file_of(models.YUNET), "", size, 0.5).detect(image[..., ::-1].copy())
    np.testing.assert_allclose(models.yunet()(image, 0.5), expected, atol=1e-2)


def test_the_adapter_brings_a_covered_face_nearer_to_the_bare_one(lfw, baboon, networks):
    plain, gains = models.sface(), []
    adapted = plain.adapted(fitted())
    for image in lfw.images[:60:3]:
        bare = chip(image, to_sface(models.yunet()(image)[0, 4:14].reshape(5, 2)))
        covered, wanted = bare.copy(), plain(bare).embedding
        covered[30:85, 56:] = baboon[:55, :56, None]
        vectors = [network(covered).embedding for network in (plain, adapted)]
        gains.append(np.diff([vector @ wanted / np.linalg.norm(vector) / np.linalg.norm(wanted) for vector in vectors]))
    assert np.mean(gains) > 0.02
