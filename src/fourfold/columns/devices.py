"""Arrays of deep-learning frameworks: which stay on their device, and how the rest reach the host.

Only PyTorch on CUDA and CuPy are known to have float64 and every operation that the primitives
need. JAX would cut the other arguments to 32 bits, and Apple's GPUs have no float64 at all.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.errors import InputTypeError
from fourfold.kernels.arrays import (
    AnyArray,
    Array,
    ArrayT,
    cast,
    kind,
    namespace,
    on_device,
    plain,
    to_host,
)


def _is_from(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_tensor(value: object) -> bool:
    """Whether this is the array of a framework other than NumPy."""
    return not isinstance(value, (np.ndarray, np.generic)) and (
        hasattr(type(value), "__dlpack__") or _is_from(value, "tensorflow", "Tensor")
    )


def _detached(tensor: Any) -> Any:
    """A PyTorch tensor without gradients, in a float that NumPy also has."""
    odd = tensor.is_floating_point() and tensor.element_size() < 4
    odd = odd and tensor.dtype != sys.modules["torch"].float16
    return tensor.detach().float() if odd else tensor.detach()


def _by_numpy(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind != "O":
        return array
    return np.strings.decode(array.astype(bytes), "utf-8")  # TensorFlow holds text as bytes


# DLPack comes second because TensorFlow aborts the process when asked for text that way.
_WAYS: tuple[Callable[[Any], Array], ...] = (
    _by_numpy,
    np.from_dlpack,
    lambda value: np.from_dlpack(value, device="cpu"),
    lambda value: np.array(value.tolist(), np.float32),  # MLX's bfloat16
)


def fetched(value: Any, name: str) -> Array:
    """A framework's array on the host, without a copy if it is there already."""
    ways = _WAYS
    if _is_from(value, "torch", "Tensor"):
        ways = (lambda tensor: _detached(tensor).numpy(force=True),)
    elif _is_from(value, "cupy", "ndarray"):
        ways = (to_host,)
    elif not hasattr(value, "__array__") and not _has_buffer(value):
        ways = ways[1:]
    failures = []
    for way in ways:
        try:
            return way(value)
        except (TypeError, ValueError, RuntimeError, BufferError, AttributeError) as error:
            failures.append(str(error).partition("\n")[0][:200])
    raise InputTypeError(
        f"{name} is a {type(value).__name__} whose values cannot be read ({failures[0]}). "
        "Pass a dense array that holds real numbers, from outside any compiled function."
    )


def _has_buffer(value: Any) -> bool:
    with suppress(TypeError, ValueError, BufferError), memoryview(value):
        return True
    return False


def _computable(array: ArrayT) -> ArrayT:
    """PyTorch holds unsigned integers wider than a byte, but cannot compute with them."""
    wide = kind(array) == "u" and array.dtype != namespace(array).uint8
    return cast(array, "int64") if wide else array


def _fits(array: AnyArray) -> bool:
    """Whether a GPU has a dtype that holds these values."""
    letter, xp = kind(array), namespace(array)
    if letter in "uf":
        return bool(
            xp.iinfo(array.dtype).bits < 64 if letter == "u" else xp.finfo(array.dtype).bits <= 64
        )
    return letter in "bi"


def kept_on_device(value: Any) -> AnyArray | None:
    """The value as the primitives take it, if it is on a GPU where they are known to work."""
    if _is_from(value, "torch", "Tensor"):
        torch = sys.modules["torch"]
        # In deterministic mode CUDA refuses to add up weights.
        if not value.is_cuda or torch.are_deterministic_algorithms_enabled():
            return None
        if value.layout != torch.strided:
            return None
        value = _detached(value)
    elif not _is_from(value, "cupy", "ndarray"):
        return None
    array: AnyArray = value
    return _computable(array) if array.ndim and _fits(array) else None


def same_device(columns: Mapping[str, AnyArray | Coded]) -> dict[str, AnyArray | Coded]:
    """The columns on the GPU that holds one of them, or on the host if any cannot go there."""
    arrays = {name: c for name, c in columns.items() if not isinstance(c, Coded)}
    away = [array for array in arrays.values() if on_device(array)]
    if not away:
        return dict(columns)
    xp, device = namespace(away[0]), away[0].device
    alike = all(namespace(array) is xp for array in away)
    if len(arrays) < len(columns) or not alike or not all(map(_fits, arrays.values())):
        return {**columns, **{name: to_host(array) for name, array in arrays.items()}}
    return {  # host columns are copied because PyTorch cannot borrow read-only memory
        name: xp.asarray(
            array if on_device(array) else _computable(plain(to_host(array))).copy(), device=device
        )
        for name, array in arrays.items()
    }
