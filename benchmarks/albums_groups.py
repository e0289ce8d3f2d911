"""Four ways to group faces. Each gets its one threshold from the fitting people, by the same rule."""

from functools import cache
from itertools import pairwise

import numpy as np
from albums_sets import FITTING, REPORTED, collection
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import DBSCAN

from sparseface.matching import coding, pipeline
from sparseface.matching.embedding import rows_of
from sparseface.recognition import grouping

PRECISE = {"LFW-fit": 99, "LFW-fit, probes masked": 99, "CMU, fitting half": 98}
"""The precision that a threshold must reach. RMFD has some people under two names, so it sets none."""
TARGETS = {"MFR2": "97 / 99", "LFW-200": "99.5 / 99", "LFW-200, probes masked": "97 / 99", "CMU": "any / 98"}
SHIPPED = "Average linkage, against strangers"
COSINES = np.arange(0.3, 0.8, 0.02).round(2).tolist()


def space():
    return pipeline.default().matchers.embedding.index.space


@cache
def described(name):
    return space().describe(collection(name).embeddings)


@cache
def cosines(name):
    return described(name).vectors @ described(name).vectors.T


@cache
def in_each_others_code(name):
    """Each face is coded on its nearest by JOBS, with its two alignments as views."""
    views, used = space().whiten(collection(name).embeddings.views), np.zeros(cosines(name).shape, bool)
    for k, row in enumerate(cosines(name)):
        nearest = np.setdiff1d(np.argsort(-row)[: coding.CODED + 1], k)
        used[k, nearest] = coding.weights(np.ascontiguousarray(views[[*nearest, k]].swapaxes(0, 1))) > 0
    return used & used.T


@cache
def tree(name):
    return linkage(1 - cosines(name)[np.triu_indices(len(cosines(name)), 1)].clip(max=1), "average")


def dbscan(name, least):
    """Three neighbours for a core would leave every pair of photos ungrouped, and two is single linkage."""
    return DBSCAN(1 - least, min_samples=1, metric="precomputed").fit_predict((1 - cosines(name)).clip(0))


METHODS = {
    SHIPPED: (lambda name, link: grouping.group(described(name), space(), link=link), np.arange(33, 50) / 10),
    "Average linkage, cosine": (lambda name, least: fcluster(tree(name), 1 - least, "distance"), COSINES),
    "Sparse-code neighbours": (
        lambda name, least: connected_components(in_each_others_code(name) & (cosines(name) >= least))[1],
        COSINES,
    ),
    "DBSCAN": (dbscan, COSINES),
}


def bcubed(name, labels):
    """F and precision. A face that was not found is in a group of its own."""
    people, found, _ = collection(name)
    groups = -1 - np.arange(len(people))
    groups[found] = labels
    together, same = groups[:, None] == groups, people[:, None] == people
    precision, recall = (100 * np.mean((together & same).sum(axis=1) / pairs.sum(axis=1)) for pairs in (together, same))
    return 2 * precision * recall / (precision + recall), precision


def chosen(method, thresholds, precise):
    """One step above the lowest that is precise enough, since precision falls off a cliff just below that."""
    for lowest, above in pairwise(thresholds):
        if all(bcubed(name, method(name, lowest))[1] >= least for name, least in precise.items()):
            return above
    return thresholds[-1]


def rise_per_decade(name):
    """From the score that one pair of strangers in 10,000 reaches to that of one in 100,000."""
    people = collection(name).people[collection(name).found]
    strangers = np.triu(people[:, None] != people)
    pairs = np.nonzero(strangers & (cosines(name) >= grouping.NEAR))
    scores = np.sort(space().surprise(*(rows_of(described(name), side) for side in pairs)))[::-1]
    return float(scores[strangers.sum() // 10**5] - scores[strangers.sum() // 10**4])


def compared(thresholds, names):
    methods = [(method, thresholds[title]) for title, (method, _) in METHODS.items()]
    rows = {name: [bcubed(name, method(name, threshold)) for method, threshold in methods] for name in names}
    return {"thresholds": thresholds, "rows": rows}


def measure():
    on_lfw = {name: least for name, least in PRECISE.items() if "LFW" in name}
    strict, lenient = ({title: chosen(*way, rule) for title, way in METHODS.items()} for rule in (PRECISE, on_lfw))
    return {
        "chosen": strict[SHIPPED],
        "rise": np.mean([rise_per_decade(name) for name in on_lfw]),
        "strict": compared(strict | {SHIPPED: grouping.LINK}, FITTING | REPORTED),
        "lenient": compared(lenient | {SHIPPED: grouping.LINK}, TARGETS),
    }


def table(page, figures):
    rows = [
        [name, *(f"{f:.1f} / {precision:.1f}" for f, precision in cells), TARGETS.get(name, "")]
        for name, cells in figures["rows"].items()
    ]
    page.table(["Photos", *METHODS, "Target"], [*rows, ["Threshold", *figures["thresholds"].values(), ""]])


def write(page, figures):
    page.text(
        "## Groups",
        "BCubed F / precision, over each photo's most prominent face. `scan` uses the first method. All four work on "
        "the same whitened embeddings. Sparse-code neighbours links two faces if each is in the other's JOBS code and "
        "their cosine reaches the threshold. DBSCAN needs one neighbour, as many people have only two photos.",
        "Each method has one threshold, from the first four rows alone: one step above the lowest that gives a "
        "precision of 99 on both LFW-fit rows and 98 on CMU's fitting half. RMFD has some people under two names.",
    )
    table(page, figures["strict"])
    page.text("CMU forces the other three methods to be strict. With their thresholds from LFW-fit alone:")
    table(page, figures["lenient"])
    page.text(
        f"For `grouping.LINK` the rule gives {figures['chosen']}. On the two LFW-fit rows, the surprise that the "
        f"closest strangers reach rises by {figures['rise']:.2f} for ten times as many pairs; "
        f"`grouping.LINK_PER_DECADE` is {grouping.LINK_PER_DECADE}. `grouping.LENGTH_RESTORED` was added after a look "
        "at the other rows, and its value was chosen on the first four."
    )
