"""Judges from a sample what kind of pictures a training set holds."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Pixels
from nearkin.pictures.gradients import ink_moments
from nearkin.pictures.scans import INKED, SIDE, Scans, border, measure_scans, stroke_width

# Stroke width over glyph size: 99% of the training digits of MNIST and optdigits have thinner ones.
MAX_STROKE_RATIO = 0.3
MOST = 0.85
# Strokes show in all of 30 public photos of digits, and in about a third of noisy shapes or scenes.
HANDWRITING_SHARE = 0.7
MAX_SEPARATED = 0.1  # Under 1% of digits are in separate, tall pieces.
MAX_INKED_SHARE = 0.5
# Photos are judged from this many, as each takes some milliseconds.
PHOTOS = 24
# Fewer pictures than this cannot choose between transformers by leave-one-out.
TOO_FEW_TO_COMPARE = 40
# Digits' centres vary by under 0.07 of the side, and their ink is over 0.4 as broad as it is long.
MAX_CENTROID_SPREAD = 0.1
MIN_AXIS_RATIO = 0.25


class Style(NamedTuple):
    """What a training set looks like."""

    strokes: bool  # It may well be strokes on a background.
    plain: bool  # So plainly that nothing else is worth trying.
    scans: bool  # Its pictures are small, of one size, and on a flat background.
    separated: bool  # Its classes are drawn in separate pieces, as 川 and 11 are.
    handwriting: bool  # Most pictures show strokes, and more than noise would.


def style_of(sample: Array) -> Style:
    """The style of these distinct pictures."""
    few = len(sample) < TOO_FEW_TO_COMPARE
    if (scans := as_scans(sample)) is not None:
        strokes = _thin(scans)
        plain = strokes and (few or _only_shape_varies(scans.ink))
        return Style(strokes, plain, True, bool(scans.separated.mean() > MAX_SEPARATED), strokes)
    from nearkin.pictures.photo.page import read_glyph

    photos = sample[:PHOTOS]
    share = float(np.mean([_shows_strokes(picture) for picture in photos]))
    if share < 0.5:
        return Style(False, False, False, True, False)
    glyphs = [read_glyph(picture)[0] for picture in photos]
    separated = np.mean([g is not None and measure_scans(g[None]).separated[0] for g in glyphs])
    return Style(
        True,
        few and share >= MOST,
        False,
        bool(separated > MAX_SEPARATED),
        share >= HANDWRITING_SHARE,
    )


def extent_on_black(sample: Array) -> int:
    """The usual size of the glyphs in scans of light strokes on black; 0 for other pictures."""
    if (scans := as_scans(sample)) is None or not _thin(scans) or np.median(border(sample)):
        return 0
    return int(np.median(scans.extent))


def as_scans(sample: Array) -> Scans | None:
    """The measurements of pictures that are small, of one size and mostly clean; else None."""
    if sample.dtype == object or max(sample.shape[1:]) > SIDE:
        return None
    return scans if (scans := measure_scans(sample)).clean.mean() >= MOST else None


def _thin(scans: Scans) -> bool:
    # A solid shape with a pattern on it would pass for thin strokes by its grey levels alone.
    outline = stroke_width((scans.ink >= INKED) * np.uint8(255)) / scans.extent
    return bool(
        np.median(outline) < MAX_STROKE_RATIO
        and (scans.stroke_ratio < MAX_STROKE_RATIO).mean() >= MOST
    )


def _only_shape_varies(ink: Pixels) -> bool:
    """False where the class may lie in what stroke features take out: place, or a line's lean."""
    x, y, xx, xy, yy = ink_moments(ink)
    spread = max(x.std() / ink.shape[2], y.std() / ink.shape[1])
    mean, swing = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    axis_ratio = np.sqrt((mean - swing).clip(min=0) / (mean + swing + 1e-9))
    return bool(spread < MAX_CENTROID_SPREAD and np.median(axis_ratio) > MIN_AXIS_RATIO)


def _shows_strokes(picture: Pixels) -> bool:
    """Whether thin strokes hold nearly all that stands out from the background."""
    from nearkin.pictures.photo.ink import find_ink

    ink = find_ink(picture).levels
    inked = ink >= INKED
    if not 0 < inked.mean() < MAX_INKED_SHARE:
        return False
    extent = max(inked.any(axis=0).sum(), inked.any(axis=1).sum())
    thin = stroke_width(inked[None] * np.uint8(255))[0] < MAX_STROKE_RATIO * extent
    # A stroke is mostly at full strength, where a scene has more faint ink than strong.
    return bool(thin and (ink >= 2 * INKED).sum() > 0.5 * inked.sum())
