"""Scaled errors, and the metrics of quantiles. `tasks/forecast.py` works out their values."""

from __future__ import annotations

from fourfold.formulas.declaration import UNBOUNDED, ratio, spelled
from fourfold.formulas.mean_metrics import metric
from fourfold.formulas.terms import SIZE, MeanMetric, PerRow
from fourfold.kernels.segments import Number, where
from fourfold.tallies.sums import Means


def _loss(name: str, unit: PerRow) -> PerRow:
    """Where there is no error yet, the next could be as large as its unit."""
    return PerRow(name, worst=lambda means, seen: where(seen > 0, seen, means.highest(unit.name)))


SCALABLE = PerRow("scalable", of_truth=True)
"""One over the rows of a forecast that has a scale, so that each such forecast counts once."""
SCALED, ROOT_SCALED = _loss("scaled", SCALABLE), _loss("root scaled", SCALABLE)
PINBALL = _loss("pinball", SIZE)


@metric(
    title="MASE",
    needs=("history",),
    best="low",
    bounds=UNBOUNDED,
    loss=SCALED,
    relative_to=SCALABLE,
    formula="mean over series and cutoffs of MAE / (mean |change over a season| up to the cutoff)",
    use="Series differ in size, and each should count alike.",
    misleads="Its scale is the error one season ahead, so 1 is no pass mark: see its baseline.",
)
def mase(means: Means) -> Number:
    """The average miss, in units of each series' past seasonal naive error."""
    return ratio(means[SCALED.name], means[SCALABLE.name])


@metric(
    title="RMSSE",
    needs=("history",),
    best="low",
    bounds=UNBOUNDED,
    loss=ROOT_SCALED,
    relative_to=SCALABLE,
    formula="mean over series and cutoffs of sqrt(MSE / (mean squared change over a season))",
    use="Series differ in size, and big misses matter most or sales are sparse.",
    misleads="A series that was nearly constant until its cutoff can outweigh all the others.",
)
def rmsse(means: Means) -> Number:
    """The size of a miss on each series' own scale, with big misses counting far more."""
    return ratio(means[ROOT_SCALED.name], means[SCALABLE.name])


@metric(
    title="Weighted quantile loss",
    needs=("quantiles",),
    best="low",
    bounds=UNBOUNDED,
    loss=PINBALL,
    relative_to=SIZE,
    formula="mean over the quantiles of 2 (sum of pinball losses) / (sum of |actual|)",
    use="Quantiles or intervals are acted on, as in setting safety stock.",
    misleads="Large series dominate it, and losses on different quantiles do not compare.",
)
def wql(means: Means) -> Number:
    """How far the forecast quantiles miss, as a share of all true values together."""
    return ratio(2 * means[PINBALL.name], means[SIZE.name])


def coverage(level: float) -> MeanMetric:
    name = f"coverage_{spelled(level)}"
    return MeanMetric(
        lambda means: means[name],
        name=name,
        title=f"Coverage at {level:g}%",
        meaning=f"The share of true values within the forecast's central {level:g}% interval.",
        needs=("quantiles",),
        rate=True,
        averages=PerRow(name),
        formula="share of rows with lower limit <= actual <= upper limit",
        use="You want to know whether the intervals can be believed.",
        misleads=f"It should be {level:g}%, and not as high as possible: wide intervals cover all.",
    )


def width(level: float) -> MeanMetric:
    name = f"width_{spelled(level)}"
    return MeanMetric(
        lambda means: means[name],
        name=name,
        title=f"Width at {level:g}%",
        meaning=f"The average width of the forecast's central {level:g}% interval.",
        needs=("quantiles", "quantities"),
        best="low",
        bounds=UNBOUNDED,
        averages=PerRow(name),
        formula="mean of (upper limit - lower limit), which counts as 0 where they cross",
        use="Models keep their promised coverage, and you want the sharpest.",
        misleads="Narrow intervals are no gain if they cover too little.",
    )
