"""A model whose training rows lie in shards on the workers of a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

from nearkin.cluster import shards
from nearkin.cluster.client import in_order, task_batches
from nearkin.data import Array, Dataset, Floats
from nearkin.evaluation.evaluate import Evaluation
from nearkin.learn.neighbor_targets import merge_shards
from nearkin.learn.voter import VoteResult
from nearkin.model.model import Model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.predictions import Predictions
from nearkin.tables.frames import from_frame
from nearkin.tables.transformer import TableTransformer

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

    `model` holds the settings and the sample that chose them; `transformer` is scaled to every row.
    """

    model: Model
    transformer: TableTransformer
    table: Table
    shards: list[Any]
    client: Client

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
        guess = classes[[totals.argmax()]] if len(classes) else totals / self.table.rows
        return Evaluation.of_one(test, self.predictions(test), self.model, guess)

    def stream(self, parts: Iterable[Dataset]) -> Iterator[tuple[Dataset, Predictions]]:
        """The rows in batches, in order, each with its answers. Rows are not flagged unfamiliar."""
        batches = (batch for part in parts for batch in task_batches(part, len(self.classes_)))
        jobs = ((batch, self._submit(batch)) for batch in batches)
        for batch, found in in_order(self.client, jobs):
            answers = self.model.answers(batch.rows, found, None, flag=False)
            _, novel_cells = self.table.novelty.check(self.model.schema, batch.rows, found.nearest)
            yield batch, replace(answers, novel_cells=novel_cells)

    def _submit(self, batch: Dataset) -> Any:
        """Each shard runs the local search; their neighbours are merged, and then vote."""
        submit, model, vote_params = self.client.submit, self.model, self.model.vote_params
        queries = submit(TableTransformer.transform, self.transformer, batch.rows, pure=False)
        parts = [submit(shards.search, shard, queries, pure=False) for shard in self.shards]
        while len(parts) > 1:
            starts = range(0, len(parts), MERGED_AT_ONCE)
            parts = [
                submit(
                    merge_shards, parts[at : at + MERGED_AT_ONCE], vote_params.needed, pure=False
                )
                for at in starts
            ]
        sizes = None if model.training.regression else self.table.target_totals
        classes = model.training.weighted_classes(model.options.class_weight, sizes)
        return submit(VoteResult.of, parts[0], vote_params, classes, pure=False)
