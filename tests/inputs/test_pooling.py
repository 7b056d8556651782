"""Several runs, and training rows beside others, show in the data whatever columns are called."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from fourfold import Evaluator, InputError, evaluate


def runs(cases, values=(3, 9), quantities=False):
    """The same cases under each value of `k`."""
    random = np.random.default_rng(0)
    truth = random.normal(size=cases).round(6) if quantities else random.integers(3, size=cases)
    frames = [
        pd.DataFrame({"obs": truth, "pred": np.where(random.random(cases) < 0.7, truth, 0), "k": k})
        for k in values
    ]
    return pd.concat([frame.assign(no=np.arange(cases)) for frame in frames], ignore_index=True)


ORDERS = {
    "stacked": lambda frame: frame,
    "by case": lambda frame: frame.sort_values("no"),
    "shuffled": lambda frame: frame.sample(frac=1, random_state=0),
    "a few rows lost": lambda frame: frame[:-2],
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("cases", [40, 3000, 30_000])
@pytest.mark.parametrize("witness", ["no", "rowIndex"])
def test_ids_that_repeat_in_step_show_runs(order, cases, witness):
    frame = ORDERS[order](runs(cases)).rename(columns={"no": witness})
    with pytest.raises(
        InputError, match=f'model="k" and on="{witness}".*cluster="{witness}".*by="k"'
    ):
        evaluate(data=frame)
    assert evaluate(data=frame, cluster=witness).results.rows == len(frame)
    assert evaluate(data=frame, by="k").results.rows == len(frame)
    if len(frame) == 2 * cases:
        report, ours = evaluate(data=frame, model="k", on=witness), frame[frame.k == 9]
        assert report["accuracy", "9"].value == approx((ours.obs == ours.pred).mean())


@pytest.mark.parametrize("order", ["stacked", "by case", "a few rows lost"])
@pytest.mark.parametrize("cases", [30, 20_000])
def test_truths_that_are_mostly_distinct_show_runs(order, cases, tmp_path):
    frame = ORDERS[order](runs(cases, ["ridge", "forest", "net"], True)).drop(columns="no")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in frame, tmp_path / "rows.csv":
        with pytest.raises(InputError, match='model="k" if'):
            evaluate(data=data)
    assert len(evaluate(data=frame, model="k").results.models) == 3
    assert evaluate(data=frame, cluster=False).results.rows == len(frame)


@pytest.mark.parametrize("order", ["stacked", "by case"])
@pytest.mark.parametrize("cases", [60, 30_000])
def test_a_name_such_as_model_is_a_witness(order, cases, tmp_path):
    frame = runs(cases, ["old", "new"]).rename(columns={"k": "model"})
    frame = frame.sort_values("no", kind="stable") if order == "by case" else frame
    frame = frame.drop(columns="no").reset_index(drop=True)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in frame, tmp_path / "rows.csv":
        with pytest.raises(InputError, match=r'model="model".*by="model"'):
            evaluate(data=data)
    with pytest.raises(InputError, match='model="model"'):
        state = Evaluator("multiclass")
        for start in range(0, len(frame), cases // 3):
            state.update(data=frame[start : start + cases // 3])
    assert len(evaluate(data=frame, model="model").results.models) == 2
    assert len(evaluate(data=frame, by="model").results.slices) == 2
    others = np.random.default_rng(1).permutation(frame.obs)
    for truth in others, frame.index % 3, frame.index % cases * 3 // cases:
        assert evaluate(data=frame.assign(obs=truth)).results.rows == len(frame)


@pytest.mark.parametrize("witness", ["filename", "rowIndex", "date", "sample"])
def test_names_and_dates_show_runs_and_some_do_where_the_truth_is_sorted(witness):
    frame = runs(150)
    if witness in ("filename", "rowIndex"):
        frame["obs"] = frame.no // 50
        frame["pred"] = frame.obs * (frame.k == 3)
    ids = {"rowIndex": frame.no, "date": pd.Timestamp("2020") + pd.to_timedelta(frame.no, "D")}
    frame[witness] = ids.get(witness, frame.pop("no").map("{}.jpg".format))
    with pytest.raises(InputError, match=f'model="k" and on="{witness}"'):
        evaluate(data=frame)
    assert evaluate(data=frame, model="k", on=witness).results.rows == 150


def test_the_index_of_a_frame_is_a_column(tmp_path):
    frame = runs(100).set_index("no")
    with pytest.raises(InputError, match='model="k" and on="no"'):
        evaluate(data=frame)
    assert evaluate(data=frame, model="k", on="no").results.rows == 100
    assert (
        evaluate(data=frame.drop(columns="k").rename_axis("user_id").sort_index()).results.clusters
        == 100
    )
    keyed = pd.concat({"train": frame[:100], "test": frame[100:]}).drop(columns="k")
    keyed.rename_axis([None, None]).to_csv(tmp_path / "rows.csv")
    for data in keyed, tmp_path / "rows.csv":
        with pytest.raises(InputError, match=r'training rows.*by="unnamed_0"'):
            evaluate(data=data)
        assert len(evaluate(data=data, by="unnamed_0").results.slices) == 2


@pytest.mark.parametrize("writer", [None, "to_csv", "to_parquet", "to_excel"])
def test_an_index_with_no_name_shows_runs_wherever_it_is_saved(writer, tmp_path):
    def saved(frame):
        if writer:
            getattr(frame, writer)(tmp_path / "rows.xlsx")  # the contents tell the format
        return tmp_path / "rows.xlsx" if writer else frame

    frame = runs(600).set_index("no").rename_axis(None)
    with pytest.raises(InputError, match='model="k" and on="unnamed_0"'):
        evaluate(data=saved(frame))
    assert evaluate(data=saved(frame), model="k", on="unnamed_0").results.rows == 600
    others = frame.sample(frac=1, random_state=0).set_axis(frame.index)
    assert evaluate(data=saved(others)).results.rows == len(frame)
    assert evaluate(data=saved(frame.drop(columns="k"))).results.clusters == 600
    assert not evaluate(data=saved(others.drop(columns="k"))).results.clusters


def test_an_index_with_no_name_is_in_no_pattern_and_need_not_be_in_every_file(tmp_path):
    marks = pd.DataFrame({"fluency": [1, 0, 1, 1], "accuracy": [1, 1, 0, 0]})
    marks.to_csv(tmp_path / "a.csv")
    marks.to_csv(tmp_path / "b.csv", index=False)
    assert evaluate(grade="*", data=tmp_path / "a.csv")["grade"] == 5 / 8
    for names in "ab", "ba":
        files = [tmp_path / f"{name}.csv" for name in names]
        assert evaluate(grade="fluency", data=files)["grade"] == 6 / 8
    pd.DataFrame({"no": [7, 8, 9], "kind": list("aba")}).to_csv(tmp_path / "a.csv")
    pd.DataFrame({"no": [9, 8, 7], "kind": list("abb")}).to_csv(tmp_path / "b.csv")
    joined = evaluate(data=tmp_path / "a.csv", truth_file=tmp_path / "b.csv", on="no")
    assert joined["accuracy"] == 2 / 3


@pytest.mark.parametrize("truth", [np.arange(60) % 2, np.arange(60) // 30])
def test_an_index_that_restarts_in_a_design_shows_no_runs(truth):
    parts = [pd.DataFrame({"y_true": truth, "y_pred": truth * n, "site": n}) for n in (0, 1)]
    assert evaluate(data=pd.concat(parts)).results.rows == 120


def test_countdowns_of_other_lengths_are_no_runs():
    lives = [np.arange(length)[::-1] * 1.0 for length in range(100, 200, 10)]
    parts = [pd.DataFrame({"engine": len(y), "y_true": y, "y_pred": y + 0.5}) for y in lives]
    assert evaluate(data=pd.concat(parts))["mae"].value == 0.5


def test_a_grid_of_settings_is_runs():
    frame = pd.concat([runs(30, range(4), True).assign(alpha=a) for a in "xyz"]).drop(columns="no")
    with pytest.raises(InputError, match=r'several runs.*model="k\+alpha"'):
        evaluate(data=frame)
    for model in "k+alpha", ["k", "alpha"]:
        report = evaluate(data=frame, model=model)
        assert [run.name for run in report.results.models][3:5] == ["k=3, alpha=x", "k=0, alpha=y"]
    assert len(evaluate(data=frame, by="k+alpha").results.slices) == 12


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("cp", [0.01, 0.05]),
        ("wflow_id", ["forest", "ridge"]),
        ("epoch", [1, 20]),
        ("trial_id", ["a1", "b2"]),
    ],
)
@pytest.mark.parametrize("witness", ["no", "rowIndex", "id"])
def test_any_column_can_name_the_runs(column, values, witness):
    frame = runs(200, values).rename(columns={"k": column, "no": witness})
    with pytest.raises(InputError, match=f'model="{column}"'):
        evaluate(data=frame)
    assert len(evaluate(data=frame, model=column, on=witness).results.models) == 2


def draws(name, accuracies, seed=0, quantities=False):
    """300 cases under each value of a column, with each case's rows together."""
    random = np.random.default_rng(seed)
    truth = np.repeat(random.integers(3, size=300), len(accuracies)) + quantities / 2
    right = random.random(len(truth)) < np.tile(accuracies, 300)
    case, value = np.divmod(np.arange(len(truth)), len(accuracies))
    columns = {"question_id": case, name: value / 2 if name == "cp" else value, "y_true": truth}
    return pd.DataFrame(columns | {"y_pred": np.where(right, truth, (truth + 1) % 3), "ok": right})


