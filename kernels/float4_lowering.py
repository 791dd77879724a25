"""Compiles the primitives and operators of `float4` to LLVM's vector instructions, for Numba's CPU and CUDA targets.

A *primitive* is a function of the module `float4`, whose Python body is replaced by the code that is emitted here.

A float4 is a `<4 x float>`. A *mask* here is the result of comparing two: a `<4 x i32>`, with all bits set in a
component that is true. Each `_emit_...` function takes an LLVM builder and the operands' values, and returns the
result's value.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from gpubake.kernels import float4

# LLVM's types.
_INT32 = ir.IntType(32)
_FOUR_FLOATS = ir.VectorType(ir.FloatType(), 4)
_FOUR_INTS = ir.VectorType(_INT32, 4)

# Numba's types. The class is made by a call since mypy cannot check a subclass of Numba's untyped `Type`.
_NumbaVector = type("Vector", (types.Type,), {})
_FLOAT4 = _NumbaVector("float4")
_MASK4 = _NumbaVector("mask4")

_ALL_BUT_SIGN_BIT = 0x7FFFFFFF
_VECTOR_BYTES = 16

_ARITHMETIC = {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul", operator.truediv: "fdiv"}
_COMPARISONS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}

MinMaxEmitter = Callable[[str, Any, Any, Any], Any]
"""`emit(comparison, builder, a, b)` emits `minimum` for "<" and `maximum` for ">". Each target has its own way."""


class _VectorOverload(NamedTuple):
    """One signature of a primitive or operator, and its code."""

    parameter_types: tuple[Any, ...]
    result_type: Any
    emit: Callable[..., Any]


def _emit_make(builder: Any, *components: Any) -> Any:
    vector = ir.Constant(_FOUR_FLOATS, None)
    for index, component in enumerate(components):
        vector = builder.insert_element(vector, component, _INT32(index))
    return vector


def _as_vector(builder: Any, operand: Any) -> Any:
    """A float4 as it is, and a single float four times over."""
    if operand.type == _FOUR_FLOATS:
        return operand
    return _emit_make(builder, operand, operand, operand, operand)


def _vector_address(builder: Any, memory: Any, index: Any, vector_type: Any) -> Any:
    return builder.gep(builder.bitcast(memory, vector_type.as_pointer()), [index], inbounds=True)


def _emit_load(builder: Any, memory: Any, index: Any) -> Any:
    return builder.load(_vector_address(builder, memory, index, _FOUR_FLOATS), align=_VECTOR_BYTES)


def _emit_load_halves(builder: Any, memory: Any, index: Any) -> Any:
    """Load four words of two int16 each, and give the low and the high halves as two float4s, times 65,536.

    To save an instruction the high halves are not masked, so each keeps its word's low half as a fraction.
    """
    words = builder.bitcast(_emit_load(builder, memory, index), _FOUR_INTS)
    shifted_words = builder.shl(words, ir.Constant(_FOUR_INTS, [16] * 4))
    pair = ir.Constant(ir.ArrayType(_FOUR_FLOATS, 2), None)
    pair = builder.insert_value(pair, builder.sitofp(shifted_words, _FOUR_FLOATS), 0)
    return builder.insert_value(pair, builder.sitofp(words, _FOUR_FLOATS), 1)


def _emit_store(builder: Any, memory: Any, index: Any, vector: Any) -> Any:
    return builder.store(vector, _vector_address(builder, memory, index, vector.type), align=_VECTOR_BYTES)


def _emit_store_truncated(builder: Any, memory: Any, index: Any, vector: Any) -> Any:
    return _emit_store(builder, memory, index, builder.fptosi(vector, _FOUR_INTS))


def _emit_arithmetic(instruction: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, instruction)(a, _as_vector(builder, b))


def _emit_abs(builder: Any, vector: Any) -> Any:
    """Clear the sign bits, as NVVM has no `fabs` for vectors."""
    magnitudes = builder.and_(builder.bitcast(vector, _FOUR_INTS), ir.Constant(_FOUR_INTS, [_ALL_BUT_SIGN_BIT] * 4))
    return builder.bitcast(magnitudes, _FOUR_FLOATS)


def _emit_comparison(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.sext(builder.fcmp_ordered(comparison, a, _as_vector(builder, b)), _FOUR_INTS)


def _emit_min_max(emit_for_target: MinMaxEmitter, comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return emit_for_target(comparison, builder, a, _as_vector(builder, b))


def _as_booleans(builder: Any, mask: Any) -> Any:
    """A mask as a `<4 x i1>`, by the sign of each component."""
    return builder.icmp_signed("<", mask, ir.Constant(_FOUR_INTS, None))


def _emit_where(builder: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(_as_booleans(builder, mask), if_true, _as_vector(builder, if_false))


def _emit_mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(_as_booleans(builder, mask), ir.IntType(4)), ir.IntType(64))


def _with_vector_or_float(
    leading_types: tuple[Any, ...], result_type: Any, emit: Callable[..., Any]
) -> list[_VectorOverload]:
    """The two overloads of an operation whose last operand is either a float4 or a single float."""
    return [_VectorOverload((*leading_types, last_type), result_type, emit) for last_type in (_FLOAT4, types.float32)]


def _all_overloads(emit_min_max: MinMaxEmitter) -> Iterator[tuple[Any, list[_VectorOverload]]]:
    """Every operator and primitive of a float4, each with its overloads."""
    for operation, instruction in _ARITHMETIC.items():
        yield operation, _with_vector_or_float((_FLOAT4,), _FLOAT4, partial(_emit_arithmetic, instruction))
    for operation, comparison in _COMPARISONS.items():
        yield operation, _with_vector_or_float((_FLOAT4,), _MASK4, partial(_emit_comparison, comparison))
    yield float4.minimum, _with_vector_or_float((_FLOAT4,), _FLOAT4, partial(_emit_min_max, emit_min_max, "<"))
    yield float4.maximum, _with_vector_or_float((_FLOAT4,), _FLOAT4, partial(_emit_min_max, emit_min_max, ">"))
    yield float4.where, _with_vector_or_float((_MASK4, _FLOAT4), _FLOAT4, _emit_where)
    yield abs, [_VectorOverload((_FLOAT4,), _FLOAT4, _emit_abs)]

    yield operator.and_, [_VectorOverload((_MASK4, _MASK4), _MASK4, ir.IRBuilder.and_)]
    yield operator.or_, [_VectorOverload((_MASK4, _MASK4), _MASK4, ir.IRBuilder.or_)]
    yield float4.mask_bits, [_VectorOverload((_MASK4,), types.int64, _emit_mask_bits)]

    yield float4.make_float4, [_VectorOverload((types.float32,) * 4, _FLOAT4, _emit_make)]
    yield float4.component, [_VectorOverload((_FLOAT4, types.int64), types.float32, ir.IRBuilder.extract_element)]

    floats = types.CPointer(types.float32)
    ints = types.CPointer(types.int32)
    yield float4.load, [_VectorOverload((floats, types.int64), _FLOAT4, _emit_load)]
    yield float4.load_halves, [_VectorOverload((floats, types.int64), types.UniTuple(_FLOAT4, 2), _emit_load_halves)]
    yield float4.store, [_VectorOverload((floats, types.int64, _FLOAT4), types.none, _emit_store)]
    yield float4.store_truncated, [_VectorOverload((ints, types.int64, _FLOAT4), types.none, _emit_store_truncated)]


def _generate_code(emit: Callable[..., Any], context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    """Adapt an `_emit_...` function to the way in which Numba calls a lowering."""
    result = emit(builder, *operands)
    return context.get_dummy_value() if signature.return_type is types.none else result


def _register_operation(extending: Any, operation: Any, overloads: list[_VectorOverload]) -> None:
    """Tell Numba the result type and the code of each overload of an operator or primitive."""
    result_types = {overload.parameter_types: overload.result_type for overload in overloads}

    def infer_result_type(a: Any, b: Any = None, c: Any = None, d: Any = None) -> Any:
        """Numba reads this function's signature, and would take `*operands` for a single tuple."""
        operand_types = tuple(types.unliteral(operand) for operand in (a, b, c, d) if operand is not None)
        return result_types.get(operand_types)

    extending.type_callable(operation)(lambda _: infer_result_type)
    for overload in overloads:
        extending.lower_builtin(operation, *overload.parameter_types)(partial(_generate_code, overload.emit))


def register_float4(extending: Any, emit_min_max: MinMaxEmitter) -> None:
    """Teach one target the float4. `extending` is that target's `numba.extending` or `numba.cuda.extending`."""

    def make_data_model(manager: Any, vector_type: Any) -> Any:
        llvm_type = _FOUR_FLOATS if vector_type == _FLOAT4 else _FOUR_INTS
        return extending.models.PrimitiveModel(manager, vector_type, llvm_type)

    extending.register_model(_NumbaVector)(make_data_model)
    for operation, overloads in _all_overloads(emit_min_max):
        _register_operation(extending, operation, overloads)
