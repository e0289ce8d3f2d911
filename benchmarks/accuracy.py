"""Measure accuracy beside the peers, and write reports/accuracy.

Name sections (photos, crops, strangers, masks, ablation, crop-ablation) to measure only those, and keep the others.
"""

import json
import sys
from itertools import product

import ablation
import accuracy_rows as rows
import accuracy_strangers as strangers
import cv2
import rivals
from common import REPORTS, on_every_core, remember_networks
from people import everyone

from sparseface.reporting.page import CREDITS, Page, interval, percent
from sparseface.weights import fingerprint, fitted

FOLDER = REPORTS / "accuracy"


def each(function, tasks):
    return list(on_every_core(function, tasks))


MEASURES = {
    "photos": lambda: {
        "rows": each(rows.photo_row, rows.PHOTOS),
        "quarter": each(rows.quarter_masked, ["MFR2", "RMFD"]),
    },
    "crops": lambda: each(rows.crop_row, rows.CROPS),
    "strangers": lambda: {
        "conditions": each(strangers.by_size, list(product(strangers.CONDITIONS, (True, False)))),
        "largest": each(strangers.largest_gallery, (True, False)),
        "london": strangers.london_groups(),
    },
    "masks": lambda: each(rows.mask_overlap, rows.MASKS),
    "ablation": lambda: each(ablation.on_photos, ablation.PHOTO_VARIANTS),
    "crop-ablation": lambda: each(ablation.on_crops, ablation.CROP_VARIANTS),
}


