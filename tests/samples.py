"""Seeded predictions of each kind, and a comparison of whole reports."""

from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def binary(rows=400, seed=0, rate=0.3, gap=1.5):
    """Calibrated scores of two related models, with ties, and other columns."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < rate).astype(int)
    signal = random.normal(gap * y)
    logit = gap * signal - gap**2 / 2 + np.log(rate / (1 - rate))
    a, b = (1 / (1 + np.exp(-z)) for z in (logit, logit + random.normal(0, 1, rows)))
    return {"y": y, "a": a.round(3), "b": b.round(3)} | _others(random, rows)


def multiclass(rows=400, seed=0, classes=4):
    random = np.random.default_rng(seed)
    names = np.array([f"c{k}" for k in range(classes)])
    y = random.integers(classes, size=rows)
    data = {"y": names[y]}
    for model in "ab":
        odds = np.exp(random.normal(size=(rows, classes)) + 2 * np.eye(classes)[y])
        data[f"p{model}"] = odds / odds.sum(axis=1, keepdims=True)
        data[model] = names[odds.argmax(axis=1)]
    return data | _others(random, rows)


def regression(rows=400, seed=0):
    random = np.random.default_rng(seed)
    y = random.normal(100, 15, rows)
    a = y + random.normal(0, 5, rows)
    return {"y": y, "a": a, "b": a + random.normal(0, 3, rows)} | _others(random, rows)


def multilabel(rows=400, seed=0, labels=3):
    random = np.random.default_rng(seed)
    y = (random.random((rows, labels)) < 0.4).astype(int)
    pa, pb = (1 / (1 + np.exp(-random.normal(2 * y - 1))) for _ in "ab")
    scored = {"y": y, "pa": pa, "pb": pb, "a": (pa >= 0.5) * 1, "b": (pb >= 0.5) * 1}
    return scored | _others(random, rows)


def _others(random, rows):
    return {
        "w": random.uniform(0.2, 3, rows),
        "n": random.integers(0, 4, rows),
        "amount": random.lognormal(2, 1, rows).round(),
        "site": random.choice(["north", "south", "west"], rows),
        "user": random.integers(rows // 4, size=rows),
    }


SETUPS = {
    "binary": (binary, {"score": ["a", "b"], "cost": {"fp": 2, "fn": "amount"}}),
    "multiclass": (multiclass, {"pred": ["a", "b"], "score": ["pa", "pb"]}),
    "regression": (regression, {"pred": ["a", "b"]}),
    "multilabel": (multilabel, {"pred": ["a", "b"], "score": ["pa", "pb"]}),
}
"""Per task: its data, and the arguments that compare two models on it."""


def take(data, rows):
    return {name: column[rows] for name, column in data.items()}


def codes(report):
    return [finding.code for finding in report.findings]


def assert_same(one, other, parts=None, without=(), rel=1e-9):
    """Two reports agree on every number in some parts, except under the keys in `without`."""
    one, other = one.to_dict(), other.to_dict()
    for part in parts or ("metrics", "confusion", "differences", "thresholds", "costs", "slices"):
        assert len(one[part]) == len(other[part]), part
        for ours, theirs in zip(one[part], other[part], strict=True):
            for key in (ours.keys() | theirs.keys()) - set(without):
                wanted = theirs[key]
                if isinstance(wanted, float):
                    wanted = pytest.approx(wanted, rel=rel, abs=rel * 1e-2)
                assert ours[key] == wanted, (part, key, ours, theirs)
