"""Shuffle networks within a vector: argmin, a bitonic merge and the Hadamard transform.

Floats are compared as the integers that have their bits, which takes a quarter of the time.
"""

from typing import Any

from llvmlite import ir

from nearkin.search.simd.vector import (
    I64,
    broadcast,
    emit_max,
    emit_min,
    intrinsic,
    reduce_lanes,
    shuffle,
    types,
)


def _as_integers(builder: Any, value: Any, width: int) -> Any:
    return builder.bitcast(value, ir.VectorType(ir.IntType(width), value.type.count))


@intrinsic
def min_and_lane(_: Any, vector: Any) -> Any:
    """The least of a vector of floats that are not negative, and its lane.

    Lane numbers take the place of the last bits, so the value is rounded down, never up.
    """
    result = types.Tuple((vector.dtype, types.int64))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = _as_integers(builder, arguments[0], vector.dtype.bitwidth)
        high = bits.type.element(-vector.lanes)
        bits = builder.and_(bits, broadcast(builder, high, vector.lanes))
        least = reduce_lanes(
            builder, emit_min, builder.or_(bits, bits.type(list(range(vector.lanes))))
        )
        value = builder.bitcast(builder.and_(least, high), arguments[0].type.element)
        lane = builder.zext(builder.and_(least, builder.not_(high)), I64)
        return context.make_tuple(builder, result, (value, lane))

    return result(vector), lower


@intrinsic
def merge_lowest(_: Any, lowest: Any, more: Any) -> Any:
    """The lower half of the lanes of two vectors, ascending. `lowest` must be ascending already.

    A bitonic network sorts `more` downwards. The lanewise minimum then holds the lower half, first
    rising and then falling, which the network's last stage puts in order.
    """
    lanes = range(lowest.lanes)

    def stage(builder: Any, value: Any, run: int, downwards: bool) -> Any:
        step = run
        while step := step // 2:
            partner = shuffle(builder, value, [lane ^ step for lane in lanes])
            high = [bool(lane & step) ^ bool(lane & run) ^ downwards for lane in lanes]
            picks = [lane + len(lanes) * high[lane] for lane in lanes]
            value = shuffle(
                builder, emit_min(builder, value, partner), picks, emit_max(builder, value, partner)
            )
        return value

    def flip(builder: Any, bits: Any) -> Any:
        """Reverse the order of the negative numbers, as between floats and integers."""
        width = bits.type.element.width
        signs = builder.ashr(bits, bits.type([width - 1] * len(lanes)))
        return builder.xor(bits, builder.lshr(signs, bits.type([1] * len(lanes))))

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low, value = (
            flip(builder, _as_integers(builder, v, lowest.dtype.bitwidth)) for v in arguments
        )
        for level in range(1, len(lanes).bit_length()):
            value = stage(builder, value, 1 << level, downwards=True)
        value = stage(builder, emit_min(builder, low, value), len(lanes), downwards=False)
        return builder.bitcast(flip(builder, value), arguments[0].type)

    return lowest(lowest, more), lower


@intrinsic
def hadamard(_: Any, vector: Any) -> Any:
    """The Walsh-Hadamard transform of a vector: a rotation, times the square root of its lanes."""
    lanes = range(vector.lanes)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, step = arguments[0], len(lanes)
        while step := step // 2:
            partner = shuffle(builder, value, [lane ^ step for lane in lanes])
            picks = [lane + len(lanes) * bool(lane & step) for lane in lanes]
            sums, differences = builder.fadd(partner, value), builder.fsub(partner, value)
            value = shuffle(builder, sums, picks, differences)
        return value

    return vector(vector), lower
