"""Fixed networks of shuffles within a vector: one sorts, and one rotates."""

from typing import Any

from nearkin.search.simd import greater, intrinsic, lesser, shuffle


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
                builder, lesser(builder, value, partner), picks, greater(builder, value, partner)
            )
        return value

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[1]
        for level in range(1, len(lanes).bit_length()):
            value = stage(builder, value, 1 << level, downwards=True)
        return stage(builder, lesser(builder, arguments[0], value), len(lanes), downwards=False)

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
