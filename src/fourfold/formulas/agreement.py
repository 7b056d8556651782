"""Formulas on the entries of a confusion matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import bin_sums
from fourfold.kernels.summing import sum_down


def weighted_kappa(truth: Array, pred: Array, mass: Array | None, size: int, power: int) -> Any:
    """Cohen's kappa where a disagreement costs the distance between its classes to a power."""
    a, b = (bin_sums(codes, size, mass) for codes in (truth, pred))
    total = float(a.sum())
    a, b, places = ratio(a, total), ratio(b, total), np.arange(size)
    distance = np.abs(truth.astype(np.float64) - pred)
    observed = ratio(sum_down(distance**power if power else distance > 0, mass), total)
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
