"""Vectors for kernels. LLVM maps each onto as many registers as the processor needs.

A vector takes `+ - * / & |`, with another vector or a number. A comparison gives an integer with a
bit for each lane. Arithmetic is done in the order in which it is written.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending
from numba import types as _types

from nearkin._util.numba_internals import cgutils

# Numba's extension interface has no annotations.
api: Any = extending
types: Any = _types
intrinsic: Callable[[Callable[..., Any]], Any] = api.intrinsic(prefer_literal=True)

LANES = 16
Lanes: TypeAlias = Any  # A vector, in the annotations of a kernel.
I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of `lanes` numbers that are handled at once."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@api.register_model(Vector)
class _VectorModel(api.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call of an LLVM intrinsic. `{}` in its name stands for the type of the result."""
    if "{}" in name:
        name = name.format(type_name(result))
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def type_name(kind: Any) -> str:
    """A type as it is spelt in the name of an LLVM intrinsic."""
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def shuffle(builder: Any, first: Any, lanes: Any, second: Any = None) -> Any:
    """Emit the vector of the given lanes of `first` followed by `second`."""
    picks = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, picks)


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector with `value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    return shuffle(builder, builder.insert_element(empty, value, I32(0)), [0] * lanes)


def _is_float(value: Any) -> bool:
    return not isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _compare(builder: Any, sign: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(sign, a, b)


def emit_min(builder: Any, a: Any, b: Any) -> Any:
    """Emit the minimum of each lane."""
    return builder.select(_compare(builder, "<", a, b), a, b)


def emit_max(builder: Any, a: Any, b: Any) -> Any:
    """Emit the maximum of each lane."""
    return builder.select(_compare(builder, ">", a, b), a, b)


def reduce_lanes(builder: Any, emit: Callable[..., Any], value: Any) -> Any:
    """Emit code that combines a vector's halves until one number is left."""
    while half := value.type.count // 2:
        value = emit(builder, *(shuffle(builder, value, range(at, at + half)) for at in (0, half)))
    return builder.extract_element(value, I32(0))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, "f" * _is_float(a) + name)(a, b)


def _comparison(sign: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(_compare(builder, sign, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, I64)

    return emit


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, kind, vector.dtype), vector.lanes)


def lane_mask(builder: Any, bits: Any, lanes: int) -> Any:
    """Emit a vector of booleans from an integer with a bit for each lane."""
    return builder.bitcast(builder.trunc(bits, ir.IntType(lanes)), ir.VectorType(I1, lanes))


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> Any:
    """Give `function` a meaning for a vector and a vector or number."""

    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, Vector) and (a == b or isinstance(b, types.Number)):
            return result or a
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, other = signature.args
        return emit(
            builder, arguments[0], _as_vector(context, builder, arguments[1], other, vector)
        )

    api.type_callable(function)(lambda context: typer)
    for other in (Vector, types.Number):
        api.lower_builtin(function, Vector, other)(lower)


for _function, _name in [
    (operator.add, "add"),
    (operator.iadd, "add"),
    (operator.sub, "sub"),
    (operator.mul, "mul"),
    (operator.truediv, "div"),
]:
    _define(_function, _arithmetic(_name))
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
for _function, _name in [(operator.lt, "<"), (operator.le, "<="), (operator.ne, "!=")]:
    _define(_function, _comparison(_name), types.int64)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """An intrinsic of two vectors, a vector and a number, or two numbers."""

    def typer(_: Any, a: Any, b: Any) -> Any:
        a = types.unliteral(a)

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            if isinstance(a, Vector):
                return emit(builder, arguments[0], _as_vector(context, builder, arguments[1], b, a))
            return emit(builder, arguments[0], context.cast(builder, arguments[1], b, a))

        return a(a, b), lower

    return intrinsic(typer)


def _reduction(emit: Callable[..., Any]) -> Any:
    """An intrinsic that combines a vector's lanes into one number."""

    def typer(_: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return reduce_lanes(builder, emit, arguments[0])

        return vector.dtype(vector), lower

    return intrinsic(typer)


def _unary(name: str) -> Any:
    def typer(_: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call(builder, f"llvm.{name}.{{}}", arguments[0].type, arguments[0])

        return value(value), lower

    return intrinsic(typer)


# These two also serve for numbers, where they compile far sooner than `min` and `max`.
minimum, maximum = _lanewise(emit_min), _lanewise(emit_max)
reduce_add, reduce_min, reduce_max = (
    _reduction(_arithmetic("add")),
    _reduction(emit_min),
    _reduction(emit_max),
)
abs, rint, sqrt, popcount = map(_unary, ["fabs", "rint", "sqrt", "ctpop"])


@intrinsic
def add_square(_: Any, sums: Any, vector: Any) -> Any:
    """`sums + vector * vector`, rounded only once on a processor that can."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        added, value = arguments
        return call(builder, "llvm.fmuladd.{}", added.type, value, value, added)

    return sums(sums, vector), lower


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, sums: Any) -> Any:
    """`a * b + sums` for three vectors, rounded only once on a processor that can."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.fmuladd.{}", arguments[0].type, *arguments)

    return sums(a, b, sums), lower


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    """The number of the lowest bit that is set."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], I1(0))

    return types.int64(types.int64), lower


@intrinsic
def first_lanes(_: Any, count: Any) -> Any:
    """The bits of the first `count` lanes, for any count from 1 up."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.lshr(I64(-1), emit_max(builder, builder.sub(I64(64), arguments[0]), I64(0)))

    return types.int64(types.int64), lower


@intrinsic
def full(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], vector.lanes)

    return vector(value, lanes), lower


@intrinsic
def extract_lane(_: Any, vector: Any, lane: Any) -> Any:
    """The number in one lane."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, types.int64), lower


@intrinsic
def iota(_: Any, start: Any) -> Any:
    """The LANES int32 numbers from `start` up."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        steps = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))
        return builder.add(broadcast(builder, arguments[0], LANES), steps)

    return Vector(types.int32, LANES)(types.int32), lower


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """A vector as another type that holds its values. Integers stay integers."""
    result = Vector(dtype.dtype, vector.lanes)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(result)
        widen = result.dtype.bitwidth > vector.dtype.bitwidth
        if isinstance(result.dtype, types.Integer):
            resize = builder.sext if widen else builder.trunc
            return (builder.fptosi if _is_float(arguments[0]) else resize)(arguments[0], kind)
        return (builder.fpext if widen else builder.fptrunc)(arguments[0], kind)

    return result(vector, dtype), lower


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """A vector's bits as another type of the same size."""
    result = Vector(dtype.dtype, vector.lanes)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), lower


@intrinsic
def where(_: Any, bits: Any, chosen: Any, other: Any) -> Any:
    """`chosen`, a vector, in the lanes whose bit is set, and `other` in the rest."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest = _as_vector(context, builder, arguments[2], other, chosen)
        return builder.select(lane_mask(builder, arguments[0], chosen.lanes), arguments[1], rest)

    return chosen(types.int64, chosen, other), lower
