"""Can it ship? What each rule decides, as numbers. docs/gate.md gives the reasons."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.columns.classes import same_class
from fourfold.errors import InputError, listed, option, quoted
from fourfold.findings import FEW_ROWS
from fourfold.formulas.declaration import Description
from fourfold.stats.comparisons import ROUNDING, beats_baseline
from fourfold.stats.costs import COST, COST_PER_ROW
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.results import Check, Difference, Measure, Outcome, Results, Standing
from fourfold.tallies.slice_key import Slice
from fourfold.wording import apart, count, measured, plural, shown, slice_name, some, title

LEAST_MARGIN = 0.01
LEEWAY, NOTICEABLE = 1.25, 0.03
"""A drop that could be luck must be this many margins, and this share of the shortfall.

Without them, over 5% of equally good models are held back on 2,000 rows: those that are 95% right,
and those that hardly beat their baseline and so have the least margin.
"""

ANSWERED = Description(
    name="answered",
    title="Share of rows answered",
    meaning="Of the rows that have a truth, the share that the model did not leave blank.",
    needs=(),
    rate=True,
)

_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_HOPELESS = 15  # an interval this many times its effect would need 450 times the rows
_GRAVEST: Sequence[Outcome] = ("fail", "undecided", "pass")


class Rule(NamedTuple):
    text: str
    kind: str
    """A comparison sign, `beats-baseline` or `no-regression`."""
    metric: str | None = None
    where: str | None = None
    """What stood in brackets: a class, or conditions on slices."""
    part: str = "value"
    amount: float | None = None
    """The limit, or the margin."""
    percent: bool = False
    """Whether that was written as a percentage."""
    model: str | None = None
    """None means every model."""


NO_REGRESSION = Rule("no-regression", "no-regression")


class Change(NamedTuple):
    """One metric of a later model, beside the first model's."""

    about: Description
    ours: Measure
    theirs: Measure
    gap: Difference | None

    @property
    def tested(self) -> bool:
        return self.gap is not None and self.gap.low is not None

    @property
    def verdict(self) -> str:
        return self.gap.verdict if self.gap else "unclear"

    @property
    def drop(self) -> float:
        """How much worse the later model is. NaN if either has no value."""
        ours, theirs = badness(self.about, self.ours.value), badness(self.about, self.theirs.value)
        return 0.0 if _level(ours, theirs) else ours - theirs

    @property
    def doubt(self) -> float:
        """How far the interval of the difference reaches back towards no difference."""
        gap = self.gap
        if gap is None or gap.value is None or gap.low is None or gap.high is None:
            return math.inf
        return gap.value - gap.low if gap.value > 0 else gap.high - gap.value


def is_fraction(about: Description) -> bool:
    """Whether a metric runs up to 1, so that 2% of it can only mean 0.02."""
    return about.rate or about.bounds[1] == 1


def _level(one: float, other: float) -> bool:
    """Equal but for rounding: 4/5 computed in floats must not fail ">=0.8"."""
    return abs(one - other) <= ROUNDING * abs(other)


def badness(about: Description, value: float | None) -> float:
    """A value on a scale where less is better."""
    if value is None:
        return math.nan
    return (
        abs(value - about.ideal) if about.two_sided else -value if about.best == "high" else value
    )


def shortfall(about: Description, value: float | None) -> float:
    """The distance from a perfect value, which is infinite if there is none."""
    return math.nan if value is None else abs(value - about.ideal)


def rows_of(results: Results, model: str) -> int:
    return next(own.rows or results.rows for own in results.models if own.name == model)


def _room(results: Results, about: Description, first: Measure) -> float:
    """The first model's shortfall, or where that says nothing half the spread between its rows.

    That is so without a perfect value, and near a best value of 0, which noise alone misses.
    """
    room = shortfall(about, first.value)
    if math.isfinite(room) and not about.two_sided:
        return room
    if first.low is None or first.high is None:
        return math.nan if first.value is None else abs(first.value)
    error = (first.high - first.low) / (2 * ConfidenceLevel(results.confidence).z)
    spread = error * math.sqrt(rows_of(results, first.model))
    return max(spread / 2, room if math.isfinite(room) else 0.0)


def margin(results: Results, about: Description, first: Measure) -> float:
    """The drop from the first model's value that is too small to matter."""
    allowed = _room(results, about, first) / 5
    if first.baseline is not None:
        allowed = min(allowed, lead(about, first) / 2)
    return max(allowed, LEAST_MARGIN * (1 if about.bounds[1] == 1 else abs(first.value or 0)))


