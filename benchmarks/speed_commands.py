"""The recogniser beside LBPH and dlib, and each command against its budget."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from common import ZIPS, ask, ask_recogniser, baboon, data_path, faces
from distributed import LocalCluster
from numba import njit
from peers.judge import timed
from PIL import Image
from skimage.data import astronaut

from sparseface import Recognizer
from sparseface.experiments import protocols, scenarios
from sparseface.recognition.recognizer import BATCH
from sparseface.vision.detection import find_faces
from sparseface.vision.images import grey, resize

SEED = 7
# Taken now, because starting a LocalCluster adds a setting that slows malloc.
_ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
# A child inherits its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


def command(*words, repeats=1, copies=1, **variables):
    """Seconds and peak bytes of a command, with the threads that a user would have."""
    environment = _ENVIRONMENT | variables
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "sparseface", *map(str, words)]
    with ThreadPoolExecutor(copies) as pool:
        runs = pool.map(
            partial(subprocess.run, env=environment, capture_output=True, check=True), [line] * repeats * copies
        )
    return min(tuple(map(float, run.stdout.split())) for run in runs)


def race():
    names = {"standard": ("aligned crops", 2), "block50": ("50% covered", 2), "moved20": ("turned and shifted", 1)}
    trials = [protocols.build(faces("Yale B"), name, baboon(), SEED)[:2] for name in names]
    peers = {peer: ask_recogniser(peer, trials) for peer in ("dlib", "LBPH")}
    for k, ((gallery, probes), (name, target)) in enumerate(zip(trials, names.values(), strict=True)):
        recognizer = Recognizer(jobs=1).enroll(gallery.images, gallery.names, cropped=True)
        Recognizer().use(recognizer.photos[::19]).identify(trials[-1][1].images[:32])  # loads the kernels
        start = time.perf_counter()  # one pass, as the peers get, so that work done on first use counts
        recognizer.identify(probes.images)
        seconds = (time.perf_counter() - start) / len(probes)
        # LBPH cannot align, so it is no rival where the pose must be searched.
        rivals = {peer: found[k]["seconds"] for peer, found in peers.items() if target == 2 or peer == "dlib"}
        yield {"name": f"Identify, 719 enrolled, {name}", "ours": seconds, "peers": rivals, "target": target}
        if k == 0:
            seconds = timed(lambda r=recognizer, images=probes.images: list(map(r.identify, images)))[0] / len(probes)
            yield {"name": "Identify, 719 enrolled, one crop a call", "ours": seconds, "peers": rivals, "target": 2}
    photos = [resize(grey(astronaut()), (768, 1024))]
    seconds = timed(partial(find_faces, photos[0]))[0]
    yield {"name": "Detect, 1024x768", "ours": seconds, "peers": ask("dlib", "detectors.py", photos), "target": 2}


def write(folder, images, names):
    for k, (image, name) in enumerate(zip(images, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name / f"{k}.pgm")
    return folder


def crowd(count):
    """Yale B, and stand-ins for further people: its faces mirrored or moved, under new names."""
    yale = faces("Yale B")
    yale = yale[yale.facts["subset"] != 3]
    for k in range(count):
        copy, image = k // len(yale), yale.images[k % len(yale)]
        moved = scenarios.move(image[:, ::-1], copy, zoom=1 + copy / 20, black=False).image if copy else image
        yield moved, f"{yale.names[k % len(yale)]}-{copy}"


def budgets():
    """(what, figure, unit, budget or None), and the growth of ``identify`` with enrolled faces and probes."""
    rows, growth, orl = [], {"enrolled faces": [], "probes": []}, data_path(ZIPS["ORL"])
    gallery, probes, _ = protocols.build(faces("Yale B"), "standard")
    moved = protocols.build(faces("Yale B"), "moved20", seed=SEED).probes
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        small, large, clean = (root / "small", root / "large", write(root / "probes", probes.images, probes.names))
        one = next(clean.rglob("*.pgm"))
        command("enroll", small, write(root / "enrolled", gallery.images, gallery.names), "--cropped")
        photo = Image.new("RGB", (8000, 6000), "grey")
        photo.paste(Image.fromarray(astronaut()).resize((6000, 6000)), (1000, 0))
        photo.save(root / "48.jpg")
        command("enroll", root / "album", root / "48.jpg", "--name", "astronaut")
        for what, words, budget in (
            ("--help", ["--help"], 0.3),
            ("identify, one crop", ["identify", small, one], 2),
            ("identify, one 48-megapixel photo", ["identify", root / "album", root / "48.jpg"], 2),
            ("explain", ["explain", small, one, "--out", root / "why.png"], None),
            ("gallery list", ["gallery", "list", small], None),
            ("demo", ["demo", "--out", root], None),
            ("case a, one pair", ["case", "a", "--data", orl, "--out", root], 10),
            ("case b, one pair", ["case", "b", "--data", orl, "--out", root], 10),
        ):
            rows.append((what, command(*words, repeats=3)[0], "s", budget))
        cold = partial(command, NUMBA_CACHE_DIR=str(root / "kernels"))
        rows += [
            ("evaluate, ORL", command("evaluate", orl, "--out", root)[0], "s", None),
            (
                "reproduce all --quick",
                command("reproduce", "all", "--quick", "--data", orl, "--out", root)[0],
                "s",
                120,
            ),
            ("enroll, 2,414 crops", command("enroll", root / "all", data_path(ZIPS["Yale B"]))[0], "s", 10),
            ("first demo ever, with compilation", cold("demo", "--out", root)[0], "s", 30),
            ("then the first case a, which compiles more", cold("case", "a", "--out", root)[0], "s", 30),
            ("first case a ever", command("case", "a", "--out", root, NUMBA_CACHE_DIR=str(root / "case"))[0], "s", 30),
        ]
        people = list(crowd(10_000))
        for factor in 1, 2, 5, 10:
            command(
                "enroll",
                large,
                write(root / f"crowd{factor}", *zip(*people[: 1000 * factor], strict=True)),
                "--cropped",
            )
            growth["enrolled faces"].append((factor, *command("identify", large, clean)))
            growth["probes"].append((factor, *command("identify", small, *[clean] * 2 * factor)))
        newcomer = write(root / "new", faces("ORL").images[:10], ["newcomer"] * 10)
        recognizer = Recognizer.open(large, jobs=1)
        for label, images in ("aligned", probes.images[::5]), ("turned and shifted", moved.images[::5]):
            seconds = timed(partial(recognizer.identify, images))[0]
            rows.append((f"10,000 enrolled: a probe on one core, {label}", 1000 * seconds / len(images), "ms", 30))
        rows += [
            ("10,000 enrolled: memory of identify", growth["enrolled faces"][-1][2] / 1e9, "GB", 1.5),
            ("10,000 enrolled: adding one person", command("enroll", large, newcomer)[0], "s", 3),
            ("10,000 enrolled: renaming them", command("gallery", "rename", large, "newcomer", "new")[0], "s", None),
            ("10,000 enrolled: removing them", command("gallery", "remove", large, "new")[0], "s", None),
        ]
        turned = write(root / "turned", moved.images, moved.names)
        for label, folders in ("9,100 aligned", [clean] * 20), ("2,730 turned", [turned] * 6):
            alone, both = (command("identify", small, *folders, "--jobs", jobs, repeats=2)[0] for jobs in (1, 2))
            rows.append((f"two cores over one, {label} probes", alone / both, "x", 1.7))
        with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
            both = command("identify", small, *folders, "--scheduler", cluster.scheduler_address, repeats=2)[0]
        rows.append(("two Dask workers on these cores over one core, the same probes", alone / both, "x", None))
        for label, file, images in (
            ("1,820 aligned arrays", small, list(probes.images) * 4),
            ("455 turned arrays", small, moved.images),
            ("8 photos of 48 megapixels", root / "album", [root / "48.jpg"] * 8),
        ):
            alone, both = (timed(partial(Recognizer.open(file, jobs=j).identify, images), 6)[0] for j in (1, 2))
            rows.append((f"two threads over one in Python, {label}", alone / both, "x", 1.7))
        one, two = (command("identify", small, *[clean] * 10, "--jobs", 1, copies=copies)[0] for copies in (1, 2))
        rows.append(("this machine's ceiling: two separate one-core runs at once", 2 * one / two, "x", None))
        few, many = (command("identify", small, *[clean] * copies, repeats=2) for copies in (2, 220))
        alone = command("identify", small, *[clean] * 220, "--jobs", 1, repeats=2)[0]
        rows.append(("two cores over one, 100,100 aligned probes", alone / many[0], "x", 1.7))
        rows.append(("memory for 100,100 probes over that for 910", many[1] / few[1], "x", None))
    return rows, growth


def kernel_rates():
    """Billions of multiply-adds a second, on one core."""
    from sparseface import lanes
    from sparseface.solvers.kernels import products, screening
    from sparseface.vision import matching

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
    yield (
        f"Skin against 719 faces, int8, {BATCH} probes at a time",
        BATCH * maps.size / timed(partial(matching.fine_correlations, maps, np.arange(719), maps[:BATCH]))[0] / 1e9,
    )
