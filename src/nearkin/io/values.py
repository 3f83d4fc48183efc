"""Tells a cell that holds a value from one that holds a word, such as a column's name."""

from functools import lru_cache

from nearkin.io.cells import read_date, read_number, split_unit
from nearkin.io.times import read_clock, read_duration


def is_value(text: str) -> bool:
    """Whether the cell is a number, with or without a unit, a date, a time or a duration."""
    if len(text) < 16 and text.isascii() and text.removeprefix("-").replace(".", "", 1).isdigit():
        return True
    if not any(map(str.isdigit, text[:16])):
        return False
    return _is_written_value(text)


@lru_cache(maxsize=64)  # Each cell of a header is asked about several times.
def _is_written_value(text: str) -> bool:
    if read_number(split_unit(text)[0]) is not None or read_date(text, "dmy") is not None:
        return True
    return read_clock(text) is not None or read_duration(text) is not None
