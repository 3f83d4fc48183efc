"""Looks at a model's own training rows, each left out of its own vote."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Floats
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.tune import K_VALUES
from nearkin.learn.vote import vote_shares
from nearkin.model.model import Model

CURVE_SAMPLES = 5000
SUSPECT_SAMPLES = 50_000
# A label is suspect if its own class gets under this share of a vote among at least so many rows,
SUSPECT_SHARE, SUSPECT_K = 0.15, 10
# or, for a quantity, if it is this many times further off than the median row.
SUSPECT_ERRORS = 6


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
    vote_params = replace(model.vote_params, k=max(model.vote_params.k, SUSPECT_K), vote="uniform")
    validation, neighbors = _left_out(model, SUSPECT_SAMPLES, vote_params.needed)
    shares = vote_shares(neighbors, vote_params, training.unweighted_classes)
    strength: Floats
    if training.regression:
        suggested = shares[:, 0]
        strength = np.abs(suggested - validation.targets)
        suspect = strength > SUSPECT_ERRORS * np.median(strength)
    else:
        suggested, strength = model.classes[shares.argmax(axis=1)], shares.max(axis=1)
        own = shares[np.arange(len(shares)), validation.targets.astype(np.int64)]
        suspect = (own < SUSPECT_SHARE) & (strength > 0.5)
    at = np.flatnonzero(suspect & (np.diff(neighbors.starts) > 0))
    at = at[np.argsort(-strength[at], kind="stable")]
    rows = validation.rows[at]
    fields = rows, training.ids_of(rows), training.labels(rows), suggested[at], strength[at]
    return list(map(Suspect, *(field.tolist() for field in fields)))


def _left_out(model: Model, most: int, needed: int) -> tuple[UniqueSamples, NeighborTargets]:
    samples, _ = model.samples
    validation = samples.take(slice(most))
    return validation, model.indexed.leave_out(samples, validation, needed)
