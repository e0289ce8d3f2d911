"""Seconds a photo for the other face detectors, searching down to about the same size as ours."""

from functools import partial

import dlib
from judge import serve, timed
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade


def detect(images):
    cascade, hog = Cascade(lbp_frontal_face_cascade_filename()), dlib.get_frontal_face_detector()
    finders = {
        "scikit-image": lambda image: cascade.detect_multi_scale(image, 1.1, 1, (30, 30), (min(image.shape),) * 2),
        "dlib": partial(hog, upsample_num_times=1),  # which reaches 40 pixels
    }
    return {name: timed(lambda find=find: list(map(find, images)))[0] / len(images) for name, find in finders.items()}


serve(detect)
