"""A row's scores: the root of each class's probability, or the predicted value."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.jit import noalloc_kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Bools, Dataset, Floats, Ints, Schema, Singles
from nearkin.learn.stacking.inputs import Inputs
from nearkin.learn.stacking.linear import Linear
from nearkin.learn.stacking.logistic import Logistic
from nearkin.learn.stacking.network import Networks
from nearkin.learn.stacking.trees import Trees
from nearkin.search import row_hashes
from nearkin.tables.contents.embeddings import Embeddings
from nearkin.transformer import prefixed, under

Predictor: TypeAlias = Trees | Networks | Linear | Logistic
PREDICTORS: dict[str, type[Predictor]] = {
    "trees": Trees,
    "network": Networks,
    "linear": Linear,
    "logistic": Logistic,
}

CHUNK_ROWS = 512
# Rows whose values stand in for a row's own, to find which of its columns move its scores.
PROBES = 6


def _nothing() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Scores:
    """Predictors whose outputs add up, and the scores that the training rows were given.

    A training row is known by the hash of its cells, and `held` has its out-of-fold scores, in the
    order of the sorted `hashes`. So a training row that is asked about is at distance 0 from
    itself. `validated` marks those whose labels decided how the predictors were trained.
    """

    inputs: Inputs
    predictors: dict[str, Predictor]
    classes: int
    name_order: Ints
    hashes: Array = field(default_factory=_nothing)
    held: Singles = field(default_factory=_nothing)
    validated: Bools = field(default_factory=_nothing)
    probes: Floats = field(default_factory=_nothing)

    @property
    def width(self) -> int:
        return self.classes or 1

    @cached_property
    def first_fold(self) -> dict[str, Predictor]:
        """The predictors of one fold, which are quicker and a little less accurate."""
        return {name: predictor.first_fold() for name, predictor in self.predictors.items()}

    def __call__(self, rows: Floats, threads: int | None = 1) -> Singles:
        places, found = self._find(rows)
        scores, new = self.held[places], np.flatnonzero(~found)

        def work(start: int, stop: int) -> None:
            scores[new[start:stop]] = self._predict(
                self.inputs(rows[new[start:stop]]), self.predictors
            )

        map_chunks(work, len(new), CHUNK_ROWS, threads)
        return scores

    def _predict(self, inputs: Singles, predictors: dict[str, Predictor]) -> Singles:
        outputs = np.zeros((len(inputs), self.classes if self.classes > 2 else 1))
        for predictor in predictors.values():
            predictor.add_to(outputs, inputs)
        return as_scores(outputs, self.classes)

    def _hashes(self, rows: Floats) -> Array:
        return row_hashes(rows.take(self.name_order, axis=1))

    def _find(self, rows: Floats) -> tuple[Ints, Bools]:
        hashes = self._hashes(rows)
        places = np.minimum(np.searchsorted(self.hashes, hashes), len(self.hashes) - 1)
        return places, self.hashes[places] == hashes

    def chose(self, rows: Floats) -> Bools:
        """Which rows had a part in deciding how the predictors were trained."""
        places, found = self._find(rows)
        return np.asarray(found & self.validated[places])

    def holding(self, rows: Floats, scores: Singles, validated: Bools) -> Self:
        """With these as the training rows."""
        hashes, first = np.unique(self._hashes(rows), return_index=True)
        held, probes = scores[first], rows[first[:PROBES]]
        return replace(self, hashes=hashes, held=held, validated=validated[first], probes=probes)

    def refit(self, data: Dataset, threads: int | None) -> Self:
        """Old rows keep their scores, and those of new ones are worked out once."""
        scores = self.with_linear(self.inputs.linear.refit(data.schema))
        return scores.holding(data.rows, scores(data.rows, threads), self.chose(data.rows))

    def with_linear(self, linear: Embeddings) -> Self:
        return replace(self, inputs=replace(self.inputs, linear=linear)) if linear else self

    def forget(self, data: Dataset, codes: dict[int, Ints], threads: int | None) -> Self:
        """See `Transformer.forget`."""
        before = data.rows.copy()
        for j, new_codes in codes.items():
            present = ~np.isnan(before[:, j])
            before[present, j] = np.flatnonzero(new_codes >= 0)[before[present, j].astype(np.int64)]
        left = self.holding(data.rows, self(before, threads), self.chose(before))
        return replace(left, inputs=self.inputs.forget(data, codes))

    def column_moves(self, rows: Floats, others: Floats) -> Floats:
        """About how far each column moves the scores from each row to its counterpart in `others`.

        That is how much its inputs change, times the slope that they have at the row. The slope is
        measured by giving the column, alone, the value of each probe.
        """
        _, first, place = np.unique(self._hashes(rows), return_index=True, return_inverse=True)
        inputs, probes, members = self.inputs(rows[first]), self.inputs(self.probes), self._members
        slopes = np.empty((len(first), len(members)))
        for row, out in zip(inputs, slopes, strict=True):
            trials = np.where(members[:, None], probes, row).reshape(-1, len(row))
            scores = self._predict(np.vstack([row, trials]), self.first_fold)
            moves = np.abs(scores[1:] - scores[0]).reshape(len(members), -1).sum(axis=1)
            out[:] = (moves + 1e-12) / (self._by_column(probes - row).sum(axis=0) + 1e-6)
        return slopes[place] * self._by_column(self.inputs(others) - inputs[place])

    @cached_property
    def _members(self) -> Bools:
        """For each column, which inputs come from it."""
        return np.asarray(np.arange(len(self.name_order))[:, None] == self.inputs.columns)

    def _by_column(self, differences: Singles) -> Floats:
        sizes = np.abs(differences)
        return np.column_stack([sizes[:, own].sum(axis=1, dtype=float) for own in self._members])

    def arrays(self) -> dict[str, Array]:
        arrays = {name: getattr(self, name) for name in _HELD}
        for name, predictor in self.predictors.items():
            arrays |= prefixed(f"{name}.", predictor._asdict())
        return arrays | prefixed("inputs.", self.inputs.arrays())

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], classes: int, schema: Schema) -> Self:
        inputs = Inputs.from_arrays(under("inputs.", arrays), schema)
        parts = {name: under(f"{name}.", arrays) for name in PREDICTORS}
        predictors = {name: PREDICTORS[name](**own) for name, own in parts.items() if own}
        for predictor in predictors.values():
            predictor.validate(len(inputs.columns), classes if classes > 2 else 1)
        hashes, held, validated, probes = (arrays[name] for name in _HELD)
        require(len(hashes) > 0 and classes != 1)
        require_shape(np.uint64, (len(hashes),), hashes)
        require_shape(np.float32, (len(hashes), classes or 1), held)
        require_shape(np.bool_, (len(hashes),), validated)
        require_shape(np.float64, (len(probes), len(schema.columns)), probes)
        order = np.array(schema.name_order)
        return cls(inputs, predictors, classes, order, hashes, held, validated, probes)


_HELD = "hashes", "held", "validated", "probes"


def as_scores(outputs: Floats, classes: int) -> Singles:
    """Logits become roots of probabilities, under which equal steps are equally easy to detect."""
    if classes == 2:
        outputs = np.column_stack([np.zeros(len(outputs)), outputs])
    if classes:
        _root_softmax(outputs)
    return outputs.astype(np.float32)


@noalloc_kernel
def _root_softmax(logits: Floats) -> None:
    for i in range(len(logits)):
        row, top, total = logits[i], -np.inf, 0.0
        for c in range(len(row)):
            top = max(top, row[c])
        for c in range(len(row)):
            row[c] = math.exp(row[c] - top)
            total += row[c]
        for c in range(len(row)):
            row[c] = math.sqrt(row[c] / total)
