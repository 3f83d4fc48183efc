"""The warnings of an evaluation: what a reader should know before trusting one of its figures."""

from typing import Any

from nearkin._util.text import format_quantity
from nearkin.errors import Message, Option
from nearkin.learn.settings import Options

# A class is missed if under half of it is found while the commonest is this many times as large.
RARE_RATIO = 3


class Caveat(Message):
    """A warning. `figure` is the key of the score that it weakens."""

    figure: str


def caveats(scores: dict[str, Any], options: Options, forward: bool = False) -> list[Caveat]:
    """Each warning that the scores call for, with the option that helps.

    `forward` is for those of a forward test that did worse than a random split.
    """
    advice: str = Message(
        "The columns may say little about this label: check ", Option("label"), "."
    )
    if len(options.open) < 4:
        advice = "Leave the settings out, to have them chosen from the data."
    elif forward:
        advice = "What the earlier rows teach does not hold for the latest."
    balanced = options.class_weight == "balanced"
    if "rmse" in scores:
        found = [("rmse", _no_better_than_mean(scores, advice)), ("rmse", _copies(scores))]
    elif "cost" in scores:  # The costs say which errors matter, so their count is no fault.
        found = [
            ("cost", _no_cheaper_than_guessing(scores, advice)),
            ("error_rate", _copies(scores)),
        ]
    else:
        missed = _missed_classes(scores, balanced)
        found = [
            ("error_rate", _no_better_than_guessing(scores, advice, balanced or bool(missed))),
            ("error_rate", _copies(scores)),
            ("by_class", missed),
        ]
    return [_about(figure, text) for figure, text in found if text]


def _about(figure: str, text: str) -> Caveat:
    caveat = Caveat(text)
    caveat.figure = figure
    return caveat


def _copies(scores: dict[str, Any]) -> str:
    if not (copies := scores.get("copies")):
        return ""
    lead = (
        f"{copies:,} of the {scores['tested']:,} test rows "
        f"{'looks like a copy' if copies == 1 else 'look like copies'} of the training data, "
        "exact or near. If they are the same records, the error is too low."
    )
    if (rest := scores["without_copies"]) is None:
        return f"{lead} Test on other rows."
    if "rmse" in scores:
        return f"{lead} Without them, the RMSE is {format_quantity(rest)}."
    return f"{lead} Without them, it is {rest:.1%}."


def _no_better_than_mean(scores: dict[str, Any], advice: str) -> str:
    if scores["rmse"] < 0.99 * scores["baseline_rmse"]:
        return ""
    return Message("The model is no better than the baseline of guessing the mean. ", advice)


def _no_cheaper_than_guessing(scores: dict[str, Any], advice: str) -> str:
    if not scores["cost"] or (scores["cost"] < scores["baseline_cost"] and _ranks(scores)):
        return ""
    lead = f'The model is no better than always answering "{scores["baseline_cost_class"]}"'
    if _ranks(scores):
        return f"{lead} at these costs, though its probabilities tell the classes apart."
    return Message(f"{lead}. ", advice)


def _ranks(scores: dict[str, Any]) -> bool:
    """Whether the probabilities tell the classes apart better than chance."""
    return bool(scores["auc"] is not None and scores["auc"] - scores["auc_margin"] > 0.5)


def _no_better_than_guessing(scores: dict[str, Any], advice: str, unequal: bool) -> str:
    """With `unequal` classes a good model may err as often as a guess, so AUC decides."""
    if not scores["errors"] or scores["error_interval"][1] < scores["baseline_error_rate"]:
        return ""
    worse = scores["error_rate"] >= scores["baseline_error_rate"]
    guessing = f'the baseline of always guessing "{scores["baseline_class"]}"'
    if not _ranks(scores):
        margin = "" if worse else ", within the margin of error"
        return Message(f"The model is no better than {guessing}{margin}. ", advice)
    if worse and not unequal:
        return (
            f"The model errs as often as {guessing}, or more, though its probabilities tell the "
            f"classes apart (AUC {scores['auc']:.2f})."
        )
    return ""


def _missed_classes(scores: dict[str, Any], balanced: bool) -> str:
    largest = max(entry["rows"] for entry in scores["by_class"])
    missed = [
        e for e in scores["by_class"] if e["recall"] < 0.5 and e["rows"] * RARE_RATIO <= largest
    ]
    if not missed:
        return ""
    listed = ", ".join(f'"{e["class"]}" ({e["recall"]:.0%} found)' for e in missed[:5])
    cure = Message(Option("class_weight", "balanced"), " finds more, with more false alarms.")
    return Message(
        f"The model misses most of the rare class{'es' * (len(missed) > 1)} {listed}. ",
        "More rows would help." if balanced else cure,
    )
