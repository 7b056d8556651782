"""Is a later model worse than the first? The table in docs/gate.md, and its line in words.

The rule `no-regression` and the report's opening both read the `Judgement` that is made here.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.findings import FEW_ROWS, VERY_FEW_CLUSTERS
from fourfold.formulas.declaration import UNBOUNDED, Description
from fourfold.stats.comparisons import badness, is_level, lead, unpaired
from fourfold.stats.distributions import holm
from fourfold.stats.estimator import PairedNoise
from fourfold.stats.intervals import NAN, ConfidenceLevel, Estimate
from fourfold.stats.results import Difference, Measure, Outcome, Results
from fourfold.tallies.slice_key import Slice
from fourfold.wording import amount, apart, at_threshold, joined, plural, shown, title, where

MATERIAL, LARGE = 0.02, 0.25
"""Shares of the shortfall: a clear change matters past the one, an unclear drop past the other."""
SUSPECT = 0.4
"""The p-value under which a large drop is not put down to luck. One wild row gives 0.32."""
GRAVEST: Sequence[Outcome] = ("fail", "undecided", "pass")
_HOPELESS = 7  # an interval this many times its effect would need 100 times the rows

ANSWERED = Description(name="answered", title="The share of rows answered", needs=(), rate=True)
OBSERVED_OVER_EXPECTED = Description(
    name="observed_over_expected",
    title="Observed over expected",
    needs=("probabilities",),
    best="one",
    bounds=UNBOUNDED,
)


class Scope(NamedTuple):
    """What a rule looks at: by default every guarded metric, on all rows."""

    metric: str | None = None
    slices: Sequence[Slice] = ()
    margin: float | None = None
    """In place of both limits of the main metric."""
    relative: bool = False
    """Whether the margin is a share of the first model's value."""


ALL_GUARDED = Scope()


class Change(NamedTuple):
    """One metric of a later model beside the first model's, on all rows or on one slice."""

    about: Description
    ours: Measure
    theirs: Measure
    gap: Difference | None
    shortfall: float
    margin: float | None = None
    clear: bool = False
    """By Holm's method, among all the changes that a rule looks at."""
    outcome: Outcome = "pass"

    @property
    def drop(self) -> float:
        """How much worse the later model is. NaN if either has no value."""
        ours, theirs = badness(self.about, self.ours.value), badness(self.about, self.theirs.value)
        return 0.0 if is_level(ours, theirs) else ours - theirs

    @property
    def p_value(self) -> float:
        """Two-sided, of neither a drop nor a gain. NaN without a test."""
        p_value = self.gap and (self.gap.size_p_value if self.about.two_sided else self.gap.p_value)
        return NAN if p_value is None else p_value

    @property
    def drops(self) -> tuple[float, float]:
        """The least and the largest drop that the rows do not rule out."""
        if self.gap is None or self.gap.low is None or self.gap.high is None:
            return -math.inf, math.inf
        low, high = self.gap.low, self.gap.high
        if self.about.two_sided:  # distances from the ideal differ by no more than the values do
            return -max(-low, high), max(-low, high)
        return (low, high) if self.about.best == "low" else (-high, -low)

    def limit(self, share: float) -> float:
        return share * self.shortfall if self.margin is None else self.margin

    def exceeds(self, share: float) -> bool:
        return self.drop > self.limit(share) and not is_level(self.drop, self.limit(share))

    @property
    def gains(self) -> bool:
        """Whether it is clearly better, and by enough to matter."""
        return self.clear and -self.drop > self.limit(MATERIAL) and self.about is not ANSWERED

    def values(self) -> tuple[str, str]:
        """The later model's and the first one's, in words."""
        return apart(self.about, self.ours.value, self.theirs.value, differ=self.clear)

    def difference(self) -> str:
        """A clause with the difference and its interval, if it has one."""
        if self.gap is None or self.gap.low is None:
            return ""
        value, low, high = (amount(self.about, end, sign=True) for end in self.gap[3:6])
        return f", a difference of {value} " + f"({low} to {high})".replace(" points", "")

    def verdict(self, tests: int) -> str:
        """In words. `tests` is the size of the family in which it was judged."""
        if self.clear and self.drop < 0:
            return "clearly better"
        if self.clear and self.drop > 0:
            return "worse, but within the limit" if self.outcome == "pass" else "clearly worse"
        if math.isnan(self.p_value):
            return "worse, which cannot be tested" if self.drop > 0 else "no worse"
        alone = self.gap and self.gap.verdict in ("better", "worse")
        return "not clearly different" + f", allowing for {tests:,} comparisons" * bool(alone)

    def ruled_out(self) -> str:
        """A clause on the largest drop that the rows leave possible."""
        most = self.drops[1]
        size = "any size" if math.isinf(most) else f"up to {amount(self.about, most)}"
        return f"a drop of {size} is not ruled out" if most > 0 else "any drop is ruled out"


