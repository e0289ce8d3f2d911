"""Each solver beside its peers, at equal accuracy, on one thread."""

import tracemalloc
from functools import cache, partial

import numpy as np
from common import ask
from peers.judge import accurate, objectives, timed
from people import everyone

from sparseface import SparseRegressor, SparseRepresentationClassifier, solvers
from sparseface.experiments import cases

SEED = 7


@cache
def face_features():
    """Yale B on 50 random features at unit norm, shuffled: 2,220 atoms and 194 probes."""
    rng, pixels = np.random.default_rng(SEED), everyone("Yale B").pixels()
    features = rng.permutation(
        pixels.astype(np.float32) @ rng.normal(size=(pixels.shape[1], 50)).astype(np.float32)
    ).astype(float)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    return features[:2220].T.copy(), features[2220:].T.copy()


def gaussian(m, n, q, k, noise):
    rng = np.random.default_rng(SEED)
    A = rng.normal(size=(m, n))
    A /= np.linalg.norm(A, axis=0)
    Y = A[:, :k] @ rng.normal(size=(k, q))
    Y += noise * Y.std() * rng.normal(size=Y.shape)
    return A, Y / np.linalg.norm(Y, axis=0)


def problem(kind, name, target, A, Y, lam=0.0, samples=None, **more):
    """For JOBS and the group Lasso ``lam`` is a fraction of the maximum; for the others it is absolute."""
    if kind in ("jobs", "group"):
        lam = lam * solvers.lambda_max(A, Y, samples, groups=more.get("size", 1))
    rows = np.arange(len(A))[None] if samples is None else samples
    return {
        "kind": kind,
        "name": name,
        "target": target,
        "A": A,
        "Y": Y,
        "lam": np.full(Y.shape[1], lam),
        "samples": rows,
        **more,
    }


def problems():
    A, Y = face_features()
    views = solvers.bootstrap(50, 30, 25, SEED)
    for lam in 0.05, 0.01:
        yield problem("jobs", f"JOBS, 2,220 faces, lambda {lam}", 10, A, Y[:, :6], lam, views)
    for case in "ab":
        scene = cases.situation(everyone("ORL"), case, ("s11", "s12"))
        pixels, patches = (
            np.reshape(scene.dictionary, (len(scene.dictionary), -1)).T / 1,
            solvers.patches((112, 92), *cases.VIEWS[case]),
        )
        yield problem(
            "jobs",
            f"JOBS, patches of Case {case.upper()}",
            3,
            pixels.copy(),
            scene.probe.reshape(-1, 1) / 1,
            0.05,
            patches,
        )
    yield problem(
        "jobs",
        "JOBS, Gaussian n=200, K=100, m=100, lambda 0.05",
        3,
        *gaussian(100, 200, 1, 50, 1),
        0.05,
        solvers.bootstrap(100, 100, 40),
    )
    for m, L, lam in (50, 20, 0.1), (150, 60, 0.01):
        name = f"JOBS, Gaussian n=200, K=100, m={m}, lambda {lam}"
        yield problem("jobs", name, 3, *gaussian(m, 200, 1, 50, 1), lam, solvers.bootstrap(m, 100, L))
    for k in 5, 20:
        name = f"JOBS, Gaussian n=200, K=100, {k} atoms, 1% noise"
        yield problem("jobs", name, 3, *gaussian(150, 200, 1, k, 0.01), 0.02, solvers.bootstrap(150, 100, 60))
    pixels = everyone("ORL").pixels((56, 46)) / 255
    yield problem(
        "jobs",
        "JOBS, 56 tiles of 200 faces",
        3,
        pixels[::2].T.copy(),
        pixels[1:2].T,
        0.05,
        solvers.tiles((56, 46), (8, 7)),
    )
    for lam in 0.05, 0.01, 0.002:
        yield problem("l1", f"l1, 194 face probes, lambda {lam}", 2, A, Y, lam)
    yield problem("l1", "l1, one face probe", 2, A, Y[:, :1], 0.01)
    yield problem("l1", "l1, 1,940 face probes", 2, A, np.tile(Y, 10), 0.01)
    yield problem("l1", "l1, Gaussian 100x200, 500 signals", 2, *gaussian(100, 200, 500, 20, 0.3), 0.03)
    yield problem("l1", "l1, Gaussian 1000x2000, 20 signals", 2, *gaussian(1000, 2000, 20, 150, 0.3), 0.02)
    yield problem(
        "l1",
        "l1, pixels of 200 faces, 200 probes",
        2,
        *(p.T / np.linalg.norm(p, axis=1) for p in (pixels[::2], pixels[1::2])),
        0.01,
    )
    for kind in "bagging", "bolasso":
        yield problem(kind, f"{kind.capitalize()}, 194 face probes", 2, A, Y, 0.01, views)
    yield problem(
        "bagging",
        "Bagging, Gaussian n=200, K=100, 20 signals",
        2,
        *gaussian(100, 200, 20, 50, 1),
        0.03,
        solvers.bootstrap(100, 100, 60),
    )
    yield problem("group", "Group Lasso, Gaussian 160x512", 2, *gaussian(160, 512, 5, 64, 0.05), 0.02, size=8)
    yield problem("group", "Group Lasso, 2,220 faces in groups of 20", 2, A, Y[:, :6], 0.02, size=20)
    yield problem("omp", "OMP, 194 face probes, 20 atoms", 2, A, Y, k=20)
    for kind, label, target in ("omp", "OMP", 2), ("structomp", "StructOMP's forward rule", 1):
        for q in 1, 200:
            yield problem(
                kind,
                f"{label}, Gaussian 160x512, 64 atoms, {q} signal{'s' * (q > 1)}",
                target,
                *gaussian(160, 512, q, 64, 0.01),
                k=64,
            )


