"""Loads and stores: moves vectors and numbers between arrays and registers.

A `place` is a flat offset, in elements, into a C-ordered array of any shape. It is not checked, so
a buffer that takes whole vectors ends in padding.
"""

from typing import Any

from llvmlite import ir

from nearkin._util.numba_internals import cgutils, features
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
    types,
)


def _memory_mask(builder: Any, bits: Any, vector: Vector) -> Any:
    """Like `lane_mask`, which without AVX-512's mask registers can take an instruction a lane."""
    if "avx512f" in features() or vector.dtype.bitwidth < vector.lanes:
        return lane_mask(builder, bits, vector.lanes)
    kind = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
    spread = broadcast(builder, builder.trunc(bits, kind.element), vector.lanes)
    shifts = kind([vector.dtype.bitwidth - 1 - lane for lane in range(vector.lanes)])
    return builder.icmp_signed("<", builder.shl(spread, shifts), kind(None))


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
        mask = _memory_mask(builder, arguments[2], vector)
        return call(builder, "llvm.masked.load.{}.p0", kind, address, I32(1), mask, kind(None))

    return vector(array, place, types.int64), lower


@intrinsic
def gather(_: Any, array: Any, place: Any, offsets: Any) -> Any:
    """The elements at `place` plus each of `offsets`."""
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
        mask, name = lane_mask(builder, I64(-1), vector.lanes), f"v{vector.lanes}p0"
        return call(
            builder, "llvm.masked.gather.{}." + name, kind, addresses, I32(1), mask, kind(None)
        )

    return vector(array, place, offsets), lower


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


def _permute_chosen(builder: Any, part: Any, chosen: Any) -> Any:
    """Emit an AVX2 register with the chosen lanes in front, by a table of permutations."""
    lanes, eight = part.type.count, ir.VectorType(I32, 8)
    name = f"nearkin_compress_{lanes}"
    if name not in builder.module.globals:
        table = bytearray()
        for bits in range(2**lanes):
            table += bytes(sorted(range(8), key=lambda word: ~bits >> word * lanes // 8 & 1))
        cgutils.global_constant(builder, name, cgutils.make_bytearray(table))
    entry = builder.gep(builder.module.globals[name], [I64(0), builder.mul(chosen, I64(8))])
    order = builder.zext(builder.load(entry, typ=ir.VectorType(I8, 8), align=1), eight)
    return call(builder, "llvm.x86.avx2.permd", eight, builder.bitcast(part, eight), order)


@intrinsic
def compress_store(_: Any, array: Any, place: Any, vector: Any, bits: Any) -> Any:
    """Write the lanes whose bit is set side by side. It may overwrite a whole vector's room."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        # LLVM miscompiles a compress that is wider than a register, so each register has its own.
        register = 512 if "avx512f" in features() else 256 if "avx2" in features() else 0
        size = register // vector.dtype.bitwidth or 1
        for lane in range(0, vector.lanes, size):
            part = shuffle(builder, arguments[2], range(lane, lane + size))
            chosen = builder.and_(builder.lshr(arguments[3], I64(lane)), I64(2**size - 1))
            if register == 512:
                name = "llvm.experimental.vector.compress.{}"
                mask = lane_mask(builder, chosen, size)
                part = call(builder, name, part.type, part, mask, part.type(ir.Undefined))
            elif register:
                part = _permute_chosen(builder, part, chosen)
            emit_store(builder, part, address)
            address = builder.gep(address, [builder.ctpop(chosen)])

    return types.none(array, place, vector, types.int64), lower


@intrinsic
def transpose(_: Any, array: Any, place: Any, target: Any) -> Any:
    """Write the transpose of the 8 × 8 elements at `place` to `target`. Rows are LANES apart."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source = _address(context, builder, signature, arguments)
        address = _address(context, builder, signature, arguments[::2])
        kind = context.get_value_type(Vector(array.dtype, 8))
        starts = [I64(row * LANES) for row in range(8)]
        rows = [builder.load(builder.gep(source, [at]), typ=kind, align=1) for at in starts]
        # Interleave elements and then pairs within each half of a register, and then the halves.
        for apart, picks, step in [
            (1, [0, 8, 1, 9, 4, 12, 5, 13], 2),
            (2, [0, 1, 8, 9, 4, 5, 12, 13], 2),
            (4, [0, 1, 2, 3, 8, 9, 10, 11], 4),
        ]:
            rows = [
                shuffle(
                    builder,
                    rows[row & ~apart],
                    [pick + step * bool(row & apart) for pick in picks],
                    rows[row | apart],
                )
                for row in range(8)
            ]
        for row, at in zip((0, 2, 1, 3, 4, 6, 5, 7), starts, strict=True):
            emit_store(builder, rows[row], builder.gep(address, [at]))

    return types.none(array, types.int64, types.int64), lower


def emit_prefetch(builder: Any, address: Any) -> None:
    """Emit a `prefetch` of any address."""
    address = builder.bitcast(address, I8.as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start to fetch an element into the cache. The place need not exist."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_prefetch(builder, _address(context, builder, signature, arguments))

    return types.none(array, place), lower
