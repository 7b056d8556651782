"""Forecasts, against a reference that follows the definitions one series and cutoff at a time."""

import json
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from fourfold import Evaluator, InputError, compare, evaluate

MODELS, WEEK = ["good", "poor"], pd.Timedelta(days=7)


def backtest(series=24, cutoffs=3, ahead=9, freq="D", season=7, seed=0, length=60):
    """Forecasts with 80% intervals, and all values of the series."""
    random, times = (
        np.random.default_rng(seed),
        pd.date_range("2020-01-01", periods=length, freq=freq),
    )
    size = random.lognormal(3, 1, (series, 1))
    pattern = np.resize(random.normal(size=season), length)
    values = size * (8 + pattern + 0.5 * random.normal(size=(series, length)))
    ids = np.array([f"s{at}" for at in range(series)])
    history = pd.DataFrame(
        {"unique_id": ids.repeat(length), "ds": np.tile(times, series), "y": values.ravel()}
    )
    parts = []
    for end in length - ahead - 4 * np.arange(cutoffs):
        rows = history[history.ds.isin(times[end : end + ahead])].assign(cutoff=times[end - 1])
        scale = size.repeat(ahead)
        mean = scale * (8 + np.tile(pattern[end : end + ahead], series))
        for model, noise, reach in ("good", 0.05, 0.64), ("poor", 1.5, 0.5):
            rows[model] = mean + noise * scale * random.normal(size=len(rows))
            rows[f"{model}-lo-80"] = rows[model] - reach * scale
            rows[f"{model}-hi-80"] = rows[model] + reach * scale
        parts.append(rows)
    return pd.concat(parts, ignore_index=True), history


ROWS, HISTORY = backtest()


def scaled(rows, history, model, lag=WEEK):
    """The MASE and RMSSE of each series and cutoff that has a scale. None is the naive forecast."""
    results = []
    for (series, cutoff), window in rows.groupby(["unique_id", "cutoff"]):
        known = history[(history.unique_id == series) & (history.ds <= cutoff)].dropna()
        past = dict(zip(known.ds, known.y, strict=True))
        changes = np.array([y - past[t - lag] for t, y in past.items() if t - lag in past])
        if changes.any():
            earlier = ((t - lag * k for k in range(1, 99)) for t in window.ds)
            naive = [next(past[t] for t in times if t in past) for times in earlier]
            errors = (window[model] if model else np.array(naive)) - window.y
            results.append(
                [
                    abs(errors).mean() / abs(changes).mean(),
                    np.sqrt((errors**2).mean() / (changes**2).mean()),
                ]
            )
    return np.array(results)


def figures(report):
    results = report.results
    rows = (
        sorted(results.metrics, key=str),
        sorted([*results.differences, *results.slice_differences], key=str),
    )
    return np.array([*(row[4:8] for row in rows[0]), *(row[3:7] for row in rows[1])], float)


def same(one, other):
    np.testing.assert_allclose(figures(one), figures(other), 1e-7, 1e-10)


def limits(measure):
    return measure.value, measure.low, measure.high


def said(report):
    return " ".join(
        [report.results.conclusion, *report.results.setup, *(f.message for f in report.findings)]
    )


def codes(report, model):
    return {finding.code for finding in report.findings if finding.model == model}


REPORT = evaluate(data=ROWS, history=HISTORY, by="horizon")


@pytest.mark.parametrize("model", MODELS)
def test_values_follow_their_definitions(model):
    y, low, high = ROWS.y, ROWS[f"{model}-lo-80"], ROWS[f"{model}-hi-80"]
    pinball = [
        np.maximum(q * (y - at), (q - 1) * (y - at)).sum() for q, at in ((0.1, low), (0.9, high))
    ]
    expected = dict(zip(["mase", "rmsse"], scaled(ROWS, HISTORY, model).mean(axis=0), strict=True))
    expected |= {"coverage_80": y.between(low, high).mean(), "width_80": (high - low).mean()}
    expected |= {"wql": 2 * np.mean(pinball) / y.abs().sum()}
    for name, value in expected.items():
        measure = REPORT[name, model]
        assert measure.value == approx(value) and measure.low < measure.value < measure.high
    baselines = [REPORT[name, model].baseline for name in ("mase", "rmsse")]
    assert baselines == approx(scaled(ROWS, HISTORY, None).mean(axis=0))
    assert REPORT.results.headline == "mase" and "r2" not in REPORT.results.about


