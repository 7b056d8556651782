"""Past the memory budget, the state keeps to it, and values keep within their stated bound."""

import math
from pathlib import Path

import numpy as np
import pytest
import samples

from fourfold import Evaluator, evaluate
from fourfold.tallies import budget

MEGABYTE = 1_000_000
SHAPES = {
    "spread": lambda s, random: s,
    "one tight cluster": lambda s, random: np.where(
        random.random(len(s)) < 0.95, 0.5 + s * 1e-7, s
    ),
    "heavy ties": lambda s, random: np.where(s < 0.3, 0.1, s),
    "float32": lambda s, random: s.astype(np.float32),
}


@pytest.fixture
def no_floor(monkeypatch):
    """So that a few rows are past the budget, and the sketch is coarse."""
    monkeypatch.setattr(budget, "LEAST_MEMORY", 1)


def streamed(task, batches, **options):
    state = Evaluator(task, **options)
    for batch in batches:
        state.merge(Evaluator(task, **options).update(**batch))
    return state


def scores(rows, shape="spread", share=0.2, seed=0):
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < share).astype(int)
    return truth, SHAPES[shape](1 / (1 + np.exp(1 - random.normal(truth))), random), random


def many_classes(rows, classes, lifts):
    random = np.random.default_rng(0)
    truth, noise = random.integers(classes, size=rows), random.normal(size=(rows, classes))
    odds = {name: np.exp(noise + lift * np.eye(classes)[truth]) for name, lift in lifts.items()}
    return truth, {name: own / own.sum(1, keepdims=True) for name, own in odds.items()}


def saved_size(state, folder):
    state.save(folder / "x.tally")
    return (folder / "x.tally").stat().st_size


def assert_bounded(report, exact):
    for ours, theirs in zip(report.results.metrics, exact.results.metrics, strict=True):
        if theirs.value is not None:
            assert abs(ours.value - theirs.value) <= (ours.bound or 0) + 1e-7, ours


def width(measure):
    return measure.high - measure.low


def difference(report, metric):
    return next(row for row in report.results.differences if row.metric == metric)


@pytest.mark.usefixtures("no_floor")
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("memory", [1500, 20_000])
def test_the_bound_holds_even_for_a_coarse_sketch(shape, weighted, memory):
    truth, score, random = scores(20_000, shape)
    order = score.argsort() if weighted else np.arange(len(score))
    columns = {"truth": truth, "score": score}
    columns |= {"weight": random.lognormal(size=20_000)} if weighted else {}
    batches = [samples.take(columns, rows) for rows in np.split(order, 20)]
    report, exact = streamed("binary", batches, memory=memory).report(), evaluate(**columns)
    assert_bounded(report, exact)
    assert 0 < report["roc_auc"].bound < (0.01 if memory > 1500 else 1)
    for name in ("f1", "log_loss"):
        assert report[name].bound is None


def test_merging_in_a_tree_hardly_adds_to_the_bound():
    truth, score, _ = scores(2_400_000, "one tight cluster")
    parts = [
        Evaluator("binary", memory=MEGABYTE).update(truth[i::16], score=score[i::16])
        for i in range(16)
    ]
    while len(parts) > 1:
        parts = [one.merge(other) for one, other in zip(parts[::2], parts[1::2], strict=True)]
    found, exact = parts[0].report()["roc_auc"], evaluate(truth, score=score)["roc_auc"]
    assert abs(found.value - exact.value) <= found.bound <= 1e-4


def test_average_precision_of_a_rare_class_stays_tight():
    truth, score, _ = scores(1_000_000, share=0.001)
    found = evaluate(truth, score=score, memory=MEGABYTE)["average_precision"]
    exact = evaluate(truth, score=score)["average_precision"]
    assert abs(found.value - exact.value) <= found.bound < width(exact) / 4


@pytest.mark.parametrize(
    ("classes", "models", "slices"), [(2, 1, 0), (2, 8, 40), (300, 2, 0), (20, 1, 30), (300, 1, 30)]
)
def test_the_budget_holds_in_the_saved_file(classes, models, slices, tmp_path):
    rows = 600_000 // (classes * models) + 2000
    truth, proba = many_classes(rows, classes, {f"m{i}": 1 + i / 9 for i in range(models)})
    by = {"by": {"site": np.arange(rows) % slices}} if slices else {}
    options = {"labels": range(classes), "memory": MEGABYTE}
    answers = {name: own.argmax(1) for name, own in proba.items()}
    counts, state = Evaluator("multiclass", **options), Evaluator("multiclass", **options)
    for _ in range(2):
        counts.update(truth, answers, **by)
        state.update(truth, score=proba, **by)
        sums = 2000 * models * (slices + 1)
        assert saved_size(state, tmp_path) <= MEGABYTE + saved_size(counts, tmp_path) + sums
    once = evaluate(truth, score=proba, task="multiclass", labels=range(classes))
    found = state.report()["roc_auc", "m0"]
    assert abs(found.value - once["roc_auc", "m0"].value) <= found.bound < 0.2


