"""``verify``: the command that needs no gallery."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sparseface.cli.console import say, start


class Format(StrEnum):
    table = "table"
    json = "json"


def verify(
    images: Annotated[tuple[Path, Path], Argument(metavar="IMAGE IMAGE", help="Two photos of one face each.")],
    far: Annotated[
        float | None, Option(metavar="RATE", help="The share of strangers' pairs that may pass.  [default: 0.01]")
    ] = None,
    format: Annotated[Format, Option(help="How to print the answer.")] = Format.table,
    cropped: Annotated[
        bool | None, Option("--cropped/--no-cropped", help="Each image is a face and nothing else.", show_default=False)
    ] = None,
) -> None:
    """Say whether two photos show the same person. Either answer exits with 0.

    \b
    Example:
      sparseface verify passport.jpg masked.jpg
    """
    start()
    from sparseface.recognition.recognizer import Recognizer

    answer = Recognizer(far=far).verify(*images, cropped=cropped)
    if format is Format.json:
        print(json.dumps(asdict(answer)))
    else:
        verdict = "same" if answer.same else "unsure" if answer.reason else "different"
        say(f"{'answer':10} {'score':>6} {'needs':>5}")
        say(f"{verdict:10} {answer.score:6.2f} {answer.threshold:5.2f}  {answer.reason or ''}".rstrip())
