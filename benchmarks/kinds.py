"""The common functions on every kind of input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import sklearn.metrics
from scipy import sparse

import fourfold.metrics
from benchmarks import data
from benchmarks.harness import Case, same_answer

_WORDS = np.array("ant bee cat dog eel fox gnu hen ibis jackal".split())  # noqa: SIM905
Make = Callable[[int], Any]
Job = tuple[str, dict[str, Any]]

ACCURACY: Job = ("accuracy_score", {})
F1: Job = ("f1_score", {"average": "macro"})
MATRIX: Job = ("confusion_matrix", {})
AUC: Job = ("roc_auc_score", {})
AP: Job = ("average_precision_score", {})
LOG_LOSS: Job = ("log_loss", {})
MAE: Job = ("mean_absolute_error", {})
R2: Job = ("r2_score", {})

_classes = partial(data.labels, classes=10)


def _both(make: Make, convert: Callable[[Any], Any]) -> Make:
    return lambda rows: tuple(map(convert, make(rows)))


def _second(make: Make, convert: Callable[[Any], Any]) -> Make:
    def inputs(rows: int) -> Any:
        truth, other = make(rows)
        return truth, convert(other)

    return inputs


def _weighted(make: Make) -> Make:
    return lambda rows: (*make(rows), data.weights(rows))


def _sorted_scores(rows: int) -> Any:
    truth, score = data.scores(rows)
    return truth[score.argsort()], np.sort(score)


def _text_truth(rows: int) -> Any:
    truth, score = data.scores(rows)
    return pd.Series(_WORDS[truth]), score


def _as(dtype: str) -> Callable[[Any], Any]:
    return lambda values: values.astype(dtype)


_CONTAINERS: dict[str, Callable[[Any], Any]] = {
    "lists": np.ndarray.tolist,
    "pandas": pd.Series,
    "Polars": pl.Series,
    "Arrow": pa.array,
    "strided views": lambda values: values.repeat(2)[::2],
}
if find_spec("torch"):
    _CONTAINERS["tensors"] = lambda values: import_module("torch").from_numpy(values)

_TEXT: dict[str, Callable[[Any], Any]] = {
    "text lists": lambda codes: _WORDS[codes].tolist(),
    "text arrays": lambda codes: _WORDS[codes],
    "object arrays": lambda codes: _WORDS[codes].astype(object),
    "pandas text": lambda codes: pd.Series(_WORDS[codes]),
    "pandas categories": lambda codes: pd.Series(pd.Categorical.from_codes(codes, _WORDS)),
    "Polars text": lambda codes: pl.Series(_WORDS[codes]),
    "Arrow text": lambda codes: pa.array(_WORDS[codes]),
}

KINDS: list[tuple[str, Make, list[Job]]] = [
    *((kind, _both(_classes, to), [ACCURACY, F1]) for kind, to in _CONTAINERS.items()),
    *((kind, _both(data.scores, to), [AUC]) for kind, to in _CONTAINERS.items()),
    *((kind, _both(data.quantities, to), [MAE]) for kind, to in _CONTAINERS.items()),
    *((kind, _both(_classes, to), [ACCURACY]) for kind, to in _TEXT.items()),
    ("text arrays", _both(_classes, _TEXT["text arrays"]), [F1]),
    ("pandas text", _text_truth, [AUC]),
    ("bool", _both(data.labels, _as("bool")), [ACCURACY, F1]),
    ("int8", _both(_classes, _as("int8")), [ACCURACY, F1]),
    ("float labels", _both(_classes, _as("float64")), [ACCURACY, F1]),
    ("huge sparse ids", _both(_classes, lambda c: c * 10**17 + 3), [ACCURACY, F1, MATRIX]),
    ("5,000 classes", partial(data.labels, classes=5000), [F1, MATRIX]),
    ("float32", _second(data.scores, _as("float32")), [AUC, LOG_LOSS]),
    ("float32", _both(data.quantities, _as("float32")), [MAE, R2]),
    ("int64", _both(data.quantities, lambda v: (100 * v).astype("int64")), [MAE]),
    ("weights", _weighted(_classes), [ACCURACY, F1, MATRIX]),
    ("weights", _weighted(data.scores), [AUC, AP, LOG_LOSS]),
    ("weights", _weighted(data.quantities), [MAE, R2, ("median_absolute_error", {})]),
    ("multilabel", data.label_sets, [ACCURACY, F1, ("f1_score", {"average": "samples"})]),
    ("multilabel", data.label_scores, [AUC, ("ndcg_score", {"ignore_ties": True})]),
    ("sparse multilabel", _both(data.label_sets, sparse.csr_array), [ACCURACY, F1]),
    ("multi-output", lambda rows: data.quantities(rows, 3), [MAE, R2]),
    (
        "probability matrix",
        data.probabilities,
        [LOG_LOSS, ("brier_score_loss", {}), AP]
        + [("roc_auc_score", {"multi_class": how}) for how in ("ovr", "ovo")],
    ),
    ("heavy ties", _second(data.scores, lambda score: score.round(1)), [AUC, AP]),
    ("sorted scores", _sorted_scores, [AUC, AP]),
    ("0.1% positives", partial(data.scores, positives=0.001), [AUC, AP]),
]


def _call(module: Any, name: str, options: dict[str, Any]) -> Callable[..., Any]:
    function = partial(getattr(module, name), **options)
    return lambda a, b, weight=None: function(a, b, sample_weight=weight)


def cases(rows: int) -> Iterator[Case]:
    for kind, make, jobs in KINDS:
        # scikit-learn sums float32 input in float32.
        agree = partial(same_answer, tolerance=1e-4) if kind == "float32" else same_answer
        for name, options in jobs:
            shown = ", ".join(f"{key}={value}" for key, value in options.items())
            yield Case(
                f"{name}({shown}) on {kind}",
                rows,
                _call(fourfold.metrics, name, options),
                _call(sklearn.metrics, name, options),
                inputs=partial(make, rows),
                agree=agree,
            )
