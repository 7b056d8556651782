"""Several samples of a question, and outcomes against an opponent."""

import zlib
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fourfold import Evaluator, InputError, compare, evaluate

METRICS = ["pass@1", "pass@3", "grade"]


def log(questions, seed=0, lift=0.0):
    random = np.random.default_rng(seed)
    skill = random.beta(0.5, 1, questions)
    task = random.permutation(np.arange(questions).repeat(random.integers(3, 9, questions)))
    old, new = (random.random(len(task)) < skill[task] + more for more in (0, lift))
    ids = [f"Task/{at}" for at in task]
    return pd.DataFrame({"task_id": ids, "suite": task % 3, "old": old, "new": new})


def by_question(rows, k, column="old"):
    counts = rows.groupby("task_id")[column].agg(["size", "sum"]).to_numpy().tolist()
    return np.array([1 - comb(n - c, k) / comb(n, k) for n, c in counts])


def numbers(report):
    return np.array([row[4:7] for row in report.results.metrics], float)


@pytest.mark.parametrize("questions", [150, 2500])
def test_pass_at_k_is_the_mean_of_each_questions_estimate(questions):
    rows = log(questions)
    report = evaluate(grade="old", data=rows, metrics=METRICS, by="suite")
    for k in (1, 3):
        ours, theirs = report[f"pass@{k}"], by_question(rows, k)
        assert ours.value == pytest.approx(theirs.mean(), rel=1e-12)
        assert ours.high - ours.low == pytest.approx(2 * 1.97 * stats.sem(theirs), rel=0.06)
    sliced = [row.value for row in report.results.slice_measures if row.metric == "pass@3"]
    assert sliced == pytest.approx([by_question(p, 3).mean() for _, p in rows.groupby("suite")])


