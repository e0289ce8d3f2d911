"""Measure accuracy beside dlib and LBPH, with and without the deep extra, and write reports/accuracy.

The peers take most of the time. While the probes are unchanged, ``--keep-peers`` reuses their figures in the report.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import REPORTS, ask_recogniser, baboon, faces, python_of, remember_embeddings
from skimage.data import brick

from sparseface.experiments import protocols
from sparseface.experiments.evaluation import Bench, draw_galleries, open_set, thin
from sparseface.experiments.statistics import mean, share
from sparseface.parallel import Workers
from sparseface.recognition import robust
from sparseface.reporting.page import CREDITS, Page, interval, percent

SEED = 21  # the constants were chosen on seed 1, with the baboon
# Rank-1 targets; a pair is without and with the deep extra.
TARGETS = {
    "Yale B": {
        "half": 99.7, "standard": 99, "block50": 99.7, "block80": 99, "block90": 92, "black70": 99, "white70": 99,
        "smooth70": 99, "face30": 99, "noise70": 95.5, "moved20": 99, "moved20+block30": 95, "zoomed15": None,
        "hard-light": 99, "hard-light+block50": 96, "unbalanced": 93, "adversary40": 98,
    },
    "ORL": {
        "standard": (98, 99.5), "block40": 96, "black50": None, "white50": None, "adversary40": 93,
        "one-photo": (82, 99.5),
    },
    "LFW": {"standard": (60, 99)},
}  # fmt: skip
ROWS = [(data, name) for data in TARGETS for name in TARGETS[data]]
OPEN_TARGETS = {
    ("Yale B", "standard"): 99,
    ("Yale B", "block50"): 98,
    ("ORL", "standard"): 88,
    ("ORL", "block40"): None,
    ("LFW", "standard"): (None, 93),
}
ABLATED = [("Yale B", name) for name in ("block90", "face30", "noise70", "moved20+block30", "unbalanced")]
ABLATED += [("ORL", "one-photo"), ("ORL", "adversary40"), ("LFW", "standard")]
bench = Bench(Workers())
KEPT = json.loads((REPORTS / "accuracy/index.json").read_text()) if "--keep-peers" in sys.argv else None


def trial(data, name, occluder=None, seed=SEED):
    return protocols.build(faces(data), name, baboon() if occluder is None else occluder, seed)


def rank1(gallery, probes, without=()):
    return share(bench.answer(bench.enrol(gallery, without=without), probes).right)


def strangers(data, name, people, held_out):
    """With ``held_out``, only the people who were not strangers in ``calibrate.py``."""
    gallery, probes, _ = trial(data, name)
    outsiders = faces(data).select(role="strangers") if data == "LFW" else probes
    outsiders = outsiders.select(name=outsiders.people[1::2]) if held_out else outsiders
    draws, known, unknown = 1 if people == len(gallery.people) else 30 if people < 10 else 10, [], []
    for enrolled, own, others in draw_galleries(gallery, probes, outsiders, people, draws, SEED, 1500 // draws):
        recognizer = bench.enrol(enrolled)
        known.append(bench.answer(recognizer, own))
        unknown.append(bench.answer(recognizer, others))
    return open_set(known, unknown)


def measure():
    """What is measured both with and without the deep extra."""
    halves = {"Yale B": 19, "ORL": 20, "LFW": 79}
    return {
        "rank1": [rank1(*trial(*row)[:2]) for row in ROWS],
        "open": [strangers(data, name, halves[data], False) for data, name in OPEN_TARGETS],
        "sizes": {
            data: {n: strangers(data, "standard", n, True) for n in (1, 2, 20, 79)[: 3 + (data == "LFW")]}
            for data in TARGETS
        },
    }


def with_deep():
    """Runs in dlib's environment, so that dlib too gets the faces that its own detector finds."""
    remember_embeddings()
    if KEPT:
        return measure() | {key: KEPT["deep"][key] for key in ("dlib", "dlib_open")}
    trials = [trial(*row)[:2] for row in ROWS]
    *closed, outside = ask_recogniser("dlib", [*trials, (trials[-1][0], faces("LFW").select(role="strangers"))])
    named = closed[-1]["right"] & (
        np.array(closed[-1]["distances"]) < np.quantile(outside["distances"], 0.01, method="lower")
    )
    return measure() | {"dlib": [share(found["right"]) for found in closed], "dlib_open": float(named.mean())}


def overlap(name):
    gallery, probes, truths = trial("Yale B", name)
    masks = list(
        bench.workers.map(lambda model, image: model.explain(image).mask, probes.images[::3], bench.enrol(gallery))
    )
    return mean(
        [(m & t).sum() / (m | t).sum() for m, t in zip(masks, truths[::3], strict=True)]
        if truths
        else np.mean(masks, axis=(1, 2))
    )


def judged(value, target, deep):
    target = target[deep] if isinstance(target, tuple) else target
    return "" if target is None else f"{target}" + ", missed" * (round(100 * value, 1) < target)


