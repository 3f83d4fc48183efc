"""Measures and resizes scans: small, clean pictures of one glyph, such as MNIST holds."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Bools, Floats, Ints, Pixels

SIDE = 32  # The largest scan, and the side of a standard glyph.
# At least 48% of the border is background in every training digit of MNIST, USPS and optdigits.
BACKGROUND_IN_BORDER = 0.4
MIN_CONTRAST = 8  # Grey levels below which a picture is blank.
FULL_HEIGHT = 0.7  # The pieces of a broken training digit are hardly ever both this tall.
INKED = 64  # The level from which a pixel counts towards a glyph's outline.


class Scans(NamedTuple):
    """A stack as light ink on black, with what was measured on each picture."""

    ink: Pixels
    clean: Bools  # The border is background, so `ink` is right.
    extent: Ints  # The longer side of the ink's box.
    stroke_ratio: Floats  # The width of the strokes, as a share of the extent.
    separated: Bools  # Empty columns lie between tall pieces of ink: perhaps several glyphs.


def measure_scans(stack: Pixels) -> Scans:
    """Measure pictures, assuming that their background is one flat level, light or dark."""
    low, high = stack.min(axis=(1, 2))[:, None], stack.max(axis=(1, 2))[:, None]
    contrast = high - low
    edge, near = border(stack), contrast // 16
    dark, light = (edge - low <= near).mean(axis=1), (high - edge <= near).mean(axis=1)
    ink = np.where((light > dark)[:, None, None], high[..., None] - stack, stack - low[..., None])
    if (faint := np.flatnonzero(contrast < 255)).size:
        ink[faint] = ink[faint] * np.uint16(255) // contrast[faint, None].clip(min=1)
    inked = ink >= INKED
    columns = inked.any(axis=1)
    width, height = span(columns), span(inked.any(axis=2))
    extent = np.maximum(width, height)
    clean = (np.maximum(dark, light) >= BACKGROUND_IN_BORDER) & (contrast[:, 0] >= MIN_CONTRAST)
    # A narrow digit with a stray line close beside it is one glyph: MNIST has a few to train on.
    gaps = width - columns.sum(axis=1)
    separated = clean & (gaps > np.where(width > height, 0, height // 4))
    for n in np.flatnonzero(separated):
        runs = np.logical_or.reduceat(
            inked[n], np.flatnonzero(~columns[n] | (np.arange(columns.shape[1]) == 0)), axis=1
        )
        separated[n] = (runs.sum(axis=0) >= FULL_HEIGHT * height[n]).sum() > 1
    return Scans(ink, clean, extent, stroke_width(ink) / extent, separated)


def border(pictures: Array) -> Array:
    """The outermost pixels of a picture, or of each picture in a stack."""
    sides = pictures[..., 0, :], pictures[..., -1, :], pictures[..., 0], pictures[..., -1]
    return np.concatenate(sides, axis=-1)


def stroke_width(ink: Pixels) -> Floats:
    """Twice the area over the outline of each picture of a stack, in pixels."""
    padded = np.pad(ink, ((0, 0), (1, 1), (1, 1))).astype(np.int16)
    steps = sum(np.abs(np.diff(padded, axis=a)).sum(axis=(1, 2), dtype=np.int32) for a in (1, 2))
    # Steps along the two axes overstate an outline by 4/π, on average over its directions.
    width: Floats = 2 * ink.sum(axis=(1, 2), dtype=np.int32) / np.maximum(steps * np.pi / 4, 1)
    return width


def resize(picture: Pixels, height: int, width: int) -> Pixels:
    """A picture at another size, with bicubic smoothing."""
    from PIL import Image

    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BICUBIC))


def resize_longer_side(picture: Pixels, side: int) -> Pixels:
    """A picture of the same proportions, whose longer side has this many pixels."""
    scale = side / max(picture.shape)
    return resize(picture, *(max(1, round(n * scale)) for n in picture.shape))


def enlarge(stack: Pixels) -> Pixels:
    """Scans, enlarged by the largest whole factor that fits, in the middle of a standard glyph."""
    count, height, width = stack.shape
    if count and (factor := SIDE // max(height, width)) > 1:
        stack = np.stack([resize(scan, height * factor, width * factor) for scan in stack])
    return centre(stack, SIDE, SIDE)


def centre(stack: Pixels, height: int, width: int) -> Pixels:
    """Pictures in the middle of a larger black frame."""
    down, across = height - stack.shape[1], width - stack.shape[2]
    margins = (0, 0), (down // 2, down - down // 2), (across // 2, across - across // 2)
    return np.pad(stack, margins)


def span(used: Array) -> Ints:
    """The distance from the first True of each row to its last, both included."""
    length: Ints = used.shape[1] - used[:, ::-1].argmax(axis=1) - used.argmax(axis=1)
    return length