def ours(p, tol):
    A, Y, lam = p["A"], p["Y"], p["lam"]
    if p["kind"] in ("omp", "structomp"):
        structure = solvers.line(A.shape[1]) if p["kind"] == "structomp" else None
        return partial(solvers.struct_omp, A, Y, structure, backward=False, max_features=p["k"])
    extra = {"l1": (), "group": (p.get("size"),)}.get(p["kind"], (p["samples"],))
    solve = getattr(solvers, {"l1": "lasso", "group": "group_lasso"}.get(p["kind"], p["kind"]))
    return partial(solve, A, Y, lam, *extra, tol=tol)


def race(only=""):
    for p in (p for p in problems() if only.lower() in p["name"].lower()):
        seconds, found = timed(ours(p, 1e-4))
        if "k" not in p:
            p["best"] = objectives(p, ours(p, 1e-9)().codes)
            assert accurate(p, found.codes), p["name"]
        q = p["Y"].shape[1]
        peers = {name: time and time / q for name, time in ask("solvers", "solvers.py", p).items()}
        yield {"name": p["name"], "ours": seconds / q, "peers": peers, "target": p["target"]}


def estimator_times():
    A, Y = face_features()
    regressions = [(X, y[:, 0]) for X, y in (gaussian(100, 200, 1, 20, 0.3), gaussian(1000, 2000, 1, 150, 0.3))]
    for method in "l1", "jobs", "bagging", "bolasso", "omp", "structomp":
        model = SparseRepresentationClassifier(method, tol=1e-4).fit(A.T, np.arange(2220) % 38)
        fits = [timed(partial(SparseRegressor(method, 0.05, tol=1e-4).fit, *data))[0] for data in regressions]
        yield method, timed(partial(model.predict, Y.T[:1]))[0], timed(partial(model.predict, Y.T))[0] / 194, *fits


def measure(work):
    """Seconds, and the peak of allocated bytes."""
    seconds = timed(work, 0.3)[0]
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def growth():
    """JOBS on the faces problem, with 1 to 10 times the atoms, views or signals."""
    A, Y = face_features()
    rng, found = np.random.default_rng(SEED), {"atoms": [], "views": [], "signals": []}
    for factor in 1, 2, 5, 10:
        for axis, sizes in found.items():
            n, K, q = (base * (factor if axis == name else 1) for name, base in zip(found, (2220, 30, 10), strict=True))
            B, views = (
                np.tile(A, n // 2220) + 0.02 * rng.normal(size=(50, n)) * (np.arange(n) >= 2220),
                solvers.bootstrap(50, K, 25),
            )
            work = partial(solvers.jobs, B, Y[:, :q], 0.05 * solvers.lambda_max(B, Y[:, :q], views), views, tol=1e-4)
            sizes.append((factor, *measure(work)))
    return found
