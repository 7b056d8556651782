"""The opening of a report in words, and which metric to quote."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from fourfold.columns.coded import Label
from fourfold.facts import Fact
from fourfold.formulas.declaration import Description
from fourfold.stats.gate import Change
from fourfold.stats.opening import Worth
from fourfold.stats.results import Measure, Threshold
from fourfold.text.gate import apart
from fourfold.text.phrasebook import phrases, quote, wording, words
from fourfold.wording import (
    count,
    exact,
    measured,
    number,
    percent,
    plural,
    shortened,
    shown,
    some,
    title,
)

phrases(
    {
        "quote:ranking": "Quote ROC AUC: without a threshold, only the order of the scores can "
        "be judged.",
        "quote:labels": "Quote macro F1 with the per-label table: accuracy needs every label of "
        "a row right.",
        "quote:shared": "Quote a metric that every model has.",
        "without:guess": "guessing",
        "without:constant": "a constant guess",
        "without:all": "flagging every row",
        "without:none": "flagging nothing",
        "choice:unlike": "The models cannot be compared: give each of them predictions, or each "
        "scores.",
    }
)


@wording("quote:chosen")
def _chosen(about: Description, interval: bool, baseline: bool) -> str:
    beside = ["its interval"] * interval + ["its baseline"] * baseline or ["the number of rows"]
    return f"Quote {title(about)} with {' and '.join(beside)}."


@wording("quote:quantities")
def _quantities(wape: bool) -> str:
    return (
        "Quote RMSE when big misses matter most, and MAE when they do not. For a business "
        f"reader quote MAE{' with a percentage error (WAPE)' * wape}, not R²."
    )


@wording("quote:accuracy")
def _accuracy(two: bool) -> str:
    beside = "precision and recall" if two else "the weakest classes"
    return f"Quote accuracy beside its baseline, with {beside}."


@wording("quote:imbalanced")
def _imbalanced(two: bool, ranked: bool) -> str:
    which = "precision, recall, F1 or ROC AUC" if ranked else "precision, recall or F1"
    which = which if two else f"macro {which}"
    return f"The classes are imbalanced, so quote {which}, never accuracy alone."


@wording("practice:misses")
def _misses(mae: float, wape: float | None, bias: float | None, share: float | None) -> str:
    relative = "" if wape is None else f", or {percent(wape)} of actual values (WAPE),"
    lean = "show no clear over- or under-forecasting"
    if bias is not None:
        by = f"by {number(abs(bias))} a row" if share is None else f"the total by {percent(share)}"
        lean = f"{'over' if bias > 0 else 'under'}-forecast {by}"
    return f"Its predictions miss by {number(mae)} on average{relative} and {lean}."


@wording("practice:right")
def _right(share: float) -> str:
    return f"It gets {percent(share)} of rows right."


@wording("practice:wholly-right")
def _wholly_right(share: float) -> str:
    return f"It gets {percent(share)} of rows entirely right."


@wording("practice:finds")
def _finds(hits: float, positives: float, alarms: float, weighted: bool) -> str:
    false = plural(alarms, "false alarm") if alarms else "no false alarms"
    false += ", counting each row once" * weighted
    if not positives:
        return f"It raises {false}."
    found = count(hits) if hits else "none"
    return f"It finds {found} of the {plural(positives, 'positive')}, with {false}."


@wording("without:answer")
def _always(label: Label) -> str:
    return f"always answering {shown(label)}"


def _cut(point: Threshold) -> str:
    return exact(point.rounded or 0)


def _would(needed: int | None) -> str:
    return f"; about {count(needed)} would" if needed else ""


def _these(rows: int) -> str:
    return "This one row" if rows == 1 else f"These {plural(rows, 'row')}"


@wording("answer:undefined")
def _undefined(one_truth: bool, who: str = "The model") -> str:
    why = "the truth is the same on all of them" if one_truth else "its main metric has no value"
    return f"{who} cannot be judged on these rows, as {why}."


@wording("choice:undefined")
def _all_undefined(one_truth: bool) -> str:
    return _undefined(one_truth, "The models").replace(" its ", " the ")


@wording("answer:value")
def _value(about: Description, measure: Measure) -> str:
    low, high = measured(about, measure.low), measured(about, measure.high)
    ends = "" if measure.low is None else f", and on more rows like these {low} to {high}"
    return f"The model's {title(about)} is {measured(about, measure.value)}{ends}."


@wording("answer:only-scores")
def _only_scores(threshold: float | None) -> str:
    what = "predictions" if threshold is None else f"decisions at threshold {exact(threshold)}"
    return f"The model's scores are clearly better than guessing, but its {what} are not."


@wording("answer:worth")
def _worth(
    worth: Worth,
    rival: Fact,
    rows: int,
    needed: int | None,
    instead: Threshold | None,
    usual: float | None,
) -> str:
    if worth == "unsure":
        doubt = f"cannot tell whether the model is better than {words(rival)}"
        return f"{_these(rows)} {doubt}{_would(needed)}."
    if worth in ("none", "worse"):
        return f"The model does no better than {words(rival)} on these rows: do not rely on it."
    how = "clearly" if worth == "good" else "only a little"
    if instead is None:
        return f"The model is {how} better than {words(rival)}."
    rather = "" if usual is None else f", not {exact(usual)}"
    return (
        f"The model is {how} better than {words(rival)}; flag rows from a score of about "
        f"{_cut(instead)}{rather}."
    )


def _flagging(point: Threshold | None) -> str:
    return "" if point is None or point.threshold is None else f" at threshold {_cut(point)}"


@wording("answer:saves")
def _saves(saving: float, rival: Fact, point: Threshold | None) -> str:
    return (
        f"Use the model{_flagging(point)}: on this many rows it saves about {number(saving)} "
        f"over {words(rival)}."
    )


@wording("answer:move")
def _move(model: str | None, point: Threshold, saving: float, now: float | None) -> str:
    given = "the given predictions" if now is None else f"threshold {exact(now)}"
    return (
        f"Use {model or 'the model'}{_flagging(point)}: on this many rows that saves about "
        f"{number(saving)} over {given}."
    )


@wording("answer:cost")
def _no_saving(worth: Worth, rival: Fact, rows: int, needed: int | None) -> str:
    if worth == "unsure":
        return (
            f"Do not count on the model to cost less than {words(rival)}: "
            f"{_these(rows).lower()} cannot tell{_would(needed)}."
        )
    how = "costs more than" if worth == "worse" else "saves nothing over"
    return f"The model {how} {words(rival)}."


@wording("choice:none")
def _none(models: int, rival: Fact, priced: bool, unsure: bool, rows: int) -> str:
    none, way = "Neither model" if models == 2 else "None of the models", words(rival)
    claim = "can be expected to cost less" if priced else "is clearly better"
    doubt = f": {_these(rows).lower()} cannot tell a {'saving' if priced else 'lead'} from luck"
    return f"{none} {claim} than {way}{doubt * unsure}."


@wording("choice:switch")
def _switch(
    model: str, first: str, saving: float | None, point: Threshold | None, only_cost: bool
) -> str:
    why = f"it is clearly better than {first}"
    if saving is not None:
        why = f"on this many rows it costs about {number(saving)} less than {first}"
    return f"Use {model}{_flagging(point)}{' if cost is all that matters' * only_cost}: {why}."


@wording("choice:keep")
def _keep(first: str, models: Sequence[str], point: Threshold | None, useful: bool) -> str:
    who = f"{models[0]} does" if len(models) == 1 else "every other model does"
    if not useful:
        return f"Do not switch from {first}: {who} clearly worse."
    return f"Keep {first}{_flagging(point)}: {who} clearly worse."


@wording("choice:mixed")
def _mixed(model: str, first: str, models: int, useful: bool) -> str:
    if not useful:
        return (
            f"Do not switch to {model} yet: it gains on {first}, but is not clearly of use itself."
        )
    none = "Neither model is" if models == 2 else "No model is"
    return (
        f"{none} better in every way: switch from {first} to {model} only if its gain matters most."
    )


@wording("choice:equal")
def _equal(model: str, first: str) -> str:
    return f"Keep {first}: {model} is about as good, but not clearly better."


@wording("choice:unjudged")
def _unjudged(model: str, first: str) -> str:
    return f"Keep {first} for now: {model} cannot be judged, as one of its figures has no value."


@wording("choice:unsure")
def _unsure(
    model: str, first: str, rows: int, needed: int | None, looks_worse: bool, keep: bool
) -> str:
    doubt = f"whether {model} is as bad as it looks" if looks_worse else f"{model} from {first}"
    if not keep:
        return f"{_these(rows)} cannot tell {doubt}{_would(needed)}."
    return f"Keep {first} for now: {_these(rows).lower()} cannot tell {doubt}{_would(needed)}."


@wording("change")
def _change(model: str, first: str, how: str, shifted: bool, needed: int | None) -> str:
    if how == "unsure":
        return (
            f"These rows cannot tell the results on {model} from those on {first}{_would(needed)}."
        )
    found = {
        "equal": "about as good as",
        "mixed": "in some ways better and in others worse than",
    }.get(how, f"clearly {how} than")
    cause = ", which may be because the rows differ in kind" * (shifted and how != "equal")
    return f"The results on {model} are {found} those on {first}{cause}."


@wording("compared:first")
def _against_first(models: Sequence[str], changes: Sequence[Change], first: str) -> str:
    about, clauses = changes[0].about, []
    verdicts = [change.verdict if change.tested else None for change in changes]
    for verdict, phrase in (
        ("better", "clearly better than"),
        ("worse", "clearly worse than"),
        ("unclear", "not clearly different from"),
        (None, "impossible to test against"),
    ):
        if those := [name for name, own in zip(models, verdicts, strict=True) if own == verdict]:
            clauses.append(f"{some(those)} {'is' if len(those) == 1 else 'are'} {phrase} {first}")
    return f"On {title(about)}, {'; '.join(clauses)}{_pair(changes[0]) * (len(changes) == 1)}."


@wording("compared:values")
def _values(model: str, change: Change, first: str) -> str:
    ours, theirs = apart(change.about, change.ours.value, change.theirs.value)
    return f"{change.about.title} is {ours} for {model} and {theirs} for {first}."


def _pair(change: Change) -> str:
    values = change.ours.value, change.theirs.value
    texts = [measured(change.about, value) for value in values]
    ours, theirs = texts if change.verdict == "unclear" else apart(change.about, *values)
    return f" ({ours} against {theirs})"


@wording("compared:runner-up")
def _runner_up(
    model: str, other: str, about: Description, values: tuple[float, float], clear: bool
) -> str:
    ours, theirs = apart(about, *values) if clear else (measured(about, v) for v in values)
    ahead = "clearly ahead" if clear else "but not clearly ahead"
    return f"The best is {model} ({ours}), {ahead} of the runner-up, {other} ({theirs})."


@wording("compared:also")
def _also(model: str, verdict: str, on: Sequence[Description], but: bool) -> str:
    return (
        f"{'But' if but else 'Yet'} {model} is clearly {verdict} on {some([title(m) for m in on])}."
    )


@wording("compared:doubt")
def _doubt(model: str, change: Change) -> str:
    return f"On {title(change.about)}, {model} looks much worse{_pair(change)}, if not clearly so."


@wording("compared:blanks")
def _blanks(model: str, first: str, change: Change) -> str:
    ours, theirs = (percent(1 - (row.value or 0)) for row in (change.ours, change.theirs))
    return f"Those figures omit the {ours} of rows that {model} left blank; {first} left {theirs}."


@wording("account:worth")
def _evidence(
    model: str | None,
    about: Description,
    measure: Measure,
    worth: Worth,
    rival: Fact,
    row_by_row: bool,
) -> str:
    based = measure.baseline is not None
    figures = _figures(about, measure, interval=not (based and "quantities" in about.needs))
    figures += f", against {measured(about, measure.baseline)}" * based
    aside = "; its noise cannot be estimated here" * (worth == "unsure" and measure.low is None)
    aside += ", compared row by row" * row_by_row
    if model is None:
        return f"Its {title(about)} is {figures}{f' for {words(rival)}' * based}{aside}."
    if worth == "unknown":
        return f"The {title(about)} of {model} is {figures}."
    how = {"good": "clearly", "slight": "a little", "unsure": "not clearly"}.get(worth, "no")
    return f"{model} is {how} better than {words(rival)}: {title(about)} {figures}{aside}."


def _figures(about: Description, measure: Measure, interval: bool = True) -> str:
    return quote(about, measure, interval).removeprefix(f"{title(about)} ")


@wording("account:cost")
def _bill(
    model: str | None, about: Description, measure: Measure, rival: Fact, point: Threshold | None
) -> str:
    which = "as predicted" if point is None else "expected on new rows"
    whose = f"The cost of {model}" if model else "Its cost"
    return (
        f"{whose} {which}{_flagging(point)} is {_figures(about, measure)}, against "
        f"{number(measure.baseline)} for {words(rival)}."
    )


@wording("account:at")
def _at(threshold: float, practice: Fact) -> str:
    does = words(practice)
    return f"At {exact(threshold)} {does[0].lower()}{does[1:]}"


@wording("account:threshold")
def _threshold(point: Threshold) -> str:
    aim = f"{point.rule} of {100 * (point.target or 0):g}%"
    if point.threshold is None:
        return f"No threshold reaches a {aim}."
    why = {"cost": "", "f1": ", the best balance of misses and false alarms,"}
    return (
        f"At {_cut(point)}{why.get(point.rule, f', for a {aim},')} it flags "
        f"{percent(point.flagged)} of rows and finds {percent(point.recall)} of the positives; "
        f"{percent(point.precision)} of its flags are right."
    )


@wording("account:cheaper")
def _cheaper(point: Threshold) -> str:
    return (
        f"Threshold {_cut(point)} is clearly cheaper: its cost expected on new rows is "
        f"{number(point.held_out_cost)}."
    )


def sentences(facts: Sequence[Fact], models: Sequence[str]) -> list[str]:
    """The opening, with the models' names cut as the tables cut them."""
    short = dict(zip(models, shortened([shown(m, sys.maxsize) for m in models], 32), strict=True))

    def named(key: str, value: object) -> object:
        if key == "models" and isinstance(value, list):
            return [short[name] for name in value]
        return (
            short[value] if key in ("model", "first", "other") and isinstance(value, str) else value
        )

    return [words(Fact(f.code, {k: named(k, v) for k, v in f.numbers.items()})) for f in facts]
