"""Compares a row with the training rows that voted on it, column by column."""

from collections.abc import Iterator
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Bools, Column, Dataset, Floats, Ints
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.vote import neighbor_shares
from nearkin.model.model import Model
from nearkin.model.reasons import JUDGED_COLUMNS
from nearkin.model.routes import Route
from nearkin.model.sparse_columns import compare_sparse

# Any number of tied rows may vote; beyond this many they are counted, not listed.
LISTED_NEIGHBOURS = 1000
NAMED_COLUMNS = 3
# A column is named only if it accounts for this share of the nearness, or of the distance.
NOTABLE_SHARE = 0.1
# A column is near where it adds under this share of what it adds for a typical row.
NEAR_SHARE = 0.3
# Under this share it still sets the row apart, and a reason may name it.
APART_SHARE = 0.7
# The rows that stand for all in those comparisons. Past so many columns, half as many do, as
# measuring them is then most of an explanation's cost.
TYPICAL_ROWS, WIDE_COLUMNS = 64, 24


class Voters(NamedTuple):
    """The training rows that voted on one row, nearest first, and each class's share."""

    route: Route
    by_class: Floats
    rows: Ints
    distances: Floats
    shares: Floats

    @classmethod
    def of(
        cls, model: Model, route: Route, by_class: Floats, points: Ints, distances: Floats
    ) -> "Voters":
        rows, distances = model.indexed.rows_at(points, distances)
        weights = model.training.weights[rows] / model.vote_params.unit
        neighbors = NeighborTargets(
            np.array([0, len(rows)]), distances, model.training.targets[rows], weights
        )
        shares = neighbor_shares(neighbors, route.voter.params, model.voter.classes)
        cast = shares > 0
        return cls(route, by_class, rows[cast], distances[cast], shares[cast])


class Comparison(NamedTuple):
    """A row beside its neighbours: the values and gaps of each, and the fields that speak of all.

    `apart` and `unknown` are what `Reasons` takes.
    """

    values: list[dict[str, Any]]
    gaps: list[dict[str, float]]
    fields: dict[str, Any]
    apart: list[tuple[int, float, float]]
    unknown: list[bool]

    @classmethod
    def without_table(cls, model: Model, row: Floats, vote: Voters) -> "Comparison":
        """For a sparse row, or for a picture, which has no columns to compare."""
        listed, shares = vote.rows[:LISTED_NEIGHBOURS], vote.shares[:LISTED_NEIGHBOURS]
        if model.schema.sparse_columns:
            return cls(*compare_sparse(model, row, listed, shares, NAMED_COLUMNS), [], [False])
        return cls([{} for _ in listed], [{} for _ in listed], {}, [], [False])


class _Written(dict[float, Any]):
    """A column's cells as their owner would write them. Most recur, so each is worked out once."""

    def __init__(self, column: Column) -> None:
        self.column = column

    def __missing__(self, cell: float) -> Any:
        if cell != cell:
            return None
        value = self[cell] = self.column.value(cell)
        return value


