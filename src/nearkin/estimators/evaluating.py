"""`nearkin.evaluate`: the command of that name, for a program or a notebook."""

import os
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from nearkin._util.display import Block, as_html, as_plain
from nearkin._util.text import format_list, quote
from nearkin.data import Dataset, Task
from nearkin.errors import NearkinError, Option
from nearkin.estimators.inputs import features, in_order, labelled, training_features
from nearkin.evaluation import evaluate as evaluating
from nearkin.evaluation.layout import score_blocks
from nearkin.io.options import ReadOptions, several
from nearkin.learn.settings import Options
from nearkin.reading import read, read_rows
from nearkin.tables.infer import infer_column
from nearkin.tables.raw import array_column
from nearkin.tables.roles import choose_task

NAME = "evaluate"


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """What `evaluate` found. It prints as the command does, and a notebook shows its tables.

    Each key of `to_dict`, such as `error_rate`, is also an attribute.
    """

    data: Dataset
    evaluation: evaluating.Evaluation

    def to_dict(self) -> dict[str, Any]:
        """The figures, settings and warnings, and `notes` on how the rows were read and split."""
        return self.evaluation.to_dict() | {"notes": [*self.data.notes, *self.evaluation.notes]}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (figures := self.to_dict()):
            raise AttributeError(f"These scores have no {name!r}. to_dict() has all that they do.")
        return figures[name]

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __repr__(self) -> str:
        return as_plain(self._blocks())

    def _repr_html_(self) -> str:
        return as_html([*self._blocks(), *self.notes])

    def _blocks(self) -> list[Block]:
        return [self.data.headline, *score_blocks(self.evaluation)]


def evaluate(
    X: Any,
    y: Any = None,
    *,
    test: Any = None,
    holdout: float | None = None,
    folds: int | None = None,
    shuffle: bool = True,
    sample_weight: Any = None,
    groups: Any = None,
    threads: int | None = None,
    **options: Any,
) -> Scores:
    """Measure the error on rows that the model has not seen, as the command `evaluate` does.

    X is a path, what `read` returns, or anything that the estimators fit, with its labels in `y`
    or in the column that `label` names. `test` is a path, a data set, a frame or a pair (X, y).
    The `options` are the command's model settings, such as `k` and `costs`, and reading options.
    """
    settings, reading = (_pop_fields(options, record) for record in (Options, ReadOptions))
    if options:
        known = [field.name for record in (Options, ReadOptions) for field in fields(record)]
        raise NearkinError(
            f"{NAME} has no option {quote(next(iter(options)))}.\nBesides test, holdout, folds, "
            f"shuffle and threads, it takes: {format_list(known, len(known), str)}."
        )
    chosen = Options.given(**settings)
    scale = chosen.with_preset(False).scale
    data = _training_rows(X, y, reading, scale, weights=sample_weight, groups=groups)
    if test is not None:
        test = _test_rows(test, data, reading)
    split: dict[str, Any] = {"test": test, "holdout": holdout, "folds": folds, "shuffle": shuffle}
    return Scores(data, evaluating.evaluate(data, chosen, threads=threads, **split))


def _pop_fields(options: dict[str, Any], record: Any) -> dict[str, Any]:
    given = {field.name: options.pop(field.name, None) for field in fields(record)}
    return {name: value for name, value in given.items() if value is not None}


def _training_rows(
    X: Any, y: Any, reading: dict[str, Any], scale: str | None, **per_row: Any
) -> Dataset:
    if isinstance(X, str | os.PathLike):
        X, reading = read(X, **reading), {}
    task, usable, whole, ids = ReadOptions(**reading).task, ["task", "time", "text"], X, []
    if hasattr(X, "columns"):
        usable += ["label", "id", "group", "ignore"]
        roles = {
            role: _column(X, reading[role], role)
            for role in ("label", "id", "group")
            if role in reading
        }
        ignored = [_column(X, one, "ignore") for one in several(reading.get("ignore", ()))]
        aside = {column.name for column in (*roles.values(), *ignored)}
        X, y = X[[name for name in X.columns if name not in aside]], roles.get("label", y)
        ids = [str(roles["id"].name)] if "id" in roles else []
        per_row |= {f"{role}s": roles[role] for role in ("id", "group") if role in roles}
    for name in sorted(reading.keys() - usable):
        raise NearkinError(
            Option(name), " is for reading a file.\nLeave it out, or pass the file's path."
        )
    data = training_features(X, NAME, reading.get("text"), scale)
    if y is None and data.y is None:
        raise NearkinError(
            "These rows have no labels.\nPass y, or a frame and ", Option("label"), "."
        )
    if task is None:
        task = data.schema.task if y is None else _task_of(y)
    data = labelled(data, y, task, NAME, **per_row)
    if whole is X:
        return in_order(data, X, reading.get("time"))
    # The time may be any column of the frame, also one that was left out.
    listed = replace(data, schema=replace(data.schema, layout=tuple(map(str, whole.columns))))
    found = in_order(listed, whole, reading.get("time"), ids)
    return replace(found, schema=replace(data.schema, time=found.schema.time))


def _column(frame: Any, name: object, role: str) -> Any:
    if name not in frame.columns:
        raise NearkinError(
            Option(role),
            f" names {quote(str(name))}, which is not a column.\n"
            f"The columns are: {format_list(map(str, frame.columns))}.",
        )
    return frame[name]


def _task_of(y: Any) -> Task:
    """As for a file's label column, but labels of any type other than a number are classes."""
    labels = np.asarray(y).ravel()
    if labels.dtype.kind not in "fiu" or str(getattr(y, "dtype", "")) == "category":
        return "classification"
    if labels.dtype.kind == "f" and (labels != labels.round()).any():
        return "regression"
    return choose_task(infer_column(array_column(str(getattr(y, "name", "y")), labels), 0))


def _test_rows(test: Any, data: Dataset, reading: dict[str, Any]) -> Dataset:
    schema = data.schema
    if isinstance(test, str | os.PathLike):
        classes = list(data.class_sizes)
        return read_rows(test, schema, ReadOptions(**reading), labelled=True, classes=classes)
    X, y = test if isinstance(test, tuple) else (test, None)
    if y is None and hasattr(X, "columns"):
        y = _column(X, schema.label, "label")
    return labelled(features(X, schema, NAME), y, schema.task, NAME)
