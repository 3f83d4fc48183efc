"""Histograms of oriented gradients (HOG) of a glyph after moment normalisation.

The constants were chosen by leave-one-out Brier score on the training sets of MNIST, USPS and the
book, and on 10,000 MNIST training digits classified from 2,000 others. A saved model holds rows
that were made with them, so a change needs a new `PictureTransformer.kind`. A saved model in the
tests checks that.
"""

import math

import numpy as np

from nearkin._util.jit import kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Pixels

GRID = 32  # Side of the resampled glyph: 20 is worse and 40 no better.
SPAN = 4.2  # Standard deviations of ink across the grid: 3.8 to 4.4 do equally well.
CELLS = 7  # Along each side: 5 to 7 do equally well, and 9 is worse.
BLUR = 0.55  # Of a cell's Gaussian window, in cells: 0.4 is worse.
DIRECTIONS = 16  # 8 scores 8% worse and 12 scores 2% worse.
FEATURES = CELLS * CELLS * DIRECTIONS
LANES = 8  # CELLS, rounded up to a whole vector.
CHUNK = 256

_OFFSETS = (np.arange(GRID)[:, None] + 0.5) * CELLS / GRID - (np.arange(LANES) + 0.5)
_WINDOWS = np.exp(-0.5 * (_OFFSETS / BLUR) ** 2).astype(np.float32)


def edge_features(
    stack: Pixels, *, strokes: bool, whitening: Array | None, threads: int | None
) -> Floats:
    """A unit-length row of FEATURES values for each picture, times `whitening` if there is one.

    With `strokes`, the pictures are light glyphs on black, and where a glyph lies, how it leans and
    how large it is are taken out. Without, each picture is described as it stands. A blank picture
    gives zeros. Each row is computed alone and in a fixed order, so batches never change its bits.
    """
    rows = np.empty((len(stack), FEATURES if whitening is None else whitening.shape[1]))

    def work(start: int, stop: int) -> None:
        # Two pixels of margin let the sampler read beyond the edge with no special case.
        margin = ((0, 0), (2, 2), (2, 2))
        part = stack[start:stop]
        part = np.ascontiguousarray(np.pad(part, margin, "constant" if strokes else "edge"))
        grids = np.zeros((len(part), GRID + 2, GRID + 2), np.float32)
        _resample(part, _glyph_frames(part) if strokes else _whole_frames(part), grids)
        pooled = np.zeros((len(part), CELLS, DIRECTIONS * LANES), np.float32)
        _pool_directions(grids, _WINDOWS, np.empty(DIRECTIONS * LANES, np.float32), pooled)
        sums = pooled.reshape(len(part), CELLS * DIRECTIONS, LANES)[:, :, :CELLS]
        # The power 3/8 scores 4% better than 1/2, and square roots are exact on any processor.
        root = np.sqrt(np.sqrt(sums.reshape(len(part), FEATURES)))
        unit = root * np.sqrt(root)
        unit /= np.sqrt(np.square(unit).sum(axis=1, keepdims=True)).clip(min=1e-9)
        if whitening is not None:
            unit, plain = np.zeros((len(part), whitening.shape[1]), np.float32), unit
            _multiply(plain, whitening, unit)
        rows[start:stop] = unit

    map_chunks(work, len(stack), CHUNK, threads)
    return rows


def ink_moments(stack: Pixels) -> Floats:
    """The centre x and y, and the variances xx, xy and yy, of each picture's ink: shape (5, n)."""
    y, x = (np.arange(side) for side in stack.shape[1:])
    ink = stack.astype(np.int32)  # Whole numbers add up exactly in any order.
    rows, columns = np.einsum("nyx->ny", ink), np.einsum("nyx->nx", ink)
    leaning = np.einsum("nyx,x->ny", ink, x.astype(np.int32))
    sums = np.stack(
        [rows.sum(axis=1), columns @ x, rows @ y, columns @ x**2, leaning @ y, rows @ y**2]
    )
    x, y, xx, xy, yy = sums[1:] / sums[0].clip(min=1)
    return np.stack([x, y, xx - x * x, xy - x * y, yy - y * y])


