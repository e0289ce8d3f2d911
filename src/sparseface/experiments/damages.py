"""Every damage that a protocol can name, and where on an image it falls."""

from collections.abc import Callable

import numpy as np

from sparseface.datasets import Faces
from sparseface.experiments import artefacts, covers, scenarios
from sparseface.experiments.scenarios import Damaged
from sparseface.vision.faces import everything
from sparseface.vision.landmarks import usual_in

# Within the face's box. Each takes those pixels, a percentage or angle, the generator and the occluder.
_IN_BOX: dict[str, Callable[..., Damaged]] = {
    "block": lambda image, amount, rng, occluder: scenarios.block(image, amount / 100, occluder, rng),
    "black": lambda image, amount, rng, _: scenarios.block(image, amount / 100, 0, rng),
    "white": lambda image, amount, rng, _: scenarios.block(image, amount / 100, 255, rng),
    "smooth": lambda image, amount, rng, _: scenarios.block(image, amount / 100, scenarios.texture(rng, (12,)), rng),
    "face": lambda image, amount, rng, other: scenarios.other_face(image, amount / 100, other, rng),
    "adversary": lambda image, amount, _, occluder: scenarios.lower_part(image, amount / 100, occluder),
    "noise": lambda image, amount, rng, _: scenarios.pixel_noise(image, amount / 100, rng),
    "moved": lambda image, amount, rng, _: scenarios.misalign(image, amount, amount / 200, seed=rng),
    "turned": lambda image, amount, rng, _: scenarios.move(image, amount * rng.choice([-1, 1])),
    "zoomed": lambda image, amount, rng, _: scenarios.misalign(image, 0, 0, amount / 100, rng),
    "scarf": lambda image, _, rng, __: scenarios.scarf(image, rng),
    "sunglasses": lambda image, _, rng, __: scenarios.sunglasses(image, rng),
}
# Placed by landmarks. Each takes the image, those, the generator, a percentage and the occluder.
_ON_LANDMARKS: dict[str, Callable[..., Damaged]] = {
    "mask": lambda image, landmarks, rng, _, __: covers.mask(image, landmarks, rng),
    "sunglasses": lambda image, landmarks, rng, _, __: covers.sunglasses(image, landmarks, rng),
    "patch": lambda image, landmarks, rng, amount, picture: covers.patch(image, landmarks, rng, amount / 100, picture),
    "side": lambda image, landmarks, rng, _, picture: covers.side(image, landmarks, rng, picture),
}
_EVERYWHERE = {
    artefact.__name__: artefact
    for artefact in (
        artefacts.blur, artefacts.shake, artefacts.pixelate, artefacts.jpeg, artefacts.posterize, artefacts.grain,
        artefacts.stains, artefacts.stripes, artefacts.mesh, artefacts.watermark, artefacts.ghost,
    )
}  # fmt: skip
DAMAGES = tuple(_IN_BOX | _ON_LANDMARKS | _EVERYWHERE)
WITHOUT_AMOUNT = ("scarf", "sunglasses", "mask", "side")


def window(faces: Faces, k: int) -> tuple[slice, slice]:
    x, y, width, height = faces.facts["box"][k] if "box" in faces.facts else everything(faces.images[k])
    return np.s_[max(y, 0) : y + height, max(x, 0) : x + width]


def damage(faces: Faces, k: int, kind: str, amount: int, rng: np.random.Generator, occluder: np.ndarray) -> Damaged:
    """A photo's damage is placed by the facts ``box`` and ``landmarks``, which were found on the clean face."""
    image, is_photo = faces.images[k], "box" in faces.facts
    if kind in _EVERYWHERE:
        return Damaged(_EVERYWHERE[kind](image, amount, rng), np.zeros(image.shape[:2], bool))
    if kind in _ON_LANDMARKS and (is_photo or kind not in _IN_BOX):
        landmarks = faces.facts["landmarks"][k] if is_photo else usual_in(everything(image))
        return _ON_LANDMARKS[kind](image, landmarks, rng, amount, occluder)
    damaged = _IN_BOX[kind](image[window(faces, k)], amount, rng, occluder)
    if not is_photo:
        return damaged
    photo = image.copy()
    np.atleast_3d(photo)[window(faces, k)] = damaged.image[..., None]
    return Damaged(photo, damaged.mask)
