"""``demo``: a short tour of a data set."""

from pathlib import Path

from sparseface.cli import options
from sparseface.cli.console import count, say, start
from sparseface.cli.reports import FigureFormat, Figures, Folder, load_faces


def demo(data: options.Data = None, out: Folder = Path("sparseface-demo"), figures: Figures = FigureFormat.png) -> None:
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

    faces = load_faces(data)
    gallery, showings = tour(Bench.of(faces, workers), faces)
    say(f"Enrolled {count(len(gallery), 'photo')} of {count(len(gallery.people), 'person', 'people')}.")
    say(f"{'probe':21} {'shows':18} {'answer':18} score (a name needs {showings[0].answer.threshold:g})")
    for what, who, answer in showings:
        say(f"{what:21} {who:18} {answer.name or 'unknown':18} {answer.score:5.2f}")
    credit = CREDITS.get(gallery.kind, "").partition(" A person")[0]
    draw_several([(showing.what, showing.answer) for showing in showings], credit, out / f"demo.{figures}")
    say(f"Wrote {out / f'demo.{figures}'}")
