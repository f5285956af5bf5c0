"""Eight floats that a kernel keeps in registers, for sums that Numba would keep in memory."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from bayesic.kernels import i64

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ALIGNMENT = ir.IntType(32)(8)


class _Lanes(numba.types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _everywhere(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _place(context: Any, builder: Any, kind: Any, array: Any, at: Any, count: Any) -> list[Any]:
    """The arguments by which a masked instruction touches only `array[at : at + count]`."""
    data = context.make_array(kind)(context, builder, array).data
    numbers = ir.VectorType(count.type, LANES)(list(range(LANES)))
    mask = builder.icmp_signed("<", numbers, _everywhere(builder, count))
    return [builder.gep(data, [at]), _ALIGNMENT, mask]


def _masked(builder: Any, verb: str, result: Any, args: list[Any]) -> Any:
    kind, name = ir.FunctionType(result, [a.type for a in args]), f"llvm.masked.{verb}.v8f64.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _zero_lanes(_: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


def _add_scaled(_: Any, sums: Any, amount: Any, array: Any, at: Any, count: Any) -> Any:
    """`sums + amount * array[at : at + count]`, as far as there are lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(context, builder, array, *args[2:])
        values = _masked(builder, "load", _VECTOR, [*place, _VECTOR(None)])
        return builder.fadd(args[0], builder.fmul(_everywhere(builder, args[1]), values))

    return _lanes(_lanes, numba.float64, array, i64, i64), generate


def _store_lanes(_: Any, sums: Any, array: Any, at: Any, count: Any) -> Any:
    """`array[at : at + count] = sums`, as far as there are lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(context, builder, array, *args[1:])
        _masked(builder, "store", ir.VoidType(), [args[0], *place])

    return numba.void(_lanes, array, i64, i64), generate


zero_lanes = intrinsic(_zero_lanes)
add_scaled = intrinsic(_add_scaled)
store_lanes = intrinsic(_store_lanes)
