"""Chooses the distance, from one leave-one-out search for each candidate."""

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats
from nearkin.learn import distances
from nearkin.learn.distances.base import Candidate, Problem
from nearkin.learn.tune import Tuner
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import IndexedPoints

# Samples that judge each distance of a table. Paired differences need far fewer than an error
# rate would. Pictures have few errors, so all their samples are used.
VALIDATION_SAMPLES = 1000
# The standard errors by which a distance of a table must beat the first. Picking the best score
# outright cost 0.1 to 0.3 points of error in cross-validation, through noise.
MARGIN = 1.0


def choose_distance(problem: Problem, classes: ClassWeights) -> Candidate:
    """The best of the candidates that every learner offers for the problem."""
    builders = [build for learner in distances.LEARNERS for build in learner.candidates(problem)]
    if problem.samples is None or len(builders) == 1:
        return builders[0]()
    pictures, rows = problem.data.schema.pictures, problem.sample.rows
    samples = problem.samples._replace(rows=np.arange(len(problem.sample)))
    validation = samples if pictures else samples.take(slice(VALIDATION_SAMPLES))

    tuner = Tuner(samples, validation, problem.options, classes)

    def validate(place: int, _: int) -> tuple[Candidate, Floats]:
        candidate = builders[place]()
        distance, transformer, shifts, _favour = candidate
        points = IndexedPoints.of(transformer.transform(transformer.stored_rows(rows)), distance, 1)
        return candidate, tuner.losses(points, shifts)

    results = map_chunks(validate, len(builders), 1, problem.threads)
    shares = tuner.weights / tuner.weights.sum()

    def score(result: tuple[Candidate, Floats]) -> float:
        candidate, losses = result
        if pictures:
            return (candidate.favour or float)(float(shares @ losses))
        excess = losses - results[0][1]
        mean = (shares * excess).sum()
        return float(mean + MARGIN * np.sqrt((shares**2 * (excess - mean) ** 2).sum()))

    return min(results, key=score)[0]
