"""The numbers that the trees and the network are given for a row."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearkin._util.checks import require, require_indices, require_shape
from nearkin.data import Array, Bools, Dataset, Floats, Ints, Schema, Singles
from nearkin.learn.stacking.training import FOLDS, Examples
from nearkin.tables.contents.embeddings import Embeddings
from nearkin.tables.dimensions import CONTENT, DIGIT, MISSING, VALUE, Dimension
from nearkin.tables.encoding import Encoding, Scaling, fit_encoding
from nearkin.tables.revision import surviving

# A category has an indicator if it has so many rows and is among the commonest of its column.
LEAST_ROWS, NETWORK_CATEGORIES, TREE_CATEGORIES = 10, 32, 8
# Target encoding gives a category the share of each of so many of the largest classes.
ENCODED_CLASSES = 8
# A category of so many rows has one encoding in all folds. A row moves it by next to nothing, and
# trees would otherwise split between the folds' slightly different values.
COMMON = 100
# The height of a bin of rank, beside a straight line of deviation 1. At a height of 1, the network
# fitted noise in the bins and made 70% more errors on a smooth problem.
BIN_HEIGHT = 0.2
BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Inputs:
    """The dimensions of an `encoding`, then the target encoding of the `encoded` columns, then
    the logits that a `linear` model gives each column of texts or vectors.

    Column `encoded[i]` has the rows of `tables` from `starts[i]`: one for a missing cell, then one
    for each category. A row holds the category's effect on each response, and the log of its size.
    """

    encoding: Encoding
    encoded: Ints
    starts: Ints
    tables: Singles
    linear: Embeddings = field(default_factory=Embeddings)

    @property
    def columns(self) -> Ints:
        """The column that each input comes from."""
        logits = [np.full(len(one.bias), j) for j, one in self.linear.vectorizers.items()]
        encoded = self.encoded.repeat(self.tables.shape[1])
        return np.concatenate([self.encoding.columns, encoded, *logits])

    def __call__(self, rows: Floats) -> Singles:
        """The inputs of some rows. A category that training did not see has no effect."""
        places = _places(rows[:, self.encoded])
        known = places < np.diff(self.starts)
        effects = self.tables[np.where(known, self.starts[:-1] + places, 0)] * known[:, :, None]
        parts = self.encoding.apply(rows), effects.reshape(len(rows), -1 if effects.size else 0)
        logits = (self.linear.outputs(j, rows[:, j]) for j in self.linear.vectorizers)
        return np.hstack([*parts, *logits], dtype=np.float32)

    def forget(self, data: Dataset, codes: dict[int, Ints]) -> Self:
        """See `Transformer.forget`. An input of which nothing is left becomes 0."""
        left = surviving(self.encoding, data, codes)
        dimensions = [
            left.get(at, Dimension(j, MISSING, height=0.0))
            for at, j in enumerate(self.encoding.columns.tolist())
        ]
        kept = np.ones(len(self.tables), dtype=bool)
        for j, start, stop in zip(self.encoded, self.starts, self.starts[1:], strict=False):
            kept[start + 1 : stop] = codes[j][: stop - start - 1] >= 0
        starts = np.append(0, np.cumsum(kept))[self.starts]
        encoding = Encoding.of(dimensions, data.schema)
        tables, linear = self.tables[kept], self.linear.forget(data.schema)
        return replace(self, encoding=encoding, starts=starts, tables=tables, linear=linear)

    def arrays(self) -> dict[str, Array]:
        own = {name: getattr(self, name) for name in ("encoded", "starts", "tables")}
        return self.encoding._asdict() | own | self.linear.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], schema: Schema) -> Self:
        encoded, starts, tables = arrays["encoded"], arrays["starts"], arrays["tables"]
        require_shape(np.int64, (len(encoded),), encoded, starts[1:])
        require_shape(np.float32, (starts[-1], tables.shape[1]), tables)
        require(starts[0] == 0 and (np.diff(starts) > 0).all())
        require_indices(np.append(encoded, 0), len(schema.columns))
        linear = Embeddings.from_arrays(arrays, schema)
        return cls(Encoding.from_arrays(arrays, schema), encoded, starts, tables, linear)


@dataclass(frozen=True, eq=False)
class Design:
    """The inputs of the examples, which of them suit trees, and a scale at which to give each to
    the network. No example's target encoding has seen the targets of its own fold.
    """

    inputs: Inputs
    matrix: Singles
    for_trees: Bools
    scales: Floats

    @classmethod
    def of(cls, data: Dataset, examples: Examples, trend: bool, threads: int | None) -> Self:
        """`data` has a row for each example. Without `trend`, their date gives only its cycles."""
        dimensions, for_trees = _dimensions(data, trend, threads)
        encoding, rows, columns = (
            Encoding.of(dimensions, data.schema),
            data.rows,
            data.schema.columns,
        )
        encoded = [j for j in data.schema.name_order if len(columns[j].categories) > 2]
        responses = _responses(examples)
        width, first = responses.shape[1] + 1, len(encoding.columns)
        matrix = np.empty((len(rows), first + len(encoded) * width), np.float32)
        for start in range(0, len(rows), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            matrix[block, :first] = encoding.apply(rows[block])
        tables = [np.empty((0, width))]
        for i, j in enumerate(encoded):
            places, size = _places(rows[:, j]), len(columns[j].categories) + 1
            table, held_out = _target_encoding(places, size, responses, examples)
            matrix[:, first + i * width : first + (i + 1) * width] = held_out
            tables.append(table)
        starts = np.cumsum(list(map(len, tables)))
        inputs = Inputs(
            encoding, np.array(encoded, np.int64), starts, np.vstack(tables, dtype=np.float32)
        )
        rest = (0, len(encoded) * width)
        scales = np.pad(_scales(encoding, matrix[:, :first]), rest, constant_values=1)
        return cls(inputs, matrix, np.pad(for_trees or [True], rest, constant_values=True), scales)

    def with_logits(self, linear: Embeddings, logits: Singles) -> Self:
        """With what `fit_linear` gives as the last inputs."""
        count, scale = logits.shape[1], 1 / (float(logits.std(axis=0).mean()) or 1.0)
        return type(self)(
            replace(self.inputs, linear=linear),
            np.hstack([self.matrix, logits]),
            np.append(self.for_trees, np.ones(count, dtype=bool)),
            np.append(self.scales, np.full(count, scale)),
        )


def _dimensions(
    data: Dataset, trend: bool, threads: int | None
) -> tuple[list[Dimension], list[bool]]:
    """Each column's line, bins and rank, or its commonest categories; and which suit trees."""
    curves, ranks = (
        fit_encoding(data, Scaling(scale, 1.0, True), threads).dimensions()
        for scale in ("fine curve", "rank")
    )
    found: list[tuple[Dimension, bool]] = []
    for j in data.schema.name_order:
        own = [d for d in curves if d.column == j and d.role not in (DIGIT, CONTENT) and d.role < 0]
        values = [(d, False) for d in own if d.role == VALUE]
        values += [(d, True) for d in ranks if values and (d.column, d.role) == (j, VALUE)]
        found += values * (trend or j != data.schema.time_feature)
        found += [(d, True) for d in own if d.role != VALUE]
        if data.schema.columns[j].kind.categorical and all(d.role == MISSING for d in own):
            sizes = np.bincount(_places(data.rows[:, j]))[1:]
            common = np.argsort(-sizes, kind="stable")[:NETWORK_CATEGORIES]
            common = common[sizes[common] >= LEAST_ROWS].tolist()
            found += [(Dimension(j, code), n < TREE_CATEGORIES) for n, code in enumerate(common)]
    return [d for d, _ in found], [suits for _, suits in found]


