"""The quantiles and tail areas that intervals and tests use. SciPy loads on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any


@cache
def _special() -> Any:
    import scipy.special

    return scipy.special


@lru_cache(16)
def normal_quantile(share: float) -> float:
    return float(_special().ndtri(share))


@lru_cache(16)
def student_quantile(freedom: float, share: float) -> float:
    return (
        normal_quantile(share) if freedom == math.inf else float(_special().stdtrit(freedom, share))
    )


def gamma_quantile(shape: Any, share: float) -> Any:
    """For scale 1; a shape of 0 gives 0."""
    return _special().gammaincinv(shape + 1e-300, share)


def upper_tail(gap: float, variance: float, freedom: float = math.inf) -> float:
    """The chance of a gap at least this large from noise alone."""
    if not variance > 0:
        return math.nan if variance != 0 else 0.5 if gap == 0 else float(gap < 0)
    score = -gap / math.sqrt(variance)
    return float(
        _special().ndtr(score) if freedom == math.inf else _special().stdtr(freedom, score)
    )


def chi_square_tail(statistic: float, freedom: int) -> float:
    return float(_special().chdtrc(freedom, statistic))


def binomial_tail(successes: float, trials: float, chance: float) -> float:
    """The chance of at least this many successes."""
    if successes <= 0:
        return 1.0
    return float(_special().betainc(successes, trials - successes + 1, chance))


def holm(p_values: Sequence[float], rate: float) -> list[int]:
    """The tests that reject while the chance of any false alarm stays under `rate`."""
    rejected = []
    for position, test in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[test] > rate / (len(p_values) - position):
            break
        rejected.append(test)
    return rejected
