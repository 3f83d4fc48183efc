"""`nearkin evaluate`: measures the error on rows that the model has not seen."""

from argparse import Namespace
from contextlib import nullcontext
from dataclasses import replace

import polars as pl

from nearkin._util.display import as_lines
from nearkin.cli.arguments import model_options, split_keywords, training_data
from nearkin.cli.contents import facts
from nearkin.cli.terminal import note, say, say_json
from nearkin.errors import Message
from nearkin.evaluation import evaluate as evaluating
from nearkin.evaluation.layout import score_blocks
from nearkin.io.write import table_writer
from nearkin.model.predictions import beside, label_series


def run(args: Namespace) -> None:
    with table_writer(args.predictions) if args.predictions else nullcontext() as writer:
        if args.scheduler:
            from nearkin.cli import cluster

            held, heading, evaluation = cluster.evaluate(args)
        else:
            options, data = model_options(args), training_data(args, args.predictions)
            held, heading = facts(data), data.headline
            asked = split_keywords(args, data)
            evaluation = evaluating.evaluate(data, options, **asked, threads=args.threads)
        if writer:
            writer.write(answers(evaluation))
    note(*evaluation.notes)
    if args.predictions:
        note(f"Wrote each tested row's answer to {args.predictions}.")
    if args.json:
        note(*(Message("Warning: ", warning) for warning in evaluation.warnings))
        say_json(held | evaluation.to_dict())
    else:
        say(heading, *as_lines(score_blocks(evaluation)))


def answers(evaluation: evaluating.Evaluation) -> pl.DataFrame:
    """Each tested row's number, id and true label, and then the columns that `predict` writes."""
    tested = evaluation.tested
    frame = evaluation.predictions.to_frame(replace(tested, kept=None))
    first = frame.columns.index("prediction")
    truth = [pl.Series("row", evaluation.row_numbers), label_series("actual", tested.labels)]
    frame = beside(frame, pl.DataFrame(truth))
    names = frame.columns[: -len(truth)]
    return frame[["row", *names[:first], "actual", *names[first:]]]
