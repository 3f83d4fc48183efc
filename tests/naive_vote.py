"""The vote as its rules state it, row by row. Shares no code with the package."""

import numpy as np

TOLERANCE = 1e-9


def naive_votes(X, query, k, vote):
    """Each row's share of the vote on one query, under Euclidean distance."""
    distances = np.sqrt(((X - query) ** 2).sum(axis=1))
    ordered = np.sort(distances)
    kth = ordered[k - 1]
    tied = np.abs(distances - kth) <= TOLERANCE * kth
    nearer = (distances < kth) & ~tied
    equal = nearer + tied * (k - nearer.sum()) / tied.sum()
    votes = equal
    if vote == "distance":
        exact = distances == 0
        votes = equal * exact if exact.any() else equal / distances
    elif vote != "uniform" and k < len(X):
        inside = distances < ordered[k] * (1 - TOLERANCE)
        fall = np.where(inside, 1 - distances / (ordered[k] or 1), 0)
        votes = equal * fall ** (2 if vote == "quadratic" else 1)
    votes = votes if votes.sum() else equal
    return votes / votes.sum(), np.where(equal > 0, distances, np.inf)


def naive_class(X, y, query, k, vote):
    """The winning label, and every class's share."""
    votes, distances = naive_votes(X, query, k, vote)
    classes = np.unique(y)
    shares = np.array([votes[y == label].sum() for label in classes])
    level = classes[shares >= shares.max() * (1 - TOLERANCE)]
    nearest = np.array([distances[y == label].min() for label in level])
    level = level[nearest <= nearest.min() * (1 + TOLERANCE)]
    return min(level, key=lambda label: (-(y == label).sum(), label)), shares
