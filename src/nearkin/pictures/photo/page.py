"""Reads a photo or drawing as lines of glyphs, and accounts for the ink that is left."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from nearkin.data import Floats, Pixels
from nearkin.pictures.layout import Box, Layout, Symbol
from nearkin.pictures.photo.components import Components, find_components, find_pale_writing
from nearkin.pictures.photo.cuts import cut
from nearkin.pictures.photo.ink import InkMap, find_ink
from nearkin.pictures.photo.lattice import GLYPH, SKIP, Edge, best_path, find_edges
from nearkin.pictures.photo.lines import find_blocks, find_lines, find_tilt
from nearkin.pictures.photo.pieces import INKED, Piece, boxes, gaps, join, typical
from nearkin.pictures.scans import SIDE

# Distances are to the nearest training picture, where 1 is the furthest that is familiar.
# A component is cut if it is wider than the first share of its height and not this near.
CUT_WIDTH, CUT_DISTANCE = 0.5, 0.78
MAX_CUT_WIDTH = 20  # Anything wider is a rule or a scribble.
SLANTS = (0.2, -0.05)  # Of the cuts, in turn. Following the strokes' own slant did worse.
FOREIGN = 1.3  # A line that is this far off, beside one that is not, is words or a drawing.
ONE_LINE = 0.2  # Close lines are read as one unless that costs this much more for its ink.
# They are not tried as one if they have more glyphs than the first, and the second share of
# their ink is familiar glyphs: a column of those looks like a 1.
FRAGMENTS, SOUND = 4, 0.6
MAX_STROKES = 12  # Of a glyph that is no digit, which may lie far apart, as in 三.
APART = 0.6  # Of its size: ink that is further from a lone glyph is no part of it.
NOTABLE = 0.2  # Of the height of the writing: less ink than this is not worth a note.


@dataclass
class Matcher:
    """Compares ink with a model's training pictures, each piece of it once."""

    redraw: Callable[[Pixels], Pixels]
    measure: Callable[[Pixels], Floats]
    digits: bool  # The classes are digits, which may touch and have signs.
    # Both are keyed by the ink itself, as other cuts often join into the same glyph.
    _glyphs: dict[Hashable, Pixels] = field(default_factory=dict)
    _distances: dict[Hashable, float] = field(default_factory=dict)

    def distances(self, pieces: list[Piece]) -> list[float]:
        if new := {p.content: p for p in pieces if p.content not in self._glyphs}:
            stack = np.stack([self.redraw(p.levels) for p in new.values()])
            self._glyphs.update(zip(new, stack, strict=True))
            self._distances.update(zip(new, self.measure(stack).tolist(), strict=True))
        return [self._distances[p.content] for p in pieces]

    def glyph(self, piece: Piece) -> Pixels:
        """The standard picture of a piece that has been compared."""
        return self._glyphs[piece.content]


class _View(NamedTuple):
    """An ink map turned by `tilt` degrees about its middle, and so grown to `shape`."""

    ink: InkMap
    picture: tuple[int, ...]
    shape: tuple[int, ...]
    tilt: float = 0.0

    def box(self, piece: Piece) -> Box:
        """Where a piece lies in the picture."""
        down, across = np.nonzero(piece.levels > INKED)
        y = down + piece.top - (self.shape[0] + 1) / 2
        x = across + piece.left - (self.shape[1] + 1) / 2
        sin, cos = np.sin(np.radians(self.tilt)), np.cos(np.radians(self.tilt))
        height, width = self.ink.levels.shape
        rows = (x * sin + y * cos + height / 2 + self.ink.top).clip(0, self.picture[0] - 1)
        columns = (x * cos - y * sin + width / 2 + self.ink.left).clip(0, self.picture[1] - 1)
        return Box(int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1)


