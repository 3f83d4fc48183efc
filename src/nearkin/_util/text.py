"""Words a user's text for messages and terminals, where it must stay text."""

from collections.abc import Callable, Iterable, Sequence

# Control characters, and the marks that reorder the text around them.
_ACTIVE = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: chr(code).encode("unicode_escape").decode() for code in _ACTIVE}
# The characters of a text in a terminal's table, and where there is room for an excerpt.
WIDEST_CELL, EXCERPT = 60, 240


def printable(text: str) -> str:
    """The text on one line, with each control character written as its escape."""
    return text.translate(_ESCAPES)


def quote(text: str) -> str:
    """A user's text, quoted and cut short for a message."""
    return f'"{printable(clipped(text))}"'


def format_list(texts: Iterable[str], most: int = 8, show: Callable[[str], str] = quote) -> str:
    """The first few texts, and how many more there are. Pass `show=str` for no quotes."""
    items = list(texts)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(show, items[:most])) + more


def pluralize(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def format_quantity(value: float) -> str:
    """A measured quantity for people: four digits, or all its whole ones, such as 23,450."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def column_title(name: str) -> str:
    """A column's name for people. One that is only a position says so."""
    return f"column {name}" if name.isdecimal() and len(name) < 4 else name


def format_table(rows: Sequence[Sequence[str]], align: str = "<") -> list[str]:
    """The lines of a table. `align` has "<" or ">" for each column; its last sign repeats."""
    cells = [[clipped(printable(cell)) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        spaces = " " * (widths[place] - display_width(cell))
        return cell + spaces if align[min(place, len(align) - 1)] == "<" else spaces + cell

    return ["".join(f"  {padded(*cell)}" for cell in enumerate(row)).rstrip() for row in cells]


def display_width(text: str) -> int:
    """The terminal cells that the text takes: two for each Chinese character."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def clipped(text: str, most: int = WIDEST_CELL) -> str:
    """The text, cut short if it is too wide for a cell."""
    return text if len(text) <= most else text[: most - 3] + "..."
