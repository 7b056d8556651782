"""Observed against expected, and the finding that probabilities are off."""

import numpy as np
import pytest
import samples
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit

from fourfold import evaluate


def said(report):
    return " ".join(f.message for f in report.findings if f.code == "miscalibrated")


def drawn(rows, shift, seed=0):
    random = np.random.default_rng(seed)
    z = 1.5 * random.normal(size=rows) + shift
    return random.random(rows) < 1 / (1 + np.exp(-z)), z


def classes(rows, seed=0):
    random = np.random.default_rng(seed)
    z = 2 * random.normal(size=(rows, 8))
    return (z + random.gumbel(size=z.shape)).argmax(axis=1), z


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def test_totals_and_their_interval():
    y, z = drawn(20_000, -3)
    p = 0.78 / (1 + np.exp(-z))
    report = evaluate(y, score=p)
    (totals,) = report.to_dict()["calibration"]
    assert (totals["observed"], totals["expected"]) == approx((y.sum(), p.sum()))
    assert totals["ratio"] == approx(y.sum() / p.sum())
    half = 1.96 * (y - p).std() * 20_000**0.5 / p.sum()
    assert (totals["high"] - totals["low"]) / 2 == approx(half, rel=0.02)
    assert f"{1 - p.sum() / y.sum():.1%} too low" in said(report)


@pytest.mark.parametrize("shift", [0, -3, -5, 4])
def test_right_probabilities_raise_nothing(shift):
    for seed in range(10):
        y, z = drawn(5000, shift, seed)
        assert not said(evaluate(y, score=1 / (1 + np.exp(-z))))


def test_too_high_is_told_from_too_low():
    y, z = drawn(20_000, -3)
    assert "too high" in said(evaluate(y, score=1 / (1 + np.exp(-z - 0.3))))
    assert "far too low" not in said(evaluate(y, score=1 / (1 + np.exp(-z + 0.3))))
    assert said(evaluate(y, score=np.zeros(20_000)))


def test_a_clear_but_tiny_error_raises_nothing():
    y, z = drawn(500_000, -1)
    report = evaluate(y, score=0.97 / (1 + np.exp(-z)))
    assert report.results.calibration[0].low > 1 and not said(report)


def test_a_right_total_does_not_hide_wrong_rare_probabilities():
    y, z = drawn(100_000, -7)
    flat = np.exp(z / 3) * y.sum() / np.exp(z / 3).sum()
    assert flat.max() < 0.1
    assert "too close together" in said(evaluate(y, score=flat))


def test_a_right_total_and_slope_do_not_hide_one_wrong_range():
    random = np.random.default_rng(0)
    p = random.random(20_000)
    y = random.random(20_000) < p + 0.3 * ((abs(p - 0.45) < 0.05) * 1 - (abs(p - 0.55) < 0.05))
    assert "rows given about" in said(evaluate(y, score=p))


def test_copies_in_a_cluster_are_not_more_evidence():
    found = []
    for seed in range(10):
        y, z = drawn(300, -2, seed)
        rows = np.arange(300).repeat(50)
        p = 1 / (1 + np.exp(-z[rows]))
        found.append([bool(said(evaluate(y[rows], score=p, cluster=c))) for c in (None, rows)])
    assert np.sum(found, axis=0)[0] >= 5 and np.sum(found, axis=0)[1] == 0


@pytest.mark.parametrize("memory", [2**31, 10**6])
@pytest.mark.parametrize(
    ("factor", "word"), [(3, "overconfident"), (0.5, "underconfident"), (1, "")]
)
def test_the_likeliest_of_many_classes(factor, word, memory):
    y, z = classes(30_000)
    p = softmax(factor * z)
    report = evaluate(y, score=p, memory=memory)
    right, top = p.argmax(axis=1) == y, p.max(axis=1)
    exact = abs(np.bincount(np.minimum(10 * top, 9).astype(int), right - top)).sum() / len(y)
    assert (report["ece"].bound is None) == (memory > 10**6)
    assert report["ece"].value == approx(exact, abs=report["ece"].bound or 1e-12)
    (totals,) = report.results.calibration
    assert (totals.observed, totals.expected) == approx((right.sum(), top.sum()), rel=1e-3)
    assert word in said(report) and bool(said(report)) == bool(word)


def test_a_point_or_two_of_modesty_raises_nothing():
    report = evaluate(data=samples.EXAMPLES / "digits_multiclass_text.csv", score="proba_a_*")
    assert report.results.calibration[0].low > 1 and not said(report)


def test_logits_are_judged_as_their_probabilities():
    y, z = classes(3000)
    assert evaluate(y, logits=3 * z)["ece"].value == approx(
        evaluate(y, score=softmax(3 * z))["ece"].value
    )


def test_scores_that_are_no_probabilities_have_no_calibration():
    y, z = drawn(500, 0)
    assert evaluate(y, score=z).to_dict()["calibration"] == []


