"""Whether a model's probabilities mean what they say.

With two classes they are those of the positive one; with more, of each row's likeliest class.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fourfold.findings import FEW_IN_CLASS, SURE, Finding
from fourfold.formulas.calibration_metrics import bin_scores, calibration_slope, even_edges
from fourfold.formulas.declaration import ANY_NUMBER, ratio, safe_divide
from fourfold.stats.comparisons import is_inverted
from fourfold.stats.distributions import chi_square_tail
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.intervals import ConfidenceLevel, Estimate
from fourfold.stats.results import Calibration, known
from fourfold.stats.sorted_column import SortedColumn
from fourfold.wording import percent

LEAST_GAP = 0.03
"""Smaller errors get no finding, unless they are large beside what is rare."""
OF_TOTAL, OF_RARER = 0.1, 0.25
"""For two classes, that is this share of the rarer one: in the total, or over all ranges."""
OF_MISTAKES = 0.5
"""For more classes, this share of the mistakes, so that there are twice or half as many."""
MATERIAL_SLOPE, SLOPE_CONFIDENCE = 1.2, 0.99
"""A slope must be off by this factor, and so must the odds two standard deviations out."""
_OUTCOMES = np.array([[1], [0]])


def _probabilities(evaluation: ClassifierEvaluation) -> SortedColumn | None:
    column = evaluation.probabilities and evaluation.probabilities.only
    return column if column and column.ranking.ends else None


def _observed_over_expected(
    evaluation: ClassifierEvaluation, column: SortedColumn, level: ConfidenceLevel
) -> Estimate:
    """With the padded Wilson interval of the observed share, and the effective rows as support."""
    edges, weight_sums, score = column.narrow_bins
    weight_sum, observed, expected = (
        weight_sums.sum(),
        weight_sums[0].sum(),
        (weight_sums * score).sum(),
    )
    influence = (_OUTCOMES - score - (observed - expected) / weight_sum) / weight_sum
    variance, effect = evaluation.variance_by_range(column, edges, influence, level)
    rows = weight_sum * weight_sum / sum(run.squares.total for run in column.runs) / max(effect, 1)
    shares = observed / weight_sum, *level.padded(observed / weight_sum, variance * effect, rows)
    return Estimate(*(ratio(share * weight_sum, expected) for share in shares))._replace(
        support=rows
    )


def _slope(
    evaluation: ClassifierEvaluation, column: SortedColumn, level: ConfidenceLevel
) -> Estimate:
    """With Wald's interval from the sandwich variance. More than two classes have none."""
    if evaluation.setting.positive is None or math.isnan(column.line.slope):
        return Estimate(math.nan)
    edges, _, score = column.narrow_bins
    influence = column.line.influence(score, _OUTCOMES)
    variance, effect = evaluation.variance_by_range(column, edges, influence, level)
    return level.bounded(column.line.slope, variance * effect, math.inf, ANY_NUMBER)


def calibration(evaluation: ClassifierEvaluation) -> Iterator[Calibration]:
    """Observed against expected, and the slope, for a model that gives probabilities."""
    if column := _probabilities(evaluation):
        given = evaluation, column, evaluation.setting.level
        slope = evaluation.estimates.get(calibration_slope.name) or _slope(*given)
        numbers = map(known, (*_observed_over_expected(*given)[:3], *slope[:3]))
        _, weight_sum, score = column.narrow_bins
        totals = float(weight_sum[0].sum()), float(np.vdot(weight_sum, score))
        yield Calibration(evaluation.name, *totals, *numbers)


@dataclass(frozen=True)
class Miscalibrated(Finding):
    code = "miscalibrated"

    @abstractmethod
    def evidence(self) -> str:
        """What the probabilities are, and the numbers that show it."""

    def message(self) -> str:
        remedy = "Calibrate them before reading them as chances."
        return f"The probabilities are {self.evidence()}. {remedy}"


@dataclass(frozen=True)
class OffInRange(Miscalibrated):
    expected: float
    observed: float
    binary: bool

    def evidence(self) -> str:
        given, outcome = ("rows", "positive") if self.binary else ("answers", "right")
        expected, observed = percent(self.expected), percent(self.observed)
        return f"off: {given} given about {expected} are {outcome} {observed} of the time"


