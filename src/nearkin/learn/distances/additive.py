"""Builds the learned distances of a table: curves, gains and blends, or whitening."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin.data import Column, Floats
from nearkin.learn.distances.lda import Blends, discriminants, one_blas_thread, whitening
from nearkin.learn.distances.nca import Problem, learn_gains
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, Options
from nearkin.tables.encoding import VALUE, fit_encoding
from nearkin.tables.transformer import TableTransformer

# Ridge penalties, in rows' worth of evidence, chosen with the constants of `gains`.
LINE_PENALTY, CURVE_PENALTY, CATEGORY_PENALTY = 0.25, 0.125, 2.0
# A fine curve is seven dimensions, which past this many columns would take over the fit.
MOST_CURVED_COLUMNS = 100
# Past these, the cubic cost of blends would take over the fit.
MOST_BLENDED_DIMENSIONS, MOST_BLENDED_CLASSES = 1100, 256


class Candidate(NamedTuple):
    """A distance to try. `shifts` moves the last coordinates of each case; see `Blends`."""

    distance: Distance
    transformer: TableTransformer
    shifts: Floats

    @classmethod
    def plain(
        cls, rows: Floats, samples: UniqueSamples, columns: Sequence[Column], distance: Distance
    ) -> "Candidate":
        encoding = fit_encoding(rows, samples.weights, columns, distance.scale, distance.power)
        return cls(distance, TableTransformer.plain(encoding), np.empty((len(rows), 0)))


def whitened(rows: Floats, samples: UniqueSamples, columns: Sequence[Column]) -> Candidate:
    _, transformer, shifts = Candidate.plain(
        rows, samples, columns, Distance("euclidean", "standard")
    )
    with one_blas_thread():
        mix = whitening(transformer.encode(rows), samples)
    transformer = replace(transformer, slots=np.full(len(mix), -1), mix=mix)
    return Candidate(Distance("euclidean", "standard", learned="whitening"), transformer, shifts)


def weighted(
    rows: Floats,
    samples: UniqueSamples,
    columns: Sequence[Column],
    options: Options,
    regression: bool,
) -> Candidate:
    """A curve and a gain for each column, followed by blends of the columns."""
    narrow = sum(column.kind != "category" for column in columns) <= MOST_CURVED_COLUMNS
    # Manhattan was the more accurate on tables, and Euclidean is much quicker on wide rows.
    metric = options.metric or ("manhattan" if narrow else "euclidean")
    distance, curve = (
        Distance(metric, "rank", learned="weights"),
        "fine curve" if narrow else "rough curve",
    )
    encoding = fit_encoding(rows, samples.weights, columns, curve, distance.power)
    encoded = TableTransformer.plain(encoding).encode(rows)
    # The stretches of a column's curve follow its straight line, and share its slot.
    number = encoding.roles == VALUE
    stretch = number & (np.diff(encoding.columns, prepend=-1) == 0)
    slots = np.cumsum(~stretch) - 1
    # A set of blends for each pair of penalties, on the lines and on the stretches.
    pairs = (
        [(LINE_PENALTY, np.inf), (LINE_PENALTY, CURVE_PENALTY)]
        if narrow
        else [(np.inf, LINE_PENALTY)]
    )
    penalties = [
        np.select([stretch, number], [on_stretch, on_line], CATEGORY_PENALTY)
        for on_line, on_stretch in pairs[: 1 + int(number.any())]
    ]
    with one_blas_thread():
        mix, shifts = _blends(encoded, penalties, samples, regression)
        problem = Problem(encoded, slots, encoding.columns, encoded @ mix, shifts)
    gains, sizes = learn_gains(problem, samples, metric == "euclidean", regression, options.seed)
    transformer = TableTransformer(encoding, gains, slots, np.ascontiguousarray(mix * sizes))
    return Candidate(distance, transformer, shifts * sizes)


def _blends(
    encoded: Floats, penalties: list[Floats], samples: UniqueSamples, regression: bool
) -> Blends:
    """The discriminants under each set of penalties, which share one blend's worth of distance."""
    few_classes = regression or len(np.unique(samples.targets)) <= MOST_BLENDED_CLASSES
    found = [
        discriminants(encoded, penalty, samples, regression)
        for penalty in penalties
        if few_classes and np.isfinite(penalty).sum() <= MOST_BLENDED_DIMENSIONS
    ]
    if not found:
        return Blends(np.empty((encoded.shape[1], 0)), np.empty((len(encoded), 0)))
    return Blends(*(np.hstack(parts) / len(found) for parts in zip(*found, strict=True)))