def _glyph_frames(stack: Pixels) -> Floats:
    """For each glyph: its centre x and y, its slant, and the grid's step in x and y."""
    x, y, xx, xy, yy = ink_moments(stack)
    least = 0.1  # The variance of one pixel, which keeps a hairline from being stretched for ever.
    slant = xy / (yy + least)
    spread = np.sqrt(np.stack([(xx - slant * xy).clip(min=0), yy]) + least)
    # A narrow glyph is widened only half way, in ratio, so that a 1 stays narrow.
    step = np.sqrt(spread * spread.max(axis=0)) * (SPAN / GRID)
    return np.stack([x, y, slant, *step], axis=1)


def _whole_frames(stack: Pixels) -> Floats:
    count, height, width = stack.shape
    frame = [(width - 1) / 2, (height - 1) / 2, 0, (width - 4) / GRID, (height - 4) / GRID]
    return np.tile(frame, (count, 1))


@kernel
def _resample(stack: Pixels, frames: Floats, grids: Array) -> None:
    """Fill each grid from its frame by bilinear sampling. Beyond the picture it stays zero."""
    bottom, right = stack.shape[1] - 1, stack.shape[2] - 1
    middle = (GRID + 1) / 2
    for n in range(len(stack)):
        for i in range(GRID + 2):
            below = (i - middle) * frames[n, 4]
            y = frames[n, 1] + below
            if y < 0 or y >= bottom:
                continue
            row = int(y)
            for j in range(GRID + 2):
                x = frames[n, 0] + frames[n, 2] * below + (j - middle) * frames[n, 3]
                if x < 0 or x >= right:
                    continue
                column = int(x)
                past, short = x - column, column + 1 - x
                upper = stack[n, row, column] * short + stack[n, row, column + 1] * past
                lower = stack[n, row + 1, column] * short + stack[n, row + 1, column + 1] * past
                grids[n, i, j] = upper + (lower - upper) * (y - row)


@kernel
def _pool_directions(grids: Array, windows: Array, line: Array, pooled: Array) -> None:
    """Add each Sobel gradient to the two nearest directions of every cell, by the cell's window.

    The windows are separable, so a line of the grid is pooled across before it is pooled down.
    """
    for n in range(len(grids)):
        for i in range(GRID):
            for f in range(DIRECTIONS * LANES):
                line[f] = 0
            for j in range(GRID):
                falling = grids[n, i + 2, j + 2] - grids[n, i, j]
                rising = grids[n, i, j + 2] - grids[n, i + 2, j]
                dx = falling + rising + 2 * (grids[n, i + 1, j + 2] - grids[n, i + 1, j])
                dy = falling - rising + 2 * (grids[n, i + 2, j + 1] - grids[n, i, j + 1])
                if dx * dx + dy * dy < 1:
                    continue
                strength = math.sqrt(dx * dx + dy * dy)
                # The arctangent in turns, by a parabola that is within a quarter of a degree.
                steep = abs(dy) > abs(dx)
                ratio = abs(dx / dy if steep else dy / dx)
                turn = ratio * (0.125 + 0.0435 * (1 - ratio))
                turn = 0.25 - turn if steep else turn
                turn = 0.5 - turn if dx < 0 else turn
                turn = 1 - turn if dy < 0 else turn
                direction = int(turn * DIRECTIONS)
                onward = np.float32(strength * (turn * DIRECTIONS - direction))
                back = np.float32(abs(strength - onward))
                first = (direction & DIRECTIONS - 1) * LANES
                second = (direction + 1 & DIRECTIONS - 1) * LANES
                for cell in range(LANES):
                    line[first + cell] += windows[j, cell] * back
                    line[second + cell] += windows[j, cell] * onward
            for cell in range(CELLS):
                window = windows[i, cell]
                for f in range(DIRECTIONS * LANES):
                    pooled[n, cell, f] += window * line[f]


@kernel
def _multiply(rows: Array, whitening: Array, product: Array) -> None:
    """Add rows @ mix to the product, with every sum in one fixed order."""
    for n in range(len(rows)):
        for f in range(0, FEATURES, 4):
            a, b, c, d = rows[n, f], rows[n, f + 1], rows[n, f + 2], rows[n, f + 3]
            for j in range(whitening.shape[1]):
                product[n, j] += (
                    a * whitening[f, j]
                    + b * whitening[f + 1, j]
                    + c * whitening[f + 2, j]
                    + d * whitening[f + 3, j]
                )
