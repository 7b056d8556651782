"""`compare` pairs runs on the same cases, and sets others side by side."""

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx

from fourfold import Evaluator, InputError, compare, evaluate

DATA = samples.binary()
OLD, NEW = (pd.DataFrame({"id": np.arange(400), "gold": DATA["y"], "score": DATA[m]}) for m in "ab")
SHUFFLED = NEW.sample(frac=1, random_state=0)
PAIRED = evaluate(DATA["y"], score={"old": DATA["a"], "new": DATA["b"]})


@pytest.mark.parametrize("on", ["id", None])
def test_runs_that_share_their_ids_are_paired(on, tmp_path):
    OLD.to_csv(tmp_path / "old.csv", index=False)
    SHUFFLED.to_parquet(tmp_path / "new.parquet")
    stacked = pd.concat([OLD.assign(arm="old"), SHUFFLED.assign(arm="new")])
    for report in (
        compare({"old": OLD, "new": SHUFFLED}, on=on),
        compare([tmp_path / "old.csv", tmp_path / "new.parquet"], on=on),
        evaluate(data=stacked, model="arm", on=on),
        Evaluator("binary").update(data=stacked, model="arm", on=on).report(),
    ):
        samples.assert_same(report, PAIRED)


def test_each_run_may_have_its_own_layout():
    flag = SHUFFLED.score >= 0.5
    sure = SHUFFLED.drop(columns=["gold", "score"]).assign(
        prediction_label=flag * 1, prediction_score=SHUFFLED.score.where(flag, 1 - SHUFFLED.score)
    )
    columns = OLD.drop(columns="score").assign(p0=1 - OLD.score, p1=OLD.score)
    report = compare({"old": columns, "new": sure}, on="id")
    for model in "old", "new":
        assert report["roc_auc", model].value == approx(PAIRED["roc_auc", model].value)


def test_the_truth_may_be_in_a_file_of_its_own():
    runs = {"old": OLD.drop(columns="gold"), "new": SHUFFLED.drop(columns="gold")}
    samples.assert_same(compare(runs, on="id", truth_file=OLD[["id", "gold"]]), PAIRED)


def test_truths_that_disagree_are_refused():
    with pytest.raises(InputError, match="gold"):
        compare({"old": OLD, "new": NEW.assign(gold=1 - NEW.gold)}, on="id")


def test_runs_on_different_rows_are_not_pooled(tmp_path):
    first, second = OLD[:200], NEW[200:]
    state = Evaluator("binary", threshold=0.3).update(data=first)
    state.save(tmp_path / "week.tally")
    want = [evaluate(data=run, threshold=0.3)["f1"].value for run in (first, second)]
    for report in (
        compare({"a": first, "b": second}, threshold=0.3),
        compare({"a": state, "b": second}),
        compare({"a": tmp_path / "week.tally", "b": second}),
        evaluate(
            data=pd.concat([first.assign(w="a"), second.assign(w="b")]), model="w", threshold=0.3
        ),
    ):
        assert [report["f1", run].value for run in "ab"] == approx(want)


def test_new_data_has_the_columns_of_a_saved_state():
    first, second = (run.set_axis(["key", "ill", "risk"], axis=1) for run in (OLD[:200], OLD[200:]))
    report = compare(
        {"a": Evaluator("binary").update("ill", score="risk", data=first), "b": second}
    )
    assert report["brier", "b"].value == approx(np.mean((second.risk - second.ill) ** 2))


def test_files_of_one_name_are_named_after_their_folders(tmp_path):
    paths = [tmp_path / name / "out" / "preds.csv" for name in ("v1", "v2")]
    for path, run in zip(paths, (OLD, NEW), strict=True):
        path.parent.mkdir(parents=True)
        run.to_csv(path, index=False)
    assert [model.name for model in compare(paths).results.models] == ["v1", "v2"]


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        ({"old": OLD}, {}, "two runs"),
        ([OLD, NEW], {}, "dict of runs"),
        ({1: OLD, "1": NEW}, {}, "spelled alike"),
        ({"old": Evaluator("binary"), "new": NEW}, {"on": "id"}, "keeps no ids"),
        ({"old": OLD, "new": NEW[1:]}, {"on": "id"}, "missing"),
        ({"old": OLD, "new": NEW}, {"y_true": "gold"}, "truth="),
    ],
)
def test_bad_runs_are_refused(runs, options, message):
    with pytest.raises(InputError, match=message):
        compare(runs, **options)


HALVES = {"a": OLD[:200], "b": OLD[200:]}


