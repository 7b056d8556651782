"""What to do: is it any good, which model, at which threshold, and what does that save?

The gate's own tests decide, so that a report never recommends what its rules would refuse.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from fourfold.columns.coded import Label
from fourfold.findings import SURE
from fourfold.formulas.declaration import Description
from fourfold.stats.comparisons import paired, unpaired
from fourfold.stats.costs import COST
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import Measure, Results, Threshold
from fourfold.verdicts.gate import (
    ANSWERED,
    Change,
    Judged,
    badness,
    changes,
    lead,
    leading,
    margin,
    overall,
    regressions,
    rows_needed,
    rows_of,
    shortfall,
    within_interval,
)
from fourfold.wording import (
    apart,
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

SLIGHT = 0.1
"""A smaller share of the way from the baseline to a perfect value is hardly a lead."""
BETTER_F1 = 0.05
"""What another threshold must gain, beyond its noise, before the usual one is called poor."""
NEARLY_ALL = 0.9
"""A threshold that flags more of the rows is not worth recommending."""

Worth = Literal["good", "slight", "unsure", "none", "worse", "undefined", "unknown"]
"""A model against doing without one. It is unknown where there is no baseline."""
_USELESS = ("unsure", "none", "worse")


class Opening(NamedTuple):
    facts: Sequence[str]
    """One for each sentence. The first is the answer."""
    leader: str | None = None
    featured: str | None = None
    settled: bool = False


class _Model:
    """What there is to say about one model."""

    def __init__(self, results: Results, subject: ModelEvaluation, priced: bool) -> None:
        self.results, self.name, self.priced = results, subject.name, priced
        self.measures = {m: row for (own, m), row in overall(results).items() if own == self.name}
        self.given = subject.decides
        self.threshold = subject.output.threshold
        self.points = {row.rule: row for row in results.thresholds if row.model == self.name}
        self.standing = results.standings.get(self.name)
        self.cost = next((row for row in results.costs if row.model == self.name), None)
        main = self.standing.measure if self.standing else self.measures[results.headline]
        self.measure = self.measures[COST.name] if priced else main
        self.about, self.rows = results.about[self.measure.metric], rows_of(results, self.name)

    def _beats(self, metric: str) -> bool:
        return (self.name, metric) in self.results.above_baseline

    @property
    def _one_truth(self) -> bool:
        """Whether the truth never varies, which makes a constant perfect."""
        if self.results.positive is not None:
            return self.results.rarest == 0
        rows = (row for row in self.measures.values() if row.metric != COST.name)
        return any(shortfall(self.results.about[row.metric], row.baseline) == 0 for row in rows)

    @property
    def _gain(self) -> tuple[float, float]:
        """The share of the way from the baseline to a perfect value, and the most it could be."""
        about, row = self.about, self.measure
        hoped = row._replace(value=row.high if about.best == "high" else row.low)
        ahead, most = lead(about, row), math.inf if hoped.value is None else lead(about, hoped)
        way = shortfall(about, row.baseline)
        if math.isinf(way):  # with no perfect value, nothing says that a lead is slight
            way = abs(ahead)
        return (ahead / way, most / way) if way else (0.0, 0.0)

    @property
    def worth(self) -> Worth:
        row = self.measure
        if row.value is None or (self._one_truth and not self.priced):
            return "undefined"
        if row.baseline is None:
            return "unknown"
        gain, most = self._gain
        if self.standing.beats if self.standing and not self.priced else self._beats(row.metric):
            return "good" if self.priced or gain >= SLIGHT else "slight"
        if self.priced:
            # A cheapest threshold that is an end of the scale does what the constant does.
            idle = not self.given and (best := self.points.get("cost")) and best.flagged in (0, 1)
            same = not gain and row.low is not None
            return "none" if idle or same else "worse" if most < 0 else "unsure"
        return "worse" if most < 0 else "unsure" if gain > 0 and most >= SLIGHT / 2 else "none"

    @property
    def needed(self) -> int | None:
        """The rows that would show its lead over the baseline."""
        row, ahead = self.measure, lead(self.about, self.measure)
        end = row.low if self.about.best == "high" else row.high
        if not ahead > 0 or end is None or row.value is None:
            return None
        return rows_needed(self.rows, ahead, abs(row.value - end))

    @property
    def rival(self) -> str:
        """What one would do without a model."""
        if not self.priced or self.cost is None:
            return self.results.baseline
        if self.cost.flag_all is None or self.cost.flag_none is None:
            return _always(label=self.cost.constant_label)
        return (
            "flagging every row" if self.cost.flag_all < self.cost.flag_none else "flagging nothing"
        )

    @property
    def only_scores_are_good(self) -> bool:
        """Whether it is the given decisions that fail, beside a headline metric that does not."""
        headline = self.results.headline
        ranks = "ranking" in self.results.about[headline].needs and self._beats(headline)
        return ranks and not self.priced and self.worth in _USELESS

    def _better_threshold(self) -> Threshold | None:
        """The best balance, if the model has no threshold or one that is clearly off it."""
        best = self.points.get("f1")
        if best is None or best.f1 is None or (best.flagged or 0) > NEARLY_ALL:
            return None
        if self.threshold is None:
            return best if self.only_scores_are_good or not self.given else None
        curve = next(curve for curve in self.results.curves if curve.model == self.name)
        at = int((curve.thresholds >= self.threshold).sum()) - 1
        now = 2 * curve.tp[at] / (curve.tp[at] + curve.fp[at] + curve.tp[-1])
        positives = self.rows * curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
        poor = best.f1 - now > BETTER_F1 + 0.5 / math.sqrt(positives)
        return best if self.only_scores_are_good or (poor and not self.given) else None

    @property
    def aims(self) -> list[Threshold]:
        """The thresholds to recommend: for what the caller asked, or else for a balance."""
        if asked := [self.points[r] for r in ("precision", "recall") if r in self.points]:
            return asked
        useful = self.worth in ("good", "slight") or self.only_scores_are_good
        best = self._better_threshold() if useful and not self.priced else None
        return [best] if best else []

    @property
    def tuned(self) -> Threshold | None:
        """The threshold at which its cost was judged, if the report chose one."""
        return self.points.get("cost") if self.priced and not self.given else None

    @property
    def cheaper(self) -> Threshold | None:
        """A threshold that clearly costs less than both the given decisions and no model."""
        point, now = self.points.get("cost"), (self.measure.value, self.measure.baseline)
        if not (self.priced and self.given and point) or point.threshold is None:
            return None
        high = point.held_out_high
        clear = high is not None and all(high < other for other in now if other is not None)
        return point if clear else None

    def answer(self) -> str:
        worth = self.worth
        if point := self.cheaper:
            saving = (self.measure.value or 0) - (point.held_out_cost or 0)
            name = self.name if len(self.results.models) > 1 else None
            return _move(model=name, point=point, saving=saving, now=self.threshold)
        if worth == "undefined":
            return _undefined(one_truth=self._one_truth)
        if worth == "unknown":
            return _value(about=self.about, measure=self.measure)
        if self.only_scores_are_good:
            return _only_scores(threshold=self.threshold)
        if self.priced and worth == "good":
            saving = lead(self.about, self.measure)
            return _saves(saving=saving, rival=self.rival, point=self.tuned)
        numbers: Any = {
            "worth": worth,
            "rival": self.rival,
            "rows": self.rows,
            "needed": self.needed,
        }
        if self.priced:
            return _no_saving(**numbers)
        balance = next((aim for aim in self.aims if aim.rule == "f1"), None)
        return _worth(instead=balance, usual=self.threshold, **numbers)

    def account(self, practice: str | None, named: bool) -> Iterator[str]:
        """The figures behind the answer."""
        worth, model = self.worth, self.name if named else None
        numbers: Any = {
            "model": model,
            "about": self.about,
            "measure": self.measure,
            "rival": self.rival,
        }
        if self.priced:
            yield _bill(point=self.tuned, **numbers)
        elif worth != "undefined" and (named or worth != "unknown"):
            row_by_row = worth in ("good", "slight") and within_interval(self.measure)
            yield _evidence(worth=worth, row_by_row=row_by_row, **numbers)
        aims = self.aims
        if aims and not self.given and self.threshold is not None and practice:
            yield _at(threshold=self.threshold, practice=practice)
        elif practice and not self.tuned:
            yield practice
        if (point := self.tuned) and worth == "good":
            aims = [point, *aims]
        yield from (_threshold(point=point) for point in aims)
        if point := self.cheaper:
            yield _cheaper(point=point)


class _Duel(NamedTuple):
    """A later model against the first."""

    model: str
    main: Change
    """On the metric that decides."""
    gains: Sequence[Change]
    """Where it is clearly better, and by enough to matter."""
    losses: Sequence[Judged]
    """What keeps it from passing `no-regression`."""
    margin: float

    @property
    def wins(self) -> bool:
        if self.main.about.name == COST.name and self.main.verdict != "unclear":
            hides = any(loss.change.about is ANSWERED for loss in self.losses)
            return self.main.verdict == "better" and not hides
        return bool(self.gains) and not self.losses

    @property
    def loses(self) -> bool:
        if self.main.about.name == COST.name and self.main.verdict == "worse":
            return True
        return not self.gains and any(loss.outcome == "fail" for loss in self.losses)

    @property
    def doubted(self) -> Change:
        """What more rows would have to settle."""
        return self.losses[0].change if self.losses else self.main

    @property
    def is_equal(self) -> bool:
        """Whether the rows rule out a difference that would matter."""
        gap, room = self.main.gap, self.margin
        if self.losses or gap is None or gap.low is None or gap.high is None:
            return False
        return -room <= gap.low and gap.high <= room


def _duel(results: Results, own: _Model, deciding: str) -> _Duel:
    model = own.name
    (main,) = changes(results, model, [deciding])
    judged = regressions(results, model)
    gains = [
        change
        for change, _, allowed in judged
        if change.verdict == "better"
        and change.about is not ANSWERED
        and (
            change.about.name in (deciding, leading(results))
            or -change.drop - change.doubt > allowed
        )
    ]
    losses = [each for each in judged if each.outcome != "pass"]
    if losses and own.worth in _USELESS:  # what a model of no use gains makes up for nothing
        gains = []
    return _Duel(model, main, gains, losses, margin(results, main.about, main.theirs))


def _reasons(results: Results, duel: _Duel) -> Iterator[str]:
    """What the verdict on one metric would hide."""
    model, main = duel.model, duel.main
    if gains := [change.about for change in duel.gains if main.verdict != "better"]:
        yield _also(model=model, verdict="better", on=gains, but=True)
    rows = [row for row in results.differences if row.model == model and row.verdict == "worse"]
    sure = any(row.p_value is not None and row.p_value < SURE for row in rows)
    lost = {loss.change.about.name for loss in duel.losses}
    if main.verdict != "worse" and (sure or lost.intersection(row.metric for row in rows)):
        worse = [
            results.about[row.metric] for row in sorted(rows, key=lambda r: r.metric not in lost)
        ]
        yield _also(model=model, verdict="worse", on=worse, but=not gains)
    setbacks = [loss.change for loss in duel.losses]
    if blanks := next((change for change in setbacks if change.about is ANSWERED), None):
        yield _blanks(model=model, first=main.theirs.model, change=blanks)
    elif (
        setbacks and setbacks[0] != main and setbacks[0].verdict != "worse" and setbacks[0].drop > 0
    ):
        yield _doubt(model=model, change=setbacks[0])


def _choice(results: Results, models: Mapping[str, _Model], duels: Sequence[_Duel]) -> Opening:
    """The answer for several models, given from the best to the worst."""
    first = results.models[0].name
    others, own = [duel.model for duel in duels], models[first]
    useful = [name for name, model in models.items() if model.worth not in _USELESS]
    # Where the truth never varies nothing beats a constant, but one model can still beat another.
    tied = (
        not any(duel.gains or duel.losses for duel in duels) or duels[0].main.theirs.value is None
    )
    if tied and all(model.worth == "undefined" for model in models.values()):
        return Opening([_all_undefined(own._one_truth)])
    if not useful and not any(model.only_scores_are_good for model in models.values()):
        best = next(iter(models.values()))
        if movable := next((model for model in models.values() if model.cheaper), None):
            return Opening([movable.answer()], featured=movable.name)
        unsure = any(model.worth == "unsure" for model in models.values())
        numbers: Any = {"models": len(models), "rival": best.rival, "priced": best.priced}
        return Opening([_none(unsure=unsure, rows=results.rows, **numbers)])
    if won := next((duel for duel in duels if duel.wins and duel.model in useful), None):
        chosen = models[won.model]
        saving = -won.main.drop if chosen.priced and won.main.verdict == "better" else None
        numbers = {"saving": saving, "point": chosen.tuned, "only_cost": bool(won.losses)}
        return Opening([_switch(model=won.model, first=first, **numbers)], won.model)
    if all(duel.loses for duel in duels):
        numbers = {
            "first": first,
            "models": others,
            "point": own.tuned,
            "useful": first in useful,
        }
        return Opening([_keep(**numbers)], first if first in useful else None)
    duel = next(duel for duel in duels if not duel.loses)
    pair: Any = {"model": duel.model, "first": first}
    if duel.gains:
        return Opening([_mixed(models=len(models), useful=duel.model in useful, **pair)])
    if duel.is_equal and first in useful:
        return Opening([_equal(**pair)], first)
    change = duel.doubted
    if change.ours.value is None and first in useful:
        return Opening([_unjudged(**pair)], featured=first)
    numbers = {
        "rows": results.rows,
        "needed": rows_needed(results.rows, change.drop, change.doubt),
        "looks_worse": bool(duel.losses) and change.drop > 0,
    }
    return Opening(
        [_unsure(keep=first in useful, **pair, **numbers)],
        featured=first if first in useful else None,
    )


def _change(results: Results, duels: Sequence[_Duel]) -> Opening:
    """The answer for runs on different rows, where no choice is to be made."""
    duel = duels[0]
    how = "equal" if duel.is_equal else "unsure"
    if duel.gains or duel.loses:
        how = "worse" if duel.loses else "better" if duel.wins else "mixed"
    answer = _changed(
        model=duel.model,
        first=results.models[0].name,
        how=how,
        shifted=any(shift.clear and shift.model == duel.model for shift in results.shifts),
        needed=rows_needed(results.rows, duel.doubted.drop, duel.doubted.doubt),
    )
    return Opening([answer], settled=how in ("better", "worse"))


def _runner_up(
    results: Results,
    best: ModelEvaluation,
    second: ModelEvaluation,
    first: ModelEvaluation,
    name: str,
) -> str:
    """A test between the two best values holds its level, though they were picked by those."""
    names, about, measures = (best.name, second.name), results.about[name], overall(results)
    gaps = (row for row in results.differences if {row.model, row.against} == set(names))
    gap = next((row for row in gaps if row.metric == name), None)
    if gap is None and any(measures[own, name].low is not None for own in names):
        ends = best.estimates[name], second.estimates[name]
        gap = (
            paired(best, second, name, first)
            if results.paired
            else unpaired(about, *ends, best.setting.level)
        ).record(*names, name)
    return _runner_up_words(
        model=best.name,
        other=second.name,
        about=about,
        values=tuple(measures[own, name].value for own in names),
        clear=gap is not None and gap.verdict != "unclear",
    )


def chosen_advice(results: Results) -> str:
    """What to quote where the caller chose the metrics, or gave costs."""
    name = COST.name if COST.name in results.about else results.headline
    row = overall(results).get((results.models[0].name, name))
    if row is None:
        return "Quote a metric that every model has."
    about = results.about[row.metric]
    return _chosen(about=about, interval=row.low is not None, baseline=row.baseline is not None)


def opening(
    results: Results, subjects: Sequence[ModelEvaluation], practice: Mapping[str, str | None]
) -> Opening:
    """`practice` says what each model does in the reader's own terms."""
    measures, names = overall(results), [subject.name for subject in subjects]
    if any((name, results.headline) not in measures for name in names):
        return Opening(
            ["The models cannot be compared: give each of them predictions, or each scores."]
        )
    priced = results.paired and all((name, COST.name) in measures for name in names)
    deciding = COST.name if priced else leading(results)
    about = results.about[deciding]

    def place(subject: ModelEvaluation) -> float:
        bad = badness(about, measures[subject.name, deciding].value)
        return math.inf if math.isnan(bad) else bad

    ranked = sorted(subjects, key=place)
    models = {subject.name: _Model(results, subject, priced) for subject in ranked}
    if len(names) == 1:
        (model,) = models.values()
        return Opening([model.answer(), *model.account(practice[model.name], named=False)])
    duels = [_duel(results, own, deciding) for own in models.values() if own.name != names[0]]
    if not results.paired:  # the worst news leads
        duels.sort(key=lambda duel: (not duel.loses, not duel.losses))
    (answer,), leader, featured, settled = (
        _choice(results, models, duels) if results.paired else _change(results, duels)
    )
    others, mains = [duel.model for duel in duels], [duel.main for duel in duels]
    facts = [answer, _against_first(models=others, changes=mains, first=names[0])]
    said = leader is not None or settled
    if said and len(duels) == 1 and mains[0].verdict != "unclear":
        facts[1] = _values(model=others[0], change=mains[0], first=names[0])
    if all(place(subject) == math.inf for subject in subjects):
        del facts[1]  # there are no values to compare
    if len(names) > 2 and place(ranked[1]) < math.inf:
        facts.append(_runner_up(results, ranked[0], ranked[1], subjects[0], deciding))
    # The best of the others needs a reason for being passed over, and the chosen one its caveats.
    for duel in duels:
        if duel is duels[0] or duel.model == leader:
            facts += _reasons(results, duel)
    main = models[leader or featured or (ranked[0].name if results.paired else duels[0].model)]
    sentences = [*facts, *main.account(practice[main.name], named=True)]
    short = dict(zip(names, shortened([shown(n, sys.maxsize) for n in names], 32), strict=True))
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return Opening([re.sub(pattern, lambda m: short[m[0]], text) for text in sentences], leader)


