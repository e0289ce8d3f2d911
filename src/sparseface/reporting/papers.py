"""The pages of ``reproduce``: our figures beside the papers', and which claims hold."""

import json
import os
from collections import Counter
from pathlib import Path

import numpy as np

from sparseface.experiments.statistics import VERDICTS
from sparseface.experiments.structured import FORWARD, ORACLE, OURS
from sparseface.reporting import cases
from sparseface.reporting.drawing import BLUE, GREEN, MARKERS, METHODS, ORANGE, RED, band, figure, log_axis, show
from sparseface.reporting.page import CREDITS, Link, Page, interval

TITLES = {
    "figure2": "JOBS Figure 2: recovery against the sampling ratio",
    "table2": "JOBS Table 2: the best sampling ratios",
    "table3": "JOBS Table 3: sparsity of the solutions",
    "case-a": "JOBS " + cases.TITLES["a"],
    "case-b": "JOBS " + cases.TITLES["b"],
    "table4": "JOBS Table 4: classification on 50 random features",
    "strong": "StructOMP: a strongly sparse signal",
    "weak": "StructOMP: a weakly sparse signal",
    "image": "StructOMP: a 2-D image of strokes",
    "tree": "StructOMP: a wavelet tree",
    "foreground": "StructOMP: a connected foreground",
}
_GAUSSIAN = (
    "Gaussian matrices, n=200, 50 non-zeros, {} trials. The noise variance is `10^(-SNR/10) ||Ax||^2 / m`; the "
    "paper prints it without the m. As in the paper, each (L, K) gets the lambda from 0.01 to 200 with the best "
    "mean over those trials."
)
_SIGNALS = {
    "strong": "p=512, 64 entries of +-1 in 4 runs of random lengths, noise 0.01.",
    "weak": "`(2+(t-101)^2)^-1.38 - (2+(t-302)^2)^-1.1` for t=1..512, no noise.",
    "image": "48x48, 160 pixels of 0.3 to 1 in 4 strokes, noise 0.01. The slides give no settings.",
    "tree": "The Haar coefficients of scikit-image's `camera` at 64x64, which is not the authors' photo; no noise.",
    "small tree": "The Haar coefficients of scikit-image's `camera` at 32x32; no noise.",
    "foreground": "A drawn figure of grey 0.3 to 1 in an 80x80 frame, in place of the authors' video; noise 0.01.",
}


def write_experiment(data: dict, folder: str | os.PathLike, figures: str = "png") -> Path:
    """The report of ``papers.reproduce``."""
    settings = data["run"]["settings"]
    name = settings["experiment"]
    page = Page(folder, name, TITLES[name], figures)
    page.text("**A quick run: too few trials to judge a claim.** " * settings["quick"] + "Brackets give 95% intervals.")
    writers = {"figure2": _figure2, "table2": _table2, "table3": _table3, "table4": _table4}
    writers.get(name, cases.add_study if name.startswith("case") else _structured)(page, data)
    page.text(
        "## Claims",
        "A claim holds if the interval of its paired margin lies above 0, and does not if it lies below. "
        "In a tie, every margin is 0.",
    )
    claims = [[claim["claim"], interval(claim["margin"], 3), claim["verdict"]] for claim in data["claims"]]
    page.table(["Claim", "Margin", "Verdict"], claims, "claims")
    page.record(data["run"])
    return page.save(data)


def write_index(folder: str | os.PathLike) -> Path:
    """List every experiment that the folder holds, whichever run wrote it."""
    page, rows, any_quick = Page(folder, "index", "The papers' experiments"), [], False
    sources: dict[str, None] = {}
    for name, title in TITLES.items():
        path = page.folder / f"{name}.json"
        stored = json.loads(path.read_text("utf-8")) if path.exists() else {}
        if "claims" in stored and "run" in stored:  # `case` writes files of the same names
            settings, verdicts = stored["run"]["settings"], Counter(claim["verdict"] for claim in stored["claims"])
            link = Link.to(title + " (quick run)" * settings["quick"], f"{name}.md")
            rows.append([link, ", ".join(settings["data"]), *(verdicts[verdict] for verdict in VERDICTS)])
            sources |= dict.fromkeys(settings["data"])
            any_quick |= settings["quick"]
    page.text(
        "Written by `sparseface reproduce`.",
        "**A quick run has too few trials to judge a claim.**" * any_quick,
        "The paper's face experiments ran on AR, so its figures for them are not ours to match."
        * bool(sources and "AR" not in sources),
    )
    page.table(["Experiment", "Faces", "Claims that hold", "Ties", "Not shown", "That do not hold"], rows, "claims")
    page.text(*(CREDITS.get(source, "") for source in sources))
    return page.save()


