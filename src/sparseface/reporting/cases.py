"""Figures 3 and 4 of the JOBS paper, for one pair and over many."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sparseface.experiments.cases import Reconstruction, Situation
from sparseface.reporting.drawing import BLUE, GREY, METHODS, RED, Target, band, figure, log_axis, look, show
from sparseface.reporting.page import CREDITS, Page, interval, number
from sparseface.reporting.text import for_markdown

TITLES = {
    "a": "Case A: the adversary wears the probe's cover",
    "b": "Case B: only the adversary is aligned like the probe",
}
_SHARES = {"share": "Coefficient share, right person", "adversary": "Coefficient share, adversary"}
_PSNRS = {"psnr_adversary": "PSNR to the adversary (dB)", "psnr_truth": "PSNR to the true face (dB)"}
_LAMBDA = "relative lambda (fraction of its maximum)"
_SHARE = "coefficient share, right person"
_ACROSS = 11  # photos to a line of the dictionary


def lambda_label(found: Reconstruction) -> str:
    return "" if found.lam is None else f"{found.lam:g} of max" if found.relative else f"{found.lam:g} absolute"


def draw_case(
    scene: Situation, found: Sequence[Reconstruction] | Mapping[str, Sequence[Reconstruction]], path: Target
) -> None:
    """The dictionary and the probe, then each method's reconstruction and coefficients.

    ``found`` is a result of ``solve``, or several by name, for one row each. ``path`` ends in .png, .pdf or .svg.
    """
    settings = found if isinstance(found, Mapping) else {"": found}
    photos = len(scene.dictionary)
    columns = min(max(photos + 1, 8), _ACROSS)
    lines = -(-(photos + 1) // columns)
    heights = [(0.25 + 11 / columns) * lines] + [3.3] * len(settings)
    marked = {photos - 1: ("adversary", RED), photos: ("probe", BLUE)}
    colours = [BLUE] * scene.own + [GREY] * (photos - scene.own - 1) + [RED]
    with figure(path, 10, sum(heights)) as canvas:
        top, *panels = canvas.subfigures(len(heights), height_ratios=heights)
        for k, image in enumerate([*scene.dictionary, scene.probe]):
            show(top.add_subplot(lines, columns, k + 1), image, *marked.get(k, (str(k + 1), None)))
        for panel, (setting, rows) in zip(panels, settings.items(), strict=True):
            grid = panel.subplots(2, len(rows), height_ratios=[2.2, 1], squeeze=False)
            for (picture, bars), row in zip(grid.T, rows, strict=True):
                share = "empty code" if row.empty else f"coefficient share {row.share:.2f}"
                show(picture, row.picture, f"{METHODS[row.method][0]}\n{share}")
                picture.title.set_fontsize(8)
                picture.set_xlabel("λ " * (row.lam is not None) + lambda_label(row), fontsize=8)
                bars.bar(np.arange(photos) + 1, row.coef, color=colours)
                bars.axhline(0, color="black", linewidth=0.5)
                bars.set_xticks(sorted({1, scene.own, photos}))
                bars.tick_params(labelsize=7)
            grid[0, 0].set_ylabel(setting * (len(settings) > 1))
            grid[1, 0].set_ylabel("coefficients")
        others = "Grey: the other person. " * (GREY in colours)
        key = f"Blue, up to {scene.own}: the right person. {others}Red, last: the adversary."
        panels[-1].supxlabel(f"{key} The share is the right person's part of the code's l1 norm.", fontsize=9)


def write_case(data: dict, folder: str | os.PathLike, figures: str = "png") -> Path:
    """The report of ``cases.run``."""
    page = Page(folder, f"case-{data['case']}", TITLES[data["case"]], figures)
    _add_pair(page, data)
    page.table(
        ["Setting", "Method", "Relative lambda", "Absolute lambda", *_SHARES.values(), *_PSNRS.values()],
        [_cells(setting, row) for setting, rows in data["settings"].items() for row in rows],
        "results",
    )
    page.text("A curve has no point where the code is empty.")
    with figure(page.figure("lambda", "Coefficient share and PSNR against lambda"), 8.5, 3.3) as canvas:
        measures = {"share": _SHARE, "psnr_adversary": _PSNRS["psnr_adversary"]}
        for axes, (key, title) in zip(canvas.subplots(1, 2), measures.items(), strict=True):
            for method, path in data["path"].items():
                axes.plot(data["fractions"], [np.nan if at["empty"] else at[key] for at in path], **look(method))
            log_axis(axes.xaxis, data["fractions"])
            axes.set(xlabel=_LAMBDA, ylabel=title)
        _legend(canvas, axes)
    page.record(data["run"])
    return page.save(data)


def add_study(page: Page, data: dict) -> None:
    page.text(
        f"Means over {data['pairs']} random pairs, at the sparse setting. A coefficient share is a part of the code's "
        f"l1 norm, and no accuracy; an empty code counts as 0. The paper shows one pair of the AR faces.",
        "Under a real cover, the true face is another, bare photo of the person."
        if data["case"] == "a"
        else "The paper codes raw pixels. The normalised variant is ours: each image is centred, and has unit norm.",
    )
    paper = ["Paper's share"] * bool(data["paper"])
    page.table(
        ["Data", "Method", *paper, *_SHARES.values(), "Empty codes", *_PSNRS.values()],
        [
            [
                study["data"], METHODS[method][0], *(data["paper"].get(method, "") for _ in paper),
                *(interval(row[key]) for key in _SHARES), row["empty"], *(interval(row[key], 1) for key in _PSNRS),
            ]
            for study in data["studies"]
            for method, row in study["rows"].items()
        ],
        "results",
    )  # fmt: skip
    columns = min(2 if data["case"] == "a" else 3, len(data["studies"]))
    rows = -(-len(data["studies"]) // columns)
    with figure(page.figure("lambda", "Coefficient share against lambda"), 3 + 3 * columns, 0.5 + 2.8 * rows) as canvas:
        for k, study in enumerate(data["studies"]):
            axes = canvas.add_subplot(rows, columns, k + 1)
            for method, path in study["path"].items():
                band(axes, data["fractions"], path, **look(method))
            log_axis(axes.xaxis, data["fractions"])
            axes.set(title=study["data"], xlabel=_LAMBDA, ylabel=_SHARE, ylim=(0, 1.03))
        _legend(canvas, axes)
    page.text("## The first pair")
    _add_pair(page, data["example"])


def _legend(canvas: Any, axes: Any) -> None:
    canvas.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)


def _cells(setting: str, row: Reconstruction) -> list:
    lam = "" if row.lam is None else row.lam
    shares = ("empty code" if row.empty else number(getattr(row, key)) for key in _SHARES)
    psnrs = (number(getattr(row, key)) for key in _PSNRS)
    return [setting, METHODS[row.method][0], *((lam, "") if row.relative else ("", lam)), *shares, *psnrs]


def _add_pair(page: Page, data: dict) -> None:
    right, other = map(for_markdown, data["people"])
    settings = data["run"]["settings"]
    pixels = "Each image is centred and scaled to unit norm" if settings["normalize"] else "Grey pixels from 0 to 255"
    page.text(
        f"The right person is {right}, and the adversary's is {other}. {pixels}; {settings['views']:,} patches of "
        f"{settings['patch']}x{settings['patch']}; Bolasso-0.7. "
        + "The right person's photos are turned by 5, 10, 15, ... degrees. " * (data["case"] == "b")
        + "Absolute lambdas are the paper's. " * data["paper_lambdas"]
        + "A relative lambda is a fraction of the least one that gives an empty code.",
        CREDITS.get(data["data"], ""),
    )
    paths = page.figure("reconstructions", "Dictionary, probe, reconstructions and coefficients")
    draw_case(data["pictures"], data["settings"], paths)