def test_a_regressions_metrics_keep_their_values():
    names = ["mae", "rmse", "mse", "r2", "bias", "mape", "wape", "smape", "max_error"]
    names += ["median_ae", "pinball_0.9", "rmsle"]
    weight = np.random.default_rng(0).random(len(ROWS))
    ours = evaluate("y", "good", data=ROWS, metrics=names, weight=weight)
    plain = evaluate(ROWS.y, ROWS.good, metrics=names, weight=weight)
    for name in names:
        assert ours[name].value == approx(plain[name].value) and ours[name].baseline is None


def test_values_equal_those_of_utilsforecast():
    losses = pytest.importorskip("utilsforecast.losses")
    for name in "mase", "rmsse":
        theirs = getattr(losses, name)(ROWS, MODELS, 7, HISTORY)[MODELS].mean()
        assert [REPORT[name, model].value for model in MODELS] == approx(theirs.tolist())
    theirs = losses.coverage(ROWS, MODELS, 80)[MODELS].mean()
    assert [REPORT["coverage_80", model].value for model in MODELS] == approx(theirs.tolist())


def test_horizons_count_from_one():
    ahead = (ROWS.ds - ROWS.cutoff).dt.days
    values = {
        m.slice[0].value: m for m in REPORT.results.slice_measures if m[:2] == ("good", "mase")
    }
    assert list(values) == list(range(1, 10))
    for steps in 1, 8:
        assert values[steps].value == approx(
            scaled(ROWS[ahead == steps], HISTORY, "good")[:, 0].mean()
        )
        assert values[steps].baseline == approx(
            scaled(ROWS[ahead == steps], HISTORY, None)[:, 0].mean()
        )
    assert {size.weak for size in REPORT.results.slices} <= {(), ("poor",)}
    binned = evaluate(data=ROWS[ahead != 2], by="horizon:4,").results.slices
    assert [size.rows for size in binned] == [2 * 72, 6 * 72]
    assert [size.rows for size in evaluate(data=ROWS, by="horizon:3").results.slices] == [216] * 3


def test_weights_count_for_whole_forecasts():
    weight = ROWS.unique_id.str[1:].astype(int) + 1.0
    weights = weight.groupby([ROWS.unique_id, ROWS.cutoff]).mean()
    expected = np.average(scaled(ROWS, HISTORY, "good")[:, 1], weights=weights)
    assert evaluate(data=ROWS, history=HISTORY, weight=weight)["rmsse", "good"].value == approx(
        expected
    )


def test_nothing_after_a_cutoff_is_used():
    last = ROWS[ROWS.cutoff == ROWS.cutoff.max()]
    spoiled = HISTORY.assign(y=HISTORY.y.where(HISTORY.ds <= ROWS.cutoff.max(), 1e9))
    for rows in last, last.drop(columns="cutoff"):
        report = evaluate(data=rows, history=spoiled)
        assert report["mase", "good"].value == approx(scaled(last, HISTORY, "good")[:, 0].mean())
        assert "for that one period" in said(report)


@pytest.mark.parametrize("copies", [1, 60], ids=["interpreted", "compiled"])
def test_gaps_and_order_shift_no_season(copies):
    history = HISTORY.sample(frac=0.8, random_state=1)
    history.loc[history.index[:40], "y"] = np.nan
    rows = ROWS[ROWS.cutoff == ROWS.cutoff.max()].sample(frac=0.9, random_state=2)
    expected = [scaled(rows, history, model)[:, 0].mean() for model in ("good", None)]
    rows, history = (
        pd.concat(table.assign(unique_id=table.unique_id + f"/{at}") for at in range(copies))
        for table in (rows, history)
    )
    for table in history, history.sort_values("ds"), history.sort_values(["unique_id", "ds"]):
        mase = evaluate(data=rows, history=table)["mase", "good"]
        assert [mase.value, mase.baseline] == approx(expected)


