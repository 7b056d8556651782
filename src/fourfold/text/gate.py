"""Why a rule was met or not, in one line."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.formulas.declaration import Description
from fourfold.stats.gate import ANSWERED, Change, Ruling
from fourfold.stats.results import Check, Measure, Outcome
from fourfold.text.phrasebook import wording, words
from fourfold.wording import count, measured, plural, shown, slice_name, some, title


def explained(ruling: Ruling) -> Check:
    return ruling.check._replace(message=words(ruling.reason))


def apart(about: Description, one: float | None, other: float | None) -> tuple[str, str]:
    """Two values that differ, with more digits where rounding would hide that."""
    texts = measured(about, one), measured(about, other)
    if texts[0] != texts[1] or one is None or other is None:
        return texts
    pairs = ((f"{one:.{digits}g}", f"{other:.{digits}g}") for digits in range(4, 13))
    return next((pair for pair in pairs if pair[0] != pair[1]), texts)


def _name(about: Description) -> str:
    return f"{'the ' * (about is ANSWERED)}{title(about)}"


@wording("gate:limit")
def _limit(
    about: Description,
    row: Measure,
    part: str,
    by_size: bool,
    value: float | None,
    limit: float,
    level: bool,
    among: int,
    broken: int,
) -> str:
    ours, theirs = apart(about, limit if level else value, limit)
    what = _name(about)
    if row.label is not None:
        what += f" of class {shown(row.label)}"
    if row.slice:
        what += f" where {slice_name(row.slice)}"
    what = what if part == "value" else f"the {part} end of {what}"
    group = plural(among, "slice" if row.slice else "class")
    worst = f", the worst of {group}" if among > 1 and value is not None else ""
    others = f", which {count(broken)} of {group} miss" if broken > 1 else ""
    return f"{'the size of ' * by_size}{what} is {ours}{worst}; the limit is {theirs}{others}"


@wording("gate:baseline")
def _baseline(
    about: Description, row: Measure, beaten: bool, ahead: bool, narrowly: bool, row_by_row: bool
) -> str:
    if row.value is None:
        return f"{_name(about)} is undefined on these rows"
    verdict = "clearly" if beaten else "too narrowly" if narrowly else "not clearly"
    verdict = verdict if ahead else "no"
    values = row.value, row.baseline
    ours, theirs = apart(about, *values) if beaten else (measured(about, v) for v in values)
    why = ", row by row: its interval holds that figure, but the two rise and fall together"
    return (
        f"{_name(about)} is {ours}, {verdict} better than the baseline, {theirs}{why * row_by_row}"
    )


@wording("gate:regression")
def _regression(
    change: Change,
    outcome: Outcome,
    allowed: float,
    any_drop: bool,
    shifted: bool,
    others: Sequence[Description],
    lacking: Sequence[Description],
    needed: int | None,
) -> str:
    about = change.about
    ours, theirs = measured(about, change.ours.value), measured(about, change.theirs.value)
    if change.verdict != "unclear":
        ours, theirs = apart(about, change.ours.value, change.theirs.value)
    values = f"{_name(about)} is {ours} against {theirs} for {shown(change.theirs.model)}"
    if change.ours.value is None or change.theirs.value is None:
        return f"{values}, which cannot be compared"
    margin = f"the margin of {measured(about, allowed)}"
    if outcome == "fail":
        cause = "; the rows differ in kind too, which may explain it" * shifted
        return f"{values}, clearly worse{f' by more than {margin}' * (not any_drop)}{cause}"
    if outcome == "undecided":
        doubt = "which these rows cannot test"
        if change.tested:
            luck = "that much of it" if change.verdict == "worse" else "that"
            doubt = f"though {luck} could be luck"
        more = f"; about {plural(needed, 'row')} would tell" if needed else ""
        return f"{values}, worse by more than {margin}, {doubt}{more}"
    if change.verdict == "worse":
        verdict = f"worse, but within {margin}"
    elif change.tested:
        verdict = "clearly better" if change.verdict == "better" else "not clearly different"
    else:
        verdict = f"worse, but within {margin}" if change.drop > 0 else "no worse"
    also = f"; also checked: {some([_name(other) for other in others], 6)}" if others else ""
    if lacking:
        also += f"; not checked, as it has none: {some([_name(other) for other in lacking], 6)}"
    return f"{values}, {verdict}{also}"
