"""Distances that learn nothing from the labels: a metric on scaled columns."""

from functools import partial

from nearkin.learn.distances.base import Builder, Candidate, Learner, Problem
from nearkin.learn.settings import SCALES, Distance
from nearkin.metrics import METRICS
from nearkin.tables.transformer import TableTransformer

# From this many columns of numbers, rows may be embeddings, for which the angle is worth a try.
WIDE = 32


def candidates(problem: Problem) -> list[Builder]:
    options = problem.options
    if not problem.data.schema.table:
        return []
    if problem.data.schema.contents and not options.metric:
        pairs = [("euclidean", options.scale or "standard")]
    elif options.scale:
        metrics = [options.metric] if options.metric else ["manhattan", "euclidean"]
        pairs = [(metric, options.scale) for metric in metrics]
    elif options.metric:
        pairs = [(options.metric, scale) for scale in SCALES[::-1]]
    else:
        pairs = [("manhattan", "rank"), *(("euclidean", s) for s in ("standard", "minmax", "none"))]
    if not options.metric and problem.ordered_columns >= WIDE:
        pairs.append(("cosine", options.scale or "none"))
    if problem.ordered_columns == 0:  # Every scale gives the same neighbours.
        pairs = list({metric: (metric, scale) for metric, scale in pairs[::-1]}.values())[::-1]
    return [partial(_fit, problem, Distance(metric, scale, options.p)) for metric, scale in pairs]


def _fit(problem: Problem, distance: Distance) -> Candidate:
    invariant = METRICS[distance.metric].shift_invariant
    return Candidate(distance, problem.scaled(distance.scale, distance.power, invariant))


LEARNER = Learner(candidates, TableTransformer)
