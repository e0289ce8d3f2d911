"""Crops of a gallery's faces, and a table of them."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from sparseface.recognition.album import Album
from sparseface.recognition.listing import AlbumFace
from sparseface.reporting.saving import write_new
from sparseface.reporting.text import for_spreadsheet

COLUMNS = "id", "file", "status", "name", "score", "group", "x", "y", "width", "height", "frame", "start", "end"


def cells(face: AlbumFace) -> list:
    box = face.box or [None] * 4
    return [face.id, face.file, face.status, face.name, face.score, face.group, *box, face.frame, face.start, face.end]


def export(album: Album, faces: Sequence[AlbumFace], folder: str | Path) -> Path:
    """Write each face as ``NAME-ID.jpg``, and ``faces.csv``, whose path is returned. No file is replaced."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*COLUMNS, "crop"])
    for face in faces:
        who = face.name or (f"group{face.group}" if face.group else "unknown")
        crop = write_new(album.thumbnail(face.id), Path(folder), who, f"-{face.id}.jpg")
        table.writerow(for_spreadsheet([*cells(face), crop.name]))
    return write_new(text.getvalue().encode(), Path(folder), "faces", ".csv")
