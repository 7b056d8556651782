"""What mistakes cost, how sure that is, and the costs that are refused."""

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx

from fourfold import InputError, evaluate
from fourfold.stats.priced import _folds

CLAIMS = pd.read_csv(samples.EXAMPLES / "randhie_big_claim_binary.csv")
PRICED = {"data": CLAIMS, "cost": {"fp": 5, "fn": "amount"}}
TRUTH, SCORE = [0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]


def cheapest(report):
    return report.results.thresholds[0]


def gap(report):
    return next(row for row in report.results.differences if row.metric == "cost")


def test_one_dear_miss_does_not_pull_the_held_out_interval_down():
    best = cheapest(evaluate(score="score_a", **PRICED))
    assert 0.8 * best.cost < best.held_out_low < best.held_out_cost


def test_renumbering_clusters_moves_neither_the_cost_nor_the_choice():
    reports = [
        evaluate(score=["score_a", "score_b"], cluster=CLAIMS.person + offset, **PRICED)
        for offset in (0, 1, 2, 3, 1000, 12345)
    ]
    for model in "score_a", "score_b":
        costs = [report["cost", model].value for report in reports]
        assert max(costs) < 1.05 * min(costs)
    assert len({report.results.answer for report in reports}) == 1
    assert {(gap(report).value > 0, gap(report).verdict) for report in reports} == {
        (True, "unclear")
    }


def test_any_two_blocks_share_a_fold_equally_often():
    together = (_folds().T @ _folds())[:125, :125]
    assert set(np.diag(together)) == {31}
    assert set(together[~np.eye(125, dtype=bool)]) == {6}


def test_the_held_out_cost_is_that_of_repeated_cross_validation():
    data, random = samples.binary(300), np.random.default_rng(0)
    y, score, totals = data["y"] == 1, data["a"], []
    stake = np.where(y, data["amount"], 4)
    cuts = np.append(np.unique(score[y]), np.inf)[::-1]
    paid = stake * ((score >= cuts[:, None]) != y)
    for _ in range(400):
        held = random.permutation(300) % 5 == np.arange(5)[:, None]
        totals.append((paid[(paid @ ~held.T).argmin(axis=0)] * held).sum())
    best = cheapest(evaluate(y, score=score, cost={"fp": 4, "fn": data["amount"]}))
    assert best.cost == paid.sum(axis=1).min()
    assert best.held_out_cost == approx(np.mean(totals), rel=0.03)
    assert best.held_out_cost > 1.05 * best.cost


def test_copies_in_a_cluster_do_not_vouch_for_each_other():
    copies, options = np.arange(len(CLAIMS)).repeat(5), PRICED | {"score": "score_b"}
    once = evaluate(**options)["cost"].value
    options["data"] = CLAIMS.iloc[copies]
    assert evaluate(cluster=copies, **options)["cost"].value == approx(5 * once, rel=0.06)
    assert evaluate(cluster=False, **options)["cost"].value < 0.93 * 5 * once


def test_the_cost_is_that_of_given_decisions_or_else_of_the_cheapest_threshold():
    free, fixed = (evaluate(score="score_a", threshold=t, **PRICED) for t in (None, 0.5))
    assert free["cost"].value == cheapest(free).held_out_cost
    assert fixed["cost"].value == fixed.results.costs[0].cost == approx(543_452.26)
    assert free["cost"].baseline == fixed["cost"].baseline == 33_295


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_difference_in_cost_has_the_noise_of_its_rows(weight):
    data = samples.binary(20_000)
    y, w = data["y"] == 1, data["w"] if weight else 1
    flags = {model: data[model] > 0.5 for model in "ab"}
    old, new = (w * np.where(y, data["amount"], 7) * (own != y) for own in flags.values())
    cost = {"fp": 7, "fn": "amount"}
    report = evaluate("y", flags, data=data, weight=weight, cost=cost, cluster=False)
    found, change = gap(report), new - old
    assert (found.value, found.verdict) == (approx(change.sum()), "worse")
    assert found.high - found.value == approx(1.96 * change.std() * 20_000**0.5, rel=0.02)
    cost = report["cost", "a"]
    assert cost.high - cost.low == approx(2 * 1.96 * old.std() * 20_000**0.5, rel=0.08)


def test_a_matrix_prices_the_difference_between_many_classes():
    y = np.arange(3000) % 3
    near, far = np.where(np.arange(3000) < 600, [y | 1, 2 - 2 * (y > 0)], y).clip(0, 2)
    prices = np.array([[0, 1, 9], [1, 0, 1], [9, 1, 0]])
    report = evaluate(y, {"near": near, "far": far}, cost=prices, task="multiclass")
    assert gap(report).value == prices[y, far].sum() - prices[y, near].sum()
    assert gap(report).verdict == "worse"
    assert report["cost", "near"].baseline == 2000


@pytest.mark.parametrize("extra", [{}, {"cluster": "user"}, {"threshold": 0.3}, {"memory": 10**6}])
def test_a_model_costs_what_its_copy_does(extra):
    data = samples.binary(2000)
    scores = {"old": data["a"], "new": data["a"]}
    found = gap(evaluate("y", score=scores, data=data, cost={"fp": 2, "fn": "amount"}, **extra))
    assert (found.value, found.verdict) == (0, "unclear")


@pytest.mark.parametrize(
    "options",
    [
        {"cost": {"fp": 1e307, "fn": 1}},
        {"cost": {"fp": 1, "fn": [1, 1, 1, 1e307]}},
        {"cost": [[0, 1e307], [1, 0]]},
        {"cost": {"fp": 1e40, "fn": 1e40}, "weight": [1e280] * 4},
    ],
)
def test_costs_that_would_overflow_are_refused(options):
    with pytest.raises(InputError, match=r"overflow|too large"):
        evaluate(TRUTH, score=SCORE, **options)


@pytest.mark.parametrize("threshold", [0.5, None])
def test_a_model_that_breaks_even_is_seldom_said_to_save(threshold):
    """It finds nearly every positive, so the luck is in what flagging nothing would cost."""
    random = np.random.default_rng(0)

    def saves(miss):
        risky = random.random(3000) < 0.2
        y = random.random(3000) < np.where(risky, 0.1, 0.001)
        report = evaluate(y, score=0.1 + risky / 2, threshold=threshold, cost={"fp": 1, "fn": miss})
        beaten, cost = bool(report.require("beats-baseline:cost")), report["cost"]
        assert beaten == (cost.high < cost.baseline) == report.results.answer.startswith("Use")
        return beaten

    assert sum(saves(9) for _ in range(100)) <= 5
    assert all(saves(25) for _ in range(10))


def test_past_the_memory_budget_clusters_still_widen_the_held_out_cost():
    random, cluster = np.random.default_rng(0), np.arange(200_000) // 8
    z = 1.5 * random.normal(size=25_000) - 2
    y = (random.logistic(size=25_000) < z)[cluster]
    score = z[cluster] + random.normal(0, 0.1, len(y))
    options = {"score": score, "cost": {"fp": 1, "fn": 8}, "cluster": cluster}
    exact, reduced = (evaluate(y, memory=size, **options) for size in (10**9, 10**6))
    assert "memory budget" in " ".join(reduced.results.setup)
    ours, theirs = (own["cost"].high - own["cost"].low for own in (reduced, exact))
    assert 0.8 * theirs < ours < 3 * theirs
    assert reduced.results.answer.startswith("Use the model")