class Judgement(NamedTuple):
    """A later model against the first."""

    changes: Sequence[Change]
    """The rule's main metric comes first, on the slice where its drop is surest."""
    tests: int
    """How many the rule made, for all models."""
    obstacle: str | None
    """What keeps its rows from showing anything."""

    @property
    def decisive(self) -> Change:
        return min(self.changes, key=lambda change: GRAVEST.index(change.outcome))

    @property
    def outcome(self) -> Outcome:
        return "undecided" if self.obstacle else self.decisive.outcome


def shortfall(results: Results, about: Description, first: Measure) -> float:
    """The distance from a perfect value, or else half the standard deviation between rows.

    Noise alone keeps a metric from an ideal inside its range, so a bias is held to the mean
    absolute error, and a ratio to 1.
    """
    mae = results.find(first.model, "mae", first.slice) if about.name == "bias" else None
    if yardstick := (mae and mae.value) or (about.best == "one"):
        return float(yardstick)
    if first.value is None or (math.isfinite(about.ideal) and not about.two_sided):
        return NAN if first.value is None else abs(first.value - about.ideal)
    if first.low is None or first.high is None:
        return abs(first.value)
    error = (first.high - first.low) / (2 * ConfidenceLevel(results.confidence).z)
    return error * math.sqrt(results.rows_of(first.model, first.slice)) / 2


def would_tell(results: Results, effect: float, doubt: float) -> int | None:
    """About how many rows, or clusters, would show an effect four times in five, if it is real.

    `doubt` is how far its interval reaches towards 0.
    """
    if not 0 < abs(effect) < math.inf or not 0 < doubt / abs(effect) < _HOPELESS:
        return None
    needed = max(10, 2 * results.sample[0] * max(1.0, doubt / abs(effect)) ** 2)
    step = 10 ** math.floor(math.log10(needed / 3))
    return int(math.ceil(needed / step) * step)


def would_settle(results: Results, change: Change) -> int | None:
    """The same of a change."""
    low, high = change.gap[4:6] if change.gap else (None, None)
    doubt = math.inf if low is None or high is None else (high - low) / 2
    return would_tell(results, change.drop, doubt)


def _change(results: Results, about: Description, model: str, key: Slice | None = None) -> Change:
    ours, theirs = (
        results.find(name, about.name, key) or Measure.of(name, about.name, None, key, *[NAN] * 5)
        for name in (model, results.models[0].name)
    )
    gap = results.difference(model, about.name, key)
    return Change(about, ours, theirs, gap, shortfall(results, about, theirs))


def _unpaired(results: Results, about: Description, model: str, *both: Estimate) -> Change:
    """From the later model's estimate and the first one's, for what is no metric of the report."""
    names = model, results.models[0].name
    level = ConfidenceLevel(results.confidence)
    gap = unpaired(about, both[0], both[1], level).record(*names, about.name)
    ours = Measure.of(names[0], about.name, None, None, *both[0][:3], NAN, 0)
    theirs = Measure.of(names[1], about.name, None, None, *both[1][:3], NAN, 0)
    return Change(about, ours, theirs, gap, shortfall(results, about, theirs))


