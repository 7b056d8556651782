"""What to do: is the model any good, which model, at which threshold, and what does that save?

The first sentence is one instruction, and one metric carries the figures after it. The judgements
of `no-regression` and `beats-baseline` decide, so that the opening and the gate agree.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from fourfold.stats.comparisons import badness, lead
from fourfold.stats.costs import COST
from fourfold.stats.results import Check, Results, Standing, Threshold
from fourfold.tallies.slice_key import Slice
from fourfold.verdicts import gate
from fourfold.verdicts.gate import Change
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
    """One model against doing without one. `given` says whether its decisions were given."""

    def __init__(self, results: Results, name: str, called: str, given: bool) -> None:
        self.results, self.name, self.called, self.given = results, name, called, given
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
        best = self.points.get("f1")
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
        given = (
            "the given predictions"
            if self.threshold is None
            else f"threshold {exact(self.threshold)}"
        )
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
            why = (
                "the truth is the same on all" if self.one_truth else "its main metric has no value"
            )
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
        """The deciding metric beside its baseline, and what happens at the advised threshold."""
        about, row, baseline = self.about, self.measure, self.without[0]
        whose = f"Its {title(about)}" if alone else f"For {self.called}, {title(about)}"
        if self.priced and self.worth == "unsure" and row.low is not None:
            ends = f"{number(row.low)} to {number(row.high)}"
            cost = f"The cost of {baseline} is {number(row.baseline)}"
            yield f"{cost}, and {self.called} could cost anything from {ends} on as many new rows."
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
        for point in dict.fromkeys(filter(None, [self.advised, *self.targets])):
            yield from _at_point(point, self.results.confidence)


def _at_point(point: Threshold, confidence: float) -> Iterator[str]:
    """What a threshold does, and for a target what it will do on new rows."""
    aim = f"{point.rule} of {100 * (point.target or 0):g}%"
    if point.threshold is None:
        yield from [f"No threshold reaches a {aim}."] * (point.rule != "cost")
        return
    why = {"cost": "", "f1": ", the threshold of the best F1,"}.get(point.rule, f", for a {aim},")
    yield (
        f"At {exact(point.rounded or 0)}{why} it flags {percent(point.flagged)} of rows and finds "
        f"{percent(point.recall)} of the positives; {percent(point.precision)} of its flags are "
        "right."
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
    compared: _Candidate | None = None
    """The later model whose figures are set beside the first one's."""
    endorsed: Sequence[str] = ()
    leader: str | None = None


