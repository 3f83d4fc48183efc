"""Reads the new rows of `predict` in batches, and answers each."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import polars as pl

from nearkin.cli.arguments import read_options, refuse_model
from nearkin.cli.paths import named_by_path
from nearkin.cli.startup import importing
from nearkin.cli.terminal import note
from nearkin.data import Dataset, Schema
from nearkin.errors import Message
from nearkin.model.batches import batch_rows, batches
from nearkin.model.file import storage
from nearkin.reading import read_batches

if TYPE_CHECKING:
    from nearkin.model.model import Model
    from nearkin.model.predictions import Predictions


class Answered(NamedTuple):
    data: Dataset
    predictions: Predictions
    reasons: pl.DataFrame | None


# Gets the share of the input that is done, or None where only the count of rows has moved.
OnProgress: TypeAlias = Callable[[float | None], None]
Answering: TypeAlias = Callable[[OnProgress], Iterator[Answered]]


@contextmanager
def answering(args: Namespace, path: str, sources: list[str]) -> Iterator[Answering]:
    """Answers from a saved model, in this process."""
    with importing():
        model = storage.load(path, args.threads)
    yield lambda on_progress: (
        answer(model, data, args.coverage, args.explain)
        for whole in datasets(args, model.schema, sources, on_progress)
        for data in batches(whole, batch_rows(len(model.classes)))
    )


def answer(model: Model, data: Dataset, coverage: float | None, explain: bool) -> Answered:
    if not explain:
        return Answered(data, model.predict(data, coverage), None)
    from nearkin.cli.explain import predict_with_reasons

    return Answered(data, *predict_with_reasons(model, data, coverage))


def datasets(
    args: Namespace, schema: Schema, sources: list[str], on_progress: OnProgress
) -> Iterator[Dataset]:
    """The rows of every source in order. `on_progress` gets the share done after each batch."""
    options, several = read_options(args), len(sources) > 1
    for place, source in enumerate(sources):
        refuse_model(source)

        def advance(share: float, place: int = place) -> None:
            on_progress((place + share) / len(sources))

        for data in read_batches(source, schema, options, keep=args.keep, progress=advance):
            note(*(Message(f"{source}: " * several, line) for line in data.notes))
            yield named_by_path(data, source, several)
            on_progress(None)
        advance(1.0)
