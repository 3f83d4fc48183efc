"""A table as a format hands it over: names, and chunks of cells whose kinds are not yet known."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearkin._util.text import format_list, pluralize
from nearkin.data import Bools, Ints
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import as_text, tidy
from nearkin.io.declared import Declared
from nearkin.io.options import ReadOptions, positions

# A table that is read whole takes 8 bytes a cell, so this many fill 8 GB.
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 100_000
# Rows at the top of a table from which its header and the notation of new rows are judged.
HEAD_ROWS = 200


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, and where each is in its source."""

    frame: pl.DataFrame
    # The line or row that a message names, counted from the top of the file.
    lines: Ints
    # As `Dataset.numbers`.
    numbers: Ints
    # The share of the source that has been read, where its size is known.
    done: float | None = None
    blank_rows: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    def filter(self, keep: Bools) -> Chunk:
        frame = self.frame.filter(pl.Series(keep))
        return replace(self, frame=frame, lines=self.lines[keep], numbers=self.numbers[keep])

    def slice(self, start: int, length: int) -> Chunk:
        frame, part = self.frame.slice(start, length), slice(start, start + length)
        return replace(self, frame=frame, lines=self.lines[part], numbers=self.numbers[part])

    def without_blank_rows(self) -> Chunk:
        blank = np.ones(len(self), dtype=bool)
        for series in self.frame.iter_columns():
            if series.dtype != pl.String and not series.null_count():
                return self
            if series.dtype == pl.String:
                blank &= (series.str.strip_chars() == "").fill_null(True).to_numpy()
            else:
                blank &= series.is_null().to_numpy()
            if not blank.any():
                return self
        return replace(self.filter(~blank), blank_rows=self.blank_rows + int(blank.sum()))


@dataclass
class Table:
    """An open table. `chunks` can be called once.

    It takes the columns that the caller will use only as numbers, which a text format may then
    parse at once. Every other cell of a text format comes as written.
    """

    where: str
    names: list[str]
    head: pl.DataFrame
    chunks: Callable[[Collection[str]], Iterator[Chunk]]
    named: bool = True
    notes: list[str] = field(default_factory=list)
    # What the numbers in `Chunk.lines` count.
    unit: str = "line"
    separator: str = ""
    # The decimal mark, where the format fixes it.
    decimal: str | None = None
    declared: Declared = field(default_factory=Declared)

    @classmethod
    def whole(cls, where: str, frame: pl.DataFrame, lines: Ints, unit: str = "line") -> Table:
        """A table that is already in memory, and from which no row was left out."""
        return cls.of(where, Chunk(frame, lines, np.arange(1, len(lines) + 1), 1.0), unit)

    @classmethod
    def of(cls, where: str, chunk: Chunk, unit: str) -> Table:
        """A table of one chunk."""
        head = chunk.frame.head(HEAD_ROWS)
        return cls(where, head.columns, head, lambda _: iter([chunk]), unit=unit)

    def plainly_numeric(self, names: Iterable[str]) -> list[str]:
        """Those of the columns whose first cells are all plain numbers, written as text."""
        return [
            name
            for name in names
            if (text := self.head[name]).dtype == pl.String
            and text.cast(pl.Float64, strict=False).null_count() == text.null_count() < len(text)
        ]

    def matching(self, names: Iterable[str], pattern: str) -> list[str]:
        """Those of the columns of text that have the regular expression in their first cells.

        The cells are searched as one text, with a line feed before each.
        """
        search = re.compile(pattern).search
        return [name for name in names if search(self._head_texts.get(name, ""))]

    @cached_property
    def _head_texts(self) -> dict[str, str]:
        texts = (text for text in self.head.get_columns() if text.dtype == pl.String)
        return {text.name: "\n".join(["", *filter(None, text.to_list())]) for text in texts}

    def collect(self, numeric: list[str]) -> Chunk:
        """Every row that is not blank, in one chunk."""
        chunks, count = [], 0
        for chunk in self.chunks(numeric):
            if len(chunk := chunk.without_blank_rows()):
                chunks.append(chunk)
                check_size(self.where, count := count + len(chunk), len(self.names))
        if not chunks:
            raise self.no_rows()
        frames = [chunk.frame for chunk in chunks]
        schemas = [frame.schema for frame in frames if len(frames) > 1]
        for name in self.names if schemas else ():
            types = {schema[name] for schema in schemas}
            if len(types) > 1:
                numbers = all(dtype.is_numeric() or dtype == pl.Null for dtype in types)
                for at, frame in enumerate(frames):
                    series = frame[name].cast(pl.Float64) if numbers else as_strings(frame[name])
                    frames[at] = frame.with_columns(series)
        return Chunk(
            pl.concat(frames, rechunk=False),
            np.concatenate([chunk.lines for chunk in chunks]),
            np.concatenate([chunk.numbers for chunk in chunks]),
        )

    def renamed(self, names: list[str]) -> Table:
        new, old = (
            dict(zip(self.names, names, strict=True)),
            dict(zip(names, self.names, strict=True)),
        )

        def chunks(numeric: Collection[str]) -> Iterator[Chunk]:
            for chunk in self.chunks([old[name] for name in numeric]):
                yield replace(chunk, frame=chunk.frame.rename(new))

        head, declared = self.head.rename(new), self.declared.renamed(new)
        return replace(self, names=names, head=head, chunks=chunks, declared=declared)

    def with_given_names(self, options: ReadOptions) -> Table:
        if not options.names:
            return self
        given = list(options.names)
        spare = self.head.get_columns()[len(given) :]
        if len(given) > len(self.names) or any(s.null_count() < len(s) for s in spare):
            raise NearkinError(
                Option("names"),
                f" gives {pluralize(len(given), 'name')}, but {self.where} has "
                f"{pluralize(len(self.names), 'column')}.\nGive one name for each column.",
            )
        names = unique_names(given + [""] * len(spare), self.notes)
        return replace(self.renamed(names), named=True)

    def place(self, line: int) -> str:
        return f"{self.where}, {self.unit} {line}"

    def no_rows(self) -> NearkinError:
        return NearkinError(
            f"{self.where} has column names but no rows.\nAdd rows, or pass ",
            Option("header", False),
            " if its first line is one.",
        )


