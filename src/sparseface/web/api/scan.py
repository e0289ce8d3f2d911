"""Scan and forget folders of the machine that the server runs on."""

import os
from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter
from pydantic import BaseModel

from sparseface.errors import SparsefaceError
from sparseface.web.api.people import Removed
from sparseface.web.background import ScanStatus
from sparseface.web.workspace import Served

router = APIRouter(tags=["scan"])


class Folder(BaseModel):
    folder: str

    @property
    def path(self) -> Path:
        text = self.folder.strip().strip('"')  # Windows puts a copied path in quotes
        if not text or "\0" in text:
            raise SparsefaceError("give the path of a folder")
        return Path(os.path.expanduser(text)).absolute()


@router.post("/scan", status_code=HTTPStatus.ACCEPTED)
def start(served: Served, folder: Folder) -> ScanStatus:
    """Start a scan. It goes on after the answer."""
    if not folder.path.exists():
        raise SparsefaceError(f"there is no folder at {folder.path}")
    served.scan.start(folder.path)
    return served.scan.status


@router.get("/scan")
def status(served: Served) -> ScanStatus:
    """The progress of the latest scan."""
    return served.scan.status


@router.delete("/scan")
def stop(served: Served) -> ScanStatus:
    """Stop after the file at hand. What was read is kept."""
    served.scan.stop()
    return served.scan.status


@router.post("/forget")
def forget(served: Served, folder: Folder) -> Removed:
    """Erase every face that was scanned under a folder."""
    return Removed(removed=served.album.forget(folder.path))
