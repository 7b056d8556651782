"""Two models' seeded predictions for each task, under each design of counts, weights, clusters."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from oracles.reference import OF_COUNTS, Rows
from scipy.special import expit, softmax

import fourfold

ROWS = 150


CLUSTER_SIZES = {
    "few": [25] * 6,
    "many": [2] * 75,
    "few-unequal": [75, 35, 20, 10, 5, 3, 2],
    "many-unequal": [45, 20, 10, 5, 5] + [3] * 5 + [2] * 5 + [1] * 40,
}
DESIGNS = [
    *("plain", "count", "weight", "count+weight", *CLUSTER_SIZES),
    *("weight+few", "weight+many-unequal", "count+few-unequal", "downsampled"),
]

_AVERAGES = "accuracy precision_macro recall_macro f1_macro f1_weighted f1_micro iou_macro"
METRICS = {
    "binary": """accuracy balanced_accuracy precision recall specificity npv false_alarm_rate
        flagged f1 f2 iou mcc kappa lr_positive lr_negative roc_auc gini average_precision ks
        recall_at_precision_0.7 recall_at_specificity_0.8 precision_at_recall_0.8 log_loss brier
        calibration_slope""",
    "multiclass": f"{_AVERAGES} balanced_accuracy mcc kappa roc_auc top_2_accuracy log_loss brier",
    "ordinal": "quadratic_kappa accuracy balanced_accuracy kappa",
    "multilabel": f"{_AVERAGES} roc_auc log_loss brier",
    "regression": """mae mse rmse r2 bias mape wape smape rmsle pinball_0.9 poisson_deviance
        gamma_deviance median_ae""",
    "pass or fail": "grade",
    "marks": "grade",
}


@dataclass(frozen=True)
class Case:
    task: str
    truth: np.ndarray
    pred: np.ndarray
    """With a first axis for the models "a" and "b", as the scores have."""
    score: np.ndarray | None = None
    count: np.ndarray | None = None
    weight: np.ndarray | None = None
    cluster: np.ndarray | None = None

    @property
    def metrics(self):
        return METRICS[self.task].split()

    def take(self, rows):
        columns = {}
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray):
                columns[name] = column[:, rows] if name in ("pred", "score") else column[rows]
        return replace(self, **columns)

    def rows(self, model):
        """For the reference."""
        at, case = "ab".index(model), self
        if self.count is not None:
            case = self.take(np.arange(len(self.truth)).repeat(self.count))
        weighted = case.weight is not None
        weight = case.weight if weighted else np.ones(len(case.truth))
        score = None if case.score is None else case.score[at]
        return Rows(case.truth, case.pred[at], score, weight, weighted, case.cluster)

    def columns(self):
        """For `evaluate`, or for a batch of an `Evaluator`."""
        pred = dict(zip("ab", self.pred, strict=True))
        graded = "grade" in self.metrics
        columns = {"grade": pred} if graded else {"truth": self.truth, "pred": pred}
        if self.score is not None:
            columns["score"] = dict(zip("ab", self.score, strict=True))
        extras = {"count": self.count, "weight": self.weight, "cluster": self.cluster}
        return columns | {name: column for name, column in extras.items() if column is not None}

    def options(self):
        return {"metrics": self.metrics} | ({} if "grade" in self.metrics else {"task": self.task})

    def report(self, **options):
        return fourfold.evaluate(**self.columns() | self.options() | options)


def _predictions(task, random, shared):
    """The truth, the predictions and the scores. `shared` is noise that a cluster's rows share."""

    def noise(*columns):
        both, each = random.normal(size=(ROWS, *columns)), random.normal(size=(2, ROWS, *columns))
        return 0.6 * both + 0.7 * each + 0.4 * shared.reshape(-1, *[1] * len(columns))

    skill = np.array([[1.3], [1.8]])
    if task == "binary":
        truth = 1 * (random.random(ROWS) < 0.35)
        score = expit(skill * (truth - 0.6) + noise()).round(2)  # with ties
        return truth, 1 * (score >= 0.5), score
    if task == "multiclass":
        truth = random.choice(3, ROWS, p=[0.45, 0.3, 0.25])
        score = softmax(0.7 * skill[..., None] * np.eye(3)[truth] + noise(3), axis=2)
        return truth, score.argmax(axis=2), score
    if task == "ordinal":
        truth = random.integers(4, size=ROWS)
        return truth, np.rint(truth + 1.3 * noise() / skill).clip(0, 3).astype(int), None
    if task == "multilabel":
        truth = 1 * (random.random((ROWS, 3)) < [0.3, 0.5, 0.6])
        score = expit(skill[..., None] * (truth - 0.5) + noise(3))
        return truth, 1 * (score >= 0.5), score
    if task == "regression":
        truth = random.lognormal(3, 0.5, ROWS)
        return truth, truth * np.exp(0.25 * noise() / skill), None
    ability = skill + noise()
    grades = 1 * (ability > 1.2) if task == "pass or fail" else np.exp(ability) - 2
    return np.zeros(ROWS), grades, None


@cache
def case(task, design, seed=0):
    random, parts, extras = np.random.default_rng(seed), design.split("+"), {}
    sizes = CLUSTER_SIZES.get(parts[-1], [1] * ROWS)
    cluster = random.permutation(np.arange(len(sizes)).repeat(sizes))
    truth, pred, score = _predictions(task, random, random.normal(size=len(sizes))[cluster])
    if "count" in parts:
        extras["count"] = random.choice(4, ROWS, p=[0.1, 0.6, 0.2, 0.1])
    if "weight" in parts:  # heavier where the first model errs, which moves means and covariances
        error = abs(pred[0] - truth).reshape(ROWS, -1).sum(axis=1)
        extras["weight"] = random.lognormal(0, 0.5, ROWS) * (1 + 0.5 * (error > error.mean()))
    if "downsampled" in parts:
        extras["weight"] = np.where(truth.reshape(ROWS, -1)[:, 0] > truth.min(), 1.0, 30.0)
    if parts[-1] in CLUSTER_SIZES:
        extras["cluster"] = np.arange(len(sizes))[cluster]
    return Case(task, truth, pred, score, **extras)


def nine_digits(expected):
    """Nine significant digits, or nine decimals of a number near 0."""
    return pytest.approx(expected, rel=5e-9, abs=5e-10, nan_ok=True)


def interval(measure):
    """A report's value and limits, with NaN for what is undefined."""
    return tuple(np.array([measure.value, measure.low, measure.high], float))


def with_log_p(value, low, high, p_value):
    """So that a tiny p-value is held to as many digits as any other."""
    return value, low, high, np.log10(p_value)


def differences(report):
    """By metric, the second model less the first."""
    return {
        row["metric"]: with_log_p(row["value"], row["low"], row["high"], row["p_value"])
        for row in report.to_dict()["differences"]
    }


def has_exact_interval(case, metric):
    """All do, but for multilabel averages over blocks of row positions."""
    return not (case.task == "multilabel" and metric in OF_COUNTS and case.cluster is None)
