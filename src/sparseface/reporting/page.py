"""A report, written once as Markdown."""

import base64
import html
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from markdown_it import MarkdownIt

from sparseface.errors import SparsefaceError
from sparseface.reporting.drawing import FORMATS
from sparseface.reporting.tables import Figures, write_csv, write_latex
from sparseface.reporting.text import for_markdown

CREDITS = {
    "ORL": "Faces: the ORL database, AT&T Laboratories Cambridge (Samaria and Harter 1994).",
    "Extended Yale B": "Faces: Extended Yale B (Georghiades et al. 2001, Lee et al. 2005). A person's photos share "
    "one pose and sitting, which flatters fine features.",
    "AR": "Faces: cropped AR (Martinez and Benavente 1998, Martinez and Kak 2001).",
    "CMU": "Faces: CMU Face Images (Tom Mitchell 1997).",
    "MFR2": "Faces: MFR2, collected and labelled by Anwar and Raychowdhury (2020).",
    "London": "Faces: the Face Research Lab London Set (DeBruine and Jones 2017), CC BY 4.0.",
    "rendered faces": "These faces are rendered. They are not AR, and no evidence of accuracy.",
}
_STYLE = """body{font:16px/1.5 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem;color:#222}
img{max-width:100%}table{border-collapse:collapse;display:block;overflow-x:auto;font-variant-numeric:tabular-nums}
th,td{padding:.25rem .8rem;border-bottom:1px solid #ddd;text-align:left}"""


class Link(str):
    """A table's cell that leads to another page."""

    target: str

    @classmethod
    def to(cls, text: str, target: str) -> Self:
        self = cls(text)
        self.target = target
        return self


def number(value: float, digits: int = 2, scale: float = 1) -> str:
    return Figures.of(f"{scale * value:z.{digits}f}", [scale * value])


def interval(estimate: Sequence[float], digits: int = 2, scale: float = 1) -> str:
    value, low, high = (number(each, digits, scale) for each in estimate)
    return Figures.of(f"{value} ({low} to {high})", [scale * each for each in estimate])


def percent(estimate: Sequence[float]) -> str:
    return interval(estimate, 1, 100)


class Page:
    def __init__(self, folder: str | os.PathLike, name: str, title: str, figures: str = "png") -> None:
        """The page shows PNG figures. ``figures`` names a format in which each is saved as well."""
        if figures not in FORMATS:
            raise SparsefaceError(f"figures must be one of {', '.join(FORMATS)}, not {figures!r}")
        self.folder, self.name, self.title, self._formats = Path(folder), name, title, dict.fromkeys(["png", figures])
        self.folder.mkdir(parents=True, exist_ok=True)
        self._parts = [f"# {for_markdown(title)}"]

    def text(self, *markdown: str) -> None:
        self._parts += filter(None, markdown)

    def table(self, header: Sequence[str], rows: Iterable[Sequence], suffix: str | None = None) -> None:
        """With a ``suffix`` for their names, it is also written as CSV and LaTeX files."""
        rows = list(rows)
        lines = [[_markdown(cell) for cell in row] for row in (header, *rows)]
        lines.insert(1, ["---"] * len(header))
        self.text("\n".join("| " + " | ".join(line) + " |" for line in lines))
        if suffix:
            write_csv(self.folder / f"{self.name}-{suffix}.csv", header, rows)
            write_latex(self.folder / f"{self.name}-{suffix}.tex", header, rows)

    def figure(self, suffix: str, description: str) -> list[Path]:
        """Place a figure, and return where to save it."""
        paths = [self.folder / f"{self.name}-{suffix}.{kind}" for kind in self._formats]
        self.text(f"![{for_markdown(description)}]({paths[0].name})")
        return paths

    def record(self, run: dict) -> None:
        """End with what it takes to run this again."""
        given = {name: value for name, value in _plain(run["settings"]).items() if value not in (None, [])}
        settings = "; ".join(f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in given.items())
        versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
        self.text("## This run", for_markdown(f"Seed {run['seed']}; {settings}."), for_markdown(versions))

    def save(self, data: Any = None) -> Path:
        """Write the Markdown, and the data as JSON without its pictures."""
        if data is not None:
            (self.folder / f"{self.name}.json").write_text(json.dumps(_plain(data), ensure_ascii=False) + "\n", "utf-8")
        path = self.folder / f"{self.name}.md"
        path.write_text("\n\n".join(self._parts) + "\n", "utf-8")
        return path

    def save_html(self) -> Path:
        """The same page in one file, figures included."""
        markdown = MarkdownIt("js-default")  # tables on, raw HTML off
        tokens = markdown.parse("\n\n".join(self._parts))
        for image in (child for token in tokens for child in token.children or () if child.type == "image"):
            content = (self.folder / str(image.attrs["src"])).read_bytes()
            image.attrs["src"] = "data:image/png;base64," + base64.b64encode(content).decode()
        body, path = markdown.renderer.render(tokens, markdown.options, {}), self.folder / f"{self.name}.html"
        head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        head += f"<title>{html.escape(self.title)}</title>"
        path.write_text(f'<!doctype html><html lang="en">{head}<style>{_STYLE}</style>\n{body}</html>\n', "utf-8")
        return path


def _markdown(cell: Any) -> str:
    return f"[{for_markdown(cell)}]({cell.target})" if isinstance(cell, Link) else for_markdown(str(cell))


def _plain(value: Any) -> Any:
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if key not in ("picture", "pictures")}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
