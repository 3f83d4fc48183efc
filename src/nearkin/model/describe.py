"""Says what a model holds and what it chose, as data and in plain words."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.metrics import METRICS
from nearkin.model.model import Model
from nearkin.model.texts import text_notes
from nearkin.tables.distribution import nonuniform, quantiles, value_counts

# The usual range of a column leaves out this share at each end.
UNUSUAL_SHARE = 0.05

_VOTES = {
    "uniform": "each with an equal vote",
    "distance": "each with a vote of one over its distance",
    "linear": "with nearer ones counting for more",
    "quadratic": "with nearer ones counting for much more",
}


class ColumnSummary(NamedTuple):
    """What a form shows of a column. Values are as their owner would write them."""

    name: str
    kind: str
    # Categories that the training rows have, the commonest first.
    choices: list[str]
    # The 5th percentile, the median and the 95th; for a category, only the commonest as `typical`.
    low: Any
    typical: Any
    high: Any
    # For texts or vectors, what they are like. Any one of them is then `typical`.
    about: str = ""


def column_summaries(model: Model) -> list[ColumnSummary]:
    summaries, weights = [], nonuniform(model.training.weights)
    for j, column in enumerate(model.schema.columns):
        values, mass = value_counts(model.training.rows[:, j], weights)
        choices: list[str] = []
        low = typical = high = None
        if len(values) and column.kind.categorical:
            choices = [str(column.value(code)) for code in values[np.argsort(-mass, kind="stable")]]
            typical = choices[0]
        elif len(values) and column.contents is not None:
            typical = column.kind.exact(column, values[0])
        elif len(values):
            cells = quantiles(values, mass, [UNUSUAL_SHARE, 0.5, 1 - UNUSUAL_SHARE])
            low, typical, high = map(column.value, cells)  # type: ignore[assignment]
        about = "" if column.contents is None else column.contents.describe()
        usual = low, typical, high
        summaries.append(ColumnSummary(column.name, column.kind.name, choices, *usual, about))
    return summaries


def column_weights(model: Model) -> dict[str, float]:
    """Each column's share of the distance between two typical rows, the largest first."""
    if not model.schema.table:
        return {}
    shares = model.column_shares
    names = model.schema.features
    return {names[j]: float(shares[j]) for j in np.argsort(-shares, kind="stable")}


def settings(model: Model) -> dict[str, Any]:
    """The settings as plain values. `chosen` names those that the user left open."""
    distance, transformer, class_weight = (
        model.distance,
        model.transformer,
        model.options.class_weight,
    )
    if not (class_weight is None or isinstance(class_weight, str)):
        class_weight = {str(label): float(weight) for label, weight in class_weight.items()}
    return {
        "k": int(model.vote_params.k),
        "vote": model.vote_params.vote,
        "metric": distance.metric,
        **({"p": float(distance.p)} if distance.metric == "minkowski" else {}),
        "scale": distance.scale,
        "learned": distance.learned,
        **({"pictures": transformer.describe()} if model.schema.pictures else {}),
        "class_weight": class_weight,
        **({"costs": _costs(model)} if model.options.costs else {}),
        "seed": int(model.options.seed),
        "chosen": model.options.open,
    }


def _costs(model: Model) -> list[dict[str, Any]]:
    return [
        {"true": str(true), "answer": str(answer), "cost": cost}
        for (true, answer), cost in (model.options.costs or {}).items()
    ]


def settings_in_words(model: Model, columns: int = 8) -> list[str]:
    """A sentence for each setting, and for the `columns` columns that count most."""
    vote_params, distance, transformer = model.vote_params, model.distance, model.transformer

    def mark(*names: str) -> str:
        return " (chosen from the data)" if set(names) & set(model.options.open) else ""

    who = (
        "the nearest row decides"
        if vote_params.k == 1
        else f"the {vote_params.k} nearest rows, {_VOTES[vote_params.vote]}"
    )
    metric = METRICS[distance.metric].description + (
        f", p = {distance.p:g}" * (distance.metric == "minkowski")
    )
    lines = [f"Vote{mark('k', 'vote')}: k = {vote_params.k}, {who}."]
    if model.schema.pictures:
        lines += [f"Distance: {metric}.", f"Pictures{mark('scale')}: {transformer.describe()}."]
    else:
        lines.append(f"Distance{mark('metric')}: {metric}.")
        lines.append(f"Scaling{mark('scale')}: {transformer.describe()}.")
    if shares := list(column_weights(model).items()):
        lead = "column " * (not model.schema.named and shares[0][0].isdecimal())
        shown = [f"{lead}{name} ({share:.0%})" for name, share in shares[:columns]]
        if rest := shares[columns:]:
            shown.append(f"{len(rest)} more ({sum(share for _, share in rest):.0%})")
        lines.append(f"How much each column counts: {', '.join(shown)}.")
    lines += text_notes(model.schema)
    if distance.forward:
        lines.append("The latest rows are harder than the rest, so they chose the settings.")
    if model.options.class_weight is not None:
        weights = zip(model.classes, model.voter.classes.vote_weights, strict=True)
        lines.append(f"Class weights: {', '.join(f'{c} × {w:.3g}' for c, w in weights)}.")
    if costs := _costs(model):
        each = "; ".join('"{true}" taken for "{answer}" costs {cost:g}'.format(**c) for c in costs)
        lines.append(
            f"Costs: {each}; any other mistake costs 1. Each answer has the least expected cost."
        )
    return lines


def summary(model: Model) -> dict[str, Any]:
    """What a model holds, as plain values."""
    schema = model.schema
    return {
        "rows": len(model.training),
        "features": schema.features,
        "label": schema.label,
        "classes": model.classes.tolist(),
        "class_sizes": model.training.unweighted_classes.sizes.tolist(),
        "ignored": list(schema.ignored),
        "task": schema.task,
        "pictures": schema.pictures,
        "settings": settings(model),
        "column_weights": column_weights(model),
    }
