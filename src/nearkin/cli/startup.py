"""Start-up savings for a process that is nearkin's alone. A library may not make them.

Most of a small job's time goes on starting. benchmarks/commands.py measures it.
"""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from nearkin.cli.terminal import note


def import_quickly(name: str) -> ModuleType:
    """Import a command's module, and make Numba ready if the command uses it."""
    # Imports make many lasting objects and no garbage: collecting took a sixth of a small job.
    gc.disable()
    module = import_module(name)
    gc.freeze()
    gc.enable()
    if "numba" in sys.modules:
        _load_kernels_without_the_compiler()
        if sys.stderr.isatty():
            _announce_compiling()
    return module


def _load_kernels_without_the_compiler() -> None:
    """Before it loads a cached kernel, Numba imports all that it would need to compile one.

    That, with scipy.linalg, took a third of a small job. Cached code needs only the runtime, and
    the compiler sets itself up when it is called. The one symbol that it adds is for hashing
    strings, which no kernel does.
    """
    from numba.core.caching import Cache
    from numba.core.runtime.nrt import rtsys

    def load_overload(cache: Any, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)

    if hasattr(Cache, "_load_overload") and hasattr(Cache, "_guard_against_spurious_io_errors"):
        Cache.load_overload = load_overload  # type: ignore[method-assign]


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
