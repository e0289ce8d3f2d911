"""Figures 3 and 4 of the JOBS paper, for one pair and over many."""

import os
from pathlib import Path

import numpy as np

from sparseface.reporting.drawing import BLUE, GREY, METHODS, RED, band, figure, log_axis, show
from sparseface.reporting.page import CREDITS, Page, interval
from sparseface.reporting.text import for_markdown

TITLES = {
    "a": "Case A: the adversary wears the probe's scarf",
    "b": "Case B: only the adversary is aligned like the probe",
}
_SETUP = {
    "a": "200 patches of 12x12",
    "b": "1,200 patches of 3x3; the right person's photos are turned by 5 to 30 degrees",
}
_HEADER = [
    "Share on the right person",
    "Share on the adversary",
    "PSNR to the adversary (dB)",
    "PSNR to the true face (dB)",
]
_KEYS = "share", "adversary", "psnr_adversary", "psnr_truth"
_LAMBDA = "lambda over its maximum"


def write_case(data: dict, folder: str | os.PathLike) -> Path:
    page = Page(folder, f"case-{data['case']}", TITLES[data["case"]])
    _add_pair(page, data)
    page.table(
        ["Setting", "Method", "Lambda", *_HEADER],
        [
            [setting, METHODS[row["method"]][0], row["lam"] or "", *(f"{row[key]:.2f}" for key in _KEYS)]
            for setting, rows in data["settings"].items()
            for row in rows
        ],
    )
    with figure(page.figure("lambda", "Share and PSNR against lambda"), 8.5, 3.3) as canvas:
        for axes, k in zip(canvas.subplots(1, 2), (0, 2), strict=True):
            for method, path in data["path"].items():
                axes.plot(
                    data["fractions"],
                    [point[_KEYS[k]] for point in path],
                    "o-",
                    label=METHODS[method][0],
                    color=METHODS[method][1],
                )
            log_axis(axes.xaxis, data["fractions"])
            axes.set(xlabel=_LAMBDA, ylabel=_HEADER[k])
        canvas.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return page.save(data)


def add_study(page: Page, data: dict) -> None:
    page.text(
        f"Means over {data['pairs']} random pairs, at the sparse setting. A share is of the code's l1 norm, and an "
        f"empty code counts as 0. The paper shows one pair of the AR faces."
    )
    page.table(
        ["Data", "Method", _HEADER[0], "Paper", *_HEADER[1:]],
        [
            [
                study["data"],
                METHODS[method][0],
                interval(row["share"]),
                data["paper"].get(method, ""),
                interval(row["adversary"]),
            ]
            + [interval(row[key], 1) for key in _KEYS[2:]]
            for study in data["studies"]
            for method, row in study["rows"].items()
        ],
    )
    columns = min(2, len(data["studies"]))
    rows = -(-len(data["studies"]) // columns)
    with figure(page.figure("lambda", "Share on the right person against lambda"), 8.5, 0.5 + 2.8 * rows) as canvas:
        for k, study in enumerate(data["studies"]):
            axes = canvas.add_subplot(rows, columns, k + 1)
            for method, path in study["path"].items():
                band(axes, data["fractions"], path, *METHODS[method])
            log_axis(axes.xaxis, data["fractions"])
            axes.set(title=study["data"], xlabel=_LAMBDA, ylabel="share on the right person", ylim=(0, 1.03))
        canvas.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    page.text("## The first pair")
    _add_pair(page, data["example"])


def _add_pair(page: Page, data: dict) -> None:
    right, other = map(for_markdown, data["people"])
    lambdas = "the paper's, except structomp's" if data["paper_lambdas"] else "fractions of their maximum"
    page.text(
        f"The probe shows {right}, and the adversary {other}. Grey pixels from 0 to 255; {_SETUP[data['case']]}; "
        f"Bolasso-0.7. Lambdas are {lambdas}. {CREDITS.get(data['data'], '')}"
    )
    dictionary, settings = data["pictures"]["dictionary"], data["settings"]
    columns = min(len(dictionary) + 1, 11)
    lines = -(-(len(dictionary) + 1) // columns)
    heights = [0.3 + 12 / columns * lines] + [3.1] * len(settings)
    with figure(
        page.figure("reconstructions", "Dictionary, probe, reconstructions and coefficients"), 10, sum(heights)
    ) as canvas:
        top, *panels = canvas.subfigures(len(heights), height_ratios=heights)
        for k, image in enumerate([*dictionary, data["pictures"]["probe"]]):
            title, frame = {len(dictionary) - 1: ("adversary", RED), len(dictionary): ("probe", BLUE)}.get(
                k, (str(k + 1), None)
            )
            show(top.add_subplot(lines, columns, k + 1), image, title, frame)
        colours = [BLUE] * data["own"] + [GREY] * (len(dictionary) - data["own"] - 1) + [RED]
        for panel, (setting, rows) in zip(panels, settings.items(), strict=True):
            grid = panel.subplots(2, len(rows), height_ratios=[2.2, 1])
            for (picture, bars), row in zip(grid.T, rows, strict=True):
                show(picture, row["pictures"], f"{METHODS[row['method']][0]}: {row['share']:.0%} right")
                bars.bar(np.arange(len(colours)) + 1, row["coef"], color=colours)
                bars.axhline(0, color="black", linewidth=0.5)
                bars.set_xticks([1, data["own"], len(colours)])
                bars.tick_params(labelsize=7)
            grid[0, 0].set_ylabel(f"{setting} lambda" * (len(settings) > 1))
            grid[1, 0].set_ylabel("coefficients")
        panels[-1].supxlabel("blue: the right person     grey: the other person     red: the adversary", fontsize=9)
