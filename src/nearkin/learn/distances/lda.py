"""Learns blends of columns: the linear combinations along which the label changes most."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.samples import UniqueSamples

MAX_COMPONENTS = 8
# Multiples of the ridge penalty; leave-one-out picks among them.
RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Keeps a blend that is never wrong from growing without bound: its noise is at least this share.
LEAST_NOISE = 0.01


class Discriminants(NamedTuple):
    """`encoded @ mix` gives the blends. Adding `shifts` gives a case's as if it had been left out.

    A blend flatters the cases that it was fitted to, so they are judged at their shifted place.
    """

    mix: Floats
    shifts: Floats


def fit_discriminants(
    encoded: Floats, penalties: Floats, samples: UniqueSamples, regression: bool
) -> Discriminants:
    """Fisher's discriminants, found by ridge regression, each in units of its own noise.

    A dimension's penalty is infinite where it should take no part. A blend that does not predict
    the label of cases left out is dropped.
    """
    used = np.isfinite(penalties)
    weights = samples.effective_weights()
    goals = _centred(_goals(samples, weights, regression), weights)
    scaled = _centred(encoded[:, used], weights) / np.sqrt(penalties[used])
    spreads, axes = np.linalg.eigh((scaled.T * weights) @ scaled)
    spreads = np.maximum(spreads, 0.0)
    # The last column is the intercept, which has no penalty.
    turned = np.column_stack([scaled @ axes, np.ones(len(scaled))])
    moments = (turned.T * weights) @ goals
    leaving = np.where(samples.cv_groups >= 0, weights, np.minimum(weights, 1.0))
    teams = _teams(samples.cv_groups)

    def fit(ridge: float) -> tuple[float, Floats, Floats, Floats]:
        inverse = 1 / np.append(spreads + ridge, weights.sum() * (1 + 1e-9))
        slopes = moments * inverse[:, None]
        fitted = turned @ slopes
        honest = goals - _left_out_errors(turned, inverse, goals - fitted, leaving, teams)
        return float(weights @ ((honest - goals) ** 2).sum(axis=1)), slopes[:-1], fitted, honest

    _, slopes, fitted, honest = min(map(fit, RIDGES), key=lambda result: result[0])
    count = min(MAX_COMPONENTS, int(used.sum()), max(1, goals.shape[1] - 1))
    mixes = np.linalg.eigh((fitted.T * weights) @ goals)[1][:, ::-1][:, :count]
    goals, fitted, honest = goals @ mixes, fitted @ mixes, honest @ mixes

    def mean(values: Floats) -> Floats:
        return np.asarray(weights @ values / weights.sum())

    useful = mean((honest - goals) ** 2) < mean(goals**2)
    goals, fitted, honest = goals[:, useful], fitted[:, useful], honest[:, useful]
    signal = goals * mean(honest * goals) / mean(goals**2)
    noise = np.sqrt(mean((honest - signal) ** 2)) + LEAST_NOISE * np.sqrt(mean(goals**2))
    mix = np.zeros((len(penalties), len(noise)))
    mix[used] = axes @ slopes @ mixes[:, useful] / np.sqrt(penalties[used])[:, None] / noise
    return Discriminants(mix, (honest - fitted) / noise)


def _centred(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values - weights @ values / weights.sum())


def _goals(samples: UniqueSamples, weights: Floats, regression: bool) -> Floats:
    """The target itself, or a column for each class, on which every class has the same spread."""
    if regression:
        return samples.targets[:, None]
    marks = samples.targets[:, None] == np.unique(samples.targets)
    return np.asarray(marks / np.sqrt(weights @ marks / weights.sum()))


def _teams(cv_groups: Ints) -> list[Ints]:
    """The cases that leave together: for each size of team, an array of shape (teams, size)."""
    order = np.argsort(cv_groups, kind="stable")
    _, starts, sizes = np.unique(cv_groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]


def _left_out_errors(
    turned: Floats, inverse: Floats, errors: Floats, leaving: Floats, teams: list[Ints]
) -> Floats:
    """The errors of a ridge fit without each case's team, with no need to fit it again.

    They are (I - H)^-1 times the errors of the whole fit, where H is the team's own block of the
    hat matrix.
    """
    left_out = np.empty_like(errors)
    for team in teams:
        if team.shape[1] == 1:
            alone = team[:, 0]
            pull = np.einsum("ij,ij,j->i", turned, turned, inverse)[alone] * leaving[alone]
            left_out[alone] = errors[alone] / (1 - pull)[:, None]
        elif team.shape[1] > turned.shape[1]:  # Woodbury's identity gives the smaller system.
            rows = turned[team]
            weighed = rows.transpose(0, 2, 1) * leaving[team][:, None, :]
            slopes = np.linalg.solve(np.diag(1 / inverse) - weighed @ rows, weighed @ errors[team])
            left_out[team] = errors[team] + rows @ slopes
        else:
            rows = turned[team]
            pull = (rows * inverse) @ rows.transpose(0, 2, 1) * leaving[team][:, None, :]
            left_out[team] = np.linalg.solve(np.eye(team.shape[1]) - pull, errors[team])
    return left_out
