"""Reads the new rows of `predict` in batches, and answers each."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from nearkin.cli.arguments import read_options, refuse_model
from nearkin.cli.paths import named_by_path
from nearkin.cli.startup import importing
from nearkin.cli.terminal import note
from nearkin.data import Dataset, Floats, Ints, Schema
from nearkin.errors import Message, Option
from nearkin.model.batches import batch_rows, batches
from nearkin.model.file import storage
from nearkin.pictures.read.sources import is_pictures
from nearkin.reading import read_batches

if TYPE_CHECKING:
    from nearkin.model.model import Model
    from nearkin.model.predictions import Predictions


class Wanted(NamedTuple):
    """What the options of the same names ask for beyond the answers, and if for a `workbook`."""

    coverage: float | None
    explain: bool
    rank: str | None
    top: int | None
    what_if: str | None
    fix: list[str]
    workbook: bool

    @classmethod
    def of(cls, args: Namespace, workbook: bool) -> Wanted:
        given: dict[str, Any] = vars(args) | {"workbook": workbook}
        return cls(*(given[name] for name in cls._fields))

    @property
    def changes(self) -> bool:
        """Whether a what-if is asked for, which holding a column fixed implies."""
        return self.what_if is not None or bool(self.fix)


class Answered(NamedTuple):
    """A batch with its answers. `reasons` has a row for each of its rows, or of those picked.

    In a ranking, `picked` holds the positions of the batch's best rows, and their probabilities
    and closeness in shape (2, rows).
    """

    data: Dataset
    predictions: Predictions
    reasons: pl.DataFrame | None = None
    picked: tuple[Ints, Floats] | None = None


# Gets the share of the input that is done, or None where only the count of rows has moved.
OnProgress: TypeAlias = Callable[[float | None], None]
Answering: TypeAlias = Callable[[OnProgress], Iterator[Answered]]


@contextmanager
def answering(
    args: Namespace, path: str, sources: list[str], wanted: Wanted
) -> Iterator[Answering]:
    """Answers from a saved model, in this process."""
    with importing():
        model = storage.load(path, args.threads)
    yield lambda on_progress: (
        answer(model, data, wanted)
        for whole in datasets(args, model.schema, sources, on_progress)
        for data in batches(whole, batch_rows(len(model.classes)))
    )


def answer(model: Model, data: Dataset, wanted: Wanted) -> Answered:
    """In a ranking, only the rows that are picked get reasons."""
    if wanted.rank is None:
        return _with_reasons(model, data, wanted)
    found = ranked(model, data, model.predict(data, wanted.coverage), wanted)
    if found.picked is None or not (wanted.explain or wanted.changes):
        return found
    return found._replace(reasons=_with_reasons(model, data.take(found.picked[0]), wanted).reasons)


def _with_reasons(model: Model, data: Dataset, wanted: Wanted) -> Answered:
    from nearkin.cli.explain import predict_with_reasons, what_if_frame

    if wanted.explain:
        found = Answered(data, *predict_with_reasons(model, data, wanted.coverage, wanted.workbook))
    else:
        found = Answered(data, model.predict(data, wanted.coverage))
    if not wanted.changes:
        return found
    changes = what_if_frame(model, data, wanted.what_if or None, wanted.fix)
    return found._replace(
        reasons=changes if found.reasons is None else found.reasons.hstack(changes)
    )


def ranked(model: Model, data: Dataset, predictions: Predictions, wanted: Wanted) -> Answered:
    """The answers, with the best rows picked."""
    from nearkin.model.class_options import class_position
    from nearkin.model.ranking import best_first, closeness

    place = class_position(model.training, wanted.rank, Option("rank"))
    keys = np.stack([predictions.probabilities[:, place], closeness(model, data, place)])
    at = best_first(keys[0], keys[1], wanted.top)
    return Answered(data, predictions, picked=(at, keys[:, at]))


def datasets(
    args: Namespace, schema: Schema, sources: list[str], on_progress: OnProgress
) -> Iterator[Dataset]:
    """The rows of every source in order. `on_progress` gets the share done after each batch."""
    options, several = read_options(args), len(sources) > 1
    among_pictures = several and schema.pictures and any(map(is_pictures, sources))
    for place, source in enumerate(sources):
        refuse_model(source)

        def advance(share: float, place: int = place) -> None:
            on_progress((place + share) / len(sources))

        for data in read_batches(source, schema, options, keep=args.keep, progress=advance):
            note(*(Message(f"{source}: " * several, line) for line in data.notes))
            if among_pictures and not data.schema.picture_files:
                data = _named_as_pictures(data, source)
            if several and args.rank is not None and not data.schema.picture_files:
                data = _with_source(data, source)
            yield named_by_path(data, source, several)
            on_progress(None)
        advance(1.0)


def _named_as_pictures(data: Dataset, source: str) -> Dataset:
    """Rows of a table of pixels, named to share the column "file" with picture files."""
    rows = data.row_numbers if data.ids is None else data.ids
    ids = np.array([f"{Path(source).name}#{row}" for row in rows.tolist()])
    return replace(data, schema=replace(data.schema, id=None, layout=()), ids=ids)


def _with_source(data: Dataset, source: str) -> Dataset:
    """Once rows are out of order, a row's number needs the name of its file beside it."""
    from nearkin.model.predictions import beside

    named = pl.DataFrame({"source": [source] * len(data)})
    return replace(data, kept=named if data.kept is None else beside(data.kept, named))