def rows_needed(rows: int, effect: float, doubt: float) -> int | None:
    """About how many rows would show an effect of this size four times in five, if it is real."""
    if not 0 < abs(effect) < math.inf or not 0 < doubt / abs(effect) < _HOPELESS:
        return None
    needed = max(FEW_ROWS, 2 * rows * max(1.0, doubt / abs(effect)) ** 2)
    step = 10 ** max(0, math.floor(math.log10(needed / 3)))
    return int(math.ceil(needed / step) * step)


def overall(results: Results) -> dict[tuple[str, str], Measure]:
    """The measures of all rows, by model and metric."""
    rows = (row for row in results.measures if row.label is None)
    return {(row.model, row.metric): row for row in rows}


def _ruling(rule: Rule, row: Measure, limit: float | None, outcome: Outcome, reason: str) -> Check:
    passed = outcome == "pass"
    return Check(rule.text, row.model, row.metric, row.value, limit, passed, reason, outcome)


def _measures(results: Results, rule: Rule, model: str, name: str) -> list[Measure]:
    """The one value that a rule names, or one for each class or slice."""
    every = results.measures if rule.where is None else results.metrics
    own = [row for row in every if row.model == model and row.metric == name]
    if rule.where is None:
        rows = [row for row in own if row.label is None and not row.slice]
    else:
        # A class may itself be spelled like a condition, as `<=50K` is.
        classed = [row for row in own if row.label is not None and not row.slice]
        rows = [row for row in classed if same_class(row.label, rule.where)]
        rows = rows or (classed if rule.where.strip() == "*" else [])
        rows = rows or [r for r in own if r.slice and r.label is None and _meets(r.slice, rule)]
    if not rows:
        raise InputError(
            f"The rule {quoted(rule.text)} needs a value that this report does not have for "
            f"{quoted(model)}. {_remedy(results, rule, model, name)}"
        )
    about, about_positive = results.about[name], rows[0].label is None
    if results.positive_guessed and about_positive and "positive" in about.needs:
        raise InputError(
            f"The rule {quoted(rule.text)} depends on which of {listed(results.labels)} is the "
            f"positive class, and the rarer one could change between runs. Say which: "
            f"{option('positive', results.positive)}."
        )
    return rows


def _meets(key: Slice, rule: Rule) -> bool:
    """Whether a slice is among those of `sex=F`, `sex=*`, `race=*,sex=F` or `race+sex=*`."""
    rest = f",{(rule.where or '').strip()}"
    if "".join(rest.split()) == f",{'+'.join(key.columns)}=*".replace(" ", ""):
        return True
    # The slice's own columns mark where each value ends, so a value may hold commas and signs.
    rest = rest.replace(" = ", "=")
    for column, value in reversed(key):
        head, found, asked = rest.replace(f", {column}=", f",{column}=").rpartition(f",{column}=")
        if not found or not (asked.strip() == "*" or same_class(value, asked)):
            return False
        rest = head
    return not rest


def _remedy(results: Results, rule: Rule, model: str, name: str) -> str:
    if name == COST.name and not results.costs:
        return f"Say what mistakes cost, with {option('cost')}."
    own = [row for row in results.metrics if row.model == model]
    if rule.where is not None and "=" in rule.where:
        keys = list(dict.fromkeys(row.slice for row in own if row.slice and row.metric == name))
        column = rule.where.partition("=")[0].strip()
        if values := [key[0].value for key in keys if key.columns == (column,)]:
            return f"Use * or one of the values {listed(values)}."
        if not any(column == "+".join(size.slice.columns) for size in results.slices):
            return f"To slice the rows that way, pass {option('by', column)}."
        names = dict.fromkeys(row.metric for row in own if row.slice)
        return f"Slices have: {', '.join(names)}."
    if rule.where is not None and (classes := [row for row in own if row.label is not None]):
        names = dict.fromkeys(row.metric for row in classes)
        return f"The classes {listed(results.labels)} have: {', '.join(names)}."
    names = dict.fromkeys(row.metric for row in own if row.label is None and not row.slice)
    later = "" if rule.where else f" If it applies, name it in {option('metrics')} beforehand."
    return f"Use one of: {', '.join(names)}.{later}"


def _limited(results: Results, rule: Rule, model: str) -> Check:
    """Of several classes or slices, the worst one speaks for all."""
    assert rule.metric and rule.amount is not None
    rows, limit = _measures(results, rule, model, rule.metric), rule.amount
    about, upper = results.about[rule.metric], rule.kind[0] == "<"
    # `bias<5` is not meant to let a bias of -100 through.
    by_size = about.best == "zero" and rule.part == "value" and upper and limit > 0
    values: list[float | None] = [getattr(row, rule.part) for row in rows]
    known = [(abs(v) if by_size else v, at) for at, v in enumerate(values) if v is not None]
    broken = [
        v for v, _ in known if not _COMPARE[rule.kind](limit if _level(v, limit) else v, limit)
    ]
    value: float | None
    if broken or len(known) == len(rows):
        value, at = (max if upper else min)(known, key=lambda pair: pair[0])
    else:
        value, at = None, values.index(None)
    reason = _limit(
        about=about,
        row=rows[at],
        part=rule.part,
        by_size=by_size,
        value=value,
        limit=limit,
        level=value is not None and _level(value, limit),
        among=len(rows),
        broken=len(broken) or len(rows) - len(known),
    )
    outcome: Outcome = "fail" if broken or value is None else "pass"
    return _ruling(rule, rows[at]._replace(value=value), limit, outcome, reason)