def _chosen(about: Description, interval: bool, baseline: bool) -> str:
    beside = ["its interval"] * interval + ["its baseline"] * baseline or ["the number of rows"]
    return f"Quote {title(about)} with {' and '.join(beside)}."


def _always(label: Label) -> str:
    return f"always answering {shown(label)}"


def _cut(point: Threshold) -> str:
    return exact(point.rounded or 0)


def _would(needed: int | None) -> str:
    return f"; about {count(needed)} would" if needed else ""


def _these(rows: int) -> str:
    return "This one row" if rows == 1 else f"These {plural(rows, 'row')}"


def _undefined(one_truth: bool, who: str = "The model") -> str:
    why = "the truth is the same on all of them" if one_truth else "its main metric has no value"
    return f"{who} cannot be judged on these rows, as {why}."


def _all_undefined(one_truth: bool) -> str:
    return _undefined(one_truth, "The models").replace(" its ", " the ")


def _value(about: Description, measure: Measure) -> str:
    low, high = measured(about, measure.low), measured(about, measure.high)
    ends = "" if measure.low is None else f", and on more rows like these {low} to {high}"
    return f"The model's {title(about)} is {measured(about, measure.value)}{ends}."


def _only_scores(threshold: float | None) -> str:
    what = "predictions" if threshold is None else f"decisions at threshold {exact(threshold)}"
    return f"The model's scores are clearly better than guessing, but its {what} are not."


