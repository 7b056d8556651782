"""Runs on different rows, and how those rows differ."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.facts import Fact
from fourfold.stats.results import Aspect, Shift
from fourfold.text.phrasebook import wording, words
from fourfold.wording import number, percent, shown, some

_NAMED = 3
_ASPECTS: dict[Aspect, tuple[str, str]] = {
    "share": ("class shares", ""),
    "score": ("scores", "the mean score"),
    "score spread": ("scores", "the spread of the scores"),
    "top score": ("scores", "the mean of the highest score"),
    "top score spread": ("scores", "the spread of the highest score"),
    "truth": ("true values", "the mean true value"),
    "truth spread": ("true values", "the spread of the true values"),
    "prediction": ("predictions", "the mean prediction"),
}
"""What each is an aspect of, and its own name."""


@wording("of-run")
def _of_run(run: str, said: Fact) -> str:
    return f"{shown(run)}: {words(said)}"


@wording("unpaired")
def _unpaired(steady: Sequence[Aspect]) -> str:
    columns = some(list(dict.fromkeys(_ASPECTS[what][0] for what in steady)))
    shifts = f" Their {columns} show no clear shift." if steady else ""
    return f"The runs are on different rows, so their differences are unpaired.{shifts}"


def _shift(shift: Shift) -> str:
    if shift.what == "share":
        change = f"{percent(shift.before)} to {percent(shift.after)}"
        return f"the share of class {shown(shift.label)} from {change}"
    return f"{_ASPECTS[shift.what][1]} from {number(shift.before, 3)} to {number(shift.after, 3)}"


@wording("shifted")
def _shifted(shifts: Sequence[Shift]) -> str:
    more = f"; and {len(shifts) - _NAMED:,} more" if len(shifts) > _NAMED else ""
    return (
        f"The rows have shifted since {shown(shifts[0].against)}: "
        f"{'; '.join(map(_shift, shifts[:_NAMED]))}{more}. That alone can move a metric, so check "
        "the data before you credit or blame the model."
    )
