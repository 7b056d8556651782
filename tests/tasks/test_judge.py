"""A judge's grades, corrected by the rows that people checked."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fourfold import Evaluator, InputError, compare, evaluate

NAMES = {"grade": "judge", "human": "human"}


def log(seed=0, rate=0.6, invented=0.3, checked=0.15, rows=4000):
    random = np.random.default_rng(seed)
    right = random.random(rows) < rate
    judge = random.random(rows) < np.where(right, 0.97, invented)
    human = np.where(random.random(rows) < checked, right, np.nan)
    return pd.DataFrame({"id": range(rows), "topic": np.arange(rows) % 4}).assign(
        judge=judge, human=human
    )


def post_stratified(rows):
    """For passes and fails the tuned estimate is this textbook one."""
    return (rows.judge.value_counts(normalize=True) * rows.groupby("judge").human.mean()).sum()


def numbers(report):
    return np.array([row[4:7] for row in report.results.metrics], float)


def test_the_grade_is_corrected_and_the_judge_described():
    rows = log()
    report, checked = evaluate(data=rows, by="topic", **NAMES), rows.dropna()
    assert report["grade"].value == pytest.approx(post_stratified(rows))
    assert report["grade"].low < 0.6 < report["grade"].high < rows.judge.mean()
    sliced = [row.value for row in report.results.slice_measures]
    assert sliced == pytest.approx([post_stratified(part) for _, part in rows.groupby("topic")])
    (finding,) = report.findings
    assert "is lenient" in finding.message and f"{rows.judge.mean():.1%}" in finding.message
    assert f"+{100 * (checked.judge - checked.human).mean():.1f} points" in finding.message
    assert f"agree on {(checked.judge == checked.human).mean():.1%}" in finding.message
    assert f"{len(checked)} rows checked in human, which are assumed" in str(report.results.setup)


@pytest.mark.parametrize(
    ("shift", "metric", "how"),
    [
        (1, "grade", "lenient"),
        (-1, "grade", "harsh"),
        (0, "grade", "not"),
        (1, "mean_loss", "harsh"),
    ],
)
def test_marks_get_the_regression_estimate(shift, metric, how):
    random = np.random.default_rng(1)
    human = random.normal(50, 10, 3000)
    judge, checked = human + 4 * shift + random.normal(0, 6, 3000), np.arange(3000) < 200
    report = evaluate(grade=judge, human=np.where(checked, human, np.nan), metrics=metric)
    line = np.polyfit(judge[checked], human[checked], 1)
    noise = np.var(human - np.polyval(line, judge)) / 200 + line[0] ** 2 * judge.var() / 3000
    assert report[metric].value == pytest.approx(np.polyval(line, judge.mean()))
    assert report[metric].high - report[metric].value == pytest.approx(1.97 * noise**0.5, rel=0.1)
    correlation = np.corrcoef(judge[checked], human[checked])[0, 1]
    assert report.findings[0].message.startswith(f"The judge is {how}")
    assert f"correlation of {correlation:.2f}" in report.findings[0].message


@pytest.mark.parametrize("judge", [np.ones(400), np.full(400, 0.7), np.arange(400) % 4 == 0])
def test_a_judge_that_tells_nothing_leaves_the_checked_rows_alone(judge):
    human = np.where(np.arange(400) < 101, np.arange(400) % 4 > 0, np.nan)
    ours, alone = evaluate(grade=judge, human=human)["grade"], evaluate(grade=human[:101])["grade"]
    assert (ours.value, ours.low, ours.high) == pytest.approx(
        (alone.value, alone.low, alone.high), abs=3e-4
    )


@pytest.mark.parametrize("samples", [1, 10])
def test_intervals_cover_and_are_narrower_than_the_checked_rows_alone(samples):
    random, question, trials = np.random.default_rng(0), np.arange(3000) // samples, []
    cluster = question if samples > 1 else None
    for _ in range(250):
        right = random.random(3000) < random.beta(0.6, 0.4, 3000)[question]
        judge = random.random(3000) < np.where(right, 0.97, 0.3)
        checked = random.permutation(3000) < 150
        ours = evaluate(grade=judge, human=np.where(checked, right, np.nan), cluster=cluster)
        ours, alone = ours["grade"], evaluate(grade=right[checked], cluster=question[checked])
        alone = alone["grade"]
        width = (ours.high - ours.low) / (alone.high - alone.low)
        trials.append((ours.low <= 0.6 <= ours.high, width))
    covered, width = np.mean(trials, axis=0)
    assert covered >= 0.92 and width < 0.85


@pytest.mark.parametrize("checked", [0, 19])
def test_too_few_checked_rows_are_refused(checked):
    judge = np.arange(200) % 3 > 0
    with pytest.raises(InputError, match=f"only {checked} rows.*at least 20"):
        evaluate(grade=judge, human=[*judge[:checked].tolist(), *[None] * (200 - checked)])
    assert evaluate(grade=judge, human=[*judge[:20].tolist(), *[None] * 180])["grade"].low


def test_checks_in_few_clusters_count_as_few():
    rows = log(checked=1).assign(group=np.arange(4000) // 10)

    def checking(groups):
        human = rows.human.where(rows.group < groups)
        return evaluate(grade=rows.judge, human=human, cluster=rows.group)["grade"]

    with pytest.raises(InputError, match=r"only 9 clusters.*at least 10"):
        checking(9)
    question = np.arange(2000) // 10
    marks = np.random.default_rng(0).normal(size=200)[question]
    human = np.where(question < 10, marks, np.nan)
    report = evaluate(grade=np.ones(2000), human=human, cluster=question)
    estimate = report["grade"]
    assert "nan" not in report.text()
    half = stats.t.ppf(0.975, 9) * stats.sem(marks[:100:10])
    assert estimate.high - estimate.value == pytest.approx(half, rel=0.03)
    assert checking(10).low


def test_a_slice_with_few_checks_has_no_value():
    rows = log()
    rows.loc[(rows.topic == 3) & (rows.id > 100), "human"] = np.nan
    report = evaluate(data=rows, by="topic", **NAMES)
    assert [row.value is None for row in report.results.slice_measures] == [0, 0, 0, 1]
    assert not report.require("grade[topic=*]>=0.1")


@pytest.mark.parametrize(("rate", "invented", "weak"), [(0.3, 0.6, [2]), (0.6, 0.0, [])])
def test_a_slice_is_weak_by_its_corrected_grade(rate, invented, weak):
    rows = log(checked=0.3)
    rows[rows.topic == 2] = log(1, rate, invented, 0.3)
    slices = evaluate(data=rows, by="topic", **NAMES).to_dict()["slices"]
    assert [row["slice"]["topic"] for row in slices if row["weak"]] == weak


def test_a_run_that_only_fools_the_judge_is_worse():
    old, new = log(), log(1, rate=0.45, invented=0.7)
    assert compare({"old": old, "new": new}, grade="judge").results.leader == "new"
    columns = {part: {"old": old[name], "new": new[name]} for part, name in NAMES.items()}
    stacked = pd.concat([old.assign(run="old"), new.assign(run="new")])
    for report in (
        evaluate(**columns),
        evaluate(data=stacked, model="run", **NAMES),
        compare({"old": old, "new": new[::-1]}, **NAMES),
        compare({"old": old, "new": new}, on=False, **NAMES),
    ):
        gap = report.results.difference("new", "grade")
        assert gap.value == pytest.approx(post_stratified(new) - post_stratified(old))
        assert gap.verdict == "worse" and not report.require("no-regression")
        assert not report.results.flips and report.text().count("The judge is lenient") == 2


def test_paired_runs_share_their_noise():
    rows = log()
    gaps = (
        compare({"old": rows, "new": rows}, on=on, **NAMES).results.differences[0]
        for on in ("id", False)
    )
    paired, apart = (gap.high for gap in gaps)
    assert paired < apart / 4


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_every_route_gives_the_same(suffix, tmp_path):
    rows, options = log(rows=1200).sort_values("human"), {"by": "topic", "cluster": "group"}
    rows["group"] = rows.id // 3
    whole = numbers(evaluate(data=rows, **options, **NAMES))
    words = rows.assign(human=rows.human.map({1: "pass", 0: "fail"}))
    path = tmp_path / f"log{suffix}"
    write = {".csv": words.to_csv, ".parquet": words.to_parquet}
    write.get(suffix, lambda to: words.to_json(to, orient="records", lines=True))(path)
    state = Evaluator("grade", **options)
    for start in range(1100, -1, -100):
        state.update(data=words[start : start + 100], **NAMES)
    state.save(saved := tmp_path / "state.tally")
    for report in evaluate(data=path, **options, **NAMES), Evaluator.load(saved).report():
        assert numbers(report) == pytest.approx(whole)
    assert compare({"saved": saved, "new": path}).results.differences[0].value == 0
    frame = pytest.importorskip("dask.dataframe").from_pandas(rows, npartitions=3)
    assert numbers(evaluate(data=frame, **options, **NAMES)) == pytest.approx(whole)


def test_small_batches_of_arrays_stream():
    rows, state = log(rows=800), Evaluator("grade")
    for judge, human in rows[["judge", "human"]].to_numpy(float).T.reshape(2, -1, 4).swapaxes(0, 1):
        state.update(grade=judge, human=human)
    assert state.report()["grade"].value == pytest.approx(post_stratified(rows))
    with pytest.raises(InputError, match="human="):
        state.update(grade=[1.0, 0.0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grade": ["judge", "topic"], "human": "human"}, "one of each"),
        ({"truth": "topic", "pred": "judge", "human": "human"}, "one of each"),
        ({**NAMES, "metrics": "pass@1", "cluster": "topic"}, "but not 'pass@1'"),
    ],
)
def test_what_cannot_be_corrected_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(data=log(), **arguments)
