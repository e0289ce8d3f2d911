import numpy as np
import pytest
from skimage.data import astronaut, lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from sparseface.vision.cascade import find_squares
from sparseface.vision.images import grey, resize


@pytest.mark.parametrize(("shape", "least", "hits"), [((200, 240), 30, 1), ((255, 170), 30, 9), ((160, 160), 37, 3)])
def test_the_scan_finds_what_scikit_images_does(shape, least, hits):
    """These images are small enough for its float32 sums to be exact."""
    image, side = resize(grey(astronaut()[:300, 80:380]), shape), min(shape)
    library = Cascade(lbp_frontal_face_cascade_filename())
    expected = library.detect_multi_scale(image, 1.1, 1, (least, least), (side, side), min_neighbor_number=hits)
    assert find_squares(image, least, hits).tolist() == [[f["c"], f["r"], f["width"]] for f in expected] != []


@pytest.mark.parametrize("shape", [(1, 1), (29, 500), (30, 30), (31, 400), (400, 31)])
def test_thin_and_tiny_images_have_no_face(shape):
    assert find_squares(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), 30, 9).shape == (0, 3)
