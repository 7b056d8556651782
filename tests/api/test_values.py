"""Every number in a report, against scikit-learn and worked values."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import samples
import scipy.sparse
from pytest import approx
from samples import EXAMPLES, SETUPS, assert_same, codes
from sklearn import metrics as sk

from fourfold import evaluate
from fourfold.tasks import TASKS


def overall(report):
    return {r.metric: r.value for r in report.results.metrics if r.label is None and not r.slice}


def test_worked_binary_example():
    report = evaluate([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 0, 1, 0, 1, 1, 1])
    assert [cell.count for cell in report.results.confusion] == [4, 1, 1, 4]
    assert [report[name].value for name in ("accuracy", "precision", "recall", "f1")] == [0.8] * 4


def test_worked_imbalanced_example():
    report = evaluate([0] * 98 + [1] * 2, [0] * 100)
    assert (report["accuracy"].value, report["accuracy"].baseline) == (0.98, 0.98)
    assert (report["recall"].value, report["precision"].value) == (0, None)
    assert {"imbalanced", "no-better-than-baseline", "class-never-predicted"} <= set(codes(report))


def test_worked_regression_example():
    report = evaluate([0.1, 0.2, 0.3, 0.4, 0.5], [0.1, 0.2, 0.3, 0.4, 1.5])
    assert [report[name].value for name in ("mae", "rmse", "r2")] == approx([0.2, 0.2**0.5, -9])
    assert "outliers-dominate" in codes(report)


@pytest.fixture(params=[False, True], ids=["unweighted", "weighted"])
def weighted(request):
    return request.param


def test_binary_metrics(weighted, both_forms):
    data = samples.binary()
    y, score, w = data["y"], data["a"], data["w"] if weighted else None
    pred, kw = score >= 0.5, {"sample_weight": w}
    mass, bins = np.ones(len(y)) if w is None else w, np.minimum((score * 1000).round() // 100, 9)
    expected = {
        "accuracy": sk.accuracy_score(y, pred, **kw),
        "balanced_accuracy": sk.balanced_accuracy_score(y, pred, **kw),
        "precision": sk.precision_score(y, pred, **kw),
        "recall": sk.recall_score(y, pred, **kw),
        "specificity": sk.recall_score(y, pred, pos_label=0, **kw),
        "npv": sk.precision_score(y, pred, pos_label=0, **kw),
        "f1": sk.f1_score(y, pred, **kw),
        "mcc": sk.matthews_corrcoef(y, pred, **kw),
        "kappa": sk.cohen_kappa_score(y, pred, **kw),
        "roc_auc": sk.roc_auc_score(y, score, **kw),
        "average_precision": sk.average_precision_score(y, score, **kw),
        "log_loss": sk.log_loss(y, score, **kw),
        "brier": sk.brier_score_loss(y, score, **kw),
        "ece": np.abs(np.bincount(bins.astype(int), mass * (y - score))).sum() / mass.sum(),
    }
    report = evaluate(y, score=score, weight=w)
    assert overall(report) == approx(expected, rel=1e-12)
    share, constant = np.average(y, weights=w), np.ones(len(y))
    baselines = {
        "accuracy": 1 - share,
        "precision": share,
        "average_precision": share,
        "f1": sk.f1_score(y, constant, **kw),
        "log_loss": sk.log_loss(y, constant * share, **kw),
        "brier": sk.brier_score_loss(y, constant * share, **kw),
        "balanced_accuracy": 0.5,
        "roc_auc": 0.5,
        "mcc": 0,
        "kappa": 0,
    }
    assert {name: report[name].baseline for name in expected} == approx(
        dict.fromkeys(expected) | baselines
    )


@pytest.mark.parametrize("classes", [4, 12])
def test_multiclass_metrics(weighted, classes, both_forms):
    data = samples.multiclass(classes=classes)
    y, pred, w = data["y"], data["a"], data["w"] if weighted else None
    kw, score = {"sample_weight": w}, data["pa"][:, np.argsort([f"c{k}" for k in range(classes)])]
    expected = {
        "accuracy": sk.accuracy_score(y, pred, **kw),
        "balanced_accuracy": sk.balanced_accuracy_score(y, pred, **kw),
        "precision_macro": sk.precision_score(y, pred, average="macro", **kw),
        "recall_macro": sk.recall_score(y, pred, average="macro", **kw),
        "f1_macro": sk.f1_score(y, pred, average="macro", **kw),
        "f1_weighted": sk.f1_score(y, pred, average="weighted", **kw),
        "mcc": sk.matthews_corrcoef(y, pred, **kw),
        "kappa": sk.cohen_kappa_score(y, pred, **kw),
        "roc_auc": sk.roc_auc_score(y, score, multi_class="ovr", **kw),
        "log_loss": sk.log_loss(y, score, **kw),
        "brier": sk.brier_score_loss(y, score, **kw),
        "top_k_accuracy": sk.top_k_accuracy_score(y, score, k=5 if classes > 10 else 2, **kw),
    }
    top, mass = score.max(axis=1), np.ones(len(y)) if w is None else w
    gaps = np.bincount((10 * top).astype(int), mass * ((y == pred) - top))
    expected["ece"] = abs(gaps).sum() / mass.sum()
    report = evaluate(y, score, weight=w)
    assert overall(report) == approx(expected, rel=1e-12)
    per_class = sk.precision_recall_fscore_support(y, pred, **kw)
    for name, values in zip(("precision", "recall", "f1"), per_class, strict=False):
        assert [report.get(name, label=c).value for c in sorted(set(y))] == approx(values)


def test_regression_metrics(weighted, both_forms):
    data = samples.regression()
    y, pred, w = data["y"], data["a"], data["w"] if weighted else None
    kw, mass = {"sample_weight": w}, np.ones(len(y)) if w is None else w
    expected = {
        "mae": sk.mean_absolute_error(y, pred, **kw),
        "rmse": sk.root_mean_squared_error(y, pred, **kw),
        "r2": sk.r2_score(y, pred, **kw),
        "median_ae": sk.median_absolute_error(y, pred, **kw),
        "max_error": sk.max_error(y, pred),
        "bias": np.average(pred - y, weights=w),
        "mape": sk.mean_absolute_percentage_error(y, pred, **kw),
        "wape": mass @ np.abs(pred - y) / (mass @ np.abs(y)),
    }
    report = evaluate(y, pred, weight=w)
    assert overall(report) == approx(expected, rel=1e-12)
    assert report["mae"].baseline == approx(min(np.average(abs(y - c), weights=w) for c in y))
    assert report["rmse"].baseline == approx(np.sqrt(np.cov(y, aweights=w, ddof=0)))


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_multilabel_metrics(weighted, container):
    data = samples.multilabel()
    y, pred, score, w = data["y"], data["a"], data["pa"], data["w"] if weighted else None
    kw = {"sample_weight": w}
    expected = {
        "accuracy": sk.accuracy_score(y, pred, **kw),
        "precision_macro": sk.precision_score(y, pred, average="macro", **kw),
        "recall_macro": sk.recall_score(y, pred, average="macro", **kw),
        "f1_macro": sk.f1_score(y, pred, average="macro", **kw),
        "f1_weighted": sk.f1_score(y, pred, average="weighted", **kw),
    }
    report = evaluate(container(y), container(pred), weight=w, by=data["site"])
    assert overall(report) == approx(expected)
    cells = [cell.count for cell in report.results.confusion]
    assert cells == approx(sk.multilabel_confusion_matrix(y, pred, **kw).ravel())
    expected |= {
        "roc_auc": sk.roc_auc_score(y, score, **kw),
        "log_loss": np.mean([sk.log_loss(y[:, k], score[:, k], **kw) for k in range(3)]),
        "brier": np.mean([sk.brier_score_loss(y[:, k], score[:, k], **kw) for k in range(3)]),
    }
    assert overall(evaluate(container(y), score, weight=w)) == approx(expected)


def test_a_label_that_is_only_predicted_is_an_error_and_no_class():
    truth, pred = ["no"] * 4 + ["yes"] * 4, ["no", "no", "no", "?", "yes", "yes", "?", "no"]
    report = evaluate(truth, pred)
    assert report.results.labels == ["no", "yes"]
    assert [report[name].value for name in ("specificity", "precision")] == [0.75, 1]
    assert report["mcc"].value == approx(sk.matthews_corrcoef(truth, pred))
    assert sum(cell.count for cell in report.results.confusion) == 8
    assert evaluate(list("abcc"), list("abcz"))["f1_macro"].value == approx((2 + 2 / 3) / 3)


def test_bundled_examples_give_their_known_figures():
    claims = evaluate(data=EXAMPLES / "randhie_big_claim_binary.csv", score=["score_a", "score_b"])
    assert claims["roc_auc", "score_a"].value == approx(0.744399, abs=1e-6)
    assert claims["average_precision", "score_a"].value == approx(0.0808322, abs=1e-7)
    spend = evaluate(data=EXAMPLES / "randhie_spend_regression.csv", pred="pred_a")
    assert [spend[m].value for m in ("mae", "rmse")] == approx([213.721, 747.774], 1e-5)
    assert spend["mape"].value is None
    digits = evaluate(data=EXAMPLES / "digits_multiclass_text.csv", score="proba_a_*")
    assert [digits[m].value for m in ("f1_macro", "log_loss")] == approx([0.969414, 0.107876], 1e-5)


@pytest.mark.parametrize("task", SETUPS)
class TestInvariants:
    def test_every_declared_metric_is_reported(self, task):
        make, arguments = SETUPS[task]
        report = evaluate("y", data=make(), **arguments)
        assert set(overall(report)) - {"cost"} == set(TASKS[task].metrics)
        for row in report.results.metrics:
            least, most = report.results.about[row.metric].bounds
            assert (row.low is None) == (row.metric in ("ece", "max_error"))
            assert row.low is None or least <= row.low < row.high <= most

    def test_row_order_does_not_matter(self, task):
        make, arguments = SETUPS[task]
        data, order = make(), np.random.default_rng(1).permutation(400)
        for extra in ({}, {"weight": "w"}, {"cluster": "user"}):
            if task != "multilabel" or "cluster" in extra:  # else its blocks go by position
                reports = [
                    evaluate("y", data=rows, by="site", **arguments, **extra)
                    for rows in (data, samples.take(data, order))
                ]
                assert_same(*reports)

    def test_counts_equal_repeated_rows(self, task):
        make, arguments = SETUPS[task]
        data = make()
        repeated = evaluate(
            "y", data=samples.take(data, np.arange(400).repeat(data["n"])), by="site", **arguments
        )
        counted = evaluate("y", data=data, count="n", by="site", **arguments)
        noisy = ("low", "high", "p_value", "verdict") if task == "multilabel" else ()
        assert_same(counted, repeated, without=noisy)
        assert counted.results.rows == data["n"].sum()
        weighted = evaluate("y", data=data, weight="n", by="site", **arguments)
        for report in weighted, repeated:  # a heavy row is held out whole, unlike its copies
            kept = [row for row in report.results.metrics if row.metric != "cost"]
            report.results = replace(report.results, slice_measures=(), measures=kept)
        assert_same(weighted, repeated, ["metrics", "confusion", "costs"], without=("low", "high"))

    @pytest.mark.parametrize("scale", [7.0, 1e-200, 1e200])
    def test_scaling_weights_changes_only_totals(self, task, scale):
        make, arguments = SETUPS[task]
        data = make()
        plain, scaled = (
            evaluate("y", data=data, weight=data["w"] * s, **arguments) for s in (1, scale)
        )
        for part in "metrics", "differences":
            for ours, theirs in zip(scaled.to_dict()[part], plain.to_dict()[part], strict=True):
                unit = scale if ours["metric"] == "cost" else 1
                totals = {"value", "low", "high", "baseline"}.intersection(ours)
                for key, wanted in theirs.items():
                    if isinstance(wanted, float):
                        wanted = approx(wanted * (unit if key in totals else 1), rel=1e-7, abs=0)
                    assert ours[key] == wanted
        assert [c.count / scale for c in scaled.results.confusion] == approx(
            [c.count for c in plain.results.confusion]
        )

    def test_inputs_are_not_modified_and_the_report_travels(self, task):
        make, arguments = SETUPS[task]
        data = make()
        for column in data.values():
            column.flags.writeable = False
        report = evaluate("y", data=data, by="site", weight="w", **arguments)
        assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["task"] == task
        assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_narrow_and_awkward_numbers_are_right():
    assert evaluate(np.uint8([3, 200]), np.uint8([35, 0]), task="regression")["mae"].value == 116
    assert evaluate([0.1] * 3, [0.2] * 3)["r2"].value is None
    offset = 1e12 + np.array([0.0, 1, 2, 5])
    assert evaluate(offset, offset + np.array([0.5, 0, 1, -1]))["r2"].value == approx(1 - 2.25 / 14)
    ids = pd.Series([2**53, 2**53 + 1], dtype="Int64")
    assert evaluate(ids, ids[::-1].to_numpy())["accuracy"].value == 0
    assert evaluate([[1.5], [2.0], [4.0]], [1.5, 2.0, 7.0])["mae"].value == 1


def test_nist_numacc4_keeps_its_spread():
    truth = np.array([10000000.2] + [10000000.1, 10000000.3] * 500)
    report = evaluate(truth, np.full(1001, 10000000.2))
    assert report["rmse"].baseline * (1001 / 1000) ** 0.5 == approx(0.1, rel=1e-7)
    assert report["r2"].value == approx(0, abs=1e-7)


def test_many_classes_need_no_square_table():
    truth = np.arange(100_000)
    report = evaluate(truth, truth - truth % 2, task="multiclass")
    assert report["balanced_accuracy"].value == 0.5
    assert len(report.results.confusion) == 100_000


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("task", SETUPS)
@pytest.mark.parametrize("extra", [{}, {"weight": "w", "cluster": "user"}])
def test_a_second_model_changes_no_number_of_the_first(task, extra):
    make, both = SETUPS[task]
    first = {key: value[:1] if isinstance(value, list) else value for key, value in both.items()}
    alone, compared = (evaluate("y", data=make(), **a, **extra).to_dict() for a in (first, both))
    keys = "value", "low", "high", "baseline"
    beside = [row[key] for row in compared["metrics"] if row["model"] == "a" for key in keys]
    assert beside == approx([row[key] for row in alone["metrics"] for key in keys])
