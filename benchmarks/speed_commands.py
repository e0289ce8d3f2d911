"""Each command against its budget, and the rates of the kernels."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import data_path
from numba import njit
from peers.judge import timed
from people import ZIPS, everyone
from PIL import Image
from skimage.data import astronaut

from sparseface.experiments import protocols, scenarios

SEED = 7
# Taken now, because starting a LocalCluster adds a setting that slows malloc.
_ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
assert subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode < 2
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


class Budget(NamedTuple):
    what: str
    figure: float
    unit: str
    budget: float | None = None


def command(*words, repeats=1, copies=1, **variables):
    """Seconds and peak bytes of a command, with the threads that a user would have."""
    environment = _ENVIRONMENT | variables
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "sparseface", *map(str, words)]
    with ThreadPoolExecutor(copies) as pool:
        runs = pool.map(
            partial(subprocess.run, env=environment, capture_output=True, check=True), [line] * repeats * copies
        )
    return min(tuple(map(float, run.stdout.split())) for run in runs)


def write(folder, images, names):
    for k, (image, name) in enumerate(zip(images, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name / f"{k}.{'pgm' if image.ndim == 2 else 'png'}")
    return folder


def crowd(count):
    """Yale B, and stand-ins for further people: its faces mirrored or moved, under new names."""
    yale = everyone("Yale B")
    yale = yale[yale.facts["subset"] != 3]
    for k in range(count):
        copy, image = k // len(yale), yale.images[k % len(yale)]
        moved = scenarios.move(image[:, ::-1], copy, zoom=1 + copy / 20, black=False).image if copy else image
        yield moved, f"{yale.names[k % len(yale)]}-{copy}"


def budgets():
    """Each with the networks, unless it says otherwise."""
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        gallery, probes, *_ = protocols.build(everyone("Yale B"), "standard")
        write(root / "probes", probes.images, probes.names)
        write(root / "enrolled", gallery.images, gallery.names)
        return [*_everyday(root), *_first_runs(root), *_large_gallery(root), *_two_cores(root)]


def _everyday(root):
    photo, orl = Image.new("RGB", (4000, 3000), "grey"), data_path(ZIPS["ORL"])
    photo.paste(Image.fromarray(astronaut()).resize((3000, 3000)), (500, 0))
    photo.save(root / "12.jpg")
    command("enroll", root / "album", root / "12.jpg", "--name", "astronaut")
    yield Budget("enroll, 719 crops", command("enroll", root / "small", root / "enrolled", "--force")[0], "s")
    one = next((root / "probes").rglob("*.pgm"))
    for what, words, budget in (
        ("--help", ["--help"], 0.3),
        ("identify, one 12-megapixel photo", ["identify", root / "album", root / "12.jpg"], 1.5),
        ("identify, one crop", ["identify", root / "small", one], 1.5),
        ("verify", ["verify", root / "12.jpg", root / "12.jpg"], None),
        ("explain", ["explain", root / "album", root / "12.jpg", "--out", root / "why.png"], None),
        ("case a, one pair", ["case", "a", "--data", orl, "--out", root], 10),
    ):
        yield Budget(what, command(*words, repeats=2)[0], "s", budget)


def _first_runs(root):
    for kind, people, flags in ("photos", root / "photos", []), ("crops", root / "crops", ["--cropped"]):
        faces = everyone("LFW-200" if kind == "photos" else "ORL")[:12]
        words = "enroll", root / f"first-{kind}", write(people, faces.images, faces.names), *flags
        seconds = command(*words, NUMBA_CACHE_DIR=str(root / f"kernels-{kind}"))[0]
        yield Budget(f"the first enroll ever, of 12 {kind}, with compilation", seconds, "s", 10)


def _large_gallery(root):
    """Without the networks, because embedding 10,000 faces takes minutes."""

    def plain(name, *words):
        return command(name, root / "large", *words, "--cropped", SPARSEFACE_DEEP="0")

    seconds, _ = plain("enroll", write(root / "crowd", *zip(*crowd(10_000), strict=True)), "--force")
    yield Budget("10,000 enrolled, without networks: enrolling them with --force", seconds, "s")
    probes = sorted((root / "probes").rglob("*.pgm"))[::4]
    (few, _), (many, memory) = (plain("identify", *part, "--jobs", 1) for part in (probes[:14], probes))
    yield Budget("the same: a crop, on one core", 1000 * (many - few) / (len(probes) - 14), "ms", 30)
    yield Budget("the same: memory of identify", memory / 1e9, "GB", 0.5)
    newcomer = write(root / "new", everyone("ORL").images[:5], ["newcomer"] * 5)
    yield Budget("the same: adding one person", plain("enroll", newcomer)[0], "s", 1)


def _two_cores(root):
    photos = everyone("LFW-200").select(role="probes")
    folder = write(root / "lfw", photos.images, photos.names)
    for label, words in (
        ("400 small photos", [root / "album", folder]),
        ("40 of 12 megapixels", [root / "album", *[root / "12.jpg"] * 40]),
        ("3,640 crops", [root / "small", *[root / "probes"] * 8]),
    ):
        alone, both = (command("identify", *words, "--jobs", jobs)[0] for jobs in (1, 2))
        yield Budget(f"identify on two cores over one, {label}", alone / both, "x", 1.7)


def kernel_rates():
    """Billions of multiply-adds a second, on one core."""
    from sparseface import lanes
    from sparseface.solvers.kernels import products, screening
    from sparseface.vision import correlation

    rng = np.random.default_rng(SEED)
    for dtype in np.float64, np.float32:
        square = rng.normal(size=(1000, 1000)).astype(dtype)
        yield f"NumPy matrix product, {dtype.__name__}", 1 / timed(partial(np.matmul, square, square))[0]
    rows, sums = lanes.zeros(128, 320), lanes.zeros(128, 1024)
    gram, scores = njit(lambda *a: products.add_gram(*a)), njit(lambda *a: screening.rough_scores(*a))
    yield "JOBS Hessian, float64", 128 * 132 / 2 * 320 / timed(partial(gram, sums, rows, 128, 320))[0] / 1e9
    atoms, views = (
        screening.make_dictionary(rng.normal(size=(50, 2220)), True),
        screening.make_views(np.tile(np.arange(50), (30, 1)), 50),
    )
    score = partial(scores, atoms, views, 0, 30, np.ones((30, 50)), 1.0, lanes.empty(2, 2220, np.float32))
    yield "Scoring all atoms, float32, a vector at a time", 50 * 2220 * 30 / timed(score)[0] / 1e9
    maps = rng.integers(-99, 99, (719, 96, 80, 4), dtype=np.int8)
    seconds = timed(partial(correlation.tile_correlations, maps, np.arange(719), maps[:1]))[0]
    yield "Texture against 719 faces, int8", maps.size / seconds / 1e9
