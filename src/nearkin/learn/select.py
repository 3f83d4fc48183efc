"""Chooses the distance, from one leave-one-out search for each candidate."""

from dataclasses import replace

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats
from nearkin.learn import distances
from nearkin.learn.distances.base import Builder, Candidate, Problem
from nearkin.learn.forward import MeanLoss, Timeline, validation_split
from nearkin.learn.tune import Tuner
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import NO_SHIFTS, IndexedPoints

# Samples that judge each distance of a table. Paired differences need far fewer than an error
# rate would. Pictures have few errors, and the latest samples are few, so all of those are used.
VALIDATION_SAMPLES = 1000
# The standard errors by which a distance of a table must beat the first. Picking the best score
# outright cost 0.1 to 0.3 points of error in cross-validation, through noise.
MARGIN = 1.0
# The latest samples lose a fifth of their voters, which alone can raise their loss by so much.
FEWER_VOTERS = 1.15
# On a timeline, weights are learned with so many stretches of time each left out as a whole, so
# that a date gets no credit for what only its own week shares.
TIME_BLOCKS = 12


def choose_distance(problem: Problem, classes: ClassWeights) -> Candidate:
    """The best of the candidates that every learner offers for the problem."""
    timeline = problem.timeline
    builders = trials = _builders(problem)
    if problem.samples is None or (len(builders) == 1 and not timeline):
        return builders[0]()
    pictures = problem.data.schema.pictures
    count = len(problem.sample) if pictures or timeline else VALIDATION_SAMPLES
    if timeline:
        blocked = problem.samples._replace(cv_groups=timeline.folds(problem.samples, TIME_BLOCKS))
        builders = _builders(replace(problem, samples=blocked))
        if _cycle_unfinished(problem, timeline):
            return builders[0]()
        # A candidate is judged as the earlier samples alone would make it.
        trials = _builders(replace(problem, samples=validation_split(blocked, count, timeline)[0]))
    tuner = Tuner(
        *validation_split(problem.samples.renumbered(), count, timeline), problem.options, classes
    )

    def validate(place: int, _: int) -> tuple[Candidate, Floats]:
        candidate = trials[place]()
        shifts = NO_SHIFTS if timeline else candidate.shifts
        return candidate, tuner.losses(_indexed(problem, candidate), shifts)

    results = map_chunks(validate, len(trials), 1, problem.threads)

    def score(place: int) -> float:
        candidate, losses = results[place]
        if pictures:
            return (candidate.favour or float)(MeanLoss.of(losses, tuner.weights).mean)
        excess = MeanLoss.of(losses - results[0][1], tuner.weights)
        return float(excess.mean + MARGIN * np.sqrt(excess.variance))

    best = min(range(len(results)), key=score)
    if timeline:  # All the samples may suit more learners than the earlier ones did.
        return builders[best if len(trials) == len(builders) else 0]()
    return results[best][0]


def harder_forward(
    problem: Problem, candidate: Candidate, timeline: Timeline, classes: ClassWeights
) -> bool:
    """Whether the latest samples do clearly worse when only earlier ones vote on them."""
    assert problem.samples is not None
    samples, indexed = problem.samples.renumbered(), _indexed(problem, candidate)
    earlier, latest = validation_split(samples, len(samples.rows), timeline)
    shifts = candidate.left_out(replace(problem, timeline=timeline))
    forward, usual = (
        Tuner(voters, latest, problem.options, classes).losses(indexed, shifts)
        for voters in (earlier, samples)
    )
    weights = latest.capped_weights()
    return MeanLoss.of(forward - FEWER_VOTERS * usual, weights).clearly_above(MeanLoss(0.0, 0.0))


def _cycle_unfinished(problem: Problem, timeline: Timeline) -> bool:
    """Whether the date has a cycle, such as the year, that is longer than the earlier samples span.

    The latest ones then cannot show that it recurs, and would choose the trend. But within one turn
    a cycle also tells which rows are recent, so the first candidate, with no trend, loses nothing.
    """
    if (j := problem.data.schema.time_feature) is None or not problem.learnable:
        return False
    column, times = problem.data.schema.columns[j], timeline.times
    cycles = column.kind.cycles(np.unique(times[~np.isnan(times)])) if column.cycles else []
    return any(cycle.period / cycle.rate > np.ptp(times[timeline.earlier]) for cycle in cycles)


def _builders(problem: Problem) -> list[Builder]:
    """On a timeline, only the additive distance keeps a date from growing ever further away."""
    if problem.timeline and (additive := distances.additive.candidates(problem)):
        return additive
    return [build for learner in distances.LEARNERS for build in learner.candidates(problem)]


def _indexed(problem: Problem, candidate: Candidate) -> IndexedPoints:
    transformer = candidate.transformer
    points = transformer.transform(transformer.stored_rows(problem.sample.rows))
    return IndexedPoints.of(points, candidate.distance, 1)
