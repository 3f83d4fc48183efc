"""Scalar quantization of rows into the 32-bit words of a scan, with a bound on each row's error.

LANES rows are done at once, one to a lane, so a vector holds one column of them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearkin._util.buffers import aligned
from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats
from nearkin.search.engines.rescaling import Rescaling, load_origin, load_rescaled
from nearkin.search.engines.scan.targets import TARGET
from nearkin.search.engines.scan.tiles import (
    BIAS,
    DOT_F32,
    DOT_I8,
    DOT_I16,
    ERROR,
    FLOATS,
    MAX_ABS_DIFF,
    MIN_F32,
    MIN_I8,
    MIN_I16,
    NOT_EQUAL,
    PANEL,
    SIXTEEN_BIT,
    STEP,
    has_blocks,
)
from nearkin.search.simd.memory import get, load, prefetch, put, store, transpose
from nearkin.search.simd.vector import (
    LANES,
    Lanes,
    abs,
    add_square,
    convert,
    first_lanes,
    full,
    maximum,
    minimum,
    multiply_add,
    reduce_max,
    rint,
    sqrt,
    where,
)

ROUNDING = 2.0**-24  # The most that one float32 operation changes a value, relatively.
UNDERFLOW = 1e-15  # After rescaling, more than a distance can lose to squares that underflow.
SHORT_SUMS = TARGET.has_short_sums
# Words in a block of 16-bit sums. The shorter costs 9% more a word, and rounds 1.3 times as finely.
LONG_BLOCK, SHORT_BLOCK = 32, 16
LONG_BLOCK_ROWS = 30_000  # From here on, the long block saves more than it adds to the shortlists.
# For Manhattan, each 16-bit sum gets 2 × 64 minima of at most 254, or 16 of at most 2,047 in size.
MINIMA_BLOCKS = {MIN_I8: 64, MIN_I16: 16}
SPARE_RANGE = 2  # In 16 bits there are levels to spare, for values beyond those of the sample.
MAX_ROTATED = 64  # Columns that are rotated together.
ROTATE_SIGNS = 0x1B3C6EF372FE94F8  # Irregular, so that smooth rows do not pile up in one column.
# What the bounds need of a quantized row: its size, which is a squared norm or for Manhattan a sum;
# that before quantizing; the value of 1 in its codes; and no less than its distance from the row.
SIZE, TRUE_SIZE, ROW_STEP, ROW_ERROR = range(4)


class Quantizer(NamedTuple):
    """How the first `columns` of a row become `blocks` of `block_words` words each."""

    kind: int  # The tile's operation.
    columns: int
    blocks: int
    block_words: int
    relative_error: float  # Bounds the float32 rounding of a sum over a row.
    levels: int = 0  # The largest code.
    offset: int = 0  # What is added to a point's codes, to make them unsigned.
    max_length: float = math.inf  # Of the values that share one of the tile's sums, in steps.
    step: float = 0.0  # For Manhattan, where all rows must share one.
    rotated: int = 0  # The size of the Hadamard rotation that comes first, if any.

    @classmethod
    def fit(cls, kind: int, sample: Floats, size: int) -> "Quantizer":
        """The quantizer for `size` rows like `sample`, which is rescaled already."""
        width = sample.shape[1]
        # A row's size rounds at each column, and so does a tile's sum unless it is of integers.
        rounding = (width * (2 if kind in FLOATS else 1) + 48) * ROUNDING
        per_word = 4 if kind in (DOT_I8, MIN_I8) else 2 if kind in SIXTEEN_BIT else 1
        longest = LONG_BLOCK if size >= LONG_BLOCK_ROWS or width <= 4 * LONG_BLOCK else SHORT_BLOCK
        longest = MINIMA_BLOCKS.get(kind, longest) if has_blocks(TARGET, kind) else width
        blocks = -(-width // (per_word * longest))
        words = -(-width // (per_word * blocks))
        plain = cls(kind, width, blocks, words, rounding)
        if kind == DOT_I8:  # Its size is added up in parts, like the sums of its tile.
            rounding = (2 * words + 2 * blocks + 48) * ROUNDING
            length = _max_length(16, 2 * words, rounding) if SHORT_SUMS else math.inf
            offset = TARGET.levels * TARGET.is_x86
            return cls(kind, width, blocks, words, rounding, TARGET.levels, offset, length)
        if kind == DOT_I16:
            return plain._replace(levels=2**15 - 2, max_length=_max_length(32, 2 * words, rounding))
        if kind not in MINIMA_BLOCKS:
            return plain
        # A sample of few values shows less of the range, so it is widened more.
        peak = max(float(np.abs(sample).max()), UNDERFLOW) * (1 + 2 / width**0.5)
        if kind == MIN_I8:
            levels, offset = 127, 127 * TARGET.is_x86
        else:
            levels, offset, peak = (2**15 - 1) // words, 0, peak * SPARE_RANGE
        return plain._replace(levels=levels, offset=offset, step=float(np.float32(peak / levels)))

    @property
    def words(self) -> int:
        """The length of a quantized row."""
        return self.blocks * self.block_words

    def with_rotation(self) -> "Quantizer":
        """The same, after the largest rotation that fits the columns."""
        return self._replace(rotated=min(MAX_ROTATED, 1 << self.columns.bit_length() - 1))

    def workspace(self) -> tuple[Array, Array, Array]:
        """Room for `quantize`: the rescaled values, the words, and the rows' sizes and so on."""
        values = aligned((self.columns + 4 * self.blocks + 2 * LANES, LANES), np.float32)
        codes = aligned((self.words + self.blocks, LANES), np.int32)
        values[self.columns :] = codes[self.words :] = 0
        return values, codes, np.zeros((4, LANES), np.float32)


