"""The ``sparseface`` command. Commands import what they need when they run, so that help is instant."""

import gc
import os
import sys
from typing import Annotated, Any

from typer import Exit, Option, Typer

from sparseface.cli import enroll, identify, research
from sparseface.cli.console import note
from sparseface.errors import SparsefaceError

_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None, "no_args_is_help": True, "add_completion": False, "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}  # fmt: skip
app = Typer(**_PLAIN)
gallery = Typer(
    help="List, remove and rename people.\n\n\b\nExample:\n  sparseface gallery list family.gallery", **_PLAIN
)

for command in (
    research.demo,
    enroll.enroll,
    identify.identify,
    identify.explain,
    research.evaluate,
    research.case,
    research.reproduce,
):
    app.command()(command)
for name, action in ("list", enroll.list_people), ("remove", enroll.remove), ("rename", enroll.rename):
    gallery.command(name)(action)
app.add_typer(gallery, name="gallery")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sparseface {version('sparseface')}")
        raise Exit


@app.callback()
def overview(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Name faces under scarves, sunglasses, hard light and bad alignment, and say unknown to strangers.

    \b
    Example:
      sparseface enroll family.gallery people/
      sparseface identify family.gallery holiday/
    """


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(20_000)  # collecting among the objects that imports make took a quarter of the start-up
    try:
        app(prog_name="sparseface")
    except (SparsefaceError, OSError) as error:
        note(f"error: {error}")
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C: threads may be deep in native code, where a normal exit aborts
            sys.stdout.flush()
            os._exit(130)
        raise
    finally:
        gc.freeze()  # nor need the exit search them
