"""`fourfold explain`: what a metric asks, from its declaration, with an example worked live."""

from __future__ import annotations

import math
import textwrap
from typing import Any

from fourfold.api.evaluate import evaluate
from fourfold.errors import InputError, quoted
from fourfold.formulas.catalogue import FAMILIES, METRICS, find, instead_of
from fourfold.formulas.declaration import Metric
from fourfold.tasks.binary import Binary
from fourfold.wording import measured, number, title

_WIDTH = 79
_EXAMPLES: dict[str, dict[str, Any]] = {
    "binary": {
        "truth": [0, 0, 0, 0, 1, 1, 1, 1],
        "pred": [0, 0, 0, 1, 0, 0, 1, 1],
        "score": [0.1, 0.2, 0.4, 0.6, 0.3, 0.4, 0.7, 0.9],
    },
    "multiclass": {
        "truth": ["a", "a", "b", "c"],
        "pred": ["a", "b", "b", "a"],
        "score": [[0.7, 0.2, 0.1], [0.4, 0.5, 0.1], [0.1, 0.8, 0.1], [0.5, 0.3, 0.2]],
    },
    "ordinal": {"truth": [1, 2, 2, 3, 4, 5], "pred": [1, 2, 3, 3, 5, 3]},
    "grade": {"grade": [1, 1, 0, 1]},
    "samples": {"cluster": [1, 1, 1, 2, 2], "grade": [0, 0, 1, 1, 1]},
    "ranking": {"query": [1, 1, 1, 2, 2], "truth": [0, 2, 1, 1, 0], "score": [9, 7, 4, 8, 3]},
    "entities": {
        "truth": ["B-X", "I-X", "O", "B-Y", "O", "B-X"],
        "pred": ["B-X", "I-X", "O", "B-X", "O", "O"],
    },
    "regression": {"truth": [10, 20, 30, 40], "pred": [12, 18, 33, 50]},
    "forecast": {"truth": [10, 20, 30, 40], "pred": [12, 18, 33, 50]},
}
_PAST = [2, 9, 6]
_TASK_OFFERING = {
    "queries": "ranking",
    "entities": "entities",
    "quantities": "regression",
    "pass or fail": "grade",
    "samples": "grade",
    "grades": "grade",
    "order": "ordinal",
}
_TASK_OFFERING |= dict.fromkeys(["history", "quantiles"], "forecast")
_CHOICES = (
    ("Classes of similar size", "accuracy, with the confusion matrix"),
    ("A rare class", "precision, recall and f1; never accuracy alone"),
    ("Many classes", "f1_macro or balanced_accuracy, with the weakest classes"),
    ("Ordered classes", "quadratic_kappa"),
    ("Masks", "iou_macro, with the weakest classes"),
    ("No threshold chosen yet", "roc_auc; average_precision if positives are rare"),
    ("Probabilities are used", "log_loss or brier, and ece"),
    ("Mistakes have a price", "the cost itself: --cost-fp and --cost-fn"),
    ("Search or recommendation", "ndcg@10; recall@100 if a later stage reads them all"),
    ("Samples of questions", "pass@1; pass@10 if a test can pick the best of ten"),
    ("Tagged text", "entity_f1, with the weakest types"),
    ("Quantities", "rmse if big misses matter most, else mae"),
    ("Forecasts of series", "mase; coverage_80 and wql for intervals"),
    ("Counts or skewed amounts", "poisson_deviance, gamma_deviance or rmsle"),
    ("A business reader", "mae with wape, not r2; bias if totals matter"),
)


def _entry(head: str, text: str, indent: int) -> str:
    start = f"  {head:<{indent - 2}}"
    return textwrap.fill(text, _WIDTH, initial_indent=start, subsequent_indent=" " * indent)


def _example_task(metric: Metric) -> str:
    two = "positive" in metric.needs or "ranking" in metric.needs or metric.name in Binary.metrics
    tasks = (_TASK_OFFERING[need] for need in metric.needs if need in _TASK_OFFERING)
    return next(tasks, "binary" if two else "multiclass")


def _worked(metric: Metric) -> list[str]:
    task = _example_task(metric)
    of_answers = metric.tally == "counts" or task in ("regression", "forecast", "entities")
    unused = "score" if of_answers else "pred"
    example = _EXAMPLES["samples" if "samples" in metric.needs else task]
    columns = {name: values for name, values in example.items() if name != unused}
    more: dict[str, Any] = {}
    if "quantiles" in metric.needs:
        tail = (100 - float(metric.name.partition("_")[2] or 80)) / 200
        columns |= {f"{tail:g}": [8, 15, 31, 39], f"{1 - tail:g}": [15, 24, 38, 56]}
        more = {"quantiles": {float(name): name for name in list(columns)[2:]}}
    elif "history" in metric.needs:
        more = {"time": "time", "history": {"time": [1, 2, 3], "truth": _PAST}}
        columns["time"] = [4, 5, 6, 7]
    given = {"data": columns, "truth": "truth", **more} if more else columns
    measure = evaluate(task=task, metrics=[metric.name], **given)[metric.name]
    columns |= {"before": _PAST} if "history" in more else {}
    result = f"{title(metric)} is {measured(metric, measure.value)}"
    if measure.baseline is not None:
        result += f"; a model that ignores its input gets {measured(metric, measure.baseline)}"
    lines = [
        f"    {name:<8}{'  '.join(f'{v!s:>3}' for v in values)}" for name, values in columns.items()
    ]
    return ["  Example", *lines, _entry("", result + ".", 4)]


def explanation(name: str) -> str:
    """One metric, named as in a report, by its title, or as `fourfold.metrics` names it."""
    titles = {metric.title.lower(): metric for metric in METRICS.values()}
    metric = find(name) or titles.get(name.strip().lower())
    if metric is None:
        raise InputError(f"There is no metric {quoted(name)}. {instead_of(name)}")
    low, high = ("no limit" if math.isinf(end) else number(end) for end in metric.bounds)
    entries = {
        "Formula": metric.formula,
        "Range": f"{'any number' if low == high else f'{low} to {high}'}; {metric.direction}",
        "Use when": metric.use,
        "Misleads": metric.misleads,
    }
    head = [f"{metric.title} ({metric.name})", textwrap.fill(metric.meaning, _WIDTH), ""]
    return "\n".join(
        [*head, *(_entry(*entry, 12) for entry in entries.items()), "", *_worked(metric)]
    )


def guide() -> str:
    """How to choose, then every metric in a line."""
    return "\n".join(
        [
            "Which metric should I quote?",
            *(_entry(*choice, 28) for choice in _CHOICES),
            "",
            "Always put it beside its baseline and interval, as `fourfold report` does.",
            "",
            "Metrics (`fourfold explain NAME` for more)",
            *(_entry(metric.name, metric.meaning, 29) for metric in METRICS.values()),
            "",
            f"The last {len(FAMILIES)} take any number in their name, as in f0.5.",
        ]
    )
