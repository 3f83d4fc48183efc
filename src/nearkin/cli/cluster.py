"""What `predict` and `evaluate` do under --scheduler."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin._util.text import pluralize
from nearkin.cli.answers import Answered, Answering, OnProgress, Wanted, answer, datasets, ranked
from nearkin.cli.arguments import model_options, read_options, split_keywords, training_data
from nearkin.cli.contents import facts
from nearkin.cli.paths import check_output, single_path
from nearkin.cli.terminal import note
from nearkin.cluster import Spread, shards
from nearkin.cluster.client import connected, in_order, task_batches
from nearkin.cluster.sharded import Sharded
from nearkin.cluster.sharding import shard
from nearkin.cluster.stats import SHARD_CELLS, ShardStats
from nearkin.data import Dataset
from nearkin.errors import NearkinError
from nearkin.evaluation import evaluate as evaluating
from nearkin.io.options import ReadOptions
from nearkin.model.batches import batch_rows
from nearkin.model.describe import settings_in_words
from nearkin.model.file import storage
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.reading import concatenate
from nearkin.tables.pieces import Piece, cut, is_parquet_folder

# Cells that a worker reads and answers in one task.
QUERY_CELLS = 500_000
# Test rows are gathered for scoring. This many measure an error to within a third of a point.
MOST_HELD_OUT = 100_000


@contextmanager
def answering(
    args: Namespace, path: str, sources: list[str], wanted: Wanted
) -> Iterator[Answering]:
    """Answers from a saved model on every worker, or from a folder of training rows in shards."""
    if not is_parquet_folder(path):
        model = storage.load(path, args.threads)
        if args.coverage is not None:
            _ = model.calibration  # Worked out once here, not once a worker.
        with connected(args.scheduler, args.threads) as client, Spread(model, client) as spread:
            yield lambda on_progress: (
                found
                for _, found in in_order(client, _jobs(spread, args, sources, wanted, on_progress))
            )
        return
    if args.explain or wanted.changes or args.coverage is not None:
        raise NearkinError(
            "--what-if, --explain and --coverage need a model file, and this is a folder of "
            "training rows.\nLeave them out, or fit a model on part of the rows."
        )
    options = model_options(args)
    with connected(args.scheduler, args.threads) as client:
        sharded = shard(ShardStats(path, client, read_options(args), 0.0, options.seed), options)
        note(*sharded.table.notes, *settings_in_words(sharded.model))
        yield lambda on_progress: (
            Answered(*found) if args.rank is None else ranked(sharded.model, *found, wanted)
            for found in sharded.stream(datasets(args, sharded.model.schema, sources, on_progress))
        )


def _jobs(
    spread: Spread, args: Namespace, sources: list[str], wanted: Wanted, on_progress: OnProgress
) -> Iterator[tuple[None, Any]]:
    """A task for each batch. Workers read folders of Parquet files for themselves."""
    classes = len(spread.model.classes)
    if all(map(is_parquet_folder, sources)) and (args.rank is None or len(sources) == 1):
        cells = min(QUERY_CELLS, batch_rows(classes) * max(1, len(spread.model.schema.columns)))
        pieces = [piece for source in sources for piece in cut(source, cells)]
        for done, piece in enumerate(pieces):
            yield None, spread.submit(_answer_piece, piece, read_options(args), args.keep, wanted)
            on_progress(done / len(pieces))
        if pieces:
            return
    for data in datasets(args, spread.model.schema, sources, on_progress):
        for batch in task_batches(data, classes):
            yield None, spread.submit(_answer_batch, batch, wanted)


def _answer_piece(
    model: Model, piece: Piece, options: ReadOptions, keep: list[str], wanted: Wanted
) -> Answered:
    return _answer_batch(model, piece.read(model.schema, options, keep), wanted)


def _answer_batch(model: Model, data: Dataset, wanted: Wanted) -> Answered:
    """The cells are not sent back: the output needs only the ids and the kept columns."""
    found = answer(model, data, wanted)
    return found._replace(data=replace(data, rows=np.empty((len(data), 0))))


def evaluate(args: Namespace) -> tuple[dict[str, Any], str, evaluating.Evaluation]:
    """The facts and the headline of the training rows, and the evaluation."""
    options, source = model_options(args), single_path(args.data)
    pieces = cut(source, SHARD_CELLS) if is_parquet_folder(source) else []
    # A folder that would fit in one shard can be split in every way that a file can.
    if pieces and (args.test or sum(piece.cells for piece in pieces) > SHARD_CELLS):
        check_output(args.predictions, [source, args.test and single_path(args.test)])
        return _evaluate_sharded(args, source, sum(piece.length for piece in pieces))
    data = training_data(args, args.predictions)
    asked = split_keywords(args, data)
    with connected(args.scheduler, args.threads) as client:

        def predict(model: Model, rows: Dataset) -> Predictions:
            _ = model.novelty  # Worked out once here, not once a worker.
            with Spread(model, client) as spread:
                return spread.predictions(rows)

        found = evaluating.evaluate(data, options, **asked, threads=args.threads, predict=predict)
    return facts(data), data.headline, found


def _evaluate_sharded(
    args: Namespace, source: str, rows: int
) -> tuple[dict[str, Any], str, evaluating.Evaluation]:
    if args.folds or args.no_shuffle or (args.test and args.holdout):
        raise NearkinError(
            "Rows that stay sharded are tested by one of --test and --holdout.\n"
            "Leave out the other ways to split, or leave out --scheduler."
        )
    options = model_options(args)
    holdout = 0.0 if args.test else args.holdout or min(0.2, MOST_HELD_OUT / rows)
    with connected(args.scheduler, args.threads) as client:
        stats = ShardStats(source, client, read_options(args), holdout, options.seed)
        note(*stats.notes)
        sharded = shard(stats, options)
        sample = sharded.model.training.dataset()
        if args.test:
            found = sharded.evaluation(split_keywords(args, sample, sharded.classes_)["test"])
        else:
            parts, positions = zip(*stats.each(shards.held_out), strict=True)
            if not any(map(len, parts)):
                raise NearkinError("That split leaves no rows to test on.\nChange --holdout.")
            method = f"about {holdout * 100:.3g}% of the rows held out, with all their repeats"
            found = sharded.evaluation(concatenate(list(parts)))
            found = replace(found, positions=np.concatenate(positions), method=method)
            if sample.schema.time:
                note(
                    "Warning: rows that stay sharded get no forward test, so this error may be too "
                    "low for future rows. Put the latest rows in a file of their own for --test."
                )
    heading = f"{sharded.table.rows:,} training rows in {pluralize(len(sharded.shards), 'shard')}."
    return _sharded_facts(sharded, sample), heading, found


def _sharded_facts(sharded: Sharded, sample: Dataset) -> dict[str, Any]:
    table, classes = sharded.table, sharded.classes_.tolist()
    sizes = table.target_totals.astype(int).tolist() if classes else []
    whole = {"rows": table.rows, "classes": classes, "class_sizes": sizes, "notes": table.notes}
    return facts(sample) | whole
