"""A model whose training rows lie in shards on the workers of a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.cluster import shards
from nearkin.cluster.client import in_order, task_batches
from nearkin.cluster.stats import ShardStats
from nearkin.data import Array, Dataset, Floats, Ints
from nearkin.evaluation.evaluate import Evaluation
from nearkin.learn.neighbor_targets import merge_shards
from nearkin.learn.voter import VoteResult
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.predictions import Predictions
from nearkin.model.routes import Route
from nearkin.tables.frames import from_frame

# Shards whose neighbours are merged by one task, which bounds its memory.
MERGED_AT_ONCE = 8


class Table(NamedTuple):
    """What is known of all the training rows. See `Summary` for `target_totals`."""

    rows: int
    target_totals: Floats
    novelty: NoveltyDetector
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Sharded:
    """What `fit_sharded` gives. The shards leave the workers once nothing refers to it.

    `model` holds the sample that chose the settings, under a transformer scaled to every row.
    """

    model: Model
    table: Table
    shards: list[Any]
    stats: ShardStats

    @property
    def classes_(self) -> Array:
        return self.model.classes

    def predict(self, X: Any) -> Array:
        """The answer for each row of an array or a data frame."""
        parts = self.stream([from_frame(X, self.model.schema)])
        return np.concatenate([part.values for _, part in parts])

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, shape (rows, classes)."""
        return self.predictions(from_frame(X, self.model.schema)).probabilities

    def predictions(self, data: Dataset) -> Predictions:
        return Predictions.concatenate(
            [part for _, part in self.stream([data])], self.model.classes
        )

    def evaluation(self, test: Dataset) -> Evaluation:
        """The scores on labelled rows, beside a baseline that has seen every training row."""
        totals, classes = self.table.target_totals, self.model.classes
        prior = totals if len(classes) else totals / self.table.rows
        return Evaluation.of_one(test, self.predictions(test), self.model, prior)

    def stream(self, parts: Iterable[Dataset]) -> Iterator[tuple[Dataset, Predictions]]:
        """The rows in batches, in order, each with its answers. Rows are not flagged unfamiliar."""
        batches = (batch for part in parts for batch in task_batches(part, len(self.classes_)))
        for (batch, routes, places), results in in_order(
            self.stats.client, map(self._job, batches)
        ):
            found = [route.predictions(one) for route, one in zip(routes, results, strict=True)]
            answers = self.model.joined(batch.rows, batch.schema, found, places, flag=False)
            _, novel_cells = self.table.novelty.check(
                self.model.schema, batch.rows, answers.nearest
            )
            yield batch, replace(answers, novel_cells=novel_cells)

    def _job(self, batch: Dataset) -> tuple[tuple[Dataset, list[Route], Ints | None], Any]:
        routes, places = self.model.routes(batch.rows, batch.schema)
        votes: Any = self.stats.client.submit(
            list, [self._vote(*one) for one in routes], pure=False
        )
        return (batch, [route for route, _ in routes], places), votes

    def _vote(self, route: Route, rows: Dataset) -> Any:
        """Each shard runs the local search; their neighbours are merged, and then vote."""
        submit, model = partial(self.stats.client.submit, pure=False), self.model
        queries, params = submit(np.asarray, route.queries(rows)), route.voter.params
        masked = [None] * len(self.shards) if route is model.complete else self._masked
        pairs = zip(self.shards, masked, strict=True)
        parts = [submit(shards.search, *pair, queries, params) for pair in pairs]
        while len(parts) > 1:
            starts = range(0, len(parts), MERGED_AT_ONCE)
            parts = [
                submit(merge_shards, parts[a : a + MERGED_AT_ONCE], params.needed) for a in starts
            ]
        sizes = None if model.training.regression else self.table.target_totals
        classes = model.training.weighted_classes(model.options.class_weight, sizes)
        return submit(VoteResult.of, parts[0], params, classes)

    @cached_property
    def _masked(self) -> list[Any]:
        columns, pairs = (
            self.model.incomplete.known.columns,
            zip(self.stats.pieces, self.shards, strict=True),
        )
        return [self.stats.submit(shards.build_masked, *pair, columns) for pair in pairs]
