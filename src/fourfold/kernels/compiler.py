"""Plain Python loops, compiled on first use for exactly the dtypes at hand."""

from __future__ import annotations

import os
import threading
import zlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

# A fork in the middle of a compilation would leave Numba's own lock held in the child.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )

# Sums may be reordered into vector lanes. NaN and infinity keep their meaning: checks rely on it.
_OPTIONS = {"fastmath": {"reassoc", "nsz"}, "error_model": "numpy"}
# What a loop calls keeps its order of operations, and must be inlined for the loop to vectorise.
_PART_OPTIONS = {"forceinline": True, "fastmath": False, "error_model": "numpy"}

F = TypeVar("F", bound=Callable[..., Any])

_stand_ins: dict[Any, Any] = {}
_registered: set[Any] = set()


def compiled_as(stand_in: Callable[..., Any]) -> Callable[[F], F]:
    """Give a function of arrays the form that loops use for single values."""

    def declare(function: F) -> F:
        _stand_ins[function] = stand_in
        return function

    return declare


def arithmetic(function: F) -> F:
    """Mark a function that works alike on arrays and, inside a loop, on single values.

    It must take logarithms and exponentials from `elementary`, or the loop will not vectorise.
    """
    return compiled_as(function)(function)


def is_arithmetic(*functions: Callable[..., Any]) -> bool:
    return all(function in _stand_ins for function in functions)


def _always(form: Any) -> Any:
    return lambda *types: form


def _register_stand_ins() -> None:
    from numba.extending import overload

    options = _PART_OPTIONS | {"fastmath": {"contract"}}  # fused multiply-adds suit series
    for function in _stand_ins.keys() - _registered:
        form = _stand_ins[function]
        overload(function, jit_options=options, strict=False)(_always(form))
        _registered.add(function)


def _fingerprint(function: Any) -> Any:
    """A function's code, and that of the stand-ins it calls."""
    code = function.__code__
    called = [form for name, form in _stand_ins.items() if name.__name__ in code.co_names]
    inner = [_fingerprint(form) for form in called if form is not function]
    return code.co_code, code.co_names, code.co_consts, inner


class Interpreter(NamedTuple):
    """Stands for CPython's function of the same name. A loop that calls one holds the GIL."""

    result: str
    arguments: tuple[str, ...]

    def signature(self, types: Any) -> Any:
        return getattr(types, self.result)(*[getattr(types, name) for name in self.arguments])


class Loop:
    """A loop over contiguous arrays, which it only reads unless their name starts with `out`.

    Keyword arguments of a call are plain functions, which are compiled into the loop in place
    of the module's globals of the same names.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function: Any = function
        self._forms: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def __call__(self, *args: Any, **parts: Callable[..., Any]) -> Any:
        key = (
            *[(arg.dtype, arg.ndim) if type(arg) is np.ndarray else type(arg) for arg in args],
            *parts.values(),
        )
        form = self._forms.get(key)
        if form is None:
            with _compiling:
                if key not in self._forms:
                    self._forms[key] = self._compile(args, parts)
            form = self._forms[key]
        return form(*args)

    def _compile(self, args: tuple[Any, ...], parts: dict[str, Any]) -> Any:
        import numba

        source = self._function
        signature = tuple(
            numba.types.Array(numba.from_dtype(arg.dtype), arg.ndim, "C", name[:3] != "out")
            if type(arg) is np.ndarray
            else numba.typeof(arg)
            for name, arg in zip(source.__code__.co_varnames, args, strict=False)
        )
        _register_stand_ins()
        inlined = {name: numba.njit(**_PART_OPTIONS)(part) for name, part in parts.items()}
        calls = {
            name: numba.types.ExternalFunction(name, call.signature(numba.types))
            for name in source.__code__.co_names
            if isinstance(call := source.__globals__.get(name), Interpreter)
        }
        options = _OPTIONS | {"nogil": not calls}
        function = FunctionType(source.__code__, source.__globals__ | inlined | calls)
        # One cache entry per form: processes that add different forms to one entry can corrupt
        # its index. Numba notices edits to the loop's file only, so the parts' code is in the name.
        stamp = repr([signature, _PART_OPTIONS, *map(_fingerprint, parts.values())])
        function.__qualname__ = f"{source.__name__}_{zlib.crc32(stamp.encode()):08x}"
        try:
            return numba.njit([signature], cache=True, **options)(function)
        except (RuntimeError, OSError):  # no cache folder can be written
            return numba.njit([signature], **options)(function)
