"""Download ORL and Extended Yale B. Yale B is for research, and may not be passed on."""

import argparse

from sparseface.datasets.download import SOURCES, download
from sparseface.errors import SparsefaceError

parser = argparse.ArgumentParser(description=__doc__, epilog="Example: python data_scripts/download.py data/ orl")
parser.add_argument("folder")
parser.add_argument("names", nargs="+", choices=SOURCES)
arguments = parser.parse_args()
try:
    for name in arguments.names:
        print(download(name, arguments.folder))
except (SparsefaceError, OSError) as error:
    parser.exit(2, f"error: {error}\n")
