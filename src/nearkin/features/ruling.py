"""Takes the printed lines of ruled and squared paper out of an ink map."""

import numpy as np

from nearkin.data import Pixels
from nearkin.features.morphology import close, dilate

# A line may drift by one pixel in this many: 14°, which allows for tilt, perspective and curl.
STRIDE = 4
# What counts as ruling, as (share of the picture that the lines cross, least number of lines):
# a few that cross it all, or many on a sheet that fills part of it.
KINDS = ((0.4, 5), (0.92, 1))
MAX_THICKNESS = 0.03  # Of the picture's longer side.
MIN_SIDE = 48


def remove_ruling(ink: Pixels, floor: int) -> Pixels:
    """The ink without long, thin lines across or down it. Up to `floor` is the paper's grain."""
    if min(ink.shape) < MIN_SIDE:
        return ink
    return _without_lines(np.ascontiguousarray(_without_lines(ink, floor).T), floor).T


def _without_lines(ink: Pixels, floor: int) -> Pixels:
    """Remove lines that run down the picture, keeping the strokes that cross them."""
    bands = np.maximum.reduce([np.roll(ink, -n, axis=0)[::STRIDE] for n in range(STRIDE)])
    for share, least in KINDS:
        lines = _long_paths(bands, int(share * len(bands)))
        if (strongest := int(lines.max())) <= floor:
            continue
        found = lines > floor
        count = np.sort((found[:, 1:] > found[:, :-1]).sum(axis=1))[len(found) * 3 // 4]
        # A lone line as dark as the ink is the stem of a closely cropped digit.
        if count < least or (count == 1 and strongest > 0.75 * ink.max() and _cropped(ink)):
            continue
        level = dilate(lines, 1).repeat(STRIDE, axis=0)[: len(ink)]
        core = (level > floor) & (ink > level // 2)
        starts = np.flatnonzero(np.diff(core, axis=1, prepend=False, append=False))
        thickness = np.median(starts[1::2] - starts[::2])
        if thickness > max(3, MAX_THICKNESS * max(ink.shape)):
            continue
        # Where a stroke crosses a line, the ink is wider than the line, or darker.
        wide = ~close(~ink, int(thickness * 0.75) + 1, axes=(1,))
        return np.where((level > floor) & (ink <= 1.5 * level + floor), wide, ink)
    return ink


def _cropped(ink: Pixels) -> bool:
    """Whether strong ink reaches most of the way across the picture."""
    return bool((ink.max(axis=0) > ink.max() // 2).mean() > 0.8)


def _long_paths(bands: Pixels, length: int) -> Pixels:
    """For each pixel, the level that a downward path of `length` pixels through it never falls below.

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
