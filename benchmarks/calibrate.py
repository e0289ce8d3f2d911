"""Fit the table in ``recognition/calibration.py``, through the whole pipeline. Needs the deep extra.

Only every second person serves as a stranger here. ``accuracy.py`` checks the result on the others.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from common import baboon, faces, remember_embeddings

from sparseface.experiments import protocols
from sparseface.experiments.evaluation import Bench, as_faces, draw_galleries
from sparseface.parallel import Workers
from sparseface.recognition import calibration, evidence, robust

SETS = {
    "Yale B": ("standard", "half", "block50", "moved20"),
    "ORL": ("standard", "one-photo", "scarf"),
    "LFW": ("standard",),
}
SEED, STRANGERS = 1, 1200
FITTED_RATE = 0.004  # well under the promised 1%, because strangers are not independent: some are look-alikes


def strengths(atoms, face):
    """The best candidate's evidence on each scale of the table; -1 on those that were not used."""
    (found,) = robust.examine(atoms, [face])
    values = {}
    for findings in found, replace(found, embedding=None):
        best = evidence.merit(atoms, findings).argmax()
        values |= {scale: people[best] for scale, people in evidence.strength(findings).items()}
    return [values.get(scale, -1.0) for scale in calibration.TABLE]


def main():
    remember_embeddings()
    bench, levels, decades = Bench(Workers()), defaultdict(list), []
    for data, names in SETS.items():
        for name in names:
            gallery, probes, _ = protocols.build(faces(data), name, baboon(), SEED)
            outsiders = faces(data).select(role="strangers") if data == "LFW" else probes
            outsiders = outsiders.select(name=outsiders.people[::2])
            for people in calibration.PEOPLE[:-1]:
                draws, found = 40 if people < 20 else 16, []
                for enrolled, _, strangers in draw_galleries(
                    gallery, probes, outsiders, people, draws, SEED, STRANGERS // draws
                ):
                    found += bench.workers.map(strengths, as_faces(strangers), bench.enrol(enrolled).model)
                level, tenfold = np.quantile(found, [1 - FITTED_RATE, 1 - 10 * FITTED_RATE], axis=0)
                print(data, name, people, len(found), level.round(3), flush=True)
                levels[people].append(level)
                decades.append(np.where(tenfold > -1, level - tenfold, np.nan))
    worst = np.array([np.max(own, axis=0) for own in levels.values()])
    # Only LFW has 79 people, with too few strangers to fit on: that size takes the level of 20, and is checked.
    worst = np.vstack([worst, worst[-1]])
    worst[1, 1] = worst[1:3, 1].max()  # a few pairs of look-alikes make the crops' level for 2 people too uncertain
    worst[1:, -1] = worst[1:, -1].max()  # photos are LFW's alone, so small galleries get no benefit of the doubt
    for scale, level, decade in zip(calibration.TABLE, worst.T, np.nanquantile(decades, 0.8, axis=0), strict=True):
        print(f'"{scale}": ({tuple(level.round(3).tolist())}, {decade:.3f}),')


if __name__ == "__main__":
    main()
