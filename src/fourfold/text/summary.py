"""The sentences that frame a report: what was read, the conclusion, and what to quote."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence

from fourfold.errors import option
from fourfold.formulas.mean_metrics import top_k
from fourfold.stats.results import Cost, Difference, Results, Threshold, known
from fourfold.stats.setting import Setting
from fourfold.stats.subject import Subject
from fourfold.tallies.state import CostMatrix, State
from fourfold.text.formats import (
    count,
    exact,
    measured,
    number,
    percent,
    plural,
    shown,
    some,
    title,
)

SURE = 0.001
"""A remark that chance could raise needs this p-value, so that healthy models get none."""


def quote(subject: Subject, metric: str, interval: bool = True) -> str:
    """A metric's title and value, then its interval."""
    value, low, high = (measured(metric, known(end)) for end in subject.estimates[metric][:3])
    interval = interval and not math.isnan(subject.estimates[metric].low)
    return f"{title(metric)} {value}" + (f" ({low} to {high})" if interval else "")


def _columns(setting: Setting) -> Iterator[str]:
    layout = setting.layout
    yield f"truth in {shown(layout.truth)}"
    for role, word in (("pred", "predictions"), ("score", "scores")):
        if names := [name for model in layout.models if (name := getattr(model, role))]:
            yield f"{word} in {some(list(dict.fromkeys(names)))}"
    for role, name in (
        ("weights", layout.weight),
        ("counts", layout.count),
        ("clusters", layout.cluster),
    ):
        if name is not None:
            yield f"{role} in {shown(name)}"


def _decisions(setting: Setting) -> Iterator[str]:
    """How scores became predictions, once for each way in which they did."""
    for model, columns in enumerate(setting.layout.models):
        threshold = setting.threshold(model)
        if threshold is not None:
            replaced = ", in place of the given predictions" if columns.pred else ""
            yield f"Flagged at score >= {exact(threshold)}{replaced}."
        elif setting.from_scores(model) and setting.task == "multiclass":
            yield "The highest score is the prediction."
        if columns.score and setting.task == "multiclass":
            yield f"Top-k accuracy uses k = {top_k(len(setting.columns))}."


def _raw_scores(setting: Setting) -> Iterator[str]:
    models = setting.layout.models
    raw = [at for at, model in enumerate(models) if model.score and not setting.probabilities[at]]
    if raw:
        names = some([models[at].score for at in raw])
        yield f"Values of {names} lie outside 0 to 1, so they are not judged as probabilities."
    if not all(map(setting.has_labels, raw)):
        yield f"Pass {option('threshold')} for more than ranking metrics."


def setup(setting: Setting, state: State) -> list[str]:
    """What was read and assumed."""
    layout, rows = setting.layout, state.summaries[None].rows + state.weightless
    task = {
        "binary": "Binary classification",
        "multiclass": f"Classification into {plural(len(setting.classes), 'class')}",
        "multilabel": f"Multilabel classification with {plural(len(setting.classes), 'label')}",
        "regression": "Regression",
    }[setting.task]
    lines = [f"{task}, {plural(rows, 'row')}: {', '.join(_columns(setting))}."]
    if setting.task == "binary":
        reason = setting.positive_reason and f" ({setting.positive_reason})"
        lines.append(f"Positive class: {shown(setting.positive)}{reason}.")
    lines += [*dict.fromkeys(_decisions(setting)), *_raw_scores(setting), *layout.notes]
    if layout.cost and not isinstance(layout.cost, CostMatrix):
        fp, fn = (f"its {shown(c)}" if isinstance(c, str) else number(c) for c in layout.cost)
        lines.append(f"A false positive costs {fp}; a false negative costs {fn}.")
    cells = state.summaries[None].cells[0]
    others = set(cells.axes["truth"].labels if cells else ()).difference(setting.classes)
    if others and setting.task == "multiclass":
        lines.append(f"Averages leave out {some(sorted(others))}: not in {option('labels')}.")
    if state.dropped:
        lines.append(f"Left out for a missing value: {plural(state.dropped, 'more row')}.")
    if (ranks := state.summaries[None].ranks) and ranks.runs:
        lines.append(
            "Scores passed the memory budget, so ranking metrics and medians carry an error "
            "bound, and threshold figures are as close."
        )
    return lines


def share_of_total(subject: Subject) -> str | None:
    """How far off a regression's total is, unless true values of both signs blur that total."""
    assert subject.averaged
    means = subject.averaged.means
    truth = means.sums.anchor + means["offset"]
    return percent(abs(means["error"]) / truth) if truth > 0.5 * means["size"] else None


def _manager(subject: Subject) -> str:
    """One sentence in the target's units."""
    found = subject.estimates
    mae, wape, bias = found["mae"].value, known(found["wape"].value), found["bias"]
    share = "" if wape is None else f", or {percent(wape)} of actual values (WAPE),"
    lean = "show no clear over- or under-forecasting"
    if bias.low > 0 or bias.high < 0:
        total = share_of_total(subject)
        by = f"the total by {total}" if total else f"by {number(abs(bias.value))} a row"
        lean = f"{'over' if bias.value > 0 else 'under'}-forecast {by}"
    return f"Predictions miss by {number(mae)} on average{share} and {lean}."


def _in_practice(subject: Subject) -> str:
    if subject.setting.task == "regression":
        return _manager(subject)
    if subject.labelled is None:
        return ""
    found = subject.estimates
    if subject.setting.task != "binary":
        right = "entirely right" if subject.setting.task == "multilabel" else "right"
        return f"It gets {percent(found['accuracy'].value)} of rows {right}."
    rows = subject.tallied.row_counts
    hits, actual, flagged = rows.hits[1], rows.actual[1], rows.predicted[1]
    alarms = plural(flagged - hits, "false alarm") if flagged > hits else "no false alarms"
    unweighted = ", counting each row once" * subject.tallied.weighted
    if not actual:
        return f"As it stands it raises {alarms}{unweighted}."
    return (
        f"As it stands it finds {count(hits) if hits else 'none'} of the "
        f"{plural(actual, 'positive')}, with {alarms}{unweighted}."
    )


