"""Writes results a batch at a time, as CSV, Excel, Parquet or JSON Lines."""

from __future__ import annotations

import codecs
import gzip
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nearkin._util.text import printable
from nearkin.errors import NearkinError
from nearkin.io.atomic import atomic_path
from nearkin.io.table import as_strings

EXCEL_ROWS = 1_048_575
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
TABLE_EXTENSIONS = (
    *(".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"),
    *(".xlsx", ".parquet", ".jsonl", ".ndjson"),
)
# What steers a terminal. A tab and a line feed are harmless inside a quoted cell.
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_FORMULA_START = r"^\s*[=+\-@＝＋－＠]"
# Signs alone and numbers start like a formula, but call nothing and refer to nothing.
_HARMLESS = r"^\s*(?:[+\-]+|[=@]|[+\-][0-9.,' ]+(?:[eE][+\-]?[0-9]+)?%?)\s*$"

Write = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class TableWriter:
    """`write(frame)` appends rows. Every frame has the columns of the first."""

    write: Write


@contextmanager
def table_writer(path: str | os.PathLike[str] | None) -> Iterator[TableWriter]:
    """Write a table in the format that the extension names, or as CSV on standard output.

    The file appears only when the block ends without an error.
    """
    if path is None or os.fspath(path) == "-":
        yield TableWriter(_standard_output())
        return
    name = Path(path).name.lower()
    if not name.endswith(TABLE_EXTENSIONS):
        raise NearkinError(
            f"Cannot tell from its name which format {path} should have.\n"
            "End the name with .csv, .tsv, .csv.gz, .xlsx, .parquet or .jsonl."
        )
    with atomic_path(path) as temporary:
        if name.endswith(".xlsx"):
            opened = _excel(temporary, os.fspath(path))
        elif name.endswith(".parquet"):
            opened = _parquet(temporary)
        elif name.endswith((".jsonl", ".ndjson")):
            opened = _json_lines(temporary)
        else:
            tabs = name.removesuffix(".gz").endswith((".tsv", ".txt"))
            opened = _csv(temporary, "\t" if tabs else ",", packed=name.endswith(".gz"))
        with opened as write:
            yield TableWriter(write)


def _defused(text: pl.Series, *, terminal: bool) -> pl.Series:
    """Text that no spreadsheet runs as a formula and, for a terminal, that moves no cursor."""
    if terminal and (steering := text.str.contains(_CONTROLS)).any():
        found = text.filter(steering).unique().to_list()
        text = text.replace(
            found, [re.sub(_CONTROLS, lambda m: printable(m[0]), cell) for cell in found]
        )
    if (formula := text.str.contains(_FORMULA_START)).any():
        formula = (formula & ~text.str.contains(_HARMLESS)).fill_null(False)
        text = ("'" + text).zip_with(formula, text).alias(text.name)
    return text


def _flat(frame: pl.DataFrame) -> list[pl.Series]:
    """The columns, with whatever a cell of CSV or Excel cannot hold turned into text."""
    return [
        series
        if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Date, pl.Datetime)
        else as_strings(series)
        for series in frame.iter_columns()
    ]


def _csv_text(frame: pl.DataFrame, separator: str, *, header: bool, terminal: bool) -> str:
    columns = [
        _defused(series, terminal=terminal) if series.dtype == pl.String else series
        for series in _flat(frame)
    ]
    text = pl.DataFrame(columns).write_csv(separator=separator, include_header=False)
    if not header:
        return text
    names = _defused(pl.Series(frame.columns, dtype=pl.String), terminal=terminal)
    special = re.compile(f'["\r\n{separator}]')
    quoted = ['"' + n.replace('"', '""') + '"' if special.search(n) else n for n in names]
    return separator.join(quoted) + "\n" + text


def _standard_output() -> Write:
    header = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal header
        text = _csv_text(frame, ",", header=header, terminal=True)
        header = False
        sys.stdout.flush()
        if hasattr(sys.stdout, "buffer"):
            # An unbuffered stream may take only a part, and says how much.
            left = memoryview(text.encode())
            while left:
                left = left[sys.stdout.buffer.write(left) :]
        else:
            sys.stdout.write(text)
        sys.stdout.flush()

    return write


