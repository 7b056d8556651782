"""What to do: is the model any good, which model, at which threshold, and what does that save?

The first sentence is one instruction, and one metric carries the figures after it. The judgements
of `no-regression` and `beats-baseline` decide, so that the opening and the gate agree.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from fourfold.stats.comparisons import badness, lead
from fourfold.stats.costs import COST
from fourfold.stats.results import Check, Results, Standing, Threshold
from fourfold.tallies.slice_key import Slice
from fourfold.verdicts import gate
from fourfold.verdicts.gate import Change, Judgement, Scope
from fourfold.wording import (
    at_threshold,
    exact,
    joined,
    measured,
    number,
    percent,
    plural,
    several,
    shortened,
    shown,
    some,
    title,
    where,
)

SLIGHT = 0.1
"""A smaller share of the way from the baseline to a perfect value is hardly a lead."""
BETTER_F1 = 0.05
"""What another threshold must gain, beyond its noise, before the usual one is called poor."""
NEARLY_ALL = 0.9
"""A threshold that flags more of the rows is not worth recommending."""
_NAMED = 3  # slices

Worth = Literal["good", "slight", "only scores", "unsure", "none", "undefined", "unknown"]
"""A model against doing without one. It is unknown where there is no baseline."""


def _ranks_well(results: Results, model: str) -> bool:
    name = results.headline
    return "ranking" in results.about[name].needs and (model, name) in results.above_baseline


def deciding(results: Results) -> str:
    """The metric that carries the opening. For one model it is what `beats-baseline` goes by."""
    first, *later = results.models
    if not first.rows and all(results.find(model.name, COST.name) for model in results.models):
        return COST.name
    standing = (
        None if later or _ranks_well(results, first.name) else results.standings.get(first.name)
    )
    return standing.measure.metric if standing else gate.leading(results)


def _cannot_tell(results: Results, what: str, needed: int | None) -> str:
    size, unit = results.sample
    these = f"this one {unit}" if size == 1 else f"these {plural(size, unit)}"
    return f"{these} cannot tell {what}" + (f"; about {needed:,} would" if needed else "")


class _Candidate:
    """One model against doing without one."""

    def __init__(self, results: Results, name: str, called: str) -> None:
        self.results, self.name, self.called = results, name, called
        self.given = name in results.given
        self.about, self.threshold = results.about[results.deciding], results.model(name).threshold
        self.points = {point.rule: point for point in results.thresholds if point.model == name}
        self.targets = [self.points[aim] for aim in ("precision", "recall") if aim in self.points]
        self.priced, measure = results.deciding == COST.name, results.find(name, results.deciding)
        assert measure
        deciding = Standing(measure, (name, measure.metric) in results.above_baseline)
        self.standing = deciding if self.priced else results.standings.get(name, deciding)
        same = self.standing.measure.metric == measure.metric
        self.measure, self.beats = self.standing if same else deciding
        self.worth = self._worth()
        if results.baseline_has_merit and self.worth != "good":
            self.worth = "unknown"
        self.usable = self.worth not in ("unsure", "none")
        self.advised = self._advised() if self.usable else None

    @property
    def one_truth(self) -> bool:
        """Whether the truth never varies, which makes a constant perfect."""
        if self.results.positive is not None:
            return self.results.rarest == 0
        abouts = self.results.about.values()  # Any order of a short list has all the recall.
        metrics = (a for a in abouts if a.name != COST.name and "queries" not in a.needs)
        rows = ((about, self.results.find(self.name, about.name)) for about in metrics)
        return any(
            row and row.baseline == about.ideal and not about.two_sided for about, row in rows
        )

    def _worth(self) -> Worth:
        row, beats = self.standing
        if row.value is None or (self.one_truth and not self.priced):
            return "undefined"
        if row.baseline is None:
            return "unknown"
        about = self.results.about[row.metric]
        ahead, hoped = lead(about, row), row.high if about.best == "high" else row.low
        way = gate.shortfall(self.results, about, row._replace(value=row.baseline))
        slight = SLIGHT * way * (math.isfinite(about.ideal) and not self.priced)
        if beats:
            return "good" if ahead >= slight else "slight"
        if _ranks_well(self.results, self.name) and not self.priced:
            return "only scores"
        most = math.inf if hoped is None else lead(about, row._replace(value=hoped))
        return "unsure" if ahead > 0 and most >= slight / 2 else "none"

    def _advised(self) -> Threshold | None:
        """The cheapest threshold, a target's, or the best F1's where the usual one is poor."""
        if self.priced or "labels" in self.about.needs:  # such figures are of other decisions
            return self.points.get("cost") if self.priced and not self.given else None
        if self.targets:
            return next((point for point in self.targets if point.threshold is not None), None)
        best = self.points.get("f1") if self.results.paired else None  # runs share their threshold
        if best is None or best.f1 is None or (best.flagged or 0) > NEARLY_ALL:
            return None
        if self.given or self.threshold is None:
            return best if self.worth == "only scores" or not self.given else None
        curve = next(curve for curve in self.results.curves if curve.model == self.name)
        at = int((curve.thresholds >= self.threshold).sum()) - 1
        now = 2 * curve.tp[at] / (curve.tp[at] + curve.fp[at] + curve.tp[-1])
        positives = self.results.rows_of(self.name) * curve.tp[-1] / (curve.tp[-1] + curve.fp[-1])
        return best if best.f1 - now > BETTER_F1 + 0.5 / math.sqrt(positives) else None

    def move(self) -> str | None:
        """Take up a threshold that clearly costs less than both the given decisions and no model.

        Returns the instruction to do so, if there is such a threshold.
        """
        point, row = self.points.get("cost"), self.measure
        if not (self.priced and self.given and point) or point.threshold is None:
            return None
        cost, low, high = point.held_out_cost, point.held_out_low, point.held_out_high
        if cost is None or high is None or not high < min(row.value or 0, row.baseline or 0):
            return None
        self.about = replace(self.about, title="Cost expected on new rows")
        self.advised, self.measure = point, row._replace(value=cost, low=low, high=high)
        self.worth, self.usable = "good", True
        given = at_threshold(self.threshold).removeprefix(" at ") or "the given predictions"
        saving = f"saves about {number((row.value or 0) - cost)} over {given}"
        return f"Use {self.called}{self.at}: on this many rows that {saving}."

    @property
    def at(self) -> str:
        return at_threshold(self.advised and self.advised.rounded)

    @property
    def without(self) -> tuple[str, str]:
        """What one would do without a model: its name, and with costs the instruction to do it."""
        cost = next((row for row in self.results.costs if row.model == self.name), None)
        if not self.priced or cost is None:
            return self.results.baseline, ""
        if cost.flag_all is None or cost.flag_none is None:
            label = shown(cost.constant_label)
            return f"always answering {label}", f"Always answer {label}"
        what = "every row" if cost.flag_all < cost.flag_none else "nothing"
        return f"flagging {what}", f"Flag {what}"

    def instruction(self) -> str:
        """For a report on this model alone."""
        about, row, worth, threshold = self.about, self.measure, self.worth, self.threshold
        (baseline, do_without), rows = self.without, several(self.results.unit)
        if worth == "undefined":
            why = "the truth never varies" if self.one_truth else "its main metric has no value"
            return f"Score other {rows}: {self.called} cannot be judged on these, as {why}."
        if worth == "unknown":
            return f"Expect the model's {title(about)} to be {row.worded(about)} on such {rows}."
        if self.priced and self.usable:
            saving = f"saves about {number(lead(about, row))} over {baseline}"
            return f"Use the model{self.at}: on this many {rows} it {saving}."
        if self.priced:
            return f"{do_without}: the model does not {'clearly ' * (worth == 'unsure')}save money."
        if worth == "none":
            return f"Do not rely on the model: it does no better than {baseline} on these {rows}."
        if worth == "unsure":
            end = row.low if about.best == "high" else row.high
            doubt = math.inf if end is None else abs((row.value or 0) - end)
            needed = gate.would_tell(self.results, lead(about, row), doubt)
            why = _cannot_tell(self.results, f"whether it is better than {baseline}", needed)
            return f"Do not rely on the model yet: {why}."
        step, why = "Use the model", f"is clearly better than {baseline}"
        if worth == "slight":
            step, why = "Expect little of the model", f"is only a little better than {baseline}"
        if worth == "only scores":
            what = "predictions" if threshold is None else f"decisions{at_threshold(threshold)}"
            step = "Use only the model's scores"
            why = f"ranks clearly better than {baseline}, but its {what} are no better"
        if not self.advised:
            return f"{step}: it {why}."
        rather = "" if threshold is None else f", not {exact(threshold)}"
        score = exact(self.advised.rounded or 0)
        return f"Flag rows from a score of about {score}{rather}: the model {why}."

    def evidence(self, alone: bool) -> Iterator[str]:
        """The deciding metric beside its baseline."""
        about, row, baseline = self.about, self.measure, self.without[0]
        whose = f"Its {title(about)}" if alone else f"For {self.called}, {title(about)}"
        if self.priced and self.worth == "unsure" and row.low is not None:
            ends = f"{number(row.low)} to {number(row.high)}"
            cost = f"The cost of {baseline} is {number(row.baseline)}"
            yield f"{cost}, and {self.called} could cost anything from {ends} on as many new rows."
        elif row.baseline is not None and alone and self.worth == "unknown":
            yield f"For {baseline}, {title(about)} is {measured(about, row.baseline)}."
        elif row.baseline is not None and self.worth != "undefined":
            # A paired test found the lead, so an interval that holds the baseline would mislead.
            paired = (
                self.beats and row.low is not None and row.low <= row.baseline <= (row.high or 0)
            )
            ours = measured(about, row.value) if paired else row.worded(about)
            other = title(self.results.about[self.standing.measure.metric])
            aside = f"; its lead is clear only on {other}" * (
                self.standing.beats and not self.beats
            )
            aside += "; the lead cannot be tested" * (self.worth == "unsure" and row.low is None)
            theirs = measured(about, row.baseline)
            yield f"{whose} is {ours}, against {theirs} for {baseline}{aside}."


def _at_point(point: Threshold, who: str, confidence: float) -> Iterator[str]:
    """What a threshold does, and for a target what it will do on new rows."""
    aim = f"{point.rule} of {100 * (point.target or 0):g}%"
    if point.threshold is None:
        yield from [f"No threshold reaches a {aim}."] * (point.rule != "cost")
        return
    why = {"cost": "", "f1": ", the threshold of the best F1,"}.get(point.rule, f", for a {aim},")
    yield (
        f"At {exact(point.rounded or 0)}{why} {who} flags {percent(point.flagged)} of rows and "
        f"finds {percent(point.recall)} of the positives; {percent(point.precision)} of its flags "
        "are right."
    )
    if point.low is not None:
        assured = "no threshold" if point.assured is None else f"threshold {exact(point.assured)}"
        yield (
            f"On new rows that {point.rule} may be {percent(point.low)} to {percent(point.high)}, "
            f"and {assured} reaches the target with {100 * confidence:g}% confidence."
        )


class _Advice(NamedTuple):
    instruction: str
    featured: _Candidate
    """The model whose own figures end the opening."""
    duel: _Duel | None = None
    """The one whose figures follow the instruction."""
    endorsed: Sequence[str] = ()
    leader: str | None = None


class _Duel:
    """A later model against the first, by the gate's judgements of all rows and of slices."""

    def __init__(
        self, model: _Candidate, first: _Candidate, whole: Judgement, sliced: Sequence[Judgement]
    ) -> None:
        self.results, self.model, self.first, self.judgement = model.results, model, first, whole
        self.who, self.outcome, changes = model.called, whole.outcome, whole.changes
        self.main = main = next(
            (c for c in changes if c.about.name == model.about.name), changes[0]
        )
        self.losses = [c for c in changes if c.outcome != "pass" and c.drop > 0]
        # What a useless model gains makes up for nothing, and blanks can fake a gain.
        sound = (
            model.usable
            and not whole.obstacle
            and all(c.about is not gate.ANSWERED for c in self.losses)
        )
        self.gains = [c for c in ([main] if model.priced else changes) if c.gains and sound]
        decisive = model.priced or (self.outcome == "pass" and bool(self.gains))
        self.wins = sound and main.clear and main.drop < 0 and decisive
        by_slice = [c for judged in sliced for c in judged.changes if c.ours.slice]
        self.worse_slices = _each_once([c for c in by_slice if c.outcome == "fail"])
        self.better_slices = _each_once(
            [c for c in by_slice if c.gains and not self.results.paired]
        )

    @property
    def where(self) -> str:
        """The slices on which it is clearly worse, as a phrase that starts with a space."""
        worst, *others = self.worse_slices
        more = f" or in {plural(len(others), 'more slice')}" if others else ""
        return where(worst.ours.slice) + more

    @property
    def promising(self) -> bool:
        """Whether the first model would be undecided, were the two to change places."""
        main = self.main
        large = -main.drop > gate.LARGE * (main.shortfall + main.drop)
        return large and not main.p_value >= gate.SUSPECT

    def cannot_tell(self, what: str, change: Change) -> str:
        return _cannot_tell(self.results, what, gate.would_settle(self.results, change))

    def doubt(self) -> str:
        """Why it is undecided."""
        change, obstacle = self.judgement.decisive, self.judgement.obstacle
        if obstacle or math.isnan(change.drop):
            return f"{self.who} cannot be judged, as {obstacle or 'a figure has no value'}"
        if change.clear:
            return f"{self.who} has lost half of the lead over {self.model.without[0]}"
        return self.cannot_tell(f"whether {self.who} is as bad as it looks", change)

    def switch(self) -> _Advice:
        """Where it wins."""
        model, first = self.model, self.first.called
        step, why = f"Use {self.who}{model.at}", f"is clearly better than {first}"
        if model.priced:
            why = f"costs about {number(-self.main.drop)} less than {first} on this many rows"
            step += " if cost is all that matters" * (self.outcome != "pass")
        if self.worse_slices:
            why = f"overall it {why}, but there it is clearly worse"
            return _Advice(f"{step}, but not{self.where}: {why}.", model, self, [model.name])
        return _Advice(f"{step}: it {why}.", model, self, [model.name], model.name)

    def change(self) -> _Advice:
        """For runs on different rows, where no choice is to be made."""
        results, main, model = self.results, self.main, self.model
        since = f"from {self.first.called} to {self.who}"
        news = "hardly any change" if main.clear else "no clear change"
        news = f"there is {'a clear gain' if main.gains else news} overall {since}"
        if self.outcome == "fail":
            cause = ", perhaps because the rows differ in kind" * results.has_shifted(model.name)
            step, why = f"Find out what changed {since}", f"the results are clearly worse{cause}"
        elif self.outcome == "undecided":
            step, why = f"Score more {several(results.unit)}", self.doubt()
        elif self.worse_slices:
            step = f"Find out what changed{self.where}"
            why = f"it is clearly worse there, though {news}"
        elif not model.usable:
            step = "Do not rely on the model"
            why = f"{news}, but it is not clearly better than {results.baseline}"
        else:
            return _Advice(f"Carry on: {news}.", model, self, [model.name])
        return _Advice(f"{step}: {why}.", model, self)

    def trade(self) -> Iterator[str]:
        """What it gains and loses, if more than the deciding metric had a say."""
        losses = [] if self.judgement.obstacle else self.losses
        gains = [] if self.wins and not losses else self.gains
        if any(change is not self.main for change in (*gains, *losses)):
            ways = {"gains": gains, "loses": [change for change in losses if change.clear]}
            ways["may lose"] = [change for change in losses if not change.clear]
            told = (f"{way} on {_named(those, self.main)}" for way, those in ways.items() if those)
            of_labels = any("labels" in change.about.needs for change in (*gains, *losses))
            at = at_threshold(self.model.threshold) * (of_labels and bool(self.model.advised))
            yield f"{self.who}{at} {', and '.join(told)}."

    def figures(self) -> Iterator[str]:
        """The deciding metric, then whatever else decided: other metrics, blanks and slices."""
        results, main, (ours, theirs) = self.results, self.main, self.main.values()
        values = f"{ours} for {self.who} and {theirs} for {self.first.called}{main.difference()}"
        verdict = f": {main.verdict(self.judgement.tests)}" * (not main.clear and main.p_value >= 0)
        yield f"{main.about.title} is {values}{verdict}."
        of_scores = self.model.advised or {"ranking", "probabilities"} & set(main.about.needs)
        if not of_scores and (flips := gate.flipped(results, self.model.name)):
            yield f"{self.who} {flips}."
        if self.outcome != "fail" and 0 < main.drops[1] < math.inf:
            yield f"{main.ruled_out().capitalize()}."
        yield from self.trade()
        for how, changes in ("worse", self.worse_slices), ("better", self.better_slices):
            places = [f"{where(c.ours.slice)} on {_named([c])}".strip() for c in changes[:_NAMED]]
            if unnamed := changes[_NAMED:]:
                places.append(f"in {plural(len(unnamed), 'more slice')}")
            yield from [f"{self.who} is clearly {how} {joined(places)}."] * bool(changes)
        if results.slices and not (results.paired or self.worse_slices or self.better_slices):
            yield "No slice shows a clear change that matters."


