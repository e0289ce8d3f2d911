"""The data sets, split into the people that ``make fit`` may see and those that only the report sees."""

from dataclasses import replace
from functools import cache

import numpy as np
from common import data_path

from sparseface.datasets import Faces, load, render
from sparseface.datasets.layouts import CROPPED
from sparseface.vision.alignment import redetect
from sparseface.vision.detection import YuNet
from sparseface.vision.faces import Detection, cut, everything
from sparseface.vision.files import natural_order
from sparseface.vision.landmarks import usual_in

ZIPS = {
    "Yale B": "CroppedYale.zip", "ORL": "att_faces.zip", "CMU": "cmu.zip", "MFR2": "mfr2.zip", "London": "london.zip",
    "RMFD": "rmfd.zip", "LFW-200": "lfw-200.zip", "RMFD-fit": "rmfd-fit.zip", "LFW-sample": "lfw-sample.zip",
}  # fmt: skip
RENDERING_SEED = 100  # of no demo or test
HALVED = ("Yale B", "ORL", "CMU")  # the first, third and so on by name are for fitting


@cache
def everyone(name):
    """Photos come with the clean face's ``box`` and ``landmarks``, by which damage is placed."""
    if name == "rendered":
        return render(20, RENDERING_SEED)
    faces = _lfw_fit() if name == "LFW-fit" else load(data_path(ZIPS[name]))
    if faces.kind in CROPPED:
        return faces
    boxes, landmarks = zip(*map(clean_face, faces.images), strict=True)
    return replace(faces, facts=faces.facts | {"box": np.array(boxes), "landmarks": np.array(landmarks)})


def fitting(name):
    assert name in (*HALVED, "LFW-fit", "RMFD-fit", "rendered"), f"{name} is not for fitting"
    faces = everyone(name)
    return faces.select(name=_in_name_order(faces)[::2]) if name in HALVED else faces


def unseen(name):
    faces = everyone(name)
    return faces.select(name=_in_name_order(faces)[1::2]) if name in HALVED else faces


def joined(*parts):
    facts = {
        key: np.concatenate([p.facts[key] for p in parts])
        for key in parts[0].facts
        if all(key in p.facts for p in parts)
    }
    names, files = (np.concatenate([getattr(part, field) for part in parts]) for field in ("names", "files"))
    return Faces(parts[0].kind, [image for part in parts for image in part.images], names, files, facts)


def detect(image):
    return YuNet()(image, min(320 / max(image.shape), 1), False).detections


def clean_face(image):
    """The box and the refined landmarks of the most prominent face."""
    found = detect(image)
    detection = found[0] if found else Detection(everything(image), usual_in(everything(image)))
    face, back = cut(image, detection)
    refined = face.detection._replace(landmarks=redetect(face.pixels, face.detection.landmarks).landmarks)
    return detection.box, refined.mapped(back).landmarks


def _in_name_order(faces):
    return sorted(faces.people, key=natural_order)


def _lfw_fit():
    """lfw-fit, with a third photo as the probe and people of one photo as strangers; and lfw-sample."""
    faces = load(data_path("lfw-fit.zip"))
    number = np.array([np.count_nonzero(faces.names[:k] == name) for k, name in enumerate(faces.names)])
    alone = np.array([np.count_nonzero(faces.names == name) == 1 for name in faces.names])
    roles = np.where(alone, "strangers", np.where(number < 2, "gallery", "probes"))
    return joined(replace(faces, facts={"role": roles}), load(data_path(ZIPS["LFW-sample"])))