def read_glyph(picture: Pixels) -> tuple[Pixels | None, Layout]:
    """The writing of a picture as one glyph, cropped to its box; None if it is blank."""
    ink = find_ink(picture)
    found = find_components(ink)
    if not (parts := found.writing or found.doubtful):
        return None, Layout()
    main = max(parts, key=lambda p: p.area)
    glyph = join(next(line for line in find_lines(parts) if main in line))
    inside = np.zeros(len(parts), bool)
    while ((near := np.maximum(*gaps(parts, [glyph]))[:, 0] < APART * glyph.size) > inside).any():
        inside = near
        glyph = join([p for p, kept in zip(parts, inside, strict=True) if kept])
    view = _View(ink, picture.shape, ink.levels.shape)
    rest = [p for p, kept in zip(parts, inside, strict=True) if not kept]
    layout = Layout((Symbol(view.box(glyph)),), tuple(map(view.box, rest)))
    return glyph.levels, _with_pale_writing(layout, view, glyph.height)


def read_page(picture: Pixels, matcher: Matcher) -> tuple[list[Pixels], Layout]:
    """The standard pictures of the glyphs in reading order, and where everything lies."""
    view, found = _levelled(picture)
    parts, rejected = _screen(found, matcher)
    cutting = matcher.digits and max(picture.shape) > SIDE
    lines = _read_blocks(parts, matcher, found.least, cutting) if parts else []
    unread = [edge.ink for line in lines for edge in line if edge.kind == SKIP]
    lines = [[edge for edge in line if edge.kind != SKIP] for line in lines]
    far = [_distance(line) for line in lines]
    limit = FOREIGN * max(1.0, min(far, default=1.0))
    kept = [line for line, distance in zip(lines, far, strict=True) if distance <= limit < np.inf]
    unread += [join([edge.ink for edge in line]) for line in lines if line and line not in kept]
    edges = [(number, edge) for number, line in enumerate(kept, 1) for edge in line]
    glyphs = [edge.ink for _, edge in edges if edge.kind == GLYPH]
    height = typical([p.height for p in glyphs], glyphs) if glyphs else 0
    unread = [p for p in unread + rejected if p.size > NOTABLE * height or p.is_shaped]
    symbols = tuple(
        Symbol(view.box(e.ink), n, e.confidence, None if e.kind == GLYPH else e.kind, e.cuts > 0)
        for n, e in edges
    )
    layout = Layout(symbols, tuple(map(view.box, unread + found.stray)))
    return list(map(matcher.glyph, glyphs)), _with_pale_writing(layout, view, height)


def _with_pale_writing(layout: Layout, view: _View, height: float) -> Layout:
    """The layout, with any writing that is far paler than the rest as unread.

    It is not read, as it may as well have been rubbed out or show through from behind.
    """
    upright = _View(view.ink, view.picture, view.ink.levels.shape)
    known = [*layout.unread, *(symbol.box for symbol in layout.symbols)]
    pale = map(upright.box, find_pale_writing(view.ink, height))
    missed = [box for box in pale if not any(other.holds_middle_of(box) for other in known)]
    return layout._replace(unread=(*layout.unread, *missed))


def _levelled(picture: Pixels) -> tuple[_View, Components]:
    """The components of a picture, once it is turned so that its lines are level."""
    ink = find_ink(picture)
    found = find_components(ink)
    if not (found.writing and (tilt := find_tilt(found.writing))):
        return _View(ink, picture.shape, ink.levels.shape), found

    def turned(layer: Pixels, resample: Image.Resampling) -> Pixels:
        return np.asarray(Image.fromarray(layer).rotate(tilt, resample, expand=True))

    levels, paper = turned(ink.levels, Image.Resampling.BILINEAR), ink.paper
    if paper is not None:
        paper = turned(paper.view(np.uint8), Image.Resampling.NEAREST).view(bool)
    return _View(ink, picture.shape, levels.shape, tilt), find_components(
        ink._replace(levels=levels, paper=paper)
    )


def _screen(found: Components, matcher: Matcher) -> tuple[list[Piece], list[Piece]]:
    """The writing with the doubtful components that look like glyphs, and those that do not.

    A plain stroke looks like a 1 whatever made it, so it must also stand in a line with others.
    """
    distances = matcher.distances(found.doubtful)
    familiar = [p for p, distance in zip(found.doubtful, distances, strict=True) if distance <= 1]
    parts = found.writing + [p for p in familiar if not p.is_plain]
    strokes = [p for p in familiar if p.is_plain]
    (down, across), (top, _, bottom, _) = gaps(strokes, parts), boxes(parts)
    for stroke, shared, apart in zip(strokes, -down, across, strict=True):
        height = np.maximum(bottom - top, stroke.height)
        if ((shared > 0.7 * height) & (apart < 1.5 * height)).any():
            parts.append(stroke)
    return parts, [p for p in found.doubtful if p not in parts]


