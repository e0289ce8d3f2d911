"""The ``sparseface`` command. Commands import what they need when they run, so that help is instant."""

import gc
import os
import sys
from contextlib import suppress
from typing import Annotated, Any, NoReturn

from typer import Exit, Option, Typer

from sparseface.cli import album, demo, enroll, evaluate, identify, research, serve, verify
from sparseface.cli.console import note
from sparseface.errors import SparsefaceError

INTERRUPTED, PIPE_CLOSED = 130, 141  # the statuses that a shell gives for SIGINT and SIGPIPE
BLAS_THREADS = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
_PLAIN: dict[str, Any] = {
    "rich_markup_mode": None, "no_args_is_help": True, "add_completion": False, "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["-h", "--help"], "max_content_width": 110},
}  # fmt: skip
app = Typer(**_PLAIN)
gallery = Typer(
    help="List, remove and rename people.\n\n\b\nExample:\n  sparseface gallery list family.gallery", **_PLAIN
)

for command in (
    demo.demo,
    enroll.enroll,
    identify.identify,
    identify.explain,
    verify.verify,
    album.scan,
    album.faces,
    album.label,
    evaluate.evaluate,
    serve.serve,
    research.case,
    research.reproduce,
):
    app.command()(command)
for name, action in (
    ("list", enroll.list_people),
    ("remove", enroll.remove),
    ("rename", enroll.rename),
    ("compact", enroll.compact),
):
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
    _prepare_streams()
    for name in BLAS_THREADS:  # our own threads already fill the cores; read when NumPy is imported
        os.environ.setdefault(name, "1")
    for name, silent in ("OPENCV_FFMPEG_LOGLEVEL", "-8"), ("OPENCV_LOG_LEVEL", "SILENT"):  # we say what went wrong
        os.environ.setdefault(name, silent)
    gc.set_threshold(20_000)  # collecting among the objects that imports make took a quarter of the start-up
    try:
        try:
            app(prog_name="sparseface")
        finally:
            sys.stdout.flush()  # here, a full disk or a closed pipe can still be handled
    except BrokenPipeError:
        _exit_quietly(PIPE_CLOSED)
    except (SparsefaceError, OSError, MemoryError) as error:
        with suppress(OSError):
            note(f"error: {'out of memory; try fewer --jobs' if isinstance(error, MemoryError) else error}")
        _exit_quietly(2)
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer makes it status 1, which here means bad input
            _exit_quietly(PIPE_CLOSED)
        if stop.code == INTERRUPTED:  # a normal exit would wait for the threads at work
            os._exit(INTERRUPTED)
        raise
    finally:
        gc.freeze()  # nor need the exit search them


def _prepare_streams() -> None:
    """Files and pipes get UTF-8, whatever the code page. What is written to a closed stream is dropped."""
    for name in "stdout", "stderr":
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115 (open until the exit)
        stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        setattr(sys, name, stream)


def _exit_quietly(status: int) -> NoReturn:
    """At the exit, Python would try again to write what could not be written, and complain."""
    for stream in sys.__stdout__, sys.__stderr__:
        if stream:
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
