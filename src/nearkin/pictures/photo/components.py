"""Finds the connected components of an ink map, and tells writing from dust and clutter."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nearkin.data import Bools, Pixels
from nearkin.pictures.photo.ink import InkMap
from nearkin.pictures.photo.morphology import close, dilate, erode
from nearkin.pictures.photo.pieces import INKED, Piece, gaps, join, typical

MAX_COMPONENTS = 2000  # The largest are kept, which bounds the work on a picture of clutter.
FEW = 40  # Only so many of the largest are tried as frames.
# Of the picture's shorter side. Writing is larger than the first, and a lone dot than the second.
SMALLEST, SMALLEST_DOT = 0.015, 0.06
EDGE = 0.01  # Of the shorter side: ink this near the edge of a photo's paper may be the desk.
WIDEST = 1.3  # Of its height: a wider component is several glyphs, and says no more of their size.
UNDERLINE = 2.5  # A level, straight stroke this many times as long as the writing is tall.
# As shares of the size of the writing.
SMALL = 0.35  # A plain stroke below this size is no glyph by itself,
SPECK = 0.12  # nor is anything below this.
NEAR = 0.45  # So near to writing, either may be a part of it.
NEAR_SIGN = 0.9  # So near in the same line, either may be a sign.
BLOT = 0.3  # Of the pen's width squared: less ink than this is dust unless it all but touches.
# Scraps of printed lines are thinner than this many pixels. Those that are plain strokes are also
# thinner than this share of their height, or not within this factor of the writing's height.
PALE_PEN, PALE_STEM_PEN, PALE_STEM_HEIGHT = 1.6, 0.04, 1.6


class Components(NamedTuple):
    """The ink of a picture, by how likely it is to be writing. Dust and frames are left out."""

    writing: list[Piece]
    doubtful: list[Piece]  # Faint, or at the edge of the paper.
    stray: list[Piece]  # Too small to be a glyph, and too far from any to be a part of it.
    least: float = 0.0  # The size below which a plain stroke or a blot is no glyph.


def find_components(ink: InkMap) -> Components:
    """The components of an ink map."""
    parts, excess = _connected(ink.levels)
    parts, frames = _without_frames(parts, ink.levels.shape)
    parts, rules = _without_underlines(parts)
    unread = excess + [frame for frame in frames if _holds_more(frame)]
    side = min(ink.levels.shape)
    large = [p for p in parts if p.size >= max(3, _smallest(p) * side)]
    if not large:
        return Components([], [], unread)
    at_edge = set() if ink.paper is None else _at_edge(parts, large, ink.paper)
    clear = {p for p in parts if p not in at_edge and p.levels.max() > ink.faint}
    sure = [p for p in large if p in clear]
    size = typical([min(p.size, WIDEST * p.height) for p in sure or large], sure or large)
    pen = typical([p.pen for p in sure or large], sure or large)
    glyphs = {p for p in large if p.size >= (SMALL if p.is_plain else SPECK) * size}
    writing = [p for p in sure if p in glyphs]
    rest = [p for p in parts if p not in glyphs or p not in clear]
    added = writing
    while added and rest:
        near = _belong(rest, added, size, pen, clear)
        added = [p for p, close in zip(rest, near, strict=True) if close]
        rest = [p for p, close in zip(rest, near, strict=True) if not close]
        writing = writing + added
        added = [p for p in added if p.area > BLOT * pen**2 and p not in at_edge]
    stray = [
        p
        for p in rest
        if p in sure and p not in glyphs and p.size > max(SPECK * size, 3 * pen) and p.pen > pen / 2
    ]
    return Components(
        writing, [p for p in rest if p in glyphs], stray + rules + unread, SMALL * size
    )


def find_pale_writing(ink: InkMap, height: float) -> list[Piece]:
    """The components of the pale ink that look written, beside writing of this height."""
    if ink.pale is None:
        return []

    def written(p: Piece) -> bool:
        if p.is_shaped:
            return p.pen > PALE_PEN
        tall = height / PALE_STEM_HEIGHT < p.height < height * PALE_STEM_HEIGHT
        return tall and p.height > 2 * p.width and p.pen > max(PALE_PEN, PALE_STEM_PEN * p.height)

    return list(filter(written, find_components(InkMap(ink.pale, paper=ink.paper)).writing))


def _smallest(part: Piece) -> float:
    return SMALLEST_DOT if part.area > 0.6 * part.size**2 else SMALLEST


def _belong(
    rest: list[Piece], writing: list[Piece], size: float, pen: float, clear: set[Piece]
) -> Bools:
    """Which of the rest are near enough to the writing to be a broken stroke or a sign."""
    down, across = gaps(rest, writing)
    gap = np.maximum(down, across).min(axis=1)
    blot = np.array([p in clear and p.area > BLOT * pen**2 for p in rest])
    fits = np.array([p.size < 1.2 * size for p in rest])
    in_line = ((down < SPECK * size) & (across < NEAR_SIGN * size)).any(axis=1)
    near: Bools = fits & ((gap < SPECK * size / 2) | (blot & (in_line | (gap < NEAR * size))))
    return near


def _connected(ink: Pixels) -> tuple[list[Piece], list[Piece]]:
    """The components, largest first, and as one piece any that are too many."""
    ink = np.pad(ink, 1)
    inked = ink > INKED
    labels, count = ndimage.label(inked, np.ones((3, 3)))
    areas, slices = np.bincount(labels[inked], minlength=1)[1:], ndimage.find_objects(labels)
    order, parts = np.argsort(-areas, kind="stable") + 1, []
    for label in order[:MAX_COMPONENTS].tolist():
        rows, columns = slices[label - 1]
        box = np.s_[rows.start - 1 : rows.stop + 1, columns.start - 1 : columns.stop + 1]
        core = labels[box] == label
        own = core.copy()
        own[1:] |= core[:-1]
        own[:-1] |= core[1:]
        own[:, 1:] |= core[:, :-1]
        own[:, :-1] |= core[:, 1:]
        corners = rows.start - 1, columns.start - 1, rows.stop - 1, columns.stop - 1
        parts.append(Piece(ink[box] * own, *corners, int(areas[label - 1])))
    if count <= MAX_COMPONENTS:
        return parts, []
    return parts, [Piece.of(ink * np.isin(labels, order[MAX_COMPONENTS:]), -1, -1)]


def _at_edge(parts: list[Piece], large: list[Piece], paper: Bools) -> set[Piece]:
    """The components at the edge of the paper, unless the photo is cropped to its writing."""
    margin, (height, width) = int(EDGE * min(paper.shape)) + 1, paper.shape

    def touches(p: Piece) -> bool:
        top, left, bottom, right = (
            p.top - margin,
            p.left - margin,
            p.bottom + margin,
            p.right + margin,
        )
        inside = top >= 0 and left >= 0 and bottom <= height and right <= width
        return not (inside and paper[top:bottom, left:right].all())

    def weight(p: Piece) -> float:
        central = p.left < width / 2 < p.right and p.top < height / 2 < p.bottom
        return p.area * (1 if p not in found else 0.5 if central else 0.1)

    found = set(filter(touches, parts))
    main = max(large, key=weight)
    if main.height < height / 2 or main.size < min(height, width / 2) * 0.7:
        return found
    return {
        p
        for p in found
        if min(p.bottom, main.bottom) - max(p.top, main.top) < 0.6 * max(p.height, main.height)
    }


def _without_underlines(parts: list[Piece]) -> tuple[list[Piece], list[Piece]]:
    """The components, freed from any line that joins them, and the lines that stand alone."""
    freed = [p for part in parts for p in _off_the_line(part)]
    flat = [p for p in freed if p.width > 2 * UNDERLINE * p.height and p.is_plain]
    others = [p for p in freed if p not in flat]
    if not flat or not any(p.is_shaped for p in others):
        return freed, []
    longest = UNDERLINE * typical([p.height for p in others], others)
    rules = [p for p in flat if p.width > longest]
    return [p for p in freed if p not in rules], rules


def _off_the_line(part: Piece) -> list[Piece]:
    """What is left of a component without a long, level line, where no stroke meets that."""
    if part.width < (UNDERLINE + 1) * part.height or part.height < 4 * part.pen:
        return [part]
    slack, half = round(part.pen / 2), round(UNDERLINE * part.height / 2)
    inked = (part.levels > INKED) * np.uint8(255)
    line = ~close(~dilate(inked, slack, axes=(0,)), half, axes=(1,))
    if not line.any():
        return [part]
    rest = inked & ~line
    kept = part.levels & (~line | close(dilate(rest, 3 * slack + 1, axes=(0,)), 3 * slack))
    down, across = part.top - 1, part.left - 1
    return [
        Piece(p.levels, p.top + down, p.left + across, p.bottom + down, p.right + across, p.area)
        for p in _connected(kept)[0]
    ]


def _without_frames(parts: list[Piece], shape: tuple[int, ...]) -> tuple[list[Piece], list[Piece]]:
    """The other components, and those that are a box around writing or a long line beside it."""

    def frames(outer: Piece) -> bool:
        others = [
            p
            for p in parts[: 4 * FEW]
            if p is not outer and p.size > 4 * outer.pen and p.area < 0.6 * p.size**2
        ]
        long = outer.height > 0.75 * shape[0] or outer.width > 0.75 * shape[1]
        if long and outer.area < 0.025 * outer.size**2 and outer.is_plain:
            thin = min(outer.height, outer.width) < 0.08 * outer.size
            return thin and any(not p.is_plain and p.size < 0.7 * outer.size for p in others)
        inner = [
            p
            for p in others
            if outer.top < p.top < p.bottom < outer.bottom
            and outer.left < p.left < p.right < outer.right
        ]
        if not inner:
            return False
        within, held = ndimage.binary_fill_holes(outer.levels > INKED), join(inner)
        y, x = np.nonzero(held.levels > INKED)
        return bool(within[y + held.top - outer.top, x + held.left - outer.left].any())

    found = list(filter(frames, parts[:FEW]))
    return [part for part in parts if part not in found], found


def _holds_more(frame: Piece) -> bool:
    """Whether ink that is joined to a frame lies well within it, as a touching glyph does."""
    inked = frame.levels > INKED
    filled = ndimage.binary_fill_holes(inked).view(np.uint8)
    return bool((erode(filled, round(3 * frame.pen)) & inked).any())
