"""Forecasts that a few rows dominate, or that lean one way."""

from __future__ import annotations

from fourfold.formulas.declaration import ratio
from fourfold.stats.distributions import upper_tail
from fourfold.stats.findings.common import Said
from fourfold.stats.subject import Subject
from fourfold.text.formats import number
from fourfold.text.summary import SURE, share_of_total

LEAST_BIAS = 0.05
"""As a share of the mean size of the truth."""


def outliers(subject: Subject) -> Said:
    assert subject.averaged
    mae, rmse, worst = (subject.estimates[name].value for name in ("mae", "rmse", "max_error"))
    kurtosis = 1 + ratio(subject.averaged.spread("squared"), rmse**4)
    # Normal errors give a ratio of 1.25 and a kurtosis of 3.
    if rmse > 1.5 * mae or (rmse > 1.35 * mae and kurtosis > 9):
        message = (
            f"RMSE ({number(rmse)}) is {rmse / mae:.1f} times MAE ({number(mae)}): a few outliers, "
            f"up to {number(worst)}, drive RMSE and R², and such heavy tails make their intervals "
            "less reliable. Look at those rows, and prefer MAE."
        )
        yield "outliers-dominate", message


def bias(subject: Subject) -> Said:
    assert subject.averaged
    found, means = subject.estimates["bias"], subject.averaged.means
    chance = 2 * upper_tail(abs(found.value), found.variance, subject.averaged.freedom)
    if chance < SURE and abs(found.value) >= LEAST_BIAS * means["size"]:
        share = share_of_total(subject)
        message = (
            f"Predictions are {number(abs(found.value))} too {'high' if found.value > 0 else 'low'}"
            f" on average{f', so the total is {share} off' if share else ''}. "
            "Correct for that before adding them up."
        )
        yield "biased", message
