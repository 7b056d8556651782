"""Metrics that are functions of per-row means. An undefined value is NaN."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from fourfold.formulas import terms
from fourfold.formulas.declaration import ANY_NUMBER, UNBOUNDED, declares, explained, ratio, spelled
from fourfold.formulas.terms import MeanMetric
from fourfold.kernels.segments import Number, where
from fourfold.tallies.sums import Means

metric = declares(MeanMetric)


def _variance(means: Means) -> Number:
    spread = means["offset2"] - means["offset"] * means["offset"]
    return spread * (spread > 0)  # rounding can leave a constant just below 0


def _entropy(means: Means) -> Number:
    assert means.classes
    return means.classes.total(lambda share: -share * np.log(np.where(share > 0, share, 1)))


def _most_brier(means: Means) -> float:
    return 1.0 if means.classes and means.classes.binary else 2.0


def _impurity(means: Means) -> Number:
    assert means.classes
    return means.classes.total(lambda share: share * (1 - share)) * _most_brier(means) / 2


@metric(
    title="Log loss",
    needs=("probabilities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.LOG_LOSS,
    baseline=_entropy,
    formula="mean of -ln(probability given to the true class)",
    use="Probabilities are used as such, and confident mistakes are the worst kind.",
    misleads="A few sure but wrong rows can outweigh all the others.",
)
def log_loss(means: Means) -> Number:
    """How surprised the model's probabilities are by what really happened."""
    return means["log loss"]


@metric(
    title="Perplexity",
    needs=("probabilities", "one label"),
    best="low",
    bounds=(1.0, math.inf),
    loss=terms.LOG_LOSS,
    baseline=lambda means: np.exp(_entropy(means)),
    formula="exp(log loss)",
    use="A language model predicts the next token.",
    misleads="It compares only between models with one tokenizer, on the same text.",
)
def perplexity(means: Means) -> Number:
    """Among how many equally likely answers the model is, in effect, choosing."""
    choices: Number = np.exp(means["log loss"])
    return choices


@metric(
    title="Brier score",
    needs=("probabilities",),
    best="low",
    bounds=(0.0, 2.0),
    loss=terms.BRIER,
    range=lambda means: (0.0, _most_brier(means)),
    baseline=_impurity,
    formula="mean of (probability - outcome)^2, summed over classes if there are more than two",
    use="You want to score probabilities without letting one row dominate.",
    misleads="With a rare class it is small for any model, so compare it with its baseline.",
)
def brier(means: Means) -> Number:
    """The squared distance between the stated probabilities and what happened."""
    return means["brier"]


@metric(
    title="Top-k accuracy",
    needs=("class scores",),
    rate=True,
    averages=terms.listed(),
    formula="share of rows whose true class is among the k highest scores; "
    "k is 5 with more than ten classes, else 2",
    use="People are shown a short list, not one answer.",
    misleads="With few classes a list of k is nearly always right.",
)
def top_k_accuracy(means: Means) -> Number:
    """The share of rows whose true class is among the model's first few guesses."""
    return means["listed"]


def top_accuracy(k: int) -> MeanMetric:
    listed = terms.listed(k)
    return replace(
        top_k_accuracy,
        compute=lambda means: means[listed.name],
        averages=listed,
        name=f"top_{k}_accuracy",
        title=f"Top-{k} accuracy",
        meaning=f"The share of rows whose true class is among the model's first {k} guesses.",
        formula=f"share of rows whose true class is among the {k} highest scores",
    )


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
def mae(means: Means) -> Number:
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
def rmse(means: Means) -> Number:
    """The size of a miss in the target's units, with big misses counting far more."""
    root: Number = means["squared"] ** 0.5
    return root


@metric(
    title="MSE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.SQUARED,
    reads=(terms.OFFSET,),
    constant_loss=terms.OFFSET2,
    baseline=_variance,
    formula="mean of (predicted - actual)^2",
    use="It is the loss that the model was trained on.",
    misleads="Its units are the target's squared, so quote RMSE to people.",
)
def mse(means: Means) -> Number:
    """The average squared miss."""
    return means["squared"]


@metric(
    title="R²",
    needs=("quantities",),
    bounds=(-math.inf, 1.0),
    loss=terms.SQUARED,
    reads=(terms.OFFSET,),
    relative_to=terms.OFFSET2,
    constant_loss=terms.OFFSET2,
    baseline=lambda means: 0.0,
    formula="1 - sum of (predicted - actual)^2 / sum of (actual - mean)^2",
    use="You compare models on one data set, for a technical reader.",
    misleads="It depends on how much the target varies and says nothing of a miss in units.",
)
def r2(means: Means) -> Number:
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
def max_error(means: Means) -> Number:
    """The worst miss on any row."""
    return means.highest("absolute")


