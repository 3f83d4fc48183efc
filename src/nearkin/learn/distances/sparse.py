"""Distances between sparse rows, which are compared as they are."""

from functools import partial

from nearkin.errors import NearkinError, Option
from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.settings import Distance
from nearkin.tables.sparse import SparseTransformer

# Cosine is first, and so the default, as most sparse rows count words.
METRICS = ("cosine", "euclidean", "manhattan")


def candidates(problem: Problem) -> list[Builder]:
    options, columns = problem.options, problem.data.schema.sparse_columns
    if not columns:
        return []
    if options.scale not in (None, "none"):
        raise NearkinError(
            "Sparse rows are not scaled.\nLeave out ",
            Option("scale"),
            ", or scale them first, such as with scikit-learn's MaxAbsScaler.",
        )
    distances = (
        Distance(metric, "none", options.p)
        for metric in ([options.metric] if options.metric else METRICS)
    )
    return [partial(Candidate, distance, SparseTransformer(columns)) for distance in distances]


LEARNER = Learner(candidates, SparseTransformer)
