"""Find the faces in a photo."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from sparseface.errors import UnreadableImageError
from sparseface.vision import cascade, deep
from sparseface.vision.faces import LARGEST_BOX, Box
from sparseface.vision.features import FRAME
from sparseface.vision.images import ImageLike, grey, read_image, resize

SEARCH_SIDE = 1024  # photos are searched at this size at most, so a face must span about 1/30 of one
SMALLEST_FACE = 30


def _cascade_squares(image: np.ndarray) -> list[np.ndarray]:
    # Small windows are many, and so are their false alarms: they need more overlapping hits than large ones.
    return [
        np.array([left + side / 2, top + side / 2, side])
        for least, hits in ((SMALLEST_FACE, 9), (max(SMALLEST_FACE, min(image.shape) // 4), 3))
        for left, top, side in cascade.find_squares(image, least, hits)
    ]


def find_faces(pixels: np.ndarray) -> list[Box]:
    """Boxes in the frame's proportions, the most prominent first. They may reach past the photo's edge."""
    height, width = pixels.shape[:2]
    # dlib's detector needs faces 80 pixels wide, so it gets a larger copy; the cascade has the last word.
    for detector, zoom in [(deep.find_squares, 2)] * deep.available() + [(_cascade_squares, 1)]:
        factor = zoom * min(1, SEARCH_SIDE / max(height, width))
        if squares := detector(resize(grey(pixels), (max(1, round(factor * height)), max(1, round(factor * width))))):
            break
    kept: list[np.ndarray] = []
    for square in sorted(squares, key=lambda square: -square[2]):
        if all(abs(square[:2] - larger[:2]).max() > larger[2] / 2 for larger in kept):
            kept.append(square)
    boxes = []
    for x, y, side in np.reshape(kept, (-1, 3)) / factor:
        across, down = 0.95 * side, 0.95 * side * FRAME[0] / FRAME[1]
        boxes.append((round(x - across / 2), round(y - down / 2), round(across), round(down)))
    return sorted(boxes, key=lambda box: -prominence(box, pixels))


def prominence(box: Box, pixels: np.ndarray) -> float:
    """The box's area, discounted towards the edges: the subject of a portrait is large and central."""
    off_centre = np.hypot((box[0] + box[2] / 2) / pixels.shape[1] - 0.5, (box[1] + box[3] / 2) / pixels.shape[0] - 0.5)
    return float(box[2] * box[3] * np.exp(-((off_centre / 0.35) ** 2)))


def is_crop(pixels: np.ndarray, boxes: list[Box]) -> bool:
    """Whether an image has a face's proportions, and none of the ``boxes`` found in it leaves room around it."""
    height, width = pixels.shape[:2]
    return 0.6 < width / height < 1.1 and all(box[2] > 0.6 * width for box in boxes[:1])


def faces_unless_cropped(pixels: np.ndarray, cropped: bool | None) -> list[Box] | None:
    """None for a crop. A ``cropped`` of None presumes one, except of a large image that is plainly a photo."""
    if cropped or (cropped is None and max(pixels.shape[:2]) <= LARGEST_BOX):
        return None
    boxes = find_faces(pixels)
    return None if cropped is None and is_crop(pixels, boxes) else boxes


def look_cropped(images: Sequence[ImageLike]) -> bool:
    """Whether most of a few of the images are crops."""
    votes = []
    for image in images[:: -(-len(images) // 8)]:
        with suppress(UnreadableImageError):
            pixels = read_image(image).pixels
            votes.append(is_crop(pixels, find_faces(pixels)))
    return 2 * sum(votes) > len(votes)
