"""One look for every figure."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
    "#888888",
)
METHODS = {
    "l1": ("l1", GREY), "bagging": ("Bagging", ORANGE), "bolasso": ("Bolasso", PINK), "jobs": ("JOBS", BLUE),
    "structomp": ("structomp", SKY), "robust": ("robust", GREEN),
}  # fmt: skip
# For readers who see no colour at all, as on a grey print.
MARKERS = dict(zip(METHODS, "s^vodP", strict=True))
_OWN_COLOURS = RED, "black", "#882255", "#332288", "#999933"  # the last three are Paul Tol's
FORMATS = ("png", "pdf", "svg")
SCREEN_DPI, PRINT_DPI = 150, 300
_UNDATED: dict[str, dict] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}  # the same run gives the same file
Target = str | os.PathLike | list[Path]
_WIDE_FONTS = {"Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Arial Unicode MS"}


@contextmanager
def figure(paths: Target, width: float, height: float) -> Iterator[Any]:
    """A figure of that many inches, saved when the block ends, in the format of each path's suffix."""
    fonts = ["DejaVu Sans", *sorted(_WIDE_FONTS & set(font_manager.get_font_names()))]
    style = {
        "font.size": 9, "font.family": fonts, "axes.titlesize": 9.5,
        "axes.spines.top": False, "axes.spines.right": False,
        "legend.frameon": False, "lines.markersize": 3.5, "lines.linewidth": 1.4, "text.parse_math": False,
        # Publishers refuse matplotlib's default Type 3 fonts. In an SVG, outlines need no font at all.
        "pdf.fonttype": 42, "svg.fonttype": "path", "svg.hashsalt": "sparseface",
    }  # fmt: skip
    with rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Figure((width, height), layout="constrained")
        yield canvas
        for path in paths if isinstance(paths, list) else [Path(paths)]:
            path.parent.mkdir(parents=True, exist_ok=True)
            kind = path.suffix[1:].lower()
            options = {"dpi": PRINT_DPI, "metadata": _UNDATED[kind]} if kind in _UNDATED else {"dpi": SCREEN_DPI}
            content = io.BytesIO()  # writing to a file itself, Pillow misses that the disk took only part of a JPEG
            canvas.savefig(content, format=kind, **options)
            path.write_bytes(content.getvalue())


def look(method: str, position: int = 0) -> dict[str, Any]:
    """A method's label, colour and marker. A user's own method takes them by its position."""
    if method in METHODS:
        return {"label": METHODS[method][0], "color": METHODS[method][1], "marker": MARKERS[method]}
    # A legend leaves out a label that starts with an underscore.
    label = shorten(method, 24).replace("_", " _", method.startswith("_"))
    return {"label": label, "color": _OWN_COLOURS[position % len(_OWN_COLOURS)], "marker": "X*<>h"[position % 5]}


def show(axes: Any, image: np.ndarray, title: str = "", frame: str | None = None, white: float = 255) -> None:
    axes.imshow(image, cmap="gray", vmin=0, vmax=white)
    axes.set(xticks=[], yticks=[], title=title)
    axes.spines[:].set(visible=frame is not None, color=frame, linewidth=2.5)


def band(
    axes: Any, x: Sequence, estimates: Sequence, label: str, color: str | None = None, scale: float = 1, **line: Any
) -> None:
    """A curve with its 95% interval."""
    value, low, high = scale * np.array(estimates).T
    (curve,) = axes.plot(x, value, label=label, color=color, **{"marker": "o"} | line)
    axes.fill_between(x, low, high, color=curve.get_color(), alpha=0.13, linewidth=0)


def log_axis(axis: Any, ticks: Sequence[float]) -> None:
    """Plain numbers, because the default labels are mathtext, which is off so that names stay text."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_ticks([], minor=True)


def shorten(name: str, most: int = 18) -> str:
    return name if len(name) <= most else name[: most // 2] + "…" + name[most // 2 + 1 - most :]
