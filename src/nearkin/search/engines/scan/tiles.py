"""Generates the scan's inner loop: a register-blocked microkernel, as in a matrix product.

Points and queries are lists of 32-bit words: a float32, four 8-bit codes, or a value's hash. A
*panel* is PANEL points stored word by word: all their words 0, then all their words 1, and so on. A
*tile* is the block of sums, TILE_QUERIES queries by a few registers of points, that stays in
registers while the words go by. A *strip* is the run of panels that one call scores.
"""

from typing import Any, NamedTuple

from llvmlite import ir

from nearkin._util.numba_internals import cgutils, features
from nearkin.search.simd.memory import emit_store
from nearkin.search.simd.vector import (
    I8,
    I32,
    I64,
    broadcast,
    call,
    emit_max,
    emit_min,
    intrinsic,
    shuffle,
    types,
)

PANEL = 64  # Points in a panel: a bit for each fits an integer.
TILE_QUERIES = 6
STRIP = 512  # The most points in one call.
# What a step adds to a sum: a product (Euclidean), the minimum (Manhattan), and so on. Kernels test
# `kind <= DOT_F32` for the products, and `kind <= MIN_F32` for those and the minima.
DOT_I8, DOT_F32, MIN_I8, MIN_F32, MAX_ABS_DIFF, NOT_EQUAL = KINDS = range(6)
EIGHT_BIT = DOT_I8, MIN_I8
# The float32 terms of a point, and of a query. See `emit_strip`.
BIAS, STEP, ERROR = range(3)
FACTOR, WEIGHT, LIMIT = range(3)

F32, I16 = ir.FloatType(), ir.IntType(16)


class Target(NamedTuple):
    """A kind of processor: the features it needs, its tile, and its 8-bit arithmetic.

    A tile is `registers` vectors of `lanes` points for each query. Codes run from -`levels` to
    `levels`, and points' codes are stored plus `offset`. No levels means no 8-bit tile.
    """

    name: str
    needs: frozenset[str]
    lanes: int
    registers: int
    levels: int = 0
    offset: int = 0


# Without VNNI, two products are added in 16 bits: 2 × 180 × 90 is the most that fits.
TARGETS = (
    Target("avx512-vnni", frozenset({"avx512bw", "avx512vnni"}), 16, 4, 127, 127),
    Target("avx512", frozenset({"avx512bw"}), 16, 4, 90, 90),
    Target("avx-vnni", frozenset({"avx2", "avxvnni"}), 8, 2, 127, 127),
    Target("avx2", frozenset({"avx2"}), 8, 2, 90, 90),
    Target("arm-dotprod", frozenset({"dotprod"}), 4, 4, 127),
    Target("portable", frozenset(), 4, 2),
)
TARGET = next(target for target in TARGETS if target.needs <= features())


