"""Looks at a model's own training rows, each left out of its own vote."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.tune import K_VALUES
from nearkin.learn.vote import vote_shares
from nearkin.model.model import Model
from nearkin.search import TIE_TOLERANCE

CURVE_SAMPLES = 5000
SUSPECT_SAMPLES = 50_000
# A label is suspect if its own class gets under this share of a vote among at least so many rows,
SUSPECT_SHARE, SUSPECT_K = 0.15, 10
# while the rows of that class get this share on average. A class of under SUSPECT_K rows cannot.
USUAL_SHARE = 0.3
# A quantity is suspect if it is this many times further off than the median row, and than the
# row at the 90th percentile. For normal errors, both are four standard deviations.
SUSPECT_ERRORS = {0.5: 6, 0.9: 2.5}


class Suspect(NamedTuple):
    """A training row whose neighbours point to another label. `row` is its place in the model."""

    row: int
    id: int | str
    label: Any
    suggested: Any
    # The suggested class's share of the vote, or in regression the size of the error.
    strength: float


def error_by_k(model: Model) -> dict[int, float]:
    """The leave-one-out error rate, or RMSE, at each k under the model's distance and vote.

    These rows may have chosen the distance, so this compares values of k and is no honest error.
    """
    most = model.training.weights.sum() / model.vote_params.unit - 1
    ks = sorted({k for k in K_VALUES if k <= most} | {model.vote_params.k})
    validation, neighbors = _left_out(model, CURVE_SAMPLES, ks[-1] + 1)
    curve = {}
    for k in ks:
        shares = vote_shares(neighbors, replace(model.vote_params, k=k), model.voter.classes)
        if model.training.regression:
            squared = (shares[:, 0] - validation.targets) ** 2
            curve[k] = float(np.sqrt(np.average(squared, weights=validation.weights)))
        else:
            wrong = shares.argmax(axis=1) != validation.targets
            curve[k] = float(np.average(wrong, weights=validation.weights))
    return curve


def suspects(model: Model) -> list[Suspect]:
    """Rows whose labels look wrong, the clearest first, among a sample of up to 50,000."""
    training = model.training
    # More neighbours say little more of one label, and those of all the samples are held at once.
    most = K_VALUES[-1] * model.samples[0].k_step()
    k = max(min(model.vote_params.k, most), SUSPECT_K)
    vote_params = replace(model.vote_params, k=k, vote="uniform")
    validation, neighbors = _left_out(model, SUSPECT_SAMPLES, vote_params.needed)
    shares = vote_shares(neighbors, vote_params, training.unweighted_classes)
    strength: Floats
    if training.regression:
        suggested = shares[:, 0]
        strength = np.abs(suggested - validation.targets)
        suspect = _far_off(strength, validation.targets)
        suspect &= ~_backed(neighbors, validation.targets, strength / 2)
    else:
        suggested, strength = model.classes[shares.argmax(axis=1)], shares.max(axis=1)
        codes = validation.targets.astype(np.int64)
        suspect = _outvoted(shares[np.arange(len(shares)), codes], codes) & (strength > 0.5)
    at = np.flatnonzero(suspect & (np.diff(neighbors.starts) > 0))
    at = at[np.argsort(-strength[at], kind="stable")]
    rows = validation.rows[at]
    fields = rows, training.ids_of(rows), training.labels(rows), suggested[at], strength[at]
    return list(map(Suspect, *(field.tolist() for field in fields)))


def _far_off(errors: Floats, targets: Floats) -> Bools:
    """Exact answers do not set the scale: where most labels are 0, any other would be far off."""
    missed = errors > TIE_TOLERANCE * np.abs(targets)
    if not missed.any():
        return missed
    usual = np.quantile(errors[missed], list(SUSPECT_ERRORS), method="lower")
    return errors > float((usual * list(SUSPECT_ERRORS.values())).max())


def _backed(neighbors: NeighborTargets, targets: Floats, within: Floats) -> Bools:
    """Whether most neighbours are near a row's label, so that a slip among the rest misled it."""
    row = np.repeat(np.arange(len(targets)), np.diff(neighbors.starts))
    near = np.abs(neighbors.targets - targets[row]) < within[row]
    return np.bincount(row, np.where(near, 1, -1) * neighbors.weights, len(targets)) > 0


def _outvoted(own: Floats, codes: Ints) -> Bools:
    """`own` is each row's vote for its own class. In a rare, scattered class, all get little."""
    sizes, sums = np.bincount(codes)[codes], np.bincount(codes, own)[codes]
    return (own < SUSPECT_SHARE) & ((sums >= USUAL_SHARE * sizes) | (sizes < SUSPECT_K))


def _left_out(model: Model, most: int, needed: int) -> tuple[UniqueSamples, NeighborTargets]:
    samples, _ = model.samples
    validation = samples.take(slice(most))
    return validation, model.indexed.leave_out(
        samples, validation, needed, model.training.regression
    )
