"""A slice has the numbers that its rows have alone."""

import numpy as np
import pytest
from oracles import reference
from oracles.cases import METRICS, ROWS, case, has_exact_interval, interval, nine_digits, with_log_p

DESIGNS = ["plain", "count+weight", "downsampled", "few-unequal", "weight+many-unequal"]


def _slices(data):
    """Two large slices, a small one that lies in three clusters, and one of four rows."""
    names = np.random.default_rng(2).choice(["east", "north"], ROWS)
    cluster = np.arange(ROWS) % 3 if data.cluster is None else data.cluster
    ids, sizes = np.unique(cluster, return_counts=True)
    for largest in ids[np.argsort(-sizes, kind="stable")[:3]]:
        names[np.flatnonzero(cluster == largest)[:10]] = "small"
    names[np.flatnonzero(names != "small")[:4]] = "tiny"
    return names


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("task", METRICS)
def test_slices_equal_reports_on_their_rows(task, design):
    data = case(task, design)
    names = _slices(data)
    classes = (
        {"labels": np.unique(data.truth)} if task in ("binary", "multiclass", "ordinal") else {}
    )
    report = data.report(by={"site": names}, **classes)
    for name in np.unique(names):
        alone = data.take(names == name).report(**classes)
        for metric in data.metrics:
            for model in "ab":
                sliced, expected = (
                    report.get(metric, model, slice={"site": name}),
                    alone[metric, model],
                )
                assert interval(sliced) == nine_digits(interval(expected)), (name, metric, model)
                baselines = np.array([sliced.baseline, expected.baseline], float)
                assert baselines[0] == nine_digits(baselines[1]), (name, metric, model)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("task", METRICS)
def test_slices_equal_the_references(task, design):
    data = case(task, design)
    names = _slices(data)
    report = data.report(by={"site": names})
    for name in ("north", "small"):
        part = data.take(names == name)
        for metric in (metric for metric in data.metrics if has_exact_interval(part, metric)):
            expected = reference.estimate(metric, part.rows("a"))
            sliced = report.get(metric, "a", slice={"site": name})
            assert interval(sliced) == nine_digits((expected.value, *expected.limits)), (
                name,
                metric,
            )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("task", METRICS)
def test_slice_differences_equal_the_references(task, design):
    data = case(task, design)
    names = _slices(data)
    gaps = {
        (gap.slice[0].value, gap.metric): with_log_p(gap.value, gap.low, gap.high, gap.p_value)
        for gap in data.report(by={"site": names}).results.slice_differences
        if gap.slice[0].value in ("east", "north")
    }
    for name in ("east", "north"):
        part = data.take(names == name)
        for metric in (metric for metric in data.metrics if has_exact_interval(part, metric)):
            a, b = (reference.estimate(metric, part.rows(model)) for model in "ab")
            expected = with_log_p(*reference.compared(b, a, part.rows("a")))
            assert gaps[name, metric] == nine_digits(expected), (name, metric)
