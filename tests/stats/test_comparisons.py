"""Verdicts fire when they should, and agree with their intervals and p-values."""

import numpy as np
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from fourfold import compare, evaluate


def verdicts(report):
    return {row.metric: row.verdict for row in report.results.differences}


def answers(random, truth, right):
    return np.where(random.random(len(truth)) < right, truth, (truth + 1) % 5)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    task=st.sampled_from([*samples.SETUPS, "skewed"]),
    rows=st.integers(12, 150),
    seed=st.integers(0, 10**6),
    extra=st.sampled_from([{}, {"weight": "w"}, {"cluster": "user"}]),
    confidence=st.sampled_from([0.8, 0.95, 0.99]),
)
def test_intervals_p_values_and_verdicts_agree(task, rows, seed, extra, confidence):
    make, arguments = samples.SETUPS["regression" if task == "skewed" else task]
    data = make(rows, seed)
    if task == "skewed":
        data |= {name: np.exp(data[name] / 10) for name in "yab"}
    elif task == "multiclass":
        arguments = arguments | {"labels": ["c0", "c1", "c2", "c3"]}
    arguments = arguments | extra | {"cost": None, "confidence": confidence}
    results = evaluate("y", data=data, **arguments).results
    for row in results.differences:
        if row.low is None:
            assert row.verdict == "unclear"
            continue
        clear, best = row.low > 0 or row.high < 0, results.about[row.metric].best
        assert row.low <= row.value <= row.high and clear == (row.p_value < 1 - confidence), row
        if best != "zero":
            better = (row.value > 0) == (best == "high")
            assert row.verdict == (("better" if better else "worse") if clear else "unclear"), row
    for row in results.metrics:
        if row.label is None and row.baseline is not None and row.low is not None:
            beaten = (row.model, row.metric) in results.above_baseline
            high = results.about[row.metric].best == "high"
            clears = row.low > row.baseline if high else row.high < row.baseline
            # Only a loss is paired with its baseline, which can show a lead all the same.
            assert beaten == clears if high else beaten >= clears, row
            if row.metric == "rmse":
                assert beaten == ((row.model, "r2") in results.above_baseline)


@pytest.mark.parametrize("wild", [[1e4], [1e12], [1e6, 3e5], [1e9, 1e7, 1e5, 1e4, 1e3]])
@pytest.mark.parametrize("extra", [None, "weight", "cluster"])
def test_wild_rows_hide_no_drop(wild, extra):
    random = np.random.default_rng(0)
    y = random.normal(100, 20, 5000)
    old, new = y + random.normal(size=5000), y + 1.2 * random.normal(size=5000)
    new[: len(wild)] = wild
    options = {extra: random.integers(1, 500, 5000)} if extra else {}
    for models, verdict in (
        ({"old": old, "new": new}, "worse"),
        ({"new": new, "old": old}, "better"),
    ):
        found = verdicts(evaluate(y, models, **options))
        assert {found[name] for name in ("mae", "rmse", "r2", "wape")} == {verdict}


def test_a_wild_row_alone_is_no_proof():
    random, clear = np.random.default_rng(0), 0
    for _ in range(200):
        old, new = random.normal(size=(2, 300))
        new[0] = 1e5
        clear += (
            verdicts(evaluate(np.zeros(300), {"old": old, "new": new}, task="regression"))["mae"]
            != "unclear"
        )
    assert clear <= 10


def test_one_row_of_a_rare_class_neither_hides_a_drop_nor_makes_one():
    random = np.random.default_rng(0)
    y = random.integers(5, size=5000)
    old, new = answers(random, y, 0.9), answers(random, y, 0.85)
    y[0] = old[0] = new[0] = 5
    found = verdicts(evaluate(y, {"old": old, "new": new}))
    assert found["f1_macro"] == found["balanced_accuracy"] == "worse"
    assert verdicts(evaluate(y, {"old": old, "new": np.r_[0, old[1:]]}))["f1_macro"] == "unclear"


def test_rounding_is_no_difference_and_no_lead():
    y = np.random.default_rng(0).lognormal(size=5000)
    for constant, name in (np.median(y), "mae"), (y.mean(), "rmse"), (y.mean(), "r2"):
        models = {"a": np.full(5000, constant), "b": np.full(5000, np.nextafter(constant, 9))}
        report = evaluate(y, models)
        assert not {("a", name), ("b", name)} & set(report.results.above_baseline)
        assert set(verdicts(report).values()) == {"unclear"}


def test_pass_rates_are_compared_by_mcnemars_test():
    report = evaluate(grade={"a": [1, 0, 1, 0], "b": [0, 1, 1, 0]}, count=[15, 19, 30, 36])
    assert report.results.differences[0].p_value == approx(0.60759136127308)


def test_runs_on_different_rows_match_newcombe_1998():
    runs = {
        name: {"grade": np.arange(rows) < right}
        for name, right, rows in (("a", 48, 80), ("b", 56, 70))
    }
    (found,) = compare(runs, grade="grade").results.differences
    assert (found.low, found.high, found.verdict) == (
        approx(0.0524, abs=5e-5),
        approx(0.3339, abs=5e-5),
        "better",
    )


def test_a_regressions_two_chances_to_beat_a_constant_share_the_level():
    """Some leads are clear on RMSE alone, and not once MAE has had a try as well."""
    seen = set()
    for seed in range(60):
        random = np.random.default_rng(seed)
        pred = 0.25 * random.normal(size=300)
        report = evaluate(pred + random.normal(size=300), pred)
        either, *each = report.require(*(f"beats-baseline{m}" for m in ("", ":rmse", ":mae")))
        seen.add((either.passed, any(check.passed for check in each)))
    assert seen == {(True, True), (False, True), (False, False)}
