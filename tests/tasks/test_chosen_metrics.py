"""A report holds the metrics that were asked for, and tallies no more than they need."""

import pickle

import numpy as np
import pytest
import samples
from sklearn import metrics as sk

import fourfold
from fourfold import Evaluator, InputError, evaluate
from fourfold.formulas.catalogue import METRICS
from fourfold.tasks import NAMED


@fourfold.metric(best="low")
def overshoot(truth, pred):
    return np.maximum(pred - truth, 0)


@fourfold.metric(best="high")
def profit(tp, fp, fn, tn):
    return (40 * tp - 5 * fp) / (tp + fp + fn + tn)


def rows_for(task):
    if task == "forecast":
        data = samples.regression()
        row = np.arange(len(data["y"]))
        data |= {"unique_id": row // 10, "ds": row % 10 + 10}
        data |= {
            f"{m}-{side}-80": data[m] + by for m in "ab" for side, by in (("lo", -1), ("hi", 1))
        }
        history = {"unique_id": row // 10, "ds": row % 10, "y": data["y"][::-1]}
        return {"truth": "y", "pred": ["a", "b"], "data": data, "history": history}
    if task == "grade":
        data = samples.regression()
        return {"data": data, "grade": ["a", "b"]}
    if task == "entities":
        data = samples.multiclass()
        tags = dict(zip(["c0", "c1", "c2", "c3"], ["O", "B-PER", "I-PER", "B-LOC"], strict=True))
        data = {"site": data["site"]} | {name: [*map(tags.get, data[name])] for name in "yab"}
        return {"truth": "y", "pred": ["a", "b"], "data": data}
    if task == "ranking":
        data = samples.binary()
        return {"truth": "y", "data": data, "score": ["a", "b"], "query": "site"}
    make, arguments = samples.SETUPS["multiclass" if task == "ordinal" else task]
    labels = {"labels": ["c0", "c1", "c2", "c3"]} if task in ("ordinal", "multiclass") else {}
    columns = {name: arguments[name] for name in arguments.keys() - {"cost"}}
    return {"truth": "y", "data": make(), **columns, **labels}


@pytest.mark.parametrize(
    ("task", "name"),
    [(task.name, name) for task in NAMED for name, own in METRICS.items() if own.form(task.offers)],
)
def test_any_metric_alone_makes_a_whole_report(task, name):
    report = evaluate(task=task, metrics=[name], by="site", **rows_for(task))
    assert list(report) == [(name, "a"), (name, "b")] and report.results.headline == name
    assert report.text(full=True) and report.require("no-regression")[0].metric == name
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def test_the_first_is_the_headline_and_a_rule_adds_its_own():
    data = samples.binary()
    report = evaluate(data["y"], score=data["a"], metrics=["f2", "auc"], require="ks>=0.3")
    assert set(report) == {"f2", "roc_auc", "ks"} and report.results.headline == "f2"
    assert report["f2"] == pytest.approx(sk.fbeta_score(data["y"], data["a"] >= 0.5, beta=2))


@pytest.mark.parametrize(
    ("task", "columns", "names"),
    [
        ("multiclass", {"score": "pa"}, ["accuracy", "top_3_accuracy"]),
        ("regression", {"pred": "a"}, ["rmse"]),
    ],
)
def test_no_rows_are_kept_unless_a_metric_needs_them(task, columns, names, tmp_path):
    sizes = []
    for rows in (2000, 40_000):
        data = samples.SETUPS[task][0](rows)
        state = Evaluator(task, metrics=names, cluster=False)
        state.update("y", data=data, **columns).save(tmp_path / "x.tally")
        sizes.append((tmp_path / "x.tally").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(("name", "lack"), [("ks", "scores"), ("mae", "quantities")])
def test_a_metric_that_cannot_apply_is_refused(name, lack):
    with pytest.raises(InputError, match=f"{name}, which needs .*{lack}"):
        evaluate([0, 1, 1], [0, 1, 0], metrics=["f1", name])


def test_a_saved_state_holds_the_sums_of_a_callers_metric_and_no_code(tmp_path):
    data, path = samples.regression(), tmp_path / "x.tally"
    state = Evaluator("regression", metrics=["mae", overshoot]).update(data["y"], data["a"])
    state.save(path)
    assert b"maximum" not in path.read_bytes()
    assert Evaluator.load(path).report().to_dict() == state.report().to_dict()
    without = Evaluator.load(path).update(data["y"], data["a"]).report()
    assert list(without) == ["mae"] and "overshoot" in without.results.setup[-1]
    expected = overshoot(data["y"], data["a"]).mean()
    again = Evaluator.load(path, metrics=[overshoot]).update(data["y"], data["a"])
    for whole in again, Evaluator.load(path).merge(state):
        assert whole.report()["overshoot"] == pytest.approx(expected)


def test_a_metric_of_the_cells_needs_its_code_again(tmp_path):
    state = Evaluator("binary", metrics=["f1", profit]).update([0, 1, 1, 0], [1, 1, 0, 0])
    state.save(path := tmp_path / "x.tally")
    report = Evaluator.load(path).report()
    assert list(report) == ["f1"] and "profit" in report.results.setup[-1]
    assert Evaluator.load(path, metrics=[profit]).report()["profit"] == 35 / 4


@pytest.mark.parametrize("where", [{"by": "group"}, {"explore": True}])
@pytest.mark.parametrize("metric", ["f2", "log_loss", "rmse"])
def test_weak_slices_are_found_whichever_metrics_are_chosen(metric, where):
    random = np.random.default_rng(0)
    chance, group = random.random(4000), random.integers(4, size=4000)
    output = np.where(group == 2, random.permutation(chance), chance)
    given = {"truth": random.random(4000) < chance, "score": output}
    if metric == "rmse":
        given = {"truth": chance + random.normal(0, 0.05, 4000), "pred": output}
    report = fourfold.evaluate(**given, data={"group": group}, metrics=[metric], **where)
    assert [size.slice[0].value for size in report.results.slices if size.weak] == [2]
