"""JSON, Parquet, workbooks, several files and standard input."""

import bz2
import gc
import gzip
import io
import json
import lzma
import sys
import tempfile
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sources.support import FORMS, PAIR, SCORED, batches, places, read

from fourfold import InputError, evaluate
from fourfold.sources import open_source
from fourfold.sources.source import Wanted

RECORDS = [{"truth": "2024-01-01", "pred": "a"}, {"pred": "NA", "truth": "b", "more": {"x": 1}}]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize("contents", [lines(RECORDS), json.dumps(RECORDS, indent=2)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_reads_json_records(write, contents, pack):
    assert read(write(pack(contents.encode()), "p.json")) == [["2024-01-01", "b"], ["a", "NA"]]


def test_json_may_change_type_from_block_to_block(write, small_parts):
    records = [{"truth": 1.0, "pred": True}] * 40 + [{"truth": "1", "pred": float("nan")}] * 2
    assert read(write("\n" + lines(records), "p.jsonl")) == [[1] * 42, [1] * 40 + [None] * 2]
    assert places("p.jsonl")[-1] == "p.jsonl, line 43"


@pytest.mark.parametrize("dump", [lines, json.dumps])
def test_json_lists_pass_through(write, dump):
    path = write(dump([{"truth": 0, "score": [1, 0]}, {"truth": 1, "score": [0.25, 0.75]}]))
    assert read(path, SCORED) == [[0, 1], [[1, 0], [0.25, 0.75]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"truth": 1, "pred": 1}\n\n{"truth": 1, "pr', "line 3: this is not valid JSON"),
        ('{"truth": 1, "pred": 1}\n[1, 1]\n', "line 2: .* is not a record"),
        ('{"truth": 1, "pred": 1, "pred": 0}\n', "line 1: the key 'pred' appears twice"),
        ('{"truth": 1, "pred": 1}\n{"truth": 1, "pred": [1, 0]}', "line 2: 'pred' holds '.1, 0"),
        ('// run 3\n{"truth": 1, "pred": 1}', "line 1: this is not valid JSON"),
        ('[{"truth": 1, "pred": 1},\n{"truth": 1', "line 2: this is not valid JSON"),
        ('{"truth": [1, 0], "pred": [1, 1, 0]}', "one object, which is no table"),
        ("[]", "no records"),
        ('{"truth": "a\\ud800", "pred": 1}\n', "line 1: 'truth' has half of a surrogate pair"),
        ('{"truth": 1, "pred": 1, "\\ud800": 1}', "the key .* has half of a surrogate pair"),
    ],
)
def test_refuses_bad_json_by_its_line(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text, "p.json"))


def test_parquet_keeps_its_types(write):
    path = write(parquet(truth=["1", "NA", None], pred=[1, 2, None]), "p.parquet")
    assert read(path) == [["1", "NA", None], [1, 2, None]]
    assert places(path)[2] == "p.parquet, row 3"


@pytest.mark.parametrize(
    "score", [[Decimal("0.5"), None], ["0.5", "NA"], pa.array([0.5, None], pa.float32())]
)
def test_typed_scores_come_as_floats(write, score):
    assert read(write(parquet(truth=[1, 0], score=score), "p.pq"), SCORED)[1] == [0.5, None]


def test_a_parquet_folder_gives_its_partitions_as_columns(tmp_path):
    table = pa.table({"truth": ["a", "b"], "pred": ["a", "a"], "year": [2023, 2024]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["year"])
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path, Wanted(PAIR.labels, keys=("year",))) == list(table.to_pydict().values())
    assert len(open_source(tmp_path).paths) == 2


def test_a_linked_partition_is_read_and_a_broken_link_refused(write):
    for folder in "data/year=1", "elsewhere":
        Path(folder).mkdir(parents=True)
        write(parquet(truth=[1], pred=[1]), f"{folder}/p.parquet")
    Path("data/year=2").symlink_to("../elsewhere")
    assert read("data", Wanted(keys=("year",))) == [[1, 2]]
    Path("data/year=3").symlink_to("../gone")
    with pytest.raises(InputError, match="year=3 cannot be read"):
        read("data")


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/a"])
def test_refuses_a_table_format_that_keeps_deleted_rows(write, log):
    write(parquet(truth=[1], pred=[1]), "p.parquet")
    Path(log).parent.mkdir()
    write("{}", log)
    with pytest.raises(InputError, match="may also hold deleted rows"):
        read(".")


def test_uuids_are_ids_as_they_are_written(write):
    ids = [uuid.UUID(int=2**128 - 1), None]
    column = pa.array([ids[0].bytes, None], pa.uuid())
    path = write(parquet(id=column), "p.parquet")
    assert read(path, Wanted(ids=("id",))) == [[str(ids[0]), None]]


@pytest.mark.parametrize("name", ["p.parquet", "unnamed"])
def test_refuses_truncated_parquet(write, name):
    with pytest.raises(InputError, match=f"{name}: the Parquet file is truncated"):
        read(write(parquet(truth=[1], pred=[1])[:-20], name))


def test_a_sheet_keeps_every_digit_and_its_row_numbers(write):
    rows = [
        [],
        [None, "Title"],
        [None, "truth", "score"],
        [None, True, 1e-12],
        [],
        [None, 0, 1 / 3],
    ]
    path = write(workbook(notes=[["Read me"]], data=rows), "p.xlsx")
    assert read(path, SCORED) == [[1, 0], [1e-12, 1 / 3]]
    assert places(path, SCORED) == [f"p.xlsx, sheet 'data', row {row}" for row in (4, 6)]


def test_one_of_two_likely_sheets_must_be_chosen(write):
    path = write(
        workbook(old=[["truth", "pred"], [1, 0]], new=[["truth", "pred"], [1, 1]]), "p.xlsx"
    )
    with pytest.raises(InputError, match=r"several sheets .* 'old', 'new'"):
        read(path)
    assert read(path, sheet="NEW") == read(path, sheet="2") == [[1], [1]]
    with pytest.raises(InputError, match="no sheet 'other'"):
        read(path, sheet="other")


def test_refuses_a_truncated_workbook(write):
    with pytest.raises(InputError, match="xlsx file is truncated"):
        read(write(workbook(a=[["truth"]])[:200], "p.xlsx"))


def test_files_are_matched_by_column_name_and_typed_together(write):
    write("truth,pred\n1,2\n", "a.csv")
    write("PRED;Truth\ncat;dog\n", "b.csv")
    write(parquet(truth=[3], pred=["4"]), "c.parquet")
    assert read(["*.csv", Path("c.parquet")]) == [["1", "dog", "3"], ["2", "cat", "4"]]
    assert places("*.csv") == ["a.csv, line 2", "b.csv, line 2"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (
            ["a.csv", "b.csv"],
            "b.csv disagree with those of a.csv: it lacks 'pred' and adds 'guess'",
        ),
        (["a.csv", "./a.csv"], "given twice"),
        (["c.csv"], "c.csv does not exist"),
        (["*.tsv"], "matches no file"),
        (["."], "no Parquet files"),
        ([], "empty"),
    ],
)
def test_refuses_paths_that_make_no_table(write, paths, message):
    write("truth,pred\n1,2\n", "a.csv")
    write("truth,guess\n1,2\n", "b.csv")
    with pytest.raises(InputError, match=message):
        read(paths)


