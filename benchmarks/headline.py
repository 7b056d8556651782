"""The most used functions, beside every peer and the floor."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics

import fourfold.metrics
from benchmarks import data
from benchmarks.harness import Case
from benchmarks.peers import peers_of
from fourfold.kernels.threads import each


def _read(*columns: Any) -> None:
    """One pass over the input, a column to a thread."""
    each(lambda column: np.bitwise_or.reduce(column.view(np.int64)), columns)


def _sort(truth: Any, score: Any) -> None:
    np.sort(score)


_TEN_CLASSES = partial(data.labels, classes=10)

# The input, the floor, and the targets at 10M rows against scikit-learn and the fastest peer.
HEADLINE = {
    "accuracy_score": (data.labels, _read, 50, 2),
    "f1_score": (data.labels, _read, 200, 8),
    "precision_score": (data.labels, _read, 200, 8),
    "recall_score": (data.labels, _read, 200, 8),
    "confusion_matrix": (_TEN_CLASSES, _read, 150, 5),
    "classification_report": (_TEN_CLASSES, _read, 400, None),
    "roc_auc_score": (data.scores, _sort, 25, 5),
    "average_precision_score": (data.scores, _sort, 15, 4),
    "log_loss": (data.scores, _read, 40, 3),
    "mean_absolute_error": (data.quantities, _read, 5, 3),
    "root_mean_squared_error": (data.quantities, _read, 5, 3),
    "r2_score": (data.quantities, _read, 8, 3),
}


def cases(rows: int) -> Iterator[Case]:
    large = rows >= 10_000_000
    for name, (make, floor, target, peer_target) in HEADLINE.items():
        yield Case(
            f"{name} (headline)",
            rows,
            getattr(fourfold.metrics, name),
            getattr(sklearn.metrics, name),
            inputs=partial(make, rows),
            peers=peers_of(name) if large else {},
            floor=floor if large else None,
            target=target if large else 15 if rows <= 1_000 else 3,
            peer_target=peer_target if large else None,
        )
