"""`mistakes=` lists the worst rows, and without it no output or state holds a row."""

import numpy as np
import pandas as pd
import pytest

from fourfold import Evaluator, compare, evaluate

ROWS = 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def scored(random):
    truth = random.integers(2, size=ROWS)
    return truth, 1 / (1 + np.exp(-random.normal(2 * truth - 1.0, 1.5)))


def listed(report, key="row", model=None):
    return [row[key] for row in report.to_dict()["mistakes"] if model in (None, row["model"])]


def highest(severity, wrong, size=5):
    return [row for row in np.argsort(-severity, kind="stable").tolist() if wrong[row]][:size]


def test_the_surest_wrong_answers_come_first(scored):
    truth, score = scored
    report = evaluate(truth, score=score, mistakes=5)
    rows = highest(abs(score - truth), (score >= 0.5) != truth)
    assert listed(report) == rows
    assert listed(report, "truth") == truth[rows].tolist()
    assert listed(report, "pred") == (1 - truth[rows]).tolist()
    assert listed(report, "score") == score[rows].tolist()


def test_logits_and_two_columns_give_the_same_rows(scored):
    truth, score = scored
    want, both = evaluate(truth, score=score, mistakes=5), np.column_stack([1 - score, score])
    names = np.array(["cat", "dog"])[truth]
    for report in (
        evaluate(truth, logits=np.log(score / (1 - score)), mistakes=5),
        evaluate(names, score=both, mistakes=5),
        evaluate(names, logits=np.log(both), mistakes=5),
    ):
        assert listed(report) == listed(want)
        column = int(report.results.positive != "cat")
        assert listed(report, "score") == pytest.approx(both[listed(want), column])


def test_a_row_is_a_mistake_only_at_the_threshold_in_use(scored):
    truth, score = scored
    report = evaluate(truth, score=score, threshold=0.1, mistakes=ROWS)
    assert listed(report) == highest(abs(score - truth), (score >= 0.1) != truth, ROWS)


def test_raw_scores_list_each_class_in_turn(scored):
    truth, score = scored
    report = evaluate(truth, score=300 + 500 * score, mistakes=4)
    assert set(listed(report)) == {*highest(score, truth == 0, 2), *highest(-score, truth == 1, 2)}
    assert listed(report, "pred") == [None] * 4


@pytest.mark.parametrize("form", ["score", "logits"])
def test_many_classes_go_by_the_score_of_the_wrong_answer(random, form):
    truth, proba = random.integers(4, size=ROWS), random.dirichlet(np.ones(4), ROWS)
    names = np.array(list("abcd"))
    report = evaluate(
        names[truth], mistakes=5, **{form: proba if form == "score" else np.log(proba)}
    )
    rows = highest(proba.max(1), proba.argmax(1) != truth)
    assert listed(report) == rows
    assert listed(report, "pred") == names[proba.argmax(1)[rows]].tolist()
    assert listed(report, "score") == pytest.approx(proba.max(1)[rows])


def test_plain_labels_list_the_first_wrong_rows():
    report = evaluate(list("aabbcc"), list("abbxca"), mistakes=2)
    assert (listed(report), listed(report, "pred")) == ([1, 3], ["b", "x"])


def test_a_later_model_lists_the_rows_that_it_broke(scored, random):
    truth, old = scored
    new = np.clip(old + random.normal(0, 0.2, ROWS), 0, 1)
    report = evaluate(truth, score={"old": old, "new": new}, mistakes=5)
    broken = ((old >= 0.5) == truth) & ((new >= 0.5) != truth)
    assert listed(report, model="new") == (rows := highest(abs(new - truth), broken))
    assert listed(report, "before", "new") == truth[rows].tolist()


def test_a_regression_lists_its_largest_misses_and_what_grew_most(random):
    truth, old, new = random.normal(size=(3, ROWS))
    report = evaluate(truth, {"old": old, "new": new}, mistakes=5)
    growth = abs(new - truth) - abs(old - truth)
    assert listed(report, model="old") == highest(abs(old - truth), old != truth)
    assert listed(report, model="new") == highest(growth, growth > 0)


