"""Several runs on the same cases, in tables of their own or stacked in one."""

from contextlib import nullcontext

import pandas as pd
import pytest
from sources.support import FORMS, columns

from fourfold.errors import InputError
from fourfold.inputs.datasets import open_runs
from fourfold.inputs.request import Inputs
from fourfold.sources import open_source
from fourfold.sources.pairing import split_runs
from fourfold.sources.source import Wanted

OLD = pd.DataFrame({"id": [1, 2, 3], "gold": [0, 1, 1], "pred": [0, 0, 1], "site": list("abc")})
NEW = pd.DataFrame({"ID": [3, 1, 2], "gold": [1.0, 0.0, 1.0], "Pred": [0, 1, 1]})
STACKED = pd.concat(
    [OLD.assign(arm="old"), NEW.set_axis(OLD.columns[:3], axis=1).assign(site="z", arm="new")]
).iloc[[0, 3, 1, 4, 5, 2]]


def pair_runs(runs, on, truth):
    return open_runs(runs, Inputs(truth=truth, on=on)).source


def side_by_side(paired):
    preds = [paired.column(run, "pred") for run in paired.runs]
    return columns(paired, Wanted(("gold", *preds), keys=("site",)))


@pytest.mark.parametrize("form", FORMS)
def test_runs_pair_by_id_in_any_order_and_form(tmp_path, form):
    runs = {"old": open_source(FORMS[form](OLD, tmp_path)), "new": open_source(NEW)}
    paired = pair_runs(runs, on="id", truth="gold")
    assert side_by_side(paired) == [[0, 1, 1], [0, 0, 1], [1, 1, 0], list("abc")]


@pytest.mark.parametrize("form", FORMS)
def test_stacked_runs_pair_by_id(tmp_path, form):
    source = open_source(FORMS[form](STACKED, tmp_path))
    paired = pair_runs(split_runs(source, ["arm"]), on="id", truth="gold")
    assert paired.runs == ["old", "new"]
    assert side_by_side(paired) == [[0, 1, 1], [0, 0, 1], [1, 1, 0], list("abc")]


def test_stacked_runs_can_be_read_apart(tmp_path):
    runs = split_runs(open_source(FORMS["csv"](STACKED[:5], tmp_path)), ["arm"])
    found = {run: columns(source, Wanted(("pred",))) for run, source in runs.items()}
    assert found == {"old": [[0, 0]], "new": [[0, 1, 1]]}
    assert runs["new"].fold(Wanted(("pred",)), list, None)[0].where(1).endswith("p.csv, line 5")


def test_the_truth_may_be_in_one_run_only():
    runs = {"new": open_source(NEW.drop(columns="gold")), "old": open_source(OLD)}
    assert side_by_side(pair_runs(runs, on="id", truth="gold"))[0] == [1, 0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"gold": [1, 1, 1]},
            r"truth 'gold' for 1 of the 3 ids: for 1 it is 0 \(row 0\) and 1 \(row 1",
        ),
        ({"gold": [1, None, 1]}, "truth 'gold' for 1 of the 3 ids"),
        ({"ID": [3, 1, 4]}, "ids in the run 'old' is missing from the run 'new': '2'"),
        ({"ID": [3, 1, 1]}, "ids in the run 'old' is missing from the run 'new': '2'"),
    ],
)
def test_refuses_runs_that_are_not_on_the_same_cases(change, message):
    runs = {
        "old": open_source(OLD),
        "same": open_source(NEW),
        "new": open_source(NEW.assign(**change)),
    }
    with pytest.raises(InputError, match=message):
        side_by_side(pair_runs(runs, on="id", truth="gold"))


@pytest.mark.parametrize(
    ("ours", "theirs", "agree"),
    [
        (["TRUE", " cat"], ["1.0", "cat"], True),
        ([0.1, 2.5], pd.Series([0.1, 2.5], dtype="float32").astype(float), True),
        ([10**7, 5], [10**7 + 1, 5], False),
        ([["a", "b"], []], [["b", "a"], []], True),
        ([[0, 1], [1, 0]], [[1, 0], [1, 0]], False),
    ],
)
def test_truths_agree_by_their_meaning(ours, theirs, agree):
    runs = {run: open_source({"id": [1, 2], "y": y}) for run, y in (("a", ours), ("b", theirs))}
    with nullcontext() if agree else pytest.raises(InputError, match="disagree on the truth"):
        pair_runs(runs, on="id", truth="y")


def test_refuses_a_column_that_cannot_name_the_runs():
    with pytest.raises(InputError, match="'arm' is missing in 1 of the 2 rows"):
        split_runs(open_source({"arm": ["a", None]}), ["arm"])
    with pytest.raises(InputError, match="more runs than the limit"):
        split_runs(open_source({"arm": list(range(2000))}), ["arm"])
    with pytest.raises(InputError, match="no column 'score' in the run 'old'"):
        pair_runs(split_runs(open_source(STACKED), ["arm"]), "id", "gold").column("old", "score")