@pytest.mark.parametrize(
    "contents",
    [b"truth,pred\n1,NA\n", parquet(truth=[1], pred=[None]), workbook(a=[PAIR.labels, [1]])],
    ids=["csv", "parquet", "xlsx"],
)
def test_standard_input_is_spooled_and_cleaned_up(monkeypatch, tmp_path, contents):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
    source = open_source("-", usual=PAIR.labels)
    for _ in range(2):
        (batch,) = source.fold(PAIR, list, list)
        assert batch.where(0).startswith("standard input, ")
        assert batch.columns["pred"].used() == [None]
    assert source.paths == [Path("standard input")]
    (spool,) = tmp_path.iterdir()
    del source, batch
    gc.collect()
    assert not spool.exists()


def zipped(**members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in {"__MACOSX/._p": b"\0", **members}.items():
            archive.writestr(name, contents)
    return out.getvalue()


PACKINGS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
    "zip": lambda data: zipped(p=data),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "feather", "xlsx", "npz"])
def test_any_format_may_be_compressed(write, tmp_path, form, packing):
    plain = FORMS[form](pd.DataFrame({"truth": ["a", "b"], "pred": ["a", "a"]}), tmp_path)
    packed = PACKINGS[packing](plain.read_bytes())
    assert read(write(packed, "packed")) == [["a", "b"], ["a", "a"]]
    assert open_source("packed").paths == [Path("packed")]
    with pytest.raises(InputError, match=r"packed: the .* file is truncated or damaged"):
        read(write(packed[:-9], "packed"))


@pytest.mark.parametrize("packing", ["gzip", "bz2", "xz", "zstd"])
def test_compressed_pieces_may_be_laid_end_to_end(write, packing):
    pieces = map(PACKINGS[packing], [b"truth,pred\na,b\n", b"c,d\n"])
    assert read(write(b"".join(pieces))) == [["a", "c"], ["b", "d"]]


def test_an_arrow_stream_is_read(write):
    table = pa.table({"truth": [1], "text": ["x"], "pred": [0]})
    with pa.ipc.new_stream("data.arrow", table.schema) as writer:
        writer.write_table(table)
    assert read("data.arrow") == [[1], [0]]
    assert places("data.arrow") == ["data.arrow, row 1"]


def test_the_arrays_of_npz_files_are_columns(write):
    for name in "ab":
        np.savez(name, truth=[1], score=[[0.25, 0.75]], classes=["x", "y"], epoch=3)
    assert read("a.npz", SCORED) == [[1], [[0.25, 0.75]]]
    assert read("*.npz", SCORED) == [[1, 1], [[0.25, 0.75]] * 2]
    np.savez("a", truth=np.array(["x"], object))
    with pytest.raises(InputError, match=r"astype\(str\)"):
        read("a.npz", Wanted(("truth",)))
    np.savez("a", truth=np.array(["x"], object).astype(str))
    assert read("a.npz", Wanted(("truth",))) == [["x"]]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"train": b"a", "test": b"a"}, "several files: 'train', 'test'"),
        ({"content.xml": b""}, "Save it as xlsx"),
    ],
)
def test_refuses_an_archive_that_is_not_one_table(write, members, message):
    with pytest.raises(InputError, match=message):
        read(write(zipped(**members)))


