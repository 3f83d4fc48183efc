"""Starts a command in a process that is nearkin's alone, in ways that a library may not."""

import gc
import sys
from importlib import import_module
from types import ModuleType

from nearkin.cli.terminal import note


def import_quickly(name: str) -> ModuleType:
    """Import a command's module, and have a person who is waiting told of any compiling."""
    # Imports make many lasting objects and no garbage: collecting took a sixth of a small job.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    if "numba" in sys.modules and sys.stderr.isatty():
        _announce_compiling()
    return module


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