@pytest.mark.parametrize("name", ["trial", "prompt_id", "cp", "config_no_id"])
@pytest.mark.parametrize("quantities", [False, True])
def test_where_a_name_leaves_doubt_the_errors_tell_runs_from_draws(name, quantities):
    frame = draws(name, [0.6, 0.8, 0.8], quantities=quantities).drop(columns="ok")
    with pytest.raises(InputError, match=f'model="{name}".*cluster="question_id"'):
        evaluate(data=frame)
    assert len(evaluate(data=frame, model=name).results.models) == 3
    assert evaluate(data=frame, cluster="question_id").results.clusters == 300
    for seed in range(10):
        alike = draws(name, [0.7] * 3, seed, quantities).drop(columns="ok")
        assert evaluate(data=alike).results.clusters == 300


@pytest.mark.parametrize("name", ["trial", "shots", "prompt_id"])
def test_numbers_beside_grades_count_samples_unless_those_differ(name):
    def graded(accuracies):
        frame = draws(name, accuracies).drop(columns=["y_true", "y_pred"])
        return frame.astype({name: "category" if name == "prompt_id" else int})

    assert evaluate(grade="ok", data=graded([0.7] * 3)).results.clusters == 300
    with pytest.raises(InputError, match=f'model="{name}"'):
        evaluate(grade="ok", data=graded([0.4, 0.8, 0.8]))