@contextmanager
def _csv(path: Path, separator: str, *, packed: bool) -> Iterator[Write]:
    """Excel needs a byte-order mark to see UTF-8. Other programs trip on it, so ASCII gets none."""
    started = marked = needs_mark = False

    def pack(data: bytes) -> bytes:
        return gzip.compress(data, compresslevel=4, mtime=0) if packed else data

    def write(frame: pl.DataFrame) -> None:
        nonlocal started, marked, needs_mark
        text = _csv_text(frame, separator, header=not started, terminal=False)
        needs_mark = needs_mark or not text.isascii()
        if needs_mark and not started:
            text, marked = "\ufeff" + text, True
        file.write(pack(text.encode()))
        started = True

    with path.open("wb") as file:
        yield write
    if needs_mark and not marked and path.is_file():
        with path.open("rb+") as written, tempfile.TemporaryFile(dir=path.parent) as copy:
            shutil.copyfileobj(written, copy)
            copy.seek(0)
            written.seek(0)
            written.write(pack(codecs.BOM_UTF8))
            shutil.copyfileobj(copy, written)


@contextmanager
def _json_lines(path: Path) -> Iterator[Write]:
    def write(frame: pl.DataFrame) -> None:
        file.write(frame.write_ndjson().encode())

    with path.open("wb") as file:
        yield write


@contextmanager
def _parquet(path: Path) -> Iterator[Write]:
    """Polars cannot append to a Parquet file, so it pulls the batches back from a spool."""
    from polars.io.plugins import register_io_source

    sizes: list[int] = []
    types: list[pl.DataFrame] = []

    def write(frame: pl.DataFrame) -> None:
        types[:] = [pl.concat([*types, frame.clear()], how="vertical_relaxed")]
        sizes.append(spool.write(frame.write_ipc_stream(None, compression="lz4").getbuffer()))

    def batches(*_: Any) -> Iterator[pl.DataFrame]:
        spool.seek(0)
        for size in sizes:
            yield pl.read_ipc_stream(spool.read(size)).cast(types[0].schema)

    with tempfile.TemporaryFile(dir=path.parent) as spool:
        yield write
        schema = types[0].schema if types else pl.Schema()
        with path.open("wb") as file:
            register_io_source(batches, schema=schema).sink_parquet(file, row_group_size=65_536)


@contextmanager
def _excel(path: Path, name: str) -> Iterator[Write]:
    import xlsxwriter

    row = 0

    def refuse(what: str) -> NearkinError:
        return NearkinError(
            f"Cannot write {name}: Excel holds at most {what}.\nWrite a .csv or .parquet file."
        )

    def write(frame: pl.DataFrame) -> None:
        nonlocal row
        if row + frame.height > EXCEL_ROWS:
            raise refuse(f"{EXCEL_ROWS:,} rows below a header")
        if frame.width > EXCEL_COLUMNS:
            raise refuse(f"{EXCEL_COLUMNS:,} columns")
        if row == 0:
            for at, title in enumerate(frame.columns):
                sheet.set_column(at, at, min(40, max(12, len(title) + 2)))
                sheet.write_string(0, at, title, bold)
        for cells in pl.DataFrame(_flat(frame)).iter_rows():
            row += 1
            for at, cell in enumerate(cells):
                # Excel keeps 15 digits of a number, which would change a long id.
                if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                    if len(text := str(cell)) > EXCEL_CHARACTERS:
                        raise refuse(f"{EXCEL_CHARACTERS:,} characters in a cell")
                    sheet.write_string(row, at, text)
                elif cell is not None and cell == cell:
                    sheet.write(row, at, cell)

    with ExitStack() as stack:
        settings = {
            "constant_memory": True,
            "tmpdir": stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)),
            "default_date_format": "yyyy-mm-dd hh:mm:ss",
            "nan_inf_to_errors": True,
            "remove_timezone": True,
            "use_zip64": True,
        }
        book = xlsxwriter.Workbook(stack.enter_context(path.open("wb")), settings)
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        stack.callback(sheet.row_data_fh.close)
        sheet.freeze_panes(1, 0)
        yield write
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
