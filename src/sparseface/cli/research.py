"""``demo``, ``evaluate``, ``case`` and ``reproduce``: the commands that run on a data set."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from sparseface.cli import options
from sparseface.cli.console import count, note, say, start
from sparseface.errors import SparsefaceError, UnreadableImageError

if TYPE_CHECKING:
    from sparseface.datasets import Faces


class Case(StrEnum):
    a = "a"
    b = "b"


def _faces(path: Path | None, people: int = 10) -> "Faces":
    from sparseface.datasets import load, render
    from sparseface.datasets.layouts import RENDERED

    faces = render(people) if path is None else load(path)
    if faces.kind == RENDERED:
        say("These faces are rendered, and no evidence of accuracy. Use --data for real ones.")
    return faces


def demo(data: options.Data = None, out: options.Folder = Path("sparseface-demo")) -> None:
    """Enrol some people, then identify clean faces, covered ones and a stranger.

    \b
    Example:
      sparseface demo --data att_faces.zip
    """
    workers = start()
    from sparseface.experiments.bench import Bench
    from sparseface.experiments.demo import tour
    from sparseface.reporting.explanation import draw_several
    from sparseface.reporting.page import CREDITS

    faces = _faces(data)
    gallery, showings = tour(Bench.of(faces, workers), faces)
    say(f"Enrolled {count(len(gallery), 'photo')} of {count(len(gallery.people), 'person', 'people')}.")
    say(f"{'probe':21} {'shows':18} {'answer':18} score (a name needs {showings[0].answer.threshold:g})")
    for what, who, answer in showings:
        say(f"{what:21} {who:18} {answer.name or 'unknown':18} {answer.score:5.2f}")
    credit = CREDITS.get(gallery.kind, "").partition(" A person")[0]
    draw_several([(showing.what, showing.answer) for showing in showings], credit, out / "demo.png")
    say(f"Wrote {out / 'demo.png'}")


def evaluate(
    data: Annotated[Path, Argument(metavar="DATA", help="A data set, or a sub-folder per person; a folder or a zip.")],
    out: options.Folder,
    protocol: Annotated[
        list[str] | None,
        Option(
            metavar="P",
            help="Such as standard, block50 or hard-light+block50; repeatable. By default, the data set's usual ones.",
        ),
    ] = None,
    method: Annotated[list[options.Method] | None, Option(help="Repeatable.  [default: robust]")] = None,
    occluder: Annotated[
        Path | None, Option(metavar="FILE", help="The picture in blocks. By default, a random texture.")
    ] = None,
    cropped: Annotated[
        bool | None, Option("--cropped/--no-cropped", help="By default, judged from a few images.", show_default=False)
    ] = None,
    probes: Annotated[int | None, Option(min=1, metavar="N", help="Try at most N probes a protocol.")] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure accuracy, and write it as JSON, CSV and one HTML page.

    \b
    Example:
      sparseface evaluate att_faces.zip --protocol block40 --method robust --method l1 --out report/
    """
    workers = start(jobs, scheduler)
    from sparseface.experiments import evaluation, protocols
    from sparseface.experiments.bench import Bench
    from sparseface.reporting.accuracy import write_evaluation
    from sparseface.reporting.page import percent
    from sparseface.vision.images import read_image

    try:
        picture = read_image(occluder).pixels if occluder else None
    except UnreadableImageError as error:
        raise SparsefaceError(f"cannot read the occluder {occluder}: {error}") from error
    out.mkdir(parents=True, exist_ok=True)
    faces = _faces(data)
    contenders = {chosen.value: evaluation.contender(chosen.value) for chosen in method or [options.Method.robust]}
    names = protocol or protocols.usual_protocols(faces)
    results = evaluation.evaluate(Bench.of(faces, workers, cropped), faces, names, contenders, picture, seed, probes)
    shown = {"found": "faces found", "rank1": "rank 1", "named": "right names", "false_accepts": "strangers named"}
    say(f"{'protocol':22} {'method':10} " + " ".join(f"{title:23}" for title in shown.values()).rstrip())
    for row in results["rows"]:
        say(f"{row['protocol']:22} {row['method']:10} " + " ".join(f"{percent(row[key]):23}" for key in shown).rstrip())
    say(f"Wrote {write_evaluation(results, out)}")


def case(
    which: Annotated[
        Case, Argument(metavar="a|b", case_sensitive=False, help="a: a shared scarf. b: a shared alignment.")
    ],
    out: options.Folder,
    data: options.Data = None,
    people: Annotated[
        tuple[str, str] | None, Option(metavar="PERSON ADVERSARY", help="On AR, W-001 M-001 by default.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Run an adversarial case of the JOBS paper on one pair of people.

    \b
    Example:
      sparseface case a --data AR_warp_zip/ --people W-002 M-005 --out figures/
    """
    start()
    from sparseface.experiments import cases
    from sparseface.reporting.cases import write_case

    results = cases.run(_faces(data, 10 if people else 2), which.value, people, seed)
    say(f"{'setting':8} {'method':10} right person  PSNR to adversary")
    for setting, rows in results["settings"].items():
        for row in rows:
            say(f"{setting:8} {row.method:10} {row.share:12.2f}  {row.psnr_adversary:14.1f} dB")
    say(f"Wrote {write_case(results, out)}")


def reproduce(
    name: Annotated[
        str,
        Argument(
            metavar="NAME|all",
            help="figure2, table2, table3, case-a, case-b, table4, strong, weak, image, tree or foreground.",
        ),
    ],
    out: options.Folder,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Repeatable; the first is pictured. Without it, rendered faces.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Few trials, to see that it runs.")] = False,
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

    if name not in (*papers.NAMES, "all"):
        raise SparsefaceError(f"no experiment is called {name}; choose all or one of {', '.join(papers.NAMES)}")
    names = papers.NAMES if name == "all" else [name]
    out.mkdir(parents=True, exist_ok=True)
    sets = ([_faces(path) for path in data] if data else [_faces(None)]) if set(names) & set(papers.ON_FACES) else []
    for each in names:
        note(f"Running {each}")
        say(
            f"Wrote {write_experiment(each, papers.reproduce(each, papers.data_for(each, sets), quick, workers), out, quick)}"
        )
    say(f"Wrote {write_index(out, [faces.kind for faces in sets])}")
