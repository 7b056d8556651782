"""Tokens, masks, one-hot truth, tags and grades give what their plain rows give."""

import itertools
import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from samples import assert_same
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from fourfold import Evaluator, InputError, evaluate


def labelled(shape, classes=4, void=-100):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=shape)
    logits = random.normal(size=(*shape, classes)) + 2 * np.eye(classes)[truth]
    return np.where(random.random(shape) < 0.2, void, truth), logits


def plain(truth, void=-100, **columns):
    kept = truth != void
    cluster = kept.nonzero()[0]
    return evaluate(truth[kept], **{k: v[kept] for k, v in columns.items()}, cluster=cluster)


def figures(report, names=("accuracy", "f1_macro", "roc_auc", "log_loss")):
    found = [report[name] for name in names if name in report]
    return approx([end for own in found for end in (own.value, own.low, own.high)])


@pytest.mark.parametrize("shape", [(30, 9), (19, 9), (24, 5, 6)])
def test_leading_axes_are_rows_and_the_first_is_the_cluster(shape):
    truth, logits = labelled(shape)
    want = figures(plain(truth, logits=logits))
    report = evaluate(truth, logits=logits, ignore=-100)
    assert figures(report) == want.expected
    assert figures(evaluate(truth, logits=np.moveaxis(logits, -1, 1), ignore=-100)) == want.expected
    assert f"{(truth == -100).sum()}" in " ".join(report.results.setup)
    state = Evaluator("multiclass", ignore=-100)
    for start in range(0, shape[0], 4):
        state.update(truth[start : start + 4], logits=logits[start : start + 4])
    assert figures(state.report()) == want.expected


@pytest.mark.parametrize("side", [8, 130, 512])
@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_masks_give_the_iou_of_their_pixels(side, dtype, tmp_path):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=(20, side, side)).astype(dtype)
    pred = np.where(truth == np.roll(truth, 1), 0, truth)
    truth[1:, 0], truth[3], pred[5, 1] = 255, 255, 3  # labels that the first item lacks
    report, kept = evaluate(truth, pred, ignore=255), truth != 255
    want = plain(truth, 255, pred=pred)
    assert (report.results.rows, figures(report)) == (kept.sum(), figures(want).expected)
    table = np.bincount(4 * truth[kept].astype(int) + pred[kept], minlength=16).reshape(4, 4)
    iou = table.diagonal() / (table.sum(0) + table.sum(1) - table.diagonal())
    assert report["iou_macro"].value == approx(iou[:3].mean())
    Evaluator("multiclass", ignore=255).update(truth[:7], pred[:7]).save(tmp_path / "x.tally")
    state = Evaluator.load(tmp_path / "x.tally").update(truth[7:], pred[7:])
    assert_same(state.report(), report)


def test_a_value_for_each_item_covers_its_rows():
    truth, logits = labelled((30, 130, 130), void=0)
    pred, site = logits.argmax(-1), np.arange(30) % 2
    report = evaluate(truth, pred, by={"site": site}, cluster=False)
    assert report.get("accuracy", slice={"site": 1}).value == approx((truth == pred)[1::2].mean())
    assert "clusters" not in report.results.setup[0]


def test_one_channel_of_logits_is_binary():
    truth, logits = labelled((4, 5, 6), classes=2, void=0)
    report = evaluate(truth, logits=logits[:, None, :, :, 1])
    assert report["roc_auc"].value == approx(
        sk.roc_auc_score(truth.ravel(), logits[..., 1].ravel())
    )


def test_two_readings_of_the_shapes_need_the_class_axis():
    truth, logits = labelled((30, 4), void=0)
    with pytest.raises(InputError, match=r"class_axis=-1.*class_axis=1"):
        evaluate(truth, logits=logits)
    want = np.mean(truth == logits.argmax(-1))
    assert evaluate(truth, logits=logits, class_axis=-1)["accuracy"].value == approx(want)
    assert evaluate(truth, logits=logits.swapaxes(1, 2), class_axis=1)["accuracy"] == approx(want)


