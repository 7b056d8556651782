"""Columns between spaces, files with no header, and TREC's and CoNLL's formats."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sources.support import columns, places, read

from fourfold import InputError, evaluate
from fourfold.sources import open_source
from fourfold.sources.source import Wanted

NUMBERS = np.random.default_rng(0).normal(size=(300, 2)).round(3) * [1, 100]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fmt": "%12.3f"},
        {"fmt": "%-12.3f", "newline": "\r\n"},
        {"delimiter": " \t", "comments": "#"},
        {"comments": ""},
        {"header": "Fitted on Monday, with a seed of 3\ntruth pred", "footer": "the end"},
    ],
    ids=str,
)
def test_reads_what_savetxt_writes(write, small_parts, options):
    np.savetxt("p.txt", NUMBERS, **{"header": "truth pred"} | options)
    assert np.transpose(read("p.txt")) == approx(NUMBERS)
    assert places("p.txt")[-1] == f"p.txt, line {301 + ('footer' in options)}"


@pytest.mark.parametrize(
    "text",
    [
        '"truth" "note" "pred"\n"1" "big  cat" "a, \\"b\\" c" "cat"\n"2" "dog" "" NA\n',
        '"" "truth" "pred"\n"1" "big  cat" "cat"\n"2" "dog" NA\n',
        'truth pred\n1 "big  cat" cat\n2 dog NA',
        '  truth        pred  \n\n  "big  cat"   cat \n  dog          NA ',
    ],
)
def test_reads_what_r_writes(write, small_parts, text):
    assert read(write(text)) == [["big  cat", "dog"], ["cat", "NA"]]


def test_reads_a_printed_frame(write):
    frame = pd.DataFrame(NUMBERS, columns=["truth", "pred"])
    assert np.transpose(read(write(frame.to_string()))) == approx(NUMBERS)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("true label,pred label\nbig cat,big dog\n", ["true label", "pred label"]),
        ("is correct\n1\n0\n", ["is correct"]),
        ("final answer\nNew York\nSan Jose\n", ["final answer"]),
        ("a b\n0,5 1,5\n2,5 3,5\n", ["a", "b"]),
    ],
)
def test_spaces_separate_only_what_nothing_else_does(write, text, names):
    assert open_source(write(text), named=["final answer"], usual=["label"]).columns == names


def test_a_short_row_between_spaces_is_refused(write):
    with pytest.raises(InputError, match="line 5: 2 fields against the header's 3"):
        read(write("id truth pred\n1 1 1\n2 1 0\n3 0 0\n4  1\n"))
    with pytest.raises(InputError, match="line 2: 3 fields against the header's 4"):
        read(write("case id truth pred\n1 1 1\n2 1 0\n"))


@pytest.mark.parametrize(
    "rows",
    [
        [[50.5, 29.5], [1.5, 2.5], [3.5, 4.5]],
        [[0, 1], [1, 1], [0, 0], [1, 1]],
        [[17, 23], [5, 4], [8, 9]],
        [[1, None], [1, 1], [0, 0]],
        [["cat", "cat"], ["dog", "cat"], ["cat", "dog"]],
        [["img_1.png", 17, 23], ["img_2.png", 5, 4]],
        [["Ann", "target", 0.25], ["Bob", "target", 0.5], ["Eve", "other", 0.75]],
        [[1.5, 2.5]],
        [["x", "cat", "dog"], ["1", "cat", "dog"], ["2", "dog", "dog"]],
    ],
    ids=str,
)
@pytest.mark.parametrize("separator", [",", "\t", " ", "xlsx"])
def test_a_first_row_of_data_is_never_a_header(write, rows, separator):
    frame, options = pd.DataFrame(rows, dtype=object), {"header": False, "index": False}
    if separator == "xlsx":
        frame.to_excel(path := "p.xlsx", **options)
    else:
        path = write(frame.to_csv(sep=separator, na_rep="NA" * (separator == " "), **options))
    with pytest.raises(InputError, match=r"no header.* 'column_1', 'column_2'"):
        open_source(path, usual=["target"])
    with pytest.raises(InputError, match="header"):
        open_source(path, named=map(str, rows[0][-2:]))
    names = tuple(f"column_{at + 1}" for at in range(len(rows[0])))
    source = open_source(path, named=names[:1], usual=["target"])
    assert columns(source, Wanted(keys=names)) == frame.T.to_numpy().tolist()


def test_positional_names_score_every_row(write):
    path = write("50.5,29.5\n" + "".join(f"{n}.5,{n + 1}.5\n" for n in range(19)))
    assert evaluate("column_1", "column_2", data=path)["mae"].value == 2


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n0.25,0.75\n0.5,0.5\n",
        "gold,0,1\n0,0.25,0.75\n1,0,1\n",
        "country,2023,2024\nChad,5,6\nPeru,7,8\n",
        "gold,guess\ncat,dog\ncat,cat\ngold,guess\ncat,dog\n",
        "series,mean,0.1,0.5,0.9\na,1.5,0.5,1.5,2.5\na,1.5,0.1,1.5,2.5\n",
        "answer,A,B\nA,A,B\nB,A,B\n",
        "x1,x2\n1,2\n",
        "column_1,column_2\n1,2\n",
        "question,answer\n",
    ],
)
def test_an_unusual_header_is_still_one(write, text):
    names = text.partition("\n")[0].split(",")
    assert open_source(write(text), named=["column_1"]).columns == names


RUN = [(f"0{n // 40}", f'd"{n % 40}#', n % 40 + 1, -n / 8) for n in range(120)]
RANKED = Wanted(numbers=("rank", "score"), ids=("query", "item"))


@pytest.mark.parametrize(
    "line", ["{} Q0 {} {} {} bm25\n", "{}\tQ0\t{}\t{}\t  {:e}\t7\r\n", " {} 0 {} {} {} bm25 \n"]
)
def test_reads_a_trec_run(write, small_parts, line):
    lines = [line.format(*row) for row in RUN]
    path = write("".join(["# truth pred\n", *lines[:50], "\n  # a remark\n" * 50, *lines[50:]]))
    source = open_source(path, usual=["truth", "pred"])
    assert source.columns == ["query", "item", "rank", "score"]
    ranks, scores, queries, items = columns(source, RANKED)
    assert list(zip(queries, items, ranks, scores, strict=True)) == RUN
    assert places(path, Wanted(("rank",)))[49:51] == ["p.csv, line 51", "p.csv, line 152"]


@pytest.mark.parametrize("line", ["{} 0 {} {}\n", "{}\tQ0\t{}\t{}\n", "{} 4.5 doc{} {}\n"])
def test_reads_trec_qrels_with_ids_as_text(write, line):
    source = open_source(write("".join(line.format(n // 4, n, n % 3 - 1) for n in range(12))))
    assert source.columns == ["query", "item", "relevance"]
    grades, queries, items = columns(source, Wanted(("relevance",), ids=("query", "item")))
    assert (grades[:3], queries[4], items[7][-1]) == ([-1, 0, 1], "1", "7")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 Q0 d 5 bm25", "line 4: 5 fields against the format's 6"),
        ("1 Q0 d 4 x a", "line 4: .*'x'"),
    ],
)
def test_a_bad_trec_line_is_named(write, line, message):
    path = write("".join(f"1 Q0 d{n} {n} 0.5 a\n" for n in range(3)) + line)
    with pytest.raises(InputError, match=message):
        read(path, RANKED)


def test_other_tables_are_not_taken_for_qrels(write):
    rows = [[n, 0, n % 7, n % 2] for n in range(20)]
    np.savetxt("named.txt", rows, "%d", header="id truth group pred")
    np.savetxt("plain.txt", rows, "%d", header="a b c d", comments="")
    np.savetxt("bare.txt", rows, "%d")
    assert read("named.txt")[1] == [0, 1] * 10
    assert open_source("plain.txt").columns == list("abcd")
    assert open_source("bare.txt", named=["column_2"]).columns[3] == "column_4"


SENTENCES = [
    [('"', "O", "O"), ("#", "B-X", "I-X"), ("a,b", "I-X", "O")],
    [("7", "B-Y", "B-Y")],
] * 40


@pytest.mark.parametrize(("gap", "end"), [(" ", "\n"), ("\t", "\r\n"), (" NN ", " \n")])
def test_reads_conll_sentences(write, small_parts, gap, end):
    blocks = ["".join(f"{w}{gap}{t} {p}{end}" for w, t, p in tokens) for tokens in SENTENCES]
    start = f"-DOCSTART- -X- -X- O O{end}"
    source = open_source(
        write(end.join([start, *blocks[:9], end, start + blocks[9], *blocks[10:]]))
    )
    assert source.columns[:2] + source.columns[-2:] == ["sentence", "token", "truth", "pred"]
    truths, preds, numbers, words = columns(
        source, Wanted(("truth", "pred"), ids=("sentence", "token"))
    )
    assert list(zip(words, truths, preds, strict=True)) == [t for s in SENTENCES for t in s]
    assert numbers == [n for n, tokens in enumerate(SENTENCES, 1) for _ in tokens]
    assert columns(source, Wanted(ids=("sentence",))) == [numbers]


def test_conll_tags_may_be_parts_of_speech_but_must_be_of_one_set(write):
    assert read(write("The DT DT\ncat NN VB\n\n" * 3)) == [["DT", "NN"] * 3, ["DT", "VB"] * 3]
    with pytest.raises(InputError, match="no header"):
        read(write("EU NNP B-NP B-ORG\nrejects VBZ B-VP O\nPeter NNP B-NP B-PER\n\n" * 3))
    assert open_source(write("word gold tag\n" + "a O O\nb B-X O\n\n" * 3)).columns[0] == "word"


@pytest.mark.parametrize("mark", ",;| ")
@pytest.mark.parametrize("names", [("obs", "pred"), ("a", "b")])
def test_r_leaves_its_row_names_out_of_the_header(write, mark, names):
    lines = ['"{}","{}"'.format(*names), *(f'"{n + 1}",{n % 2},1' for n in range(40))]
    path = write("\n".join(lines).replace(",", mark))
    assert evaluate(*names, data=path)["accuracy"].value == 0.5


def test_a_comment_that_is_no_header_is_a_title(write):
    text = "# results of run\n0 1\n1 1\n0 0\n1 1\n"
    assert evaluate("column_1", "column_2", data=write(text))["accuracy"].value == 0.75


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("names", [["Actual", "Predicted", "Abs Error"], ["y true", "y pred", "e"]])
def test_names_above_aligned_columns_may_hold_spaces(names, index, tmp_path):
    truth = np.random.default_rng(0).normal(50, 30, 300).round(2)
    frame = pd.DataFrame(np.c_[truth, truth + 2, np.full(300, 2)], columns=names)
    (tmp_path / "p.txt").write_text(frame.to_string(index=index))
    assert evaluate(data=tmp_path / "p.txt")["mae"] == pytest.approx(2)
