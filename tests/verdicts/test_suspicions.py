"""Each sign of misread columns fires where it should, and not otherwise."""

import numpy as np
import pytest
from samples import binary, codes, multiclass

from fourfold import InputError, evaluate


def said(report, code):
    return " ".join(finding.message for finding in report.findings if finding.code == code)


def answers(truth, right, classes, seed=0):
    random = np.random.default_rng(seed)
    return np.where(
        random.random(len(truth)) < right, truth, random.integers(classes, size=len(truth))
    )


Y = np.arange(600) % 6


@pytest.mark.parametrize(
    "arguments",
    [
        {"truth": Y, "pred": Y},
        {"truth": Y < 2, "score": 0.4 - Y / 20},
        {"truth": Y + 0.5, "pred": Y + 0.5},
        {"truth": np.eye(6)[Y] + np.eye(6)[Y - 1], "pred": np.eye(6)[Y] + np.eye(6)[Y - 1]},
    ],
    ids=["labels", "ranking", "quantities", "tags"],
)
def test_a_perfect_result_on_many_rows_suggests_a_leak(arguments):
    assert "leak" in said(evaluate(**arguments), "perfect")
    assert "perfect" not in codes(evaluate(**{name: v[:30] for name, v in arguments.items()}))


def test_one_mistake_or_one_answer_is_no_leak():
    assert "perfect" not in codes(evaluate(Y, np.r_[1, Y[1:]]))
    assert "perfect" not in codes(evaluate(np.arange(600) < 3, np.arange(600) < 3))


@pytest.mark.parametrize(
    "mapping",
    [[1, 2, 3, 4, 5, 0], [1, 0, 2, 3, 4, 5], [1, 2, 3, 4, 5, 6]],
    ids=["rotated", "two swapped", "counted from 1"],
)
def test_classes_numbered_another_way_are_found(mapping):
    report = evaluate(Y, np.array(mapping)[answers(Y, 0.95, 6)], task="multiclass")
    assert f"{np.mean(answers(Y, 0.95, 6) == Y):.1%} of rows right" in said(report, "mixed-up")
    assert report.results.highlights[0].code == "mixed-up"


def test_inverted_answers_on_a_rare_class_are_found_but_eager_ones_are_not():
    data = binary(5000, rate=0.05, gap=3)
    assert "mixed-up" in codes(evaluate(data["y"], data["a"] < 0.5))
    assert "mixed-up" not in codes(evaluate(data["y"], data["a"] > 0.0001))
    assert "mixed-up" not in codes(evaluate(data["y"], np.ones(5000, int)))


@pytest.mark.parametrize(("rows", "classes"), [(30, 2), (30, 10), (200, 3), (1000, 300)])
def test_poor_models_are_not_called_mixed_up(rows, classes):
    truth = np.arange(rows) % classes
    for seed in range(40):
        pred = answers(truth, seed % 2 * 0.3, classes, seed)
        assert "mixed-up" not in codes(evaluate(truth, pred, task="multiclass"))


@pytest.mark.parametrize("given", [False, True])
def test_swapped_score_columns_are_found(given):
    data = multiclass(1000)
    pred = data["a"] if given else None
    assert "mixed-up" not in codes(evaluate(data["y"], pred, score=data["pa"]))
    report = evaluate(data["y"], pred, score=data["pa"][:, [1, 0, 2, 3]])
    assert "columns seem swapped" in said(report, "mixed-up")
    mended = evaluate(
        data["y"], pred, score=data["pa"][:, [1, 0, 2, 3]], labels=["c1", "c0", "c2", "c3"]
    )
    assert "mixed-up" not in codes(mended)


def test_the_opening_says_when_a_useless_model_may_only_be_misread():
    data, many = binary(2000, rate=0.3, gap=3), multiclass(1000)
    truth, good, useless = data["y"], (data["a"] > 0.5) * 1, np.arange(2000) % 2
    doubted = {
        "the classes seem mixed up": evaluate(255 * truth, {"a": good, "b": useless}),
        "the score points the wrong way": evaluate(truth, score=1 - data["a"]),
        "the score columns seem swapped": evaluate(many["y"], score=many["pa"][:, [1, 2, 3, 0]]),
    }
    for why, report in doubted.items():
        assert report.results.answer.endswith(f", but {why}, so check that first.")
        assert not report.require("beats-baseline")
    for pred in useless, {"a": good, "b": 255 * good}:
        assert "check that" not in evaluate(truth, pred).results.answer


