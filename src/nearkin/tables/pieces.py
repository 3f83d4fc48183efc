"""Cuts a Parquet table into runs of rows that separate processes can read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearkin.data import Array, Dataset, Schema
from nearkin.io.formats.parquet import (
    declarations,
    explained,
    parquet_files,
    read_parquet,
    scan_part,
)
from nearkin.io.options import Col, ReadOptions, Source
from nearkin.io.table import Chunk, Table
from nearkin.tables.new_rows import NewRows
from nearkin.tables.training import training_rows


class Piece(NamedTuple):
    """`length` rows of a file from `start`, after `before` rows of the whole table."""

    file: Path
    folder: Path
    start: int
    length: int
    before: int
    width: int

    @property
    def cells(self) -> int:
        return self.length * self.width

    def frame(self) -> pl.DataFrame:
        with explained(self.file):
            return scan_part(self.file, self.folder).slice(self.start, self.length).collect()

    def read(
        self,
        schema: Schema,
        options: ReadOptions,
        keep: Sequence[Col] = (),
        classes: Sequence[Any] | Array | None = None,
    ) -> Dataset:
        """The rows under a model's schema, with their labels if `classes` is given."""
        steps = np.arange(1, self.length + 1)
        chunk = Chunk(self.frame(), self.start + steps, self.before + steps)
        table = Table.of(str(self.file), chunk, "row").with_given_names(options)
        labelled = classes is not None
        rows = NewRows(table, schema, options, keep, labelled, () if classes is None else classes)
        return rows.dataset(next(table.chunks(())), [])


def is_parquet_folder(source: Source) -> bool:
    return Path(source).is_dir() and bool(parquet_files(Path(source)))


def cut(source: Source, cells: int) -> list[Piece]:
    """Each file of a folder in equal pieces of at most about this many cells."""
    folder = Path(source).absolute()
    width = len(read_parquet(folder, str(source), streamed=True).names)
    pieces, before = [], 0
    for file in parquet_files(folder):
        height = scan_part(file, folder).select(pl.len()).collect().item()
        count = min(height, -(-height * width // cells))
        for part in range(count):
            start, stop = height * part // count, height * (part + 1) // count
            pieces.append(Piece(file, folder, start, stop - start, before + start, width))
        before += height
    return pieces


def read_first(source: Source, pieces: list[Piece], rows: int, options: ReadOptions) -> Dataset:
    """The table's first rows, read as training rows, to decide what its columns are."""
    first = [p._replace(length=min(p.length, rows - p.before)) for p in pieces if p.before < rows]
    frames = [piece.frame() for piece in first] or [pl.DataFrame()]
    frame = pl.concat([part[frames[0].columns] for part in frames], how="vertical_relaxed")
    table = Table.whole(str(source), frame, np.arange(1, len(frame) + 1), "row")
    if frame.is_empty():
        raise table.no_rows()
    table.declared = declarations(pieces[0].file, pieces[0].folder)
    return training_rows(
        table.with_given_names(options),
        options,
        partial=len(first) < len(pieces) or first[-1] != pieces[-1],
    )
