"""The conclusion of a report, and which metric to quote."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from fourfold.facts import Fact
from fourfold.stats.results import SURE, Measure, Results
from fourfold.text.formats import count, measured, number, percent, plural, shown, some, title
from fourfold.text.phrasebook import phrases, quote, wording, words

phrases(
    {
        "quote:ranking": "Quote ROC AUC: without a threshold, only the order of the scores can "
        "be judged.",
        "quote:labels": "Quote macro F1 with the per-label table: accuracy needs every label of "
        "a row right.",
    }
)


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
def _misses(
    mae: float, wape: float | None, bias: float | None, share: float | None, named: bool
) -> str:
    relative = "" if wape is None else f", or {percent(wape)} of actual values (WAPE),"
    lean = "show no clear over- or under-forecasting"
    if bias is not None:
        by = f"by {number(abs(bias))} a row" if share is None else f"the total by {percent(share)}"
        lean = f"{'over' if bias > 0 else 'under'}-forecast {by}"
    subject = "Its predictions" if named else "Predictions"
    return f"{subject} miss by {number(mae)} on average{relative} and {lean}."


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
        return f"As it stands it raises {false}."
    found = count(hits) if hits else "none"
    return f"As it stands it finds {found} of the {plural(positives, 'positive')}, with {false}."


def _standing(results: Results, measure: Measure) -> str:
    """The model against doing nothing, without the model's name."""
    about = results.about[measure.metric]
    beaten = (measure.model, measure.metric) in results.above_baseline
    if measure.value is None or measure.baseline == about.bounds[1]:
        return f"cannot be judged on {title(about)}, as the truth holds only one class."
    if measure.low is None and not beaten:
        return f"has {quote(about, measure)}, whose noise cannot be estimated here."
    if measure.baseline is None:
        return f"has {quote(about, measure)}."
    unclear = "does not clearly beat" if measure.is_ahead(about) else "does not beat"
    # A loss is tested row by row, so its own interval may hold a baseline that it clearly beats.
    quantity = "quantities" in about.needs
    return (
        f"{'beats' if beaten else unclear} {'a constant guess' if quantity else 'chance'}: "
        f"{quote(about, measure, not quantity)} against {measured(about, measure.baseline)}."
    )


def _bill(results: Results, model: str) -> str:
    """What a model's mistakes cost, beside the cheapest way to do without a model."""
    cost = next((row for row in results.costs if row.model == model), None)
    if cost is None:
        return ""
    ways = [(cost.flag_none, "flagging none"), (cost.flag_all, "flagging all")]
    ways += [(cost.constant, f"always answering {shown(cost.constant_label)}")]
    least, way = min((total, way) for total, way in ways if total is not None)
    totals = [] if cost.cost is None else [f"{number(cost.cost)} as predicted"]
    for row in results.thresholds:
        if row.model == model and row.held_out_cost is not None:
            totals.append(f"about {number(row.held_out_cost)} at its cheapest threshold")
    if not totals:
        return ""
    return f"Its mistakes cost {' and '.join(totals)}, against {number(least)} for {way}."


def _setbacks(results: Results, model: str) -> list[str]:
    """What a model loses, which the verdict on the headline metric alone would hide."""
    worse = [row for row in results.differences if row.model == model and row.verdict == "worse"]
    if not any(row.p_value is not None and row.p_value < SURE for row in worse):
        return []
    titles = [title(results.about[row.metric]) for row in worse]
    return [f"But {shown(model)} is clearly worse on {some(titles)}."]


def _comparison(results: Results, verdicts: Mapping[str, str], names: Sequence[str]) -> str:
    clauses = []
    for verdict, phrase in (
        ("better", "clearly better than"),
        ("worse", "clearly worse than"),
        ("unclear", "not clearly different from"),
        (None, "impossible to test against"),
    ):
        if those := [name for name in names[1:] if verdicts.get(name) == verdict]:
            verb = "is" if len(those) == 1 else "are"
            clauses.append(f"{some(those)} {verb} {phrase} {shown(names[0])}")
    return f"On {title(results.about[results.headline])}, {'; '.join(clauses)}."


def conclusion(results: Results, practice: Mapping[str, Fact | None]) -> str:
    headline, names = results.headline, [model.name for model in results.models]
    overall = (row for row in results.metrics if row.label is None and not row.slice)
    measures = {row.model: row for row in overall if row.metric == headline}

    def account(model: str) -> str:
        does = practice[model]
        parts = _standing(results, measures[model]), does and words(does), _bill(results, model)
        return " ".join(filter(None, parts))

    if names[0] not in measures:
        return "The models share no metric: give each of them predictions, or each scores."
    if len(names) == 1:
        return f"The model {account(names[0])}"
    tested = (row for row in results.differences if row.metric == headline and row.low is not None)
    verdicts: dict[str, str] = {row.model: row.verdict for row in tested}
    better = [name for name in names if verdicts.get(name) == "better"] or names[:1]
    sign = 1 if results.about[headline].best == "high" else -1
    best = max(better, key=lambda name: sign * (measures[name].value or 0))
    rival = names[1] if len(names) == 2 else best
    setbacks = [] if verdicts.get(rival) == "worse" else _setbacks(results, rival)
    sentences = _comparison(results, verdicts, names), *setbacks, shown(best), account(best)
    return " ".join(sentences)
