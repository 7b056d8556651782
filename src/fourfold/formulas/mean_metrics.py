"""Metrics that are functions of per-row means. An undefined value is NaN."""

from __future__ import annotations

import math

import numpy as np

from fourfold.formulas import terms
from fourfold.formulas.declaration import ANY_NUMBER, UNBOUNDED, declares, explained, ratio
from fourfold.formulas.terms import MeanMetric
from fourfold.tallies.sums import Means

metric = declares(MeanMetric)


def _variance(means: Means) -> float:
    spread = means["offset2"] - means["offset"] * means["offset"]
    return spread * (spread > 0)  # rounding can leave a constant just below 0


def _entropy(means: Means) -> float:
    shares = means.shares
    return float(-np.sum(shares * np.log(np.where(shares > 0, shares, 1))) / len(shares))


def _most_brier(means: Means) -> float:
    return 1.0 if means.shares.shape[1] == 2 else 2.0


def _impurity(means: Means) -> float:
    shares = means.shares
    return float(np.sum(shares * (1 - shares))) / len(shares) * _most_brier(means) / 2


@metric(
    title="Log loss",
    needs=("probabilities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.SURPRISE,
    baseline=_entropy,
    formula="mean of -ln(probability given to the true class)",
    use="Probabilities are used as such, and confident mistakes are the worst kind.",
    misleads="A few sure but wrong rows can outweigh all the others.",
)
def log_loss(means: Means) -> float:
    """How surprised the model's probabilities are by what really happened."""
    return means["surprise"]


@metric(
    title="Brier score",
    needs=("probabilities",),
    best="low",
    bounds=(0.0, 2.0),
    loss=terms.BRIER,
    ceiling=_most_brier,
    baseline=_impurity,
    formula="mean of (probability - outcome)^2, summed over classes if there are more than two",
    use="You want to score probabilities without letting one row dominate.",
    misleads="With a rare class it is small for any model, so compare it with its baseline.",
)
def brier(means: Means) -> float:
    """The squared distance between the stated probabilities and what happened."""
    return means["brier"]


@metric(
    title="Top-k accuracy",
    needs=("class scores",),
    rate=True,
    reads=(terms.listed(),),
    formula="share of rows whose true class is among the k highest scores; "
    "k is 5 with more than ten classes, else 2",
    use="People are shown a short list, not one answer.",
    misleads="With few classes a list of k is nearly always right.",
)
def top_k_accuracy(means: Means) -> float:
    """The share of rows whose true class is among the model's first few guesses."""
    return means["listed"]


@metric(
    title="MAE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.ABSOLUTE,
    reads=(terms.OFFSET,),
    formula="mean of |predicted - actual|",
    use="A miss twice as large is twice as bad, or the reader wants plain units.",
    misleads="It rewards predicting the median, which under-forecasts a skewed total.",
)
def mae(means: Means) -> float:
    """The average size of a miss, in the target's own units."""
    return means["absolute"]


@metric(
    title="RMSE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.SQUARED,
    reads=(terms.OFFSET,),
    constant_loss=terms.OFFSET2,
    baseline=lambda means: _variance(means) ** 0.5,
    formula="sqrt(mean of (predicted - actual)^2)",
    use="One big miss is worse than several small ones.",
    misleads="A handful of outliers can decide it, and then it varies a lot between samples.",
)
def rmse(means: Means) -> float:
    """The size of a miss in the target's units, with big misses counting far more."""
    root: float = means["squared"] ** 0.5
    return root


@metric(
    title="R²",
    needs=("quantities",),
    bounds=(-math.inf, 1.0),
    loss=terms.SQUARED,
    reads=(terms.OFFSET, terms.OFFSET3),
    relative_to=terms.OFFSET2,
    constant_loss=terms.OFFSET2,
    baseline=lambda means: 0.0,
    formula="1 - sum of (predicted - actual)^2 / sum of (actual - mean)^2",
    use="You compare models on one data set, for a technical reader.",
    misleads="It depends on how much the target varies and says nothing of a miss in units.",
)
def r2(means: Means) -> float:
    """The share of the target's variation that the model accounts for."""
    return explained(means["squared"], _variance(means))


@metric(
    title="Largest error",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    reads=(terms.ABSOLUTE,),
    formula="maximum of |predicted - actual|",
    use="No single miss may pass a limit.",
    misleads="It is one row, and it grows with the number of rows.",
)
def max_error(means: Means) -> float:
    """The worst miss on any row."""
    return means.highest("absolute")


@metric(
    title="Bias",
    needs=("quantities",),
    best="zero",
    bounds=ANY_NUMBER,
    reads=(terms.ERROR, terms.OFFSET),
    formula="mean of (predicted - actual)",
    use="Forecasts are added up, as in a budget or a stock order.",
    misleads="Large misses in both directions cancel out.",
)
def bias(means: Means) -> float:
    """How far predictions are too high (above 0) or too low (below 0) on average."""
    return means["error"]


@metric(
    title="MAPE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    rate=True,
    loss=terms.RELATIVE,
    reads=(terms.SIZE, terms.ZERO),
    formula="mean of |predicted - actual| / |actual|; undefined if an actual value is 0",
    use="Every row's percentage miss matters alike, and no true value is near 0.",
    misleads="Small true values blow it up, and it favours forecasts that are too low.",
)
def mape(means: Means) -> float:
    """The average miss as a percentage of each row's true value."""
    return means["relative"] if means.lowest("size") > 0 else math.nan


@metric(
    title="WAPE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    rate=True,
    loss=terms.ABSOLUTE,
    reads=(terms.OFFSET, terms.SIZE),
    formula="sum of |predicted - actual| / sum of |actual|",
    use="A business reader wants a percentage, and some true values are 0 or small.",
    misleads="Large rows dominate it, so it hides poor forecasts of small ones.",
)
def wape(means: Means) -> float:
    """All misses together, as a percentage of all true values together."""
    return ratio(means["absolute"], means["size"])
