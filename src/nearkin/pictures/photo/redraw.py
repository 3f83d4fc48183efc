"""Redraws a glyph as a data set would hold it."""

import math

import numpy as np

from nearkin.data import Bools, Pixels
from nearkin.pictures.photo.morphology import dilate
from nearkin.pictures.scans import resize, resize_longer_side

# Of a glyph's size. Data sets have 0.12 to 0.19; drawings are read equally well from 0.09 to 0.16.
STROKE_WIDTH = 0.13
WORKING_SIDE = 96  # Pixels, at which a stroke is thickened.


def redraw(crop: Pixels, shape: tuple[int, int], extent: int) -> Pixels:
    """A glyph `extent` pixels large in a black frame, with thin strokes thickened."""
    large = resize_longer_side(crop, WORKING_SIDE)
    # Each part of a stroke is judged against the strongest ink near it, as pressure varies.
    nearby = np.maximum(dilate(large, WORKING_SIDE // 16), large.max() // 3)
    solid = large > nearby // 2
    if not solid.any():
        return np.zeros(shape, np.uint8)
    missing = (STROKE_WIDTH * WORKING_SIDE - pen_width(solid)) / (1 - STROKE_WIDTH)
    if missing > 1:
        solid = _thickened(solid, missing / 2 + 0.5)
    rows, columns = np.flatnonzero(solid.any(axis=1)), np.flatnonzero(solid.any(axis=0))
    return _fit_to_frame(solid[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], shape, extent)


def pen_width(solid: Bools) -> float:
    """`scans.stroke_width` of one bitmap, by counting."""
    area = np.count_nonzero(solid)
    joined = np.count_nonzero(solid[1:] & solid[:-1]) + np.count_nonzero(
        solid[:, 1:] & solid[:, :-1]
    )
    return float(2 * area / max((4 * area - 2 * joined) * math.pi / 4, 1))


def _thickened(solid: Bools, radius: float) -> Bools:
    """The dilation by a disc, which is a stack of rows that widen towards its middle."""
    margin, (height, width) = int(radius), solid.shape
    wide = np.zeros((height, width + 2 * margin), bool)
    thick, reached = np.zeros((height + 2 * margin, width + 2 * margin), bool), 0
    for rise in range(margin, -1, -1):
        while reached**2 + rise**2 <= radius**2:
            for left in {margin - reached, margin + reached}:
                wide[:, left : left + width] |= solid
            reached += 1
        for top in {margin - rise, margin + rise}:
            thick[top : top + height] |= wide
    return thick


def _fit_to_frame(glyph: Bools, shape: tuple[int, int], extent: int) -> Pixels:
    """The glyph is framed before it is reduced, so that its proportions are not rounded."""
    height, width = glyph.shape
    scale = max(max(height, width) / extent, height / shape[0], width / shape[1])
    frame = np.zeros([math.ceil(n * scale) for n in shape], np.uint8)
    top, left = (frame.shape[0] - height) // 2, (frame.shape[1] - width) // 2
    frame[top : top + height, left : left + width] = glyph * np.uint8(255)
    small = resize(frame, *shape)
    if (strongest := small.max()) == 255:
        return small
    return (small * np.uint16(255) // max(1, strongest)).astype(np.uint8)
