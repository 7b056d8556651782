"""Rows in time order: which column says so, in every form, and what that does to intervals."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fourfold import Evaluator, InputError, compare, evaluate

DAYS = pd.date_range("2024-01-01", periods=400)


def persistent(random, shape, rho=0.8):
    values = random.normal(size=shape)
    for at in range(1, shape[-1]):
        values[..., at] = rho * values[..., at - 1] + np.sqrt(1 - rho**2) * values[..., at]
    return values


_random = np.random.default_rng(0)
TRUTH = _random.normal(50, 10, 400)
PRED = TRUTH + persistent(_random, (400,))
ROWS = {"y_true": TRUTH, "y_pred": PRED}


def limits(report, metric="bias"):
    return pytest.approx((report[metric].low, report[metric].high), rel=1e-9)


def pair(report, metric="bias"):
    return report[metric].low, report[metric].high


INDEPENDENT, TIMED = limits(evaluate(TRUTH, PRED)), limits(evaluate(TRUTH, PRED, time=DAYS))


def test_eight_equal_stretches_are_the_clusters():
    step = np.arange(400) // 5
    means = (PRED - TRUTH).reshape(8, -1).mean(axis=1)
    half = 2.364624251592785 * means.std(ddof=1) / np.sqrt(8)
    bias = evaluate(TRUTH, PRED, time=step)["bias"]
    assert (bias.low, bias.high) == pytest.approx((means.mean() - half, means.mean() + half))


FORMS = {
    "index": DAYS,
    "days": DAYS.to_numpy("M8[D]"),
    "nanoseconds": DAYS.to_numpy("M8[ns]"),
    "zoned": pd.Series(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    "periods": pd.Series(DAYS.to_period("D")),
    "categories": pd.Series(DAYS, dtype="category"),
    "arrow-backed": pd.Series(DAYS).astype("timestamp[ms][pyarrow]"),
    "python": list(DAYS.date),
    "arrow": pa.array(DAYS.date),
    "polars": pl.Series(list(DAYS.date)),
    "polars, zoned": pl.Series(DAYS).dt.replace_time_zone("UTC"),
    "text": list(DAYS.strftime("%Y-%m-%d")),
    "day first": list(DAYS.strftime("%d.%m.%Y")),
    "text with a zone": list(DAYS.strftime("%Y-%m-%dT02:00:00+02:00")),
}


@pytest.mark.parametrize("form", FORMS)
def test_dates_in_any_form(form):
    assert pair(evaluate(TRUTH, PRED, time=FORMS[form])) == TIMED
    assert pair(evaluate(data=ROWS | {"Date": FORMS[form]})) == TIMED


@pytest.mark.parametrize("spelling", ["%Y-%m", "%m/01/%Y", "01/%m/%Y"])
def test_months_in_text(spelling):
    months = pd.date_range("1990-01-01", periods=400, freq="MS")
    report = evaluate(data=ROWS | {"date": list(months.strftime(spelling))})
    assert pair(report) == limits(evaluate(TRUTH, PRED, time=months))


@pytest.mark.parametrize("name", ["date", "ds", "time", "timestamp", "datetime"])
def test_a_regressions_dates_are_its_times_in_every_format(name, tmp_path):
    frame = pd.DataFrame(ROWS | {name: DAYS}).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for data in frame, pl.from_pandas(frame), tmp_path / "a.csv", tmp_path / "a.parquet":
        report = evaluate(data=data)
        assert pair(report) == TIMED
        assert f"8 stretches of {name}; time=False turns that off" in " ".join(report.results.setup)
        assert pair(evaluate(data=data, time=False)) == INDEPENDENT


@pytest.mark.parametrize(
    "column",
    [np.arange(400.0), DAYS - DAYS[0], DAYS[np.arange(400) % 7], ["noon", "night"] * 200],
    ids=["numbers", "durations", "a week", "words"],
)
def test_other_columns_of_that_name_change_nothing(column):
    report = evaluate(data=ROWS | {"time": column})
    assert pair(report) == INDEPENDENT
    assert "stretches" not in " ".join(report.results.setup)
    assert pair(evaluate(data=ROWS | {"time": column, "timestamp": DAYS})) == TIMED


def test_classes_follow_time_only_when_asked():
    rows = {"y_true": TRUTH > 50, "score": 1 / (1 + np.exp(50 - PRED)), "date": DAYS}
    step = np.arange(400) // 5
    cost = {"fp": 1, "fn": 3}
    asked = evaluate(data=rows, time=step, cost=cost)
    for name in "accuracy", "roc_auc", "log_loss":
        assert pair(asked, name) == limits(evaluate(data=rows, cluster=step // 10), name)
        assert pair(evaluate(data=rows), name) == limits(evaluate(data=rows, time=False), name)


def test_whole_quantities_take_their_dates_too():
    rows = {"y_true": TRUTH.round(), "y_pred": PRED.round(), "date": DAYS}
    named = evaluate(data=rows, task="regression", time="date")
    assert pair(evaluate(data=rows, task="regression")) == limits(named)


def test_a_stream_of_single_days_agrees(tmp_path):
    frame = pd.DataFrame(ROWS | {"date": DAYS})
    early, late = Evaluator("regression"), Evaluator("regression")
    for day in range(0, 400, 4):
        (early if day < 100 else late).update(data=frame[day : day + 4])
    late.save(tmp_path / "late.tally")
    assert pair(early.merge(Evaluator.load(tmp_path / "late.tally")).report()) == TIMED
    with pytest.raises(InputError, match="time=False"):
        early.update(data=frame[["y_true", "y_pred"]])
    bare = Evaluator("regression")
    for rows in np.split(np.arange(400), 40):
        bare.update(TRUTH[rows], PRED[rows], time=DAYS.to_numpy()[rows])
    assert pair(bare.report()) == TIMED


def test_paired_runs_keep_their_dates():
    old = pd.DataFrame(ROWS | {"id": np.arange(400), "day": DAYS})
    new = old.assign(y_pred=PRED + 0.1)[::-1]
    bias = compare({"old": old, "new": new}, time="day")["bias", "old"]
    assert (bias.low, bias.high) == TIMED


def test_gaps_in_time():
    days = [None, *DAYS.date[1:]]
    with pytest.raises(InputError, match=r'no value in 1 of 400 rows.*missing="drop"'):
        evaluate(TRUTH, PRED, time=days)
    assert evaluate(TRUTH, PRED, time=days, missing="drop").results.rows == 399
    report = evaluate(data=ROWS | {"date": pd.to_datetime(days)})
    assert report.results.rows == 400 and report.results.clusters == 8


@pytest.mark.parametrize("times", [["03/04/2024", "05/04/2024"], ["soon", "later"], [1, np.inf]])
def test_what_is_no_time_is_refused(times):
    with pytest.raises(InputError, match=r"year first|infinite"):
        evaluate([1.5, 2.5], [1.0, 2.0], time=times)


def test_one_time_gives_no_interval():
    report = evaluate(TRUTH, PRED, time=[datetime.date(2024, 1, 1)] * 400)
    assert report["mae"].low is None and "no intervals" in " ".join(report.results.setup)


def test_a_search_still_reads_the_dates():
    late = 30 * _random.normal(size=400) * (DAYS.month == 6)
    report = evaluate(data=ROWS | {"y_pred": PRED + late, "date": DAYS}, explore=True)
    assert "A search of 1 column" in " ".join(report.results.setup)


def test_months_are_weak_for_a_fault_and_not_for_errors_that_persist():
    def weak(error):
        rows = {"y_true": TRUTH + 5 * error, "y_pred": TRUTH, "date": DAYS}
        return [bool(size.weak) for size in evaluate(data=rows, by="date:month").results.slices]

    random = np.random.default_rng(1)
    assert sum(any(weak(error)) for error in persistent(random, (40, 400))) <= 4
    tripled = random.normal(size=(20, 400)) * (1 + 2 * (DAYS.month == 6))
    assert sum(weak(error)[5] for error in tripled) >= 15


def test_equal_models_are_seldom_told_apart():
    def verdict(errors):
        rows = {"y_true": TRUTH, "a": TRUTH + errors[0], "b": TRUTH + errors[1], "date": DAYS}
        return (
            evaluate("y_true", ["a", "b"], data=rows, metrics="mae").results.differences[0].verdict
        )

    errors = persistent(np.random.default_rng(2), (100, 2, 400))
    assert sum(verdict(pair) != "unclear" for pair in errors) < 10
    assert sum(verdict(pair * [[1], [2]]) == "worse" for pair in errors[:20]) >= 17


def width(measure):
    return measure.high - measure.low


@pytest.mark.parametrize("shocks", ["ids", "times"])
def test_with_ids_and_times_the_wider_interval_counts(shocks):
    random, (store, step) = np.random.default_rng(1), np.divmod(np.arange(3200), 80)
    group = store if shocks == "ids" else step // 10
    truth = random.random(3200) < 0.5
    pred = truth ^ (random.random(3200) < random.uniform(0, 0.5, 40)[group])
    both, by_id, by_time = (
        width(evaluate(truth, pred, **design)["mcc"])
        for design in ({"cluster": store, "time": step}, {"cluster": store}, {"time": step})
    )
    assert both == pytest.approx(max(by_id, by_time)) and both > 1.5 * min(by_id, by_time)


def test_a_short_slices_difference_borrows_the_design_effect_of_all_rows():
    pred = {"a": PRED, "b": TRUTH + persistent(np.random.default_rng(2), (400,))}
    timed, plain = (
        evaluate(TRUTH, pred, time=time, by={"quarter": np.arange(400) // 100}).results
        for time in (DAYS, False)
    )
    whole, part = (
        width(timed.difference("b", "bias", key)) / width(plain.difference("b", "bias", key))
        for key in (None, timed.slices[0].slice)
    )
    assert whole > 2 and part == pytest.approx(whole, rel=0.02)


def test_a_short_slice_keeps_its_interval_by_id_where_that_is_wider():
    random, (step, store) = np.random.default_rng(3), np.divmod(np.arange(1600), 20)
    error = np.where(step < 10, random.normal(size=20)[store], 30 * random.normal(size=1600))
    both, by_id = (
        evaluate(step + 0.5, step + error, cluster=store, time=time, by={"part": step // 10})
        for time in (step, None)
    )
    first = {"part": 0}
    assert width(both.get("bias", slice=first)) == pytest.approx(
        width(by_id.get("bias", slice=first))
    )