def _standing(subject: Subject, headline: str, beaten: Collection[str]) -> str:
    """The model against doing nothing, without the model's name."""
    estimate, baseline = subject.estimates[headline], subject.baselines[headline]
    if math.isnan(estimate.value) or (headline == "balanced_accuracy" and baseline == 1):
        return f"cannot be judged on {title(headline)}, as the truth holds only one class."
    if math.isnan(estimate.low) and headline not in beaten:
        return f"has {quote(subject, headline)}, whose noise cannot be estimated here."
    if math.isnan(baseline):
        return f"has {quote(subject, headline)}."
    ahead = estimate.value < baseline if headline == "mae" else estimate.value > baseline
    verdict = (
        "beats" if headline in beaten else "does not clearly beat" if ahead else "does not beat"
    )
    rival = "a constant guess" if headline == "mae" else "chance"
    # MAE is tested row by row, so its own interval may hold a baseline that it clearly beats.
    figure = quote(subject, headline, interval=headline != "mae")
    return f"{verdict} {rival}: {figure} against {measured(headline, baseline)}."


def _bill(cost: Cost | None, thresholds: Sequence[Threshold]) -> str:
    """What a model's mistakes cost, beside the cheapest way to do without a model."""
    if cost is None:
        return ""
    ways = [(cost.flag_none, "flagging none"), (cost.flag_all, "flagging all")]
    ways += [(cost.constant, f"always answering {shown(cost.constant_label)}")]
    least, way = min((total, way) for total, way in ways if total is not None)
    totals = [] if cost.cost is None else [f"{number(cost.cost)} as predicted"]
    for row in thresholds:
        if row.model == cost.model and row.held_out_cost is not None:
            totals.append(f"about {number(row.held_out_cost)} at its cheapest threshold")
    if not totals:
        return ""
    return f"Its mistakes cost {' and '.join(totals)}, against {number(least)} for {way}."


def _setbacks(model: str, differences: Sequence[Difference]) -> list[str]:
    """What a model loses, which the verdict on the headline metric alone would hide."""
    worse = [row for row in differences if row.model == model and row.verdict == "worse"]
    if not any(row.p_value is not None and row.p_value < SURE for row in worse):
        return []
    return [f"But {shown(model)} is clearly worse on {some([title(r.metric) for r in worse])}."]


def conclusion(
    subjects: Sequence[Subject],
    beaten: Sequence[Collection[str]],
    results: Results,
) -> str:
    first, headline, differences = subjects[0], results.headline, results.differences

    def practice(model: int) -> str:
        cost = results.costs[model] if results.costs else None
        return f"{_in_practice(subjects[model])} {_bill(cost, results.thresholds)}".strip()

    if headline not in first.estimates:
        return "The models share no metric: give each of them predictions, or each scores."
    if len(subjects) == 1:
        return f"The model {_standing(first, headline, beaten[0])} {practice(0)}".rstrip()
    tested = (row for row in differences if row.metric == headline and row.low is not None)
    verdicts = {row.model: row.verdict for row in tested}
    clauses = []
    for verdict, phrase in (
        ("better", "clearly better than"),
        ("worse", "clearly worse than"),
        ("unclear", "not clearly different from"),
        (None, "impossible to test against"),
    ):
        if names := [s.name for s in subjects[1:] if verdicts.get(s.name) == verdict]:
            verb = "is" if len(names) == 1 else "are"
            clauses.append(f"{some(names)} {verb} {phrase} {shown(first.name)}")
    sentences = [f"On {title(headline)}, {'; '.join(clauses)}."]
    better = [at for at, s in enumerate(subjects) if verdicts.get(s.name) == "better"] or [0]
    sign = -1 if headline == "mae" else 1
    best = max(better, key=lambda at: sign * subjects[at].estimates[headline].value)
    rival = subjects[1 if len(subjects) == 2 else best].name
    if verdicts.get(rival) != "worse":
        sentences += _setbacks(rival, differences)
    sentences.append(
        f"{shown(subjects[best].name)} {_standing(subjects[best], headline, beaten[best])}"
    )
    sentences.append(practice(best).replace("Predictions miss", "Its predictions miss", 1))
    return " ".join(sentences).rstrip()


def advice(subject: Subject, imbalanced: bool) -> str:
    """Which metric to quote, and why."""
    task = subject.setting.task
    if task == "regression":
        share = " with a percentage error (WAPE)" * math.isfinite(subject.estimates["wape"].value)
        return (
            "Quote RMSE when big misses matter most, and MAE when they do not. For a business "
            f"reader quote MAE{share}, not R²."
        )
    if subject.labelled is None:
        return "Quote ROC AUC: without a threshold, only the order of the scores can be judged."
    if task == "multilabel":
        return "Quote macro F1 with the per-label table: accuracy needs every label of a row right."
    if not imbalanced:
        beside = "precision and recall" if task == "binary" else "the weakest classes"
        return f"Quote accuracy beside its baseline, with {beside}."
    names = ["precision", "recall", "F1"] + ["ROC AUC"] * ("roc_auc" in subject.estimates)
    which = f"{'macro ' * (task != 'binary')}{', '.join(names[:-1])} or {names[-1]}"
    return f"The classes are imbalanced, so quote {which}, never accuracy alone."
