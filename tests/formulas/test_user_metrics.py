"""The caller's own metrics are as complete as the built-in ones."""

import math
import pickle

import numpy as np
import pytest
import samples
from pytest import approx
from sklearn import metrics as sk

import fourfold
from fourfold import Evaluator, InputError, evaluate


@fourfold.metric(best="low")
def overshoot(truth, pred):
    """How far predictions go over."""
    return np.maximum(pred - truth, 0)


@fourfold.metric(best="high")
def profit(tp, fp, fn, tn):
    return (40 * tp - 5 * fp) / (tp + fp + fn + tn)


def own(function, best="low", **facts):
    return fourfold.metric(best=best, name="own", **facts)(function)


def ends(row):
    return row.value, row.low, row.high


def gaps(report):
    return {row.metric: (row.value, row.low, row.high) for row in report.results.differences}


@pytest.mark.parametrize("extra", [{}, {"weight": "w"}, {"cluster": "user"}])
def test_a_function_of_a_row_matches_its_built_in_twin(extra):
    twin = own(lambda truth, pred: pred - truth, "zero")
    options = {"data": samples.regression(), "metrics": ["bias", twin], "by": "site"}
    report = evaluate("y", ["a", "b"], **options, **extra)
    for key in None, {"site": "west"}:
        assert ends(report.get("own", "b", slice=key)) == approx(
            ends(report.get("bias", "b", slice=key))
        )
    assert gaps(report)["own"] == approx(gaps(report)["bias"])


@pytest.mark.parametrize("extra", [{}, {"weight": "w"}, {"cluster": "user"}])
@pytest.mark.parametrize(
    "function",
    [
        lambda tp, fn: tp / (tp + fn),
        lambda tp, fn: abs(tp) / max(tp + fn, 1e-9),
        lambda tp, fn: math.sqrt(tp * tp) / (tp + fn) if tp else 0,
        lambda tp, fn: np.where(tp > 0, 1 - np.maximum(fn, 0) / (tp + fn), 0),
    ],
)
def test_a_function_of_the_cells_is_as_noisy_as_its_twin_however_written(function, extra):
    options = {"data": samples.binary(3000), "metrics": ["recall", own(function, "high")]}
    report = evaluate("y", score=["a", "b"], **options, **extra)
    assert ends(report["own", "a"]) == approx(ends(report["recall", "a"]), abs=0.005)
    assert gaps(report)["own"] == approx(gaps(report)["recall"], abs=0.001)


def test_a_function_of_the_cells_has_the_better_constant_as_its_baseline():
    data = samples.binary()
    report = evaluate(
        data["y"], {"model": data["a"] >= 0.15, "all": np.ones(400)}, metrics=[profit]
    )
    assert report["profit", "model"].baseline == approx(report["profit", "all"].value)
    assert ("all", "profit") not in report.results.above_baseline


def test_an_empty_cell_still_leaves_room_for_a_row():
    found = evaluate([1] * 3 + [0] * 97, [0] * 100, metrics=[profit])["profit"]
    assert found.low < found.value == 0 and found.high > 40 / 100


def test_a_function_of_a_row_gets_labels_as_they_are_written():
    data = samples.multiclass()
    wrong = own(lambda truth, pred: (truth == "c0") & (pred != truth))
    found = evaluate("y", score="pa", data=data, metrics=[wrong])["own"]
    assert found.low < found.value == approx(np.mean((data["y"] == "c0") & (data["a"] != "c0")))


def test_a_function_of_a_score_gets_probabilities_even_from_logits():
    data = samples.binary()
    logits, brier = 4 * data["a"] - 2, own(lambda truth, score: (truth - score) ** 2)
    found = evaluate(data["y"], logits=logits, metrics=[brier])["own"]
    assert found.value == approx(sk.brier_score_loss(data["y"], 1 / (1 + np.exp(-logits))))


def test_rules_and_descriptions_know_it():
    report = evaluate([1.5, 2, 3], [2.5, 2, 1], metrics=[overshoot])
    assert report.require("overshoot<=0.34") and not report.require("overshoot<=0.33")
    assert report.results.about["overshoot"].meaning == "How far predictions go over."
    assert overshoot(np.array([1]), np.array([3])) == 2


def test_it_travels_with_an_evaluator_but_not_in_a_file(tmp_path):
    data = samples.regression()
    stream = Evaluator("regression", metrics=[overshoot, "mae"]).update(
        data["y"][:200], data["a"][:200]
    )
    stream.save(tmp_path / "half.tally")
    assert b"maximum" not in (tmp_path / "half.tally").read_bytes()
    whole = evaluate(data["y"], data["a"], metrics=[overshoot])["overshoot"]
    loaded = Evaluator.load(tmp_path / "half.tally", metrics=[overshoot])
    for copy in pickle.loads(pickle.dumps(stream)), loaded:
        copy.update(data["y"][200:], data["a"][200:])
        assert ends(copy.report()["overshoot"]) == approx(ends(whole))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda truth, pred: np.mean(pred - truth), "one number for each of 4 rows, but gave 0.5"),
        (lambda truth, pred: None, "one number for each"),
        (lambda truth, pred: (pred - truth)[:2], r"gave shape \(2,\)"),
        (lambda truth, pred: pred.astype(str), "one number for each"),
        (lambda truth, pred: max(pred - truth, 0), "raised ValueError.*np.maximum"),
        (lambda truth, pred: np.subtract(pred, truth, out=pred), "read-only"),
        (lambda truth, pred: pred / truth, "gives inf for the truth 0.0 and the prediction 1.0"),
        (lambda truth, pred: pred - truth.mean(), "when the other rows change"),
        (lambda truth, pred, weight: pred, r"takes \(truth, pred, weight\)"),
        (lambda tp, misses: tp, r"takes \(tp, misses\)"),
    ],
)
def test_bad_functions_of_a_row_are_named(function, message):
    with pytest.raises(InputError, match=message):
        evaluate([0, 1.5, 2.5, 7], [1, 2.5, 2.5, 7], metrics=[own(function)])


def test_a_bad_function_of_the_cells_is_named_and_an_undefined_one_is_not():
    with pytest.raises(InputError, match="own raised TypeError"):
        evaluate([0, 1], [0, 1], metrics=[own(lambda tp, fp: (tp, fp))])
    logged = own(lambda tp, fp: math.log(fp))
    assert evaluate([0, 1], [0, 1], metrics=["f1", logged])["own"].value is None


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: fourfold.metric(overshoot), "needs best="),
        (lambda: fourfold.metric(best="min"), "not 'min'"),
        (lambda: fourfold.metric(best="low", bounds=(1, 0)), "is no range"),
        (lambda: fourfold.metric(best="low")(lambda truth, pred: 0), "Pass name="),
        (lambda: fourfold.metric(best="low", name="mae")(overshoot), "built-in metric"),
        (lambda: evaluate([1], [1], metrics=[ends]), "put @fourfold.metric"),
    ],
)
def test_bad_declarations_are_refused(declare, message):
    with pytest.raises(InputError, match=message):
        declare()


def test_scikit_learns_functions_stand_for_the_metrics_of_their_names():
    report = evaluate([0, 1, 1], [0, 1, 0], metrics=[sk.f1_score, sk.matthews_corrcoef])
    assert list(report.results.about)[:2] == ["f1", "mcc"]
