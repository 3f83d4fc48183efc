"""Linear discriminant analysis by ridge regression, with closed-form leave-one-out projections."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.samples import UniqueSamples

MAX_COMPONENTS = 8
# Multiples of the ridge penalty; leave-one-out picks among them.
RIDGES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Keeps an axis that is never wrong from growing without bound: its noise is at least this share.
LEAST_NOISE = 0.01


class Discriminants(NamedTuple):
    """`encoded @ components` projects rows onto the axes. Adding `shifts` to the projections of
    the samples gives each the one that it would have had if it had been left out of the fit.
    """

    components: Floats
    shifts: Floats


def fit_discriminants(
    encoded: Floats, penalties: Floats, samples: UniqueSamples, regression: bool
) -> Discriminants:
    """Fisher's discriminants, or in regression the fitted line, each in units of its own noise.

    A dimension's penalty is infinite where it should take no part. An axis that does not predict
    the targets of left-out samples is dropped.
    """
    used = np.isfinite(penalties)
    weights = samples.effective_weights()
    y = _centred(_responses(samples, weights, regression), weights)
    scaled = _centred(encoded[:, used], weights) / np.sqrt(penalties[used])
    eigenvalues, axes = np.linalg.eigh((scaled.T * weights) @ scaled)
    eigenvalues = np.maximum(eigenvalues, 0.0)
    # The last column is the intercept, which has no penalty.
    design = np.column_stack([scaled @ axes, np.ones(len(scaled))])
    moments = (design.T * weights) @ y
    leaving = np.where(samples.cv_groups >= 0, weights, np.minimum(weights, 1.0))
    groups = _groups_by_size(samples.cv_groups)

    def fit(ridge: float) -> tuple[float, Floats, Floats, Floats]:
        inverse = 1 / np.append(eigenvalues + ridge, weights.sum() * (1 + 1e-9))
        slopes = moments * inverse[:, None]
        fitted = design @ slopes
        left_out = y - _left_out_errors(design, inverse, y - fitted, leaving, groups)
        return float(weights @ ((left_out - y) ** 2).sum(axis=1)), slopes[:-1], fitted, left_out

    _, slopes, fitted, left_out = min(map(fit, RIDGES), key=lambda result: result[0])
    count = min(MAX_COMPONENTS, int(used.sum()), max(1, y.shape[1] - 1))
    scores = np.linalg.eigh((fitted.T * weights) @ y)[1][:, ::-1][:, :count]
    y, fitted, left_out = y @ scores, fitted @ scores, left_out @ scores

    def mean(values: Floats) -> Floats:
        return np.asarray(weights @ values / weights.sum())

    useful = mean((left_out - y) ** 2) < mean(y**2)
    y, fitted, left_out = y[:, useful], fitted[:, useful], left_out[:, useful]
    signal = y * mean(left_out * y) / mean(y**2)
    noise = np.sqrt(mean((left_out - signal) ** 2)) + LEAST_NOISE * np.sqrt(mean(y**2))
    components = np.zeros((len(penalties), len(noise)))
    components[used] = axes @ slopes @ scores[:, useful] / np.sqrt(penalties[used])[:, None] / noise
    return Discriminants(components, (left_out - fitted) / noise)


def _centred(values: Floats, weights: Floats) -> Floats:
    return np.asarray(values - weights @ values / weights.sum())


def _responses(samples: UniqueSamples, weights: Floats, regression: bool) -> Floats:
    """The target itself, or one-hot classes, scaled so that every class has the same variance."""
    if regression:
        return samples.targets[:, None]
    one_hot = samples.targets[:, None] == np.unique(samples.targets)
    return np.asarray(one_hot / np.sqrt(weights @ one_hot / weights.sum()))


def _groups_by_size(cv_groups: Ints) -> list[Ints]:
    """The members of each group: for each size of group, an array of shape (groups, size)."""
    order = np.argsort(cv_groups, kind="stable")
    _, starts, sizes = np.unique(cv_groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]


def _left_out_errors(
    design: Floats, inverse: Floats, errors: Floats, leaving: Floats, groups: list[Ints]
) -> Floats:
    """The errors of a ridge fit without each sample's group, with no need to fit it again.

    They are (I - H)^-1 times the errors of the whole fit, where H is the group's own block of the
    hat matrix. `leaving` is the weight that each sample takes with it.
    """
    left_out = np.empty_like(errors)
    for members in groups:
        if members.shape[1] == 1:
            alone = members[:, 0]
            leverage = np.einsum("ij,ij,j->i", design, design, inverse)[alone] * leaving[alone]
            left_out[alone] = errors[alone] / (1 - leverage)[:, None]
            continue
        rows, own = design[members], errors[members]
        if members.shape[1] > design.shape[1]:  # Woodbury's identity gives the smaller system.
            weighted = rows.transpose(0, 2, 1) * leaving[members][:, None, :]
            slopes = np.linalg.solve(np.diag(1 / inverse) - weighted @ rows, weighted @ own)
            left_out[members] = own + rows @ slopes
        else:
            hat = (rows * inverse) @ rows.transpose(0, 2, 1) * leaving[members][:, None, :]
            left_out[members] = np.linalg.solve(np.eye(members.shape[1]) - hat, own)
    return left_out
