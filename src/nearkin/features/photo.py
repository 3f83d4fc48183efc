"""Finds the glyphs in a photo or drawing."""

import numpy as np

from nearkin.data import Pixels

SIDE = 32


def resize(picture: Pixels, height: int, width: int) -> Pixels:
    from PIL import Image

    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.BICUBIC))


def find_glyphs(picture: Pixels, split: bool) -> list[Pixels]:
    """Light glyphs on black, from left to right."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    low, high = int(picture.min()), int(picture.max())
    if high - low < 8:
        return []
    ink = high - picture if border.mean() > low + 0.6 * (high - low) else picture - low
    if max(ink.shape) != 28:
        ink = resize(ink, SIDE, SIDE)
    return [np.pad(ink, [(0, SIDE - side) for side in ink.shape])]