@pytest.mark.parametrize("shape", [(200,), (20, 10)])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", ["pred", "logits", "lone"])
def test_padding_is_refused_unless_it_is_ignored(shape, classes, form):
    truth, logits = labelled(shape, classes)
    if form == "lone" and classes > 2:
        return
    columns = {"logits": logits} if form == "logits" else {"pred": logits.argmax(-1)}
    columns = {"pred": softmax(logits, -1)[..., 1]} if form == "lone" else columns
    with pytest.raises(InputError, match="ignore=-100"):
        evaluate(truth, **columns)
    want = np.mean((truth == logits.argmax(-1))[truth != -100])
    if len(shape) == classes == 2 and form != "logits":  # these could be partly known tags too
        with pytest.raises(InputError, match=r'task="multilabel".*task="binary"'):
            evaluate(truth, **columns, ignore=-100)
        columns["task"] = "binary"
    assert evaluate(truth, **columns, ignore=-100)["accuracy"].value == approx(want)


def test_an_ignored_row_may_hold_anything():
    report = evaluate(["a", "?", "b"], score=[0.2, np.nan, 0.9], positive="b", ignore="?")
    assert (report.results.rows, report["roc_auc"].value) == (2, 1)
    assert evaluate([-100, 1, 2], [-100, 1, 1], labels=[-100, 1, 2]).results.rows == 3


def test_a_matrix_of_0_and_1_is_multilabel_unless_the_task_says_otherwise():
    truth, pred = np.random.default_rng(0).integers(2, size=(2, 30, 5))
    assert evaluate(truth, pred).results.task == "multilabel"
    assert evaluate(truth, pred, task="binary")["accuracy"].value == approx(np.mean(truth == pred))


@pytest.mark.parametrize("shape", [(60,), (20, 3, 5)])
def test_one_hot_truth(shape):
    truth, logits = labelled(shape, void=0)
    hot, proba = np.eye(4)[truth], softmax(logits, -1)
    want = figures(evaluate(truth, score=proba)).expected
    assert figures(evaluate(hot, score=proba)) == figures(evaluate(hot, proba)).expected == want
    assert figures(evaluate(np.moveaxis(hot, -1, 1), score=np.moveaxis(proba, -1, 1))) == want
    with pytest.raises(InputError, match=r'task="multiclass".*task="multilabel"'):
        evaluate(hot, logits=logits)
    assert figures(evaluate(hot, logits=logits, task="multiclass")) == want
    assert evaluate(hot, logits=logits, task="multilabel", class_axis=-1).results.rows == truth.size


def test_one_hot_columns_keep_their_names():
    truth, logits = labelled((60,), void=0)
    hot = pd.DataFrame(np.eye(4)[truth], columns=[*"dcba"])
    report = evaluate(hot, score=softmax(logits, -1))
    assert report.get("recall", label="d").value == approx(
        np.mean(logits.argmax(1)[truth == 0] == 0)
    )


def test_lists_that_line_up_are_tokens():
    truth = [["O", "O", "PER"], ["LOC"], ["O", "PER"]]
    pred = [["O", "PER", "PER"], ["LOC"], ["O", "O"]]
    assert evaluate(truth, pred)["accuracy"].value == approx(4 / 6)


def test_a_list_of_one_is_that_answer():
    assert evaluate([*"abca"], [["a"], ["b"], ["c"], ["x"]])["accuracy"].value == 0.75
    with pytest.raises(InputError, match=r"resps\[0\]"):
        evaluate(data=(data := {"gold": [*"ab"], "resps": [["a", "b"], ["b", "b"]]}), pred="resps")
    assert evaluate(data=data, pred="resps[0]")["accuracy"].value == 1


TAGS = [["cat", "dog"], [], ["eel"], ["dog"], ["cat", "eel", "dog"], ["owl"]] * 5
GUESSED = [["dog", "cat"], ["eel"], ["eel"], [], ["cat"], ["owl", "dog"]] * 5


