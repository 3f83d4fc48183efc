"""Over-segments a component that may be several glyphs, by parallel cuts that cross little ink.

Straight cuts misread a third fewer touching digits than paths that wind round the ink, which avoid
the very place where two strokes have merged.
"""

import numpy as np

from nearkin.pictures.photo.pieces import INKED, Piece

# Of the ink of an upright stroke as tall as the component: the least that lies between two cuts,
SPACING = 0.3
END = 0.5  # and beyond the outermost.
CUTS = 6  # At most so many for each height of its width.


def cut(part: Piece, slant: float) -> list[Piece]:
    """The pieces of a component, from left to right. Cuts go `slant` columns right a row up."""
    height, width = part.levels.shape
    inked = part.levels > INKED
    lean = np.rint(slant * (np.arange(height) - height / 2)).astype(np.int64)
    columns = np.arange(width) + (lean - lean.min())[:, None]
    profile = np.bincount(columns[inked], minlength=columns.max() + 1)
    before, stroke = profile.cumsum() - profile, part.pen * part.height
    crossed = profile + np.append(0, profile[:-1])
    free = (before > END * stroke) & (before < part.area - END * stroke)
    starts = np.zeros(len(profile), bool)
    while free.any() and starts.sum() < CUTS * width / height:
        best = int(np.where(free, crossed, np.inf).argmin())
        free &= np.abs(before - before[best]) > SPACING * stroke
        starts[best] = True
    if not starts.any():
        return [part]
    number, pieces = starts.cumsum()[columns], []
    for n in range(starts.sum() + 1):
        own = number == n
        piece = Piece.of(part.levels * own, part.top - 1, part.left - 1, part)
        # Measured along the slant, so that the pieces keep their order in the line.
        piece.centre = float(part.left + lean.min() + columns[own & inked].mean())
        pieces.append(piece)
    return pieces
