"""Time sparseface beside its peers, and write reports/speed.

Name sections (faces, commands, solvers, kernels) to measure only those. Any other word prints the solver rows with it.
"""

import json
import os
import sys
from importlib.metadata import version

# Read when NumPy loads, so the process starts again with them. The peers inherit the same.
THREADS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
SLOWING = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
if not THREADS.items() <= os.environ.items() or SLOWING & set(os.environ):
    kept = {key: value for key, value in os.environ.items() if key not in SLOWING}
    os.execve(sys.executable, [sys.executable, *sys.argv], kept | THREADS)

import cv2
import numpy as np
import speed_commands
import speed_recognition
import speed_solvers
from common import REPORTS, ask, machine

from sparseface.reporting.drawing import GREEN, RED, figure, log_axis
from sparseface.reporting.page import Page


def with_ratios(rows):
    for row in rows:
        row["ratio"] = min(filter(None, row["peers"].values())) / row["ours"]
        print(*cells(row), sep=" | ", flush=True)
        yield row


def cells(row):
    peers = ", ".join(
        f"{name} {1000 * time:.3g}" if time else f"{name} never accurate" for name, time in row["peers"].items()
    )
    return [
        row["name"],
        f"{1000 * row['ours']:.3g}",
        peers,
        f"{row['ratio']:.3g}x",
        *([f"{row['target']}x", met(row["ratio"] >= row["target"])] if row["target"] else ["", ""]),
    ]


def met(reached):
    return "met" if reached else "missed"


def measure_solvers():
    return {
        "rows": list(with_ratios(speed_solvers.race())), "estimators": list(speed_solvers.estimator_times()),
        "growth": {f"JOBS, {axis}": points for axis, points in speed_solvers.growth().items()},
        "peers": ask("solvers", "solvers.py", None),
    }  # fmt: skip


def write_faces(page, faces):
    page.text(
        "## Faces",
        "Milliseconds an image, from Python on one thread, warm. The peer is YuNet and SFace in OpenCV, with the "
        "nearest photo. On large photos it decodes at half size, and searches at the least size at which it finds "
        "faces as small as we do; on crops it is SFace alone, at fixed landmarks. The large photos are "
        "composed of LFW's faces on a textured ground. Each row says how many faces end at the first stage; the "
        "*full path* rows go straight to the last stage.",
    )
    page.table(["Work", "Ours", "Peers", "Ratio", "Target", ""], map(cells, faces))


def write_commands(page, budgets):
    page.text(
        "## Commands",
        "Whole processes on all cores, unless said otherwise. "
        "The 10,000 faces are Yale B's and altered copies of them under new names.",
    )
    rows = []
    for what, value, unit, budget in (speed_commands.Budget(**each) for each in budgets):
        verdict = [f"{budget} {unit}", met(value >= budget if unit == "x" else value <= budget)] if budget else ["", ""]
        rows.append([what, f"{value:.3g} {unit}", *verdict])
    page.table(["Work", "Measured", "Budget", ""], rows)


def write_solvers(page, found):
    rows, estimators, growth = found["rows"], found["estimators"], found["growth"]
    page.text(
        "## Solvers",
        "Milliseconds a signal, on one thread, warm: for the solvers, the best run in a second. "
        "One judge accepts an objective within 1e-4 of the best found. "
        "Each peer gets the loosest tolerance that passes, and its best path length or rho; we run at `tol=1e-4`. "
        "Greedy solvers run to the same support size, and StructOMP's rivals are plain OMP. Bolasso's rival is "
        f"spared the refit. Peers: {named(found['peers'])}.",
    )
    page.table(["Work", "Ours", "Peers", "Ratio", "Target", ""], map(cells, rows))
    page.text(
        f"On the two JOBS problems of 2,220 faces, the geometric mean is "
        f"{np.sqrt(rows[0]['ratio'] * rows[1]['ratio']):.1f}x; the target is 20x."
    )
    with figure(page.figure("ratios", "Speed over the fastest peer"), 8.5, 8) as canvas:
        axes, place = canvas.subplots(), -np.arange(len(rows))
        axes.barh(
            place,
            [r["ratio"] - 1 for r in rows],
            left=1,
            color=[GREEN if r["ratio"] >= r["target"] else RED for r in rows],
        )
        axes.plot([r["target"] for r in rows], place, "k|", markersize=11)
        axes.set_yticks(place, [r["name"] for r in rows])
        log_axis(axes.xaxis, [0.5, 1, 2, 5, 10, 20, 50, 100])
        axes.set(xlabel="times as fast as the fastest peer (stroke: target)")
    page.text(
        "## Estimators",
        "Milliseconds a probe for `SparseRepresentationClassifier.predict` on the 2,220 faces, and a call for "
        "`SparseRegressor.fit` on Gaussian data at lambda 0.05. The greedy methods choose their own support size.",
    )
    page.table(
        ["Method", "One probe", "Batch of 194", "Fit 100x200", "Fit 1000x2000"],
        [[method, *(f"{1000 * seconds:,.2f}" for seconds in times)] for method, *times in estimators],
    )
    page.text(
        "## Growth", "Size 1 is 2,220 atoms, 30 views and 10 signals for JOBS, whose memory is what it allocates."
    )
    with figure(page.figure("growth", "Time and memory against size"), 8, 4.2) as canvas:
        grid = canvas.subplots(2, len(growth), sharex=True)
        for (upper, lower), (name, points) in zip(grid.T, growth.items(), strict=True):
            factor, seconds, memory = np.array(points).T
            upper.plot(factor, seconds, "o-")
            lower.plot(factor, memory / 1e6, "o-")
            upper.set(title=name, ylim=(0, 1.1 * seconds.max()))
            lower.set(xlabel="size", xticks=factor, ylim=(0, 1.1e-6 * memory.max()))
        grid[0, 0].set_ylabel("seconds")
        grid[1, 0].set_ylabel("megabytes")


def write_kernels(page, rates):
    page.text("## Kernels", "On one core. The int8 kernel is held against float32.")
    (_, double), (_, single) = rates[:2]
    page.table(
        ["Kernel", "Billions of multiply-adds a second", "Of NumPy's rate"],
        [[name, f"{rate:.0f}", f"{rate / (double if 'float64' in name else single):.0%}"] for name, rate in rates],
    )


def named(versions):
    return ", ".join(f"{name} {number}" for name, number in versions.items())


SECTIONS = {
    "faces": (lambda: list(with_ratios(speed_recognition.race())), write_faces),
    "commands": (lambda: [each._asdict() for each in speed_commands.budgets()], write_commands),
    "solvers": (measure_solvers, write_solvers),
    "kernels": (lambda: list(speed_commands.kernel_rates()), write_kernels),
}


def main(words):
    cv2.setNumThreads(1)
    if not set(words) <= set(SECTIONS):
        list(with_ratios(speed_solvers.race(words[0])))
        return
    last = REPORTS / "speed/index.json"
    for section in words or SECTIONS:
        found = (json.loads(last.read_text()) if last.exists() else {}) | {section: SECTIONS[section][0]()}
        versions = {name: version(name) for name in ("numpy", "numba", "opencv-python-headless")}
        found[f"{section} machine"] = f"{machine()}; {named(versions)}"
        page = Page(last.parent, "index", "Speed")
        page.text("Written by `make speed`.")
        for name in (name for name in SECTIONS if name in found):
            SECTIONS[name][1](page, found[name])
            page.text(f"Measured on {found[f'{name} machine']}.")
        print(page.save(found), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
