"""Chooses the distance for a table, from one leave-one-out search for each candidate."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Column, Floats
from nearkin.learn.distances.additive import Candidate, weighted, whitened
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import SCALES, Distance, Options
from nearkin.learn.tune import screen
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import IndexedPoints

# Cases that judge each candidate. The paired differences need far fewer than an error rate would.
PROBES = 1000
# With fewer cases than this, nothing that is learned from the labels can be trusted.
LEAST_TO_LEARN = 12
# From this many columns of numbers, rows may be embeddings, for which the angle is worth a try.
WIDE = 32
MOST_WHITENED_COLUMNS = 64
# The standard errors by which a candidate must beat the first. Picking the best score outright
# cost 0.1 to 0.3 points of error in cross-validation, through noise.
MARGIN = 1.0


def choose_distance(
    rows: Floats,
    samples: UniqueSamples,
    columns: Sequence[Column],
    options: Options,
    classes: ClassWeights,
    threads: int | None,
) -> Candidate:
    """The best distance for a sample, which has one row for each of `cases`."""
    samples = samples._replace(rows=np.arange(len(rows)))
    validation = samples.take(slice(PROBES))
    builders = _builders(rows, samples, columns, options, len(classes.sizes) == 0)

    def judge(place: int, _: int) -> tuple[Candidate, Floats]:
        candidate = builders[place]()
        indexed = IndexedPoints.of(candidate.transformer.transform(rows), candidate.distance, 1)
        return candidate, screen(indexed, samples, validation, options, classes, candidate.shifts)

    judged = map_chunks(judge, len(builders), 1, threads)
    shares = validation.capped_weights() / validation.capped_weights().sum()

    def score(entry: tuple[Candidate, Floats]) -> float:
        gaps = entry[1] - judged[0][1]
        gap = (shares * gaps).sum()
        error = np.sqrt((shares**2 * (gaps - gap) ** 2).sum())
        return float(gap + MARGIN * error)

    return min(judged, key=score)[0]


def _builders(
    rows: Floats,
    samples: UniqueSamples,
    columns: Sequence[Column],
    options: Options,
    regression: bool,
) -> list[Callable[[], Candidate]]:
    """A maker of each candidate that the options allow, the most trusted first."""
    numbers = sum(column.kind != "category" for column in columns)
    metrics = [options.metric] if options.metric else ["manhattan", "euclidean"]
    if options.scale:
        pairs = [(metric, options.scale) for metric in metrics]
    elif options.metric:
        pairs = [(options.metric, scale) for scale in SCALES[::-1]]
    else:
        pairs = [("manhattan", "rank"), *(("euclidean", s) for s in ("standard", "minmax", "none"))]
    if not options.metric and numbers >= WIDE:
        pairs.append(("cosine", options.scale or "none"))
    if numbers == 0:  # Every scale gives the same neighbours.
        pairs = list({metric: (metric, scale) for metric, scale in pairs[::-1]}.values())[::-1]
    builders: list[Callable[[], Candidate]] = [
        partial(Candidate.plain, rows, samples, columns, Distance(metric, scale, options.p))
        for metric, scale in pairs
    ]
    varied = np.ptp(samples.targets) > 0 and np.ptp(np.nan_to_num(rows), axis=0).any()
    if options.scale or len(rows) < LEAST_TO_LEARN or np.ptp(samples.cv_groups) == 0 or not varied:
        return builders
    if not options.metric and 2 <= numbers == len(columns) <= MOST_WHITENED_COLUMNS:
        builders.append(partial(whitened, rows, samples, columns))
    if metrics[0] in ("manhattan", "euclidean"):
        builders.insert(0, partial(weighted, rows, samples, columns, options, regression))
    return builders
