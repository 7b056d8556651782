"""Rules such as `f1>=0.8`: reading them, and checking them against a report."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Sequence

from fourfold.errors import InputError, quoted
from fourfold.formulas.catalogue import find, instead_of
from fourfold.formulas.declaration import Description
from fourfold.stats.costs import COST
from fourfold.stats.results import Check, Results
from fourfold.verdicts.gate import NO_REGRESSION, Rule, is_fraction, rulings

Rules = str | Iterable[str] | None

LONGEST = 2000
"""Characters in one rule."""

_METRIC = r"(?P<metric>\w[\w.]*?)"
_AMOUNT = (
    r"(?P<amount>[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?:\s*(?P<percent>%))?"
)
_MODEL = r"(?:\s*@\s*(?P<model>\S.*))?"
_FORMS = [
    re.compile(form + _MODEL, re.IGNORECASE | re.DOTALL)
    for form in (
        rf"(?P<kind>beats-baseline)(?:\s*:\s*{_METRIC})?",
        rf"(?P<kind>no-regression)(?:\s*:\s*{_METRIC})?(?:\s*,\s*margin\s*=\s*{_AMOUNT})?",
        rf"{_METRIC}(?:\[(?P<where>.+?)\])?(?:\.(?P<part>low|high|value))?\s*"
        rf"(?P<kind>[<>]=?)\s*{_AMOUNT}",
    )
]


def parse_rules(rules: Rules, own: Collection[str] = ()) -> list[Rule]:
    """Read rules. This needs no data, so a mistyped one is refused before any is read.

    `own` names the metrics that the caller declared.
    """
    if rules is None:
        return []
    many = isinstance(rules, Iterable) and not isinstance(rules, (str, bytes))
    return [_parsed(text, own) for text in (rules if many else [rules])]


def named_metrics(rules: Iterable[Rule]) -> tuple[str, ...]:
    """What must be tallied so that the rules can be checked."""
    names = (rule.metric for rule in rules if rule.metric != COST.name)
    return tuple(dict.fromkeys(filter(None, names)))


def _parsed(text: object, own: Collection[str]) -> Rule:
    if not isinstance(text, str):
        raise InputError(f"A rule is text such as 'f1>=0.8', not {quoted(text)}.")
    text = text.strip()
    if len(text) > LONGEST:
        raise InputError(f"The rule {quoted(text)} has over {LONGEST:,} characters. Shorten it.")
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        raise InputError(
            f"The rule {quoted(text)} cannot be read. Write it like 'f1>=0.8', "
            "'roc_auc.low>=0.75', 'recall[sex=*]>=0.5', 'beats-baseline' or "
            "'no-regression:f1,margin=0.02', in quotes in a shell."
        )
    parts = match.groupdict()
    name, about = parts["metric"], None
    if name and name not in own:
        about = COST if name.lower() == COST.name else find(name.lower())
        if about is None:
            remedy = instead_of(name.lower())
            raise InputError(f"The rule {quoted(text)} names no known metric. {remedy}")
        name = about.name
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
    is_margin = rule.kind == NO_REGRESSION.kind
    if math.isinf(amount) or (is_margin and amount < 0):
        raise InputError(f"{start} needs a finite number{' of at least 0' * is_margin}.")
    if about is None:
        return
    if rule.percent and not is_margin and not is_fraction(about):
        raise InputError(f"{start} gives a percentage, but {about.name} is none. Drop the %.")
    least, most = (0, about.bounds[1] - about.bounds[0]) if is_margin else about.bounds
    reached = least <= amount <= most or (rule.percent and not is_fraction(about))
    if not reached or (about.rate and amount > 1 and not rule.percent):
        raise InputError(
            f"{start} has a number that {about.name} cannot reach, or that is a percentage "
            "without its sign. Write a fraction such as 0.8, or 80%."
        )


def check(results: Results, rules: Sequence[Rule]) -> list[Check]:
    """Apply each rule to every model, or to the one after `@`."""
    checks: list[Check] = []
    for rule in rules:
        _check_amount(rule, results.about.get(rule.metric or results.headline))
        checks += rulings(results, rule)
    return checks