def _figure2(page: Page, data: dict) -> None:
    page.text(
        _GAUSSIAN.format(data["trials"]),
        "Peak recovered SNR in dB, at an SNR of 0 dB and K=100. The figures called the paper's are those of its "
        "authors' companion paper (arXiv 1812.08808), with Bagging at L=m.",
    )
    page.table(
        ["m", "l1", "Paper's l1", "Bagging", "Paper's Bagging", "JOBS", "Bolasso"],
        [
            [p["m"], interval(p["peak"]["l1"]), p["paper"]["l1"], interval(p["peak"]["bagging"]), p["paper"]["bagging"]]
            + [interval(p["peak"][name]) for name in ("jobs", "bolasso")]
            for p in data["panels"]
        ],
        "results",
    )
    page.text(
        "Where JOBS falls under 0 dB, which the zero vector reaches, the paper's bound of 200 on lambda is too low "
        "for it."
    )
    with figure(page.figure("curves", "Recovered SNR against L/m"), 10.5, 3.3) as canvas:
        for axes, panel in zip(canvas.subplots(1, 4), data["panels"], strict=True):
            for method, curves in panel["curves"].items():
                label, colour = METHODS[method]
                for K, curve, style in zip(data["K"][:-1], curves, (":", "--"), strict=False):
                    axes.plot(
                        data["ratios"], np.array(curve)[:, 0], style, color=colour, linewidth=1, label=f"{label}, K={K}"
                    )
                name = f"{label}, K={data['K'][-1]}"
                band(axes, data["ratios"], curves[-1], name, colour, marker=MARKERS[method])
            axes.axhline(panel["peak"]["l1"][0], color="black", linewidth=1, label="l1")
            axes.set(
                title=f"m = {panel['m']}", xlabel="L/m", ylabel="recovered SNR (dB)" * (panel is data["panels"][0])
            )
        canvas.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=7)
    with figure(page.figure("phase", "Recovered SNR over L/m and m"), 9, 2.9) as canvas:
        grids = {m: np.array([p["curves"][m][-1] for p in data["panels"]])[..., 0] for m in ("jobs", "bagging")}
        for axes, (method, grid) in zip(canvas.subplots(1, 2), grids.items(), strict=True):
            image = axes.imshow(grid, origin="lower", aspect="auto", vmin=0, vmax=np.max(list(grids.values())))
            axes.plot(
                grid.argmax(axis=1), range(len(grid)), "w*", markersize=9, markeredgecolor="black", markeredgewidth=0.5
            )
            axes.set_xticks(range(grid.shape[1]), data["ratios"])
            axes.set_yticks(range(len(grid)), [panel["m"] for panel in data["panels"]])
            axes.set(title=f"{METHODS[method][0]}, K=100 (star: best ratio)", xlabel="L/m", ylabel="m")
        canvas.colorbar(image, ax=canvas.axes, label="recovered SNR (dB)")


def _table2(page: Page, data: dict) -> None:
    page.text(_GAUSSIAN.format(data["trials"]), "K=100. Intervals are from resampling the trials.")
    page.table(
        ["m", "SNR (dB)", "JOBS", "Paper's JOBS", "Bagging", "Paper's Bagging"],
        [
            [r["m"], r["snr"], interval(r["jobs"], 1), r["paper jobs"], interval(r["bagging"], 1), r["paper bagging"]]
            for r in data["rows"]
        ],
        "results",
    )


def _table3(page: Page, data: dict) -> None:
    page.text(
        _GAUSSIAN.format(data["trials"]),
        "Percent of coefficients above 0.01, at 0 dB, K=100 and each method's best L/m. Bolasso is the hard one.",
    )
    names = "jobs", "bagging", "bolasso"
    page.table(
        ["m", *(whose + METHODS[name][0] for name in names for whose in ("", "Paper's "))],
        [
            [row["m"], *(cell for n in names for cell in (interval(row[n], 1), row[f"paper {n}"]))]
            for row in data["rows"]
        ],
        "results",
    )


