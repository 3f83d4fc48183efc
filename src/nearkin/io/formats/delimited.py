"""Text tables: cells between separators, or aligned with spaces.

Polars parses each block. It pads short rows and knows no line numbers, so its result is used only
when the block is provably regular. Any other block goes through the standard library's reader.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np
import polars as pl

from nearkin._util.text import pluralize, quote
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.cells import is_missing
from nearkin.io.dialect import (
    NO_SEPARATOR,
    SEPARATOR_NAMES,
    SEPARATORS,
    find_quote,
    find_separator,
    first_lines,
    separator_of_texts,
    spaces_to_tabs,
    tokenize,
)
from nearkin.io.header import Header, find_header
from nearkin.io.input import Input
from nearkin.io.options import SPACES
from nearkin.io.stream import Stream, Undecodable, joined, undecodable
from nearkin.io.table import HEAD_ROWS, Chunk, Table, text_frame
from nearkin.io.values import is_value

_HEAD_BYTES = 2**20
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_CLOSING_FENCE = re.compile(rb"\n```\s*\Z")
_END = "\0end\0\n"


class _OpenQuote(Exception):
    """The text ends inside the quoted cell of the row that starts on this line."""


def recognizes(file: Input) -> bool:
    """Any text that no other format has claimed."""
    return True


def _open(file: Input, candidates: Sequence[str]) -> tuple[_Splitter, str, Iterator[bytes], int]:
    """The splitter, the separator in the file, the blocks to split, and their first line."""
    blocks, separator = file.blocks(), file.options.delimiter
    first, line = next(blocks), 1
    if told := _SEPARATOR_LINE.match(first):
        separator = separator or told[1].decode(errors="replace")
        first, line = first[told.end() :], 2
    if first.startswith(b"```"):
        first = _CLOSING_FENCE.sub(b"\n", first)
    end = first.find(b"\n", _HEAD_BYTES) + 1 or len(first)
    sample = first_lines(first[:end].decode())
    mark = find_quote(sample)
    if not separator and file.expected.one_text:
        separator = separator_of_texts(sample, mark, file.expected.columns[0])
    separator = separator or find_separator(sample, mark, candidates)
    name = SEPARATOR_NAMES.get(separator, quote(separator))
    blocks = chain([first], blocks)
    if aligned := separator == SPACES:
        blocks = (spaces_to_tabs(block.decode(), mark).encode() for block in blocks)
    splitter = _Splitter(file.where, "\t" if aligned else separator, name, mark)
    return splitter, separator, blocks, line


def read_ragged(file: Input, separators: Sequence[str]) -> list[tuple[int, list[str]]]:
    """The line and cells of each row that is not blank. Rows may differ in length."""
    splitter, _, blocks, line = _open(file, separators)
    try:
        records = splitter.records(joined(blocks, file.where), line)
        return [(start, row) for start, _, row in records if "".join(row).strip()]
    except _OpenQuote as quote:
        raise splitter.unclosed(quote.args[0]) from None


def read(file: Input) -> Table:
    where, options, stream = file.where, file.options, file.stream
    splitter, separator, blocks, line = _open(file, SEPARATORS)
    first = next(blocks)
    head = splitter.head(first, line)
    if not head:
        raise NearkinError(f"{where} has no rows.\nCheck that the export or download finished.")
    starts, rows = [start for start, _, _ in head], [row for _, _, row in head]
    header = find_header(list(rows), starts, where, options, file.expected)
    notes = header.notes
    if separator == NO_SEPARATOR:
        said = "Each line is one text. If it has several cells, pass "
        notes.append(Message(said, Option("delimiter"), "."))
    elif options.delimiter is None and separator not in ",\t":
        said = f"The cells are separated by {splitter.separator_name}. If not, pass "
        notes.append(Message(said, Option("delimiter"), "."))
    body_line = head[header.start - 1][1] + 1 if header.start else line
    if header.declared.types and not header.declared.roles and header.start == 2:
        body_line += 1  # Orange's row of roles, which is blank.
    # Rows are numbered from below the names, and a row of units or dashes counts.
    number = body_line - head[header.start - 2][1] if header.skipped else 1
    body = first.split(b"\n", body_line - line)[-1]
    sample = [splitter.fitted(row, start, header) for start, _, row in head[header.start :]]

    def chunks(numeric: Collection[str]) -> Iterator[Chunk]:
        rest = chain([body], blocks)
        return splitter.chunks(rest, body_line, number, header, set(numeric), stream)

    frame = text_frame(sample, header.names)
    table = Table(where, header.names, frame, chunks, header.named, notes)
    return replace(table, separator=separator, declared=header.declared)


@dataclass(frozen=True)
class _Splitter:
    where: str
    separator: str
    separator_name: str
    quote: str

    def records(self, block: bytes, line: int) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, last line and cells of each row of a block that starts on `line`."""
        source = io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", newline="\n")
        pending: list[str] = []

        def remembered() -> Iterator[str]:
            for text in chain(source, [_END]):
                pending.append(text)
                yield text

        try:
            for row in tokenize(remembered(), self.separator, self.quote):
                if pending[-1] is _END:
                    if len(pending) > 1:
                        raise _OpenQuote(line)
                    return
                if len(pending) > 1 and self.swallows_rows(pending, row):
                    raise self.unclosed(line)
                yield line, line + len(pending) - 1, row
                line += len(pending)
                pending.clear()
        except csv.Error:
            if len(pending) > 1:
                raise self.unclosed(line) from None
            raise NearkinError(
                f"{self.where}, line {line}: a cell is longer than {csv.field_size_limit():,} "
                "characters, which is the limit.\nShorten it, or pass the right ",
                Option("delimiter"),
                ".",
            ) from None

    def swallows_rows(self, lines: list[str], row: list[str]) -> bool:
        """Whether a row of several lines is really a stray quote and the rows up to the next.

        Either the quoting is then malformed, or each line has its numbers where the row has them.
        """
        try:
            next(tokenize(lines, self.separator, self.quote, strict=True))
        except csv.Error:
            return True
        split = [text.split(self.separator) for text in lines]
        if any(len(cells) != len(row) for cells in split):
            return False
        valued = [at for at, cell in enumerate(row) if "\n" not in cell and is_value(cell)]
        filled = ([cells[at] for at in valued if not is_missing(cells[at])] for cells in split)
        return all(cells and all(map(is_value, cells)) for cells in filled)

    def unclosed(self, line: int) -> NearkinError:
        return NearkinError(
            f"{self.where}, line {line}: a quotation mark opens a cell and is not closed.\n"
            f"Close it. Inside a quoted cell, write a quotation mark twice ({self.quote * 2})."
        )

    def head(self, block: bytes, line: int) -> list[tuple[int, int, list[str]]]:
        head: list[tuple[int, int, list[str]]] = []
        filled = (record for record in self.records(block, line) if "".join(record[2]).strip())
        try:
            for record in islice(filled, HEAD_ROWS):
                head.append(record)
        except _OpenQuote as quote:
            if len(head) < 2:
                raise self.unclosed(quote.args[0]) from None
        return head

    def fitted(self, row: list[str], line: int, header: Header) -> list[str]:
        """The row with one cell for each name. Only empty cells under no name may differ."""
        width = len(header.names)
        if len(row) == width:
            return row
        if len(row) >= header.required and not "".join(row[width:]).strip():
            return (row + [""] * width)[:width]
        others = "the header has" if header.named else "the others have"
        advice = (
            "Add the missing cells, empty where a value is not known"
            if len(row) < width
            else "Remove the extra cells, or put quotes round a cell that holds a separator"
        )
        if len(row) == 1:
            advice = f"Delete it if it is a heading or a footnote. Otherwise {advice.lower()}"
        raise NearkinError(
            f"{self.where}, line {line}: this row has {pluralize(len(row), 'cell')}, but {others} "
            f"{header.required}. It starts {quote(row[0])}.\n"
            f"{advice}. If cells are not separated by {self.separator_name}, pass ",
            Option("delimiter"),
            ".",
        )

    def chunks(
        self,
        blocks: Iterator[bytes],
        line: int,
        number: int,
        header: Header,
        numeric: set[str],
        stream: Stream,
    ) -> Iterator[Chunk]:
        """The rows of the blocks. The first starts on `line`, and has this `number`."""
        carried = b""
        parse = partial(self.regular, names=header.names, numeric=numeric)
        try:
            for block, frame, done in _one_ahead(blocks, parse, stream):
                if carried:
                    block, frame, carried = carried + block, None, b""
                if frame is not None:
                    steps = np.arange(frame.height)
                    yield Chunk(frame, line + steps, number + steps, done)
                    line, number = line + frame.height, number + frame.height
                    continue
                rows, places, after = [], [], line
                try:
                    for start, last, row in self.records(block, line):
                        after = last + 1
                        if len(row) == len(header.names) > 1 or "".join(row).strip():
                            rows.append(self.fitted(row, start, header))
                            places.append((start, number))
                        number += 1
                except _OpenQuote:
                    carried = block.split(b"\n", after - line)[-1]
                line = after
                lines, numbers = np.array(places, np.int64).reshape(-1, 2).T.copy()
                yield Chunk(text_frame(rows, header.names), lines, numbers, done)
        except Undecodable as error:
            raise undecodable(self.where, line + carried.count(b"\n"), error) from None
        if carried:
            raise self.unclosed(line)

    def regular(self, block: bytes, names: list[str], numeric: set[str]) -> pl.DataFrame | None:
        """The block as a frame, if each of its lines is one row with a cell for each name."""
        mark = self.separator.encode()
        quoted = self.quote.encode() in block
        if len(mark) > 1 or not block or (quoted and not _plainly_quoted(block, mark, self.quote)):
            return None
        frame = self._parsed(block, names, numeric)
        if frame is None and numeric:
            frame = self._parsed(block, names, set())
        if frame is None or (quoted and frame.height != _count(block, b"\n")):
            return None
        if frame[names[-1]].null_count():
            # No row is too long, so none is short if the separators add up.
            inside = 0
            if quoted:
                texts = (s for s in frame.iter_columns() if s.dtype == pl.String)
                inside = sum(
                    int(s.str.count_matches(self.separator, literal=True).sum()) for s in texts
                )
            if _count(block, mark) - inside != frame.height * (len(names) - 1):
                return None
        return frame

    def _parsed(self, block: bytes, names: list[str], numeric: set[str]) -> pl.DataFrame | None:
        types = {name: pl.Float64 if name in numeric else pl.String for name in names}
        try:
            return pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote,
                schema=types,
            )
        except pl.exceptions.PolarsError:
            return None