def test_unpaired_runs_take_thresholds_by_their_names():
    report = compare(HALVES, threshold={"a": 0.3})
    assert report["f1", "a"] == approx(evaluate(data=HALVES["a"], threshold=0.3)["f1"])
    assert report["f1", "b"] == approx(evaluate(data=HALVES["b"])["f1"])


def test_a_state_is_judged_as_the_new_data_is():
    state = Evaluator("binary", cost={"fp": 1, "fn": 5}).update(data=HALVES["a"])
    runs = {**HALVES, "a": state}
    want = compare(HALVES, metrics=["ks", "f2"], cost={"fp": 1, "fn": 5})
    assert compare(runs, metrics=["ks", "f2"]).scalars() == approx(want.scalars())
    assert "accuracy" in state.report()
    same = {"threshold": 0.5, "positive": 1, "cost": {"fp": 1, "fn": 5}}
    assert compare(runs, **same).scalars() == approx(compare(HALVES, **same).scalars())


@pytest.mark.parametrize(
    "other", [{"threshold": 0.3}, {"positive": 0}, {"cost": {"fp": 1, "fn": 5}}], ids=str
)
def test_what_a_state_has_counted_cannot_be_changed(other):
    runs = {**HALVES, "a": Evaluator("binary").update(data=HALVES["a"])}
    with pytest.raises(InputError, match=f"not tallied with that {next(iter(other))}="):
        compare(runs, **other)


def test_runs_are_never_named_by_a_whole_path(tmp_path):
    paths = [tmp_path / folder / "out" / "p.csv" for folder in ("a/x", "a/y", "b/x")]
    for path in paths:
        path.parent.mkdir(parents=True)
        OLD.to_csv(path, index=False)
    assert [model.name for model in compare(paths).results.models] == ["a/x", "a/y", "b/x"]


WIDE = pd.DataFrame(DATA).rename(columns={"y": "gold", "a": "score"})
COSTS = {"fp": 1, "fn": 10}


def saved(**options):
    return Evaluator("binary", **options).update(data=WIDE[:200])


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("cost", COSTS, {"fp": 1, "fn": 1}),
        ("cost", {"fp": 1, "fn": "amount"}, {"fp": 1, "fn": "w"}),
        ("cost", {"fp": 1, "fn": "amount"}, COSTS),
        ("cost", [[0, 1], [5, 0]], [[0, 1], [6, 0]]),
        ("weight", None, "w"),
        ("weight", "w", "amount"),
        ("ignore", None, 0),
        ("ignore", -100, -1),
        ("normalize", None, "case"),
        ("missing", "drop", "wrong"),
        ("by", None, "site"),
        ("by", "site", ["site", "n"]),
        ("by", "amount:5,10", "amount:5,20"),
        ("cluster", None, "n"),
        ("cluster", "user", False),
    ],
    ids=str,
)
def test_a_state_and_any_other_run_have_the_same_options_or_are_refused(name, ours, theirs):
    state = saved(**{name: ours})
    for other in WIDE[200:], state:
        with pytest.raises(InputError, match=f"'a' was not tallied with that {name}="):
            compare({"a": state, "b": other}, **{name: theirs})
    want = compare({"a": WIDE[:200], "b": WIDE[200:]}, **{name: ours})
    for options in {}, {name: ours}:
        assert compare({"a": state, "b": WIDE[200:]}, **options).scalars() == approx(want.scalars())
        compare({"a": state, "b": state}, **options)


@pytest.mark.parametrize("name", ["truth", "pred", "score", "count", "sheet", "truth_file"])
def test_two_states_take_no_option_for_reading(name):
    with pytest.raises(InputError, match=f"not tallied with that {name}="):
        compare({"a": saved(), "b": saved()}, **{name: "nope"})
    compare({"a": saved(), "b": saved()}, truth="gold", score=["score"], on=False)


@pytest.mark.parametrize("options", [{"cost": COSTS}, {"weight": "w"}, {"ignore": -1}], ids=str)
def test_states_that_were_tallied_unalike_are_refused(options):
    with pytest.raises(InputError, match=f"'a', 'b' differ in {next(iter(options))}="):
        compare({"a": saved(**options), "b": saved()})


def test_new_data_needs_the_weights_of_a_state_under_some_name():
    runs = {"a": saved(weight="w"), "b": WIDE[200:].rename(columns={"w": "share"})}
    with pytest.raises(InputError, match="pass that as weight="):
        compare(runs)
    want = evaluate(data=WIDE[200:], weight="w")["f1"]
    assert compare(runs, weight="share")["f1", "b"] == approx(want)
