"""Shuffle networks within a vector: argmin, a bitonic merge, and a wide comparison.

Floats are compared as the integers that have their bits, which takes a quarter of the time.
"""

from typing import Any

from llvmlite import ir

from nearkin._util.numba_internals import features
from nearkin.search.simd.vector import (
    I8,
    I32,
    I64,
    broadcast,
    call,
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


def _packed_bits(builder: Any, masks: list[Any]) -> Any:
    """Emit the bits of 4 × 8 booleans in five AVX2 instructions, where LLVM takes a dozen."""
    words, shorts = ir.VectorType(I32, 8), ir.VectorType(ir.IntType(16), 16)
    parts = [builder.sext(mask, words) for mask in masks]
    halves = [call(builder, "llvm.x86.avx2.packssdw", shorts, *parts[at : at + 2]) for at in (0, 2)]
    packed = call(builder, "llvm.x86.avx2.packsswb", ir.VectorType(I8, 32), *halves)
    ordered = shuffle(builder, builder.bitcast(packed, words), [0, 4, 1, 5, 2, 6, 3, 7])
    bits = call(builder, "llvm.x86.avx2.pmovmskb", I32, builder.bitcast(ordered, packed.type))
    return builder.zext(bits, I64)


@intrinsic
def at_most(_: Any, vector: Any, limit: Any) -> Any:
    """`vector <= limit` for 64 float32 lanes, when the bits themselves are wanted."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def compare(values: Any) -> Any:
            limits = broadcast(builder, arguments[1], values.type.count)
            return builder.fcmp_ordered("<=", values, limits)

        if "avx2" not in features() or "avx512f" in features():
            return builder.bitcast(compare(arguments[0]), I64)
        masks = [compare(shuffle(builder, arguments[0], range(a, a + 8))) for a in range(0, 64, 8)]
        low, high = _packed_bits(builder, masks[:4]), _packed_bits(builder, masks[4:])
        return builder.or_(low, builder.shl(high, I64(32)))

    return types.int64(vector, types.float32), lower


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