def _worth(
    worth: Worth,
    rival: str,
    rows: int,
    needed: int | None,
    instead: Threshold | None,
    usual: float | None,
) -> str:
    if worth == "unsure":
        doubt = f"cannot tell whether the model is better than {rival}"
        return f"{_these(rows)} {doubt}{_would(needed)}."
    if worth in ("none", "worse"):
        return f"The model does no better than {rival} on these rows: do not rely on it."
    how = "clearly" if worth == "good" else "only a little"
    if instead is None:
        return f"The model is {how} better than {rival}."
    rather = "" if usual is None else f", not {exact(usual)}"
    return (
        f"The model is {how} better than {rival}; flag rows from a score of about "
        f"{_cut(instead)}{rather}."
    )


def _flagging(point: Threshold | None) -> str:
    return "" if point is None or point.threshold is None else f" at threshold {_cut(point)}"


def _saves(saving: float, rival: str, point: Threshold | None) -> str:
    return (
        f"Use the model{_flagging(point)}: on this many rows it saves about {number(saving)} "
        f"over {rival}."
    )


def _move(model: str | None, point: Threshold, saving: float, now: float | None) -> str:
    given = "the given predictions" if now is None else f"threshold {exact(now)}"
    return (
        f"Use {model or 'the model'}{_flagging(point)}: on this many rows that saves about "
        f"{number(saving)} over {given}."
    )


