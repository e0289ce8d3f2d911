"""The report of ``evaluate``."""

import csv
import os
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from sparseface.reporting.drawing import METHODS, band, figure, log_axis, shorten, show
from sparseface.reporting.page import CREDITS, Page, percent
from sparseface.reporting.text import for_spreadsheet

COUNTS = {
    "enrolled": "Photos enrolled",
    "probes": "Probes",
    "people": "Their people",
    "strangers": "Strangers' photos",
    "stranger_people": "Their people",
}
SHARES = {
    "found": "Faces found",
    "rank1": "Rank 1",
    "named": "Right names",
    "misnamed": "Wrong names",
    "false_accepts": "Strangers named",
}


def write_evaluation(data: dict, folder: str | os.PathLike) -> Path:
    page = Page(
        folder, "evaluation", f"Accuracy on {'a folder of photos' if data['data'] == 'folder' else data['data']}"
    )
    page.text(
        f"Seed {data['seed']}, {'with' if data['networks'] else 'without'} the networks. Figures are percentages of "
        f"the probes, with 95% intervals that resample people. A face that was not found is a failure. Rank 1 is the "
        f"right person first; a right name also needs the score to pass the threshold. Strangers are the data set's "
        f"own, or else each probe once, with a fifth of the people, its own among them, left out. "
        f"`evaluation-probes.csv` has each probe's result.",
        CREDITS.get(data["data"], ""),
    )
    rows = data["rows"]
    page.table(
        ["Protocol", "Method", *SHARES.values(), "Right names at 1% false accepts"],
        [
            [
                row["protocol"],
                row["method"],
                *(percent(row[key]) for key in SHARES),
                f"{100 * row['named_at_1_percent']:.1f}",
            ]
            for row in rows
        ],
    )
    sizes = {
        row["protocol"]: [f"{row['enrolled']} of {row['offered']}", *map(row.get, list(COUNTS)[1:])] for row in rows
    }
    page.table(["Protocol", *COUNTS.values()], [[protocol, *counts] for protocol, counts in sizes.items()])
    keys = "protocol", "method", *COUNTS
    _write_csv(
        page.folder / "evaluation.csv",
        [*keys, *(share + end for share in SHARES for end in ("", "_low", "_high"))],
        [[*map(row.get, keys), *np.round([row[share] for share in SHARES], 4).flat] for row in rows],
    )
    outcomes = data["outcomes"]
    _write_csv(page.folder / "evaluation-probes.csv", list(outcomes[0]), [list(each.values()) for each in outcomes])
    page.text("## Curves")
    _draw_curves(data, page.figure("curves", "CMC, open-set, occlusion and rotation curves"))
    if data["mistakes"]:
        page.text(
            "## Worst mistakes", f"The wrong first choices of {data['rows'][0]['method']} with the highest scores."
        )
        _draw_mistakes(data["mistakes"], page.figure("mistakes", "Probes, the true person and the person chosen"))
    page.save({key: value for key, value in data.items() if key != "outcomes"})
    return page.save_html()


def _write_csv(path: Path, header: list[str], rows: list[list]) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(map(for_spreadsheet, [header, *rows]))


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
            strangers.plot(*100 * np.array(row["curve"]), color=colour)
        cmc.set(title=f"CMC on the hardest protocol, {hardest}", xlabel="rank", ylabel="right person within rank (%)")
        cmc.xaxis.set_major_locator(MaxNLocator(integer=True))
        log_axis(strangers.xaxis, [0.1, 1, 10, 100])
        strangers.set(
            title=f"Open set, {hardest}", xlabel="strangers named (%)", ylabel="right names (%)", ylim=(0, 102)
        )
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
