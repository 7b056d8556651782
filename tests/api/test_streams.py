"""Batches, merges and saved states give the report of the whole."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SETUPS, assert_same, take

from fourfold import Evaluator, InputError, evaluate, metric
from fourfold.inputs import accumulator

EXTRAS = [{}, {"weight": "w"}, {"count": "n", "weight": "w"}, {"cluster": "user"}]


@pytest.mark.parametrize("task", SETUPS)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    cuts=st.lists(st.integers(0, 400), max_size=5), extra=st.sampled_from(EXTRAS), draw=st.data()
)
def test_any_split_in_any_order_gives_the_whole(task, cuts, extra, draw):
    make, arguments = SETUPS[task]
    data = make()
    if task != "multilabel":  # sorted, so that batches hold one class and labels come late
        data = take(data, data["y"].argsort())
    options = {"labels": ["c0", "c1", "c2", "c3"]} if task == "multiclass" else {}
    arguments = arguments | extra | {"by": "site"}
    parts = []
    for start, stop in draw.draw(st.permutations(list(pairwise([0, *sorted(cuts), 400])))):
        if not parts or draw.draw(st.booleans()):
            parts.append(Evaluator(task, **options))
        parts[-1].update("y", data=take(data, slice(start, stop)), **arguments)
        if draw.draw(st.booleans()):
            parts[-1]._accumulator.state()  # tally now, where a small batch would wait
    merged = parts[0].merge(*[pickle.loads(pickle.dumps(part)) for part in parts[1:]])
    by_position = task == "multilabel" and "cluster" not in extra
    noisy = ("low", "high", "p_value", "verdict") if by_position else ()
    whole = evaluate("y", data=data, **arguments, **options)
    assert_same(merged.report(), whole, without=noisy)


@pytest.mark.parametrize("task", SETUPS)
def test_a_loop_over_one_reused_buffer_gives_the_whole(task):
    data = SETUPS[task][0]()
    truth = np.unique(data["y"], return_inverse=True)[1] if task == "multiclass" else data["y"]
    columns = {"truth": truth, "pred": data.get("pa", data["a"]), "weight": data["w"]}
    columns |= {"by": data["n"], "cluster": data["user"]}
    state, buffers = Evaluator(task), {name: c[:4].copy() for name, c in columns.items()}
    for start in range(0, 400, 4):
        for name, buffer in buffers.items():
            buffer[:] = columns[name][start : start + 4]
        state.update(**buffers)
    assert_same(Evaluator(task).merge(state).report(), evaluate(**columns))


def test_a_report_can_be_made_between_updates():
    state = Evaluator("binary").update([0, 0], score=[0.2, 0.6])
    assert state.report()["roc_auc"].value is None
    assert state.update([1], score=[0.4]).report()["roc_auc"].value == 0.5


def test_a_batch_of_whole_probabilities_is_still_scores():
    state = Evaluator("binary").update([0, 1], [0.2, 0.7]).update([0, 1], [0.0, 1.0])
    assert state.report()["brier"].value == pytest.approx(0.13 / 4)


@pytest.mark.parametrize(
    "bad",
    [
        {"truth": [0, 1], "score": [0.5, np.nan], "by": ["x", "new"]},
        {"truth": [0, 2], "score": [0.5, 0.5], "by": ["x", "new"]},
        {"truth": ["a", "b"], "score": [0.5, 0.5], "by": ["x", "new"]},
        {"truth": [0, 1], "score": [0.5, 0.5]},
        {"truth": [0, 1], "pred": [0, 1], "by": ["x", "new"]},
        {"truth": [0, 1], "score": [0.5, np.inf], "by": [1, 1]},
        {"truth": [0, 2], "score": [0.5, 0.5], "by": [1, 1]},
        {"truth": [0, 1], "score": [0.5], "by": [1, 1]},
    ],
)
@pytest.mark.parametrize("container", [list, np.array])
def test_a_refused_batch_changes_nothing(bad, container):
    state = Evaluator("binary")
    for _ in range(3):
        state.update(
            container([0, 1, 1]), score=container([0.3, 0.2, 0.9]), by=container([1, 1, 2])
        )
    before = pickle.dumps(state)
    with pytest.raises(InputError):
        state.update(**{name: container(values) for name, values in bad.items()})
    assert state.report().to_dict() == pickle.loads(before).report().to_dict()


@pytest.mark.parametrize("task", SETUPS)
@pytest.mark.parametrize("rows", [400, 150_000])
def test_the_caller_may_reuse_its_buffers(task, rows):
    make, arguments = SETUPS[task]
    data = make(rows)
    expected = evaluate("y", data=data, weight="w", **arguments)
    state = Evaluator(task).update("y", data=data, weight="w", **arguments)
    for column in data.values():
        column[:] = column[0]
    assert_same(state.report(), expected)


@pytest.mark.parametrize(
    ("options", "columns", "named"),
    [
        ({"task": "multiclass"}, {"score": np.eye(2)}, "task="),
        ({"threshold": 0.3}, {}, "threshold="),
        ({"positive": 0}, {}, "positive="),
        ({}, {"weight": [1, 2]}, "weight="),
        ({}, {"by": [1, 2]}, "by="),
        ({"cost": {"fp": 1, "fn": 3}}, {}, "cost="),
        ({}, {"score": {"other": [0.1, 0.9]}}, "score="),
    ],
)
def test_merging_different_set_ups_names_the_option(options, columns, named):
    ours = Evaluator("binary").update([0, 1], score=[0.1, 0.9])
    theirs = Evaluator(**{"task": "binary"} | options)
    theirs.update([0, 1], **{"score": [0.1, 0.9]} | columns)
    with pytest.raises(InputError, match=named):
        ours.merge(ours, theirs)
    assert ours.report().results.rows == 2


def test_an_evaluator_needs_a_task_and_rows():
    with pytest.raises(InputError, match="task="):
        Evaluator()
    with pytest.raises(InputError, match="empty"):
        Evaluator("binary").update([], []).report()


def test_tensors_work_as_arrays_do():
    torch = pytest.importorskip("torch")
    data = samples.binary()
    score = torch.tensor(data["a"], dtype=torch.bfloat16, requires_grad=True)
    expected = evaluate(data["y"], score=score.detach().float().numpy())
    assert_same(evaluate(torch.tensor(data["y"]), score=score), expected)
    assert_same(Evaluator("binary").update(torch.tensor(data["y"]), score=score).report(), expected)


@pytest.mark.parametrize(
    "bad",
    [
        {"score": np.array([[0.5, np.nan, 0.2]] * 2)},
        {"count": np.array([1.0, 1.5])},
        {"truth": np.array([0, 3])},
    ],
)
def test_a_batch_like_the_last_is_checked_for_whatever_is_new_in_it(bad):
    good = {"truth": np.array([0, 2]), "count": np.array([1.0, 2.0])}
    good |= {"score": np.array([[0.5, 0.2, 0.3], [0.1, 0.2, 0.7]])}
    state = Evaluator("multiclass", labels=[0, 1, 2]).update(**good).update(**good)
    with pytest.raises(InputError):
        state.update(**good | bad)
    assert state.report().results.rows == 6


def test_a_reset_forgets_the_rows_and_keeps_the_options():
    state = Evaluator("binary", threshold=0.2, require="recall>=1").update(["n", "y"], score=[1, 0])
    report = state.reset().update([0, 1], score=[0.1, 0.3]).report()
    assert (report.results.rows, report.passed) == (2, True)


def test_an_ignored_class_stays_ignored_in_a_batch_like_the_last():
    state, logits = Evaluator("multiclass", ignore=0), np.eye(3)
    for truth in [1, 2, 1], [1, 2, 1], [0, 1, 2]:
        state.update(np.array(truth), logits=logits)
    assert state.report().results.rows == 8


@metric(best="low")
def picky(truth, pred):
    if ((truth == 1) & (pred == 2)).any():
        raise ZeroDivisionError
    return truth != pred


@metric(best="low")
def picky_score(truth, score):
    return np.where(score == 0.5, np.nan, score)


@pytest.mark.parametrize(
    ("task", "options", "good", "bad"),
    [
        ("regression", {"metrics": ["rmsle"]}, {"pred": [0.0, 3, 1]}, {"pred": [0.0, -3, 1]}),
        ("regression", {"require": "rmsle<9"}, {"pred": [0.0, 3, 1]}, {"pred": [0.0, -3, 1]}),
        ("regression", {"metrics": [picky]}, {"pred": [0.0, 3, 1]}, {"pred": [0.0, 2, 1]}),
        ("multiclass", {"metrics": [picky]}, {"pred": [2, 1, 0]}, {"pred": [2, 2, 0]}),
        ("binary", {"metrics": [picky_score]}, {"score": [0, 1, 0.1]}, {"score": [0, 0.5, 1]}),
        ("binary", {"metrics": [picky_score]}, {"logits": [-1.0, 1, 2]}, {"logits": [0.0, 1, 2]}),
    ],
)
@pytest.mark.parametrize("copies", [1, 100_000])
def test_a_batch_that_a_metric_refuses_changes_nothing(task, options, good, bad, copies, tmp_path):
    state, truth = Evaluator(task, **options), np.array([0, 1, 0])
    for _ in range(3):
        state.update(truth, **{name: np.array(values) for name, values in good.items()})
    with pytest.raises(InputError):
        state.update(np.tile(truth, copies), **{n: np.tile(v, copies) for n, v in bad.items()})
    state.save(tmp_path / "x.tally")
    assert state.merge(state).report().results.rows == 18


@pytest.mark.parametrize("table", [False, True])
def test_small_batches_wait_to_be_tallied_even_if_mistakes_are_listed(table, monkeypatch):
    data, tallied = samples.binary(3200) | {"id": np.arange(3200) * 3}, []
    columns = {"truth": "y", "score": "a", "by": "n"}
    whole = evaluate(data=data, **columns, mistakes=10, cluster=False).results.mistakes
    summarise = accumulator.summarise
    monkeypatch.setattr(accumulator, "summarise", lambda *a: tallied.append(1) or summarise(*a))
    state, buffers = Evaluator("binary", mistakes=10, cluster=False), take(data, np.arange(64))
    for start in range(0, 3200, 64):
        for name, buffer in buffers.items():
            buffer[:] = data[name][start : start + 64]
        arrays = {argument: buffers[name] for argument, name in columns.items()}
        state.update(**columns, data=buffers) if table else state.update(**arrays)
    listed = pickle.loads(pickle.dumps(state)).report().results.mistakes
    assert list(listed) == [row if table else row._replace(model="score", id=None) for row in whole]
    assert len(tallied) == 1


COSTS = {"a": {"a": 0, "b": 1}, "b": {"a": 2, "b": 0}}
SCORED = {"truth": [0, 1], "score": [0.2, 0.7]}


@pytest.mark.parametrize(
    ("task", "options", "good", "bad"),
    [
        ("binary", {"metrics": "log_loss"}, SCORED, SCORED | {"score": [0.2, 1.001]}),
        ("binary", {"require": "f1>=0.5"}, SCORED, SCORED | {"score": [-1, 0.5]}),
        (
            "multiclass",
            {"cost": COSTS},
            {"truth": ["a", "b"], "pred": ["a", "a"]},
            {"truth": ["c", "b"], "pred": ["a", "a"]},
        ),
        (
            "grade",
            {"metrics": "pass@1"},
            {"grade": [1, 0], "cluster": [1, 2]},
            {"grade": [0.5, 1], "cluster": [3, 3]},
        ),
    ],
)
def test_rows_that_would_rule_out_the_report_are_refused(task, options, good, bad):
    state, other = (Evaluator(task, **options).update(**rows) for rows in (good, bad))
    for add in lambda: state.update(**bad), lambda: state.merge(other):
        with pytest.raises(InputError, match="no report could be made"):
            add()
    assert state.update(**good).report().results.rows == 4


def test_scores_may_leave_0_to_1_if_nothing_asked_for_needs_them_there():
    state = Evaluator("binary", metrics="roc_auc").update(**SCORED).update([0, 1], score=[-2, 3])
    assert state.report()["roc_auc"] == 1


def test_metrics_of_one_name_merge_only_if_they_are_the_same():
    def tallied(level):
        @metric(best="low")
        def loss(truth, pred):
            return np.maximum(level * (truth - pred), (level - 1) * (truth - pred))

        return Evaluator("regression", metrics=[loss]).update([1.5, 2], [2.5, 3])

    assert tallied(0.1).merge(tallied(0.1)).report()["loss"] == pytest.approx(0.9)
    with pytest.raises(InputError, match="different metrics by the name loss"):
        tallied(0.1).merge(tallied(0.9))


def test_a_first_batch_that_is_dropped_whole_decides_nothing():
    state = Evaluator("multilabel", missing="drop").update([["a"]], [None])
    report = state.update([["a"], ["b"]], [["a"], ["b"]]).report()
    assert (report["accuracy"].value, report.results.dropped) == (1, 1)
