"""Chooses how the pieces of a line make up glyphs.

Each run of neighbouring pieces that could be a glyph is an edge of a segmentation lattice. It
costs more the further it lies from the training pictures, and the reading is the cheapest path.
Lengths are shares of the height of the writing around a piece.
"""

import math
from dataclasses import dataclass

import numpy as np

from nearkin.pictures.photo.pieces import Piece, boxes, gaps, join, typical

GLYPH, SKIP, POINT, COMMA, MINUS = "glyph", "skip", ".", ",", "-"

# These only spare the search from runs that would lose.
MAX_WIDTH, MAX_GAP, MIN_HEIGHT = 1.5, 0.4, 0.45
# The same for a run that is cut from its neighbour. Of 380 such glyphs on made-up pages none was
# wider than this, or had strokes shorter or longer than these, and nor did any span a gap between
# two components of this height.
MAX_CUT_RUN_WIDTH, CUT_RUN_LENGTHS, TALL = 1.3, (0.5, 4.0), 0.6
MAX_BREAKS = 7  # Places at which a glyph may end, in each height of a line's width.
FLAT = 3  # A plain stroke this many times as wide as it is tall is no digit.
AROUND = 0.4  # The writing around a piece is that within this share of the line's height.

# The costs, set together on pages made up from training digits that the models had not seen. A
# glyph costs the logarithm of its distance for each height's length of its strokes, so neither few
# glyphs nor many are favoured by that, and then these.
NEAREST = 0.6  # A smaller distance counts as this, or any straight fragment would be a perfect 1.
PER_GLYPH = 0.18
PER_CUT = 0.18  # For each end at which it was cut from its neighbour,
PER_LONE_CUT = 0.28  # or this if the line is one component, which is most often one glyph.
SHORT, PER_SHORT = 0.8, 1.5  # For each height by which it is below that.
WIDE, PER_WIDE = 1.1, 0.9  # For each height by which it is wider than that.
PER_GAP = 0.5  # For each height of empty columns within it.
# For each whole, plain stroke of that height but its first: a close 11 thickens into a fine 1.
STEM, PER_STEM = 0.7, 0.4
SIGN_DISTANCE = 0.6  # A sign costs as much as a glyph at this distance,
SKIP_DISTANCE = 2.5  # and so does ink that is left unread,
PER_SKIP = 1.5  # with this for each height of its size, or in full if it was surely written.
TEMPERATURE = 0.1  # A path that costs this much more is e times less likely.
SAME = 0.75  # Runs that share this much of their ink are the same glyph, cut a little otherwise.


@dataclass(eq=False)
class Edge:
    """The pieces from `start` up to `stop`, taken as a glyph, as a sign or as nothing."""

    start: int
    stop: int
    kind: str
    ink: Piece
    height: float  # Of the writing around it.
    length: float  # Of its strokes, in heights of the line.
    cuts: int = 0
    gap: float = 0.0
    lone: bool = False
    stems: int = 0
    # To the nearest training picture, where 1 is the furthest that is familiar.
    distance: float = SIGN_DISTANCE
    # The probability that this ink is one glyph.
    confidence: float = 1.0

    @property
    def cost(self) -> float:
        if self.kind == SKIP:
            size = 1 if self.ink.is_shaped else self.ink.size / self.height
            return self.length * math.log(SKIP_DISTANCE) + PER_SKIP * size
        cost = self.length * math.log(max(self.distance, NEAREST))
        if self.kind != GLYPH:
            return cost
        return (
            cost
            + PER_GLYPH
            + (PER_LONE_CUT if self.lone else PER_CUT) * self.cuts
            + PER_SHORT * max(0, SHORT - self.ink.height / self.height)
            + PER_WIDE * max(0, self.ink.width / self.height - WIDE)
            + PER_GAP * self.gap
            + PER_STEM * max(0, self.stems - 1)
        )


def find_edges(pieces: list[Piece], digits: bool, least: float) -> list[Edge]:
    """The lattice of a line, in the order of the edges' starts.

    Only `digits` have signs. A plain stroke or a blot under `least` pixels is no glyph.
    """
    pieces = sorted(pieces, key=lambda p: p.centre)
    top, left, bottom, right = boxes(pieces)
    around = gaps(pieces, pieces)[1] < AROUND * (bottom.max() - top.min())
    heights = np.where(around, bottom, -np.inf).max(axis=1) - np.where(around, top, np.inf).min(1)
    wholes = [p.whole or p for p in pieces]
    pen, height = typical([p.pen for p in wholes], pieces), typical(heights.tolist(), pieces)
    lengths = np.cumsum(
        [0] + [p.area / w.pen / height for p, w in zip(pieces, wholes, strict=True)]
    )
    # The empty columns before each piece, and whether a component goes on across that place.
    spaces = np.append(
        0, np.minimum.accumulate(left[::-1])[-2::-1] - np.maximum.accumulate(right)[:-1]
    )
    last = {whole: n for n, whole in enumerate(wholes)}
    severed = np.append(
        False, np.maximum.accumulate([last[w] for w in wholes]) > np.arange(len(wholes))
    )
    breaks = _breaks(pieces, spaces.tolist(), heights.tolist())
    edges = []
    for n, start in enumerate(breaks[:-1]):
        for stop in breaks[n + 1 :]:
            run, local = slice(start, stop), float(heights[start:stop].max())
            gap = spaces[start + 1 : stop].clip(min=0) / local
            first = stop == breaks[n + 1]
            cuts = int(severed[start]) + int(severed[stop])
            intact = not cuts and severed[start + 1 : stop].all()
            width = (right[run].max() - left[run].min()) / local
            if not (first or intact) and (width > MAX_WIDTH or gap.max() > MAX_GAP):
                if severed[start] or not severed[start + 1 : stop].all():
                    break
                continue
            length = float(lengths[stop] - lengths[start])
            hopeless = cuts > 0 and (
                width > MAX_CUT_RUN_WIDTH
                or not CUT_RUN_LENGTHS[0] < length < CUT_RUN_LENGTHS[1]
                or (sum(w.height > TALL * local for w in set(wholes[run])) > 1 and gap.any())
            )
            if hopeless and not first:
                continue
            ink = join(pieces[run])
            if first:
                edges.append(Edge(start, stop, SKIP, ink, local, length))
                if digits and not cuts and (sign := _sign(ink, pieces[:start], pieces[stop:], pen)):
                    edges.append(Edge(start, stop, sign, ink, local, length))
            if not hopeless and _may_be_glyph(ink, local, cuts > 0, digits, least):
                stems = sum(
                    not p.whole and p.height > STEM * local and p.is_plain for p in pieces[run]
                )
                form = cuts, float(gap.sum()), len(last) == 1, stems
                edges.append(Edge(start, stop, GLYPH, ink, local, length, *form))
    return edges


