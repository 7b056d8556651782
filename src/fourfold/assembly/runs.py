"""One report on runs that have different rows. Each keeps its own numbers: nothing is pooled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.assembly.single import Assessed, assess, concluded, slice_records
from fourfold.columns.coded import sorted_labels
from fourfold.errors import InputError, listed, option, quoted
from fourfold.slices.examination import in_order
from fourfold.slices.tables import SliceTable, slice_table
from fourfold.stats.comparisons import comparable, paired, unpaired
from fourfold.stats.costs import COST, COST_PER_ROW
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.intervals import Estimate
from fourfold.stats.results import Difference, Measure, Records, Results, SliceSize
from fourfold.stats.row_set import RowSet
from fourfold.stats.setting import Setting
from fourfold.stats.shifts import ASPECTS, Shifted, shifts
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State
from fourfold.tasks import TASKS
from fourfold.tasks.binary import Binary
from fourfold.tasks.multiclass import Multiclass
from fourfold.tasks.ordinal import Ordinal
from fourfold.tasks.task import Task
from fourfold.wording import shown, some

_PER_MODEL = (
    *("measures", "confusion", "thresholds", "costs", "bands", "calibration", "mistakes"),
    *(
        "curves",
        "reliability",
        "histograms",
        "scatters",
        "depth_curves",
        "worst_series",
        "entities",
    ),
)


def _named(name: str, state: State) -> State:
    """With its one model called after the run."""
    layout, options = state.columns, state.options
    if len(layout.models) > 1:
        raise InputError(
            f"The run {quoted(name)} holds the models {listed(m.name for m in layout.models)}. "
            f"Runs on different rows have one each: name it with {option('pred')} or "
            f"{option('score')}."
        )
    (model,) = layout.models
    threshold = options.threshold_of(model.name)
    series = [one._replace(model=name) for one in state.worst.series] if state.worst else []
    return replace(
        state,
        worst=state.worst and replace(state.worst, series=series),
        options=replace(options, threshold=threshold),
        layout=replace(layout, models=(replace(model, name=name),)),
        unbounded=(name,) * len(state.unbounded),
        blanks={name: (state.blanks[model.name][0], 0)} if state.blanks else {},
    )


def _one_task(tasks: Mapping[str, Task[Any]], settings: Sequence[Setting]) -> dict[str, Any]:
    """The options under which runs that hold different classes are of one task."""
    classes = {label for setting in settings for label in setting.classes}
    if len({isinstance(label, str) for label in classes}) > 1:
        raise InputError(
            f"Some runs have text as classes and some have numbers: {listed(classes)}. "
            "Spell the classes one way in all."
        )
    kinds, pairs = set(map(type, tasks.values())), [s for s in settings if s.positive is not None]
    if len(kinds) == 1 and not (pairs and len(classes) > 2):
        return {}
    if kinds <= {Binary, Multiclass} and len(classes) == 2:
        return {"task": Binary.name, "labels": tuple(sorted_labels(classes))}
    if kinds <= {Binary, Multiclass} and not any(m.score for s in pairs for m in s.layout.models):
        return {"task": Multiclass.name}
    if kinds == {Multiclass, Ordinal}:
        scale = next(s for s, t in zip(settings, tasks.values(), strict=True) if type(t) is Ordinal)
        if classes <= set(scale.classes):
            return {"task": Ordinal.name, "labels": tuple(scale.classes)}
    kinds_named = ", ".join(f"{quoted(name)} is {task.name}" for name, task in tasks.items())
    raise InputError(
        f"The runs differ in their task or their classes: {kinds_named}. Compare runs of one kind, "
        f"or pass {option('task')} for all."
    )


def _alike(states: Mapping[str, State]) -> list[State]:
    """Runs on different rows, with what each would settle for itself made the same for all."""
    settled = {name: TASKS[state.options.task].settle(state) for name, state in states.items()}
    settings = [setting for _, setting in settled.values()]
    changes = _one_task({name: task for name, (task, _) in settled.items()}, settings)
    if not changes and len({setting.positive for setting in settings}) > 1:
        if any(setting.reason != "rarer" for setting in settings):
            raise InputError(
                f"The runs differ in their positive class. Tally all with one {option('positive')}."
            )
        changes["positive"] = settings[0].positive
    changes["confidence"] = settings[0].options.confidence
    # What leads in one run, as pass@1 does where questions repeat, must be there in the others.
    leading = (name for setting in settings for name in list(setting.metrics)[:1])
    lacking = [name for name in leading if any(name not in s.metrics for s in settings)]
    if lacking:
        changes["required"] = (*settings[0].options.required, *lacking)
    return [replace(state, options=replace(state.options, **changes)) for state in states.values()]


def _differences(
    model: ModelEvaluation, first: ModelEvaluation, same_clusters: bool
) -> Iterator[Difference]:
    setting, both = model.setting, (model.estimates, first.estimates)
    for name in (name for name in comparable(*both) if name != COST.name):
        if same_clusters:
            comparison = paired(model, first, name)
        else:
            comparison = unpaired(
                setting.metrics[name], both[0][name], both[1][name], setting.level
            )
        yield comparison.record(model.name, first.name, name)


def _slice_differences(
    run: Assessed, first: Assessed, clustered: tuple[State, State] | None
) -> Iterator[SliceTable]:
    """Of the slices that a run shares with the first. Their states pair them by cluster."""
    wholes, setting = [first.models[0], run.models[0]], run.models[0].setting
    earlier = {table.sizes[0].slice.columns: table for table in first.tables}
    for table in run.tables:
        slicing = table.sizes[0].slice.columns
        summaries = [state.summaries[slicing] for state in clustered or ()]
        if clustered and summaries[0].slices == summaries[1].slices:
            models = [w.on(RowSet(w.setting, s)) for w, s in zip(wholes, summaries, strict=True)]
            yield slice_table(wholes, models, in_order(clustered[0], summaries[0].slices))
        elif before := earlier.get(slicing):
            places = {size.slice: at for at, size in enumerate(before.sizes)}
            ours = [at for at, size in enumerate(table.sizes) if size.slice in places]
            theirs = [places[table.sizes[at].slice] for at in ours]
            differences = {
                name: np.array(
                    unpaired(
                        setting.metrics[name],
                        Estimate(*table.limits(wholes[1].name, name)[:, ours]),
                        Estimate(*before.limits(wholes[0].name, name)[:, theirs]),
                        setting.level,
                    )
                )
                for name in comparable(wholes[1].estimates, wholes[0].estimates)
                if name != COST.name
            }
            yield SliceTable([table.sizes[at] for at in ours], {}, {wholes[1].name: differences})


def _with_cost_per_row(results: Results, models: Sequence[ModelEvaluation]) -> Results:
    """Totals over different rows do not compare."""
    about, means, rows = COST_PER_ROW, list[Estimate](), list[Measure]()
    for model in models:
        if not isinstance(model, ClassifierEvaluation) or COST.name not in model.estimates:
            return results
        weight_sum = float(model.tallied.counts.total)
        means.append(
            mean := Estimate(*(total / weight_sum for total in model.estimates[COST.name][:3]))
        )
        baseline = model.baselines[COST.name] / weight_sum
        rows.append(Measure.of(model.name, about.name, None, None, *mean[:3], baseline, 0))
    gaps = [
        unpaired(about, mean, means[0], model.setting.level).record(
            model.name, models[0].name, about.name
        )
        for model, mean in zip(models[1:], means[1:], strict=True)
    ]
    return replace(
        results,
        about={**results.about, about.name: about},
        measures=[*results.measures, *rows],
        differences=[*results.differences, *gaps],
        guarded=[about.name if name == COST.name else name for name in results.guarded],
    )


def _slices(runs: Sequence[Results]) -> list[SliceSize]:
    """One entry for each slice, which counts its rows in all runs."""
    merged: dict[Slice, SliceSize] = {}
    for size in (size for run in runs for size in run.slices):
        if earlier := merged.get(size.slice):
            size = size._replace(
                rows=earlier.rows + size.rows,
                positives=None
                if size.positives is None
                else size.positives + (earlier.positives or 0),
                weak=earlier.weak + size.weak,
                faults=earlier.faults + size.faults,
            )
        merged[size.slice] = size
    rows = [{size.slice: size.rows for size in run.slices} for run in runs]
    return [s._replace(run_rows=tuple(run.get(k, 0) for run in rows)) for k, s in merged.items()]


def _together(
    runs: Sequence[Assessed], states: Sequence[State], same_clusters: bool
) -> tuple[Results, list[SliceTable]]:
    """With the tables that compare slices."""
    all_results, models = [run.results for run in runs], [run.models[0] for run in runs]
    first, names = all_results[0], [model.name for model in models]
    lists: dict[str, Any] = {
        key: [row for run in all_results for row in getattr(run, key)] for key in _PER_MODEL
    }
    for_slices = runs[0].task.only_for_slices(models[0].setting.options, states[0].columns)
    tables = [
        table
        for run, state in zip(runs[1:], states[1:], strict=True)
        for table in _slice_differences(run, runs[0], (states[0], state) if same_clusters else None)
    ]
    labels = list(dict.fromkeys(label for run in all_results for label in run.labels))
    names_by_rank = first.headline, *first.guarded, *first.summary_metrics
    shared = (n for n in names_by_rank if all(n in s.estimates for s in models))
    headline, guarded = next(shared, first.headline), first.guarded
    if not (same_clusters or states[0].options.metrics):
        # Other rows move most metrics, but leave a right model's totals right.
        totals = [name for name, about in first.about.items() if about.two_sided]
        guarded = [name for name in guarded if name in (headline, *totals, COST.name)]
    results = replace(
        first,
        guarded=guarded,
        clusters=min((run.clusters for run in all_results if run.clusters), default=None),
        paired=same_clusters,
        slice_measures=Records(*(table.measures for run in runs for table in run.tables)),
        slice_differences=slice_records(tables, names[0], for_slices)[1],
        blanks={name: blank for run in all_results for name, blank in run.blanks.items()},
        rows=sum(run.rows for run in all_results),
        dropped=sum(run.dropped for run in all_results),
        models=[run.models[0]._replace(rows=run.rows) for run in all_results],
        labels=labels if len(labels) == len(first.labels) else sorted_labels(labels),
        weighted=any(run.weighted for run in all_results),
        headline=headline,
        about={name: about for run in all_results for name, about in run.about.items()},
        standings={name: s for run in all_results for name, s in run.standings.items()},
        above_baseline={pair for run in all_results for pair in run.above_baseline},
        differences=[
            gap
            for model in models[1:]
            for gap in _differences(model, models[0], same_clusters)
            if gap.metric not in for_slices
        ],
        shifts=shifts(names, [list(run.task.traits(run.models[0])) for run in runs]),
        slices=_slices(all_results),
        **lists,
    )
    return results, tables


def _setup(runs: Sequence[Assessed], results: Results) -> Iterator[str]:
    for run in runs:
        for sentence in run.results.setup:
            everywhere = all(sentence in other.results.setup for other in runs)
            yield sentence if everywhere else f"{shown(run.models[0].name)}: {sentence}"
    if not results.paired:
        columns = some(list(dict.fromkeys(ASPECTS[shift.what][0] for shift in results.shifts)))
        steady = bool(columns) and not any(shift.clear for shift in results.shifts)
        also = f" Their {columns} show no clear shift." * steady
        yield f"The runs are on different rows, so their differences are unpaired.{also}"


@np.errstate(all="ignore")
def assemble_runs(states: Mapping[str, State], same_clusters: bool = False) -> Results:
    """The first run is the one to beat. With `same_clusters`, runs are paired by those."""
    named = {name: _named(name, state) for name, state in states.items()}
    alike = State.aligned(_alike(named)) if same_clusters else _alike(named)
    runs = list(map(assess, alike))
    results, tables = _together(runs, alike, same_clusters)
    models = [run.models[0] for run in runs]
    results = _with_cost_per_row(results, models)
    # What holds of the data holds of one run's.
    findings = [(run.models[0].name, said) for run in runs for _, said in run.findings]
    for name in named:
        if moved := [shift for shift in results.shifts if shift.clear and shift.model == name]:
            findings.insert(0, (name, Shifted(sorted(moved, key=lambda shift: shift.p_value))))
    results = replace(results, setup=list(_setup(runs, results)))
    return concluded(Assessed(runs[0].task, models, results, findings, tables))
