"""Grades need no truth."""

import numpy as np
import pytest
from scipy import stats

from fourfold import Evaluator, InputError, evaluate

RANDOM = np.random.default_rng(0)
PASSED = np.arange(263) < 81


@pytest.mark.parametrize(
    "grades",
    [PASSED, PASSED * 1.0, np.where(PASSED, "Pass", "FAIL"), np.where(PASSED, "yes", "no")],
)
def test_a_pass_rate_has_newcombes_published_interval(grades):
    found = evaluate(grade=grades)["grade"]
    assert [round(n, 4) for n in (found.value, found.low, found.high)] == [0.308, 0.2553, 0.3662]
    assert found.baseline is None


def test_a_report_on_grades_says_nothing_of_classes():
    report = evaluate(grade=np.arange(500) > 5)
    assert report.to_dict()["task"] == "grade" and list(report) == ["grade"]
    assert not report.findings and "class" not in report.text(full=True).lower()
    assert report.require("grade>=0.9") and not report.require("grade.low>=0.99")


def test_two_models_are_paired_row_by_row():
    old = np.arange(400) < 200
    new = np.r_[np.zeros(15, bool), old[15:200], np.ones(19, bool), old[219:]]
    (gap,) = evaluate(grade={"old": old, "new": new}).results.differences
    assert gap.p_value == pytest.approx(0.60759136127308)  # R's exact McNemar test


def test_numbers_stream_and_clusters_widen_their_interval():
    question = np.repeat(np.arange(100), 5)
    marks = RANDOM.normal(6, 2, 100)[question] + RANDOM.normal(0, 0.1, 500)
    state = Evaluator("grade").update(grade=marks[:7]).update(grade=marks[7:])
    alone, shared = state.report()["grade"], evaluate(grade=marks, cluster=question)["grade"]
    assert alone.value == pytest.approx(marks.mean()) == shared.value
    assert alone.high - alone.low == pytest.approx(2 * 1.965 * stats.sem(marks), rel=0.2)
    assert shared.high - shared.low > 1.8 * (alone.high - alone.low)


def test_a_topic_with_poor_grades_is_weak():
    topic = np.arange(3000) % 6
    grades = RANDOM.random(3000) < np.where(topic == 2, 0.5, 0.8)
    slices = evaluate(grade=grades, by={"topic": topic}).to_dict()["slices"]
    assert [row["slice"] for row in slices if row["weak"]] == [{"topic": 2}]


def test_other_words_are_refused():
    with pytest.raises(InputError, match="'partly' at row 1"):
        evaluate(grade=["pass", "partly"])
