"""The numbers behind a weak slice, and behind advice to move the threshold."""

import numpy as np
import pytest
from oracles.cases import nine_digits
from scipy.special import expit
from scipy.stats import norm
from sklearn.metrics import f1_score, precision_recall_curve
from statsmodels.stats.contingency_tables import StratifiedTable

import fourfold


def _log_p_of_more_errors(tables, tests=1):
    """By the one-sided Cochran-Mantel-Haenszel test, times the number of tests."""
    statistic = StratifiedTable(tables).test_null_odds().statistic
    return np.log10(tests * norm.sf(np.sqrt(statistic)))


@pytest.mark.parametrize("errors", [(90, 70), (90, 70, 60), (90, 70, 60, 65)])
def test_a_weak_slices_p_value_allows_for_each_class(errors):
    # Two slices of equal size make the test's noise symmetric, so that its tail is the normal one.
    classes, rows, usual = len(errors), 300, 40
    tables = [[[wrong, rows - wrong], [usual, rows - usual]] for wrong in errors]
    label, site, right = np.indices((classes, 2, 2)).reshape(3, -1)
    pred = np.where(right, label, (label + 1) % classes)
    report = fourfold.evaluate(label, pred, count=np.ravel(tables), by={"site": site})
    weak, healthy = report.to_dict()["slices"]
    faults = {fault["fault"]: fault for fault in weak["faults"]}
    fault = faults["class errors"]
    assert not healthy["faults"]
    assert (fault["label"], fault["value"], fault["expected"]) == nine_digits(
        (0, 0.3, usual / rows)
    )
    assert np.log10(fault["p_value"]) == nine_digits(_log_p_of_more_errors(tables[:1], classes))
    if classes > 2:
        assert np.log10(faults["errors"]["p_value"]) == nine_digits(_log_p_of_more_errors(tables))


@pytest.mark.parametrize("direction", [-1, 1])
def test_another_threshold_is_advised_only_if_it_clearly_raises_f1(direction):
    random = np.random.default_rng(0)
    truth = random.random(2000) < 0.3
    logit = 2 * random.normal(2 * truth) - 2.4
    precision, recall, _ = precision_recall_curve(truth, logit)
    best = np.max(2 * precision * recall / (precision + recall))
    enough = 0.05 + 0.5 / np.sqrt(truth.sum())
    shifts = direction * np.arange(0, 3, 0.1)
    poor = next(
        at for at, s in enumerate(shifts) if best - f1_score(truth, logit + s >= 0) > enough
    )
    for at in (0, poor - 1, poor, -1):
        answer = fourfold.evaluate(truth, score=expit(logit + shifts[at])).to_dict()["answer"]
        assert ("Flag rows from a score of about" in answer) == (at in (poor, -1)), answer