def _each_once(changes: Sequence[Change]) -> list[Change]:
    """For each slice the first of its changes, the surest first."""
    return sorted({c.ours.slice: c for c in changes[::-1]}.values(), key=lambda c: c.p_value)


def _named(changes: Sequence[Change], main: Change | None = None) -> str:
    """Some metrics, each with the later and the first model's value unless it is the `main` one."""
    values = (f" ({' against '.join(c.values())})" * (c is not main) for c in changes)
    return joined([title(c.about) + text for c, text in zip(changes, values, strict=True)])


def _duels(results: Results, models: Sequence[_Candidate]) -> list[_Duel]:
    """In the order of the models. The slices are those that the caller asked for."""
    whole, slicings = gate.judge(results), defaultdict[tuple[str, ...], list[Slice]](list)
    rejected = all(judgement.outcome == "fail" for judgement in whole.values())
    moot = rejected and results.paired and not models[0].priced  # slices could change nothing
    for size in results.slices if results.slice_differences and not moot else ():
        if not size.found:
            slicings[size.slice.columns].append(size.slice)
    scopes = [Scope(n, k) for n in results.guarded if n in results.about for k in slicings.values()]
    sliced = [gate.judge(results, scope) for scope in scopes]
    first = next(model for model in models if model.name not in whole)
    later = (model for model in models if model is not first)
    return [_Duel(m, first, whole[m.name], [judged[m.name] for judged in sliced]) for m in later]


