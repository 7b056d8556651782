"""The logs that tools for language models write, in the layouts that their manuals give."""

import json

import numpy as np
import pytest

from fourfold import Evaluator, InputError, compare, evaluate


def lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def harness(path, answer, grade="exact_match"):
    rows = ({"doc_id": n, "target": "AB"[n % 2], grade: float(n % 4 > 0)} for n in range(40))
    return lines(path, ({**row, "filtered_resps": answer(row, grade)} for row in rows))


def test_the_harness_offers_its_grade_beside_answers_that_bear_it_out(tmp_path):
    path = harness(tmp_path / "log.jsonl", lambda row, g: [row["target"] if row[g] else "B"])
    report = evaluate(data=path)
    assert 'pass only grade="exact_match"' in " ".join(report.results.setup)
    assert report["accuracy"].value == evaluate(grade="exact_match", data=path)["grade"].value


@pytest.mark.parametrize(
    ("answer", "grade"),
    [
        ([["-1.5", "False"]] * 2, "acc"),
        ([["-1.5", "False"]] * 2, "acc_norm"),
        (["(A)"], "exact_match"),
    ],
)
def test_other_answers_of_the_harness_are_refused_for_its_grade(answer, grade, tmp_path):
    path = harness(tmp_path / "log.jsonl", lambda *_: answer, grade)
    with pytest.raises(InputError, match=f'pass only grade="{grade}"'):
        evaluate(data=path)
    assert evaluate(grade=grade, data=path)["grade"].value == 0.75
    if grade == "exact_match":
        assert evaluate("target", "filtered_resps", data=path)["accuracy"].value == 0


@pytest.mark.parametrize(
    ("marks", "lead", "value"), [("CCI", "pass@1", 2 / 3), ("CPN", "grade", 0.5)]
)
def test_inspect(marks, lead, value, tmp_path):
    samples = [
        {"id": n, "epoch": epoch, "target": "x", "uuid": f"{n}-{epoch}"}
        | {"scores": {"match": {"value": mark, "answer": "y"}}}
        for epoch, mark in enumerate(marks, 1)
        for n in range(30)
    ]
    log = {"version": 2, "results": {"scores": [{"name": "match"}]}, "samples": samples}
    (path := tmp_path / "log.json").write_text(json.dumps(log, indent=2))
    with pytest.raises(InputError, match=r'pass only grade="scores\.match\.value"'):
        evaluate(data=path)
    report = evaluate(grade="scores.match.value", data=path)
    assert (report.results.headline, report.results.clusters) == (lead, 30)
    assert report[lead].value == pytest.approx(value)


def promptfoo(path, prompts):
    rows = [
        {"id": f"{path.stem}-{test}-{at}", "testIdx": test, "promptIdx": at, "promptId": f"p{at}"}
        | {"provider": {"id": f"m{at}"}, "success": test < passed, "score": float(test < passed)}
        for test in range(100)
        for at, passed in enumerate(prompts)
    ]
    if path.suffix == ".jsonl":
        return lines(path, rows[::-1])
    results = {"version": 3, "prompts": [{"label": "a"}], "results": rows}
    path.write_text(json.dumps({"results": results, "config": {"tests": [{"vars": {}}]}}, indent=2))
    return path


@pytest.mark.parametrize("suffix", [".json", ".jsonl"])
def test_promptfoo(suffix, tmp_path):
    old, new, both = (
        promptfoo(tmp_path / f"{name}{suffix}", prompts)
        for name, prompts in {"old": [50], "new": [60], "both": [50, 60]}.items()
    )
    assert evaluate(grade="success", data=old)["grade"].value == 0.5
    for report in evaluate(grade="success", data=both), compare([old, new], grade="success"):
        (gap,) = report.results.differences
        assert (gap.value, gap.p_value) == pytest.approx((0.1, 2 / 2**10))  # McNemar's exact test
    named = evaluate(grade="success", data=both, model="provider.id")
    assert named["grade", "m1"].value == 0.6 and named.results.paired
    sliced = evaluate(grade="success", data=both, by="promptIdx").results
    assert [row.value for row in sliced.slice_measures] == [0.5, 0.6]
    with pytest.raises(InputError, match='pass only grade="success"'):
        evaluate(data=both, sheet="results.results" if suffix == ".json" else None)