def _no_saving(worth: Worth, rival: str, rows: int, needed: int | None) -> str:
    if worth == "unsure":
        return (
            f"Do not count on the model to cost less than {rival}: "
            f"{_these(rows).lower()} cannot tell{_would(needed)}."
        )
    how = "costs more than" if worth == "worse" else "saves nothing over"
    return f"The model {how} {rival}."


def _none(models: int, rival: str, priced: bool, unsure: bool, rows: int) -> str:
    none, way = "Neither model" if models == 2 else "None of the models", rival
    claim = "can be expected to cost less" if priced else "is clearly better"
    doubt = f": {_these(rows).lower()} cannot tell a {'saving' if priced else 'lead'} from luck"
    return f"{none} {claim} than {way}{doubt * unsure}."


def _switch(
    model: str, first: str, saving: float | None, point: Threshold | None, only_cost: bool
) -> str:
    why = f"it is clearly better than {first}"
    if saving is not None:
        why = f"on this many rows it costs about {number(saving)} less than {first}"
    return f"Use {model}{_flagging(point)}{' if cost is all that matters' * only_cost}: {why}."


def _keep(first: str, models: Sequence[str], point: Threshold | None, useful: bool) -> str:
    who = f"{models[0]} does" if len(models) == 1 else "every other model does"
    if not useful:
        return f"Do not switch from {first}: {who} clearly worse."
    return f"Keep {first}{_flagging(point)}: {who} clearly worse."


