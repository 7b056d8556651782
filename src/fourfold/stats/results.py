"""Everything a report says, as plain records that every output format reads.

Rates are fractions. An undefined value is None, never NaN. Labels and slice values keep their
column's type. Counts are whole numbers unless rows have weights, when they are sums of weight.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from fourfold.columns.coded import Label
from fourfold.formulas.declaration import Description
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number
from fourfold.tallies.setup import TaskName
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.worst_rows import WorstSeries
from fourfold.wording import measured

R = TypeVar("R")

Aim = Literal["cost", "f1", "precision", "recall", "trade-off"]
Verdict = Literal["better", "worse", "unclear", "different"]
"""A bias is different if it has clearly moved, but not clearly towards 0 or away from it."""
Outcome = Literal["pass", "fail", "undecided"]


def known(value: Number) -> float | None:
    """A number as records hold it."""
    return float(value) if math.isfinite(value) else None


class Records(Sequence[R]):
    """Records that stay columns until they are read, since there can be millions."""

    def __init__(self, *makers: Callable[[], Iterable[R]]) -> None:
        self._makers = makers

    @lazy
    def _records(self) -> list[R]:
        return [record for make in self._makers for record in make()]

    def __len__(self) -> int:
        return len(self._records)

    def __bool__(self) -> bool:
        return bool(self._makers)

    def __getitem__(self, at: Any) -> Any:
        return self._records[at]

    def __iter__(self) -> Iterator[R]:
        return iter(self._records)

    def __repr__(self) -> str:
        return repr(self._records)


class Model(NamedTuple):
    name: str
    pred: str | None
    """The column of predictions, unless they were made from the scores."""
    score: str | None
    threshold: float | None
    """The score at which predictions were made, if they were."""
    rows: int | None = None
    """Where each model has rows of its own."""


class Measure(NamedTuple):
    """One metric of one model: overall, for one class (`label`), or on one slice."""

    model: str
    metric: str
    label: Label
    slice: Slice | None
    value: float | None
    low: float | None
    high: float | None
    baseline: float | None
    bound: float | None = None
    """Past the memory budget, how far off the value can be. The interval includes it."""

    @classmethod
    def of(
        cls, model: str, metric: str, label: Label, key: Slice | None, *numbers: Number
    ) -> Measure:
        """From a value, its limits, its baseline and its bound, of which any may be NaN."""
        value, low, high, baseline, bound = map(known, numbers)
        if value is None or low is None or high is None:
            return cls(model, metric, label, key, value, None, None, baseline, bound or None)
        low, high = min(low, value), max(high, value)  # rounding may put an end inside
        return cls(model, metric, label, key, value, low, high, baseline, bound or None)

    def is_ahead(self, about: Description) -> bool:
        """Whether the value is on the better side of the baseline, if only by luck."""
        if self.value is None or self.baseline is None:
            return False
        return self.value > self.baseline if about.best == "high" else self.value < self.baseline

    def worded(self, about: Description) -> str:
        """The value, then its interval."""
        value, low, high = (measured(about, end) for end in (self.value, self.low, self.high))
        return value if self.low is None else f"{value} ({low} to {high})"


class Cell(NamedTuple):
    """A cell of a confusion matrix. Binary matrices list all four, others the non-empty ones."""

    model: str
    truth: Label
    pred: Label
    count: float  # type: ignore[assignment]
    label: Label = None
    """In a multilabel report, whose matrix this is; truth and pred are then 0 or 1."""


class Difference(NamedTuple):
    """A model's metric minus another's."""

    model: str
    against: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    p_value: float | None
    verdict: Verdict
    slice: Slice | None = None
    size_p_value: float | None = None
    """For a metric such as the bias: the p-value of its being as far from its ideal as before."""

    def reversed(self) -> Difference:
        value, low, high = (None if end is None else -end for end in self[3:6])
        opposite: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}
        verdict = opposite.get(self.verdict, self.verdict)
        return Difference(
            self.against, self.model, self.metric, value, high, low, self.p_value, verdict
        )


class Flips(NamedTuple):
    """The rows that a model gets right and the first does not, and the other way round."""

    fixed: int
    broken: int


class Threshold(NamedTuple):
    """What happens if rows are flagged at score >= threshold."""

    model: str
    rule: Aim
    """Cheapest, best F1, reaching the asked precision or recall, or a row of the short table."""
    threshold: float | None
    """None if no threshold reaches the target, or if flagging nothing is cheapest."""
    cost: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    flagged: float | None
    """The share of rows that are flagged."""
    target: float | None = None
    """The precision or recall that was to be reached."""
    held_out_cost: float | None = None
    """For the cheapest threshold: the total when each row's threshold is chosen on other rows."""
    held_out_low: float | None = None
    held_out_high: float | None = None
    rounded: float | None = None
    """The shortest number that flags the same rows as `threshold`."""
    specificity: float | None = None
    low: float | None = None
    high: float | None = None
    """For a target: the interval of the precision or recall that it will reach on new rows."""
    assured: float | None = None
    """For a target: the threshold that reaches it with the report's confidence, if one does."""