def _one_ahead(
    blocks: Iterator[bytes], parse: Callable[[bytes], pl.DataFrame | None], stream: Stream
) -> Iterator[tuple[bytes, pl.DataFrame | None, float | None]]:
    """Each block, its frame and the share done. A block is parsed while the next one is read."""
    with ThreadPoolExecutor(2) as pool:
        waiting: list[tuple[bytes, Callable[[], pl.DataFrame | None], float | None]] = []
        try:
            for block in blocks:
                alone = not waiting and stream.done == 1  # It is not worth starting a thread.
                frame: Callable[[], pl.DataFrame | None]
                frame = partial(parse, block) if alone else pool.submit(parse, block).result
                waiting.append((block, frame, stream.done))
                if len(waiting) > 1:
                    block, frame, done = waiting.pop(0)
                    yield block, frame(), done
        except Undecodable:
            # The caller counts the lines before the fault.
            yield from ((block, frame(), done) for block, frame, done in waiting)
            raise
        yield from ((block, frame(), done) for block, frame, done in waiting)


def _count(block: bytes, byte: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == byte[0]))


def _plainly_quoted(block: bytes, separator: bytes, quote: str) -> bool:
    """Whether quotation marks come in pairs that stand right round a cell, or doubled inside."""
    codes = np.frombuffer(block, np.uint8)
    marks = np.flatnonzero(codes == ord(quote))
    if len(marks) % 2:
        return False
    # The block ends with a line feed, which is what position -1 finds before a first mark.
    beside = np.concatenate([codes[marks[::2] - 1], codes[marks[1::2] + 1]])
    return bool(((beside == separator[0]) | (beside == ord("\n")) | (beside == ord(quote))).all())