def test_a_glob_over_partitions_gives_their_columns(write):
    for country in "DE", "FR":
        Path(f"lr=0.1/country={country}").mkdir(parents=True)
        write(parquet(truth=[1], pred=[1]), f"lr=0.1/country={country}/p.parquet")
    assert read("*/country=*/*.parquet", Wanted(keys=("country",))) == [["DE", "FR"]]
    write(parquet(truth=[0], pred=[1]), "other.parquet")
    assert read(["*/*/*.parquet", "other.parquet"]) == [[1, 1, 0], [1, 1, 1]]


def test_a_batch_tells_which_files_it_is_from(write):
    write("truth,pred\n1,2\n1,2\n", "a.csv")
    write("truth,pred\n1,2\n", "b.csv")
    assert batches(open_source("*.csv"), PAIR)[0].files == [("a.csv", 2), ("b.csv", 1)]


def test_zstd_may_start_with_a_skippable_frame(write):
    skippable = b"\x5a\x2a\x4d\x18\x04\0\0\0size"
    assert read(write(skippable + PACKINGS["zstd"](b"truth,pred\na,b\n"))) == [["a"], ["b"]]


def test_a_zip_that_python_cannot_unpack_is_refused(write):
    archive = bytearray(zipped(p=b"truth,pred\na,b\n"))
    archive[archive.rfind(b"PK\x01\x02") + 10] = 9
    with pytest.raises(InputError, match=r"Deflate64\. Unpack it"):
        read(write(archive))


@pytest.mark.parametrize("zone", ["-04:00", "+05:30"])
def test_times_at_a_fixed_offset_keep_it_in_any_file(write, zone):
    times = pd.to_datetime([f"2024-01-31 {hour}{zone}" for hour in ("00:10", "23:50")])
    path = write(parquet(t=times), "p.parquet")
    assert read(path, Wanted(keys=("t",))) == [times.tolist()]
    write("t\n" + "\n".join(times.astype(str)))
    assert read([path, "p.csv"], Wanted(keys=("t",))) == [times.tolist() * 2]


CASES = [{"id": n, "scores": {"match": {"value": n % 4 > 0}}, "target": "a"} for n in range(40)]
LOG = {"version": 2, "plan": {"steps": [{"name": "a"}] * 50}, "results": {"samples": CASES}}


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
def test_json_records_may_lie_under_a_key(write, indent):
    path = write(json.dumps(LOG, indent=indent) + "\n", "log.json")
    assert open_source(path, usual=["target"]).columns == [
        "id",
        "scores",
        "scores.match.value",
        "target",
    ]
    assert evaluate(grade="scores.match.value", data=path)["grade"].value == 0.75
    assert places(path, Wanted(("id",)), sheet="results.samples")[1] == "log.json, record 2"


def test_one_of_two_likely_keys_must_be_chosen(write):
    path = write(json.dumps({"train": RECORDS * 2, "test": RECORDS}, indent=2))
    for options in {}, {"sheet": "dev"}:
        with pytest.raises(InputError, match=r"under 'train', 'test'.* sheet=\"test\""):
            read(path, **options)
    assert len(read(path, sheet="test")[0]) == 2


def test_indented_records_may_follow_each_other_or_stand_alone(write):
    assert read(write("\n".join(json.dumps(r, indent=2) for r in RECORDS)))[1] == ["a", "NA"]
    chat = {"truth": 1, "pred": 0, "messages": [{"role": "user"}]}
    assert read(write(json.dumps(chat))) == read(write(json.dumps(chat, indent=1))) == [[1], [0]]


@pytest.mark.parametrize(("beside", "rows"), [({}, 2), ({"run": "a"}, 10)])
def test_one_printed_line_may_hold_columns(write, beside, rows):
    columns = {"truth": [1, 0] * (rows // 2), "pred": [1] * rows}
    assert read(write(json.dumps(beside | columns) + "\n")) == list(columns.values())


def test_one_line_of_json_lines_may_hold_two_lists(write):
    path = write('{"id": 1, "truth": ["O", "B-X"], "pred": ["O", "B-X"]}\n')
    assert open_source(path).columns == ["id", "truth", "pred"]


@pytest.mark.parametrize("orient", ["list", "dict", "index"])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_object_of_columns_or_of_records_is_a_table(orient, indent, tmp_path):
    frame = pd.DataFrame({"y_true": [0, 1, 1, 0, 1], "y_pred": [0, 1, 0, 0, 1]})
    more = {"run": "a", "classes": [0, 1]} if orient == "list" else {}
    (tmp_path / "p.json").write_text(json.dumps(frame.to_dict(orient) | more, indent=indent))
    report = evaluate(data=tmp_path / "p.json")
    assert (report.results.rows, report["accuracy"].value) == (5, 0.8)
