"""A Parquet file, or a folder of them that makes one table."""

from __future__ import annotations

import base64
import io
import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from nearkin._util.text import format_list
from nearkin.errors import NearkinError
from nearkin.io.archive import natural_order
from nearkin.io.declared import Declared, Role, Type
from nearkin.io.input import Input
from nearkin.io.table import HEAD_ROWS, Chunk, Table, check_size

# Each slice is a scan of its own, so that no memory map outlives it.
SLICE_CELLS = 2_000_000
# These formats keep deleted rows in their Parquet files, and say in a log which ones count.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_OFFSET = re.compile(rb"[+-]\d\d:(?!00)\d\d")


def recognizes(file: Input) -> bool:
    return file.stream.start.startswith(b"PAR1\x15")


def read(file: Input) -> Table:
    return read_parquet(file.path or file.stream.read(), file.where, streamed=file.streamed)


def parquet_files(folder: Path) -> list[Path]:
    """The parts of a table in order, without hidden files and the markers that Spark leaves."""
    parts = []
    _refuse_logged(folder.resolve().parent)
    for parent, folders, files in os.walk(folder):
        _refuse_logged(Path(parent))
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        parts += [
            Path(parent, name)
            for name in files
            if name.lower().endswith((".parquet", ".parq", ".pq")) and name[0] not in "._"
        ]
    return sorted(parts, key=lambda part: natural_order(part.as_posix()))


def _refuse_logged(folder: Path) -> None:
    for log, name in _LOGS.items():
        if any(folder.glob(log)):
            raise NearkinError(
                f"{folder} is a table in the {name} format, whose files also hold deleted rows.\n"
                "Export its current rows as plain Parquet, and give that."
            )


@contextmanager
def explained(where: object) -> Iterator[None]:
    """Turn a failure to read Parquet into one plain message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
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
                ordered = frame if frame.columns == names else frame[names]
                yield Chunk(ordered, lines, lines, before / total)

    def chunks(_: Collection[str]) -> Iterator[Chunk]:
        return slices(max(1, SLICE_CELLS // max(1, len(names)) if streamed else total))

    first = next(slices(HEAD_ROWS), None)
    head = pl.DataFrame(schema=names) if first is None else first.frame
    with explained(where):
        declared = declarations(parts[0], folder)
    return Table(where, names, head, chunks, unit="row", declared=declared)


def declarations(part: Path | bytes, folder: Path | None) -> Declared:
    """The index that pandas wrote, the keys of partitions, and the columns of categories."""
    stored, schema = (
        scan_part(part, None).collect_schema(),
        scan_part(part, folder).collect_schema(),
    )
    roles: dict[str, Role] = {name: "partition" for name in schema if name not in stored}
    try:
        index = json.loads(_metadata(part)["pandas"])["index_columns"]
        roles.update((name, "id") for name in stored if name in index)
    except (KeyError, TypeError, ValueError):
        pass  # Another program wrote the file.
    types: dict[str, Type] = {
        name: "category" for name, dtype in stored.items() if dtype in (pl.Categorical, pl.Enum)
    }
    return Declared(types, roles)


def _metadata(part: Path | bytes) -> dict[str, str]:
    with io.BytesIO(part) if isinstance(part, bytes) else part.open("rb") as file:
        return pl.read_parquet_metadata(file)


def _scan(part: Path | bytes) -> pl.LazyFrame:
    """The file, with times in UTC where their zone is an offset such as +05:30."""
    offsets = _OFFSET.search(base64.b64decode(_metadata(part).get("ARROW:schema", "") + "=="))
    if offsets:
        # Polars knows only offsets of whole hours, and has no other way to let the rest pass.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    source = io.BytesIO(part) if isinstance(part, bytes) else part.absolute()
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    for name, dtype in scan.collect_schema().items() if offsets else ():
        if isinstance(dtype, pl.Datetime) and _OFFSET.match((dtype.time_zone or "").encode()):
            in_utc = pl.col(name).to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
            scan = scan.with_columns(in_utc)
    return scan


def scan_part(part: Path | bytes, folder: Path | None) -> pl.LazyFrame:
    scan = _scan(part)
    if isinstance(part, bytes):
        return scan
    # A partitioned table keeps some columns in its folders' names, as in "year=2024".
    for step in () if folder is None else part.relative_to(folder).parts[:-1]:
        name, sign, value = map(unquote, step.partition("="))
        if sign and name not in scan.collect_schema():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            scan = scan.with_columns(pl.lit(cell, dtype=pl.String).alias(name))
    return scan
