"""What is worked out when the caller does not say, and what is refused instead."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from pytest import approx

from fourfold import InputError, evaluate
from fourfold.inputs import datasets
from fourfold.sources.source import Batch

SCORE = [0.1, 0.4, 0.35, 0.8]


@pytest.mark.parametrize(
    ("truth", "pred", "task"),
    [
        ([0.5, 1, 2, 3], [1, 1, 2, 3], "regression"),
        ([0, 0, 1, 1], SCORE, "binary"),
        ([0, 1, 2, 3], SCORE, "regression"),
        ([5, 5, 5, 5], SCORE, "regression"),
        ([1, 1, 1, 1], SCORE, "binary"),
        ([1, 2, 3, 5], [1, 2, 4, 5], "multiclass"),
        ([0.0, 1.0, 1.0, 0.0], [False, True, False, False], "binary"),
        (list("abca"), np.eye(3)[[0, 1, 2, 2]], "multiclass"),
        ([[0, 1], [1, 1]], [[0, 1], [1, 0]], "multilabel"),
    ],
)
def test_the_task(truth, pred, task):
    assert evaluate(truth, pred).results.task == task


def test_whole_quantities_are_not_taken_for_classes():
    random = np.random.default_rng(0)
    age = random.integers(18, 80, 500)
    guess = age + random.integers(-4, 5, 500)
    for truth, pred in (age, guess), ([100, 250, 300, 410], [110, 240, 320, 400]):
        with pytest.raises(InputError, match='task="regression"'):
            evaluate(truth, pred)
    assert evaluate(age, guess, task="regression")["mae"].value == approx(abs(age - guess).mean())
    assert evaluate(age, random.permutation(age)).results.task == "multiclass"


@pytest.mark.parametrize(
    "pair", [(0, 1), (-1, 1), (False, True), ("No", "Yes"), ("negative", "positive"), ("0", "1")]
)
def test_the_second_of_a_usual_pair_is_positive(pair):
    report = evaluate([pair[0], pair[0], pair[1], pair[1]], score=SCORE)
    assert (report.results.positive, report["roc_auc"].value) == (pair[1], 0.75)


@pytest.mark.parametrize(
    ("classes", "column", "positive"),
    [
        (("benign", "malignant"), "p_malignant_a", "malignant"),
        (("Class2", "Class1"), "Class1", "Class1"),
        (("yes", "no"), "p_no", "no"),
        (("fraud", "not_fraud"), "p_not_fraud", "not_fraud"),
    ],
)
def test_a_class_that_the_score_names_comes_first(classes, column, positive):
    data = {"y": np.repeat(classes, 2), column: SCORE}
    report = evaluate("y", score=column, data=data)
    assert (report.results.positive, report["roc_auc"].value) == (positive, 0.75)
    assert report["brier"].value == approx(np.mean((np.array(SCORE) - [0, 0, 1, 1]) ** 2))


@pytest.mark.parametrize("classes", [(1, 2), ("cat", "dog"), ("maybe", "yes")])
def test_a_lone_score_for_other_classes_needs_the_positive_one(classes):
    truth = np.repeat(classes, 2)
    with pytest.raises(InputError, match=f"{classes[0]!r} and {classes[1]!r}.*positive="):
        evaluate(truth, score=SCORE)
    assert evaluate(truth, score=SCORE, positive=classes[0])["roc_auc"].value == 0.25


def test_a_lone_proba_0_is_refused():
    data = {"y": [0, 0, 1, 1], "proba_0": SCORE}
    with pytest.raises(InputError, match="positive=0"):
        evaluate("y", score="proba_0", data=data)
    assert evaluate(data["y"], score={"seed_0": SCORE})["roc_auc"].value == 0.75
    assert evaluate("y", score="proba_0", data=data, positive=0)["roc_auc"].value == 0.25


@pytest.mark.parametrize("rare", ["cat", "dog"])
def test_two_columns_serve_whichever_class_is_rarer(rare):
    data = samples.binary()
    truth = np.where(data["y"], rare, "cow")
    columns = {rare: data["a"], "cow": 1 - data["a"]}
    alone = evaluate(truth, score=data["a"], positive=rare, threshold=0.3)
    for score in pd.DataFrame(columns), np.column_stack([columns[k] for k in sorted(columns)]):
        report = evaluate(truth, score=score, threshold=0.3)
        samples.assert_same(report, alone, without=["model"])


def test_probability_columns_match_by_name_or_follow_the_labels():
    truth, rows = ["z", "a", "m"], np.array([[0.8, 0.1, 0.1], [0.3, 0.5, 0.2], [0.25, 0.5, 0.25]])
    expected = approx(-np.log([0.8, 0.5, 0.25]).mean())
    for score in (
        pd.DataFrame(rows, columns=list("zam")),
        pl.DataFrame(rows, ["p_z", "p_A", "p_m"], orient="row"),
    ):
        assert evaluate(truth, score=score)["log_loss"].value == expected
    assert evaluate(truth, score=rows, labels=list("zam"))["log_loss"].value == expected
    assert (
        evaluate(truth, score=pl.DataFrame(rows[:, [1, 2, 0]], orient="row"))["log_loss"].value
        == expected
    )


def test_scores_outside_0_to_1_get_ranking_metrics_unless_there_is_a_threshold():
    report = evaluate([0, 0, 1, 1], score=[-2, 3, 1, 7])
    assert [row.metric for row in report.results.metrics] == ["roc_auc", "average_precision"]
    assert evaluate([0, 0, 1, 1], score=[-2, 3, 1, 7], threshold=1)["precision"].value == approx(
        2 / 3
    )


def test_usual_column_names_are_found_in_any_case():
    data = {"ID": [1, 2, 3, 4], "Actual": [0, 0, 1, 1], "PREDICTED": [0, 1, 1, 1], "Score": SCORE}
    report = evaluate(data=data)
    assert report.results.models[0][:3] == ("PREDICTED", "PREDICTED", "Score")
    assert (report["accuracy"].value, report["roc_auc"].value) == (0.75, 0.75)


@pytest.mark.parametrize("prefix", ["", ".pred_", "proba_"])
def test_columns_named_after_the_classes_are_scores(prefix):
    data = {"obs": list("ba"), f"{prefix}b": [0.9, 0.2], f"{prefix}a": [0.1, 0.8], "x_a": [5, 5]}
    assert evaluate(data=data)["log_loss"].value == approx(-np.log(0.72) / 2)


class TwoBatches:
    paths, distributed = (), False

    def __init__(self, data):
        self.data, self.columns = data, list(data)

    def sample(self, names):
        return {name: self.data[name][:2] for name in names}

    def fold(self, wanted, work, merge):
        halves = slice(2), slice(2, None)
        return work(Batch({n: self.data[n][rows] for n in wanted.names}, str) for rows in halves)


@pytest.mark.parametrize(
    "data",
    [
        {"label": [0, 1, 2, 3], "pred": [0.2, 0.9, 2.5, 3.0]},
        {"label": [1, 2, 2.5, 3], "pred": [1, 2, 2, 3]},
        {"label": [0, 1, 0, 1], "pred": [0.0, 1.0, 0.3, 0.6]},
        {"label": [0, 1, 0, 1], "pred": [0, 1, 0, 1], "score": [0.5, 0.9, 0.1, 0.7]},
        {"label": [0, 1, 2, 1], "pred": [0, 1, 2, 0], "score": [0.4, 0.9, 0.6, 0.7]},
        {"label": list("abcc"), "a": [0.5] * 4, "b": [0.3] * 4, "c": [0.2] * 4},
    ],
)
def test_late_rows_decide_as_much_as_early_ones(data, monkeypatch):
    whole = evaluate(data=data)
    monkeypatch.setattr(datasets, "open_source", lambda data, **_: TwoBatches(data))
    samples.assert_same(evaluate(data=data), whole)


def test_spaces_and_unicode_composition_make_no_new_label():
    report = evaluate(["café", " cat", "NA", "01"], ["cafe\u0301 ", "cat", "NA", "1"])
    assert (report.results.labels, report["accuracy"].value) == (["01", "NA", "café", "cat"], 0.75)


def test_dropping_missing_rows_drops_them_for_all_models():
    preds = {"a": [0, None, 1, 0], "b": [0, 1, float("nan"), 1]}
    report = evaluate([0, 1, 1, 1], preds, missing="drop")
    assert (report.results.rows, report.results.dropped) == (2, 2)
    assert [report["accuracy", model].value for model in "ab"] == [0.5, 1]


Y = [0, 1, 1]
FRAME = {"y": Y, "label": Y, "target": Y[::-1], "p": Y}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"truth": [], "pred": []}, "empty"),
        ({"truth": Y, "pred": [0, 1]}, "y_true has 3 rows but y_pred has 2"),
        (
            {"truth": Y, "pred": [0, None, 1]},
            'y_pred has no value in 1 of 3 rows .first: row 1.*missing="drop"',
        ),
        ({"truth": ["a", "", "b"], "pred": list("abb")}, "y_true has no value"),
        ({"truth": Y, "pred": [None] * 3, "missing": "drop"}, "Every row has a missing value"),
        ({"truth": Y, "pred": ["0", "1", "1"]}, "numbers but y_pred holds text"),
        ({"truth": Y}, "nothing to score"),
        ({"truth": "y", "pred": "p"}, "no data="),
        ({"truth": "y", "pred": "q", "data": FRAME}, "no column 'q'. The columns are 'y', 'label'"),
        ({"pred": "p", "data": FRAME | {"p": [0] * 3}}, "'label', 'target' could be the truth"),
        ({"truth": "y", "data": {"y": Y, "p": Y}}, "usual name for predictions.*pred="),
        ({"truth": "y", "pred": "y", "data": FRAME}, "both the truth and a prediction"),
        ({"truth": "y", "pred": [0, 1], "data": FRAME}, "2 rows"),
        ({"truth": "y", "pred": ["p", "label"], "score": "target", "data": FRAME}, "pair up"),
        ({"truth": pd.Series(Y), "pred": pd.Series(Y)[::-1]}, "different order"),
        ({"truth": Y, "score": [0.1, np.inf, 0.2]}, "infinite"),
        ({"truth": Y, "score": list("abc")}, "no number"),
        ({"truth": [0, 1, 2], "score": [0.1, 0.2, 0.3]}, "needs two classes"),
        ({"truth": Y, "score": [0.1, 0.2, 0.3], "task": "multiclass"}, "a score for each class"),
        ({"truth": Y, "score": [0.1, 0.2, 0.3], "task": "ordinal"}, "a score for each class"),
        ({"truth": [1, 2, 2], "score": np.eye(3)}, "3 columns"),
        ({"truth": list("abc"), "score": np.full((3, 2), 0.5)}, "2 columns for 3 classes"),
        ({"truth": Y, "score": [[2, -1]] * 3, "threshold": 0.3}, "logits="),
        ({"truth": Y, "pred": Y, "positive": 2}, "neither"),
        ({"truth": [0, 1, 2], "pred": Y, "positive": 2}, "binary report"),
        ({"truth": Y, "pred": Y, "threshold": 0.3}, "needs scores"),
        ({"truth": Y, "pred": Y, "weight": [1, -1, 1]}, "negative value.*row 1"),
        ({"truth": Y, "pred": Y, "weight": [0, 0, 0]}, "weight of 0"),
        ({"truth": Y, "pred": Y, "count": [1, 0.5, 1]}, "whole number"),
        ({"truth": Y, "pred": Y, "confidence": 95}, "between 0 and 1"),
        ({"truth": Y, "pred": Y, "task": "clustering"}, "'binary', 'multiclass'"),
        ({"truth": Y, "pred": Y, "cost": {"fp": 1}}, "both 'fp'"),
        ({"truth": [0, 1, 2], "pred": Y, "cost": {"fp": 1, "fn": 2}}, "as a matrix"),
        ({"truth": [0.5, 1, 2], "pred": Y, "cost": {"fp": 1, "fn": 2}}, "regression report"),
        ({"truth": [[0.5, 1]] * 2, "pred": [[0.5, 1]] * 2}, "one target at a time"),
        ({"truth": [1e-170, 2e-170], "pred": [3e-170, 1e-170]}, "too small"),
        ({"truth": [1.5, 1e170], "pred": [1, 2]}, "larger unit"),
        ({"truth": [2**53 + 1, 1], "pred": [2**53, 1], "task": "regression"}, "offset"),
        ({"truth": np.arange(500), "pred": np.arange(500) % 2 + 999}, "like an id"),
        ({"truth": np.arange(250_000), "pred": np.arange(250_000)}, "over 200,000"),
        ({"truth": Y * 700, "pred": Y * 700, "by": np.arange(2100).astype(str)}, "over 2,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**arguments)
