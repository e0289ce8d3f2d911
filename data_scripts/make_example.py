"""Lay out the docs' examples: people/ with photos of 20 people, and three probes/. MFR2 gives photos, and ORL crops."""

import argparse
from pathlib import Path

from PIL import Image

from sparseface.datasets import load
from sparseface.errors import SparsefaceError
from sparseface.experiments.scenarios import scarf

PEOPLE = 20


def from_mfr2(faces):
    masked = faces.select(masked=True)
    first, second, stranger = (masked.select(name=faces.people[k]).images[0] for k in (0, 1, PEOPLE))
    enrolled = faces.select(name=faces.people[:PEOPLE], masked=False)
    return enrolled, {"masked1": first, "masked2": second, "stranger": stranger}


def from_orl(faces):
    covered, clean, stranger = faces.select(name=["s2", "s7", "s31"], photo=9).images
    enrolled = faces.select(name=faces.people[:PEOPLE], photo=range(1, 6))
    return enrolled, {"clean": clean, "scarf": scarf(covered).image, "stranger": stranger}


parser = argparse.ArgumentParser(description=__doc__, epilog="Example: python data_scripts/make_example.py mfr2.zip")
parser.add_argument("data", help="mfr2.zip or att_faces.zip, or its folder")
try:
    faces = load(parser.parse_args().data)
    enrolled, probes = (from_mfr2 if faces.kind == "MFR2" else from_orl)(faces)
except SparsefaceError as error:
    parser.exit(2, f"error: {error}\n")
photos = zip(enrolled.names, enrolled.files, enrolled.images, strict=True)
files = {f"people/{name}/{Path(file).stem}.png": image for name, file, image in photos}
files |= {f"probes/{name}.png": image for name, image in probes.items()}
if taken := [name for name in files if Path(name).exists()]:
    parser.exit(2, f"error: {taken[0]} exists already\n")
for name, image in files.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(name)
