"""Fit every weight on the fitting people, and write the package's ``weights.npz``.

Name steps (vision, adapter, space, trials, fusion) to run only those. Each needs the results of those before it.
"""

import pickle
import sys
from dataclasses import asdict

import cv2
import fit_fusion
import fit_space
import fit_trials
import fit_vision
import numpy as np
from common import CACHE, on_every_core, remember_networks
from people import fitting

from sparseface.matching.pipeline import FITS, Matchers
from sparseface.weights import FILE

STEPS = ("vision", "adapter", "space", "trials", "fusion")
TRIALS = CACHE / "trials.pickle"


def saved():
    return dict(np.load(FILE)) if FILE.exists() else {}


def gathered(condition):
    found = fit_trials.gather(condition, Matchers.fitted(saved()))
    print(*condition, flush=True)
    return found


def fused(stage):
    by_condition = [
        (names[stage], trials[stage]) for names, trials in pickle.loads(TRIALS.read_bytes()) if stage in names
    ]
    trials = [each for _, own in by_condition for each in own]
    fusion = fit_fusion.fit(stage, *by_condition[0][0], trials)
    print(f"{stage}: rank 1, right names and strangers named on held-out fitting people, by size of gallery")
    for _, own in by_condition:
        print(f"  {' '.join(own[0].condition):36}", *(_figures(fusion, each) for each in own), sep=" | ")
    return {f"{stage}.{name}": value for name, value in asdict(fusion).items()}


def _figures(fusion, trials):
    scores = fusion.calibrated(fit_fusion.held_out_log_odds(fusion, trials), trials.size)
    right, named = scores.argmax(axis=1)[trials.known] == 0, scores.max(axis=1) >= FITS
    shares = (
        100 * part.sum() / max(len(part), 1) for part in (right, right & named[trials.known], named[~trials.known])
    )
    return "{}: {:3.0f} {:3.0f} {:.1f}".format(trials.size, *shares)


def main(steps):
    cv2.setNumThreads(1)
    if "vision" in steps:
        np.savez_compressed(FILE, **saved() | fit_vision.fit())
    if "adapter" in steps:
        import fit_adapter  # only this step needs PyTorch

        np.savez_compressed(FILE, **saved() | fit_adapter.fit())
    remember_networks()
    if "space" in steps or "trials" in steps:
        for condition in fit_trials.CONDITIONS + fit_trials.PHOTO_CONDITIONS:
            fitting(condition.data)  # once, before the forks
    if "space" in steps:
        np.savez_compressed(FILE, **saved() | fit_space.fit(saved()))
    if "trials" in steps:
        TRIALS.write_bytes(pickle.dumps(list(on_every_core(gathered, fit_trials.CONDITIONS))))
    if "fusion" in steps:
        for fusion in on_every_core(fused, list(Matchers.fitted(saved()).by_stage())):
            np.savez_compressed(FILE.with_suffix(".new.npz"), **saved() | fusion)
            FILE.with_suffix(".new.npz").replace(FILE)


if __name__ == "__main__":
    main(sys.argv[1:] or STEPS)