def _add_byte_products(builder: Any, target: Target, sums: Any, points: Any, query: Any) -> Any:
    bits = 32 * target.lanes
    if target.name.endswith("vnni"):
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{bits}", sums.type, sums, points, query)
    points, query = (builder.bitcast(v, ir.VectorType(I8, bits // 8)) for v in (points, query))
    if target.name == "arm-dotprod":
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, points, query)
    wide = target.name == "avx512"
    halves = ir.VectorType(I16, bits // 16)
    name = "llvm.x86.avx512.pmaddubs.w.512" if wide else "llvm.x86.avx2.pmadd.ub.sw"
    pairs = call(builder, name, halves, points, query)
    name = "llvm.x86.avx512.pmaddw.d.512" if wide else "llvm.x86.avx2.pmadd.wd"
    return builder.add(sums, call(builder, name, sums.type, pairs, halves([1] * halves.count)))


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "llvm.fmuladd.{}", c.type, a, b, c)


def _step(builder: Any, target: Target, kind: int, sums: Any, points: Any, query: Any) -> Any:
    if kind == DOT_I8:
        return _add_byte_products(builder, target, sums, points, query)
    if kind == MIN_I8:  # Codes with an offset are unsigned. Products with 1 add them up.
        a, b = (builder.bitcast(v, ir.VectorType(I8, 4 * target.lanes)) for v in (points, query))
        compare = builder.icmp_unsigned if target.offset else builder.icmp_signed
        least = builder.bitcast(builder.select(compare("<", a, b), a, b), sums.type)
        return _add_byte_products(
            builder, target, sums, least, sums.type([0x01010101] * target.lanes)
        )
    if kind == NOT_EQUAL:
        return builder.add(sums, builder.zext(builder.icmp_signed("!=", points, query), sums.type))
    if kind == DOT_F32:
        return _fused(builder, points, query, sums)
    if kind == MIN_F32:
        return builder.fadd(sums, emit_min(builder, points, query))
    gaps = call(builder, "llvm.fabs.{}", sums.type, builder.fsub(points, query))
    return emit_max(builder, sums, gaps)


class Strip(NamedTuple):
    """The LLVM values that a strip works on. All but the counts are addresses."""

    panels: Any  # int32 (panels, words, PANEL)
    point_terms: Any  # float32 (panels, 3, PANEL)
    panel_count: Any
    words: Any
    queries: Any  # int32 (TILE_QUERIES, words + 1); the last word is where its sums start
    query_terms: Any  # float32 (TILE_QUERIES, 3)
    scores: Any  # float32 (TILE_QUERIES, STRIP), written
    hits: Any  # a bit for each score, written


def emit_strip(builder: Any, target: Target, kind: int, strip: Strip) -> None:
    """Emit code that scores TILE_QUERIES queries against each point of a strip of panels.

    A score is `BIAS + FACTOR * STEP * sum`, with STEP for BYTES only. It is a hit when
    `score + WEIGHT * ERROR <= LIMIT`.
    """
    lanes, tile = target.lanes, target.lanes * target.registers
    element = I32 if kind in (*EIGHT_BIT, NOT_EQUAL) else F32
    vector, floats = ir.VectorType(element, lanes), ir.VectorType(F32, lanes)

    def at(base: Any, *offsets: Any) -> Any:
        for offset in offsets:
            base = builder.gep(base, [I64(offset) if isinstance(offset, int) else offset])
        return base

    def read(kind: Any, *place: Any) -> Any:
        return builder.load(builder.bitcast(at(*place), kind.as_pointer()), align=4)

    def spread(kind: Any, *place: Any) -> Any:
        return broadcast(builder, read(kind, *place), lanes)

    starts = range(0, tile, lanes)
    sums = [[cgutils.alloca_once(builder, vector) for _ in starts] for _ in range(TILE_QUERIES)]
    length = builder.add(strip.words, I64(1))
    queries = [at(strip.queries, builder.mul(length, I64(q))) for q in range(TILE_QUERIES)]
    with cgutils.for_range(builder, builder.mul(strip.panel_count, I64(PANEL // tile))) as loop:
        first = builder.mul(loop.index, I64(tile))
        within = builder.urem(first, I64(PANEL))
        panel = builder.sub(first, within)
        for query, row in zip(queries, sums, strict=True):
            for slot in row:
                builder.store(spread(element, query, strip.words), slot)

        codes = at(strip.panels, builder.mul(panel, strip.words), within)
        with cgutils.for_range(builder, strip.words) as word:
            line = at(codes, builder.mul(word.index, I64(PANEL)))
            registers = [read(vector, line, start) for start in starts]
            for query, row in zip(queries, sums, strict=True):
                value = spread(element, query, word.index)
                for slot, points in zip(row, registers, strict=True):
                    added = _step(builder, target, kind, builder.load(slot), points, value)
                    builder.store(added, slot)

        terms = at(strip.point_terms, builder.mul(panel, I64(3)), within)
        for query, row in enumerate(sums):
            factor, weight, limit = (
                spread(F32, strip.query_terms, 3 * query + t) for t in range(3)
            )
            masks = []
            for slot, start in zip(row, starts, strict=True):
                value = builder.load(slot)
                if element is I32:
                    value = builder.sitofp(value, floats)
                if kind == DOT_I8:
                    value = builder.fmul(value, read(floats, terms, STEP * PANEL + start))
                score = _fused(builder, value, factor, read(floats, terms, BIAS * PANEL + start))
                emit_store(builder, score, at(strip.scores, first, query * STRIP + start))
                least = _fused(builder, weight, read(floats, terms, ERROR * PANEL + start), score)
                masks.append(builder.fcmp_ordered("<=", least, limit))
            while masks[0].type.count < 8:  # The least that can be stored is a byte.
                both = range(2 * masks[0].type.count)
                pairs = zip(masks[::2], masks[1::2], strict=True)
                masks = [shuffle(builder, low, both, high) for low, high in pairs]
            hits = at(builder.bitcast(strip.hits, I8.as_pointer()), builder.udiv(first, I64(8)))
            for number, mask in enumerate(masks):
                bits = builder.bitcast(mask, ir.IntType(mask.type.count))
                emit_store(builder, bits, at(hits, (query * STRIP + number * mask.type.count) // 8))


@intrinsic
def score_strip(_: Any, kind: Any, points: Any, queries: Any, out: Any) -> Any:
    """Run `emit_strip`'s code for a kind of step. The three pairs are the arrays of a `Strip`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        panels, terms, *others = (
            context.make_array(pair[side])(context, builder, builder.extract_value(value, side))
            for pair, value in zip(signature.args[1:], arguments[1:], strict=True)
            for side in range(2)
        )
        count, words, _ = cgutils.unpack_tuple(builder, panels.shape)
        strip = Strip(panels.data, terms.data, count, words, *(array.data for array in others))
        for option in (kind for kind in KINDS if TARGET.levels or kind not in EIGHT_BIT):
            with builder.if_then(builder.icmp_signed("==", arguments[0], I64(option))):
                emit_strip(builder, TARGET, option, strip)

    return types.none(types.int64, points, queries, out), lower
