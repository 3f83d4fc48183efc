"""The additive learned distance: a monotone curve and a weight for each column, plus LDA axes."""

from functools import partial

import numpy as np

from nearkin._util.threads import one_blas_thread
from nearkin.data import Floats
from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.distances.lda import Discriminants, fit_discriminants
from nearkin.learn.distances.nca import Features, fit_feature_weights
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance
from nearkin.tables.dimensions import VALUE, WAVES
from nearkin.tables.transformer import TableTransformer

# Ridge penalties, in rows' worth of evidence, chosen with the constants of `nca`.
LINE_PENALTY, CURVE_PENALTY, CATEGORY_PENALTY = 0.25, 0.125, 2.0
# A fine curve is seven dimensions, which past this many columns would take over the fit.
MOST_CURVED_COLUMNS = 100
# Past these, the cubic cost of LDA would take over the fit.
MOST_LDA_DIMENSIONS, MOST_LDA_CLASSES = 1100, 256


def candidates(problem: Problem) -> list[Builder]:
    """The cycles of a date that orders the rows will recur, and its trend will not. So the first
    candidate has no such trend, and a second must show that it helps.
    """
    if problem.options.metric not in (None, "manhattan", "euclidean") or not problem.learnable:
        return []
    narrow = problem.ordered_columns <= MOST_CURVED_COLUMNS
    # Manhattan was the more accurate on tables, and Euclidean is much quicker on wide rows.
    manhattan = narrow and not problem.data.schema.contents
    metric = problem.options.metric or ("manhattan" if manhattan else "euclidean")
    distance = Distance(metric, "rank", learned="weights")
    curve = "fine curve" if narrow else "rough curve"
    binned = problem.scaled(curve, distance.power)
    encodings = dict.fromkeys([binned.without_trend(problem.data.schema), binned])
    return [partial(_fit, problem, problem.learnable, distance, one) for one in encodings]


def _fit(
    problem: Problem, samples: UniqueSamples, distance: Distance, binned: TableTransformer
) -> Candidate:
    narrow = binned.scale == "fine curve"
    encoding, encoded = binned.encoding, binned.encode(problem.sample.rows)
    # A column's bins follow its straight line, and are summed with it into one coordinate.
    waves = np.isin(encoding.roles, WAVES)
    ordered = encoding.roles == VALUE
    starts_column = np.diff(encoding.columns, prepend=-1) != 0
    is_bin = ordered & ~starts_column
    outputs = np.cumsum(~is_bin) - 1
    # Each cycle of a column is weighted as a column of its own.
    starts_cycle = waves & (np.diff(encoding.spans * waves, prepend=0) != 0)
    parts = np.cumsum(starts_column | starts_cycle)
    # LDA is fitted once for each pair of penalties: on the lines, and on the bins.
    pairs = [(LINE_PENALTY, np.inf), (LINE_PENALTY, CURVE_PENALTY)]
    # All the dimensions of a text or a vector share one weight.
    tied = np.isin(encoding.columns, list(binned.embeddings.vectorizers))
    penalties = [
        np.select(
            [is_bin, ordered, waves, tied],
            [on_bins, on_lines, CURVE_PENALTY, LINE_PENALTY],
            CATEGORY_PENALTY,
        )
        for on_lines, on_bins in (pairs if narrow else [(np.inf, LINE_PENALTY)])
    ][: 1 + int(ordered.any())]
    with one_blas_thread():
        components, shifts = _discriminants(encoded, penalties, samples, problem.regression)
        features = Features(
            encoded, outputs, parts, encoded @ components, shifts, np.flatnonzero(tied)
        )
    weights, sizes = fit_feature_weights(
        features, samples, distance.metric == "euclidean", problem.regression, problem.options.seed
    )
    components = np.ascontiguousarray(components * sizes)
    linear = weights, outputs, components
    transformer = TableTransformer(
        "rank", distance.power, encoding, *linear, "weights", embeddings=binned.embeddings
    )
    return Candidate(distance, transformer, shifts * sizes)


def _discriminants(
    encoded: Floats, penalties: list[Floats], samples: UniqueSamples, regression: bool
) -> Discriminants:
    """The discriminants under each set of penalties, scaled so that together they count as one."""
    few_classes = regression or len(np.unique(samples.targets)) <= MOST_LDA_CLASSES
    found = [
        fit_discriminants(encoded, penalty, samples, regression)
        for penalty in penalties
        if few_classes and np.isfinite(penalty).sum() <= MOST_LDA_DIMENSIONS
    ]
    if not found:
        return Discriminants(np.empty((encoded.shape[1], 0)), np.empty((len(encoded), 0)))
    return Discriminants(*(np.hstack(parts) / len(found) for parts in zip(*found, strict=True)))


LEARNER = Learner(candidates, TableTransformer)
