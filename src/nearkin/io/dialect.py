"""Cuts delimited text into cells, and finds the separator that does so best."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from nearkin.io.options import SPACES, match_names

# In the order that breaks a tie.
SEPARATORS = ("\t", ";", ",", "|", "，", SPACES)
SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", SPACES: "spaces"}
# ASCII's unit separator, which cuts no line of ordinary text.
NO_SEPARATOR = "\x1f"
# Lines of texts are a table only if this share of them have equally many cells.
_EVEN_SHARE = 0.9
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 100_000
_SINGLY_QUOTED = re.compile(r"(?:^|[,;\t|] *|(?<=[\d']) +)'[^']*'(?:$|[,;\t|]| +[\d'])")
# A cell with a separator inside it was probably cut in the wrong place, unless it is a number.
_WELL_CUT = re.compile(r'[^,;\t|"]*|[+-]?\d[\d.,\s]*\d(?:[eE][+-]?\d+)?')


def spaces_to_tabs(text: str, quote: str) -> str:
    """Text whose columns are aligned with spaces, with one tab between cells instead."""
    word = re.compile(rf"{quote}(?:[^{quote}]|{quote}{quote})*{quote}(?!\S)|\S+")
    split = word.findall if quote in text else str.split
    return "\n".join(["\t".join(split(line)) for line in text.split("\n")])


def tokenize(
    lines: Iterable[str], separator: str, quote: str, *, strict: bool = False
) -> Iterator[list[str]]:
    """The cells of each row. A quoted cell may span lines. Raises `csv.Error`."""
    return csv.reader(
        lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict
    )


def _rows(lines: list[str], separator: str, quote: str) -> list[list[str]]:
    if separator == SPACES:
        lines, separator = [spaces_to_tabs(line, quote) for line in lines], "\t"
    try:
        return list(tokenize(lines, separator, quote))
    except csv.Error:
        return [line.split(separator) for line in lines]


def _agreement(rows: list[list[str]]) -> tuple[float, int]:
    """The share of rows that have the commonest width above one, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0.0, 1
    count, width = max((count, width) for width, count in widths.items())
    return count / len(rows), width


def first_lines(text: str) -> list[str]:
    """The lines from which the quotation mark and the separator are judged."""
    lines: list[str] = []
    size = 0
    for line in text.split("\n", 10 * _SAMPLE_LINES)[:-1]:
        if line.strip() and not line.startswith(("#", "```")):
            lines.append(line)
            size += len(line)
        if len(lines) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(lines) > 5):
            break
    return lines


def find_quote(lines: list[str]) -> str:
    """A single quote if it stands round a cell in most lines, and no cell starts with a double."""
    single = sum(bool(_SINGLY_QUOTED.search(line)) for line in lines if "'" in line)
    double = any(re.search(r'(?:^|[,;\t|]) *"', line) for line in lines if '"' in line)
    return "'" if single and 2 * single >= len(lines) and not double else '"'


def separator_of_texts(lines: list[str], quote: str, name: str) -> str:
    """The separator of a file that has the column of texts `name`, and maybe no other."""
    separator = find_separator(lines, quote, [one for one in SEPARATORS if one not in " ，"])
    rows = _rows(lines, separator, quote)
    if rows and match_names([name], rows[0]):
        return separator if len(rows[0]) > 1 else NO_SEPARATOR
    return separator if len(rows) > 2 and _agreement(rows)[0] >= _EVEN_SHARE else NO_SEPARATOR


def find_separator(lines: list[str], quote: str, candidates: Sequence[str]) -> str:
    """The separator that cuts the lines into equally many, cleanly cut cells."""
    scores, shapes = {}, {}
    text = "".join(lines)
    for separator in candidates:
        occurs = len(text.split(None, 1)) > 1 if separator == SPACES else separator in text
        rows = _rows(lines, separator, quote) if occurs else []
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
