"""Runs on different rows keep their own numbers, and say how the rows differ."""

import numpy as np
import pytest
from samples import binary, codes, multiclass, regression

from fourfold import InputError, compare, evaluate


def scored(rows=3000, **options):
    data = binary(rows, **options)
    return {"y_true": data["y"], "score": data["a"]}


def shifted(report):
    return {(row["what"], row["label"]) for row in report.to_dict()["shifts"] if row["clear"]}


def test_nothing_is_pooled():
    runs = {"train": scored(), "test": scored(1000, seed=1, gap=0.8)}
    report = compare(runs)
    for name, data in runs.items():
        for metric, alone in evaluate(data=data).items():
            own = report[metric, name]
            assert (own.value, own.low, own.baseline) == (alone.value, alone.low, alone.baseline)
    assert [model["rows"] for model in report.to_dict()["models"]] == [3000, 1000]
    assert not report.require("no-regression")


def test_a_difference_of_accuracies_has_newcombes_published_interval():
    def run(right, rows):
        truth = np.arange(rows) % 3
        return {
            "y_true": truth,
            "y_pred": np.where(np.arange(rows) < right, truth, (truth + 1) % 3),
        }

    gap = compare({"old": run(48, 80), "new": run(56, 70)}).results.differences[0]
    assert (gap.metric, round(gap.low, 4), round(gap.high, 4)) == ("accuracy", 0.0524, 0.3339)


def test_a_shift_in_class_shares_or_scores_is_named():
    report = compare({"last": scored(), "this": scored(seed=1, rate=0.2)})
    assert ("share", 1) in shifted(report)
    assert "share of class 1 from" in next(
        f.message for f in report.findings if f.code == "shifted"
    )
    drifted = scored(seed=1)
    drifted["score"] = drifted["score"] ** 2
    found = shifted(compare({"last": scored(), "this": drifted}))
    assert ("score", None) in found and ("share", 1) not in found


def test_a_shift_in_quantities_is_named():
    old, new = regression(2000), regression(2000, seed=1)
    runs = {"old": old, "new": new | {"y": new["y"] + 5, "a": new["a"] + 5}}
    assert shifted(compare(runs, truth="y", pred="a")) == {("truth", None), ("prediction", None)}


def test_runs_from_one_population_rarely_shift_or_fail():
    reports = [compare({"a": scored(seed=2 * s), "b": scored(seed=2 * s + 1)}) for s in range(60)]
    assert sum("shifted" in codes(report) for report in reports) <= 2
    assert sum(r.require("no-regression")[0].outcome == "fail" for r in reports) <= 4


def test_a_run_that_lacks_classes_is_of_the_same_task():
    data = multiclass()
    few = np.isin(data["y"], ["c0", "c1"])
    runs = {"all": data, "few": {name: column[few] for name, column in data.items()}}
    report = compare(runs, truth="y", pred="a")
    assert report.to_dict()["task"] == "multiclass" and ("share", "c3") in shifted(report)


def test_the_rarer_class_is_the_positive_one_of_the_first_run():
    def run(cats):
        truth = np.where(np.arange(100) < cats, "cat", "dog")
        return {"y_true": truth, "y_pred": np.where(np.arange(100) < 20, "cat", "dog")}

    report = compare({"old": run(25), "new": run(80)})
    assert (report["recall", "old"], report["recall", "new"]) == (0.8, 0.25)


def test_runs_of_different_tasks_are_refused():
    with pytest.raises(InputError, match="'b' is regression"):
        compare({"a": scored(), "b": {"y_true": [0.5, 1.5, 2.5], "y_pred": [1, 2, 2.5]}})


def test_flagging_fewer_rows_is_no_verdict():
    rows = {"y_true": [0, 1, 0, 1] * 20, "y_pred": [0, 1, 1, 1] * 20, "site": [1, 1, 2, 2] * 20}
    report = compare(
        {"old": rows, "new": rows | {"y_pred": [0, 0, 0, 1] * 20}}, by="site", on=False
    )
    assert "flagged" not in {gap.metric for gap in report.results.differences}


def test_rows_have_not_shifted_where_only_the_predictions_moved():
    truth = np.random.default_rng(0).normal(5, 1, 500)

    def said(later):
        old, new = ({"y_true": y, "y_pred": y * k} for y, k in [(truth, 1.1), (later, 0.25)])
        report = compare({"old": old, "new": new})
        return next(finding.message for finding in report.findings if finding.code == "shifted")

    assert said(truth[::-1]).startswith("The truth shows no clear change")
    assert said(truth + 2).startswith("The rows have shifted")
