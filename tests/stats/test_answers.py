"""Comparisons, thresholds and costs, slices, and the gate."""

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx
from samples import EXAMPLES, codes
from scipy import stats
from sklearn import metrics as sk

from fourfold import InputError, evaluate
from fourfold.tallies import ranking


def difference(report, metric):
    return next(row for row in report.results.differences if row.metric == metric)


def rule(report, name):
    return next(row for row in report.results.thresholds if row.rule == name)


class TestComparisons:
    def test_mcnemar_is_exact(self):
        preds = {"a": [1, 0, 1, 0], "b": [0, 1, 1, 0]}
        found = difference(evaluate([1, 1, 1, 0], preds, count=[15, 19, 30, 36]), "accuracy")
        assert (found.value, found.p_value) == approx((0.04, 0.60759136127308))
        assert found.high - found.value == approx(1.959964 * np.sqrt((0.34 - 0.0016) / 100 + 2e-4))

    @pytest.mark.parametrize("piece", [7, 1 << 15])
    def test_auc_uses_paired_delong(self, piece, monkeypatch, both_forms):
        monkeypatch.setattr(ranking, "BLOCK", piece)
        data = samples.binary()
        y = data["y"]
        wins = [np.sign(data[m][y == 1, None] - data[m][None, y == 0]) / 2 for m in "ab"]
        gap = wins[1] - wins[0]
        variance = sum(gap.mean(axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1))
        found = difference(evaluate("y", score=["a", "b"], data=data, cluster=False), "roc_auc")
        assert found.p_value == approx(2 * stats.norm.sf(abs(gap.mean()) / variance**0.5))
        assert (found.value, found.verdict) == (approx(gap.mean()), "worse")

    def test_average_precision_pairs_the_rows_influences(self, monkeypatch):
        monkeypatch.setattr(ranking, "BLOCK", 7)
        data, step = samples.binary(100), 1e-6

        def gap(w):
            a, b = (sk.average_precision_score(data["y"], data[m], sample_weight=w) for m in "ab")
            return b - a

        variance = sum(((gap(1 + step * row) - gap(None)) / step) ** 2 for row in np.eye(100))
        found = difference(
            evaluate("y", score=["a", "b"], data=data, cluster=False), "average_precision"
        )
        assert found.p_value == approx(2 * stats.norm.sf(abs(gap(None)) / variance**0.5), 1e-4)

    def test_losses_use_a_paired_t_test(self):
        data = samples.regression()
        report = evaluate("y", ["b", "a"], data=data, cluster=False)
        for metric, power in ("rmse", 2), ("mae", 1):
            test = stats.ttest_rel(*[np.abs(data[m] - data["y"]) ** power for m in "ab"])
            found = difference(report, metric)
            assert (found.p_value, found.verdict) == (approx(test.pvalue), "better")
        assert (found.low, found.high) == approx(tuple(test.confidence_interval()))

    @pytest.mark.parametrize("outlier", [1e8, 1e9, 1e10, 1e11])
    @pytest.mark.parametrize("seed", range(3))
    def test_a_shared_outlier_never_narrows_an_interval(self, outlier, seed, both_forms):
        truth, a, b = np.random.default_rng(seed).normal(size=(3, 3000))
        truth[0] = outlier
        found = difference(evaluate(truth, {"a": a, "b": 1.2 * b}), "mae")
        low, high = stats.ttest_rel(abs(1.2 * b - truth), abs(a - truth)).confidence_interval()
        assert found.high - found.low >= 0.999 * (high - low)

    def test_bias_is_better_only_nearer_to_zero(self):
        data = samples.regression()
        preds = {"high": data["a"] + 3, "fair": data["a"], "low": data["a"] - 3}
        rows = evaluate(data["y"], preds).results.differences
        assert [row.verdict for row in rows if row.metric == "bias"] == ["better", "different"]

    @pytest.mark.parametrize("task", samples.SETUPS)
    def test_a_model_does_not_differ_from_its_copy(self, task):
        make, arguments = samples.SETUPS[task]
        data = make()
        data |= {"b": data["a"], "pb": data.get("pa")}
        report = evaluate("y", data=data, **arguments)
        rows = report.results.differences
        assert {(row.value, row.p_value, row.verdict) for row in rows} == {(0, 1, "unclear")}
        estimated = [
            r.metric for r in report.results.metrics if r.low is not None and r.label is None
        ]
        assert {row.metric for row in rows} == set(estimated)


