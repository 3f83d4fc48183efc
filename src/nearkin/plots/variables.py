"""The columns that a figure plots: their limits, ticks and jitter, and which to show by default."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import EngFormatter, MaxNLocator, MultipleLocator

from nearkin._util.text import column_title, format_list, quote
from nearkin.data import Column, Dataset, Floats, Ints
from nearkin.errors import NearkinError, Option
from nearkin.io.options import Col, find_column
from nearkin.plots.hue import Hue
from nearkin.plots.labels import abbreviate, tick_rotation
from nearkin.plots.projection import axis_name
from nearkin.tables.kinds import CATEGORY, NUMBER

# Rows of one category are jittered this far to each side, so that they do not hide each other.
# So are whole numbers, where the greatest is within this many steps of the least.
JITTER, FEW_STEPS = 0.28, 12
PADDING = 0.04
# The share of a panel's side that its axis can count on, once labels have taken theirs.
AXIS_SHARE = 0.8
# Columns are ranked on this many rows, each cut into this many quantile bins.
RANKED_ROWS, RANK_BINS = 5000, 8
# The days of the years 1 and 9999, counted from 1970, beyond which no date can be named.
FIRST_DAY, LAST_DAY = -719_162, 2_932_896
# The seconds between the ticks of a clock time or a duration of up to a few days.
TIME_STEPS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400)


@dataclass(frozen=True, eq=False)
class Variable:
    """A plotted column. `feature` is its place among the features, or None for the label."""

    column: Column
    cells: Floats
    feature: int | None
    # All the table's columns, from whose names this one's must stay apart when it is cut.
    table: tuple[Column, ...] = ()

    @classmethod
    def of(cls, data: Dataset, feature: int) -> "Variable":
        columns = data.schema.columns
        return cls(columns[feature], np.array(data.rows[:, feature]), feature, columns)

    @classmethod
    def of_label(cls, data: Dataset, hue: Hue) -> "Variable":
        name = data.schema.label or "label"
        if hue.quantity:
            return cls(Column(name, NUMBER), hue.values, None)
        return cls(Column(name, CATEGORY, tuple(hue.names)), hue.values, None)

    def title(self, most: int = 28) -> str:
        """The column's name, cut to about this many letters."""
        return abbreviate((column_title(c.name) for c in (self.column, *self.table)), most)[0]

    @cached_property
    def ends(self) -> tuple[float, float]:
        if self.column.kind.categorical:
            return 0, max(0, len(self.column.categories) - 1)
        low, high = (float(np.nan_to_num(end.reduce(self.cells))) for end in (np.fmin, np.fmax))
        return low, high

    @cached_property
    def discrete(self) -> bool:
        """Whether the column takes a few separate values."""
        if self.column.kind.categorical or self.column.kind.temporal:
            return self.column.kind.categorical
        low, high = self.ends
        few = high - low <= FEW_STEPS and abs(low) < 1e6 and len(self.cells) > 2 * FEW_STEPS
        return few and not (self.cells % 1 > 0).any()

    @cached_property
    def positions(self) -> Floats:
        """Where each row is drawn."""
        if not self.discrete:
            return self.cells
        rng = np.random.default_rng(0 if self.feature is None else self.feature + 1)
        return self.cells + rng.uniform(-JITTER, JITTER, len(self.cells))

    @cached_property
    def limits(self) -> tuple[float, float]:
        low, high = self.ends
        if self.discrete:
            return low - 0.5, high + 0.5
        pad = (high - low) * PADDING or max(1.0, abs(low) * PADDING)
        if self.column.kind.temporal:
            return max(low - pad, FIRST_DAY), min(high + pad, LAST_DAY)
        return low - pad, high + pad

    def steps(self, count: int) -> Floats:
        """The cell at the middle of each of `count` equal parts of the axis."""
        low, high = self.limits
        middles = low + (np.arange(count) + 0.5) * (high - low) / count
        return middles.round() + 0.0 if self.discrete else middles

    def configure_axis(self, axis: Axis, inches: float, labelled: bool = True) -> None:
        """Give an axis of this length its limits and ticks, and if `labelled` its text."""
        horizontal = axis is axis.axes.xaxis
        (axis.axes.set_xlim if horizontal else axis.axes.set_ylim)(*self.limits)
        ticks = int(np.clip(inches * 1.6, 3, 7))
        if self.column.kind.categorical:
            names = self.column.categories
            at = range(0, len(names), 1 + len(names) // int(inches * 5.5))
            texts = abbreviate((names[code] for code in at), 20 if inches > 3 else 12)
            rotation = tick_rotation(texts, inches * AXIS_SHARE) if horizontal else {}
            axis.set_ticks(at, texts, **rotation)
        elif self.column.kind.temporal:
            locator = AutoDateLocator(minticks=2, maxticks=ticks + 2)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        else:
            span, size = self.ends[1] - self.ends[0], max(map(abs, self.ends))
            if horizontal and span < 0.1:  # Long decimals need more room.
                ticks -= 1
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=self.discrete))
            steps = [step for step in TIME_STEPS if step * (ticks - 1) >= span >= 1]
            if self.column.kind.in_seconds and steps:
                axis.set_major_locator(MultipleLocator(steps[0]))
            if isinstance(self.column.value(self.ends[0]), str):
                axis.set_major_formatter(lambda cell, _: str(self.column.value(cell)))
            elif span > 5000 and inches < 3:
                axis.set_major_formatter(EngFormatter(sep=""))
            elif span > 5000 and size < 1e8:
                axis.set_major_formatter(lambda value, _: f"{value + 0.0:,.0f}".replace("-", "−"))
        if labelled:
            axis.set_label_text(self.title(int(inches * 13)))
        else:
            axis.set_tick_params(label1On=False, length=0)
            axis.get_offset_text().set_visible(False)


