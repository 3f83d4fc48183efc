"""Grey-level openings and closings with long windows, in whole-array steps.

A window doubles at each step, which on bytes is many times as quick as a sliding filter.
"""

import numpy as np

from nearkin.data import Pixels


def dilate(picture: Pixels, reach: int, axes: tuple[int, ...] = (0, 1)) -> Pixels:
    """The greatest value within `reach` pixels along each of the axes."""
    for axis in axes:
        picture = _running(np.maximum, _extended(picture, reach, axis), 2 * reach + 1, axis)
    return picture


def erode(picture: Pixels, reach: int) -> Pixels:
    """The least value within `reach` pixels."""
    return ~dilate(~picture, reach)


def excess(picture: Pixels, over: Pixels | int) -> Pixels:
    """How far each pixel is above a level, or 0 where it is not."""
    return np.asarray(np.maximum(picture, over) - over, np.uint8)


def close(picture: Pixels, reach: int, axes: tuple[int, ...] = (0, 1)) -> Pixels:
    """Fill in whatever is dark and at most twice `reach` wide.

    The edge is taken to go on for ever, so a dark margin is kept however thin it is.
    """
    for axis in axes:
        picture = _extended(picture, 2 * reach, axis)
    for keep in (np.maximum, np.minimum):
        for axis in axes:
            picture = _running(keep, picture, 2 * reach + 1, axis)
    return picture


def _extended(picture: Pixels, margin: int, axis: int) -> Pixels:
    ends = [picture.take([end], axis).repeat(margin, axis) for end in (0, -1)]
    return np.concatenate([ends[0], picture, ends[1]], axis)


def _running(keep: np.ufunc, picture: Pixels, window: int, axis: int) -> Pixels:
    """The greatest or least value of each whole window, so the axis shrinks by `window - 1`."""
    lines, covered = picture.swapaxes(0, axis), 1
    while covered < window:
        step = min(covered, window - covered)
        lines, covered = keep(lines[:-step], lines[step:]), covered + step
    return lines.swapaxes(0, axis)