def test_two_swapped_columns_are_not_blamed_on_the_positive_class():
    data = binary()
    swapped = evaluate(data["y"], score=np.column_stack([data["a"], 1 - data["a"]]))
    assert "swapped" in said(swapped, "inverted-score")
    assert "positive class" in said(evaluate(data["y"], score=1 - data["a"]), "inverted-score")


@pytest.mark.parametrize("marker", [-1, 255])
def test_a_marker_that_no_model_predicts_is_named(marker):
    truth, pred = np.where(Y == 5, marker, Y), answers(Y, 0.9, 5) % 5
    assert f"ignore={marker}" in said(evaluate(truth, pred), "unlabelled")
    assert "unlabelled" not in codes(evaluate(truth, {"a": pred, "b": np.r_[marker, pred[1:]]}))
    assert "unlabelled" not in codes(evaluate(truth, pred, ignore=marker))


def test_a_marker_never_takes_a_column_of_scores():
    with pytest.raises(InputError, match="ignore=255"):
        evaluate([0, 1, 255] * 9, score=np.eye(3)[[0, 1, 1] * 9])
    with pytest.raises(InputError, match="ignore=-1"):
        evaluate([0, 1, -1] * 9, logits=np.eye(3)[[0, 1, 1] * 9])
    assert evaluate([0, 1, -1] * 9, score=np.eye(3)[[1, 2, 0] * 9])["accuracy"] == 1


def test_minus_one_of_two_classes_is_a_class():
    assert "unlabelled" not in codes(evaluate([-1, 1] * 30, [1] * 60))


@pytest.mark.parametrize(
    "tags", [["a,b", "a", "b,c", "c"], ["x|y", "y|z", "x|z"], ["p; q", "p", "q"]]
)
def test_lists_of_tags_are_remarked_on(tags):
    assert "split=" in said(evaluate(tags * 9, tags[::-1] * 9), "listed-tags")


def test_names_with_commas_are_not_tags():
    cities = ["Paris, France", "Lyon, France", "Rome, Italy", "Oslo"] * 9
    assert "listed-tags" not in codes(evaluate(cities, cities[::-1]))


def test_order_is_suggested_where_mistakes_fall_on_neighbours():
    near = np.clip(Y + np.random.default_rng(0).integers(-1, 2, 600), 0, 5)
    assert "ordinal" in said(evaluate(Y, near), "looks-ordinal")
    assert "looks-ordinal" not in codes(evaluate(Y, near, task="ordinal"))
    for classes in (3, 4, 10):
        truth = np.arange(3000) % classes
        assert "looks-ordinal" not in codes(evaluate(truth, answers(truth, 0.6, classes)))


@pytest.mark.parametrize(
    ("classes", "separator"),
    [
        (["['a', 'b']", "['b']", "['c', 'a']"], ","),
        (["['p' 'q']", "['r' 's']", "['p' 's']"], " "),
        (["[0 2 1]", "[1]", "[]"], " "),
        (["[0, 10]", "[11, 20]", "[21, 30]"], None),
        (["[CLS]", "[SEP]", "[PAD]"], None),
    ],
)
def test_printed_lists_are_remarked_on_with_a_remedy_that_works(classes, separator):
    matches = [
        finding
        for finding in evaluate(classes * 9, classes * 9).findings
        if finding.code == "listed-tags"
    ]
    assert bool(matches) == bool(separator)
    if separator:
        assert f'split="{separator}"' in matches[0].message
        assert evaluate(classes * 9, classes * 9, split=separator).results.task == "multilabel"


def test_twin_classes_and_uneven_numbers_suggest_no_order():
    wrong = np.random.default_rng(0).random(600) < 0.3
    assert "looks-ordinal" not in codes(evaluate(Y, np.where(wrong, Y ^ 1, Y)))
    near, numbers = np.where(wrong, abs(Y - 1), Y), np.array([0, 3, 5, 7, 8, 20])
    assert "looks-ordinal" in codes(evaluate(Y, near))
    assert "looks-ordinal" not in codes(evaluate(numbers[Y], numbers[near]))
