"""Arrays of deep-learning frameworks: which stay on their device, and how the rest reach the host.

Only PyTorch on CUDA and CuPy are known to have float64 and every operation that the primitives
need. JAX would cut the other arguments to 32 bits, and Apple's GPUs have no float64 at all.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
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


def _is_tensorflow(value: object) -> bool:
    return _is_from(value, "tensorflow", "Tensor") or _is_from(value, "tensorflow", "Variable")


def is_tensor(value: object) -> bool:
    """Whether this is the array of a framework other than NumPy."""
    return not isinstance(value, (np.ndarray, np.generic)) and (
        hasattr(type(value), "__dlpack__") or _is_tensorflow(value)
    )


def _detached(tensor: Any) -> Any:
    """A PyTorch tensor without gradients, in a float that NumPy also has."""
    odd = tensor.is_floating_point() and tensor.element_size() < 4
    odd = odd and tensor.dtype != sys.modules["torch"].float16
    if odd and tensor.is_cpu:  # NumPy asks for huge pages, which are several times quicker to fill
        wide = sys.modules["torch"].from_numpy(np.empty(tensor.shape, np.float32))
        return wide.copy_(tensor.detach())
    return tensor.detach().float() if odd else tensor.detach()


def _fetch(value: Any) -> Array:
    if _is_from(value, "torch", "Tensor"):
        return np.asarray(_detached(value).numpy(force=True))
    if _is_tensorflow(value):  # it holds text as bytes, and aborts if asked for those by DLPack
        array = np.asarray(value.numpy())
        return (
            np.strings.decode(array.astype(bytes), "utf-8") if array.dtype.kind in "OS" else array
        )
    if _is_from(value, "mlx.core", "array"):  # it has no way to hand over bfloat16
        mlx = sys.modules["mlx.core"]
        return np.asarray(value.astype(mlx.float32) if value.dtype == mlx.bfloat16 else value)
    if _is_from(value, "jax", "Array"):  # DLPack takes neither shards nor bfloat16
        return np.asarray(value)
    try:
        return to_host(value)
    except (RuntimeError, BufferError):  # it is not in the host's memory
        return np.from_dlpack(value, device="cpu")


def fetched(value: object, name: str) -> Array:
    """A framework's array on the host, without a copy if it is there already."""
    try:
        return _fetch(value)
    except (TypeError, ValueError, RuntimeError, BufferError, AttributeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputTypeError(
            f"The values of {name} cannot be read ({reason}). Pass a dense array of numbers, "
            "from outside any compiled function."
        ) from None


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
    elif hasattr(value.device, "id") and value.device != type(value.device)():
        return None  # CuPy makes new arrays on the current GPU, whichever one is asked for
    array: AnyArray = value
    return _computable(array) if array.ndim and _fits(array) else None


def same_device(columns: Mapping[str, AnyArray | Coded]) -> dict[str, AnyArray | Coded]:
    """The columns on the GPU that holds one of them, or on the host if any cannot go there."""
    arrays = {name: c for name, c in columns.items() if not isinstance(c, Coded)}
    away = [array for array in arrays.values() if on_device(array)]
    if not away:
        return dict(columns)
    xp, device = namespace(away[0]), away[0].device
    alike = all(namespace(array) is xp and array.device == device for array in away)
    if len(arrays) < len(columns) or not alike or not all(map(_fits, arrays.values())):
        return {**columns, **{name: to_host(array) for name, array in arrays.items()}}
    return {  # host columns are copied because PyTorch cannot borrow read-only memory
        name: xp.asarray(
            array if on_device(array) else _computable(plain(to_host(array))).copy(), device=device
        )
        for name, array in arrays.items()
    }
