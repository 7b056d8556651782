"""Search, retrieval and recommendation. A query is the unit, and comes as a row of values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fourfold.findings import Finding
from fourfold.formulas.query_metrics import SHUFFLED, QueryMetric, Ranked, at_depth
from fourfold.formulas.terms import tally_values
from fourfold.kernels.arrays import Array
from fourfold.kernels.lists import place_in_tie
from fourfold.rows.batch import TRUTH, Offered, Outputs, Role, nothing
from fourfold.rows.checked import Checked
from fourfold.rows.mistakes import RowErrors
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import GradeKinds, RowKinds
from fourfold.stats.comparisons import paired
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.results import DepthCurve, Results
from fourfold.stats.setting import Setting
from fourfold.tallies.setup import Layout, ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tasks.task import Task
from fourfold.verdicts.findings import few_clusters, few_rows
from fourfold.wording import measured, percent, plural, shown, title

TOP = 10
_DEPTHS = (1, 3, 5, 10, 20, 50, 100, 1000)
_ENDS = (" worst", " best")
"""These end the names of the headline under the worst and the best order of ties."""
_NOTES = ("items", "top", "judged", "lacking", "none relevant", "partial")
"""Of each query: its items, those in the top, and those of them that are judged; and whether the
run lacks it, nothing is relevant, or the run and the judgments hold different items."""
_LESS_JUDGED = 0.1


class Retrieved(NamedTuple):
    """Where a run has its judged items, or only the relevant ones if it has `all_judged`."""

    query: Array
    above: Array
    ties: Array
    """How many items have its score, itself included."""
    gain: Array
    ahead: Array | None
    """How many of those come before it, if ids break ties."""
    items: Array
    """How many the run has for each query."""
    all_judged: bool


def _lead(setting: Setting) -> QueryMetric:
    return RANKING.measured(setting.options)[0]


@dataclass(frozen=True)
class TiesMatter(Finding):
    code = "ties-matter"
    model: str
    metric: QueryMetric
    worst: float
    best: float

    def message(self) -> str:
        worst, best = (measured(self.metric, end) for end in (self.worst, self.best))
        return (
            f"Tied scores could change the verdict: by their order, {title(self.metric)} of "
            f"{shown(self.model)} is anywhere from {worst} to {best}. Save scores with more "
            "digits, or break ties as the product does."
        )


def ties_matter(models: Sequence[ModelEvaluation]) -> Iterator[Finding]:
    """Where ties reach past a model's interval, or could move a lead across its test's limit."""
    metric = _lead(models[0].setting)
    if any(metric.name + _ENDS[0] not in model.averaged.means for model in models):
        return
    ends = np.array([[m.averaged.means[metric.name + end] for end in _ENDS] for m in models])
    moves = ends - [[model.estimates[metric.name].value] for model in models]
    doubtful = np.zeros(len(models), bool)
    for at, model in enumerate(models):
        (worst, best), (_, low, high, *_) = ends[at], model.estimates[metric.name]
        across = np.ptp(np.sign(low + moves[at] - model.baselines[metric.name]))
        doubtful[at] |= worst < low or best > high or across > 0
        if at:
            gap, move = paired(model, models[0], metric.name), moves[at] - moves[0, ::-1]
            doubtful[[0, at]] |= any(np.ptp(np.sign(end + move)) > 0 for end in gap[1:3])
    # Less than a hundredth of the distance from a perfect value decides nothing.
    for at in np.flatnonzero(
        doubtful & (np.ptp(ends, axis=1) > (1 - ends[:, 0]) / 100 + 1e-9)
    ).tolist():
        yield TiesMatter(models[at].name, metric, *ends[at].tolist())


@dataclass(frozen=True)
class LessJudged(Finding):
    code = "less-judged"
    model: str
    share: float
    other: str
    other_share: float

    def message(self) -> str:
        return (
            f"Only {percent(self.share)} of the top {TOP} of {shown(self.model)} is judged, "
            f"against {percent(self.other_share)} for {shown(self.other)}. Unjudged items count as "
            f"not relevant, so {shown(self.model)} is undervalued: judge them before you decide."
        )


def less_judged(models: Sequence[ModelEvaluation]) -> Iterator[Finding]:
    means = {model.name: model.averaged.means for model in models}
    shares = {name: float(m["judged"] / m["top"]) for name, m in means.items() if m["top"]}
    most = max(shares, key=shares.__getitem__, default="")
    for name, share in shares.items():
        if share < shares[most] - _LESS_JUDGED:
            yield LessJudged(name, share, most, shares[most])


class Ranking(Task[ModelEvaluation]):
    name = "ranking"
    evaluation = ModelEvaluation
    offers = ("queries",)
    metrics = ("ndcg@10", "mrr", "map", "precision@10", "recall@10", "recall@100", "hit@10")
    guards = ("ndcg@10", "mrr", "recall@100")
    summary_metrics = guards[1:]
    options = ("score",)
    unit = "query"
    baseline = "the same items in random order"
    error_name = "failures"
    data_findings = (partial(few_rows, unit=unit), few_clusters, ties_matter, less_judged)

    def measured(self, options: Options) -> list[QueryMetric]:
        """The report's metrics, with the headline first."""
        chosen = self.chosen(options, Layout("", ())).values()
        return [m for m in chosen if isinstance(m, QueryMetric)] or [at_depth("ndcg", TOP)]

    def _values(self, options: Options) -> tuple[list[str], dict[str, QueryMetric]]:
        """What a query's row holds: the metrics, the headline by depth, and the notes."""
        chosen = self.measured(options)
        metrics = {m.name: m for m in (*chosen, *(at_depth(chosen[0].stem, k) for k in _DEPTHS))}
        names = [name + end for name in metrics for end in ("", SHUFFLED)]
        return [*names, *(names[0] + end for end in _ENDS), *_NOTES], metrics

    def reduce(self, run: Retrieved, ideal: Ranked, options: Options) -> Array:
        """A row of values for each query."""
        names, metrics = self._values(options)
        lead, relevant = next(iter(metrics.values())), run.gain > 0
        ties = run.ties if run.ahead is None else np.ones_like(run.ties)
        places = run.query, run.above + (0 if run.ahead is None else run.ahead), ties, run.gain
        ranked, values = ideal.placed(*(column[relevant] for column in places)), dict[str, Array]()
        for suffix, order in ("", ranked), (SHUFFLED, ranked.shuffled(run.items)):
            values |= {name + suffix: m.by_query(order, ideal) for name, m in metrics.items()}
        values |= {lead.name + end: values[lead.name] for end in _ENDS}
        if ((near := relevant & (run.above < lead.depth)) & (run.ties > 1)).any():
            query, above, ties, gain = (column[near] for column in run[:4])
            rank = place_in_tie(keys := query << 31 | above, np.lexsort((-gain, keys)))
            for end, ahead in zip(_ENDS, (ties - 1 - rank, rank), strict=True):
                order = ideal.placed(query, above + ahead, np.ones_like(ties), gain)
                values[lead.name + end] = lead.by_query(order, ideal)
        top = np.minimum(run.items, TOP)
        judged = top if run.all_judged else ideal.placed(*places).top(TOP).hits
        values |= {"items": run.items, "top": top, "judged": judged, "lacking": top == 0}
        values["none relevant"] = ideal.wanted == 0
        values["partial"] = (ranked.total(ranked.relevant) < ideal.wanted) | (judged < top - 1e-9)
        return np.array([values[name] for name in names], float).T

    def check(self, batch: Offered) -> Outputs:
        scores = {role: batch.columns[role] for role in batch.playing("score")}
        leads = {Role("pred", role.owner): values[:, 0] for role, values in scores.items()}
        return Outputs({TRUTH: batch.columns[TRUTH], **scores, **leads})

    def tally(self, rows: Checked, options: Options) -> Tallies:
        names, none = self._values(options)[0], (None,) * len(rows.models)
        if rows.offsets is not None:  # Slices need neither the curve nor the notes.
            names = names[: 2 * len(self.measured(options))]
        matrices = (rows.numbers(Role("score", model.name)) for model in rows.models)
        models = [dict(zip(names, matrix.T, strict=False)) for matrix in matrices]
        if (weight := rows.extras.weight) is not None and rows.offsets is None:
            for values in models:  # so that their weighted totals count queries
                values |= {name: values[name] / weight for name in ("lacking", "none relevant")}
        return Tallies(none, none, tally_values(models, rows.segmented), None)

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> RowErrors:
        lead = rows.numbers(Role("pred", model.name))
        return RowErrors((1 - lead).round(12), nothing, nothing, lambda row: lead[row].item())

    def slice_tests(self, slices: Partition, evaluation: ModelEvaluation) -> Iterator[SliceTests]:
        if (name := _lead(evaluation.setting).name) in evaluation.estimates:
            yield from slices.means(evaluation, name)

    def row_kinds(self, evaluation: ModelEvaluation) -> list[RowKinds]:
        return [GradeKinds(evaluation, 0.0, 1.0)]

    def completed(self, results: Results, evaluations: Sequence[ModelEvaluation]) -> Results:
        curves, stem = [], _lead(evaluations[0].setting).stem
        for model in evaluations:
            means = model.averaged.means
            depths = _DEPTHS[: np.searchsorted(_DEPTHS, means.highest("items")) + 1]
            if (names := [f"{stem}@{depth}" for depth in depths])[0] in means:
                lines = ([float(means[n + end]) for n in names] for end in ("", SHUFFLED))
                curves.append(DepthCurve(model.name, at_depth(stem).title, depths, *lines))
        perfect = any(m.baseline == 1 for m in results.measures if m.metric == results.headline)
        has_merit = perfect or any(model.averaged.means["partial"] for model in evaluations)
        return replace(results, depth_curves=curves, baseline_has_merit=has_merit)

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        models = [Means.of(sums) for sums in state.whole.sums if sums]

        def queries(means: Means, name: str) -> int:
            return round(float(means[name] * means.described.by_weight.weight_sum))

        for model, means in zip(setting.layout.models, models, strict=True):
            if lacking := queries(means, "lacking"):
                run = shown(model.name) if models[1:] else "the run"
                yield f"Scored 0, as missing from {run}: {plural(lacking, 'judged query')}."
        if barren := queries(models[0], "none relevant"):
            yield f"Scored 0, as nothing in them is relevant: {plural(barren, 'query')}."
        if state.ignored:
            yield f"Left out, as they have no judgments: {plural(state.ignored, 'more query')}."
        if any(means["partial"] for means in models):
            yield (
                "Unjudged items count as not relevant. The baseline shuffles only what was "
                "retrieved, so it judges the order and not the retrieval."
            )


RANKING = Ranking()
