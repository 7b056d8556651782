import os
import signal

import pandas as pd
import pytest
import samples

from fourfold import Evaluator, InputError, compare, evaluate

distributed = pytest.importorskip("distributed")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_partitions_give_the_single_machine_report(case):
    frame, arguments = case
    spread = dd.from_pandas(frame, npartitions=11)
    samples.assert_same(evaluate(data=spread, **arguments), evaluate(data=frame, **arguments))


def test_the_task_is_judged_from_every_partition():
    frame = pd.DataFrame({"label": [0, 1, 0, 1, 2, 3], "pred": [0, 1, 0.5, 0.5, 2, 3]})
    report = evaluate(data=dd.from_pandas(frame, npartitions=3))
    assert report["mae"].value == pytest.approx(1 / 6)


def test_empty_partitions_and_an_evaluator():
    spread = dd.from_pandas(
        pd.DataFrame(samples.binary()).sort_values("a"), npartitions=4, sort=False
    )
    state = Evaluator("binary").update("y", score="a", data=spread[spread.a > 0.7])
    assert state.report().results.rows == (samples.binary()["a"] > 0.7).sum()


def test_a_worker_killed_mid_run_changes_nothing(tmp_path):
    frame, mark = pd.DataFrame(samples.binary(4000)), tmp_path / "killed"

    def die_once(part):
        if part.index[0] >= 2000 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    spread = dd.from_pandas(frame, npartitions=16).map_partitions(die_once, meta=frame[:0])
    samples.assert_same(*(evaluate("y", score="a", data=data) for data in (spread, frame)))
    assert mark.exists()


def test_bad_rows_are_refused_as_on_one_machine():
    frame = pd.DataFrame({"label": [0, 1, 0, 1], "score": [0.1, 0.2, 0.3, None]})
    with pytest.raises(InputError, match="score has no value"):
        evaluate(data=dd.from_pandas(frame, npartitions=2))


def test_stacked_runs_are_paired_across_partitions(stacked):
    frame, arguments, expected = stacked
    samples.assert_same(evaluate(data=dd.from_pandas(frame, npartitions=5), **arguments), expected)
    with pytest.raises(InputError, match="missing from the run 'new'"):
        evaluate(data=dd.from_pandas(frame[:-1], npartitions=5), **arguments)


def test_scores_and_days_may_be_text():
    frame = pd.DataFrame({"label": [0, 1] * 4, "score": ["0.25", "75%"] * 4})
    frame["day"] = ["2024-01-31"] * 4 + ["2024-02-01"] * 4
    reports = (
        evaluate(data=d, by="day:month") for d in (dd.from_pandas(frame, npartitions=3), frame)
    )
    samples.assert_same(*reports)


def test_the_rows_of_a_group_come_in_one_batch(check_groups):
    check_groups(lambda frame: dd.from_pandas(frame, npartitions=7))


def test_stacked_runs_may_have_several_id_columns_or_samples(stacked):
    frame, arguments, expected = stacked
    frame = frame.assign(case=frame.id // 3, turn=frame.id % 3).drop(columns="id")
    spread = dd.from_pandas(frame, npartitions=5)
    report = evaluate(data=spread, **arguments | {"on": ["case", "turn"]}, mistakes=2)
    samples.assert_same(report, expected)
    arguments["on"] = "case"
    with pytest.raises(InputError, match="pass its id as cluster="):
        evaluate(data=spread, **arguments)
    report = evaluate(data=spread, cluster="case", **arguments)
    assert report.scalars() == pytest.approx(expected.scalars())


def test_separate_frames_with_ids_are_not_quietly_unpaired():
    frame = pd.DataFrame({"id": range(4), "label": [0, 1] * 2, "pred": [0, 1, 1, 1]})
    runs = dict.fromkeys("ab", dd.from_pandas(frame, npartitions=2))
    with pytest.raises(InputError, match="on=False"):
        compare(runs)
    assert compare(runs, on=False)["accuracy", "b"].value == 0.75


def test_dates_that_only_some_partitions_can_read_are_refused():
    days = pd.date_range("2024-01-01", periods=60).repeat(2)
    frame = pd.DataFrame({"label": [0, 1] * 60, "pred": 1, "day": days.strftime("%d/%m/%Y")})
    with pytest.raises(InputError, match="Convert the column to dates"):
        evaluate(data=dd.from_pandas(frame, npartitions=9), by="day")
    converted = dd.from_pandas(frame.assign(day=days), npartitions=9)
    samples.assert_same(evaluate(data=converted, by="day"), evaluate(data=frame, by="day"))
