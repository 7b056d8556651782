"""Every function outside the headline table, on ordinary input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.utils import check_array

import fourfold.metrics as ff
from benchmarks import data
from benchmarks.harness import Call, Case
from benchmarks.headline import HEADLINE

ROW_LOOP_LIMIT = 10_000
"""scikit-learn loops over rows in Python for some jobs, and would take minutes on 1M."""

_ROW_LOOPS = {"dcg_score", "ndcg_score", "label_ranking_loss"}
_ROW_LOOPS |= {"label_ranking_average_precision_score"}
_COSTS = np.array([[0, 1], [5, 0]])


def _curve(rows: int) -> data.Pair:
    return np.linspace(0, 1, rows), np.linspace(0, 1, rows) ** 0.5


def _coarse_scores(rows: int) -> data.Pair:
    truth, score = data.scores(rows)
    return truth, score.round(1)


_INPUTS: dict[Callable[[int], data.Pair], str] = {
    data.labels: "class_likelihood_ratios fbeta_score jaccard_score specificity_score npv_score "
    "expected_cost",
    partial(data.labels, classes=10): "balanced_accuracy_score cohen_kappa_score hamming_loss "
    "matthews_corrcoef multilabel_confusion_matrix precision_recall_fscore_support zero_one_loss",
    data.scores: "brier_score_loss confusion_matrix_at_thresholds d2_brier_score det_curve "
    "d2_log_loss_score expected_calibration_error hinge_loss ks_statistic precision_at_recall "
    "precision_recall_curve recall_at_precision roc_curve",
    data.probabilities: "top_k_accuracy_score",
    data.label_scores: " ".join(["coverage_error", *_ROW_LOOPS]),
    _curve: "auc",
    _coarse_scores: "metric_at_thresholds",
}
"""The functions that take each input. All others take quantities."""

_OPTIONS: dict[str, dict[str, Any]] = {
    "fbeta_score": {"beta": 2},
    "mean_tweedie_deviance": {"power": 1.5},
    "d2_tweedie_score": {"power": 1.5},
    "expected_cost": {"cost_matrix": _COSTS},
    "precision_at_recall": {"min_recall": 0.8},
    "recall_at_precision": {"min_precision": 0.8},
}


def _best(a: Any, b: Any, wanted: int, least: float) -> Any:
    curve = sk.precision_recall_curve(a, b)
    return curve[wanted][curve[1 - wanted] >= least].max()


def _calibration_error(truth: Any, proba: Any) -> Any:
    observed, expected = calibration_curve(truth, proba, n_bins=10)
    sizes = np.histogram(proba, 10, (0, 1))[0]
    return np.average(abs(observed - expected), weights=sizes[sizes > 0])


def _checked(formula: Call) -> Call:
    return lambda *columns: formula(*(check_array(c, ensure_2d=False) for c in columns))


# What a user of scikit-learn writes for the functions that it lacks.
_RECIPES: dict[str, Call] = {
    "specificity_score": partial(sk.recall_score, pos_label=0),
    "npv_score": partial(sk.precision_score, pos_label=0),
    "expected_cost": lambda a, b, cost_matrix: (
        np.sum(sk.confusion_matrix(a, b) * cost_matrix) / len(a)
    ),
    "expected_calibration_error": _calibration_error,
    "ks_statistic": lambda a, b: abs(np.subtract(*sk.roc_curve(a, b)[:2])).max(),
    "precision_at_recall": lambda a, b, min_recall: _best(a, b, 0, min_recall),
    "recall_at_precision": lambda a, b, min_precision: _best(a, b, 1, min_precision),
    "weighted_absolute_percentage_error": lambda a, b: sk.mean_absolute_error(a, b) / abs(a).mean(),
    "symmetric_mean_absolute_percentage_error": _checked(
        lambda a, b: np.mean(2 * abs(b - a) / (abs(a) + abs(b)))
    ),
    "mean_error": _checked(lambda a, b: np.mean(b - a)),
}


def _call(module: Any, name: str) -> Call:
    function = getattr(module, name, None) or _RECIPES[name]
    if name == "metric_at_thresholds":
        return partial(function, metric_func=module.f1_score)
    return partial(function, **_OPTIONS.get(name, {}))


def cases(rows: int) -> Iterator[Case]:
    makers = {name: make for make, names in _INPUTS.items() for name in names.split()}
    for name in ff.__all__:
        if name.islower() and name not in HEADLINE and (name not in _ROW_LOOPS or rows <= 10**6):
            size = min(rows, ROW_LOOP_LIMIT) if name in _ROW_LOOPS else rows
            inputs = partial(makers.get(name, data.quantities), size)
            yield Case(name, size, _call(ff, name), _call(sk, name), inputs)
