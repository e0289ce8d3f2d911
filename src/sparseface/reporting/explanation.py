"""Figures that show why a face got its answer."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparseface.recognition.results import Explanation
from sparseface.reporting.drawing import GREEN, GREY, RED, SKY, figure, shorten, show


def _verdict(why: Explanation) -> str:
    return shorten(why.name, 40) if why.name else "unknown"


def _stages(axes: Sequence[Any], why: Explanation, titled: bool = True) -> None:
    tinted = np.dstack([why.probe] * 3)
    tinted[why.mask] = 0.5 * tinted[why.mask] + 0.5 * np.array([235, 94, 0])
    titles = "Probe", "Aligned", "Occlusion", "Reconstruction"
    for ax, image, title in zip(axes, (why.probe, why.aligned, tinted, why.reconstruction), titles, strict=False):
        show(ax, image, title * titled)
    if why.marks is not None:
        axes[0].scatter(*why.marks.T, s=14, color=SKY, edgecolors="white", linewidths=0.6)


def _candidates(axes: Any, why: Explanation) -> None:
    assert why.threshold is not None
    scores = np.array([candidate.score for candidate in why.candidates])
    rows, left = np.arange(len(scores)), min(scores.min(), 0) - 0.1 * why.threshold
    axes.hlines(rows, left, scores, color="#ccc")
    axes.scatter(scores, rows, s=45, c=[GREEN if c.name == why.name else GREY for c in why.candidates], zorder=3)
    axes.axvline(why.threshold, color=RED, linestyle="--", linewidth=1)
    axes.set_yticks(rows, [shorten(candidate.name) for candidate in why.candidates])
    axes.set(ylim=(len(rows) - 0.4, -0.6))
    axes.margins(x=0.08)


def _evidence(axes: Any, why: Explanation) -> None:
    decisive = max(why.evidence.values())
    colours = [GREEN if value == decisive else GREY for value in why.evidence.values()]
    axes.barh(list(why.evidence), list(why.evidence.values()), 0.6, color=colours)
    axes.set(title="Evidence", xlabel="score lost without it", ylim=(max(len(colours), 3) - 0.5, -0.5))


def draw_explanation(why: Explanation, path: str | os.PathLike) -> None:
    with figure(path, 9.5, 5.3) as canvas:
        others = f"the most prominent of {why.other_faces + 1} faces" if why.other_faces else None
        remarks = "".join(f"\n{shorten(remark, 100)}" for remark in (why.reason, others) if remark)
        headline = f"{_verdict(why)}: score {why.score:.2f}, threshold {why.threshold:.2f}"
        canvas.suptitle(headline + remarks, fontsize=12, weight="bold")
        upper, lower = canvas.subfigures(2, height_ratios=[1.1, 1])
        *stages, chart = upper.subplots(1, 5, width_ratios=[1, 1, 1, 1, 1.1])
        _stages(stages, why)
        _candidates(chart, why)
        chart.set(title="Candidates", xlabel="score (dashed: threshold)")
        photos, reasons = lower.subfigures(1, 2, width_ratios=[3.2, 1])
        if why.evidence:
            _evidence(reasons.subplots(), why)
        photos.suptitle("Enrolled photos in the sparse code, with their weights", fontsize=9.5)
        for k, ax in enumerate(photos.subplots(1, 6)):
            if k < len(why.photos):
                photo = why.photos[k]
                show(ax, photo.image, f"{photo.weight:.0%}")
                ax.set_xlabel(f"{shorten(photo.name, 14)}\n{shorten(photo.source, 14)}")
            else:
                ax.set_axis_off()


def draw_several(labelled: Sequence[tuple[str, Explanation]], title: str, path: str | os.PathLike) -> None:
    with figure(path, 8.5, 1.75 * len(labelled) + 0.5) as canvas:
        canvas.suptitle(title)
        grid = canvas.subplots(len(labelled), 5, width_ratios=[1, 1, 1, 1, 1.3], squeeze=False)
        for k, (axes, (label, why)) in enumerate(zip(grid, labelled, strict=True)):
            _stages(axes, why, k == 0)
            _candidates(axes[4], why)
            axes[0].set_ylabel(label)
            axes[4].set_title(_verdict(why), weight="bold")
        grid[-1, 4].set_xlabel("score (dashed: threshold)")
