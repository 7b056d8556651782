"""Every function, with inputs and options that reach each of its branches."""

import inspect
from typing import NamedTuple

import numpy as np

from fourfold import metrics

ROWS = 60


def binary(rng):
    return rng.permutation(np.arange(ROWS) % 2), rng.integers(0, 2, ROWS)


def classes(rng):
    return rng.permutation(np.arange(ROWS) % 4), rng.integers(0, 5, ROWS)


def label_sets(rng):
    return rng.integers(0, 2, (ROWS, 4)), rng.integers(0, 2, (ROWS, 4))


def scores(rng):
    return binary(rng)[0], rng.integers(1, 20, ROWS) / 20


def probabilities(rng):
    odds = rng.integers(1, 6, (ROWS, 4))
    return classes(rng)[0], odds / odds.sum(axis=1, keepdims=True)


def label_scores(rng):
    truth = rng.permuted(np.c_[np.eye(2, dtype=int)[[0] * ROWS], binary(rng)[1]], axis=1)
    return truth, rng.integers(1, 6, truth.shape) / 6


def relevance(rng):
    return rng.integers(0, 4, (ROWS, 5)), rng.permuted(np.tile(np.arange(5.0), (ROWS, 1)), axis=1)


def quantities(rng):
    return rng.lognormal(size=ROWS), rng.lognormal(size=ROWS)


def outputs(rng):
    return rng.lognormal(size=(ROWS, 3)), rng.lognormal(size=(ROWS, 3))


class Call(NamedTuple):
    name: str
    make: object
    options: dict

    def __str__(self):
        shown = [f"{k}={getattr(v, '__name__', v)}" for k, v in self.options.items()]
        return "-".join([self.name, self.make.__name__, *shown])

    def inputs(self, seed=0):
        return self.make(np.random.default_rng(seed))

    def __call__(self, *columns, module=metrics, **more):
        return getattr(module, self.name)(*columns, **self.options, **more)

    @property
    def takes_weights(self):
        parameters = inspect.signature(getattr(metrics, self.name)).parameters
        return "sample_weight" in parameters and self.options.get("multi_class") != "ovo"


def _calls(names, makers, *variants):
    return [Call(n, m, v) for n in names.split() for m in makers for v in variants or [{}]]


def _each(option, *values):
    return [{option: value} for value in values]


_PER_CLASS = "precision_score recall_score f1_score jaccard_score specificity_score npv_score"
_ERRORS = (
    "mean_absolute_error mean_squared_error root_mean_squared_error mean_error r2_score "
    "mean_squared_log_error root_mean_squared_log_error median_absolute_error "
    "explained_variance_score d2_absolute_error_score mean_absolute_percentage_error "
    "weighted_absolute_percentage_error symmetric_mean_absolute_percentage_error"
)
_AVERAGES = _each("average", "micro", "macro", "weighted", None)

AVERAGES = [
    *_calls("accuracy_score zero_one_loss hamming_loss", [classes, label_sets]),
    *_calls("matthews_corrcoef", [binary, classes]),
    *_calls("balanced_accuracy_score", [classes], *_each("adjusted", False, True)),
    *_calls("cohen_kappa_score", [classes], *_each("weights", None, "linear", "quadratic")),
    *_calls("cohen_kappa_score", [classes], {"labels": [3, 0, 1], "weights": "linear"}),
    *_calls("confusion_matrix", [classes], *_each("normalize", "true", "pred", "all")),
    *_calls(f"{_PER_CLASS} class_likelihood_ratios", [binary]),
    *_calls(_PER_CLASS, [classes], *_AVERAGES),
    *_calls(_PER_CLASS, [label_sets], {"average": "samples"}, {"average": "weighted"}),
    *_calls(
        "fbeta_score", [classes, label_sets], {"beta": 2, "average": "macro", "labels": [2, 0]}
    ),
    *_calls("expected_cost", [binary], {"cost_matrix": [[0, 1], [5, -1]]}),
    *_calls("roc_auc_score average_precision_score ks_statistic", [scores]),
    *_calls("roc_auc_score", [scores, label_scores], *_each("max_fpr", 0.3, 0.5)),
    *_calls("roc_auc_score", [probabilities], *[a | {"multi_class": "ovr"} for a in _AVERAGES]),
    *_calls(
        "roc_auc_score", [probabilities], *[a | {"multi_class": "ovo"} for a in _AVERAGES[1:3]]
    ),
    *_calls("roc_auc_score", [label_scores], *_AVERAGES, {"average": "samples"}),
    *_calls("average_precision_score", [probabilities, label_scores], *_AVERAGES),
    *_calls("average_precision_score", [label_scores], {"average": "samples"}),
    *_calls("roc_curve", [scores], {"drop_intermediate": False}),
    *_calls("precision_recall_curve det_curve", [scores], *_each("drop_intermediate", False, True)),
    *_calls("metric_at_thresholds", [scores], {"metric_func": metrics.f1_score}),
    *_calls("recall_at_precision", [scores], {"min_precision": 0.5}),
    *_calls("precision_at_recall", [scores], {"min_recall": 0.5}),
    *_calls("log_loss brier_score_loss d2_log_loss_score d2_brier_score", [scores, probabilities]),
    *_calls("expected_calibration_error hinge_loss", [scores, probabilities]),
    *_calls("top_k_accuracy_score", [scores, probabilities], {"k": 1}),
    *_calls("coverage_error label_ranking_loss", [label_scores]),
    *_calls("label_ranking_average_precision_score", [label_scores]),
    *_calls("dcg_score ndcg_score", [label_scores], {}, {"k": 2}),
    *_calls("dcg_score ndcg_score", [relevance], {}, {"ignore_ties": True}),
    *_calls(_ERRORS, [quantities, outputs]),
    *_calls(
        "r2_score", [outputs], *_each("multioutput", "variance_weighted", "raw_values", [1, 0, 3])
    ),
    *_calls("mean_pinball_loss d2_pinball_score", [quantities, outputs], {"alpha": 0.9}),
    *_calls("mean_poisson_deviance mean_gamma_deviance max_error", [quantities]),
    *_calls("mean_tweedie_deviance d2_tweedie_score", [quantities], *_each("power", -1, 0, 1.5, 3)),
]
"""Results that do not change when every weight is multiplied."""

SUMS = [
    *_calls("accuracy_score zero_one_loss", [classes, label_sets], {"normalize": False}),
    *_calls("confusion_matrix", [classes], *_each("labels", [0, 1, 2, 3, 4], [3, 9, 0])),
    *_calls("multilabel_confusion_matrix", [classes, label_sets], {"labels": [3, 0]}),
    *_calls("log_loss", [scores, probabilities], {"normalize": False}),
    *_calls("top_k_accuracy_score", [probabilities], {"normalize": False}),
]
"""Results that add up over the parts of any split."""

MIXED = [
    *_calls("precision_recall_fscore_support", [classes, label_sets]),
    *_calls("classification_report", [classes, label_sets], {"output_dict": True}),
    *_calls("confusion_matrix_at_thresholds", [scores]),
]
"""Results that hold both."""

NOT_OVER_ROWS = {"auc"}
"""Functions whose arguments are the points of a curve."""

CALLS = AVERAGES + SUMS + MIXED


def numbers(result):
    """Any result as one flat array."""
    if isinstance(result, dict):
        result = tuple(result.values())
    if isinstance(result, tuple):
        return np.concatenate([numbers(part) for part in result if part is not None])
    return np.ravel(result).astype(float)


def assert_same(got, want, rel=1e-9):
    np.testing.assert_allclose(numbers(got), numbers(want), rtol=rel, atol=1e-13)
