"""A format is two functions and an entry in `FORMATS`."""

from types import SimpleNamespace

import numpy as np

import nearkin
from nearkin.io import formats
from nearkin.io.input import content_lines
from nearkin.io.table import Table, text_frame


def recognizes(file):
    return file.first_block.startswith(b"#pairs")


def read(file):
    lines, contents = zip(*content_lines(file.text(), "#"), strict=True)
    rows = [dict(pair.split("=") for pair in content.split()) for content in contents]
    frame = text_frame([list(row.values()) for row in rows], list(rows[0]))
    return Table.whole(file.where, frame, np.array(lines))


def test_a_listed_format_is_read_like_any_other(saved):
    pairs = SimpleNamespace(recognizes=recognizes, read=read)
    formats.FORMATS.insert(-1, pairs)
    try:
        data = nearkin.read(saved("#pairs\nx=1.5 class=a\nx=2.5 class=b\n"))
    finally:
        formats.FORMATS.remove(pairs)
    assert (data.rows.tolist(), data.y.tolist()) == ([[1.5], [2.5]], ["a", "b"])