def _mixed(model: str, first: str, models: int, useful: bool) -> str:
    if not useful:
        return (
            f"Do not switch to {model} yet: it gains on {first}, but is not clearly of use itself."
        )
    none = "Neither model is" if models == 2 else "No model is"
    return (
        f"{none} better in every way: switch from {first} to {model} only if its gain matters most."
    )


def _equal(model: str, first: str) -> str:
    return f"Keep {first}: {model} is about as good, but not clearly better."


def _unjudged(model: str, first: str) -> str:
    return f"Keep {first} for now: {model} cannot be judged, as one of its figures has no value."


def _unsure(
    model: str, first: str, rows: int, needed: int | None, looks_worse: bool, keep: bool
) -> str:
    doubt = f"whether {model} is as bad as it looks" if looks_worse else f"{model} from {first}"
    if not keep:
        return f"{_these(rows)} cannot tell {doubt}{_would(needed)}."
    return f"Keep {first} for now: {_these(rows).lower()} cannot tell {doubt}{_would(needed)}."


def _changed(model: str, first: str, how: str, shifted: bool, needed: int | None) -> str:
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


def _values(model: str, change: Change, first: str) -> str:
    ours, theirs = apart(change.about, change.ours.value, change.theirs.value)
    return f"{change.about.title} is {ours} for {model} and {theirs} for {first}."


