"""`nearkin plot`: draws one figure."""

from argparse import Namespace

from nearkin import plots
from nearkin.cli.arguments import model_options, split_keywords, training_data
from nearkin.cli.terminal import say
from nearkin.plots.dispatch import check_kind
from nearkin.plots.files import check_path


def run(args: Namespace) -> None:
    options = model_options(args)
    check_kind(args.kind)
    check_path(args.output)
    data = training_data(args, args.output)
    figure = plots.draw(
        data,
        args.kind,
        x=args.x,
        y=args.y,
        options=options,
        split=split_keywords(args, data),
        threads=args.threads,
    )
    plots.save(figure, args.output)
    say(f"Wrote {args.output}.")
