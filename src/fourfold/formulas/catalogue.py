"""Every declared metric, in the order in which reports show them."""

from __future__ import annotations

from fourfold.formulas import calibration, label_metrics, mean_metrics, quantiles, rank_metrics
from fourfold.formulas.declaration import Metric

METRICS: dict[str, Metric] = {
    declared.name: declared
    for family in (label_metrics, rank_metrics, mean_metrics, quantiles, calibration)
    for declared in vars(family).values()
    if isinstance(declared, Metric)
}

ALIASES = {"auc": "roc_auc", "ap": "average_precision", "sensitivity": "recall", "r²": "r2"}


def find(name: str) -> Metric | None:
    """The metric that goes by a name."""
    return METRICS.get(name)


def instead_of(name: str) -> str:
    """The remedy for a name that no metric has."""
    from difflib import get_close_matches

    near = ALIASES.get(name) or next(iter(get_close_matches(name, METRICS, 1)), None)
    return (f"Did you mean {near}? " if near else "") + f"There are: {', '.join(METRICS)}."
