"""Chooses an engine by cost. `plan` is a pure function: it reads no point and builds nothing."""

import math
from typing import NamedTuple

from nearkin.search.clusters import FIRST_SAMPLE_SIZE, TRIAL_QUERIES
from nearkin.search.engines.base import SET_UP_NS, Choice, Job
from nearkin.search.engines.brute_force import BruteForce

MIN_SPARE_POINTS = 64  # With fewer than this beyond 2 k, no engine could skip enough of them.
LOOK_RATIO = 8  # A better engine is looked for when the job costs this many times the looking.
TRIAL_RATIO = 2  # An engine gets a trial when the job costs this many times its build.
LOAD_AFTER_NS = 1e7  # Brute force before an engine's code is read from disk, which takes 50 ms.


class Plan(NamedTuple):
    """The engines to try in turn before brute force, and what might reveal a better plan.

    The caller that supplies the `Job.estimate` or the trial that is asked for then plans again.
    """

    choices: tuple[Choice, ...] = ()
    wants_estimate: bool = False
    wants_trial: str | None = None
    cost_ns: float = 0.0  # Of the whole job, which is what a trial has to beat.


def plan(job: Job) -> Plan:
    """The plan that would have been the cheapest for all the queries so far."""
    if job.size < 2 * job.k + MIN_SPARE_POINTS:
        return Plan()
    brute_force_ns = job.queries * BruteForce.query_ns(job)
    for name, engine in job.engines.items():
        if engine.dominates(job):
            ready = _may_compile(job, name, brute_force_ns)
            return Plan(_fallback_order(job, Choice(name))) if ready else Plan()

    has_clusters = job.estimate is not None and job.estimate.centres is not None
    choices = dict.fromkeys(
        Choice(name, clustered)
        for name, engine in job.engines.items()
        if engine is not BruteForce and _may_compile(job, name, brute_force_ns)
        for clustered in (False, has_clusters and engine.uses_clusters)
    )
    costs = {choice: _total_ns(job, choice) for choice in choices}
    known = {choice: ns for choice, ns in costs.items() if ns is not None and ns < math.inf}
    if not known:
        return Plan()
    best = min(known, key=known.__getitem__)
    chosen = Plan(_fallback_order(job, best), cost_ns=known[best])
    if job.estimate is None:
        estimate_ns = SET_UP_NS + FIRST_SAMPLE_SIZE * TRIAL_QUERIES * (5 + 0.3 * job.width)
        return chosen._replace(wants_estimate=chosen.cost_ns >= LOOK_RATIO * estimate_ns)
    for choice, ns in costs.items():
        affordable = chosen.cost_ns >= TRIAL_RATIO * _build_ns(job, choice)
        if ns is None and affordable and _may_try(job, choice.name, known[best]):
            return chosen._replace(wants_trial=choice.name)
    return chosen


def _may_compile(job: Job, name: str, stake_ns: float) -> bool:
    """Whether an engine's code is at hand, or so much time is at stake that it is worth a wait."""
    if name in job.uncompiled:
        return stake_ns > job.compile_after_ns
    return name not in job.unloaded or stake_ns > min(LOAD_AFTER_NS, job.compile_after_ns)


def _may_try(job: Job, name: str, best_ns: float) -> bool:
    """Whether a trial, which can save `best_ns` at most, is worth any wait for its code."""
    if name in job.uncompiled:
        narrow = job.width <= job.engines[name].max_cold_trial_width
        return narrow and best_ns > job.compile_after_ns
    return _may_compile(job, name, LOOK_RATIO * best_ns)


def _build_ns(job: Job, choice: Choice) -> float:
    return 0.0 if choice in job.built else job.engines[choice.name].build_ns(job, choice.clustered)


def _total_ns(job: Job, choice: Choice) -> float | None:
    """The cost of the whole job, or None if only a trial can tell."""
    each = job.trials.get(choice.name, job.engines[choice.name].query_ns(job, choice.clustered))
    return None if each is None else job.queries * each + _build_ns(job, choice)


def _fallback_order(job: Job, first: Choice) -> tuple[Choice, ...]:
    """An engine and its fallbacks. Those use clusters if they can, since they round more finely."""
    names = [name for name in job.engines[first.name].fallbacks if name in job.engines]
    return first, *(Choice(name, job.engines[name].uses_clusters) for name in names)