def test_grades_have_runs_under_a_fraction_but_samples_under_a_count():
    frame = pd.DataFrame({"task_id": np.arange(200) % 100, "passed": np.arange(200) % 7 < 4})
    with pytest.raises(InputError, match='model="temperature"'):
        evaluate(grade="passed", data=frame.assign(temperature=frame.index // 100 * 0.7))
    for name in "n", "epoch":
        report = evaluate(grade="passed", data=frame.assign(**{name: frame.index // 100}))
        assert report.results.clusters == 100


def test_shuffled_quantities_show_runs_and_rounded_ones_do_not():
    frame = ORDERS["shuffled"](runs(5000, quantities=True)).drop(columns="no")
    with pytest.raises(InputError, match='model="k"'):
        evaluate(data=frame)
    rounded = np.random.default_rng(1).normal(size=len(frame)).round(3)
    assert evaluate(data=frame.assign(obs=rounded)).results.rows == len(frame)


def test_the_same_quantities_in_two_files_are_runs(tmp_path):
    for k, run in runs(50, quantities=True).groupby("k"):
        run[["obs", "pred"]].to_csv(tmp_path / f"{k}.csv", index=False)
    with pytest.raises(InputError, match="compare"):
        evaluate(data=tmp_path / "*.csv")


def test_repeats_with_other_seeds_do_not_hide_runs():
    frame = pd.concat([runs(40).assign(seed=seed) for seed in range(3)]).rename(
        columns={"no": "id"}
    )
    with pytest.raises(InputError, match='model="k"'):
        evaluate(data=frame)


ROW = np.arange(240)
NOISE = np.random.default_rng(0).random(240)


@pytest.mark.parametrize(
    "columns",
    [
        {"y_true": ROW % 60 // 30, "block": ROW // 60},
        {"y_true": ROW % 60 // 30, "block": ROW // 60, "index": ROW % 60},
        {"y_true": ROW % 2, "fold": ROW // 60, "index": ROW % 60},
        {"y_true": ROW % 2, "block": ROW // 60, "index": ROW},
        {"y_true": ROW % 4, "site": ROW // 120, "dose": ROW % 4, "replica": ROW // 4 % 30},
        {"y_true": ROW % 12 + 0.5, "site": ROW // 120, "dose": ROW % 12},
        {"y_true": NOISE, "shop": ROW // 30, "t": ROW % 30},
        {"y_true": ROW % 30 + 0.5, "horizon": ROW // 30, "t": ROW % 30},
        {"y_true": ROW % 20 == 0, "q": ROW // 20, "rank": ROW % 20},
        {"y_true": ROW % 20 % 3 == 0, "query_id": ROW // 20, "rank": ROW % 20},
        {"y_true": ROW % 2, "subject": ROW // 24, "item_id": ROW % 24},
    ],
)
def test_folds_designs_series_and_queries_are_no_runs(columns):
    truth = columns["y_true"]
    data = columns | {"y_pred": np.where(NOISE < 0.8, truth, truth[::-1])}
    assert evaluate(data=data).results.rows == 240


def marked(train, test, rows=100, name="part"):
    is_train = np.arange(rows) < 0.8 * rows
    truth = np.arange(rows) % 2
    columns = {"y_true": truth, "y_pred": truth * is_train, name: np.where(is_train, train, test)}
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    "frame",
    [
        marked("train", "test"),
        marked("Training", "Validation", name="sample"),
        marked("train", "holdout", 20_000),
        marked("TRAIN", "dev", 20_000)[::-1],
        marked(True, False, name="is_train"),
        marked(1, 0, name="train"),
        marked("T", "F", name="train"),
        marked("1_Training", "2_Testing"),
        marked("TRAIN", "VALIDATE"),
        marked("train2017", "external", name="split"),
        marked("X_train", "X_test"),
        marked("train", "oof"),
        marked("Training cohort", "Internal validation cohort"),
    ],
)
def test_training_rows_are_never_pooled_unasked(frame, tmp_path):
    name = frame.columns[-1]
    frame.to_parquet(tmp_path / "rows.parquet", index=False)
    for data in frame, tmp_path / "rows.parquet":
        with pytest.raises(InputError, match=f'by="{name}"'):
            evaluate("y_true", "y_pred", data=data)
    assert len(evaluate(data=frame, by=name).results.slices) == 2
    held_out = frame[frame[name] == frame.sort_index()[name].iloc[-1]]
    assert evaluate(data=held_out)["accuracy"].value == 0.5


@pytest.mark.parametrize(
    "values", [("train", "bus"), ("val", "test"), ("test", "test"), ("Training", "Evaluation")]
)
def test_other_uses_of_those_words_change_nothing(values):
    assert evaluate(data=marked(*values)).results.rows == 100


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("train", [1, 2, 3, 4]),
        ("word", ["train", "valid", *"abcdefgh"]),
        ("department", ["Training", "Testing", "Sales", "HR"]),
    ],
)
def test_many_values_are_no_split(name, values):
    frame = marked(0, 0).assign(**{name: np.resize(values, 100)})
    assert evaluate(data=frame).results.rows == 100


@pytest.mark.parametrize(
    ("case", "part", "step"),
    [("video_id", "frame_id", 1), ("record_id", "epoch", 1), ("filename", "start", 0.5)],
)
def test_the_numbered_parts_of_a_case_are_no_runs(case, part, step):
    frame = runs(60, np.arange(4) * step).sort_values("no").rename(columns={"k": part})
    frame[case] = frame.pop("no").map("c{}".format)
    assert evaluate(data=frame).results.clusters == 60


def test_a_stream_refuses_the_batch_that_would_pool_them():
    frame = marked("train", "test", name="split")
    state = Evaluator("binary").update(data=frame[:80])
    with pytest.raises(InputError, match="split"):
        state.update(data=frame[80:])


@pytest.mark.parametrize("seed", range(5))
def test_a_feature_that_a_few_ids_happen_to_share_is_no_run(seed):
    random = np.random.default_rng(seed)
    question = np.arange(60) // 3
    data = {"question_id": question, "y_true": random.integers(3, size=20)[question]}
    data |= {"y_pred": random.integers(3, size=60), "age": [30, 40, 50] * 2 + [*range(60, 87)] * 2}
    assert evaluate(data=data).results.rows == 60
