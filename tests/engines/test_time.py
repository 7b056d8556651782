"""Times, series and history mean on a cluster what they do on one machine."""

import numpy as np
import pandas as pd
import pytest

from fourfold import evaluate


@pytest.fixture(params=["dask", "spark"])
def spread(request):
    if request.param == "spark":
        session = request.getfixturevalue("spark")
        return lambda frame: session.createDataFrame(frame).repartition(3)
    frames = pytest.importorskip("dask.dataframe")
    cuts = slice(0), slice(250), slice(250, None)  # the first is empty, as after a filter
    return lambda frame: frames.from_map(frame.iloc.__getitem__, cuts, meta=frame[:0])


def figures(report):
    numbers = [row[4:8] for row in report.results.metrics] + [
        row[3:7] for row in report.results.differences
    ]
    return np.array(numbers, float)


@pytest.mark.parametrize("time", ["dates", "text", "durations"])
def test_dates_are_found_as_on_one_machine(spread, time):
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=600)
    times = {"dates": days, "text": days.strftime("%Y-%m-%d"), "durations": random.random(600)}
    frame = pd.DataFrame({"time": times[time], "y_true": random.normal(50, 9, 600)})
    frame["y_pred"] = frame.y_true + random.normal(size=30).repeat(20)
    expected = evaluate(data=frame)
    assert expected.results.clusters == (None if time == "durations" else 8)
    np.testing.assert_allclose(figures(evaluate(data=spread(frame))), figures(expected), 1e-8)
