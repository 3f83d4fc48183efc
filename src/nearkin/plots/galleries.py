"""Figures made of pictures: examples of each class, and misread ones beside their neighbours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nearkin._util.text import pluralize
from nearkin.data import Pixels
from nearkin.errors import NearkinError
from nearkin.model.explanation import cell_text
from nearkin.plots.marks import Marks
from nearkin.plots.study import Source, Study
from nearkin.plots.style import ALERT, GREY, INK, MUTED, sheet, short
from nearkin.plots.thumbnails import thumbnail

EXAMPLES = 12
MISTAKES, NEIGHBOURS = 12, 4
TILE = 0.62  # inches; the tiles of a gallery lie on a grid of this step
FILL = 0.88


def gallery(source: Source) -> Figure:
    """A row of pictures from each class, taken at random."""
    study = Study.of(source)
    if not study.data.schema.pictures:
        raise NearkinError(
            "A gallery needs pictures, and this is a table.\nChoose scatter or pairs."
        )
    marks = Marks.of(study)
    names = [short(name, 18) for name in marks.names or [study.label]]
    left = 0.3 + 0.16 * max(map(len, names))
    note = f"{pluralize(len(study.data), 'picture')}; up to {EXAMPLES} of each class, at random."
    size = left + int(np.clip(len(marks.members[0][1]), EXAMPLES // 2, EXAMPLES)), len(names)
    with sheet(size[0] * TILE + 0.3, size[1] * TILE + 0.2, "The pictures", note) as figure:
        axes = _board(figure, *size)
        for c, rows in marks.members:
            axes.text(left - 0.15, c + FILL / 2, names[c], ha="right", va="center", weight="bold")
            for place, row in enumerate(rows[:EXAMPLES]):
                _tile(axes, study.data.rows[row], left + place, c)
    return figure


def misread(study: Study) -> Figure:
    """The surest wrong answers, each beside the training pictures that were nearest to it."""
    result, found = study.evaluation, study.mistakes(MISTAKES)
    wrong, tested = len(result.mistakes()), len(result.tested)
    notes = [f"{wrong:,} of {pluralize(tested, 'picture')} misread, from {result.method}."]
    if found:
        which = f"the {len(found)} surest mistakes" if wrong > len(found) else "each mistake"
        notes.append(f"Framed: {which}. Beside it: the nearest training pictures and their labels.")
    beside = min(NEIGHBOURS, max((len(mistake.neighbours) for mistake in found), default=0))
    block, line = max(3.6, beside + 1.9), 1.75
    across = 2 if beside > 2 else 3
    size = across * block - 0.5, max(1, -(-len(found) // across)) * line
    with sheet(size[0] * TILE + 0.3, size[1] * TILE + 0.2, "Misread pictures", *notes) as figure:
        axes = _board(figure, *size)
        for number, mistake in enumerate(found):
            x, y = number % across * block + 0.05, number // across * line + 0.42
            truth, said = (
                short(cell_text(v), 12) for v in (mistake.truth, mistake.explanation.prediction)
            )
            axes.text(x, y - 0.1, f"{truth} read as {said}", weight="bold", color=INK, size=9)
            _tile(axes, mistake.picture, x, y, framed=True)
            for place, one in enumerate(mistake.neighbours[:beside]):
                at = x + 1.25 + place
                _tile(axes, mistake.model.training.rows[one.row], at, y)
                label = short(cell_text(one.label), 9)
                axes.text(
                    at + FILL / 2,
                    y + FILL + 0.07,
                    label,
                    ha="center",
                    va="top",
                    color=MUTED,
                    size=8,
                )
    return figure


def _board(figure: Figure, width: float, height: float) -> Axes:
    """One bare axes for all the tiles, which is many times as quick as an axes for each."""
    axes = figure.add_subplot(xlim=(-0.02, width), ylim=(height, -0.02), aspect="equal")
    axes.set_autoscale_on(False)
    axes.set_axis_off()
    return axes


def _tile(axes: Axes, picture: Pixels, x: float, y: float, framed: bool = False) -> None:
    half_height, half_width = np.array(picture.shape) * (FILL / 2 / max(picture.shape))
    across, down = x + FILL / 2, y + FILL / 2
    extent = (across - half_width, across + half_width, down + half_height, down - half_height)
    axes.imshow(thumbnail(picture), "gray", vmin=0, vmax=255, extent=extent, interpolation="none")
    colour, width = (ALERT, 1.8) if framed else (GREY, 0.6)
    axes.add_patch(Rectangle((x, y), FILL, FILL, fill=False, color=colour, linewidth=width))
