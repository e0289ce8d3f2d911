"""Fetch the public data sets. Nothing calls this unless the user asks."""

import os
from pathlib import Path

import pooch

from sparseface.errors import SparsefaceError

SOURCES = {
    "orl": (
        "https://www.cl.cam.ac.uk/Research/DTG/attarchive/pub/data/att_faces.zip",
        "509d763bd2276aa054d260d7f1000e8be212738134f2f83d8ff13bc2adf1c8ec",
    ),
    "yale-b": (
        "https://web.archive.org/web/20220127084451id_/http://vision.ucsd.edu/extyaleb/CroppedYaleBZip/CroppedYale.zip",
        "8bbabf3836d077d60626c9ee3c54c2d2851a8d2c15c8b7e13b9bc162e86ea573",
    ),
}


def download(name: str, folder: str | os.PathLike) -> Path:
    """Download a zip of ``SOURCES`` into ``folder``, unless it is there, and check its SHA-256. No file is replaced."""
    url, digest = SOURCES[name]
    path = Path(folder, url.rsplit("/", 1)[1]).expanduser()
    # pooch would take another file of that name for a stale copy, and replace it.
    if os.path.lexists(path) and not (path.is_file() and pooch.file_hash(str(path)) == digest):
        raise SparsefaceError(f"{path} exists and is not the published {name} zip. Move it, or give another folder")
    try:
        return Path(pooch.retrieve(url, f"sha256:{digest}", path.name, path.parent))
    except (OSError, ValueError) as error:
        raise SparsefaceError(f"could not download {name} from {url}: {error}") from error
