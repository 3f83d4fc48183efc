"""Opens a source as a Table, knowing its format by its content and never by its name."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nearkin.errors import NearkinError
from nearkin.io.formats import FORMATS
from nearkin.io.formats.parquet import read_parquet
from nearkin.io.header import Expected
from nearkin.io.input import Input
from nearkin.io.options import ReadOptions, Source
from nearkin.io.stream import Stream
from nearkin.io.table import Table


@contextmanager
def open_table(
    source: Source, options: ReadOptions, expected: Expected, *, streamed: bool = False
) -> Iterator[Table]:
    """The table in a file, in a folder of Parquet files, or on standard input for "-"."""
    where = os.fspath(source)
    if where != "-" and os.path.isdir(where):  # noqa: PTH112 (Path("") is a folder)
        yield read_parquet(Path(where), where, streamed=streamed).with_given_names(options)
        return
    with ExitStack() as stack:
        stream, path = _open(where, stack)
        file = Input(stream, options, expected, path, streamed)
        table = next(form for form in FORMATS if form.recognizes(file)).read(file)
        table.notes[:0] = file.notes
        yield table.with_given_names(options)


def _open(where: str, stack: ExitStack) -> tuple[Stream, Path | None]:
    """The bytes, and their path if it is that of a regular file."""
    if where == "-":
        if sys.stdin is None:
            raise NearkinError("Standard input is closed.\nGive the name of a file.")
        return Stream(sys.stdin.buffer, "standard input", None), None
    try:
        file = stack.enter_context(open(where, "rb"))  # noqa: PTH123, SIM115
        status = os.fstat(file.fileno())
        path = Path(where) if stat.S_ISREG(status.st_mode) else None
        return Stream(file, where, status.st_size if path else None), path
    except (FileNotFoundError, NotADirectoryError):
        raise NearkinError(f"{where} does not exist.\nCheck the name and the folder.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise NearkinError(f"Cannot read {where}: {reason}.") from None
