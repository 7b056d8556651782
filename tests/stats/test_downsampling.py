"""A class that was sampled and weighted back up may hide false alarms that weigh a great deal."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from fourfold import evaluate

ROW = np.arange(2500)


@pytest.mark.parametrize("metric", ["precision", "f1", "iou", "mcc", "average_precision"])
@pytest.mark.parametrize("kept", [100, 1000])
def test_the_lower_limit_holds_one_more_sampled_false_alarm(metric, kept):
    truth, score = ROW < 500, np.where(ROW < 100, 0.9, 0.4 - ROW / 10_000)
    weight = np.where(truth, 1, kept)
    seen = evaluate(truth, score=score, weight=weight, metrics=[metric])[metric]
    score[-1] = 0.95
    assert seen.low < evaluate(truth, score=score, weight=weight, metrics=[metric])[metric].value


def test_so_it_does_in_each_class_and_slice():
    truth = np.where(ROW < 500, ROW % 2 + 1, 0)
    pred, weight = truth * (ROW < 200), np.where(truth, 1, 100)
    assert evaluate(truth, pred, weight=weight).get("precision", label=2).low < 0.5
    report = evaluate(truth > 0, pred > 0, weight=weight, by={"half": ROW % 2})
    assert report.get("precision", slice={"half": 0}).low < 0.5
    assert evaluate(truth == 0, pred == 0, weight=weight)["npv"].low < 0.7


def test_recall_rests_on_its_own_class():
    truth, pred = ROW < 500, ROW < 100
    weighted = evaluate(truth, pred, weight=np.where(truth, 1, 100))["recall"]
    assert weighted.low == pytest.approx(evaluate(truth, pred)["recall"].low, abs=0.002)


@pytest.mark.parametrize(("kept", "cut"), [(20, 3.6), (100, 3.3), (1000, 3.3)])
def test_precision_is_covered_and_equal_models_are_not_told_apart(kept, cut):
    random, truth = np.random.default_rng(0), ROW < 500
    hits, alarms = 500 * norm.sf(cut - 3), 2000 * kept * norm.sf(cut)
    covered = apart = 0
    for _ in range(60):
        z = 3 * truth - cut + 0.8 * random.normal(size=2500) + random.normal(0, 0.6, (2, 2500))
        report = evaluate(
            truth,
            score=dict(zip("ab", expit(z), strict=True)),
            weight=np.where(truth, 1, kept),
            metrics=["precision", "f1", "average_precision"],
        )
        precision = report["precision", "a"]
        covered += precision.low <= hits / (hits + alarms) <= precision.high
        apart += sum(gap.verdict != "unclear" for gap in report.results.differences)
    assert covered >= 54
    assert apart <= 0.08 * 180