def _answered(results: Results, model: str) -> Iterator[Change]:
    """Blank rows are dropped, so a model could hide its mistakes by leaving them blank."""
    first, level = results.models[0], ConfidenceLevel(results.confidence)
    (ours, both), (theirs, _) = (results.blanks.get(name, (0, 0)) for name in (model, first.name))
    if ours == both:
        return

    def share(name: str, blank: int) -> Estimate:
        rows = results.rows_of(name) + (blank if first.rows else ours + theirs - both)
        return Estimate(1 - blank / rows, *level.wilson(1 - blank / rows, rows))

    change = _unpaired(results, ANSWERED, model, share(model, ours), share(first.name, theirs))
    if change.gap and not first.rows:  # the same rows are paired by McNemar's test
        test = PairedNoise.mcnemar(theirs - both, ours - both, results.rows + ours + theirs - both)
        value, half = -change.drop, level.z * math.sqrt(test.variance)
        gap = change.gap._replace(low=value - half, high=value + half, p_value=float(test.p_value))
        change = change._replace(gap=gap)
    yield change


def _totals(results: Results, model: str) -> Iterator[Change]:
    """Observed over expected, which for right probabilities is 1 whatever the rows."""
    ratios = {
        row.model: Estimate(row.ratio, row.low, row.high)
        for row in results.calibration
        if row.ratio is not None and row.low is not None and row.high is not None
    }
    if (ours := ratios.get(model)) and (theirs := ratios.get(results.models[0].name)):
        yield _unpaired(results, OBSERVED_OVER_EXPECTED, model, ours, theirs)


def _obstacle(results: Results, model: str, changes: Sequence[Change]) -> str | None:
    first, rows = results.models[0], results.rows_of(model)
    if rows < min(FEW_ROWS, results.rows_of(first.name) / 2):
        return f"it has only {plural(rows, results.unit)}"
    if all(math.isnan(change.p_value) for change in changes):
        judged = sum(results.rows_of(model, key) for key in {c.ours.slice for c in changes})
        if min(results.sample[0], judged) < FEW_ROWS:
            return "there is too little data for an interval"
    if first.rows:
        present = {(cell.model, cell.truth) for cell in results.confusion if cell.count}
        classes = Counter(name for name, _ in present)
        if classes[model] == 1 < classes[first.name]:
            return "its rows are all of one class"
    return None


def _outcome(results: Results, change: Change, leads: bool, tries: int) -> Outcome:
    """`leads` marks the rule's main metric on all rows. Luck has so many `tries` at a drop."""
    if change.clear and change.exceeds(MATERIAL):
        return "fail"
    about, ours, theirs = change[:3]
    led = leads and change.margin is None and (theirs.model, about.name) in results.above_baseline
    # On other rows the baseline moves too, so the value and the lead must both have fallen.
    spent = led and lead(about, ours) <= lead(about, theirs) / 2 <= change.drop
    # A test on a handful of clusters puts even one wild row down to luck.
    luck = change.p_value * tries >= SUSPECT and (results.clusters or math.inf) >= VERY_FEW_CLUSTERS
    suspect = (spent or change.exceeds(LARGE)) and not luck
    return "undecided" if suspect or math.isnan(change.drop) else "pass"


def leading(results: Results) -> str:
    """The headline metric or, if the first model has no value for it, the next guarded one."""
    for name in (results.headline, *results.guarded):
        measures = [results.find(model.name, name) for model in results.models]
        if all(measures) and measures[0] and measures[0].value is not None:
            return name
    return results.headline


