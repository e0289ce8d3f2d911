"""The reports of ``evaluate``: identification, and pairs."""

import os
from pathlib import Path

import numpy as np
from matplotlib.ticker import MaxNLocator

from sparseface.reporting import grids
from sparseface.reporting.drawing import Target, band, figure, log_axis, look, shorten, show
from sparseface.reporting.page import CREDITS, Page, number, percent
from sparseface.reporting.tables import write_csv
from sparseface.reporting.text import for_markdown

COUNTS = {
    "enrolled": "Photos enrolled",
    "probes": "Probes",
    "people": "Their people",
    "strangers": "Strangers' photos",
    "stranger_people": "Strangers",
}
SHARES = {
    "found": "Faces found",
    "rank1": "Rank 1",
    "named": "Right names",
    "misnamed": "Wrong names",
    "false_accepts": "Strangers named",
}
PAIR_SHARES = {
    "found": "Faces found",
    "accepted": "True accepts",
    "false_accepts": "False accepts",
    "accepted_at_1_percent": "True accepts at 1% false",
}


def write_evaluation(data: dict, folder: str | os.PathLike, figures: str = "png") -> Path:
    """The report of ``evaluate``."""
    page = Page(folder, "evaluation", f"Accuracy on {_subject(data)}", figures)
    page.text(
        f"Seed {data['seed']}, {'with' if data['networks'] else 'without'} the networks. Figures are percentages of "
        f"the probes, with 95% intervals that resample people. A face that was not found is a failure. Rank 1 is the "
        f"right person first; a right name also needs the score to pass the threshold. Strangers are the data set's "
        f"own, or else each probe once, with a fifth of the people, its own among them, left out. "
        f"`evaluation-probes.csv` has each probe's result.",
        CREDITS.get(data["data"], ""),
    )
    rows = data["rows"]
    settings = ["Settings"] * any(row["settings"] for row in rows)
    page.table(
        ["Protocol", "Method", *settings, *SHARES.values(), "Right names at 1% false accepts"],
        [
            [
                row["protocol"], row["method"], *(grids.in_words(row["settings"]) for _ in settings),
                *(percent(row[key]) for key in SHARES), number(row["named_at_1_percent"], 1, 100),
            ]
            for row in rows
        ],
        "results",
    )  # fmt: skip
    sizes = {
        row["protocol"]: [f"{row['enrolled']} of {row['offered']}", *map(row.get, list(COUNTS)[1:])] for row in rows
    }
    page.table(["Protocol", *COUNTS.values()], [[protocol, *counts] for protocol, counts in sizes.items()], "counts")
    keys = "protocol", "method", *COUNTS
    write_csv(
        page.folder / "evaluation.csv",
        [*keys, *(share + end for share in SHARES for end in ("", "_low", "_high"))],
        [[*map(row.get, keys), *np.round([row[share] for share in SHARES], 4).flat] for row in rows],
    )
    _write_outcomes(page.folder / "evaluation-probes.csv", data["outcomes"])
    grids.add_grids(page, data["grids"])
    page.text("## Curves")
    _draw_curves(data, page.figure("curves", "CMC, open-set, occlusion and rotation curves"))
    if data["mistakes"]:
        page.text(
            "## Worst mistakes",
            f"The wrong first choices of {for_markdown(rows[0]['method'])} with the highest scores.",
        )
        _draw_mistakes(data["mistakes"], page.figure("mistakes", "Probes, the true person and the person chosen"))
    return _finish(page, data)


def write_pairs(data: dict, folder: str | os.PathLike, figures: str = "png") -> Path:
    """The report of ``evaluate_pairs``."""
    page, rows = Page(folder, "pairs", f"Verification on {_subject(data)}", figures), data["rows"]
    page.text(
        f"{data['same']:,} pairs of one person and {data['different']:,} of two. Figures are percentages, with 95% "
        f"intervals that resample the first photo's person. A pair in which a face was not found is rejected. The "
        f"threshold for 1% false accepts is set on these very pairs. `pairs-scores.csv` has each pair's score.",
        CREDITS.get(data["data"], ""),
    )
    page.table(
        ["Method", "Threshold", *PAIR_SHARES.values(), "Area under the ROC"],
        [
            [row["method"], number(row["threshold"]), *(percent(row[k]) for k in PAIR_SHARES), number(row["area"], 4)]
            for row in rows
        ],
        "results",
    )
    _write_outcomes(page.folder / "pairs-scores.csv", data["outcomes"])
    least = 100 / data["different"]
    with figure(page.figure("roc", "ROC curves"), 8.5, 3.8) as canvas:
        whole, strict = canvas.subplots(1, 2, sharey=True)
        for k, row in enumerate(rows):
            for axes in whole, strict:
                axes.plot(*100 * np.array(row["roc"]), markevery=0.15, **look(row["method"], k))
        log_axis(strict.xaxis, [tick for tick in (0.01, 0.1, 1, 10, 100) if tick >= least])
        whole.set(title="ROC", xlabel="false accepts (%)", ylabel="true accepts (%)", ylim=(0, 102))
        strict.set(title="ROC, on a log scale", xlabel="false accepts (%)", xlim=(min(least, 10), 100))
        canvas.legend(*whole.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return _finish(page, data)


def _subject(data: dict) -> str:
    return "a folder of photos" if data["data"] == "folder" else data["data"]


def _write_outcomes(path: Path, outcomes: list[dict]) -> None:
    write_csv(path, list(outcomes[0]), [list(each.values()) for each in outcomes])


def _finish(page: Page, data: dict) -> Path:
    page.record(data["run"])
    page.save({key: value for key, value in data.items() if key != "outcomes"})
    return page.save_html()


def _draw_curves(data: dict, path: Target) -> None:
    with figure(path, 9, 6.4) as canvas:
        (cmc, strangers), sweeps = canvas.subplots(2, 2)
        first = data["rows"][0]["method"]
        hardest = min((row for row in data["rows"] if row["method"] == first), key=lambda row: row["rank1"][0])[
            "protocol"
        ]
        for k, row in enumerate(row for row in data["rows"] if row["protocol"] == hardest):
            cmc.plot(np.arange(len(row["cmc"])) + 1, 100 * np.array(row["cmc"]), **look(row["method"], k))
            strangers.plot(*100 * np.array(row["curve"]), markevery=5, **look(row["method"], k))
        cmc.set(title=f"CMC on the hardest protocol, {hardest}", xlabel="rank", ylabel="right person within rank (%)")
        cmc.xaxis.set_major_locator(MaxNLocator(integer=True))
        log_axis(strangers.xaxis, [0.1, 1, 10, 100])
        strangers.set(
            title=f"Open-set ROC, {hardest}", xlabel="strangers named (%)", ylabel="right names (%)", ylim=(0, 102)
        )
        labels = ("Occlusion", "face covered (%)"), ("Rotation", "degrees")
        for axes, sweep, (title, unit) in zip(sweeps, data["sweeps"].values(), labels, strict=True):
            for k, (method, rates) in enumerate(sweep["rank1"].items()):
                band(axes, sweep["levels"], rates, scale=100, **look(method, k))
            axes.set(title=title, xlabel=unit, ylabel="rank-1 (%)", ylim=(0, 102))
        canvas.legend(*cmc.get_legend_handles_labels(), loc="outside upper center", ncols=6)


def _draw_mistakes(mistakes: list[dict], path: Target) -> None:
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