def _read(
    lines: list[list[Piece]], matcher: Matcher, least: float, cutting: bool
) -> list[list[Edge]]:
    """The cheapest path through each line. A component that reads poorly is cut again."""
    wide = [
        p
        for line in lines
        for p in line
        if cutting and CUT_WIDTH < p.width / p.height < MAX_CUT_WIDTH and p.size >= least
    ]
    distances = zip(wide, matcher.distances(wide), strict=True)
    to_cut = {p for p, distance in distances if distance > CUT_DISTANCE and p.is_shaped}
    best: dict[int, list[Edge]] = {}
    slices: dict[Piece, list[Piece]] = {}
    for slant in SLANTS:
        slices |= {p: cut(p, slant) for p in to_cut}
        pending = [n for n, line in enumerate(lines) if n not in best or to_cut.intersection(line)]
        lattices = [
            find_edges([s for p in lines[n] for s in slices.get(p, [p])], matcher.digits, least)
            for n in pending
        ]
        glyphs = [edge for edges in lattices for edge in edges if edge.kind == GLYPH]
        for edge, distance in zip(glyphs, matcher.distances([e.ink for e in glyphs]), strict=True):
            edge.distance = distance
        for n, path in zip(pending, map(best_path, lattices), strict=True):
            best[n] = min(best.get(n, path), path, key=lambda edges: sum(e.cost for e in edges))
        to_cut = {p for n in pending for p in _poorly_read(lines[n], best[n]) if p in to_cut}
    return list(best.values())


def _poorly_read(line: list[Piece], path: list[Edge]) -> list[Piece]:
    """The components that share columns with a glyph that is far from the training pictures."""
    poor = [edge.ink for edge in path if edge.distance > (CUT_DISTANCE if edge.cuts else 1)]
    return [p for p, apart in zip(line, gaps(line, poor)[1], strict=True) if (apart < 0).any()]


def _read_blocks(
    parts: list[Piece], matcher: Matcher, least: float, cutting: bool
) -> list[list[Edge]]:
    """The reading of each line, where close lines are also tried as one."""
    blocks = find_blocks(find_lines(parts))
    if not matcher.digits and len(parts) <= MAX_STROKES:
        blocks = [[line for block in blocks for line in block]]
    paths = iter(_read([line for block in blocks for line in block], matcher, least, cutting))
    chosen = []
    for block in blocks:
        apart, together = [next(paths) for _ in block], [p for line in block for p in line]
        glyphs = sum(edge.kind == GLYPH for line in apart for edge in line)
        if len(block) > 1 and (glyphs <= FRAGMENTS or _sound_share(apart) < SOUND):
            one = _read([together], matcher, least, cutting=False)
            plausible = _distance(one[0]) < max(FOREIGN, min(map(_distance, apart)))
            if plausible and _mean_cost(one) < _mean_cost(apart) + ONE_LINE:
                apart = one
        chosen += apart
    return chosen


def _distance(line: list[Edge]) -> float:
    """The typical distance of a line's glyphs; infinite if it has none."""
    glyphs = [edge for edge in line if edge.kind == GLYPH]
    return typical([e.distance for e in glyphs], [e.ink for e in glyphs]) if glyphs else np.inf


def _sound_share(lines: list[list[Edge]]) -> float:
    """The share of the ink that is in familiar glyphs, other than plain strokes."""
    edges = [edge for line in lines for edge in line]
    sound = [e.kind == GLYPH and e.distance <= 1 and e.ink.is_shaped for e in edges]
    return float(np.average(sound, weights=[e.ink.area for e in edges]))


def _mean_cost(lines: list[list[Edge]]) -> float:
    """The cost of a reading for each unit of its ink, whatever the heights of its lines."""
    costs = [sum(e.cost for e in line) / sum(e.length for e in line) for line in lines]
    return float(np.average(costs, weights=[sum(e.ink.area for e in line) for line in lines]))
