"""Seeded mannequin heads in AR's 26 conditions, names and size. They are never evidence of accuracy."""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sparseface.datasets.faces import Faces
from sparseface.datasets.layouts import RENDERED, RENDERED_MARK, ar_facts

SHAPE = (165, 120)
_Y, _X = np.mgrid[-1:1:165j, -1:1:120j].astype(np.float32)
_SMILE_AND_OPENING = {2: (0.5, 0.02), 3: (-0.25, 0.0), 4: (0.0, 0.09)}
_LAMPS = {5: [-1], 6: [1], 7: [-1, 1], 9: [-1], 10: [1], 12: [-1], 13: [1]}


def render(people: int = 10, seed: int = 0) -> Faces:
    """26 colour faces for each of ``people``, who are named M-001, W-001, M-002 and so on."""
    shots = [(k, "MW"[k % 2], condition) for k in range(people) for condition in range(1, 27)]
    names = [f"{sex}-{k // 2 + 1:03}" for k, sex, _ in shots]
    files = [f"{name}-{shot[2]:02}.bmp" for name, shot in zip(names, shots, strict=True)]
    facts = [ar_facts(sex, condition) for _, sex, condition in shots]
    images = [_photograph(seed, k, condition) for k, _, condition in shots]
    columns = {key: np.array([fact[key] for fact in facts]) for key in facts[0]}
    return Faces(RENDERED, images, np.array(names), np.array(files), columns)


def write_rendered(folder: str | os.PathLike, people: int = 10, seed: int = 0) -> None:
    """Save them as AR is laid out, with a note that makes every report call them rendered."""
    faces, folder = render(people, seed), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RENDERED_MARK).write_text("These faces were rendered by sparseface. They are not the AR faces.\n")
    for image, name in zip(faces.images, faces.files, strict=True):
        Image.fromarray(image).save(folder / name)


def _noise(rng: np.random.Generator, sigma: float) -> np.ndarray:
    field = cv2.GaussianBlur(rng.standard_normal(SHAPE, np.float32), (0, 0), sigma)
    return field / field.std()


def _photograph(seed: int, person: int, condition: int) -> np.ndarray:
    own, shot = np.random.default_rng([seed, person]), np.random.default_rng([seed, person, condition])
    condition = (condition - 1) % 13 + 1
    y, x = _Y + 0.02 * _noise(own, 14), _X + 0.02 * _noise(own, 14)
    trait = own.uniform(-1, 1, 12).tolist()

    def blob(across: float, down: np.ndarray | float, width: float, height: float, edge: int = 1) -> np.ndarray:
        return np.exp(-((((abs(x) - across) / width) ** 2 + ((y - down) / height) ** 2) ** edge))

    smile, opening = _SMILE_AND_OPENING.get(condition, (0.0, 0.0))
    eye, level, nose = 0.40 + 0.04 * trait[0], -0.2 + 0.03 * trait[1], 0.2 + 0.04 * trait[2]
    lips, lip_width = 0.52 + 0.03 * trait[3] - smile * x**2, 0.3 + 0.05 * trait[4] + 0.15 * smile
    brow = level - 0.15 + 0.02 * trait[5] + (0.8 + 0.5 * trait[6]) * (abs(x) - eye) ** 2 + 0.04 * (condition == 3)
    inside = 1 - (x / (1 + 0.04 * trait[7] - 0.25 * np.maximum(y, 0) ** 2)) ** 2 - ((y + 0.1) / 1.12) ** 4
    depth = 0.7 * np.sqrt(np.maximum(inside, 0)) + 0.012 * _noise(own, 9) - 0.09 * blob(eye, level, 0.22, 0.12)
    depth += 0.13 * blob(0, nose - 0.2, 0.11, 0.22) + 0.13 * blob(0, nose - 0.03, 0.16 + 0.03 * trait[8], 0.08)
    depth += (
        0.05 * blob(0.5, 0.15, 0.25, 0.18) + 0.05 * blob(0, lips, lip_width, 0.08) + 0.06 * blob(0, 0.82, 0.25, 0.12)
    )
    skin = (0.7 + 0.15 * trait[9]) * np.array([1, 0.78, 0.66])
    colour = skin * (1 + 0.02 * _noise(own, 1.2) + 0.03 * _noise(own, 3.5))[..., None]
    hair = (0.16 + 0.1 * trait[10]) * np.array([1, 0.8, 0.6]) * (1 + 0.2 * _noise(own, 0.8))[..., None]
    white = blob(eye, level, 0.15, 0.045, 3)
    layers = [
        (blob(eye, brow, 0.21, 0.028, 2), hair),
        (np.clip(-25 * (y + 0.8 + 0.08 * trait[11] - 0.35 * x**2), 0, 1), hair),
        (0.7 * blob(eye, level - 0.012, 0.17, 0.052, 3), hair),
        (white, 0.85),
        (white * blob(eye, level, 0.07, 0.052, 3), hair),
        (0.7 * blob(0.08, nose + 0.03, 0.045, 0.018), 0.1),
        (0.8 * blob(0, lips, lip_width, 0.06 + opening, 2), skin * [0.85, 0.55, 0.6]),
        (blob(0, lips, 0.9 * lip_width, 0.01 + opening, 2), 0.8 if smile > 0 else 0.1),
        (np.clip(-20 * inside, 0, 1), 0.45),
    ]
    if 8 <= condition <= 10:
        layers.append((np.maximum(blob(0.42, -0.18, 0.36, 0.17, 5), blob(0, -0.26, 1, 0.025, 3)), 0.06))
    if condition >= 11:
        cloth, folds = np.clip(40 * (_Y - 0.2 - 0.1 * _X**2), 0, 1), _noise(np.random.default_rng(seed), 3)
        layers.append((cloth, (1 + 0.25 * folds)[..., None] * [0.25, 0.28, 0.4]))
        depth += cloth * (0.7 - 0.3 * _X**2 + 0.02 * np.sin(25 * _Y + 4 * _X**2) - depth)
    for cover, paint in layers:
        colour += cover[..., None] * (paint - colour)
    down, across = np.gradient(cv2.GaussianBlur(depth, (0, 0), 1) * 60)
    lamps = [(shot.normal(0, 0.1), 0.8)] + [(1.6 * side, 0.5) for side in _LAMPS.get(condition, [])]
    light = sum(power * np.maximum(1 - side * across + 0.3 * down, 0) / np.hypot(side, 1) for side, power in lamps)
    image = colour * (0.2 + light / np.sqrt(1 + across**2 + down**2))[..., None]
    pose = cv2.getRotationMatrix2D((60, 82), shot.normal(0, 1.5), shot.normal(1, 0.01))
    pose[:, 2] += shot.normal(0, 0.8, 2)
    image = cv2.warpAffine(image, pose, SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
    return np.clip(255 * image + shot.normal(0, 2, (*SHAPE, 1)), 0, 255).astype(np.uint8)
