"""On the CPU a triple is a register of four floats. Importing this says so to Numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from gpubake.kernels import triples
from gpubake.kernels.dsl import lower

_FOUR, _INDEX = ir.VectorType(ir.FloatType(), 4), ir.IntType(32)
_Kind = type("Triple", (types.Type,), {})
_TRIPLE = _Kind("triple")
register_model(_Kind)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FOUR))


def _lower(primitive: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    """`emit` takes an LLVM builder and the arguments. A float must have 32 bits."""

    def typed(_: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            made = emit(builder, *(builder.extract_value(values[0], at) for at in range(len(arguments))))
            return context.get_dummy_value() if result is types.none else made

        return result(arguments), generate

    call = intrinsic(typed)
    lower(primitive, "cpu", lambda *arguments: call(arguments))


def _gather(builder: Any, *floats: Any) -> Any:
    vector = ir.Constant(_FOUR, None)
    for at, value in enumerate(floats):
        vector = builder.insert_element(vector, value, _INDEX(at))
    return vector


def _place(builder: Any, memory: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(memory, _FOUR.as_pointer()), [index], inbounds=True)


def _absolute(builder: Any, a: Any) -> Any:
    return builder.call(builder.module.declare_intrinsic("llvm.fabs.v4f32", (), ir.FunctionType(_FOUR, [_FOUR])), [a])


def _both_at_most(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    holds = builder.and_(builder.fcmp_ordered("<=", a, b), builder.fcmp_ordered("<=", c, d))
    holds = builder.shuffle_vector(holds, holds, ir.Constant(ir.VectorType(_INDEX, 4), [0, 1, 2, 2]))
    return builder.icmp_unsigned("==", builder.bitcast(holds, ir.IntType(4)), ir.IntType(4)(15))


_lower(triples.triple, _TRIPLE, _gather)
_lower(triples.load, _TRIPLE, lambda ll, memory, index, _: ll.load(_place(ll, memory, index), align=4))
_lower(triples.store, types.none, lambda ll, memory, index, _, a: ll.store(a, _place(ll, memory, index), align=4))
_lower(triples.plus, _TRIPLE, lambda ll, a, b: ll.fadd(a, b))
_lower(triples.minus, _TRIPLE, lambda ll, a, b: ll.fsub(a, b))
_lower(triples.times, _TRIPLE, lambda ll, a, factor: ll.fmul(a, _gather(ll, *[factor] * 4)))
_lower(triples.absolute, _TRIPLE, _absolute)
_lower(triples.least, _TRIPLE, lambda ll, a, b: ll.select(ll.fcmp_ordered("<", a, b), a, b))
_lower(triples.greatest, _TRIPLE, lambda ll, a, b: ll.select(ll.fcmp_ordered(">", a, b), a, b))
_lower(triples.both_at_most, types.boolean, _both_at_most)