class TestThresholds:
    @pytest.mark.parametrize("weight", [None, "w"])
    def test_each_rule_equals_a_search_of_all_thresholds(self, weight, both_forms):
        data = samples.binary()
        y, score, w = data["y"], data["a"], data.get(weight, np.ones(400))
        options = {"min_precision": 0.8, "min_recall": 0.9, "cost": {"fp": 5, "fn": "amount"}}
        report = evaluate("y", score="a", data=data, weight=weight, **options)
        precision, recall, cuts = sk.precision_recall_curve(y, score, sample_weight=w)
        price = w * np.where(y, data["amount"], 5)
        costs = [price @ ((score >= cut) != y) for cut in cuts]
        assert rule(report, "cost")[2:4] == approx((cuts[np.argmin(costs)], min(costs)))
        assert rule(report, "f1").f1 == approx(
            np.max(2 * precision * recall / (precision + recall))
        )
        assert rule(report, "precision").recall == approx(recall[precision >= 0.8].max())
        assert rule(report, "recall").precision == approx(precision[recall >= 0.9].max())
        assert report.results.costs[0][1:4] == approx(
            (price @ ((score >= 0.5) != y), price @ y, price @ (1 - y))
        )
        for row in report.results.thresholds:
            again = evaluate("y", score="a", data=data, weight=weight, threshold=row.rounded)
            assert (again["precision"].value, again["recall"].value) == approx(
                (row.precision, row.recall)
            )

    def test_the_claims_example(self):
        path = EXAMPLES / "randhie_big_claim_binary.csv"
        report = evaluate(data=path, score="score_a", cost={"fp": 5, "fn": "amount"})
        assert rule(report, "cost")[2:4] == approx((0.00485, 30_555))
        assert report.results.costs[0][2:4] == approx((543_452.26, 33_295))

    def test_a_threshold_tuned_on_noise_costs_more_on_other_rows(self):
        random, gaps = np.random.default_rng(0), []
        for _ in range(30):
            report = evaluate(
                random.integers(2, size=100), score=random.random(100), cost={"fp": 1, "fn": 1}
            )
            gaps.append([rule(report, "cost").cost, rule(report, "cost").held_out_cost])
        assert np.mean(gaps, axis=0) == approx([44, 50], abs=2)

    def test_unreachable_targets_and_flagging_nothing_have_no_threshold(self):
        report = evaluate(
            [1, 0, 0], score=[0.1, 0.5, 0.9], min_precision=0.9, cost={"fp": 9, "fn": 1}
        )
        assert rule(report, "precision").threshold is None
        assert rule(report, "cost")[2:4] == (None, 1)

    def test_a_cost_matrix_by_position_or_by_name(self):
        costs = np.array([[0, 1, 2], [10, 0, 20], [100, 200, 0]])
        frame = pd.DataFrame(costs, list("abc"), list("abc")).iloc[[2, 0, 1], [1, 2, 0]]
        for cost in costs, frame, frame.to_dict("index"):
            found = evaluate(list("aabcc"), list("bccac"), cost=cost).results.costs[0]
            assert (found.cost, found.constant, found.constant_label) == (123, 24, "c")

    def test_a_binary_cost_matrix_follows_the_sorted_classes_whichever_is_positive(self):
        for positive in "ab":
            report = evaluate(list("aab"), list("bba"), positive=positive, cost=[[0, 1], [10, 0]])
            assert report.results.costs[0].cost == 12