def _pair(change: Change) -> str:
    values = change.ours.value, change.theirs.value
    texts = [measured(change.about, value) for value in values]
    ours, theirs = texts if change.verdict == "unclear" else apart(change.about, *values)
    return f" ({ours} against {theirs})"


def _runner_up_words(
    model: str, other: str, about: Description, values: tuple[float | None, ...], clear: bool
) -> str:
    ours, theirs = apart(about, *values) if clear else (measured(about, v) for v in values)
    ahead = "clearly ahead" if clear else "but not clearly ahead"
    return f"The best is {model} ({ours}), {ahead} of the runner-up, {other} ({theirs})."


def _also(model: str, verdict: str, on: Sequence[Description], but: bool) -> str:
    return (
        f"{'But' if but else 'Yet'} {model} is clearly {verdict} on {some([title(m) for m in on])}."
    )


def _doubt(model: str, change: Change) -> str:
    return f"On {title(change.about)}, {model} looks much worse{_pair(change)}, if not clearly so."


def _blanks(model: str, first: str, change: Change) -> str:
    ours, theirs = (percent(1 - (row.value or 0)) for row in (change.ours, change.theirs))
    return f"Those figures omit the {ours} of rows that {model} left blank; {first} left {theirs}."


def _evidence(
    model: str | None,
    about: Description,
    measure: Measure,
    worth: Worth,
    rival: str,
    row_by_row: bool,
) -> str:
    based = measure.baseline is not None
    figures = _figures(about, measure, interval=not (based and "quantities" in about.needs))
    figures += f", against {measured(about, measure.baseline)}" * based
    aside = "; its noise cannot be estimated here" * (worth == "unsure" and measure.low is None)
    aside += ", compared row by row" * row_by_row
    if model is None:
        return f"Its {title(about)} is {figures}{f' for {rival}' * based}{aside}."
    if worth == "unknown":
        return f"The {title(about)} of {model} is {figures}."
    how = {"good": "clearly", "slight": "a little", "unsure": "not clearly"}.get(worth, "no")
    return f"{model} is {how} better than {rival}: {title(about)} {figures}{aside}."


def _figures(about: Description, measure: Measure, interval: bool = True) -> str:
    return measure.worded(about) if interval else measured(about, measure.value)


def _bill(
    model: str | None, about: Description, measure: Measure, rival: str, point: Threshold | None
) -> str:
    which = "as predicted" if point is None else "expected on new rows"
    whose = f"The cost of {model}" if model else "Its cost"
    return (
        f"{whose} {which}{_flagging(point)} is {_figures(about, measure)}, against "
        f"{number(measure.baseline)} for {rival}."
    )


def _at(threshold: float, practice: str) -> str:
    does = practice
    return f"At {exact(threshold)} {does[0].lower()}{does[1:]}"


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


def _cheaper(point: Threshold) -> str:
    return (
        f"Threshold {_cut(point)} is clearly cheaper: its cost expected on new rows is "
        f"{number(point.held_out_cost)}."
    )
