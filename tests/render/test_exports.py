import csv
import datetime
import io
import json
import math
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from fourfold.errors import InputError
from fourfold.render.exports import to_csv, to_dict, to_json, to_pandas, to_table
from fourfold.stats.results import Measure
from fourfold.tallies.slice_key import Slice


def with_slices(results, *slices):
    rows = [Measure("m", "accuracy", None, part, 0.5, None, None, None) for part in slices]
    return replace(results, slice_measures=(), measures=rows)


def test_rows_have_the_documented_keys(claims):
    exported = to_dict(claims)
    assert (exported["schema"], exported["task"], exported["rows"]) == (1, "binary", 6849)
    assert (exported["labels"], exported["positive"]) == ([0, 1], 1)
    auc = next(row for row in exported["metrics"] if row["metric"] == "roc_auc")
    assert list(auc) == ["model", "metric", "label", "slice", "value", "low", "high", "baseline"]
    assert auc["value"] == pytest.approx(0.744399, abs=1e-6)
    assert {"model": "score_a", "truth": 1, "pred": 0, "count": 190} in exported["confusion"]
    assert {"site": 1} in [row["slice"] for row in exported["metrics"]]
    assert exported["thresholds"][0]["cost"] == pytest.approx(30555)
    assert "curves" not in exported


@pytest.mark.parametrize("report", ["claims", "spend", "tags", "awkward"])
def test_json_is_the_dictionary_in_printable_ascii(report, request):
    results = request.getfixturevalue(report)
    text = to_json(results)
    assert json.loads(text, parse_constant=pytest.fail) == to_dict(results)
    assert text.isascii() and text.replace("\n", "").isprintable()


def test_optional_fields_appear_only_when_set(worked, tags):
    bounded = replace(
        worked,
        slice_measures=(),
        measures=[worked.metrics[0]._replace(bound=0.001), worked.metrics[1]],
    )
    assert [row.get("bound", "absent") for row in to_dict(bounded)["metrics"]] == [0.001, "absent"]
    assert "label" not in to_dict(worked)["confusion"][0]
    assert to_dict(tags)["confusion"][0]["label"] == 0


def test_values_become_plain_and_finite(worked):
    row = Measure("m", "mae", np.int64(3), None, np.float32(0.5), math.nan, math.inf, np.float64(1))
    [exported] = to_dict(replace(worked, slice_measures=(), measures=[row]))["metrics"]
    assert [type(exported[key]) for key in ("label", "value", "baseline")] == [int, float, float]
    assert exported["low"] is exported["high"] is None


def test_slices_that_json_lacks_become_text(worked):
    results = with_slices(
        worked, Slice([("day", datetime.date(2024, 1, 2))]), Slice([("x", math.inf)])
    )
    assert [row["slice"] for row in to_dict(results)["metrics"]] == [
        {"day": "2024-01-02"},
        {"x": "inf"},
    ]


def test_table_holds_the_metric_rows(digits):
    assert to_table(digits).to_pylist() == to_dict(digits)["metrics"]


def test_table_keeps_the_type_of_each_slice_column(worked):
    table = to_table(
        with_slices(
            worked, None, Slice([("site", 1)]), Slice([("sex", "F")]), Slice([("sex", None)])
        )
    )
    assert table["slice"].type == pa.struct({"site": pa.int64(), "sex": pa.string()})
    assert table["by"].to_pylist() == [None, "site", "sex", "sex"]
    assert table["slice"].to_pylist()[:2] == [None, {"site": 1, "sex": None}]


@pytest.mark.parametrize("other", ["a", 2**70])
def test_table_falls_back_to_text_for_a_mixed_column(worked, other):
    table = to_table(with_slices(worked, Slice([("id", 1)]), Slice([("id", other)])))
    assert table["slice"].to_pylist() == [{"id": "1"}, {"id": str(other)}]


def test_csv_defuses_formulas_and_leaves_numbers(worked):
    texts = ["=1+1", "+1", "-1+2", "@SUM(A1)", " =1", "\t1"]
    results = with_slices(worked, *(Slice([("=c", value)]) for value in [*texts, -1, 'a,"b"\rc']))
    rows = list(csv.DictReader(io.StringIO(to_csv(results), newline="")))
    assert [row["slice"] for row in rows] == [*("'" + text for text in texts), "-1", 'a,"b"\rc']
    assert {(row["by"], row["value"], row["low"]) for row in rows} == {("'=c", "0.5", "")}


def test_a_crossed_slice_has_a_key_for_each_column(worked):
    results = with_slices(worked, Slice([("race", "Asian"), ("age", 30)]))
    assert to_dict(results)["metrics"][0]["slice"] == {"race": "Asian", "age": 30}
    [row] = to_table(results).to_pylist()
    assert (row["by"], row["slice"]) == ("race+age", {"race": "Asian", "age": 30})
    [row] = csv.DictReader(io.StringIO(to_csv(results)))
    assert (row["by"], row["slice"]) == ("race+age", "Asian+30")


@pytest.mark.parametrize("report", ["claims", "spend", "tags", "awkward"])
def test_every_list_of_the_json_is_a_table_and_a_frame(report, request):
    results = request.getfixturevalue(report)
    lists = {key: rows for key, rows in to_dict(results).items() if isinstance(rows, list)}
    assert {"metrics", "differences", "slices", "checks", "labels"} <= set(lists)
    for name, rows in lists.items():
        table, frame = to_table(results, name), to_pandas(results, name)
        assert len(table) == len(frame) == len(rows)
        assert not frame.map(lambda cell: isinstance(cell, (dict, list, np.ndarray))).any(axis=None)
        keys = {key for row in rows if isinstance(row, dict) for key in row}
        assert keys <= set(table.column_names) <= set(frame.columns)


def test_a_frame_pivots(claims):
    frame = to_pandas(claims).query("by == 'health' and metric == 'accuracy'")
    pivot = frame.pivot_table(index="slice", columns="model", values="value")
    assert pivot.loc["poor", "score_a"] == pytest.approx(81 / 95)


def test_an_empty_list_keeps_its_columns_and_an_unknown_one_names_the_others(worked):
    assert to_pandas(worked, "differences")["p_value"].dtype == float
    with pytest.raises(InputError, match=r"no table 'difs'. Choose from .*'differences'"):
        to_table(worked, "difs")
