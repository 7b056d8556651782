import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sources.support import PAIR, places, read

from fourfold.errors import ON_COMMAND_LINE, InputError
from fourfold.sources import open_source, streams
from fourfold.sources.source import Wanted

ROWS = [["cat", "dog"], ["cat", "cat"]]


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(*[st.text('é ,;\t|"\r\n', max_size=6)] * 3), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.integers(3, 80),
)
def test_reads_back_what_a_writer_wrote_and_knows_each_line(
    write, monkeypatch, rows, separator, ending, quoting, block
):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    rows = [["x" + cell for cell in row] for row in rows]
    text, lines = "", []
    for row in [["truth", "note", "pred"], *rows]:
        lines.append(f"p.csv, line {len(text.splitlines()) + 1}")
        out = io.StringIO()
        csv.writer(out, delimiter=separator, quoting=quoting).writerow(row)
        text += out.getvalue().removesuffix("\r\n") + ending
    assert read(write(text)) == [[row[0] for row in rows], [row[2] for row in rows]]
    assert places("p.csv") == lines[1:]


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\ntruth;pred\ncat;cat\ndog;cat\n",
        'Results, "final\n\nModel,v3\n\ntruth,pred\ncat,cat\ndog,cat',
        "# truth,pred\ncat,cat\ndog,cat\n",
        "truth|pred\ncat|cat\n   \n|||\ndog|cat\n\n\x1a",
        'truth, note, pred\n"cat", "a, b", "cat"\n"dog", "", "cat"\n',
        'truth,size,pred\ncat,5" disk,cat\ndog,3" disk,cat\n',
        "truth,pred\ncat,cat\n\ufeffTRUTH, Pred\ndog,cat\n",
        '"truth"\t"pred"\n"1"\t"cat"\t"cat"\n"2"\t"dog"\t"cat"\n',
        "| truth | pred |\n|:---|---:|\n|cat|cat|\n|dog|cat|\n",
        "truth,pred\n-----,----\ncat,cat\ndog,cat\n",
        'truth\tpred\tcode\ncat\tcat\t"if a:\n\t\tb"\ndog\tcat\t\n',
        "truth,pred,,\ncat,cat,,\ndog,cat,,\n",
        "pred\n\nid,truth,pred\n1,cat,cat\n2,dog,cat\n",
    ],
)
def test_reads_untidy_layouts(write, text):
    assert read(write(text)) == ROWS


def test_drops_blank_rows_and_headers_in_any_block(write, small_parts):
    run = "truth,pred\n" + "1,0\n" * 100 + ",\n"
    assert read(write(run * 3)) == [[1] * 300, [0] * 300]
    assert places("p.csv")[100] == "p.csv, line 104"


def test_a_row_with_only_unread_cells_is_kept_as_missing(write):
    assert read(write("id,truth,pred\n1,a,a\n2,,\n3,b,b\n")) == [["a", None, "b"]] * 2


def test_lists_the_real_columns_when_no_name_is_expected(write):
    path = write("My results\n\nid;gold;guess\n1;a;0,5\n2;target;0,25\n3;target;0,1\n")
    assert open_source(path, usual=["target"]).columns == ["id", "gold", "guess"]


def test_a_label_with_a_usual_name_is_not_the_header(write):
    path = write("gold,guess\ntarget,other\nother,other\n")
    assert open_source(path, usual=["target"]).columns == ["gold", "guess"]


def test_finds_the_header_by_a_pattern(write):
    path = write("a,b,c\n\ny,p_x,p_z\nx,0.1,0.9\n")
    assert open_source(path, named=["y", "p_*"]).columns == ["y", "p_x", "p_z"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["é", "Größe", "naïve café", "€", "Été", "µ°"])
