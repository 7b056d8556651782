"""What untyped text means."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sources.support import PAIR, SCORED, batches, read

from fourfold.errors import InputError
from fourfold.sources import open_source
from fourfold.sources.literals import read_numerals
from fourfold.sources.source import Wanted


@pytest.fixture
def table(write):
    """Writes columns, each given as its cells between spaces, with `_` for an empty cell."""

    def table(separator="\t", **columns):
        cells = [["n", *map(str, range(len(next(iter(columns.values())).split())))]]
        cells += [[name, *text.split()] for name, text in columns.items()]
        rows = (separator.join(row).replace("_", "") for row in zip(*cells, strict=True))
        return write("\n".join(rows))

    return table


@pytest.mark.parametrize(
    ("truth", "pred", "expected"),
    [
        ("1 0 1", "1.0 FALSE True", [[1, 0, 1], [1, 0, 1]]),
        ("TRUE false", "True True", [[True, False], [True, True]]),
        ("TRUE false", "0.9 0.25", [[True, False], [0.9, 0.25]]),
        ("1 NA NaN _", "null N/A #N/A -2", [[1, None, None, None], [None, None, None, -2]]),
        ("1 #DIV/0! #NAME?", "#VALUE! 0 1", [[1, None, None], [None, 0, 1]]),
        ("NA None a _", "null NaN a a", [["NA", "None", "a", None], ["null", "NaN", "a", "a"]]),
        ("01 1 2", "1 1 2", [["01", "1", "2"], ["1", "1", "2"]]),
        ("1 2 1", "1.0 unknown 2", [["1", "2", "1"], ["1", "unknown", "2"]]),
        ("1 NA 1", "1 NA unknown", [["1", None, "1"], ["1", "NA", "unknown"]]),
        ("TRUE FALSE", "true maybe", [["True", "False"], ["True", "maybe"]]),
        ("1.0 1 a", "1 1.0 a", [["1.0", "1", "a"], ["1", "1.0", "a"]]),
        ("1 0", "yes no", [[1, 0], ["yes", "no"]]),
        ("yes no", "0.5 1", [["yes", "no"], [0.5, 1.0]]),
        ("EU NA", "NA NA", [["EU", "NA"], ["NA", "NA"]]),
        ("9007199254740993 1", "9007199254740992 1", [[2**53 + 1, 1], [2**53, 1]]),
        ("1 2", "1,05 2", [[1, 2], [1.05, 2.0]]),
    ],
)
def test_truth_and_predictions_are_typed_together(table, truth, pred, expected):
    assert repr(read(table(truth=truth, pred=pred))) == repr(expected)


def test_a_few_dotted_codes_beside_a_word_are_labels(table):
    truth, pred = read(table(truth="1.1 2.5 " * 5, pred="1.1 2.50 " * 4 + "1.1 other"))
    assert truth[:2] == pred[:2] == ["1.1", "2.5"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0,5 1,234 NA", [0.5, 1.234, None]),
        ("1,234.5 2,000 1e-3", [1234.5, 2000, 0.001]),
        ("1.234,5 2.000 -,5", [1234.5, 2000, -0.5]),
        ("1,234,567 1,234", [1234567, 1234]),
        ("82.5% 7%", [0.825, 0.07]),
        ("$1,200.50 ($3.00) \u22124 5€", [1200.5, -3, -4, 5]),
        ("1'234.5 -inf TRUE", [1234.5, -np.inf, 1]),
        ("1.234 5.678", [1.234, 5.678]),
    ],
)
def test_reads_numbers_as_people_write_them(table, cells, expected):
    assert read(table(score=cells), Wanted(numbers=("score",))) == [expected]


@settings(derandomize=True, deadline=None)
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    marks=st.sampled_from([".,", ",.", ". ", ",\xa0", ".'", ".", ","]),
)
def test_any_grouping_gives_the_same_number(cents, marks):
    spelling = str.maketrans({".": marks[0], ",": marks[1:]})
    found = read_numerals(pa.array([f"{c / 100:,.2f}".translate(spelling) for c in cents]))
    assert list(found.proof) == [marks[0]]
    assert found.values[marks[0]].tolist() == [c / 100 for c in cents]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.text("019.,-+e% $()inf", max_size=7), min_size=1, max_size=3))
def test_no_text_breaks_the_parser_or_contradicts_python(cells):
    values = read_numerals(pa.array(cells)).either()
    for cell, value in zip(cells, values, strict=True):
        try:
            expected = float(cell)
        except ValueError:
            continue
        assert value == expected


def test_another_column_settles_a_number_that_reads_two_ways(table):
    assert read(table(truth="1,234 999", score="0.5 1"), SCORED)[0] == [1234, 999]
    assert read(table(truth="1,234 999", score="0,5 1"), SCORED)[0] == [1.234, 999]
    assert read(table(";", truth="1.234 999", score="0,5 1"), SCORED)[0] == [1234, 999]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"truth": "5 1,234", "pred": "1 2"}, "line 3: '1,234' in 'truth' reads two ways"),
        ({"separator": ";", "truth": "1.234", "pred": "1"}, "line 2: '1.234' .* two ways"),
        ({"truth": "1 2 3", "pred": "1.5 abc 2.5"}, "line 3: 'pred' holds 'abc', which is not"),
        ({"truth": "1 2 ?", "pred": "1.5 0.5 2.5"}, "line 4: 'truth' holds '\\?'"),
        ({"truth": "1 2", "pred": "12.5 12,5"}, r"'12.5' \(p.csv, line 2.*'12,5' \(p.csv, line 3"),
    ],
)
def test_refuses_doubtful_quantities(table, columns, message):
    with pytest.raises(InputError, match=message):
        read(table(**columns))


def test_refuses_a_score_that_is_not_a_number(table, small_parts):
    with pytest.raises(InputError, match="line 302: 'score' holds 'high'"):
        read(table(truth="a " * 301, score="0.5 " * 300 + "high"), SCORED)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1 2.0 NA", [1, 2, None]),
        ("01 1 _", ["01", "1", None]),
        ("TRUE false", [True, False]),
        ("0.5 1", [0.5, 1]),
        ("0.50 0.75", [0.5, 0.75]),
        ("3.1 3.10 3.9", ["3.1", "3.10", "3.9"]),
        ("2.5 2.50 3.00 3", [2.5, 2.5, 3, 3]),
        ("NA NA", ["NA", "NA"]),
        ("10% 20%", ["10%", "20%"]),
    ],
)
def test_a_slice_is_typed_on_its_own(table, cells, expected):
    assert repr(read(table(by=cells), Wanted(keys=("by",)))) == repr([expected])


def test_ids_stay_text(write):
    path = write("truth,user\na, 01\na,1\na,\n")
    assert read(path, Wanted(("truth",), ids=("user",)))[1] == ["01", "1", None]


def test_a_late_word_makes_the_earlier_numbers_text(table, small_parts):
    source = open_source(table(truth="1 " * 2000 + "cat", pred="2 " * 2000 + "cat"))
    seen = []

    def work(batches):
        seen.append({label for batch in batches for label in batch.columns["truth"].labels})
        return seen[-1]

    assert source.fold(PAIR, work, None) == source.fold(PAIR, work, None) == {"1", "cat"}
    assert seen == [{1}, {"1", "cat"}, {"1", "cat"}]


def test_a_refusal_under_the_first_guess_is_taken_back(table, small_parts):
    def work(batches):
        labels = {label for batch in batches for label in batch.columns["truth"].labels}
        if None in labels:
            raise InputError("a value is missing")
        return labels

    source = open_source(table(truth="NA " + "1 " * 2000 + "cat", pred="a " * 2002))
    assert source.fold(PAIR, work, None) == {"NA", "1", "cat"}


def test_a_late_fraction_makes_the_column_quantities(table, small_parts):
    source = open_source(table(truth="1 " * 2000 + "1.5", pred="1 " * 2001))
    assert {batch.columns["truth"].dtype.name for batch in batches(source, PAIR)} == {"float64"}


def test_many_valued_whole_numbers_come_as_floats(table):
    cells = " ".join(map(str, range(5000)))
    (batch,) = batches(open_source(table(truth=cells, pred=cells)), PAIR)
    np.testing.assert_array_equal(batch.columns["truth"], np.arange(5000.0), strict=True)


@pytest.mark.parametrize(
    ("truth", "pred", "expected"),
    [
        ("$5 €5 5%", "$5 $5 0.05", None),
        ("1.10 V58.1 401.1", "1.1 V58.1 401.10", None),
        ("1,2 2,10 1,000", "1,2 2 1", None),
        ("12 5 NA", "12.0 2.5 5", [["12", "5", None], ["12", "2.5", "5"]]),
        ("1.0 a true", "1.00 b true", [["1", "a", "true"], ["1", "b", "true"]]),
        ("1 0", "1.000000e+00 FALSE", [[1, 0], [1, 0]]),
        ("1 0 1", "0.75 0.25 1", [[1, 0, 1], [0.75, 0.25, 1.0]]),
    ],
)
def test_classes_are_never_parsed_as_amounts(table, truth, pred, expected):
    found = read(table(truth=truth, pred=pred), Wanted(PAIR.labels, labels_are="classes"))
    assert repr(found) == repr(expected or [truth.split(), pred.split()])


def test_a_listed_class_is_not_a_missing_value(table):
    wanted = Wanted(PAIR.labels, labels_are="classes", listed=("1", "2", "N/A"))
    found = read(table(truth="1 2 N/A", pred="1.0 2 _"), wanted)
    assert found == [["1", "2", "N/A"], ["1", "2", None]]


def test_cells_that_may_be_sets_of_labels_need_the_task(write):
    path = write('truth,pred\n"1,2","1,2"\n"2,10",2\n')
    with pytest.raises(InputError, match="line 2: '1,2' in 'truth' may be a number"):
        read(path)
    assert read(path, Wanted(PAIR.labels, labels_are="amounts")) == [[1.2, 2.1], [1.2, 2]]
    assert read(path, Wanted(PAIR.labels, labels_are="classes")) == [["1,2", "2,10"], ["1,2", "2"]]


@pytest.mark.parametrize("sign", ["1,05", "-1,2", "2,2", "1,2345"])
def test_one_cell_that_is_no_set_shows_decimal_commas(table, sign):
    assert read(table(truth="1,2 2,5", pred=f"1 {sign}"))[0] == [1.2, 2.5]


def test_a_slice_with_many_values_comes_as_floats(table):
    (batch,) = batches(open_source(table(by=" ".join(map(str, range(3000))))), Wanted(keys=("by",)))
    np.testing.assert_array_equal(batch.columns["by"], np.arange(3000.0), strict=True)


@pytest.mark.parametrize(("last", "kind"), [("0", int), ("_", int), ("007", str), ("x", str)])
def test_ids_are_numbers_only_if_all_of_them_are(table, small_parts, last, kind):
    (ids,) = read(table(id="7 " * 2000 + last), Wanted(ids=("id",)))
    assert ids == [kind(7)] * 2000 + [None if last == "_" else kind(last)]
