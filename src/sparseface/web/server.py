"""Listen on loopback, and run the app there."""

import os
import socket

import uvicorn

from sparseface.errors import SparsefaceError
from sparseface.web.app import create_app
from sparseface.web.guard import Keys
from sparseface.web.workspace import Workspace

_GRACE = 2  # seconds for the requests under way to end, at the exit


class Server:
    """It listens from the moment it is made, so its address can be given out before :meth:`run`."""

    def __init__(self, gallery: str | os.PathLike, port: int = 0, jobs: int = -1) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            why = os.strerror(error.errno or 0)
            raise SparsefaceError(f"cannot listen on port {port} ({why}); --port 0 picks a free one") from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each small answer waits 40 ms
        try:
            self.workspace = Workspace(gallery, jobs)
        except BaseException:
            self._socket.close()
            raise
        self.keys = Keys(self._socket.getsockname()[1])
        config = uvicorn.Config(
            create_app(self.workspace, self.keys), lifespan="off", ws="none", proxy_headers=False, server_header=False,
            log_config=None, access_log=False, timeout_graceful_shutdown=_GRACE,  # a log would hold tokens and names
        )  # fmt: skip
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl-C or :meth:`stop`."""
        try:
            self._uvicorn.run([self._socket])
        finally:
            self.workspace.scan.stop()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
