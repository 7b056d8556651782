"""Every declared metric, in the order in which reports show them."""

from __future__ import annotations

from fourfold.formulas import calibration, labels, means, quantiles, ranking
from fourfold.formulas.declare import DECLARED, Metric

_FAMILIES = [module.__name__ for module in (labels, ranking, means, quantiles, calibration)]

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in sorted(DECLARED, key=lambda metric: _FAMILIES.index(metric.compute.__module__))
}
