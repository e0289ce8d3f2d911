"""A report's tables as CSV and LaTeX."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from sparseface.reporting.text import for_latex, for_spreadsheet

_ENDS = ("", " low", " high")


class Figures(str):
    """A number or an interval as a reader sees it, which keeps its values for a spreadsheet."""

    values: list[float]

    @classmethod
    def of(cls, text: str, values: Sequence[float]) -> Self:
        self = cls(text)
        self.values = [float(f"{value:.5g}") for value in values]
        return self


def write_csv(path: Path, header: Sequence[str], rows: Sequence[Sequence]) -> None:
    """An interval takes three columns."""
    widths = [max((len(_values(row[k])) for row in rows), default=1) for k in range(len(header))]
    lines: list[list] = [[title + end for title, width in zip(header, widths, strict=True) for end in _ENDS[:width]]]
    for row in rows:
        padded = ([*_values(cell), None, None][:width] for cell, width in zip(row, widths, strict=True))
        lines.append([value for cells in padded for value in cells])
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(map(for_spreadsheet, lines))


def write_latex(path: Path, header: Sequence[str], rows: Sequence[Sequence]) -> None:
    """A ``tabular`` that needs no package."""
    numeric = (any(isinstance(row[k], Figures | int | float) for row in rows) for k in range(len(header)))
    columns = "".join("r" if each else "l" for each in numeric)
    titles, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (header, *rows))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", titles, r"\hline", *body, r"\hline", r"\end{tabular}"]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def _values(cell: Any) -> list:
    return cell.values if isinstance(cell, Figures) else [cell]


def _latex(cell: Any) -> str:
    return cell.replace("-", "$-$") if isinstance(cell, Figures) else for_latex(str(cell))