def _changes(results: Results, model: str, scope: Scope) -> list[Change]:
    """All that a rule looks at for one model, its main metric first."""
    about, margin = results.about[scope.metric or leading(results)], scope.margin
    main = [_change(results, about, model, key) for key in scope.slices]
    main = sorted(main, key=lambda change: -change.drops[0]) or [_change(results, about, model)]
    # Where the first model has no value there is nothing to fall from, unless it has none at all.
    changes = [change for change in main if change.theirs.value is not None] or main[:1]
    for at, change in enumerate(changes if margin is not None else ()):
        size = abs(change.theirs.value or 0) if scope.relative else 1
        changes[at] = change._replace(margin=(margin or 0) * size)
    if not scope.metric:
        names = (n for n in results.guarded if n != about.name and results.find(model, n))
        others = (_change(results, results.about[name], model) for name in names)
        changes += [change for change in others if change.theirs.value is not None]
        changes += () if results.paired else _totals(results, model)
    # At worst each blank is a mistake, so blanks may use up what a rate has left of its margin.
    spare = max(0, margin - max(changes[0].drop, 0)) if margin and about.rate else 0
    return changes + [c._replace(margin=spare or None) for c in _answered(results, model)]


def judge(results: Results, scope: Scope = ALL_GUARDED) -> dict[str, Judgement]:
    """Of each later model. All their tests form one family."""
    table = {model.name: _changes(results, model.name, scope) for model in results.models[1:]}
    p_values = [c.p_value for changes in table.values() for c in changes if c.p_value >= 0]
    clear, judgements = {p_values[at] for at in holm(p_values, 1 - results.confidence)}, {}
    for model, changes in table.items():
        for at, change in enumerate(changes):
            change = change._replace(clear=change.p_value in clear)
            tries = len(scope.slices) if change.ours.slice else 1
            outcome = _outcome(results, change, not (at or scope.slices), tries)
            changes[at] = change._replace(outcome=outcome)
        judgements[model] = Judgement(changes, len(p_values), _obstacle(results, model, changes))
    return judgements


def flipped(results: Results, model: str) -> str:
    """A clause on the rows that a model broke and fixed, where each is right or wrong."""
    fixed, broken = results.flips.get(model, (0, 0))
    return f"broke {plural(broken, results.unit)} and fixed {fixed:,}" * bool(fixed or broken)


def _reason(results: Results, judgement: Judgement) -> str:
    change = judgement.decisive
    verdict, about = change.verdict(judgement.tests), change.about
    if judgement.obstacle or math.isnan(change.drop):
        return f"no verdict, as {judgement.obstacle or 'one has no value'}"
    if change.outcome == "pass":
        return f"{verdict}; {change.ruled_out()}"
    if change.outcome == "fail":
        limit, shifted = change.limit(MATERIAL), results.has_shifted(change.ours.model)
        by = f", by over the {amount(about, limit)} allowed" * bool(limit)
        return f"{verdict}{by}{'; the rows differ in kind too, which may explain it' * shifted}"
    size = "half of the lead over the baseline is lost"
    size = f"worse by over {amount(about, change.limit(LARGE))}" if change.exceeds(LARGE) else size
    if change.clear:
        return size
    needed = would_settle(results, change)
    more = f"; about {plural(needed, results.sample[1])} would tell" if needed else ""
    return f"{size}, though that could be luck{more}; {change.ruled_out()}"


def line(results: Results, judgement: Judgement, all_guarded: bool) -> str:
    """Why `no-regression` came out as it did, with the figures of the metric that decided."""
    change = judgement.decisive
    model, first, key = change.ours.model, change.theirs.model, change.ours.slice
    figures = f"{' against '.join(change.values())} for {shown(first)}{change.difference()}"
    clauses = [f"{title(change.about)}{where(key)} is {figures}: {_reason(results, judgement)}"]
    if not key and (flips := flipped(results, model)):
        clauses.append(f"it {flips}{at_threshold(results.model(model).threshold)}")
    passes = [other.outcome == "pass" for other in judgement.changes if other.ours.slice]
    if len(passes) > 1:
        clauses.append(f"{sum(passes):,} of {len(passes):,} slices passed")
    others = [title(other.about) for other in judgement.changes if other.about != change.about]
    if others and judgement.outcome == "pass":
        clauses.append(f"also checked: {joined(others)}")
    lacking = [n for n in results.guarded if results.find(first, n) and not results.find(model, n)]
    if lacking and all_guarded:
        names = joined([title(results.about[name]) for name in lacking])
        clauses.append(f"not checked, as it has none: {names}")
    return "; ".join(clauses)
