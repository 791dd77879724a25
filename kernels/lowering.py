"""Tells Numba what the primitives of `dsl` compile to. It imports Numba, so import it only in order to compile.

A *primitive* is a function whose Python body is replaced when it is compiled. A *device function* is compiled as it is
written, and a *variant* has one body for each target. An item's *deadline* is the time by which a GPU must give it up.

The lowerings here hold for both targets, or need nothing of CUDA's. `cuda.compiler` adds the GPU's own instructions.
An *intrinsic* is Numba's way to emit LLVM code directly: it takes the arguments' types, and returns a signature and a
function that emits the code.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from gpubake.kernels import dsl

_INT32 = ir.IntType(32)

# The last three operands of `llvm.prefetch`, from LLVM's language reference.
_FOR_READING = _INT32(0)
_KEEP_IN_ALL_CACHES = _INT32(3)
_DATA_CACHE = _INT32(1)


def lower(
    primitive: Callable[..., Any],
    target: Literal["cpu", "cuda", "generic"],
    implementation: Callable[..., Any],
    **overload_options: Any,
) -> None:
    """Make calls of `primitive` compile as calls of `implementation`, on one target or ("generic") on both."""
    overload(primitive, target=target, strict=False, **overload_options)(lambda *_: implementation)


def _offset_pointer(_: Any, memory_type: Any, offset_type: Any) -> Any:
    """The intrinsic of `pointer_at`, for an array or a pointer."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        base, offset = values
        if isinstance(memory_type, types.Array):
            base = context.make_array(memory_type)(context, builder, base).data
        return builder.gep(base, [offset], inbounds=True)

    return types.CPointer(memory_type.dtype)(memory_type, types.int64), emit


def _allocate_on_stack(_: Any) -> Any:
    """The intrinsic of `local_words`."""

    def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
        return cgutils.alloca_once(builder, ir.IntType(64), size=dsl.LOCAL_WORDS)

    return types.CPointer(types.int64)(), emit


def _divide_unsigned(_: Any, dividend_type: Any, divisor_type: Any) -> Any:
    """The intrinsic of `unsigned_divide`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.udiv(*values)

    return types.int64(types.int64, types.int64), emit


def _unary_instruction(result_type: Any, emit: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    """An implementation for `lower` that is just `emit(builder, operand)`. An integer operand is widened to 64 bits."""

    def define(_: Any, operand_type: Any) -> Any:
        if isinstance(operand_type, types.Integer):
            operand_type = types.int64
        return result_type(operand_type), lambda _, builder, __, values: emit(builder, values[0])

    instruction = intrinsic(define)
    return lambda operand: instruction(operand)


def _emit_float_cast(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, ir.FloatType().as_pointer())


def _emit_int_cast(builder: Any, pointer: Any) -> Any:
    return builder.bitcast(pointer, _INT32.as_pointer())


def _emit_trailing_zeros(builder: Any, word: Any) -> Any:
    is_undefined_for_zero = ir.IntType(1)(1)
    return builder.cttz(word, is_undefined_for_zero)


def _emit_sqrt(builder: Any, value: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [ir.FloatType()]), [value])


def _emit_prefetch(builder: Any, pointer: Any) -> Any:
    byte_pointer = ir.IntType(8).as_pointer()
    function_type = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), function_type)
    builder.call(function, [builder.bitcast(pointer, byte_pointer), _FOR_READING, _KEEP_IN_ALL_CACHES, _DATA_CACHE])
    return _INT32(0)  # an instruction must have a result


def _lower_memory() -> None:
    offset_pointer = intrinsic(_offset_pointer)
    allocate_on_stack = intrinsic(_allocate_on_stack)
    lower(dsl.pointer_at, "generic", lambda memory, offset: offset_pointer(memory, offset))
    lower(dsl.local_words, "generic", lambda: allocate_on_stack(), inline="always")  # so it is the caller's stack
    lower(dsl.as_floats, "generic", _unary_instruction(types.CPointer(types.float32), _emit_float_cast))
    lower(dsl.as_ints, "generic", _unary_instruction(types.CPointer(types.int32), _emit_int_cast))
    lower(dsl.prefetch, "cpu", _unary_instruction(types.int32, _emit_prefetch))


def _lower_arithmetic() -> None:
    """Lower the primitives on numbers. Adding 0 makes Numba widen any integer to int64."""
    divide_unsigned = intrinsic(_divide_unsigned)
    lower(dsl.unsigned_divide, "generic", lambda dividend, divisor: divide_unsigned(dividend, divisor))
    lower(dsl.single_bit, "generic", lambda position: 1 << position)
    lower(dsl.lowest_set_bit, "generic", _unary_instruction(types.int64, _emit_trailing_zeros))
    lower(dsl.popcount, "generic", _unary_instruction(types.int64, ir.IRBuilder.ctpop))
    lower(dsl.sqrt, "cuda", lambda value: math.sqrt(value))
    lower(dsl.sqrt, "cpu", _unary_instruction(types.float32, _emit_sqrt))  # Numba's own would need the C library
    lower(dsl.assume_int32, "cpu", lambda value: value + 0)  # only a GPU gains by 32-bit arithmetic


def _lower_cpu_warp() -> None:
    """On the CPU a warp has one lane, which has nobody to wait for, and no deadline."""
    lower(dsl.barrier, "cpu", lambda: None)
    lower(dsl.shuffle, "cpu", lambda warp, value, source_lane: value + 0)
    lower(dsl.ballot, "cpu", lambda warp, flag: int(flag))
    lower(dsl.clock, "cpu", lambda: 0)


@cache
def _lower_primitives_once() -> None:
    _lower_memory()
    _lower_arithmetic()
    _lower_cpu_warp()


def _forwarding_to(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: function(*arguments)


def register_functions() -> None:
    """Tell Numba of the primitives, and of every device function imported so far. Call it before each compilation."""
    _lower_primitives_once()

    while dsl.unregistered_functions:
        # NumPy's error model divides by zero without raising, which a kernel cannot do.
        register_jitable(error_model="numpy", no_cfunc_wrapper=True)(dsl.unregistered_functions.pop())

    while dsl.unregistered_variants:
        variants = dsl.unregistered_variants.pop()
        lower(variants.function, "cpu", _forwarding_to(variants.cpu))
        lower(variants.function, "cuda", _forwarding_to(variants.cuda))


def numba_type(field: Any) -> Any:
    """The type that compiled code gives a launch's arguments, or one of their fields. Each array is a bare pointer."""
    if isinstance(field, tuple):
        return types.BaseTuple.from_types([numba_type(part) for part in field], type(field))
    field_type = typeof(field)
    return types.CPointer(field_type.dtype) if isinstance(field_type, types.Array) else field_type
