"""The Mahalanobis distance: Euclidean, once the columns are uncorrelated and equally spread."""

from dataclasses import replace
from functools import partial

import numpy as np

from nearkin._util.threads import one_blas_thread
from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance
from nearkin.tables.transformer import TableTransformer

MOST_COLUMNS = 64
# The share by which the covariance is moved towards a multiple of the identity.
SHRINKAGE = 0.05


def candidates(problem: Problem) -> list[Builder]:
    columns = len(problem.data.schema.columns)
    suits = not problem.options.metric and 2 <= problem.ordered_columns == columns <= MOST_COLUMNS
    return [partial(_fit, problem, problem.learnable)] if suits and problem.learnable else []


def _fit(problem: Problem, samples: UniqueSamples) -> Candidate:
    scaled = TableTransformer.fit(problem.sample, "standard", 2.0)
    encoded, weights = scaled.encode(problem.sample.rows), samples.effective_weights()
    with one_blas_thread():
        centred = encoded - weights @ encoded / weights.sum()
        variances, axes = np.linalg.eigh((centred.T * weights) @ centred / weights.sum())
    shrunk = (1 - SHRINKAGE) * np.maximum(variances, 0.0) + SHRINKAGE * variances.mean()
    components = np.ascontiguousarray(axes / np.sqrt(shrunk))
    outputs = np.full(len(components), -1)
    whitened = replace(scaled, outputs=outputs, components=components, learned="whitening")
    return Candidate(Distance("euclidean", "standard", learned="whitening"), whitened)


LEARNER = Learner(candidates, TableTransformer)
