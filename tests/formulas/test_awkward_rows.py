"""On few, tied and one-sided rows, every metric is undefined or lies within a sound interval."""

import json
import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import fourfold
from fourfold.formulas.catalogue import METRICS
from fourfold.tasks.binary import Binary


@fourfold.metric(best="high")
def margin(tp, fp, fn):
    return (tp - fp) / max(tp + fn, 1)


@fourfold.metric(best="low")
def over(truth, pred):
    return np.maximum(pred - truth, 0)


def offered(*offers):
    return [name for name, metric in METRICS.items() if metric.form(offers)]


TASKS = {
    "binary": (
        [0, 1],
        [0.0, 0.2, 0.5, 1.0],
        [*offered(*set(Binary.offers) - {"order"}), margin, over],
    ),
    "ordinal": ([1, 2, 4], [1, 2, 3, 4], [*offered("labels", "one label", "order"), over]),
    "regression": ([1e-6, 1.0, 3.0, 1e9], [1e-6, 1.0, 2.0], [*offered("quantities"), over]),
    "grade": ([0], [0, 1, 0.5, -3], ["grade"]),
}


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    task=st.sampled_from(list(TASKS)),
    rows=st.integers(1, 12),
    extra=st.sampled_from([None, "weight", "count", "cluster"]),
    data=st.data(),
)
def test_no_number_is_out_of_bounds(task, rows, extra, data):
    def column(values):
        return data.draw(st.lists(st.sampled_from(values), min_size=rows, max_size=rows))

    truths, outputs, metrics = TASKS[task]
    role = {"binary": "score", "grade": "grade"}.get(task, "pred")
    arguments = {role: {"a": column(outputs), "b": column(outputs), "c": column(outputs)}}
    arguments |= {extra: column([1, 2, 1000])} if extra else {}
    arguments |= {} if task == "grade" else {"truth": column(truths)}
    with warnings.catch_warnings(action="error"):
        report = fourfold.evaluate(task=task, metrics=metrics, **arguments)
    json.dumps(report.to_dict(), allow_nan=False)
    for row in report.results.metrics:
        least, most = report.results.about[row.metric].bounds
        numbers = [
            n for n in (least - 1e-9, row.low, row.value, row.high, most + 1e-9) if n is not None
        ]
        assert numbers == sorted(numbers), row
    for row in report.results.differences:
        assert row.low is None or (row.low <= row.value <= row.high and 0 <= row.p_value <= 1), row
