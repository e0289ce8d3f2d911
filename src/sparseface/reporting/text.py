"""Keep users' text as text, wherever it is shown."""

import re
from collections.abc import Iterable


def for_terminal(text: str) -> str:
    """Control characters in a file name could move the cursor."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", for_terminal(text))


def for_spreadsheet(cells: Iterable) -> list:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell for cell in cells]
