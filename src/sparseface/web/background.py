"""Run one scan at a time on a thread, so that it outlives the request and the page."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sparseface.errors import SparsefaceError
from sparseface.recognition.album import Album
from sparseface.recognition.scanning import ScanReport


@dataclass
class ScanStatus:
    state: Literal["idle", "running", "stopping", "stopped", "done", "failed"] = "idle"
    folder: str | None = None
    report: ScanReport = field(default_factory=ScanReport)
    error: str | None = None


class BackgroundScan:
    def __init__(self, album: Album) -> None:
        self.status, self._album, self._changing = ScanStatus(), album, threading.Lock()

    def start(self, folder: Path) -> None:
        with self._changing:
            if self.status.state in ("running", "stopping"):
                raise SparsefaceError(f"{self.status.folder} is being scanned; stop that first, or wait")
            self.status = ScanStatus("running", str(folder))
        threading.Thread(target=self._run, args=[folder, self.status], daemon=True).start()

    def stop(self) -> None:
        with self._changing:
            if self.status.state == "running":
                self.status.state = "stopping"

    def _run(self, folder: Path, status: ScanStatus) -> None:
        def progress(report: ScanReport) -> None:
            status.report = report

        try:
            status.report = self._album.scan(folder, progress=progress, stop=lambda: status.state == "stopping")
        except Exception as error:
            status.error = str(error) or type(error).__name__
            if not isinstance(error, SparsefaceError | OSError):
                raise
        finally:
            with self._changing:
                status.state = "failed" if status.error else "stopped" if status.report.stopped else "done"