def _may_be_glyph(ink: Piece, height: float, cut: bool, digits: bool, least: float) -> bool:
    if ink.height < MIN_HEIGHT * height or ink.size < least:
        return not cut and ink.is_shaped
    return not (digits and ink.width > FLAT * ink.height and ink.is_plain)


def best_path(edges: list[Edge]) -> list[Edge]:
    """The cheapest edges that cover the line, each with its confidence."""
    costs, end = [edge.cost for edge in edges], edges[-1].stop
    best: dict[int, tuple[float, Edge]] = {0: (0.0, edges[0])}
    # The logarithms of the summed likelihoods of all paths up to each break, and on from it.
    before, after = {0: 0.0}, {end: 0.0}
    for edge, cost in zip(edges, costs, strict=True):
        total = best[edge.start][0] + cost
        if edge.stop not in best or total < best[edge.stop][0]:
            best[edge.stop] = total, edge
        before[edge.stop] = _log_add(before.get(edge.stop), before[edge.start] - cost / TEMPERATURE)
    for edge, cost in zip(edges[::-1], costs[::-1], strict=True):
        after[edge.start] = _log_add(after.get(edge.start), after[edge.stop] - cost / TEMPERATURE)
    path = [best[end][1]]
    while path[-1].start:
        path.append(best[path[-1].start][1])
    starts, stops = np.array([(edge.start, edge.stop) for edge in edges]).T
    chances = np.exp(
        [
            before[edge.start] - cost / TEMPERATURE + after[edge.stop] - after[0]
            for edge, cost in zip(edges, costs, strict=True)
        ]
    )
    ink, kinds = np.zeros(end + 1), np.array([edge.kind for edge in edges])
    for edge in edges:
        ink[edge.stop] = ink[edge.start] + edge.length
    for edge in path:
        shared = ink[np.minimum(stops, edge.stop)] - ink[np.maximum(starts, edge.start)]
        either = ink[np.maximum(stops, edge.stop)] - ink[np.minimum(starts, edge.start)]
        same = (shared > SAME * either) & (kinds == edge.kind)
        edge.confidence = min(1.0, float(chances[same].sum()))
    return path[::-1]


def _log_add(a: float | None, b: float) -> float:
    return b if a is None else max(a, b) + math.log1p(math.exp(-abs(a - b)))


def _breaks(pieces: list[Piece], spaces: list[float], heights: list[float]) -> list[int]:
    """The places between pieces at which a glyph may end: in a crowd of them, the most open."""
    kept: list[int] = []
    for n in sorted(range(1, len(pieces)), key=lambda n: -spaces[n]):
        near = sum(abs(pieces[n].centre - pieces[m].centre) < heights[n] / 2 for m in kept)
        if near < MAX_BREAKS:
            kept.append(n)
    return [0, *sorted(kept), len(pieces)]


def _sign(ink: Piece, before: list[Piece], after: list[Piece], pen: float) -> str | None:
    """The sign that some ink has the shape and the place of, among the digits around it."""
    taller = 1.6 * ink.height
    following = next((p.whole or p for p in after if (p.whole or p).height > taller), None)
    leading = next((p.whole or p for p in before[::-1] if (p.whole or p).height > taller), None)
    if following is None:
        return None
    beside = [following] if leading is None else [leading, following]
    top, _, bottom, _ = boxes(beside).mean(axis=1)
    height = max(p.height for p in beside)
    level = ((ink.top + ink.bottom) / 2 - top) / (bottom - top)
    # The least room on either side, which is negative under an overhang.
    room = min(following.left - ink.right, ink.left - leading.right if leading else height) / height
    if ink.width > 1.8 * ink.height and 0.2 < ink.width / height < 1.3 and 0.25 < level < 0.75:
        return MINUS if room > 0 else None
    if room < -0.15 or ink.area < pen**2 / 2:
        return None
    if leading and ink.height > max(2.2 * pen, 1.3 * ink.width) and 0.85 < level < 1.3:
        return COMMA
    dot = ink.size < min(0.35 * height, 2.2 * min(ink.height, ink.width))
    return POINT if dot and 0.7 < level < 1.2 else None