def _scales(encoding: Encoding, encoded: Singles) -> Floats:
    """A line gets a deviation of 1, a bin `BIN_HEIGHT`, and anything else a range of 1."""
    ordered = encoding.roles == VALUE
    line = ordered & (np.diff(encoding.columns, prepend=-1) != 0)
    sizes = np.where(line, encoded.std(axis=0, dtype=np.float64), np.ptp(encoded, axis=0))
    return np.where(ordered & ~line, BIN_HEIGHT, 1.0) / np.where(sizes > 0, sizes, 1.0)


def _places(cells: Floats) -> Ints:
    """0 for a missing cell, and for a category one more than its code."""
    return np.nan_to_num(cells + 1).astype(np.int64)


def _responses(examples: Examples) -> Floats:
    """The standardised responses that target encoding averages."""
    responses, weights = examples.responses, examples.weights
    sizes = (responses * weights[:, None]).sum(axis=0)
    responses = responses[:, np.argsort(-sizes, kind="stable")[:ENCODED_CLASSES]]
    centred = responses - np.average(responses, axis=0, weights=weights)
    deviations = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    return np.asarray(centred / np.where(deviations > 0, deviations, 1.0))


def _target_encoding(
    places: Ints, size: int, responses: Floats, examples: Examples
) -> tuple[Floats, Floats]:
    """A table with a row for each place, and each example's row of a table made without its fold.

    Means are shrunk by empirical Bayes: the less that categories differ, the more rows it takes.
    """
    cells, weights = examples.folds * size + places, examples.weights
    counts, *each = (
        np.bincount(cells, weights * values, FOLDS * size).reshape(FOLDS, size, 1)
        for values in (1.0, *responses.T)
    )
    sums = np.concatenate(each, axis=2)
    count, total = counts.sum(axis=0), sums.sum(axis=0)
    explained = (total**2 / np.where(count > 0, count, 1)).sum(axis=0).mean() / len(places)
    chance = min(np.count_nonzero(count) / len(places), 0.99)
    within = np.clip((1 - explained) / (1 - chance), 1e-3, 1)
    prior = within / max(1 - within, 1e-3)
    sizes = np.log1p(count) / 4
    # The whole table's means are shrunk as far as those that the models learned from.
    table = np.hstack([total / (count + prior * FOLDS / (FOLDS - 1)), sizes])
    held_out = ((total - sums) / (count - counts + prior))[examples.folds, places]
    return table, np.where(
        count[places] < COMMON, np.hstack([held_out, sizes[places]]), table[places]
    )
