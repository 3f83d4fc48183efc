"""Looks at a model's own training rows, each left out of its own vote."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Floats
from nearkin.learn.cases import Cases
from nearkin.learn.slate import Slate
from nearkin.learn.tune import K_VALUES
from nearkin.learn.vote import tally
from nearkin.model.core import Model

CURVE_PROBES = 5000
SUSPECT_PROBES = 50_000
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
    most = model.training.weights.sum() / model.rule.unit - 1
    ks = sorted({k for k in K_VALUES if k <= most} | {model.rule.k})
    probes, slate = _left_out(model, CURVE_PROBES, ks[-1] + 1)
    curve = {}
    for k in ks:
        shares = tally(slate, replace(model.rule, k=k), model.electorate.classes)
        if model.training.regression:
            squared = (shares[:, 0] - probes.targets) ** 2
            curve[k] = float(np.sqrt(np.average(squared, weights=probes.weights)))
        else:
            wrong = shares.argmax(axis=1) != probes.targets
            curve[k] = float(np.average(wrong, weights=probes.weights))
    return curve


def suspects(model: Model) -> list[Suspect]:
    """Rows whose labels look wrong, the clearest first, among a sample of up to 50,000."""
    training = model.training
    rule = replace(model.rule, k=max(model.rule.k, SUSPECT_K), vote="uniform")
    probes, slate = _left_out(model, SUSPECT_PROBES, rule.needed)
    shares = tally(slate, rule, training.even_classes)
    strength: Floats
    if training.regression:
        suggested = shares[:, 0]
        strength = np.abs(suggested - probes.targets)
        suspect = strength > SUSPECT_ERRORS * np.median(strength)
    else:
        suggested, strength = model.classes[shares.argmax(axis=1)], shares.max(axis=1)
        own = shares[np.arange(len(shares)), probes.targets.astype(np.int64)]
        suspect = (own < SUSPECT_SHARE) & (strength > 0.5)
    at = np.flatnonzero(suspect & (np.diff(slate.starts) > 0))
    at = at[np.argsort(-strength[at], kind="stable")]
    rows = probes.rows[at]
    fields = rows, training.ids_of(rows), training.labels(rows), suggested[at], strength[at]
    return list(map(Suspect, *(field.tolist() for field in fields)))


def _left_out(model: Model, most: int, needed: int) -> tuple[Cases, Slate]:
    cases, _ = model.training.cases(model.options.seed, model.rule.unit)
    probes = cases.take(slice(most))
    return probes, model.space.leave_out(cases, probes, needed)
