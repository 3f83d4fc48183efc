"""Takes the printed lines of ruled and squared paper out of an ink map."""

import numpy as np

from nearkin.data import Bools, Pixels
from nearkin.pictures.photo.morphology import close, dilate
from nearkin.pictures.scans import span

# A line may drift by one pixel in this many: 14°, which allows for tilt, perspective and curl.
STRIDE = 4
# What counts as ruling, as (share of the picture that the lines cross, least number of lines):
# a few that cross it all, or many on a sheet that fills part of it.
KINDS = ((0.85, 1), (0.4, 5))
MANY = 4
DARK = 0.7  # Of the strongest ink. Fainter lines are never taken for strokes.
MAX_THICKNESS = 0.03  # Of the picture's longer side.
MIN_SIDE = 48
# A few dark lines are ruling if the writing is under this share of their length. The loop of a 9
# is half as long as its stem.
SMALL_BESIDE_DOWN, SMALL_BESIDE_ACROSS = 0.35, 0.6


def remove_ruled_lines(ink: Pixels, floor: int) -> Pixels:
    """The ink without long, thin lines across or down it. Up to `floor` is the paper's noise."""
    if min(ink.shape) < MIN_SIDE:
        return ink
    turned = np.ascontiguousarray(_without_lines(ink, floor, SMALL_BESIDE_DOWN).T)
    return _without_lines(turned, floor, SMALL_BESIDE_ACROSS).T


def _without_lines(ink: Pixels, floor: int, small: float) -> Pixels:
    """Remove lines that run down the picture, keeping the strokes that cross them."""
    bands = np.maximum.reduce([np.roll(ink, -n, axis=0)[::STRIDE] for n in range(STRIDE)])
    strong = ink > int(DARK * ink.max())
    for share, least in KINDS:
        lines = _path_opening(bands, int(share * len(bands)))
        if not (found := lines > floor).any():
            continue
        count = np.sort((found[:, 1:] > found[:, :-1]).sum(axis=1))[len(found) * 3 // 4]
        level = dilate(lines, 1).repeat(STRIDE, axis=0)[: len(ink)]
        core = (level > floor) & (ink > level // 2)
        ends = np.flatnonzero(np.diff(core, axis=1, prepend=False, append=False))
        thickness = np.median(ends[1::2] - ends[::2]) if len(ends) else np.inf
        if count < least or thickness > max(3, MAX_THICKNESS * max(ink.shape)):
            continue
        # Where a stroke crosses a line, the ink is wider than the line, or darker.
        wide = ~close(~ink, int(thickness * 0.75) + 1, axes=(1,))
        rest = np.where((level > floor) & (ink <= 1.5 * level + floor), wide, ink)
        kept = rest > ink // 2
        if strong[core].mean() < 0.25 or _are_ruled_lines(kept, strong, count, share, small):
            return rest
    return ink


def _are_ruled_lines(kept: Bools, strong: Bools, count: int, share: float, small: float) -> bool:
    """Whether lines as dark as the ink are too long or too many to be the stems of digits."""
    height, width = kept.shape
    left = strong & kept
    if count >= MANY and left.sum() < 0.05 * strong.sum():
        return bool(share * height > 0.4 * width)
    if share * height < 0.55 * max(height, width):
        return False
    # A few lines are stems if they are all that there is, or if the rest of the ink is as long.
    spread = max(span(left.any(axis=axis).reshape(1, -1))[0] for axis in (0, 1))
    return count >= MANY or bool(left.sum() > 0.05 * strong.sum() and spread < small * height)


def _path_opening(bands: Pixels, length: int) -> Pixels:
    """For each pixel, the least level on the best downward path of `length` pixels through it.

    The first pass leaves that level at the top of each path, and the second spreads it back down.
    """
    tops = bands
    for _ in range(length - 1):
        tops = np.minimum(bands[: len(tops) - 1], _widened(tops[1:]))
    paths = np.zeros_like(bands)
    paths[: len(tops)] = tops
    for step in range(1, length if tops.any() else 0):
        rows = slice(step, step + len(tops))
        tops = np.minimum(bands[rows], _widened(tops))
        np.maximum(paths[rows], tops, out=paths[rows])
    return paths


def _widened(rows: Pixels) -> Pixels:
    wide = rows.copy()
    np.maximum(wide[:, 1:], rows[:, :-1], out=wide[:, 1:])
    np.maximum(wide[:, :-1], rows[:, 1:], out=wide[:, :-1])
    return wide
