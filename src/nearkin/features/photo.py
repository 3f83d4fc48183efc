"""Finds the glyphs in a photo or drawing, and redraws each as a data set would hold it.

The constants were set on photos and drawings made up from training digits. Lengths are shares of
the height of the writing unless they say otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nearkin.data import Pixels
from nearkin.features.paper import find_ink
from nearkin.features.scans import centre, resize, stroke_width

# A mark is a connected run of pixels above WEAK, some of which are above STRONG.
WEAK, STRONG = 70, 140
MAX_MARKS = 300  # The heaviest are kept, which bounds the work on a picture of clutter.
SMALLEST = 0.015  # Of the picture's shorter side. Writing below this is dust.
NEAR = 0.3  # A mark this near belongs to the same writing.
TALL = 0.55  # A mark this tall can be a glyph of its own.
WORKING_SIDE = 96  # Pixels, at which a stroke is thickened.


@dataclass(frozen=True)
class Mark:
    """Some connected runs of ink, and the box around them."""

    labels: tuple[int, ...]
    mass: float
    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def size(self) -> int:
        return max(self.height, self.width)

    def __add__(self, other: "Mark") -> "Mark":
        rows = min(self.top, other.top), max(self.bottom, other.bottom)
        columns = min(self.left, other.left), max(self.right, other.right)
        return Mark(self.labels + other.labels, self.mass + other.mass, *rows, *columns)

    def across(self, other: "Mark") -> int:
        """The gap between the boxes from left to right; negative where they overlap."""
        return max(self.left, other.left) - min(self.right, other.right)

    def down(self, other: "Mark") -> int:
        """The gap between the boxes from top to bottom; negative where they overlap."""
        return max(self.top, other.top) - min(self.bottom, other.bottom)

    def gap(self, other: "Mark") -> int:
        return max(self.across(other), self.down(other))


def find_glyphs(picture: Pixels, *, split: bool) -> list[Pixels]:
    """The picture's main line of writing, as light ink on black cropped to its box.

    With `split` there is a crop for each glyph, from left to right. A blank picture gives none.
    """
    ink = find_ink(picture)
    labels, marks = _marks(ink)
    glyphs = _glyphs(_writing(marks, ink.shape)) if marks else []
    if glyphs and not split:
        glyphs = [sum(glyphs[1:], glyphs[0])]
    crops = []
    for glyph in glyphs:
        box = np.s_[max(glyph.top - 1, 0) : glyph.bottom + 1, max(glyph.left - 1, 0) : glyph.right + 1]
        if glyph.size >= max(3, SMALLEST * min(ink.shape)):
            own = ndimage.binary_dilation(np.isin(labels[box], glyph.labels))
            crops.append(ink[box] * own)
    return crops


def redraw(crop: Pixels, shape: tuple[int, int], extent: int, pen: float) -> Pixels:
    """A glyph `extent` pixels large in a black frame, with strokes at least `pen` of that wide."""
    scale = WORKING_SIDE / max(crop.shape)
    large = resize(crop, *(max(1, round(side * scale)) for side in crop.shape))
    # Each part of a stroke is judged against the strongest ink near it, as pressure varies.
    nearby = ndimage.maximum_filter(large, WORKING_SIDE // 8).clip(min=large.max() // 3)
    solid = np.pad(large > nearby // 2, WORKING_SIDE // 4)
    if not solid.any():
        return np.zeros(shape, np.uint8)
    drawn = solid * np.uint8(255)
    missing = (pen * WORKING_SIDE - stroke_width(drawn[None])[0]) / (1 - pen)
    if missing > 1:
        beyond = ndimage.distance_transform_edt(~solid) - missing / 2
        drawn = ((1 - beyond).clip(0, 1) * 255).astype(np.uint8)
    drawn = drawn[ndimage.find_objects((drawn > 0).view(np.uint8))[0]]
    return _framed(drawn, shape, extent)


def _framed(glyph: Pixels, shape: tuple[int, int], extent: int) -> Pixels:
    """The glyph is framed before it is reduced, so that its proportions are not rounded."""
    scale = max(max(glyph.shape) / extent, glyph.shape[0] / shape[0], glyph.shape[1] / shape[1])
    small = resize(centre(glyph[None], *(int(np.ceil(n * scale)) for n in shape))[0], *shape)
    return (small * np.uint16(255) // max(1, small.max())).astype(np.uint8)


def _marks(ink: Pixels) -> tuple[np.ndarray, list[Mark]]:
    inked = ink > WEAK
    labels, count = ndimage.label(inked, np.ones((3, 3)))
    owners, levels = labels[inked], ink[inked]
    masses = np.bincount(owners, np.square(levels / 255), count + 1)
    masses[np.bincount(owners[levels > STRONG], minlength=count + 1) == 0] *= 0.25
    boxes = ndimage.find_objects(labels)
    marks = []
    for label in np.argsort(-masses, kind="stable")[: min(count, MAX_MARKS)].tolist():
        rows, columns = boxes[label - 1]
        marks.append(Mark((label,), masses[label], rows.start, rows.stop, columns.start, columns.stop))
    return labels, marks


def _writing(marks: list[Mark], shape: tuple[int, ...]) -> list[Mark]:
    """The marks of the line of writing that the weightiest mark is in."""

    def weight(mark: Mark) -> float:
        """Mass, of which little counts at the picture's edge, where the desk and the binding are."""
        edges = (mark.top == 0) + (mark.left == 0) + (mark.bottom == shape[0]) + (mark.right == shape[1])
        central = mark.left < shape[1] / 2 < mark.right and mark.top < shape[0] / 2 < mark.bottom
        return mark.mass * (0.5 if central else 0.1) ** min(edges, 1)

    line = main = max(marks, key=weight)
    chosen, rest = [main], [mark for mark in marks if mark is not main]
    while True:
        size = max(line.height, min(main.size, 2 * line.height), main.size // 2)

        def belongs(mark: Mark, line: Mark = line, size: int = size) -> bool:
            if mark.mass < 0.02 * main.mass:
                return mark.mass > 0.004 * main.mass and any(mark.gap(c) < 0.08 * size for c in chosen)
            if mark.height > 3 * size:
                return False
            level = -mark.down(line) > 0.5 * min(mark.height, line.height)
            if level and mark.height > TALL * size and weight(mark) > 0.08 * main.mass:
                return True
            if mark.down(line) > 0 and mark.height > 0.7 * size and (mark + line).height > 2.2 * max(mark.width, main.width) and min(mark.width, main.width) > 0.3 * size:
                return False  # Another line of writing.
            return any(mark.gap(other) < NEAR * size for other in chosen)

        if not (more := [mark for mark in rest if belongs(mark)]):
            return chosen
        chosen += more
        rest = [mark for mark in rest if mark not in more]
        line = sum(more, line)


def _glyphs(marks: list[Mark]) -> list[Mark]:
    """Join the marks that are parts of one glyph, and order the glyphs from left to right."""
    glyphs: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (-mark.size, mark.left, mark.top)):
        stacked = [g for g in glyphs if _one_glyph(g, mark)]
        if stacked:
            home = min(stacked, key=mark.across)
            glyphs[glyphs.index(home)] = home + mark
        else:
            glyphs.append(mark)
    height = max(glyph.height for glyph in glyphs)
    whole = [glyph for glyph in glyphs if glyph.height >= TALL * height]
    for part in (glyph for glyph in glyphs if glyph.height < TALL * height):
        home = min(whole, key=part.gap)
        if part.gap(home) < NEAR * height:
            whole[whole.index(home)] = home + part
    return sorted(whole, key=lambda glyph: glyph.left + glyph.right)


def _one_glyph(a: Mark, b: Mark) -> bool:
    """Whether two marks lie above each other, or are the close halves of a narrow glyph."""
    both = a + b
    if -a.across(b) > 0.6 * min(a.width, b.width):
        return True
    uneven = min(a.height, b.height) < 0.75 * both.height
    return a.across(b) < 0.1 * both.height and both.width < (1.0 if uneven else 0.7) * both.height
