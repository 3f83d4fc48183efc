"""Rounds rows to the words that tiles multiply, and bounds what the rounding lost."""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats
from nearkin.search.frame import Frame, framed
from nearkin.search.memory import gather, load, prefetch, store
from nearkin.search.networks import hadamard
from nearkin.search.simd import (
    LANES,
    convert,
    counting,
    first_lanes,
    full,
    largest,
    magnitude,
    maximum,
    minimum,
    root,
    rounded,
    total,
    where,
)
from nearkin.search.tiles import (
    BIAS,
    BYTES,
    EIGHT_BIT,
    ERROR,
    GAP,
    LESSER,
    LESSER_BYTES,
    PANEL,
    PRODUCTS,
    STEP,
    TARGET,
    UNEQUAL,
)

ROUNDING = 2.0**-24  # The most that one float32 operation changes a value, relatively.
UNDERFLOW = 1e-15  # In a frame, more than a distance can lose to squares that underflow.
LEVELS, OFFSET = TARGET.levels, TARGET.offset
GRID_PEAK = 9  # Gaussian values peak at 6 times their mean size, and MNIST's at 7.
SPIN = 64  # Columns that are rotated together.
SPIN_PEAK = 4  # Rotated rows peak at about 3 times their root mean square, so these gain by it.
SPIN_SIGNS = 0x1B3C6EF372FE94F8  # Any irregular bits: smooth rows must not pile up in one column.


