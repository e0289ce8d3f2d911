"""``case`` and ``reproduce``: the papers' experiments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sparseface.cli import options
from sparseface.cli.console import note, say, start
from sparseface.cli.reports import AreCrops, FigureFormat, Figures, Folder, load_faces


class Case(StrEnum):
    a = "a"
    b = "b"


def case(
    which: Annotated[
        Case, Argument(metavar="a|b", case_sensitive=False, help="a: a shared cover. b: a shared alignment.")
    ],
    out: Folder,
    data: options.Data = None,
    people: Annotated[
        tuple[str, str] | None, Option(metavar="PERSON ADVERSARY", help="On AR, W-001 M-001 by default.")
    ] = None,
    probe: Annotated[
        Path | None, Option(metavar="IMAGE", help="Your own photo of PERSON. Nothing is drawn on it.")
    ] = None,
    adversary: Annotated[Path | None, Option(metavar="IMAGE", help="The same for ADVERSARY.")] = None,
    lam: Annotated[
        float | None, Option(metavar="F", help="Every method's lambda, over the least that gives an empty code.")
    ] = None,
    patch: Annotated[
        int | None, Option(min=1, metavar="N", help="The side of a patch.  [default: 12 for a, 3 for b]")
    ] = None,
    views: Annotated[
        int | None, Option(min=1, metavar="K", help="How many patches.  [default: 200 for a, 1200 for b]")
    ] = None,
    normalize: Annotated[bool, Option("--normalize", help="Centre each image, and scale it to unit norm.")] = False,
    cropped: AreCrops = None,
    figures: Figures = FigureFormat.png,
    seed: options.Seed = 0,
) -> None:
    """Run an adversarial case of the JOBS paper on one pair of people.

    \b
    Examples:
      sparseface case a --data AR_warp_zip/ --people W-002 M-005 --out figures/
      sparseface case a --data people/ --people Ann Bob --probe ann.jpg --adversary bob.jpg --figures pdf --out mine/
    """
    start()
    from sparseface.experiments import cases
    from sparseface.reporting.cases import lambda_label, write_case

    results = cases.run(
        load_faces(data, 10 if people else 2), which.value, people, seed, probe=probe, adversary=adversary, lam=lam,
        patch=patch, views=views, normalize=normalize, cropped=cropped,
    )  # fmt: skip
    say("The right person is {}, and the adversary's is {}.".format(*results["people"]))
    say(f"{'setting':8} {'method':10} {'lambda':16} right person's coefficient share  PSNR to adversary")
    for setting, rows in results["settings"].items():
        for row in rows:
            share = "empty code" if row.empty else f"{row.share:.2f}"
            say(f"{setting:8} {row.method:10} {lambda_label(row):16} {share:>32}  {row.psnr_adversary:14.1f} dB")
    say(f"Wrote {write_case(results, out, figures.value)}")


def reproduce(
    name: Annotated[
        str,
        Argument(
            metavar="NAME|all",
            help="figure2, table2, table3, case-a, case-b, table4, strong, weak, image, tree or foreground.",
        ),
    ],
    out: Folder,
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="For case-a, case-b and table4. Repeatable; the first is pictured. Without it, rendered faces.",
        ),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Few trials, to see that it runs.")] = False,
    figures: Figures = FigureFormat.png,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Run the papers' experiments, and set our figures beside theirs.

    \b
    Example:
      sparseface reproduce all --data att_faces.zip --quick --out papers/
    """
    workers = start(jobs, scheduler)
    from sparseface.experiments import papers
    from sparseface.reporting.papers import write_experiment, write_index

    if name != "all":
        papers.check(name, bool(data))
    out.mkdir(parents=True, exist_ok=True)
    sets = [load_faces(path) for path in data or []]
    if not sets and name in ("all", *papers.ON_FACES):
        sets = [load_faces(None)]
    for each in papers.NAMES if name == "all" else [name]:
        note(f"Running {each}")
        results = papers.reproduce(each, papers.data_for(each, sets) if name == "all" else sets, quick, workers)
        say(f"Wrote {write_experiment(results, out, figures.value)}")
    say(f"Wrote {write_index(out)}")
