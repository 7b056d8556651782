"""The other libraries' fastest ways to each headline metric. Absent ones are left out.

Install them with `pip install rapidstats scors polars-ds` and `pip install --no-deps fastmetrics`.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.harness import Call


def _function(module: str, name: str) -> Call:
    return lambda *columns: getattr(import_module(module), name)(*columns)


def _fastmetrics(name: str) -> Call:
    return _function("fastmetrics", f"fast_{name}")


def _rapidstats(name: str) -> Call:
    return _function("rapidstats.metrics", name)


def _rapidstats_cell(name: str) -> Call:
    return lambda a, b: getattr(_rapidstats("confusion_matrix")(a, b), name)


def _scors(name: str) -> Call:
    return lambda truth, score: _function("scors", name)(truth.astype(np.uint8), score)


def _polars_ds(query: str, part: str | None = None) -> Call:
    def call(a: Any, b: Any) -> Any:
        frame = import_module("polars").DataFrame({"a": a, "b": b})
        value = frame.select(_function("polars_ds", query)("a", "b")).item()
        return value[part] if part else value

    return call


def _bincount(a: Any, b: Any) -> Any:
    size = max(a.max(), b.max()) + 1
    return np.bincount(a * size + b, minlength=size * size).reshape(size, size)


def _binary(name: str, cell: str) -> dict[str, Call]:
    return {"fastmetrics": _fastmetrics(name), "rapidstats": _rapidstats_cell(cell)}


_PEERS: dict[str, dict[str, Call]] = {
    "accuracy_score": {"numpy": lambda a, b: np.mean(a == b), **_binary("accuracy_score", "acc")},
    "f1_score": _binary("f1_score", "fbeta"),
    "precision_score": _binary("precision_score", "precision"),
    "recall_score": _binary("recall_score", "tpr"),
    "confusion_matrix": {"numpy": _bincount},
    # fastmetrics' function of this name takes predicted labels, not scores.
    "roc_auc_score": {
        "rapidstats": _rapidstats("roc_auc"),
        "scors": _scors("roc_auc"),
        "polars_ds": _polars_ds("query_roc_auc"),
    },
    "average_precision_score": {
        "rapidstats": _rapidstats("average_precision"),
        "scors": _scors("average_precision"),
    },
    "log_loss": {
        "numpy": lambda y, p: -np.mean(np.log(np.where(y, p, 1 - p))),
        "polars_ds": _polars_ds("query_log_loss"),
    },
    "mean_absolute_error": {
        "numpy": lambda a, b: np.mean(np.abs(a - b)),
        "polars_ds": _polars_ds("query_l1"),
    },
    "root_mean_squared_error": {
        "numpy": lambda a, b: np.sqrt(np.mean((a - b) ** 2)),
        "rapidstats": _rapidstats("root_mean_squared_error"),
        "polars_ds": lambda a, b: _polars_ds("query_l2")(a, b) ** 0.5,
    },
    "r2_score": {
        "numpy": lambda a, b: 1 - np.mean((a - b) ** 2) / np.var(a),
        "rapidstats": _rapidstats("r2"),
        "polars_ds": _polars_ds("query_r2"),
    },
}


def peers_of(function: str) -> dict[str, Call]:
    return {name: call for name, call in _PEERS.get(function, {}).items() if find_spec(name)}
