"""Finds the glyphs in a photo or drawing, and redraws each as a data set would hold it.

Lengths are shares of the height of the writing unless they say otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nearkin.data import Array, Pixels
from nearkin.pictures.photo.ink import find_ink
from nearkin.pictures.scans import centre, resize, resize_longer_side, stroke_width

# Components are of the pixels above WEAK. One with none above STRONG has a quarter of the mass.
WEAK, STRONG = 70, 140
MAX_COMPONENTS = 300  # The heaviest are kept, which bounds the work on a picture of clutter.
FEW = 8  # Only so many of the heaviest can be a frame, or be framed.
# Of the picture's shorter side. Anything below the first is dust, as is a dot below the second.
SMALLEST, SMALLEST_DOT = 0.015, 0.06
NEAR = 0.4  # A component this near belongs to the same writing.
CRACK = 0.1  # A gap this narrow may be a break in a stroke.
TALL = 0.55  # A component this tall can be a glyph of its own,
SHORT = 0.35  # and so can one this tall that does not fit with another.
STROKE_WIDTH = (
    0.13  # Data sets have 0.12 to 0.19; drawings are read equally well from 0.09 to 0.16.
)
WORKING_SIDE = 96  # Pixels, at which a stroke is thickened.


@dataclass(frozen=True)
class Component:
    """One or more connected components of the ink, and their bounding box."""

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
    def is_dot(self) -> bool:
        """Whether it is a dot and no stroke."""
        return self.area > 0.6 * self.size**2

    def __add__(self, other: "Component") -> "Component":
        rows = min(self.top, other.top), max(self.bottom, other.bottom)
        columns = min(self.left, other.left), max(self.right, other.right)
        sums = self.labels + other.labels, self.area + other.area, self.mass + other.mass
        return Component(*sums, *rows, *columns)

    def across(self, other: "Component") -> int:
        """The gap between the boxes from left to right; negative where they overlap."""
        return max(self.left, other.left) - min(self.right, other.right)

    def down(self, other: "Component") -> int:
        """The gap between the boxes from top to bottom; negative where they overlap."""
        return max(self.top, other.top) - min(self.bottom, other.bottom)

    def gap(self, other: "Component") -> int:
        return max(self.across(other), self.down(other))


def find_glyphs(picture: Pixels, *, split: bool) -> list[Pixels]:
    """The picture's main line of writing, as light ink on black cropped to its box.

    With `split` there is a crop for each glyph, from left to right. A blank picture gives none.
    """
    ink = find_ink(picture)
    labels, parts = _connected_components(ink)
    glyphs = (
        _group_into_glyphs(_main_line(parts, ink.shape))
        if (parts := _without_frames(parts, labels))
        else []
    )
    glyphs = _join_broken_glyphs(glyphs, labels)
    if glyphs and not split:
        glyphs = [sum(glyphs[1:], glyphs[0])]
    crops = []
    for glyph in glyphs:
        box = np.s_[
            max(glyph.top - 1, 0) : glyph.bottom + 1, max(glyph.left - 1, 0) : glyph.right + 1
        ]
        if glyph.size >= max(3, (SMALLEST_DOT if glyph.is_dot else SMALLEST) * min(picture.shape)):
            own = ndimage.binary_dilation(np.isin(labels[box], glyph.labels))
            crops.append(ink[box] * own)
    return crops


def redraw(crop: Pixels, shape: tuple[int, int], extent: int) -> Pixels:
    """A glyph `extent` pixels large in a black frame, with thin strokes thickened."""
    large = resize_longer_side(crop, WORKING_SIDE)
    # Each part of a stroke is judged against the strongest ink near it, as pressure varies.
    nearby = ndimage.maximum_filter(large, WORKING_SIDE // 8).clip(min=large.max() // 3)
    solid = np.pad(large > nearby // 2, WORKING_SIDE // 4)
    if not solid.any():
        return np.zeros(shape, np.uint8)
    drawn = solid * np.uint8(255)
    missing = (STROKE_WIDTH * WORKING_SIDE - stroke_width(drawn[None])[0]) / (1 - STROKE_WIDTH)
    if missing > 1:
        beyond = ndimage.distance_transform_edt(~solid) - missing / 2
        drawn = ((1 - beyond).clip(0, 1) * 255).astype(np.uint8)
    drawn = drawn[ndimage.find_objects((drawn > 0).view(np.uint8))[0]]
    return _fit_to_frame(drawn, shape, extent)


def _fit_to_frame(glyph: Pixels, shape: tuple[int, int], extent: int) -> Pixels:
    """The glyph is framed before it is reduced, so that its proportions are not rounded."""
    scale = max(max(glyph.shape) / extent, glyph.shape[0] / shape[0], glyph.shape[1] / shape[1])
    small = resize(centre(glyph[None], *(int(np.ceil(n * scale)) for n in shape))[0], *shape)
    return (small * np.uint16(255) // max(1, small.max())).astype(np.uint8)


def _connected_components(ink: Pixels) -> tuple[Array, list[Component]]:
    inked = ink > WEAK
    labels, count = ndimage.label(inked, np.ones((3, 3)))
    if not count:
        return labels, []
    pixel_labels, levels = labels[inked], ink[inked]
    masses = np.bincount(pixel_labels, np.square(levels / 255), count + 1)
    masses[np.bincount(pixel_labels[levels > STRONG], minlength=count + 1) == 0] *= 0.25
    areas, boxes = np.bincount(pixel_labels).tolist(), ndimage.find_objects(labels)
    parts = []
    for label in np.argsort(-masses, kind="stable")[: min(count, MAX_COMPONENTS)].tolist():
        rows, columns = boxes[label - 1]
        box = rows.start, rows.stop, columns.start, columns.stop
        parts.append(Component((label,), areas[label], masses[label], *box))
    return labels, parts


def _without_frames(parts: list[Component], labels: Array) -> list[Component]:
    """The components, less any box or ring around the writing and any long line beside it."""

    def frames(outer: Component) -> bool:
        others = [
            m for m in parts[:FEW] if m is not outer and m.size > 0.12 * outer.size and not m.is_dot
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

    return [part for part in parts[:FEW] if not frames(part)] + parts[FEW:]


def _main_line(parts: list[Component], shape: tuple[int, ...]) -> list[Component]:
    """The components of the line of writing that the heaviest one is in."""

    def weight(part: Component) -> float:
        """Mass, of which little counts at the edge, where the desk and the binding are."""
        if part.top > 0 and part.left > 0 and part.bottom < shape[0] and part.right < shape[1]:
            return part.mass
        central = part.left < shape[1] / 2 < part.right and part.top < shape[0] / 2 < part.bottom
        return part.mass * (0.5 if central else 0.1)

    def belongs(part: Component) -> bool:
        size = max(line.height, main.size // 2)
        if part.mass < 0.02 * main.mass:  # A crumb of a broken stroke, or dust.
            return part.mass > 0.004 * main.mass and any(part.gap(c) < 0.08 * size for c in chosen)
        if part.height > 3 * size:
            return False
        level = -part.down(line) > 0.5 * min(part.height, line.height)
        fills = main.height > 0.5 * shape[0]  # Then the edge is no sign of clutter.
        if (
            level
            and part.height > SHORT * size
            and (part.mass if fills else weight(part)) > 0.06 * main.mass
        ):
            return True
        upright = all(0.3 * m.height < m.width < m.height for m in (part, main))
        if part.down(line) > 0.1 * size and upright and part.height > 0.7 * size:
            return False  # Another line of writing.
        return any(part.gap(other) < NEAR * size for other in chosen)

    line = main = max(parts, key=weight)
    chosen, rest = [main], {part.labels: part for part in parts if part is not main}
    while more := [part for part in rest.values() if belongs(part)]:
        chosen += [rest.pop(part.labels) for part in more]
        line = sum(more, line)
    return chosen


def _group_into_glyphs(parts: list[Component]) -> list[Component]:
    """Join the components that are parts of one glyph, and order the glyphs from left to right."""
    glyphs: list[Component] = []
    for part in sorted(parts, key=lambda part: (-part.size, part.left, part.top)):
        stacked = [g for g in glyphs if _one_glyph(g, part)]
        if stacked:
            nearest = min(stacked, key=part.across)
            glyphs[glyphs.index(nearest)] = nearest + part
        else:
            glyphs.append(part)
    height = max(glyph.height for glyph in glyphs)
    whole = [glyph for glyph in glyphs if glyph.height >= TALL * height]
    for piece in (glyph for glyph in glyphs if glyph.height < TALL * height):
        nearest = min(whole, key=piece.gap)
        near = piece.gap(nearest) < NEAR * height
        fits = near and (nearest + piece).width < 1.2 * height
        if piece.height > SHORT * height and not fits:
            whole.append(piece)
        elif near:
            whole[whole.index(nearest)] = nearest + piece
    return sorted(whole, key=lambda glyph: glyph.left + glyph.right)


def _join_broken_glyphs(glyphs: list[Component], labels: Array) -> list[Component]:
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


def _one_glyph(a: Component, b: Component) -> bool:
    """Whether two components lie above each other, or are the close halves of a narrow glyph."""
    both = a + b
    if -a.across(b) > 0.6 * min(a.width, b.width):
        return True
    if a.across(b) < 0.1 * both.height and -a.down(b) < 0.35 * min(a.height, b.height):
        return True  # The bar of a 5, set above and to the side.
    uneven = min(a.height, b.height) < 0.75 * both.height
    return a.across(b) < 0.1 * both.height and both.width < (1.0 if uneven else 0.7) * both.height
