"""The quantiles and tail areas that intervals and tests use. SciPy loads on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from fourfold.formulas.declaration import N
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, where


@cache
def _special() -> Any:
    import scipy.special

    return scipy.special


def normal_quantile(share: N) -> N:
    quantile: N = _special().ndtri(share)
    return quantile


@lru_cache(16)
def _student_quantile(freedom: float, share: float) -> float:
    if freedom == math.inf:
        return normal_quantile(share)
    return float(_special().stdtrit(freedom, share))


def student_quantile(freedom: Number, share: float) -> Number:
    """Infinite degrees of freedom, which only a single number may be, give the normal one."""
    if not isinstance(freedom, np.ndarray):
        return _student_quantile(freedom, share)
    distinct, places = np.unique(freedom, return_inverse=True)
    return np.asarray(_special().stdtrit(distinct, share)[places])


def gamma_quantile(shape: N, share: float) -> N:
    """For scale 1; a shape of 0 gives 0."""
    quantile: N = _special().gammaincinv(shape + 1e-300, share)
    return quantile


def upper_tail(excess: Number, variance: Number, freedom: Number = math.inf) -> Number:
    """The one-sided p-value of an excess, by Student's t or the normal distribution."""
    score = where((excess == 0) & (variance == 0), 0.0, -excess / np.sqrt(variance))
    normal = not isinstance(freedom, np.ndarray) and freedom == math.inf
    tail: Number = _special().ndtr(score) if normal else _special().stdtr(freedom, score)
    return tail


def skewed_tail(excess: Array, variance: Array, third: Number = 0.0) -> Array:
    """The one-sided p-value of an excess with this third cumulant; NaN without variance.

    Where the noise leans to the right it is taken for a Poisson count with the same three
    cumulants, which is exact for rare errors and allows for a few heavy rows.
    """
    score = excess / np.sqrt(np.where(variance > 0, variance, np.nan))
    p_values: Array = _special().ndtr(-score)
    skew = third / variance**1.5
    leaning = (skew > 1e-3) & (score > 0)
    events = skew[leaning] ** -2
    counted = _special().gammainc(events + score[leaning] * np.sqrt(events), events)
    p_values[leaning] = np.maximum(p_values[leaning], counted)
    return p_values


def chi_square_tail(statistic: float, freedom: int) -> float:
    return float(_special().chdtrc(freedom, statistic))


def binomial_tail(successes: Number, trials: Number, probability: float) -> Number:
    """The probability of at least this many successes."""
    tail = _special().betainc(successes, trials - successes + 1, probability)
    return where(successes <= 0, 1.0, tail)


def holm(p_values: Sequence[float] | Array, rate: float, untested: int = 0) -> list[int]:
    """The tests that Holm's method rejects at a family-wise error `rate`, the surest first.

    NaN is no test. The family also holds some `untested` hypotheses, none of them rejected.
    """
    values = np.asarray(p_values, float)
    order = values.argsort(kind="stable")[: np.count_nonzero(values >= 0)]
    kept = values[order] * (untested + len(order) - np.arange(len(order))) > rate
    return list(order[: kept.argmax() if kept.any() else None].tolist())
