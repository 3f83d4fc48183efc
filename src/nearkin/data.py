"""The plain types that the layers pass to each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin._util.display import Block, Grid, as_html, as_plain
from nearkin._util.text import clipped, pluralize
from nearkin.errors import NearkinError

if TYPE_CHECKING:
    import polars as pl

    from nearkin.tables.contents.base import Contents
    from nearkin.tables.kinds.base import ColumnKind

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Pixels: TypeAlias = NDArray[np.uint8]

Task: TypeAlias = Literal["classification", "regression"]

# Classes keep a fixed-width dtype up to this length, where it costs what a Python string does.
WIDEST_CLASS = 16
# How much of a data set is displayed.
SHOWN_ROWS, SHOWN_COLUMNS = 5, 6


def compact(classes: Array) -> Array:
    """Classes of text at a fixed width if all are short, and else as objects. Others as given."""
    if classes.dtype.kind not in "OU":
        return classes
    texts = classes.tolist()
    return np.array(texts, dtype=str if max(map(len, texts), default=0) <= WIDEST_CLASS else object)


def fold(text: str) -> str:
    """The text without regard to case or outer spaces."""
    return text.strip().lower()


@dataclass(frozen=True)
class Column:
    """One feature of a table.

    Every cell is held as a float64, NaN where it is missing. Its `kind` says what it means.
    """

    name: str
    kind: ColumnKind
    categories: tuple[str, ...] = ()
    # How the training file wrote this column (a decimal mark or a date format), which settles
    # cells of new rows that could be read in two ways.
    notation: str = ""
    # False for a date that gives only its value, as in a model of format 1 or 2.
    cycles: bool = True
    # The texts or vectors of which the cells are hashes. New rows bring their own.
    contents: Contents | None = None

    @property
    def ordered(self) -> bool:
        """Whether a greater cell stands for a greater value."""
        return not self.kind.categorical and self.contents is None

    def value(self, cell: float) -> float | int | str | None:
        """The cell as its owner would write it."""
        return None if cell != cell else self.kind.value(self, cell)


@dataclass(frozen=True)
class Schema:
    """What the columns of a data set mean. Pictures and sparse rows have no `columns`."""

    columns: tuple[Column, ...] = ()
    label: str | None = None
    task: Task = "classification"
    id: str | None = None
    group: str | None = None
    ignored: tuple[str, ...] = ()
    # Every column of the training file in its order, to place the cells of rows with no header.
    layout: tuple[str, ...] = ()
    # False where the source named no columns, so that they are called "1", "2" and so on.
    named: bool = True
    pictures: bool = False
    # The width of rows that are a sparse matrix, and 0 for any others.
    sparse_columns: int = 0
    # The column that orders the rows in time, which need not be a feature.
    time: Column | None = None
    # Those of `ignored` that a model set aside, as their text did not help it.
    unhelpful: tuple[str, ...] = ()

    @property
    def table(self) -> bool:
        """Whether the rows are dense, with a cell for each of `columns`."""
        return not (self.pictures or self.sparse_columns)

    def require_dense(self, work: str) -> None:
        """Refuse sparse rows for some work, such as "Plotting", that needs columns or pictures."""
        if self.sparse_columns:
            raise NearkinError(
                f"{work} needs a table or pictures, and the training rows are a sparse matrix.\n"
                "Use the model in Python: nearkin.load opens it, and it can predict and explain."
            )

    @property
    def picture_files(self) -> bool:
        """Whether these are pictures that did not come as a table, so that their ids are paths."""
        return self.pictures and not self.layout

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def time_feature(self) -> int | None:
        """The position of `time` among the features, if it is one."""
        if self.time is None or self.time.name not in (features := self.features):
            return None
        return features.index(self.time.name)

    @property
    def name_order(self) -> list[int]:
        """The positions of the columns, sorted by name if they have names.

        Whatever depends on an order of the columns takes this one, and not the source's.
        """
        positions = range(len(self.columns))
        return sorted(positions, key=self.features.__getitem__) if self.named else list(positions)

    @property
    def contents(self) -> dict[int, Contents]:
        """Those of each column that has any, by its position, in `name_order`."""
        held = {j: c.contents for j, c in enumerate(self.columns) if c.contents is not None}
        return {j: held[j] for j in self.name_order if j in held} if len(held) > 1 else held

    @property
    def only_contents(self) -> bool:
        """Whether this is a table of nothing but texts and vectors."""
        return 0 < len(self.columns) == len(self.contents)

    def with_contents_of(self, others: Sequence[Schema]) -> Schema:
        """The schema for its own rows and for those of the others, whose columns are the same."""
        joined = {
            j: own.joined([s.contents[j] for s in others]) for j, own in self.contents.items()
        }
        return self._holding(joined)

    def limited_to(self, rows: Array) -> Schema:
        """The schema without any text or vector that these rows do not have."""
        return self._holding({j: own.only(rows[:, j]) for j, own in self.contents.items()})

    def _holding(self, contents: dict[int, Contents]) -> Schema:
        if contents == self.contents:
            return self
        columns = (replace(c, contents=contents.get(j)) for j, c in enumerate(self.columns))
        return replace(self, columns=tuple(columns))

    def in_name_order(self, rows: Array) -> Array:
        """The rows of a table, with their cells in `name_order`."""
        order = self.name_order
        return rows if order == sorted(order) else rows.take(order, axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows of a table, or pictures, with their labels where they have any.

    `rows` is a C-ordered float64 array of shape (rows, columns) for a table. For pictures it holds
    uint8 images: an array of shape (rows, height, width), with a last axis of red, green and blue
    if any has colour, or an object array of grey and RGB images where the sizes differ.
    Sparse rows are a SciPy CSR array, which has no `len`.

    Rows that were read with a model's schema carry that schema, with any category that the model
    has not seen added to the end of its column's list.
    """

    schema: Schema
    rows: Array
    y: Array | None = None
    # The id column as written, or the file name of each picture.
    ids: Array | None = None
    groups: Array | None = None
    weights: Floats | None = None
    # Columns to pass through to the output as they were written.
    kept: pl.DataFrame | None = None
    # Every decision that was made about the source, in plain words.
    notes: tuple[str, ...] = ()
    # Each row's number in its source, from 1 below the header, counting rows that were left out.
    # None stands for 1, 2, 3 and so on.
    numbers: Ints | None = None
    # The cells of `schema.time`, where that is no feature.
    times: Floats | None = None

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @property
    def X(self) -> pl.DataFrame | Array:
        """The features as estimators take them: a Polars frame, or else `rows`."""
        if not self.schema.table:
            return self.rows
        import polars as pl

        columns = zip(self.schema.columns, self.rows.T, strict=True)
        return pl.DataFrame(
            [c.kind.series(c, pl.Series(c.name, cells, nan_to_null=True)) for c, cells in columns]
        )

    @property
    def row_numbers(self) -> Ints:
        """`numbers`, filled in where they are just 1, 2, 3 and so on."""
        return np.arange(1, len(self) + 1) if self.numbers is None else self.numbers

    @property
    def labels(self) -> Array:
        """`y`, for work that cannot do without it."""
        if self.y is None:
            raise NearkinError("These rows have no labels, and this needs a label for each row.")
        return self.y

    @property
    def class_sizes(self) -> dict[Any, int]:
        """The rows of each class, in the order of the labels. Empty in regression."""
        if self.schema.task == "regression":
            return {}
        return dict(sorted(Counter(self.labels.tolist()).items()))

    @property
    def headline(self) -> str:
        """The size of the data set in one sentence."""
        schema = self.schema
        if schema.pictures:
            sizes = {"{1} × {0} pixels".format(*picture.shape[:2]) for picture in self.rows}
            size = sizes.pop() if len(sizes) == 1 else "several sizes"
            held, label = f"{pluralize(len(self), 'picture')} of {size}", "the labels hold"
        else:
            held = f"{pluralize(len(self), 'row')}, {pluralize(self.rows.shape[1], 'feature')}"
            label = f'the label "{schema.label}" holds' if schema.label else "the label holds"
        if self.y is None:
            return f"{held}; no labels."
        if schema.task == "regression":
            return f"{held}; {label} a quantity."
        return f"{held}; {label} {pluralize(len(set(self.y.tolist())), 'class')}."

    def take(self, positions: Ints | Sequence[int]) -> Dataset:
        """The rows at these positions."""
        at = np.asarray(positions, dtype=np.int64)
        names = "y", "ids", "groups", "weights", "kept", "numbers", "times"
        per_row = {name: getattr(self, name) for name in names}
        picked = {name: values[at] for name, values in per_row.items() if values is not None}
        return replace(self, rows=self.rows[at], **picked)

    def only(self, features: Sequence[str]) -> Dataset:
        """The rows with just these of their features."""
        if (names := self.schema.features) == features:
            return self
        at = [names.index(name) for name in features]
        schema = replace(self.schema, columns=tuple(self.schema.columns[j] for j in at))
        return replace(self, schema=schema, rows=self.rows.take(at, axis=1))

    def __repr__(self) -> str:
        return as_plain(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def _blocks(self) -> list[Block]:
        """The headline, and the first rows in the first columns."""
        schema, head = self.schema, slice(SHOWN_ROWS)
        names = self.row_numbers if self.ids is None else self.ids
        id_name = "row" if self.ids is None else "file" if schema.pictures else schema.id or "id"
        columns = [[id_name, *names[head].tolist()]]
        for j, column in enumerate(schema.columns[:SHOWN_COLUMNS]):
            columns.append([column.name, *map(column.value, self.rows[head, j].tolist())])
        if (more := len(schema.columns) - SHOWN_COLUMNS) > 0:
            columns.append([f"{more:,} more", *["..."] * len(names[head])])
        if self.y is not None:
            columns.append([schema.label or "label", *self.y[head].tolist()])
        rows = [list(map(_shown, row)) for row in zip(*columns, strict=True)]
        rest = len(self) - SHOWN_ROWS
        return [self.headline, Grid(rows, "<>"), *[f"  and {rest:,} more"] * (rest > 0)]


def _shown(value: object) -> str:
    return (
        ""
        if value is None
        else f"{value:.10g}"
        if isinstance(value, float)
        else clipped(str(value))
    )
