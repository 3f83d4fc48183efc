"""`nearkin predict`: answers for new rows.

Nothing here imports Numba before the model is opened, so that a large model is read while Numba
loads.
"""

from argparse import Namespace
from pathlib import Path

from nearkin._util.text import pluralize
from nearkin.cli.options import SHARDED_TRAINING
from nearkin.cli.paths import STDIN, check_output, expand_wildcards, single_path
from nearkin.cli.startup import importing
from nearkin.cli.terminal import note
from nearkin.errors import NearkinError
from nearkin.io.write import table_writer


def run(args: Namespace) -> None:
    path, sources = single_path(args.model), expand_wildcards(args.data)
    if sources.count(STDIN) > 1:
        raise NearkinError("Standard input can be read only once.\nGive - once.")
    output = None if args.output == STDIN else args.output
    check_output(output, [path, *sources])
    _check_model(args, path)
    if args.top and args.rank is None:
        raise NearkinError("--top cuts a ranking short.\nName the class to rank by, with --rank.")
    from nearkin.cli.answers import Wanted

    if args.scheduler:
        with importing():
            from nearkin.cli.cluster import answering
    else:
        from nearkin.cli.answers import answering
    with (
        table_writer(output) as writer,
        answering(args, path, sources, Wanted.of(args, writer.workbook)) as answers,
    ):
        from nearkin.cli.results import write_answers

        tally = write_answers(
            answers, writer, args.top, several=len(sources) > 1, printing=output is None
        )
    note(*tally.notes())
    if output:
        best = f"the top {args.top:,} of " if args.top and args.top < tally.rows else ""
        note(f"Wrote {best}{pluralize(tally.rows, 'row')} to {output}.")


def _check_model(args: Namespace, path: str) -> None:
    """Settings are for a folder of training rows, and such a folder is for a cluster."""
    if Path(path).is_dir():
        if not args.scheduler:
            raise NearkinError(
                f"{path} is a folder, and a model is wanted here.\n"
                "Make one with fit or, for a folder of Parquet files, pass --scheduler."
            )
        return
    for option in SHARDED_TRAINING.options:
        if getattr(args, option.dest):
            raise NearkinError(
                f"{option.flags[0]} is for a folder of training rows: a saved model keeps its own "
                "settings.\nLeave it out, or fit the model again with it."
            )
