"""`nearkin demo`: the whole job on data that comes with nearkin."""

from argparse import Namespace

import numpy as np

from nearkin import samples
from nearkin._util.display import as_lines
from nearkin.cli.commands.ask import show_answers
from nearkin.cli.contents import contents
from nearkin.cli.paths import check_model_output
from nearkin.cli.terminal import note, say
from nearkin.data import Pixels
from nearkin.evaluation.evaluate import evaluate
from nearkin.evaluation.layout import score_blocks
from nearkin.learn.settings import Options
from nearkin.model.file import storage
from nearkin.model.model import Model

HOLDOUT = 0.2
SHADES = " .:+#"


def run(args: Namespace) -> None:
    if args.save is not None:
        check_model_output(args.save, [])
    data = samples.dating() if args.sample == "dating" else samples.digits()
    say("1. The data", "", *data.notes, *contents(data), "")

    say("2. Choose the settings, and test them on rows that had no part in that", "")
    note("Working. The first run compiles the search, so it takes longer.")
    evaluation = evaluate(data, Options(), holdout=HOLDOUT, threads=args.threads)
    say(*as_lines(score_blocks(evaluation)), "")

    example = evaluation.tested.take([0])
    say("3. Answer for one of the tested rows, and show the training rows behind it", "")
    if data.schema.pictures:
        say(*_sketch(example.rows[0]), "")
    show_answers(evaluation.models[0], example)
    say(f"The true label is {example.labels[0]}.", "")

    say("4. Your turn", "")
    if args.save:
        storage.save(Model.fit(data, threads=args.threads), args.save)
        say(f"Saved a model of all {len(data):,} rows as {args.save}. Try:")
    else:
        say(f"  nearkin demo {args.sample} --save {args.sample}.nearkin")
    model = args.save or f"{args.sample}.nearkin"
    model = f'"{model}"' if " " in model else model
    if data.schema.pictures:
        say(f"  nearkin predict {model} photo.jpg", f"  nearkin add {model} photo.jpg --as 7")
    else:
        say(f"  nearkin ask {model}", "  nearkin evaluate your-table.csv")


def _sketch(picture: Pixels) -> list[str]:
    """A picture as text. A character is twice as tall as it is wide, so it stands for two rows."""
    levels = picture[::2].astype(np.int64) * len(SHADES) // 256
    return ["    " + "".join(SHADES[level] for level in row).rstrip() for row in levels]
