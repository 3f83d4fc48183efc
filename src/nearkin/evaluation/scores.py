"""Measures predictions against the true labels."""

import math
from typing import Any

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.errors import Message, Option

Z_95 = 1.959964
# Log loss is infinite where the true class had probability 0, so that counts as this.
LEAST_PROBABILITY = 1e-15
# A class is missed if under half of it is found while the commonest is this many times as large.
RARE_RATIO = 3


def wilson_interval(errors: int, tested: int) -> list[float]:
    """The 95% interval of an error rate, which stays sensible at no errors."""
    rate, spread = errors / tested, Z_95**2 / tested
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    return [min(1.0, max(0.0, (rate + spread / 2 + s * half) / (1 + spread))) for s in (-1, 1)]


def classification_scores(
    names: list[str], truth: Ints, answers: Ints, guesses: Ints, chances: Floats
) -> dict[str, Any]:
    """Scores as plain values. Labels are positions in `names`, as are the columns of `chances`.

    `guesses` holds the commonest training class. `confusion[i][j]` counts class i answered as j.
    """
    count, tested = len(names), len(truth)
    confusion = np.bincount(truth * count + answers, minlength=count**2).reshape(count, count)
    right, sizes, said = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    errors, present = int(tested - right.sum()), np.flatnonzero(sizes)
    given = np.nan_to_num(chances[np.arange(tested), truth])
    areas = [_auc(np.nan_to_num(chances[:, c]), truth == c) for c in present if len(present) > 1]
    return {
        "tested": tested,
        "errors": errors,
        "error_rate": errors / tested,
        "error_interval": wilson_interval(errors, tested),
        "baseline_class": names[int(np.bincount(guesses).argmax())],
        "baseline_error_rate": float((guesses != truth).mean()),
        "balanced_accuracy": float((right[present] / sizes[present]).mean()),
        "log_loss": float(0.0 - np.log(np.maximum(given, LEAST_PROBABILITY)).mean()),
        "auc": float(np.mean(areas)) if areas else None,
        "confusion": {"labels": names, "counts": confusion.tolist()},
        "by_class": [
            {
                "class": names[c],
                "rows": int(sizes[c]),
                "recall": float(right[c] / sizes[c]),
                "precision": float(right[c] / said[c]) if said[c] else None,
            }
            for c in present
        ],
    }


def regression_scores(truth: Floats, answers: Floats, guesses: Floats) -> dict[str, Any]:
    """Scores as plain values. `guesses` holds the mean of the training targets."""
    scores: dict[str, Any] = {"tested": len(truth), "errors": None, "error_rate": None}
    variance = truth.var()
    for prefix, values in (("", answers), ("baseline_", guesses)):
        squared = np.mean((values - truth) ** 2)
        scores[f"{prefix}rmse"] = math.sqrt(squared)
        scores[f"{prefix}mae"] = float(np.abs(values - truth).mean())
        scores[f"{prefix}r2"] = float(1 - squared / variance) if variance else None
    return scores


def warnings(scores: dict[str, Any], balanced: bool, fixed: bool) -> list[str]:
    """What a reader should know before trusting the model, and the option that helps."""
    advice: str = Message(
        "The columns may say little about this label: check ", Option("label"), "."
    )
    if fixed:
        advice = "Leave the settings out, to have them chosen from the data."
    if "rmse" in scores:
        poor = scores["rmse"] >= 0.99 * scores["baseline_rmse"]
        return [
            Message("The model is no better than the baseline of guessing the mean. ", advice)
        ] * poor
    found: list[str] = []
    if scores["errors"] and scores["error_interval"][1] >= scores["baseline_error_rate"]:
        commonest = scores["baseline_class"]
        worse = scores["error_rate"] >= scores["baseline_error_rate"]
        lead = f'The model is no better than the baseline of always guessing "{commonest}"'
        if balanced:
            advice = "Balanced class weights trade errors for recall: judge by balanced accuracy."
        found.append(Message(lead, "" if worse else ", within the margin of error", ". ", advice))
    largest = max(entry["rows"] for entry in scores["by_class"])
    missed = [
        e for e in scores["by_class"] if e["recall"] < 0.5 and e["rows"] * RARE_RATIO <= largest
    ]
    if missed:
        listed = ", ".join(f'"{e["class"]}" ({e["recall"]:.0%} found)' for e in missed[:5])
        cure = (
            "More rows would help."
            if balanced
            else Message(Option("class_weight", "balanced"), " finds more, with more false alarms.")
        )
        found.append(
            Message(
                f"The model misses most of the rare class{'es' * (len(missed) > 1)} {listed}. ",
                cure,
            )
        )
    return found


def _auc(chances: Floats, positive: Array) -> float:
    """The chance that a row of the class scores above a row of another, with ties counting half."""
    others, own = np.sort(chances[~positive]), np.sort(chances[positive])
    below = np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")
    return float(below.mean() / (2 * len(others)))
