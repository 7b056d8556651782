"""Seeded predictions of a fair model: int64 labels and float64 values."""

from __future__ import annotations

from typing import Any

import numpy as np

Pair = tuple[Any, Any]


def labels(rows: int, classes: int = 2) -> Pair:
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.arange(rows) % classes)
    return truth, np.where(rng.random(rows) < 0.7, truth, rng.integers(0, classes, rows))


def scores(rows: int, positives: float = 0.5) -> Pair:
    rng = np.random.default_rng(1)
    truth = (rng.permutation(rows) < positives * rows).astype(np.int64)
    return truth, 1 / (1 + np.exp(0.5 - truth - rng.normal(size=rows)))


def probabilities(rows: int, classes: int = 5) -> Pair:
    truth, _ = labels(rows, classes)
    odds = np.random.default_rng(2).random((rows, classes))
    odds[np.arange(rows), truth] += 0.5
    return truth, odds / odds.sum(axis=1, keepdims=True)


def quantities(*shape: int) -> Pair:
    rng = np.random.default_rng(3)
    truth = rng.lognormal(size=shape)
    return truth, truth * rng.lognormal(sigma=0.3, size=shape)


def label_scores(rows: int, width: int = 5) -> Pair:
    rng = np.random.default_rng(4)
    truth = (rng.random((rows, width)) < 0.3).astype(np.int64)
    return truth, 0.3 * truth + 0.7 * rng.random((rows, width))


def label_sets(rows: int, width: int = 5) -> Pair:
    truth, score = label_scores(rows, width)
    return truth, (score > 0.5).astype(np.int64)


def weights(rows: int) -> Any:
    return np.random.default_rng(5).random(rows) + 0.1
