"""Bins, periods and crossed columns, from every kind of input."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fourfold import Evaluator, InputError, compare, evaluate
from fourfold.tallies.frequencies import Frequencies

ROWS = 3000


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    chance = random.random(ROWS)
    return pd.DataFrame(
        {
            "y_true": random.random(ROWS) < chance,
            "score": chance,
            "income": random.lognormal(10, 1, ROWS).round(),
            "ratio": random.normal(size=ROWS),
            "age": random.integers(10, 90, ROWS),
            "when": pd.Timestamp("2023-11-01")
            + pd.to_timedelta(random.integers(0, 4e7, ROWS), "s"),
            "race": random.choice(["a", "b", "c"], ROWS),
            "sex": random.choice(["f", "m"], ROWS),
        }
    )


def sizes(report):
    return {
        values[0] if len(values := tuple(row["slice"].values())) == 1 else values: row["rows"]
        for row in report.to_dict()["slices"]
    }


def test_quantile_bins_are_equal_and_in_order(rows):
    found = sizes(evaluate(data=rows, by="ratio:5"))
    assert list(found.values()) == [600] * 5
    edges = [float(name.split()[0]) for name in list(found)[1:]]
    assert edges == pytest.approx(np.quantile(rows.ratio, [0.2, 0.4, 0.6, 0.8]), abs=0.005)


def test_an_edge_belongs_to_the_bin_above_and_gaps_come_last(rows):
    rows["age"] = rows.age.where(rows.index > 9)
    expected = pd.cut(rows.age, [0, 18, 40, 100, 200], right=False).value_counts(sort=False)
    found = sizes(evaluate(data=rows, by="age:18,40,100"))
    assert list(found) == ["under 18", "18 to 40", "40 to 100", None]
    assert list(found.values()) == [*expected[:3], 10]
    assert list(sizes(evaluate(data=rows, by="age:65,"))) == ["under 65", "65 and over", None]


def test_narrow_floats_meet_an_edge_that_they_are_written_as():
    report = evaluate([0, 1], [0, 1], by={"x:0.7,": np.array([0.6, 0.7], np.float32)})
    assert sizes(report) == {"under 0.7": 1, "0.7 and over": 1}


def test_ties_make_fewer_bins(rows):
    rows["claim"] = np.where(rows.index % 20, 0, rows.income)
    assert list(sizes(evaluate(data=rows, by="claim:5")).values()) == [2850, 150]


@pytest.mark.parametrize(
    ("period", "pattern"),
    [("day", "%Y-%m-%d"), ("week", "%G-W%V"), ("month", "%Y-%m"), ("year", "%Y")],
)
def test_periods(rows, period, pattern):
    expected = rows.when.dt.strftime(pattern).value_counts().sort_index()
    assert list(sizes(evaluate(data=rows, by=f"when:{period}")).items()) == list(expected.items())


def test_periods_follow_the_column_s_own_clock(rows):
    rows["when"] = pd.Timestamp("2024-03-31 23:30", tz="America/New_York")
    for data in (rows, pl.from_pandas(rows), pa.table(rows), rows.astype({"when": str})):
        assert sizes(evaluate(data=data, by="when:quarter")) == {"2024-Q1": ROWS}


def test_crossed_columns(rows):
    report = evaluate(data=rows, by=["race+sex", "sex", "age:40,+sex"])
    assert list(sizes(report).items())[:6] == list(rows.groupby(["race", "sex"]).size().items())
    assert report.to_dict()["slices"][-1]["slice"] == {"age": "40 and over", "sex": "m"}
    assert report.results.trends == [("age", "sex")]


def test_a_column_of_that_very_name_wins(rows):
    rows["race+sex"], rows["age:5"] = "x", "y"
    assert sizes(evaluate(data=rows, by=["race+sex", "age:5"])) == {"x": ROWS, "y": ROWS}
    assert list(sizes(evaluate(data=rows, by="race+sex+sex"))) == [("x", "f"), ("x", "m")]


def test_one_column_cut_in_two_ways(rows):
    slices = evaluate(data=rows, by=["when:year", "when:quarter"]).to_dict()["slices"]
    assert (slices[0]["slice"], slices[-1]["slice"]) == (
        {"when": "2023"},
        {"when:quarter": "2025-Q1"},
    )


@pytest.mark.parametrize(
    ("column", "slices", "line"),
    [("income", 5, "5 bins"), ("ratio", 5, "5 bins"), ("when", 16, "by month"), ("age", 80, None)],
)
def test_a_plain_column_is_cut_sensibly_and_the_report_says_so(rows, column, slices, line):
    for report in (
        evaluate(data=rows, by=column),
        evaluate(rows.y_true, score=rows.score, by=rows[column]),
    ):
        assert len(sizes(report)) == slices
        assert any(
            column in text and line in text for text in report.results.setup if line
        ) == bool(line)


def test_each_value_can_be_asked_for(rows):
    assert len(sizes(evaluate(data=rows[:200], by="ratio:each"))) == 200


@pytest.mark.parametrize("late", [100, 3000])
def test_values_that_first_rows_do_not_show(rows, late):
    rows = pd.concat([rows] * 3, ignore_index=True)
    rows.loc[: len(rows) - late - 1, "ratio"] = 0.0
    assert "bins" in " ".join(evaluate(data=rows, by="ratio").results.setup)


def test_every_container_gives_the_same_slices(rows, tmp_path):
    by = ["income", "when", "ratio:3+sex"]
    rows.to_parquet(tmp_path / "all.parquet")
    for part in range(3):
        rows[part::3].to_csv(tmp_path / f"{part}.csv", index=False)
    expected = list(sizes(evaluate(data=rows, by=by)).items())
    for data in (pl.from_pandas(rows), tmp_path / "all.parquet", str(tmp_path / "*.csv")):
        assert list(sizes(evaluate(data=data, by=by)).items()) == expected


def test_frequencies_are_the_same_however_rows_are_batched():
    values = np.random.default_rng(0).normal(2000, 1, 400_000)
    whole, parts = (
        Frequencies.of(values),
        Frequencies.merge(list(map(Frequencies.of, np.split(values, 8)))),
    )
    assert whole.lost and whole.edges(7) == parts.edges(7)
    assert np.bincount(np.digitize(values, whole.edges(4))) == pytest.approx([100_000] * 4, abs=20)


def test_order_survives_batches_and_saving(rows, tmp_path):
    rows["size"] = pd.cut(rows.age, [0, 20, 50, 99], labels=["small", "medium", "large"])
    rows["fold"] = "fold " + (rows.age % 12).astype(str)
    stream = Evaluator("binary", by=["size", "age:9,30,100", "fold"])
    for _, part in sorted(rows.groupby("size", observed=True), key=lambda pair: pair[0]):
        stream.update(data=part)
    stream.save(tmp_path / "state.tally")
    assert list(sizes(Evaluator.load(tmp_path / "state.tally").update(data=rows).report())) == [
        *("small", "medium", "large", "9 to 30", "30 to 100"),
        *(f"fold {number}" for number in range(12)),
    ]


@pytest.mark.parametrize("by", ["ratio:4", "ratio"])
def test_an_evaluator_needs_edges_and_names_some_that_work(rows, by):
    with pytest.raises(InputError, match="needs edges") as refusal:
        Evaluator("binary", by=by).update(data=rows)
    remedy = str(refusal.value).split("by=")[1].strip("'\".")
    assert len(sizes(Evaluator("binary", by=remedy).update(data=rows).report())) >= 4


def test_states_with_other_edges_do_not_merge(rows):
    one, other = (Evaluator("binary", by=by).update(data=rows) for by in ("age:20,", "age:30,"))
    with pytest.raises(InputError, match=r"age:20,.*age:30,"):
        one.merge(other)


def test_runs_on_different_rows_share_their_bins(rows):
    assert len(sizes(compare({"old": rows[:1500], "new": rows[1500:]}, by="ratio:4"))) == 4


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("race:3", "needs numbers"),
        ("race:1,2", "no number"),
        ("race:month", "no date"),
        ("age:month", "no date"),
        ("age:40,18", "must rise"),
        ("age:1", "2 to 200"),
        ("age:fortnight", "no way to cut"),
        ("age:3+sx", "no column 'sx'"),
        ("sex+sex", "repeats"),
        ("age+when:day", "over 2,000"),
    ],
)
def test_what_cannot_be_cut_is_refused(rows, by, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(data=rows, by=by)


def test_binary_slices_show_what_a_threshold_does(rows):
    results, own = evaluate(data=rows, by="sex").results, rows[rows.sex == "f"]
    found = {m.metric: m.value for m in results.metrics if m.slice == results.slices[0].slice}
    flagged = own.score >= 0.5
    assert [found[name] for name in results.slice_metrics] == pytest.approx(
        [flagged.mean(), flagged[own.y_true].mean(), flagged[~own.y_true].mean()]
    )


def test_decimals_are_numbers(rows):
    money = rows.assign(ratio=[Decimal(f"{value:.3f}") for value in rows.ratio])
    for by in ("ratio", "ratio:3", "ratio:0,1"):
        assert sizes(evaluate(data=money, by=by)) == sizes(
            evaluate(data=rows.round({"ratio": 3}), by=by)
        )


def test_whole_numbers_are_cut_if_they_taper_and_codes_are_not():
    random = np.random.default_rng(0)
    truth, shares = random.random(60_000) < 0.5, random.lognormal(0, 0.7, 300)
    credit = sizes(evaluate(truth, truth, by=random.normal(700, 40, 60_000).astype(int)))
    assert len(credit) == 10 and not any("." in name for name in credit)
    for own in (shares, np.sort(shares)):
        codes = random.choice(300, 60_000, p=own / own.sum())
        assert len(sizes(evaluate(truth, truth, by=codes))) == 300


def test_an_evaluator_takes_many_fractions_that_repeat(rows):
    report = Evaluator("binary", by="age").update(data=rows.assign(age=rows.age / 4)).report()
    assert len(sizes(report)) == 80


def test_a_time_has_one_name_however_it_comes():
    days, state = np.array(["2024-01-01", "2024-02-01T09:30"], "M8[us]"), Evaluator("binary")
    for own in (days, pd.Series(days), pl.Series(days), days.astype(str)):
        state.update([0, 1], [0, 1], by={"day": own})
    assert sizes(state.report()) == {"2024-01-01": 4, "2024-02-01 09:30:00": 4}


def test_a_crossed_slice_keeps_its_whole_name_in_a_terminal(rows):
    rows["race"] = rows.race.replace("a", "Hawaiian or Pacific Islander")
    assert "…" not in evaluate(data=rows, by="race+age:40,").text()


@pytest.mark.parametrize("zone", ["America/New_York", "-04:00"])
def test_times_that_arrow_holds_keep_the_days_of_their_zone(zone):
    times = pd.Series(pd.date_range("2024-07-01 21:00", periods=4, freq="h", tz=zone))
    times = times.astype(pd.ArrowDtype(pa.timestamp("us", zone)))
    report = evaluate(data={"y_true": [0, 1] * 2, "y_pred": [0, 1] * 2, "t": times}, by="t:day")
    assert [size.rows for size in report.results.slices] == [3, 1]
