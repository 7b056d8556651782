"""Can it ship? Rules such as `f1>=0.8`, checked against a report."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.columns.classes import same_class
from fourfold.errors import InputError, listed, option, quoted
from fourfold.formulas.catalogue import find, instead_of
from fourfold.formulas.declaration import Description
from fourfold.stats.results import Check, Measure, Results
from fourfold.text.formats import measured, shown, title

_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_ROUNDING = 1e-12  # 4/5 computed in floats must not fail ">=0.8"
_LIMIT = re.compile(
    r"(?P<metric>\w+)(?:\[(?P<label>.+)\])?(?:\.(?P<part>low|high|value))?\s*"
    r"(?P<compare>[<>]=?)\s*(?P<limit>[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?P<percent>%?)",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"(?P<kind>beats-baseline|no-regression)(?::\s*(?P<metric>\w+))?", re.IGNORECASE
)


class Rule(NamedTuple):
    text: str
    kind: str
    """A comparison sign, `beats-baseline` or `no-regression`."""
    metric: str | None
    """None means the headline metric."""
    label: str | None = None
    part: str = "value"
    limit: float = 0.0
    model: str | None = None
    """None means every model."""


def parse(text: str) -> Rule:
    """Read a rule. This needs no data, so a mistyped one is refused before any is read."""
    if not isinstance(text, str):
        raise InputError(f"A rule is text such as 'f1>=0.8', not {quoted(text)}.")
    rule, _, model = text.partition("@") if "@" in text.rpartition("]")[2] else (text, "", "")
    return _parsed(rule.strip())._replace(text=text.strip(), model=model.strip() or None)


def _parsed(text: str) -> Rule:
    match = _NAMED.fullmatch(text) or _LIMIT.fullmatch(text)
    if match is None:
        raise InputError(
            f"The rule {quoted(text)} cannot be read. Write it like 'f1>=0.8', "
            "'roc_auc.low>=0.75', 'beats-baseline' or 'no-regression', in quotes in a shell."
        )
    name = match["metric"] and match["metric"].lower()
    metric = find(name) if name else None
    if name and metric is None:
        raise InputError(f"The rule {quoted(text)} names no known metric. {instead_of(name)}")
    if match.re is _NAMED:
        return Rule(text, match["kind"].lower(), name)
    assert metric
    limit = float(match["limit"]) / (100 if match["percent"] else 1)
    least, most = metric.bounds
    if match["percent"] and not metric.rate and most > 1:
        raise InputError(
            f"The rule {quoted(text)} gives a percentage, but {name} is none. Drop the %."
        )
    if not least <= limit <= most or (metric.rate and limit > 1 and not match["percent"]):
        raise InputError(
            f"The rule {quoted(text)} has a limit that {name} cannot reach, or that is a "
            "percentage without its sign. Write a fraction such as 0.8, or 80%."
        )
    return Rule(
        text, match["compare"], name, match["label"], (match["part"] or "value").lower(), limit
    )


def _measures(results: Results, rule: Rule, name: str) -> list[Measure]:
    overall = [row for row in results.metrics if row.slice is None]
    rows = [
        row
        for row in overall
        if row.metric == name
        and (
            row.label is None
            if rule.label is None
            else row.label is not None and same_class(row.label, rule.label)
        )
    ]
    if not {rule.model} <= {row.model for row in rows} and len(rows) < len(results.models):
        shared = [row.metric for row in overall if row.label is None]
        shared = [n for n in dict.fromkeys(shared) if shared.count(n) == len(results.models)]
        raise InputError(
            f"The rule {quoted(rule.text)} needs a value that this report does not have for "
            f"every model. Use one of: {', '.join(shared)}; or one class, as in 'recall[cat]>=0.9'."
        )
    if results.positive_guessed and rule.label is None and "positive" in results.about[name].needs:
        raise InputError(
            f"The rule {quoted(rule.text)} depends on which of {listed(results.labels)} is the "
            f"positive class, and the rarer one could change between runs. Say which: "
            f"{option('positive', results.positive)}."
        )
    return rows


def _limited(rule: Rule, row: Measure, about: Description) -> Check:
    value, name = getattr(row, rule.part), row.metric
    # `bias<5` is not meant to let a bias of -100 through.
    by_size = (
        about.best == "zero" and rule.part == "value" and rule.kind[0] == "<" and rule.limit > 0
    )
    value = abs(value) if by_size and value is not None else value
    level = value is not None and abs(value - rule.limit) <= _ROUNDING * abs(rule.limit)
    passed = value is not None and _COMPARE[rule.kind](rule.limit if level else value, rule.limit)
    ours, limit = measured(about, value), measured(about, rule.limit)
    if ours == limit and not level:  # rounding would hide the reason
        ours, limit = f"{value:.10g}", f"{rule.limit:.10g}"
    what = title(about) if row.label is None else f"{title(about)} of class {shown(row.label)}"
    what = what if rule.part == "value" else f"the {rule.part} end of {what}"
    message = f"{'the size of ' * by_size}{what} is {ours}; the limit is {limit}"
    return Check(rule.text, row.model, name, value, rule.limit, passed, message)


def _checks(results: Results, rule: Rule) -> Iterator[Check]:
    name = rule.metric or results.headline
    rows, about = _measures(results, rule, name), results.about[name]
    if rule.kind in _COMPARE:
        yield from (_limited(rule, row, about) for row in rows)
    elif rule.kind == "beats-baseline":
        for row in rows:
            if row.baseline is None and row.value is not None:
                raise InputError(
                    f"The rule {quoted(rule.text)} cannot be checked, as {name} has no baseline "
                    f"here. Require a limit on it instead."
                )
            passed = (row.model, name) in results.above_baseline
            message = (
                f"{title(about)} is {measured(about, row.value)}, "
                f"{'' if passed else 'not '}clearly better than the baseline, "
                f"{measured(about, row.baseline)}"
            )
            yield Check(rule.text, row.model, name, row.value, row.baseline, passed, message)
    elif len(rows) == 1:
        raise InputError(
            f"The rule {quoted(rule.text)} compares models, but there is only one. "
            "Give the current model first and the new one after it."
        )
    else:
        gaps = {row.model: row for row in results.differences if row.metric == name}
        for row in rows[1:]:
            gap = gaps.get(row.model)
            tested = gap is not None and gap.low is not None
            verdict = "which cannot be tested"
            if gap and tested:
                verdict = (
                    "not clearly different"
                    if gap.verdict == "unclear"
                    else f"clearly {gap.verdict}"
                )
            message = (
                f"{title(about)} is {measured(about, row.value)} against "
                f"{measured(about, rows[0].value)} for {shown(rows[0].model)}, {verdict}"
            )
            passed = bool(gap and tested and gap.verdict != "worse")
            yield Check(rule.text, row.model, name, row.value, rows[0].value, passed, message)


def check(results: Results, rules: Sequence[Rule]) -> list[Check]:
    """Apply each rule to every model, or to the one after `@`. An undefined value never passes."""
    checks = []
    for rule in rules:
        found = list(_checks(results, rule))
        checks += (own := [outcome for outcome in found if rule.model in (None, outcome.model)])
        if not own:
            raise InputError(
                f"The rule {quoted(rule.text)} names no model that it can apply to. "
                f"Use {listed(outcome.model for outcome in found)}."
            )
    return checks
