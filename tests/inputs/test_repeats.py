"""Ids that repeat are clusters, or else runs that must not be pooled."""

import numpy as np
import pandas as pd
import pytest
import samples

from fourfold import Evaluator, InputError, evaluate


def rows(ids, seed=0, cases=None):
    """With `cases`, an id has the same truth wherever it comes."""
    random, ids = np.random.default_rng(seed), np.asarray(ids)
    truth = random.integers(3, size=len(ids))
    if cases:
        truth = np.random.default_rng(9).integers(3, size=cases)[ids]
    pred = np.where(random.random(len(ids)) < 0.7, truth, 0)
    return pd.DataFrame({"id": ids, "truth": truth, "pred": pred})


def files(folder, *frames):
    for number, frame in enumerate(frames):
        frame.to_csv(folder / f"part{number}.csv", index=False)
    return folder / "part*.csv"


def clusters(data, **options):
    return "clusters in" in evaluate(data=data, **options).results.setup[0]


@pytest.mark.parametrize("spell", [int, "question-{:03}".format, "q{}".format])
@pytest.mark.parametrize("cases", [None, 40])
def test_ids_that_repeat_are_clusters(spell, cases, tmp_path):
    frame = rows(np.arange(200) // 5, cases=cases)
    frame["id"] = frame["id"].map(spell)
    for data in frame, frame.to_dict("list"), files(tmp_path, frame[:103], frame[103:]):
        report = evaluate(data=data)
        samples.assert_same(report, evaluate(data=frame, cluster="id"))
        assert "cluster=False" in " ".join(report.results.setup)
        samples.assert_same(evaluate(data=data, cluster=False), evaluate(frame.truth, frame.pred))


@pytest.mark.parametrize(
    ("ids", "found"),
    [
        (np.arange(200) // 100, True),
        (np.arange(200).clip(0, 197), True),
        (np.zeros(200, int), False),
        (np.zeros(300_000, int), False),
        (np.arange(200), False),
        (np.arange(300_000), False),
        (np.arange(300_000) // 2, True),
        (np.arange(300_000) // 10_000, True),
        (np.arange(300_000) % 2, True),
    ],
)
def test_it_takes_two_ids_and_a_repeat(ids, found):
    assert clusters(rows(ids)) == found


@pytest.mark.parametrize(
    "name",
    [
        "person",
        "Subject",
        "session_id",
        "store_id",
        "problem_id",
        "task_id",
        "clinicID",
        "group_id",
    ],
)
def test_ids_go_by_many_names(name):
    frame = rows(np.arange(200) % 7).rename(columns={"id": name})
    samples.assert_same(evaluate(data=frame), evaluate(data=frame, cluster=name))
    assert clusters(frame) and not clusters(frame, by=name)


@pytest.mark.parametrize(
    "name", ["class_id", "CategoryId", "fold_id", "region_id", "age", "paid", "users", "bmi_index"]
)
def test_a_feature_is_no_id(name):
    assert not clusters(rows(np.arange(200) % 7).rename(columns={"id": name}))


def test_the_data_must_look_like_ids_too():
    frame = rows(np.arange(200)).drop(columns="id")
    assert not clusters(frame.assign(breed_id=frame.truth * 10))
    assert not clusters(frame.assign(person=np.arange(200) % 7 / 10))


@pytest.mark.parametrize("name", ["user_id", "id", "question_id"])
@pytest.mark.parametrize("spell", [int, "u{}".format])
def test_a_stream_allows_for_ids_that_have_yet_to_repeat(name, spell):
    frame = rows(np.arange(480) % 60)
    frame = frame.assign(id=frame["id"].map(spell)).rename(columns={"id": name})
    state = Evaluator("multiclass")
    for start in range(0, 480, 16):
        state.update(data=frame[start : start + 16])
    samples.assert_same(state.report(), evaluate(data=frame, cluster=name))


def test_a_large_batch_of_different_cases_makes_no_clusters():
    frame = rows(np.arange(3000))
    samples.assert_same(Evaluator("multiclass").update(data=frame).report(), evaluate(data=frame))


def test_a_patient_holds_several_cases():
    frame = rows(np.arange(200)).assign(patient_id=np.arange(200) // 4)
    samples.assert_same(evaluate(data=frame), evaluate(data=frame, cluster="patient_id"))


def test_a_row_without_an_id_is_kept():
    frame = rows(np.arange(200) // 5)
    frame["id"] = frame["id"].where(frame.index % 9 > 0)
    assert clusters(frame)
    assert evaluate(data=frame, missing="drop").results.rows == 200


def test_ids_that_restart_on_other_cases_change_nothing(tmp_path):
    parts = [rows(np.arange(100), seed) for seed in range(3)]
    whole = evaluate(data=pd.concat(parts, ignore_index=True).drop(columns="id"))
    samples.assert_same(evaluate(data=files(tmp_path, *parts)), whole)


@pytest.mark.parametrize("size", [60, 100_000])
@pytest.mark.parametrize("column", ["model", "setup", None])
@pytest.mark.parametrize("order", ["stacked", "by id"])
def test_runs_on_the_same_cases_are_refused(size, column, order):
    runs = {name: rows(np.arange(size), seed, size) for seed, name in enumerate(["old", "new"])}
    frame = pd.concat(
        [run.assign(**{column: name} if column else {}) for name, run in runs.items()]
    )
    frame = frame.sort_values("id") if order == "by id" else frame
    if column is None and order == "by id":  # as several answers to each question come
        assert clusters(frame)
        return
    with pytest.raises(InputError, match=f'model="{column or "COLUMN"}".*compare.*cluster="id"'):
        evaluate(data=frame)
    assert evaluate(data=frame, cluster="id").results.rows == 2 * size
    if column:
        report = evaluate(data=frame, model=column)
        assert report.results.rows == size
        assert report["accuracy", "new"].value == np.mean(runs["new"].truth == runs["new"].pred)


@pytest.mark.parametrize("name", [".row", "rowIndex", "filename", "specimen"])
def test_an_unusual_id_shows_runs(name):
    runs = [rows(np.arange(60), seed, 60).assign(model=f"m{seed}") for seed in (1, 2)]
    frame = pd.concat(runs).rename(columns={"id": name})
    with pytest.raises(InputError, match=f'model="model" and on="{name}".*cluster="{name}"'):
        evaluate(data=frame)
    assert evaluate(data=frame, model="model", on=name).results.rows == 60
    assert evaluate(data=frame, cluster=name).results.rows == 120


@pytest.mark.parametrize("name", [".row", "rowIndex", "filename"])
@pytest.mark.parametrize("cases", [60, 6000])
def test_a_row_number_makes_clusters_only_if_the_truths_bear_it_out(name, cases):
    def repeated(**options):
        parts = [rows(np.arange(cases), seed, **options) for seed in range(3)]
        frame = pd.concat(parts, ignore_index=True).rename(columns={"id": name})
        return frame.assign(Resample=frame.index // cases * 5 + frame[name] % 5)

    frame = repeated(cases=cases)
    samples.assert_same(evaluate(data=frame), evaluate(data=frame, cluster=name))
    assert not clusters(repeated())
    assert not clusters(frame.assign(truth=frame[name] * 3 // cases))


def test_a_code_for_many_classes_makes_no_clusters():
    truth = np.random.default_rng(0).integers(200, size=2000)
    assert not clusters({"truth": truth, "pred": truth // 2 * 2, "synset_index": 199 - truth})


@pytest.mark.parametrize("spell", [lambda n: n.to_bytes(32, "big"), "{:0200x}".format])
def test_long_ids_make_clusters(spell):
    frame = rows(np.arange(200) // 5)
    assert clusters(frame.assign(id=[spell(int(n)) for n in frame["id"]]))


def test_an_unusual_id_shows_runs_in_several_files(tmp_path):
    runs = [rows(np.arange(60), seed, 60).rename(columns={"id": "filename"}) for seed in (1, 2)]
    with pytest.raises(InputError, match="compare"):
        evaluate(data=files(tmp_path, *runs))
    shards = [run.drop(columns="filename").assign(class_id=run.truth) for run in runs]
    assert evaluate(data=files(tmp_path, *shards)).results.rows == 120


def test_graded_files_are_runs_only_on_the_same_cases(tmp_path):
    def graded(*parts):
        parts = [p.assign(ok=p.pop("pred") > 0, task=f"t{n}") for n, p in enumerate(parts)]
        return {"data": files(tmp_path, *parts), "grade": "ok"}

    def bare(size, seed):
        return rows(np.arange(size), seed).drop(columns="truth")

    assert not clusters(**graded(rows(np.arange(90), 1), rows(np.arange(90), 2)))
    assert not clusters(**graded(bare(90, 1), bare(70, 2)))
    with pytest.raises(InputError, match="compare"):
        evaluate(**graded(rows(np.arange(90), 1, 90), rows(np.arange(90), 2, 90)))
    with pytest.raises(InputError, match=r"compare.*cluster=False"):
        evaluate(**graded(bare(90, 1), bare(90, 2)))
    assert not clusters(**graded(bare(90, 1), bare(90, 2)), cluster=False)


def test_a_patients_two_scans_are_no_runs():
    frame = rows(np.arange(200) // 2, cases=100).assign(scan=["left", "right"] * 100)
    assert clusters(frame.rename(columns={"id": "patient_id"}))


def test_runs_in_several_files_are_refused(tmp_path):
    old, new = (rows(np.arange(80), seed, 80) for seed in (1, 2))
    with pytest.raises(InputError, match="compare"):
        evaluate(data=files(tmp_path, old, new.sample(frac=1, random_state=0)))


@pytest.mark.parametrize("column", ["seed", "sample", "repeat"])
def test_draws_from_one_model_are_clusters(column):
    assert clusters(pd.concat([rows(np.arange(50), s, 50).assign(**{column: s}) for s in range(3)]))


def test_shards_of_clustered_rows_are_no_runs(tmp_path):
    frame = rows(np.arange(600) // 6, cases=100).sample(frac=1, random_state=0)
    assert clusters(files(tmp_path, frame[:300], frame[300:]))


def test_a_stream_follows_its_first_batch(tmp_path):
    frame = rows(np.arange(400) // 4)
    Evaluator("multiclass").update(data=frame[:397]).save(tmp_path / "x.tally")
    state = Evaluator.load(tmp_path / "x.tally").update(data=frame[397:])
    samples.assert_same(state.report(), evaluate(data=frame))


@pytest.mark.parametrize(("name", "clusters"), [("user_id", 40), ("id", None)])
def test_a_count_repeats_a_subject_but_not_the_number_of_a_line(name, clusters):
    data = {"y": np.arange(40) % 2, "pred": np.arange(40) % 3 % 2, "n": np.full(40, 5)}
    data[name] = np.arange(40)
    whole = evaluate("y", "pred", count="n", data=data)
    streamed = Evaluator("binary", count="n").update("y", "pred", data=data).report()
    assert whole.results.clusters == streamed.results.clusters == clusters


def test_a_stream_says_nothing_of_ids_that_never_came_again():
    data = {"y": np.arange(40) % 2, "pred": np.arange(40) % 3 % 2, "user_id": np.arange(40)}
    state = Evaluator("binary").update("y", "pred", data=data)
    assert "user_id" not in state.report().text()
    assert "same user_id are one cluster" in " ".join(
        state.update("y", "pred", data=data).report().to_dict()["setup"]
    )
