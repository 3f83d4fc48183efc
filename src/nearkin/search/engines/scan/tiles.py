"""Generates the scan's inner loop: a register-blocked microkernel, as in a matrix product.

Points and queries are lists of 32-bit words: a float32, four 8-bit codes, two 16-bit codes, or a
value's hash. Each LANES points are stored word by word: all their words 0, then all their words 1,
and so on. A *panel* is PANEL points. A *tile* is the block of sums, TILE_QUERIES queries by a few
registers of points, that stays in registers while the words go by. A *strip* is the run of panels
that one call scores.

Where a tile adds in 16 bits, a row is cut into *blocks* of words, and the sums are widened after
each. They may wrap on the way: `quantize` sees to it that a block's final sums fit.

A tile of minima takes only the words on a list: see `shortlist.list_words`.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir

from nearkin._util.numba_internals import cgutils, require_features
from nearkin.search.engines.scan.targets import TARGET, Target
from nearkin.search.simd.memory import emit_prefetch, emit_store
from nearkin.search.simd.vector import (
    I8,
    I32,
    I64,
    LANES,
    broadcast,
    call,
    emit_max,
    emit_min,
    intrinsic,
    types,
)

PANEL = 64  # Points in a panel: a bit for each fits an integer.
TILE_QUERIES = 6
STRIP = 512  # The most points in one call.
# What a step adds to a sum: a product (Euclidean), the minimum (Manhattan), and so on. Kernels test
# `kind <= DOT_I16` for the products of codes, `kind <= DOT_F32` for all products, and
# `kind <= MIN_F32` for those and the minima.
DOT_I8, DOT_I16, DOT_F32, MIN_I8, MIN_I16, MIN_F32, MAX_ABS_DIFF, NOT_EQUAL = KINDS = range(8)
EIGHT_BIT = DOT_I8, MIN_I8
SIXTEEN_BIT = DOT_I16, MIN_I16
SKIPS_WORDS = MIN_I16, MIN_F32
FLOATS = DOT_F32, MIN_F32, MAX_ABS_DIFF
# The float32 terms of a point, and of a query. A score is `BIAS + FACTOR * STEP * sum`, with STEP
# for products of codes only. It is a hit when `score + WEIGHT * ERROR <= LIMIT`.
BIAS, STEP, ERROR = range(3)
FACTOR, WEIGHT, LIMIT = range(3)

F32, I16 = ir.FloatType(), ir.IntType(16)


def has_tile(target: Target, kind: int) -> bool:
    """Whether a processor has the instructions for a kind of step."""
    return target.is_x86 if kind in SIXTEEN_BIT else kind not in EIGHT_BIT or target.levels > 0


def has_blocks(target: Target, kind: int) -> bool:
    """Whether a kind of step adds in 16 bits, so that its sums are widened after each block."""
    return kind == MIN_I16 or (kind in EIGHT_BIT and target.has_short_sums)


def _split(builder: Any, vector: Any, element: Any) -> Any:
    """A vector of words as one of narrower integers."""
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count * 32 // element.width))


def _short_products(builder: Any, a: Any, b: Any) -> Any:
    """The dot product of the two 16-bit halves of each word."""
    name = "llvm.x86.avx512.pmaddw.d.512" if a.type.count == 16 else "llvm.x86.avx2.pmadd.wd"
    return call(builder, name, a.type, _split(builder, a, I16), _split(builder, b, I16))


def _add_byte_products(builder: Any, target: Target, sums: Any, points: Any, query: Any) -> Any:
    if target.name.endswith("vnni"):
        name = f"llvm.x86.avx512.vpdpbusd.{32 * target.lanes}"
        return call(builder, name, sums.type, sums, points, query)
    points, query = _split(builder, points, I8), _split(builder, query, I8)
    if not target.is_x86:
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, sums, points, query)
    name = "llvm.x86.avx512.pmaddubs.w.512" if target.lanes == 16 else "llvm.x86.avx2.pmadd.ub.sw"
    halves = _split(builder, sums, I16)
    added = builder.add(halves, call(builder, name, halves.type, points, query))
    return builder.bitcast(added, sums.type)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call(builder, "llvm.fmuladd.{}", c.type, a, b, c)


def _step(builder: Any, target: Target, kind: int, sums: Any, points: Any, query: Any) -> Any:
    if kind == DOT_I8:
        return _add_byte_products(builder, target, sums, points, query)
    if kind == DOT_I16:
        return builder.add(sums, _short_products(builder, points, query))
    if kind == MIN_I8:  # x86's codes have an offset, and are unsigned. Products with 1 add them up.
        a, b = _split(builder, points, I8), _split(builder, query, I8)
        compare = builder.icmp_unsigned if target.is_x86 else builder.icmp_signed
        least = builder.bitcast(builder.select(compare("<", a, b), a, b), sums.type)
        return _add_byte_products(
            builder, target, sums, least, sums.type([0x01010101] * target.lanes)
        )
    if kind == NOT_EQUAL:
        return builder.add(sums, builder.zext(builder.icmp_signed("!=", points, query), sums.type))
    if kind == DOT_F32:
        return _fused(builder, points, query, sums)
    if kind == MIN_I16:
        a, b, halves = (_split(builder, vector, I16) for vector in (points, query, sums))
        return builder.bitcast(builder.add(halves, emit_min(builder, a, b)), sums.type)
    if kind == MIN_F32:
        return builder.fadd(sums, emit_min(builder, points, query))
    gaps = call(builder, "llvm.fabs.{}", sums.type, builder.fsub(points, query))
    return emit_max(builder, sums, gaps)


class Strip(NamedTuple):
    """The LLVM values that a strip works on. All but the counts are addresses."""

    panels: Any  # int32 (panels, PANEL // LANES, words, LANES)
    point_terms: Any  # float32 (panels, 3, PANEL)
    queries: Any  # int32 (words + blocks, TILE_QUERIES); the last rows are where the sums start
    query_terms: Any  # float32 (TILE_QUERIES, 3)
    scores: Any  # float32 (TILE_QUERIES, STRIP), written
    listed: Any  # int32: the words to take, for the kinds in SKIPS_WORDS
    panel_count: Any
    words: Any  # In a row. The blocks may hold fewer, if they are of listed words.
    blocks: Any
    block_words: Any


class _Emitter:
    """Emits the code of a strip. The sums of a tile are a list, query by query."""

    def __init__(self, builder: Any, target: Target, kind: int, strip: Strip) -> None:
        self.builder, self.target, self.kind, self.strip = builder, target, kind, strip
        self.vector = ir.VectorType(F32 if kind in FLOATS else I32, target.lanes)
        self.starts = range(0, target.lanes * target.registers, target.lanes)

    def at(self, base: Any, *offsets: Any) -> Any:
        for offset in offsets:
            base = self.builder.gep(base, [I64(offset) if isinstance(offset, int) else offset])
        return base

    def read(self, kind: Any, *place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.at(*place), kind.as_pointer()), align=4)

    def spread(self, kind: Any, *place: Any) -> Any:
        return broadcast(self.builder, self.read(kind, *place), self.target.lanes)

    @contextlib.contextmanager
    def loop(self, count: Any, carried: list[Any]) -> Iterator[Any]:
        """Emit a loop that runs at least once. Its body updates the list `carried` in place."""
        builder, before = self.builder, self.builder.block
        body, after = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        first = [I64(0), *carried]
        nodes = [builder.phi(value.type) for value in first]
        carried[:] = nodes[1:]
        yield nodes[0]
        index = builder.add(nodes[0], I64(1))
        for node, start, value in zip(nodes, first, [index, *carried], strict=True):
            node.add_incoming(start, before)
            node.add_incoming(value, builder.block)
        builder.cbranch(builder.icmp_unsigned("<", index, count), body, after)
        builder.position_at_end(after)

    def block_sums(self, first: Any, block: Any) -> list[Any]:
        """The sums over one block of words, for the tile whose first point is `first`."""
        builder, strip, element = self.builder, self.strip, self.vector.element
        lane = builder.urem(first, I64(LANES))
        skipped = builder.mul(block, strip.block_words)
        codes = self.at(strip.panels, builder.mul(builder.sub(first, lane), strip.words), lane)
        lines = [
            self.at(codes, builder.mul(strip.words, I64(start - start % LANES)), start % LANES)
            for start in self.starts
        ]
        origin = builder.mul(builder.add(strip.words, block), I64(TILE_QUERIES))
        origins = (self.spread(element, strip.queries, origin, q) for q in range(TILE_QUERIES))
        sums = [value for value in origins for _ in lines]
        with self.loop(strip.block_words, sums) as index:
            word = builder.add(skipped, index)
            if self.kind in SKIPS_WORDS:
                word = builder.zext(self.read(I32, strip.listed, word), I64)
            points = [self.read(self.vector, line, builder.mul(word, I64(LANES))) for line in lines]
            if self.kind in SKIPS_WORDS:  # The processor cannot foresee which lines come next.
                ahead = builder.mul(strip.words, I64(max(LANES, self.starts.stop)))
                for line in lines[:: LANES // self.target.lanes]:
                    emit_prefetch(builder, self.at(line, builder.mul(word, I64(LANES)), ahead))
            own = self.at(strip.queries, builder.mul(word, I64(TILE_QUERIES)))
            for query in range(TILE_QUERIES):
                value = self.spread(element, own, query)
                for at, some in enumerate(points, query * len(points)):
                    sums[at] = _step(builder, self.target, self.kind, sums[at], some, value)
        if has_blocks(self.target, self.kind):
            ones = self.vector([0x00010001] * self.target.lanes)
            return [_short_products(builder, value, ones) for value in sums]
        return sums

    def total_sums(self, first: Any) -> list[Any]:
        totals = [self.vector(None)] * (TILE_QUERIES * len(self.starts))
        with self.loop(self.strip.blocks, totals) as block:
            totals[:] = map(self.builder.add, totals, self.block_sums(first, block))
        return totals

    def write_scores(self, first: Any, sums: list[Any]) -> None:
        builder, strip, floats = self.builder, self.strip, ir.VectorType(F32, self.target.lanes)
        within = builder.urem(first, I64(PANEL))
        terms = self.at(strip.point_terms, builder.mul(builder.sub(first, within), I64(3)), within)
        if self.kind not in FLOATS:
            sums = [builder.sitofp(value, floats) for value in sums]
        if self.kind <= DOT_I16:
            steps = [self.read(floats, terms, STEP * PANEL + start) for start in self.starts]
            sums = list(map(builder.fmul, sums, steps * TILE_QUERIES))
        biases = [self.read(floats, terms, BIAS * PANEL + start) for start in self.starts]
        for query in range(TILE_QUERIES):
            factor = self.spread(F32, strip.query_terms, 3 * query + FACTOR)
            for at, (start, bias) in enumerate(zip(self.starts, biases, strict=True)):
                score = _fused(builder, sums[query * len(biases) + at], factor, bias)
                emit_store(builder, score, self.at(strip.scores, first, query * STRIP + start))

    def tiles(self, many_blocks: bool) -> None:
        builder, tile = self.builder, self.starts.stop
        with self.loop(builder.mul(self.strip.panel_count, I64(PANEL // tile)), []) as index:
            first = builder.mul(index, I64(tile))
            sums = self.total_sums(first) if many_blocks else self.block_sums(first, I64(0))
            self.write_scores(first, sums)


def emit_strip(module: Any, target: Target, kind: int) -> Any:
    """Emit a function of a `Strip` that scores TILE_QUERIES queries against each of its points.

    The function is never inlined, so all the registers are its own.
    """
    pointers = (element.as_pointer() for element in (I32, F32, I32, F32, F32, I32))
    form = ir.FunctionType(ir.VoidType(), [*pointers, I64, I64, I64, I64])
    function = ir.Function(module, form, f"nearkin_strip_{kind}")
    function.attributes.add("noinline")
    if target.name == "arm-dotprod":
        require_features(function, "+neon,+fp-armv8,+dotprod")
    builder, strip = ir.IRBuilder(function.append_basic_block()), Strip(*function.args)
    emitter = _Emitter(builder, target, kind, strip)
    if has_blocks(target, kind):
        with builder.if_then(builder.icmp_unsigned(">", strip.blocks, I64(1))):
            emitter.tiles(many_blocks=True)
            builder.ret_void()
    emitter.tiles(many_blocks=False)
    builder.ret_void()
    return function


@intrinsic
def score_strip(_: Any, form: Any, arrays: Any) -> Any:
    """Run `emit_strip`'s code. `form` is the kind of step, the blocks, and the words in each.

    `arrays` are those of a `Strip`.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values = zip(signature.args[1], cgutils.unpack_tuple(builder, arguments[1]), strict=True)
        arrays = [context.make_array(kind)(context, builder, value) for kind, value in values]
        kind, *blocks = cgutils.unpack_tuple(builder, arguments[0])
        count, _, words, _ = cgutils.unpack_tuple(builder, arrays[0].shape)
        strip = [*(array.data for array in arrays), count, words, *blocks]
        for option in (option for option in KINDS if has_tile(TARGET, option)):
            function = emit_strip(builder.module, TARGET, option)
            function.linkage = "internal"
            with builder.if_then(builder.icmp_signed("==", kind, I64(option))):
                builder.call(function, strip)

    return types.none(form, arrays), lower
