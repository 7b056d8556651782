"""With missing="wrong", a row without a predicted label counts as a mistake."""

import numpy as np
import pandas as pd
import pytest
import samples
from sklearn import metrics as sk

from fourfold import Evaluator, InputError, evaluate

TRUTH = ["cat", "dog", "eel"] * 20
ANSWERS = ["", "dog", "eel", "cat", None, "cat", "cat", " ", "owl", "dog"] * 6


def test_blank_answers_score_as_an_invented_label_would():
    report = evaluate(TRUTH, ANSWERS, missing="wrong")
    invented = [(answer or "").strip() or "none" for answer in ANSWERS]
    assert report["accuracy"].value == pytest.approx(sk.accuracy_score(TRUTH, invented))
    want = sk.f1_score(TRUTH, invented, labels=TRUTH[:3], average="macro")
    assert report["f1_macro"].value == pytest.approx(want)
    data, said = report.to_dict(), {f.code: f.message for f in report.findings}
    assert (data["rows"], data["dropped"], data["labels"]) == (60, 0, TRUTH[:3])
    assert sum(cell["count"] for cell in data["confusion"] if cell["pred"] is None) == 18
    assert "In 18 rows (30.0%)" in said["no-answer"]
    assert "In 6 rows (10.0%)" in said["unknown-labels"]


@pytest.mark.parametrize(
    ("truth", "pred", "accuracy"),
    [
        ([0, 1, 2, 2], [0, None, 2, 2], 0.75),
        ([0, 1, 0, 1], np.array([np.nan, 1, np.nan, 1]), 0.5),
        ([1, 1, 1, 1], [None, 1, 1, 1], 0.75),
        ([True, False], pd.array([True, None]), 0.5),
        (["a", "b", "c"], [None] * 3, 0),
    ],
)
def test_any_type_of_label_can_be_blank(truth, pred, accuracy, tmp_path):
    report = evaluate(truth, {"quiet": pred, "right": truth}, missing="wrong")
    assert [report["accuracy", model].value for model in ("quiet", "right")] == [accuracy, 1]
    report.save(tmp_path / "report.html")
    assert "there is no prediction" in (tmp_path / "report.html").read_text("utf-8")


def test_a_saved_stream_that_starts_with_a_blank_equals_one_call(tmp_path):
    state = Evaluator("multiclass", missing="wrong")
    for truth, answer in zip(TRUTH, ANSWERS, strict=True):
        state.update([truth], [answer]).save(tmp_path / "state.tally")
        state = Evaluator.load(tmp_path / "state.tally")
    samples.assert_same(state.report(), evaluate(TRUTH, ANSWERS, missing="wrong"))


def test_empty_cells_of_a_file_are_blank(tmp_path):
    (path := tmp_path / "answers.csv").write_text("label,pred\n0,0\n1,\n2,NA\n1,1\n")
    assert evaluate(data=path, missing="wrong")["accuracy"].value == 0.5


@pytest.mark.parametrize(
    "columns",
    [
        {"truth": ["a", None], "pred": ["a", "b"]},
        {"truth": [None, "a"], "pred": [None, None]},
        {"truth": [0, 1], "score": [0.5, None]},
        {"truth": [0.5, 1.5], "pred": [0.5, None]},
    ],
)
def test_other_gaps_are_still_refused(columns):
    with pytest.raises(InputError, match=r'no value in 1 of 2 rows.*missing="drop"\.$'):
        evaluate(**columns, missing="wrong")


def test_the_refusal_of_a_blank_answer_offers_it():
    with pytest.raises(InputError, match='gave no answer there, pass missing="wrong"'):
        evaluate(TRUTH, ANSWERS)


@pytest.mark.parametrize(
    "grades", [[True, False, None, True], [1, 0, np.nan, 1], ["pass", "fail", "", "pass"]]
)
def test_a_missing_grade_counts_as_a_failure(grades, tmp_path):
    pd.DataFrame({"n": range(4), "ok": grades}).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InputError, match='missing="wrong"'):
        evaluate(grade=grades)
    stream = Evaluator("grade", missing="wrong")
    for grade in grades:
        stream.update(grade=[grade])
    from_file = evaluate(grade="ok", data=tmp_path / "log.csv", missing="wrong")
    for report in evaluate(grade=grades, missing="wrong"), stream.report(), from_file:
        assert (report["grade"].value, report.results.rows) == (0.5, 4)


def test_a_missing_grade_is_not_0_where_that_would_be_a_good_one():
    with pytest.raises(InputError, match="not the worst"):
        evaluate(grade=[-2.5, np.nan], missing="wrong")


@pytest.mark.parametrize(
    ("text", "grade"),
    [
        ("a\n" + '1\n0\n""\n1\n' * 10, "a"),
        ("a\n" + "1\n0\n\n1\n" * 10 + "\n\n", "a"),
        ("a\r\n" + "\r\n1\r\n0\r\n1\r\n" * 10, "a"),
        ("a,b\n" + "1,1\n0,1\n,\n1,1\n" * 10, ["a", "b"]),
        (None, "a"),
    ],
)
def test_in_a_table_of_nothing_but_grades_a_blank_row_is_a_case(text, grade, tmp_path):
    path = tmp_path / ("grades.csv" if text else "grades.xlsx")
    if text:
        path.write_bytes(text.encode())
    else:
        pd.DataFrame({"a": [1, 0, None, 1] * 10}).to_excel(path, index=False)
    with pytest.raises(InputError, match=r'10 of 40 rows.*missing="wrong"'):
        evaluate(grade=grade, data=path)
    report = evaluate(grade=grade, data=path, missing="wrong")
    assert (report.results.rows, report["grade", "a"].value) == (40, 0.5)


def test_doubled_line_ends_make_no_blank_grades(tmp_path):
    (tmp_path / "grades.csv").write_bytes(b"a\r\r\n1\r\r\n0\r\r\n")
    assert evaluate(grade="a", data=tmp_path / "grades.csv").results.rows == 2


def test_beside_an_id_a_blank_row_is_no_case(tmp_path):
    (tmp_path / "grades.csv").write_text("id,a\n1,1\n,\n\n2,0\n")
    assert evaluate(grade="a", data=tmp_path / "grades.csv", missing="wrong").results.rows == 2