def _close_to_best(results: Results, duels: Sequence[_Duel]) -> list[str]:
    """The models that the best is not clearly ahead of. Beside the first one, the gate decides."""
    clear = {frozenset([duel.model.name, duel.first.name]): duel.main.clear for duel in duels}
    return [
        gap.model
        for gap in results.against_best
        if not clear.get(frozenset([gap.model, gap.against]), gap.verdict == "worse")
    ]


def _either(duel: _Duel, duels: Sequence[_Duel]) -> _Advice:
    """Where the best of the later models that do not fail passes, and gains nothing."""
    results, first, main = duel.results, duel.first, duel.main
    close = [duel.model.name, *_close_to_best(results, duels)]
    alike = [
        d.model
        for d in duels
        if d.outcome == "pass" and d.model.name in close and not d.worse_slices
    ]
    step, why = f"Use either {first.called} or {duel.who}", duel.cannot_tell("them apart", main)
    if not main.clear and (duel.promising or not first.usable):
        step = f"Score more {several(results.sample[1])} before you choose"
        why = duel.cannot_tell(f"whether {duel.who} is better than {first.called}", main)
        return _Advice(f"{step}: {why}.", duel.model, duel)
    if len(alike) > 1:
        step = f"Use any of {some([model.called for model in (first, *alike)])}"
        why = f"none has been shown to differ from {first.called} by enough to matter"
    elif main.clear or max(map(abs, main.drops)) <= main.limit(gate.LARGE):
        why = f"{duel.who} is about as good"
    return _Advice(f"{step}: {why}.", first, duel, [model.name for model in alike])