class Band(NamedTuple):
    """A tenth of the rows. Band 1 has the highest scores."""

    model: str
    band: int
    rows: float
    observed: float | None
    """The share of them that are positive."""
    expected: float | None
    """Their mean probability."""
    lift: float | None
    """The observed share, as a multiple of that in all rows."""
    captured: float | None
    """The share of all positives that are in this band or a higher one."""
    lowest: float
    """Its lowest score."""


class Calibration(NamedTuple):
    """The positives that probabilities promised, or with many classes the right answers."""

    model: str
    observed: float
    expected: float
    ratio: float | None
    """Observed over expected."""
    low: float | None
    high: float | None
    slope: float | None = None
    """Of two classes: the calibration slope."""
    slope_low: float | None = None
    slope_high: float | None = None


class Cost(NamedTuple):
    """The total cost of a model's mistakes, beside that of doing without a model."""

    model: str
    cost: float | None
    """Of the predictions as they stand; None if there are only scores without a threshold."""
    flag_none: float | None
    flag_all: float | None
    constant: float | None = None
    """With a cost matrix: the total for the cheapest single answer, `constant_label`."""
    constant_label: Label = None


Fault = Literal[
    "errors",
    "class errors",
    "steps",
    "ranking",
    "total",
    "confidence",
    "misses",
    "outsize misses",
    "bias",
    "constant",
    "grade",
    "loss",
    "naive",
    "entities",
]


class Weakness(NamedTuple):
    """The number that makes a slice weak for a model, beside what it should have been."""

    model: str
    fault: Fault
    label: Label
    """The class that it concerns, if it concerns one."""
    value: float
    expected: float
    p_value: float


class SliceSize(NamedTuple):
    slice: Slice
    rows: int
    positives: int | None
    weak: tuple[str, ...] = ()
    """The models that are at fault here."""
    faults: tuple[Weakness, ...] = ()
    """How they are, the surest first."""
    found: bool = False
    """Whether a search found it, and nobody asked for it."""
    mistakes: float | None = None
    """Of one that was found: its share of all mistakes."""
    run_rows: tuple[int, ...] | None = None
    """Where each run has rows of its own: how many of each are here."""


Aspect = Literal[
    "share",
    "score",
    "score spread",
    "top score",
    "top score spread",
    "truth",
    "truth spread",
    "prediction",
]
"""A class's share of the rows, a column's mean, or its mean distance from that."""


class Shift(NamedTuple):
    """How a run's rows differ from the first run's."""

    model: str
    against: str
    what: Aspect
    label: Label
    before: float
    after: float
    p_value: float
    clear: bool
    """Beyond chance, allowing for how many shifts were tested, and not tiny."""


class Remark(NamedTuple):
    """A finding in words."""

    code: str
    model: str | None
    """None for a finding about the data."""
    message: str


class Highlight(NamedTuple):
    """A finding as a reader gets it: once, however many models and findings share its cause."""

    code: str
    models: tuple[str, ...]
    """Empty for one about the data. The numbers are the first model's."""
    message: str
    metric: str | None = None
    """The one that shows what it claims."""


class Mistake(NamedTuple):
    """One of the first model's worst rows, or one that a later model made worse."""

    model: str
    row: int | None
    """Counted from 0 over all rows read. None where they have no order, as on Spark."""
    id: Label
    truth: Label | tuple[Label, ...]
    pred: Label | tuple[Label, ...]
    score: float | None
    """Of the positive class, of the answer given, or of the surest wrong label; or the grade."""
    before: Label | tuple[Label, ...]
    """Beside a later model: what the first one predicted."""
    line: str | None
    """Where the row is in its file."""
    time: Label = None


