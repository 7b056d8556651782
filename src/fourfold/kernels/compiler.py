"""Plain Python loops, compiled for exactly the dtypes at hand once that has been paid for.

Each loop has a counterpart in NumPy, which needs no time to start. The time spent on large
arrays is credited to one account, and loading Numba and compiling are charged to it. So a
script that calls a metric once never waits for Numba, and no process spends much longer
compiling than computing.
"""

from __future__ import annotations

import math
import os
import pickle
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

# A fork in the middle of a compilation would leave Numba's own lock held in the child.
_compiling = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )

_OPTIONS = {"error_model": "numpy", "nogil": True}
# NaN and infinity keep their meaning even so: checks rely on it.
_REORDERING = _OPTIONS | {"fastmath": {"reassoc", "nsz"}}
# What a loop calls keeps its order of operations, and must be inlined for the loop to vectorise.
_PART_OPTIONS = {"forceinline": True, "fastmath": False, "error_model": "numpy"}

F = TypeVar("F", bound=Callable[..., Any])

_stand_ins: dict[Any, Any] = {}
_exact: set[Any] = set()
_registered: set[Any] = set()


def compiled_as(stand_in: Callable[..., Any], exact: bool = False) -> Callable[[F], F]:
    """Give a function of arrays the form that loops use for single values.

    It is `exact` if both round alike, provided that what they call does.
    """

    def declare(function: F) -> F:
        _stand_ins[function] = stand_in
        if exact:
            _exact.add(function)
        return function

    return declare


def arithmetic(function: F) -> F:
    """Mark a function that works alike on arrays and, inside a loop, on single values.

    It must take logarithms and exponentials from `elementary`, or the loop will not vectorise.
    """
    return compiled_as(function, exact=True)(function)


def is_arithmetic(*functions: Callable[..., Any]) -> bool:
    return all(function in _stand_ins for function in functions)


def is_exact(function: Callable[..., Any]) -> bool:
    """Whether a loop can take this function, and gives the very bits that NumPy does."""
    if function not in _exact:
        return False
    called = [other for other in _stand_ins if other.__name__ in function.__code__.co_names]
    return all(is_exact(other) for other in called if other is not function)


def _always(form: Any) -> Any:
    return lambda *types: form


def _register_stand_ins() -> None:
    from numba.extending import overload

    for function in _stand_ins.keys() - _registered:
        form = _stand_ins[function]
        # Fused multiply-adds suit series, but NumPy has none, so exact forms go without.
        options = _PART_OPTIONS | ({} if function in _exact else {"fastmath": {"contract"}})
        overload(function, jit_options=options, strict=False)(_always(form))
        _registered.add(function)


def _fingerprint(function: Any) -> Any:
    """A function's code, and that of the stand-ins it calls."""
    code = function.__code__
    called = [form for name, form in _stand_ins.items() if name.__name__ in code.co_names]
    inner = [_fingerprint(form) for form in called if form is not function]
    return code.co_code, code.co_names, code.co_consts, inner


Form = tuple[object, ...]
"""A loop, and the traits of the arguments that it is compiled for."""


class Account:
    """Seconds of work on large arrays, less seconds of compiling."""

    FIRST_LOOP = 0.6
    """What loading Numba and compiling one loop take."""

    def __init__(self) -> None:
        self.balance = 0.0
        self.least = 0.05  # a form that has itself taken less could never repay its compiling
        self.paid: set[Form] = set()
        self._spent: defaultdict[Form, float] = defaultdict(float)
        self._until = 0.0

    def prepay(self) -> None:
        """Compile every loop on first use, to test the compiled forms."""
        self.balance, self.least = math.inf, 0.0

    def affords(self, form: Form) -> bool:
        price = 0.0 if self.paid else self.FIRST_LOOP
        if self.balance >= price and self._spent[form] >= self.least and _numba_compiles():
            self.paid.add(form)
        return form in self.paid

    def _since(self, start: float) -> float:
        """Time that threads or nested jobs share counts once."""
        start, self._until = max(start, self._until), time.perf_counter()
        return self._until - start

    def credit(self, form: Form, start: float) -> None:
        seconds = self._since(start)
        self.balance += seconds
        self._spent[form] += seconds

    def charge(self, start: float) -> None:
        self.balance -= self._since(start)


account = Account()


@cache
def _numba_compiles() -> bool:
    """NUMBA_DISABLE_JIT would leave the loops to the interpreter, at a hundredth of the speed."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")


def _trait(value: object) -> object:
    """All of an argument that compiled code depends on."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim
    return value if callable(value) else type(value)


class Loop:
    """A loop over contiguous arrays, which it only reads unless their name starts with `out`.

    Keyword arguments of a call are plain functions, which are compiled into the loop in place
    of the module's globals of the same names.
    """

    def __init__(self, function: Callable[..., Any], reorders: bool = False) -> None:
        self._function: Any = function
        self._options = _REORDERING if reorders else _OPTIONS
        self._forms: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @contextmanager
    def if_paid(self, *inputs: object, large: bool = True) -> Iterator[bool]:
        """Around a job: whether it should use this loop rather than NumPy. Only `large` ones may.

        `inputs` are the arrays and functions that the loop would be compiled for.
        """
        if not large:
            yield False
            return
        start, form = time.perf_counter(), (self, *map(_trait, inputs))
        yield account.affords(form)
        account.credit(form, start)

    def __call__(self, *args: Any, **parts: Callable[..., Any]) -> Any:
        return self.form(*args, **parts)(*args)

    def form(self, *args: Any, **parts: Callable[..., Any]) -> Callable[..., Any]:
        """The compiled function for arguments like these, for a caller that makes many calls."""
        key = (*map(_trait, args), *parts.values())
        form = self._forms.get(key)
        if form is None:
            with _compiling:
                if key not in self._forms:
                    start = time.perf_counter()
                    self._forms[key] = self._compile(args, parts)
                    account.charge(start)
            form = self._forms[key]
        return form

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
        function = FunctionType(source.__code__, source.__globals__ | inlined)
        # One cache entry per form: processes that add different forms to one entry can corrupt
        # its index. Numba notices edits to the loop's file only, so the name stands for the parts'
        # code and for the imported sizes too: with a stale one, a loop would write out of bounds.
        named = map(source.__globals__.get, source.__code__.co_names)
        sizes, options = [n for n in named if isinstance(n, int)], list(self._options)
        stamp = repr([signature, sizes, options, _PART_OPTIONS, *map(_fingerprint, parts.values())])
        function.__qualname__ = f"{source.__name__}_{zlib.crc32(stamp.encode()):08x}"
        cached = partial(numba.njit, cache=True, **self._options)
        try:
            try:
                return cached([signature])(function)
            except (EOFError, pickle.UnpicklingError):  # as a crash or a full disk leaves a file
                cached()(function).recompile()  # which empties the function's cache
                return cached([signature])(function)
        except (RuntimeError, OSError):  # no cache folder can be written
            return numba.njit([signature], **self._options)(function)


def reordering_loop(function: Callable[..., Any]) -> Loop:
    """A loop whose sums may be taken in any order, and so round differently from NumPy's."""
    return Loop(function, reorders=True)
