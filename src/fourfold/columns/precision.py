"""When float64 would round the input, and what to use in its place."""

from __future__ import annotations

import numpy as np

from fourfold.errors import InputError
from fourfold.kernels.arrays import AnyArray, kind
from fourfold.kernels.summing import extent


def wide_dtype() -> str:
    """A float that holds every 64-bit integer and the square of every float64."""
    if np.finfo(np.longdouble).nmant < 63:
        raise InputError(
            "These values are too large or too small for 64-bit floats, and this platform has "
            "no wider type. Subtract a common offset from them, or change their unit."
        )
    return "longdouble"


def exact_dtype(*columns: AnyArray) -> str:
    """The float in which these numbers can be subtracted without first being rounded."""
    for values in columns:
        if type(values) is np.ndarray:
            if values.itemsize > 8:
                return "longdouble"
            if values.itemsize < 8 or values.dtype.kind == "f":
                continue
        elif kind(values) in "bf":
            continue
        if max(map(abs, extent(values))) > 2**53:
            return wide_dtype()
    return "float64"
