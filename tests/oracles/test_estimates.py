"""Values, limits, differences and p-values on all rows equal the references to nine digits."""

from dataclasses import replace

import numpy as np
import pytest
from oracles import reference
from oracles.cases import (
    DESIGNS,
    METRICS,
    ROWS,
    case,
    differences,
    has_exact_interval,
    interval,
    nine_digits,
    with_log_p,
)

import fourfold
from fourfold.tallies.clusters import hashed


def assert_agrees(report, metric, a, b, rows):
    for model, expected in (("a", a), ("b", b)):
        limits = expected.value, *expected.limits
        assert interval(report.get(metric, model)) == nine_digits(limits), (metric, model)
    assert differences(report)[metric] == nine_digits(
        with_log_p(*reference.compared(b, a, rows))
    ), metric


def assert_all_agree(report, data):
    for metric in data.metrics:
        a, b = (reference.estimate(metric, data.rows(model)) for model in "ab")
        if has_exact_interval(data, metric):
            assert_agrees(report, metric, a, b, data.rows("a"))
        else:
            assert report.get(metric, "b").value == nine_digits(b.value), metric


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("task", METRICS)
def test_every_metric_and_paired_difference(task, design):
    data = case(task, design)
    assert_all_agree(data.report(), data)


@pytest.mark.parametrize("design", ["weight", "weight+few"])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_merged_batches(task, design):
    data = case(task, design)
    first, second = (fourfold.Evaluator(**data.options()) for _ in range(2))
    for evaluator, rows in ((first, slice(50)), (second, slice(50, 90)), (first, slice(90, None))):
        evaluator.update(**data.take(rows).columns())
    assert_all_agree(first.merge(second).report(), data)


@pytest.mark.parametrize(
    "design", ["plain", "count", "weight", "downsampled", "few", "weight+many-unequal"]
)
def test_each_class(design):
    data = case("multiclass", design)
    report = data.report()
    for metric in ("precision", "recall", "f1", "iou"):
        for label in range(3):
            expected = reference.Share(metric, data.rows("b"), label)
            measure = report.get(metric, "b", label=label)
            assert interval(measure) == nine_digits((expected.value, *expected.limits))


@pytest.mark.parametrize("design", ["plain", "weight"])
def test_multilabel_averages_take_blocks_of_rows_as_clusters(design):
    data = case("multilabel", design)
    blocks = hashed(np.arange(ROWS)) % 128
    alone, clustered = data.report(), data.report(cluster=blocks)
    for metric in set(data.metrics) & set(reference.OF_COUNTS):
        assert interval(alone.get(metric, "b")) == nine_digits(interval(clustered.get(metric, "b")))
        assert differences(alone)[metric] == nine_digits(differences(clustered)[metric])


@pytest.mark.parametrize("design", ["plain", "weight", "few"])
def test_a_wild_error_counts_double_and_hides_no_difference(design):
    data = case("regression", design)
    data = replace(data, pred=data.pred + 60 * (np.arange(ROWS) == 0))
    assert_all_agree(data.report(), data)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("priced", ["by mistake", "by row", "by matrix"])
def test_cost_as_predicted(priced, design):
    data = replace(case("multiclass" if priced == "by matrix" else "binary", design), score=None)
    if priced == "by matrix":
        cost = np.array([[0, 1, 4], [2, 0, 1], [7, 3, 0]])
        prices = cost[data.truth]
    else:
        fn = 5.0 if priced == "by mistake" else np.random.default_rng(1).lognormal(1, 1, ROWS)
        cost, prices = {"fp": 2, "fn": fn}, np.column_stack([fn * data.truth, 2 * (1 - data.truth)])
    prices = prices if data.count is None else prices.repeat(data.count, axis=0)
    a, b = (reference.Cost(data.rows(model), prices) for model in "ab")
    assert_agrees(data.report(cost=cost, metrics=None), "cost", a, b, data.rows("a"))


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_extreme_weights_scale_the_totals_and_nothing_else(scale):
    def numbers(report, unit):
        for table, totals in {
            "metrics": "value low high baseline",
            "differences": "value low high",
            "confusion": "count",
            "costs": "cost flag_none flag_all",
            "thresholds": "cost",
            "calibration": "observed expected",
            "bands": "rows",
        }.items():
            rows = report.table(table).to_pylist()
            assert rows
            for row in rows:
                divisor = unit if row.get("metric", "cost") == "cost" else 1
                yield from (row[key] / divisor for key in totals.split() if row[key] is not None)

    data, options = case("binary", "weight"), {"cost": {"fp": 2, "fn": 5}, "metrics": None}
    usual, extreme = data.report(**options), data.report(weight=data.weight * scale, **options)
    assert list(numbers(extreme, scale)) == nine_digits(list(numbers(usual, 1)))


@pytest.mark.parametrize("design", ["plain", "weight", "few"])
@pytest.mark.parametrize("task", ["binary", "regression", "marks"])
def test_runs_on_different_rows_combine_as_newcombe_does(task, design):
    def columns(data, model):
        given = data.columns().items()
        return {name: c[model] if isinstance(c, dict) else c for name, c in given}

    old, new = case(task, design), case(task, design, seed=1)
    runs = {"old": columns(old, "a"), "new": columns(new, "b")}
    report = fourfold.compare(runs, **{name: name for name in runs["old"]}, **old.options())
    for metric in (metric for metric in old.metrics if has_exact_interval(old, metric)):
        a, b = reference.estimate(metric, old.rows("a")), reference.estimate(metric, new.rows("b"))
        expected = with_log_p(*reference.newcombe(b, a))
        assert differences(report)[metric] == nine_digits(expected), metric