def standing(subject: ModelEvaluation, proofs: Sequence[Sequence[str]]) -> Standing | None:
    """Whether a model is of any use: of each group of metrics, it must beat a baseline on one.

    None if it has no baseline to beat.
    """
    measures, passed = subject.measures, None
    for group in proofs:
        names = [name for name in group if name in measures]
        names = [n for n in names if measures[n].baseline is not None or measures[n].value is None]
        won = [n for n in names if n in subject.beaten and beats_baseline(subject, n, len(names))]
        if names and not won:
            about = subject.setting.metrics
            ahead = [name for name in names if measures[name].is_ahead(about[name])]
            return Standing(measures[(ahead or names)[0]], False)
        passed = passed or next((Standing(measures[name], True) for name in won), None)
    return passed


def lead(about: Description, row: Measure) -> float:
    """How far a value is on the better side of its baseline, beyond rounding."""
    ours, theirs = badness(about, row.value), badness(about, row.baseline)
    return (
        0.0 if abs(ours - theirs) <= 1e-9 * max(abs(theirs), is_fraction(about)) else theirs - ours
    )


def within_interval(row: Measure) -> bool:
    """Whether the baseline is. A test that pairs the rows can still find a clear lead."""
    low, high, baseline = row.low, row.high, row.baseline
    return low is not None and high is not None and baseline is not None and low <= baseline <= high


def _against_baseline(results: Results, rule: Rule, model: str) -> Check:
    own = None if rule.metric else results.standings.get(model)
    name = own.measure.metric if own else rule.metric or results.headline
    (row,), about = _measures(results, rule, model, name), results.about[name]
    row, beats = own or (row, (model, name) in results.above_baseline)
    if row.baseline is None and row.value is not None:
        raise InputError(
            f"The rule {quoted(rule.text)} cannot be checked, as {row.metric} has no baseline "
            "here. Require a limit on it instead."
        )
    reason = _baseline(
        about=about,
        row=row,
        beaten=beats,
        ahead=lead(about, row) > 0,
        row_by_row=beats and within_interval(row),
        narrowly=not beats and (model, name) in results.above_baseline,
    )
    return _ruling(rule, row, row.baseline, "pass" if beats else "fail", reason)


def changes(results: Results, model: str, names: Sequence[str]) -> Iterator[Change]:
    """For those of the metrics that a model shares with the first one."""
    measures, first = overall(results), results.models[0].name
    gaps = {row.metric: row for row in results.differences if row.model == model}
    for name in names:
        if (model, name) in measures and (first, name) in measures:
            ours, theirs = measures[model, name], measures[first, name]
            yield Change(results.about[name], ours, theirs, gaps.get(name))


def _blanks(results: Results, model: str) -> Change | None:
    """Dropping a row for all models would let one hide its mistakes by leaving them blank."""
    first = results.models[0].name
    (ours, both), (theirs, _) = (results.blanks.get(name, (0, 0)) for name in (model, first))
    if ours == both:
        return None
    rows = results.rows + ours + theirs - both
    value = (theirs - ours) / rows
    half = ConfidenceLevel(results.confidence).z * math.sqrt(ours + theirs - 2 * both) / rows
    ends = value, value - half, value + half
    gap = Difference(
        model, first, ANSWERED.name, *ends, None, "worse" if -value > half else "unclear"
    )
    shares = (
        Measure(name, ANSWERED.name, None, None, 1 - blank / rows, None, None, None)
        for name, blank in ((model, ours), (first, theirs))
    )
    return Change(ANSWERED, next(shares), next(shares), gap)


class Judged(NamedTuple):
    change: Change
    outcome: Outcome
    allowed: float
    """The margin."""


