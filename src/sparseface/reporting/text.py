"""Keep users' text as text, wherever it is shown."""

import re
from collections.abc import Iterable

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
