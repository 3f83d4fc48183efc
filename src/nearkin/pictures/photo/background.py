"""Classifies a picture's background: a flat canvas, a dark board, a sheet on a desk."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nearkin.data import Bools, Pixels
from nearkin.pictures.photo.morphology import close, dilate, saturating_subtract
from nearkin.pictures.scans import border, resize, resize_longer_side

DOWNSAMPLED_SIDE = 96
RIM_CONTRAST = 32
# An ellipse, such as a fat 0, fills 0.79 of the tightest rectangle around it.
RECTANGULAR = 0.84
DEEPEST_SHADOW = 170  # Grey levels.
SHARP = 0.55  # The lit edge of a sheet rises this far towards its brightest level in two pixels.
# On a light background, the evidence for light ink must be this many times that for dark.
LIGHT_BACKGROUND, LIGHT_INK_MARGIN = 110, 20
# A stroke is darker than this share of the paper near it; uneven light alone is not.
STROKE_SHADE = 0.62


class Sheet(NamedTuple):
    """The largest light part of a small picture, where that is a broad rectangle among dark."""

    outline: Bools  # Its convex hull.
    bare: float  # The share of the hull that is light, and so neither ink nor shadow.


def margin_depth(picture: Pixels) -> int:
    """The width of a thin rim of one level, such as a screenshot or a scanner leaves."""
    outer = border(picture)
    for depth in range(1, min(picture.shape) // 25 + 1 if np.ptp(outer) < RIM_CONTRAST else 0):
        inner = picture[depth:-depth, depth:-depth]
        if np.abs(border(inner) - np.median(outer)).min() > 2 * RIM_CONTRAST:
            return depth + 1
    return 0


def flat_background(picture: Pixels) -> int | None:
    """The level that fills much of a drawing and of its border; None in a photo."""
    edge = border(picture)
    counts = np.bincount(edge, minlength=256)
    # A digit that is cropped to its box can cover most of the border, but hardly the corners too.
    corners = np.bincount(picture[[0, 0, -1, -1], [0, -1, 0, -1]], minlength=256)
    level = int((counts + corners * len(edge) / 8).argmax())
    if counts[level] < 0.25 * len(edge):
        return None
    # Other levels on the border are a flat shadow or the like, unless they are as strong as any.
    low, high = int(picture.min()), int(picture.max())
    apart, strongest = np.abs(edge.astype(np.int16) - level), max(high - level, level - low)
    cropped = apart.max() > 0.9 * strongest and high - low < 1.15 * strongest
    drawing = ((apart > 4).mean() < 0.12 or cropped) and (picture == level).mean() >= 0.25
    # An enlarged scan has soft tips there, but its glyph is fat and stronger than any shadow.
    flat = drawing or (level in (0, 255) and ((picture ^ level) > DEEPEST_SHADOW).mean() > 0.08)
    return level if flat and not (level < high - level and _on_sheet(picture)) else None


def ink_is_light(picture: Pixels) -> bool:
    """Whether a photo's ink is lighter than its background, as chalk is.

    A stroke is narrow, and departs from the local median. The gap between two strokes is narrow
    too but lies at the median, and the edge of a shadow departs from it but is not narrow.
    """
    small = downsample(picture, 32)
    around = resize(ndimage.median_filter(small, 21), *picture.shape)
    radius = max(2, min(picture.shape) // 8)

    def strokes(sheet: Pixels, median: Pixels) -> float:
        depth = saturating_subtract(np.minimum(close(sheet, radius), median), sheet)
        return float(
            (np.bincount(depth[::2, ::2].ravel(), minlength=256) * np.arange(256) ** 4).sum()
        )

    doubt = LIGHT_INK_MARGIN if np.median(small) > LIGHT_BACKGROUND else 1
    return strokes(~picture, ~around) > doubt * strokes(picture, around) and not _on_sheet(picture)


def crop_to_sheet(picture: Pixels) -> tuple[Pixels, int, int]:
    """A photo of dark ink, with 0 for the desk around its sheet, or with a close crop widened.

    The numbers are the row and column of the photo at which the result begins.
    """
    picture, small = np.maximum(picture, 1), downsample(picture)
    for sheet in _sheets(small):
        if sheet.bare > 0.6 and border(sheet.outline).mean() < 0.4:
            inner = ndimage.binary_erosion(sheet.outline, iterations=2, border_value=1)
            if (mask := resize(inner * np.uint8(255), *picture.shape) > 127).any():
                rows, columns = mask.any(axis=1), mask.any(axis=0)
                cropped = (picture * mask)[np.ix_(rows, columns)]
                return cropped, int(rows.argmax()), int(columns.argmax())
    strokes = small < STROKE_SHADE * dilate(small, min(small.shape) // 6 + 1)
    middle = strokes[
        len(strokes) // 4 : -len(strokes) // 4, strokes.shape[1] // 4 : -strokes.shape[1] // 4
    ]
    if strokes.any(axis=1).mean() < 0.9 or strokes.any(axis=0).mean() < 0.7 or not middle.any():
        return picture, 0, 0
    # Strokes along the edge would pass for a shadow that goes on beyond it, so paper goes there.
    paper = dilate(picture, min(picture.shape) // 6 + 1)
    margin = max(picture.shape) // 24 + 1
    wider = np.pad(np.where(picture < STROKE_SHADE * paper, paper, picture), margin, "edge")
    wider[margin:-margin, margin:-margin] = picture
    return wider, -margin, -margin


def downsample(picture: Pixels, side: int = DOWNSAMPLED_SIDE) -> Pixels:
    """The picture, reduced to at most `side` pixels each way."""
    return resize_longer_side(picture, side) if max(picture.shape) > side else picture


def _on_sheet(picture: Pixels) -> bool:
    """Whether the light part of a picture is paper, and no fat light glyph."""
    return any(sheet.bare > 0.85 for sheet in _sheets(downsample(picture)))


def _sheets(small: Pixels) -> list[Sheet]:
    """The sheet as it shows just above the desk's level, shade and all, and at the threshold."""
    threshold, desk = _isodata_threshold(small), float(np.median(border(small)))
    sheets = [_sheet(small, threshold)]
    if desk < threshold and (whole := _sheet(small, (3 * desk + threshold) / 4)):
        # A blurred, light glyph is a broad patch at that level too, but its edge is not sharp.
        rim = whole.outline & ~ndimage.binary_erosion(whole.outline, iterations=2, border_value=1)
        if rim.any() and np.percentile(small[rim], 75) > desk + SHARP * (small.max() - desk):
            sheets.insert(0, whole)
    return [sheet for sheet in sheets if sheet]


