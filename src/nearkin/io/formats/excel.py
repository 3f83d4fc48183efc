"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import re
import zipfile
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nearkin._util.text import format_list, quote
from nearkin.data import Ints
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.archive import DAMAGE, open_zip
from nearkin.io.cells import EITHER_WAY
from nearkin.io.header import Expected, Row, find_header, row_of_names
from nearkin.io.input import Input
from nearkin.io.options import ReadOptions, find_column
from nearkin.io.stream import BLOCK_BYTES
from nearkin.io.table import HEAD_ROWS, Chunk, Table
from nearkin.io.times import DAY, format_duration

if TYPE_CHECKING:
    import fastexcel

# A sheet is held as a full rectangle, 32 bytes a cell, however few of its cells are filled.
MAX_SHEET_CELLS = 200_000_000
_WIDE_CELL = re.compile(rb" r=[\"']([A-Z]{2,3})\d")
# A time or a duration is a number of days, which fastexcel writes as a date soon after day 0.
_DATE, _EARLY_DATE = r"^\d{4}-\d\d-\d\d( |$)", r"^(1899|19[012]\d)-\d\d-\d\d( |$)"
_OPEN_DOCUMENT_TIME = r"^PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S$"
_ROW = re.compile(rb"row r=[\"'](\d+)")


def recognizes(file: Input) -> bool:
    return file.stream.start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read(file: Input) -> Table:
    import fastexcel

    data, where, options = file.stream.read(), file.where, file.options
    if data.startswith(b"PK"):
        _check_workbook(data, where)
    try:
        book = fastexcel.read_excel(data)
        sheet, frame = _sheet(book, where, options, file.expected)
    except fastexcel.FastExcelError:
        raise NearkinError(
            f"{where} is not a workbook that can be read: it is damaged, protected by a password "
            "or another kind of file.\nSave it again as .xlsx or .csv."
        ) from None
    notes: list[str] = []
    if len(book.sheet_names) > 1:
        where = f"{where}, sheet {quote(sheet)}"
        if options.sheet is None:
            others = format_list(name for name in book.sheet_names if name != sheet)
            start = f"Read the sheet {quote(sheet)}. To read {others}, pass "
            notes.append(Message(start, Option("sheet"), "."))
    lines = np.arange(1, frame.height + 1)
    chunk = Chunk(frame, lines, lines).without_blank_rows()
    if not len(chunk):
        raise NearkinError(f"{where} is empty.\nPut a table in it, or pass ", Option("sheet"), ".")
    rows = _first_rows(chunk.frame)
    header = find_header(rows, chunk.lines[:HEAD_ROWS].tolist(), where, options, file.expected)
    body = chunk.frame[header.start :]
    body.columns = header.names
    body = pl.DataFrame([_without_midnight(series) for series in body.iter_columns()])
    lines = chunk.lines[header.start :]
    times = _times(book, sheet, body, lines)
    if any(series.str.contains(EITHER_WAY).any() for series in body):
        # Read as booleans, stored numbers have a value and typed text has none.
        stored = _load(book, sheet, "boolean").to_polars()[lines - 1]
        body = pl.DataFrame(list(map(_beyond_doubt, body, stored)))
    body = body.with_columns(times)
    above = header.start - header.skipped
    numbers = lines - (chunk.lines[above - 1] if above else 0)
    blank = int(numbers.max(initial=0)) - len(numbers) - header.skipped
    table = Table.of(where, Chunk(body, lines, numbers, 1.0, max(0, blank)), "row")
    return replace(table, named=header.named, notes=notes + header.notes, declared=header.declared)


def _first_rows(frame: pl.DataFrame) -> list[Row]:
    return [[cell or "" for cell in row] for row in frame.head(HEAD_ROWS).rows() if any(row)]


def _sheet(
    book: fastexcel.ExcelReader, where: str, options: ReadOptions, expected: Expected
) -> tuple[str, pl.DataFrame]:
    """The chosen sheet, or the first visible one with the expected table. Every cell is text."""
    names = book.sheet_names
    if options.sheet is not None:
        names = [find_column(options.sheet, names, where, Option("sheet"))]
    ranked = []
    for name in names:
        sheet = _load(book, name, "string")
        ranked.append((_rank(sheet, expected if len(names) > 1 else Expected()), sheet))
        if all(ranked[-1][0]):
            break
    if not ranked or not (sheet := max(ranked, key=lambda pair: pair[0])[1]).width:
        return (names or [""])[0], pl.DataFrame()
    numbers = _load(book, sheet.name, "float")
    pairs = zip(sheet.to_polars(), numbers.to_polars(), strict=True)
    return sheet.name, pl.DataFrame([_exact(text, number) for text, number in pairs])