@pytest.mark.parametrize("columns", [1, 3])
def test_past_the_memory_budget_clusters_neither_hide_nor_invent_a_fault(columns):
    random, cluster = np.random.default_rng(0), np.arange(200_000) // 20
    p = random.dirichlet([1, 1, 1], 10_000)
    y = (p.cumsum(1) < random.random((10_000, 1))).sum(1)[cluster]
    off = p**1.5 / (p**1.5).sum(1, keepdims=True)
    if columns == 1:
        y, p, off = y == 0, p[:, 0], 0.8 * p[:, 0]
    for score, found in (p, False), (off, True):
        report = evaluate(y, score=score[cluster], cluster=cluster, memory=10**6)
        assert "memory budget" in " ".join(report.results.setup)
        assert bool(said(report)) == found


def slope_of(y, **given):
    return evaluate(y, metrics=["calibration_slope"], **given)["calibration_slope"]


@pytest.mark.parametrize(
    ("factor", "words"), [(1.5, "too extreme"), (0.65, "too close together"), (1, "")]
)
def test_a_slope_that_is_off_is_found_on_a_thousand_rows(factor, words):
    messages = []
    for seed in range(20):
        y, z = drawn(1000, 0, seed)
        messages.append(said(evaluate(y, score=expit(factor * z))))
    assert sum(words in message and bool(message) == bool(words) for message in messages) >= 18


def test_a_slope_that_is_clearly_but_harmlessly_off_raises_nothing():
    y, z = drawn(200_000, 0)
    slight = evaluate(y, score=expit(1.1 * z))
    assert slight.results.calibration[0].slope_high < 1 and not said(slight)
    narrow = evaluate(y, score=expit(0.03 * np.random.default_rng(1).normal(size=len(y))))
    assert narrow.results.calibration[0].slope_high < 1 and not said(narrow)


@pytest.mark.parametrize("design", ["plain", "weight", "cluster", "ties", "float32"])
@pytest.mark.parametrize("rows", [100, 7000, 100_000])
def test_the_table_s_slope_is_the_metric_s(rows, design):
    y, z = drawn(rows, -2)
    z = z.round() if design == "ties" else z
    given = {
        "weight": {"weight": np.random.default_rng(1).lognormal(size=rows)},
        "cluster": {"cluster": z.argsort().argsort() // 5},
    }.get(design, {}) | {"score": expit(1.2 * z).astype("f4" if design == "float32" else "f8")}
    exact, (row,) = slope_of(y, **given), evaluate(y, **given).to_dict()["calibration"]
    limits = row["slope"], row["slope_low"], row["slope_high"]
    assert limits == approx((exact.value, exact.low, exact.high), abs=2e-4)


@pytest.mark.parametrize("role", ["score", "logits"])
def test_the_slope_and_its_interval_are_statsmodels(role):
    y, z = drawn(3000, -4)
    fit = sm.Logit(y, sm.add_constant(2 * z + 3)).fit(disp=0, cov_type="HC0")
    slope = slope_of(y, **{role: 2 * z + 3 if role == "logits" else expit(2 * z + 3)})
    assert (slope.value, slope.low, slope.high) == approx((fit.params[1], *fit.conf_int()[1]))


def test_probabilities_of_0_and_1_have_no_logit_and_are_left_out():
    y, z = drawn(500, 0)
    sure = slope_of(np.r_[y, 0, 1, 0, 1], score=np.r_[expit(z), 0, 0, 1, 1])
    assert sure.value == approx(slope_of(y, score=expit(z)).value)


@pytest.mark.parametrize(
    "score",
    [
        [0.3] * 4,
        [0.1, 0.2, 0.6, 0.9],
        [0.9, 0.8, 0.2, 0.1],
        [0.1, 0.5, 0.5, 0.9],
        [0.5, 0.5, 0.5, 0.9],
    ],
)
def test_constant_or_separating_scores_have_no_slope(score):
    assert slope_of([0, 0, 1, 1], score=score).value is None
    assert evaluate([0, 0, 1, 1], score=score).results.calibration[0].slope is None


def test_past_the_memory_budget_the_slope_is_within_its_bound():
    y, z = drawn(200_000, -2)
    reduced = slope_of(y, score=expit(2 * z), memory=10**6)
    assert abs(reduced.value - slope_of(y, score=expit(2 * z)).value) <= reduced.bound < 0.002


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (2, 1, "better"),
        (0.5, 1, "better"),
        (1, 2, "worse"),
        (1, 0.5, "worse"),
        (1.25, 5 / 6, "different"),
    ],
)
def test_the_slope_nearer_1_is_the_better(old, new, verdict):
    y, z = drawn(5000, -1)
    score = {"old": expit(old * z), "new": expit(new * z)}
    report = evaluate(y, score=score, metrics=["calibration_slope"])
    assert report.results.differences[0].verdict == verdict
    assert bool(report.require("no-regression")) == (verdict != "worse")
