"""Tell from file names alone which data set a folder or zip holds, and who is in each file."""

import csv
import os
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparseface.errors import SparsefaceError
from sparseface.vision.files import File, find_files
from sparseface.vision.formats import IMAGE_SUFFIXES

AR, YALE_B, ORL, FOLDER = "AR", "Extended Yale B", "ORL", "folder"
CMU, MFR2, LONDON = "CMU", "MFR2", "London"
RENDERED = "rendered faces"
CROPPED = (AR, YALE_B, ORL, RENDERED)
RENDERED_MARK = "RENDERED.txt"
_EXTRAS = re.compile(r"(_Ambient|_(open|sunglasses)_[24])\.pgm$")  # images of known sets that are not to be used
ROLES = ("gallery", "probes", "strangers")


class Entry(NamedTuple):
    file: File
    name: str
    """Empty for a file whose place and name do not say who it shows."""
    facts: dict[str, Any]


def ar_facts(sex: str, condition: int) -> dict[str, Any]:
    return {"sex": sex, "condition": condition, "sitting": 1 + (condition > 13)}


def person_named(kind: str, name: str) -> str:
    """A name as the loader spells it. It reads AR's in any case, and with any padding."""
    match = re.fullmatch(r"([MW])-(\d{1,3})", name.upper()) if kind in (AR, RENDERED) else None
    return f"{match[1]}-{int(match[2]):03}" if match else unicodedata.normalize("NFC", name)


def _ar(file: File) -> Entry | None:
    match = re.fullmatch(r"([MW])-(\d{1,3})-(\d{1,2})\.BMP", file.name.upper())
    if not match or not 1 <= int(match[3]) <= 26:
        return None
    return Entry(file, person_named(AR, f"{match[1]}-{match[2]}"), ar_facts(match[1], int(match[3])))


def _yale_b(file: File) -> Entry | None:
    match = re.fullmatch(r"(yaleB\d\d)_P00A([+-]\d{3})E([+-]\d\d)\.pgm", file.name)
    if not match:
        return None
    angle = float(np.degrees(np.arccos(np.cos(np.radians([int(match[2]), int(match[3])])).prod())))
    return Entry(file, match[1], {"angle": angle, "subset": 1 + int(np.searchsorted([12.5, 25.5, 52, 78], angle))})


def _orl(file: File) -> Entry | None:
    match = re.fullmatch(r"(s\d\d?)/(\d\d?)\.pgm", "/".join(file.within[-2:]))
    return Entry(file, match[1], {"photo": int(match[2])}) if match else None


def _cmu(file: File) -> Entry | None:
    """Not its copies at half and quarter size, nor the camera glitches."""
    match = re.fullmatch(r"(\w+)_(left|right|straight|up)_([a-z]+)_(open|sunglasses)\.pgm", file.name)
    return Entry(file, match[1], {"pose": match[2], "expression": match[3], "eyes": match[4]}) if match else None


def _mfr2(labels: list[list[str]], file: File) -> Entry | None:
    match = re.fullmatch(r"(.+)_(\d{4})\.png", file.name)
    worn = [row[2] for row in labels if match and row[:2] == [match[1], str(int(match[2]))]]
    return Entry(file, match[1], {"mask": worn[0], "masked": worn[0] != "no-mask"}) if match and worn else None


def _london(labels: list[list[str]], file: File) -> Entry | None:
    match = re.fullmatch(r"(neutral|smiling)_front/(\d{3})_\d\d\.jpg", "/".join(file.within[-2:]))
    about = [row for row in labels if match and row[0] == match[2]]
    if not match or not about:
        return None
    return Entry(file, match[2], {"expression": match[1], "gender": about[0][2], "ethnicity": about[0][3]})


def _parsers(files: list[File]) -> Iterator[tuple[str, Callable[[File], Entry | None]]]:
    yield from {AR: _ar, YALE_B: _yale_b, ORL: _orl, CMU: _cmu}.items()
    labelled = {"mfr2_labels.txt": (MFR2, _mfr2), "london_info.csv": (LONDON, _london)}
    for file in files:
        if file.name in labelled:
            with file.open() as stream:
                lines = stream.read().decode("utf-8-sig", "replace").splitlines()
            kind, parse = labelled[file.name]
            yield kind, partial(parse, [[cell.strip() for cell in row] for row in csv.reader(lines) if len(row) > 2])


def _is_image(file: File) -> bool:
    return os.path.splitext(file.name)[1].lower() in IMAGE_SUFFIXES


def catalogue(path: str | os.PathLike) -> tuple[str, list[Entry]]:
    """The kind of data set, and its files. Anything unknown is read as one sub-folder per person."""
    files = list(find_files(path))
    for kind, parse in _parsers(files):
        entries = [entry for entry in map(parse, files) if entry]
        if not entries:
            continue
        known, homes = {entry.file for entry in entries}, {entry.file.within[:-1] for entry in entries if kind != ORL}
        strays = [f for f in files if f not in known and _is_image(f) and not _EXTRAS.search(f.name)]
        # If a user has added people beside a known set, it is a folder of people.
        if all(len(stray.within) < 2 or stray.within[:-1] in homes for stray in strays):
            rendered = any(file.name == RENDERED_MARK for file in files)
            return RENDERED if rendered else kind, entries + [Entry(stray, "", {}) for stray in strays]
    if not files:
        raise SparsefaceError(f"{path} holds no files")
    nested = [file.within for file in files if len(file.within) > 1]
    # Zipping a folder wraps the people in it.
    skip = int(bool(files[0].member) and len({p[0] for p in nested}) == 1 and any(len(p) > 2 for p in nested))
    split = set(ROLES[:2]) <= {place[skip] for place in nested} <= set(ROLES)
    # One folder of folders may be one person's albums or everyone's: naming nobody makes the user say which.
    unclear = len({p[skip] for p in nested}) == 1 and len({p[skip + 1] for p in nested if len(p) > skip + 2}) > 1
    entries = []
    for file in files:
        place = () if unclear else file.within[skip:]
        role = place[0] if split and len(place) > 1 else ""
        name = place[split] if len(place) > 1 + split else file.name if role == "strangers" else ""
        entries.append(Entry(file, unicodedata.normalize("NFC", name), {"role": role} if split else {}))
    return FOLDER, entries
