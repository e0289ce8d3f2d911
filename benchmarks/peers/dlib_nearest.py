"""dlib's ResNet with nearest neighbour: for each trial, the distances under each way of aligning the faces."""

from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np
from judge import serve

MODELS = Path(find_spec("face_recognition_models").origin).with_name("models")
landmarks = dlib.shape_predictor(str(MODELS / "shape_predictor_5_face_landmarks.dat"))
network = dlib.face_recognition_model_v1(str(MODELS / "dlib_face_recognition_resnet_model_v1.dat"))
known = {}


def found(image, box):
    """Its five landmarks, from the square that its own detector would draw about a face in this box."""
    x, y, width, height = box
    centre, side = np.array([x + width / 2, y + 0.56 * height]), 1.05 * width
    square = dlib.rectangle(*(round(c) for c in (*centre - side / 2, *centre + side / 2)))
    return np.array([(point.x, point.y) for point in landmarks(image, square).parts()])


def embedding(image, points):
    key = hash(image.tobytes()), points.tobytes()
    if key not in known:
        shape = dlib.full_object_detection(dlib.rectangle(0, 0, 1, 1), [dlib.point(*map(int, p)) for p in points])
        known[key] = np.array(network.compute_face_descriptor(image, shape))
    return known[key]


def recognise(trial):
    ways = [found]
    if trial["cropped"]:
        fixed = np.median([found(*face) for face in trial["gallery"]], axis=0).round()
        ways.append(lambda *_: fixed)
    for way in ways:
        gallery, probes = (
            [embedding(image, way(image, box)) for image, box in trial[part]] for part in ("gallery", "probes")
        )
        yield [(-np.linalg.norm(np.array(gallery) - probe, axis=1)).tolist() for probe in probes]


serve(lambda trials: [list(recognise(trial)) for trial in trials])