class Coding(NamedTuple):
    """How rows become words: the tile, words in a row, relative error, and whether to rotate."""

    kind: int
    words: int
    noise: float
    spin: bool = False
    step: float = 0.0  # For Manhattan in 8 bits, where all rows must share one.

    @classmethod
    def of(cls, kind: int, sample: Floats) -> "Coding":
        """The coding for rows like `sample`, which is in the frame."""
        width = sample.shape[1]
        # Sums of bytes are exact; other sums round at each word, and sizes at each vector.
        noise = (width / 8 + 32 + (0 if kind in EIGHT_BIT else 2 * width)) * ROUNDING
        if kind == LESSER_BYTES:
            # A sample of few values shows less of the range, so it is widened more.
            peak = np.abs(sample).max() * (1 + 2 / width**0.5)
            step = np.float32(max(peak, UNDERFLOW) / LEVELS)
            return cls(kind, (width + 3) // 4, noise, step=float(step))
        if kind != BYTES:
            return cls(kind, width, noise)
        squares = sample * sample
        peaked = squares.max(axis=1) > SPIN_PEAK**2 * squares.mean(axis=1)
        return cls(kind, (width + 3) // 4, noise, width >= SPIN and bool(peaked.mean() > 0.3))


def fits_a_grid(sample: Floats) -> bool:
    """Whether one 8-bit step serves all of a centred sample: it has no long tails."""
    sizes = np.abs(sample)
    return bool(sizes.max() <= GRID_PEAK * sizes.mean())


class Coded(NamedTuple):
    """What is known of a coded row. A size is a squared length, or for Manhattan a sum."""

    size: float
    true_size: float  # before rounding to 8 bits
    step: float  # the value of 1 in its codes
    error: float  # no less than its distance from the framed row
    code_sum: float


@inline
def _encode_on_grid(words: Array, width: int, coding: Coding, offset: int) -> Coded:
    """Round the floats in `words` to the coding's own step, and bound the loss in Manhattan.

    Values beyond the last level are first cut off, which moves no two rows apart.
    """
    step, sums = np.float32(coding.step), full(np.float32(0), LANES)
    losses = sums
    for column in range(0, width, LANES):
        values = load(words.view(np.float32), column, LANES) * (1 / step)
        values = minimum(maximum(values, -LEVELS), LEVELS)
        codes = rounded(values)
        store(words, column // 4, convert(codes, np.int8) + offset)
        losses += magnitude(values - codes)
        sums += codes
    size = (np.float64(total(sums)) + offset * 4 * coding.words) * step
    # No value or sum exceeds 2 * LEVELS a column, which bounds what float32 can lose of them.
    error = (total(losses) * (1 + coding.noise) + 32 * ROUNDING * LEVELS * (width + 4)) * step
    return Coded(size, size, np.float64(step), error + UNDERFLOW, 0.0)


@inline
def encode(
    rows: Array, row: int, coding: Coding, frame: Frame, origin: int, words: Array, offset: int
) -> Coded:
    """Put a row's words at the start of `words`, which has room for its floats and a vector.

    `offset` is added to each 8-bit code.
    """
    width = rows.shape[1]
    if coding.kind == UNEQUAL:  # Equal values get equal words, so no distance grows.
        for column in range(width):
            bits = np.float64(rows[row, column] + 0.0).view(np.int64)
            words[column] = (bits >> 32) + bits * 0x9E3779B1
        return Coded(0.0, 0.0, 1.0, 0.0, 0.0)
    peaks = sums = sizes = full(np.float32(0), LANES)
    for column in range(0, width, LANES):
        lanes = first_lanes(width - column)
        values = convert(framed(rows, row, column, lanes, frame, origin), np.float32)
        store(words, column, values)
        peaks = maximum(peaks, magnitude(values))
        if coding.kind == LESSER:
            sums += values
            sizes += magnitude(values)
        else:
            sums += values * values
    if coding.kind == LESSER_BYTES:
        return _encode_on_grid(words, width, coding, offset)
    true_size = np.float64(total(sums))
    if coding.kind == GAP:
        return Coded(0.0, 0.0, 1.0, 4 * ROUNDING * largest(peaks) + UNDERFLOW, 0.0)
    if coding.kind != BYTES:
        return Coded(true_size, true_size, 1.0, 2 * coding.noise * total(sizes) + UNDERFLOW, 0.0)

    sums = sizes
    floats = words.view(np.float32)
    if coding.spin:  # A rotation keeps distances, and spreads a large value over many columns.
        for block in range(0, width, SPIN):
            column = minimum(block, width - SPIN)
            some = load(floats, column, SPIN) * SPIN**-0.5
            store(floats, column, hadamard(where(SPIN_SIGNS, some, some * -1)))
        peaks = sums
        for column in range(0, width, LANES):
            peaks = maximum(peaks, magnitude(load(floats, column, LANES)))

    # Each row has its own step, so an outlier or a far query costs the other rows nothing.
    step = maximum(largest(peaks), UNDERFLOW) * np.float32(1 / maximum(LEVELS, 1))
    steps = np.float32(1) / step
    losses = leanings = sums
    for column in range(0, width, LANES):
        values = load(floats, column, LANES)
        codes = rounded(values * steps)
        store(words, column // 4, convert(codes, np.int8) + offset)
        lost = values - codes * step
        losses += lost * lost
        leanings += lost * codes
        sizes += codes * codes
        sums += codes
    # The least-squares step loses no more, and leaves the loss at right angles to the coded row.
    step += total(leanings) / maximum(total(sizes), 1)
    size = np.float64(total(sizes)) * step * step
    error = (root(total(losses)) + 32 * ROUNDING * root(size)) * (1 + coding.noise) + UNDERFLOW
    return Coded(size, true_size, np.float64(step), error, np.float64(total(sums)))


@noalloc_kernel
def encode_panels(
    points: Array,
    coding: Coding,
    frame: Frame,
    layout: tuple[Array, Array],
    out: tuple[Array, Array, Floats],
    words: Array,
) -> None:
    """Fill in panels, their terms and the length of each one's longest point.

    `layout` is each panel's rows (-1 for none) and its origin. `words` has room for LANES rows.
    """
    rows, origins = layout
    panels, terms, longest = out
    width = points.shape[1]
    ahead, read = 1 + 128 // width, (width + LANES - 1) // LANES * LANES
    for place in range(len(rows)):
        if place + ahead < len(rows):
            for column in range(0, read + 7, 8):
                prefetch(points, rows[place + ahead] * width + minimum(column, read - 1))
        row, panel, lane = rows[place], place // PANEL, place % PANEL
        own = words[place % LANES]
        size, _, step, error, _ = encode(
            points, maximum(row, 0), coding, frame, origins[panel], own, OFFSET
        )
        if coding.kind <= PRODUCTS and row >= 0:
            longest[panel] = maximum(longest[panel], root(size * (1 + coding.noise)))
            size = size * (1 - coding.noise) - error * error
        terms[panel, BIAS, lane] = size if row >= 0 else np.inf
        terms[panel, STEP, lane], terms[panel, ERROR, lane] = step, error
        if place % LANES == LANES - 1:
            starts = convert(counting(0) * words.shape[1], np.int64)
            for word in range(coding.words):
                at = (panel * coding.words + word) * PANEL + lane + 1 - LANES
                store(panels, at, gather(words, word, starts, -1))