def test_later_cutoffs_repeat_the_truths_of_earlier_forecasts():
    train = HISTORY[HISTORY.ds <= ROWS.cutoff.min()]
    report = evaluate(data=ROWS, history=train)
    assert report["mae", "good"].baseline == approx(REPORT["mae", "good"].baseline)
    assert "repeats an older one" not in said(report)
    alone = evaluate(data=ROWS[ROWS.cutoff == ROWS.cutoff.max()], history=train)
    assert "repeats an older one" in said(alone)


@pytest.mark.parametrize(
    ("freq", "season", "name"),
    [
        ("h", 24, "hourly"),
        ("30min", 48, "30 minutes"),
        ("W", 52, "weekly"),
        ("4W", 13, "four-weekly"),
        ("ME", 12, "monthly"),
        ("MS", 12, "monthly"),
        ("QS", 4, "quarterly"),
        ("YE", 1, "yearly"),
    ],
)
def test_the_season_follows_the_spacing(freq, season, name):
    rows, history = backtest(5, 2, 3, freq, season, length=120)
    report = evaluate(data=rows, history=history, by="horizon")
    assert name in said(report) and f"the season is {season} step" in said(report)
    steps = {time: at for at, time in enumerate(history.ds.unique())}
    rows, history = (
        rows.assign(ds=rows.ds.map(steps), cutoff=rows.cutoff.map(steps)),
        history.assign(ds=history.ds.map(steps)),
    )
    same(report, evaluate(data=rows, history=history, by="horizon", season=season))
    assert report["mase", "good"].value == approx(
        scaled(rows, history, "good", season)[:, 0].mean()
    )


@pytest.mark.parametrize("season", [None, 5, 7])
def test_five_workdays_are_a_week(season):
    rows, history = backtest(freq="B", season=5)
    report = evaluate(data=rows, history=history, by="horizon", season=season)
    assert report["mase", "good"].value == approx(scaled(rows, history, "good")[:, 0].mean())
    assert [(s.slice[0].value, s.rows) for s in report.results.slices] == [
        (h, 72) for h in range(1, 10)
    ]


def test_a_change_of_the_clocks_shifts_no_day():
    def zoned(table):
        times = table.select_dtypes("datetime") + pd.Timedelta(days=42)
        return table.assign(**{n: c.dt.tz_localize("Europe/London") for n, c in times.items()})

    same(evaluate(data=zoned(ROWS), history=zoned(HISTORY), by="horizon"), REPORT)


def test_series_without_a_scale_are_left_out_and_counted():
    history = HISTORY[
        (HISTORY.unique_id != "s0")
        & ((HISTORY.unique_id != "s1") | (HISTORY.ds >= ROWS.cutoff.max() - pd.Timedelta(days=3)))
    ]
    history = history.assign(y=history.y.where(history.unique_id != "s2", 5.0))
    report = evaluate(data=ROWS, history=history)
    assert report["mase", "good"].value == approx(scaled(ROWS, history, "good")[:, 0].mean())
    assert "no longer than a season: 9 forecasts" in said(report)
    assert report["mae", "good"].value == approx(REPORT["mae", "good"].value)
    assert report["mae", "good"].baseline is None
    flat = evaluate(data=ROWS, history=HISTORY.assign(y=1.0))
    assert flat["mase", "good"].value is None and flat.results.headline != "mase" and str(flat)


def test_the_baseline_is_the_seasonal_naive_forecast():
    rows, history = backtest(cutoffs=8, length=90)
    report = evaluate(data=rows, history=history)
    assert [check.passed for check in report.require("beats-baseline")] == [True, False]
    assert not report.require("no-regression") and report.results.leader != "poor"
    assert "no-better-than-baseline" in codes(report, "poor") - codes(report, "good")
    alone = evaluate("y", "good", data=rows)
    with pytest.raises(InputError, match=r"no baseline.*history="):
        alone.require("beats-baseline")
    assert "constant" not in said(alone)
    assert "pass history=, or put one first" in said(alone)


