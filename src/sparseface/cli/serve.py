"""``serve``: the web app."""

import threading
import webbrowser
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from sparseface.cli import options
from sparseface.cli.console import note, say, start
from sparseface.errors import SparsefaceError

_WEB_EXTRA = "fastapi", "uvicorn", "python_multipart"


def serve(
    gallery: options.GalleryFile,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    jobs: options.Jobs = -1,
) -> None:
    """Open a gallery in the browser, creating it if need be. Only this machine can connect.

    \b
    Example:
      sparseface serve family.gallery
    """
    if not all(map(find_spec, _WEB_EXTRA)):
        raise SparsefaceError("serve needs the web extra: pip install fastapi uvicorn python-multipart")
    start()
    from sparseface.web.server import Server

    server = Server(gallery, port, jobs)
    say(server.keys.url)
    note(f"Serving {gallery}. Whoever has that address on this machine can see and change it. Ctrl-C stops.")
    if not no_browser:  # opening some browsers returns only when they close
        threading.Thread(target=webbrowser.open, args=[server.keys.launch_url], daemon=True).start()
    server.run()