def _judged(results: Results, change: Change, allowed: float, leads: bool, strict: bool) -> Judged:
    """`leads` marks the metric that the rule is about; `strict`, that no clear drop is allowed."""
    about, ours, theirs = change[:3]
    drop, worse = change.drop, change.verdict == "worse"
    outcome: Outcome = "pass"
    if math.isnan(drop):
        outcome = "undecided" if leads or theirs.value is not None else "pass"
    elif worse and (strict or drop - change.doubt > allowed):
        outcome = "fail"
    elif drop > allowed and not _level(drop, allowed):
        # With several metrics on few rows, a drop of a mere margin on one of them is common.
        bar = room = _room(results, about, theirs)
        if leads:
            bar = max(LEEWAY * allowed, NOTICEABLE * room) if strict and change.tested else 0.0
        grave = drop >= bar * (1 - ROUNDING)
        spent = (theirs.model, about.name) in results.above_baseline and not lead(about, ours) > 0
        outcome = "undecided" if worse or grave or spent else "pass"
    return Judged(change, outcome, allowed)


def leading(results: Results) -> str:
    """The headline metric or, if the first model has no value for it, the next guarded one."""
    measures, models = overall(results), [model.name for model in results.models]
    for name in (results.headline, *results.guarded):
        shared = all((model, name) in measures for model in models)
        if shared and measures[models[0], name].value is not None:
            return name
    return results.headline


def _compared(results: Results, rule: Rule) -> str:
    """The metric that a rule leads with. Totals over different rows do not compare."""
    name = rule.metric or leading(results)
    return COST_PER_ROW.name if name == COST.name and COST_PER_ROW.name in results.about else name


def regressions(results: Results, model: str, rule: Rule = NO_REGRESSION) -> list[Judged]:
    """A later model against the first on each guarded metric. The one that decides comes first."""
    name = _compared(results, rule)
    (main,) = changes(results, model, [name])
    allowed = usual = margin(results, main.about, main.theirs)
    if rule.amount is not None:
        relative = rule.percent and not is_fraction(main.about)
        allowed = rule.amount * (abs(main.theirs.value or 0) if relative else 1)
    judged = [_judged(results, main, allowed, leads=True, strict=rule.amount is None)]
    # A wider margin on one metric would be of no use if the others still held the model back.
    wider = max(1.0, allowed / usual) if usual > 0 else 1.0
    guarded = () if rule.metric else [other for other in results.guarded if other != name]
    for change in changes(results, model, guarded):
        if change.ours.low is not None or change.theirs.low is not None or not main.tested:
            room = wider * margin(results, change.about, change.theirs)
            judged.append(_judged(results, change, room, leads=False, strict=False))
    if blanks := _blanks(results, model):
        # Few as they are, the blanks could be most of a rare class.
        room = min(margin(results, ANSWERED, blanks.theirs), results.rarest / 10)
        room = max(room, shortfall(ANSWERED, blanks.theirs.value) / 5)
        if rule.amount is not None and main.about.rate:
            room = max(room, allowed - main.drop)
        judged.append(_judged(results, blanks, room, leads=False, strict=False))
    return sorted(judged, key=lambda own: _GRAVEST.index(own.outcome))


def _against_first(results: Results, rule: Rule, model: str) -> Check:
    for own in (results.models[0].name, model):
        _measures(results, rule, own, _compared(results, rule))
    (change, outcome, allowed), *others = regressions(results, model, rule)
    measures, first = overall(results), results.models[0].name
    lacking = (n for n in results.guarded if (first, n) in measures and (model, n) not in measures)
    unsure = outcome == "undecided" and change.about is not ANSWERED
    effect = change.drop - allowed * (change.verdict == "worse" or rule.amount is not None)
    reason = _regression(
        change=change,
        outcome=outcome,
        allowed=allowed,
        any_drop=rule.amount is None and change.about.name == _compared(results, rule),
        shifted=any(shift.clear and shift.model == model for shift in results.shifts),
        others=[other.change.about for other in others if other.change.theirs.value is not None],
        lacking=[results.about[name] for name in lacking if not rule.metric],
        needed=rows_needed(rows_of(results, model), effect, change.doubt) if unsure else None,
    )
    check = _ruling(rule, change.ours, change.theirs.value, outcome, reason)
    return check._replace(margin=None if math.isnan(allowed) else allowed)


def rulings(results: Results, rule: Rule) -> list[Check]:
    """For every model that a rule applies to. An undefined value never passes."""
    models = [model.name for model in results.models]
    decide = _limited if rule.kind in _COMPARE else _against_baseline
    if rule.kind == NO_REGRESSION.kind:
        decide, models = _against_first, models[1:]
        if not models:
            raise InputError(
                f"The rule {quoted(rule.text)} compares models, but there is only one. "
                "Give the current model first and the new one after it."
            )
    if rule.model is not None and rule.model not in models:
        raise InputError(
            f"The rule {quoted(rule.text)} names no model that it can apply to. "
            f"Use {listed(models)}."
        )
    return [decide(results, rule, model) for model in models if rule.model in (None, model)]


def _name(about: Description) -> str:
    return f"{'the ' * (about is ANSWERED)}{title(about)}"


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
