"""Runs one command as a process: its streams, its signals and its exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from nearkin.cli.parser import parse
from nearkin.cli.startup import importing, own_process
from nearkin.cli.terminal import as_flags, note
from nearkin.errors import NearkinError

# The last three are what a shell reports of a program that the signal ended.
MISTAKE, INTERRUPTED, PIPE_CLOSED, TERMINATED = 2, 130, 141, 143


def main() -> None:
    """Run the command in `sys.argv`, and end the process."""
    _prepare_streams()
    # Unwinding, unlike the default, removes a half-written temporary file.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    own_process.set(True)
    status = run(sys.argv[1:])
    if status:
        _drop_unwritable_output()
    gc.freeze()  # Collecting at exit took a fifth of a small job.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command in this process, and give its exit status."""
    try:
        if asked := parse(arguments):
            command, args = asked
            with importing():
                module = import_module(f"nearkin.cli.commands.{command.name}")
            if own_process.get() and sys.platform != "win32":
                # Polars asks for reads to resume after Ctrl-C, so a prompt would ignore it.
                signal.siginterrupt(signal.SIGINT, True)
            module.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        note("")
        return INTERRUPTED
    except BrokenPipeError:
        return PIPE_CLOSED
    except NearkinError as error:
        message = as_flags(error.message)
    except MemoryError:
        message = "There is not enough memory for this.\nUse fewer rows or columns."
    except OSError as error:
        message = f"{error.filename or 'Input or output failed'}: {error.strerror or error}."
    else:
        return 0
    note(*f"Error: {message}".split("\n"))
    return MISTAKE


def _prepare_streams() -> None:
    """Make the standard streams take any text, whatever the console's encoding."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, or never there, as in pythonw.
            setattr(sys, name, Path(os.devnull).open("r+", encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace" if stream is sys.stdin else "backslashreplace")


def _drop_unwritable_output() -> None:
    """Python flushes the streams as it exits, and would complain of a closed pipe again."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
