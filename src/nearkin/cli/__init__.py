"""The command line: a thin layer over the library, with one module a command in `commands`."""

from nearkin.cli.process import main, run

__all__ = ["main", "run"]
