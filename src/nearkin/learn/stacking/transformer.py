"""The transformer of a stacked distance: a row's weighted scores, then its other coordinates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin._util.checks import require
from nearkin.data import Dataset, Floats, Ints, Schema
from nearkin.learn.stacking.scores import Scores
from nearkin.metrics import Metric
from nearkin.tables.transformer import TableTransformer
from nearkin.transformer import State, Transformer, power_sums, prefixed, under

_NAMES = {
    "trees": "boosted trees",
    "network": "a small neural network",
    "linear": "a linear model",
    "logistic": "logistic regression",
}


@dataclass(frozen=True, eq=False)
class StackedTransformer(Transformer):
    name = "stacked"

    table: TableTransformer
    scores: Scores
    weight: float

    @property
    def width(self) -> int:
        return self.scores.width + self.table.width

    @property
    def base(self) -> TableTransformer:
        return self.table

    def with_base(self, base: Transformer) -> Self:
        assert isinstance(base, TableTransformer)
        return replace(self, table=base)

    def reading(self, schema: Schema) -> Self:
        if not (linear := self.scores.inputs.linear):
            return self
        scores = self.scores.with_linear(linear.reading(schema))
        return replace(self, table=self.table.reading(schema), scores=scores)

    def transform(self, rows: Floats, threads: int | None = 1) -> Floats:
        scores = self.scores(rows, threads).astype(np.float64) * self.weight
        return np.hstack([scores, self.table.transform(rows, threads)])

    def describe(self) -> str:
        by = " and ".join(_NAMES[name] for name in self.scores.predictors)
        return f"{self.table.describe()}; rows are also nearer if scored alike by {by}"

    def refit(self, data: Dataset, threads: int | None) -> Self:
        base, scores = self.table.refit(data, threads), self.scores.refit(data, threads)
        return replace(self, table=base, scores=scores)

    def forget(self, data: Dataset, codes: dict[int, Ints], threads: int | None) -> Self:
        base, scores = (part.forget(data, codes, threads) for part in (self.table, self.scores))
        return replace(self, table=base, scores=scores)  # type: ignore[arg-type]

    def worth_storing(self, schema: Schema) -> bool:
        return self.table.worth_storing(schema)

    def column_distances(self, rows: Floats, others: Floats, metric: Metric, p: float) -> Floats:
        """Each pair's distance in scores, and in the rest, is shared out among the columns."""
        rows = np.broadcast_to(rows, others.shape)
        differences = self.transform(others) - self.transform(rows)
        parts = np.split(differences, [self.scores.width], axis=1)
        amounts = (
            self.scores.column_moves(rows, others),
            self.table.column_distances(rows, others, metric, p),
        )
        distances = np.zeros(others.shape)
        for part, amount in zip(parts, amounts, strict=True):
            totals = amount.sum(axis=1)
            scale = power_sums(part, metric, p) / np.where(totals > 0, totals, 1.0)
            distances += amount * scale[:, None]
        return distances

    def state(self) -> State:
        settings, arrays = self.table.state()
        own = {"base": settings, "weight": self.weight, "classes": self.scores.classes}
        return own, arrays | prefixed("scores.", self.scores.arrays())

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        settings, arrays = state
        base = TableTransformer.from_state((settings["base"], arrays), schema)
        scores = Scores.from_arrays(under("scores.", arrays), int(settings["classes"]), schema)
        require(0 < settings["weight"] < np.inf)
        return cls(base, scores, float(settings["weight"]))
