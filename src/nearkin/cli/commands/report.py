"""`nearkin report`: writes the HTML report."""

from argparse import Namespace
from pathlib import Path

from nearkin.cli.arguments import model_options, split_keywords, training_data
from nearkin.cli.paths import STDIN, check_output, single_path
from nearkin.cli.terminal import flag, say
from nearkin.report import check_path, write_report


def run(args: Namespace) -> None:
    options = model_options(args)
    check_output(args.output, [single_path(args.data)])
    check_path(args.output)
    data = training_data(args, args.output)
    name, test = _name(args.data), _name(args.test or args.data)
    write_report(
        data,
        args.output,
        title=args.title or name,
        file_names=(args.data, args.test or "") if name == test else (name, test),
        spell=flag,
        options=options,
        split=split_keywords(args, data),
        threads=args.threads,
    )
    say(f"Wrote {args.output}. Open it in a browser.")


def _name(source: str) -> str:
    if source == STDIN:
        return "Standard input"
    path = Path(single_path(source)).resolve()
    # A part of an archive, such as "usps.npz/train", says little without the archive's name.
    return f"{path.parent.name}/{path.name}" if path.parent.is_file() else path.name
