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
from nearkin.errors import NearkinError
from nearkin.io.options import Col, several
from nearkin.model.model import Model
from nearkin.model.training import as_text
from nearkin.plots.marks import Marks
from nearkin.plots.scales import Scale, find_scale, most_telling, two_scales
from nearkin.plots.study import How, Source, Study
from nearkin.plots.style import ACCENT, INK, sheet, short

PANEL_WIDTH, PANEL_HEIGHT = 6.2, 4.7  # inches
# The pair grid shows every column up to the first number, and of more columns the second.
ALL_PAIRS_UP_TO, TELLING_COLUMNS = 8, 6
MOST_PAIRED = 20
HISTOGRAM_BINS = 24
REGION_STEPS = (320, 240)
RINGED = 200


def scatter(source: Source, x: Col | None = None, y: Col | None = None) -> Figure:
    """The rows by two columns, marked by label. A column left out is the most telling one."""
    study = _table(source, "scatter")
    marks = Marks.of(study)
    across, up = two_scales(study.data, marks, x, y)
    title = f"{short(up.title)} against {short(across.title)}"
    with _panel(marks, across, up, title, f"{pluralize(len(study.data), 'row')}.") as (
        figure,
        axes,
    ):
        axes.grid()
        marks.draw(axes, across.places, up.places, PANEL_HEIGHT)
        marks.add_key(figure)
    return figure


