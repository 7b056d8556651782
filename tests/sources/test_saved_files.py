"""One table of 20 rows, saved in the ways that people save it."""

import subprocess
import sys

import pytest
from sources.support import FILES, columns

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.names import find_column
from fourfold.sources.source import Wanted

REFUSALS = {
    "refuse_ragged_row.csv": "line 4: 6 fields against the header's 5",
    "refuse_two_runs_appended.csv": "line 7: 6 fields against the header's 5",
    "refuse_duplicate_column.csv": "'predicted' appears twice",
    "refuse_unclosed_quote.csv": "line 9: a quote .* never closes",
    "refuse_total_row.csv": "line 22: the last row .* is a total",
}


def table(name):
    source = open_source(FILES / name, named=["predicted"], usual=["actual"])
    truth, pred, score, segment = (
        find_column(source.columns, name) for name in ("actual", "predicted", "score", "segment")
    )
    return columns(source, Wanted((truth, pred), (score,), (segment,)))


@pytest.mark.parametrize("name", sorted({p.name for p in FILES.glob("[!.]*")} - set(REFUSALS)))
def test_gives_the_clean_result(name):
    truth, pred, score, segment = found = table(name)
    assert sum(a == b for a, b in zip(truth, pred, strict=True)) == 13
    assert set(truth) == {"01", "1", "NA", "None", "café", "cat", "dog"}
    assert sum(score) == pytest.approx(12.075)
    assert set(segment) == {"01", "1", "10"}
    assert found == table("clean.csv")


@pytest.mark.parametrize(("name", "message"), REFUSALS.items())
def test_is_refused_with_the_cause(name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        table(name)


def test_loads_nothing_it_does_not_need():
    script = """
import sys
from fourfold.sources import open_source
from fourfold.sources.source import Wanted
assert not {"pyarrow", "rich", "fastexcel"} & set(sys.modules)
wanted = Wanted(("actual", "predicted"), ("score",), ("segment",), ("id",))
for path in sys.argv[1:]:
    list(open_source(path).fold(wanted, list, list))
unneeded = {"pandas", "charset_normalizer", "rich", "fastexcel"}
assert not unneeded & set(sys.modules)
"""
    names = ["clean.csv", "semicolon_decimal_comma.csv", "blank_rows.csv", "categorical.parquet"]
    subprocess.run([sys.executable, "-c", script, *(FILES / name for name in names)], check=True)
