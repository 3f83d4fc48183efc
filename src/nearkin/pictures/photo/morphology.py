"""Grey-level openings and closings with long windows, in whole-array steps.

A window doubles at each step, which on bytes is many times as quick as a sliding filter.
"""

import numpy as np

from nearkin.data import Pixels


def dilate(picture: Pixels, radius: int, axes: tuple[int, ...] = (0, 1)) -> Pixels:
    """The greatest value within `radius` pixels along each of the axes."""
    for axis in axes:
        picture = _sliding_extreme(
            np.maximum, _pad_edges(picture, radius, axis), 2 * radius + 1, axis
        )
    return picture


def erode(picture: Pixels, radius: int) -> Pixels:
    """The least value within `radius` pixels."""
    return ~dilate(~picture, radius)


def saturating_subtract(picture: Pixels, over: Pixels | int) -> Pixels:
    """How far each pixel is above a level, or 0 where it is not."""
    return np.asarray(np.maximum(picture, over) - over, np.uint8)


def close(picture: Pixels, radius: int, axes: tuple[int, ...] = (0, 1)) -> Pixels:
    """Fill in whatever is dark and at most twice `radius` wide.

    The edge is taken to go on for ever, so a dark margin is kept however thin it is.
    """
    for axis in axes:
        picture = _pad_edges(picture, 2 * radius, axis)
    for keep in (np.maximum, np.minimum):
        for axis in axes:
            picture = _sliding_extreme(keep, picture, 2 * radius + 1, axis)
    return picture


def _pad_edges(picture: Pixels, margin: int, axis: int) -> Pixels:
    ends = [picture.take([end], axis).repeat(margin, axis) for end in (0, -1)]
    return np.concatenate([ends[0], picture, ends[1]], axis)


def _sliding_extreme(keep: np.ufunc, picture: Pixels, window: int, axis: int) -> Pixels:
    """The greatest or least value of each whole window, so the axis shrinks by `window - 1`."""
    lines, covered = picture.swapaxes(0, axis), 1
    while covered < window:
        step = min(covered, window - covered)
        lines, covered = keep(lines[:-step], lines[step:]), covered + step
    return lines.swapaxes(0, axis)
