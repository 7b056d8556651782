"""Logarithms, exponentials and the like that a compiled loop can vectorise.

The C library's take one value at a time, and NumPy's need arrays of temporaries. The forms for
one value here are plain arithmetic, good to about two rounding steps. Arrays use their own.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fourfold.kernels.compiler import compiled_as

_LN2 = math.log(2)
_LN2_HEAD = 0.6931471803691238  # its multiples by an exponent are exact
_LN2_TAIL = 1.9082149292705877e-10
_ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of sqrt(1/2)
# Only AVX-512 converts between int64 and float64 in vectors. Adding 1.5 * 2**52 does it anywhere:
# the sum holds a small whole number in its last bits.
_CARRIER, _CARRIER_BITS = 1.5 * 2.0**52, 0x4338000000000000


def _is_zero(xp: Any, x: Any) -> Any:
    return 1.0 if x == 0 else 0.0


@compiled_as(_is_zero, exact=True)
def is_zero(xp: Any, x: Any) -> Any:
    """As 1 or 0, since the array API has no arithmetic on booleans."""
    return xp.astype(x == 0, x.dtype)


def _log(xp: Any, x: Any) -> Any:
    # x = 2**k * m with m near 1, and log(m) = 2 atanh(s), whose series converges quickly.
    tiny = x < 1e-300  # subnormal numbers have no exponent to read
    bits: Any = np.float64(x * 2.0**100 if tiny else x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    m: Any = np.int64(bits - (k << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    z = s * s
    # Terms are grouped in pairs, so that the processor need not wait for each in turn.
    zz = z * z
    late = (1 / 11 + z * (1 / 13)) + zz * ((1 / 15 + z * (1 / 17)) + zz * (1 / 19))
    series = (1 / 3 + z * (1 / 5)) + zz * (1 / 7 + z * (1 / 9)) + zz * zz * late
    carried: Any = np.int64(k + _CARRIER_BITS).view(np.float64)
    value = (carried - (_CARRIER + 100 if tiny else _CARRIER)) * _LN2 + 2 * (s + s * z * series)
    edge = -np.inf if x == 0 else np.nan if x < 0 else x
    return value if (x > 0) & (x < np.inf) else edge


@compiled_as(_log)
def log(xp: Any, x: Any) -> Any:
    return xp.log(x)


def _log1p(xp: Any, x: Any) -> Any:
    rounded = 1 + x
    return log(xp, rounded) + (x - (rounded - 1)) / rounded


@compiled_as(_log1p)
def log1p(xp: Any, x: Any) -> Any:
    """For finite values above -1."""
    return xp.log1p(x)


def _exp_minus(xp: Any, x: Any, less: float) -> Any:
    # x = k log(2) + r with r near 0. Past these limits the result is infinite or negligible.
    bounded = 709.8 if x > 709.8 else -708.0 if x < -708.0 else x
    carried = bounded * (1 / _LN2) + _CARRIER
    k = carried - _CARRIER
    r = (bounded - k * _LN2_HEAD) - k * _LN2_TAIL
    rr = r * r
    late = (1 / 3628800 + r * (1 / 39916800)) + rr * (1 / 479001600)
    late = (1 / 720 + r * (1 / 5040)) + rr * (1 / 40320 + r * (1 / 362880)) + rr * rr * late
    series = r + rr * ((1 / 2 + r * (1 / 6)) + rr * (1 / 24 + r * (1 / 120)) + rr * rr * late)
    bits: Any = np.float64(carried).view(np.int64)
    scale: Any = np.int64((bits + 1023) << 52).view(np.float64)
    return scale * series + (scale - less)


@compiled_as(_exp_minus)
def exp_minus(xp: Any, x: Any, less: float) -> Any:
    """exp(x) - less, where `less` is 0 or 1, without cancellation near x = 0."""
    return xp.expm1(x) if less else xp.exp(x)
