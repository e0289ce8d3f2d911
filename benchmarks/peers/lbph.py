"""OpenCV's LBPH with its defaults: for each trial, the label chosen for each probe, and seconds a probe."""

import time

import cv2
import numpy as np
from judge import serve


def recognise(trial):
    cv2.setNumThreads(1)
    model = cv2.face.LBPHFaceRecognizer_create()
    model.train(trial["gallery"], np.array(trial["labels"], np.int32))
    start = time.perf_counter()
    found = [model.predict(image) for image in trial["probes"]]
    return {"labels": [label for label, _ in found], "seconds": (time.perf_counter() - start) / len(found)}


serve(lambda trials: [recognise(trial) for trial in trials])
