"""The report of ``evaluate``."""

import csv
import os
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from sparseface.reporting.drawing import METHODS, band, figure, log_axis, shorten, show
from sparseface.reporting.page import CREDITS, Page, percent
from sparseface.reporting.text import for_spreadsheet


def write_evaluation(data: dict, folder: str | os.PathLike) -> Path:
    page = Page(
        folder, "evaluation", f"Accuracy on {'a folder of photos' if data['data'] == 'folder' else data['data']}"
    )
    page.text(
        f"{data['people']} people, seed {data['seed']}. Figures are percentages with 95% intervals, which treat "
        f"probes as independent. Rank-1 is the right person first; named also needs the score to pass the threshold.",
        CREDITS.get(data["data"], ""),
    )
    keys = "protocol", "method", "enrolled", "probes"
    page.table(
        [*map(str.capitalize, keys), "Rank-1", "Named"],
        [[*map(row.get, keys), percent(row["rank1"]), percent(row["named"])] for row in data["rows"]],
    )
    with (page.folder / "evaluation.csv").open("w", newline="", encoding="utf-8") as stream:
        header = [*keys, *(measure + end for measure in ("rank1", "named") for end in ("", "_low", "_high"))]
        rows = [[*map(row.get, keys), *np.round(row["rank1"] + row["named"], 4)] for row in data["rows"]]
        csv.writer(stream).writerows(map(for_spreadsheet, [header, *rows]))
    if data["strangers"]:
        page.text(
            "## Strangers", "On the standard split, with the data set's own strangers or else half the people enrolled."
        )
        page.table(
            ["Method", "Strangers tried", "Strangers named", "Right names", "Right names at 1% false accepts"],
            [
                [
                    method,
                    s["strangers"],
                    percent(s["false_accepts"]),
                    percent(s["named"]),
                    f"{100 * s['named_at_1_percent']:.1f}",
                ]
                for method, s in data["strangers"].items()
            ],
        )
    page.text("## Curves")
    _draw_curves(data, page.figure("curves", "CMC, open-set, occlusion and rotation curves"))
    if data["mistakes"]:
        page.text(
            "## Worst mistakes", f"The wrong first choices of {data['rows'][0]['method']} with the highest scores."
        )
        _draw_mistakes(data["mistakes"], page.figure("mistakes", "Probes, the true person and the person chosen"))
    page.save(data)
    return page.save_html()


def _draw_curves(data: dict, path: Path) -> None:
    with figure(path, 9, 6.4) as canvas:
        (cmc, strangers), sweeps = canvas.subplots(2, 2)
        first = data["rows"][0]["method"]
        hardest = min((row for row in data["rows"] if row["method"] == first), key=lambda row: row["rank1"][0])[
            "protocol"
        ]
        for row in (row for row in data["rows"] if row["protocol"] == hardest):
            label, colour = METHODS[row["method"]]
            cmc.plot(np.arange(len(row["cmc"])) + 1, 100 * np.array(row["cmc"]), "o-", color=colour, label=label)
        cmc.set(title=f"CMC on the hardest protocol, {hardest}", xlabel="rank", ylabel="right person within rank (%)")
        cmc.xaxis.set_major_locator(MaxNLocator(integer=True))
        for method, found in data["strangers"].items():
            strangers.plot(*100 * np.array(found["curve"]), color=METHODS[method][1])
        log_axis(strangers.xaxis, [0.1, 1, 10, 100])
        strangers.set(title="Open set", xlabel="strangers named (%)", ylabel="right names (%)", ylim=(0, 102))
        labels = ("Occlusion", "face covered (%)"), ("Rotation", "degrees")
        for axes, sweep, (title, unit) in zip(sweeps, data["sweeps"].values(), labels, strict=True):
            for method, rates in sweep["rank1"].items():
                band(axes, sweep["levels"], rates, *METHODS[method], scale=100)
            axes.set(title=title, xlabel=unit, ylabel="rank-1 (%)", ylim=(0, 102))
        canvas.legend(*cmc.get_legend_handles_labels(), loc="outside upper center", ncols=6)


def _draw_mistakes(mistakes: list[dict], path: Path) -> None:
    with figure(path, 9.5, 4.9) as canvas:
        grid = canvas.subplots(3, 8)
        for axes in grid[:, len(mistakes) :].flat:
            axes.set_axis_off()
        for column, mistake in zip(grid.T, mistakes, strict=False):
            titles = (
                f"{shorten(mistake['protocol'], 14)}\nscore {mistake['score']:.1f}",
                mistake["true"],
                mistake["chosen"],
            )
            for k, (axes, picture, title) in enumerate(zip(column, mistake["pictures"], titles, strict=True)):
                show(axes, picture, shorten(title, 13) if k else title)
        for axes, label in zip(grid[:, 0], ("probe", "true person", "chosen"), strict=True):
            axes.set_ylabel(label)
