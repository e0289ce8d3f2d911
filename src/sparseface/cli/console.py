"""Diagnostics, progress and start-up. All of it goes to stderr, so that stdout holds results alone."""

import logging
import sys
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from sparseface.reporting.text import for_terminal

if TYPE_CHECKING:
    from sparseface.parallel import Workers


def note(message: str) -> None:
    print(for_terminal(message), file=sys.stderr, flush=True)


def say(message: str) -> None:
    print(for_terminal(message), flush=True)


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def progress(items: Iterable, label: str, total: int | None) -> Iterable:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    def tracked() -> Iterable:
        columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        console = Console(stderr=True, soft_wrap=True)
        with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
            yield from bar.track(items, total, description=escape(label))

    return tracked()


def start(jobs: int = -1, scheduler: str | None = None) -> "Workers":
    """Prepare for real work, and return where it will run. A command owns its process, so it may set these."""
    import cv2
    from numba.core import event
    from PIL import Image

    from sparseface.parallel import Workers
    from sparseface.vision.formats import MAX_PIXELS

    class Announcer(event.Listener):
        announced = False

        def on_start(self, compilation: Any) -> None:
            if not self.announced:
                self.announced = True
                kept = compilation.data["dispatcher"].stats.cache_path
                later = "they are kept for next time" if kept else "a writable NUMBA_CACHE_DIR would keep them"
                note(f"Compiling kernels for this machine. It takes up to half a minute, and {later}.")

        def on_end(self, _: Any) -> None:
            """Nothing to add."""

    event.register("numba:compile", Announcer())
    cv2.setNumThreads(1)  # our own threads already fill the cores
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # Pillow's own limit refuses 200-megapixel phone photos
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about damaged metadata, in a file that they do not name
    if scheduler:
        logging.disable(logging.CRITICAL)  # Dask logs tracebacks of the failures that we report in a line
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    return Workers(jobs, scheduler, progress)
