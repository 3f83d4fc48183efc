"""Hands data or a model to the plots, the report and the server."""

from argparse import Namespace
from pathlib import Path

from nearkin.cli.given import model_options, split, training_data
from nearkin.cli.paths import STDIN, one
from nearkin.cli.terminal import say
from nearkin.errors import NearkinError
from nearkin.model.file import storage


def plot(args: Namespace) -> None:
    from nearkin import plots

    options = model_options(args)
    if args.kind not in (None, *plots.KINDS):
        raise NearkinError(f'Unknown kind "{args.kind}". Choose from: {", ".join(plots.KINDS)}.')
    plots.check_path(args.output)
    data = training_data(args, args.output)
    figure = plots.draw(
        data,
        args.kind,
        x=args.x,
        y=args.y,
        options=options,
        split=split(args, data),
        threads=args.threads,
    )
    plots.save(figure, args.output)
    say(f"Wrote {args.output}.")


def report(args: Namespace) -> None:
    from nearkin.report import write_report

    options = model_options(args)
    data = training_data(args, args.output)
    path = Path(one(args.data)).resolve()
    # A part of an archive, such as "usps.npz/train", says little without the archive's name.
    name = f"{path.parent.name}/{path.name}" if path.parent.is_file() else path.name
    name = "Standard input" if args.data == STDIN else name
    write_report(
        data,
        args.output,
        title=args.title or name,
        options=options,
        split=split(args, data),
        threads=args.threads,
    )
    say(f"Wrote {args.output}. Open it in a browser.")


def serve(args: Namespace) -> None:
    from nearkin import web

    path = one(args.model)
    web.serve(
        storage.load(path, args.threads),
        name=Path(path).name,
        host=args.host,
        port=args.port,
        neighbours=args.show_neighbours,
    )
