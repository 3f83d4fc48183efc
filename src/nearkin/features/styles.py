"""Judges from a sample what kind of pictures a training set holds."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Pixels
from nearkin.features.digits import ink_moments
from nearkin.features.scans import INKED, SIDE, border, stroke_width, survey

# 99% of the training digits of MNIST, USPS and optdigits have a thinner pen, as a share of size.
MAX_PEN = 0.28
MOST = 0.85
MAX_INKED_SHARE = 0.5
# Photos are judged from this many, as each takes some milliseconds.
PHOTOS = 24
# Fewer pictures than this cannot choose between recipes by leave-one-out.
TOO_FEW_TO_COMPARE = 40
# Digits' centres vary by under 0.07 of the side, and their ink is over 0.4 as broad as it is long.
MAX_WANDER = 0.1
MIN_BREADTH = 0.25


class Style(NamedTuple):
    """What a training set looks like. The last four are set only for small, clean scans."""

    strokes: bool  # Probably strokes on a background.
    plain: bool  # So plainly that nothing else is worth trying.
    side: int = 0
    extent: int = 0
    pen: float = 0.0
    light_scans: bool = False


def style_of(sample: Array) -> Style:
    """The style of these distinct pictures."""
    few = len(sample) < TOO_FEW_TO_COMPARE
    if sample.dtype == object and len({picture.shape for picture in sample}) == 1:
        sample = np.stack(list(sample))
    if sample.dtype != object and (side := max(sample.shape[1:])) <= SIDE:
        scans = survey(sample)
        if scans.clean.mean() >= MOST:
            # A solid shape with a pattern on it would pass for thin strokes by its grey levels.
            outline = stroke_width((scans.ink >= INKED) * np.uint8(255)) / scans.extent
            thin = np.median(outline) < 0.7 * MAX_PEN + 1 / side  # An outline adds about a pixel.
            strokes = bool(thin and (scans.pen < MAX_PEN).mean() >= MOST)
            return Style(
                strokes,
                strokes and (few or _only_shape_varies(scans.ink)),
                side,
                int(np.median(scans.extent)),
                round(min(float(np.median(scans.pen)), MAX_PEN), 3),
                strokes and bool(np.median(border(sample)) == 0),
            )
    strokes = bool(np.mean([_shows_strokes(picture) for picture in sample[:PHOTOS]]) >= MOST)
    return Style(strokes, strokes and few)


def _only_shape_varies(ink: Pixels) -> bool:
    """False where the class may lie in what the stroke features take out: place, or a line's lean."""
    x, y, xx, xy, yy = ink_moments(ink)
    wander = max(x.std() / ink.shape[2], y.std() / ink.shape[1])
    mean, swing = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    breadth = np.sqrt((mean - swing).clip(min=0) / (mean + swing + 1e-9))
    return bool(wander < MAX_WANDER and np.median(breadth) > MIN_BREADTH)


def _shows_strokes(picture: Pixels) -> bool:
    """Whether thin marks hold nearly all that stands out from the ground."""
    from nearkin.features.paper import find_ink

    ink = find_ink(picture)
    inked = ink >= INKED
    if not 0 < inked.mean() < MAX_INKED_SHARE:
        return False
    extent = max(inked.any(axis=0).sum(), inked.any(axis=1).sum())
    thin = stroke_width(inked[None] * np.uint8(255))[0] < MAX_PEN * extent
    # Natural pictures have as many middling marks as strong ones.
    return bool(thin and (ink >= 2 * INKED).sum() > 0.4 * (ink >= INKED // 2).sum() - 0.1 * inked.sum())
