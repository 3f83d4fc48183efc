"""`nearkin remove`: removes rows from a model file by their ids."""

from argparse import Namespace

from nearkin._util.text import format_list
from nearkin.cli.contents import classes_only_in, count_rows
from nearkin.cli.paths import single_path
from nearkin.cli.terminal import say
from nearkin.model import edit
from nearkin.model.file import storage
from nearkin.model.model import Model


def run(args: Namespace) -> None:
    path, lines = single_path(args.model), list[str]()

    def change(old: Model) -> Model:
        model = edit.remove(old, args.id, tell=lines.append)
        lines.insert(0, f"Removed {count_rows(model, len(old.training) - len(model.training))}.")
        if gone := classes_only_in(old, model):
            lines.append(f"Classes with no rows left: {format_list(gone, show=str)}.")
        if model.distance.learned != "none":
            lines.append("The learned distance reflects what was removed until the next fit.")
        return model

    model = storage.update(path, change, args.threads)
    say(*lines, f"{path} now holds {count_rows(model, len(model.training))}.")
