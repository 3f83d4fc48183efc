"""What a worker does with one shard of the training rows. Each function is one Dask task."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from dask.sizeof import sizeof

from nearkin.data import Array, Bools, Dataset, Floats, Ints, Schema
from nearkin.io.options import ReadOptions
from nearkin.learn.known_columns import KnownColumns
from nearkin.learn.neighbor_targets import NeighborTargets, collect_targets, concatenate
from nearkin.learn.settings import Distance, VoteParams
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import IndexedPoints, NeighborVoter
from nearkin.model.training import Training
from nearkin.search import distinct_rows, row_hashes
from nearkin.search.masked import MaskedIndex
from nearkin.tables.distribution import bincount, moments, sorted_value_counts, value_counts
from nearkin.tables.pieces import Piece
from nearkin.transformer import Transformer

# Values that a shard offers, for each column, as the edges of the buckets that locate quantiles.
OFFERED_EDGES = 256

ValueCounts = tuple[Floats, Floats]


@dataclass(frozen=True)
class Reading:
    """How every shard is read. Rows whose hash is in the `holdout` share are kept for testing."""

    schema: Schema
    options: ReadOptions
    classes: Array
    holdout: float
    seed: int

    def split(self, piece: Piece) -> tuple[Dataset, Bools]:
        data = replace(piece.read(self.schema, self.options, classes=self.classes), groups=None)
        return data, (self.hashes(data.rows, 1) >> np.uint64(11)) < self.holdout * 2**53

    def training(self, piece: Piece) -> tuple[Floats, Floats]:
        """The rows to learn from, and their targets."""
        data, held = self.split(piece)
        y = data.labels
        targets = np.searchsorted(self.classes, y) if len(self.classes) else y
        kept = np.flatnonzero(~held) if self.holdout else slice(None)
        return data.rows[kept], targets[kept].astype(np.float64)

    def hashes(self, rows: Floats, salt: int = 0) -> Array:
        """The seeded order in which rows join the sample."""
        return np.asarray(row_hashes(self.schema.in_name_order(rows), self.seed + salt))


class Names(NamedTuple):
    categories: list[tuple[str, ...]]
    labels: Array
    unlabelled: int


def names(piece: Piece, reading: Reading) -> Names:
    """The categories and classes of a shard, whose cells are checked on the way."""
    data = piece.read(reading.schema, reading.options, classes=reading.classes)
    classes = (
        Training.of(replace(data, ids=None, groups=None)).classes if len(data) else np.empty(0)
    )
    return Names([c.categories for c in data.schema.columns], classes, piece.length - len(data))


def held_out(piece: Piece, reading: Reading) -> tuple[Dataset, Ints]:
    """The rows kept for testing, and their positions in the whole table."""
    data, held = reading.split(piece)
    return data.take(np.flatnonzero(held)), piece.before + np.flatnonzero(held)


class Summary(NamedTuple):
    rows: int
    # The rows of each class or, in regression, the sum of the targets.
    target_totals: Floats
    edges: list[Floats]
    has_missing: Bools
    lowest_hashes: Array


def summary(piece: Piece, reading: Reading, sample_size: int) -> Summary:
    rows, targets = reading.training(piece)
    edges = [
        spaced(value_counts(cells, None)[0], np.inf if column.kind.categorical else OFFERED_EDGES)
        for column, cells in zip(reading.schema.columns, rows.T, strict=True)
    ]
    count = len(reading.classes)
    sums = bincount(targets, np.ones(len(rows)), count) if count else targets.sum(keepdims=True)
    lowest = np.unique(reading.hashes(rows))[:sample_size].copy()
    return Summary(len(rows), sums, edges, np.asarray(np.isnan(rows).any(axis=0)), lowest)


def spaced(values: Floats, most: float) -> Floats:
    """At most this many of the ascending values, evenly spaced, with both ends."""
    if len(values) <= most:
        return values
    return values.take(np.linspace(0, len(values) - 1, int(most)).round().astype(int))


def buckets(
    piece: Piece, reading: Reading, edges: list[Floats], opened: list[Bools]
) -> list[tuple[ValueCounts, tuple[Fraction, Fraction]]]:
    """Each column's distribution and moments. A value counts as the first edge at or above it,
    unless that edge's bucket is `opened`.
    """
    found = []
    for cells, own, exact in zip(reading.training(piece)[0].T, edges, opened, strict=True):
        values, mass = value_counts(cells, None)
        sizes = np.diff(np.searchsorted(values, own, "right"), prepend=0)
        lumped = sorted_value_counts(np.where(exact.repeat(sizes), values, own.repeat(sizes)), mass)
        low, span = (own[0], own[-1] - own[0]) if len(own) > 1 else (values[:1].sum(), 1.0)
        found.append((lumped, moments(values, mass, low, span)))
    return found


def sample(piece: Piece, reading: Reading, highest_hash: int) -> tuple[Floats, Floats]:
    """Distinct rows, each with its target in a last column, and how often each occurs."""
    rows, targets = reading.training(piece)
    picked = reading.hashes(rows) <= np.uint64(highest_hash)
    both = np.column_stack([rows[picked], targets[picked]])
    first, inverse = distinct_rows(both)
    return both[first], bincount(inverse, np.ones(len(both)))


def build(
    piece: Piece,
    reading: Reading,
    transformer: Transformer,
    distance: Distance,
    vote_params: VoteParams,
) -> NeighborVoter | None:
    """The shard's points, ready to search, or None if it has no training rows."""
    rows, targets = reading.training(piece)
    if len(rows) == 0:
        return None
    indexed = IndexedPoints.of(transformer.transform(rows), distance, 1)
    return NeighborVoter(
        indexed,
        targets,
        np.ones(len(rows)),
        vote_params,
        ClassWeights.of(targets, targets, 0),
        len(reading.classes) == 0,
    )


def build_masked(
    piece: Piece, reading: Reading, shard: NeighborVoter | None, columns: KnownColumns
) -> MaskedIndex | None:
    """The shard's index for rows with unknown cells."""
    if shard is None:
        return None
    return columns.index(reading.training(piece)[0][shard.indexed.first_rows], 1)


def search(
    shard: NeighborVoter | None, masked: MaskedIndex | None, queries: Floats, params: VoteParams
) -> NeighborTargets:
    """Every row of the shard that could vote on each query, ties included."""
    if shard is None or len(queries) == 0:
        starts = np.zeros(len(queries) + 1, np.int64)
        return NeighborTargets(starts, np.empty(0), np.empty(0), np.empty(0))
    depth = shard.with_params(params).depth
    blocks = masked.query_tied(queries, depth) if masked else shard.indexed.search(queries, depth)
    return concatenate([collect_targets(near, shard.point_targets) for near in blocks])


@sizeof.register(NeighborVoter)  # type: ignore[untyped-decorator]
def _shard_bytes(shard: NeighborVoter) -> int:
    """Lets Dask spread and spill shards. The index is built later, and may be as large again."""
    return 2 * shard.indexed.points.nbytes + 48 * len(shard.indexed.point_of_row)
