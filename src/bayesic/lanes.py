"""Eight floats that a kernel handles as one, where Numba's own vector loops fall short.

Its loops keep their sums in memory and finish a short row one number at a time. Lanes stay in
registers, take `+`, `-`, `*` and `/`, and mask the end of a row. LLVM fits them to any processor.
"""

import math
import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayesic.kernels import _call, i64, inline

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_NUMBERS = ir.VectorType(ir.IntType(64), LANES)(list(range(LANES)))
_ROOT_OF_HALF = 0x3FE6A09E667F3BCD


class _Lanes(numba.types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _everywhere(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(None)
    for lane in range(LANES):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _place(context: Any, builder: Any, kind: Any, row: Any, at: Any, n: Any = None) -> list[Any]:
    """The arguments by which a masked instruction touches only what there is of `row[at:]`."""
    array = context.make_array(kind)(context, builder, row)
    n = builder.sub(array.nitems, at) if n is None else n
    mask = builder.icmp_signed("<", _NUMBERS, _everywhere(builder, n))
    if kind.layout != "A":
        return [builder.gep(array.data, [at]), ir.IntType(32)(1), mask]
    stride = builder.extract_value(array.strides, 0)
    first = builder.add(builder.ptrtoint(array.data, at.type), builder.mul(at, stride))
    steps = builder.mul(_NUMBERS, _everywhere(builder, stride))
    addresses = builder.add(_everywhere(builder, first), steps)
    pointers = builder.inttoptr(addresses, ir.VectorType(array.data.type, LANES))
    return [pointers, ir.IntType(32)(1), mask]


def _spread(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _lanes(numba.float64), lambda _, builder, __, args: _everywhere(builder, args[0])


def _load(_: Any, row: Any, at: Any) -> Any:
    """`row[at : at + LANES]` as float64, with zeros past the end of the row."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(row.dtype), LANES)
        kind = f"v{LANES}{row.dtype.name[0]}{row.dtype.bitwidth}"
        name = f"gather.{kind}.v{LANES}p0" if row.layout == "A" else f"load.{kind}.p0"
        place = _place(context, builder, row, *args)
        values = _call(builder, f"llvm.masked.{name}", stored, [*place, stored(None)])
        widen = builder.sitofp if isinstance(row.dtype, numba.types.Integer) else builder.fpext
        return widen(values, _VECTOR)

    return _lanes(row, i64), generate


def _load_some(_: Any, row: Any, at: Any, n: Any) -> Any:
    """As `load`, with zeros from lane `n` on. The row must hold the others."""
    return _lanes(row, i64, i64), _load(_, row, at)[1]


def _store(_: Any, row: Any, at: Any, values: Any) -> Any:
    """`row[at : at + LANES] = values`, up to the end of a contiguous row of float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = _place(context, builder, row, *args[:2])
        _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), [args[2], *place])

    fits = row.layout == "C" and row.dtype == numba.float64
    return (numba.void(row, i64, _lanes), generate) if fits else None


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once, for lanes or for floats."""
    kind, name = (_lanes, f"v{LANES}f64") if a == _lanes else (numba.float64, "f64")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fma.{name}", args[0].type, list(args))

    return kind(kind, kind, kind), generate


def _nan_to_zero(_: Any, values: Any) -> Any:
    """The lanes with 0 for NaN, and whether there was any."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_nan = builder.fcmp_unordered("uno", args[0], args[0])
        bits = builder.bitcast(is_nan, ir.IntType(LANES))
        results = builder.select(is_nan, _VECTOR(None), args[0]), cgutils.is_not_null(builder, bits)
        return context.make_tuple(builder, signature.return_type, results)

    return numba.types.Tuple([_lanes, numba.boolean])(_lanes), generate


def _count_below(_: Any, values: Any, bound: Any) -> Any:
    """How many lanes are less than `bound`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        below = builder.fcmp_ordered("<", args[0], _everywhere(builder, args[1]))
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return i64(_lanes, numba.float64), generate


def _maximum(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _lanes(_lanes, _lanes), generate


def _total(_: Any, values: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [builder.extract_element(args[0], ir.IntType(32)(k)) for k in range(LANES)]
        while len(parts) > 1:
            parts = [*parts[2:], builder.fadd(*parts[:2])]
        return parts[0]

    return numba.float64(_lanes), generate


def _split(_: Any, values: Any) -> Any:
    """Positive, normal floats as `fraction * 2 ** exponent`, with the fraction nearest to 1."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = _NUMBERS.type
        bits = builder.bitcast(args[0], whole)
        exponent = builder.ashr(builder.sub(bits, whole(_ROOT_OF_HALF)), whole(52))
        fraction = builder.bitcast(builder.sub(bits, builder.shl(exponent, whole(52))), _VECTOR)
        results = fraction, builder.sitofp(exponent, _VECTOR)
        return context.make_tuple(builder, signature.return_type, results)

    return numba.types.UniTuple(_lanes, 2)(_lanes), generate


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _, builder, __, args: getattr(builder, instruction)(*args)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
type_callable(operator.neg)(lambda _: lambda a: _lanes if a == _lanes else None)
lower_builtin(operator.neg, _Lanes)(lambda _, builder, __, args: builder.fneg(args[0]))

spread = intrinsic(_spread)
load = intrinsic(_load)
load_some = intrinsic(_load_some)
store = intrinsic(_store)
fma = intrinsic(_fma)
count_below = intrinsic(_count_below)
nan_to_zero = intrinsic(_nan_to_zero)
maximum = intrinsic(_maximum)
total = intrinsic(_total)
split = intrinsic(_split)


@inline
def log(values: Any) -> Any:
    """The logarithm of positive floats, by the series for artanh. Numba's takes one at a time."""
    fraction, exponent = split(values)
    z = (fraction - spread(1.0)) / (fraction + spread(1.0))
    square, series = z * z, spread(2 / 19)
    for k in range(17, 0, -2):
        series = fma(series, square, spread(2 / k))
    return fma(exponent, spread(math.log(2)), series * z)
