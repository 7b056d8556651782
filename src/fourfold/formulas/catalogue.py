"""Every built-in metric, by any of its names."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from fourfold.formulas import (
    calibration_metrics,
    entity_metrics,
    forecast_metrics,
    grade_metrics,
    label_metrics,
    mean_metrics,
    operating_points,
    quantiles,
    query_metrics,
    rank_metrics,
)
from fourfold.formulas.declaration import Metric


class Family(NamedTuple):
    """Metrics that differ by a number in their name."""

    pattern: str
    make: Callable[[float], Metric]
    allows: Callable[[float], bool]
    allowed: str
    example: float


def _levels(stem: str, make: Callable[[float], Metric]) -> Family:
    return Family(stem + "_{}", make, lambda level: 0 < level <= 1, "above 0 and at most 1", 0.9)


def _depths(stem: str) -> Family:
    make, allowed = partial(query_metrics.at_depth, stem), "whole and from 1 to a billion"
    return Family(stem + "@{}", make, lambda k: 1 <= k <= 1e9 and k.is_integer(), allowed, 10)


FAMILIES = (
    Family(
        "f{}", label_metrics.f_beta, lambda beta: 0.001 <= beta <= 1000, "from 0.001 to 1000", 2
    ),
    _levels("recall_at_precision", operating_points.recall_at_precision),
    _levels("recall_at_specificity", operating_points.recall_at_specificity),
    _levels("precision_at_recall", operating_points.precision_at_recall),
    Family(
        "top_{}_accuracy",
        lambda k: mean_metrics.top_accuracy(int(k)),
        lambda k: k >= 1 and k.is_integer(),
        "whole and at least 1",
        3,
    ),
    Family("pinball_{}", mean_metrics.pinball, lambda level: 0 < level < 1, "between 0 and 1", 0.9),
    Family("coverage_{}", forecast_metrics.coverage, lambda x: 1 <= x < 100, "in percent", 80),
    Family("width_{}", forecast_metrics.width, lambda x: 1 <= x < 100, "in percent", 80),
    *map(_depths, query_metrics.STEMS),
    Family(
        "pass@{}",
        lambda k: grade_metrics.pass_at(int(k)),
        lambda k: 1 <= k <= 1e5 and k.is_integer(),
        "whole and from 1 to 100,000",
        1,
    ),
)

METRICS: dict[str, Metric] = {
    declared.name: declared
    for module in (
        label_metrics,
        rank_metrics,
        operating_points,
        mean_metrics,
        grade_metrics,
        quantiles,
        calibration_metrics,
        query_metrics,
        forecast_metrics,
        entity_metrics,
    )
    for attribute, declared in vars(module).items()
    if isinstance(declared, Metric) and declared.name == attribute
} | {metric.name: metric for metric in (family.make(family.example) for family in FAMILIES)}
"""Those with fixed names, then one of each family."""

_SPELLINGS = {
    "precision": "ppv",
    "recall": "sensitivity tpr",
    "specificity": "tnr",
    "f1": "dice",
    "iou": "jaccard",
    "iou_macro": "jaccard_macro miou mean_iou",
    "f1_macro": "macro_f1",
    "f1_micro": "micro_f1",
    "mcc": "matthews_corrcoef",
    "kappa": "cohen_kappa",
    "quadratic_kappa": "qwk",
    "lr_positive": "positive_likelihood_ratio",
    "lr_negative": "negative_likelihood_ratio",
    "roc_auc": "auc auroc",
    "average_precision": "ap",
    "gini": "gini_coefficient",
    "ks": "ks_statistic",
    "log_loss": "logloss cross_entropy",
    "perplexity": "ppl",
    "brier": "brier_score_loss",
    "ece": "expected_calibration_error calibration_error",
    "mae": "mean_absolute_error",
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "rmsle": "root_mean_squared_log_error",
    "r2": "r²",
    "bias": "mean_error",
    "mape": "mean_absolute_percentage_error",
    "wape": "weighted_absolute_percentage_error",
    "smape": "symmetric_mean_absolute_percentage_error",
    "median_ae": "median_absolute_error",
    "pinball_0.5": "mean_pinball_loss",
    "poisson_deviance": "mean_poisson_deviance",
    "gamma_deviance": "mean_gamma_deviance",
}
ALIASES = {other: name for name, others in _SPELLINGS.items() for other in others.split()}


def _in_family(name: str) -> tuple[Family, float] | None:
    for family in FAMILIES:
        if match := re.fullmatch(family.pattern.format(r"([0-9]*\.?[0-9]+)"), name):
            return family, float(match[1])
    return None


def _plain(name: str) -> str:
    """Without capitals, spaces and the ending of scikit-learn's function names."""
    return re.sub(r"[\s-]+", "_", name.strip().lower()).removesuffix("_score")


@lru_cache(256)
def find(name: str) -> Metric | None:
    """The metric that goes by a name. Reports know it by its own `name`."""
    name = ALIASES.get(_plain(name), _plain(name))
    if name in METRICS:
        return METRICS[name]
    member = _in_family(name)
    if not member or not member[0].allows(member[1]):
        return None
    made = member[0].make(member[1])
    return METRICS.get(made.name, made)


def instead_of(name: str) -> str:
    """The remedy for a name that no metric has."""
    from difflib import get_close_matches

    if member := _in_family(_plain(name)):
        family = member[0]
        return f"Its number must be {family.allowed}, as in {family.make(family.example).name}."
    # One letter makes another metric of an acronym, so only words can be misspelt.
    words = [word for word in (*METRICS, *ALIASES) if len(word) > 5]
    near = get_close_matches(_plain(name), words, 1, 0.75)
    guess = f"Did you mean {ALIASES.get(near[0], near[0])}? " if near else ""
    return f"{guess}The command `fourfold explain` lists them all."