class _Contest:
    """Later models against the first. `models` go from the best to the worst."""

    def __init__(self, results: Results, models: Mapping[str, _Candidate]) -> None:
        self.results, self.models, self.first = results, models, models[results.models[0].name]
        self.later = [model for model in models.values() if model is not self.first]
        self.judgements = gate.judge(results)
        slicings = defaultdict[tuple[str, ...], list[Slice]](list)
        for size in results.slices if results.slice_differences else ():
            slicings[size.slice.columns] += [size.slice] * (not size.found)
        names = [name for name in results.guarded if name in results.about]
        self._sliced = [
            gate.judge(results, gate.Scope(n, keys))
            for n in names
            for keys in slicings.values()
            if keys
        ]

    def _outcome(self, model: _Candidate) -> str:
        return self.judgements[model.name].outcome

    def _main(self, model: _Candidate) -> Change:
        changes = self.judgements[model.name].changes
        return next((c for c in changes if c.about.name == self.results.deciding), changes[0])

    def _gains(self, model: _Candidate) -> list[Change]:
        """Beside a cost no other gain counts, nor does one by a useless model or beside blanks."""
        changes = [self._main(model)] if model.priced else self.judgements[model.name].changes
        return [c for c in changes if c.gains and model.usable and self._answers(model)]

    def _answers(self, model: _Candidate) -> bool:
        changes = self.judgements[model.name].changes
        return all(change.outcome == "pass" for change in changes if change.about is gate.ANSWERED)

    def _slices(self, model: _Candidate, worse: bool = True) -> list[Change]:
        """Where it fails `no-regression` on a slice, or else where it gains, each slice once."""
        kept: dict[Slice, Change] = {}
        for change in (c for judged in self._sliced for c in judged[model.name].changes):
            if change.ours.slice and (change.outcome == "fail" if worse else change.gains):
                kept.setdefault(change.ours.slice, change)
        return sorted(kept.values(), key=lambda change: change.p_value)

    def _where(self, model: _Candidate) -> str:
        """The slices on which a model is clearly worse, as a phrase that starts with a space."""
        worse = self._slices(model)
        more = f" or in {plural(len(worse) - 1, 'more slice')}" * (len(worse) > 1)
        return f"{where(worse[0].ours.slice)}{more}" if worse else ""

    def _wins(self, model: _Candidate) -> bool:
        main = self._main(model)
        better = model.usable and main.clear and main.drop < 0 and self._answers(model)
        return better and (
            model.priced or (self._outcome(model) == "pass" and any(self._gains(model)))
        )

    def _doubt(self, model: _Candidate) -> str:
        """Why a model is undecided."""
        change, obstacle = (
            self.judgements[model.name].decisive,
            self.judgements[model.name].obstacle,
        )
        if obstacle or math.isnan(change.drop):
            return f"{model.called} cannot be judged, as {obstacle or 'a figure has no value'}"
        if change.clear:
            return f"{model.called} has lost half of the lead over {model.without[0]}"
        needed = gate.would_settle(self.results, change)
        return _cannot_tell(self.results, f"whether {model.called} is as bad as it looks", needed)

    def _switch(self, model: _Candidate) -> _Advice:
        step, why = f"Use {model.called}{model.at}", f"is clearly better than {self.first.called}"
        if model.priced:
            saving = number(-self._main(model).drop)
            why = f"costs about {saving} less than {self.first.called} on this many rows"
            step += " if cost is all that matters" * (self._outcome(model) != "pass")
        if places := self._where(model):
            instruction = (
                f"{step}, but not{places}: overall it {why}, but there it is clearly worse."
            )
            return _Advice(instruction, model, model, [model.name])
        return _Advice(f"{step}: it {why}.", model, model, [model.name], model.name)

    def _either(self, model: _Candidate) -> _Advice:
        """Where the best of the later models passes, and gains nothing."""
        main, first, names = (
            self._main(model),
            self.first,
            [m.name for m in self.results.models[1:]],
        )
        passed = (m for m in map(self.models.__getitem__, names) if self._outcome(m) == "pass")
        alike = [m for m in passed if not (self._slices(m) or self._gains(m))]
        step, needed = (
            f"Use either {first.called} or {model.called}",
            gate.would_settle(self.results, main),
        )
        why = _cannot_tell(self.results, "them apart", needed)
        if len(alike) > 1:
            step = f"Use any of {some([m.called for m in (first, *alike)])}"
            why = f"none has been shown to differ from {first.called} by enough to matter"
        elif main.clear or max(map(abs, main.drops)) <= main.limit(gate.LARGE):
            why = f"{model.called} is about as good"
        elif not first.usable:
            step = f"Score more {several(self.results.sample[1])} before you choose"
        return _Advice(f"{step}: {why}.", first, model, [m.name for m in alike])

    def choice(self) -> _Advice:
        """For models on the same rows."""
        first, best, pair = self.first, next(iter(self.models.values())), len(self.later) == 1
        if not any(model.usable for model in self.models.values()):
            (baseline, do_without), yet = best.without, " yet" * (best.worth == "unsure")
            step = do_without or f"Do not rely on {'either' if pair else 'any'} model{yet}"
            why = (
                "model clearly saves money" if best.priced else f"is clearly better than {baseline}"
            )
            none = "neither" if pair else "no" if best.priced else "none"
            return _Advice(f"{step}: {none} {why}.", best)
        if winner := next(filter(self._wins, self.later), None):
            return self._switch(winner)
        keep = (
            f"Keep {first.called}{first.at}"
            if first.usable
            else f"Do not switch from {first.called}"
        )
        model = next((m for m in self.later if self._outcome(m) != "fail" or self._gains(m)), None)
        if model is None:
            who = self.later[0].called if pair else "every other model"
            how = " in one respect" * any(self._main(m).outcome != "fail" for m in self.later)
            leader = first.name if first.usable else None
            return _Advice(
                f"{keep}: {who} does clearly worse{how}.", first, self.later[0], (), leader
            )
        who, outcome = model.called, self._outcome(model)
        if outcome == "fail":
            instruction = f"{keep} unless what {who} gains is worth what it loses: it is a trade."
        elif first.worth == model.worth == "undefined" and not self._main(model).drop > 0:
            return _Advice(first.instruction(), first)
        elif outcome == "undecided":
            instruction = f"{keep} for now: {self._doubt(model)}."
        elif places := self._where(model):
            instruction = f"{keep}{places}: {who} is clearly worse there, though not overall."
        elif self._gains(model):
            why = f"on the main measure it is not clearly better than {first.called}"
            return _Advice(
                f"Use {who} only if its gain matters to you: {why}.", model, model, [model.name]
            )
        else:
            return self._either(model)
        return _Advice(instruction, first, model)

    def change(self) -> _Advice:
        """For runs on different rows, where no choice is to be made. The worst news leads."""
        model = min(
            self.later[::-1],
            key=lambda m: (gate.GRAVEST.index(self._outcome(m)), not self._slices(m)),
        )
        main, outcome, since = (
            self._main(model),
            self._outcome(model),
            f"from {self.first.called} to {model.called}",
        )
        news = (
            "a clear gain"
            if main.gains
            else "hardly any change"
            if main.clear
            else "no clear change"
        )
        news = f"there is {news} overall {since}"
        if outcome == "fail":
            cause = ", perhaps because the rows differ in kind" * self.results.has_shifted(
                model.name
            )
            instruction = f"Find out what changed {since}: the results are clearly worse{cause}."
        elif outcome == "undecided":
            instruction = f"Score more {several(self.results.unit)}: {self._doubt(model)}."
        elif places := self._where(model):
            instruction = (
                f"Find out what changed{places}: it is clearly worse there, though {news}."
            )
        elif not model.usable:
            why = f"but it is not clearly better than {self.results.baseline}"
            instruction = f"Do not rely on the model: {news}, {why}."
        else:
            return _Advice(f"Carry on: {news}.", model, model, [model.name])
        return _Advice(instruction, model, model)

    def figures(self, model: _Candidate) -> Iterator[str]:
        """The deciding metric, then whatever else decided: other metrics, blanks and slices."""
        results, judgement, main = self.results, self.judgements[model.name], self._main(model)
        if len(results.against_best) > 1:
            best = self.models[results.against_best[0].against]
            close = [
                self.models[g.model].called for g in results.against_best if g.verdict != "worse"
            ]
            ahead = (
                f"but not clearly ahead of {some(close)}" if close else "clearly ahead of the rest"
            )
            yield f"On {title(main.about)} the best is {best.called}, {ahead}."
        (ours, theirs), unclear = main.values(), not main.clear and main.p_value >= 0
        values = (
            f"{ours} for {model.called} and {theirs} for {self.first.called}{main.difference()}"
        )
        yield f"{main.about.title} is {values}{f': {main.verdict(judgement.tests)}' * unclear}."
        of_scores = model.advised or {"ranking", "probabilities"}.intersection(main.about.needs)
        if not of_scores and (flips := gate.flipped(results, model.name)):
            yield f"{model.called} {flips}."
        if judgement.outcome == "pass" and main.drops[1] > 0:
            yield f"{main.ruled_out().capitalize()}."
        losses = [c for c in judgement.changes if c.outcome != "pass" and c.drop > 0]
        gains = [] if self._wins(model) and not losses else self._gains(model)
        if any(change is not main for change in (*gains, *losses)):
            ways = {"gains": gains, "loses": [c for c in losses if c.clear]}
            ways["may lose"] = [change for change in losses if not change.clear]
            told = (f"{verb} on {_named(those, main)}" for verb, those in ways.items() if those)
            yield f"{model.called} {', and '.join(told)}."
        changed = {
            "worse": self._slices(model),
            "better": [] if results.paired else self._slices(model, False),
        }
        for how, those in changed.items():
            places = [f"{where(c.ours.slice)} on {_named([c])}".strip() for c in those[:_NAMED]]
            places += [f"in {plural(len(those) - _NAMED, 'more slice')}"] * (len(those) > _NAMED)
            yield from [f"{model.called} is clearly {how} {joined(places)}."] * bool(those)
        if results.slices and not (results.paired or any(changed.values())):
            yield "No slice shows a clear change that matters."


