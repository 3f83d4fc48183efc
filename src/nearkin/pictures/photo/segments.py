"""Finds the glyphs in a photo or drawing, and redraws each as a data set would hold it.

The constants were set on photos and drawings made up from training digits. Lengths are shares of
the height of the writing unless they say otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nearkin.data import Array, Pixels
from nearkin.pictures.photo.ink import find_ink
from nearkin.pictures.scans import centre, resize, stroke_width

# A mark is a connected run of pixels above WEAK, some of which are above STRONG.
WEAK, STRONG = 70, 140
MAX_MARKS = 300  # The heaviest are kept, which bounds the work on a picture of clutter.
FEW = 8  # Only so many of the heaviest can be a frame, or be framed.
# Of the picture's shorter side. Anything below the first is dust, as is a blot below the second.
SMALLEST, SMALLEST_BLOT = 0.015, 0.06
NEAR = 0.4  # A mark this near belongs to the same writing.
CRACK = 0.1  # A gap this narrow may be a break in a stroke.
TALL = 0.55  # A mark this tall can be a glyph of its own,
SHORT = 0.35  # and so can one this tall that does not fit with another.
PEN = 0.13  # Data sets have 0.12 to 0.19; drawings are read equally well from 0.09 to 0.16.
WORKING_SIDE = 96  # Pixels, at which a stroke is thickened.


@dataclass(frozen=True)
class Mark:
    """Some connected runs of ink, and the box around them."""

    labels: tuple[int, ...]
    area: int
    mass: float  # The area, with faint ink counting for less.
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

    @property
    def box(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def blot(self) -> bool:
        """Whether it is a dot and no stroke."""
        return self.area > 0.6 * self.size**2

    def __add__(self, other: "Mark") -> "Mark":
        rows = min(self.top, other.top), max(self.bottom, other.bottom)
        columns = min(self.left, other.left), max(self.right, other.right)
        return Mark(
            self.labels + other.labels,
            self.area + other.area,
            self.mass + other.mass,
            *rows,
            *columns,
        )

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
    glyphs = _glyphs(_writing(marks, ink.shape)) if (marks := _unframed(marks, labels)) else []
    glyphs = _mended(glyphs, labels)
    if glyphs and not split:
        glyphs = [sum(glyphs[1:], glyphs[0])]
    crops = []
    for glyph in glyphs:
        box = np.s_[
            max(glyph.top - 1, 0) : glyph.bottom + 1, max(glyph.left - 1, 0) : glyph.right + 1
        ]
        if glyph.size >= max(3, (SMALLEST_BLOT if glyph.blot else SMALLEST) * min(picture.shape)):
            own = ndimage.binary_dilation(np.isin(labels[box], glyph.labels))
            crops.append(ink[box] * own)
    return crops


def redraw(crop: Pixels, shape: tuple[int, int], extent: int) -> Pixels:
    """A glyph `extent` pixels large in a black frame, with strokes at least PEN of that wide."""
    scale = WORKING_SIDE / max(crop.shape)
    large = resize(crop, *(max(1, round(side * scale)) for side in crop.shape))
    # Each part of a stroke is judged against the strongest ink near it, as pressure varies.
    nearby = ndimage.maximum_filter(large, WORKING_SIDE // 8).clip(min=large.max() // 3)
    solid = np.pad(large > nearby // 2, WORKING_SIDE // 4)
    if not solid.any():
        return np.zeros(shape, np.uint8)
    drawn = solid * np.uint8(255)
    missing = (PEN * WORKING_SIDE - stroke_width(drawn[None])[0]) / (1 - PEN)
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


def _marks(ink: Pixels) -> tuple[Array, list[Mark]]:
    inked = ink > WEAK
    labels, count = ndimage.label(inked, np.ones((3, 3)))
    if not count:
        return labels, []
    owners, levels = labels[inked], ink[inked]
    masses = np.bincount(owners, np.square(levels / 255), count + 1)
    masses[np.bincount(owners[levels > STRONG], minlength=count + 1) == 0] *= 0.25
    areas, boxes = np.bincount(owners).tolist(), ndimage.find_objects(labels)
    marks = []
    for label in np.argsort(-masses, kind="stable")[: min(count, MAX_MARKS)].tolist():
        rows, columns = boxes[label - 1]
        marks.append(
            Mark(
                (label,),
                areas[label],
                masses[label],
                rows.start,
                rows.stop,
                columns.start,
                columns.stop,
            )
        )
    return labels, marks


def _unframed(marks: list[Mark], labels: Array) -> list[Mark]:
    """The marks, less any box or ring around the writing and any long, straight line beside it."""

    def frames(outer: Mark) -> bool:
        others = [
            m for m in marks[:FEW] if m is not outer and m.size > 0.12 * outer.size and not m.blot
        ]
        long = outer.height > 0.75 * labels.shape[0] or outer.width > 0.75 * labels.shape[1]
        if (
            long
            and outer.mass < 0.02 * outer.size**2
            and min(outer.height, outer.width) < 0.08 * outer.size
        ):
            return any(
                min(m.height, m.width) > 0.15 * m.size and m.size < 0.7 * outer.size for m in others
            )
        inner = [m for m in others if (m + outer).box == outer.box]
        if not inner:
            return False
        within = ndimage.binary_fill_holes(labels[outer.box] == outer.labels[0])
        return bool(np.isin([m.labels[0] for m in inner], labels[outer.box][within]).any())

    return [mark for mark in marks[:FEW] if not frames(mark)] + marks[FEW:]


def _writing(marks: list[Mark], shape: tuple[int, ...]) -> list[Mark]:
    """The marks of the line of writing that the weightiest mark is in."""

    def weight(mark: Mark) -> float:
        """Mass, of which little counts at the edge, where the desk and the binding are."""
        if mark.top > 0 and mark.left > 0 and mark.bottom < shape[0] and mark.right < shape[1]:
            return mark.mass
        central = mark.left < shape[1] / 2 < mark.right and mark.top < shape[0] / 2 < mark.bottom
        return mark.mass * (0.5 if central else 0.1)

    def belongs(mark: Mark) -> bool:
        size = max(line.height, main.size // 2)
        if mark.mass < 0.02 * main.mass:  # A crumb of a broken stroke, or dust.
            return mark.mass > 0.004 * main.mass and any(mark.gap(c) < 0.08 * size for c in chosen)
        if mark.height > 3 * size:
            return False
        level = -mark.down(line) > 0.5 * min(mark.height, line.height)
        fills = main.height > 0.5 * shape[0]  # Then the edge is no sign of clutter.
        if (
            level
            and mark.height > SHORT * size
            and (mark.mass if fills else weight(mark)) > 0.06 * main.mass
        ):
            return True
        upright = all(0.3 * m.height < m.width < m.height for m in (mark, main))
        if mark.down(line) > 0.1 * size and upright and mark.height > 0.7 * size:
            return False  # Another line of writing.
        return any(mark.gap(other) < NEAR * size for other in chosen)

    line = main = max(marks, key=weight)
    chosen, rest = [main], {mark.labels: mark for mark in marks if mark is not main}
    while more := [mark for mark in rest.values() if belongs(mark)]:
        chosen += [rest.pop(mark.labels) for mark in more]
        line = sum(more, line)
    return chosen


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
        near = part.gap(home) < NEAR * height
        fits = near and (home + part).width < 1.2 * height
        if part.height > SHORT * height and not fits:
            whole.append(part)
        elif near:
            whole[whole.index(home)] = home + part
    return sorted(whole, key=lambda glyph: glyph.left + glyph.right)


def _mended(glyphs: list[Mark], labels: Array) -> list[Mark]:
    """Join neighbours whose ink all but touches and that are narrow together, as a cracked 0 is."""
    mended = glyphs[:1]
    for glyph in glyphs[1:]:
        both = mended[-1] + glyph
        if both.width < 0.9 * both.height:
            apart = ndimage.distance_transform_edt(~np.isin(labels[both.box], glyph.labels))
            if apart[np.isin(labels[both.box], mended[-1].labels)].min() < CRACK * both.height:
                mended[-1] = both
                continue
        mended.append(glyph)
    return mended


def _one_glyph(a: Mark, b: Mark) -> bool:
    """Whether two marks lie above each other, or are the close halves of a narrow glyph."""
    both = a + b
    if -a.across(b) > 0.6 * min(a.width, b.width):
        return True
    if a.across(b) < 0.1 * both.height and -a.down(b) < 0.35 * min(a.height, b.height):
        return True  # The bar of a 5, set above and to the side.
    uneven = min(a.height, b.height) < 0.75 * both.height
    return a.across(b) < 0.1 * both.height and both.width < (1.0 if uneven else 0.7) * both.height
