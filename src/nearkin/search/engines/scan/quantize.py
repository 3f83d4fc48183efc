"""Scalar quantization of rows into the 32-bit words of a scan, with a bound on each row's error."""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats
from nearkin.search.engines.rescaling import Rescaling, load_rescaled
from nearkin.search.engines.scan.tiles import (
    BIAS,
    DOT_F32,
    DOT_I8,
    EIGHT_BIT,
    ERROR,
    MAX_ABS_DIFF,
    MIN_F32,
    MIN_I8,
    NOT_EQUAL,
    PANEL,
    STEP,
    TARGET,
)
from nearkin.search.simd.memory import gather, load, prefetch, store
from nearkin.search.simd.networks import hadamard
from nearkin.search.simd.vector import (
    LANES,
    abs,
    convert,
    first_lanes,
    full,
    iota,
    maximum,
    minimum,
    reduce_add,
    reduce_max,
    rint,
    sqrt,
    where,
)

ROUNDING = 2.0**-24  # The most that one float32 operation changes a value, relatively.
UNDERFLOW = 1e-15  # After rescaling, more than a distance can lose to squares that underflow.
LEVELS, OFFSET = TARGET.levels, TARGET.offset
SHARED_STEP_PEAK = 9  # Gaussian values peak at 6 times their mean size, and MNIST's at 7.
ROTATE_BLOCK = 64  # Columns that are rotated together.
ROTATE_PEAK = 4  # Rotated rows peak at about 3 times their root mean square: rows above this gain.
ROTATE_SIGNS = 0x1B3C6EF372FE94F8  # Irregular, so that smooth rows do not pile up in one column.


