"""`nearkin plot`: draws one figure."""

from argparse import Namespace

from nearkin import plots
from nearkin.cli.arguments import model_options, split_keywords, training_data
from nearkin.cli.options import SETTINGS, TESTING, THREADS, Argument
from nearkin.cli.terminal import say
from nearkin.errors import NearkinError
from nearkin.plots.dispatch import ANSWERED, FITTED, TESTED, check_kind
from nearkin.plots.files import check_path


def run(args: Namespace) -> None:
    options = model_options(args)
    check_kind(args.kind)
    _check_used(args)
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


def _check_used(args: Namespace) -> None:
    """Refuse an option that the kind of plot would ignore."""
    kinds_of: dict[Argument, tuple[str, ...]] = {
        o: FITTED for o in SETTINGS.options if o is not THREADS
    }
    kinds_of |= dict.fromkeys(TESTING.options, TESTED)
    kinds_of |= dict.fromkeys(SETTINGS.only("--cost").options, ANSWERED)
    for option, kinds in kinds_of.items():
        if getattr(args, option.dest) and args.kind not in kinds:
            raise NearkinError(
                f"{option.flags[0]} has no effect on this plot.\n"
                f"Leave it out, or give --kind one of: {', '.join(kinds)}."
            )
