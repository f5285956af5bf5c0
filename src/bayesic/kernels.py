"""The one wrapper around Numba, and the machine instructions that kernels share.

Kernels allocate nothing and check no bounds: their callers do both. Hot loops index with
unsigned integers (`u64`), which spares Numba's test for negative indices.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import caching, cgutils, event
from numba.extending import intrinsic

from bayesic.messages import log

P = ParamSpec("P")
R = TypeVar("R")

u64: Any = numba.uint64
i64: Any = numba.int64

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first imports Numba's whole compiler, which would double the start-up
        # of a command. Finished code that allocates nothing needs none of it.
        with contextlib.suppress(OSError, EOFError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next run its cache
            super().save_overload(sig, data)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("bayesic."):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _announce() -> None:
    log.info("Compiling kernels for this machine. It takes a few seconds; later runs use a cache.")


event.register("numba:compile", _Announcer())


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, release the GIL, and cache on disk where that is possible."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = _Cache(function)
    return cast(Callable[P, R], compiled)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A helper for kernels. Their cache misses edits to one in another file: delete it then."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Callable[P, R], numba.njit(**options)(function))


def _address(context: Any, builder: Any, signature: Any, args: Any, target: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), target.as_pointer())


def _call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _load_word(_: Any, data: Any, at: Any) -> Any:
    """Eight bytes from `data[at:]`, aligned or not."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return u64(data, i64), generate


def _store_word(_: Any, data: Any, at: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, ir.IntType(64)), align=1)

    return numba.void(data, i64, u64), generate


def _bytes_between(_: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """One bit for each of the 64 bytes from `data[at:]`: is it in `low..high`?"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), 64), None)
        low, high = (
            builder.shuffle_vector(
                builder.insert_element(vector(None), bound, ir.IntType(32)(0)),
                vector(None),
                everywhere,
            )
            for bound in args[2:]
        )
        block = builder.load(_address(context, builder, signature, args, vector), align=1)
        inside = builder.icmp_unsigned("<=", builder.sub(block, low), builder.sub(high, low))
        return builder.bitcast(inside, ir.IntType(64))

    return u64(data, i64, numba.uint8, numba.uint8), generate


def _lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return i64(u64), generate


def _bit_length(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(64), builder.ctlz(args[0], cgutils.false_bit))

    return u64(u64), generate


def _count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return i64(u64), generate


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the processor's cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(8))
        read, keep_close, as_data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, read, keep_close, as_data])

    return numba.void(array, i64), generate


load_word = intrinsic(_load_word)
store_word = intrinsic(_store_word)
bytes_between = intrinsic(_bytes_between)
lowest_bit = intrinsic(_lowest_bit)
bit_length = intrinsic(_bit_length)
count_bits = intrinsic(_count_bits)
prefetch = intrinsic(_prefetch)