def test_findings_about_intervals():
    rows = backtest(200, 1)[0]
    wide = rows.assign(**{"good-lo-80": rows.good * 0.5, "good-hi-80": rows.good * 1.5})
    report = evaluate(data=rows)
    assert "miscovered" in codes(report, "poor") - codes(report, "good")
    assert "too narrow" in said(report) and "too wide" in said(evaluate("y", "good", data=wide))
    assert "crossed-quantiles" not in codes(report, "good")
    rows.loc[:17, "good-lo-80"] = 1e9
    assert "In 1.0% of the rows a lower quantile" in said(evaluate(data=rows))
    assert not {"coverage_80", "width_80"} & {row.metric for row in report.results.differences}


LOW, POINT, HIGH = (ROWS[name] for name in ("good-lo-80", "good", "good-hi-80"))
NIXTLA = ROWS[["unique_id", "ds", "cutoff", "y"]]


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (
            "M",
            NIXTLA.assign(**{"M": POINT, "M-lo-80.0": LOW, "M-hi-80.0": HIGH, "fold": 1, "h": 2}),
        ),
        (
            "M",
            NIXTLA.assign(**{"M": POINT, "M_ql0.1": LOW, "M_ql0.9": HIGH, "M-loc": 1.5, "M-df": 3}),
        ),
        ("M", NIXTLA.assign(**{"M": POINT, "M-ql0.1": LOW, "M-ql0.9": HIGH, "M-mu-1": 1.5})),
        ("M", NIXTLA.assign(**{"M": POINT, "M-q-10": LOW, "M-q-90": HIGH, "horizon": 1})),
        ("M-median", NIXTLA.assign(**{"M-median": POINT, "M-lo-80": LOW, "M-hi-80": HIGH})),
        ("yhat", NIXTLA.assign(yhat=POINT, yhat_lower=LOW, yhat_upper=HIGH, trend=1.5)),
        (
            "mean",
            NIXTLA.set_axis(["item_id", "timestamp", "cutoff", "target"], axis=1).assign(
                **{"mean": POINT, "0.1": LOW, "0.9": HIGH}
            ),
        ),
    ],
)
def test_the_columns_of_forecasting_tools(model, table):
    report = evaluate(data=table)
    assert [m.name for m in report.results.models] == [model]
    for name in "mae", "coverage_80":
        assert limits(report[name]) == approx(limits(REPORT[name, "good"]))


def test_named_columns_and_arrays():
    names = {"unique_id": "item", "ds": "day", "cutoff": "made_on", "y": "units"}
    rows, past = ROWS.rename(columns=names), HISTORY.rename(columns=names)
    keys = {"series": "item", "time": "day", "cutoff": "made_on", "history": past, "season": 7}
    same(evaluate("units", MODELS, data=rows, by="horizon", **keys), REPORT)
    levels = {model: {0.1: f"{model}-lo-80", 0.9: f"{model}-hi-80"} for model in MODELS}
    same(evaluate("units", MODELS, data=rows, by="horizon", quantiles=levels, **keys), REPORT)
    bare = evaluate(ROWS.y, POINT, quantiles={0.1: LOW, 0.9: HIGH})
    assert bare["wql"].value == approx(REPORT["wql", "good"].value)
    series = evaluate(
        ROWS.y, POINT, series=ROWS.unique_id, time=ROWS.ds, cutoff=ROWS.cutoff, history=HISTORY
    )
    assert limits(series["mase"]) == approx(limits(REPORT["mase", "good"]))


def test_quantiles_alone_leave_the_rows_as_a_regression_has_them():
    rows = {"y": ROWS.y, "pred": POINT, "patient": ROWS.unique_id, "date": ROWS.ds, "time": ROWS.y}
    report = evaluate(data=rows, quantiles={0.1: LOW, 0.9: HIGH})
    assert report["coverage_80"].value == approx(REPORT["coverage_80", "good"].value)
    assert limits(report["bias"]) == approx(limits(evaluate(data=rows)["bias"]))


