"""The quantiles and tail areas that intervals and tests use. SciPy loads on first use."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np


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


def fisher_tail(bad: float, rows: float, all_bad: float, all_rows: float) -> float:
    """Fisher's exact one-sided test: the chance that `rows` of all hold at least `bad` bad ones.

    It is 1 when they hold no more than their share, as no test could then reject.
    """
    if bad * all_rows <= rows * all_bad:
        return 1.0

    if bad > 1e9:  # too many terms to add, and the normal limit is as good
        share, part = all_bad / all_rows, rows / all_rows
        return upper_tail(bad - rows * share, rows * share * (1 - share) * (1 - part))

    def log_choose(n: float, k: float) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    good = all_rows - all_bad
    first = log_choose(all_bad, bad) + log_choose(good, rows - bad) - log_choose(all_rows, rows)
    # Terms fall ever faster beyond the mean, and vanish within ten standard deviations.
    k = np.arange(bad, min(rows, all_bad, bad + 10 * math.sqrt(bad) + 30))
    steps = (all_bad - k) * (rows - k) / ((k + 1) * (good - rows + k + 1))
    return min(1.0, math.exp(first) * (1 + float(steps.cumprod().sum())))


def holm(p_values: Sequence[float], rate: float) -> list[int]:
    """The tests that reject while the chance of any false alarm stays under `rate`."""
    rejected = []
    for position, test in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[test] > rate / (len(p_values) - position):
            break
        rejected.append(test)
    return rejected
