"""The same data means the same in every container and format."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import samples
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.support import FORMS, SCORED, batches, read

import fourfold
from fourfold.columns.containers import read as read_column
from fourfold.sources import open_source
from fourfold.sources.source import Wanted

TYPED = ["parquet", "feather", "arrow", "polars", "lazy"]
DAYS = pd.date_range("2024-01-30", periods=4)
HOURS = pd.date_range("2024-10-26 23:00", periods=4, freq="h")
GRADES = ["low", "mid", "high", "top"]
SLICES = {
    "text": (pd.Index(["a", "b", "NA", "é"]), FORMS),
    "small integers": (pd.Index([3, 20, 1, 100], dtype="uint8"), FORMS),
    "booleans": (pd.Index([True, False, True, False]), FORMS),
    "floats": (pd.Index([0.5, 2.25, -1.5, 10.75], dtype="float32"), FORMS),
    "days": (DAYS, ["csv", "xlsx", "dict", "duckdb", *TYPED]),
    "days as text": (DAYS.strftime("%Y-%m-%d"), FORMS),
    "hours": (HOURS.as_unit("ns"), ["csv", "xlsx", "dict", "duckdb", *TYPED]),
    "a clock turned back": (HOURS.tz_localize("UTC").tz_convert("Europe/Paris"), ["csv", *TYPED]),
    "durations": (pd.to_timedelta([1, 30, 2, 100], unit="h"), TYPED),
    "months": (pd.period_range("2023-11", periods=4, freq="M"), ["csv", *TYPED[:3]]),
    "quarters": (pd.period_range("2023Q3", periods=4, freq="Q"), ["csv", *TYPED[:3]]),
    "intervals": (pd.IntervalIndex.from_breaks([0, 5, 10, 50, 100]), TYPED[:3]),
    "ordered": (pd.CategoricalIndex(GRADES, GRADES, ordered=True), TYPED[:3]),
    "cut": (pd.CategoricalIndex(pd.cut([1, 7, 20, 70], [0, 5, 10, 50, 100])), ["arrow"]),
}


@pytest.mark.parametrize("kind", SLICES)
@settings(derandomize=True, deadline=None, max_examples=2, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 99), dtype=st.sampled_from(["bool", "int8", "int64", "float32"]))
def test_every_form_gives_the_report_of_the_pandas_frame(tmp_path, kind, seed, dtype):
    values, forms = SLICES[kind]
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "truth": (rng.random(60) < 0.5).astype(dtype),
            "score": rng.integers(1, 16, 60) / 16,
            "by": values[rng.integers(0, 4, 60)],
        }
    )
    expected = fourfold.evaluate(data=frame, by="by")
    assert len({str(row["slice"]) for row in expected.to_dict()["slices"]}) == len(
        set(values.astype(str))
    )
    for form in forms:
        samples.assert_same(fourfold.evaluate(data=FORMS[form](frame, tmp_path), by="by"), expected)


@pytest.mark.parametrize("form", [*TYPED, "duckdb"])
def test_float32_scores_stay_float32(tmp_path, form):
    frame = pd.DataFrame({"truth": [0, 1, 1, 0], "score": np.float32([1, 0.7, 0.7, 0.1])})
    ours, theirs = (
        fourfold.evaluate(data=data, threshold=0.7)
        for data in (FORMS[form](frame, tmp_path), frame)
    )
    assert (ours["recall"].value, ours["log_loss"].value) == (1, theirs["log_loss"].value)


def test_the_order_of_categories_survives_row_groups_and_files(tmp_path, small_parts):
    column = pl.Series("by", ["top"] * 1500 + ["low"] * 1500, pl.Enum(GRADES))
    for name in "ab":
        column.to_frame().write_parquet(tmp_path / f"{name}.parquet", row_group_size=700)
    for data in tmp_path, column.to_frame():
        for batch in batches(open_source(data), Wanted(keys=("by",))):
            assert batch.columns["by"].ordered
            assert batch.columns["by"].labels == GRADES


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["0.5", "12%"], [0.5, 0.12]), (["[0.9,0.1]", "[0.25 7.5e-1]"], [[0.9, 0.1], [0.25, 0.75]])],
)
def test_scores_may_be_text(tmp_path, form, cells, expected):
    frame = pd.DataFrame({"truth": [0, 1], "score": cells})
    assert read(FORMS[form](frame, tmp_path), SCORED)[1] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("2024-01-31|NA|2024-2-1", [dt.date(2024, 1, 31), None, dt.date(2024, 2, 1)]),
        ("31.01.2024|1.2.2024", [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
        ("01.02.2024|2.2.2024", [dt.date(2024, 2, 1), dt.date(2024, 2, 2)]),
        ("1/2/2024|" * 90 + "1/13/2024", [dt.date(2024, 1, 2)] * 90 + [dt.date(2024, 1, 13)]),
        ("1/2/2024|" * 90 + "13/1/2024", [dt.date(2024, 2, 1)] * 90 + [dt.date(2024, 1, 13)]),
        ("2024/01/31 9:05|2024/02/01", [dt.datetime(2024, 1, 31, 9, 5), dt.datetime(2024, 2, 1)]),
        (
            "1/31/2024 12:05 AM|1/31/2024 1:05:09 PM|1/31/2024 12:00 pm",
            [dt.datetime(2024, 1, 31, *time) for time in [(0, 5), (13, 5, 9), (12,)]],
        ),
        ("2024-01-31T09:05:00.123456789Z", [dt.datetime(2024, 1, 31, 9, 5, 0, 123456, dt.UTC)]),
        ("2024-01-31 01:00:00+02:00|NaT", [dt.datetime(2024, 1, 30, 23, tzinfo=dt.UTC), None]),
        (
            "29 Feb 2016|1-MAR-2016|NA|02Sept2016",
            [dt.date(2016, 2, 29), dt.date(2016, 3, 1), None, dt.date(2016, 9, 2)],
        ),
        ("February 29th, 2016|May 1 2016", [dt.date(2016, 2, 29), dt.date(2016, 5, 1)]),
        (
            "Mon, 29 Feb 2016 9:05|Dec. 1, 2016, 1:05 PM",
            [dt.datetime(2016, 2, 29, 9, 5), dt.datetime(2016, 12, 1, 13, 5)],
        ),
        ("29 Feb 2016|30 Feb 2016", None),
        ("1 Mar 2016|2 Mars 2016", None),
        ("May 2016|June 2016", None),
        ("01/02/2024|02/02/2024", None),
        ("2024-02-30|2024-02-01", None),
        ("2024-01-31|" * 90 + "unknown", None),
    ],
)
def test_text_that_is_plainly_dates_is_read_as_times(write, small_parts, cells, expected):
    path = write("id,by\n" + "".join(f'1,"{cell}"\n' for cell in cells.split("|")))
    for data in path, {"by": cells.split("|")}:
        found = batches(open_source(data), Wanted(keys=("by",)))
        values = [v for batch in found for v in read_column(batch.columns["by"], "by").tolist()]
        assert values == (expected or cells.split("|"))


def test_ids_and_types_past_64_bits(tmp_path):
    ids = pa.array([Decimal(10**30), Decimal(10**30 + 1)] * 20, pa.decimal128(38, 0))
    table = pa.table({"truth": [0, 1] * 20, "pred": [0, 0] * 20, "user": ids})
    pq.write_table(table, tmp_path / "p.parquet")
    wide = pl.from_arrow(table).with_columns(pl.col("user", "pred").cast(pl.Int128))
    for data in tmp_path / "p.parquet", wide, wide.lazy():
        assert fourfold.evaluate(data=data, cluster="user")["accuracy"].value == 0.5


def test_a_polars_column_of_objects_is_read_by_its_values():
    frame = pl.DataFrame({"truth": pl.Series(["a", "b"], dtype=pl.Object), "pred": ["a", "a"]})
    assert read(frame) == [["a", "b"], ["a", "a"]]


@pytest.mark.parametrize("form", FORMS)
def test_a_sample_holds_the_first_rows_typed_as_slices(tmp_path, form):
    frame = pd.DataFrame({"age": [31, 45, 31], "day": ["2024-01-31"] * 3, "note": list("abc")})
    sample = open_source(FORMS[form](frame, tmp_path)).sample(list(frame))
    assert {name: read_column(column, name).tolist() for name, column in sample.items()} == {
        "age": [31, 45, 31],
        "day": [dt.date(2024, 1, 31)] * 3,
        "note": list("abc"),
    }


def test_a_sample_is_short_and_leaves_out_what_is_nested():
    data = {"n": list(range(9000)), "tags": [["a", "b"]] * 9000, "doc": [{"k": 1}] * 9000}
    for source in map(open_source, (data | {"by row": {0: 1}, "one": 1}, pa.table(data))):
        sample = source.sample(source.columns)
        assert {name: len(column) for name, column in sample.items()} == {"n": 4096, "doc.k": 4096}