def test_a_horizon_is_weak_where_the_naive_forecast_is_better():
    rows, history = backtest(200, 1)
    rows["good"] *= np.where(rows.ds == rows.ds.max(), 1.12, 1)
    sizes = evaluate(data=rows, history=history, by="horizon").results.slices
    assert [size.weak for size in sizes] == [()] * 8 + [("good",)]


def test_unnamed_arrays():
    keys = {"series": "unique_id", "time": "ds", "cutoff": "cutoff"}
    arrays = {name: ROWS[column].to_numpy() for name, column in keys.items()}
    truth, point, low, high = (column.to_numpy() for column in (ROWS.y, POINT, LOW, HIGH))
    report = evaluate(truth, point, history=HISTORY, **arrays)
    assert limits(report["mase"]) == approx(limits(REPORT["mase", "good"]))
    truth, point, low, high = (column.reshape(-1, 9) for column in (truth, point, low, high))
    report = evaluate(truth, point, quantiles={0.1: low, 0.9: high})
    assert (
        report["wql"].value == approx(REPORT["wql", "good"].value) and report.results.clusters == 72
    )


def test_a_largest_error_that_was_not_tallied_is_refused():
    with pytest.raises(InputError, match="metrics="):
        Evaluator("forecast").update(data=ROWS).report(require="max_error<1")


def test_one_series():
    rows, history = (table[table.unique_id == "s0"] for table in (ROWS, HISTORY))
    for dropped in [], ["unique_id"]:
        report = evaluate(
            data=rows.drop(columns=dropped),
            pred="good",
            truth="y",
            history=history.drop(columns=dropped),
        )
        assert report["mase"].value == approx(scaled(rows, history, "good")[:, 0].mean())
        assert report["mase"].low is not None
        once = evaluate("y", "good", data=rows[:9].drop(columns=dropped), history=history)
        assert once["mae"].low is None and "no intervals" in said(once)
        assert not once.require("beats-baseline")


def test_every_container_and_format_agrees(tmp_path):
    numbered = [
        table.assign(unique_id=table.unique_id.str[1:].astype(int)) for table in (ROWS, HISTORY)
    ]
    numbered[0].to_csv(tmp_path / "rows.csv", index=False)
    numbered[1].astype({"unique_id": str}).to_parquet(tmp_path / "history.parquet")
    numbered[1].to_csv(tmp_path / "history.csv", index=False)
    for data, history in [
        (tmp_path / "rows.csv", tmp_path / "history.parquet"),
        (numbered[0].sample(frac=1), tmp_path / "history.csv"),
        (pl.from_pandas(ROWS), pl.from_pandas(HISTORY).lazy()),
        (ROWS.astype({"unique_id": "category"}), HISTORY.to_dict("list")),
    ]:
        same(evaluate(data=data, history=history, by="horizon"), REPORT)
    assert evaluate(data=numbered[0], on=["unique_id", "ds"]).results.models[1].name == "poor"
    command = [sys.executable, "-m", "fourfold", "report", "rows.csv", "--history", "history.csv"]
    flags = (
        "--pred good --quantile 0.1=good-lo-80 --quantile 0.9=good-hi-80 --season 7 --format json"
    )
    done = subprocess.run([*command, *flags.split()], cwd=tmp_path, capture_output=True, check=True)
    values = {row["metric"]: row["value"] for row in json.loads(done.stdout)["metrics"]}
    assert [values["mase"], values["wql"]] == approx(
        [REPORT[n, "good"].value for n in ("mase", "wql")]
    )
    with pytest.raises(InputError):
        evaluate(data=ROWS, history=tmp_path / "history.csv").save(tmp_path / "history.csv")


