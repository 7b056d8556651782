"""Python's own numbers into an array, several times faster than NumPy converts them."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fourfold.kernels.arrays import Array, is_large
from fourfold.kernels.compiler import Interpreter, Loop
from fourfold.kernels.threads import spans

# Part of CPython's stable interface. An object is passed as its address.
PyList_GetItem: Any = Interpreter("intp", ("intp", "intp"))
PyLong_AsLongLong: Any = Interpreter("int64", ("intp",))
PyFloat_AsDouble: Any = Interpreter("float64", ("intp",))
PyErr_Occurred: Any = Interpreter("intp", ())
PyErr_Clear: Any = Interpreter("void", ())


@Loop
def _unbox(items: int, whole: bool, out: Any) -> bool:
    for i in range(out.size):
        if whole:
            out[i] = PyLong_AsLongLong(PyList_GetItem(items, i))
        else:
            out[i] = PyFloat_AsDouble(PyList_GetItem(items, i))
        if out[i] == -1 and PyErr_Occurred():
            PyErr_Clear()
            return False
    return True


def unbox(items: Sequence[Any], dtype: type[np.float64 | np.int64]) -> Array | None:
    """None if an item is no number, or no integer that fits where integers are asked for."""
    out, whole = np.empty(len(items), dtype), dtype is np.int64
    if is_large(out) and type(items) is list:
        return out if _unbox(id(items), whole, out) else None
    with suppress(TypeError, ValueError, struct.error):
        for rows in spans(len(items), 2048):  # short argument lists stay in the cache
            packer = struct.Struct(f"{rows.stop - rows.start}{'q' if whole else 'd'}")
            out[rows] = np.frombuffer(packer.pack(*items[rows]), dtype)
        return out
    return None