class Check(NamedTuple):
    """One required rule, applied to one model."""

    rule: str
    model: str
    metric: str
    value: float | None
    limit: float | None
    passed: bool
    message: str
    """The value, the limit and the reason in words, without the rule or the result."""
    outcome: Outcome
    margin: float | None = None
    """For `no-regression`: the drop in `metric` that is too small to matter."""


class Standing(NamedTuple):
    """Whether a model is clearly better than doing without one, and the measure that decided."""

    measure: Measure
    beats: bool


class Curve(NamedTuple):
    """Exact totals at a few thousand falling thresholds at most, from none flagged to all.

    The first threshold is infinity. The thresholds of the report's own records are included.
    """

    model: str
    label: Label
    """The positive class. A multiclass report has curves for its twelve weakest classes."""
    thresholds: Array
    tp: Array
    fp: Array
    cost: Array | None
    below: Array | None = None
    """The next lower score at each threshold: any number above it flags the same rows."""


class Reliability(NamedTuple):
    """Per range of scores that holds rows: what was promised, and what happened."""

    model: str
    weight_sum: Array
    expected: Array
    observed: Array
    low: Array
    high: Array


class Histogram(NamedTuple):
    """The weight of each class per range of scores."""

    model: str
    edges: Array
    positives: Array
    negatives: Array


class Scatter(NamedTuple):
    """An even sample of a regression's rows, plus its largest misses."""

    model: str
    actual: Array
    predicted: Array


class DepthCurve(NamedTuple):
    """A ranking's metric down to each depth, beside that of the same items in random order."""

    model: str
    title: str
    depths: Sequence[int]
    values: Sequence[float]
    baselines: Sequence[float]


class EntityCounts(NamedTuple):
    """The entities of one type. Each actual one is right, missed, or wrong in one of two ways."""

    model: str
    label: str
    actual: float
    predicted: float
    right: float
    missed: float
    invented: float
    """Predicted where no true entity is."""
    wrong_type: float
    wrong_boundary: float


Key = tuple[str, str, Slice | None]
Index = tuple[dict[Key, Measure], dict[Key, Difference]]


def _indexed(measures: Iterable[Measure], differences: Iterable[Difference]) -> Index:
    by_key = {(m.model, m.metric, m.slice): m for m in measures if m.label is None}
    return by_key, {(gap.model, gap.metric, gap.slice): gap for gap in differences}