def test_pass_at_1_leads_where_questions_repeat():
    rows = {"task_id": [0] * 9 + [1], "passed": [False] * 9 + [True]}
    report = evaluate(grade="passed", data=rows)
    assert report.results.headline == "pass@1"
    assert (report["pass@1"].value, report["grade"].value) == (0.5, pytest.approx(0.1))
    assert "2 questions, with 1 to 9 samples each" in " ".join(report.results.setup)
    counted = evaluate(grade=[0, 1], cluster=[0, 1], count=[9, 1])
    assert counted["pass@1"].value == 0.5


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"task_id": np.arange(40)}, {}),
        ({"task_id": np.arange(40) // 4}, {"cluster": False}),
        ({"task_id": np.arange(40) // 4}, {"weight": np.arange(1, 41)}),
        ({"task_id": np.arange(40) // 4, "g": np.arange(40) / 40}, {}),
        ({"user_id": np.arange(40) // 4}, {}),
        ({"user_id": np.arange(40) // 4}, {"cluster": "user_id"}),
        ({"repo_id": np.arange(40) // 4}, {}),
        ({"doc_id": np.arange(40) % 25, "suite": np.arange(40) // 25}, {"by": "suite"}),
        ({"h": np.arange(40) % 2}, {"grade": "g,h"}),
    ],
)
def test_otherwise_the_grade_stands_alone(columns, options):
    rows = {"g": np.arange(40) % 3 == 0, **columns}
    assert list(evaluate(data=rows, **{"grade": "g", **options})) == ["grade"]


def test_without_questions_it_is_refused_until_they_are_named():
    rows = {"g": np.arange(40) % 4 == 0, "repo_id": np.arange(40) // 4}
    with pytest.raises(InputError, match="question's id as the cluster"):
        evaluate(grade="g", data=rows, metrics="pass@4")
    assert evaluate(grade="g", data=rows, metrics="pass@4", cluster="repo_id")["pass@4"].value == 1


def test_it_is_undefined_only_where_a_question_has_too_few_samples():
    task = np.arange(8).repeat([3] * 7 + [2])
    given = {"grade": np.arange(23) % 3 == 0, "cluster": task, "by": task // 4}
    report = evaluate(**given, metrics=["pass@3"], require="pass@3>=0")
    assert report["pass@3"].value is None and not report.passed
    assert [row.value for row in report.results.slice_measures] == [1, None]
    assert "want of 3 samples in 1 question" in " ".join(report.results.setup)


@pytest.mark.parametrize("questions", [150, 1500])
def test_samples_merge_across_batches_files_and_partitions(questions, tmp_path):
    rows, options = log(questions), {"metrics": METRICS, "by": "suite"}
    whole = numbers(evaluate(grade=["old", "new"], data=rows, **options))
    states = [Evaluator("grade", **options) for _ in range(2)]
    for at in range(6):
        states[at % 2].update(grade=["old", "new"], data=rows[at::6])
    states[0].save(tmp_path / "half.tally")
    merged = Evaluator.load(tmp_path / "half.tally").merge(states[1])
    assert numbers(merged.report()) == pytest.approx(whole, rel=1e-9)
    frame = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3)
    assert numbers(evaluate(grade=["old", "new"], data=frame, **options)) == pytest.approx(whole)


def test_rows_of_a_matrix_are_questions_in_any_state():
    passed = np.random.default_rng(0).random((60, 4)) < 0.3
    one, other = (Evaluator("grade").update(grade=part) for part in (passed[:25], passed[25:]))
    report = one.merge(other).report(require="pass@4>0")
    assert report["pass@4"].value == pytest.approx(passed.any(axis=1).mean())


def test_ids_with_one_checksum_stay_two_questions():
    ids = ["plumless", "buckeroo"]
    assert len({zlib.crc32(name.encode()) for name in ids}) == 1
    assert evaluate(grade=[1, 1, 1, 0], cluster=np.repeat(ids, [3, 1]))["pass@1"].value == 0.5


def test_models_are_paired_by_question():
    rows = log(300, lift=-0.06)
    test = stats.ttest_rel(by_question(rows, 1, "new"), by_question(rows, 1))
    runs = {name: rows[["task_id", name]].rename(columns={name: "ok"}) for name in ("old", "new")}
    for report in evaluate(grade=["old", "new"], data=rows), compare(runs, grade="ok"):
        gap = report.results.difference("new", "pass@1")
        half = test.confidence_interval().high - gap.value
        # Two more questions on which the models differ are always allowed for.
        assert gap.high - gap.value == pytest.approx(np.hypot(half, 1.96 * 2**0.5 / 300), rel=1e-3)
        assert not report.require("no-regression:pass@1")
        assert report.require("no-regression:pass@1,margin=0.2")


@pytest.mark.parametrize("order", [1, -1])
def test_a_run_with_one_sample_is_compared_on_pass_at_1(order):
    rows = log(100)
    runs = [("once", rows.drop_duplicates("task_id")), ("often", rows)][::order]
    results = compare(dict(runs), grade="old").results
    assert results.paired and results.headline == "pass@1"
    assert results.find("often", "pass@1").value == pytest.approx(by_question(rows, 1).mean())


@pytest.mark.parametrize("scale", [0.05, 1])
def test_intervals_cover(scale):
    random, covered = np.random.default_rng(0), 0
    truth = 1 - np.mean((1 - scale * random.beta(0.5, 1, 200_000)) ** 3)
    for _ in range(200):
        passed = random.random((40, 5)) < scale * random.beta(0.5, 1, (40, 1))
        estimate = evaluate(grade=passed, metrics="pass@3")["pass@3"]
        covered += estimate.low <= truth <= estimate.high
    assert covered >= 184


@pytest.mark.parametrize(("wins", "beats"), [(120, True), (85, False), (20, False)])
def test_wins_and_ties_are_set_against_a_half(wins, beats, tmp_path):
    outcomes = np.repeat(["Win", "tie", "LOSS"], [wins, 40, 160 - wins])
    state = Evaluator("grade").update(grade=outcomes[:10]).update(grade=outcomes[10:])
    state.save(tmp_path / "wins.tally")
    for report in evaluate(grade=outcomes), Evaluator.load(tmp_path / "wins.tally").report():
        assert (report["grade"].value, report["grade"].baseline) == (
            pytest.approx((wins + 20) / 200),
            0.5,
        )
        assert bool(report.require("beats-baseline")) == beats
        assert "guessing" not in report.text()


def test_a_question_counts_in_each_slice_that_has_samples_of_it():
    rows = {"task_id": ["a"] * 4, "heat": [0, 0, 1, 1], "passed": [True, True, False, False]}
    report = evaluate(grade="passed", data=rows, cluster="task_id", by="heat", metrics="pass@2")
    assert [report.get("pass@2", slice={"heat": heat}).value for heat in (0, 1)] == [1, 0]
