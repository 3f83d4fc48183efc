"""Adds and removes training rows. The settings stay, and the scaling follows the rows."""

import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from nearkin._util.text import format_list
from nearkin.data import Array, Bools, Dataset, Floats, Ints, compact
from nearkin.errors import NearkinError
from nearkin.learn.settings import Options
from nearkin.learn.voter import IndexedPoints
from nearkin.model.class_options import without_lost_classes
from nearkin.model.model import Model
from nearkin.model.training import Training, as_text
from nearkin.tables.sparse import stack_rows
from nearkin.transformer import Transformer


def add(model: Model, data: Dataset) -> Model:
    """A model that also holds these labelled rows, which may bring new classes and categories."""
    old = model.training
    new = Training.of(replace(data, rows=model.whole_queries(data), numbers=None))
    both = Dataset(
        replace(old.schema, columns=new.schema.columns).with_contents_of([old.schema]),
        stack_rows([old.rows, new.rows]),
        _joined_labels(old, new),
        groups=_joined_groups(old, new),
        weights=np.concatenate([old.weights, new.weights]),
        times=_joined_times(old, new),
    )
    training = replace(
        Training.of(both),
        ids=_joined_ids(old, new),
        numbers=np.concatenate([old.numbers, old.next_number - 1 + new.numbers]),
        next_number=old.next_number + len(data),
        next_id=old.next_id + len(data),
    )
    transformer = model.transformer.refit(training.dataset(), model.indexed.threads)
    used_in_tuning = np.concatenate([model.used_in_tuning, np.zeros(len(new), dtype=bool)])
    return _holding(model, model.options, training, transformer, used_in_tuning)


def remove(
    model: Model, ids: Iterable[object], tell: Callable[[str], object] = warnings.warn
) -> Model:
    """A model without the rows of these ids, or any value, category or word that only they had.

    An unknown id removes nothing. Rows that were added under one of the ids while it was taken
    stay, under new ids; `tell` gets a line that names them.
    """
    wanted = dict.fromkeys(map(str, ids))
    held = as_text(model.training.ids_of()).tolist()
    if unknown := wanted.keys() - held:
        raise NearkinError(
            f'The model has no row with the id "{next(i for i in wanted if i in unknown)}", so '
            f"nothing was removed.\nIts ids look like: {', '.join(held[:3])}."
        )
    left = np.flatnonzero([one not in wanted for one in held])
    if len(left) == 0:
        raise NearkinError("That would remove every row of the model, so nothing was removed.")
    training, codes = _without_unused_categories(model.training.take(left))
    training = replace(training, schema=training.schema.limited_to(training.rows))
    training, renamed = _without_marked_ids(training, wanted)
    transformer = model.transformer.forget(training.dataset(), codes, model.indexed.threads)
    options = without_lost_classes(model.options, model.training, training)
    smaller = _holding(model, options, training, transformer, model.used_in_tuning[left])
    if renamed:
        tell(
            "Other rows came in under a removed id. They stay, and these are their ids now: "
            f"{format_list(renamed, len(renamed), show=str)}. Remove them too if they should go."
        )
    return smaller


def _holding(
    model: Model, options: Options, training: Training, transformer: Transformer, used: Bools
) -> Model:
    threads = model.indexed.threads
    points = transformer.transform(training.rows, threads)
    indexed = IndexedPoints.of(points, model.distance, threads)
    return Model(options, training, transformer, indexed, model.vote_params, used)


def _without_unused_categories(training: Training) -> tuple[Training, dict[int, Ints]]:
    """Also the new code of each category, or -1, by column. The rows are changed in place."""
    columns, codes = list(training.schema.columns), {}
    for j, column in enumerate(columns):
        if column.kind.categorical:
            present = ~np.isnan(training.rows[:, j])
            cells = training.rows[present, j].astype(np.int64)
            used = np.bincount(cells, minlength=len(column.categories)) > 0
            codes[j] = np.where(used, np.cumsum(used) - 1, -1)
            training.rows[present, j] = codes[j][cells]
            columns[j] = replace(column, categories=tuple(compress(column.categories, used)))
    return replace(training, schema=replace(training.schema, columns=tuple(columns))), codes


def _without_marked_ids(training: Training, removed: Collection[str]) -> tuple[Training, list[str]]:
    """Each row that `_free_id` marked as a second holder of a removed id, under its number."""
    if not training.has_ids:
        return training, []
    ids, changes = training.ids_of().tolist(), []
    taken = {*ids, *removed}
    for at in [at for at, one in enumerate(ids) if "#" in one]:
        one, number = ids[at], int(training.numbers[at])
        while one.endswith(f"#{number}") and one not in removed:
            one = one.removesuffix(f"#{number}")
        if one in removed:
            new = _free_id(str(number), number, taken)
            changes.append(f"{new} (was {ids[at]})")
            ids[at] = new
    return replace(training, ids=np.array(ids, dtype=object)), changes


def _joined_labels(old: Training, new: Training) -> Array:
    """The labels of both. Where numbers meet text, they are compared as text."""
    if old.regression:
        return np.concatenate([old.targets, new.targets])
    known, given = old.classes, new.classes
    if _numeric(known) != _numeric(given):
        known, given = compact(as_text(known)), compact(as_text(given))
    places = {label: place for place, label in enumerate(known.tolist())}
    renumbered = np.array([places.setdefault(label, len(places)) for label in given.tolist()])
    fresh = given[renumbered >= len(known)]
    classes = np.concatenate([known, fresh]) if len(fresh) else old.classes
    return classes.take(
        np.concatenate([old.targets.astype(int), renumbered[new.targets.astype(int)]])
    )


def _numeric(classes: Array) -> bool:
    return np.array(classes[:1].tolist()).dtype.kind in "biuf"


def _joined_ids(old: Training, new: Training) -> Array | None:
    """The ids of both. New rows that have none are numbered on from the last."""
    given = new.ids_of() if new.has_ids else old.next_id - 1 + new.numbers
    if not (old.has_ids or new.has_ids):
        plain = old.ids is None and old.next_id == old.next_number
        return None if plain else np.concatenate([old.ids_of(), given])
    held = as_text(old.ids_of()).tolist()
    taken, numbers = set(held), (old.next_number - 1 + new.numbers).tolist()
    pairs = zip(as_text(given).tolist(), numbers, strict=True)
    return np.array(held + [_free_id(one, number, taken) for one, number in pairs], dtype=object)


def _free_id(wanted: str, number: int, taken: Collection[str]) -> str:
    """An id that is taken is marked with the row's number, to keep ids apart."""
    while wanted in taken:
        wanted += f"#{number}"
    return wanted


def _joined_times(old: Training, new: Training) -> Floats | None:
    """The times of both. New rows that come without the column are the latest."""
    if old.times is None:
        return None
    latest = np.full(len(new), np.fmax.reduce(old.times) + 1)
    return np.concatenate([old.times, latest if new.times is None else new.times])


def _joined_groups(old: Training, new: Training) -> Array | None:
    if old.groups is None and new.groups is None:
        return None
    return np.concatenate(
        [np.full(len(p), "") if p.groups is None else p.groups for p in (old, new)]
    )
