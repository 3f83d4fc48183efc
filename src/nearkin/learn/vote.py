"""The vote, with its rule for ties."""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Floats, Ints
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.settings import VOTES, VoteParams
from nearkin.search import TIE_TOLERANCE
from nearkin.tables.distribution import bincount

INVERSE, LINEAR, QUADRATIC = map(VOTES.index, ("distance", "linear", "quadratic"))
# Lifts the winner of a tied vote clear of the others, and is too small to show in print.
NUDGE = 4 * TIE_TOLERANCE


class ClassWeights(NamedTuple):
    """What a vote knows of each class. Both arrays are empty in regression."""

    sizes: Floats
    vote_weights: Floats

    @classmethod
    def of(cls, targets: Floats, weights: Floats, count: int) -> "ClassWeights":
        """Classes whose votes all count the same."""
        if count == 0:
            return cls(np.empty(0), np.empty(0))
        return cls(bincount(targets, weights, count), np.ones(count))


def vote_shares(neighbors: NeighborTargets, params: VoteParams, classes: ClassWeights) -> Floats:
    """Each class's share of the vote, shape (queries, classes). The largest is the winner's, also
    where the vote was tied. In regression, the targets' mean and deviation, shape (queries, 2).
    """
    out = np.zeros((len(neighbors.starts) - 1, len(classes.sizes) or 2))
    _sum_shares(
        *neighbors,
        float(params.k),
        VOTES.index(params.vote),
        *classes,
        np.empty(len(neighbors.weights)),
        out,
    )
    return out


def neighbor_shares(
    neighbors: NeighborTargets, params: VoteParams, classes: ClassWeights
) -> Floats:
    """The share of the vote that each of one query's neighbours has."""
    shares = np.zeros(len(neighbors.weights))
    _, distances, targets, weights = neighbors
    vote = VOTES.index(params.vote)
    _weigh(
        distances,
        targets,
        weights,
        0,
        len(shares),
        float(params.k),
        vote,
        classes.vote_weights,
        shares,
    )
    return shares


def probabilities(shares: Floats, smoothing: float, power: float = 1.0) -> Floats:
    """Shares raised to a power and moved a little towards even odds, which keeps their order."""
    if power != 1:
        shares = shares**power
        shares /= shares.sum(axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    return shares * (1 - smoothing) + smoothing / shares.shape[1] if smoothing else shares


@inline
def _distance_at(distances: Floats, weights: Floats, low: int, high: int, rows: float) -> float:
    """The distance of the entry at which `rows` rows are reached, or infinity."""
    total = 0.0
    for i in range(low, high):
        total += weights[i]
        if total >= rows * (1 - TIE_TOLERANCE):
            return distances[i]  # type: ignore[no-any-return]
    return np.inf


@noalloc_kernel
def _weigh(
    distances: Floats,
    targets: Floats,
    weights: Floats,
    low: int,
    high: int,
    k: float,
    vote: int,
    vote_weights: Floats,
    shares: Floats,
) -> int:
    """Write the shares of the entries from `low` on, and return the end of those that vote.

    Rows tied with the k-th share the votes that nearer rows leave. Where the votes would all be
    zero, they are weighed again without the fall-off, and then without the class weights.
    """
    kth = _distance_at(distances, weights, low, high, k)
    nearer = tied = 0.0
    tied_from = end = low
    while end < high and distances[end] <= kth * (1 + TIE_TOLERANCE):
        if distances[end] < kth * (1 - TIE_TOLERANCE):
            nearer += weights[end]
            tied_from = end + 1
        else:
            tied += weights[end]
        end += 1
    falling = vote >= LINEAR
    radius = _distance_at(distances, weights, low, high, k + 1) if falling else np.inf
    total = 0.0
    for attempt in range(3):
        for i in range(low, end):
            strength = weights[i] if i < tied_from else weights[i] * ((k - nearer) / tied)
            if attempt == 0 and vote == INVERSE and distances[i] > 0:
                strength *= distances[low] / distances[i]
            elif attempt == 0 and falling:
                inside = distances[i] < radius * (1 - TIE_TOLERANCE)
                fall = 1 - distances[i] / radius if inside else 0.0
                strength *= fall * fall if vote == QUADRATIC else fall
            if attempt < 2 and len(vote_weights):
                strength *= vote_weights[int(targets[i])]
            shares[i] = strength
            total += strength
        if total > 0:
            break
    for i in range(low, end):
        shares[i] /= total
    return end


@noalloc_kernel
def _sum_shares(
    starts: Ints,
    distances: Floats,
    targets: Floats,
    weights: Floats,
    k: float,
    vote: int,
    sizes: Floats,
    vote_weights: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    for q in range(len(out)):
        low = starts[q]
        end = _weigh(distances, targets, weights, low, starts[q + 1], k, vote, vote_weights, shares)
        if end == low:
            continue
        if len(sizes) == 0:
            # Summed about the nearest value, so that equal values give that very value.
            for i in range(low, end):
                out[q, 0] += shares[i] * (targets[i] - targets[low])
            out[q, 0] += targets[low]
            for i in range(low, end):
                out[q, 1] += shares[i] * (targets[i] - out[q, 0]) * (targets[i] - out[q, 0])
            out[q, 1] **= 0.5
            continue
        top = total = 0.0
        for i in range(low, end):
            out[q, int(targets[i])] += shares[i]
            top = max(top, out[q, int(targets[i])])
            total += shares[i]
        # Among the classes that tie for the top: the nearer row, the larger class, the first label.
        winner, nearest, contested = -1, np.inf, False
        for i in range(low, end):
            rival = int(targets[i])
            if rival == winner or out[q, rival] < top * (1 - TIE_TOLERANCE):
                continue
            if winner < 0:
                winner, nearest = rival, distances[i]
                continue
            contested = True
            if distances[i] <= nearest * (1 + TIE_TOLERANCE):
                larger = sizes[rival] > sizes[winner] * (1 + TIE_TOLERANCE)
                level = sizes[rival] >= sizes[winner] * (1 - TIE_TOLERANCE)
                if larger or (level and rival < winner):
                    winner = rival
        if contested:
            out[q, winner] += top * NUDGE
            total += top * NUDGE
        for c in range(len(sizes)):
            out[q, c] /= total
