"""Rules such as `f1>=0.8`: reading them, and what each decides about a report."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from fourfold.columns.classes import same_class
from fourfold.errors import InputError, listed, option, quoted
from fourfold.formulas.catalogue import find, instead_of
from fourfold.formulas.declaration import Description
from fourfold.stats.comparisons import is_level, lead
from fourfold.stats.costs import COST, COST_PER_ROW
from fourfold.stats.results import Check, Measure, Outcome, Results, known
from fourfold.tallies.slice_key import Slice
from fourfold.verdicts.gate import MATERIAL, Scope, judge, leading, line
from fourfold.wording import apart, count, plural, shown, title, where

Rules = str | Iterable[str] | None

LONGEST = 2000
"""Characters in one rule."""

NO_REGRESSION, BEATS_BASELINE = "no-regression", "beats-baseline"
_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_AMOUNT = (
    r"(?P<amount>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?:\s*(?P<percent>%))?"
)
_WHERE, _MODEL = r"(?:\[(?P<where>.+?)\])?", r"(?:\s*@\s*(?P<model>\S.*))?"
_FORMS = [
    form + _MODEL
    # The number in `ndcg@10` is part of the name if a metric has that name, and else a model.
    for metric in (r"(?P<metric>\w[\w.]*?@[0-9]+)", r"(?P<metric>\w[\w.]*?)")
    for form in (
        rf"(?P<kind>{BEATS_BASELINE})(?:\s*:\s*{metric})?",
        rf"(?P<kind>{NO_REGRESSION})(?:\s*:\s*{metric})?{_WHERE}(?:\s*,\s*margin\s*=\s*{_AMOUNT})?",
        rf"{metric}{_WHERE}(?:\.(?P<part>low|high|value))?\s*(?P<kind>[<>]=?)\s*{_AMOUNT}",
    )
]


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


def parse_rules(rules: Rules, declared: Collection[str] = ()) -> list[Rule]:
    """Read rules. This needs no data, so a mistyped one is refused before any is read.

    `declared` names the metrics that the caller declared.
    """
    if rules is None:
        return []
    many = isinstance(rules, Iterable) and not isinstance(rules, (str, bytes))
    return [_parsed(text, declared) for text in (rules if many else [rules])]


def named_metrics(rules: Iterable[Rule]) -> tuple[str, ...]:
    """What must be tallied so that the rules can be checked."""
    names = (rule.metric for rule in rules if rule.metric != COST.name)
    return tuple(dict.fromkeys(filter(None, names)))


def _parsed(text: object, declared: Collection[str]) -> Rule:
    if not isinstance(text, str):
        raise InputError(f"A rule is text such as 'f1>=0.8', not {quoted(text)}.")
    text = text.strip()
    if len(text) > LONGEST:
        raise InputError(f"The rule {quoted(text)} has over {LONGEST:,} characters. Shorten it.")
    matches = (re.fullmatch(form, text, re.IGNORECASE | re.DOTALL) for form in _FORMS)
    readings = [match.groupdict() for match in matches if match]
    if not readings:
        raise InputError(
            f"The rule {quoted(text)} cannot be read. Write it like 'f1>=0.8', "
            "'roc_auc.low>=0.75', 'recall[sex=*]>=0.5', 'beats-baseline' or "
            "'no-regression:f1,margin=0.02', in quotes in a shell."
        )
    for parts in readings:
        name, about = parts["metric"], None
        if not name or name in declared:
            break
        if about := COST if name.lower() == COST.name else find(name.lower()):
            name = about.name
            break
    else:
        remedy = instead_of(readings[0]["metric"].lower())
        raise InputError(f"The rule {quoted(text)} names no known metric. {remedy}")
    amount, percent = parts.get("amount"), bool(parts.get("percent"))
    rule = Rule(
        text,
        parts["kind"].casefold(),
        name,
        parts.get("where"),
        (parts.get("part") or "value").casefold(),
        None if amount is None else float(amount) / (100 if percent else 1),
        percent,
        parts["model"],
    )
    _check_amount(rule, about)
    return rule


def _check_amount(rule: Rule, about: Description | None) -> None:
    """Refuse a number that is a slip, as far as what is known of the metric can show it."""
    amount, start = rule.amount, f"The rule {quoted(rule.text)}"
    if amount is None:
        return
    is_margin = rule.kind == NO_REGRESSION
    if math.isinf(amount) or (is_margin and amount < 0):
        raise InputError(f"{start} needs a finite number{' of at least 0' * is_margin}.")
    if about is None:
        return
    if rule.percent and not is_margin and not _is_fraction(about):
        raise InputError(f"{start} gives a percentage, but {about.name} is none. Drop the %.")
    least, most = (0, about.bounds[1] - about.bounds[0]) if is_margin else about.bounds
    reached = least <= amount <= most or (rule.percent and not _is_fraction(about))
    if not reached or (about.rate and amount > 1 and not rule.percent):
        raise InputError(
            f"{start} has a number that {about.name} cannot reach, or that is a percentage "
            "without its sign. Write a fraction such as 0.8, or 80%."
        )


def _is_fraction(about: Description) -> bool:
    """Whether a metric runs up to 1, so that 2% of it can only mean 0.02."""
    return about.rate or about.bounds[1] == 1


def _ruling(rule: Rule, row: Measure, limit: float | None, outcome: Outcome, reason: str) -> Check:
    passed = outcome == "pass"
    return Check(rule.text, row.model, row.metric, row.value, limit, passed, reason, outcome)


def _measures(results: Results, rule: Rule, model: str, name: str) -> list[Measure]:
    """The one value that a rule names, or one for each class or slice."""
    every = results.measures if rule.where is None else results.metrics
    rows_of_model = [row for row in every if row.model == model and row.metric == name]
    if rule.where is None:
        rows = [row for row in rows_of_model if row.label is None and not row.slice]
    else:
        # A class may itself be spelled like a condition, as `<=50K` is.
        classed = [row for row in rows_of_model if row.label is not None and not row.slice]
        rows = [row for row in classed if same_class(row.label, rule.where)]
        rows = rows or (classed if rule.where.strip() == "*" else [])
        rows = rows or [
            r for r in rows_of_model if r.slice and r.label is None and _meets(r.slice, rule)
        ]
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
        head, sign, asked = rest.replace(f", {column}=", f",{column}=").rpartition(f",{column}=")
        if not sign or not (asked.strip() == "*" or same_class(value, asked)):
            return False
        rest = head
    return not rest


def _remedy(results: Results, rule: Rule, model: str, name: str) -> str:
    if name == COST.name and not results.costs:
        return f"Say what mistakes cost, with {option('cost')}."
    rows_of_model = [row for row in results.metrics if row.model == model]
    if rule.where is not None and "=" in rule.where:
        keys = list(
            dict.fromkeys(row.slice for row in rows_of_model if row.slice and row.metric == name)
        )
        column = rule.where.partition("=")[0].strip()
        if values := [key[0].value for key in keys if key.columns == (column,)]:
            return f"Use * or one of the values {listed(values)}."
        if not any(column == "+".join(size.slice.columns) for size in results.slices):
            return f"To slice the rows that way, pass {option('by', column)}."
        names = dict.fromkeys(row.metric for row in rows_of_model if row.slice)
        return f"Slices have: {', '.join(names)}."
    if rule.where is not None and (
        classes := [row for row in rows_of_model if row.label is not None]
    ):
        names = dict.fromkeys(row.metric for row in classes)
        return f"The classes {listed(results.labels)} have: {', '.join(names)}."
    names = dict.fromkeys(
        row.metric for row in rows_of_model if row.label is None and not row.slice
    )
    later = "" if rule.where else f" If it applies, name it in {option('metrics')} beforehand."
    return f"Use one of: {', '.join(names)}.{later}"


def _limited(results: Results, rule: Rule, model: str) -> Check:
    """Of several classes or slices, the worst one speaks for all."""
    assert rule.metric and rule.amount is not None
    rows, limit = _measures(results, rule, model, rule.metric), rule.amount
    about, upper, meets = results.about[rule.metric], rule.kind[0] == "<", _COMPARE[rule.kind]
    # `bias<5` is not meant to let a bias of -100 through.
    by_size = about.best == "zero" and rule.part == "value" and upper and limit > 0
    values: list[float | None] = [getattr(row, rule.part) for row in rows]
    defined = [(abs(v) if by_size else v, at) for at, v in enumerate(values) if v is not None]
    broken = sum(not meets(limit if is_level(v, limit) else v, limit) for v, _ in defined)
    value: float | None
    if broken or len(defined) == len(rows):
        value, at = (max if upper else min)(defined, key=lambda pair: pair[0])
    else:
        value, at, broken = None, values.index(None), len(rows) - len(defined)
    row, level = rows[at], value is not None and is_level(value, limit)
    what = title(about) + f" of class {shown(row.label)}" * (row.label is not None)
    what += where(row.slice)
    what = what if rule.part == "value" else f"the {rule.part} end of {what}"
    ours, theirs = apart(about, limit if level else value, limit)
    group = plural(len(rows), "slice" if row.slice else "class")
    worst = f", the worst of {group}" * (len(rows) > 1 and value is not None)
    others = f", which {count(broken)} of {group} miss" * (broken > 1)
    reason = f"{'the size of ' * by_size}{what} is {ours}{worst}; the limit is {theirs}{others}"
    return _ruling(rule, row._replace(value=value), limit, "fail" if broken else "pass", reason)


def _against_baseline(results: Results, rule: Rule, model: str) -> Check:
    standing = None if rule.metric else results.standings.get(model)
    name = standing.measure.metric if standing else rule.metric or results.headline
    (row,), about = _measures(results, rule, model, name), results.about[name]
    singly = (model, name) in results.above_baseline
    row, beats = standing or (row, singly)
    if row.value is None:
        return _ruling(
            rule, row, row.baseline, "fail", f"{title(about)} is undefined on these rows"
        )
    if row.baseline is None:
        raise InputError(
            f"The rule {quoted(rule.text)} cannot be checked, as {row.metric} has no baseline "
            f"here. Require a limit on it instead, or for forecasts pass {option('history')}."
        )
    how = "clearly" if beats else "too narrowly" if singly else "not clearly"
    how = how if lead(about, row) > 0 else "no"
    ours, theirs = apart(about, row.value, row.baseline, differ=beats)
    reason = f"{title(about)} is {ours}, {how} better than the baseline, {theirs}"
    return _ruling(rule, row, row.baseline, "pass" if beats else "fail", reason)


def _against_first(results: Results, rule: Rule, models: Sequence[str]) -> Iterator[Check]:
    name = rule.metric or leading(results)
    if name == COST.name and COST_PER_ROW.name in results.about:
        name = COST_PER_ROW.name  # totals over different rows do not compare
    slices = [
        row.slice for row in _measures(results, rule, results.models[0].name, name) if row.slice
    ]
    if rule.where is not None and not slices:
        raise InputError(
            f"The rule {quoted(rule.text)} names a class, but models are compared on all rows or "
            f"on slices. Limit the class's value instead, as in '{name}[{shown(rule.where)}]>=0.5'."
        )
    for model in models:
        _measures(results, rule._replace(where=None), model, name)
    whole, relative = (
        not (rule.metric or slices),
        rule.percent and not _is_fraction(results.about[name]),
    )
    judgements = judge(results, Scope(None if whole else name, slices, rule.amount, relative))
    for judgement in map(judgements.__getitem__, models):
        change, reason = judgement.decisive, line(results, judgement, whole)
        check = _ruling(rule, change.ours, change.theirs.value, judgement.outcome, reason)
        yield check._replace(margin=known(change.limit(MATERIAL)))


def check(results: Results, rules: Sequence[Rule]) -> list[Check]:
    """Apply each rule to every model, or to the one after `@`. An undefined value never passes."""
    checks: list[Check] = []
    for rule in rules:
        _check_amount(rule, results.about.get(rule.metric or results.headline))
        models = [model.name for model in results.models[rule.kind == NO_REGRESSION :]]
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
        models = [model for model in models if rule.model in (None, model)]
        if rule.kind == NO_REGRESSION:
            checks += _against_first(results, rule, models)
        else:
            decide = _against_baseline if rule.kind == BEATS_BASELINE else _limited
            checks += [decide(results, rule, model) for model in models]
    return checks
