"""Fit what sees a face: the mean face, the landmark readouts, and the readout of covered cells."""

from typing import NamedTuple

import numpy as np
from common import on_every_core
from people import clean_face, detect, fitting
from scipy.linalg import solve
from skimage import data
from sklearn.linear_model import LogisticRegression

from sparseface.experiments import artefacts, covers, scenarios
from sparseface.vision import networks
from sparseface.vision.alignment import READOUT_SIDE, READOUT_ZOOM, read_out, readout_features
from sparseface.vision.encoders import COVER_CELLS
from sparseface.vision.faces import Detection, Framer, cut, everything
from sparseface.vision.features import extract, mirror
from sparseface.vision.images import grey, resize
from sparseface.vision.landmarks import CHIP, chip, mirrored, moved, to_chip, to_sface, usual_in

SEED = 1
COPIES = 3  # of each photo, each under another cover
JITTERS = (1.0, 0.6)  # for each readout in turn: how far its training chips stray from the estimate before it
RIDGE = 0.3  # of the features' mean variance
LOST = 45  # pixels of the chip; a detection this far off is of something else


class Example(NamedTuple):
    image: np.ndarray
    truth: np.ndarray
    """The clean face's landmarks."""
    start: np.ndarray
    cover: np.ndarray


def pictures():
    """The occluders for fitting. The report uses others."""
    rng = np.random.default_rng(SEED)
    photos = [data.grass(), data.hubble_deep_field(), data.colorwheel(), data.coins(), data.moon(), data.page()]
    photos += [data.astronaut()[200:], data.camera()[200:], data.coffee(), data.rocket(), data.gravel(), data.chelsea()]
    return photos + [np.dstack([scenarios.texture(rng, (1, 2, 4, 8, 16)[k:]) for _ in "rgb"]) for k in range(5)]


def fit():
    lfw = fitting("LFW-fit")
    faces = (cut(image, Detection(tuple(box)))[0] for image, box in zip(lfw.images, lfw.facts["box"], strict=True))
    coarse = np.array([extract(Framer(face)()).coarse for face in faces])
    weights = {"mean face": np.concatenate([coarse, mirror(coarse)]).mean(axis=0, dtype=np.float32)}

    examples = [example for part in on_every_core(_examples, _sources()) for example in part]
    weights["cover readout"] = _cover_readout(examples[::8])
    readouts = []
    for jitter in JITTERS:
        tasks = [(k, examples[k::8], readouts, jitter) for k in range(8)]
        features, targets = map(np.concatenate, zip(*on_every_core(_jittered, tasks), strict=True))
        readouts.append(_ridge(features, targets))
    return weights | {"landmark readouts": np.array(readouts)}


def _sources():
    """Lists of (image, true landmarks, whether it is a crop, whether covers may be drawn on it)."""
    lfw, rmfd, cmu, orl, yale = map(fitting, ("LFW-fit", "RMFD-fit", "CMU", "ORL", "Yale B"))
    bare = [lfw, rmfd.select(role="gallery"), cmu.select(eyes="open"), cmu.select(eyes="open")]
    rows = [(*pair, False, True) for part in bare for pair in zip(part.images, part.facts["landmarks"], strict=True)]
    # Real covers have no true landmarks, but YuNet's own keep the readout from straying on them.
    worn = [rmfd.select(role="strangers")[::2], cmu.select(eyes="sunglasses")]
    rows += [(*pair, False, False) for part in worn for pair in zip(part.images, part.facts["landmarks"], strict=True)]
    rows += [(image, clean_face(image)[1], True, True) for image in orl.images] * 2
    for person in yale.people:  # one pose, so the evenly lit photos give the landmarks of all
        own = yale.select(name=person)
        found = (detect(image)[0].landmarks for image in own.select(subset=1).images)
        truth = np.median(list(found), axis=0)
        rows += [(image, truth, True, True) for image in own.images[::3]]
    return [(k, rows[k::8]) for k in range(8)]