def unique_names(written: Sequence[str], notes: list[str]) -> list[str]:
    """Names for the columns: its position for one with none, and "x.1" for a second "x"."""
    tidied = [" ".join(tidy(text).splitlines()) for text in written]
    # Polars would take these names for patterns that match other columns.
    tidied = [f"[{name}]" if re.fullmatch(r"\*|\^.*\$", name) else name for name in tidied]
    wanted = [name or at for name, at in zip(tidied, positions(len(tidied)), strict=True)]
    reserved = set(tidied)
    names: dict[str, None] = {}
    copies: dict[str, int] = {}
    repeated = []
    for given, base in zip(tidied, wanted, strict=True):
        name = base
        while name in names or (name != given and name in reserved):
            copies[base] = copies.get(base, 0) + 1
            name = f"{base}.{copies[base]}"
        names[name] = None
        if given and name != given:
            repeated.append(name)
    if repeated:
        notes.append(f"Columns that repeat an earlier name are called {format_list(repeated)}.")
    return list(names)


def check_size(where: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise NearkinError(
            f"{where} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.\n"
            "Keep only the columns that matter."
        )
    if rows * columns > MAX_CELLS:
        raise NearkinError(
            f"{where} holds more than {MAX_CELLS:,} cells, the limit for a table in memory.\n"
            "Use a part of it."
        )


def as_strings(series: pl.Series) -> pl.Series:
    """Any column as text. 3.0 is "3", and a date has no time if that is midnight."""
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Datetime, pl.Object):
        return pl.Series(series.name, [as_text(v) or None for v in series.to_list()], pl.String)
    return series.cast(pl.String)


def text_frame(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pl.DataFrame:
    """Rows of equal length as a frame of text, with null for an empty cell."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(
        [
            pl.Series(name, list(column) if all(column) else [c or None for c in column], pl.String)
            for name, column in zip(names, columns, strict=True)
        ]
    )