def write(found):
    page, both = Page(REPORTS / "accuracy", "index", "Accuracy"), (found["base"], found["deep"])
    page.text(
        f"Written by `make accuracy`, with one default configuration and seed {SEED}. Percentages have 95% "
        f"intervals that treat probes as independent, which they are not quite. "
        f"[docs/datasets.md](../../docs/datasets.md) defines the protocols. The method's constants were chosen on "
        f"these same people with seed 1 and the baboon, so the rows without random damage are not held out. No "
        f"figure here is from AR.",
        "## Rank-1",
        "dlib is its ResNet with 5-point alignment and nearest neighbour; LBPH is OpenCV's with defaults. Both get "
        "the same probes. *Unseen* repeats a row with another seed and scikit-image's `brick` as the occluder.",
    )
    page.table(
        ["Data", "Protocol", "sparseface", "Target", "Unseen", "With deep", "Target", "dlib", "LBPH"],
        [
            [
                data,
                name,
                percent(base),
                judged(base[0], TARGETS[data][name], 0),
                f"{100 * unseen[0]:.1f}" if unseen else "",
                percent(deep),
                judged(deep[0], TARGETS[data][name], 1),
                f"{100 * dlib[0]:.1f}",
                f"{100 * lbph[0]:.1f}",
            ]
            for (data, name), base, deep, unseen, dlib, lbph in zip(
                ROWS, *(b["rank1"] for b in both), found["unseen"], both[1]["dlib"], found["lbph"], strict=True
            )
        ],
    )
    page.text("## Strangers", "Half the people enrolled, in 10 draws; on LFW all 79, against its 200 strangers.")
    page.table(
        [
            "Data",
            "Protocol",
            "Deep",
            "Right names at 1% false accepts",
            "Target",
            "At the default threshold",
            "Strangers named there",
        ],
        [
            [
                *row,
                "yes" * deep,
                f"{100 * s['named_at_1_percent']:.1f}",
                judged(s["named_at_1_percent"], target, deep),
                percent(s["named"]),
                percent(s["false_accepts"]),
            ]
            for deep in (0, 1)
            for (row, target), s in zip(OPEN_TARGETS.items(), both[deep]["open"], strict=True)
        ],
    )
    page.text(
        f"On LFW, dlib gives {100 * both[1]['dlib_open']:.1f}% right names at 1% false accepts.",
        "By the size of the gallery, at the default threshold, with only the strangers that the calibration did not "
        "see. At most 1% may be named.",
    )
    page.table(
        [
            "Data",
            "People",
            "Strangers tried",
            "Strangers named",
            "Right names",
            "Strangers named, deep",
            "Right names, deep",
        ],
        [
            [
                data,
                n,
                s["strangers"],
                *(
                    percent(each[key])
                    for each in (s, both[1]["sizes"][data][str(n)])
                    for key in ("false_accepts", "named")
                ),
            ]
            for data, sizes in both[0]["sizes"].items()
            for n, s in sizes.items()
        ],
    )
    page.text(
        "## Occlusion masks",
        "Mean IoU with the true block on every third Yale B probe; the target is 0.8. For `standard`, the share of "
        "a clean face that is masked.",
    )
    page.table(["Protocol", "IoU"], [[name, interval(value)] for name, value in found["masks"].items()])
    page.text(
        "## Ablation",
        "Rank-1 with one step left out, on at most 250 probes. [docs/methods.md](../../docs/methods.md) describes "
        "the steps.",
    )
    page.table(
        ["Without", *(" ".join(row) for row in ABLATED)],
        [[step, *(f"{100 * v[0]:.1f}" for v in row)] for step, row in found["ablation"].items()],
    )
    page.text(
        "[The report of `evaluate` on ORL](orl/evaluation.md) adds curves, the papers' methods and the worst mistakes.",
        CREDITS["ORL"], CREDITS["Extended Yale B"],
        "Faces: Labeled Faces in the Wild (Huang et al. 2007), a sample at 150x150.",
    )  # fmt: skip
    print(page.save(found))


def main():
    def in_dlibs_environment(python):
        return json.loads(
            subprocess.check_output(
                [python, __file__, "--deep", *sys.argv[1:]], env=os.environ | {"SPARSEFACE_DEEP": "1"}
            )
        )

    os.environ["SPARSEFACE_DEEP"] = "0"
    with ThreadPoolExecutor() as pool:
        deep = pool.submit(in_dlibs_environment, python_of("dlib"))
        lbph = None if KEPT else pool.submit(ask_recogniser, "LBPH", [trial(*row)[:2] for row in ROWS])
        found = {
            "base": measure(),
            "masks": {
                name: overlap(name)
                for name in ("standard", "block30", "block50", "black30", "white50", "smooth30", "face30")
            },
        }
        random = (*protocols.DAMAGES, "half", "unbalanced")
        found["unseen"] = [
            rank1(*trial(*row, brick(), SEED + 1)[:2]) if any(word in row[1] for word in random) else None
            for row in ROWS
        ]
        small = [(gallery, thin(probes, 250)) for gallery, probes, _ in (trial(*row) for row in ABLATED)]
        found["ablation"] = {step: [rank1(*pair, [step]) for pair in small] for step in ("nothing", *robust.STEPS[:-1])}
        write(
            found
            | {
                "deep": deep.result(),
                "lbph": [share(answers["right"]) for answers in lbph.result()] if lbph else KEPT["lbph"],
            }
        )


if __name__ == "__main__":
    print(json.dumps(with_deep())) if "--deep" in sys.argv else main()
