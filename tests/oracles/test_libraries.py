"""Reports equal what scikit-learn and statsmodels give, to nine digits."""

from functools import cache, partial

import numpy as np
import pytest
from oracles import reference
from oracles.cases import case, differences, interval, nine_digits, with_log_p
from scipy.stats import ttest_rel
from sklearn import metrics as sk
from statsmodels.regression.linear_model import OLS, WLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import confint_proportions_2indep

import fourfold

OF_LABELS = {
    "balanced_accuracy": sk.balanced_accuracy_score,
    "precision_macro": partial(sk.precision_score, average="macro"),
    "f1_macro": partial(sk.f1_score, average="macro"),
    "f1_weighted": partial(sk.f1_score, average="weighted"),
    "f1_micro": partial(sk.f1_score, average="micro"),
    "iou_macro": partial(sk.jaccard_score, average="macro"),
    "f2": partial(sk.fbeta_score, beta=2),
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
    "quadratic_kappa": partial(sk.cohen_kappa_score, weights="quadratic"),
}
OF_PREDICTIONS = OF_LABELS | {
    "accuracy": sk.accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "iou": sk.jaccard_score,
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "r2": sk.r2_score,
    "mape": sk.mean_absolute_percentage_error,
    "rmsle": sk.root_mean_squared_log_error,
    "pinball_0.9": partial(sk.mean_pinball_loss, alpha=0.9),
    "poisson_deviance": sk.mean_poisson_deviance,
    "gamma_deviance": sk.mean_gamma_deviance,
    "median_ae": sk.median_absolute_error,
}
OF_SCORES = {
    "roc_auc": partial(sk.roc_auc_score, multi_class="ovr"),
    "average_precision": sk.average_precision_score,
    "top_2_accuracy": sk.top_k_accuracy_score,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
}


@pytest.mark.parametrize("task", ["binary", "multiclass", "ordinal", "regression"])
def test_weighted_values(task):
    data = case(task, "count+weight")
    report, rows = data.report(), data.rows("b")
    for functions, output in ((OF_PREDICTIONS, rows.pred), (OF_SCORES, rows.score)):
        for metric in functions.keys() & data.metrics:
            expected = functions[metric](rows.truth, output, sample_weight=rows.weight)
            assert report.get(metric, "b").value == nine_digits(expected), metric


def _rescored(metric, rows):
    """A reference that calls scikit-learn anew on whichever rows are left."""

    @cache  # leaving out either of two equal rows leaves the same sample
    def score(sample):
        truth, pred, weight = np.transpose(sample)
        return OF_LABELS[metric](truth, pred, sample_weight=weight)

    def of_weights(weight):
        left = np.column_stack([rows.truth, rows.pred, weight])[weight > 0]
        return score(tuple(sorted(map(tuple, left.tolist()))))

    return reference.OfCounts(metric, rows, of_weights)


@pytest.mark.parametrize("design", ["plain", "weight+few"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "ordinal"])
def test_leaving_out_each_row_or_cluster(task, design):
    data = case(task, design).take(slice(60))
    report = data.report()
    for metric in OF_LABELS.keys() & data.metrics:
        a, b = (_rescored(metric, data.rows(model)) for model in "ab")
        assert interval(report.get(metric, "b")) == nine_digits((b.value, *b.limits)), metric
        assert differences(report)[metric] == nine_digits(
            with_log_p(*reference.compared(b, a, data.rows("a")))
        ), metric


def _change_in_mae(data):
    """Each row's, and the intercept to regress it on."""
    a, b = abs(data.pred - data.truth)
    return b - a, np.ones(len(a))


def test_a_difference_in_losses_is_a_paired_t_test():
    data = case("regression", "plain")
    a, b = abs(data.pred - data.truth)
    test = ttest_rel(b, a)
    expected = with_log_p(np.mean(b - a), *test.confidence_interval(), test.pvalue)
    assert differences(data.report())["mae"] == nine_digits(expected)


def test_weights_give_the_sandwich_error_on_kishs_rows():
    data = case("regression", "weight")
    fit = WLS(*_change_in_mae(data), weights=data.weight).fit(cov_type="HC0")
    n, value = reference.kish(data.weight), fit.params.item()
    half = reference.student(n - 1) * fit.bse.item() * np.sqrt(n / (n - 1))
    assert differences(data.report())["mae"][:3] == nine_digits((value, value - half, value + half))


@pytest.mark.parametrize("design", ["few", "many"])
def test_equal_clusters_give_the_cluster_robust_interval(design):
    data = case("regression", design)
    model = OLS(*_change_in_mae(data))
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": data.cluster}, use_t=True)
    expected = fit.params.item(), *fit.conf_int().ravel()
    assert differences(data.report())["mae"][:3] == nine_digits(expected)


def test_a_difference_in_accuracy_is_mcnemars_test():
    data = case("binary", "plain")
    test = mcnemar(sk.confusion_matrix(*(data.pred == data.truth)), exact=True)
    assert differences(data.report())["accuracy"][3] == nine_digits(np.log10(test.pvalue))


def test_pass_rates_on_different_rows_have_newcombes_interval():
    runs = {"old": {"passed": np.arange(80) < 48}, "new": {"passed": np.arange(70) < 56}}
    expected = confint_proportions_2indep(56, 70, 48, 80, method="newcomb")
    report = fourfold.compare(runs, grade="passed")
    assert differences(report)["grade"][1:3] == nine_digits(expected)
