"""The reasons for a face that was judged by its texture, contours and shape."""

import cv2
import numpy as np

from sparseface.matching import coding
from sparseface.matching.comparison import Comparison, Enrolled, leaders
from sparseface.matching.gradients import occlusion, shape, tiles
from sparseface.matching.gradients.atoms import INNER, REFERENCES, Atoms
from sparseface.matching.pipeline import Matchers
from sparseface.recognition.reasons import cover
from sparseface.recognition.reasons.reconstruction import COVERED, Layer, Reasons, blend, heaviest
from sparseface.vision.correlation import COARSE_GRID, COARSE_TILES, REACH, TILE_ENERGY, coarse_tiles
from sparseface.vision.faces import FRAME, Framer, warp
from sparseface.vision.features import COARSE_CELL, TILE, Maps, extract
from sparseface.vision.mean_face import MeanFace

# How much texture a person shares with the probe, over what the runners-up share.
_IN_PLACE, _CLEAR = 1.25, 1.6  # at the upright pose, and at a refined one, which had more chances
_RIGID_SEVERAL, _RIGID_FEW = 1.3, 2.2  # for all of four photos, or of fewer, to count as aligned to the pixel
_LONE_RUNNER_UP = 0.1  # what a stranger shares, for a gallery that has no runner-up
_NEARLY_BEST = 0.85  # of the best pose's texture; the upright pose is preferred from there
_RELIT_PHOTOS, _CLEAN_PHOTOS, _ANYONE_PHOTOS = 16, 4, 200
_ODD = 0.7


def by_gradients(comparison: Comparison, matchers: Matchers, person: int) -> Reasons:
    enrolled, atoms = comparison.enrolled, comparison.enrolled.once(matchers.upright.index)
    tried, outlined = comparison.once(matchers.refined.shared), comparison.once(matchers.shape.outlined)
    own = np.array([enrolled.best(each.matches.texture)[person] for each in tried])
    leads = own / _runners_up(enrolled.best(tried[0].matches.texture))
    if leads[0] > _IN_PLACE and own[0] > _NEARLY_BEST * own.max():
        pose, by_texture = tried[0].pose, True
    else:  # shape can mislead the pose search where only texture is left to go by
        by_texture = leads.max() > _CLEAR
        pose = tried[int(own.argmax())].pose if by_texture else outlined.pose
    aligned, inverse = outlined.framer(pose), np.linalg.inv(pose)
    maps = extract(aligned)
    photos = np.union1d(tiles.shortlist(atoms, maps), np.flatnonzero(atoms.labels == person))
    texture = tiles.unmasked_texture(atoms, photos, maps.texture)
    cells = occlusion.solid_regions(_disagreement(enrolled, atoms, aligned, maps, texture, person))
    mask = warp(cover.in_pixels(aligned, cells).astype(np.float32), inverse) > 0.5

    chosen, views = _texture_views(atoms, maps, cells, texture) if by_texture else _shape_views(atoms, maps, cells)
    coefficients = np.bincount(chosen % len(texture), coding.weights(views), len(texture))
    used, probe = heaviest(coefficients), outlined.framer()
    coarse, layers = extract(probe).coarse, []
    for photo, face, occluded in zip(used, enrolled.source.faces(used.tolist()), atoms.occluded(used), strict=True):
        own_pose = np.linalg.inv(MeanFace(atoms.coarse[INNER][photo]).locate(coarse).pose)
        layers.append(_laid(Framer(face)(), occluded, [inverse, own_pose], probe, ~mask))
    return Reasons(coefficients, mask, blend(layers, coefficients[used], probe, ~mask), pose)


def _runners_up(values: np.ndarray) -> float:
    return float(np.sort(values)[-6:-1].mean()) + 1e-6 if len(values) > 1 else _LONE_RUNNER_UP


def _disagreement(
    enrolled: Enrolled, atoms: Atoms, frame: np.ndarray, maps: Maps, texture: np.ndarray, person: int
) -> np.ndarray:
    """By texture where the person's photos are rigidly aligned with the probe, else by shape and brightness."""

    def frames(photos: np.ndarray) -> np.ndarray:
        return np.array([Framer(face)() for face in enrolled.source.faces(photos.tolist())])

    own = np.flatnonzero(atoms.labels == person)
    own = own[np.argsort(-texture[own])]
    needed = _RIGID_SEVERAL if len(own) >= _CLEAN_PHOTOS else _RIGID_FEW
    if texture[own[:_CLEAN_PHOTOS]].min() > needed * _runners_up(enrolled.best(texture)):
        own, others = own[:_RELIT_PHOTOS], np.flatnonzero(atoms.labels != person)
        others = others[:: len(others) // _ANYONE_PHOTOS + 1]
        anyone = atoms.textures(others).sum(axis=0) / (len(others) + _ANYONE_PHOTOS / 10)  # a mean of few is noise
        return cover.relit_texture_bits(atoms.textures(own).mean(axis=0), anyone, frames(own), frame, maps.texture)
    own = own[:REFERENCES]
    references = atoms.visible_coarse(np.r_[own, own + len(texture)])
    clean = own[np.argsort(atoms.occluded(own).sum(axis=(1, 2)), kind="stable")[:_CLEAN_PHOTOS]]
    bits = occlusion.shape_bits(references, np.arange(len(references)), maps.coarse, _ODD, REACH)
    return bits / 2 + cover.brightness_bits(frames(clean), frame)


def _texture_views(atoms: Atoms, maps: Maps, cells: np.ndarray, texture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading photos, and (tiles, those then the probe, numbers) of what is visible in both."""
    chosen = leaders(np.argsort(-texture), atoms.labels, coding.PER_PERSON, coding.CODED)
    hidden = cover.enlarge(np.concatenate([atoms.occluded(chosen) | cells, cells[None]]), cover.TEXTURE_PER_CELL)
    visible = np.concatenate([atoms.textures(chosen), maps.texture[None]]) * ~hidden[..., None]
    views = visible.reshape(len(visible), COARSE_GRID[0], 2 * TILE, COARSE_GRID[1], -1).transpose(1, 3, 0, 2, 4)
    return chosen, views.reshape(COARSE_TILES, len(visible), -1).astype(np.float32) / (4 * TILE_ENERGY) ** 0.5


def _shape_views(atoms: Atoms, maps: Maps, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    probe = maps.coarse * ~cells[..., None]
    found = shape.match(atoms, probe, shape.outline(atoms, probe))
    coded = np.argsort(-found.explained())[: coding.CODED]
    return found.atoms[coded], coarse_tiles(found.maps, coded, found.places[coded], probe[None])


def _laid(
    photo: np.ndarray, occluded: np.ndarray, poses: list[np.ndarray], probe: np.ndarray, visible: np.ndarray
) -> Layer:
    """An enrolled photo at whichever pose fits the probe best."""
    usable = np.where(cover.enlarge(occluded, COARSE_CELL), COVERED, np.float32(1))
    not_black = cv2.dilate((photo > 0.5).astype(np.uint8), np.ones((5, 5), np.uint8))
    usable *= cv2.erode(not_black, np.ones((9, 9), np.uint8))  # rotation leaves black corners

    def fit(layer: Layer) -> float:
        shared = visible & (layer.usable > 0.5)
        a, b = (image[shared] - image[shared].sum() / max(shared.sum(), 1) for image in (layer.image, probe))
        return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9))

    inside = np.ones(FRAME, np.float32)
    return max(
        (Layer(warp(photo, at), warp(usable, at).clip(0, 1) * (warp(inside, at) > 0.99)) for at in poses), key=fit
    )