def test_an_evaluator_takes_whole_forecasts(tmp_path):
    parts = [Evaluator("forecast", history=HISTORY, by="horizon", mistakes=3) for _ in range(2)]
    for at, (_, rows) in enumerate(ROWS.groupby("cutoff")):
        parts[at % 2].update(data=rows[:90]).update(data=rows[90:])
    with pytest.raises(InputError, match="Put all rows of a forecast in one batch"):
        parts[0].update(data=rows[:4])
    parts[1].save(tmp_path / "part.tally")
    merged = parts[0].merge(loaded := Evaluator.load(tmp_path / "part.tally")).report()
    same(merged, REPORT)
    whole = evaluate(data=ROWS, history=HISTORY, mistakes=3).results.worst_series
    assert [one[2:4] for one in sorted(merged.results.worst_series)] == [
        one[2:4] for one in sorted(whole)
    ]
    with pytest.raises(InputError, match="history="):
        loaded.update(data=ROWS[:9].assign(unique_id="new"))


@pytest.mark.parametrize("miss", [0, 0.5])
def test_one_series_with_a_scale_leaves_a_difference_in_doubt(miss):
    past = pd.DataFrame({"unique_id": list("aaabbb"), "ds": [1, 2, 3] * 2, "y": [5, 5, 5, 1, 3, 2]})
    rows = pd.DataFrame({"unique_id": ["a", "b"], "ds": 4, "y": [5.0, 2]})
    report = evaluate(data=rows.assign(old=rows.y + 3, new=rows.y + miss), history=past)
    gap = next(row for row in report.to_dict()["differences"] if row["metric"] == "mase")
    assert gap["low"] < 2 * gap["value"] < 0 < -gap["value"] < gap["high"]


def test_new_data_takes_the_season_of_a_state():
    rows = ROWS[[*NIXTLA, "good"]]
    state = Evaluator("forecast", history=HISTORY, season=1).update(data=rows)
    report = compare({"old": state, "new": rows}, history=HISTORY)
    assert report["mase", "new"].value == approx(report["mase", "old"].value)


def test_runs_pair_by_series_time_and_cutoff():
    def run(model):
        names = {model + end: "M" + end for end in ("", "-lo-80", "-hi-80")}
        return ROWS[[*NIXTLA, *names]].rename(columns=names).sample(frac=1)

    runs = {model: run(model) for model in MODELS}
    same(compare(runs, history=HISTORY, by="horizon"), REPORT)
    stacked = pd.concat(table.assign(model=name) for name, table in runs.items())
    same(evaluate(data=stacked, model="model", history=HISTORY, by="horizon"), REPORT)
    runs["poor"] = runs["poor"][runs["poor"].cutoff > ROWS.cutoff.min()]
    with pytest.raises(InputError, match="on=False"):
        compare(runs, history=HISTORY)
    apart = compare(runs, history=HISTORY, on=False, mistakes=2)
    assert not apart.results.paired and apart["mase", "good"].value == approx(
        REPORT["mase", "good"].value
    )


def test_worst_rows_and_series(tmp_path):
    report = evaluate("y", "poor", data=ROWS, history=HISTORY, mistakes=2)
    worst, row = report.results.mistakes[0], ROWS.loc[(ROWS.poor - ROWS.y).abs().idxmax()]
    assert (worst.id, worst.time, worst.row) == (row.unique_id, str(row.ds.date()), row.name)
    assert re.search(
        rf"Worst series.*\n.*\n.*\b{report.results.worst_series[0].name} ", str(report)
    )
    assert "Miss" in report.text() and worst.time in report.text()
    series = report.results.worst_series
    assert series[0].error == approx(scaled(ROWS, HISTORY, "poor")[:, 0].max())
    assert len({one.name for one in series}) == 4 and series[0].lines.shape == (4, 9)
    for ending in "html", "png", "md", "json", "csv":
        report.save(tmp_path / f"report.{ending}")
    assert "Worst series" in (tmp_path / "report.html").read_text("utf-8")
    assert "s1" not in json.dumps(REPORT.to_dict()) and not REPORT.results.worst_series


def test_a_search_finds_the_series_that_fails():
    rows, history = backtest(10, 12, 4, length=120)
    rows["good"] *= np.where(rows.unique_id == "s3", 1.6, 1)
    slices = evaluate("y", "good", data=rows, history=history, explore=True).results.slices
    assert [size.slice[0].value for size in slices] == ["s3"]