def _max_length(bits: int, terms: int, relative_error: float) -> float:
    """A length for two vectors of `terms` values: once rounded, their dot product fits the bits.

    By Cauchy-Schwarz that product is at most the product of their lengths, and rounding adds at
    most half of √terms to each.
    """
    return (math.sqrt(2 ** (bits - 1) - 1) - math.sqrt(terms) / 2) * (1 - relative_error)


@inline
def _load_columns(
    rows: Array, chosen: Array, columns: int, rescaling: Rescaling, origin: int, values: Array
) -> None:
    """Put the first LANES chosen rows in `values`, column by column, and prefetch the next."""
    width, spare, last = rows.shape[1], (len(values) - LANES) * LANES, len(chosen) - 1
    for column in range(0, columns, LANES):
        lanes = first_lanes(columns - column)
        centre = load_origin(rows, column, lanes, rescaling, origin)
        for lane in range(LANES):
            ahead = get(chosen, minimum(lane + LANES, last)) * width + column
            prefetch(rows, ahead + LANES // 2 - 1)
            prefetch(rows, ahead + (minimum(LANES, columns - column) - 1))
            if not column:
                prefetch(rows, ahead)
            row = maximum(np.int64(get(chosen, minimum(lane, last))), 0)
            some = load_rescaled(rows, row, column, lanes, rescaling, centre)
            store(values, spare + lane * LANES, some)
        for quarter in range(4):
            down, across = quarter // 2 * 8, quarter % 2 * 8
            transpose(values, spare + down * LANES + across, (column + across) * LANES + down)


@inline
def _rotate(values: Array, columns: int, size: int) -> None:
    """Rotate each run of `size` columns, which keeps distances and spreads large values out."""
    scale = np.float32(1 / sqrt(np.float64(size)))
    for run in range(0, columns, size):
        first = minimum(run, columns - size) * LANES
        for column in range(size):
            sign = np.float32(1 - 2 * (ROTATE_SIGNS >> column & 1))
            at = first + column * LANES
            store(values, at, load(values, at, LANES) * (sign * scale))
        apart = LANES
        while apart < size * LANES:  # The butterflies of a Walsh-Hadamard transform.
            for pair in range(0, size * LANES // 2, LANES):
                at = first + pair + (pair & -apart)
                a, b = load(values, at, LANES), load(values, at + apart, LANES)
                store(values, at, a + b)
                store(values, at + apart, a - b)
            apart *= 2


@inline
def _extents(values: Array, columns: int, stride: int) -> tuple[Lanes, Lanes, Lanes]:
    """Each row's peak, its squared norm, and the most of that in columns `stride` apart."""
    peaks = total = most = zeros = full(np.float32(0), LANES)
    for first in range(stride):
        squares = zeros
        for at in range(first * LANES, columns * LANES, stride * LANES):
            column = load(values, at, LANES)
            peaks, squares = maximum(peaks, abs(column)), add_square(squares, column)
        total, most = total + squares, maximum(most, squares)
    return peaks, total, most


@inline
def _round(
    values: Array, codes: Array, quantizer: Quantizer, sums: int, step: Lanes, offset: int
) -> tuple[Lanes, Lanes, Lanes]:
    """Round to multiples of `step`, and pack the codes. Column c goes to part c % `sums`.

    A part is a block, or for bytes the half of a block that has one of the tile's sums to itself.
    Returns the codes' squared norm, the residual's, and their dot product; or for Manhattan, the
    codes' sum and the residual's L1 norm. Clipping its values to the levels moves no rows apart.
    """
    all_sizes = all_residuals = all_overlaps = zeros = full(np.float32(0), LANES)
    steps, words = full(np.float32(1), LANES) / step, quantizer.blocks * quantizer.block_words
    split = (quantizer.kind == DOT_I8) | (quantizer.kind == MIN_I8)
    base = 1 << 8 if split else 1 << 16
    for part in range(sums):
        sizes = residuals = overlaps = total = zeros
        first = (part >> split) * quantizer.block_words
        for word in range(quantizer.block_words):
            packed = full(np.int32(0), LANES)
            for second in range(1, -1, -1):
                exact = load(values, ((2 * word + second) * sums + part) * LANES, LANES) * steps
                if quantizer.step:
                    exact = minimum(maximum(exact, -quantizer.levels), quantizer.levels)
                    code = rint(exact)
                    sizes, residuals = sizes + code, residuals + abs(exact - code)
                else:
                    code = rint(exact)
                    sizes, residuals = add_square(sizes, code), add_square(residuals, exact - code)
                    overlaps, total = multiply_add(exact - code, code, overlaps), total + code
                packed = packed * base | convert(code, np.int32) + offset & base - 1
            at = (first + word) * LANES
            store(
                codes, at, packed * (1 << 16) | load(codes, at, LANES) if part & split else packed
            )
        # A query's sums start where they cancel the points' offset: in 16 bits each, if short.
        start, at = convert(total, np.int32) * -quantizer.offset, (words + (part >> split)) * LANES
        if part & split:
            low = load(codes, at, LANES)
            start = start * (1 << 16) | low & 0xFFFF if SHORT_SUMS else start + low
        store(codes, at, start)
        all_sizes, all_residuals = all_sizes + sizes, all_residuals + residuals
        all_overlaps += overlaps
    return all_sizes, all_residuals, all_overlaps


@inline
def quantize(
    rows: Array,
    chosen: Array,
    quantizer: Quantizer,
    rescaling: Rescaling,
    origin: int,
    offset: int,
    workspace: tuple[Array, Array, Array],
) -> None:
    """Rescale and quantize the first LANES of the chosen rows. `offset` is added to each code."""
    values, codes, stats = workspace
    kind, columns, rounding = quantizer.kind, quantizer.columns, quantizer.relative_error
    size = true_size = error = full(np.float32(0), LANES)
    step = full(np.float32(1), LANES)
    if kind == NOT_EQUAL:  # Equal values get equal words, so no distance grows.
        for lane in range(minimum(LANES, len(chosen))):
            start = maximum(np.int64(get(chosen, lane)), 0) * rows.shape[1]
            for column in range(columns):
                bits = np.float64(get(rows, start + column) + 0.0).view(np.int64)
                put(codes, column * LANES + lane, (bits >> 32) + bits * 0x9E3779B1)
    else:
        _load_columns(rows, chosen, columns, rescaling, origin, values)
    if kind in (DOT_F32, MIN_F32, MAX_ABS_DIFF):
        for at in range(0, columns * LANES, LANES):
            value = load(values, at, LANES)
            store(codes, at, value)
            if kind == DOT_F32:
                size = add_square(size, value)
            elif kind == MIN_F32:
                size, error = size + value, error + abs(value) * (2 * rounding)
            else:
                error = maximum(error, abs(value) * (4 * ROUNDING))
        error += UNDERFLOW
    elif kind != NOT_EQUAL:
        sums = quantizer.blocks * (2 if (kind == DOT_I8) | (kind == MIN_I8) else 1)
        if quantizer.rotated:
            _rotate(values, columns, quantizer.rotated)
        if quantizer.step:
            step = step * quantizer.step
        else:  # Each row has its own step, so an outlier or a far query costs the others nothing.
            peaks, true_size, most = _extents(values, columns, sums)
            step = maximum(peaks, UNDERFLOW) / quantizer.levels
            step = maximum(step, (sqrt(most) + UNDERFLOW) / quantizer.max_length)
        size, residuals, overlaps = _round(values, codes, quantizer, sums, step, offset)
        if quantizer.step:
            # No value or sum exceeds twice the levels a column, which bounds what float32 loses.
            padded = 2 * sums * quantizer.block_words
            size = (size + offset * padded) * step
            lost = (32 + sums) * ROUNDING * quantizer.levels * (padded + 4)
            error = residuals * (1 + rounding) + lost
            error = error * step + UNDERFLOW
        else:
            error = (sqrt(residuals) + sqrt(size) * (32 * ROUNDING)) * step
            error = error * (1 + rounding) + UNDERFLOW
            # The least-squares step loses no more, and leaves the residual orthogonal to the codes.
            step += step * overlaps / maximum(size, 1)
            size = size * step * step
    store(stats, SIZE * LANES, size)
    store(stats, TRUE_SIZE * LANES, true_size)
    store(stats, ROW_STEP * LANES, step)
    store(stats, ROW_ERROR * LANES, error)


@noalloc_kernel
def quantize_panels(
    points: Array,
    settings: tuple[Any, Any],
    layout: tuple[Array, Array, Array],
    out: tuple[Array, Array, Floats],
    workspace: tuple[Array, Array, Array],
) -> None:
    """Fill in `out`: the panels' codes, their terms, and the largest norm in each.

    `settings` are the fields of a Quantizer and of a Rescaling, and `layout` is each panel's rows
    (-1 for none), its origin, and its place in `out`.
    """
    quantizer, rescaling = Quantizer(*settings[0]), Rescaling(*settings[1])
    rows, origins, targets = layout
    panels, terms, max_norms = out
    _, codes, stats = workspace
    words, rounding = quantizer.blocks * quantizer.block_words, quantizer.relative_error
    for place in range(0, len(rows), LANES):
        origin, panel = get(origins, place // PANEL), get(targets, place // PANEL)
        target = panel * PANEL + place % PANEL
        quantize(points, rows[place:], quantizer, rescaling, origin, quantizer.offset, workspace)
        for at in range(0, words * LANES, LANES):
            store(panels, target * words + at, load(codes, at, LANES))
        present = load(rows, place, LANES) != -1
        size, error = load(stats, SIZE * LANES, LANES), load(stats, ROW_ERROR * LANES, LANES)
        if quantizer.kind <= DOT_F32:
            norm = sqrt(reduce_max(where(present, size, 0)) * (1 + rounding))
            put(max_norms, panel, maximum(get(max_norms, panel), norm))
            size = size * (1 - rounding) - error * error
        at = 2 * panel * PANEL + target
        store(terms, at + BIAS * PANEL, where(present, size, np.inf))
        store(terms, at + STEP * PANEL, load(stats, ROW_STEP * LANES, LANES))
        store(terms, at + ERROR * PANEL, error)
