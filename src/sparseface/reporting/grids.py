"""A method's accuracy over a grid of its settings: curves for one setting, and heat maps for more."""

from typing import Any

import numpy as np

from sparseface.reporting.drawing import BLUE, ORANGE, Target, band, figure
from sparseface.reporting.page import Page, percent

_TITLES = {"lam": "relative lambda", "patch": "patch side", "project": "features m", "views": "views K", "ratio": "L/m"}
_FACES = {"held_out": "training faces, held out", "probes": "probes"}


def in_words(settings: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in settings.items())


def add_grids(page: Page, grids: list[dict]) -> None:
    if grids:
        page.text(
            "## Settings",
            "Each setting was chosen on the training faces alone: a third of them held out in turn, and damaged as the "
            "probes are. The other tables and curves use that choice. The probes' figures for the other settings are "
            "for study: to report the best of them would be to tune on the test.",
        )
    for number, grid in enumerate(grids, 1):
        cells, title = grid["settings"], f"{grid['method']}, {grid['protocol']}"
        varied = [name for name in cells[0] if len({cell[name] for cell in cells}) > 1]
        page.text("No training photo could be held out below, so the first setting was taken." * (not grid["held_out"]))
        _draw(grid, varied, title, page.figure(f"grid{number}", f"Rank 1 over the settings of {title}"))
        rates = {key: grid[key] for key in _FACES if grid[key]}
        page.table(
            [*(_TITLES[name] for name in varied), *(f"Rank 1 on {_FACES[key]}" for key in rates), "Chosen"],
            [
                [*map(cell.get, varied), *(percent(each[k]) for each in rates.values()), "yes" * (k == grid["chosen"])]
                for k, cell in enumerate(cells)
            ],
            f"grid{number}",
        )


def _draw(grid: dict, varied: list[str], title: str, path: Target) -> None:
    """The last setting runs across. The cells come in that order."""
    *down, across = varied
    columns = list(dict.fromkeys(cell[across] for cell in grid["settings"]))
    rows = [", ".join(f"{cell[name]:g}" for name in down) for cell in grid["settings"][:: len(columns)]]
    rates = {_FACES[key]: np.array(grid[key]) for key in _FACES if grid[key]}
    size = (max(8.5, 3 + 0.9 * len(columns)), 1.7 + 0.4 * len(rows)) if down else (6, 3.5)
    with figure(path, *size) as canvas:
        canvas.suptitle(f"{title} (chosen: {in_words({n: grid['settings'][grid['chosen']][n] for n in varied})})")
        if not down:
            _curves(canvas.subplots(), columns, rates, grid["chosen"], _TITLES[across])
            return
        low, high = (100 * extreme([each[:, 0] for each in rates.values()]) for extreme in (np.min, np.max))
        low = max(min(low, high - 1), 0)
        panels = canvas.subplots(1, len(rates), sharey=True, squeeze=False)[0]
        for axes, (faces, estimates) in zip(panels, rates.items(), strict=True):
            values = 100 * estimates[:, 0].reshape(len(rows), -1)
            image = axes.imshow(values, cmap="cividis", vmin=low, vmax=max(high, 1), origin="lower", aspect="auto")
            for k, ((y, x), value) in enumerate(np.ndenumerate(values)):
                ink = "black" if image.norm(value) > 0.5 else "white"
                ring = {"boxstyle": "round", "fill": False, "edgecolor": ink} if k == grid["chosen"] else None
                axes.text(x, y, f"{value:.1f}", ha="center", va="center", color=ink, fontsize=8, bbox=ring)
            axes.set_xticks(range(len(columns)), [f"{value:g}" for value in columns])
            axes.set_yticks(range(len(rows)), rows)
            axes.set(title=faces, xlabel=_TITLES[across])
        panels[0].set_ylabel(", ".join(_TITLES[name] for name in down))
        canvas.colorbar(image, ax=list(panels), label="rank 1 (%)")


def _curves(axes: Any, values: list[float], rates: dict[str, np.ndarray], chosen: int, title: str) -> None:
    order = np.argsort(values)
    for (faces, estimates), colour, marker in zip(rates.items(), (BLUE, ORANGE), "os", strict=False):
        band(axes, range(len(values)), estimates[order].tolist(), faces, colour, 100, marker=marker)
    axes.axvline(order.tolist().index(chosen), color="black", linestyle=":", linewidth=1, label="chosen")
    axes.set_xticks(range(len(values)), [f"{values[k]:g}" for k in order])
    axes.set(xlabel=title, ylabel="rank 1 (%)")
    axes.figure.legend(loc="outside lower center", ncols=3)
