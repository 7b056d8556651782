"""Whatever a file holds, reading it gives columns or an `InputError`, and nothing else."""

import gzip
import json
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.support import FORMS, batches

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.literals import read_times
from fourfold.sources.source import Wanted

EXAMPLES = 60
quick = settings(
    derandomize=True, deadline=None, max_examples=EXAMPLES, suppress_health_check=list(HealthCheck)
)
SPELLINGS = (
    '|1|0|01|2.5|1,5|1,234|1.234|-3|1e999|9999999999999999999999|inf|NA|TRUE|a| |"|""|é|٣|²|5%|$|'
    "Total|truth|pred|[1,2]|[|2024-01-31|1/2/2024|2024-01-31 09:00Z|2024-01-31T01+02|\0"
)
CELLS = st.sampled_from(SPELLINGS.split("|"))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "", "type", "values", "\ud800"]), inner, max_size=2)
    ),
    max_leaves=4,
)
WANTS = [
    Wanted(("truth", "pred")),
    Wanted(("truth", "pred"), labels_are="classes", listed=("NA",)),
    Wanted(numbers=("truth",), keys=("pred",)),
    Wanted(keys=("truth",), ids=("pred",)),
    Wanted(("truth.a", "pred[0]")),
]


def attempt(data):
    for wanted in WANTS:
        with suppress(InputError):
            for batch in batches(open_source(data, usual=("truth", "pred")), wanted):
                (rows,) = {len(batch.columns[name]) for name in wanted.names}
                assert batch.where(rows - 1)


@quick
@given(st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=5), st.sampled_from(",;\t"))
def test_any_rows(write, small_parts, rows, separator):
    attempt(write("\n".join(map(separator.join, [["truth", "pred"], *rows]))))


@quick
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.lists(st.lists(CELLS), max_size=2))
def test_any_cells_under_any_title(write, rows, title):
    attempt(write("\n".join(map(";".join, [*title, ["truth", "pred"], *rows]))))


@quick
@given(
    st.lists(st.fixed_dictionaries({"truth": VALUES, "pred": VALUES}), max_size=3), st.booleans()
)
def test_any_records(write, records, array):
    attempt(write(json.dumps(records) if array else "\n".join(map(json.dumps, records))))


@quick
@given(st.lists(st.from_regex(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T\d:.+ZPM]{0,9}", fullmatch=True)))
def test_any_times(cells):
    assert all(len(times) == len(cells) for times in read_times(pa.array(cells, "string")).values())


@pytest.mark.parametrize("form", ["csv", "xlsx", "npz", "parquet", "feather", "gzip"])
@settings(quick, max_examples=EXAMPLES // 6)
@given(at=st.floats(0, 1), byte=st.none() | st.integers(0, 255))
def test_a_file_cut_short_or_changed(tmp_path, form, at, byte):
    frame = pd.DataFrame({"truth": list("abc") * 9, "pred": [1.5, 2, 3] * 9})
    path = FORMS.get(form, FORMS["csv"])(frame, tmp_path)
    data = gzip.compress(path.read_bytes(), mtime=0) if form == "gzip" else path.read_bytes()
    cut = int(at * len(data))
    path.write_bytes(data[:cut] + (b"" if byte is None else bytes([byte]) + data[cut + 1 :]))
    attempt(path)
