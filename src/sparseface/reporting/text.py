"""Keep users' text as text, wherever it is shown."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

# Control characters, line separators, and the marks that reverse the direction of what follows.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, [ and * would be read as options of the line break before it.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
        ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    }
)  # fmt: skip


def for_terminal(text: str) -> str:
    """Control characters in a file name could move the cursor."""
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", for_terminal(text))


def for_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", for_terminal(text).translate(_LATEX))  # two hyphens would become a dash


def for_spreadsheet(cells: Iterable) -> list:
    """An apostrophe keeps a spreadsheet from running text as a formula. CSV is printed to terminals too."""
    return [for_terminal(re.sub(r"^(?=\s*[=+\-@])", "'", cell)) if isinstance(cell, str) else cell for cell in cells]


def columns(text: str) -> int:
    """How wide it is in a terminal."""
    letters = (letter for letter in for_terminal(text) if not unicodedata.combining(letter))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def padded(text: str, width: int) -> str:
    return text + " " * (width - columns(text))


def place_in_file(box: Sequence[int] | None, frame: int | None, start: float | None, end: float | None) -> str:
    place = " at {},{},{},{}".format(*box) if box and any(box[:2]) else ""
    if start is not None and end is not None:
        return f"{place} from {_clock(start)} to {_clock(end)}"
    return place if frame is None else f"{place} on page {frame + 1}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"
