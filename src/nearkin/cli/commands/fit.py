"""`nearkin fit`: learns from labelled rows and saves a model."""

from argparse import Namespace

from nearkin.cli.arguments import model_options, training_data
from nearkin.cli.paths import check_model_output, single_path
from nearkin.cli.terminal import note, say
from nearkin.evaluation.splits import copy_notes
from nearkin.model.describe import settings_in_words
from nearkin.model.file import storage
from nearkin.model.model import Model


def run(args: Namespace) -> None:
    options = model_options(args)
    check_model_output(args.output, [single_path(args.data)])
    data = training_data(args)
    model = Model.fit(data, options, args.threads)
    storage.save(model, args.output)
    note(*model.training.blank_notes(), *copy_notes(model))
    say(data.headline, *settings_in_words(model))
    say(f"Saved the model, with its training rows, as {args.output}.")
