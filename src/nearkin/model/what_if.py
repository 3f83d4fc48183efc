"""Finds the fewest changes to a row that give another answer: a counterfactual explanation."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearkin._util.text import EXCERPT, clipped, column_title, format_list, printable, quote
from nearkin.data import Dataset, Ints, Schema
from nearkin.errors import NearkinError
from nearkin.io.options import Col, find_columns, several
from nearkin.model.counterfactual import Examples, fewest_changes
from nearkin.model.explanation import cell_text, percent, plain
from nearkin.model.model import Model
from nearkin.tables.kinds.vector import brief

CAVEAT = "This describes the model, not causes."


@dataclass(frozen=True, repr=False)
class WhatIf:
    """With `changes`, which are cells of the training row `example`, the answer is `prediction`.

    `changes` is empty if the row has the wanted answer already, or if none were found; in that
    case `prediction` is None. `original` is the row's own answer, and `before` its own values in
    the changed columns.
    """

    original: Any
    target: Any = None
    fixed: tuple[str, ...] = ()
    changes: dict[str, Any] = field(default_factory=dict)
    before: dict[str, Any] = field(default_factory=dict)
    prediction: Any = None
    probability: float | None = None
    example: int | str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON, with the `text`."""
        labels = {name: getattr(self, name) for name in ("original", "target", "prediction")}
        labels = {name: None if one is None else plain(one) for name, one in labels.items()}
        return vars(self) | labels | {"fixed": list(self.fixed), "text": str(self)}

    def __str__(self) -> str:
        if self.prediction is None:
            wanted = "another answer" if self.target is None else cell_text(self.target)
            held = f", with {format_list(self.fixed, show=_title)} held fixed" * bool(self.fixed)
            return f"No change was found that gives {wanted}{held}."
        if not self.changes:
            return f"The answer is {cell_text(self.prediction)} already."
        *others, last = (
            f"{_title(name)} were {_exact(value)} instead of {_exact(self.before[name])}"
            for name, value in self.changes.items()
        )
        conditions = f"{', '.join(others)} and {last}" if others else last
        return (
            f"If {conditions}, as in training row {cell_text(self.example)}, the answer would be "
            f"{cell_text(self.prediction)} (probability {percent(self.probability or 0.0)}). "
            f"{CAVEAT}"
        )

    __repr__ = __str__


def _title(name: str) -> str:
    return printable(column_title(name))


def _exact(value: object) -> str:
    """A number with all its digits, as a rounded one might not give the same answer."""
    if isinstance(value, list):
        return brief(value)
    return "unknown" if value is None else printable(clipped(str(value), EXCERPT))


def what_if(
    model: Model, data: Dataset, target: object = None, fixed: Col | Iterable[Col] | None = ()
) -> list[WhatIf]:
    """For each row, the fewest changes found that give the class `target`, or any other answer.

    The new values come from one training row of that class, and the answer is the model's own for
    the changed row. The columns that `fixed` names keep their values.
    """
    wanted, held = check_what_if(model, target, fixed)
    classes, names = model.classes.tolist(), model.schema.features
    free = np.array([j for j in model.schema.name_order if names[j] not in held], np.int64)
    answers = np.searchsorted(model.classes, model.predict(data, flag=False).values)
    results: dict[int, WhatIf] = {}
    for answer in np.unique(answers).tolist():
        unchanged = WhatIf(classes[answer], None if wanted is None else classes[wanted], held)
        rows = np.flatnonzero(answers == answer).tolist()
        if answer == wanted:
            results |= {row: replace(unchanged, prediction=classes[answer]) for row in rows}
            continue
        examples = Examples(model, answer, wanted)
        for row in rows:
            results[row] = _search(examples, data.take([row]), free, unchanged)
    return [results[row] for row in range(len(data))]


def check_what_if(
    model: Model, target: object, fixed: Col | Iterable[Col] | None
) -> tuple[int | None, tuple[str, ...]]:
    """Refuse a question that the model cannot take. Gives the class's position and the columns."""
    model.schema.require_dense("What-if")
    if model.schema.pictures:
        raise NearkinError(
            "What-if changes the cells of a table, and this model reads pictures.\n"
            "Ask for an explanation, which shows the nearest pictures."
        )
    if model.training.regression:
        raise NearkinError(
            "What-if looks for another class, and this model predicts a quantity.\n"
            "Ask for an explanation, or change a value and predict again."
        )
    wanted = None if target is None else model.training.find_class(target)
    if target is not None and wanted is None:
        raise NearkinError(
            f"What-if cannot aim for {quote(str(target))}, which is not a class.\n"
            f"Choose one of {format_list(map(str, model.classes.tolist()), 20)}."
        )
    names = model.schema.features
    held = find_columns(several(fixed), names, "The model", "each column to hold fixed as")
    return wanted, tuple(name for name in names if name in held)


def _search(examples: Examples, one: Dataset, free: Ints, unchanged: WhatIf) -> WhatIf:
    found = fewest_changes(examples, one, free)
    if found is None:
        return replace(unchanged)
    training = examples.model.training

    def values(schema: Schema, row: list[float]) -> dict[str, Any]:
        cells = ((schema.columns[j], row[j]) for j in sorted(found.columns.tolist()))
        return {c.name: c.kind.exact(c, cell) if cell == cell else None for c, cell in cells}

    return replace(
        unchanged,
        changes=values(training.schema, training.rows[found.example].tolist()),
        before=values(one.schema, one.rows[0].tolist()),
        prediction=training.labels(np.array([found.example])).tolist()[0],
        probability=found.probability,
        example=examples.id_of(found.example),
    )
