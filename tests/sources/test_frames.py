import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from sources.support import PAIR, batches, columns

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.names import find_column
from fourfold.sources.pairing import join_truth
from fourfold.sources.source import Wanted

DATA = {"truth": ["1", "NA"], 'my "pred"': ["1", None], "score": [1, 0], "id": ["b", "a"]}
WANTED = Wanted(("truth", 'my "pred"'), ("score",), ids=("id",))
FRAMES = {
    "table": pa.table,
    "batch": pa.record_batch,
    "reader": lambda data: pa.table(data).to_reader(1),
    "dataset": lambda data: ds.dataset(pa.table(data)),
    "polars": pl.DataFrame,
    "categorical": lambda data: pl.DataFrame(data).cast({pl.String: pl.Categorical}),
    "lazy": pl.LazyFrame,
    "duckdb": lambda data: duckdb.from_arrow(pa.table(data)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_keeps_its_types_and_can_be_read_twice(kind):
    source = open_source(FRAMES[kind](DATA))
    assert source.columns == list(DATA)
    assert columns(source, WANTED) == columns(source, WANTED) == list(DATA.values())
    assert batches(source, WANTED)[0].where(1) == "row 1"


@pytest.mark.parametrize("make", [*FRAMES.values(), dict, pd.DataFrame])
def test_any_frame_can_be_joined(make):
    truth = open_source(make({"id": ["a", "b"], "y": ["x", "z"]}))
    joined, name = join_truth(open_source(make(DATA)), truth, ["id"], "y")
    assert columns(joined, Wanted((name, "truth"))) == [["z", "x"], ["1", "NA"]]


def test_dicts_and_pandas_frames_are_handed_on_as_they_are():
    data = {"truth ": np.array([1, 0]), 0: (1, 1)}
    (batch,) = open_source(data).fold(Wanted(("truth", "0")), list, list)
    assert batch.columns["truth"] is data["truth "]
    (batch,) = open_source(pd.DataFrame(data)).fold(Wanted(("truth", "0")), list, list)
    assert batch.columns["0"].tolist() == [1, 1]


def test_a_large_frame_comes_in_batches(small_parts):
    found = batches(open_source(pa.table({"truth": range(2500), "pred": range(2500)})), PAIR)
    assert [len(batch.columns["truth"]) for batch in found] == [1024, 1024, 452]
    assert found[2].where(0) == "row 2,048"


def test_chunks_may_have_categories_of_their_own():
    labels = [[f"{chunk}-{n}" for n in range(100)] for chunk in "ab"]
    column = pa.chunked_array([pa.array(pd.Categorical(chunk)) for chunk in labels])
    found = columns(open_source(pa.table({"truth": column})), Wanted(("truth",)))
    assert found == [labels[0] + labels[1]]


def test_a_tensor_column_holds_a_score_for_each_class():
    scores = np.array([[0.25, 0.75], [1, 0]])
    table = pa.table({"score": pa.FixedShapeTensorArray.from_numpy_ndarray(scores)})
    assert columns(open_source(table), Wanted(numbers=("score",))) == [scores.tolist()]


def test_refuses_what_is_not_a_table():
    with pytest.raises(InputError, match="of type int"):
        open_source(3)
    with pytest.raises(InputError, match="'a' appears twice"):
        open_source(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_finds_a_column_exactly_before_loosely():
    assert find_column(["Pred", "pred"], "pred") == "pred"
    assert find_column(["Pred"], " PRED ") == "Pred"
    assert find_column(["Pred"], "truth") is None
    with pytest.raises(InputError, match="'Pred', 'pred'"):
        find_column(["Pred", "pred"], "PRED")
