"""Adds and removes training rows. The settings stay, and the scaling follows the rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nearkin.data import Array, Bools, Dataset
from nearkin.errors import NearkinError
from nearkin.learn.voter import IndexedPoints
from nearkin.model.model import Model
from nearkin.model.training import Training, as_text


def add(model: Model, data: Dataset) -> Model:
    """A model that also holds these labelled rows, which may bring new classes and categories."""
    old = model.training
    rows = model.whole_queries(data)
    numbers = old.next_number + np.arange(len(data))
    new = Training.of(replace(data, rows=rows), numbers)
    both = Dataset(
        replace(old.schema, columns=data.schema.columns),
        np.concatenate([old.rows, new.rows]),
        _joined_labels(old, new),
        _joined_ids(old, new),
        _joined_groups(old, new),
        np.concatenate([old.weights, new.weights]),
    )
    training = Training.of(both, np.concatenate([old.numbers, new.numbers]))
    used_in_tuning = np.concatenate([model.used_in_tuning, np.zeros(len(new), dtype=bool)])
    return _holding(model, replace(training, next_number=new.next_number), used_in_tuning)


def remove(model: Model, ids: Iterable[object]) -> Model:
    """A model without the rows that have these ids. An unknown id removes nothing."""
    wanted = np.array([str(one) for one in ids], dtype=str)
    held = model.training.ids_of().astype(str)
    leaving = _among(held, wanted)
    if len(unknown := wanted[~_among(wanted, held[leaving])]):
        raise NearkinError(
            f'The model has no row with the id "{unknown[0]}", so nothing was removed.\n'
            f"Its ids look like: {', '.join(held[:3])}."
        )
    left = np.flatnonzero(~leaving)
    if len(left) == 0:
        raise NearkinError("That would remove every row of the model, so nothing was removed.")
    return _holding(model, model.training.take(left), model.used_in_tuning[left])


def _among(ids: Array, few: Array) -> Bools:
    """As `np.isin`, but sorting only `few`, which is far quicker for many ids."""
    few = np.sort(few)
    return np.asarray(np.searchsorted(few, ids, "right") > np.searchsorted(few, ids))


def _holding(model: Model, training: Training, used_in_tuning: Bools) -> Model:
    threads = model.indexed.threads
    transformer = model.transformer.refit(training.dataset(), threads)
    indexed = IndexedPoints.of(
        transformer.transform(training.rows, threads), model.distance, threads
    )
    return Model(model.options, training, transformer, indexed, model.vote_params, used_in_tuning)


def _joined_labels(old: Training, new: Training) -> Array:
    """The labels of both. A new label that spells a known class is that class."""
    if old.regression:
        return np.concatenate([old.targets, new.targets])
    places = [old.find_class(label) for label in new.classes.tolist()]
    fresh = new.classes[[place is None for place in places]]
    numeric = [
        np.array(labels[:1].tolist()).dtype.kind in "biuf" for labels in (old.classes, fresh)
    ]
    if len(fresh) == 0:
        classes = old.classes
    elif numeric[0] == numeric[1]:
        classes = np.concatenate([old.classes, fresh])
    else:
        classes = np.concatenate([as_text(old.classes), as_text(fresh)])
    further = iter(range(len(old.classes), len(classes)))
    renumbered = np.array([next(further) if place is None else place for place in places])
    return classes.take(
        np.concatenate([old.targets.astype(int), renumbered[new.targets.astype(int)]])
    )


def _joined_ids(old: Training, new: Training) -> Array | None:
    """The ids of both. A new row whose id is taken gets its number added, to keep ids apart."""
    if old.ids is None and new.ids is None:
        return None
    held, given = as_text(old.ids_of()), as_text(new.ids_of())
    marked = np.strings.add(np.strings.add(given, "#"), as_text(new.numbers))
    return np.concatenate([held, np.where(_among(given, held[_among(held, given)]), marked, given)])


def _joined_groups(old: Training, new: Training) -> Array | None:
    if old.groups is None and new.groups is None:
        return None
    return np.concatenate(
        [np.full(len(p), "") if p.groups is None else p.groups for p in (old, new)]
    )
