"""The scores of an evaluation, laid out for people."""

import shutil
from typing import Any

from nearkin._util.display import Block, Grid
from nearkin._util.text import display_width, format_quantity, format_table, pluralize
from nearkin.errors import Message, Option
from nearkin.evaluation.evaluate import Evaluation
from nearkin.evaluation.ranking import TOP_SHARE
from nearkin.model.describe import settings, settings_in_words

# With more classes than this a matrix is too big to read, so the commonest mix-ups are listed.
MATRIX_CLASSES = 30
LISTED_MIX_UPS = 15
# Where all the figures are: a method in Python, and a flag on the command line.
WHOLE = Option("to_dict")


def score_blocks(evaluation: Evaluation) -> list[Block]:
    """The error beside the baseline, the detail by class, the settings and the warnings."""
    scores = evaluation.scores
    weighted = " Each row counts by its weight, except in counts of rows." * scores["weighted"]
    lines: list[Block] = [f"Tested by: {evaluation.method}.{weighted}"]
    lines += [*(evaluation.forward_test.lines() if evaluation.forward_test else []), ""]
    if "rmse" in scores:
        lines += _regression(scores)
    else:
        lines += [*_errors(scores), "", *_confusion(**scores["confusion"]), "", *_by_class(scores)]
        lines += _ranking(scores["ranking"])
    lines += ["", *_settings(evaluation)]
    for warning in evaluation.warnings:
        lines += ["", Message("Warning: ", warning)]
    return lines


def _errors(scores: dict[str, Any]) -> list[str]:
    low, high = scores["error_interval"]
    # A large test set earns a second decimal.
    rate = ".2%" if scores["tested"] > 2000 else ".1%"
    errors = f"{scores['errors']} error{'s' * (scores['errors'] != 1)} of {scores['tested']}"
    return [
        f"{errors}: {scores['error_rate']:{rate}} (95% interval {low:{rate}} to {high:{rate}})",
        f"Baseline: {scores['baseline_error_rate']:{rate}}, by always guessing the commonest "
        f'class, "{scores["baseline_class"]}"',
        f"Balanced accuracy {scores['balanced_accuracy']:{rate}}, "
        f"log loss {scores['log_loss']:.3f}, AUC {_figure(scores['auc'], '.3f')}",
        *_cost(scores),
    ]


def _cost(scores: dict[str, Any]) -> list[str]:
    if "cost" not in scores:
        return []
    ours, constant = (format_quantity(scores[name]) for name in ("cost", "baseline_cost"))
    return [
        f"Cost for each row: {ours}, against {constant} for the best constant answer, "
        f'"{scores["baseline_cost_class"]}"'
    ]


def _ranking(entries: list[dict[str, Any]]) -> list[str]:
    lines = [
        f'Ranked by "{e["class"]}" ({e["share"]:.1%} of rows): average precision '
        f"{e['average_precision']:.3f}; the top {TOP_SHARE:.0%} hold "
        f"{e['recall_in_top_tenth']:.0%} of them"
        for e in entries
    ]
    return ["", *lines] if lines else []


def _regression(scores: dict[str, Any]) -> list[Block]:
    def row(name: str, prefix: str) -> list[str]:
        sizes = [format_quantity(scores[prefix + measure]) for measure in ("rmse", "mae")]
        relative = _figure(scores[prefix + "relative_error"], ".1%")
        return [name, *sizes, _figure(scores[prefix + "r2"], "z.3f"), relative]

    heading = [
        f"{pluralize(scores['tested'], 'row')} tested",
        "RMSE",
        "MAE",
        "R²",
        "median relative error",
    ]
    return [Grid([heading, row("model", ""), row("baseline (the mean)", "baseline_")], "<>")]


def _confusion(labels: list[str], counts: list[list[int]]) -> list[Block]:
    """The matrix with its classes named or, if that is too wide, numbered; or else a list."""
    room = shutil.get_terminal_size((120, 24)).columns
    if len(labels) <= MATRIX_CLASSES:
        numbers = [str(place + 1) for place in range(len(labels))]
        numbered = [f"{label} ({n})" for label, n in zip(labels, numbers, strict=True)]
        for tops, sides in ((labels, labels), (numbers, numbered)):
            rows = [
                [side, *(str(count or ".") for count in row)]
                for side, row in zip(sides, counts, strict=True)
            ]
            matrix = Grid([["", *tops], *rows], "<>")
            if display_width(format_table(*matrix)[0]) <= room:
                return ["Confusion matrix (true classes down, answers across):", matrix]
    mix_ups = sorted(
        (-count, true, said)
        for true, row in enumerate(counts)
        for said, count in enumerate(row)
        if count and true != said
    )
    if not mix_ups:
        return ["Confusion: no class was taken for another."]
    rows = [[labels[true], labels[said], str(-n)] for n, true, said in mix_ups[:LISTED_MIX_UPS]]
    return [
        Message("Confusion, the commonest mix-ups (", WHOLE, " has the whole matrix):"),
        Grid([["true class", "answer", "rows"], *rows], "<<>"),
    ]


def _by_class(scores: dict[str, Any]) -> list[Block]:
    entries, rest = scores["by_class"], []
    if len(entries) > MATRIX_CLASSES:
        rest = [
            Message(
                f"  and {len(entries) - MATRIX_CLASSES:,} more with no lower recall; see ", WHOLE
            )
        ]
        entries = sorted(entries, key=lambda entry: entry["recall"])[:MATRIX_CLASSES]
    rows = [
        [e["class"], str(e["rows"]), f"{e['recall']:.1%}", _figure(e["precision"], ".1%")]
        for e in entries
    ]
    return [Grid([["class", "rows", "recall", "precision"], *rows], "<>"), *rest]


def _settings(evaluation: Evaluation) -> list[str]:
    first, *others = evaluation.models
    lines = settings_in_words(first)
    if all(settings(model) == settings(first) for model in others):
        return lines
    ks = ", ".join(str(model.vote_params.k) for model in evaluation.models)
    return [f"Each fold chose its own settings (k = {ks}). These are the first fold's:", *lines]


def _figure(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)
