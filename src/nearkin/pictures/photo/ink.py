"""Separates ink from the paper, board or canvas that it is on."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Pixels
from nearkin.pictures.photo.background import (
    DOWNSAMPLED_SIDE,
    crop_to_sheet,
    downsample,
    flat_background,
    ink_is_light,
    margin_depth,
)
from nearkin.pictures.photo.morphology import close, dilate, erode, saturating_subtract
from nearkin.pictures.photo.ruled_lines import remove_ruled_lines
from nearkin.pictures.photo.straight_lines import remove_straight_lines
from nearkin.pictures.scans import MIN_CONTRAST, resize

SMOOTHED_FROM = 100  # In a smaller picture, a blur would take too much of a thin stroke.
# Half-widths of the strokes that are looked for, as shares of the picture's shorter side.
RADII = (1 / 100, 1 / 40, 1 / 16, 1 / 6)
# In a photo, ink stands this many times above the noise of the paper, and this many grey levels.
INK_OVER_NOISE = 2.5
FAINTEST_INK = 14
# A stroke is faint under this level of the ink map, or under this many times the faintest ink.
FAINT, CLEAR_OF_FAINTEST = 140, 2
HALO = 100  # Blur and JPEG spread a stroke by up to one part in this many of the longer side.
# In a small picture, noise reaches 2.6 times the usual step between pixels, and digits 3.6 or more.
# JPEG smooths faint noise, which then reaches 8 times that step.
ABOVE_NOISE, ABOVE_FAINT_NOISE, FAINT_NOISE = 3, 9, 17


class InkMap(NamedTuple):
    """The ink on the part of a picture that is paper."""

    levels: Pixels  # 255 at the pen's full strength, and 0 where it is blank.
    top: int = 0  # The row and column of the picture at which `levels` begins.
    left: int = 0
    paper: Bools | None = None  # Where a photo shows the sheet. None for a drawing.
    faint: int = FAINT  # What stays under this level may be noise, or show through from behind.
    pale: Pixels | None = None  # A map like `levels`, of any ink that is too weak to show in that.


def find_ink(picture: Pixels) -> InkMap:
    """How strongly each pixel of the paper is inked."""
    top = left = margin_depth(picture)
    picture = picture[top : picture.shape[0] - top, left : picture.shape[1] - left]
    if not picture.size or np.ptp(picture) < MIN_CONTRAST:
        return InkMap(np.zeros_like(picture))
    if (background := flat_background(picture)) is not None:
        light = int(picture.max()) - background > background - int(picture.min())
        ink = sure = (
            saturating_subtract(picture, background)
            if light
            else saturating_subtract(~picture, 255 - background)
        )
        paper, noise, least = np.ones(ink.shape, bool), 0, MIN_CONTRAST
    else:
        smooth = _smoothed(picture) if min(picture.shape) >= SMOOTHED_FROM else picture
        page, down, across = crop_to_sheet(~smooth if ink_is_light(smooth) else smooth)
        top, left = top + down, left + across
        paper, (ink, sure) = page > 0, _subtract_background(page)
        # Closing lifts the paper to the peaks of its noise, so bare paper seems a little inked.
        counts = np.bincount(ink[::2, ::2][paper[::2, ::2]], minlength=1).cumsum()
        low, usual = np.searchsorted(counts, np.array([0.15, 0.4]) * counts[-1]).tolist()
        ink = saturating_subtract(ink, usual) * paper
        noise = min(3 * (usual - low), usual) + 2
        least = max(INK_OVER_NOISE * noise, FAINTEST_INK)
    unruled = remove_ruled_lines(ink, max(noise, _peak(ink) // 16))
    unruled = remove_straight_lines(unruled, ink, paper, max(noise, _peak(unruled) // 6))
    sure = np.minimum(sure, unruled)
    if _peak(sure) < max(least, _peak(ink) // 3) or _only_noise(picture):
        return InkMap(np.zeros_like(picture))
    pale = _pale_ink(sure, noise, max(least, FAINTEST_INK))
    # What is far from any sure ink is the tip of a shadow, the corner of a sheet or the desk.
    unruled = unruled * (dilate(sure, max(ink.shape) // 25 + 1) > _peak(sure) // 3)
    levels = _stretch(_peak(unruled))
    if background is not None:
        return InkMap(levels.take(unruled), top, left, pale=pale)
    faint = max(FAINT, int(levels[min(255, int(CLEAR_OF_FAINTEST * least))]))
    return InkMap(levels.take(unruled), top, left, paper, faint, pale)


def _pale_ink(ink: Pixels, noise: int, least: float) -> Pixels | None:
    """The ink away from the strong strokes, at a contrast of its own; None if it is only noise."""
    strong = dilate(ink, max(ink.shape) // HALO + 2) > _peak(ink) // 2
    rest = saturating_subtract(ink, noise) * ~strong
    peak = _peak(rest)
    return _stretch(peak).take(rest) if peak + noise >= least else None


def _stretch(peak: int) -> Pixels:
    """The table of levels that takes `peak` to 255."""
    return (np.arange(256) * 255 // max(peak, 1)).clip(max=255).astype(np.uint8)


def _only_noise(picture: Pixels) -> bool:
    """Whether no stroke stands out of a small picture's noise, once that is averaged along strokes.

    A larger picture has enough bare paper to measure its noise on.
    """
    if not 16 <= min(picture.shape) < SMOOTHED_FROM:
        return False
    step = np.median(np.abs(np.diff(picture.astype(np.int16), axis=0)))
    smooth = _smoothed(picture)[1:-1, 1:-1]
    radius = min(picture.shape) // 4
    depth = max(_peak(close(side, radius) - side) for side in (smooth, ~smooth))
    return bool(depth < max(ABOVE_NOISE * step, min(ABOVE_FAINT_NOISE * step, FAINT_NOISE)))


def _subtract_background(picture: Pixels) -> tuple[Pixels, Pixels]:
    """How much darker than its paper each pixel is, and how much darker than any shadow at hand.

    This is a black top-hat: the paper is the picture's closing, and the narrowest one that fills
    the strokes follows the shadows best. A closing also fills the tip of a shadow, but that is no
    darker than the rest of the shadow, so only the first of the two results shows it.
    """
    shadows = _shadow_map(picture)
    radii = [max(2, round(share * min(picture.shape))) for share in RADII]
    depths = [
        saturating_subtract(np.minimum(close(picture, radius), shadows), picture) * (picture > 0)
        for radius in radii
    ]
    strong = int(0.7 * _peak(depths[-1]))
    areas = [np.count_nonzero(depth >= strong) for depth in depths]
    radius = next(r for r, area in zip(radii, areas, strict=True) if area >= 0.7 * areas[-1])
    paper = close(picture, min(2 * radius, radii[-1]))
    # Ink takes a share of the light, so shadows dim it. The constant keeps a dark desk quiet.
    brightest = float(paper.max())
    gain = 1.25 * brightest / (paper + np.float32(0.25 * brightest + 1))
    depth = ((paper - picture) * gain).clip(max=255).astype(np.uint8)
    return depth, saturating_subtract(np.minimum(paper, shadows), picture)


def _shadow_map(picture: Pixels) -> Pixels:
    """The picture with only what is dark and wide, or joined to that: a reconstruction."""
    small = downsample(picture)
    small = close(small, max(1, round(RADII[1] * min(small.shape))))  # No path along a stroke.
    shade = close(small, max(2, round(RADII[-1] * min(small.shape))))
    # A narrower shadow counts if it comes in from the edge.
    narrower = close(small, max(2, round(RADII[-2] * min(small.shape))))
    shade[[0, -1]], shade[:, [0, -1]] = narrower[[0, -1]], narrower[:, [0, -1]]
    for _ in range(DOWNSAMPLED_SIDE):
        shade, before = np.maximum(erode(shade, 1), small), shade
        if (shade == before).all():
            break
    return resize(erode(shade, 1), *picture.shape)


def _smoothed(picture: Pixels) -> Pixels:
    """A 3 × 3 binomial blur."""
    wide = np.pad(picture, 1, "edge").astype(np.uint16)
    wide = wide[:-2] + 2 * wide[1:-1] + wide[2:]
    return np.asarray((wide[:, :-2] + 2 * wide[:, 1:-1] + wide[:, 2:] + 8) >> 4, np.uint8)


def _peak(ink: Pixels) -> int:
    """The level that a short stretch of stroke reaches, and a speck of dust is too small to set."""
    lines = np.sort(np.concatenate([ink.max(axis=0), ink.max(axis=1)]))
    return int(lines[-1 - len(lines) // 60])