def _examples(task):
    rng, fills, examples = np.random.default_rng([SEED, task[0]]), pictures(), []
    for image, truth, is_crop, bare in task[1] * COPIES:
        covered = _covered(image, truth, rng, fills[rng.integers(len(fills))]) if bare else None
        image, cover = covered or (image, None)
        if rng.random() < 0.15:
            image = artefacts.blur(image, 2, rng) if rng.random() < 0.4 else grey(image)
        found = [Detection(everything(image))] if is_crop else detect(image)
        if not found:
            continue
        from_box = is_crop or rng.random() < 0.1  # as when a user gives one
        start = usual_in(found[0].box) if from_box else found[0].landmarks
        if np.hypot(*moved(start, to_chip(truth)).mean(axis=0) - moved(truth, to_chip(truth)).mean(axis=0)) < LOST:
            examples.append(Example(image, truth, start, cover))
    return examples


def _covered(image, truth, rng, picture):
    draw = {
        "nothing": lambda: scenarios.Damaged(image, np.zeros(image.shape[:2], bool)),
        "mask": lambda: covers.mask(image, truth, rng),
        "sunglasses": lambda: covers.sunglasses(image, truth, rng),
        "patch": lambda: covers.patch(image, truth, rng, rng.uniform(0.15, 0.55), picture),
        "side": lambda: covers.side(image, truth, rng, picture),
    }
    return draw[rng.choice(list(draw), p=[0.2, 0.17, 0.13, 0.35, 0.15])]()


def _strayed(landmarks, rng, jitter):
    """The landmarks, turned, zoomed and shifted a little."""
    centre, size = landmarks.mean(axis=0), np.sqrt(landmarks.var(axis=0).sum())
    factor = np.exp(jitter * (rng.normal(0, 0.08) + 1j * rng.normal(0, 0.1)))
    points = (landmarks - centre) @ [1, 1j] * factor
    return np.column_stack([points.real, points.imag]) + centre + jitter * rng.normal(0, 0.2 * size, 2)


def _jittered(task):
    number, examples, readouts, jitter = task
    rng, features, targets = np.random.default_rng([SEED, number, len(readouts)]), [], []
    for image, truth, start, _ in examples:
        estimate = read_out(image, start, readouts)
        for flipped in False, True, False, True:
            matrix = to_chip(_strayed(estimate, rng, jitter), READOUT_ZOOM, READOUT_SIDE)
            view, points = chip(image, matrix, READOUT_SIDE), moved(truth, matrix)
            features.append(readout_features(view[:, ::-1].copy() if flipped else view))
            targets.append((mirrored(points, READOUT_SIDE) if flipped else points).ravel())
    return np.array(features), np.array(targets, np.float32)


def _ridge(features, targets):
    """The last feature is the constant, which is not penalised."""
    features, mean = features[:, :-1], features[:, :-1].mean(axis=0)
    features -= mean
    gram = features.T @ features
    gram[np.diag_indices_from(gram)] += RIDGE * gram.diagonal().mean()
    slopes = solve(gram, features.T @ (targets - targets.mean(axis=0)), assume_a="pos")
    return np.vstack([slopes, targets.mean(axis=0) - mean @ slopes])


def _cells(example):
    image, truth, _, cover = example
    rng = np.random.default_rng([SEED, int(image.sum())])
    matrix = to_sface(_strayed(truth, rng, 0.5))
    cells = networks.sface()(chip(image, matrix)).cells
    covered = resize(chip(cover.astype(np.float32), matrix, CHIP)[..., 0], (COVER_CELLS, COVER_CELLS)) > 0.5
    return cells.reshape(covered.size, -1), covered.ravel()


def _cover_readout(examples):
    drawn = [example for example in examples if example.cover is not None]
    features, covered = map(np.concatenate, zip(*on_every_core(_cells, drawn), strict=True))
    scale = features.std(axis=0) + 0.05 * features.std()
    model = LogisticRegression(C=0.01, max_iter=300).fit(features / scale, covered)
    return np.r_[model.coef_[0] / scale, model.intercept_].astype(np.float32)
