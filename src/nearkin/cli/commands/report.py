"""`nearkin report`: writes the HTML report."""

from argparse import Namespace
from pathlib import Path

from nearkin.cli.arguments import model_options, split_keywords, training_data
from nearkin.cli.paths import STDIN, single_path
from nearkin.cli.terminal import flag, say
from nearkin.report import write_report


def run(args: Namespace) -> None:
    options = model_options(args)
    data = training_data(args, args.output)
    path = Path(single_path(args.data)).resolve()
    # A part of an archive, such as "usps.npz/train", says little without the archive's name.
    name = f"{path.parent.name}/{path.name}" if path.parent.is_file() else path.name
    name = "Standard input" if args.data == STDIN else name
    write_report(
        data,
        args.output,
        title=args.title or name,
        spell=flag,
        options=options,
        split=split_keywords(args, data),
        threads=args.threads,
    )
    say(f"Wrote {args.output}. Open it in a browser.")
