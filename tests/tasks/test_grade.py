"""Grades need no truth."""

import numpy as np
import pytest
from scipy import stats

from fourfold import Evaluator, InputError, evaluate, metric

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


@metric(best="low")
def seconds(grade):
    return grade


@metric(best="low")
def under_six(grade):
    return grade < 6


@pytest.mark.parametrize(("loss", "bad"), [(seconds, 2), ("mean_loss", 2), (under_six, 4)])
def test_where_the_grade_is_a_loss_high_is_bad(loss, bad):
    topic = np.arange(3000) % 6
    old = np.random.default_rng(0).gamma(9, 1, 3000) + 4 * (topic == 2) - 3 * (topic == 4)
    rows = {"old": old, "new": old + (1 if bad == 2 else -1), "topic": topic.astype(str)}
    assert evaluate(grade=["old", "new"], data=rows, metrics=[loss]).results.leader == "old"
    for way in {"by": "topic"}, {"explore": ["topic"]}:
        results = evaluate(grade="old", data=rows, metrics=[loss], mistakes=1, **way).results
        assert [size.slice[0].value for size in results.slices if size.weak] == [str(bad)]
        assert results.mistakes[0].score == (old.max() if bad == 2 else old[old < 6][0])
    assert evaluate(grade=old, metrics="mean_loss")["mean_loss"].value == pytest.approx(old.mean())


def test_a_missing_loss_does_not_count_as_0():
    with pytest.raises(InputError, match="not the worst"):
        evaluate(grade=[1.0, np.nan], metrics="mean_loss", missing="wrong")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["accuracy"], "explore": True}, "lists accuracy"),
        ({"metrics": ["accuracy"], "by": "topic"}, "lists accuracy"),
        ({"task": "binary"}, "does not go with"),
    ],
)
def test_what_needs_a_truth_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(grade="ok", data={"ok": PASSED, "topic": np.arange(263) % 3}, **options)
