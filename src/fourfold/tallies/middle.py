"""The values near a quantile, found without sorting the rest."""

from __future__ import annotations

import math

import numpy as np

from fourfold.kernels.arrays import Array
from fourfold.kernels.sifting import Derived
from fourfold.kernels.summing import total_weight
from fourfold.tallies.ranking import Side, sort_side

_SAMPLE, _FEWEST = 1 << 14, 1 << 15  # rows
_MARGIN = 2.0  # in units of 1/sqrt(sampled rows): four standard errors of a median's position
_REACH = 5.0  # in units of 1/sqrt(rows): ten of them


def _sorted(values: Derived, weight: Array | None, rows: slice | Array) -> Side:
    if weight is None:
        return Side(np.sort(values.at(rows)))
    return sort_side(values.at(rows), weight[rows])


def middle(values: Derived, weight: Array | None = None, share: float = 0.5) -> Side | None:
    """Sorted values near a quantile, between one infinite point for all below and all above.

    Quantiles that any interval of it could ask for are those of the full sort. None means that
    a sort is as quick, or that a thin sample misjudged where the quantile is.
    """
    if (rows := len(values.column)) < _FEWEST:
        return None
    total = total_weight(values.column, weight)
    effective_n = rows if weight is None else total**2 / np.einsum("i,i", weight, weight)
    step = max(8, rows // _SAMPLE) | 1
    reach = _REACH / math.sqrt(effective_n)
    margin = reach + _MARGIN * math.sqrt(step / effective_n)
    if not margin < min(share, 1 - share):
        return None
    sample = _sorted(values, weight, slice(None, None, step))
    places = np.array([share - margin, share + margin]) * sample.total
    places = places.astype(np.intp) if weight is None else sample.running.searchsorted(places)
    low, high = sample.score.take(places, mode="clip")
    below, above, near = values.sift(low, high, weight)
    if below > (share - reach) * total or above > (1 - share - reach) * total:
        return None
    inside = _sorted(values, weight, near)
    score = np.concatenate([[-math.inf], inside.score, [math.inf]])
    weight_sum = np.concatenate(
        [[below], np.ones(len(near)) if weight is None else inside.weight_sum, [above]]
    )
    return (
        Side(score, weight_sum)
        if weight_sum.all()
        else Side(score[weight_sum > 0], weight_sum[weight_sum > 0])
    )
