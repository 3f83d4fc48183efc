"""The distance over the known columns of a row, for any transformer of a table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin._util.threads import one_blas_thread
from nearkin.data import Bools, Dataset, Floats, Ints, Schema
from nearkin.learn.settings import Distance
from nearkin.metrics import METRICS
from nearkin.search.masked import MaskedIndex, Projection
from nearkin.tables.transformer import TableTransformer
from nearkin.transformer import Transformer, power_sums

# Added to each feature's variance, as a share of it, since one-hot indicators are collinear.
RIDGE = 1e-4
BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class KnownColumns:
    """Describes a point by features that each come from one column, so that some can be left out.

    A coordinate that comes from one column is itself a feature. One that mixes columns, such as an
    LDA axis, is fitted by least squares on those, and on the other dimensions in `extra`.
    """

    source: TableTransformer
    extra: Ints
    # The column that each feature comes from.
    columns: Ints
    projection: Projection
    distance: Distance

    @classmethod
    def fit(cls, transformer: Transformer, distance: Distance, sample: Dataset) -> Self:
        """`sample` is some weighted training rows, in an order that their content decides."""
        if isinstance(transformer, TableTransformer):
            source, owned = transformer, transformer.outputs >= 0
        else:
            source = TableTransformer.fit(sample, "standard", 2.0)
            owned = np.zeros(len(source.outputs), dtype=bool)
        _, first, sizes = np.unique(source.outputs[owned], return_index=True, return_counts=True)
        first, direct = np.flatnonzero(owned)[first], len(first)
        mixed = transformer.transform(sample.rows)[:, direct:]
        # The first dimension of a learned curve is its straight line, on which LDA relies.
        extra = np.append(first[sizes > 1], np.flatnonzero(~owned))[: None if mixed.size else 0]
        columns = source.encoding.columns[np.append(first, extra)]
        projection = Projection(direct, np.empty((len(columns), 0)), np.empty((0, 0)))
        if mixed.size:
            features = cls(source, extra, columns, projection, distance).features(sample.rows)
            projection = Projection(direct, *_regression(features, mixed, sample.weights))
        return cls(source, extra, columns, projection, distance)

    def reading(self, schema: Schema) -> Self:
        """See `Transformer.reading`."""
        return replace(self, source=self.source.reading(schema))

    def features(self, rows: Floats, unknown: Bools | None = None) -> Floats:
        """The features of some rows, with NaN for those of their `unknown` cells."""
        features, direct = np.empty((len(rows), len(self.columns))), self.projection.direct
        for start in range(0, len(rows), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            features[block, :direct] = self.source.transform(rows[block])[:, :direct]
            features[block, direct:] = self.source.encode(rows[block])[:, self.extra]
        if unknown is not None:
            features[unknown[:, self.columns]] = np.nan
        return features

    def index(self, rows: Floats, threads: int | None) -> MaskedIndex:
        metric, p = self.distance.metric, self.distance.p
        return MaskedIndex(self.features(rows), self.projection, metric, p, threads)

    def column_distances(self, row: Floats, unknown: Bools, others: Floats) -> Floats:
        """As `Transformer.column_distances` for one row, whose unknown columns add nothing."""
        query, direct = self.features(row[None], unknown[None]), self.projection.direct
        differences = np.nan_to_num(self.features(others) - query)
        differences /= np.abs(differences).max() or 1
        weights, metric = self.projection.maps(query)[0], METRICS[self.distance.metric]
        distances = np.zeros(others.shape)
        for column in np.unique(self.columns):
            own = np.flatnonzero(self.columns == column)
            moves = differences[:, own[own < direct]], differences[:, own] @ weights[own]
            distances[:, column] = power_sums(np.hstack(moves), metric, self.distance.p)
        return distances


def _regression(X: Floats, Y: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The coefficients of a ridge regression, and the inverse of its covariance matrix."""
    weights = np.ones(len(X)) if weights is None else weights
    X, Y = (values - np.average(values, axis=0, weights=weights) for values in (X, Y))
    with one_blas_thread():
        covariance = (X.T * weights) @ X
        variances = covariance.diagonal()
        precision = np.linalg.inv(covariance + np.diag(np.where(variances, RIDGE * variances, 1)))
        return precision @ ((X.T * weights) @ Y), precision