def test_names_the_encoding(write, encoding, label):
    assert read(write(f"truth,pred\n{label},b\n".encode(encoding))) == [[label], ["b"]]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text(st.characters(min_codepoint=0xA1, exclude_categories=["C", "Z"]), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(write, label):
    assert read(write(f"truth,pred\n{label},b\n")) == [[label], ["b"]]


def test_takes_a_given_encoding(write):
    path = write("truth,pred\nщи,щи\n".encode("cp1251"))
    assert read(path, encoding="cp1251") == [["щи"], ["щи"]]
    with pytest.raises(InputError, match="'klingon', which is not an encoding"):
        read(path, encoding="klingon")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(write, small_parts, monkeypatch, encoding):
    monkeypatch.setattr(streams, "HEAD_BYTES", 64)
    path = write(("truth,pred\n" + "a,b\n" * 500 + "café,b\n" * 500).encode(encoding))
    assert read(path)[0] == ["a"] * 500 + ["café"] * 500


@pytest.mark.parametrize(("early", "late"), [("é".encode(), b"\xe9"), (b"\xe9", b"\x81")])
def test_a_late_foreign_byte_names_its_line_and_the_flag(
    write, small_parts, monkeypatch, early, late
):
    monkeypatch.setattr(streams, "HEAD_BYTES", 64)
    path = write(b"truth,pred\n%b,b\n" % early + b"a,b\n" * 500 + b"caf%b,b\n" % late)
    token = ON_COMMAND_LINE.set(True)
    with pytest.raises(InputError, match=r"line 503: .* --encoding cp1252"):
        read(path)
    ON_COMMAND_LINE.reset(token)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("truth,pred\n" + "a,b\n" * 200 + "a\n", "line 202: 1 field against the header's 2"),
        ('truth,pred\na,b\na,"b\n' + "a,b\n" * 200, "line 3: a quote"),
        ('truth,pred\na,"b\na,b\na,"b\na,b\n', "line 2: a quote"),
        ('truth,pred\n"a","b\n"a","b"\n', "line 2: a quote"),
        ('text\ttruth\tpred\n"So\t1\t1\nit\t0\t0\nends"\t0\t1\n', "line 2: a quote .* 3 lines"),
        ("truth,pred\na,b\npred,truth\nb,a\n", "line 3: a second header"),
        ("a,b\nb,b\ntruth,pred\na,b\n", "line 3: .* rows of data above"),
        ("id,truth,pred\n1,1.5,2\n2,2,2.5\nTotal,3.5,4.5\n", "line 4: .* is a total"),
        ("id,truth,pred\n1,1.5,2\n2,2,2.5\nMean:,1.75,2.25\n", "line 4: .* is a total"),
        ("id,truth,pred\n" + "1,1,2\n2,2,2\nTotal,3,4\n" * 2, "line 4: .* is a total"),
        ("id,truth,pred\na,1,2\nb,2,2\nc,4,2\n,7,6\n", "line 5: .* is a total"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "is not CSV"),
        (gzip.compress(b"truth,pred\n" + b"a,b\n" * 999, mtime=0)[:-9], "gzip file is truncated"),
        (",".join(f"c{n}" for n in range(50_001)), "50,001 columns"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_refuses_what_would_lose_or_misread_rows(write, small_parts, text, message):
    with pytest.raises(InputError, match=f"p.csv.*{message}"):
        read(write(text))


def test_a_label_of_dashes_is_not_a_rule(write):
    assert read(write("truth,pred\n---,---\n+,-\n"))[0] == ["---", "+"]


def test_refuses_an_oversized_line_or_header(write, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 19)
    monkeypatch.setattr(streams, "LONGEST_RECORD", 1 << 20)
    with pytest.raises(InputError, match=r"line 3: the row is longer than the limit of 1 MB"):
        read(write("truth,pred\na,b\na," + "b" * (2 << 20)))
    with pytest.raises(InputError, match="no header within the limit"):
        read(write("x" * (5 << 20)))


def test_a_header_alone_gives_no_batches(write):
    assert list(open_source(write("truth,pred\n")).fold(PAIR, list, list)) == []
    assert list(open_source(write("truth,pred\n,,,\n \n")).fold(PAIR, list, list)) == []


def test_an_unknown_column_lists_the_known(write):
    with pytest.raises(
        InputError, match=r"no column 'y' in p.csv. Its columns are 'truth', 'pred'"
    ):
        read(write("truth,pred\na,b\n"), Wanted(("y",)))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", "кошка собака"),
        ("shift_jis", "陽性 陰性"),
        ("gbk", "正面 负面"),
        ("utf-16-le", "a b"),
        ("utf-16-be", "a b"),
    ],
)
def test_another_encoding_is_asked_for_and_then_read(write, encoding, labels):
    first, second = labels.split()
    rows = "".join(f"{n},{first},{second},0.{n * 7919}\n" for n in range(200))
    path = write(f"id,truth,pred,score\n{rows}".encode(encoding))
    with pytest.raises(InputError, match=f"Name its encoding.*{encoding}"):
        read(path)
    assert read(path, encoding=encoding) == [[first] * 200, [second] * 200]