def pair(*shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def against(shares, targets):
    return " / ".join(
        f"{t:.1f}" + " (missed)" * (round(100 * s, 1) < round(t, 1)) for s, t in zip(shares, targets, strict=True)
    )


def write_photos(page, found):
    page.text(
        "## Real photos",
        "From the image to the answer, for the most prominent face. Cells are **rank 1 / right names**. We use the one "
        "default threshold. Each peer gets the nearest photo, and the best threshold for the row at which at most 1% "
        "of strangers are named, which no user would know. SFace is YuNet and SFace as OpenCV's sample runs them, "
        "with detection at 0.3, on the photo as it is or enlarged, whichever is better for the row; dlib and "
        "LBPH get YuNet's faces. Where a set has no strangers, each probe is one, "
        "with its own person left out. On the drawn rows, the target is half of SFace's misses.",
    )
    table, details = [], []
    for row, own in zip(rows.PHOTOS, found["rows"], strict=True):
        ours, plain, peers = own["ours"], own["without"], own["peers"]
        shares, target = (ours["rank1"][0], ours["named"][0]), row.target or [50 + 50 * s for s in peers["SFace"]]
        table.append(
            [
                row.title,
                pair(*shares),
                against(shares, target),
                *(pair(*each) for each in peers.values()),
                pair(plain["rank1"][0], plain["named"][0]),
            ]
        )
        details.append(
            [
                row.title,
                f"{ours['probes']} of {ours['people']}",
                pair(ours["found"][0]),
                percent(ours["rank1"]),
                percent(ours["named"]),
                percent(ours["false_accepts"]),
                pair(ours["named_at_1_percent"]),
                pair(*own.get("unseen", ())),
                pair(plain["false_accepts"][0]),
            ]
        )
    page.table(["Probes", "sparseface", "Target", "SFace", "dlib", "LBPH", "sparseface without networks"], table)
    page.text("Our figures in full. *At 1%* is right names at the row's best threshold, as the peers get it.")
    header = ["Probes", "Photos of people", "Found", "Rank 1", "Right names", "Strangers named", "At 1%", "Unseen half"]
    page.table([*header, "Strangers named without networks"], details)
    page.text("When a quarter of the people also enrol a masked photo, the others may lose at most 2 points.")
    page.table(
        ["Data", "Before", "After"],
        [
            [data, pair(*before), pair(*after)]
            for data, (before, after) in zip(("MFR2", "RMFD"), found["quarter"], strict=True)
        ],
    )


def write_crops(page, found):
    page.text(
        "## Crops",
        "Rank 1 for everyone, and for the *unseen* half; the targets are without and with the networks. SFace and dlib "
        "get the better of detected and fixed landmarks. dlib and LBPH get some rows, and at most 240 probes.",
    )
    page.table(
        [
            "Data",
            "Protocol",
            "Without networks",
            "Unseen",
            "Named",
            "With networks",
            "Unseen",
            "Named",
            "Targets",
            "SFace",
            "dlib",
            "LBPH",
        ],
        [
            [
                row.data,
                row.protocol,
                *(
                    cell
                    for way in (own["without"], own["ours"])
                    for cell in (percent(way["rank1"]), pair(way["unseen"]), pair(way["named"]))
                ),
                against([own[way]["rank1"][0] for way in ("without", "ours")], row.target),
                *(pair(*own["peers"].get(name, ())[:1]) for name in rivals.NAMES),
            ]
            for row, own in zip(rows.CROPS, found, strict=True)
        ],
    )


def write_strangers(page, found):
    def cell(figures):
        accepts, named = figures["0.01"]["false_accepts"][0], figures["0.01"]["named"][0]
        return f"{100 * accepts:.1f} ({100 * named:.0f})" + " missed" * (accepts > 0.01 + 1e-9)

    page.text(
        "## Strangers",
        "Only people that were not fitted on are asked for. Cells are **strangers named (right names)** at the default "
        "threshold, by the number of people enrolled; at most 1% may be named. A cell has 200 to 400 trials, of as few "
        "as 10 people on CMU and 20 on Yale B and ORL, so one pair of look-alikes can move it by a point. Damages "
        "marked * were not fitted on.",
    )
    for way, title in enumerate(("With the networks", "Without them")):
        own = found["conditions"][way::2]
        page.table(
            [title, *map(str, strangers.SIZES)],
            [
                [c.title, *(cell(sizes[str(n)]) if str(n) in sizes else "" for n in strangers.SIZES)]
                for c, sizes in zip(strangers.CONDITIONS, own, strict=True)
            ],
        )
    page.text("At each `--far`: the mean of those cells, the worst of them, and the largest gallery that we can fill.")
    table = []
    for (way, title), rate in product(enumerate(("yes", "no")), map(str, strangers.THRESHOLDS)):
        cells, large = (
            [size[rate] for sizes in found["conditions"][way::2] for size in sizes.values()],
            found["largest"][way],
        )
        accepts, named = ([each[key][0] for each in cells] for key in ("false_accepts", "named"))
        table.append(
            [
                title,
                rate,
                f"{100 * sum(accepts) / len(cells):.2f}",
                pair(max(accepts)),
                pair(sum(named) / len(cells)),
                f"{large['people']:,}",
                percent(large[rate]["false_accepts"]),
                pair(large[rate]["named"][0]),
            ]
        )
    page.table(
        ["Networks", "Rate", "Strangers named", "Worst", "Right names", "Largest", "Strangers named", "Right names"],
        table,
    )
    page.text(
        "The London set with the networks, neutral enrolled and smiling asked, by the groups that its people gave. "
        "Groups under five "
        "people are left out. The groups are small, so this can show only a large difference."
    )
    page.table(
        [
            "Group",
            "People",
            "Right names",
            "Named as one of the other 101",
            "Named as one other of the group, enrolled alone",
        ],
        [
            [group, own["people"], pair(own["named"]), percent(own["all"]), percent(own["alike"])]
            for group, own in found["london"].items()
        ],
    )


def write_masks(page, found):
    page.text(
        "## Occlusion masks",
        "Mean IoU of `explain`'s mask with the true block, on every third probe of Yale B's unseen half; the target is "
        "0.8. For `standard`, the share of a clean face that is masked.",
    )
    page.table(["Protocol", "IoU"], [[name, interval(value)] for name, value in zip(rows.MASKS, found, strict=True)])


def write_ablation(page, found):
    page.text("## Ablation", "On photos: rank 1 / right names at the row's best threshold for 1% of strangers.")
    page.table(
        ["Variant", *(" ".join(row[:2]) for row in ablation.PHOTO_ROWS)],
        [[name, *(pair(*cell) for cell in own)] for name, own in zip(ablation.PHOTO_VARIANTS, found, strict=True)],
    )


def write_crop_ablation(page, found):
    page.text(
        "On crops, without the networks: rank 1 on at most 120 probes. The seven after the first are briefly refitted."
    )
    page.table(
        ["Without", *(" ".join(row[:2]) for row in ablation.CROP_ROWS)],
        [[name, *map(pair, own)] for name, own in zip(ablation.CROP_VARIANTS, found, strict=True)],
    )


_WRITERS = write_photos, write_crops, write_strangers, write_masks, write_ablation, write_crop_ablation
WRITERS = dict(zip(MEASURES, _WRITERS, strict=True))
WEIGHTS = fingerprint(*fitted().values())


def write(found):
    page = Page(FOLDER, "index", "Accuracy")
    page.text(
        f"Written by `make accuracy`, with one default configuration and seed {rows.SEED}. Figures are percentages; "
        f"their 95% intervals resample people. A face that was not found is a failure. The weights were "
        f"[fitted](../../docs/fitting.md) on other people, seeds and occluders, except that half of Yale B, ORL and "
        f"CMU are fitting people. SFace's makers do not say what it was trained on, and that may include the public "
        f"figures of LFW, MFR2 and RMFD. [docs/datasets.md](../../docs/datasets.md) defines the protocols. No figure "
        f"here is from AR."
    )
    for name in (name for name in WRITERS if name in found):
        WRITERS[name](page, found[name])
        if found.get(f"{name} weights") != WEIGHTS:
            page.text(f"**These were measured with an earlier fit.** `make accuracy ONLY={name}` measures them again.")
    page.text(
        *(CREDITS[name] for name in ("MFR2", "CMU", "ORL", "Extended Yale B", "London")),
        "Faces: RMFD, collected and labelled by Wang et al. (2020), in our own split; and Labeled Faces in the Wild "
        "(Huang et al. 2007), at 150x150.",
    )
    return page.save(found)


def main(sections):
    cv2.setNumThreads(1)
    remember_networks()
    for name in "MFR2", "RMFD", "CMU", "LFW-200", "Yale B", "ORL":
        everyone(name)  # once, before the forks
    for section in sections:
        measured = json.loads(json.dumps(MEASURES[section]()))
        kept = json.loads((FOLDER / "index.json").read_text()) if (FOLDER / "index.json").exists() else {}
        print(section, write(kept | {section: measured, f"{section} weights": WEIGHTS}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or MEASURES)