def test_rows_with_gaps_can_be_dropped():
    rows = ROWS.copy()
    for at, name in enumerate(["y", "ds", "unique_id", "cutoff", "good-lo-80"]):
        rows.loc[20 * at + 3, name] = None
        with pytest.raises(InputError, match='missing="drop"'):
            evaluate(data=rows.iloc[20 * at :], history=HISTORY)
    same(
        *(
            evaluate(data=table, history=HISTORY, missing="drop", by="horizon")
            for table in (rows, rows.dropna())
        )
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"data": pd.concat([ROWS, ROWS[5:6]])},
            "Two rows have the same 'ds', 'cutoff', 'unique_id'",
        ),
        ({"data": ROWS.drop(columns="cutoff")}, "cutoff="),
        ({"history": pd.concat([HISTORY, HISTORY[5:6]])}, "twice in one series"),
        ({"history": HISTORY.assign(unique_id="x" + HISTORY.unique_id)}, "spell unique_id alike"),
        ({"history": HISTORY.assign(ds=range(len(HISTORY)))}, "dates or numbers"),
        ({"history": HISTORY.drop(columns="y")}, "'y'"),
        ({"history": HISTORY.assign(y=np.inf)}, "infinite"),
        ({"history": HISTORY[:0]}, "no value"),
        (
            {"data": ROWS.assign(cutoff=ROWS.cutoff + pd.Timedelta(days=1))},
            "not after their cutoff",
        ),
        ({"history": None, "season": 7}, "history="),
        ({"season": 0}, "season"),
        ({"data": ROWS[:0]}, "empty"),
        ({"season": 10**7}, "over the limit"),
        ({"task": "regression"}, 'task="forecast"'),
        ({"time": False}, "time="),
        ({"quantiles": {10: "good-lo-80"}}, "between 0 and 1"),
        ({"metrics": "coverage_95"}, "quantiles="),
        ({"history": None, "metrics": "mase"}, "history"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"data": ROWS, "history": HISTORY} | changes)


def test_sorted_history_is_never_held_whole(tmp_path):
    def peak(length):
        step = np.arange(50 * length)
        table = {"unique_id": step // length, "ds": step % length - length, "y": step % 11 + 0.5}
        pl.DataFrame(table).write_parquet(tmp_path / "history.parquet")
        rows = {"unique_id": np.arange(50), "ds": np.zeros(50), "y": np.ones(50), "M": np.ones(50)}
        tracemalloc.start()
        evaluate(data=rows, history=tmp_path / "history.parquet")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak(30_000)  # which compiles
    assert peak(120_000) < 1.5 * peak(30_000)


def test_a_truth_of_both_signs_has_no_percentage_error():
    truth = np.tile([-2.5, -0.01, 0.01, 2.5], 20)
    for more in {}, {"task": "forecast"}:
        report = evaluate(truth, truth + 0.1, **more)
        assert report["mape"].value is None and report["wape"].value is None
        assert "both signs" in said(report) and "%" not in report.results.conclusion
        for signed in abs(truth), -abs(truth):
            assert evaluate(signed, signed + 0.1, **more)["wape"].value == approx(0.1 / 1.255)
    asked = evaluate(truth, truth + 0.1, metrics="wape")
    assert asked["wape"].value == approx(0.1 / 1.255) and "both signs" in said(asked)


def test_an_interval_holds_a_truth_that_lies_on_its_limit():
    counts = np.array([0.0, 1, 2, 3])
    report = evaluate(counts, np.ones(4), quantiles={0.1: np.zeros(4), 0.9: np.full(4, 2.0)})
    assert report["coverage_80"].value == 0.75


@pytest.mark.parametrize(("ahead", "stretches"), [(1, 8), (11, 5), (26, 2), (60, 2)])
def test_a_stretch_is_at_least_twice_the_overlap_of_the_forecasts(ahead, stretches):
    cutoff, step = np.divmod(np.arange(100 * ahead), ahead)
    rows = {"cutoff": cutoff, "ds": cutoff + 1 + step, "y": np.sin(cutoff + step)}
    report = evaluate("y", "yhat", data=rows | {"yhat": np.cos(cutoff)}, time="ds", cutoff="cutoff")
    assert report.results.clusters == stretches
