"""Draws rows as points, by label: a colour and a marker a class, or a colour map for a quantity."""

from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from nearkin.data import Array, Floats, Ints
from nearkin.model.training import as_text
from nearkin.plots.analysis import Analysis
from nearkin.plots.labels import abbreviate, truncate, widest
from nearkin.plots.style import COLOURS, GREY, MARKERS, QUANTITY_MAP

# Beyond this many classes, the smallest are drawn as one.
MOST_CLASSES = 30
LEGEND_ROWS = 16
# A panel with more rows than this for each square inch draws one row in each cell of a grid,
CROWDED, SPOTS_PER_INCH = 800, 55
# and this many more of each class, which go on top if it has under this share of the mean size.
KEPT_OF_EACH_CLASS, RARE_SHARE = 100, 0.2
# More points than this go into an SVG or PDF as one picture, which keeps the file small.
VECTOR_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Hue:
    """The map from labels to colours and markers, as seaborn's `hue` is.

    `values` holds each row's label: a position in `names`, or else the quantity itself. If
    `merged`, the last name stands for all the smallest classes.
    """

    title: str
    values: Floats
    names: list[str]
    merged: bool = False

    @classmethod
    def of(cls, analysis: Analysis, labels: Array | None = None) -> "Hue":
        labels = analysis.data.labels if labels is None else labels
        if analysis.regression:
            return cls(analysis.label, labels.astype(np.float64), [])
        sortable = as_text(labels) if labels.dtype == object else labels
        classes, sizes = np.unique(sortable, return_counts=True)
        codes, names = np.searchsorted(classes, sortable), as_text(classes).tolist()
        if len(classes) <= MOST_CLASSES:
            return cls(analysis.label, codes.astype(np.float64), names)
        kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_CLASSES - 1])
        place = np.full(len(classes), float(len(kept)))
        place[kept] = np.arange(len(kept))
        names = [*(names[c] for c in kept), f"{len(classes) - len(kept):,} other classes"]
        return cls(analysis.label, place[codes], names, merged=True)

    @property
    def quantity(self) -> bool:
        return not self.names

    @cached_property
    def colours(self) -> list[str]:
        own = [COLOURS[c % len(COLOURS)] for c in range(len(self.names) - self.merged)]
        return own + [GREY] * self.merged

    @cached_property
    def colour_map(self) -> dict[str, Any]:
        return {"cmap": QUANTITY_MAP, "norm": Normalize(self.values.min(), self.values.max())}

    @cached_property
    def members(self) -> list[tuple[int, Ints]]:
        """Each class with its rows in a seeded order, the largest first."""
        order = np.random.default_rng(0).permutation(len(self.values))
        shuffled = self.values[order]
        rows = [order[shuffled == c] for c in range(len(self.names))] or [order]
        return sorted(enumerate(rows), key=lambda pair: -len(pair[1]))

    @cached_property
    def _draw_order(self) -> Ints:
        """When each row is drawn: in a seeded order, with the rows of rare classes last."""
        count = len(self.values)
        order = np.random.default_rng(1).permutation(count)
        for _, rows in self.members:
            if len(rows) < RARE_SHARE * count / len(self.members):
                order[rows[:KEPT_OF_EACH_CLASS]] += count
        return order

    @cached_property
    def legend_width(self) -> float:
        """Inches that `add_legend` needs."""
        text = widest([*abbreviate(self.names), truncate(self.title)], points=9.5)
        columns = -(-len(self.names) // LEGEND_ROWS)
        return 0.9 if self.quantity else columns * (0.55 + text)

    def legend_fits(self, inches: float) -> bool:
        """Whether the legend fits in a square of this side."""
        height = 0.22 * (1 + min(len(self.names), LEGEND_ROWS))
        return not self.quantity and max(self.legend_width, height) <= inches

    def is_crowded(self, inches: float) -> bool:
        return len(self.values) > CROWDED * inches**2

    def draw(self, axes: Axes, x: Floats, y: Floats, inches: float) -> None:
        """Draw the rows on a panel of about this side, whose limits are already set."""
        shown = ~np.isnan(x + y)
        if self.is_crowded(inches):
            shown &= self._thinned(axes, x, y, int(inches * SPOTS_PER_INCH))
        at = np.flatnonzero(shown)
        at = at[np.argsort(self._draw_order[at])]
        area = float(np.clip(170 * inches / np.sqrt(max(len(at), 1)), 2.5, 9 * inches))
        look: dict[str, Any] = {
            "s": area,
            "alpha": 0.85,
            "edgecolors": "white",
            "linewidths": 0.35 if area > 12 else 0,
            "rasterized": len(at) > VECTOR_POINTS / (10 if inches < 3 else 1),
        }
        if self.quantity:
            axes.scatter(x[at], y[at], c=self.values[at], **self.colour_map, **look)
            return
        # One collection with a marker for each point, as a class drawn later would hide the rest.
        codes = self.values[at].astype(np.int64)
        points = axes.scatter(x[at], y[at], color=to_rgba_array(self.colours)[codes], **look)
        styles = map(MarkerStyle, MARKERS)
        outlines = [style.get_path().transformed(style.get_transform()) for style in styles]
        points.set_paths([outlines[code] for code in codes % len(MARKERS)])

    def add_legend(self, figure: Figure, *extra: Line2D, corner: bool = False) -> None:
        """Add the colour bar or legend on the right, or the legend in the top right `corner`."""
        if self.quantity:
            scale = ScalarMappable(**self.colour_map)
            bar = figure.colorbar(scale, ax=figure.axes, shrink=0.7, aspect=28)
            bar.set_label(truncate(self.title))
            bar.ax.spines[:].set_visible(False)
            return
        handles = [
            Line2D([], [], linestyle="", marker=marker, color=colour, label=name)
            for name, colour, marker in zip(abbreviate(self.names), self.colours, cycle(MARKERS))
        ]
        handles += extra
        below_heading = (0.98, figure.texts[-1].get_position()[1] - 0.4 / figure.get_figheight())
        legend = figure.legend(
            handles,
            [str(handle.get_label()) for handle in handles],
            title=truncate(self.title),
            title_fontproperties={"weight": "bold"},
            loc="upper right" if corner else "outside right center",
            bbox_to_anchor=below_heading if corner else None,
            alignment="left",
            ncols=-(-len(self.names) // LEGEND_ROWS),
            handletextpad=0.2,
            columnspacing=0.8,
        )
        legend.set_in_layout(not corner)

    def _thinned(self, axes: Axes, x: Floats, y: Floats, spots: int) -> Array:
        """One random row from each grid cell that has any. Outliers are thus all kept."""
        spot = np.zeros(len(x), dtype=np.int64)
        for positions, (low, high) in ((x, axes.get_xlim()), (y, axes.get_ylim())):
            steps = np.fmin((positions - low) * (spots / (high - low)), spots)
            spot = spot * (spots + 1) + steps.astype(np.int64)
        last = np.full((spots + 1) ** 2, -1)
        np.maximum.at(last, spot, self._draw_order)
        kept: Array = last[spot] == self._draw_order
        for _, rows in self.members:
            kept[rows[:KEPT_OF_EACH_CLASS]] = True
        return kept
