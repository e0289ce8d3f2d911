"""A report, written once as Markdown."""

import base64
import html
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt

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


def interval(estimate: Sequence[float], digits: int = 2, scale: float = 1) -> str:
    value, low, high = (f"{scale * number:.{digits}f}" for number in estimate)
    return f"{value} ({low} to {high})"


def percent(estimate: Sequence[float]) -> str:
    return interval(estimate, 1, 100)


class Page:
    def __init__(self, folder: str | os.PathLike, name: str, title: str) -> None:
        self.folder, self.name, self.title = Path(folder), name, title
        self.folder.mkdir(parents=True, exist_ok=True)
        self._parts = [f"# {for_markdown(title)}"]

    def text(self, *markdown: str) -> None:
        self._parts += filter(None, markdown)

    def table(self, header: Sequence[str], rows: Iterable[Sequence]) -> None:
        lines = [[for_markdown(str(cell)) for cell in row] for row in (header, *rows)]
        lines.insert(1, ["---"] * len(header))
        self.text("\n".join("| " + " | ".join(line) + " |" for line in lines))

    def figure(self, suffix: str, description: str) -> Path:
        """Place a figure, and return where to save it."""
        path = self.folder / f"{self.name}-{suffix}.png"
        self.text(f"![{description}]({path.name})")
        return path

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


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if key != "pictures"}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value
