"""Metrics that are functions of per-row means. An undefined value is NaN.

The formulas use only analytic operations, so intervals can differentiate them exactly by giving
them complex means.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fourfold.formulas.declaration import UNBOUNDED, metric, ratio
from fourfold.tallies.sums import Means

TOP_K = 5


def top_k(classes: int) -> int:
    """The report's k: 5 with more than ten classes, else 2."""
    return TOP_K if classes > 10 else 2


def _variance(means: Means) -> Any:
    spread = means["offset2"] - means["offset"] * means["offset"]
    return spread * (spread.real > 0)  # rounding can leave a constant just below 0


def _entropy(means: Means) -> Any:
    shares = means.shares
    return -np.sum(shares * np.log(np.where(shares > 0, shares, 1))) / len(shares)


def _impurity(means: Means) -> Any:
    shares = means.shares
    return np.sum(shares * (1 - shares)) / len(shares) / (2 if shares.shape[1] == 2 else 1)


@metric(
    title="Log loss",
    needs=("probabilities",),
    tally="means",
    best="low",
    bounds=UNBOUNDED,
    loss="surprise",
    baseline=_entropy,
    formula="mean of -ln(probability given to the true class)",
    use="Probabilities are used as such, and confident mistakes are the worst kind.",
    misleads="A few sure but wrong rows can outweigh all the others.",
)
def log_loss(means: Means) -> Any:
    """How surprised the model's probabilities are by what really happened."""
    return means["surprise"]


@metric(
    title="Brier score",
    needs=("probabilities",),
    tally="means",
    best="low",
    bounds=(0.0, 2.0),
    loss="brier",
    baseline=_impurity,
    formula="mean of (probability - outcome)^2, summed over classes if there are more than two",
    use="You want to score probabilities without letting one row dominate.",
    misleads="With a rare class it is small for any model, so compare it with its baseline.",
)
def brier(means: Means) -> Any:
    """The squared distance between the stated probabilities and what happened."""
    return means["brier"]


@metric(
    title="Top-k accuracy",
    needs=("class scores",),
    tally="means",
    rate=True,
    formula="share of rows whose true class is among the k highest scores; "
    "k is 5 with more than ten classes, else 2",
    use="People are shown a short list, not one answer.",
    misleads="With few classes a list of k is nearly always right.",
)
def top_k_accuracy(means: Means) -> Any:
    """The share of rows whose true class is among the model's first few guesses."""
    return means["listed"]


_ERROR: dict[str, Any] = {
    "needs": ("quantities",),
    "tally": "means",
    "best": "low",
    "bounds": UNBOUNDED,
}


@metric(
    title="MAE",
    loss="absolute",
    baseline=lambda means: means.median_miss,
    formula="mean of |predicted - actual|",
    use="A miss twice as large is twice as bad, or the reader wants plain units.",
    misleads="It rewards predicting the median, which under-forecasts a skewed total.",
    **_ERROR,
)
def mae(means: Means) -> Any:
    """The average size of a miss, in the target's own units."""
    return means["absolute"]


@metric(
    title="RMSE",
    loss="squared",
    baseline=lambda means: math.sqrt(_variance(means)),
    formula="sqrt(mean of (predicted - actual)^2)",
    use="One big miss is worse than several small ones.",
    misleads="A handful of outliers can decide it, and then it varies a lot between samples.",
    **_ERROR,
)
def rmse(means: Means) -> Any:
    """The size of a miss in the target's units, with big misses counting far more."""
    return means["squared"] ** 0.5


@metric(
    title="R²",
    needs=("quantities",),
    tally="means",
    bounds=(-math.inf, 1.0),
    baseline=lambda means: 0.0,
    formula="1 - sum of (predicted - actual)^2 / sum of (actual - mean)^2",
    use="You compare models on one data set, for a technical reader.",
    misleads="It depends on how much the target varies and says nothing of a miss in units.",
)
def r2(means: Means) -> Any:
    """The share of the target's variation that the model accounts for."""
    return 1 - ratio(means["squared"], _variance(means))


@metric(
    title="Largest error",
    formula="maximum of |predicted - actual|",
    use="No single miss may pass a limit.",
    misleads="It is one row, and it grows with the number of rows.",
    **_ERROR,
)
def max_error(means: Means) -> Any:
    """The worst miss on any row."""
    return means.highest("absolute")


@metric(
    title="Bias",
    needs=("quantities",),
    tally="means",
    best="zero",
    bounds=(-math.inf, math.inf),
    formula="mean of (predicted - actual)",
    use="Forecasts are added up, as in a budget or a stock order.",
    misleads="Large misses in both directions cancel out.",
)
def bias(means: Means) -> Any:
    """How far predictions are too high (above 0) or too low (below 0) on average."""
    return means["error"]


@metric(
    title="MAPE",
    rate=True,
    loss="relative",
    formula="mean of |predicted - actual| / |actual|; undefined if an actual value is 0",
    use="Every row's percentage miss matters alike, and no true value is near 0.",
    misleads="Small true values blow it up, and it favours forecasts that are too low.",
    **_ERROR,
)
def mape(means: Means) -> Any:
    """The average miss as a percentage of each row's true value."""
    return means["relative"] if means.lowest("size") > 0 else math.nan


@metric(
    title="WAPE",
    rate=True,
    loss="absolute",
    baseline=lambda means: ratio(means.median_miss, means["size"]),
    formula="sum of |predicted - actual| / sum of |actual|",
    use="A business reader wants a percentage, and some true values are 0 or small.",
    misleads="Large rows dominate it, so it hides poor forecasts of small ones.",
    **_ERROR,
)
def wape(means: Means) -> Any:
    """All misses together, as a percentage of all true values together."""
    return ratio(means["absolute"], means["size"])