def _sheet(small: Pixels, level: float) -> Sheet | None:
    light = small > level
    labels, count = ndimage.label(light)
    if not count:
        return None
    largest = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    if largest.mean() < 0.08:
        return None
    y, x = np.indices(small.shape, np.float32)
    angles = np.radians(np.arange(0, 180, 5, dtype=np.float32))[:, None, None]
    along = x * np.cos(angles) + y * np.sin(angles)
    low, high = along[:, largest].min(axis=1), along[:, largest].max(axis=1)
    hull = ((along >= low[:, None, None]) & (along <= high[:, None, None])).all(axis=0)
    widths = high - low + 1
    rectangular = hull.sum() > RECTANGULAR * widths.reshape(2, -1).prod(axis=0).min()
    broad = widths.min() > widths.max() / 3  # A fat 1 is a rectangle too.
    if rectangular and broad and hull.mean() < 0.95 and light[~hull].mean() < 0.25:
        return Sheet(hull, float(light[hull].mean()))
    return None


def _isodata_threshold(small: Pixels) -> float:
    """The level half way between the mean of the dark pixels and that of the light ones."""
    level = (int(small.min()) + int(small.max())) / 2
    for _ in range(4 if np.ptp(small) else 0):
        level = float(small[small <= level].mean() + small[small > level].mean()) / 2
    return level
