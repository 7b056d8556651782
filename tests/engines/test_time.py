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


@pytest.mark.parametrize("series", [1, 12])
def test_forecasts_are_those_of_one_machine(spread, series):
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300)
    history = pd.DataFrame(
        {"unique_id": np.arange(series).repeat(300), "ds": np.tile(days, series)}
    )
    history["y"] = random.normal(50, 9, len(history))
    windows = (
        history[history.ds.isin(days[at + 1 : at + 15])].assign(cutoff=days[at])
        for at in range(100, 280, 7)
    )
    rows = pd.concat(windows).sample(frac=1, random_state=0, ignore_index=True)
    rows = rows.assign(
        A=50.0, B=random.normal(50, 3, len(rows)), **{"A-lo-80": 39.0, "A-hi-80": 61.0}
    )
    arguments = {"truth": "y", "pred": ["A", "B"], "by": "horizon", "mistakes": 2}
    if series == 1:
        rows, history = rows.drop(columns="unique_id"), history.drop(columns="unique_id")
    expected = evaluate(data=rows, history=history, **arguments)
    for data, past in (
        (spread(rows), history),
        (spread(rows), spread(history)),
        (rows, spread(history)),
    ):
        report = evaluate(data=data, history=past, **arguments)
        np.testing.assert_allclose(figures(report), figures(expected), 1e-7)
        assert report.results.setup == expected.results.setup
