"""Speeds up a command's imports by process-wide means, which the library itself may not use."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from nearkin.cli.terminal import note

own_process = ContextVar("own_process", default=False)


@contextmanager
def importing() -> Iterator[None]:
    """Make the block's imports quick, and have a person who is waiting told of any compiling."""
    if not own_process.get():
        yield
        return
    # Imports make many lasting objects and no garbage: collecting took a sixth of a small job.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    if "numba" in sys.modules and sys.stderr.isatty():
        _announce_compiling()


@cache
def _announce_compiling() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: object) -> None:
            if not self.said:
                self.said = True
                note("Compiling for this machine. The next run will start sooner.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Announcer())  # type: ignore[no-untyped-call]