def _named(changes: Sequence[Change], main: Change | None = None) -> str:
    """Some metrics, each with the later and the first model's value unless it is the `main` one."""
    return joined(
        [title(c.about) + f" ({' against '.join(c.values())})" * (c is not main) for c in changes]
    )


def opened(results: Results, given: Collection[str], practice: str | None) -> Results:
    """With the opening. `given` names the models whose decisions were given.

    `practice` says what the first model does as it stands, in the reader's own terms.
    """
    names, about = [model.name for model in results.models], results.about[results.deciding]
    if not all(results.find(name, about.name) for name in names):
        answer = "Give each model predictions, or each scores: as it is, they cannot be compared."
        return replace(results, answer=answer, conclusion=answer)
    alone, figures = len(names) == 1, list[str]()
    called = ["the model"] if alone else shortened([shown(name, sys.maxsize) for name in names], 32)
    models = [_Candidate(results, n, c, n in given) for n, c in zip(names, called, strict=True)]
    models.sort(
        key=lambda m: math.inf if m.measure.value is None else badness(about, m.measure.value)
    )
    best, movable = models[0], models * (alone or not any(model.usable for model in models))
    advice = next((_Advice(step, m, None, [m.name]) for m in movable if (step := m.move())), None)
    if alone:
        advice = advice or _Advice(best.instruction(), best, None, names * best.usable)
    elif not advice:
        contest = _Contest(results, {model.name: model for model in models})
        advice = contest.choice() if results.paired else contest.change()
        figures += contest.figures(advice.compared) if advice.compared else ()
    figures += advice.featured.evidence(alone)
    if alone and practice and not best.advised and (best.usable or not best.priced):
        figures.append(practice)
    return replace(
        results,
        answer=advice.instruction,
        conclusion=" ".join([advice.instruction, *figures]),
        leader=advice.leader,
        endorsed=advice.endorsed,
        advised={
            m.name: m.advised for m in models if m.advised and m.advised.threshold is not None
        },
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
