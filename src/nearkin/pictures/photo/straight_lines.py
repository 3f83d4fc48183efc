"""Takes out the printed lines that `ruled_lines` leaves, by a Hough-like search for straight ones.

That first pass follows curled lines too, but leaves scraps in corners and shadows, and spares steep
lines and a lone one that could be a stroke. The constants were set on made-up photos of pages with
and without digits.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nearkin.data import Bools, Floats, Pixels
from nearkin.pictures.photo.morphology import close, dilate, erode
from nearkin.pictures.scans import stroke_width

WORKING_SIDE = 200
MIN_SIDE = 100
MAX_ASPECT = 2.2  # A narrower picture is a close crop, whose strokes run from edge to edge.
MAX_SLOPE = 0.4
# As shares of the longer side: the rim in which a line must end, and half its greatest thickness.
RIM, THIN = 0.025, 0.015
COVERED = 0.75  # Of its way across the paper, and of its two ends, a line is inked this much.
DARKER = 2.0  # A stroke on a line is this many times as dark as the line is on average.
MANY = 4
CENTRAL, OUTER = 0.25, 0.42  # Distances from the middle, as shares of the side.
LARGE = 0.4  # Of the longer side: writing this large may have strokes from edge to edge.


def remove_straight_lines(left: Pixels, ink: Pixels, paper: Bools, floor: int) -> Pixels:
    """What is `left` of the ink, less the lines. Up to `floor` is the paper's noise."""
    if min(ink.shape) < max(MIN_SIDE, max(ink.shape) / MAX_ASPECT):
        return left
    lines, columns, rows = _find_lines(ink, paper, floor)
    rest = left * ~lines
    if not lines.any() or _may_be_strokes(columns, rows, rest > left.max() // 2):
        return left
    # A stroke along a line is wider than it. One across it goes on at both sides of the gap.
    core = lines & (ink > np.maximum(dilate(ink, 2) // 2, floor))
    radius = int(0.6 * stroke_width(core[None] * np.uint8(255))[0]) + 1
    gap = round(RIM * max(ink.shape))
    wide = np.minimum(dilate(erode(left, radius), radius), dilate(rest, 4 * gap))
    return np.minimum(left, close(np.maximum(rest, wide), gap))


def _may_be_strokes(columns: Floats, rows: Floats, rest: Bools) -> bool:
    """Whether a few lines may be the stem of a tall 1, or parts of a closely cropped glyph."""
    if len(columns) > MANY or len(rows) > 1:
        return False
    places = np.abs(np.concatenate([columns, rows]))
    stems = not len(rows) and 0 < len(columns) < MANY and (places < CENTRAL).all()
    large = max(rest.any(axis=0).sum(), rest.any(axis=1).sum()) > LARGE * max(rest.shape)
    return bool(len(places) and (stems or large or (places > OUTER).any()))


def _find_lines(ink: Pixels, paper: Bools, floor: int) -> tuple[Bools, Floats, Floats]:
    """Where the ink is part of a thin, straight line from one edge of the paper to another.

    The other results are the places of the darkest lines down and across, from -0.5 to 0.5.
    """
    step = -(-max(ink.shape) // WORKING_SIDE)
    radius, depth = round(THIN * max(ink.shape)), round(RIM * max(ink.shape) / step)
    thin = ink > np.maximum(floor, dilate(erode(ink, radius), radius + 1) * np.uint16(2))
    small, inside = dilate(ink * thin, step)[::step, ::step], paper[::step, ::step]
    rim = inside & (erode(np.pad(inside, 1).view(np.uint8), depth)[1:-1, 1:-1] == 0)
    if not small[rim].any():
        return np.zeros(ink.shape, bool), np.empty(0), np.empty(0)
    down, columns = _lines_down(small, inside, rim)
    across, rows = _lines_down(small.T, inside.T, rim.T)
    levels = dilate(np.maximum(down, across.T), 1).repeat(step, 0).repeat(step, 1)
    return ink < DARKER * levels[: ink.shape[0], : ink.shape[1]], columns, rows


def _lines_down(ink: Pixels, paper: Bools, rim: Bools) -> tuple[Pixels, Floats]:
    """The mean level of the lines that run down a picture, and the places of the darkest."""
    height, width = ink.shape
    margin, rows = int(MAX_SLOPE * height / 2) + 1, np.arange(height)
    inked = (ink > 0) & paper
    layers = np.stack([ink * paper, inked, paper, inked & rim, rim], axis=1)
    padded = np.pad(layers, ((0, 0), (0, 0), (2 * margin, 2 * margin)))
    # Shifting each row in step with its height stands the lines of one slope upright.
    windows = sliding_window_view(padded, width + 2 * margin, axis=2)
    shifts = np.rint(np.outer(np.arange(-margin, margin + 1), rows * 2 / height - 1)).astype(int)
    sums = [windows[rows, :, margin + shift].sum(axis=0, dtype=np.uint16) for shift in shifts]
    total, hits, way, end_hits, ends = np.stack(sums, axis=1)
    found = (hits > COVERED * way) & (end_hits > COVERED * ends)
    long = found & (way > 0.6 * way.max())
    # A short line in a corner counts if it is parallel to a long one.
    found &= dilate(long.any(axis=1, keepdims=True).view(np.uint8), 2) > 0
    slopes, starts = np.nonzero(found)
    levels = np.zeros((height, width + 4 * margin), np.uint8)
    means = (total[found] // hits[found]).astype(np.uint8)
    np.maximum.at(levels, (rows, starts[:, None] + margin + shifts[slopes]), means[:, None])
    dark = long & (total > 0.4 * ink.max() * hits)
    firsts = np.flatnonzero(np.diff(dark.any(axis=0).view(np.int8), prepend=0) > 0)
    return levels[:, 2 * margin : -2 * margin], (firsts - margin) / width - 0.5
