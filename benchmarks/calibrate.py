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
    (found,) = robust.examine(atoms, [face])
    plain = replace(found, embedding=None)
    gradients = evidence.strength(plain)["gradients"][evidence.merit(atoms, plain).argmax()]
    if found.embedding is None:
        return gradients, -1.0
    return gradients, evidence.strength(found)["embedding"][evidence.merit(atoms, found).argmax()]


def main():
    remember_embeddings()
    bench, levels, decades = Bench(Workers()), defaultdict(list), defaultdict(list)
    for data, names in SETS.items():
        for name in names:
            gallery, probes, _ = protocols.build(faces(data), name, baboon(), SEED)
            outsiders = faces(data).select(role="strangers") if data == "LFW" else probes
            outsiders = outsiders.select(name=outsiders.people[::2])
            for people in (count for count in calibration.PEOPLE if count <= len(gallery.people)):
                draws, found = (1 if people == len(gallery.people) else 40 if people < 20 else 16), []
                for enrolled, _, strangers in draw_galleries(
                    gallery, probes, outsiders, people, draws, SEED, STRANGERS // draws
                ):
                    found += bench.workers.map(strengths, as_faces(strangers), bench.enrol(enrolled).model)
                level, tenfold = np.quantile(found, [1 - FITTED_RATE, 1 - 10 * FITTED_RATE], axis=0)
                print(data, name, people, len(found), level.round(3), (level - tenfold).round(3), flush=True)
                levels[people].append(level)
                decades[people].append(level - tenfold)
    worst = np.array([np.max(levels[people], axis=0) for people in calibration.PEOPLE])
    worst[-1] = worst[-2:].max(axis=0)  # only LFW has that many people
    decade = np.quantile(np.vstack(list(decades.values())), 0.8, axis=0)
    for k, scale in enumerate(calibration.TABLE):
        print(f'"{scale}": ({tuple(worst[:, k].round(3).tolist())}, {decade[k]:.3f}),')


if __name__ == "__main__":
    main()
