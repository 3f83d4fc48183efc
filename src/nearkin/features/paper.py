"""Separates ink from the paper, board or canvas that it is on.

The constants were set on photos and drawings made up from training digits.
"""

import numpy as np
from scipy import ndimage

from nearkin.data import Pixels
from nearkin.features.morphology import close
from nearkin.features.ruling import remove_ruling
from nearkin.features.scans import MIN_CONTRAST, border, resize

THUMBNAIL = 64
# Half-widths of the strokes that are looked for, as shares of the picture's shorter side.
REACHES = (1 / 100, 1 / 40, 1 / 16, 1 / 6)
# Ink stands this many times above the grain of the paper, and at least this high out of 255.
ABOVE_GRAIN = 2.5
FAINTEST_INK = 14


def find_ink(picture: Pixels) -> Pixels:
    """How strongly each pixel is inked, with 255 for the pen's full strength. Zeros if blank."""
    if np.ptp(picture) < MIN_CONTRAST:
        return np.zeros_like(picture)
    ground = flat_ground(picture)
    if ground is not None and not _is_sheet(picture):
        above, below = int(picture.max()) - ground, ground - int(picture.min())
        ink = picture.clip(min=ground) - ground if above > below else ground - picture.clip(max=ground)
    else:
        smooth = _smoothed(picture) if min(picture.shape) >= 100 else picture
        ink = _shadowless(~smooth if _light_ink(smooth) else smooth)
    usual, high = _quantiles(ink, [0.3, 0.6] if ground is not None else [0.5, 0.75])
    grain = 0 if ground is not None else min(3 * (high - usual), usual + 2) + 2
    ink = ink.clip(min=usual) - usual
    least = max(ABOVE_GRAIN * grain, FAINTEST_INK if ground is None else MIN_CONTRAST)
    unruled = remove_ruling(ink, max(grain, _peak(ink) // 16))
    peak = _peak(unruled)
    if peak < max(least, _peak(ink) * 0.35):
        return np.zeros_like(picture)
    return _lookup(np.arange(256) * 255 / peak, unruled)


def flat_ground(picture: Pixels) -> int | None:
    """The level of a drawing's ground, which fills much of it and of its border; None in a photo."""
    edge = border(picture)
    level = int(np.bincount(edge).argmax())
    flat = (edge == level).mean() >= 0.4 and (picture == level).mean() >= 0.35
    if not flat:
        return None
    # A flat shadow or a second sheet is a second wide level, which is not the strongest mark.
    counts = np.bincount(edge, minlength=256)
    counts[max(0, level - 4) : level + 5] = 0
    return level if counts.sum() < 0.12 * len(edge) or _two_toned(picture, level) else None


def _two_toned(picture: Pixels, level: int) -> bool:
    """Whether the marks on the border are as strong as any, as they are in a close crop."""
    edge = np.abs(border(picture).astype(np.int16) - level)
    strongest = max(int(picture.max()) - level, level - int(picture.min()))
    return bool(edge.max() > 0.9 * strongest and np.ptp(picture) < 1.15 * strongest)


def _is_sheet(picture: Pixels) -> bool:
    """Whether the picture shows a light sheet, with a little ink on it, on something dark."""
    small = _thumbnail(picture, 2 * THUMBNAIL)
    labels, count = ndimage.label(small > (int(small.min()) + int(small.max())) // 2)
    if not count:
        return False
    light = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    if not 0.08 < light.mean() < 0.97:
        return False
    sheet = ndimage.binary_fill_holes(light)
    y, x = np.nonzero(sheet)
    angles = np.radians(np.arange(0, 90, 5))[:, None]
    along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    # An ellipse, such as a fat 0, fills 0.79 of the tightest rectangle around it.
    fill = len(x) / ((np.ptp(along, axis=1) + 1) * (np.ptp(across, axis=1) + 1)).min()
    inside = small[ndimage.binary_erosion(sheet, iterations=max(small.shape) // 16 + 1)]
    return bool(
        fill > 0.84
        and sheet.mean() < 0.97
        and light.sum() > 0.85 * len(x)
        and inside.size > 0.3 * len(x)
        and np.median(inside) - inside.min() > MIN_CONTRAST
    )


def _light_ink(picture: Pixels) -> bool:
    """Whether the marks are lighter than their ground, as chalk is.

    A mark is narrow, and departs from the median around it. The gap between two strokes is narrow
    too but lies at the median, and the edge of a shadow departs from it but is not narrow.
    """
    small = _thumbnail(picture, THUMBNAIL // 2)
    around = resize(ndimage.median_filter(small, THUMBNAIL // 4 + 1), *picture.shape)
    reach = max(2, min(picture.shape) // 8)

    def marks(sheet: Pixels, median: Pixels) -> float:
        depth = np.maximum(np.minimum(close(sheet, reach), median), sheet) - sheet
        return float(np.bincount(depth[::2, ::2].ravel(), minlength=256) @ np.arange(256.0) ** 4)

    # On a light ground, it takes much more to believe in still lighter ink.
    doubt = 20 if np.median(small) > 110 else 1
    return marks(~picture, ~around) > doubt * marks(picture, around) and not _is_sheet(picture)


def _shadowless(picture: Pixels) -> Pixels:
    """How much darker than its paper each pixel is, where the paper is the picture closed over it.

    The narrowest closing that fills the strokes follows the shadows best.
    """
    reaches = [max(2, round(share * min(picture.shape))) for share in REACHES]
    peaks = [_peak(close(picture, reach) - picture) for reach in reaches]
    reach = next(r for r, peak in zip(reaches, peaks, strict=True) if peak >= 0.7 * peaks[-1])
    paper = close(picture, min(3 * reach, reaches[-1]))
    # Ink takes a share of the light, so shadows dim it. The constant keeps a dark desk quiet.
    gain = 1.25 * paper.max() / (paper + np.float32(0.25 * paper.max() + 1))
    depth: Pixels = ((paper - picture) * gain).clip(max=255).astype(np.uint8)
    return depth


def _smoothed(picture: Pixels) -> Pixels:
    """A 3 × 3 binomial blur."""
    wide = np.pad(picture, 1, "edge").astype(np.uint16)
    wide = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    return ((wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:] + 8) >> 4).astype(np.uint8)


def _thumbnail(picture: Pixels, side: int) -> Pixels:
    scale = side / max(picture.shape)
    return resize(picture, *(max(1, round(n * scale)) for n in picture.shape)) if scale < 1 else picture


def _quantiles(ink: Pixels, shares: list[float]) -> list[int]:
    counts = np.bincount(ink.ravel()[::3]).cumsum()
    return [int(np.searchsorted(counts, share * counts[-1])) for share in shares]


def _peak(ink: Pixels) -> int:
    """The level that a short stretch of stroke reaches, and a speck of dust is too small to set."""
    rows = np.sort(np.concatenate([ink.max(axis=0), ink.max(axis=1)]))
    return int(rows[-1 - len(rows) // 60])


def _lookup(table: np.ndarray, picture: Pixels) -> Pixels:
    return table.clip(0, 255).astype(np.uint8).take(picture)