def test_tags_in_every_form(tmp_path):
    binarize = MultiLabelBinarizer().fit(TAGS).transform
    want = approx(sk.f1_score(binarize(TAGS), binarize(GUESSED), average="macro"))
    lists = {"truth": TAGS, "pred": GUESSED}
    frame = pd.DataFrame(lists)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for data in lists, frame, frame.map(set), pl.DataFrame(lists), *tmp_path.iterdir():
        report = evaluate(data=data)
        assert (report["f1_macro"].value, report["accuracy"].value) == (want, approx(1 / 3))
    for text, split in (
        (frame.map(";".join), ";"),
        (frame.map(str), ","),
        (frame.map(json.dumps), ","),
    ):
        text.to_csv(tmp_path / "t.csv", index=False)
        for data in text, tmp_path / "t.csv":
            assert evaluate(data=data, split=split)["f1_macro"].value == want
    state = Evaluator("multilabel").update([[]], [[]]).reset()
    for truth, pred in zip(TAGS, GUESSED, strict=True):
        state.update([truth], [pred]).save(tmp_path / "x.tally")
        state = Evaluator.load(tmp_path / "x.tally")
    assert state.report()["f1_macro"].value == want


def test_rows_without_any_tag_add_no_label():
    state = Evaluator("multilabel").update([set()], [set()])
    state._accumulator.state()
    assert state.update([{"a"}, {"b"}], [{"a"}, {"a"}]).report().results.labels == ["a", "b"]


def test_tags_beside_scores():
    hot = MultiLabelBinarizer().fit_transform(TAGS)
    score = np.random.default_rng(0).random(hot.shape)
    named = pd.DataFrame(score, columns=["p_cat", "p_dog", "p_eel", "p_owl"]).iloc[:, ::-1]
    for own in score, named:
        assert evaluate(TAGS, score=own)["roc_auc"].value == approx(sk.roc_auc_score(hot, score))


def test_lists_of_different_numbers_could_be_tags_or_tokens():
    truth, pred = [[3, 7], [1, 4]], [[7, 3], [1, 4]]
    with pytest.raises(InputError, match=r'task="multilabel".*task="multiclass"'):
        evaluate(truth, pred)
    assert evaluate(truth, pred, task="multilabel")["accuracy"].value == 1
    assert evaluate(truth, pred, task="multiclass")["accuracy"].value == 0.5