def _table4(page: Page, data: dict) -> None:
    page.text(
        f"{data['splits']} random splits with 92% of each person's photos for training, and a new projection in "
        f"each. Lambda, L/m and K are chosen on a part of the training faces; the table gives the commonest choice. "
        f"Bolasso is the soft one, S=0.7. Intervals allow for the overlap of the splits. The paper's figures are "
        f"one split of AR."
    )
    page.table(
        ["Data", "Method", "Accuracy", "Paper's", "L/m, K", "Paper's L/m, K", "Non-zero (%)", "Paper's (%)"],
        [
            [
                row["data"], METHODS[row["method"]][0],
                interval(row["accuracy"], 3), row["paper"][0],
                "{}, {} ({} of {})".format(*row["choice"][0], row["choice"][1], data["splits"]),
                "{}, {}".format(*row["paper"][1:3]), interval(row["sparsity"], 1), row["paper"][3],
            ]
            for row in data["rows"]
        ],
        "results",
    )  # fmt: skip


def _structured(page: Page, data: dict) -> None:
    rows, k = data["rows"], data["k"]
    page.text(
        f"{_SIGNALS[data['signal']]} Gaussian matrices with unit-norm rows, k={k}, {data['trials']} trials. The "
        f"error is `||estimate - x|| / ||x||`.",
        "**StructOMP** is ours: backward steps and message passing, and told nothing about the signal. "
        "The others are helped: the "
        "paper's forward rule gets 1.25 times the true complexity, OMP the true k, each Lasso its best lambda for "
        "that signal, and the oracle the k largest entries. No support exceeds 3n/4. The paper's figures are its "
        "authors' saved means, or single runs where marked.",
    )
    methods = list(rows[0]["errors"])

    def printed(row: dict, method: str) -> str | float:
        value = row["paper"].get(method, "")
        return f"{value} (one run)" if value and row["single"] else value

    page.table(
        ["Method", *(f"n={row['n']} ({row['n'] / k:.2g} k)" for row in rows)],
        [[m, *(interval(row["errors"][m], 3) for row in rows)] for m in methods]
        + [
            [f"As published: {m}", *(printed(row, m) for row in rows)]
            for m in methods
            if any(m in row["paper"] for row in rows)
        ],
        "results",
    )
    colours = {OURS: GREEN, FORWARD: BLUE, ORACLE: "black", "OMP": RED, "Lasso": ORANGE}
    with figure(page.figure("error", "Error against n/k"), 7.5, 3.8) as canvas:
        axes, markers = canvas.subplots(), iter("s^vD<>Po")
        for method in methods:
            estimates = np.array([row["errors"][method] for row in rows])
            style = (
                {"marker": "", "linestyle": "--"}
                if method == ORACLE
                else {"marker": next(markers)} | ({} if method in colours else {"linewidth": 0.8})
            )
            band(
                axes,
                [row["n"] / k for row in rows],
                np.maximum(estimates, estimates[:, :1] / 3).tolist(),
                method,
                colours.get(method, "#999"),
                **style,
            )
        values = [row["errors"][method][0] for row in rows for method in methods]
        log_axis(
            axes.yaxis,
            [t for t in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if min(values) / 1.5 < t < max(values) * 1.5],
        )
        axes.set(xlabel="measurements per non-zero, n/k", ylabel="relative error")
        canvas.legend(loc="outside right upper")
    pictures, errors = data["example"]["pictures"], data["example"]["errors"]
    flat, shown = pictures["Truth"].ndim == 1, [method for method in pictures if method != ORACLE]
    with figure(page.figure("example", "One trial"), 10, 5.6 if flat else 2.7) as canvas:
        canvas.suptitle(f"The first trial at n = {data['example']['n']}")
        grid = canvas.subplots(3, 3, sharex=True, sharey=True).ravel() if flat else canvas.subplots(1, len(shown))
        for axes, method in zip(grid, shown, strict=True):
            title = method + (f"{': ' if flat else chr(10)}error {errors[method]:.3f}" if method in errors else "")
            if flat:
                axes.plot(pictures[method], linewidth=0.7, color=colours.get(method, "#555"))
                axes.set_title(title)
            else:
                show(axes, pictures[method], title, white=1)
