"""Sorts components into lines of writing."""

import numpy as np

from nearkin.pictures.photo.pieces import Piece, boxes, gaps, typical

# In degrees, nearest to level first, so that a tie leaves the page as it is.
TILTS = np.array(sorted(range(-25, 26), key=abs), float)
MIN_TILT = 3  # Less changes no answer.
MIN_IN_LINE = 3.3  # Fewer glyphs to a line, on average, say too little about its slope.
# A component follows a neighbour into its line if it is under this share of its height,
FRAGMENT = 0.55
FRAGMENT_GAP = 0.35  # and is no further above or below it than this share.
WHOLE = 0.75  # Of the typical height: a taller component is no fragment.
OVERLAP = 0.35  # Neighbours in a line share this much of the lower one's height.
# Lines may be the fragments of one if they are no further apart than either of these.
CRACK, CRACK_PENS = 0.4, 2.5
FEW = 3  # That share is of the taller line if either has so few components, else of the lower.


def find_tilt(parts: list[Piece]) -> float:
    """The angle, clockwise, along which the components cover the fewest rows; 0 if unclear."""
    height = typical([p.height for p in parts], parts)
    top, left, bottom, right = boxes([p for p in parts if p.height > FRAGMENT * height])
    angles, heights = np.radians(TILTS)[:, None], bottom - top
    middles = (top + bottom) / 2 * np.cos(angles) - (left + right) / 2 * np.sin(angles)
    starts, ends = np.sort(middles - heights / 2), np.sort(middles + heights / 2)
    covered = ends[:, -1] - starts[:, 0] - (starts[:, 1:] - ends[:, :-1]).clip(min=0).sum(axis=1)
    best = int((covered / np.cos(angles[:, 0]) ** 2).argmin())
    clear = heights.sum() > MIN_IN_LINE * covered[best] and abs(TILTS[best]) >= MIN_TILT
    return float(TILTS[best]) if clear else 0.0


def find_lines(parts: list[Piece]) -> list[list[Piece]]:
    """The components of each line, from top to bottom.

    A line is followed from left to right, so it may bend or keep a slope of its own.
    """
    parts = sorted(parts, key=lambda p: (p.left + p.right, p.top))
    heights, sizes = np.array([(p.height, p.size) for p in parts]).T
    down, across = gaps(parts, parts)
    hosts = (
        (heights[:, None] < FRAGMENT * heights)
        & (down < np.minimum(FRAGMENT_GAP * heights, 0.8 * sizes[:, None]))
        & (across < heights)
    )
    # Glyphs of two lines that touch are tall together, but their neighbours are no fragments.
    hosts[heights > WHOLE * typical(heights.tolist(), parts)] = False
    lines: list[list[Piece]] = []
    line_of: dict[int, list[Piece]] = {}
    for n in np.flatnonzero(~hosts.any(axis=1)).tolist():
        shares = [_shared_rows(parts[n], line) for line in lines]
        if not any(shares):
            lines.append([])
        line_of[n] = lines[int(np.argmax(shares)) if any(shares) else -1]
        line_of[n].append(parts[n])
    middles = [np.mean([p.top + p.bottom for p in line]) for line in lines]
    for n in np.argsort(-heights, kind="stable").tolist():
        if n not in line_of:
            apart = 2 * down[n].clip(min=0) + across[n].clip(min=0)
            line_of[n] = line_of[int(np.where(hosts[n], apart, np.inf).argmin())]
            line_of[n].append(parts[n])
    return [lines[n] for n in np.argsort(middles, kind="stable")]


def find_blocks(lines: list[list[Piece]]) -> list[list[list[Piece]]]:
    """Runs of lines so close that they may be one line of broken or dashed glyphs."""
    blocks: list[list[list[Piece]]] = []
    end, before = -np.inf, 0
    for line in lines:
        top, bottom = min(p.top for p in line), max(p.bottom for p in line)
        height, pen = max(p.height for p in line), typical([p.pen for p in line], line)
        few = not blocks or min(len(line), len(blocks[-1][-1])) <= FEW
        scale = max(height, before) if few else min(height, before)
        if top - end > max(CRACK * scale, CRACK_PENS * pen):
            blocks.append([line])
        else:
            blocks[-1].append(line)
        end, before = max(end, bottom), height
    return blocks


def _shared_rows(part: Piece, line: list[Piece]) -> float:
    """How well a component is level with the end of a line: 0 if it is not, up to 1."""
    best = 0.0
    for other in line[-3:]:
        shared = min(part.bottom, other.bottom) - max(part.top, other.top)
        if shared > OVERLAP * min(part.height, other.height):
            best = max(best, shared / max(part.height, other.height))
    return best
