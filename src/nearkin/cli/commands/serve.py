"""`nearkin serve`: serves a model's page and API."""

from argparse import Namespace
from pathlib import Path

from nearkin import web
from nearkin.cli.paths import single_path
from nearkin.cli.terminal import flag
from nearkin.model.file import storage


def run(args: Namespace) -> None:
    path = single_path(args.model)
    web.serve(
        storage.load(path, args.threads),
        name=Path(path).name,
        host=args.host,
        port=args.port,
        neighbours=args.show_neighbours,
        spell=flag,
    )
