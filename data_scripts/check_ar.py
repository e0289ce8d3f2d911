"""Check your copy of the cropped AR faces. Exits with 1 if more is wrong than the known damage to W-027-14."""

import argparse

from sparseface.datasets import load
from sparseface.errors import SparsefaceError

parser = argparse.ArgumentParser(description=__doc__, epilog="Example: python data_scripts/check_ar.py AR_warp_zip/")
parser.add_argument("path", help="a folder or a zip")
try:
    faces = load(parser.parse_args().path)
except SparsefaceError as error:
    parser.exit(2, f"error: {error}\n")
if "condition" not in faces.facts:
    parser.exit(2, "error: no files are named like M-001-01.bmp\n")
expected = {f"{sex}-{person:03}-{k:02}" for sex in "MW" for person in range(1, 51) for k in range(1, 27)}
photos = zip(faces.names, faces.facts["condition"], faces.images, strict=True)
missing = sorted(expected - {f"{name}-{k:02}" for name, k, image in photos if image.shape[:2] == (165, 120)})
print(f"{faces.kind}: {len(missing)} of {len(expected)} photos are missing, unreadable or not 165x120.", *missing[:20])
parser.exit(int(bool(set(missing) - {"W-027-14"})))