class Columns:
    """Compares rows of a table with their neighbours, column by column."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.model = model
        self.schema, self.names = data.schema, model.schema.features
        self.name_order = np.array(model.schema.name_order)
        count = TYPICAL_ROWS // 2 if len(self.names) > WIDE_COLUMNS else TYPICAL_ROWS
        self.typical = model.training.typical_rows[:count]
        self.own, self.held = (list(map(_Written, s.columns)) for s in (data.schema, model.schema))
        self.training_values: dict[int, dict[str, Any]] = {}

    def compare(self, rows: Floats, votes: list[Voters]) -> Iterator[Comparison]:
        listed = [vote.rows[:LISTED_NEIGHBOURS] for vote in votes]
        own, usual, unknown = self._distances(rows, votes, listed)
        starts = np.cumsum([0, *map(len, listed)])
        shares = np.concatenate([vote.shares[:LISTED_NEIGHBOURS] for vote in votes])[:, None]
        left = np.add.reduceat(own * shares, starts[:-1]) / np.add.reduceat(shares, starts[:-1])
        nearer = np.where((left < usual * APART_SHARE) & ~unknown, usual - left, 0.0)
        apart = self._largest(nearer, JUDGED_COLUMNS, 0.0)
        near_in, far_in = self._near_and_far(left, usual, ~np.isnan(rows))
        totals = own.sum(axis=1, keepdims=True)
        split = (own / np.where(totals > 0, totals, 1.0)).tolist()
        novelty = self.model.novelty
        noted = np.asarray((unknown | (rows < novelty.lows) | (rows > novelty.highs)).any(axis=1))
        for q, cells in enumerate(rows.tolist()):
            fields = {
                "values": self._values(self.own, cells),
                "near_in": [self.names[j] for j in near_in[q]],
                "far_in": [self.names[j] for j in far_in[q]],
                "notes": novelty.notes(self.schema, rows[q], unknown[q]) if noted[q] else [],
            }
            yield Comparison(
                list(map(self._training_values, listed[q].tolist())),
                [dict(zip(self.names, x, strict=True)) for x in split[starts[q] : starts[q + 1]]],
                fields,
                [(j, cells[j], share) for j, share in apart[q].items()],
                unknown[q].tolist(),
            )

    def _distances(
        self, rows: Floats, votes: list[Voters], listed: list[Ints]
    ) -> tuple[Floats, Floats, Bools]:
        """What each column adds for each neighbour in turn, and on average for typical rows; and
        the cells that are left out. Complete rows are measured in one call.
        """
        others = [np.concatenate([self.model.training.rows[at], self.typical]) for at in listed]
        gaps, unknown, complete = {}, np.zeros(rows.shape, dtype=bool), []
        for q, (route, *_) in enumerate(votes):
            if route is self.model.complete:
                complete.append(q)
            else:
                gaps[q] = route.column_distances(Dataset(self.schema, rows[q, None]), others[q])
                unknown[q] = route.unknown(rows[q, None])[0]
        if complete:
            sizes = [len(others[q]) for q in complete]
            repeated = Dataset(self.schema, rows[complete].repeat(sizes, 0))
            joint = self.model.complete.column_distances(
                repeated, np.concatenate([others[q] for q in complete])
            )
            gaps |= zip(complete, np.split(joint, np.cumsum(sizes)[:-1]), strict=True)
        own = np.concatenate([gaps[q][: len(at)] for q, at in enumerate(listed)])
        usual = np.stack([gaps[q][len(at) :] for q, at in enumerate(listed)]).mean(axis=1)
        return own, usual, unknown

    def _near_and_far(
        self, left: Floats, usual: Floats, present: Bools
    ) -> tuple[list[dict[int, float]], list[dict[int, float]]]:
        near, least = left < usual * NEAR_SHARE, min(NOTABLE_SHARE, 1 / len(self.names))
        near_in = self._largest(np.where(near & present, usual - left, 0.0), NAMED_COLUMNS, least)
        left = left * present
        for q, named in enumerate(near_in):
            left[q, list(named)] = 0
        far_in = self._largest(np.where(near, 0.0, left), NAMED_COLUMNS, least)
        furthest = self._largest(left, 1, least)
        return near_in, [far or one for far, one in zip(far_in, furthest, strict=True)]

    def _largest(self, amounts: Floats, most: int, least: float) -> list[dict[int, float]]:
        """Each row's `most` largest columns with their shares, of those with a share of `least`.

        Shares are rounded, so that equal columns go by name, whatever the block's rounding errors.
        """
        totals = amounts.sum(axis=1, keepdims=True)
        shares = (amounts / np.where(totals > 0, totals, 1.0)).round(9)
        order = self.name_order[np.argsort(-shares[:, self.name_order], kind="stable")[:, :most]]
        tops, least = np.take_along_axis(shares, order, axis=1).tolist(), max(1e-9, least - 1e-9)
        return [
            {j: share for j, share in zip(*pairs, strict=True) if share >= least}
            for pairs in zip(order.tolist(), tops, strict=True)
        ]

    def _training_values(self, row: int) -> dict[str, Any]:
        if row not in self.training_values:
            cells = self.model.training.rows[row].tolist()
            self.training_values[row] = self._values(self.held, cells)
        return self.training_values[row].copy()

    def _values(self, written: list[_Written], cells: list[float]) -> dict[str, Any]:
        return dict(zip(self.names, map(getitem, written, cells), strict=True))
