"""Lay out the README's example from ORL: people/ with five photos each of 20 people, and three probes/."""

import argparse
from pathlib import Path

from PIL import Image

from sparseface.datasets import load
from sparseface.errors import SparsefaceError
from sparseface.experiments.scenarios import scarf

parser = argparse.ArgumentParser(
    description=__doc__, epilog="Example: python data_scripts/make_example.py att_faces.zip"
)
parser.add_argument("orl", help="att_faces.zip, or its folder")
try:
    orl = load(parser.parse_args().orl)
    enrolled = orl[:200].select(photo=range(1, 6))
except SparsefaceError as error:
    parser.exit(2, f"error: {error}\n")
photos = zip(enrolled.names, enrolled.facts["photo"], enrolled.images, strict=True)
files = {f"people/{name}/{number}.png": image for name, number, image in photos}
covered, clean, stranger = orl.select(name=["s2", "s7", "s31"], photo=9).images
files |= {"probes/clean.png": clean, "probes/scarf.png": scarf(covered).image, "probes/stranger.png": stranger}
if taken := [name for name in files if Path(name).exists()]:
    parser.exit(2, f"error: {taken[0]} exists already\n")
for name, image in files.items():
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(name)
