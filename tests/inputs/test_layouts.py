"""A name suggests, the data confirm, and the report says what it used and passed over."""

from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn import metrics as sk

from fourfold import Evaluator, InputError, compare, evaluate

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(2, size=300)
P = (1 / (1 + np.exp(-RANDOM.normal(Y - 0.5)))).round(6)
FLAG = (P >= 0.5).astype(int)
SURE = np.where(FLAG, P, 1 - P)
AUC, ACCURACY = approx(sk.roc_auc_score(Y, P)), approx(np.mean(Y == FLAG))
PETS, WORDS = np.array(["cat", "dog"]), np.array(["NEGATIVE", "POSITIVE"])
VECTORS = [f"[{1 - p},{p}]" for p in P]


def said(report):
    return " ".join(report.results.setup)


def saved(data, folder):
    pd.DataFrame(data).to_csv(folder / "rows.csv", index=False)
    return folder / "rows.csv"


@pytest.mark.parametrize(
    ("data", "truth"),
    [
        ({"y_test": Y, "y_pred": FLAG, "y_prob": P}, None),
        ({"groundTruth": Y, "preds": FLAG, "y_pred_proba": P}, None),
        ({"gold": PETS[Y], "prediction": PETS[FLAG], "y_prob": P}, None),
        ({"y": Y, "proba_1": P}, None),
        ({"labels": Y, "pred_labels": FLAG, "pred_probs": P}, None),
        ({"Actual Values": Y, "Predicted Values": FLAG, "max_prob": SURE}, None),
        ({"y": Y, "logit": np.log(P / (1 - P))}, None),
        ({"churn": Y, "prediction_label": FLAG, "prediction_score": SURE}, "churn"),
        ({"pet": PETS[Y], "prediction_label": PETS[FLAG], "prediction_score": SURE}, "pet"),
        ({"y_true": Y, "y_pred": FLAG, "score": 100 * SURE}, None),
        ({"churn": Y, "Label": FLAG, "Score": SURE}, "churn"),
        (
            {
                "y": Y,
                "prediction_label": FLAG,
                "prediction_score_0": 1 - P,
                "prediction_score_1": P,
            },
            None,
        ),
        ({"response": Y, "predict": FLAG, "p0": 1 - P, "p1": P, "price": P * 9}, "response"),
        ({"truth": PETS[Y], ".pred_class": PETS[FLAG], ".pred_dog": P, ".pred_cat": 1 - P}, None),
        ({"truth": PETS[Y], "dog_prob": P, "cat_prob": 1 - P}, None),
        ({"gold": WORDS[Y], "label": WORDS[FLAG], "score": SURE}, None),
        ({"expected": WORDS[Y], "label": WORDS[FLAG], "score": SURE}, None),
        ({"label": FLAG, "probability": P, "groundtruth": Y}, None),
        ({"label": FLAG, "pred": FLAG, "probability": P, "target": Y}, None),
        ({"label": FLAG, "probability": P, "y": Y}, None),
        ({"label": Y, "probability": P, "target": Y}, None),
        ({"label": Y * 1.0, "probability": VECTORS, "prediction": FLAG * 1.0}, None),
    ],
)
def test_the_layouts_of_common_tools(data, truth, tmp_path):
    for source in saved(data, tmp_path), data:
        report = evaluate(truth, data=source)
        assert (report["roc_auc"].value, report["accuracy"].value) == (AUC, ACCURACY)


