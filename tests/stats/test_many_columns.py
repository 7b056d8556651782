"""Placing rows among a rare class's scores gives what sorting each column gives."""

import numpy as np
import pytest
import samples
from sklearn.metrics import roc_auc_score

from fourfold import evaluate
from fourfold.kernels.placing import place
from fourfold.stats import rank_estimator


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("marks", [0, 1, 7, 8, 95, 96, 97, 1000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_each_value_finds_its_slot(marks, dtype):
    random = np.random.default_rng(marks)
    values = np.append(random.integers(-5, 2005, 1500), [np.inf, -np.inf]).astype(dtype)
    among = np.sort(random.choice(2000, marks, replace=False)).astype(dtype)
    slots, counts = place(values, among, large=True)
    want = (among < values[:, None]).sum(1) + (among <= values[:, None]).sum(1)
    assert slots.tolist() == want.tolist()
    assert counts.tolist() == np.bincount(want, minlength=2 * marks + 1).tolist()


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("extra", [None, "weight", "count", "cluster"])
def test_the_report_equals_that_from_sorting(extra, monkeypatch):
    random = np.random.default_rng(0)
    truth = np.append(np.arange(40), random.zipf(1.5, 960) % 40)
    votes = random.integers(1, 6, (2, 1000, 40)) + 2 * np.eye(40)[truth]  # so that scores tie
    proba = dict(zip("ab", votes / votes.sum(2, keepdims=True), strict=True))
    amounts = random.integers(1, 30, 1000)
    options = {extra: amounts} if extra else {}
    placed = evaluate(truth, score=proba, **options)
    weight = amounts if extra in ("weight", "count") else None
    want = roc_auc_score(truth, proba["b"], multi_class="ovr", sample_weight=weight)
    assert placed["roc_auc", "b"].value == pytest.approx(want, abs=1e-12)
    monkeypatch.setattr(rank_estimator, "_RARE", 0)
    samples.assert_same(placed, evaluate(truth, score=proba, **options))
