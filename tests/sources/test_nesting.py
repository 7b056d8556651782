"""Keys of records and items of lists as columns, and lists as answers or tags."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sources.support import FORMS, SCORED, columns, read

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.names import find_column
from fourfold.sources.pairing import join_truth
from fourfold.sources.source import Wanted

NESTING = [form for form in FORMS if form not in ("csv", "xlsx", "npz")]
ARROW = [form for form in NESTING if form not in ("pandas", "dict")]
LOG = pd.DataFrame(
    {
        "doc": [{"answer": "A", "meta": {"n": 1}}, {"answer": "B", "meta": {"n": 2}}, None],
        "resps": [["A", "C"], ["B"], []],
        "top": [[{"label": "A", "score": 0.75}], [{"label": "C", "score": 0.5}], None],
        "deep": [[["A"]], [["C"]], [["B"]]],
    }
)


@pytest.mark.parametrize("form", NESTING)
def test_keys_and_items_are_columns(tmp_path, form):
    source = open_source(FORMS[form](LOG, tmp_path))
    assert {"doc.answer", "doc.meta.n", "top[0].label", "resps"} <= set(source.columns)
    names = ["Doc.answer", "resps[0]", "resps[1]", "resps[-1]", "deep[0][0]"]
    labels = tuple(find_column(source.columns, name) for name in names)
    assert columns(source, Wanted(labels, ("top[0].score",), ("doc.meta.n",))) == [
        ["A", "B", None],
        ["A", "B", None],
        ["C", None, None],
        ["C", "B", None],
        ["A", "C", "B"],
        [0.75, 0.5, None],
        [1, 2, None],
    ]


@pytest.mark.parametrize("form", NESTING)
@pytest.mark.parametrize("name", ["doc.answr", "doc[0]", "resps.text"])
def test_a_key_that_is_not_there_lists_those_that_are(tmp_path, form, name):
    with pytest.raises(InputError, match=r"no column .* 'doc\.answer'"):
        read(FORMS[form](LOG, tmp_path), Wanted((name,)))


@pytest.mark.parametrize("form", ARROW)
def test_a_record_is_refused_with_a_key_that_works(tmp_path, form):
    with pytest.raises(InputError, match=r"holds records.* 'top\[0\]\.label'"):
        read(FORMS[form](LOG, tmp_path), Wanted(("top",)))
    assert read(FORMS[form](LOG, tmp_path), Wanted(("top[0].label",))) == [["A", "C", None]]


def test_a_column_of_that_very_name_wins():
    assert read({"a": [{"b": 1}], "a.b": [2]}, Wanted(("a.b",))) == [[2]]


def test_patterns_and_bins_are_not_taken_for_keys():
    assert [find_column(["p"], name) for name in ("p.*", "p.a,p.b", "p.a:5", "p.a+b")] == [None] * 4


def test_a_map_has_keys_too():
    column = pa.array([[("k", "A")], []], pa.map_(pa.string(), pa.string()))
    assert read(pa.table({"doc": column}), Wanted(("doc.k",))) == [["A", None]]


@pytest.mark.parametrize("form", ARROW)
@pytest.mark.parametrize(
    ("truth", "pred", "expected"),
    [
        (["A", "B"], [["A"], []], [["A", "B"], ["A", None]]),
        (["A", "B"], [[["A"]], [["C"]]], [["A", "B"], ["A", "C"]]),
        ([["A"], ["B"]], [["A"], ["C"]], [["A", "B"], ["A", "C"]]),
        ([["A", "B"], ["B"]], [["A"], ["C"]], None),
        ([["A"], []], [["A"], ["C"]], None),
    ],
)
def test_a_list_of_one_is_its_answer_and_tags_stay_lists(tmp_path, form, truth, pred, expected):
    data = FORMS[form](pd.DataFrame({"truth": truth, "pred": pred}), tmp_path)
    assert read(data) == (expected or [truth, pred])


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_a_late_second_tag_makes_the_earlier_answers_tags(write, small_parts):
    records = [{"truth": ["a"], "pred": ["b"]}] * 50 + [{"truth": ["a", "b"], "pred": ["a"]}]
    assert read(write(lines(records))) == [[r[key] for r in records] for key in ("truth", "pred")]


def test_an_answer_in_a_list_is_typed_with_the_truth(write):
    records = [{"truth": 3, "pred": ["3.0"]}, {"truth": 4, "pred": [4]}, {"truth": 5, "pred": "5"}]
    assert read(write(lines(records))) == [[3, 4, 5]] * 2


def test_items_of_mixed_types_are_reached(write):
    records = [{"truth": 0, "resps": [[-1.5, False], [-0.25, True]]}] * 2
    assert read(write(lines(records)), Wanted(numbers=("resps[1][0]",))) == [[-0.25, -0.25]]


def test_nested_columns_can_be_joined(write):
    predictions = open_source(write(lines([{"doc": {"id": 2}, "r": ["x", "y"], "n": 1}])))
    truth = open_source({"doc": [{"id": 2}], "gold": [["y"]]})
    joined, name = join_truth(predictions, truth, ["doc.id"], "gold[0]")
    assert columns(joined, Wanted((name, "r[1]"))) == [["y"], ["y"]]


def test_files_may_store_their_lists_differently(tmp_path):
    kinds = pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float64(), 2)
    for number, kind in enumerate(kinds):
        table = pa.table({"truth": [1], "score": pa.array([[0.25, 0.75]], kind)})
        pq.write_table(table, tmp_path / f"{number}.parquet")
    assert read(tmp_path, SCORED)[1] == [[0.25, 0.75]] * 3


@pytest.mark.parametrize("form", ["parquet", "jsonl"])
def test_the_vectors_that_spark_saves_are_scores(tmp_path, form):
    dense = {"type": 1, "size": None, "indices": None, "values": [0.25, 0.75]}
    frame = pd.DataFrame({"truth": [1, 0], "score": [dense, dense]})
    assert read(FORMS[form](frame, tmp_path), SCORED)[1] == [[0.25, 0.75]] * 2
    frame["score"] = [{"type": 0, "size": 2, "indices": [1], "values": [1.0]}] * 2
    with pytest.raises(InputError, match="sparse vectors"):
        read(FORMS[form](frame, tmp_path), SCORED)


def test_a_broken_vector_is_refused_by_its_line(write):
    with pytest.raises(InputError, match=r"line 3: 'score' holds '\[0.5,'"):
        read(write('truth,score\n1,"[0.5,0.5]"\n0,"[0.5,"\n'), SCORED)
    assert read(write('truth,score\n1,"[0.5,0.5]"\n0,\n'), SCORED)[1] == [[0.5, 0.5], None]