def test_forecasts_are_found_without_their_bounds():
    actual = RANDOM.integers(2, size=300)
    nixtla = {"unique_id": np.arange(300) // 100, "ds": np.arange(300) % 100, "y": actual}
    nixtla |= {"cutoff": Y, "ETS": P, "ETS-lo-90": P - 1, "ETS-median": P, "Naive": Y}
    report = evaluate(data=nixtla)
    assert [model.name for model in report.results.models] == ["ETS", "Naive"]
    assert report["mae", "ETS"].value == approx(abs(P - actual).mean())
    nixtla |= {"ETS-q-10": P, "NHITS-median": P, "store": PETS[Y]}
    report = evaluate(data=nixtla)
    assert [model.name for model in report.results.models] == ["ETS", "Naive", "NHITS-median"]
    assert "Not used: store" in said(report)
    prophet = {"ds": np.arange(300), "yhat": P, "yhat_lower": P - 1, "y": SURE}
    assert evaluate(data=prophet)["mae"].value == approx(abs(P - SURE).mean())


@pytest.mark.parametrize("model", [{"score": P}, {"pred": FLAG}, {"score": SURE}])
@pytest.mark.parametrize("label", [FLAG, (P >= 0.5) * 1.0])
def test_a_label_that_is_the_answer_is_not_the_truth(model, label):
    data = {"label": label, "is_fraud": Y, **model}
    with pytest.raises(InputError, match="truth="):
        evaluate(data=data)
    assert evaluate("is_fraud", data=data)["accuracy"].value == ACCURACY
    assert evaluate("label", data=data).results.truth == "label"


def test_the_real_truth_may_spell_its_classes_another_way():
    data, words = {"label": FLAG, "prob": P}, np.array(["No", "Yes"])
    with pytest.raises(InputError, match='truth="toxic"'):
        evaluate(data=data | {"toxic": words[Y]})
    assert evaluate("toxic", data=data | {"toxic": words[Y]})["roc_auc"].value == AUC
    assert evaluate(data=data | {"toxic": words[FLAG]}).results.truth == "label"


def test_a_label_is_the_truth_where_nothing_else_could_be():
    data = {"label": FLAG, "pred": FLAG, "copy": FLAG, "age": Y + RANDOM.integers(60, size=300)}
    assert evaluate(data=data)["accuracy"].value == 1


@pytest.mark.parametrize("model", [{"pred": FLAG}, {"score": P}])
def test_two_truths_that_differ_are_refused(model):
    data = {"target": Y, "label": RANDOM.permutation(Y), **model}
    with pytest.raises(InputError, match=r"could be the truth.*truth="):
        evaluate(data=data)
    assert evaluate("target", data=data)["accuracy"].value == ACCURACY


@pytest.mark.parametrize("cut", [0.3, 0.5, 0.7, 0.999])
@pytest.mark.parametrize("named", [{}, {"pred": "pred", "score": "score"}, {"score": "score"}])
def test_a_confidence_converts_exactly(cut, named):
    flag = cut <= P
    score = np.where(flag, P, 1 - P) if flag.any() else 1 - P / 2
    report = evaluate(data={"truth": Y, "pred": flag * 1, "score": score}, **named)
    assert report["roc_auc"].value == AUC
    assert "confidence" in said(report)


def test_a_score_that_one_cut_turns_into_the_answers_is_no_confidence():
    high = 0.5 + P / 2
    for name in "score", "confidence":
        report = evaluate(data={"truth": Y, "pred": FLAG, name: high})
        assert report["brier"].value == approx(np.mean((high - Y) ** 2))


@pytest.mark.parametrize("name", ["confidence", "prediction_score"])
def test_a_name_alone_makes_no_confidence(name):
    near = np.where(abs(P - 0.5) < 0.03, 1 - FLAG, FLAG)
    assert evaluate(data={"truth": Y, "pred": near, name: P})["roc_auc"].value == AUC
    margin = evaluate(data={"truth": Y, "pred": FLAG, name: 2 * SURE - 1})
    assert "roc_auc" not in margin
    assert f"{name} is left out" in said(margin)


@pytest.mark.parametrize("size", [7, 300])
def test_a_stream_reads_a_confidence_as_one_call_does(size, tmp_path):
    order = np.argsort(SURE)
    state = Evaluator("binary")
    for rows in np.array_split(order, 300 // size):
        state.update(Y[rows], FLAG[rows], score=SURE[rows])
    assert state.report()["roc_auc"].value == AUC


def test_a_stream_never_mixes_two_readings_of_a_score():
    state = Evaluator("binary").update([1], [1], score=[0.9])
    with pytest.raises(InputError, match="larger batch"):
        state.update(Y, FLAG, score=SURE)


def test_a_stream_of_probabilities_may_start_with_a_high_no():
    frame = pd.DataFrame({"y_true": Y, "y_pred": (P > 0.7) * 1, "score": P})
    first = frame.index[(P > 0.5) & (P < 0.7)][:1]
    state = Evaluator("binary").update(data=frame.loc[first]).update(data=frame.drop(first))
    assert state.report()["roc_auc"].value == AUC


def test_a_merge_judges_a_score_on_the_rows_of_all():
    parts = [
        Evaluator("binary").update(Y[rows], FLAG[rows], score=SURE[rows])
        for rows in np.array_split(np.arange(300), 60)
    ]
    with pytest.raises(InputError, match="larger batch"):
        parts[0].merge(*parts[1:])
    assert parts[0].report().results.rows == 5


def test_a_named_score_that_is_called_a_confidence_needs_no_more_rows():
    data = {"y": [0, 0, 0, 1, 1, 1], "said": [0, 0, 1, 1, 1, 0]}
    data["prediction_score"] = [0.95, 0.9, 0.6, 0.8, 0.7, 0.55]
    report = evaluate("y", "said", score="prediction_score", data=data)
    assert report["roc_auc"].value == approx(8 / 9)


@pytest.mark.parametrize("named", [{}, {"pred": "pred", "score": "score"}])
@pytest.mark.parametrize("classes", [2, 5])
def test_a_grade_or_a_confidence_beside_many_classes_is_left_out(named, classes):
    truth = RANDOM.integers(classes, size=300)
    pred = np.where(P < 0.7, truth, 0)
    data = {"truth": truth, "pred": pred, "score": (truth == pred) * 1.0 if classes == 2 else SURE}
    report = evaluate(data=data, **named)
    assert "roc_auc" not in report
    assert "score is left out" in said(report)


def test_usual_columns_that_go_unused_are_named():
    data = {"y_true": Y, "y_pred": FLAG, "y_prob": P, "confidence": SURE, "weight": P, "age": P}
    assert "Not used: confidence and weight." in said(evaluate(data=data)).replace(",", " and")
    assert "y_prob" in said(evaluate(data=data, pred="y_pred")).partition("Not used")[2]
    assert "Not used" not in said(evaluate(data={"y_true": Y, "y_pred": FLAG, "age": P}))


def test_a_score_without_its_answers_asks_for_them():
    for data in {"truth": Y + FLAG, "score": SURE}, {"truth": Y, "confidence": SURE}:
        with pytest.raises(InputError, match="pred="):
            evaluate(data=data | {"said": FLAG})
        assert evaluate(data=data | {"said": FLAG}, pred="said").results.rows == 300
    assert "pred=" in said(evaluate(data=data, score="confidence"))


def test_a_stream_keeps_the_truth_that_it_found():
    frame = pd.DataFrame({"label": FLAG, "probability": P, "y": Y})
    state = Evaluator("binary").update(data=frame[:295]).update(data=frame[295:])
    assert state.report()["roc_auc"].value == AUC


def test_a_guessed_score_of_words_is_passed_over(tmp_path):
    data = {"y_true": Y, "y_pred": FLAG, "confidence": np.where(SURE > 0.7, "high", "low")}
    for source in data, saved(data, tmp_path):
        assert "Not used: confidence" in said(evaluate(data=source))


@pytest.mark.parametrize("name", ["_id", "scores", "target", "file"])
def test_a_guess_that_holds_records_is_passed_over(name, tmp_path):
    records = [{"key": f"k{n}"} for n in range(300)]
    cells = [[record] for record in records] if name == "file" else records
    frame = pd.DataFrame({"y_true": Y, "y_pred": FLAG, "model": "one", name: cells})
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    for data in frame, pa.table(frame), tmp_path / "rows.jsonl":
        assert evaluate(data=data)["accuracy"].value == ACCURACY
        with pytest.raises(InputError):
            evaluate(data=data, pred="y_pred", score=name)


@pytest.mark.parametrize("more", [{"id": 5}, {"id": "first run"}, {"labels": ["cat", "dog"]}])
def test_an_entry_that_is_no_column_is_passed_over(more):
    assert evaluate(data={"y_true": Y, "y_pred": FLAG, **more})["accuracy"].value == ACCURACY


def test_of_two_scores_that_answers_do_not_need_neither_is_guessed():
    data = {"y_true": Y, "y_prob": P, "y_score": P - 0.5}
    assert "Not used: y_prob and y_score" in said(evaluate(data=data | {"y_pred": FLAG}))
    with pytest.raises(InputError, match="could be the score"):
        evaluate(data=data)


def test_one_message_asks_for_all_that_is_unnamed():
    with pytest.raises(InputError, match=r"truth=.*pred=.*grade=.correct"):
        evaluate(data={"a": Y, "b": FLAG, "correct": Y == FLAG})


@pytest.mark.parametrize("pair", [("neg", "pos"), ("N", "Y")])
def test_short_names_have_a_positive_class(pair):
    assert evaluate(np.array(pair)[Y], score=P)["roc_auc"].value == AUC


@pytest.mark.parametrize("task", [None, "multiclass"])
def test_a_stray_fraction_is_a_wrong_answer(task, tmp_path):
    truth = [12, 5, 140, 36] * 10
    data = {"truth": truth, "pred": [12, 2.5, *truth[2:]]}
    for source in data, saved(data, tmp_path):
        assert evaluate(data=source, task=task)["accuracy"].value == approx(39 / 40)


def test_a_stray_fraction_in_the_truth_is_named():
    truth = [1, 2.5, *[1, 2, 3] * 10]
    pred = [1, 2, *truth[2:]]
    with pytest.raises(InputError, match=r'2.5 at row 1.*task="regression"'):
        evaluate(truth, pred)
    assert evaluate(truth, pred, task="regression")["mae"].value == approx(0.5 / 32)


def test_fractions_beside_listed_classes_are_wrong_answers():
    report = evaluate([1, 2, 3] * 9, [1, 2.5, 3] * 9, labels=[1, 2, 3])
    assert report["accuracy"].value == approx(2 / 3)


def test_a_word_among_numbered_answers_is_wrong():
    assert evaluate([1, 2, 3, 3], [1, "two", 3, 3.0], task="multiclass")["accuracy"].value == 0.75


def test_normalizing_folds_case_and_punctuation_but_no_sign():
    truth = ["New York", "U.S.", "-1.5", "C#", "A-", "card_arrival"]
    pred = ["new  york.", "US", "1.5", "c", "a", "Card arrival?"]
    assert evaluate(truth, pred, normalize="case,punctuation")["accuracy"].value == 0.5
    assert evaluate(truth, [x.upper() for x in truth], normalize="case")["accuracy"].value == 1
    assert evaluate(["Cat", "dog"], ["CAT"] * 2, normalize="case", positive="Cat")["recall"] == 1
    with pytest.raises(InputError, match="case,punctuation"):
        evaluate(truth, pred, normalize="accents")


@pytest.mark.parametrize(
    ("theirs", "ours"), [("y_true", "truth"), ("y_pred", "pred"), ("sample_weight", "weight")]
)
def test_other_libraries_keywords_get_our_spelling(theirs, ours):
    for call in evaluate, Evaluator("binary").update:
        with pytest.raises(InputError, match=f"called {ours}="):
            call(**{theirs: Y})


def test_each_model_may_have_its_own_threshold():
    scores = {"old": P, "new": P / 2}
    report = evaluate(Y, score=scores, threshold={"new": 0.25})
    assert report["accuracy", "old"].value == report["accuracy", "new"].value == ACCURACY
    with pytest.raises(InputError, match="'old', 'new'"):
        evaluate(Y, score=scores, threshold={"newest": 0.25})


def test_ordered_categories_imply_an_ordinal_task():
    levels = ["low", "middle", "high"]
    truth, pred = RANDOM.integers(3, size=(2, 300))
    report = evaluate(*[pd.Categorical.from_codes(c, levels, ordered=True) for c in (truth, pred)])
    assert (report.results.task, report.results.labels) == ("ordinal", levels)
    kappa = sk.cohen_kappa_score(truth, pred, weights="quadratic")
    assert report["quadratic_kappa"].value == approx(kappa)


DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-03-01"])
SLICES = [DAYS, DAYS + pd.Timedelta("90min"), pd.Index([1, 2, 30]), pd.Index([*"xyz"])]
SLICES += [pd.CategoricalIndex([*"xyz"]), pd.Index([0.5, 1.5, None]), pd.Index([True, False, True])]


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    labels=st.sampled_from(["int8", "uint64", "float32", "bool", "Int64", "category", "str"]),
    by=st.sampled_from(SLICES),
)
def test_every_container_and_format_gives_the_same_report(labels, by, tmp_path_factory):
    frame = pd.DataFrame({"id": np.arange(300) // 3, "truth": Y, "pred": FLAG, "score": P})
    if labels in ("category", "str"):
        frame[["truth", "pred"]] = WORDS[frame[["truth", "pred"]]]
    frame = frame.astype({"truth": labels, "pred": labels}).assign(part=by[np.arange(300) % 3])
    folder = tmp_path_factory.mktemp("formats")
    frame.to_parquet(folder / "rows.parquet")
    frame.to_json(folder / "rows.jsonl", orient="records", lines=True, date_format="iso")
    table, whole = pa.table(frame), evaluate(data=frame, by="part")
    files = saved(frame, folder), folder / "rows.parquet", folder / "rows.jsonl"
    for data in (table, pl.from_arrow(table), table.to_pydict(), *files):
        samples.assert_same(evaluate(data=data, by="part"), whole)


NAMES = ["label", "y_true", "y", "pred", "score", "confidence", "id", "model", "p0", "p1", "logits"]
CELLS = [[0, 1], [0, 1, 2], [0.1, 0.6, 0.95], ["a", "b"], [0, 1, None], [-100, 0, 1], [1, "x", 2.5]]
CELLS += [
    [["a"], ["a", "b"], []],
    [[0, 1], [1, 0]],
    [[0.2, 0.8], [0.7, 0.3]],
    [True, False],
    [None],
]
OPTIONS = [{}, {}, {"missing": "drop"}, {"missing": "wrong"}, {"ignore": -100}, {"split": ";"}]
OPTIONS += [{"task": task} for task in ("binary", "multiclass", "multilabel", "regression")]
OPTIONS += [{"mistakes": 2}, {"normalize": "case"}]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    kinds=st.dictionaries(st.sampled_from(NAMES), st.sampled_from(CELLS), min_size=2, max_size=5),
    options=st.sampled_from(OPTIONS),
    rows=st.sampled_from([1, 3, 40]),
    seed=st.integers(0, 3),
)
def test_any_table_gives_a_report_or_a_refusal(kinds, options, rows, seed):
    random = np.random.default_rng(seed)
    data = {n: [own[i] for i in random.integers(len(own), size=rows)] for n, own in kinds.items()}
    with suppress(InputError):
        assert evaluate(data=data, **options).results.rows > 0


FEATURE = RANDOM.random(300)


@pytest.mark.parametrize(
    "columns",
    [
        {"prediction_label": FLAG, "prediction_score": SURE},
        {"prediction_label": FLAG, "prediction_score": SURE, "probability": FEATURE},
        {"prediction_label": FLAG, "prediction_score": SURE, "prediction": 1 - FLAG},
        {"predict": FLAG, "p0": 1 - P, "p1": P, "estimate": FEATURE},
        {".pred_class": FLAG, ".pred_0": 1 - P, ".pred_1": P, "forecast": FEATURE},
        {"rawPrediction": P, "probability": P, "prediction": FLAG, "prob": FEATURE},
    ],
)
def test_a_tool_s_own_columns_win_over_features(columns):
    report = evaluate(data={"target": Y, "score": FEATURE} | columns)
    assert (report["roc_auc"].value, report["accuracy"].value) == (AUC, ACCURACY)
    assert "score" in said(report).partition("Not used")[2]


def test_a_forecaster_s_truth_wins_over_a_feature():
    data = {"ds": np.arange(300), "y": SURE, "target": FEATURE, "yhat": P}
    assert evaluate(data=data)["mae"].value == approx(abs(P - SURE).mean())


@pytest.mark.parametrize(
    ("label", "indexed"), [(Y * 1.0, "indexedLabel"), (PETS[Y], "label_index"), (Y + 1, "labelIdx")]
)
def test_predictions_follow_the_labels_that_an_indexer_renumbered(label, indexed, tmp_path):
    data = {"label": label, indexed: 1.0 - Y, "prediction": 1.0 - FLAG}
    for source in data, saved(data, tmp_path):
        report = evaluate(data=source)
        assert (report.results.truth, report["accuracy"].value) == (indexed, ACCURACY)
    runs = {name: data | {"id": np.arange(300)} for name in ("old", "new")}
    assert compare(runs)["accuracy", "new"].value == ACCURACY


def test_a_named_truth_is_not_renumbered_and_nor_is_one_that_the_answers_follow():
    report = evaluate("label", data={"label": Y, "indexedLabel": 1 - Y, "prediction": 1 - FLAG})
    assert 1 - report["accuracy"].value == ACCURACY and 'truth="indexedLabel"' in said(report)
    data = {"label": Y, "indexedLabel": 1 - Y, "predictedLabel": FLAG}
    assert evaluate(data=data)["accuracy"].value == ACCURACY
    assert evaluate(data=data | {"prediction": FLAG}).results.truth == "indexedLabel"
    data = {"label": Y + 5, "label_index": 1 - Y, "prediction": FLAG + 5}
    assert evaluate(data=data)["accuracy"].value == ACCURACY


def test_a_column_that_slices_is_not_reinterpreted():
    nixtla = {"unique_id": np.arange(300) // 6, "ds": np.arange(300) % 6, "y": P, "Net": P + 1}
    report = evaluate(data=nixtla | {"step": np.arange(300) % 6}, by="step")
    assert [model.name for model in report.results.models] == ["Net"]
    data = {"gold": Y, "pred": FLAG, "label": RANDOM.permutation(Y), "score": FEATURE}
    assert "roc_auc" not in evaluate(data=data, by=["label", "score:3"])
    assert evaluate(data={"label": Y, "pred": FLAG}, by="label")["accuracy"].value == ACCURACY
    data = {"label": Y, "pred": FLAG, "target": PETS[RANDOM.permutation(Y)]}
    assert evaluate(data=data, by="target")["accuracy"].value == ACCURACY


@pytest.mark.parametrize(
    ("data", "auc"),
    [
        ({"truth": Y, "score": FEATURE, ".pred_0": 1 - P, ".pred_1": P}, AUC),
        ({"truth": Y, "probability": FEATURE, "predict": FLAG, "p0": 1 - P, "p1": P}, AUC),
        ({"truth": Y, "score": FEATURE, "prediction_label": FLAG}, None),
        ({"truth": Y, "score": P, "prediction_label": FLAG}, AUC),
        ({"truth": Y, "score": P, "0": FEATURE, "1": 1 - FEATURE}, AUC),
        ({"truth": Y, "score": P, "p0": FEATURE, "p1": 1 - FEATURE}, AUC),
    ],
)
def test_a_feature_gives_way_to_a_tools_columns_and_a_score_does_not(data, auc):
    for report in (
        evaluate(data=data),
        Evaluator("binary").update(data=data).update(data=data).report(),
    ):
        assert report.scalars().get("roc_auc") == auc


@pytest.mark.parametrize("overridden", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("cut", [0.75, 0.85])
def test_a_named_score_is_changed_only_on_proof(overridden, cut):
    data = samples.binary(3000, rate=0.5, gap=2)
    truth, score = data["y"], 0.5 + data["a"] / 2
    pred = (score >= cut) ^ (np.random.default_rng(1).random(3000) < overridden)
    want = approx(sk.roc_auc_score(truth, score))
    assert evaluate(truth, pred, score=score)["roc_auc"].value == want
    if overridden < 0.1:
        state = Evaluator("binary")
        for rows in np.array_split(np.arange(3000), 50):
            state.update(truth[rows], pred[rows], score=score[rows])
        assert state.report()["roc_auc"].value == want


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.95])
def test_a_confidence_is_known_however_common_the_positives_are(rate):
    data = samples.binary(1000, rate=rate)
    truth, flag = data["y"], data["a"] > 0.5
    report = evaluate(truth, flag, score=np.where(flag, data["a"], 1 - data["a"]))
    assert report["roc_auc"].value == approx(sk.roc_auc_score(truth, data["a"]), abs=1e-3)


@pytest.mark.parametrize(
    "pair",
    [
        ("not_fraud", "fraud"),
        ("Non-Toxic", "Toxic"),
        ("NoChurn", "Churn"),
        ("nonspam", "spam"),
        ("is_not_fraud", "is_fraud"),
        ("tested_negative", "tested_positive"),
        ("1:no", "2:yes"),
        (0, 255),
    ],
)
def test_a_negation_and_0_beside_255_are_the_negative_class(pair):
    common = np.arange(300) % 4 > 0
    truth, pred = np.array(pair)[common * 1], np.array(pair)[FLAG]
    assert evaluate(truth, pred).results.positive == pair[1]
    state, order = Evaluator("binary"), Y.argsort()
    for rows in np.array_split(order, 5):
        state.update(np.array(pair)[Y][rows], score=P[rows])
    assert state.report()["roc_auc"].value == AUC


def test_a_negation_of_something_else_says_nothing():
    with pytest.raises(InputError, match="positive="):
        evaluate(np.array(["not_sure", "cat"])[Y], score=P)


def test_numbered_labels_of_a_pipeline_meet_a_numbered_truth(tmp_path):
    data = {"target": Y, "label": np.array(["LABEL_0", "LABEL_1"])[FLAG], "score": SURE}
    for source in data, saved(data, tmp_path):
        report = evaluate(data=source)
        assert (report["roc_auc"].value, report["accuracy"].value) == (AUC, ACCURACY)
    assert evaluate([0, 1, 2], ["LABEL_0", "LABEL_1", "LABEL_1"])["accuracy"] == approx(2 / 3)
    assert evaluate(data["label"], data["label"]).results.positive == "LABEL_1"


def test_h2o_names_a_class_below_zero_with_its_sign():
    data = {"truth": 2 * Y - 1, "predict": 2 * FLAG - 1, "p-1": 1 - P, "p1": P}
    assert evaluate(data=data)["roc_auc"].value == AUC


def test_mllib_s_vectors_in_a_pandas_frame_are_scores():
    vectors = pytest.importorskip("pyspark.ml.linalg").Vectors
    column = [vectors.dense(1 - p, p) for p in P[:-1]] + [
        vectors.sparse(2, [0, 1], [1 - P[-1], P[-1]])
    ]
    frame = pd.DataFrame({"label": Y * 1.0, "prediction": FLAG * 1.0})
    frame["probability"] = frame["features"] = pd.Series(column, dtype=object)
    assert evaluate(data=frame)["roc_auc"].value == AUC


@pytest.mark.parametrize("pair", [["-0.5", "False"], [-0.5, False]])
@pytest.mark.parametrize("choices", [1, 2, 4])
@pytest.mark.parametrize("target", [str, int])
def test_a_log_of_choices_offers_its_grade(pair, choices, target, tmp_path):
    rows = {"doc_id": range(40), "target": [target(i % 2) for i in range(40)]}
    rows |= {"filtered_resps": [[pair] * choices] * 40, "acc": np.arange(40) % 4 > 0}
    pd.DataFrame(rows).to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    with pytest.raises(InputError, match='grade="acc"'):
        evaluate(data=tmp_path / "log.jsonl")
    assert evaluate(data=tmp_path / "log.jsonl", grade="acc")["grade"].value == 0.75


def test_a_typed_true_is_ignored_in_a_column_of_booleans(tmp_path):
    frame = pd.DataFrame({"y_true": [True, False, False], "y_pred": [False, False, True]})
    frame.to_parquet(tmp_path / "rows.parquet")
    for data in frame, tmp_path / "rows.parquet", saved(frame, tmp_path):
        assert evaluate(data=data, ignore="True").results.rows == 2


@pytest.mark.parametrize("score", [SURE, (Y == FLAG) * 1.0])
def test_a_saved_stream_remembers_what_its_score_is(score, tmp_path):
    Evaluator("binary").update(Y[:298], FLAG[:298], score=score[:298]).save(tmp_path / "x.tally")
    state = Evaluator.load(tmp_path / "x.tally").update(Y[298:], FLAG[298:], score=score[298:])
    samples.assert_same(state.report(), evaluate(Y, FLAG, score=score))


@pytest.mark.parametrize("name", ["indexed", "class_idx", "indexedLabel"])
def test_a_renumbering_of_any_usual_name_says_what_its_numbers_are(name):
    data = {"label": Y * 1.0, name: 1.0 - Y, "prediction": 1.0 - FLAG}
    report = evaluate(data=data)
    assert report["accuracy"].value == ACCURACY
    assert f"{name} renumbers label (0 is 1, 1 is 0)." in said(report)
    with pytest.raises(InputError, match=f'positive=1 could mean either. Pass truth="{name}"'):
        evaluate(data=data, positive=1)
    assert evaluate(name, data=data, positive=0)["recall"] == approx(sk.recall_score(Y, FLAG))


def test_a_named_truth_gets_a_hint_at_the_label_that_renumbers_it():
    report = evaluate("survived", data={"survived": Y, "label": 1 - Y, "prediction": 1 - FLAG})
    assert 'pass truth="label"' in said(report)


@pytest.mark.parametrize("pattern", ["confidence({})", "P (label={})"])
def test_classes_in_brackets_name_scores(pattern):
    words, noise = np.array(["no", "yes"]), np.random.default_rng(1).random(300)
    data = {"score": noise, "label": words[Y], "prediction(label)": words[FLAG]}
    data |= {pattern.format("no"): 1 - P, pattern.format("yes"): P}
    assert evaluate(data=data)["roc_auc"].value == AUC


def test_a_vague_name_is_no_truth_if_the_predictions_fit_another_column():
    width, price, noise = np.random.default_rng(0).normal([[5], [50], [0]], 4, (3, 300))
    data = {".pred": price + noise / 4, "price": price, "y": width}
    with pytest.raises(InputError, match=r"Any of 'price', 'y' could be the truth"):
        evaluate(data=data)
    assert evaluate("price", data=data)["r2"].value > 0.9
    assert evaluate(data=data | {"price": price + 99})["r2"].value < -1
    assert evaluate(data=data | {"y": price + noise})["r2"].value > 0.5


@pytest.mark.parametrize("names", [["V2", "V3", "V4"], ["column_2", "column_3", "column_4"]])
def test_labels_say_what_numbered_columns_are(names):
    random = np.random.default_rng(0)
    truth, scores = random.integers(3, size=90), random.dirichlet([1, 1, 1], 90)
    data = {"first": truth, **dict(zip(names, scores.T, strict=True))}
    with pytest.raises(InputError, match="pass labels="):
        evaluate("first", score=",".join(names), data=data)
    report = evaluate("first", score=",".join(names), data=data, labels=[0, 1, 2])
    assert report["log_loss"] == approx(sk.log_loss(truth, scores))


def test_the_id_of_a_resample_is_no_cluster():
    rows = {"id": np.repeat(["Repeat1", "Repeat2", "Repeat3"], 100), ".row": np.arange(300) % 100}
    data = rows | {"truth": np.tile(P[:100], 3), ".pred": P}
    samples.assert_same(evaluate(data=data), evaluate(data=data, cluster=".row"))