def _load(book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _rank(sheet: fastexcel.ExcelSheet, expected: Expected) -> tuple[bool, ...]:
    fits = not expected.named or row_of_names(_first_rows(sheet.to_polars()), expected) is not None
    return sheet.width > 0, sheet.visible == "visible", fits, min(sheet.width, sheet.height) > 1


def _exact(text: pl.Series, number: pl.Series) -> pl.Series:
    """fastexcel writes numbers with nine decimals, so those that lost digits are written again."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(rounded, text) if rounded.any() else text


def _beyond_doubt(text: pl.Series, stored: pl.Series) -> pl.Series:
    """The column in a form in which a stored 1.125 cannot be taken for 1,125 as typed in German."""
    doubtful = (text.str.contains(EITHER_WAY) & stored.is_not_null()).fill_null(False)
    if not doubtful.any():
        return text
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == stored.null_count() == text.null_count():
        return numbers
    return (text + "0").zip_with(doubtful, text)


def _without_midnight(text: pl.Series) -> pl.Series:
    """Dates without the midnight that fastexcel adds to them."""
    return text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")


def _times(
    book: fastexcel.ExcelReader, sheet: str, body: pl.DataFrame, lines: Ints
) -> list[pl.Series]:
    """The columns of time or duration cells: as durations if declared so, and else as 9:05:00."""
    found, spans = [], None
    for j, text in enumerate(body):
        if text.str.contains(_OPEN_DOCUMENT_TIME).any():
            found.append(text.str.replace(_OPEN_DOCUMENT_TIME, "${1}:${2}:${3}"))
        early = text.str.contains(_EARLY_DATE).fill_null(False)
        if not early.any() or early.sum() < text.str.contains(_DATE).sum():
            continue
        spans = _load(book, sheet, "duration").to_polars()[lines - 1] if spans is None else spans
        span = spans.to_series(j).alias(text.name)
        if not len(rows := span.is_not_null().arg_true()):
            continue  # These dates were typed as text.
        first = book.load_sheet(
            sheet, header_row=None, skip_rows=int(lines[rows[0]]) - 1, n_rows=1, use_columns=[j]
        )
        declared = first.selected_columns[0].dtype == "duration"
        seconds = span.dt.total_milliseconds() / 1000
        if declared and span.null_count() == text.null_count():
            found.append(span)
        elif declared or (seconds < DAY).any():
            cells = zip(text, seconds, strict=True)
            written = [cell if value is None else format_duration(value) for cell, value in cells]
            found.append(pl.Series(text.name, written, pl.String))
    return found


def _check_workbook(data: bytes, where: str) -> None:
    with open_zip(data, where) as archive:
        members = archive.infolist()
        if not any(m.filename.startswith(("xl/", "content.xml")) for m in members):
            raise NearkinError(
                f"{where} is a zip that holds neither pictures nor a workbook.\n"
                "Unpack it, and give the table inside."
            )
        try:
            largest = max(_rectangle(archive, member) for member in members)
        except (*DAMAGE, RuntimeError, ValueError):
            raise NearkinError(f"{where} is damaged.\nSave or copy it again.") from None
    if largest > MAX_SHEET_CELLS:
        raise NearkinError(
            f"{where} has a sheet that spans over {MAX_SHEET_CELLS:,} cells, which is the limit.\n"
            "Delete the cells far outside the table, or save it as CSV."
        )


def _rectangle(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """About how many cells a sheet spans. Reading a member also proves its stated size."""
    rows, columns = 0, 26
    with archive.open(member) as file:
        while piece := file.read(BLOCK_BYTES):
            if "worksheets/" in member.filename:
                rows = max([rows, *map(int, _ROW.findall(piece))])
                for letters in set(_WIDE_CELL.findall(piece)):
                    at = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
                    columns = max(columns, at)
    return rows * columns
