"""Where the glyphs and signs of a picture lie."""

from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle of a picture's pixels, in Pillow's order. The right and bottom are excluded."""

    left: int
    top: int
    right: int
    bottom: int

    def holds_middle_of(self, other: "Box") -> bool:
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x < self.right and self.top <= y < self.bottom


class Symbol(NamedTuple):
    """A glyph, or a sign between glyphs."""

    box: Box
    line: int = 1  # Counted from the top.
    confidence: float = 1.0  # The probability that this ink, and no more or less, is one symbol.
    sign: str | None = None  # "." or "-"; None for a glyph.
    touching: bool = False  # It was cut from a neighbour.


class Layout(NamedTuple):
    """The symbols of a picture in reading order, and the boxes of ink that was not read."""

    symbols: tuple[Symbol, ...] = ()
    unread: tuple[Box, ...] = ()
