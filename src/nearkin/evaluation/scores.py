"""Measures predictions against the true labels."""

import math
from typing import Any

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.evaluation.ranking import Ranking, rare_classes
from nearkin.learn.costs import Costs, incurred
from nearkin.tables.distribution import bincount, nonuniform, value_counts

Z_95 = 1.959964
# Log loss is infinite where the true class had probability 0, so that counts as this.
LEAST_PROBABILITY = 1e-15


def wilson_interval(errors: float, tested: float) -> list[float]:
    """The 95% interval of an error rate, which stays sensible at no errors."""
    rate, spread = errors / tested, Z_95**2 / tested
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    return [min(1.0, max(0.0, (rate + spread / 2 + s * half) / (1 + spread))) for s in (-1, 1)]


def classification_scores(
    names: list[str],
    labels: tuple[Ints, Ints],
    guess: int,
    chances: Floats,
    weights: Floats,
    independent: float,
) -> dict[str, Any]:
    """Scores as plain values. Counts are of rows, and every rate is under the `weights`.

    `labels` holds the true classes and the answers. They and the baseline's `guess` are positions
    in `names`, as are the columns of `chances`. The rows say as much as so many `independent` ones.
    `confusion[i][j]` counts class i answered as j.
    """
    (truth, answers), count = labels, len(names)
    confusion = np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)
    right = bincount(truth, weights * (truth == answers), count)
    sizes, said = bincount(truth, weights, count), bincount(answers, weights, count)
    present, rate = np.flatnonzero(sizes), float(np.average(truth != answers, weights=weights))
    given = np.maximum(np.nan_to_num(chances[np.arange(len(truth)), truth]), LEAST_PROBABILITY)
    auc = margin = None
    if len(present) > 1:
        areas = [_auc(np.nan_to_num(chances[:, c]), truth == c, weights) for c in present]
        # The standard error of the Mann-Whitney statistic where the scores say nothing.
        shares = confusion.sum(axis=1)[present] / len(truth)
        noise = np.mean((12 * independent * shares * (1 - shares)) ** -0.5)
        auc, margin = float(np.mean(areas)), float(Z_95 * noise)
    return {
        "tested": len(truth),
        "errors": int((truth != answers).sum()),
        "error_rate": rate,
        "error_interval": wilson_interval(rate * independent, independent),
        "baseline_class": names[guess],
        "baseline_error_rate": float(np.average(truth != guess, weights=weights)),
        "balanced_accuracy": float((right[present] / sizes[present]).mean()),
        "log_loss": float(0.0 - np.average(np.log(given), weights=weights)),
        "auc": auc,
        "auc_margin": margin,
        "confusion": {"labels": names, "counts": confusion.tolist()},
        "by_class": [
            {
                "class": names[c],
                "rows": int(confusion[c].sum()),
                "recall": float(right[c] / sizes[c]),
                "precision": float(right[c] / said[c]) if said[c] else None,
            }
            for c in present
        ],
        "ranking": [
            {"class": names[c]} | Ranking.of(chances[:, c], truth == c, weights).scores()
            for c in rare_classes(confusion.sum(axis=1), sizes)
        ],
    }


def cost_scores(
    names: list[str], labels: tuple[Ints, Ints], guess: int, costs: Costs, weights: Floats
) -> dict[str, Any]:
    """The mean cost of the answers, and that of always giving `guess`."""
    truth, answers = labels
    return {
        "cost": float(np.average(incurred(truth, answers, costs), weights=weights)),
        "baseline_cost": float(np.average(incurred(truth, guess, costs), weights=weights)),
        "baseline_cost_class": names[guess],
    }


def regression_scores(
    truth: Floats, answers: Floats, guess: float, weights: Floats
) -> dict[str, Any]:
    """Scores as plain values, under the `weights`. `guess` is the mean of the training targets."""
    scores: dict[str, Any] = {"tested": len(truth), "errors": None, "error_rate": None}
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    for prefix, values in (("", answers), ("baseline_", guess)):
        squared = np.average((values - truth) ** 2, weights=weights)
        scores[f"{prefix}rmse"] = math.sqrt(squared)
        scores[f"{prefix}mae"] = float(np.average(np.abs(values - truth), weights=weights))
        scores[f"{prefix}r2"] = float(1 - squared / variance) if variance else None
        scores[f"{prefix}relative_error"] = _relative_error(truth, values - truth, weights)
    return scores


def _relative_error(truth: Floats, misses: Floats, weights: Floats) -> float | None:
    """The median miss as a share of the true value. Any miss of 0 is infinite, hence no mean."""
    with np.errstate(all="ignore"):
        shares = np.where(misses == 0, 0.0, np.abs(misses / truth))
    median = float(np.quantile(shares, 0.5, weights=weights, method="inverted_cdf"))
    return median if math.isfinite(median) else None


def _auc(chances: Floats, positive: Array, weights: Floats) -> float:
    """The chance that a row of the class scores above a row of another, with ties counting half."""
    values, mass = value_counts(chances[~positive], nonuniform(weights[~positive]))
    under, own = np.append(0.0, np.cumsum(mass)), chances[positive]
    below = under[np.searchsorted(values, own)] + under[np.searchsorted(values, own, "right")]
    return float(np.average(below, weights=weights[positive]) / (2 * under[-1]))
