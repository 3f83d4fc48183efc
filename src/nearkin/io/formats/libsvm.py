"""The sparse text format of LIBSVM."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin._util.text import quote
from nearkin.errors import NearkinError
from nearkin.io.cells import number
from nearkin.io.input import Input, content_lines
from nearkin.io.options import positions
from nearkin.io.table import Table, check_size

_START = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*|[+-]?\d+[ \t]*)?\n)*+[ \t]*"
    rb"(?:[+-]?[\d.]+(?:(?:,\d+)+|[eE][+-]?\d+)?[ \t]+)?"
    rb"(?:qid:\d+[ \t]+)?(?:(?:0|[1-9]\d*):[+-]?[\d.]+(?:[eE][+-]?\d+)?[ \t]*)++(?:#[^\n]*)?\n"
)


def recognizes(file: Input) -> bool:
    return file.options.delimiter is None and bool(_START.match(file.first_block))


def read(file: Input) -> Table:
    """Rows such as "+1 1:0.7 3:-1". Columns are named by index, and the label is "label"."""
    from sklearn.datasets import load_svmlight_file

    text, where, expected = file.text(), file.where, file.expected
    lines, labels, rows = [], [], []
    for line, content in content_lines(text, "#"):
        label, *rest = content.split(None, 1)
        if "," in label and ":" not in label:
            raise NearkinError(
                f"{where}, line {line}: this row has several labels, {quote(label)}, and a model "
                "predicts one.\nGive each row one label, or make one file for each label."
            )
        lines.append(line)
        labels.append(None if ":" in label else label)
        rows.append("0 " + (content if ":" in label else "".join(rest)))

    def load(some: list[str]) -> Any:
        return load_svmlight_file(io.BytesIO("\n".join(some).encode()), zero_based=True)[0]

    try:
        matrix = load(rows)
    except (ValueError, OverflowError):
        at = next((at for at, row in enumerate(rows) if not _is_sparse_row(row)), 0)
        raise NearkinError(
            f"{where}, line {lines[at]}: this is not a LIBSVM row.\n"
            "After the label, write index:number for each value, with the indices rising."
        ) from None
    # An index that no row uses is a column of zeros, which new rows may well have.
    known = [int(name) for name in expected.columns if name.isdecimal()]
    width = max([matrix.shape[1], *(index + 1 for index in known)])
    check_size(where, len(rows), width - 1)
    matrix.resize(len(rows), width)
    first = 0 if 0 in known or (matrix.indices == 0).any() else 1
    frame = pl.from_numpy(
        matrix[:, first:].toarray(), ["0", *positions(width - 1)][first:], orient="row"
    )
    if any(labels):
        name = (
            expected.optional if expected.optional and expected.optional not in frame else "label"
        )
        frame.insert_column(0, pl.Series(name, labels, dtype=pl.String))
    return replace(Table.whole(where, frame, np.array(lines)), decimal=".")


def _is_sparse_row(row: str) -> bool:
    pairs = [pair.partition(":") for pair in row.partition("#")[0].split()[1:] if "qid" not in pair]
    if not all(
        i.isdecimal() and len(i) < 10 and "," not in v and number(v, ".") is not None
        for i, _, v in pairs
    ):
        return False
    indices = [int(index) for index, _, _ in pairs]
    return indices == sorted(set(indices))
