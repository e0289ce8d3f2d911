"""Measure verifying, grouping, tracks and a gallery of 100,000 faces, and write reports/albums/index.md.

Name parts (pairs, groups, tracks, budgets) to measure only those. The others keep their last figures.
"""

import json
import sys

import albums_budgets
import albums_groups
import albums_pairs
import albums_tracks
import cv2
from common import REPORTS, machine, remember_networks

from sparseface.reporting.page import CREDITS, Page

PARTS = {"pairs": albums_pairs, "groups": albums_groups, "tracks": albums_tracks, "budgets": albums_budgets}


def main(wanted):
    cv2.setNumThreads(1)
    remember_networks()
    last = REPORTS / "albums/index.json"
    fresh = {name: PARTS[name].measure() for name in wanted}
    figures = (json.loads(last.read_text()) if last.exists() else {}) | fresh
    page = Page(last.parent, "index", "Pairs, groups, tracks and large albums")
    page.text(f"Written by `make albums`, on {machine()}. Shares are in percent. A face that is not found is a miss.")
    for name, part in PARTS.items():
        if name in figures:
            part.write(page, figures[name])
    page.text(
        CREDITS["MFR2"], CREDITS["CMU"], "Faces: LFW (Huang et al. 2007), and RMFD, labelled by Wang et al. (2020)."
    )
    print(page.save(figures))


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
