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
SECOND_SHEET = "Neighbours"
WIDEST_COLUMN = 40  # In characters.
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
    """Appends rows to a table and, if that is in a workbook, to a second sheet."""

    _write: Write
    _write_second: Write | None = None

    @property
    def workbook(self) -> bool:
        """Whether there can be a second sheet."""
        return self._write_second is not None

    def write(self, frame: pl.DataFrame, second_sheet: pl.DataFrame | None = None) -> None:
        """Append rows. Every frame of a sheet has the columns of its first.

        The first column of `second_sheet` holds positions in `frame`, counted from 0. They are
        written as the numbers that Excel shows beside those rows.
        """
        if second_sheet is not None:
            assert self._write_second is not None, "only a workbook has a second sheet"
            self._write_second(second_sheet)
        self._write(frame)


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
            with _excel(temporary, os.fspath(path)) as writer:
                yield writer
            return
        if name.endswith(".parquet"):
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


class _Sheet:
    """A sheet that is filled from the top, a frame at a time. `name` is its workbook's."""

    def __init__(self, book: Any, title: str | None, name: str, advice: str) -> None:
        self.sheet, self.bold = book.add_worksheet(title), book.add_format({"bold": True})
        self.sheet.freeze_panes(1, 0)
        self.wrapped = book.add_format({"text_wrap": True})
        self.name, self.advice, self.rows = name, advice, 0

    def refusal(self, limit: str) -> NearkinError:
        return NearkinError(
            f"Cannot write {self.name}: Excel holds at most {limit}.\n{self.advice}"
        )

    def append(self, frame: pl.DataFrame) -> None:
        if self.rows + frame.height > EXCEL_ROWS:
            raise self.refusal(f"{EXCEL_ROWS:,} rows below a header")
        if frame.width > EXCEL_COLUMNS:
            raise self.refusal(f"{EXCEL_COLUMNS:,} columns")
        columns = _flat(frame)
        if self.rows == 0:
            for at, series in enumerate(columns):
                self._start_column(at, series)
        for cells in pl.DataFrame(columns).iter_rows():
            self.rows += 1
            for at, cell in enumerate(cells):
                # Excel keeps 15 digits of a number, which would change a long id.
                if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                    if len(text := str(cell)) > EXCEL_CHARACTERS:
                        raise self.refusal(f"{EXCEL_CHARACTERS:,} characters in a cell")
                    self.sheet.write_string(self.rows, at, text)
                elif cell is not None and cell == cell:
                    self.sheet.write(self.rows, at, cell)

    def _start_column(self, at: int, series: pl.Series) -> None:
        """Write a column's heading. One of sentences is made wide, and its text wraps."""
        if series.dtype == pl.String and (series.str.len_chars() > WIDEST_COLUMN).any():
            self.sheet.set_column(at, at, 2 * WIDEST_COLUMN, self.wrapped)
        else:
            self.sheet.set_column(at, at, min(WIDEST_COLUMN, max(12, len(series.name) + 2)))
        self.sheet.write_string(0, at, series.name, self.bold)


@contextmanager
def _excel(path: Path, name: str) -> Iterator[TableWriter]:
    import xlsxwriter

    sheets: list[_Sheet] = []

    def add_sheet(title: str | None, advice: str) -> None:
        sheets.append(_Sheet(book, title, name, advice))
        stack.callback(sheets[-1].sheet.row_data_fh.close)

    def write_second(frame: pl.DataFrame) -> None:
        if len(sheets) == 1:
            add_sheet(
                SECOND_SHEET,
                f'The sheet "{SECOND_SHEET}" needs more. Write a .csv or .parquet file, or give '
                "fewer rows.",
            )
        # Excel counts from 1, and its first row is the header.
        sheets[1].append(frame.with_columns(pl.first().cast(pl.Int64) + sheets[0].rows + 2))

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
        add_sheet(None, "Write a .csv or .parquet file.")
        yield TableWriter(sheets[0].append, write_second)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
