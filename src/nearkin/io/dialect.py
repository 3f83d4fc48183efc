"""Cuts delimited text into cells, and finds the separator that does so best."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from nearkin.io.options import SPACES

# In the order that breaks a tie.
SEPARATORS = ("\t", ";", ",", "|", "，", SPACES)
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", SPACES: "spaces"}
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 100_000
_WORD = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
# A cell with a separator inside it was probably cut in the wrong place, unless it is a number.
_WELL_CUT = re.compile(r'[^,;\t|"]*|[+-]?\d[\d.,\s]*\d(?:[eE][+-]?\d+)?')


def spaces_to_tabs(text: str) -> str:
    """Text whose columns are aligned with spaces, with one tab between cells instead."""
    split = _WORD.findall if '"' in text else str.split
    return "\n".join(["\t".join(split(line)) for line in text.split("\n")])


def tokenize(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    """The cells of each row. A quoted cell may span lines. Raises `csv.Error`."""
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    if separator == SPACES:
        lines, separator = list(map(spaces_to_tabs, lines)), "\t"
    try:
        return list(tokenize(lines, separator))
    except csv.Error:
        return [line.split(separator) for line in lines]


def _agreement(rows: list[list[str]]) -> tuple[float, int]:
    """The share of rows that have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, 1
    count, width = max((count, width) for width, count in widths.items())
    return count / len(rows), width


def find_separator(text: str, candidates: Sequence[str] = SEPARATORS) -> str:
    """The separator that cuts the first lines into equally many, cleanly cut cells."""
    lines: list[str] = []
    size = 0
    for line in text.split("\n", 10 * _SAMPLE_LINES)[:-1]:
        if line.strip() and not line.startswith(("#", "```")):
            lines.append(line)
            size += len(line)
        if len(lines) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(lines) > 5):
            break
    scores, shapes = {}, {}
    for separator in candidates:
        rows = _rows(lines, separator)
        share, _ = shapes[separator] = _agreement(rows)
        if share > (0.5 if separator == SPACES else 0.3):
            cells = [cell for row in rows[-10:] for cell in row[:50]]
            clean = sum(bool(_WELL_CUT.fullmatch(cell.strip('"'))) for cell in cells) / len(cells)
            # Spaces also stand inside cells, so they must do clearly better to be chosen.
            scores[separator] = share + clean / 2 - (0.3 if separator == SPACES else 0)
    best = max(scores, key=scores.__getitem__, default=",")
    share, width = shapes[best]
    if best == "\t" and share < 1 and shapes.get(SPACES) == (1.0, width):
        return SPACES  # Some rows have two tabs to keep the columns aligned.
    return best
