"""What was decided about the columns, where the caller did not say."""

from __future__ import annotations

from fourfold.errors import option
from fourfold.text.formats import shown
from fourfold.text.phrasebook import wording

_CONFIDENCE = "it is taken for the confidence in the predicted class, as"


def _left_out(column: str, why: str) -> str:
    return f"The column {shown(column)} is left out: {why}."


@wording("left-out:regression")
def _in_regression(column: str) -> str:
    return _left_out(column, "a regression has no scores")


@wording("left-out:classes")
def _beside_classes(column: str) -> str:
    return _left_out(column, f"{_CONFIDENCE} there are more than two classes")


@wording("left-out:floor")
def _above_half(column: str) -> str:
    why = f"{_CONFIDENCE} it never falls under 0.5 ({option('score')} uses it anyway)"
    return _left_out(column, why)
