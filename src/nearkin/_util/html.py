"""The HTML that a notebook shows."""

from collections.abc import Sequence
from html import escape


def html_text(text: str) -> str:
    """Text that stays text. A dollar sign stands alone, as a pair would be typeset as a formula."""
    return escape(text).replace("$", "<span>$</span>")


def html_table(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first row is the heading. Every cell is escaped."""

    def line(tag: str, row: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html_text(cell)}</{tag}>" for cell in row) + "</tr>"

    head = "".join(line("th", row) for row in rows[:1])
    body = "".join(line("td", row) for row in rows[1:])
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
