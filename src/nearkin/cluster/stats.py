"""Learns what a sharded table holds, from summaries of its shards."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Client

from nearkin._util.text import format_list
from nearkin.cluster import shards
from nearkin.cluster.client import in_order
from nearkin.cluster.shards import Reading, Summary
from nearkin.data import Bools, Dataset, Floats, fold
from nearkin.errors import NearkinError, Option
from nearkin.io.options import ReadOptions, Source
from nearkin.model.texts import optional_texts, set_aside
from nearkin.model.training import Training
from nearkin.tables.coding import code_categories
from nearkin.tables.distribution import Distribution, quantiles, value_counts
from nearkin.tables.labels import match_labels
from nearkin.tables.pieces import Piece, cut, is_parquet_folder, read_first

# A shard takes 32 MB as numbers, and a few times that while it is read.
SHARD_CELLS = 4_000_000
# The distinct rows that choose the settings, and the first rows that decide the columns' kinds.
SAMPLE_ROWS = 50_000
SAMPLE_CELLS = 4_000_000
# Buckets a column. Only the values in the buckets that hold a wanted quantile leave the workers.
EDGES = 4096


class ShardStats:
    """Passes over the shards, each of which brings back only a summary."""

    def __init__(
        self, folder: Source, client: Client, options: ReadOptions, holdout: float, seed: int
    ) -> None:
        if not is_parquet_folder(folder):
            raise NearkinError(f"{folder} is not a folder of Parquet files.")
        if options.pictures:
            raise NearkinError("Pictures cannot be sharded.\nLeave out ", Option("pictures"), ".")
        if options.group is not None:
            raise NearkinError(
                "Groups cannot be kept together across shards.\n"
                "Put the test groups in a file of their own for ",
                Option("test"),
                ", and pass the column to ",
                Option("ignore"),
                ".",
            )
        self.client, self.pieces = client, cut(folder, SHARD_CELLS)
        width = self.pieces[0].width if self.pieces else 1
        self.sample_size = min(SAMPLE_ROWS, max(1000, SAMPLE_CELLS // width))
        first = read_first(folder, self.pieces, self.sample_size, options)
        self.notes = list(first.notes)
        texts = optional_texts(first.schema)
        if held := [first.schema.features[j] for j in first.schema.contents]:
            if len(texts) < len(held) or first.schema.only_contents:
                raise NearkinError(
                    f"Texts and vectors cannot be sharded: {format_list(held)}.\n"
                    "Fit a model on one machine and spread its queries, or leave them out with ",
                    Option("ignore"),
                    ".",
                )
            first = set_aside(first, texts)
            self.notes.append(f"Set aside, as text cannot be sharded: {format_list(texts)}.")
        self.rows = sum(piece.length for piece in self.pieces)
        if self.rows > self.sample_size:
            self.notes.append(f"That is what the first {self.sample_size:,} rows show.")
        self.reading = Reading(first.schema, options, Training.of(first).classes, holdout, seed)
        self._find_names()

    def each(self, task: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """The result of `task(piece, reading, *arguments)` for each shard, in order."""
        jobs = ((None, self.submit(task, piece, *arguments)) for piece in self.pieces)
        return (result for _, result in in_order(self.client, jobs))

    def submit(self, task: Callable[..., Any], piece: Piece, *arguments: Any) -> Any:
        return self.client.submit(task, piece, self.reading, *arguments, pure=False)

    def _find_names(self) -> None:
        """Widen the schema to every category and class, in the order that `read` would give."""
        schema, classes = self.reading.schema, self.reading.classes
        columns, labels, unlabelled = list(schema.columns), set(classes.tolist()), 0
        for found in self.each(shards.names):
            pairs = zip(columns, found.categories, strict=True)
            columns = [code_categories(column, names)[0] for column, names in pairs]
            labels.update(found.labels.tolist())
            unlabelled += found.unlabelled
        ordered = (replace(c, categories=tuple(sorted(c.categories, key=fold))) for c in columns)
        if labels:
            classes = np.unique(match_labels(list(labels), classes))
        if unlabelled:
            self.notes.append(f"In all, {unlabelled:,} rows with no label were left out.")
        schema = replace(schema, columns=tuple(ordered))
        self.reading = replace(self.reading, schema=schema, classes=classes)

    def summary(self) -> Summary:
        """The summaries of all shards as one."""
        rest = self.each(shards.summary, self.sample_size)
        whole: Summary = next(rest)
        for part in rest:
            lowest = np.union1d(whole.lowest_hashes, part.lowest_hashes)[: self.sample_size]
            whole = Summary(
                whole.rows + part.rows,
                whole.target_totals + part.target_totals,
                list(map(np.union1d, whole.edges, part.edges)),
                whole.has_missing | part.has_missing,
                lowest,
            )
        kinds = (column.kind for column in self.reading.schema.columns)
        edges = [
            e if kind.categorical else shards.spaced(e, EDGES)
            for kind, e in zip(kinds, whole.edges, strict=True)
        ]
        return whole._replace(edges=edges)

    def sample(self, summary: Summary) -> Training:
        """The rows with the lowest hashes, which no way of cutting the table changes."""
        parts = self.each(shards.sample, int(summary.lowest_hashes[-1]))
        both, weights = map(np.concatenate, zip(*parts, strict=True))
        schema, classes = self.reading.schema, self.reading.classes
        y = classes[both[:, -1].astype(np.int64)] if len(classes) else both[:, -1]
        training = Training.of(Dataset(schema, both[:, :-1], y, weights=weights))
        return replace(training, classes=classes, targets=both[:, -1].copy())

    def distributions(self, summary: Summary, shares: Floats) -> list[Distribution]:
        """Each column's distribution, exact at these quantiles: one pass finds their buckets, and a
        second opens them.
        """
        shut = [np.zeros(len(edges), dtype=bool) for edges in summary.edges]
        opened: list[Bools] = [
            np.isin(edges, quantiles(rough.values, rough.mass, shares) if len(edges) else [])
            for edges, rough in zip(summary.edges, self._bucketed(summary, shut), strict=True)
        ]
        return self._bucketed(summary, opened)

    def _bucketed(self, summary: Summary, opened: list[Bools]) -> list[Distribution]:
        distributions = [
            Distribution(np.empty(0), np.empty(0), bool(has_missing))
            for has_missing in summary.has_missing
        ]
        for found in self.each(shards.buckets, summary.edges, opened):
            for j, ((values, mass), sums) in enumerate(found):
                old = distributions[j]
                merged = value_counts(np.append(old.values, values), np.append(old.mass, mass))
                before = old.moments or (0, 0)
                distributions[j] = Distribution(
                    *merged, old.has_missing, (before[0] + sums[0], before[1] + sums[1])
                )
        return distributions
