"""The files that users have on disk. Never write one again; add files for a new version."""

import json
from pathlib import Path

import numpy as np
import pytest
import samples

import fourfold
from fourfold import Evaluator
from fourfold.storage import version_1

HERE = Path(__file__).parent
SAVED = {
    f"{folder.name}/{name}": values
    for folder in sorted(HERE.glob("version_*"))
    for name, values in json.loads((folder / "values.json").read_text()).items()
}
EXTRAS = {"by": "site", "weight": "w", "count": "n"}
STEPS = {f"c{a}": {f"c{b}": abs(a - b) for b in range(4)} for a in range(4)}


@fourfold.metric(best="low")
def overshoot(truth, pred):
    return np.maximum(pred - truth, 0)


def _tokens(rows, seed):
    """Sentences of four tokens, some of them padding."""
    random = np.random.default_rng(seed)
    labels = random.integers(-1, 3, (rows, 4))
    a, b = random.normal(2 * np.eye(3)[labels], size=(2, rows, 4, 3))
    return {"y": np.where(labels < 0, -100, labels), "a": a, "b": b}


def _tags(rows, seed):
    data = samples.multilabel(rows, seed)
    return {
        key: [";".join(np.array(["x", "y", "z"])[row > 0]) + ";all" for row in data[key]]
        for key in "yab"
    }


def _grouped(rows, seed):
    """Groups of four rows, which other seeds do not share."""
    data, (group, step) = samples.binary(rows, seed), np.divmod(np.arange(rows), 4)
    tags = np.array(["O", "B-X", "I-X"])
    return {
        "group": group + 1000 * seed,
        "step": step,
        "y": data["y"],
        "amount": data["amount"],
        **{name: data[name] for name in "ab"},
        "passes": data["b"] > 0.3,
        "person": np.where(step < 2, data["y"], np.nan),
        "tags": tags[data["y"] * (1 + step % 2)],
        "tagged": tags[(data["b"] > 0.3) * (1 + step % 2)],
    }


def _usual(task, **options):
    make, columns = samples.SETUPS[task]
    return task, EXTRAS | options, make, {"truth": "y"} | columns


PAIR = {"truth": "y", "pred": ["a", "b"]}
SETUPS = {
    "binary": _usual("binary"),
    "multiclass": _usual("multiclass", cost=STEPS),
    "multilabel": _usual("multilabel"),
    "regression": _usual("regression"),
    "ordinal": ("ordinal", {"labels": list(STEPS), "mistakes": 3}, samples.multiclass, PAIR),
    "grade": ("grade", {"by": ["amount:5,20", "site+n"]}, samples.binary, {"grade": ["a", "b"]}),
    "own": ("regression", {"metrics": ["rmse", overshoot]}, samples.regression, PAIR),
    "tags": ("multilabel", {"split": ";", "normalize": "case"}, _tags, PAIR),
    "tokens": ("multiclass", {"ignore": -100}, _tokens, {"truth": "y", "logits": ["a", "b"]}),
    "samples": ("grade", {"cluster": "group"}, _grouped, {"grade": {"b": "passes"}}),
    "judged": ("grade", {}, _grouped, {"grade": {"b": "passes"}, "human": "person"}),
    "ranking": ("ranking", {"query": "group"}, _grouped, {"truth": "y", "score": ["a", "b"]}),
    "entities": ("entities", {"cluster": "group"}, _grouped, {"truth": "tags", "pred": "tagged"}),
    "forecast": (
        "forecast",
        {"series": "group", "time": "step"},
        _grouped,
        PAIR | {"truth": "amount"},
    ),
}
"""Per file: the task and options of its evaluator, and how to make and name more rows."""


def load(file):
    return Evaluator.load(HERE / f"{file}.tally", metrics=[overshoot])


@pytest.mark.parametrize("file", SAVED)
def test_each_reports_the_values_it_was_saved_with(file):
    values = dict(SAVED[file])
    rows, model = values.pop("rows"), values.pop("model", "b")
    for copies, state in (1, load(file)), (2, load(file).merge(load(file))):
        report = state.report()
        assert report.results.rows == copies * rows
        assert {metric: report[metric, model].value for metric in values} == pytest.approx(values)


@pytest.mark.parametrize("file", SAVED)
def test_each_is_the_same_once_saved_again(file, tmp_path):
    load(file).save(tmp_path / "again.tally")
    again = Evaluator.load(tmp_path / "again.tally")
    assert again.report().to_dict() == load(file).report().to_dict()


@pytest.mark.parametrize("file", [file for file in SAVED if file.split("/")[1] in SETUPS])
def test_each_takes_more_rows_and_merges_with_a_new_state(file):
    task, options, make, columns = SETUPS[file.split("/")[1]]
    data = make(300, seed=5)
    data.pop("user", None)  # which is guessed to be the cluster, and was not when they were saved
    new = Evaluator(task, **options).update(data=data, **columns)
    columns = {"cost": options.get("cost")} | columns
    updated = load(file).update(data=data, **columns).report()
    assert updated.results.rows == SAVED[file]["rows"] + new.report().results.rows
    assert {row.metric for row in updated.results.measures} >= SAVED[file].keys() - {
        "rows",
        "model",
    }
    # Sentences are grouped by the order in which they come, which moves intervals a little.
    loose = ["low", "high", "p_value"] if file.endswith("tokens") else []
    for merged in load(file).merge(new), Evaluator(task, **options).merge(new, load(file)):
        samples.assert_same(merged.report(), updated, ["metrics", "differences"], loose, rel=1e-7)


@pytest.mark.parametrize("file", [file for file in SAVED if file.endswith("reduced")])
def test_reduced_scores_take_more_rows(file):
    data = samples.regression(300, seed=5)
    updated = load(file).update("y", ["a", "b"], data=data).report()
    assert updated.results.rows == SAVED[file]["rows"] + data["n"].sum()
    assert 0 < updated["median_ae", "a"].value < 6


def test_a_task_left_to_the_data_and_a_note_survive():
    state = load("version_1/guessed")
    assert any("score is left out" in line for line in state.report().results.setup)
    new = Evaluator("multiclass").update("label", "pred", data={"label": ["eel"], "pred": ["eel"]})
    assert state.merge(new).report()["accuracy"].value == pytest.approx(45 / 61)


def test_a_metric_whose_sums_an_old_state_lacks_is_left_out_alone():
    _, options, make, columns = SETUPS["regression"]
    new = Evaluator("regression", require="smape<0.5", cluster=False, **options)
    new.update(data=make(), **columns)
    assert ("smape", "a") in new.report()
    with pytest.raises(fourfold.InputError, match="smape"):
        new.merge(load("version_1/regression")).report()
    report = load("version_1/regression").merge(new).report()
    assert "smape" not in report and report["mae", "b"].low > 0
    assert any("Left out" in line and "smape" in line for line in report.results.setup)


@pytest.mark.parametrize("day", ["2024-01-01 00:00:00", "2024-01-01T00:00:00.000000"])
def test_a_day_of_version_1_takes_the_name_that_new_rows_give_it(day):
    state = version_1.upgraded({"record": "State", "summaries": {"pairs": [[["day", day], None]]}})
    assert state["summaries"]["pairs"] == [[[["day", "2024-01-01"]], None]]
