"""Opens a source as a Table, knowing its format by its content and never by its name."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from nearkin.data import Schema
from nearkin.errors import NearkinError
from nearkin.io.formats import text_formats
from nearkin.io.formats.delimited import read_delimited
from nearkin.io.options import ReadOptions, Source
from nearkin.io.stream import Stream, Undecodable, text_blocks, undecodable, whole_text
from nearkin.io.table import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def open_table(
    source: Source, options: ReadOptions, schema: Schema | None = None, *, streamed: bool = False
) -> Iterator[Table]:
    """The table in a file, in a folder of Parquet files, or on standard input for "-"."""
    where = os.fspath(source)
    with ExitStack() as stack:
        if where == "-":
            if sys.stdin is None:
                raise NearkinError("Standard input is closed.\nGive the name of a file.")
            table = _read(
                Stream(sys.stdin.buffer, "standard input", None), None, options, schema, streamed
            )
        elif os.path.isdir(where):  # noqa: PTH112 (Path("") is a folder)
            from nearkin.io.formats.parquet import read_parquet

            table = read_parquet(Path(where), where, streamed=streamed)
        else:
            try:
                file = stack.enter_context(open(where, "rb"))  # noqa: PTH123
                status = os.fstat(file.fileno())
                path = Path(where) if stat.S_ISREG(status.st_mode) else None
                stream = Stream(file, where, status.st_size if path else None)
            except (FileNotFoundError, NotADirectoryError):
                raise NearkinError(
                    f"{where} does not exist.\nCheck the name and the folder."
                ) from None
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or error
                raise NearkinError(f"Cannot read {where}: {reason}.") from None
            table = _read(stream, path, options, schema, streamed)
        yield table.with_given_names(options)


def _read(
    stream: Stream, path: Path | None, options: ReadOptions, schema: Schema | None, streamed: bool
) -> Table:
    where = stream.where
    if stream.start.startswith(b"PAR1\x15"):
        from nearkin.io.formats.parquet import read_parquet

        return read_parquet(path or stream.read(), where, streamed=streamed)
    if stream.start.startswith(_WORKBOOK_STARTS):
        from nearkin.io.formats.excel import read_excel

        return read_excel(stream.read(), where, options, schema)
    notes: list[str] = []
    blocks = text_blocks(stream, options.encoding, notes)
    first = _first_block(blocks, where)
    blocks = chain([first], blocks)
    told = options.delimiter is not None
    if not told and text_formats.JSON_START.match(first):
        table = text_formats.read_json(whole_text(blocks, where), where)
    elif text_formats.ARFF_START.match(first):
        table = text_formats.read_arff(whole_text(blocks, where), where)
    elif not told and text_formats.LIBSVM_START.match(first):
        table = text_formats.read_libsvm(whole_text(blocks, where), where, schema)
    else:
        table = read_delimited(stream, blocks, options, schema)
    table.notes[:0] = notes
    return table


def _first_block(blocks: Iterator[bytes], where: str) -> bytes:
    """The first block, joined to the second so that a last line without an end is in it too."""
    first = b""
    try:
        for count, block in enumerate(blocks):
            first += block
            if count or len(first) > 2**20:
                break
    except Undecodable as error:
        raise undecodable(where, first.count(b"\n") + 1, error) from None
    if not first or first.isspace():
        raise NearkinError(f"{where} is empty.\nCheck that the export or download finished.")
    return first
