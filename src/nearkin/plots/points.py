"""Figures that place the rows of a table by two of their columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nearkin._util.text import pluralize
from nearkin.data import Dataset
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.options import Col, several
from nearkin.model.model import Model
from nearkin.model.training import as_text
from nearkin.plots.analysis import Analysis, FitKeywords, Source
from nearkin.plots.hue import Hue
from nearkin.plots.labels import truncate
from nearkin.plots.projection import axis_name, with_principal_axes
from nearkin.plots.style import ACCENT, INK, titled_figure
from nearkin.plots.variables import Variable, find_variable, rank_features, xy_variables

PANEL_WIDTH, PANEL_HEIGHT = 6.2, 4.7  # inches
# The pair grid shows every column up to the first number, and of more columns the second.
ALL_PAIRS_UP_TO, TOP_COLUMNS = 8, 6
MOST_PAIRED = 20
HISTOGRAM_BINS = 24
REGION_STEPS = (320, 240)
RINGED = 200


def scatter(source: Source, x: Col | None = None, y: Col | None = None) -> Figure:
    """The rows by two columns, marked by label. A column left out is chosen by `rank_features`."""
    analysis = _table(source, "scatter")
    hue = Hue.of(analysis)
    across, up = xy_variables(analysis.plotted, hue, x, y)
    title = f"{up.title()} against {across.title()}"
    note = f"{pluralize(len(analysis.data), 'row')}."
    with _panel(hue, across, up, title, note) as (figure, axes):
        axes.grid()
        hue.draw(axes, across.positions, up.positions, PANEL_HEIGHT)
        hue.add_legend(figure)
    return figure


def pairs(source: Source, columns: Sequence[Col] | None = None) -> Figure:
    """Every pair of columns, with each column's histogram on the diagonal.

    Of a wide table, it shows the columns that tell most about the label, unless some are named.
    """
    analysis = _table(source, "pairs")
    data, hue = analysis.plotted, Hue.of(analysis)
    total = len(data.schema.columns)
    notes = [f"{pluralize(len(data), 'row')}."]
    if named := several(columns):
        if len(named) > MOST_PAIRED:
            raise NearkinError(f"A pair grid holds up to {MOST_PAIRED} columns. Name fewer.")
        variables = [find_variable(data, hue, col, Option("columns")) for col in named]
    elif total > ALL_PAIRS_UP_TO:
        variables = [Variable.of(data, j) for j in rank_features(data, hue)[:TOP_COLUMNS]]
        notes.append(f"These {len(variables)} of the {total:,} columns tell most about the label.")
    else:
        variables = [Variable.of(data, j) for j in range(total)]
    count = len(variables)
    side = max(1.5, min(4.2, 6.3 / count))
    if count > 1:
        notes += _caveats(hue, variables, side)
    cornered = hue.legend_fits(count // 2 * side - 0.1)
    width = count * side + 0.8 + (0 if cornered else hue.legend_width)
    by = "pairs of columns" if count > 1 else variables[0].title()
    with titled_figure(
        width, count * side + 0.7, f"{truncate(hue.title)}, by {by}", *notes
    ) as figure:
        grid = figure.add_gridspec(count, count)
        for row, up in enumerate(variables):
            for place, across in enumerate(variables[: row + 1]):
                axes = figure.add_subplot(grid[row, place])
                across.configure_axis(axes.xaxis, side, labelled=row == count - 1)
                if place == row:
                    _histogram(axes, hue, across)
                    name = up.title(int(side * 12)) if count > 1 else ""
                    axes.set_title(name, size=9.5, weight="bold")
                else:
                    up.configure_axis(axes.yaxis, side, labelled=place == 0)
                    axes.grid()
                    hue.draw(axes, across.positions, up.positions, side)
        figure.align_labels()
        hue.add_legend(figure, corner=cornered)
    return figure


def regions(
    source: Source, x: Col | None = None, y: Col | None = None, **keywords: Unpack[FitKeywords]
) -> Figure:
    """The answer at every spot of a plane, from a model fitted on those two columns alone."""
    analysis = _table(source, "regions", **keywords)
    data, hue = analysis.plotted, Hue.of(analysis)
    across, up = xy_variables(data, hue, x, y)
    if across.feature is None or up.feature is None or across.feature == up.feature:
        raise NearkinError(
            "Decision regions need two different feature columns.\nName them with ",
            Message(Option("x"), " and ", Option("y"), ", or draw a scatter."),
        )
    schema = replace(data.schema, columns=(across.column, up.column))
    plane = replace(data, schema=schema, rows=np.column_stack([across.cells, up.cells]))
    model = Model.fit(plane, analysis.options, analysis.threads)
    steps = across.steps(REGION_STEPS[0]), up.steps(REGION_STEPS[1])
    spots = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
    parts = np.array_split(spots, 1 + len(model.classes) // 20)
    colours = np.concatenate(
        [_predicted_colours(model, hue, Dataset(schema, part)) for part in parts]
    )
    image = colours.reshape(*REGION_STEPS[::-1], *colours.shape[1:])

    k = model.vote_params.k
    note = f"The background is the answer of a model of these two columns, with k = {k}."
    if not hue.quantity:
        note += " Paler means less sure."
    with _panel(hue, across, up, f"Predicted {truncate(hue.title)}", note) as (figure, axes):
        shading: dict[str, Any] = hue.colour_map | {"alpha": 0.55} if hue.quantity else {}
        extent = (*across.limits, *up.limits)
        axes.imshow(image, extent=extent, origin="lower", aspect="auto", **shading)
        if not hue.quantity:
            _outline(axes, image[..., :3], extent)
        hue.draw(axes, across.positions, up.positions, PANEL_HEIGHT)
        hue.add_legend(figure)
    return figure


def ringed_mistakes(analysis: Analysis, x: Col | None, y: Col | None) -> Figure:
    """The tested rows by two columns, with a ring round those that the model got wrong."""
    result = analysis.evaluation
    hue = Hue.of(analysis, result.tested.labels)
    across, up = xy_variables(with_principal_axes(result.tested), hue, x, y)
    wrong, tested = analysis.wrong, len(result.tested)
    if analysis.regression:
        ringed = wrong[: min(RINGED, max(1, tested // 20))]
        note = f"Rings mark the {len(ringed):,} of {tested:,} answers that were furthest off"
    else:
        ringed = wrong[:RINGED]
        which = f"the {RINGED} surest of the " if len(wrong) > RINGED else "the "
        note = f"Rings mark {which}{pluralize(len(wrong), 'wrong answer')} in {tested:,}"
    if not len(wrong):
        note = f"No answer was wrong in {tested:,}"
    note += f", from {result.method}. The model used every column."
    with _panel(hue, across, up, "Where the mistakes lie", note) as (figure, axes):
        axes.grid()
        hue.draw(axes, across.positions, up.positions, PANEL_HEIGHT)
        ring: dict[str, Any] = {"marker": "o", "ms": 10, "mfc": "none", "mec": INK, "ls": ""}
        axes.plot(across.positions[ringed], up.positions[ringed], **ring)
        hue.add_legend(figure, Line2D([], [], label="wrong answer", **ring))
    return figure


def _table(source: Source, kind: str, **keywords: Unpack[FitKeywords]) -> Analysis:
    analysis = Analysis.of(source, **keywords)
    if analysis.data.schema.pictures:
        raise NearkinError(
            f'The plot "{kind}" needs the columns of a table, and these are pictures.\n'
            "For pictures, choose mistakes, confusion or k."
        )
    return analysis


@contextmanager
def _panel(
    hue: Hue, across: Variable, up: Variable, title: str, note: str
) -> Iterator[tuple[Figure, Axes]]:
    notes = [note, *_caveats(hue, [across, up], PANEL_HEIGHT)]
    with titled_figure(PANEL_WIDTH + hue.legend_width, PANEL_HEIGHT, title, *notes) as figure:
        axes = figure.add_subplot()
        across.configure_axis(axes.xaxis, PANEL_WIDTH)
        up.configure_axis(axes.yaxis, PANEL_HEIGHT)
        yield figure, axes


def _caveats(hue: Hue, variables: list[Variable], inches: float) -> list[str]:
    """Each way in which the points differ from the rows."""
    notes = []
    if hue.is_crowded(inches):
        notes.append("Rows that would cover each other are drawn once.")
    if any(
        variable.column.name.endswith(axis_name("", n)) for variable in variables for n in (1, 2)
    ):
        notes.append("Axes 1 and 2 are the directions in which the texts or vectors differ most.")
    if any(variable.discrete for variable in variables):
        notes.append("Equal values are spread out a little.")
    if absent := int(np.isnan(sum(variable.cells for variable in variables)).sum()):
        lead = "Left out of some panels" if len(variables) > 2 else "Not drawn"
        notes.append(f"{lead}: {pluralize(absent, 'row')} with a missing value.")
    return notes


def _histogram(axes: Axes, hue: Hue, variable: Variable) -> None:
    """Counts by class: side by side for categories, and laid over each other for numbers."""
    bins = min(HISTOGRAM_BINS, 3 + int(np.sqrt(len(variable.cells))))
    if variable.discrete:
        bins = round(variable.limits[1] - variable.limits[0])
    edges = np.linspace(*variable.limits, bins + 1)
    for c, rows in hue.members:
        counts, _ = np.histogram(variable.cells[rows], bins, variable.limits)
        colour = ACCENT if hue.quantity else hue.colours[c]
        if variable.discrete and bins * len(hue.members) <= 2 * HISTOGRAM_BINS:
            width = 0.8 / len(hue.members)
            axes.bar(edges[:-1] + 0.1 + c * width, counts, width, align="edge", color=colour)
        else:
            axes.stairs(counts, edges, fill=True, color=colour, alpha=0.22)
            axes.stairs(counts, edges, color=colour, linewidth=1.2)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _predicted_colours(model: Model, hue: Hue, spots: Dataset) -> Any:
    """Each point's predicted quantity, or its class's colour with the probability as opacity."""
    answers = model.predict(spots, flag=False)
    if hue.quantity:
        return answers.values
    place = {name: c for c, name in enumerate(hue.names)}
    codes = np.array([place.get(name, -1) for name in as_text(model.classes).tolist()])
    colours = to_rgba_array(hue.colours)[codes[np.searchsorted(model.classes, answers.values)]]
    colours[:, 3] = 0.04 + 0.28 * answers.probabilities.max(axis=1) ** 2
    return colours


def _outline(axes: Axes, colours: Any, extent: tuple[float, float, float, float]) -> None:
    """Draw the borders between colours, so that the regions can be told apart without them."""
    codes = (colours * 255).round() @ [1, 256, 256**2]
    for code in np.unique(codes)[1:]:
        inside = codes == code
        axes.contour(inside, [0.5], origin="lower", extent=extent, colors="#7b8694", linewidths=0.6)
