"""The look that every figure shares."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from nearkin._util.text import printable
from nearkin.plots.files import render
from nearkin.plots.fonts import families_for
from nearkin.plots.labels import truncate

INK, MUTED, RULE, GREY = "#1b2430", "#566170", "#e4e8ed", "#b4bcc6"
# Okabe and Ito's colours, which stay apart under each kind of colour blindness, with their pale
# yellow replaced by Tol's indigo and wine.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#d55e00", "#332288", "#222222", "#882255"),
)
ACCENT, ALERT = COLOURS[0], COLOURS[5]
# Ten markers against nine colours, so that no two classes have both alike.
MARKERS = "os^DvPX<*>"
QUANTITY_MAP = "viridis"

MARGIN, TITLE_BAND, NOTE_LINE = 0.16, 0.42, 0.17  # inches
NOTE_LETTERS_PER_INCH = 14
CSS_PIXELS_PER_INCH = 96

_SETTINGS: dict[str, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
}


class NotebookFigure(Figure):
    """A figure that a notebook shows even though pyplot does not know it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return render(self, "png"), {"width": round(self.get_figwidth() * CSS_PIXELS_PER_INCH)}


@contextmanager
def titled_figure(width: float, height: float, title: str, *notes: str) -> Iterator[Figure]:
    """A figure to draw on in the block, with a heading above a body of this size in inches."""
    lines = textwrap.wrap(
        printable(" ".join(filter(None, notes))), int(width * NOTE_LETTERS_PER_INCH)
    )
    heading = TITLE_BAND + NOTE_LINE * len(lines)
    total = height + heading
    left = MARGIN / width
    body = (left / 2, MARGIN / total / 2, 1 - left, (height - MARGIN) / total)
    with style.context(["default", _SETTINGS]):
        figure = NotebookFigure((width, total), layout=ConstrainedLayoutEngine(rect=body))
        place: dict[str, Any] = {"ha": "left", "va": "top"}
        title = truncate(title, int(width * 9.5))
        figure.suptitle(title, x=left, y=1 - MARGIN / total, size=12.5, weight="bold", **place)
        figure.text(left, 1 - TITLE_BAND / total, "\n".join(lines), size=9, color=MUTED, **place)
        yield figure
        texts = figure.findobj(Text)
        families = families_for("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily(families)
