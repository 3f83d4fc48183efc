"""Loads and stores: moves vectors and numbers between arrays and registers.

A `place` is a flat offset, in elements, into a C-ordered array of any shape. It is not checked, so
a buffer that takes whole vectors ends in padding.
"""

from typing import Any

from llvmlite import ir

from nearkin._util.numba_internals import features
from nearkin.search.simd.vector import (
    I8,
    I32,
    I64,
    LANES,
    Vector,
    broadcast,
    call,
    intrinsic,
    lane_mask,
    shuffle,
    type_name,
    types,
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address that a call's first two arguments, an array and a place, name."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    place = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [place])


@intrinsic
def load(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    """The `lanes` elements from `place` on."""
    vector = Vector(array.dtype, lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(address, typ=context.get_value_type(vector), align=1)

    return vector(array, place, lanes), lower


@intrinsic
def masked_load(_: Any, array: Any, place: Any, bits: Any) -> Any:
    """Like `load` of LANES elements, but a lane whose bit is clear is not read and holds 0."""
    vector = Vector(array.dtype, LANES)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(vector)
        address = _address(context, builder, signature, arguments)
        mask = lane_mask(builder, arguments[2], LANES)
        return call(builder, "llvm.masked.load.{}.p0", kind, address, I32(1), mask, kind(None))

    return vector(array, place, types.int64), lower


@intrinsic
def gather(_: Any, array: Any, place: Any, offsets: Any, bits: Any) -> Any:
    """The elements at `place` plus each of `offsets`. A lane whose bit is clear holds 0."""
    vector = Vector(array.dtype, offsets.lanes)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(vector)
        address = _address(context, builder, signature, arguments)
        addresses = builder.add(
            broadcast(builder, builder.ptrtoint(address, I64), vector.lanes),
            builder.mul(
                arguments[2], broadcast(builder, I64(array.dtype.bitwidth // 8), vector.lanes)
            ),
        )
        addresses = builder.inttoptr(addresses, ir.VectorType(address.type, vector.lanes))
        mask, name = lane_mask(builder, arguments[3], vector.lanes), f"v{vector.lanes}p0"
        return call(
            builder, "llvm.masked.gather.{}." + name, kind, addresses, I32(1), mask, kind(None)
        )

    return vector(array, place, offsets, types.int64), lower


def emit_store(builder: Any, value: Any, address: Any) -> None:
    """Emit a store of any value at an address of any alignment."""
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@intrinsic
def store(_: Any, array: Any, place: Any, vector: Any) -> Any:
    """Write a vector's bytes from `place` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_store(builder, arguments[2], _address(context, builder, signature, arguments))

    return types.none(array, place, vector), lower


@intrinsic
def masked_store(_: Any, array: Any, place: Any, vector: Any, bits: Any) -> Any:
    """Like `store`, but only of the lanes whose bit is set."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        name = f"llvm.masked.store.{type_name(arguments[2].type)}.p0"
        mask = lane_mask(builder, arguments[3], vector.lanes)
        call(builder, name, ir.VoidType(), arguments[2], address, I32(1), mask)

    return types.none(array, place, vector, types.int64), lower


@intrinsic
def get(_: Any, array: Any, place: Any) -> Any:
    """The element at `place`. Unlike an index, a place is not tested for being negative."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return array.dtype(array, place), lower


@intrinsic
def put(_: Any, array: Any, place: Any, value: Any) -> Any:
    """Set the element at `place`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments))

    return types.none(array, place, array.dtype), lower


@intrinsic
def compress_store(_: Any, array: Any, place: Any, vector: Any, bits: Any) -> Any:
    """Write the lanes whose bit is set side by side. It may overwrite a whole vector's room."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        # LLVM miscompiles a compress that is wider than a register, so each register has its own.
        size = 512 // vector.dtype.bitwidth if "avx512f" in features() else 1
        for lane in range(0, vector.lanes, size):
            part = shuffle(builder, arguments[2], range(lane, lane + size))
            chosen = builder.and_(builder.lshr(arguments[3], I64(lane)), I64(2**size - 1))
            if size > 1:
                name, mask = (
                    "llvm.experimental.vector.compress.{}",
                    lane_mask(builder, chosen, size),
                )
                part = call(builder, name, part.type, part, mask, part.type(ir.Undefined))
            emit_store(builder, part, address)
            address = builder.gep(address, [builder.ctpop(chosen)])

    return types.none(array, place, vector, types.int64), lower


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to fetch an element into the cache. The place need not exist."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), I8.as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.none(array, place), lower