def _choice(models: Sequence[_Candidate], duels: Sequence[_Duel]) -> _Advice:
    """For models on the same rows, which go from the best to the worst."""
    first, best, pair = duels[0].first, models[0], len(duels) == 1
    if not any(model.usable for model in models):
        (baseline, do_without), yet = best.without, " yet" * (best.worth == "unsure")
        if best.priced:
            none = "neither" if pair else "no"
            return _Advice(f"{do_without}: {none} model clearly saves money.", best)
        which = f"either model{yet}: neither" if pair else f"any model{yet}: none"
        return _Advice(f"Do not rely on {which} is clearly better than {baseline}.", best)
    if winners := [duel for duel in duels if duel.wins]:
        return min(winners, key=lambda duel: bool(duel.worse_slices)).switch()
    keep = f"{'Keep' if first.usable else 'Do not switch from'} {first.called}{first.at}"
    duel = next((duel for duel in duels if duel.outcome != "fail" or duel.gains), None)
    if duel is None:
        how = " in one respect" * any(duel.main.outcome != "fail" for duel in duels)
        why = f"{duels[0].who if pair else 'every other model'} does clearly worse{how}"
        return _Advice(f"{keep}: {why}.", first, duels[0], (), first.name if first.usable else None)
    if duel.outcome == "fail":
        step, why = f"{keep} unless what {duel.who} gains is worth what it loses", "it is a trade"
    elif first.worth == duel.model.worth == "undefined" and not duel.main.drop > 0:
        return _Advice(first.instruction(), first)
    elif duel.outcome == "undecided":
        step, why = f"{keep} for now", duel.doubt()
    elif duel.worse_slices:
        step, why = f"{keep}{duel.where}", f"{duel.who} is clearly worse there, though not overall"
    elif duel.gains:
        step = f"Use {duel.who} only if its gain matters to you"
        why = f"on the main measure it is not clearly better than {first.called}"
        return _Advice(f"{step}: {why}.", duel.model, duel, [duel.model.name])
    else:
        return _either(duel, duels)
    return _Advice(f"{step}: {why}.", first, duel)


