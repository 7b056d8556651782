"""Rows that share a key, brought into one batch."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sources.support import FORMS, as_list, batches, columns

from fourfold.inputs.datasets import open_data
from fourfold.inputs.request import Inputs
from fourfold.sources import open_source
from fourfold.sources.source import Wanted
from fourfold.tallies.setup import Options

ROW = np.arange(2500)
TABLE = pd.DataFrame({"query": ROW % 7, "truth": ROW % 3, "score": ROW / 4096})
WANTED = Wanted(("truth",), ("score",), ids=("query",))


@pytest.mark.parametrize("form", FORMS)
def test_a_local_table_becomes_one_batch(tmp_path, small_parts, form):
    source = open_source(FORMS[form](TABLE, tmp_path))
    assert len(batches(source.grouped(["query"]), WANTED)) == 1
    assert columns(source.grouped(["query"]), WANTED) == columns(source, WANTED)


def test_its_rows_keep_their_files_and_lines(write, small_parts):
    paths = [write(TABLE.to_csv(index=False), name) for name in ("a.csv", "b.csv")]
    source = open_source(paths)
    (batch,) = batches(source.grouped(["query"]), WANTED)
    assert [batch.where(row) for row in (2499, 2500)] == ["a.csv, line 2,501", "b.csv, line 2"]
    assert batch.files == [("a.csv", 2500), ("b.csv", 2500)]
    assert len(batches(source, WANTED)) > 2


def test_parts_with_and_without_gaps_are_joined(small_parts):
    truth = [*range(2000), None]
    (batch,) = batches(
        open_source(pa.table({"truth": truth})).grouped(["truth"]), Wanted(("truth",))
    )
    assert as_list(batch.columns["truth"]) == truth


def test_paired_runs_can_be_grouped(small_parts):
    stacked = pd.concat([TABLE.assign(item=ROW, arm=arm) for arm in "ab"])
    paired = open_data(stacked, Inputs(model="arm", on=["query", "item"]), Options("binary")).source
    grouped = paired.grouped(["query"])
    (batch,) = batches(grouped, Wanted(numbers=(grouped.column("b", "score"),)))
    assert as_list(batch.columns["b: score"]) == TABLE.score.tolist()
