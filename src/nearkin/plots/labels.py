"""Fits users' names into a figure: measured as drawn, and cut so that no two become alike."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from nearkin._util.text import display_width, printable
from nearkin.plots.fonts import families_for

TICK_POINTS, POINTS_PER_INCH = 8.5, 72
# The least space between two level tick labels, in inches.
TICK_GAP = 0.08
# A name that was cut keeps at least this many letters of the part in which it differs.
LEAST_LETTERS = 10


def truncate(value: object, most: int = 28) -> str:
    """A user's text on one line, no wider than `most` Latin letters, cut in the middle."""
    text = printable(str(value))
    if display_width(text) <= most:
        return text
    keep = min(most, len(text)) - 1
    while (
        display_width(cut := f"{text[: keep - keep // 3]}…{text[len(text) - keep // 3 :]}") > most
    ):
        keep -= 1
    return cut


def abbreviate(values: Iterable[object], most: int = 28) -> list[str]:
    """Each name as `truncate` cuts it, but names that would look alike keep what sets them apart.

    Such names can come out a little wider than `most`.
    """
    names = [printable(str(value)) for value in values]
    short = {name: truncate(name, most) for name in names}
    by_start = defaultdict(list)
    for name, cut in short.items():
        if cut != name:
            by_start[cut[: len(cut) // 2]].append(name)
    for alike in by_start.values():
        shared = commonprefix(alike)  # noqa: RUF071 (These are no paths.)
        if len(alike) > 1 and shared:
            # Start at a word, if one starts just before the names part.
            word = shared.rfind(" ", -LEAST_LETTERS // 2) + 1
            start = word or len(shared)
            head = _head(shared[:start], most // 3)
            room = max(LEAST_LETTERS, most - display_width(head))
            rests = abbreviate((name[start:] for name in alike), room)
            short |= {name: head + rest for name, rest in zip(alike, rests, strict=True)}
    if len(set(short.values())) < len(short):
        short = {name: f"{cut} ({at})" for at, (name, cut) in enumerate(short.items(), 1)}
    return [short[name] for name in names]


def _head(text: str, most: int) -> str:
    kept = text[:most]
    while display_width(kept) > most:
        kept = kept[:-1]
    return text if kept == text else f"{kept.rstrip()}…"


def widest(texts: Iterable[str], points: float = TICK_POINTS) -> float:
    """The width in inches of the widest text, in the fonts that will draw it."""
    texts = list(texts)
    with warnings.catch_warnings(action="ignore"):  # The whole figure warns of missing letters.
        font = FontProperties(families_for("".join(texts)), size=points)
        widths = [text_to_path.get_text_width_height_descent(t, font, False)[0] for t in texts]
    return max(widths, default=0.0) / POINTS_PER_INCH


def tick_rotation(names: list[str], inches: float) -> dict[str, Any]:
    """Text properties that tilt the labels of an x axis of this length, if they would touch."""
    if (widest(names) + TICK_GAP) * len(names) <= inches:
        return {}
    return {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