def _compared(results: Results, models: Sequence[_Candidate]) -> tuple[_Advice, list[str]]:
    """The instruction for several models, and the figures that compare them."""
    duels, best, figures = _duels(results, models), models[0], list[str]()
    if results.paired:
        advice = _choice(models, duels)
    else:  # the worst news leads
        worst = min(duels[::-1], key=lambda d: (gate.GRAVEST.index(d.outcome), not d.worse_slices))
        advice = worst.change()
    if len(results.against_best) > 1 and (advice.duel or not best.priced):
        names = _close_to_best(results, duels)
        close = some([model.called for model in models if model.name in names])
        ahead = f"but not clearly ahead of {close}" if close else "clearly ahead of the rest"
        figures.append(f"On {title(best.about)} the best is {best.called}, {ahead}.")
        if advice.duel and duels[0].model is best and duels[0] is not advice.duel:
            figures += duels[0].trade()  # why it was passed over
    return advice, [*figures, *(advice.duel.figures() if advice.duel else ())]


def opened(results: Results, practice: str | None, misreading: str | None) -> Results:
    """With the opening. `practice` says in plain terms what the first model does as it stands.

    Where no model is of use, the instruction ends with a finding's `misreading`.
    """
    names, about = [model.name for model in results.models], results.about[results.deciding]
    if not all(results.find(name, about.name) for name in names):
        answer = "Give each model predictions, or each scores: as it is, they cannot be compared."
        return replace(results, answer=answer, conclusion=answer)
    alone, figures = len(names) == 1, list[str]()
    called = ["the model"] if alone else shortened([shown(name, sys.maxsize) for name in names], 32)
    models = [_Candidate(results, n, c) for n, c in zip(names, called, strict=True)]
    models.sort(key=lambda m: (m.measure.value is None, badness(about, m.measure.value or 0)))
    best, movable = models[0], models * (alone or not any(model.usable for model in models))
    advice = next((_Advice(step, m, None, [m.name]) for m in movable if (step := m.move())), None)
    if alone:
        advice = advice or _Advice(best.instruction(), best, None, names * best.usable)
    elif not advice:
        advice, figures = _compared(results, models)
    if misreading and not any(model.usable for model in models):
        doubted = f"{advice.instruction.removesuffix('.')}, but {misreading}, so check that first."
        advice = advice._replace(instruction=doubted)
    featured = advice.featured
    if not advice.duel or featured.priced or featured.worth != "good":
        figures += featured.evidence(alone)
    for point in dict.fromkeys(filter(None, [featured.advised, *featured.targets])):
        figures += _at_point(point, "it" if alone else featured.called, results.confidence)
    if alone and practice and not best.advised and (best.usable or not best.priced):
        figures.append(practice)
    points = {model.name: model.advised for model in models if featured.advised}
    return replace(
        results,
        answer=advice.instruction,
        conclusion=" ".join([advice.instruction, *figures]),
        leader=advice.leader,
        endorsed=advice.endorsed,
        advised={name: at for name, at in points.items() if at and at.threshold is not None},
    )


def with_checks(results: Results, checks: Sequence[Check]) -> Results:
    """The opening tells nobody to use a model that misses a rule which the caller required."""
    results = replace(results, checks=checks)
    missed = [
        name for name in results.endorsed if any(c.model == name and not c.passed for c in checks)
    ]
    if not missed:
        return results
    who = some(missed) if len(results.models) > 1 else "the model"
    answer = f"Do not ship {who} yet: a required check is not met."
    conclusion = answer + results.conclusion.removeprefix(results.answer)
    return replace(results, answer=answer, conclusion=conclusion, leader=None, endorsed=())
