"""A Parquet file, or a folder of them that makes one table."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from nearkin._util.text import format_list
from nearkin.errors import NearkinError
from nearkin.io.archive import natural_order
from nearkin.io.input import Input
from nearkin.io.table import HEAD_ROWS, Chunk, Table, check_size

# Each slice is a scan of its own, so that no memory map outlives it.
SLICE_CELLS = 2_000_000


def recognizes(file: Input) -> bool:
    return file.stream.start.startswith(b"PAR1\x15")


def read(file: Input) -> Table:
    return read_parquet(file.path or file.stream.read(), file.where, streamed=file.streamed)


def parquet_files(folder: Path) -> list[Path]:
    """The parts of a table in order, without hidden files and the markers that Spark leaves."""
    parts = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        parts += [
            Path(parent, name)
            for name in files
            if name.lower().endswith((".parquet", ".parq", ".pq")) and name[0] not in "._"
        ]
    return sorted(parts, key=lambda part: natural_order(part.as_posix()))


@contextmanager
def explained(where: object) -> Iterator[None]:
    """Turn a failure to read Parquet into one plain message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        panic = isinstance(error, pl.exceptions.PanicException)
        reason = "its content is inconsistent" if panic else str(error).partition("\n")[0]
        raise NearkinError(
            f"Cannot read {where} as Parquet: {reason}.\n"
            "If it is damaged or unfinished, copy or write it again."
        ) from None


def read_parquet(source: Path | bytes, where: str, *, streamed: bool) -> Table:
    folder = source if isinstance(source, Path) and source.is_dir() else None
    parts: list[Path | bytes] = [source] if folder is None else [*parquet_files(folder)]
    if not parts:
        raise NearkinError(
            f"{where} is a folder with no pictures and no Parquet files.\n"
            "Give the file that holds the table."
        )
    names: list[str] = []
    scans = []
    for part in parts:
        name = where if folder is None else part
        with explained(name):
            scan = scan_part(part, folder)
            own = scan.collect_schema().names()
            height = scan.select(pl.len()).collect().item()
        names = names or own
        if differing := sorted({*own} ^ {*names}):
            raise NearkinError(
                f"{name!s} and {parts[0]!s} differ in the columns {format_list(differing)}.\n"
                "The files of one table need the same columns."
            )
        scans.append((name, part, height))
    total = sum(height for *_, height in scans)
    check_size(where, 1 if streamed else total, len(names))

    def slices(size: int) -> Iterator[Chunk]:
        before = 0
        for name, part, height in scans:
            for start in range(0, height, size):
                with explained(name):
                    frame = scan_part(part, folder).slice(start, size).collect()
                lines = np.arange(before + 1, before + frame.height + 1)
                before += frame.height
                yield Chunk(
                    frame if frame.columns == names else frame[names], lines, before / total
                )

    def chunks(_: Collection[str]) -> Iterator[Chunk]:
        return slices(max(1, SLICE_CELLS // max(1, len(names)) if streamed else total))

    first = next(slices(HEAD_ROWS), None)
    head = pl.DataFrame(schema=names) if first is None else first.frame
    return Table(where, names, head, chunks, unit="row")


def scan_part(part: Path | bytes, folder: Path | None) -> pl.LazyFrame:
    if isinstance(part, bytes):
        return pl.scan_parquet(io.BytesIO(part))
    scan = pl.scan_parquet(part.absolute(), glob=False, hive_partitioning=False)
    # A partitioned table keeps some columns in its folders' names, as in "year=2024".
    for step in () if folder is None else part.relative_to(folder).parts[:-1]:
        name, sign, value = map(unquote, step.partition("="))
        if sign and name not in scan.collect_schema():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            scan = scan.with_columns(pl.lit(cell, dtype=pl.String).alias(name))
    return scan