def test_a_slice_that_fits_its_share_stays_exact():
    truth, score, _ = scores(300_000)
    site = np.where(np.arange(300_000) < 500, "small", "large")
    report, exact = (evaluate(truth, score=score, by=site, memory=m) for m in (MEGABYTE, None))
    assert_bounded(report, exact)
    areas = [row for row in report.results.metrics if row.metric == "roc_auc" and row.slice]
    assert [row.bound is None for row in areas] == [False, True]


def test_a_budget_below_the_floor_is_refused():
    with pytest.raises(ValueError, match="in bytes"):
        evaluate([0, 1], score=[0.2, 0.7], memory=5)


@pytest.mark.usefixtures("no_floor")
@pytest.mark.parametrize("task", samples.SETUPS)
def test_slices_without_room_lose_only_what_needs_their_scores(task):
    make, arguments = samples.SETUPS[task]
    data = make(4000)
    arguments = arguments | {"data": data, "by": {"part": np.arange(4000) % 100}}
    report, exact = evaluate("y", memory=30_000, **arguments), evaluate("y", **arguments)
    assert "no room for the scores of 100 slices" in " ".join(str(report).split())
    for ours, theirs in zip(report.results.metrics, exact.results.metrics, strict=True):
        if ours.slice and ours.metric in ("roc_auc", "median_ae"):
            assert ours.value is None
        elif ours.metric in ("accuracy", "log_loss", "rmse"):
            assert ours.value == pytest.approx(theirs.value)


@pytest.mark.usefixtures("no_floor")
def test_a_report_without_room_for_any_scores_says_so():
    truth, proba = many_classes(500, 100, {"a": 2})
    report = evaluate(truth, score=proba, labels=range(100), memory=10_000)
    assert report["roc_auc"].value is None
    assert "no room for the scores, so" in " ".join(str(report).split())


def test_many_classes_keep_a_tight_interval_and_a_clear_drop():
    truth, proba = many_classes(10_000, 200, {"old": 2, "new": 1.8})
    report, exact = (evaluate(truth, score=proba, memory=m) for m in (8 * MEGABYTE, None))
    assert_bounded(report, exact)
    assert 1 < width(report["roc_auc", "old"]) / width(exact["roc_auc", "old"]) < 2
    assert difference(report, "roc_auc").verdict == "worse"


@pytest.mark.parametrize("clustered", [False, True])
def test_close_models_are_still_paired(clustered):
    truth, old, random = scores(400_000, share=0.02)
    new = old + random.normal(0, 0.03, len(old))
    options = {"cluster": np.arange(len(old)) // 20} if clustered else {}
    models = {"old": old, "new": new}
    report, exact = (evaluate(truth, score=models, memory=m, **options) for m in (MEGABYTE, None))
    ours, theirs = difference(report, "roc_auc"), difference(exact, "roc_auc")
    assert ours.low < theirs.low < theirs.high < ours.high
    assert width(ours) < width(exact["roc_auc", "old"]) / 2


def test_clusters_still_widen_the_interval():
    truth, score, _ = scores(2000)
    rows = np.arange(200_000) % 2000  # each cluster is one row, a hundred times over
    found = evaluate(truth[rows], score=score[rows], cluster=rows, memory=MEGABYTE)["roc_auc"]
    assert 0.8 < width(found) / width(evaluate(truth, score=score)["roc_auc"]) < 1.4


@pytest.mark.parametrize("extra", [{}, {"weight": "w", "cluster": "user"}])
def test_medians_and_comparisons_go_on_past_the_budget(extra):
    data = samples.regression(100_000)
    arguments = {"truth": "y", "pred": ["a", "b"], "by": "site"} | extra
    batches = [arguments | {"data": samples.take(data, slice(i, None, 5))} for i in range(5)]
    report = streamed("regression", batches, memory=MEGABYTE).report()
    exact = evaluate(data=data, **arguments)
    assert_bounded(report, exact)
    assert 0 < report["median_ae", "a"].bound < 0.02
    assert math.isfinite(report["median_ae", "a"].low)
    assert report["mae", "a"].baseline == pytest.approx(exact["mae", "a"].baseline, 1e-4)
    assert [d.verdict for d in report.results.differences] == [
        d.verdict for d in exact.results.differences
    ]
    shown = report.results.scatters[0]
    assert 1900 < len(shown.actual) < 2100
    assert abs(shown.predicted - shown.actual).max() == exact["max_error", "a"].value


def test_scores_that_version_1_reduced_keep_their_value_and_their_bound(tmp_path):
    """The file holds `scores(6000)`, which the release reduced to 256 points in three batches."""
    state = Evaluator.load(Path(__file__).parent / "coarse_version_1.tally")
    assert state.report()["roc_auc"].value == pytest.approx(0.7559047936215909, abs=1e-12)
    rows = scores(6000)[:2]
    more = scores(200_000, "heavy ties", seed=1)[:2]
    truth, score = map(np.concatenate, zip(rows, more, strict=True))
    assert_bounded(state.report(), evaluate(rows[0], score=rows[1]))
    assert saved_size(state.update(more[0], score=more[1]), tmp_path) < MEGABYTE
    report = Evaluator.load(tmp_path / "x.tally").report()
    assert_bounded(report, evaluate(truth, score=score))
    assert report["roc_auc"].bound < 0.001