@metric(
    title="Bias",
    needs=("quantities",),
    best="zero",
    bounds=ANY_NUMBER,
    averages=terms.ERROR,
    reads=(terms.OFFSET,),
    formula="mean of (predicted - actual)",
    use="Forecasts are added up, as in a budget or a stock order.",
    misleads="Large misses in both directions cancel out.",
)
def bias(means: Means) -> Number:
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
def mape(means: Means) -> Number:
    """The average miss as a percentage of each row's true value."""
    return where(means.highest("zero") == 0, means["relative"], math.nan)


@metric(
    title="WAPE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    rate=True,
    loss=terms.ABSOLUTE,
    reads=(terms.OFFSET,),
    relative_to=terms.SIZE,
    formula="sum of |predicted - actual| / sum of |actual|",
    use="A business reader wants a percentage, and some true values are 0 or small.",
    misleads="Large rows dominate it, so it hides poor forecasts of small ones.",
)
def wape(means: Means) -> Number:
    """All misses together, as a percentage of all true values together."""
    return ratio(means["absolute"], means["size"])


@metric(
    title="sMAPE",
    needs=("quantities",),
    best="low",
    bounds=(0.0, 2.0),
    rate=True,
    loss=terms.SYMMETRIC,
    formula="mean of 2 |predicted - actual| / (|actual| + |predicted|); 0 against 0 counts as 0",
    use="A forecasting benchmark asks for it.",
    misleads="Any forecast of a true 0 costs the full 200%, however near it is.",
)
def smape(means: Means) -> Number:
    """The average miss as a percentage of the mean size of each row's two values."""
    return means["symmetric"]


@metric(
    title="RMSLE",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.SQUARED_LOG,
    reads=(terms.LOG_TRUTH,),
    formula="sqrt(mean of (ln(1 + predicted) - ln(1 + actual))^2)",
    use="Values span orders of magnitude, and being off by a factor is what matters.",
    misleads="It rewards forecasts below the mean, and depends on the unit where values are small.",
)
def rmsle(means: Means) -> Number:
    """The size of a miss on a logarithmic scale."""
    root: Number = means["squared log"] ** 0.5
    return root


def pinball(level: float) -> MeanMetric:
    loss = terms.pinball(level)
    return MeanMetric(
        lambda means: means[loss.name],
        name=f"pinball_{spelled(level)}",
        title=f"Pinball loss at {level:g}",
        meaning=f"The average miss of a forecast of the {level:g} quantile, weighted by its side.",
        needs=("quantities",),
        best="low",
        bounds=UNBOUNDED,
        loss=loss,
        reads=(terms.OFFSET,),
        formula=f"mean of {level:g} (actual - predicted) where that is above 0, "
        f"else of {1 - level:g} (predicted - actual)",
        use="The model forecasts a quantile, or too little and too much cost differently.",
        misleads="Losses at different levels do not compare.",
    )


@metric(
    title="Poisson deviance",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.POISSON,
    reads=(terms.OFFSET,),
    formula="mean of 2 (actual ln(actual / predicted) - actual + predicted)",
    use="The target is a count, such as claims or sales, and the model predicts its mean.",
    misleads="A prediction near 0 is punished without limit if the event then happens.",
)
def poisson_deviance(means: Means) -> Number:
    """The miss on counts, allowing for larger counts varying more."""
    return 2 * means["poisson"]


@metric(
    title="Gamma deviance",
    needs=("quantities",),
    best="low",
    bounds=UNBOUNDED,
    loss=terms.GAMMA,
    reads=(terms.OFFSET,),
    formula="mean of 2 (actual / predicted - 1 - ln(actual / predicted))",
    use="The target is a positive amount, such as a claim's size, and the model predicts its mean.",
    misleads="It punishes predictions that are too low far more than those that are too high.",
)
def gamma_deviance(means: Means) -> Number:
    """The miss on positive amounts, which depends only on the ratio of truth to prediction."""
    return 2 * means["gamma"]


def _grade_range(means: Means) -> tuple[Number, Number]:
    signed = means.lowest("grade") < 0
    unbounded = signed | (means.highest("grade") > 1)
    return where(signed, -math.inf, 0.0), where(unbounded, math.inf, 1.0)


@metric(
    name="grade",
    title="Mean grade",
    needs=("grades",),
    bounds=ANY_NUMBER,
    averages=terms.GRADE,
    range=_grade_range,
    formula="mean of the grades; a pass counts as 1 and a fail as 0",
    use="Each answer has been marked already, by a test, a judge or a person.",
    misleads="It is only as good as the grader. Several samples of one question are one cluster.",
)
def _mean_grade(means: Means) -> Number:
    """The average grade of a row: for pass and fail, the share that passed."""
    return means["grade"]


grade = replace(
    _mean_grade,
    title="Pass rate",
    needs=("pass or fail",),
    bounds=(0.0, 1.0),
    rate=True,
    otherwise=_mean_grade,
)
