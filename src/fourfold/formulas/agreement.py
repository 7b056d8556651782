"""Formulas on counts and confusion entries that only `fourfold.metrics` offers."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.formulas.operating_points import SLACK
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import bin_sums
from fourfold.kernels.summing import sum_down
from fourfold.tallies.confusion import Confusion
from fourfold.tallies.counts import Counts


def negatives(counts: Counts) -> Counts:
    """The counts of each label's absence: its hits are the true negatives."""
    actual, predicted = counts.total - counts.actual, counts.total - counts.predicted
    margins = np.array([actual - (counts.predicted - counts.hits), actual, predicted])
    if margins.dtype.kind == "f":  # what rounding leaves of an empty cell is not a count
        margins[margins < SLACK / 100 * counts.total] = 0
    return Counts(margins[0], margins[1], margins[2], counts.total)


def two_by_two(counts: Counts, absence: Counts) -> Array:
    """Per label, [[TN, FP], [FN, TP]]. Mistakes come from the smaller totals, which round less."""
    tp, tn = counts.hits, absence.hits
    fp = np.where(tp < tn, counts.predicted - tp, absence.actual - tn)
    fn = np.where(tp < tn, counts.actual - tp, absence.predicted - tn)
    cells = [tn, fp, fn, tp]
    return np.stack(cells, axis=1).reshape(-1, 2, 2)


def weighted_kappa(entries: Confusion, power: int) -> Any:
    """Cohen's kappa where a disagreement costs the distance between its classes to a power."""
    size = len(entries.labels)
    a, b = (bin_sums(codes, size, entries.mass) for codes in (entries.truth, entries.pred))
    total = float(a.sum())
    a, b, places = ratio(a, total), ratio(b, total), np.arange(size)
    distance = np.abs(entries.truth.astype(np.float64) - entries.pred)
    observed = ratio(sum_down(distance**power if power else distance > 0, entries.mass), total)
    if power == 2:
        chance = (a + b) @ (places - a @ places) ** 2
    else:
        # Two labels that differ lie on either side of a gap; the distance counts those gaps.
        above_a, above_b = a[:0:-1].cumsum()[::-1], b[:0:-1].cumsum()[::-1]
        below_a, below_b = (a.cumsum(), b.cumsum()) if power else (a, b)
        chance = below_a[:-1] @ above_b + below_b[:-1] @ above_a
    return 1 - ratio(observed, float(chance))


def likelihood_ratios(table: Array) -> tuple[Any, Any]:
    """LR+ and LR- of [[TN, FP], [FN, TP]], from rates so that no product can overflow."""
    (tn, fp), (fn, tp) = ratio(table, table.sum(axis=1, keepdims=True)).tolist()
    return ratio(tp, fp), ratio(fn, tn)
