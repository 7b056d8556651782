"""Telling host arrays from device arrays, and choosing a primitive's form."""

from __future__ import annotations

from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array on the host."""


class AnyArray(Protocol):
    """An array that may be on a device: what NumPy and the array API standard both offer."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> Any: ...
    @property
    def device(self) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...
    def __eq__(self, other: Any, /) -> Any: ...
    def __ne__(self, other: Any, /) -> Any: ...
    def __lt__(self, other: Any, /) -> Any: ...
    def __gt__(self, other: Any, /) -> Any: ...
    def __add__(self, other: Any, /) -> Any: ...
    def __sub__(self, other: Any, /) -> Any: ...
    def __mul__(self, other: Any, /) -> Any: ...
    def __truediv__(self, other: Any, /) -> Any: ...


class Sparse(Protocol):
    """One of SciPy's sparse matrices. Once read, it is in compressed rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def indptr(self) -> Array: ...
    @property
    def indices(self) -> Array: ...
    def __getitem__(self, key: Any, /) -> Sparse: ...
    def toarray(self) -> Array: ...


ArrayT = TypeVar("ArrayT", Array, AnyArray)
"""Where a result stays on the host if its argument is there."""

LARGE_FROM = 1 << 18


def is_large(array: AnyArray) -> TypeGuard[Array]:
    """Whether work on a host array is worth threads, and may be worth a compiled loop."""
    return type(array) is np.ndarray and array.size >= LARGE_FROM


def on_device(array: AnyArray) -> bool:
    """Whether the array must be handled through the array API."""
    return not isinstance(array, (np.ndarray, np.generic))


def namespace(array: AnyArray) -> Any:
    """The module whose functions work on this array."""
    if not on_device(array):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)


def to_host(array: AnyArray) -> Array:
    """The array as NumPy holds it, copied only if it lives elsewhere."""
    if isinstance(array, (np.ndarray, np.generic)):
        return array
    import array_api_compat as compat

    home = compat.is_torch_array(array) or compat.is_cupy_array(array)
    fetched: Any = compat.to_device(array, "cpu") if home else array
    return np.from_dlpack(fetched)


def cast(array: ArrayT, dtype: str) -> ArrayT:
    """The array in the named dtype, not copied if it has that dtype already."""
    if isinstance(array, (np.ndarray, np.generic)):
        return array.astype(dtype, copy=False)
    xp = namespace(array)
    converted: ArrayT = xp.astype(array, getattr(xp, dtype), copy=False)
    return converted


def kind(array: AnyArray) -> str:
    """NumPy's letter for the array's kind of dtype."""
    if not on_device(array):
        return str(array.dtype.kind)
    kinds = {"bool": "b", "signed integer": "i", "unsigned integer": "u", "real floating": "f"}
    xp = namespace(array)
    return next((code for name, code in kinds.items() if xp.isdtype(array.dtype, name)), "c")


def add_up(array: AnyArray) -> float:
    """The sum of all values, as a Python number."""
    if type(array) is np.ndarray:
        return float(np.add.reduce(array, None))
    return float(namespace(array).sum(array))


def plain(array: Array) -> Array:
    """A host array as compiled loops take it: contiguous, in a native dtype that Numba knows."""
    dtype = array.dtype
    if dtype.kind == "b":
        # A boolean byte may hold any non-zero value (Pillow writes 255), which Numba respects.
        return np.ascontiguousarray(array)
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        dtype = np.dtype("f4" if dtype.itemsize < 4 else "f8")
    elif not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()
