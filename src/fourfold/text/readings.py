"""What was decided about the columns, where the caller did not say."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.columns.coded import Label
from fourfold.errors import ON_COMMAND_LINE, option
from fourfold.text.phrasebook import wording
from fourfold.wording import shown, some

_CONFIDENCE = "it is taken for the confidence in the predicted class, as"


def _left_out(column: str, why: str) -> str:
    return f"The column {shown(column)} is left out: {why}."


@wording("left-out:regression")
def _in_regression(column: str) -> str:
    return _left_out(column, "a regression has no scores")


@wording("left-out:classes")
def _beside_classes(column: str) -> str:
    return _left_out(column, f"{_CONFIDENCE} there are more than two classes")


@wording("left-out:confidence")
def _unconverted(column: str) -> str:
    return _left_out(
        column, "it is the confidence in each answer, and these give no chance of one class"
    )


@wording("left-out:grade")
def _grade(column: str) -> str:
    return _left_out(column, "it is 1 just where the answer is right, so it is a grade")


@wording("confidence")
def _confidence(column: str) -> str:
    return (
        f"The column {shown(column)} is the confidence in each answer, and is converted to the "
        "chance of a class."
    )


@wording("lone-confidence")
def _lone_confidence(column: str) -> str:
    return (
        f"The column {shown(column)} is never low, so it may be the confidence in each answer: "
        f"if so, name those with {option('pred')}."
    )


@wording("ids-unpaired")
def _unpaired(column: str) -> str:
    return f"The ids in {shown(column)} do not pair the runs: {option('on', column)} says why."


@wording("chance-of")
def _chance_of(column: str, label: Label) -> str:
    return (
        f"The column {shown(column)} is the chance of {shown(label)}, the answer where it is high."
    )


@wording("unused")
def _unused(columns: Sequence[str]) -> str:
    return f"Not used: {some(columns)}."


@wording("repeats:clusters")
def _clusters(column: str) -> str:
    off = option("cluster", "none") if ON_COMMAND_LINE.get() else option("cluster", False)
    return f"Ids repeat in {shown(column)}, and intervals allow for that ({off} turns it off)."


@wording("repeats:few")
def _few_ids(column: str) -> str:
    return (
        f"Ids repeat in {shown(column)}, but are too few to be clusters: intervals treat rows as "
        "independent."
    )


@wording("paired")
def _paired(column: str) -> str:
    return f"Runs are paired by {shown(column)}."


@wording("one-hot")
def _one_hot(column: str) -> str:
    return f"{shown(column)} is one-hot: each row has one class."


@wording("items")
def _items(masks: bool, axis: int) -> str:
    return f"Each {'pixel' if masks else 'position'} of each item is a row."
