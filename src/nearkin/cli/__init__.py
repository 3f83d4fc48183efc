"""The command line: a thin skin on the library.

`commands` declares every command and `options` what they share. Neither imports NumPy, so help
and mistyped options are answered at once. A command's own module is imported only to run it.
"""

from nearkin.cli.process import main, run

__all__ = ["main", "run"]
