"""Inputs at the edge of what is usual, which must not mislead or crash."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import samples
from pytest import approx

from fourfold import Evaluator, InputError, evaluate

pytestmark = pytest.mark.filterwarnings("error")

DATA = samples.binary(200)
Y, P = DATA["y"], DATA["a"]
HARD = (P >= 0.5) * 1
AUC = evaluate(Y, score=P)["roc_auc"].value


def test_columns_called_0_and_1_lose_no_rows(tmp_path):
    (tmp_path / "rows.csv").write_text(",0,1\n0,0,1\n1,1,1\n2,0,0\n3,1,0\n")
    report = evaluate("0", "1", data=tmp_path / "rows.csv")
    assert (report.results.rows, report["accuracy"].value) == (4, 0.5)


def test_text_against_numbers_is_refused_when_both_columns_share_a_name():
    with pytest.raises(InputError, match="numbers but pred y holds text"):
        evaluate(pd.Series([0, 1, 1], name="y"), pd.Series(["0", "1", "1"], name="y"))


def test_numbered_rows_and_columns_are_matched_by_number():
    costs = pd.DataFrame([[0, 1], [5, 0]])
    frames = costs, costs.loc[[1, 0]], costs[[1, 0]]
    totals = {evaluate(Y, HARD, cost=cost).results.costs[0].cost for cost in frames}
    assert totals == {(HARD > Y).sum() + 5 * (HARD < Y).sum()}
    labels = pd.DataFrame({0: Y, 1: HARD})
    for pair in (labels, labels[[1, 0]]), (labels[[1, 0]], labels):
        assert evaluate(*pair)["f1_macro"].value == 1


def test_a_right_answer_can_have_a_cost():
    costs = np.array([[0.5, 1], [5, 1]])
    results = evaluate(Y, score=P, cost=costs).results
    assert results.costs[0].cost == approx(costs[Y, HARD].sum())
    assert results.thresholds[0].cost == approx(min(costs[Y, (cut <= P) * 1].sum() for cut in P))


@pytest.mark.parametrize("name", ["p_no_show", "no_show_prob"])
def test_no_in_a_longer_name_is_not_the_class(name):
    assert evaluate(np.where(Y, "yes", "no"), score={name: P})["roc_auc"].value == AUC


@pytest.mark.parametrize(
    ("classes", "name"),
    [("BM", "model_b"), ("ab", "score_a"), ("01", "proba_0"), ((-1, 1), "proba_-1")],
)
def test_a_doubtful_name_does_not_choose_the_positive_class(classes, name):
    with pytest.raises(InputError, match="positive="):
        evaluate(np.where(Y, classes[1], classes[0]), score={name: P})


def test_weak_forecasts_of_whole_numbers_are_not_classes():
    random = np.random.default_rng(0)
    age = random.integers(18, 80, 5000)
    for pred in (49 + 0.3 * (age - 49) + random.normal(0, 5, 5000)).round(), np.full(5000, 50):
        with pytest.raises(InputError, match="task="):
            evaluate(age, pred)


def test_what_cannot_be_tested_is_not_called_unclear():
    report = evaluate(Y, {"a": Y, "b": 1 - Y}, cluster=np.zeros(200, int))
    assert "the lead cannot be tested" in report.results.conclusion
    assert not report.require("no-regression")


def test_dropped_rows_decide_nothing():
    assert evaluate([0, 1, 2, np.nan], [0, 1, 2, 0.5], missing="drop").results.task == "multiclass"
    data = {"label": [0, 1, 1], "pred": [0, 1, None], "score": [0.9, 0.8, 0]}
    assert evaluate(data=data, missing="drop")["brier"].value == pytest.approx(0.05 / 2)


def test_a_confidence_is_known_by_the_given_positive_class():
    data = {"label": ["ham", "spam"], "pred": ["ham", "ham"], "score": [0.9, 0.6]}
    assert evaluate(data=data, positive="spam")["brier"].value == pytest.approx(0.37 / 2)


def test_a_slice_that_is_text_in_one_batch_is_one_slice():
    parts = [Evaluator("binary").update([0, 1], [0, 1], by=by) for by in ([1, 2], ["1", "x"])]
    for part in parts:
        part.report()
    slices = parts[0].merge(parts[1]).report().results.slices
    assert [(size.slice[0].value, size.rows) for size in slices] == [("1", 2), ("2", 1), ("x", 1)]


def test_a_truth_of_one_class():
    assert "cannot be judged" in evaluate([1] * 5, [1] * 5).results.conclusion
    assert evaluate([1] * 3, [1, 1, 7]).results.labels == [0, 1]
    assert evaluate([1] * 3, [1, 1, -1]).results.labels == [-1, 1]
    assert evaluate(["cat"] * 2, ["cat", "dog"]).results.labels == ["cat"]
    assert evaluate(["ham"] * 2, score=[0.1, 0.9], positive="spam")["specificity"].value == 0.5
    with pytest.raises(InputError, match="two classes"):
        evaluate(["spam"] * 2, score=[0.9, 0.9], positive="Spam")


def test_a_threshold_meets_each_batch_at_its_own_precision():
    state = Evaluator("binary", threshold=0.7).update([0, 1], score=np.float32([0.1, 0.7]))
    assert state.update([0, 1], score=[0.1, 0.7]).report()["recall"].value == 1


def test_a_rounding_error_leaves_probabilities_probabilities():
    assert evaluate([0, 1], score=[-1e-17, 1 + 2e-16])["log_loss"].value == approx(0, abs=1e-12)


def test_labels_name_columns_whose_own_names_say_nothing():
    score = pd.DataFrame(np.eye(3), columns=["p0", "p1", "p2"])
    assert evaluate(list("cab"), score=score, labels=list("cab"))["accuracy"].value == 1


def test_true_classes_outside_the_labels_are_disclosed():
    assert "leave out 2" in " ".join(evaluate([0, 1, 2], [0, 1, 0], labels=[0, 1]).results.setup)


def test_months_and_several_bare_arrays_as_slices():
    months = pd.Series(pd.period_range("2020", periods=2, freq="M").repeat(100))
    slices = evaluate(Y, HARD, by=[months, Y]).results.slices
    assert [size.slice[0].value for size in slices] == ["2020-01", "2020-02", 0, 1]


def test_rules_do_not_pass_by_a_slip():
    report = evaluate([100.5, 200, 300], [10, 20, 30])
    assert (bool(report.require("bias<5")), bool(report.require("bias<200"))) == (False, True)
    for rule in "wape<10", "mae<5%":
        with pytest.raises(InputError, match="percentage"):
            report.require(rule)


def test_an_evaluator_keeps_its_rules(tmp_path):
    Evaluator("binary", require="f1>=0.99").update(Y, HARD).save(tmp_path / "x.tally")
    assert not Evaluator.load(tmp_path / "x.tally").report().passed


@pytest.mark.parametrize(
    "arguments",
    [
        {
            "truth": [0] * 4,
            "pred": [0, 1, 0, 1],
            "count": [3e15, 1e15, 1e15, 3e15],
            "by": [0, 0, 1, 1],
        },
        {"truth": Y, "score": P, "cost": {"fp": 1e-300, "fn": 0}},
        {"truth": Y, "score": P, "cost": {"fp": 1e160, "fn": 1}},
        {"truth": [0, 1], "score": [0.3, 0.4], "weight": [1e-170, 1], "by": [0, 1]},
        {"truth": [0, 1], "score": [0.4, 0.7], "weight": [1, 1e-100], "by": [0, 1]},
        {"truth": [0, 1], "pred": [1, 0], "weight": [1, 1e-17]},
        {
            "truth": [0, 1],
            "pred": {"a": [1, 0], "b": [1, 0]},
            "cluster": [1, 0],
            "weight": [0.3, 1e-17],
        },
        {"truth": Y, "score": HARD * 1e300, "count": np.full(200, 10**9), "memory": 10**6},
        {"truth": [1, 2, 3, 4.5], "pred": [1, 2, 3, 5]},
    ],
)
def test_extreme_numbers_stay_in_range(arguments):
    report = evaluate(**arguments)
    assert "nan" not in str(report)
    for row in report.results.metrics:
        least, most = report.results.about[row.metric].bounds
        assert all(least <= end <= most for end in row[4:7] if end is not None), row


def test_arrow_ids_and_null_lists_of_scores_are_read():
    ids = pa.array([bytes([k % 50] * 16) for k in range(200)], pa.uuid())
    assert evaluate(Y, score=P, cluster=ids)["roc_auc"].value == AUC
    lists = pa.array([None, *np.c_[1 - P, P].tolist()])
    assert evaluate([1, *Y], score=lists, missing="drop")["roc_auc"].value == AUC
    with pytest.raises(InputError, match=r"no value in 1 of 201 rows \(first: row 0\)"):
        evaluate([1, *Y], score=lists)


def test_na_among_numbered_clusters_is_a_gap_and_among_names_is_a_name(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "label,pred,user,land\n0,0,1,FR\n1,0,NA,NA\n1,1,2,DE"
    )
    with pytest.raises(InputError, match=r"user has no value in 1 of 3 rows .*line 3"):
        evaluate(data=path, cluster="user")
    assert evaluate(data=path, cluster="land").results.rows == 3
