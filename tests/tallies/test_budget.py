"""Past the memory budget, values stay within their stated bound and memory stops growing."""

import numpy as np
import pytest
import samples

from fourfold import Evaluator, evaluate
from fourfold.tallies import budget

SHAPES = {
    "spread": lambda s, random: s,
    "one tight cluster": lambda s, random: np.where(
        random.random(len(s)) < 0.95, 0.5 + s * 1e-7, s
    ),
    "heavy ties": lambda s, random: np.where(s < 0.3, 0.1, s),
}


def streamed(task, batches, **options):
    state = Evaluator(task, memory=1, **options)
    for batch in batches:
        state.update(**batch)._caught_up().state()
    return state


def scores(rows, shape="spread"):
    random = np.random.default_rng(0)
    truth = (random.random(rows) < 0.2).astype(int)
    return truth, SHAPES[shape](1 / (1 + np.exp(1 - random.normal(truth))), random), random


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_bound_holds_even_for_a_coarse_sketch(shape, weighted, monkeypatch):
    monkeypatch.setattr(budget, "_MOST_POINTS", 256)
    truth, score, random = scores(40_000, shape)
    order = score.argsort() if weighted else np.arange(len(score))
    columns = {"truth": truth, "score": score} | (
        {"weight": random.lognormal(size=40_000)} if weighted else {}
    )
    exact = evaluate(**columns)
    report = streamed(
        "binary", [samples.take(columns, rows) for rows in np.split(order, 20)]
    ).report()
    for name in ("roc_auc", "average_precision", "ece"):
        assert report[name].bound > 0
        assert abs(report[name].value - exact[name].value) <= report[name].bound
    assert report["roc_auc"].bound < 0.03
    assert report["roc_auc"].low < exact["roc_auc"].low - report["roc_auc"].bound / 2
    for name in ("f1", "log_loss"):
        assert report[name][4:] == pytest.approx(exact[name][4:])


def test_auc_stays_within_1e_4_in_a_tight_cluster():
    truth, score, _ = scores(1_200_000, "one tight cluster")
    found = streamed("binary", [{"truth": truth, "score": score}]).report()["roc_auc"]
    exact = evaluate(truth, score=score)
    assert abs(found.value - exact["roc_auc"].value) <= found.bound <= 1e-4


def test_memory_follows_the_logarithm_of_the_rows(monkeypatch):
    monkeypatch.setattr(budget, "_MOST_POINTS", 256)
    truth, score, _ = scores(255 * 2000)
    batches = [{"truth": truth[i::255], "score": score[i::255]} for i in range(255)]
    ranks = streamed("binary", batches)._caught_up().state().whole.ranks
    assert not ranks.chunks
    assert max(sum(len(run.score) for run in runs) for runs in ranks.runs.values()) <= 12 * 512


def test_medians_and_comparisons_go_on_past_the_budget(monkeypatch):
    monkeypatch.setattr(budget, "_MOST_POINTS", 256)
    data = samples.regression(20_000)
    arguments = {"truth": "y", "pred": ["a", "b"], "by": "site"}
    batches = [arguments | {"data": samples.take(data, slice(i, None, 5))} for i in range(5)]
    report, exact = streamed("regression", batches).report(), evaluate(data=data, **arguments)
    found = report["median_ae", "a"]
    assert abs(found.value - exact["median_ae", "a"].value) <= found.bound < 0.1
    assert report["mae", "a"].baseline == pytest.approx(exact["mae", "a"].baseline, 1e-4)
    assert [d.verdict for d in report.results.differences] == [
        d.verdict for d in exact.results.differences
    ]
    assert 1900 < len(report.results.scatters[0].actual) < 2100
