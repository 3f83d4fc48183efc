"""The transformer of a table: its encoded row, followed by a linear map if one was learned."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Dataset, Floats, Ints, Schema
from nearkin.metrics import Metric
from nearkin.tables.contents.embeddings import Embeddings
from nearkin.tables.dimensions import CONTENT, DIGIT, VALUE, WAVES
from nearkin.tables.distribution import Distribution
from nearkin.tables.encoding import Encoding, Scaling, encode, encoding_of, fit_encoding
from nearkin.tables.revision import extended, recoded, surviving
from nearkin.transformer import State, Transformer, power_sums

# Cells encoded in one task: the scratch rows stay in the second-level cache.
CHUNK_CELLS = 1 << 16
# Learned points are slow to compute, so a file holds them, up to this many times the rows' size.
STORED_WIDTH = 3
_SCALES = {
    "none": "numbers as they are",
    "minmax": "each column scaled to run from 0 to 1",
    "standard": "each column in standard deviations",
    "rank": "each value replaced by its rank in its column",
}
_LEARNED = {
    "none": "",
    "weights": ", then weighted and combined by how much it tells about the label",
    "whitening": ", then whitened, so that columns that move together count once",
}


@dataclass(frozen=True, eq=False)
class TableTransformer(Transformer):
    """An encoding under a `scale` and a metric's `power`, and a linear map of the encoded row.

    Encoded dimension d, times `feature_weights[d]`, is added to coordinate `outputs[d]` of the
    point, or to none if that is -1. The last coordinates are `encoded @ components`, which has
    shape (dimensions, components). `learned` names where the map came from, if it is not plain.
    `shift_invariant` is the metric's: without it, an unscaled constant column has a dimension.
    """

    name = "table"

    scale: str
    power: float
    encoding: Encoding
    feature_weights: Floats
    outputs: Ints
    components: Floats
    learned: str = "none"
    shift_invariant: bool = True
    embeddings: Embeddings = field(default_factory=Embeddings)

    @classmethod
    def plain(cls, scaling: Scaling, encoding: Encoding, embeddings: Embeddings) -> Self:
        """The transformer whose points are the encoded rows."""
        scale, power, shift_invariant = scaling
        width = len(encoding.columns)
        identity = np.ones(width), np.arange(width), np.empty((width, 0))
        return cls(scale, power, encoding, *identity, "none", shift_invariant, embeddings)

    @classmethod
    def fit(
        cls,
        data: Dataset,
        scale: str,
        power: float,
        threads: int | None = 1,
        shift_invariant: bool = True,
        embeddings: Embeddings | None = None,
    ) -> Self:
        """The plain transformer that is scaled to these rows, whose `embeddings` may be known."""
        scaling = Scaling(scale, power, shift_invariant)
        embeddings = embeddings or Embeddings.fit(data)
        return cls.plain(scaling, fit_encoding(data, scaling, threads), embeddings)

    def without_trend(self, schema: Schema) -> Self:
        """This plain transformer with only the cycles of the date that orders the rows.

        It is the same object if there is no such date, or the date has no cycles.
        """
        j, dimensions = schema.time_feature, self.encoding.dimensions()
        kept = [d for d in dimensions if (d.column, d.role) != (j, VALUE)]
        if len(kept) == len(dimensions) or not any(d.column == j and d.role in WAVES for d in kept):
            return self
        return self.plain(self.refit_scaling, Encoding.of(kept, schema), self.embeddings)

    @cached_property
    def width(self) -> int:
        return int(self.outputs.max()) + 1 + int(self.components.shape[1])

    def encode(self, rows: Floats) -> Floats:
        """The rows before the linear map, shape (rows, dimensions)."""
        encoded, encoding = self.encoding.apply(rows), self.encoding
        for j in self.embeddings.vectorizers:
            if len(own := np.flatnonzero((encoding.columns == j) & (encoding.roles == CONTENT))):
                coordinates = self.embeddings.coordinates(j, rows[:, j])
                encoded[:, own[0] : own[-1] + 1] = coordinates * encoding.heights[own]
        return encoded

    def reading(self, schema: Schema) -> Self:
        return (
            replace(self, embeddings=self.embeddings.reading(schema)) if self.embeddings else self
        )

    def transform(self, rows: Floats, threads: int | None = 1) -> Floats:
        rows, points = np.ascontiguousarray(rows), np.empty((len(rows), self.width))

        def work(start: int, stop: int) -> None:
            out = points[start:stop]
            if self.learned == "none" and not self.embeddings:
                encode(read_only(rows[start:stop]), *self.encoding, out)
            else:
                encoded = self.encode(rows[start:stop])
                _project(encoded, self.feature_weights, self.outputs, self.components, out)

        map_chunks(work, len(rows), max(1, CHUNK_CELLS // len(self.outputs)), threads)
        return points

    def describe(self) -> str:
        others = ~np.isin(self.encoding.columns, list(self.embeddings.vectorizers))
        parts = [_SCALES[self.scale]] * bool(others.any())
        parts += dict.fromkeys(one.about for one in self.embeddings.vectorizers.values())
        return ", ".join(parts) + _LEARNED[self.learned]

    def worth_storing(self, schema: Schema) -> bool:
        return self.learned != "none" and self.width <= STORED_WIDTH * len(schema.columns)

    @property
    def refit_scaling(self) -> Scaling:
        """How new rows are encoded, or a learned map is extended."""
        scale = self.scale if self.learned == "none" else "minmax"
        return Scaling(scale, self.power, self.shift_invariant)

    def refit(self, data: Dataset, threads: int | None) -> Self:
        fresh = fit_encoding(data, self.refit_scaling, threads)
        plain = self.learned == "none"
        embeddings = Embeddings.fit(data) if plain else self.embeddings.refit(data.schema)
        return replace(self._with_encoding(fresh, data.schema), embeddings=embeddings)

    def refit_to(self, distributions: Sequence[Distribution], schema: Schema) -> Self:
        """As `refit`, for rows that are known only by each column's distribution."""
        return self._with_encoding(encoding_of(distributions, schema, self.refit_scaling), schema)

    def _with_encoding(self, fresh: Encoding, schema: Schema) -> Self:
        """A plain transformer takes the new encoding. A learned map stays as it is, and gains a
        coordinate of the median weight for each category or missing value that is new to it.
        """
        if self.learned == "none":
            return self.plain(self.refit_scaling, fresh, self.embeddings)
        dimensions = extended(self.encoding.dimensions(), fresh.dimensions(), schema)
        added = len(dimensions) - len(self.outputs)
        norms = np.linalg.norm(self.components, axis=1)
        usual = np.median(np.where(self.outputs >= 0, self.feature_weights, norms))
        return replace(
            self,
            encoding=Encoding.of(dimensions, schema),
            feature_weights=np.append(self.feature_weights, np.full(added, usual)),
            outputs=np.append(self.outputs, self.outputs.max() + 1 + np.arange(added)),
            components=np.pad(self.components, [(0, added), (0, 0)]),
        )

    def forget(self, data: Dataset, codes: dict[int, Ints], threads: int | None) -> Self:
        if self.learned == "none":
            return self._refit_keeping_digits(data, codes, threads)
        revised = surviving(self.encoding, data, codes, whitened=self.learned == "whitening")
        # An encoding has at least one dimension, even if it is always 0.
        encoding, kept = Encoding.of(list(revised.values()), data.schema), list(revised) or [0]
        outputs = self.outputs[kept]
        renumbered = np.searchsorted(np.unique(outputs[outputs >= 0]), outputs)
        return replace(
            self,
            encoding=encoding,
            feature_weights=self.feature_weights[kept],
            outputs=np.where(outputs >= 0, renumbered, -1),
            components=self.components[kept],
            embeddings=self.embeddings.forget(data.schema),
        )

    def _refit_keeping_digits(
        self, data: Dataset, codes: dict[int, Ints], threads: int | None
    ) -> Self:
        """Fresh digits would change which categories share one, and so move unrelated answers."""
        fresh = fit_encoding(data, self.refit_scaling, threads).dimensions()
        wide = {d.column for d in fresh if d.role == DIGIT}
        old = [d for d in self.encoding.dimensions() if d.role == DIGIT and d.column in wide]
        digits = [kept for d in old if (kept := recoded(d, codes[d.column]))]
        dimensions = [d for d in fresh if d.role != DIGIT] + digits
        encoding = Encoding.of(dimensions, data.schema)
        return self.plain(self.refit_scaling, encoding, Embeddings.fit(data))

    def column_distances(self, rows: Floats, others: Floats, metric: Metric, p: float) -> Floats:
        """The map is linear, so each column's dimensions can be taken through it on their own."""
        ends = self.encode(rows), self.encode(others)
        for encoded in ends if metric.normalizes else ():
            lengths = np.linalg.norm(encoded, axis=1, keepdims=True)
            np.divide(encoded, lengths, out=encoded, where=lengths > 0)
        differences = ends[1] - ends[0]
        differences /= np.abs(differences).max() or 1  # So that no square overflows.
        distances = np.zeros(others.shape)
        for column, (own, block) in self._column_maps.items():
            moves = differences[:, own] @ block
            if column in self.embeddings.vectorizers:
                moves = np.hstack([differences[:, own] * self.feature_weights[own], moves])
            distances[:, column] = power_sums(moves, metric, p)
        return distances

    @cached_property
    def _column_maps(self) -> dict[int, tuple[Ints, Floats]]:
        """Each column's dimensions, and the matrix by which they move a point. That of a text or
        a vector leaves out its own coordinates, which would take a huge diagonal.
        """
        maps = {}
        for column in np.unique(self.encoding.columns).tolist():
            own = np.flatnonzero(self.encoding.columns == column)
            outputs = self.outputs[own]
            listed = (outputs >= 0) & (column not in self.embeddings.vectorizers)
            direct = outputs[:, None] == np.unique(outputs[listed])
            weighted = direct * self.feature_weights[own, None]
            maps[column] = own, np.hstack([weighted, self.components[own]])
        return maps

    def state(self) -> State:
        settings = {"scale": self.scale, "power": self.power, "learned": self.learned}
        settings["shift_invariant"] = self.shift_invariant
        linear = {name: getattr(self, name) for name in _LINEAR_MAP}
        return settings, self.encoding._asdict() | linear | self.embeddings.arrays()

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        settings, arrays = state
        encoding = Encoding.from_arrays(arrays, schema)
        weights, outputs, components = (arrays[name] for name in _LINEAR_MAP)
        count = len(encoding.columns)
        require_shape(np.float64, (count,), weights)
        require_shape(np.float64, (count, components.shape[1]), components)
        require_shape(np.int64, (count,), outputs)
        require(outputs.min() >= -1)
        scale, power, learned = settings["scale"], float(settings["power"]), settings["learned"]
        require(scale in _SCALES and learned in _LEARNED)
        require(learned != "none" or ((outputs == np.arange(count)).all() and not components.size))
        invariant = bool(settings["shift_invariant"])
        linear, embeddings = (weights, outputs, components), Embeddings.from_arrays(arrays, schema)
        return cls(scale, power, encoding, *linear, learned, invariant, embeddings)


_LINEAR_MAP = "feature_weights", "outputs", "components"


@noalloc_kernel
def _project(
    encoded: Floats, weights: Floats, outputs: Ints, components: Floats, out: Floats
) -> None:
    """Sums run in the order of the dimensions, which a matrix product would not keep."""
    count = components.shape[1]
    first = out.shape[1] - count
    for i in range(len(encoded)):
        for place in range(out.shape[1]):
            out[i, place] = 0.0
        for d in range(len(weights)):
            value = encoded[i, d]
            if outputs[d] >= 0:
                out[i, outputs[d]] += value * weights[d]
            for c in range(count):
                out[i, first + c] += value * components[d, c]
