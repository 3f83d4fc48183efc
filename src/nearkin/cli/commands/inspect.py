"""`nearkin inspect`: shows how a file is read, or what a model holds."""

from argparse import Namespace

from nearkin.cli.arguments import read_options
from nearkin.cli.contents import contents, facts
from nearkin.cli.paths import single_path
from nearkin.cli.terminal import note, say, say_json
from nearkin.errors import NearkinError
from nearkin.io.options import ReadOptions
from nearkin.model.file import storage
from nearkin.model.file.container import is_model_file
from nearkin.reading import read


def run(args: Namespace) -> None:
    source, options = single_path(args.data), read_options(args)
    if not is_model_file(source):
        data = read(source, **vars(options))
        if args.json:
            note(*data.notes)
            say_json(facts(data))
        else:
            say(*data.notes, "", *contents(data))
        return
    if options != ReadOptions():
        raise NearkinError(f"{source} is a model, so reading options do not apply. Leave them out.")
    model = storage.load(source)
    from nearkin.model.describe import settings_in_words, summary

    data = model.training.dataset()
    if args.json:
        say_json(facts(data) | summary(model))
    else:
        say(f"{source} is a model.", "", *contents(data), "", *settings_in_words(model))
