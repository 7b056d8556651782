"""`evaluate`, `Evaluator` and each output format.

Unless a case says otherwise, scikit-learn computes the report's bare metrics: it has no
intervals, baselines, thresholds or findings.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import metrics as sk

from benchmarks import data
from benchmarks.harness import Case, same_answer
from benchmarks.peers import peers_of
from fourfold import Evaluator, evaluate

NAMES = np.array([f"class {k}" for k in range(10)])


def _of_labels(truth, pred, **weight):
    sk.classification_report(truth, pred, **weight)
    sk.confusion_matrix(truth, pred, **weight)
    sk.balanced_accuracy_score(truth, pred, **weight)
    sk.cohen_kappa_score(truth, pred, **weight)
    return sk.matthews_corrcoef(truth, pred, **weight)


def _of_scores(truth, score, weight=None):
    _of_labels(truth, score >= 0.5, sample_weight=weight)
    for metric in sk.average_precision_score, sk.log_loss, sk.brier_score_loss:
        metric(truth, score, sample_weight=weight)
    return sk.roc_auc_score(truth, score, sample_weight=weight)


def _of_probabilities(truth, score):
    _of_labels(truth, score.argmax(axis=1))
    for metric in sk.log_loss, sk.brier_score_loss, sk.top_k_accuracy_score:
        metric(truth, score)
    return sk.roc_auc_score(truth, score, multi_class="ovr")


def _of_quantities(truth, pred, weight=None):
    sk.max_error(truth, pred)
    for metric in sk.mean_absolute_error, sk.root_mean_squared_error, sk.r2_score:
        metric(truth, pred, sample_weight=weight)
    sk.mean_absolute_percentage_error(truth, pred, sample_weight=weight)
    return sk.median_absolute_error(truth, pred, sample_weight=weight)


def _of_label_sets(truth, pred):
    sk.classification_report(truth, pred)
    sk.multilabel_confusion_matrix(truth, pred)
    return sk.accuracy_score(truth, pred)


def _of_slices(truth, score, by):
    for key in np.unique(by):
        if len(set(truth[by == key][:1000].tolist())) > 1:
            _of_scores(truth[by == key], score[by == key])
    return _of_scores(truth, score)


def _auc(truth, score, **options):
    return evaluate(truth, score=score, **options)["roc_auc"].value


def _value(metric):
    return lambda truth, pred: evaluate(truth, pred)[metric].value


def _streamed(truth, score, size):
    state = Evaluator("binary")
    for start in range(0, len(truth), size):
        state.update(truth[start : start + size], score=score[start : start + size])
    return state.report()["roc_auc"].value


def _torchmetrics(truth, score):
    import torchmetrics
    from torchmetrics.classification import BinaryAccuracy, BinaryAUROC, BinaryF1Score

    state = torchmetrics.MetricCollection([BinaryAccuracy(), BinaryF1Score(), BinaryAUROC()])
    for start in range(0, len(truth), 256):
        state.update(score[start : start + 256], truth[start : start + 256])
    return float(state.compute()["BinaryAUROC"])


def _tensors(rows):
    import torch

    truth, score = data.scores(rows)
    return torch.tensor(truth), torch.tensor(score, dtype=torch.float32)


def evaluate_cases(rows: int) -> Iterator[Case]:
    def scored(*extra):
        return lambda: (*data.scores(rows), *(make() for make in extra))

    def text(container):
        return lambda: [container(NAMES[column]) for column in data.labels(rows, 10)]

    def groups(size):
        return lambda: np.random.default_rng(6).integers(size, size=rows)

    weights, mcc = partial(data.weights, rows), _value("mcc")
    jobs = {
        "scores": (_auc, _of_scores, scored()),
        "scores, 0.1% positive": (_auc, _of_scores, partial(data.scores, rows, 0.001)),
        "scores, weights": (lambda y, s, w: _auc(y, s, weight=w), _of_scores, scored(weights)),
        "scores, costs per row": (
            lambda y, s, cost: _auc(y, s, cost={"fp": 1, "fn": cost}),
            lambda y, s, _: _of_scores(y, s),
            scored(weights),
        ),
        "scores, clusters": (
            lambda y, s, ids: _auc(y, s, cluster=ids),
            lambda y, s, _: _of_scores(y, s),
            scored(groups(rows // 5)),
        ),
        "scores, 50 slices": (lambda y, s, by: _auc(y, s, by=by), _of_slices, scored(groups(50))),
        "scores, two models": (
            lambda y, s, w: evaluate(y, score={"a": s, "b": s * w / 2})["roc_auc", "a"].value,
            lambda y, s, w: [_of_scores(y, s * w / 2), _of_scores(y, s)][1],
            scored(weights),
        ),
        "labels": (mcc, _of_labels, partial(data.labels, rows)),
        "labels, lists": (mcc, _of_labels, lambda: [c.tolist() for c in data.labels(rows)]),
        "10 classes, text array": (mcc, _of_labels, text(np.asarray)),
        "10 classes, pandas categories": (
            mcc,
            _of_labels,
            text(partial(pd.Series, dtype="category")),
        ),
        "10 classes, Polars text": (mcc, _of_labels, text(pl.Series)),
        "probability matrix": (
            _value("roc_auc"),
            _of_probabilities,
            partial(data.probabilities, rows),
        ),
        "multilabel": (_value("accuracy"), _of_label_sets, partial(data.label_sets, rows)),
        "regression": (_value("median_ae"), _of_quantities, partial(data.quantities, rows)),
        "regression, weights": (
            lambda y, p, w: evaluate(y, p, weight=w)["median_ae"].value,
            _of_quantities,
            lambda: (*data.quantities(rows), weights()),
        ),
        "regression, two models": (
            lambda y, a, b: evaluate(y, {"a": a, "b": b})["median_ae", "a"].value,
            lambda y, a, b: [_of_quantities(y, b), _of_quantities(y, a)][1],
            lambda: (*data.quantities(rows), data.quantities(rows)[0] + weights()),
        ),
    }
    if rows > 10**6:  # scikit-learn would take ten minutes
        del jobs["10 classes, pandas categories"]
    for name, (ours, reference, inputs) in jobs.items():
        yield Case(f"evaluate, {name}", rows, ours, reference, inputs)
    streamed = partial(_streamed, size=max(250, rows // 100))
    yield Case("Evaluator, scores in batches", rows, streamed, _of_scores, scored())


def _goal_cases(rows: int) -> Iterator[Case]:
    """A whole report against one or two calls of another library."""
    scores = partial(data.scores, rows)
    if rows == 1_000:
        yield Case(
            "evaluate, scores, against classification_report alone",
            rows,
            lambda y, s: evaluate(y, score=s)["accuracy"].value,
            lambda y, s: sk.classification_report(y, s >= 0.5, output_dict=True)["accuracy"],
            scores,
            target=1,
        )
        yield Case(
            "evaluate, 1,000 classes, against classification_report and confusion_matrix alone",
            50_000,
            _value("accuracy"),
            lambda y, p: (
                [sk.classification_report(y, p), sk.confusion_matrix(y, p)][1].trace() / len(y)
            ),
            partial(data.labels, 50_000, 1000),
            target=1,
        )
    if rows == 1_000_000 and find_spec("torchmetrics"):
        yield Case(
            "Evaluator, 10,000 updates of 256 rows",
            2_560_000,
            partial(_streamed, size=256),
            inputs=partial(_tensors, 2_560_000),
            peers={"torchmetrics": _torchmetrics},
            peer_target=2,
            agree=partial(same_answer, tolerance=1e-5),
        )
    if rows >= 10_000_000:
        yield Case(
            "evaluate, scores, against ROC AUC alone",
            rows,
            _auc,
            sk.roc_auc_score,
            scores,
            peers={k: call for k, call in peers_of("roc_auc_score").items() if k == "rapidstats"},
            floor=lambda _, score: np.sort(score),
            target=9,
            peer_target=2,
        )


def _written(suffix, report):
    with tempfile.TemporaryDirectory() as folder:
        report.save(Path(folder, "report" + suffix))


def cases(rows: int) -> Iterator[Case]:
    yield from evaluate_cases(rows)
    yield from _goal_cases(rows)

    def report():
        truth, score = data.scores(rows)
        return [evaluate(truth, score=score)]

    for suffix in (".txt", ".json", ".md", ".csv", ".html", ".png", ".svg"):
        yield Case(f"output, {suffix}", rows, partial(_written, suffix), inputs=report)
