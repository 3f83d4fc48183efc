"""Figures of a model: its error at each k, its confusions, and the weight of each column."""

from typing import Unpack

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nearkin._util.text import column_title, format_quantity, pluralize
from nearkin.data import Column
from nearkin.errors import NearkinError
from nearkin.evaluation import diagnose
from nearkin.model import describe
from nearkin.plots.analysis import Analysis, FitKeywords, Source
from nearkin.plots.hue import Hue
from nearkin.plots.labels import abbreviate, tick_rotation, truncate, widest
from nearkin.plots.style import ACCENT, ALERT, GREY, INK, MUTED, titled_figure
from nearkin.plots.variables import Variable
from nearkin.tables.kinds import NUMBER

WIDTH = 6.0  # inches
MOST_BARS = 25
# A matrix of more classes than this shows those that take part in the most mistakes.
MOST_CONFUSED = 30


def error_by_k(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """The leave-one-out error at each number of neighbours, with the model's own k marked."""
    analysis = Analysis.of(source, **keywords)
    model = analysis.model
    if len(model.training) < 2:
        raise NearkinError("It takes two rows or more to measure the error at each k.")
    curve, k = diagnose.error_by_k(model), model.vote_params.k
    notes = (
        "Each training row is predicted from the others. This compares values of k; "
        "it can understate the error on new rows."
    )
    with titled_figure(WIDTH, 3.6, "Error against k", notes) as figure:
        axes = figure.add_subplot(xscale="log", xlabel="k, the number of neighbours that vote")
        axes.plot(list(curve), list(curve.values()), "o-", color=ACCENT, markersize=4)
        chosen = "chosen" if "k" in model.options.open else "given"
        axes.axvline(k, color=ALERT, linestyle="--", linewidth=1.2, zorder=1)
        side = "right" if k**2 > max(curve) else "left"
        above = axes.get_xaxis_transform()
        axes.text(k, 1.02, f"k = {k}, as {chosen}", transform=above, ha=side, color=ALERT)
        ticks = [1]
        for value in curve:
            if value >= 1.25 * ticks[-1]:
                ticks.append(value)
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.minorticks_off()
        top = 1.2 * max(curve.values()) or 0.01
        axes.set_ylim(0, top if analysis.regression else min(top, 1.03))
        axes.grid(axis="y")
        if analysis.regression:
            axes.set_ylabel(f"RMSE of {truncate(analysis.label)}")
        else:
            axes.set_ylabel("wrong answers")
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def confusion(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """True classes against the answers on held-out rows. For a quantity, true against predicted."""
    analysis = Analysis.of(source, **keywords)
    if analysis.regression:
        return _predicted_against_true(analysis)
    result = analysis.evaluation
    scores = result.scores
    names, counts = scores["confusion"]["labels"], np.array(scores["confusion"]["counts"])
    names = abbreviate(names, 22)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    notes = [
        f"{scores['errors']:,} wrong of {scores['tested']:,} ({scores['error_rate']:.1%}), "
        f"from {result.method}. Darker means a larger share of the true class."
    ]
    if len(names) > MOST_CONFUSED:
        involved = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
        at = np.sort(np.argsort(-involved, kind="stable")[:MOST_CONFUSED])
        notes.append(f"These are the {len(at)} most confused of {len(names):,} classes.")
        names, counts, shares = [names[c] for c in at], counts[at][:, at], shares[at][:, at]
    cell = max(3.4 / len(names), 0.12 + 0.07 * len(f"{counts.max():,}"), 0.27)
    side, margin = cell * len(names), widest(names)
    rotation = tick_rotation(names, side)
    size = max(WIDTH, side + margin + 0.8), side + 0.8 + 0.65 * margin * bool(rotation)
    with titled_figure(*size, "Confusion matrix", *notes) as figure:
        axes = figure.add_subplot()
        right = np.eye(len(names), dtype=bool)
        edges = np.arange(len(names) + 1) - 0.5
        # A single mistake must show, however large its class is.
        depth = np.where(counts > 0, 0.12 + 0.88 * shares, 0)
        for colour, hidden in ((ACCENT, ~right), (ALERT, right)):
            colour_map = LinearSegmentedColormap.from_list("", ["#f5f7f9", colour])
            cells = np.ma.masked_array(depth, hidden)
            axes.pcolormesh(edges, edges, cells, cmap=colour_map, vmin=0, vmax=1, ec="white", lw=1)
        for true, said in np.argwhere(counts):
            colour = "white" if depth[true, said] > 0.7 else INK
            text = f"{counts[true, said]:,}"
            points = 11 if cell > 0.6 else 8.5
            axes.text(said, true, text, ha="center", va="center", color=colour, size=points)
        axes.set_xticks(range(len(names)), names, **rotation)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="the model's answer", ylabel=f"true {truncate(analysis.label)}")
        axes.invert_yaxis()
        axes.tick_params(length=0, labelcolor=INK)
        axes.spines[:].set_visible(False)
    return figure


def weights(source: Source, **keywords: Unpack[FitKeywords]) -> Figure:
    """Each column's share of the distance between two typical rows."""
    analysis = Analysis.of(source, **keywords)
    if analysis.data.schema.pictures:
        raise NearkinError(
            "Pictures have no columns to weigh.\nFor pictures, choose mistakes, confusion or k."
        )
    ranked = list(describe.column_weights(analysis.model).items())
    bars, rest = ranked[:MOST_BARS], [share for _, share in ranked[MOST_BARS:]]
    notes = ["Each column's share of the distance between two typical rows."]
    if rest:
        notes.append(f"Not shown: {pluralize(len(rest), 'column')} with {sum(rest):.0%} in all.")
    with titled_figure(
        WIDTH, 0.5 + 0.28 * len(bars), "How much each column counts", *notes
    ) as figure:
        axes = figure.add_subplot()
        shares = [share for _, share in bars]
        drawn = axes.barh(range(len(bars)), shares, 0.66, color=ACCENT)
        axes.bar_label(drawn, [f"{share:.1%}" for share in shares], padding=4, color=MUTED)
        axes.set_yticks(range(len(bars)), abbreviate(column_title(name) for name, _ in bars))
        axes.set(xticks=[], xlim=(0, 1.15 * max(shares) or 1), ylim=(len(bars) - 0.5, -0.5))
        axes.tick_params(length=0, labelcolor=INK, labelsize=9.5)
        axes.spines["bottom"].set_visible(False)
    return figure


def _predicted_against_true(analysis: Analysis) -> Figure:
    result = analysis.evaluation
    truth, answers = result.tested.labels.astype(np.float64), result.predictions.values
    note = (
        f"{pluralize(len(truth), 'row')}, from {result.method}: "
        f"RMSE {format_quantity(result.scores['rmse'])}. A perfect answer lies on the line."
    )
    with titled_figure(WIDTH, 4.7, "Predicted against true values", note) as figure:
        axes = figure.add_subplot()
        both = np.concatenate([truth, answers])
        for axis, lead in ((axes.xaxis, "true"), (axes.yaxis, "predicted")):
            Variable(Column(f"{lead} {analysis.label}", NUMBER), both, None).configure_axis(
                axis, 4.7
            )
        axes.grid()
        axes.axline((both.min(), both.min()), slope=1, color=GREY, linewidth=1.2, zorder=1)
        Hue(analysis.label, np.zeros(len(truth)), ["rows"]).draw(axes, truth, answers, 4.7)
    return figure