class Quantizer(NamedTuple):
    """How rows become words.

    `kind` is the tile's operation, `words` the length of a quantized row, `relative_error` bounds
    the float32 rounding of a sum over a row, and `rotate` asks for a Hadamard rotation first.
    """

    kind: int
    words: int
    relative_error: float
    rotate: bool = False
    step: float = 0.0  # For Manhattan in 8 bits, where all rows must share one.

    @classmethod
    def fit(cls, kind: int, sample: Floats) -> "Quantizer":
        """The quantizer for rows like `sample`, which is rescaled already."""
        width = sample.shape[1]
        # Sums of bytes are exact; other sums round at each word, and sizes at each vector.
        relative_error = (width / 8 + 32 + (0 if kind in EIGHT_BIT else 2 * width)) * ROUNDING
        if kind == MIN_I8:
            # A sample of few values shows less of the range, so it is widened more.
            peak = np.abs(sample).max() * (1 + 2 / width**0.5)
            step = np.float32(max(peak, UNDERFLOW) / LEVELS)
            return cls(kind, (width + 3) // 4, relative_error, step=float(step))
        if kind != DOT_I8:
            return cls(kind, width, relative_error)
        squares = sample * sample
        peaked = squares.max(axis=1) > ROTATE_PEAK**2 * squares.mean(axis=1)
        rotate = width >= ROTATE_BLOCK and bool(peaked.mean() > 0.3)
        return cls(kind, (width + 3) // 4, relative_error, rotate)


def fits_shared_step(sample: Floats) -> bool:
    """Whether one 8-bit step serves all of a centred sample: it has no long tails."""
    sizes = np.abs(sample)
    return bool(sizes.max() <= SHARED_STEP_PEAK * sizes.mean())


class Quantized(NamedTuple):
    """What the bounds need of a quantized row. A size is a squared norm, or for Manhattan a sum."""

    size: float
    true_size: float  # before quantizing
    step: float  # the value of 1 in its codes
    error: float  # no less than its distance from the rescaled row
    code_sum: float


@inline
def _quantize_shared_step(words: Array, width: int, quantizer: Quantizer, offset: int) -> Quantized:
    """Quantize the floats in `words` with the step that all rows share; the error is in L1.

    Values beyond the last level are first clipped, which moves no two rows apart.
    """
    step, sums = np.float32(quantizer.step), full(np.float32(0), LANES)
    residuals = sums
    for column in range(0, width, LANES):
        values = load(words.view(np.float32), column, LANES) * (1 / step)
        values = minimum(maximum(values, -LEVELS), LEVELS)
        codes = rint(values)
        store(words, column // 4, convert(codes, np.int8) + offset)
        residuals += abs(values - codes)
        sums += codes
    size = (np.float64(reduce_add(sums)) + offset * 4 * quantizer.words) * step
    # No value or sum exceeds 2 * LEVELS a column, which bounds what float32 can lose of them.
    rounding = 32 * ROUNDING * LEVELS * (width + 4)
    error = (reduce_add(residuals) * (1 + quantizer.relative_error) + rounding) * step
    return Quantized(size, size, np.float64(step), error + UNDERFLOW, 0.0)


@inline
def quantize(
    rows: Array,
    row: int,
    quantizer: Quantizer,
    rescaling: Rescaling,
    origin: int,
    words: Array,
    offset: int,
) -> Quantized:
    """Rescale and quantize one row into the start of `words`.

    `words` has room for the row's floats and one more vector. `offset` is added to each 8-bit code.
    """
    width = rows.shape[1]
    if quantizer.kind == NOT_EQUAL:  # Equal values get equal words, so no distance grows.
        for column in range(width):
            bits = np.float64(rows[row, column] + 0.0).view(np.int64)
            words[column] = (bits >> 32) + bits * 0x9E3779B1
        return Quantized(0.0, 0.0, 1.0, 0.0, 0.0)
    peaks = sums = sizes = full(np.float32(0), LANES)
    for column in range(0, width, LANES):
        lanes = first_lanes(width - column)
        values = convert(load_rescaled(rows, row, column, lanes, rescaling, origin), np.float32)
        store(words, column, values)
        peaks = maximum(peaks, abs(values))
        if quantizer.kind == MIN_F32:
            sums += values
            sizes += abs(values)
        else:
            sums += values * values
    if quantizer.kind == MIN_I8:
        return _quantize_shared_step(words, width, quantizer, offset)
    true_size = np.float64(reduce_add(sums))
    if quantizer.kind == MAX_ABS_DIFF:
        return Quantized(0.0, 0.0, 1.0, 4 * ROUNDING * reduce_max(peaks) + UNDERFLOW, 0.0)
    if quantizer.kind != DOT_I8:
        error = 2 * quantizer.relative_error * reduce_add(sizes) + UNDERFLOW
        return Quantized(true_size, true_size, 1.0, error, 0.0)

    sums = sizes
    floats = words.view(np.float32)
    if quantizer.rotate:  # A rotation keeps distances, and spreads a large value over columns.
        for block in range(0, width, ROTATE_BLOCK):
            column = minimum(block, width - ROTATE_BLOCK)
            some = load(floats, column, ROTATE_BLOCK) * ROTATE_BLOCK**-0.5
            store(floats, column, hadamard(where(ROTATE_SIGNS, some, some * -1)))
        peaks = sums
        for column in range(0, width, LANES):
            peaks = maximum(peaks, abs(load(floats, column, LANES)))

    # Each row has its own step, so an outlier or a far query costs the other rows nothing.
    step = maximum(reduce_max(peaks), UNDERFLOW) * np.float32(1 / maximum(LEVELS, 1))
    steps = np.float32(1) / step
    residuals = overlaps = sums
    for column in range(0, width, LANES):
        values = load(floats, column, LANES)
        codes = rint(values * steps)
        store(words, column // 4, convert(codes, np.int8) + offset)
        residual = values - codes * step
        residuals += residual * residual
        overlaps += residual * codes
        sizes += codes * codes
        sums += codes
    # The least-squares step loses no more, and leaves the residual orthogonal to the result.
    step += reduce_add(overlaps) / maximum(reduce_add(sizes), 1)
    size = np.float64(reduce_add(sizes)) * step * step
    residual_norm = sqrt(reduce_add(residuals)) + 32 * ROUNDING * sqrt(size)
    error = residual_norm * (1 + quantizer.relative_error) + UNDERFLOW
    return Quantized(size, true_size, np.float64(step), error, np.float64(reduce_add(sums)))


@noalloc_kernel
def quantize_panels(
    points: Array,
    quantizer: Quantizer,
    rescaling: Rescaling,
    layout: tuple[Array, Array],
    out: tuple[Array, Array, Floats],
    words: Array,
) -> None:
    """Fill in `out`: the panels' codes, their terms, and the largest norm in each.

    `layout` is each panel's rows (-1 for none) and its origin. `words` has room for LANES rows.
    """
    rows, origins = layout
    panels, terms, max_norms = out
    width = points.shape[1]
    ahead, read = 1 + 128 // width, (width + LANES - 1) // LANES * LANES
    for place in range(len(rows)):
        if place + ahead < len(rows):
            for column in range(0, read + 7, 8):
                prefetch(points, rows[place + ahead] * width + minimum(column, read - 1))
        row, panel, lane = rows[place], place // PANEL, place % PANEL
        own = words[place % LANES]
        size, _, step, error, _ = quantize(
            points, maximum(row, 0), quantizer, rescaling, origins[panel], own, OFFSET
        )
        if quantizer.kind <= DOT_F32 and row >= 0:
            max_norms[panel] = maximum(
                max_norms[panel], sqrt(size * (1 + quantizer.relative_error))
            )
            size = size * (1 - quantizer.relative_error) - error * error
        terms[panel, BIAS, lane] = size if row >= 0 else np.inf
        terms[panel, STEP, lane], terms[panel, ERROR, lane] = step, error
        if place % LANES == LANES - 1:
            starts = convert(iota(0) * words.shape[1], np.int64)
            for word in range(quantizer.words):
                at = (panel * quantizer.words + word) * PANEL + lane + 1 - LANES
                store(panels, at, gather(words, word, starts, -1))