ROW = np.arange(300)


@pytest.mark.parametrize(
    "others",
    [{"id": ROW}, {"uuid": ROW.astype(str), "sample_id": ROW % 5}, {"completion_id": ROW % 5}],
    ids="-".join,
)
def test_a_question_is_the_cluster_beside_other_ids(others):
    rows = {**others, "task_id": ROW // 5, "ok": ROW // 5 % 3 > ROW % 2}
    want = evaluate(grade=rows["ok"], cluster=ROW // 5)["pass@1"]
    state = Evaluator("grade").update(grade="ok", data=rows)
    for report in evaluate(grade="ok", data=rows), state.report():
        assert report["pass@1"].low == pytest.approx(want.low)
    assert compare({"old": rows, "new": rows}, grade="ok").results.clusters == 60


@pytest.mark.parametrize(
    ("names", "models"),
    [
        (["faithfulness", "relevancy"], 1),
        (["Coherence", "fluency_score", "answer_correctness"], 1),
        (["context_precision", "context_recall"], 1),
        (["old", "new"], 2),
        (["old_accuracy", "new_accuracy"], 2),
        (["reference", "gpt4"], 2),
    ],
)
def test_columns_named_after_qualities_are_criteria_and_no_rivals(names, models):
    rows = {name: 3 + 3 * at > ROW % 10 for at, name in enumerate(names)}
    results = evaluate(grade=names, data=rows).results
    assert len(results.models) == models and (results.leader is None) == (models == 1)
    if models == 1:
        assert {row.slice[0].value: row.value for row in results.slice_measures} == pytest.approx(
            {name: rows[name].mean() for name in names}
        )
        assert evaluate(grade={name: name for name in names}, data=rows).results.leader


@pytest.mark.parametrize("samples", [1, 2])
@pytest.mark.parametrize("options", [{}, {"by": "suite"}, {"on": ["suite", "doc_id"]}])
def test_benchmarks_that_each_number_their_questions_share_none(samples, options):
    question = ROW // samples
    rows = {"suite": np.where(question < 110, "a", "b"), "doc_id": question % 110, "ok": ROW < 99}
    rows["suite"][question >= 220] = "c"
    state = (
        Evaluator("grade", **options).update(grade="ok", data=rows).update(grade="ok", data=rows)
    )
    assert state.report()["pass@1"].value == pytest.approx(0.33)
    for report in (
        evaluate(grade="ok", data=rows, **options),
        compare({"old": rows, "new": rows}, grade="ok", **options),
    ):
        assert report.results.clusters == (150 if samples > 1 else None)
        assert [row.value for row in report.results.measures] == pytest.approx(
            [0.33] * samples * len(report.results.models)
        )


def test_an_id_of_question_and_sample_keeps_the_questions():
    rows = {"task_id": ROW // 5, "sample": ROW % 5, "ok": ROW % 3 == 0}
    report = compare({"old": rows, "new": rows}, grade="ok", on=["task_id", "sample"])
    assert report.results.clusters == 60


@pytest.mark.parametrize("task", ["quiz", {"name": "quiz"}, ["quiz", "hard"]])
def test_any_column_called_task_leaves_the_rows_their_ids(task):
    rows = {"id": ROW + 7, "task": [task] * 300, "task_id": ROW // 5, "ok": ROW > 0}
    results = evaluate(grade="ok", data=rows, mistakes=1).results
    assert (results.clusters, results.mistakes[0].id) == (60, 7)


def test_benchmarks_keep_their_questions_beside_a_row_id_and_a_saved_state():
    rows = {"id": ROW, "suite": ROW // 200, "task_id": ROW % 200 // 5, "ok": ROW % 3 > 0}
    for old in rows, Evaluator("grade").update(grade="ok", data=rows):
        named = {"grade": "ok"} if old is rows else {}
        assert compare({"old": old, "new": rows}, **named).results.clusters == 60
    assert evaluate(grade="ok", data=rows, cluster="suite, task_id").results.clusters == 60
    assert evaluate(grade="ok", data=rows, cluster="task_id").results.clusters == 40
