"""Designs in which a shortcut would depart from a sound reference."""

from dataclasses import replace

import numpy as np
import pytest
from oracles import reference
from oracles.cases import ROWS, case, differences, interval, nine_digits
from statsmodels.regression.linear_model import OLS


@pytest.mark.parametrize("metric", ["lr_positive", "lr_negative"])
def test_weighted_likelihood_ratios(metric):
    data = case("binary", "plain")
    data = replace(data, weight=np.where(data.truth, 10.0, 1.0))
    expected = reference.estimate(metric, data.rows("a"))
    assert interval(data.report()[metric, "a"]) == nine_digits((expected.value, *expected.limits))


@pytest.mark.parametrize("design", ["many", "few-unequal"])
def test_multilabel_averages_in_clusters(design):
    data = case("multilabel", design)
    expected = reference.estimate("f1_macro", data.rows("a"))
    measure = data.report()["f1_macro", "a"]
    assert interval(measure) == nine_digits((expected.value, *expected.limits))


def test_counts_narrow_a_multilabel_average():
    data = case("multilabel", "plain")
    once, often = (data.report(count=np.full(ROWS, n))["f1_macro", "a"] for n in (1, 100))
    assert often.high - often.low < (once.high - once.low) / 5


def test_few_clusters_give_students_p_value():
    data = case("regression", "few")
    a, b = abs(data.pred - data.truth)
    model = OLS(b - a, np.ones(ROWS))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": data.cluster}, use_t=True)
    assert differences(data.report())["mae"][3] == nine_digits(np.log10(fit.pvalues.item()))
