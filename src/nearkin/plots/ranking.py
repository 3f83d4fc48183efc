"""Figures of the probabilities on held-out rows: how they rank a class, and how true they are."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nearkin.errors import NearkinError
from nearkin.evaluation.ranking import RANKED_CLASSES, TOP_SHARE, Ranking
from nearkin.plots.analysis import Analysis, FitKeywords, Source
from nearkin.plots.labels import abbreviate
from nearkin.plots.style import COLOURS, GREY, MARKERS, titled_figure

# In inches. A phone shows a figure of this width whole.
WIDTH, HEIGHT, LEGEND_LINE = 4.6, 3.3, 0.22
CHANCE: dict[str, Any] = {"linestyle": "--", "linewidth": 1.1, "zorder": 1}
# The marker of a band of probability grows with its rows, between these areas in square points.
LEAST_AREA, MOST_AREA = 14, 150


def precision_recall(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """How many of the rows taken are of a class, against how much of the class they hold."""
    analysis = Analysis.of(source, **keywords)
    note = "Each curve goes down the rows from the likeliest. A random order gives the dashed line."
    with _panel(analysis, "Precision against recall", note) as (figure, axes, curves):
        for name, ranking, colour in curves:
            label = f"{name}: average precision {ranking.scores()['average_precision']:.2f}"
            points = (
                np.append(0, ranking.recall),
                np.append(ranking.precision[0], ranking.precision),
            )
            axes.step(*points, color=colour, label=label)
            axes.axhline(ranking.share, color=colour, **CHANCE)
        axes.set(xlabel="share of the class found (recall)", ylabel="right when named (precision)")
    return figure


def lift(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """How much of a class the likeliest rows hold: the cumulative gains, with the lift marked."""
    analysis = Analysis.of(source, **keywords)
    note = "The dashed line is a random order. Lift is how many times as many are found."
    with _panel(analysis, "Lift over a random order", note) as (figure, axes, curves):
        for name, ranking, colour in curves:
            top = float(ranking.recall_at(TOP_SHARE))
            label = f"{name}: top {TOP_SHARE:.0%} hold {top:.0%}, lift {top / TOP_SHARE:.1f}"
            points = np.append(0, ranking.taken), np.append(0, ranking.recall)
            axes.plot(*points, color=colour, label=label)
            axes.plot(TOP_SHARE, top, "o", color=colour)
        axes.plot([0, 1], [0, 1], color=GREY, **CHANCE)
        axes.set(xlabel="share of rows taken, likeliest first", ylabel="share of the class found")
    return figure


def calibration(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """How often rows are of a class, against the probability that they were given for it."""
    analysis = Analysis.of(source, **keywords)
    note = "True probabilities lie on the dashed line. A larger marker stands for more rows."
    with _panel(analysis, "Calibration of the probabilities", note) as (figure, axes, curves):
        for (name, ranking, colour), marker in zip(curves, MARKERS, strict=False):
            said, true, weights = ranking.calibration()
            areas = LEAST_AREA + (MOST_AREA - LEAST_AREA) * np.sqrt(weights / weights.sum())
            axes.plot(said, true, color=colour, linewidth=1)
            axes.scatter(said, true, areas, colour, marker=marker, label=name, clip_on=False)
        axes.plot([0, 1], [0, 1], color=GREY, **CHANCE)
        axes.set(xlabel="probability given", ylabel="share that were of the class")
    return figure


@contextmanager
def _panel(
    analysis: Analysis, title: str, note: str
) -> Iterator[tuple[Figure, Axes, list[tuple[str, Ranking, str]]]]:
    """Axes of two shares, and each class to draw with its name and colour."""
    if analysis.regression:
        raise NearkinError(
            "This plot needs classes, and this label is a quantity.\nChoose confusion or mistakes."
        )
    result = analysis.evaluation
    by_size = sorted(result.scores["by_class"], key=lambda entry: entry["rows"])
    names = [entry["class"] for entry in result.scores["ranking"] or by_size[:RANKED_CLASSES]]
    notes = [note, f"From {result.method}."]
    if len(by_size) > max(2, len(names)):
        notes.append(f"Shown: {len(names)} of the {len(by_size):,} classes, the rarer ones.")
    # In quotes, as Matplotlib leaves a label that starts with "_" out of the legend.
    quoted = [f"“{name}”" for name in abbreviate(names, 18)]
    curves = list(zip(quoted, map(result.ranking, names), COLOURS, strict=False))
    with titled_figure(WIDTH, HEIGHT + LEGEND_LINE * len(names), title, *notes) as figure:
        axes = figure.add_subplot(xlim=(-0.02, 1.02), ylim=(-0.02, 1.03))
        axes.grid()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        yield figure, axes, curves
        axes.legend(loc="upper left", bbox_to_anchor=(-0.15, -0.18))
