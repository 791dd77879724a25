"""Compiles `quads` to LLVM's vectors, for either target."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types

from gpubake.kernels import quads

_INDEX = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), 4), ir.VectorType(_INDEX, 4)

_LlvmVector = type("Vector", (types.Type,), {})
_QUAD, _TRUTHS = _LlvmVector("quad"), _LlvmVector("truths")

_Form = tuple[tuple[Any, ...], Any, Callable[..., Any]]
"""Parameters, result, and what emits the code from an LLVM builder and the arguments."""


Choose = Callable[[str, Any, Any, Any], Any]
"""Emits `least` for "<" and `greatest` for ">", from an LLVM builder and two vectors. Each target has its own way."""


def _gather(builder: Any, *floats: Any) -> Any:
    vector = ir.Constant(_FLOATS, None)
    for at, value in enumerate(floats):
        vector = builder.insert_element(vector, value, _INDEX(at))
    return vector


def _spread(builder: Any, value: Any) -> Any:
    return value if value.type == _FLOATS else _gather(builder, *[value] * 4)


def _load(builder: Any, memory: Any, index: Any) -> Any:
    return builder.load(builder.gep(builder.bitcast(memory, _FLOATS.as_pointer()), [index], inbounds=True), align=16)


def _load_halves(builder: Any, memory: Any, index: Any) -> Any:
    words, pair = builder.bitcast(_load(builder, memory, index), _INTS), ir.Constant(ir.ArrayType(_FLOATS, 2), None)
    pair = builder.insert_value(pair, builder.sitofp(builder.shl(words, ir.Constant(_INTS, [16] * 4)), _FLOATS), 0)
    return builder.insert_value(pair, builder.sitofp(words, _FLOATS), 1)


def _store(builder: Any, memory: Any, index: Any, a: Any) -> Any:
    return builder.store(a, builder.gep(builder.bitcast(memory, a.type.as_pointer()), [index], inbounds=True), align=16)


def _store_whole(builder: Any, memory: Any, index: Any, a: Any) -> Any:
    return _store(builder, memory, index, builder.fptosi(a, _INTS))


def _calculate(code: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, code)(a, _spread(builder, b))


def _absolute(builder: Any, a: Any) -> Any:
    """By its bits, as NVVM lacks `fabs` for vectors."""
    return builder.bitcast(builder.and_(builder.bitcast(a, _INTS), ir.Constant(_INTS, [0x7FFFFFFF] * 4)), _FLOATS)


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.sext(builder.fcmp_ordered(sign, a, _spread(builder, b)), _INTS)


def _choose(choose: Choose, sign: str, builder: Any, a: Any, b: Any) -> Any:
    return choose(sign, builder, a, _spread(builder, b))


def _holds(builder: Any, truths: Any) -> Any:
    return builder.icmp_signed("<", truths, ir.Constant(_INTS, None))


def _where(builder: Any, truths: Any, a: Any, b: Any) -> Any:
    return builder.select(_holds(builder, truths), a, _spread(builder, b))


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(_holds(builder, truths), ir.IntType(4)), ir.IntType(64))


def _forms(choose: Choose) -> Iterator[tuple[Any, list[_Form]]]:
    index, single = types.int64, types.float32
    floats, ints, either = types.CPointer(single), types.CPointer(types.int32), (_QUAD, single)
    for name, code in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
        yield getattr(operator, name), [((_QUAD, b), _QUAD, partial(_calculate, code)) for b in either]
    for name, sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">=")):
        yield getattr(operator, name), [((_QUAD, b), _TRUTHS, partial(_compare, sign)) for b in either]
    for primitive, sign in ((quads.least, "<"), (quads.greatest, ">")):
        yield primitive, [((_QUAD, b), _QUAD, partial(_choose, choose, sign)) for b in either]
    yield quads.where, [((_TRUTHS, _QUAD, b), _QUAD, _where) for b in either]
    yield abs, [((_QUAD,), _QUAD, _absolute)]
    yield operator.and_, [((_TRUTHS, _TRUTHS), _TRUTHS, ir.IRBuilder.and_)]
    yield operator.or_, [((_TRUTHS, _TRUTHS), _TRUTHS, ir.IRBuilder.or_)]
    yield quads.quad, [((single,) * 4, _QUAD, _gather)]
    yield quads.load, [((floats, index), _QUAD, _load)]
    yield quads.load_halves, [((floats, index), types.UniTuple(_QUAD, 2), _load_halves)]
    yield quads.store, [((floats, index, _QUAD), types.none, _store)]
    yield quads.store_whole, [((ints, index, _QUAD), types.none, _store_whole)]
    yield quads.part, [((_QUAD, index), single, ir.IRBuilder.extract_element)]
    yield quads.bits, [((_TRUTHS,), index, _bits)]


def _generate(emit: Callable[..., Any], context: Any, builder: Any, signature: Any, values: Any) -> Any:
    made = emit(builder, *values)
    return context.get_dummy_value() if signature.return_type is types.none else made


def _define(extending: Any, primitive: Any, forms: list[_Form]) -> None:
    results = {parameters: result for parameters, result, _ in forms}

    def typer(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
        return results.get(tuple(types.unliteral(kind) for kind in (a, b, c, d) if kind is not None))

    extending.type_callable(primitive)(lambda _: typer)
    for parameters, _, emit in forms:
        extending.lower_builtin(primitive, *parameters)(partial(_generate, emit))


def register_quads(extending: Any, choose: Choose) -> None:
    """`extending` is the target's module of that name."""
    model = extending.models.PrimitiveModel
    extending.register_model(_LlvmVector)(
        lambda manager, kind: model(manager, kind, _FLOATS if kind == _QUAD else _INTS)
    )
    for primitive, forms in _forms(choose):
        _define(extending, primitive, forms)