@dataclass(frozen=True)
class OffInTotal(Miscalibrated):
    expected: float
    observed: float
    binary: bool
    too_high: bool

    def evidence(self) -> str:
        expected, observed = self.expected, self.observed
        if not self.binary:
            return (
                f"{'over' if self.too_high else 'under'}confident: the likeliest class is "
                f"given {percent(expected)} on average, and is right in {percent(observed)} of rows"
            )
        by = percent(abs(expected / observed - 1)) if 0 < observed > expected / 2 else "far"
        return (
            f"{by} too {'high' if self.too_high else 'low'}: they promise that "
            f"{percent(expected)} of rows are positive, and {percent(observed)} are"
        )


@dataclass(frozen=True)
class OffInSlope(Miscalibrated):
    slope: float
    too_extreme: bool

    def evidence(self) -> str:
        how = "extreme, as after overfitting" if self.too_extreme else "close together"
        return f"too {how}: the calibration slope is {self.slope:.2f}, where 1 is right"


def _off_in_slope(evaluation: ClassifierEvaluation, column: SortedColumn) -> OffInSlope | None:
    if (
        evaluation.setting.positive is None
        or min(float(r.effective_n) for r in column.runs) < FEW_IN_CLASS
    ):
        return None
    (_, slope, _, information), (_, weight_sum, score) = column.line, column.narrow_bins
    spread = math.sqrt(
        ratio(information, np.vdot(weight_sum, score * (1 - score)))
    )  # of the logits
    material = not 1 / MATERIAL_SLOPE < slope < MATERIAL_SLOPE
    if not (material and 2 * spread * abs(slope - 1) >= math.log(MATERIAL_SLOPE)):
        return None
    _, low, high, *_ = _slope(evaluation, column, ConfidenceLevel(SLOPE_CONFIDENCE))
    return OffInSlope(slope, bool(slope < 1)) if low > 1 or high < 1 else None


def miscalibrated(evaluation: ClassifierEvaluation) -> Iterator[Miscalibrated]:
    """In total, else in slope, else in one range by the Hosmer-Lemeshow test."""
    if not (column := _probabilities(evaluation)) or is_inverted(evaluation):
        return
    binary = evaluation.setting.positive is not None
    # A rare outcome's scores all lie in the first even range, so its own quartiles cut it up.
    rarer = min((run.score for run in column.runs), key=len)
    quartiles = rarer[np.arange(1, 4) * len(rarer) // 4] if len(rarer) >= 100 else np.empty(0)
    bins = bin_scores(column.ranking, np.union1d(even_edges(), np.nextafter(quartiles, 2)))
    weight_sum, observed, expected = np.sum(bins, axis=1).tolist()
    gaps, off = bins.observed - bins.expected, abs(observed - expected)
    least, few = LEAST_GAP * weight_sum, min(observed, weight_sum - observed)
    if not binary:
        least = min(least, OF_MISTAKES * (weight_sum - min(observed, expected)))
    uneven = abs(gaps).sum() >= (min(least, OF_RARER * few) if binary else least)
    shifted = off >= (min(least, OF_TOTAL * few) if binary else least)
    if uneven or shifted:
        total = _observed_over_expected(evaluation, column, ConfidenceLevel(1 - SURE))
        # In independent rows; one is added since a range that promises none may still hold one.
        scale = total.support / weight_sum
        noise = bins.expected * (1 - safe_divide(bins.expected, bins.weight_sum)) * scale + 1
        terms = (gaps * scale) ** 2 / noise
        uneven = (
            uneven and chi_square_tail(terms.sum(), int(np.count_nonzero(bins.weight_sum))) < SURE
        )
        shifted = shifted and (total.low > 1 or total.high < 1 or (uneven and not expected))
    if shifted and (not uneven or 2 * off >= abs(gaps).sum()):
        yield OffInTotal(expected / weight_sum, observed / weight_sum, binary, expected > observed)
    elif in_slope := _off_in_slope(evaluation, column):
        yield in_slope
    elif uneven:
        at = terms.argmax()
        yield OffInRange(
            bins.expected[at] / bins.weight_sum[at], bins.observed[at] / bins.weight_sum[at], binary
        )
