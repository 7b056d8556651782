"""Runs on the same cases are paired or refused, and never quietly taken for other cases."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import samples
from pytest import approx

from fourfold import Evaluator, InputError, compare, evaluate
from fourfold.api import evaluator
from fourfold.sources import join

DATA, ROW = samples.binary(), np.arange(400)
OLD, NEW = (pd.DataFrame({"gold": DATA["y"], "pred": (DATA[m] > 0.5) * 1}) for m in "ab")
PAIRED = evaluate(DATA["y"], {"old": OLD.pred, "new": NEW.pred})
OTHER = pd.DataFrame(samples.binary(seed=1))[["y"]].set_axis(["gold"], axis=1).assign(pred=ROW % 2)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


def is_paired(old, new, **options):
    return compare({"old": old, "new": new}, **options).to_dict()["paired"]


@pytest.mark.parametrize("name", ["id", "question_id", "patient_id", "PassengerId", "filename"])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda run: run[run.gold == run.pred], "missing from the run 'new'"),
        (lambda run: run[5:6], "missing from the run 'new'"),
        (lambda run: run.assign(gold=run.gold.mask(ROW % 10 == 0, run.pred)), "disagree"),
        (lambda run: run.astype({run.columns[2]: float}).replace(7, np.nan), "missing in 1"),
    ],
    ids=["lost its wrong rows", "one row", "overwrote its truth", "lost an id"],
)
def test_a_spoilt_run_on_the_same_cases_is_refused(name, spoil, message):
    old, new = OLD.assign(**{name: ROW}), NEW.assign(**{name: ROW})
    samples.assert_same(compare({"old": old, "new": shuffled(new)}), PAIRED)
    with pytest.raises(InputError, match=message):
        is_paired(old, spoil(new))
    with pytest.raises(InputError, match=message):
        evaluate(data=pd.concat([old.assign(arm="old"), spoil(new).assign(arm="new")]), model="arm")
    assert not is_paired(old, spoil(new), on=False)


def test_ids_that_restart_need_a_word_that_they_are_other_cases():
    runs = OLD.assign(id=ROW), OTHER.assign(id=ROW)
    with pytest.raises(InputError, match="if they are on other cases, pass on=False"):
        is_paired(*runs)
    assert not is_paired(*runs, on=False)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("id", ROW, ROW + 250),
        ("user_id", ROW, ROW),
        ("index", ROW, ROW),
        ("store_id", ROW % 20, ROW % 20),
        ("token_id", [[1, 2]] * 400, [[1, 2]] * 400),
    ],
)
def test_ids_that_do_not_show_the_same_cases_leave_runs_unpaired(name, old, new):
    assert not is_paired(OLD.assign(**{name: old}), OTHER.assign(**{name: new}))


def test_a_row_number_gives_way_to_an_id_that_pairs():
    old, new = OLD.assign(doc_id=ROW), shuffled(NEW.assign(doc_id=ROW))
    samples.assert_same(compare({"old": old.assign(id=ROW), "new": new.assign(id=ROW)}), PAIRED)


def test_the_same_truths_row_for_row_pair_by_position(tmp_path):
    NEW.astype(float).to_csv(tmp_path / "new.csv", index=False)
    report = compare({"old": OLD, "new": tmp_path / "new.csv"}, mistakes=2)
    samples.assert_same(report, PAIRED)
    assert "Runs are paired by row order." in report.results.setup
    assert is_paired(OLD.assign(uuid=ROW), NEW.assign(uuid=ROW + 400))
    assert not is_paired(OLD, NEW, on=False)
    assert not is_paired(OLD, NEW[:-1])


def test_the_same_quantities_have_not_shifted():
    truth = np.arange(80) + 0.5
    runs = {"old": {"y_true": truth, "y_pred": truth + 1}}
    report = compare(runs | {"new": {"y_true": truth, "y_pred": truth / 4}})
    assert report["mae", "new"].value == approx(30)
    assert "shifted" not in samples.codes(report)


def test_matrices_and_masks_pair_by_position():
    tags = samples.multilabel()
    masks = np.random.default_rng(0).integers(3, size=(3, 24, 5, 5))
    for truth, a, b in (tags["y"], tags["a"], tags["b"]), masks:
        runs = {"old": {"y_true": truth, "y_pred": a}, "new": {"y_true": truth, "y_pred": b}}
        samples.assert_same(compare(runs), evaluate(truth, {"old": a, "new": b}))
        assert not is_paired(runs["old"], {"y_true": truth[::-1], "y_pred": b})


@pytest.mark.parametrize("truth", [ROW // 200, ROW // 40, ROW % 3, np.array([0, 1, 1, 0])], ids=len)
def test_truths_that_other_cases_could_have_are_refused(truth):
    old, new = ({"gold": truth, "pred": np.roll(truth, by)} for by in (1, 2))
    with pytest.raises(InputError, match=r"id column and pass it as on=, .* on=False"):
        is_paired(old, new)
    ids = {"key": np.arange(len(truth))}
    assert is_paired(old | ids, new | ids, on="key")
    assert not is_paired(old, new, on=False)


def test_a_balanced_design_with_other_ids_or_slices_is_not_paired():
    rows = {"gold": ROW % 2, "pred": ROW % 3 % 2}
    assert not is_paired(rows | {"id": ROW}, rows | {"id": ROW + 400})
    with pytest.raises(InputError, match="on=False"):
        is_paired(OLD.assign(site=ROW // 200), NEW.assign(site=ROW % 5), by="site")


def test_an_id_may_be_several_columns(tmp_path):
    keys = {"suite": np.where(ROW < 200, "a, b", "a"), "doc": [f"b, {n % 200}" for n in ROW]}
    keys["doc"][:200] = map(str, range(200))
    old, new, on = OLD.assign(**keys), shuffled(NEW.assign(**keys)), ["suite", "doc"]
    old[[*on, "gold"]].to_csv(truth_file := tmp_path / "truth.csv", index=False)
    stacked = pd.concat([old.assign(arm="old"), new.assign(arm="new")])
    blind = {"old": old.drop(columns="gold"), "new": new.drop(columns="gold")}
    for report in (
        compare({"old": old, "new": new}, on=on, mistakes=1),
        compare(blind, on=tuple(on), truth_file=truth_file),
        evaluate(data=stacked, model="arm", on=on),
        Evaluator("binary", on=on).update(data=stacked, model="arm").report(),
    ):
        samples.assert_same(report, PAIRED)
    alone = evaluate(data=blind["new"], truth_file=truth_file, on=on, by="suite")
    samples.assert_same(alone, evaluate(data=new, by="suite"))
    (worst,) = evaluate(
        [0, 1],
        "p",
        data={"a": ["x", "y"], "b": [3, 4], "p": [0, 0]},
        on=["a", "b"],
        mistakes=1,
    ).results.mistakes
    assert worst.id == "y, 4"


def test_the_id_of_several_columns_is_no_forecast():
    rows = {"unique_id": ["north"] * 400, "ds": ROW, "y": ROW + 0.5, "Net": ROW + 1.0}
    report = evaluate(data=rows, on=["unique_id", "ds"])
    assert [model.name for model in report.results.models] == ["Net"]
    assert "by unique_id, ds" in str(compare({"a": rows, "b": rows}).results.setup)


@pytest.mark.parametrize("on", [[], True, ["id", 3], ROW])
def test_on_takes_only_names(on):
    with pytest.raises(InputError, match="name of the id column or a list of names"):
        is_paired(OLD, NEW, on=on)


UUIDS = [uuid.UUID(bytes=np.random.default_rng(n).bytes(16)) for n in ROW]
HOURS, DAYS = (pd.date_range("2024-03-01", periods=400, freq=step) for step in ("90500ms", "D"))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([u.bytes for u in UUIDS], pa.array([u.bytes for u in UUIDS], pa.binary(16))),
        ([u.bytes for u in UUIDS], list(map(str, UUIDS))),
        (ROW.astype("S"), ROW),
        (HOURS.as_unit("ms"), HOURS.as_unit("ns")),
        (HOURS.tz_localize("UTC"), HOURS.tz_localize("UTC").tz_convert("-04:00")),
        (HOURS.tz_localize("UTC"), HOURS.tz_localize("UTC").tz_convert("Asia/Tokyo").astype(str)),
        (DAYS.as_unit("s"), DAYS.date),
        (DAYS, DAYS.astype(str)),
        ((DAYS - DAYS[0]).as_unit("s"), (DAYS - DAYS[0]).as_unit("us")),
        (ROW + 10**15, ROW + 1e15),
        (ROW.astype(np.uint16), [f"{n}.0" for n in ROW]),
        (ROW.astype(np.float32), [Decimal(f"{n}.00") for n in ROW]),
        (ROW / 2, list(map(str, ROW / 2))),
        (pd.Categorical(ROW * 1.0), ROW),
    ],
    ids=range(14),
)
def test_ids_pair_by_their_meaning(ours, theirs):
    old, new = (pa.table({**run, "id": ids}) for run, ids in ((OLD, ours), (NEW, theirs)))
    samples.assert_same(compare({"old": old, "new": new.take(ROW[::-1])}, on="id"), PAIRED)


def attempts(samples_each, drop=0, name="task_id"):
    question, sample = np.divmod(np.arange(200 * samples_each), samples_each)
    passed = sample < (question % 11 - drop * (question % 2)) * samples_each / 10
    return pd.DataFrame({name: question, "sample": sample, "ok": passed})


@pytest.mark.parametrize("name", ["task_id", "qid", "problem_id"])
def test_samples_of_one_question_pair_by_the_question(name):
    old, new = attempts(10, name=name), attempts(10, 1, name)
    want = evaluate(grade={"old": old.ok, "new": new.ok}, cluster=old[name])
    for on in None, name:
        report = compare({"old": old, "new": shuffled(new)}, grade="ok", on=on)
        samples.assert_same(report, want, ["metrics"], without=["low", "high"])
        gap, wanted = (r.results.difference("new", "grade") for r in (report, want))
        assert (gap.verdict, gap.low) == ("worse", approx(wanted.low, rel=0.1))
        assert report.to_dict()["paired"] and not report.require("no-regression")
    named = compare({"old": old, "new": shuffled(new)}, grade="ok", cluster=False)
    samples.assert_same(named, evaluate(grade={"old": old.ok, "new": new.ok}))


def test_rows_of_one_id_line_up_by_their_truths_and_slices():
    keys = {"id": ROW // 10, "site": DATA["site"]}
    report = compare({"old": OLD.assign(**keys), "new": shuffled(NEW.assign(**keys))}, by="site")
    want = evaluate(DATA["y"], {"old": OLD.pred, "new": NEW.pred}, by={"site": DATA["site"]})
    assert report.to_dict()["paired"]
    samples.assert_same(report, want, ["metrics"], without=["low", "high"])


@pytest.fixture
def assembled(monkeypatch):
    """What each report of separate runs was made from."""
    calls, assemble = [], evaluator.assemble_runs
    monkeypatch.setattr(evaluator, "assemble_runs", lambda *a: calls.append(a) or assemble(*a))
    return calls


def test_samples_in_any_number_are_paired_through_their_clusters(assembled):
    old, new = attempts(10), attempts(5, 1)[1:].astype({"task_id": float})
    report = compare({"old": old, "new": new}, grade="ok")
    ((states, same_clusters),) = assembled
    assert same_clusters and {state.columns.cluster for state in states.values()} == {"task_id"}
    assert [report["grade", run] for run in states] == approx([old.ok.mean(), new.ok.mean()])
    with pytest.raises(InputError, match="Leave cluster= out, or pass on=False"):
        compare({"old": old, "new": new}, grade="ok", cluster=False)
    compare({"old": old, "new": new}, grade="ok", cluster=False, on=False)
    assert not assembled[1][1]


def test_samples_that_lie_in_other_slices_keep_their_own(assembled):
    old, new = attempts(4).assign(long=ROW.repeat(2) % 2), attempts(4, 1).assign(long=0)
    report = compare({"old": old, "new": new}, grade="ok", by="long")
    assert assembled[0][1]
    assert report.get("grade", "new", slice={"long": 0}) == approx(new.ok.mean())


@pytest.mark.parametrize("gold", [lambda run: run.pred, lambda run: 1 - run.gold], ids="ab")
def test_samples_in_any_number_must_still_have_the_same_truths(gold):
    old, new = OLD.assign(id=ROW), pd.concat([NEW.assign(id=ROW), OLD.assign(id=ROW)])
    assert compare({"old": old, "new": new})["accuracy", "old"] == PAIRED["accuracy", "old"]
    with pytest.raises(InputError, match=r"truth 'gold'.* on=False"):
        is_paired(old, new.assign(gold=gold))
    with pytest.raises(InputError, match="missing from the run 'new'"):
        is_paired(old, new[new.id > 0])


def test_files_are_read_and_their_ids_matched_once(tmp_path, monkeypatch):
    calls = []
    for owner, name in (join.Match, "_encode"), (join, "read_parts"):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, n=name, f=real: calls.append(n) or f(*a))
    for name, run in ("old", OLD), ("new", NEW):
        run.assign(id=ROW, site=DATA["site"]).to_csv(tmp_path / f"{name}.csv", index=False)
    compare([tmp_path / "old.csv", tmp_path / "new.csv"], by="site")
    assert calls == ["read_parts", "read_parts", "_encode"]
    compare({"old": OLD.assign(id=ROW), "new": NEW.assign(id=ROW)})
    assert calls.count("_encode") == 2


def test_a_query_may_change_its_order_between_readings():
    import duckdb

    query = duckdb.from_df(NEW.assign(id=ROW)).order("random()")
    samples.assert_same(compare({"old": OLD.assign(id=ROW), "new": query}), PAIRED)
