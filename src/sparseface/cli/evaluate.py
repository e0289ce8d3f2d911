"""``evaluate``: accuracy on a data set, a split of it, or pairs."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sparseface.cli import options
from sparseface.cli.console import say, start
from sparseface.cli.reports import AreCrops, FigureFormat, Figures, Folder, load_faces
from sparseface.errors import SparsefaceError, UnreadableImageError

_SHOWN = {"found": "faces found", "rank1": "rank 1", "named": "right names", "false_accepts": "strangers named"}


def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A data set, or a sub-folder per person; a folder or a zip.")],
    out: Folder,
    protocol: Annotated[
        list[str] | None,
        Option(
            metavar="P",
            help="Such as standard, block50 or hard-light+block50; repeatable. By default, the data set's usual ones.",
        ),
    ] = None,
    method: Annotated[list[options.Method] | None, Option(help="Repeatable.  [default: robust]")] = None,
    lam: Annotated[
        list[float] | None, Option(metavar="F", help="Lambda, over the least that gives an empty code.")
    ] = None,
    patch: Annotated[list[int] | None, Option(min=1, metavar="N", help="The side of a patch.  [default: 12]")] = None,
    views: Annotated[
        list[int] | None, Option(min=1, metavar="K", help="Patches (200) or bootstrap samples (30).")
    ] = None,
    project: Annotated[
        list[int] | None, Option(min=2, metavar="M", help="Work on M random features, not on patches.")
    ] = None,
    ratio: Annotated[
        list[float] | None, Option(metavar="L/M", help="A bootstrap sample's size, with --project.  [default: 0.5]")
    ] = None,
    split: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Your own split: CSV with file, name and role.")
    ] = None,
    pairs: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Measure verification on pairs in LFW's form.")
    ] = None,
    occluder: Annotated[
        Path | None, Option(metavar="FILE", help="The picture in blocks. By default, a random texture.")
    ] = None,
    cropped: AreCrops = None,
    probes: Annotated[int | None, Option(min=1, metavar="N", help="Try at most N probes a protocol.")] = None,
    figures: Figures = FigureFormat.png,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure accuracy, and write it as JSON, CSV, LaTeX and one HTML page.

    --lam, --patch, --views, --project and --ratio set the papers' methods. Given several times they make a grid, from
    which a setting is chosen on the training faces.

    \b
    Examples:
      sparseface evaluate att_faces.zip --protocol block40 --method robust --method l1 --out report/
      sparseface evaluate people/ --method jobs --project 50 --ratio 0.3 --ratio 0.7 --out report/
    """
    unfit = {"--split": split, "--protocol": protocol, "--occluder": occluder, "--probes": probes}
    if pairs and any(unfit.values()):
        raise SparsefaceError(f"{next(name for name, value in unfit.items() if value)} does not apply to --pairs")
    workers = start(jobs, scheduler)
    from sparseface.datasets import read_pairs
    from sparseface.experiments import contenders, evaluation
    from sparseface.experiments.pairs import evaluate_pairs
    from sparseface.experiments.protocols import SPLITS
    from sparseface.reporting import accuracy
    from sparseface.vision.files import printable
    from sparseface.vision.images import read_image

    methods = [chosen.value for chosen in method or [options.Method.robust]]
    settings: dict[str, Any] = {"lam": lam, "patch": patch, "project": project, "views": views, "ratio": ratio}
    contenders.grids(methods, seed, **settings)  # refuses bad settings before the data are read
    if split and (others := {name.split("+")[0] for name in protocol or []} & (SPLITS.keys() - {"standard"})):
        raise SparsefaceError(f"{min(others)} is a split of its own; with --split, a protocol names only damages")
    try:
        picture = read_image(occluder).pixels if occluder else None
    except UnreadableImageError as error:
        raise SparsefaceError(f"cannot read the occluder {occluder}: {error}") from error
    out.mkdir(parents=True, exist_ok=True)
    faces, settings = load_faces(data, split=split), settings | {"cropped": cropped, "seed": seed, "workers": workers}
    if pairs:
        results = evaluate_pairs(read_pairs(pairs, faces), methods, **settings)
        _print(results["rows"], {"method": 10}, {key: title.lower() for key, title in accuracy.PAIR_SHARES.items()})
    else:
        results = evaluation.evaluate(faces, methods, protocol, occluder=picture, probes=probes, **settings)
        _print(results["rows"], {"protocol": 22, "method": 10}, _SHOWN)
    files = {"source": data, "split": split, "pairs": pairs, "occluder": occluder}
    results["run"]["settings"] |= {name: printable(path.name) for name, path in files.items() if path}
    say(f"Wrote {(accuracy.write_pairs if pairs else accuracy.write_evaluation)(results, out, figures.value)}")


def _print(rows: list[dict], widths: dict[str, int], shares: dict[str, str]) -> None:
    from sparseface.reporting.grids import in_words
    from sparseface.reporting.page import percent

    def line(labels: list[str], cells: list[str]) -> None:
        padded = [f"{label:{width}}" for label, width in zip(labels, widths.values(), strict=True)]
        say(" ".join([*padded, *(f"{cell:24}" for cell in cells)]).rstrip())

    line(list(widths), [*shares.values(), "settings" * any(row["settings"] for row in rows)])
    for row in rows:
        line([row[key] for key in widths], [*(percent(row[key]) for key in shares), in_words(row["settings"])])