def test_grades_need_no_truth():
    passed = np.random.default_rng(0).random((40, 5)) < np.linspace(0, 1, 40)[:, None]
    log = {"question_id": np.arange(200) // 5, "exact_match": passed.ravel()}
    want = evaluate(grade="exact_match", data=log, cluster="question_id")["grade"]
    assert want.value == approx(passed.mean())
    stream = Evaluator("grade").update(grade=passed[:9]).update(grade=passed[9:]).report()
    for report in evaluate(grade="exact_match", data=log), evaluate(grade=passed), stream:
        assert (report["grade"].low, report["grade"].high) == approx((want.low, want.high))
    with pytest.raises(InputError, match="either"):
        evaluate(passed, grade=passed)


def ragged(sentences=30):
    truth, logits = labelled((sentences, 6), void=0)
    sizes = np.random.default_rng(1).integers(1, 7, sentences)
    inside = np.arange(6) < sizes[:, None]
    lists = [[row[:n].tolist() for row, n in zip(x, sizes, strict=True)] for x in (truth, logits)]
    return np.where(inside, truth, -100), logits, dict(zip("yz", lists, strict=True))


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_sentences_of_any_length_may_each_bring_their_logits(frame):
    truth, logits, rows = ragged()
    found = evaluate("y", logits="z", data=frame(rows))
    assert found.scalars() == approx(plain(truth, logits=logits).scalars())


def test_logits_must_be_as_long_as_their_sentence():
    rows = ragged()[2]
    rows["z"][3].append([0.0] * 4)
    with pytest.raises(InputError, match="At row 3, z is not as long"):
        evaluate("y", logits="z", data=rows)


def test_a_row_without_its_list_of_scores_is_missing():
    scores = pd.Series([[0.9, 0.1], None, [0.2, 0.8]])
    assert evaluate([0, 1, 1], score=scores, missing="drop").results.dropped == 1
    with pytest.raises(InputError, match="unequal"):
        evaluate([0, 1, 1], score=[[0.9, 0.1], [1.0], [0.2, 0.8]], missing="drop")


@pytest.mark.parametrize("cuts", [(0, 1, 3, 6), (0, 5, 6)])
def test_a_batch_may_be_one_token_long(cuts):
    truth, logits = labelled((30, 6))
    state = Evaluator("multiclass", ignore=-100)
    for start, stop in itertools.pairwise(cuts):
        state.update(truth[:, start:stop], logits=logits[:, start:stop])
    assert state.report().scalars() == approx(plain(truth, logits=logits).scalars())


def test_later_tokens_that_look_one_hot_stay_tokens():
    state = Evaluator("multiclass").update([[0, 1, 2], [2, 2, 0]], [[0, 1, 2], [2, 2, 0]])
    report = state.update([[0, 1], [1, 0]], [[0, 1], [0, 1]]).report()
    assert report["accuracy"] == approx(8 / 10)


def test_large_one_hot_masks_are_not_masks_of_two_classes():
    truth, pred = np.random.default_rng(0).integers(3, size=(2, 2, 100, 100))
    hot = (np.moveaxis(np.eye(3, dtype=np.uint8)[mask], -1, 1) for mask in (truth, pred))
    assert evaluate(*hot, task="multiclass")["accuracy"] == approx((truth == pred).mean())


def test_items_of_merged_evaluators_are_different_clusters():
    truth, logits = labelled((60, 5))
    logits[::3] *= -1
    parts = [
        Evaluator("multiclass", ignore=-100).update(
            truth[i : i + 3], logits=logits[i : i + 3], by=list("aab")
        )
        for i in range(0, 60, 3)
    ]
    merged, whole = parts[0].merge(*parts[1:]).report(), plain(truth, logits=logits)
    for name in ("accuracy", "roc_auc", "log_loss"):
        ours, theirs = merged[name], whole[name]
        assert ours == approx(theirs)
        assert ours.high - ours.low == approx(theirs.high - theirs.low, rel=0.2)


def test_true_tags_may_happen_to_be_equally_many():
    report = evaluate([[1, 2], [1, 3], [2, 3]], [[2, 1], [3], []])
    assert (report.results.task, report["accuracy"]) == ("multilabel", approx(1 / 3))


def test_an_ignored_class_keeps_its_column_of_probabilities():
    truth, logits = labelled((200,), void=0)
    found = evaluate(truth, score=softmax(logits, axis=1), ignore=0)
    assert found["accuracy"] == approx((logits.argmax(1) == truth)[truth != 0].mean())


HOT, MASKS = np.eye(3, dtype=int), np.zeros((2, 3, 4, 5), int)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"truth": MASKS, "pred": MASKS, "task": "multilabel"}, "class_axis=1"),
        ({"truth": HOT, "pred": HOT * [1, 1, 0], "task": "multiclass"}, "none or several"),
        ({"truth": [0, 1], "logits": (np.ones((2, 3)), np.ones((2, 5, 8)))}, r"logits\[0\]"),
        ({"truth": [[1, -100], [2]], "pred": [[1], [2]], "task": "multilabel"}, "among the tags"),
        ({"grade": [1, 0, -1], "ignore": -1}, "grades have none"),
        ({"truth": [0, 1, -1], "logits": [0.5, 1.0, 2.0]}, "ignore=-1"),
        ({"truth": [0.5, 1.5], "logits": [[0.5], [1.0]]}, "quantities as pred="),
    ],
)
def test_what_could_be_misread_is_refused(arguments, remedy):
    with pytest.raises(InputError, match=remedy):
        evaluate(**arguments)


def test_a_mistaken_token_is_listed_with_its_sentence(tmp_path):
    rows = {"id": ["s1", "s2"], "y": [[0, 1, 1], [2, 2]], "p": [[0, 1, 1], [2, 0]]}
    pd.DataFrame(rows).to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    (found,) = evaluate("y", "p", data=tmp_path / "log.jsonl", on="id", mistakes=3).results.mistakes
    assert (found.id, found.line, found.truth, found.pred) == ("s2", "line 2", 2, 0)


def test_the_label_to_ignore_may_be_an_array_of_no_axes():
    assert evaluate([0, 1, 9], [0, 1, 1], ignore=np.array(9))["accuracy"] == 1