def test_a_later_model_s_grades_stand_beside_the_first_one_s():
    report = evaluate(grade={"old": [1, 0, 1, 1], "new": [1, 0, 0, 1]}, mistakes=5)
    assert (listed(report), listed(report, "before")) == ([1, 2], [None, 1])


@pytest.mark.parametrize("scale", [[1, 2, 3, 4, 5], ["bad", "poor", "fair", "good", "best"]])
def test_ordered_classes_list_the_farthest_answers(scale):
    truth, pred = np.array([0, 1, 2, 3, 4, 0]), np.array([1, 1, 2, 0, 4, 4])
    names, labels = np.array(scale), scale if scale[0] != 1 else None
    options = {"task": "ordinal", "labels": labels, "mistakes": 5}
    assert listed(evaluate(names[truth], names[pred], **options)) == [5, 3, 0]
    assert listed(evaluate(names[truth], score=np.eye(5)[pred], **options)) == [5, 3, 0]


def test_several_labels_are_listed_by_name():
    truth = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0]])
    score = np.array([[0.9, 0.6, 0.8], [0.1, 0.9, 0.2], [0.05, 0.7, 0.1]])
    report = evaluate(truth, score=score, labels=["x", "y", "z"], mistakes=5)
    assert (listed(report), listed(report, "score")) == ([2, 0], [0.05, 0.6])
    assert (listed(report, "truth")[0], listed(report, "pred")[0]) == (["x", "y"], ["y"])


def test_batches_and_saved_states_keep_the_numbers_of_their_rows(scored, tmp_path):
    truth, score = scored
    score[::7], weight = np.nan, (np.arange(ROWS) % 5 > 0) * 1.0
    score[100:200] = np.nan
    state = Evaluator("binary", missing="drop", mistakes=5)
    for start in range(0, ROWS, 100):
        rows = slice(start, start + 100)
        state.update(truth[rows], score=score[rows], weight=weight[rows]).save(tmp_path / "x.tally")
        state = Evaluator.load(tmp_path / "x.tally")
    wrong = ((score >= 0.5) != truth) & (weight > 0) & ~np.isnan(score)
    assert listed(state.report()) == highest(abs(score - truth), wrong)


def test_ids_appear_only_when_mistakes_are_asked_for(scored, tmp_path):
    truth, score = scored
    table = pd.DataFrame({"claim": [f"secret{i}" for i in range(ROWS)], "y": truth, "p": score})
    table.to_csv(tmp_path / "rows.csv", index=False)
    columns = {"score": "p", "data": tmp_path / "rows.csv", "on": "claim"}
    report, worst = evaluate("y", mistakes=3, **columns), abs(score - truth).argmax()
    assert listed(report, "id")[0] == f"secret{worst}"
    assert f"line {worst + 2}" in listed(report, "line")[0]
    assert str(tmp_path) not in str(report.to_dict())
    plain = evaluate("y", **columns)
    assert listed(plain) == []
    assert "secret" not in str(plain.to_dict()) + str(plain)


@pytest.mark.parametrize("layout", ["stacked", "files", "files and truth"])
def test_each_run_gives_the_line_of_its_own_row(layout, tmp_path):
    old = pd.DataFrame({"id": range(6), "y_true": list("abcabc"), "y_pred": list("bbcabc")})
    new = old.assign(y_pred=list("aacabc"))[::-1]
    options = {"on": "id", "mistakes": 5}
    if layout == "stacked":
        pd.concat([old.assign(arm="old"), new.assign(arm="new")]).to_csv(tmp_path / "both.csv")
        report = evaluate(data=tmp_path / "both.csv", model="arm", **options)
    else:
        if "truth" in layout:
            options["truth_file"] = tmp_path / "truth.csv"
            old[["id", "y_true"]].sample(frac=1, random_state=0).to_csv(tmp_path / "truth.csv")
        for name, run in ("old", old), ("new", new):
            run.drop(columns=["y_true"] * ("truth" in layout)).to_csv(tmp_path / f"{name}.csv")
        report = compare([tmp_path / "old.csv", tmp_path / "new.csv"], **options)
    assert listed(report, "line") == ["line 2", "line 12" if layout == "stacked" else "line 6"]