def find_variable(data: Dataset, hue: Hue, col: Col, option: Option) -> Variable:
    """The feature or label with this name or, if none has it, at this position in the file."""
    schema = data.schema
    label = schema.label or "label"
    names = list(dict.fromkeys([*schema.layout, *schema.features, label]))
    name = find_column(col, names, "The data", option)
    if name not in schema.features and name != label:  # It may be one of texts or vectors.
        axis = axis_name(name, 1 + (option == Option("y")))
        name = axis if axis in schema.features else name
    if name in schema.features:
        return Variable.of(data, schema.features.index(name))
    if name == label:
        return Variable.of_label(data, hue)
    raise NearkinError(
        f"Column {quote(name)} was not read as a feature, so it cannot be plotted.\nGive ",
        option,
        f" one of {format_list(schema.features, 30)}.",
    )


def xy_variables(
    data: Dataset, hue: Hue, x: Col | None, y: Col | None
) -> tuple[Variable, Variable]:
    """The columns that were asked for, with the best ranked ones in place of any that were not."""
    asked = {Option("x"): x, Option("y"): y}
    given = [None if c is None else find_variable(data, hue, c, o) for o, c in asked.items()]
    spare: list[Variable] = []
    if not all(given):
        taken = {variable.feature for variable in given if variable}
        free = [j for j in rank_features(data, hue) if j not in taken]
        spare = [*(Variable.of(data, j) for j in free[:2]), Variable.of_label(data, hue)]
    across, up = (variable or spare.pop(0) for variable in given)
    return across, up


def rank_features(data: Dataset, hue: Hue) -> list[int]:
    """The features, ordered by how much of the label's variation each explains on its own."""
    at = np.random.default_rng(0).permutation(len(data))[:RANKED_ROWS]
    values = hue.values[at]
    targets = values[:, None] if hue.quantity else np.eye(len(hue.names))[values.astype(int)]
    targets = targets - targets.mean(axis=0)
    by_chance = targets.var(axis=0).sum()

    def explained(j: int) -> float:
        cells = data.rows[at, j]
        known = ~np.isnan(cells)
        if not known.any():
            return -np.inf
        bins = _quantile_bins(data.schema.columns[j], cells[known])
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, target) for target in targets[known].T])
        # Each bin explains a little by chance, which would favour columns of many categories.
        return float((sums**2 / sizes).sum() - len(sizes) * by_chance)

    return sorted(range(len(data.schema.columns)), key=explained, reverse=True)


def _quantile_bins(column: Column, cells: Floats) -> Ints:
    if not column.kind.categorical:
        edges = np.quantile(cells, np.arange(1, RANK_BINS) / RANK_BINS)
        cells = np.searchsorted(edges, cells) + np.searchsorted(edges, cells, "right") + 0.0
    return np.unique(cells, return_inverse=True)[1]