def test_sentences_that_do_not_line_up_are_not_taken_for_tags():
    with pytest.raises(InputError, match="do not line up"):
        evaluate([["O", "O", "B"], ["O", "O"]], [["O", "B", "O"], ["B", "O", "O"]])
    assert evaluate([["a", "a"], ["b"], ["c"]], [["a"], ["b"], ["c", "a"]])["accuracy"] == 2 / 3


def test_a_missing_sentence_is_missing():
    truth, pred = [["a", "a"], None, ["b", "a"], ["b"]], [["a", "b"], None, None, ["b"]]
    with pytest.raises(InputError, match="no value"):
        evaluate(truth, pred)
    found = evaluate(truth, pred, missing="drop")
    assert (found["accuracy"], found.results.dropped) == (approx(2 / 3), 3)


def test_normalizing_cannot_shuffle_unnamed_columns():
    classes, scores = ["Zebra", "ant", "bee"], 0.1 + 0.7 * np.eye(3)
    with pytest.raises(InputError, match="labels="):
        evaluate(classes, score=scores, normalize="case")
    assert evaluate(classes, score=scores, normalize="case", labels=classes)["accuracy"] == 1
    assert evaluate(["Ant", "Bee", "Cat"], score=scores, normalize="case")["accuracy"] == 1


@pytest.mark.parametrize(("mark", "task"), [(-1, None), (255, None), (2, "multilabel")])
@pytest.mark.parametrize(("output", "filler"), [("pred", 1), ("pred", -1), ("score", np.nan)])
def test_an_ignored_cell_may_hold_anything(mark, task, output, filler):
    truth, guess = np.random.default_rng(0).integers(2, size=(2, 30, 4))
    truth[::3, 1] = mark
    known = truth != mark
    report = evaluate(truth, **{output: np.where(known, guess, filler)}, ignore=mark, task=task)
    each = [sk.f1_score(t[k], g[k]) for t, g, k in zip(truth.T, guess.T, known.T, strict=True)]
    assert (report.results.task, report["f1_macro"].value) == ("multilabel", approx(np.mean(each)))


def test_ignoring_a_class_makes_no_tags_of_tokens():
    truth, pred = np.random.default_rng(0).integers([[[3]], [[2]]], size=(2, 20, 16))
    with pytest.raises(InputError, match='task="binary"'):
        evaluate(truth, pred, ignore=2)
    report = evaluate(truth, pred, ignore=2, task="binary")
    assert report["accuracy"] == approx((truth == pred)[truth != 2].mean())


TARGETS = np.random.default_rng(0).poisson([5, 100, 1000], (200, 3))


@pytest.mark.parametrize("truth", [TARGETS, TARGETS + 0.5, TARGETS.reshape(20, 10, 3) + 0.5])
@pytest.mark.parametrize("task", [None, "regression"])
def test_several_targets_are_not_pooled(truth, task):
    means = np.broadcast_to(TARGETS.mean(axis=0), truth.shape)
    with pytest.raises(InputError, match="one target at a time"):
        evaluate(truth, means, task=task)
    assert evaluate(truth[..., 2], means[..., 2], task="regression")["r2"].value < 0.01
    assert evaluate(truth.ravel(), means.ravel(), task="regression")["r2"].value > 0.99