@dataclass(frozen=True)
class Results:
    task: TaskName
    rows: int
    dropped: int
    """Rows left out for a missing value."""
    truth: str
    models: Sequence[Model]
    labels: Sequence[Label]
    """The classes in order; in a binary report the negative one is first."""
    positive: Label
    """None unless there are two classes, one of which is sought."""
    confidence: float
    weighted: bool
    headline: str
    """The first of the guarded metrics."""
    about: Mapping[str, Description]
    """The metrics of this report, in the order in which it shows them."""
    measures: Sequence[Measure]
    """Of all rows: overall, and for each class."""
    unit: str = "row"
    """What `rows` counts, as sentences call it."""
    baseline: str = "guessing"
    """What one would do without a model, as sentences call it."""
    baseline_has_merit: bool = False
    """Whether it keeps part of the model's work, so that a small lead condemns nothing."""
    slice_measures: Sequence[Measure] = ()
    summary_metrics: Sequence[str] = ()
    """The few metrics besides the headline one that say most, overall and on slices."""
    setup: Sequence[str] = ()
    """Short sentences on what was read and assumed: task, columns, positive class, threshold."""
    answer: str = ""
    """The first sentence of the conclusion: one instruction, in plain words."""
    conclusion: str = ""
    leader: str | None = None
    """Of several models, the one that the conclusion recommends."""
    endorsed: Sequence[str] = ()
    """The models that the answer says may be put to use; of several, never the first."""
    deciding: str = ""
    """The one metric that carries the conclusion: the cost if there is one, or a guarded one."""
    advised: Mapping[str, Threshold] = field(default_factory=dict)
    """Per model, the threshold to use. One that has none is to be used as it stands, if at all."""
    given: Collection[str] = ()
    """The models whose decisions the caller gave, as predictions or by a threshold."""
    asked: Collection[str] = ()
    """The metrics that the caller chose, or named in a rule."""
    against_best: Sequence[Difference] = ()
    """On the deciding metric, each other model minus the best, from the runner-up down.

    Intervals, p-values and verdicts allow for how many there are. Empty for runs on different rows.
    """
    advice: str = ""
    """Which metric to quote, and why."""
    footer: str = ""
    """The advice, unless a finding gives it or it only names the figure of the conclusion."""
    findings: Sequence[Remark] = ()
    highlights: Sequence[Highlight] = ()
    confusion: Sequence[Cell] = ()
    differences: Sequence[Difference] = ()
    slice_differences: Sequence[Difference] = ()
    flips: Mapping[str, Flips] = field(default_factory=dict)
    """Of each later model whose rows are either right or wrong."""
    clusters: int | None = None
    """How many there are, where rows are related; an estimate past 1,000."""
    cluster_unit: str = "cluster"
    paired: bool = True
    """Whether all models were scored on the same rows."""
    shifts: Sequence[Shift] = ()
    thresholds: Sequence[Threshold] = ()
    costs: Sequence[Cost] = ()
    bands: Sequence[Band] = ()
    calibration: Sequence[Calibration] = ()
    slices: Sequence[SliceSize] = ()
    trends: Sequence[tuple[str, ...]] = ()
    """The columns of those slices whose order means something: bins, periods, ranked categories."""
    slice_metrics: Sequence[str] = ()
    """What a table of slices shows after the headline metric."""
    checks: Sequence[Check] = ()
    mistakes: Sequence[Mistake] = ()
    """Each model's in turn, worst first. Empty unless they were asked for."""
    above_baseline: Collection[tuple[str, str]] = ()
    """Each (model, metric) whose lead over its baseline is more than noise."""
    standings: Mapping[str, Standing] = field(default_factory=dict)
    """Of each model that has a baseline to beat."""
    guarded: Sequence[str] = ()
    """The metrics that `no-regression` looks at."""
    blanks: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """As in `State`."""
    rarest: float = 1.0
    """The smaller class's share of the rows, where there are two."""
    files: Sequence[str] = ()
    """The names of the files that were read, without their folders."""
    ordered: bool = False
    """Whether the classes have an order."""
    class_metric: str = "f1"
    """The metric by which classes are called weak."""
    positive_guessed: bool = False
    """Whether the positive class is merely the rarer one."""
    curves: Sequence[Curve] = ()
    reliability: Sequence[Reliability] = ()
    histograms: Sequence[Histogram] = ()
    scatters: Sequence[Scatter] = ()
    depth_curves: Sequence[DepthCurve] = ()
    worst_series: Sequence[WorstSeries] = ()
    entities: Sequence[EntityCounts] = ()

    @property
    def metrics(self) -> list[Measure]:
        """Every measure."""
        return [*self.measures, *self.slice_measures]

    @lazy
    def _overall(self) -> Index:
        return _indexed(self.measures, self.differences)

    @lazy
    def _sliced(self) -> Index:
        return _indexed(self.slice_measures, self.slice_differences)

    @lazy
    def _slice_rows(self) -> dict[Slice, int]:
        return {size.slice: size.rows for size in self.slices}

    def find(self, model: str, metric: str, key: Slice | None = None) -> Measure | None:
        """On all rows, or on one slice."""
        return (self._sliced if key else self._overall)[0].get((model, metric, key))

    def difference(self, model: str, metric: str, key: Slice | None = None) -> Difference | None:
        """From the first model."""
        return (self._sliced if key else self._overall)[1].get((model, metric, key))

    def rows_of(self, model: str, key: Slice | None = None) -> int:
        """A model's rows, or a slice's in all runs."""
        return self._slice_rows[key] if key else self.model(model).rows or self.rows

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def has_shifted(self, model: str) -> bool:
        """Whether a run's rows clearly differ in kind from the first run's."""
        return any(shift.clear and shift.model == model for shift in self.shifts)

    @property
    def sample(self) -> tuple[int, str]:
        """How many independent cases there are in the smallest run, and what one is called."""
        rows = min(model.rows or self.rows for model in self.models)
        return (self.clusters, self.cluster_unit) if self.clusters else (rows, self.unit)