def pairs(source: Source, columns: Sequence[Col] | None = None) -> Figure:
    """Every pair of columns, with each column's own spread on the diagonal.

    Of a wide table, it shows the columns that tell most about the label, unless some are named.
    """
    study = _table(source, "pairs")
    data, marks = study.data, Marks.of(study)
    total = len(data.schema.columns)
    notes = [f"{pluralize(len(data), 'row')}."]
    if named := several(columns):
        if len(named) > MOST_PAIRED:
            raise NearkinError(f"A pair grid holds up to {MOST_PAIRED} columns. Name fewer.")
        scales = [find_scale(data, marks, col, "columns") for col in named]
    elif total > ALL_PAIRS_UP_TO:
        scales = [Scale.of(data, j) for j in most_telling(data, marks)[:TELLING_COLUMNS]]
        notes.append(f"These {len(scales)} of the {total:,} columns tell most about the label.")
    else:
        scales = [Scale.of(data, j) for j in range(total)]
    count = len(scales)
    side = max(1.5, min(4.2, 6.3 / count))
    if count > 1:
        notes += _cautions(marks, scales, side)
    cornered = marks.key_fits(count // 2 * side - 0.1)
    width = count * side + 0.8 + (0 if cornered else marks.key_width)
    by = "pairs of columns" if count > 1 else short(scales[0].title)
    with sheet(width, count * side + 0.7, f"{short(marks.title)}, by {by}", *notes) as figure:
        grid = figure.add_gridspec(count, count)
        for row, up in enumerate(scales):
            for place, across in enumerate(scales[: row + 1]):
                axes = figure.add_subplot(grid[row, place])
                across.dress(axes.xaxis, side, labelled=row == count - 1)
                if place == row:
                    _histogram(axes, marks, across)
                    name = short(up.title, int(side * 12)) if count > 1 else ""
                    axes.set_title(name, size=9.5, weight="bold")
                else:
                    up.dress(axes.yaxis, side, labelled=place == 0)
                    axes.grid()
                    marks.draw(axes, across.places, up.places, side)
        figure.align_labels()
        marks.add_key(figure, corner=cornered)
    return figure


def regions(
    source: Source, x: Col | None = None, y: Col | None = None, **how: Unpack[How]
) -> Figure:
    """The answer at every spot of a plane, from a model fitted on those two columns alone."""
    study = _table(source, "regions", **how)
    data, marks = study.data, Marks.of(study)
    across, up = two_scales(data, marks, x, y)
    if across.feature is None or up.feature is None or across.feature == up.feature:
        raise NearkinError(
            "Decision regions need two different feature columns.\n"
            "Name them with --x and --y, or draw a scatter."
        )
    schema = replace(data.schema, columns=(across.column, up.column))
    plane = replace(data, schema=schema, rows=np.column_stack([across.cells, up.cells]))
    model = Model.fit(plane, study.options, study.threads)
    steps = across.steps(REGION_STEPS[0]), up.steps(REGION_STEPS[1])
    spots = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
    bands = np.array_split(spots, 1 + len(model.classes) // 20)
    tints = np.concatenate([_tints(model, marks, Dataset(schema, band)) for band in bands])
    image = tints.reshape(*REGION_STEPS[::-1], *tints.shape[1:])

    k = model.vote_params.k
    note = f"The background is the answer of a model of these two columns, with k = {k}."
    if not marks.quantity:
        note += " Paler means less sure."
    with _panel(marks, across, up, f"Predicted {short(marks.title)}", note) as (figure, axes):
        shading: dict[str, Any] = marks.shades | {"alpha": 0.55} if marks.quantity else {}
        extent = (*across.limits, *up.limits)
        axes.imshow(image, extent=extent, origin="lower", aspect="auto", **shading)
        if not marks.quantity:
            _outline(axes, image[..., :3], extent)
        marks.draw(axes, across.places, up.places, PANEL_HEIGHT)
        marks.add_key(figure)
    return figure


def ringed_mistakes(study: Study, x: Col | None, y: Col | None) -> Figure:
    """The tested rows by two columns, with a ring round those that the model got wrong."""
    result = study.evaluation
    marks = Marks.of(study, result.tested.labels)
    across, up = two_scales(result.tested, marks, x, y)
    wrong, tested = result.mistakes(), len(result.tested)
    if study.regression:
        ringed = wrong[: min(RINGED, max(1, tested // 20))]
        note = f"Rings mark the {len(ringed):,} of {tested:,} answers that were furthest off"
    else:
        ringed = wrong[:RINGED]
        which = f"the {RINGED} surest of the " if len(wrong) > RINGED else "the "
        note = f"Rings mark {which}{pluralize(len(wrong), 'wrong answer')} in {tested:,}"
        if not len(wrong):
            note = f"No answer was wrong in {tested:,}"
    note += f", from {result.method}. The model used every column."
    with _panel(marks, across, up, "Where the mistakes lie", note) as (figure, axes):
        axes.grid()
        marks.draw(axes, across.places, up.places, PANEL_HEIGHT)
        ring: dict[str, Any] = {"marker": "o", "ms": 10, "mfc": "none", "mec": INK, "ls": ""}
        axes.plot(across.places[ringed], up.places[ringed], **ring)
        marks.add_key(figure, Line2D([], [], label="wrong answer", **ring))
    return figure


def _table(source: Source, kind: str, **how: Unpack[How]) -> Study:
    study = Study.of(source, **how)
    if study.data.schema.pictures:
        raise NearkinError(
            f'The plot "{kind}" needs the columns of a table, and these are pictures.\n'
            "For pictures, choose mistakes, confusion or k."
        )
    return study


@contextmanager
def _panel(
    marks: Marks, across: Scale, up: Scale, title: str, note: str
) -> Iterator[tuple[Figure, Axes]]:
    notes = [note, *_cautions(marks, [across, up], PANEL_HEIGHT)]
    with sheet(PANEL_WIDTH + marks.key_width, PANEL_HEIGHT, title, *notes) as figure:
        axes = figure.add_subplot()
        across.dress(axes.xaxis, PANEL_WIDTH)
        up.dress(axes.yaxis, PANEL_HEIGHT)
        yield figure, axes


def _cautions(marks: Marks, scales: list[Scale], inches: float) -> list[str]:
    """Each way in which the points differ from the rows."""
    notes = []
    if marks.is_crowded(inches):
        notes.append("Rows that would cover each other are drawn once.")
    if any(scale.stepped for scale in scales):
        notes.append("Equal values are spread out a little.")
    if absent := int(np.isnan(sum(scale.cells for scale in scales)).sum()):
        lead = "Left out of some panels" if len(scales) > 2 else "Not drawn"
        notes.append(f"{lead}: {pluralize(absent, 'row')} with a missing value.")
    return notes


def _histogram(axes: Axes, marks: Marks, scale: Scale) -> None:
    """Counts by class: side by side for categories, and laid over each other for numbers."""
    bins = min(HISTOGRAM_BINS, 3 + int(np.sqrt(len(scale.cells))))
    if scale.stepped:
        bins = round(scale.limits[1] - scale.limits[0])
    edges = np.linspace(*scale.limits, bins + 1)
    for c, rows in marks.members:
        counts, _ = np.histogram(scale.cells[rows], bins, scale.limits)
        colour = ACCENT if marks.quantity else marks.colours[c]
        if scale.stepped and bins * len(marks.members) <= 2 * HISTOGRAM_BINS:
            width = 0.8 / len(marks.members)
            axes.bar(edges[:-1] + 0.1 + c * width, counts, width, align="edge", color=colour)
        else:
            axes.stairs(counts, edges, fill=True, color=colour, alpha=0.22)
            axes.stairs(counts, edges, color=colour, linewidth=1.2)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _tints(model: Model, marks: Marks, spots: Dataset) -> Any:
    """For each spot, the predicted quantity, or its class's colour with sureness as opacity."""
    answers = model.predict(spots, flag=False)
    if marks.quantity:
        return answers.values
    place = {name: c for c, name in enumerate(marks.names)}
    codes = np.array([place.get(name, -1) for name in as_text(model.classes).tolist()])
    tints = to_rgba_array(marks.colours)[codes[answers.probabilities.argmax(axis=1)]]
    tints[:, 3] = 0.04 + 0.28 * answers.probabilities.max(axis=1) ** 2
    return tints


def _outline(axes: Axes, colours: Any, extent: tuple[float, float, float, float]) -> None:
    """Draw the borders between colours, so that the regions can be told apart without them."""
    codes = (colours * 255).round() @ [1, 256, 256**2]
    for code in np.unique(codes)[1:]:
        inside = codes == code
        axes.contour(inside, [0.5], origin="lower", extent=extent, colors="#7b8694", linewidths=0.6)
