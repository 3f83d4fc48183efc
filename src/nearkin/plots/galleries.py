"""Figures made of pictures: examples of each class, and misread ones beside their neighbours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from nearkin._util.text import pluralize
from nearkin.data import Pixels
from nearkin.errors import NearkinError
from nearkin.model.explanation import cell_text
from nearkin.pictures.thumbnails import thumbnail
from nearkin.plots.analysis import Analysis, Source
from nearkin.plots.hue import Hue
from nearkin.plots.labels import abbreviate, truncate, widest
from nearkin.plots.style import ALERT, GREY, INK, MUTED, titled_figure

EXAMPLES = 12
MISTAKES, NEIGHBOURS = 12, 4
TILE = 0.62  # inches; the tiles of a gallery lie on a grid of this step
FILL = 0.88


def gallery(source: Source) -> Figure:
    """A row of pictures from each class, taken at random."""
    analysis = Analysis.of(source)
    if not analysis.data.schema.pictures:
        raise NearkinError(
            "A gallery needs pictures, and this is a table.\nChoose scatter or pairs."
        )
    hue = Hue.of(analysis)
    names = abbreviate(hue.names or [analysis.label], 18)
    left = 0.3 + 1.2 * widest(names, points=9.5) / TILE  # Bold letters are wider.
    note = f"{pluralize(len(analysis.data), 'picture')}; up to {EXAMPLES} of each class, at random."
    size = left + int(np.clip(len(hue.members[0][1]), EXAMPLES // 2, EXAMPLES)), len(names)
    with titled_figure(size[0] * TILE + 0.3, size[1] * TILE + 0.2, "The pictures", note) as figure:
        axes = _tile_axes(figure, *size)
        for c, rows in hue.members:
            axes.text(left - 0.15, c + FILL / 2, names[c], ha="right", va="center", weight="bold")
            for place, row in enumerate(rows[:EXAMPLES]):
                _tile(axes, analysis.data.rows[row], left + place, c)
    return figure


def misread(analysis: Analysis) -> Figure:
    """The surest wrong answers, each beside the training pictures that were nearest to it."""
    result, found = analysis.evaluation, analysis.mistakes(MISTAKES)
    wrong, tested = len(analysis.wrong), len(result.tested)
    notes = [f"{wrong:,} of {pluralize(tested, 'picture')} misread, from {result.method}."]
    if found:
        which = f"the {len(found)} surest mistakes" if wrong > len(found) else "each mistake"
        notes.append(
            f"Framed: {which}. Beside it: the nearest training pictures, with their labels and "
            "their shares of the vote."
        )
    classes = list(dict.fromkeys(map(cell_text, analysis.data.labels.tolist())))
    short = dict(zip(classes, abbreviate(classes, 10), strict=True))

    def name(label: object) -> str:
        return short.get(cell_text(label)) or truncate(cell_text(label), 10)

    beside = min(NEIGHBOURS, max((len(mistake.neighbours) for mistake in found), default=0))
    block, line = max(3.6, beside + 1.9), 1.95
    across = 2 if beside > 2 else 3
    size = across * block - 0.5, max(1, -(-len(found) // across)) * line
    with titled_figure(
        size[0] * TILE + 0.3, size[1] * TILE + 0.2, "Misread pictures", *notes
    ) as figure:
        axes = _tile_axes(figure, *size)
        for number, mistake in enumerate(found):
            x, y = number % across * block + 0.05, number // across * line + 0.42
            truth, said = name(mistake.truth), name(mistake.explanation.prediction)
            axes.text(x, y - 0.1, f"{truth} read as {said}", weight="bold", color=INK, size=9)
            _tile(axes, mistake.picture, x, y, framed=True)
            for place, one in enumerate(mistake.neighbours[:beside]):
                at = x + 1.25 + place
                _tile(axes, mistake.model.training.rows[one.row], at, y)
                label = f"{name(one.label)}\n{one.share:.0%}"
                below = at + FILL / 2, y + FILL + 0.07
                axes.text(*below, label, ha="center", va="top", color=MUTED, size=8)
    return figure


def _tile_axes(figure: Figure, width: float, height: float) -> Axes:
    """One bare axes for all the tiles, which is many times as quick as an axes for each."""
    axes = figure.add_subplot(xlim=(-0.02, width), ylim=(height, -0.02), aspect="equal")
    axes.set_autoscale_on(False)
    axes.set_axis_off()
    return axes


def _tile(axes: Axes, picture: Pixels, x: float, y: float, framed: bool = False) -> None:
    size = np.array(picture.shape[:2])
    half_height, half_width = size * (FILL / 2 / size.max())
    across, down = x + FILL / 2, y + FILL / 2
    extent = (across - half_width, across + half_width, down + half_height, down - half_height)
    axes.imshow(thumbnail(picture), "gray", vmin=0, vmax=255, extent=extent, interpolation="none")
    colour, width = (ALERT, 1.8) if framed else (GREY, 0.6)
    axes.add_patch(Rectangle((x, y), FILL, FILL, fill=False, color=colour, linewidth=width))
