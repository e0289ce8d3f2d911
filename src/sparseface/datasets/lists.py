"""Lists that say what to do with a data set's files: a split as CSV, and pairs in LFW's form."""

import csv
import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparseface.datasets import layouts
from sparseface.datasets.faces import Faces
from sparseface.errors import SparsefaceError, UnreadableImageError
from sparseface.vision.files import File, find_files
from sparseface.vision.images import read_image

COLUMNS = ("file", "name", "role")
_ROLES = {
    **dict.fromkeys(("gallery", "train", "training", "enrol", "enroll"), "gallery"),
    **dict.fromkeys(("probe", "probes", "test"), "probes"),
    **dict.fromkeys(("stranger", "strangers"), "strangers"),
}
_SEPARATORS = ",;\t|"


class Pairs(NamedTuple):
    """The two photos of pair k are ``first[k]`` and ``second[k]``."""

    first: Faces
    second: Faces

    @property
    def same(self) -> np.ndarray:
        return self.first.names == self.second.names


class _Row(NamedTuple):
    line: int
    file: str
    name: str
    role: str


def load_split(data: str | os.PathLike, split: str | os.PathLike) -> Faces:
    """The files of the folder or zip ``data`` that the CSV file ``split`` lists, with its names and roles."""
    endings: dict[tuple[str, ...], list[File]] = defaultdict(list)
    for file in find_files(data):
        place = _parts(f"{file.path.absolute()}/{file.member or ''}")
        for start in range(len(place)):
            endings[place[start:]].append(file)
    rows, images = dict[File, _Row](), []
    for row in _split_rows(split):
        where, wanted = f"{split}, line {row.line}", _parts(row.file)
        found = [file for file in endings[wanted] if _parts("/".join(file.within)) == wanted] or endings[wanted]
        if len(found) != 1:
            cause = f"fits {len(found)} files; give its folder too" if found else f"is not in {data}"
            raise SparsefaceError(f"{where}: {row.file!r} {cause}")
        if found[0] in rows:
            raise SparsefaceError(f"{where}: {row.file!r} is already on line {rows[found[0]].line}")
        try:
            images.append(read_image(found[0]).pixels)
        except UnreadableImageError as error:
            raise SparsefaceError(f"{where}: cannot read {row.file!r}: {error}") from error
        rows[found[0]] = row
    names, roles = np.array([(row.name, row.role) for row in rows.values()]).T
    return Faces(layouts.catalogue(data)[0], images, names, np.array(list(map(str, rows))), {"role": roles})


def read_pairs(path: str | os.PathLike, faces: Faces) -> Pairs:
    """Lines of ``NAME 1 2`` for one person, or ``NAME 1 OTHER 2`` for two. A number is the last in a file's name."""
    photos: dict[tuple[str, int], list[int]] = defaultdict(list)
    for k, (name, file) in enumerate(zip(faces.names.tolist(), faces.files.tolist(), strict=True)):
        if numbers := re.findall(r"\d+", Path(file).stem):
            photos[name, int(numbers[-1])].append(k)

    def photo(line: int, name: str, number: str) -> int:
        found = photos[layouts.person_named(faces.kind, name), int(number)]
        if len(found) != 1:
            count = f"{len(found)} photos" if found else "no photo"
            raise SparsefaceError(f"{path}, line {line}: the data have {count} of {name!r} numbered {int(number)}")
        return found[0]

    pairs: list[tuple[int, int]] = []
    for line, text in enumerate(_lines(path), 1):
        text = " ".join(filter(None, (cell.strip() for cell in _cells(text, "\t" if "\t" in text else ","))))
        match = re.fullmatch(r"(.+?) +(\d{1,9}) +(?:(.+?) +)?(\d{1,9})", text)
        if match:
            pairs.append((photo(line, match[1], match[2]), photo(line, match[3] or match[1], match[4])))
            if len(set(pairs[-1])) == 1:
                raise SparsefaceError(f"{path}, line {line}: a photo is paired with itself")
        # LFW's first line counts the folds and the pairs.
        elif text and not text.startswith("#") and (pairs or not re.fullmatch(r"\d+( +\d+)?", text)):
            raise SparsefaceError(f"{path}, line {line}: expected NAME 1 2, or NAME 1 OTHER 2; not {text[:80]!r}")
    listed = Pairs(*(faces[side] for side in np.array(pairs, int).reshape(-1, 2).T))
    if listed.same.all() or not listed.same.any():
        raise SparsefaceError(f"{path} needs both pairs of one person and pairs of two")
    return listed


def _split_rows(path: str | os.PathLike) -> list[_Row]:
    lines, rows = _lines(path), []
    for start, separator in ((k, each) for k in range(len(lines)) for each in _SEPARATORS):
        header = [cell.strip().lower() for cell in _cells(lines[start], separator)]
        if set(COLUMNS) <= set(header):
            break
    else:
        raise SparsefaceError(f"{path} needs a header line with the columns {', '.join(COLUMNS)}")
    for line, record in _records(path, lines[start + 1 :], separator, start + 1):
        cells = [unicodedata.normalize("NFC", cell.strip()) for cell in record]
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        file, name, role = ((cells + [""] * len(header))[header.index(column)] for column in COLUMNS)
        if role.lower() not in _ROLES:
            raise SparsefaceError(f"{path}, line {line}: the role must be gallery, probe or stranger, not {role!r}")
        name, role = " ".join(name.split()), _ROLES[role.lower()]
        if not name and role != "strangers":
            raise SparsefaceError(f"{path}, line {line}: {file!r} has no name")
        rows.append(_Row(line, file, name or file, role))
    if not {"gallery", "probes"} <= {row.role for row in rows}:
        raise SparsefaceError(f"{path} needs both gallery and probe rows")
    enrolled = {row.name for row in rows if row.role == "gallery"}
    for row in rows:
        if (row.name in enrolled) == (row.role == "strangers"):
            fault = "is a stranger, but in the gallery" if row.name in enrolled else "is a probe, but in no gallery row"
            raise SparsefaceError(f"{path}, line {row.line}: {row.name!r} {fault}")
    return rows


def _records(path: str | os.PathLike, lines: list[str], separator: str, skipped: int) -> list[tuple[int, list[str]]]:
    """Each with the line on which it ends. A quoted cell may hold line breaks."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [(skipped + reader.line_num, record) for record in reader]
    except csv.Error as error:
        raise SparsefaceError(f"{path}, line {skipped + reader.line_num}: {error}") from error


def _lines(path: str | os.PathLike) -> list[str]:
    try:
        return Path(path).read_text("utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise SparsefaceError(f"{path} is not UTF-8 text; save it as that, or as CSV UTF-8") from error


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))


def _parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", path)) if part not in ("", "."))