@pytest.mark.parametrize("size", [1, 2, 50])
@pytest.mark.parametrize(("level", "spread"), [([5, 100, 1000], 1), (0, [1, 1, 100]), (0, 1)])
def test_targets_show_in_batches_of_any_size(size, level, spread):
    truth = np.random.default_rng(0).normal(level, spread, (150, 3))
    state, is_one = Evaluator("regression"), (level, spread) == (0, 1)
    with nullcontext() if is_one else pytest.raises(InputError, match="one target at a time"):
        for batch in np.split(truth, 150 // size):
            state.update(batch, batch + 1)
    assert not is_one or state.report().results.rows == 450


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("shape", [(8, 96), (1, 40), (2, 24, 32)])
@pytest.mark.parametrize("levels", [np.r_[1000, np.zeros(20)], np.arange(321) * 37 % 100])
def test_many_targets_show_by_how_their_neighbours_differ(levels, shape, axis):
    truth = np.moveaxis(np.random.default_rng(0).normal(levels, 1, (*shape, len(levels))), -1, axis)
    with pytest.raises(InputError, match="one target at a time"):
        evaluate(truth, truth + 1)


@pytest.mark.parametrize("items", [1, 8])
def test_images_and_series_change_gradually_and_are_one_target(items):
    noise, x = np.random.default_rng(0).normal(size=(items, 48, 64)), np.arange(64)
    for field in 0 * x, x, 50.0 * (x > 20), 9 * np.sin(x * np.pi / 12), np.where(x < 40, x, -100):
        truth = np.where(field == -100, field, field + noise)
        assert evaluate(truth, truth + 1, ignore=-100)["mae"] == approx(1)


def test_one_long_sequence_among_padded_ones_is_one_target():
    truth = np.random.default_rng(0).normal(size=(40, 200, 2))
    truth[1:, 5:] = -100
    assert evaluate(truth, truth + 1, ignore=-100)["mae"] == approx(1)


def test_targets_show_when_single_items_are_merged():
    parts = [Evaluator("regression").update(row[None], row[None]) for row in TARGETS]
    with pytest.raises(InputError, match="one target at a time"):
        parts[0].merge(*parts[1:])


@pytest.mark.parametrize("size", [1, 2, 8])
def test_padded_sequences_and_overlapping_windows_are_one_target(size):
    random = np.random.default_rng(1)
    padded = np.where(
        np.arange(30) < random.integers(3, 31, (160, 1)), random.random((160, 30)), -100
    )
    wave = np.sin(np.arange(165) / 8)
    for truth in padded, np.lib.stride_tricks.sliding_window_view(wave, 6):
        state = Evaluator("regression", ignore=-100)
        for batch in np.split(truth, 160 // size):
            state.update(batch, batch + 1)
        assert state.report()["mae"] == approx(1)


def test_positions_of_one_target_are_pooled_when_the_task_says_so():
    truth, noise = np.random.default_rng(0).normal(size=(2, 30, 12))
    with pytest.raises(InputError, match='task="regression"'):
        evaluate(truth, truth + noise)
    assert evaluate(truth, truth + noise, task="regression")["mae"] == approx(abs(noise).mean())
    depth = np.arange(20.0)[:, None] + np.random.default_rng(0).random((4, 20, 20))
    assert evaluate(depth, depth + 1)["mae"] == approx(1)


@pytest.mark.parametrize("channels", [3, 6])
@pytest.mark.parametrize("shape", [(24, 4, 1), (24,)])
def test_a_logit_channel_that_is_predicted_is_a_class(channels, shape):
    truth, pred = np.tile([0, 0, 1, 1], shape), np.tile([0, 0, 1, 2], shape)
    logits, metrics = 5.0 * np.eye(channels)[pred], ["iou_macro", "f1_macro"]
    stream = Evaluator("multiclass", metrics=metrics).update(truth, logits=logits).report()
    for report in evaluate(truth, logits=logits, metrics=metrics), stream:
        assert (report["iou_macro"].value, report.results.labels) == (0.5, [0, 1, 2])
        assert report["f1_macro"] == approx(
            sk.f1_score(truth.ravel(), pred.ravel(), average="macro")
        )


@pytest.mark.parametrize(("vocabulary", "skill"), [(50, 12), (1000, 3), (4, 4)])
@pytest.mark.parametrize("output", ["logits", "pred"])
def test_next_token_answers_need_their_labels_shifted(vocabulary, skill, output):
    random = np.random.default_rng(0)
    tokens, logits = (
        random.integers(vocabulary, size=(40, 30)),
        random.normal(size=(40, 30, vocabulary)),
    )
    logits[:, :-1] += skill * np.eye(vocabulary)[tokens[:, 1:]]
    tokens[:, :8] = -100
    given = logits if output == "logits" else logits.argmax(-1)
    with pytest.raises(InputError, match=r"y_true\[:, 1:\] and \w+\[:, :-1\]"):
        evaluate(tokens, **{output: given}, ignore=-100, task="multiclass")
    report = evaluate(tokens[:, 1:], **{output: given[:, :-1]}, ignore=-100, task="multiclass")
    assert report["accuracy"] == approx((logits.argmax(-1)[:, 7:-1] == tokens[:, 8:]).mean())


def test_a_poor_tagger_is_not_taken_for_a_language_model():
    truth = np.random.default_rng(0).choice(3, (40, 30), p=[0.8, 0.1, 0.1])
    for pred in np.zeros_like(truth), (truth + 1) % 3:
        assert evaluate(truth, pred)["accuracy"] == approx((truth == pred).mean())


def test_grades_on_several_criteria_are_slices_and_no_rivals():
    log = dict(zip("fr", np.random.default_rng(0).random((2, 50)) ** [[3], [1]], strict=True))
    report = evaluate(grade="f,r", data=log)
    assert (len(report.results.models), "clusters" in report.results.setup[0]) == (1, True)
    for name, grades in log.items():
        assert report.get("grade", slice={"criterion": name}).value == approx(grades.mean())


def test_a_matrix_with_gaps_may_come_in_several_batches():
    state = Evaluator("multilabel", missing="drop")
    for _ in range(2):
        state.update([[1, 0], [None, 1], [0, 1]], [[1, 0], [1, 1], [1, 1]])
    assert (state.report().results.dropped, state.report()["accuracy"].value) == (2, 0.5)


@pytest.mark.parametrize("shifted", [False, True])
def test_short_answers_one_at_a_time_show_whether_labels_are_shifted(shifted):
    random = np.random.default_rng(0)
    tokens, logits = random.integers(50, size=(40, 11)), random.normal(size=(40, 11, 50))
    logits[:, :-1] += 12 * np.eye(50)[tokens[:, 1:]] * (random.random((40, 10, 1)) < 0.4)
    tokens, logits = (tokens[:, 1:], logits[:, :-1]) if shifted else (tokens, logits)
    state = Evaluator("multiclass")
    with nullcontext() if shifted else pytest.raises(InputError, match="Shift them"):
        for item in range(40):
            state.update(tokens[[item]], logits=logits[[item]])
    assert not shifted or state.report()["accuracy"].value > 0.3


def test_padding_that_is_not_ignored_hides_no_shift():
    tokens = np.random.default_rng(0).integers(1, 50, size=(100, 20)) * (np.arange(20) < 8)
    with pytest.raises(InputError, match="Shift them"):
        evaluate(tokens, np.roll(tokens, -1, axis=1), task="multiclass")


def test_the_shift_is_along_the_positions_where_classes_come_first():
    tokens = np.random.default_rng(0).integers(50, size=(40, 30))
    logits = np.eye(50)[np.roll(tokens, -1, axis=1)].transpose(0, 2, 1)
    with pytest.raises(InputError, match=r"logits\[:, :, :-1\]"):
        evaluate(tokens, logits=logits)
    assert evaluate(tokens[:, 1:], logits=logits[:, :, :-1])["accuracy"] == 1


@pytest.mark.parametrize("mark", [0.5, np.nan])
def test_a_fraction_or_a_gap_can_mark_unknown_tags(mark, tmp_path):
    truth, score, hidden = np.random.default_rng(0).random((3, 200, 3))
    truth, known = truth < score, hidden < 0.8
    areas = [
        sk.roc_auc_score(y[at], s[at]) for y, s, at in zip(truth.T, score.T, known.T, strict=True)
    ]
    marked = np.where(known, truth, mark)
    frame = pd.DataFrame(np.c_[marked, score], columns=["y_a", "y_b", "y_c", "p_a", "p_b", "p_c"])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    Evaluator("multilabel", ignore=mark).update(marked, score=score).save(tmp_path / "x.tally")
    for report in (
        evaluate(marked, score=score, ignore=mark),
        evaluate("y_*", score="p_*", data=tmp_path / "rows.csv", ignore=str(mark)),
        Evaluator("multilabel", ignore=mark).merge(Evaluator.load(tmp_path / "x.tally")).report(),
    ):
        assert (report.results.task, report["roc_auc"]) == ("multilabel", approx(np.mean(areas)))
