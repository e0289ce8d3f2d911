"""The recogniser beside YuNet and SFace as OpenCV's sample runs them, from image to names."""

import os
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from accuracy_rows import pipeline
from common import baboon
from peers.judge import timed
from people import everyone
from PIL import Image

from sparseface import Recognizer
from sparseface.experiments import protocols, scenarios
from sparseface.recognition.identification import Identifier
from sparseface.vision import networks
from sparseface.vision.detection import YuNet
from sparseface.vision.images import resize
from sparseface.vision.landmarks import to_chip, usual_in

SEED = 7
PEER = "YuNet and SFace"
PEER_SMALLEST = 14  # pixels across a face in the searched image; below this, the sample misses many that we find


class Peer:
    def __init__(self):
        folder = Path(os.environ["SPARSEFACE_MODELS"])
        self.detector = cv2.FaceDetectorYN.create(str(folder / networks.YUNET.file), "", (32, 32), 0.6)
        self.network = cv2.dnn.readNetFromONNX(str(folder / networks.SFACE.file))
        self.gallery = np.random.default_rng(SEED).normal(size=(400, 128)).astype(np.float32)  # only its size matters

    def name(self, image, landmarks):
        aligned = cv2.warpAffine(image, to_chip(landmarks)[:2], (112, 112))
        self.network.setInput(cv2.dnn.blobFromImage(aligned, swapRB=True), "data")
        return (self.gallery @ self.network.forward()[0]).argmax()

    def crop(self, image):
        return self.name(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), usual_in((0, 0, *image.shape[::-1])))

    def photo(self, path, flags=cv2.IMREAD_COLOR):
        image = cv2.imread(str(path), flags)
        zoom = min(PEER_SMALLEST / (YuNet.usual_share * np.sqrt(image.shape[0] * image.shape[1])), 1)
        searched = cv2.resize(image, None, fx=zoom, fy=zoom) if zoom < 1 else image
        self.detector.setInputSize(searched.shape[1::-1])
        rows = self.detector.detect(searched)[1]
        return [self.name(image, row[4:14].reshape(5, 2) / zoom) for row in ([] if rows is None else rows)]


def camera_photo(faces, rng):
    ground = np.dstack([resize(scenarios.texture(rng), (3000, 4000)) for _ in "rgb"])
    photo = Image.fromarray(np.clip(ground + rng.normal(0, 3, ground.shape), 0, 255).astype(np.uint8))
    for k, face in enumerate(faces):
        side = int(rng.integers(500, 1200))
        photo.paste(Image.fromarray(resize(face, (side, side))), (100 + 1300 * k, int(rng.integers(1700))))
    return photo


def rows_of(name, identifier, images, peer, target):
    """As the product runs, and with every face taken through the last stage."""
    own, theirs = identifier.method, timed(lambda: list(map(peer, images)))[0] / len(images)
    found = [each for scene in map(identifier.locator.first_page, images) for each in identifier.examine([scene])[0]]
    early = np.mean([each.verdict.stage in own.for_photos[:-1] + own.for_crops[:-1] for each in found])
    full = replace(own, for_photos=own.for_photos[-1:], for_crops=own.for_crops[-1:])
    for label, method, goal in (f"{early:.0%} end early", own, target), ("full path", full, None):
        work = partial(Identifier.identify, replace(identifier, method=method), list(enumerate(images)))
        yield {
            "name": f"{name}; {label}",
            "ours": timed(work)[0] / len(images),
            "peers": {PEER: theirs},
            "target": goal,
        }


def race():
    peer, rng, lfw = Peer(), np.random.default_rng(SEED), everyone("LFW-200")
    lfw = lfw.select(name=lfw.people[:60])
    gallery, clear, *_ = protocols.build(lfw, "standard")
    identifier = Recognizer(jobs=1).enroll(gallery.images, gallery.names, box=(35, 30, 80, 95), force=True).identifier()
    with tempfile.TemporaryDirectory() as folder:

        def saved(images, kind):
            paths = [Path(folder, f"{kind}{k}.jpg") for k in range(len(images))]
            for image, path in zip(images, paths, strict=True):
                (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, quality=92)
            return paths

        large = saved([camera_photo(clear.images[6 * k : 6 * k + 6 : 2], rng) for k in range(6)], "large")
        reduced = partial(peer.photo, flags=cv2.IMREAD_REDUCED_COLOR_2)
        yield from rows_of("12-megapixel JPEGs of three people", identifier, large, reduced, 2)
        yield from rows_of("Small photos of a clear face", identifier, saved(clear.images[::3], "clear"), peer.photo, 1)
        masked = protocols.build(lfw, "mask", seed=SEED).probes.images[::3]
        yield from rows_of("Small photos of a masked face", identifier, saved(masked, "masked"), peer.photo, 0.33)
        strangers = saved(everyone("LFW-200").select(role="strangers").images[:40], "stranger")
        yield from rows_of("Small photos of a clear stranger", identifier, strangers, peer.photo, 1)

    gallery = protocols.build(everyone("Yale B"), "standard").gallery
    identifier = Recognizer().enroll(gallery.images, gallery.names, cropped=True, force=True).identifier()
    for title, protocol in ("clean", "standard"), ("half covered", "block50"):
        probes = protocols.build(everyone("Yale B"), protocol, baboon(), SEED).probes.images[::6]
        yield from rows_of(f"Yale B crops among 719, {title}", identifier, probes, peer.crop, 2)
        plain = replace(
            identifier, method=pipeline(False), locator=replace(identifier.locator, pipeline=pipeline(False))
        )
        yield from rows_of("The same without the networks", plain, probes, peer.crop, None)
