"""A report goes where people work."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from samples import binary

from fourfold import evaluate

ONE = evaluate([0, 0, 0, 0, 0, 1, 1, 1, 1, 1], [0, 1, 0, 0, 0, 1, 0, 1, 1, 1])
DATA = binary()
TWO = evaluate("y", score=["a", "b"], data=DATA, by="site", cost={"fp": 1, "fn": 4})


def test_a_measure_acts_as_its_number():
    f1 = ONE["f1"]
    assert float(f1) == f1 == f1.value == 0.8 and np.float64(0.7) < f1 <= ONE["recall"]
    assert (f"{f1:.2f}", f"{f1}", round(100 * f1), json.dumps(f1)) == ("0.80", "0.8", 80, "0.8")
    assert "low=" in repr(f1) and pickle.loads(pickle.dumps(f1)).high == f1.high


def test_an_undefined_measure_passes_no_comparison():
    precision = evaluate([0, 1], [0, 0])["precision"]
    assert precision.value is None and math.isnan(precision) and not precision >= 0


def test_a_report_is_a_mapping_of_its_overall_metrics():
    assert list(dict(ONE)) == list(ONE) and len(ONE) == len(set(ONE))
    assert pd.Series(dict(ONE))["specificity"] == 0.8
    assert "f1" in ONE and "dice" in ONE and "roc_auc" not in ONE and 3 not in ONE
    assert "auc" in TWO and ("f1", "b") in TWO and ("f1", "c") not in TWO
    assert dict(TWO)["roc_auc", "b"] == TWO["auc", "b"]


def test_scalars_are_plain_floats_under_steady_keys():
    assert ONE.scalars(prefix="val/")["val/accuracy"] == 0.8
    assert TWO.scalars("val/")["val/b/f1"] == TWO["f1", "b"]
    silent = evaluate([0, 1], [0, 0]).scalars()
    assert silent.keys() == ONE.scalars().keys() and {*map(type, silent.values())} == {float}


def test_every_list_of_records_in_the_json_is_a_table():
    lists = {key: rows for key, rows in TWO.to_dict().items() if isinstance(rows, list)}
    for name in lists.keys() - {"labels", "setup"}:
        assert len(TWO.to_pandas(name)) == TWO.table(name).num_rows == len(lists[name])


def test_a_slice_is_found_by_all_of_its_columns():
    report = evaluate([0, 1, 0, 1], [0, 1, 1, 0], by={"a": [*"xxxx"], "b": [*"uuvv"]})
    assert report.get("accuracy", slice={"b": "v"}) == 0
    with pytest.raises(KeyError):
        report.get("accuracy", slice={"a": "x", "b": "v"})


def test_a_gate_shows_control_characters_as_text():
    gate = evaluate([0, 1, 1], {"a\x1b[2J": [0, 1, 0], "b": [0, 1, 1]}).require("f1>=0.9")
    assert "\x1b" not in repr(gate) and "a\\x1b[2J" in repr(gate)
