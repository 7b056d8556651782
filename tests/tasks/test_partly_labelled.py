"""`ignore=` masks single cells of a multilabel matrix."""

import numpy as np
import pytest
import samples
from sklearn import metrics as sk

from fourfold import Evaluator, evaluate


@pytest.fixture
def data():
    data = samples.multilabel(600)
    hidden = np.random.default_rng(1).random(data["y"].shape) < [0.1, 0.5, 0.8]
    hidden[hidden.all(axis=1), 0] = False
    return data | {"y": np.where(hidden, -1, data["y"])}


def by_label(metric, data, output, rows=slice(None), weight=None):
    weight = np.ones(len(data["y"])) if weight is None else data[weight]
    columns = zip(data["y"][rows].T, data[output][rows].T, strict=True)
    return [metric(y[y >= 0], x[y >= 0], sample_weight=weight[rows][y >= 0]) for y, x in columns]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("cluster", [False, "user"])
def test_each_label_is_judged_where_it_is_known(data, weight, cluster, both_forms):
    names = ["roc_auc", "f1_macro"]
    options = {"weight": weight, "cluster": cluster, "by": "site", "metrics": names}
    report = evaluate("y", score=["pa", "pb"], data=data, ignore=-1, **options)
    peers = (sk.roc_auc_score, "pb"), (sk.f1_score, "b")
    for name, (peer, output) in zip(names, peers, strict=True):
        whole, north = (
            np.mean(by_label(peer, data, output, rows, weight))
            for rows in (slice(None), data["site"] == "north")
        )
        assert report[name, "pb"].value == pytest.approx(whole, rel=1e-12)
        in_slice = report.get(name, "pb", slice={"site": "north"})
        assert in_slice.value == pytest.approx(north, rel=1e-12)


def test_the_confusion_counts_only_known_cells(data):
    cells = evaluate("y", "a", data=data, ignore=-1).to_pandas("confusion")
    expected = np.ravel(by_label(sk.confusion_matrix, data, "a"))
    assert cells["count"].tolist() == expected.tolist()


def test_what_a_model_says_of_unknown_cells_changes_nothing(data):
    other = data | {"pa": np.where(data["y"] < 0, 1 - data["pa"], data["pa"])}
    one, two = (
        evaluate("y", score=["pb", "pa"], data=rows, ignore=-1, by="site", mistakes=5)
        for rows in (data, other)
    )
    assert one.to_dict() == two.to_dict()
    assert "log_loss" not in one and "its truth is not -1" in one.text().replace("\n", " ")


@pytest.mark.parametrize("memory", [None, 1_000_000])
def test_batches_and_a_saved_state_agree(data, memory, tmp_path):
    data = samples.take(data, np.tile(np.arange(600), 100 if memory else 1))
    state = Evaluator("multilabel", ignore=-1, memory=memory)
    for rows in np.array_split(np.argsort(data["y"].min(axis=1)), 7):
        state.update(data["y"][rows], score=data["pa"][rows])
    state.save(tmp_path / "a.tally")
    value = Evaluator.load(tmp_path / "a.tally").report()["roc_auc"].value
    assert value == pytest.approx(np.mean(by_label(sk.roc_auc_score, data, "pa")), abs=1e-3)


def test_a_mark_that_never_occurs_costs_no_metric():
    data = samples.multilabel()
    samples.assert_same(*(evaluate("y", score="pa", data=data, ignore=x) for x in (-1, None)))
