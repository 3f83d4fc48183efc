"""A result that is laid out once, as lines and tables, and shown as text or as HTML."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from nearkin._util.html import html_table, html_text
from nearkin._util.text import format_table, printable


class Grid(NamedTuple):
    """A table of text whose first row is the heading. For `align`, see `format_table`."""

    rows: Sequence[Sequence[str]]
    align: str = "<"


# A line, which may be empty, or a table.
Block: TypeAlias = str | Grid


def as_lines(blocks: Iterable[Block]) -> list[str]:
    """Each line is passed on as it is, so that a message keeps its options."""
    return [line for b in blocks for line in (format_table(*b) if isinstance(b, Grid) else [b])]


def as_plain(blocks: Iterable[Block]) -> str:
    return "\n".join(map(printable, as_lines(blocks)))


def as_html(blocks: Iterable[Block]) -> str:
    parts = (
        html_table(block.rows) if isinstance(block, Grid) else f"<p>{html_text(block.strip())}</p>"
        for block in blocks
        if block
    )
    return f"<div>{''.join(parts)}</div>"
