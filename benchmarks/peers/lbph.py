"""OpenCV's LBPH with its defaults: for each trial, each probe's closeness to each enrolled photo."""

import cv2
import numpy as np
from judge import serve


def recognise(trial):
    cv2.setNumThreads(1)
    model, count = cv2.face.LBPHFaceRecognizer_create(), len(trial["gallery"])
    model.train(trial["gallery"], np.arange(count, dtype=np.int32))
    for image in trial["probes"]:
        collector = cv2.face.StandardCollector_create()
        model.predict_collect(image, collector)
        yield [-distance for _, distance in sorted(collector.getResults())]


serve(lambda trials: [list(recognise(trial)) for trial in trials])