class TestSlices:
    @pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
    def test_a_slice_is_the_report_of_its_rows(self, task, both_forms):
        make, arguments = samples.SETUPS[task]
        data = make()
        site = np.where(data["site"] == "west", None, data["site"])
        report = evaluate("y", data=data, weight="w", by={"site": site, "n": "n"}, **arguments)
        for key, rows in ({"site": None}, data["site"] == "west"), ({"n": 2}, data["n"] == 2):
            alone = evaluate("y", data=samples.take(data, rows), weight="w", **arguments)
            for row in alone.results.metrics:
                if row.label is None and row.metric != "cost":
                    got = report.get(row.metric, row.model, slice=key)
                    assert (got.value, got.low, got.high, got.baseline) == approx(row[4:8])
        assert sum(size.rows for size in report.results.slices) == 800

    def test_dates_and_ranges_can_be_slices(self):
        days = pd.Series(pd.to_datetime(["2020-01-01", None, "2020-01-01"]))
        by = {"day": days, "band": pd.cut([1, 2, 9], [0, 5, 10])}
        found = [
            (s["slice"], s["rows"])
            for s in evaluate([0, 1, 1], [0, 1, 0], by=by).to_dict()["slices"]
        ]
        assert found == [
            ({"day": "2020-01-01"}, 2),
            ({"day": None}, 1),
            ({"band": "(0, 5]"}, 2),
            ({"band": "(5, 10]"}, 1),
        ]

    @pytest.mark.parametrize("extra", [None, "weight", "cluster"])
    @pytest.mark.parametrize("task", ["multiclass", "regression"])
    def test_one_bad_slice_among_many_is_found(self, task, extra):
        random = np.random.default_rng(0)
        group, y = random.integers(20, size=4000), random.integers(3, size=4000)
        wrong = random.random(4000) < np.where(group == 7, 0.4, 0.1)
        columns = {"weight": random.uniform(1, 3, 4000), "cluster": np.arange(4000) // 2}
        report = evaluate(
            y, (y + wrong) % 3, task=task, by=group, **{extra: columns[extra]} if extra else {}
        )
        assert [s.slice[0].value for s in report.results.slices if s.weak] == [7]

    def test_healthy_slices_rarely_raise_an_alarm(self):
        random, alarms = np.random.default_rng(0), 0
        for _ in range(60):
            y = random.integers(2, size=600)
            report = evaluate(y, y ^ (random.random(600) < 0.15), by=random.integers(12, size=600))
            alarms += "weak-slice" in codes(report)
        assert alarms <= 3


class TestGate:
    GOOD = ([0] * 50 + [1] * 50, [0] * 40 + [1] * 10 + [0] * 10 + [1] * 40)

    @pytest.mark.parametrize(
        ("text", "passed"),
        [
            ("f1>=0.8", True),
            ("f1 > 0.8", False),
            ("F1>=80%", True),
            ("f1.low>=0.8", False),
            ("accuracy.high<0.9", True),
            ("recall[0]>=0.81", False),
            ("beats-baseline", True),
            ("beats-baseline:accuracy", True),
        ],
    )
    def test_rules(self, text, passed):
        assert bool(evaluate(*self.GOOD).require(text)) is passed
        assert evaluate(*self.GOOD, require=[text, "f1>=0"]).passed is passed

    def test_an_undefined_value_never_passes(self):
        gate = evaluate([0, 1], [0, 0]).require("precision>=0", "precision<=1")
        assert [check.passed for check in gate] == [False, False]
        assert not evaluate([1, 1], score=[0.2, 0.9]).require("beats-baseline")

    def test_a_lead_that_could_be_luck_does_not_beat_the_baseline(self):
        assert not evaluate([0, 0, 1, 1], [0, 1, 1, 1]).require("beats-baseline")

    def test_no_regression_fails_only_a_clearly_worse_model(self):
        data = samples.regression()
        assert evaluate("y", ["b", "a"], data=data).require("no-regression")
        report = evaluate("y", ["a", "b"], data=data)
        assert not report.require("no-regression")
        assert report.require("no-regression:bias")
        assert (bool(report.require("mae<4.3")), bool(report.require("mae<4.3@a"))) == (False, True)

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("f2x>=0.5", "no known metric"),
            ("f1=0.5", "cannot be read"),
            ("f1>=80", "cannot reach"),
            ("roc_auc>=0.5", "does not have"),
            ("no-regression", "only one"),
            ("beats-baseline:recall", "no baseline"),
            ("f1>=0.5@nobody", "names no model"),
        ],
    )
    def test_rules_that_cannot_be_checked_are_errors(self, text, message):
        with pytest.raises(InputError, match=message):
            evaluate(*self.GOOD, require=text)

    def test_a_rule_does_not_rest_on_a_guessed_positive_class(self):
        report = evaluate(list("aab"), list("aab"))
        assert report.require("accuracy>=1")
        with pytest.raises(InputError, match="positive="):
            report.require("f1>=0.5")
