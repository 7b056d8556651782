"""Observed against expected, and the finding that probabilities are off."""

import numpy as np
import pytest
import samples
from pytest import approx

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
    assert "rows given about" in said(evaluate(y, score=flat))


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
